/* needs.h: the publisher's list of which bundle needs which, and the order of mounting.

   The list is text, as lines.h reads it, of at most 8 MiB:

       level 2.zip: base.zip, music.zip
       patch.zip: level 2.zip

   A bundle is mounted after those that it needs, and so shadows them. Otherwise bundles go by name,
   with patch9.zip before patch10.zip. Bundles may need each other in a circle. */
#ifndef UPDATE_NEEDS_H
#define UPDATE_NEEDS_H

#include "manifest.h"

/* Adds the needs in the text to the manifest's bundles. */
bool needs_parse(Manifest *manifest, const char *text, size_t size, Error *error);

/* Puts the bundles in the order of mounting. */
bool needs_sort(Manifest *manifest, Error *error);

#endif
