/* Stand-ins for the alloc and log hooks of all four headers. Zero them to start. Neither locks. */
#ifndef HOOKS_H
#define HOOKS_H

#include <stdbool.h>
#include <stddef.h>

/* An allocator that counts, fails on request, and fails the test if it is told a wrong old_size.
   Its blocks are dirty, and move whenever they grow. */
typedef struct TestAlloc {
    size_t calls;       /* allocations and growths asked for, failed ones too */
    size_t blocks;      /* live now */
    size_t bytes, peak; /* live now, and the most ever */
    size_t fail_at;     /* the value of calls that fails; 0: none */
    bool keep_failing;  /* so does every call after it */
    size_t limit;       /* the most bytes live at once; 0: 1 GiB */
    size_t failures;    /* calls refused */
} TestAlloc;
void *test_alloc(void *user, void *ptr, size_t old_size, size_t new_size, size_t align);

/* Keeps the lines that it is given, and fails the test if one holds a line break. */
typedef struct TestLog {
    size_t lines, length;
    char text[16384]; /* as many as fit, each followed by \n */
} TestLog;
void test_log(void *user, const char *line);
void test_log_clear(TestLog *log);

#endif
