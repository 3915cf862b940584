/* changes.h: prints how one release differs from another, a line for each bundle that does. */
#ifndef UPDATE_CHANGES_H
#define UPDATE_CHANGES_H

#include "manifest.h"

void print_changes(const Manifest *before, const Manifest *after);

#endif
