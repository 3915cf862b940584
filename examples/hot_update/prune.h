/* prune.h: removes from a store what is no longer needed. Both calls need the store's lock. What
   they fail to remove only takes up room until the next time, so they report nothing. */
#ifndef UPDATE_PRUNE_H
#define UPDATE_PRUNE_H

#include "store.h"

/* Removes each bundle and part that is neither in a kept release nor in the wanted one. */
void prune_bundles(const char *store, const Manifest *wanted);

/* Keeps this many releases: the current one, the one in use before it, then the highest. One that
   is open stays besides. Then prunes the bundles. */
void prune_releases(const char *store, const Manifest *current, unsigned previous, unsigned keep);

#endif
