/* The debug layer. Each test runs on a pool and on a heap, which must behave and read the same. */
static int breaks;
#define POOL_BREAK() (breaks++)
#define POOL_STATIC
#define POOL_IMPLEMENTATION
#include "rig.h"

#include <stdio.h>

enum { SIZE = 24 };
enum { POOL_KIND, HEAP_KIND, PASSTHROUGH_KIND }; /* the last keeps no freed memory to check */

static Pool pool;
static PoolHeap heap;
static int kind;
static const char *who;

static void start(bool debug)
{
    PoolDesc items = pool_desc(SIZE, debug);
    PoolHeapDesc blocks = heap_desc(debug);
    blocks.passthrough = kind == PASSTHROUGH_KIND;
    who = kind ? "heap \"app\"" : "pool \"items\"";
    CHECK(kind ? pool_heap_init(&heap, &blocks) : pool_init(&pool, &items));
}

static void stop(void)
{
    if (kind) pool_heap_destroy(&heap);
    else pool_destroy(&pool);
    CHECK_EQ(backing.blocks, 0);
}

static char *make_at(const char *file, int line)
{
    return (char *)(kind ? pool_heap_alloc_at(&heap, SIZE, 0, file, line)
                         : pool_alloc_at(&pool, file, line));
}

static char *make(void)
{
    return make_at("enemy.c", 78);
}

static bool drop(void *item, int line)
{
    return kind ? pool_heap_free_at(&heap, item, "ai.c", line)
                : pool_free_at(&pool, item, "ai.c", line);
}

static bool sound(void)
{
    return kind ? pool_heap_check(&heap) : pool_check(&pool);
}

static PoolCheckpoint checkpoint(const char *name)
{
    return kind ? pool_heap_checkpoint(&heap, name) : pool_checkpoint(&pool, name);
}

static size_t leaks_since(PoolCheckpoint since)
{
    return kind ? pool_heap_report_leaks(&heap, since) : pool_report_leaks(&pool, since);
}

static void break_on(uint64_t serial)
{
    if (kind) pool_heap_break_on(&heap, serial);
    else pool_break_on(&pool, serial);
}

static PoolCheckpoint the_start;

TEST(fresh_memory_holds_cd_and_freed_memory_deadbeef)
{
    const uint32_t dead = 0xDEADBEEF;
    for (kind = POOL_KIND; kind <= HEAP_KIND; kind++) {
        start(true);
        char *item = make();
        for (int i = -24; i < SIZE + 24; i++) CHECK_EQ(peek(item, i), 0xCD);
        drop(item, 9);
        for (int i = 0; i < SIZE; i++)
            CHECK_EQ(peek(item, i), ((const unsigned char *)&dead)[i % 4]);
        CHECK(make() == item && all_bytes_are(item, SIZE, 0xCD));
        stop();
    }
}

TEST(a_write_to_any_guard_byte_is_named_and_the_free_is_refused)
{
    for (kind = POOL_KIND; kind <= PASSTHROUGH_KIND; kind++) {
        start(true);
        drop(make(), 9);
        char *item = make();
        for (int offset = -24; offset < SIZE + 24; offset += offset == -1 ? SIZE + 1 : 1) {
            poke(item, offset, 0);
            for (int call = 0; call < 2; call++) {
                CHECK(call ? !drop(item, 9) : !sound());
                CHECK_LOG("enemy.c(78): %s: %s of #2: 24 bytes at 0x%llx, written at offset %d",
                          who, offset < 0 ? "underrun" : "overrun", ADDRESS(item), offset);
            }
            poke(item, offset, 0xCD);
        }
        CHECK(sound() && drop(item, 9));
        stop();
        CHECK_EQ(logged.lines, 0);
    }
}

TEST(a_damaged_record_is_reported_and_never_believed)
{
    for (kind = POOL_KIND; kind <= PASSTHROUGH_KIND; kind++) {
        start(true);
        char *item = make();
        for (int offset = 0; offset < 24 + 4 * (int)sizeof(void *); offset++) {
            int at = offset - (sizeof(void *) > 4 ? 80 : 64);
            poke(item, at, peek(item, at) ^ 0x40);
            CHECK(!drop(item, 9));
            CHECK_LOG_HAS("stray write to the record at 0x");
            CHECK_EQ(leaks_since(checkpoint("later")), 1);
            CHECK_EQ(logged.lines, 2);
            test_log_clear(&logged);
            poke(item, at, peek(item, at) ^ 0x40);
        }
        stop();
    }
}

TEST(a_write_after_free_is_named_by_a_check_by_reuse_and_by_destroy)
{
    for (kind = POOL_KIND; kind <= HEAP_KIND; kind++) {
        for (int finder = 0; finder < 4; finder++) {
            start(true);
            char *item = make();
            drop(item, 9);
            poke(item, 8 + finder, 1);
            if (finder == 0) CHECK(!sound());
            else if (finder == 1) CHECK(make() == item && sound());
            else if (finder == 2) stop();
            else pool_trim(&pool, 0), pool_heap_trim(&heap, 0);
            CHECK_LOG("enemy.c(78): %s: write after free of #1: 24 bytes at 0x%llx, "
                      "written at offset %d, freed at ai.c(9)",
                      who, ADDRESS(item), 8 + finder);
            stop();
        }
    }
}

