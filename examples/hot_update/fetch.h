/* fetch.h: brings a release from a server into a store, without making it the current one.

   It downloads only the bundles that the store lacks or has in a damaged state. A cut download is
   resumed, in this run or in a later one; it gives up after three tries in a row that get no
   further. No download grows past the size in the manifest. It blocks, so give it a thread. */
#ifndef UPDATE_FETCH_H
#define UPDATE_FETCH_H

#include "store.h"

typedef struct FetchDesc {
    const char *url, *store;
    unsigned release; /* 0: the server's current one */
    /* Gets bytes done and in all, which are 0 until they are known. Returning false cancels. */
    bool (*progress)(void *user, uint64_t done, uint64_t total);
    void *user;
} FetchDesc;

/* Needs the store's lock. Fills an empty manifest, and leaves it empty on failure. */
bool fetch_release(const FetchDesc *desc, Manifest *manifest, Error *error);

#endif
