/* manifest.c: see manifest.h. */
#include "manifest.h"

#include "lines.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* ---- Building -------------------------------------------------------------------------------- */

static bool make_name(Name *name, const char *text, Error *error)
{
    size_t size = strlen(text);
    if (size > MANIFEST_MAX_NAME)
        return fail(error, "the name \"%.40s...\" is over %d bytes", text, MANIFEST_MAX_NAME);

    bool plain = size > 0 && text[0] != '.' && text[0] != ' ' && text[size - 1] != ' ';
    for (const char *c = text; *c; c++)
        plain &= (unsigned char)*c >= ' ' && !strchr("/\\:*?\"<>|,\x7F", *c);
    if (!plain) return fail(error, "\"%s\" is not a plain file name", text);
    memcpy(name->text, text, size + 1);
    return true;
}

/* Makes room for one more item. The capacity is not stored: it is the next power of two. */
static void *grow(void *items, size_t count, size_t size)
{
    if (count & (count - 1)) return items;
    return realloc(items, (count ? 2 * count : 1) * size);
}

Bundle *manifest_add(Manifest *manifest, const char *name, Error *error)
{
    Bundle bundle = {0};
    if (!make_name(&bundle.name, name, error)) return NULL;
    if (manifest->count == MANIFEST_MAX_BUNDLES) {
        fail(error, "there are over %d bundles", MANIFEST_MAX_BUNDLES);
        return NULL;
    }
    Bundle *bundles = grow(manifest->bundles, manifest->count, sizeof bundle);
    if (!bundles) {
        fail(error, "out of memory");
        return NULL;
    }
    manifest->bundles = bundles;
    bundles[manifest->count] = bundle;
    return &bundles[manifest->count++];
}

bool manifest_add_need(Manifest *manifest, Bundle *bundle, const char *name, Error *error)
{
    Name need = {{0}};
    if (!make_name(&need, name, error)) return false;
    if (manifest->need_count == MANIFEST_MAX_NEEDS)
        return fail(error, "there are over %d needs", MANIFEST_MAX_NEEDS);
    Name *needs = grow(bundle->needs, bundle->need_count, sizeof need);
    if (!needs) return fail(error, "out of memory");

    bundle->needs = needs;
    needs[bundle->need_count++] = need;
    manifest->need_count++;
    return true;
}

void manifest_free(Manifest *manifest)
{
    for (size_t i = 0; i < manifest->count; i++) free(manifest->bundles[i].needs);
    free(manifest->bundles);
    *manifest = (Manifest){0};
}

/* ---- Comparing and checking ------------------------------------------------------------------ */

Bundle *manifest_find(const Manifest *manifest, const char *name)
{
    for (size_t i = 0; i < manifest->count; i++)
        if (strcasecmp(manifest->bundles[i].name.text, name) == 0) return &manifest->bundles[i];
    return NULL;
}

static bool same_bundle(const Bundle *a, const Bundle *b)
{
    bool same = strcmp(a->name.text, b->name.text) == 0 && a->size == b->size &&
                strcmp(a->sha256, b->sha256) == 0 && a->need_count == b->need_count;
    for (size_t i = 0; same && i < a->need_count; i++)
        same = strcmp(a->needs[i].text, b->needs[i].text) == 0;
    return same;
}

bool manifest_same_content(const Manifest *a, const Manifest *b)
{
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = same_bundle(&a->bundles[i], &b->bundles[i]);
    return same;
}

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(((const Name *)a)->text, ((const Name *)b)->text);
}

static bool check_bundle(const Bundle *bundle, const Name *sorted, size_t count, Error *error)
{
    if (bundle->size == 0 || bundle->size > MANIFEST_MAX_BUNDLE_SIZE)
        return fail(error, "\"%s\" must have a size of 1 byte to 1 TiB", bundle->name.text);
    if (!bundle->sha256[0]) return fail(error, "\"%s\" has no sha256", bundle->name.text);
    for (size_t i = 0; i < bundle->need_count; i++)
        if (!bsearch(&bundle->needs[i], sorted, count, sizeof *sorted, compare_names))
            return fail(error, "\"%s\" needs \"%s\", which is not in the release",
                        bundle->name.text, bundle->needs[i].text);
    return true;
}

bool manifest_check(const Manifest *manifest, Error *error)
{
    size_t count = manifest->count;
    if (count == 0) return fail(error, "the release has no bundle");
    Name *sorted = malloc(count * sizeof *sorted);
    if (!sorted) return fail(error, "out of memory");
    for (size_t i = 0; i < count; i++) sorted[i] = manifest->bundles[i].name;
    qsort(sorted, count, sizeof *sorted, compare_names);

    bool ok = true;
    for (size_t i = 1; ok && i < count; i++)
        if (compare_names(&sorted[i - 1], &sorted[i]) == 0)
            ok = fail(error, "two bundles are named \"%s\"", sorted[i].text);
    for (size_t i = 0; ok && i < count; i++)
        ok = check_bundle(&manifest->bundles[i], sorted, count, error);
    free(sorted);
    return ok;
}

/* ---- Reading --------------------------------------------------------------------------------- */

