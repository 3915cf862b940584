/* progress.c: see progress.h. */
#include "progress.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

void progress_draw(ProgressBar *bar, uint64_t done, uint64_t total)
{
    static const char full[] = "##############################";
    const int width = sizeof full - 1;
    if (total == 0 || !isatty(STDERR_FILENO)) return;

    int percent = done < total ? (int)(done * 100 / total) : 100;
    double unit = total < 1000000 ? 1e3 : 1e6;
    char line[sizeof bar->shown];
    snprintf(line, sizeof line, "[%-*.*s] %3d%%  %.1f of %.1f %s", width, percent * width / 100,
             full, percent, (double)done / unit, (double)total / unit, unit == 1e3 ? "kB" : "MB");
    if (strcmp(line, bar->shown) == 0) return;

    /* The padding covers a longer line before it, as when a download starts over. */
    fprintf(stderr, "\r%-*s", (int)strlen(bar->shown), line);
    memcpy(bar->shown, line, sizeof line);
}

void progress_end(ProgressBar *bar)
{
    if (bar->shown[0]) fputc('\n', stderr);
    bar->shown[0] = 0;
}