TEST(a_double_free_names_all_three_sites)
{
    for (kind = POOL_KIND; kind <= HEAP_KIND; kind++) {
        start(true);
        char *before = make(), *item = make();
        CHECK(!drop(item + 8, 5));
        CHECK_LOG("ai.c(5): %s: free of interior pointer 0x%llx", who, ADDRESS(item + 8));
        CHECK(drop(before, 8) && drop(item, 9) && !drop(item, 12));
        CHECK_LOG("ai.c(12): %s: double free of 0x%llx, allocated at enemy.c(78), freed at ai.c(9)",
                  who, ADDRESS(item));
        stop();
    }
}

TEST(a_leak_report_gives_site_serial_size_and_a_dump)
{
    for (kind = POOL_KIND; kind <= PASSTHROUGH_KIND; kind++) {
        start(true);
        make();
        PoolCheckpoint stage = checkpoint("stage 2");
        char *item = make();
        memcpy(item, "Hi\0\x7F ~\x1F", 8);
        CHECK_EQ(leaks_since(stage), 1);
        CHECK_LOG("enemy.c(78): %s: leak #2 since checkpoint \"stage 2\": 24 bytes at 0x%llx: "
                  "48 69 00 7f 20 7e 1f 00 cd cd cd cd cd cd cd cd |Hi.. ~..........|\n"
                  "enemy.c(78): %s: 1 leak from here, 24 bytes\n"
                  "%s: 1 leak since checkpoint \"stage 2\", 24 bytes in all",
                  who, ADDRESS(item), who, who);
        stop();
        CHECK_HAS(logged.text, ": leak #1: 24 bytes");
        CHECK_HAS(logged.text, ": 2 leaks, 48 bytes in all\n");
    }
}

TEST(a_report_lists_the_ten_oldest_and_then_totals_for_each_site)
{
    char same_name[] = "enemy.c", wanted[40];
    for (kind = POOL_KIND; kind <= PASSTHROUGH_KIND; kind++) {
        char *early[15];
        start(true);
        for (int i = 0; i < 15; i++) early[i] = make();
        for (int i = 0; i < 14; i++)
            drop(early[14 - i], 9), make_at(i % 2 ? same_name : "enemy.c", 7);
        drop(early[0], 9), make_at(NULL, 0);
        CHECK_EQ(leaks_since(the_start), 15);
        const char *at = logged.text;
        for (int serial = 16; serial <= 25; serial++) {
            snprintf(wanted, sizeof wanted, "leak #%d: ", serial);
            CHECK((at = strstr(at, wanted)) != NULL);
        }
        CHECK_HAS(at, ": 14 leaks from here, 336 bytes\n");
        CHECK_HAS(at, ": 1 leak from unknown sites, 24 bytes\n");
        CHECK_HAS(at, ": 15 leaks, 360 bytes in all\n");
        CHECK_EQ(logged.lines, 13);
        stop();
    }
}

TEST(a_report_totals_any_number_of_sites)
{
    char wanted[80];
    for (kind = POOL_KIND; kind <= PASSTHROUGH_KIND; kind++) {
        for (int sites = 64; sites <= 150; sites += 86) {
            start(true);
            for (int i = 0; i < 2 * sites; i++) make_at(i % 2 ? "a.c" : "b.c", i * 7 % sites);
            CHECK_EQ(leaks_since(the_start), 2 * sites);
            CHECK_EQ(logged.lines, 10 + sites + 1);
            for (int line = 0; line < sites; line++) {
                snprintf(wanted, sizeof wanted, ".c(%d): %s: 2 leaks from here, 48 bytes", line,
                         who);
                CHECK_HAS(logged.text, wanted);
            }
            stop();
        }
    }
}

TEST(checkpoints_nest)
{
    for (kind = POOL_KIND; kind <= PASSTHROUGH_KIND; kind++) {
        start(true);
        PoolCheckpoint game = checkpoint("game");
        char *first = make();
        PoolCheckpoint stage = checkpoint(NULL);
        char *second = make();
        CHECK(leaks_since(game) == 2 && leaks_since(stage) == 1);
        drop(second, 9);
        CHECK(leaks_since(game) == 1 && leaks_since(stage) == 0);
        drop(first, 9);
        test_log_clear(&logged);
        CHECK(leaks_since(game) == 0 && logged.lines == 0);
        stop();
    }
}

TEST(another_objects_checkpoint_hides_no_leak)
{
    static Pool other;
    for (kind = POOL_KIND; kind <= PASSTHROUGH_KIND; kind++) {
        start(true);
        make();
        PoolCheckpoint theirs = pool_checkpoint(&other, "theirs");
        theirs.serial = 5;
        CHECK_EQ(leaks_since(theirs), 1);
        CHECK_HAS(logged.text, "checkpoint \"theirs\" is another object's");
        stop();
    }
}

