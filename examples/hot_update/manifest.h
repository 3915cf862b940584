/* manifest.h: the list of a release's bundles, and its file format. Start at game.c.

   A MANIFEST IS ONLY AS TRUSTWORTHY AS ITS TRANSPORT. Its hashes prove that each bundle is the one
   it names, but nothing here proves who wrote the manifest, or that it is the newest. Whoever can
   change it on the way chooses what the game loads. Serve it over HTTPS, or add a signature.

   FORMAT, version 1: lines of text, as lines.h reads them.

       manifest 1
       release 7
       bundle base.zip           in the order of mounting, so a later one shadows an earlier one
       size 81234
       sha256 9f86d081...        64 hex digits
       bundle level 2.zip
       size 4410
       sha256 60303ae2...
       needs base.zip            any number of these; each is a bundle of this release
       end                       so that a file that was cut short is never taken for a whole one

   A name is a plain file name: it does not start with a dot, and has no control character and none
   of / \ : * ? " < > | , in it. Names ignore ASCII letter case. The limits are just below. */
#ifndef UPDATE_MANIFEST_H
#define UPDATE_MANIFEST_H

#include "error.h"

#include <stddef.h>
#include <stdint.h>

#define MANIFEST_MAX_BUNDLE_SIZE ((uint64_t)1 << 40)

enum {
    MANIFEST_VERSION = 1,
    MANIFEST_MAX_BYTES = 8 * 1024 * 1024,
    MANIFEST_MAX_BUNDLES = 4096,
    MANIFEST_MAX_NEEDS = 32768, /* of all bundles together */
    MANIFEST_MAX_NAME = 127,
    MANIFEST_MAX_RELEASE = 999999999,
    SHA256_DIGITS = 64
};

typedef struct Name {
    char text[MANIFEST_MAX_NAME + 1];
} Name;

typedef struct Bundle {
    Name name;
    uint64_t size;
    char sha256[SHA256_DIGITS + 1]; /* in lower case */
    Name *needs;
    size_t need_count;
} Bundle;

/* A zeroed manifest is an empty one. */
typedef struct Manifest {
    unsigned release; /* from 1 */
    Bundle *bundles;
    size_t count, need_count;
} Manifest;

/* Fills an empty manifest, and leaves it empty on failure. */
bool manifest_parse(Manifest *manifest, const char *text, size_t size, Error *error);

/* The text of its file, for the caller to free; NULL if memory ran out. */
char *manifest_format(const Manifest *manifest);

/* For building one. manifest_add gives NULL on failure, and may move the other bundles. */
Bundle *manifest_add(Manifest *manifest, const char *name, Error *error);
bool manifest_add_need(Manifest *manifest, Bundle *bundle, const char *name, Error *error);
bool manifest_check(const Manifest *manifest, Error *error);
void manifest_free(Manifest *manifest);

/* The bundle with this name, or NULL. O(bundles). */
Bundle *manifest_find(const Manifest *manifest, const char *name);

/* Whether both have the same bundles, in the same order and with the same needs. */
bool manifest_same_content(const Manifest *a, const Manifest *b);

/* The number that the text spells in full, or 0 if that is no release number. */
unsigned release_number(const char *text);

#endif