/* 0 unless the text is a number from 1 to limit. */
static uint64_t parse_number(const char *text, uint64_t limit)
{
    uint64_t number = 0;
    for (; *text >= '0' && *text <= '9' && number <= limit; text++)
        number = number * 10 + (uint64_t)(*text - '0');
    return *text || number > limit ? 0 : number;
}

unsigned release_number(const char *text)
{
    return (unsigned)parse_number(text, MANIFEST_MAX_RELEASE);
}

typedef struct Entry {
    const char *key, *value;
} Entry;

static bool next_entry(Lines *lines, Entry *entry, Error *error)
{
    if (!lines_next(lines, error)) return false;
    char *rest = lines->line;
    entry->key = lines_cut(&rest, " \t");
    entry->value = lines_cut(&rest, "");
    return true;
}

static bool is(Entry entry, const char *key)
{
    return strcasecmp(entry.key, key) == 0;
}

static bool parse_sha256(Bundle *bundle, const char *text, Error *error)
{
    if (strspn(text, "0123456789abcdefABCDEF") != SHA256_DIGITS || text[SHA256_DIGITS])
        return fail(error, "\"%.80s\" is not a SHA-256 of 64 hex digits", text);
    for (int i = 0; i < SHA256_DIGITS; i++) bundle->sha256[i] = (char)tolower(text[i]);
    return true;
}

static bool parse_entry(Manifest *manifest, Entry entry, Error *error)
{
    Bundle *bundle = manifest->count ? &manifest->bundles[manifest->count - 1] : NULL;
    if (is(entry, "bundle")) return manifest_add(manifest, entry.value, error) != NULL;
    if (bundle && is(entry, "needs"))
        return manifest_add_need(manifest, bundle, entry.value, error);
    if (bundle && is(entry, "sha256") && !bundle->sha256[0])
        return parse_sha256(bundle, entry.value, error);
    if (bundle && is(entry, "size") && !bundle->size) {
        bundle->size = parse_number(entry.value, MANIFEST_MAX_BUNDLE_SIZE);
        return bundle->size || fail(error, "\"%.40s\" is no size of 1 byte to 1 TiB", entry.value);
    }
    if (!*entry.key) return fail(error, "the manifest is cut short: it has no \"end\"");
    return fail(error, "\"%.40s\" does not belong here", entry.key);
}

static bool parse_start(Manifest *manifest, Lines *lines, Error *error)
{
    Entry entry;
    if (!next_entry(lines, &entry, error)) return false;
    if (!is(entry, "manifest"))
        return fail(error, "not a manifest: it starts \"%.40s\"", entry.key);
    if (release_number(entry.value) != MANIFEST_VERSION)
        return fail(error, "the manifest's format is \"%.40s\", and this program reads only %d",
                    entry.value, MANIFEST_VERSION);

    if (!next_entry(lines, &entry, error)) return false;
    manifest->release = is(entry, "release") ? release_number(entry.value) : 0;
    return manifest->release ||
           fail(error, "expected \"release\" and a number from 1 to %d", MANIFEST_MAX_RELEASE);
}

static bool parse_lines(Manifest *manifest, Lines *lines, Error *error)
{
    if (!parse_start(manifest, lines, error)) return false;
    for (Entry entry; next_entry(lines, &entry, error);) {
        if (is(entry, "end") && !*entry.value)
            return lines_next(lines, error) &&
                   (!*lines->line || fail(error, "text follows \"end\""));
        if (!parse_entry(manifest, entry, error)) break;
    }
    return false;
}

bool manifest_parse(Manifest *manifest, const char *text, size_t size, Error *error)
{
    if (size == 0) return fail(error, "the manifest is empty");
    if (size > MANIFEST_MAX_BYTES)
        return fail(error, "the manifest is over %d MiB", MANIFEST_MAX_BYTES >> 20);

    Lines lines = lines_start(text, size);
    bool ok = parse_lines(manifest, &lines, error)
                  ? manifest_check(manifest, error)
                  : fail(error, "line %u: %s", lines.number, error->text);
    if (!ok) manifest_free(manifest);
    return ok;
}

/* ---- Writing --------------------------------------------------------------------------------- */

char *manifest_format(const Manifest *manifest)
{
    enum { LONGEST_LINE = sizeof "bundle \n" + MANIFEST_MAX_NAME };
    char *text = malloc((3 + 3 * manifest->count + manifest->need_count) * LONGEST_LINE);
    if (!text) return NULL;

    char *at = text;
    at += snprintf(at, LONGEST_LINE, "manifest %d\n", MANIFEST_VERSION);
    at += snprintf(at, LONGEST_LINE, "release %u\n", manifest->release);
    for (size_t i = 0; i < manifest->count; i++) {
        const Bundle *bundle = &manifest->bundles[i];
        at += snprintf(at, LONGEST_LINE, "bundle %s\n", bundle->name.text);
        at += snprintf(at, LONGEST_LINE, "size %" PRIu64 "\n", bundle->size);
        at += snprintf(at, LONGEST_LINE, "sha256 %s\n", bundle->sha256);
        for (size_t n = 0; n < bundle->need_count; n++)
            at += snprintf(at, LONGEST_LINE, "needs %s\n", bundle->needs[n].text);
    }
    snprintf(at, LONGEST_LINE, "end\n");
    return text;
}
