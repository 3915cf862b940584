/* changes.c: see changes.h. */
#include "changes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void print_changes(const Manifest *before, const Manifest *after)
{
    for (size_t i = 0; i < after->count; i++) {
        const Bundle *now = &after->bundles[i], *old = manifest_find(before, now->name.text);
        if (old && strcmp(old->sha256, now->sha256) == 0) continue;
        printf("%s %s (%" PRIu64 " bytes)\n", old ? "changed" : "added", now->name.text, now->size);
    }
    for (size_t i = 0; i < before->count; i++)
        if (!manifest_find(after, before->bundles[i].name.text))
            printf("removed %s\n", before->bundles[i].name.text);
}
