/* The test harness. A test file is one program:

       TEST(a_reset_keeps_its_memory) { CHECK_EQ(arena_stats(&arena).used, 0); }

       int main(int argc, char **argv)
       {
           check_begin(argc, argv);
           RUN(a_reset_keeps_its_memory);
           return check_end();
       }

   It prints "ok NAME", "FAIL NAME" or "skip NAME: why" for each test, and run.sh counts those
   lines. An argument runs only the tests whose names contain it. A failed check ends the program,
   from any thread, so that no later line runs on a broken state. */
#ifndef CHECK_H
#define CHECK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* 1 in a build with that sanitizer. */
#if defined(__has_feature)
#define CHECK_FEATURE(name) __has_feature(name)
#else
#define CHECK_FEATURE(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || CHECK_FEATURE(address_sanitizer)
#define CHECK_ASAN 1
#else
#define CHECK_ASAN 0
#endif
#if defined(__SANITIZE_THREAD__) || CHECK_FEATURE(thread_sanitizer)
#define CHECK_TSAN 1
#else
#define CHECK_TSAN 0
#endif

#if defined(__GNUC__)
#define CHECK_NORETURN __attribute__((noreturn))
#else
#define CHECK_NORETURN
#endif

#define TEST(name) static void name(void)
#define RUN(name) check_run(#name, name)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define CHECK(condition) ((condition) ? (void)0 : check_fail(__FILE__, __LINE__, "%s", #condition))
#define CHECK_EQ(got, want) check_eq(__FILE__, __LINE__, #got, (uint64_t)(got), (uint64_t)(want))
#define CHECK_STR(got, want) check_text(__FILE__, __LINE__, #got, got, want, true)
#define CHECK_HAS(text, part) check_text(__FILE__, __LINE__, #text, text, part, false)

/* For a test that needs something this machine lacks. One that makes no sense on a platform is
   left out with #if instead. */
#define SKIP(why)        \
    do {                 \
        check_skip(why); \
        return;          \
    } while (0)

void check_begin(int argc, char **argv);
int check_end(void);

/* Random numbers restart with each test from $SEED (default 1), which a failure prints. They are
   for the test's own thread. */
uint64_t random_bits(void);
size_t random_below(size_t bound);

void check_run(const char *name, void (*test)(void));
void check_skip(const char *why);
CHECK_NORETURN void check_fail(const char *file, int line, const char *format, ...);
void check_eq(const char *file, int line, const char *what, uint64_t got, uint64_t want);
void check_text(const char *file, int line, const char *what, const char *got, const char *want,
                bool whole);

#endif
