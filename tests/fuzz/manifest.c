/* A manifest that parses has only plain names and hashes, and survives being written and read
   again. The same input is then read as a list of needs, and its bundles are sorted. */
/* NOLINTBEGIN(bugprone-suspicious-include): a target is built as one file */
#include "hot_update/error.c"
#include "hot_update/lines.c"
#include "hot_update/manifest.c"
#include "hot_update/needs.c"
/* NOLINTEND(bugprone-suspicious-include) */

#include <assert.h>

static void check_accepted(const Manifest *manifest)
{
    for (size_t i = 0; i < manifest->count; i++) {
        const Bundle *bundle = &manifest->bundles[i];
        assert(!strpbrk(bundle->name.text, "/\\:\r\n\x1B") && bundle->name.text[0] != '.');
        assert(strspn(bundle->sha256, "0123456789abcdef") == SHA256_DIGITS);
        assert(manifest_find(manifest, bundle->name.text) == bundle);
    }
    Error error;
    Manifest again = {0};
    char *text = manifest_format(manifest);
    assert(text && manifest_parse(&again, text, strlen(text), &error));
    assert(again.release == manifest->release && manifest_same_content(&again, manifest));
    manifest_free(&again);
    free(text);
}

static void check_sorting(Manifest *manifest)
{
    Error error;
    assert(needs_sort(manifest, &error));
    check_accepted(manifest);
}

static void read_as_needs(const char *text, size_t size)
{
    static const char three[] = "abc";
    Error error;
    Manifest manifest = {.release = 1};
    for (const char *c = three; *c; c++) {
        Bundle *bundle = manifest_add(&manifest, (char[]){*c, 0}, &error);
        assert(bundle);
        bundle->size = 1;
        memset(bundle->sha256, *c, SHA256_DIGITS);
    }
    if (needs_parse(&manifest, text, size, &error)) check_sorting(&manifest);
    manifest_free(&manifest);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Error error;
    Manifest manifest = {0};
    if (manifest_parse(&manifest, (const char *)data, size, &error)) {
        check_accepted(&manifest);
        check_sorting(&manifest);
    } else {
        assert(manifest.count == 0 && error.text[0] && !strpbrk(error.text, "\r\n\x1B"));
    }
    manifest_free(&manifest);
    read_as_needs((const char *)data, size);
    return 0;
}
