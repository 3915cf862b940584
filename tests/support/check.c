#include "check.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *filter = "", *running = "(outside a test)", *skipped;
static uint64_t seed = 1, random_state = 1;
static int tests_run;

void check_begin(int argc, char **argv)
{
    const char *chosen = getenv("SEED");
    if (chosen) seed = strtoull(chosen, NULL, 0);
    if (argc > 1) filter = argv[1];
}

int check_end(void)
{
    puts("end"); /* under Wine, a program that crashes can still have the status 0 */
    if (tests_run == 0 && *filter) fprintf(stderr, "no test's name contains \"%s\"\n", filter);
    return tests_run == 0 && *filter;
}

void check_run(const char *name, void (*test)(void))
{
    if (!strstr(name, filter)) return;
    running = name;
    skipped = NULL;
    random_state = seed;
    test();
    if (skipped) printf("skip %s: %s\n", name, skipped);
    else printf("ok %s\n", name);
    fflush(stdout);
    tests_run++;
}

void check_skip(const char *why)
{
    skipped = why;
}

void check_fail(const char *file, int line, const char *format, ...)
{
    va_list args;
    printf("%s(%d): check failed: ", file, line);
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    if (random_state != seed) printf(" (SEED=%llu)", (unsigned long long)seed);
    printf("\nFAIL %s\n", running);
    fflush(stdout);
    _Exit(1);
}

void check_eq(const char *file, int line, const char *what, uint64_t got, uint64_t want)
{
    if (got == want) return;
    check_fail(file, line, "%s is %lld, not %lld", what, (long long)got, (long long)want);
}

void check_text(const char *file, int line, const char *what, const char *got, const char *want,
                bool whole)
{
    if (got && (whole ? strcmp(got, want) == 0 : strstr(got, want) != NULL)) return;
    check_fail(file, line, "%s is \"%s\", %s \"%s\"", what, got ? got : "(null)",
               whole ? "not" : "without", want);
}

uint64_t random_bits(void)
{
    uint64_t bits = random_state += 0x9E3779B97F4A7C15u;
    bits = (bits ^ (bits >> 32)) * 0xD6E8FEB86659FD93u;
    bits = (bits ^ (bits >> 32)) * 0xD6E8FEB86659FD93u;
    return bits ^ (bits >> 32);
}

size_t random_below(size_t bound)
{
    return (size_t)(random_bits() % bound);
}
