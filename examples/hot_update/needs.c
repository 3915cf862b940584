/* needs.c: see needs.h. */
#include "needs.h"

#include "lines.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* ---- Reading --------------------------------------------------------------------------------- */

static Bundle *find_listed(const Manifest *manifest, const char *name, Error *error)
{
    Bundle *bundle = manifest_find(manifest, name);
    if (!bundle) fail(error, "there is no bundle \"%.200s\"", name);
    return bundle;
}

static bool parse_needs(Manifest *manifest, char *line, Error *error)
{
    if (!strchr(line, ':')) return fail(error, "expected a line such as \"a.zip: b.zip, c.zip\"");
    Bundle *bundle = find_listed(manifest, lines_cut(&line, ":"), error);
    if (!bundle) return false;

    while (*line) {
        const char *name = lines_cut(&line, ",");
        if (!*name) continue;
        const Bundle *needed = find_listed(manifest, name, error);
        if (!needed || !manifest_add_need(manifest, bundle, needed->name.text, error)) return false;
    }
    return true;
}

bool needs_parse(Manifest *manifest, const char *text, size_t size, Error *error)
{
    Lines lines = lines_start(text, size);
    while (lines_next(&lines, error)) {
        if (!lines.line[0]) return true;
        if (!parse_needs(manifest, lines.line, error)) break;
    }
    return fail(error, "line %u: %s", lines.number, error->text);
}

/* ---- Ordering -------------------------------------------------------------------------------- */

/* Where the names first differ, the one with more digits left has the larger number. */
static int by_name(const void *left, const void *right)
{
    const char *a = ((const Bundle *)left)->name.text, *b = ((const Bundle *)right)->name.text;
    for (;; a++, b++) {
        size_t a_digits = strspn(a, "0123456789"), b_digits = strspn(b, "0123456789");
        if (a_digits && b_digits && a_digits != b_digits) return a_digits < b_digits ? -1 : 1;
        int order = tolower((unsigned char)*a) - tolower((unsigned char)*b);
        if (order || !*a) return order;
    }
}

typedef struct Order {
    const Manifest *manifest;
    Bundle *sorted;
    size_t count;
    bool seen[MANIFEST_MAX_BUNDLES];
} Order;

/* Recurses no deeper than there are bundles. */
static void place(Order *order, const Bundle *bundle)
{
    if (!bundle || order->seen[bundle - order->manifest->bundles]) return;
    order->seen[bundle - order->manifest->bundles] = true;
    for (size_t i = 0; i < bundle->need_count; i++)
        place(order, manifest_find(order->manifest, bundle->needs[i].text));
    order->sorted[order->count++] = *bundle;
}

bool needs_sort(Manifest *manifest, Error *error)
{
    if (manifest->count == 0) return true;
    Order order = {.manifest = manifest, .sorted = malloc(manifest->count * sizeof(Bundle))};
    if (!order.sorted) return fail(error, "out of memory");

    qsort(manifest->bundles, manifest->count, sizeof(Bundle), by_name);
    for (size_t i = 0; i < manifest->count; i++) place(&order, &manifest->bundles[i]);
    memcpy(manifest->bundles, order.sorted, manifest->count * sizeof(Bundle));
    free(order.sorted);
    return true;
}
