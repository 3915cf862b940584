/* store.h: a folder of releases. The publisher's and the player's have the same layout, so a copy
   of the first is a valid install, and any web server can serve it as plain files.

       current.manifest      a copy of the manifest of the release in use
       releases/7.manifest   one for each release that is kept
       bundles/SHA256.zip    named by content, so releases share them and they never change
       bundles/SHA256.part   an unfinished download
       lock                  held by the one process that is changing the folder

   No name from a manifest ever becomes part of a path. Things are added in the order bundles,
   release, current, each by a rename once it is on the disk, and removed in the opposite order. So
   wherever a process or the power stops, current.manifest names one whole release. */
#ifndef UPDATE_STORE_H
#define UPDATE_STORE_H

#include "files.h"
#include "manifest.h"

enum { STORE_KEEP = 3 }; /* releases that a player keeps, by default */

Path store_bundle_path(const char *store, const Bundle *bundle);
Path store_part_path(const char *store, const Bundle *bundle);
Path store_manifest_path(const char *store, unsigned release); /* 0: the current one */

/* Reads a release's manifest (0: the current one) into an empty one. */
bool store_read(const char *store, unsigned release, Manifest *manifest, Error *error);

/* The numbers of the kept releases, highest first. The caller frees them. */
typedef struct Numbers {
    unsigned *items;
    size_t count;
} Numbers;

bool store_list(const char *store, Numbers *numbers, Error *error);

/* Whether the bundle is there, with the right size and hash. Reads all of it. */
bool store_verify(const char *store, const Bundle *bundle, Error *error);

/* A release that was found whole, and that no process will remove while it is open. The cache
   opens bundles again whenever it needs them, so keep it open as long as they are mounted. */
typedef struct Release {
    Manifest manifest; /* its release is 0 if nothing is open */
    int lock;
} Release;

bool release_open(Release *release, const char *store, unsigned number, Error *error);
void release_close(Release *release);

/* Opens the current release or, if that is damaged, the highest whole one. Even when it succeeds,
   the error says why it had to fall back; it is "" if it did not. */
bool release_open_current(Release *release, const char *store, Error *error);

/* Makes the folder if need be, and takes its lock, for file_unlock; -1 on failure. All the calls
   below need that lock. */
int store_lock(const char *store, Error *error);

/* Turns a finished part into its bundle. One that does not match the manifest is deleted. */
bool store_accept_part(const char *store, const Bundle *bundle, Error *error);

/* Fails if the store has a different release with the same number. */
bool store_check_number(const char *store, const Manifest *manifest, Error *error);

/* Adds a release whose bundles are all there, and makes an added one the current one. */
bool store_add(const char *store, const Manifest *manifest, Error *error);
bool store_switch(const char *store, const Manifest *manifest, Error *error);

#endif
