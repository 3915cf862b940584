/* A deterministic simulation of a game that uses every call, on threads, a clock and a disk that a
   seed controls. The sim_*.h files are its parts, from sim_threads.h up to sim_run.h.

       SEED=7 SEEDS=100000   the first seed, and how many
       TRACE=1               prints each seed; with 2, all that happens
       STEPS=110100...       leaves out the steps that have a 0, to make a failing run shorter

   It stands in for glibc's calls on 64-bit Linux. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#undef _FORTIFY_SOURCE /* which refuses a jump to another stack */
#include "check.h"

#include <stdlib.h>

#if defined(__linux__) && defined(__GLIBC__) && defined(__x86_64__)
#define SIMULATES
#include "sim_run.h"

static uint64_t setting(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 0) : fallback;
}

TEST(a_simulated_game_keeps_every_rule_and_converges_on_its_files)
{
    uint64_t first = setting("SEED", 1),
             count = setting("SEEDS", CHECK_ASAN || CHECK_TSAN ? 200 : 500);
    for (uint64_t seed = first; seed < first + count; seed++)
        simulate(seed, (int)setting("TRACE", 0), getenv("STEPS"));
}

TEST(a_seed_replays_exactly_and_another_differs)
{
    uint64_t first = setting("SEED", 1), histories[20];
    for (size_t i = 0; i < COUNT_OF(histories); i++) histories[i] = simulate(first + i, 0, NULL);
    for (size_t i = COUNT_OF(histories); i-- > 0;) {
        CHECK_EQ(simulate(first + i, 0, NULL), histories[i]);
        CHECK(i == 0 || histories[i] != histories[i - 1]);
    }
}

#include "sim_watching.h"
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
#ifdef SIMULATES
    RUN(a_simulated_game_keeps_every_rule_and_converges_on_its_files);
    RUN(a_seed_replays_exactly_and_another_differs);
    RUN(notifications_make_watching_quick_and_cheap_and_polling_makes_up_for_them);
    RUN(a_large_file_saved_twice_in_one_tick_is_noticed_by_reading_a_little_each_update);
#endif
    return check_end();
}