TEST(the_program_breaks_on_the_chosen_serial_alone)
{
    for (kind = POOL_KIND; kind <= PASSTHROUGH_KIND; kind++) {
        start(true);
        breaks = 0;
        break_on(3);
        for (int serial = 1; serial <= 5; serial++) {
            drop(make(), 9);
            CHECK_EQ(breaks, serial >= 3);
        }
        break_on(6), break_on(0);
        CHECK(drop(make(), 9) && breaks == 1);
        stop();
    }
}

TEST(without_debug_a_report_says_so_and_still_counts_what_is_live)
{
    for (kind = POOL_KIND; kind <= PASSTHROUGH_KIND; kind++) {
        start(false);
        make();
        CHECK_EQ(leaks_since(checkpoint("now")), 1);
        CHECK_LOG("%s: a leak report needs desc.debug", who);
        break_on(0), break_on(1);
        CHECK_LOG("%s: breaking on an allocation needs desc.debug", who);
        stop();
        CHECK_EQ(logged.lines, 0);
    }
}

TEST(a_reset_reports_an_overrun_and_counts_as_the_free)
{
    kind = POOL_KIND;
    start(true);
    char *item = make();
    poke(item, SIZE, 0);
    pool_reset_at(&pool, "level.c", 3);
    CHECK_LOG_HAS("overrun of #1");
    CHECK(sound());
    poke(item, 0, 0);
    CHECK(!sound());
    CHECK_LOG_HAS("written at offset 0, freed at level.c(3)");
    stop();
}

TEST(a_resize_checks_the_guards_moves_them_and_gets_a_new_serial)
{
    for (kind = HEAP_KIND; kind <= PASSTHROUGH_KIND; kind++) {
        start(true);
        char *block = (char *)memset(make(), 1, SIZE);
        poke(block, SIZE, 0);
        CHECK(!pool_heap_realloc(&heap, block, 1000, 0));
        CHECK_LOG_HAS("overrun of #1");
        poke(block, SIZE, 0xCD);
        block = (char *)pool_heap_realloc_at(&heap, block, 1001, 0, "grow.c", 4);
        CHECK(all_bytes_are(block, SIZE, 1) && all_bytes_are(block + SIZE, 1001 - SIZE, 0xCD));
        CHECK_EQ(pool_heap_usable_size(&heap, block), 1001);
        poke(block, 1001, 0);
        CHECK(!sound());
        CHECK_LOG("grow.c(4): %s: overrun of #2: 1001 bytes at 0x%llx, written at offset 1001", who,
                  ADDRESS(block));
        stop();
    }
}

TEST(a_freed_block_keeps_its_name_after_its_front_is_used_again)
{
    kind = HEAP_KIND;
    start(true);
    char *large = (char *)pool_heap_alloc_at(&heap, 5000, 0, "map.c", 2);
    drop(large, 9);
    CHECK(make() == large && make() > large);
    poke(large, 3000, 0), poke(large, 4000, 0);
    CHECK(!sound());
    CHECK_LOG("map.c(2): %s: write after free of #1: 5000 bytes at 0x%llx, written at offset 3000, "
              "freed at ai.c(9)",
              who, ADDRESS(large));
    stop();
}

TEST(each_damaged_block_in_a_free_run_gets_its_own_line)
{
    kind = HEAP_KIND;
    start(true);
    char *first = make(), *second = make(), *shrunk = (char *)pool_heap_alloc(&heap, 5000, 0);
    CHECK(drop(first, 9) && drop(second, 9) && pool_heap_realloc(&heap, shrunk, 10, 0) == shrunk);
    poke(first, 0, 0), poke(second, 0, 0), poke(shrunk, 4000, 0);
    CHECK(!sound() && logged.lines == 3);
    CHECK_HAS(logged.text, "write after free of #1");
    CHECK_HAS(logged.text, "write after free of #2");
    CHECK_HAS(logged.text, "\nheap \"app\": stray write after free at 0x");
    stop();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(fresh_memory_holds_cd_and_freed_memory_deadbeef);
    RUN(a_write_to_any_guard_byte_is_named_and_the_free_is_refused);
    RUN(a_damaged_record_is_reported_and_never_believed);
    RUN(a_write_after_free_is_named_by_a_check_by_reuse_and_by_destroy);
    RUN(a_double_free_names_all_three_sites);
    RUN(a_leak_report_gives_site_serial_size_and_a_dump);
    RUN(a_report_lists_the_ten_oldest_and_then_totals_for_each_site);
    RUN(a_report_totals_any_number_of_sites);
    RUN(checkpoints_nest);
    RUN(another_objects_checkpoint_hides_no_leak);
    RUN(the_program_breaks_on_the_chosen_serial_alone);
    RUN(without_debug_a_report_says_so_and_still_counts_what_is_live);
    RUN(a_reset_reports_an_overrun_and_counts_as_the_free);
    RUN(a_resize_checks_the_guards_moves_them_and_gets_a_new_serial);
    RUN(a_freed_block_keeps_its_name_after_its_front_is_used_again);
    RUN(each_damaged_block_in_a_free_run_gets_its_own_line);
    return check_end();
}
