/* progress.h: a progress bar on standard error. It draws nothing unless that is a terminal. */
#ifndef UPDATE_PROGRESS_H
#define UPDATE_PROGRESS_H

#include <stdint.h>

/* A zeroed bar is one that is not on the screen. */
typedef struct ProgressBar {
    char shown[80];
} ProgressBar;

void progress_draw(ProgressBar *bar, uint64_t done, uint64_t total);
void progress_end(ProgressBar *bar);

#endif
