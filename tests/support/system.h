/* Threads and files for tests, the same on POSIX and Windows. Paths are UTF-8. A call that cannot
   do its job fails the test. */
#ifndef SYSTEM_H
#define SYSTEM_H

#include <stddef.h>

/* 0 where the platform has no threads: leave such tests out with #if. */
#if defined(__EMSCRIPTEN__) && !defined(__EMSCRIPTEN_PTHREADS__)
#define TEST_THREADS 0
#else
#define TEST_THREADS 1
#endif

typedef struct TestThread TestThread;
TestThread *test_thread_start(void (*run)(void *user), void *user);
void test_thread_join(TestThread *thread);

/* One lock for the whole program, and counters under it. */
void test_lock(void);
void test_unlock(void);
int test_counter_add(int *counter, int amount); /* the new value; add 0 to read it */

/* Gives way to other threads, for about a millisecond, between two looks at a condition. */
void test_pause(void);

/* A new, empty folder, as an absolute path. It goes with all in it when the program ends well. */
const char *test_folder(void);

/* Each takes a folder and a path inside it. Writing makes the folders between. */
void test_write(const char *folder, const char *path, const void *bytes, size_t size);
void test_write_text(const char *folder, const char *path, const char *text);
void test_rename(const char *folder, const char *from, const char *to); /* replaces to */
void test_remove(const char *folder, const char *path);
void *test_read(const char *folder, const char *path, size_t *size); /* then a 0 byte; free it */

#endif
