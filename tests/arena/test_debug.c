#include "rig.h"

#define ADDRESS(ptr) ((unsigned long long)(uintptr_t)(ptr))

static char *enemy(Arena *arena, size_t size)
{
    char *data = (char *)arena_alloc_at(arena, size, 0, "enemy.c", 78);
    CHECK(data);
    return data;
}

static bool is_dead(const char *data, size_t size)
{
    const uint32_t pattern = 0xDEADBEEF;
    for (size_t i = 0; i < size; i++)
        if (peek(data + i) != ((const unsigned char *)&pattern)[i % 4]) return false;
    return true;
}

TEST_ON_DEBUG(fresh_memory_and_guards_hold_cd_and_freed_memory_deadbeef)
{
    char *data = enemy(arena, 21);
    (void)rig;
    for (int i = -16; i < 21 + 16; i++) CHECK_EQ(peek(data + i), 0xCD);
    memset(data, 1, 21);
    CHECK(arena_realloc(arena, data, 21, 200, 0) == data);
    CHECK(is_filled(data, 1, 21) && is_filled(data + 21, 0xCD, 179));
    CHECK(arena_realloc(arena, data, 200, 16, 0) == data && is_dead(data + 32, 168));
    arena_reset(arena);
    CHECK(is_dead(data, 200));
    CHECK(is_filled(enemy(arena, 100), 0xCD, 100));
}

TEST_ON_DEBUG(a_write_to_any_byte_of_a_guard_is_named)
{
    for (int offset = -16; offset < 21 + 16; offset += offset == -1 ? 22 : 1) {
        char *data = enemy(arena, 21);
        poke(data + offset, 0);
        CHECK(!arena_check(arena));
        rig_expect(
            rig,
            "enemy.c(78): arena \"test\": %s of #%d: 21 bytes at 0x%llx, written at offset %d\n",
            offset < 0 ? "underrun" : "overrun", offset < 0 ? offset + 17 : offset - 4,
            ADDRESS(data), offset);
        poke(data + offset, 0xCD);
        CHECK(arena_check(arena));
    }
}

TEST_ON_DEBUG(guards_are_checked_by_every_way_of_freeing)
{
    ArenaMark mark = arena_mark(arena);
    char *data;
    poke(enemy(arena, 24) + 24, 0);
    enemy(arena, 10000);
    arena_rewind(arena, mark);
    rig_expect(rig, "overrun of #1");
    poke((data = enemy(arena, 24)) + 24, 0);
    CHECK(!arena_realloc(arena, data, 24, 48, 0));
    rig_expect(rig, "overrun of #3");
    arena_allocator(arena, data, 24, 0, 0);
    rig_expect(rig, "overrun of #3");
    arena_reset(arena);
    rig_expect(rig, "overrun of #3");
    CHECK(used(arena) == 0 && arena_check(arena));
    poke(enemy(arena, 24) - 1, 0);
    arena_destroy(arena);
    rig_expect(rig, "underrun of #4");
}

TEST_ON_DEBUG(an_overrun_through_the_next_record_blames_its_own_block)
{
    char *first = enemy(arena, 24), *third;
    enemy(arena, 24);
    third = enemy(arena, 24);
    for (int i = 0; i < 120; i++) poke(first + i, 0x55);
    CHECK(!arena_check(arena));
    rig_expect(rig, "overrun of #1: 24 bytes at 0x%llx, written at offset 24", ADDRESS(first));
    poke(third + 24, 0);
    arena_reset(arena);
    CHECK_HAS(rig->log.text, "overrun of #3"); /* the walk found its way again */
    CHECK_EQ(rig->log.lines, 2);
    test_log_clear(&rig->log);
    CHECK(arena_check(arena));
}

TEST_ON_DEBUG(a_write_to_any_byte_of_a_record_is_found_and_never_followed)
{
    for (int offset = 17; offset <= 16 + (sizeof(void *) == 8 ? 48 : 40); offset++) {
        char *data = enemy(arena, 24);
        bool sound;
        poke(data - offset, (unsigned char)(peek(data - offset) ^ 0x10));
        sound = arena_check(arena);
        if (!sound) rig_expect(rig, "arena \"test\": stray write near 0x");
        else CHECK(sizeof(void *) == 4 && offset <= 20); /* padding */
        arena_reset(arena);
        test_log_clear(&rig->log);
    }
}

TEST_ON_DEBUG(a_write_after_a_reset_is_named_by_a_check_and_once_by_reuse)
{
    char *data = enemy(arena, 24);
    arena_reset_at(arena, "ai.c", 9);
    poke(data + 9, 0);
    CHECK(!arena_check(arena));
    rig_expect(rig,
               "enemy.c(78): arena \"test\": write after reset of #1: 24 bytes at 0x%llx, "
               "written at offset 9, freed at ai.c(9)\n",
               ADDRESS(data));
    CHECK(is_filled(enemy(arena, 100), 0xCD, 100));
    rig_expect(rig, "write after reset of #1");
    CHECK(arena_check(arena));
}

TEST_ON_DEBUG(a_write_after_a_rewind_is_named_when_its_block_is_partly_reused)
{
    ArenaMark mark = arena_mark(arena);
    char *data = enemy(arena, 3000);
    arena_rewind_at(arena, mark, "ai.c", 9);
    filled(arena, 10, 0, 1);
    for (int i = 2000; i < 3000; i++) poke(data + i, 0);
    CHECK(!arena_check(arena));
    rig_expect(rig, "write after reset of #1: 3000 bytes at 0x%llx, written at offset 2000",
               ADDRESS(data));
    while (used(arena) < 3500) filled(arena, 10, 0, 1);
    rig_expect(rig, "written at offset 2000, freed at ai.c(9)");
}

TEST_ON_DEBUG(growing_in_place_checks_the_memory_that_it_reuses)
{
    char *first = enemy(arena, 24), *second = enemy(arena, 24);
    arena_reset(arena);
    CHECK(enemy(arena, 24) == first);
    poke(second, 0);
    CHECK(arena_realloc(arena, first, 24, 1000, 0) == first);
    rig_expect(rig, "write after reset of #2");
}

TEST_ON_DEBUG(freed_memory_is_checked_in_spare_blocks_and_before_it_is_given_back)
{
    char *data;
    enemy(arena, 100);
    data = enemy(arena, 200000);
    arena_reset(arena);
    poke(data + 199999, 0);
    CHECK(!arena_check(arena));
    rig_expect(rig, "write after reset of #2");
    if (rig->kind == FIXED_SIZE) arena_destroy(arena);
    else arena_trim(arena, 70000);
    rig_expect(rig, "written at offset 199999\n");
    CHECK(arena_check(arena));
}

TEST_ON_DEBUG(a_block_freed_through_the_hook_is_watched_too)
{
    char *data = enemy(arena, 24), *other = enemy(arena, 200);
    arena_allocator(arena, data, 24, 0, 0);
    CHECK(is_dead(data, 24) && arena_check(arena));
    arena_allocator(arena, data, 24, 0, 0);
    rig_expect(rig, "arena \"test\": double free of 0x%llx, allocated at enemy.c(78)\n",
               ADDRESS(data));
    arena_allocator(arena, other + 100, 24, 0, 0);
    rig_expect(rig, "foreign pointer");
    poke(data + 8, 0);
    arena_reset_at(arena, "ai.c", 9);
    rig_expect(rig, "write after free of #1: 24 bytes at 0x%llx, written at offset 8\n",
               ADDRESS(data));
    CHECK(!arena_realloc_at(arena, other, 200, 300, 0, "ai.c", 12));
    rig_expect(rig,
               "ai.c(12): arena \"test\": realloc after free of 0x%llx, allocated at enemy.c(78), "
               "freed at ai.c(9)\n",
               ADDRESS(other));
}

TEST_ON_DEBUG(a_leak_has_its_site_serial_size_and_dump)
{
    static Arena other;
    char wanted[512], *data;
    ArenaCheckpoint stage;
    enemy(arena, 1);
    stage = arena_checkpoint(arena, "stage 2");
    CHECK_EQ(arena_report_leaks(arena, stage), 0);
    static const char odd[] = {'H', 'i', 0, 0x7f, ' ', '~', 0x1f};
    memcpy(data = enemy(arena, 24), odd, sizeof odd);
    CHECK_EQ(arena_report_leaks(arena, stage), 1);
    snprintf(
        wanted, sizeof wanted,
        "enemy.c(78): arena \"test\": leak #2 since checkpoint \"stage 2\": 24 bytes at 0x%llx: "
        "48 69 00 7f 20 7e 1f cd cd cd cd cd cd cd cd cd |Hi.. ~..........|\n",
        ADDRESS(data));
    CHECK_HAS(rig->log.text, wanted);
    CHECK_HAS(rig->log.text, "1 leak from here, 24 bytes\narena \"test\": 1 leak since checkpoint");
    CHECK_EQ(arena_report_leaks(arena, arena_checkpoint(&other, "theirs")), 2);
    CHECK_HAS(rig->log.text, "checkpoint \"theirs\" is another object's");
    test_log_clear(&rig->log);
}

TEST_ON_DEBUG(a_report_lists_the_first_ten_then_totals_per_site)
{
    static ArenaCheckpoint start;
    static char same_file[] = "enemy.c";
    const char *line;
    for (int i = 0; i < 7; i++) {
        enemy(arena, 1000);
        CHECK(arena_alloc_at(arena, 1000, 0, same_file, 78));
        CHECK(arena_alloc_at(arena, 2, 0, i % 2 ? "enemy.c" : "ai.c", 9));
    }
    filled(arena, 0, 0, 0), filled(arena, 5, 0, 0);
    CHECK_EQ(arena_report_leaks(arena, start), 23);
    line = rig->log.text;
    for (int serial = 1; serial <= 10; serial++) {
        CHECK_EQ(strtol(strchr(line, '#') + 1, NULL, 10), serial);
        line = strchr(line, '\n') + 1;
    }
    CHECK_STR(line, "arena \"test\": 2 leaks from unknown sites, 5 bytes\n"
                    "ai.c(9): arena \"test\": 4 leaks from here, 8 bytes\n"
                    "enemy.c(9): arena \"test\": 3 leaks from here, 6 bytes\n"
                    "enemy.c(78): arena \"test\": 14 leaks from here, 14000 bytes\n"
                    "arena \"test\": 23 leaks, 14019 bytes in all\n");
    test_log_clear(&rig->log);
}

TEST_ON_DEBUG(checkpoints_nest_and_count_only_what_is_live)
{
    ArenaCheckpoint outer = arena_checkpoint(arena, "outer"), inner;
    char *moved = enemy(arena, 8), *freed = enemy(arena, 8);
    ArenaMark mark;
    CHECK(arena_realloc(arena, moved, 8, 100, 0) != moved);
    arena_allocator(arena, freed, 8, 0, 0);
    inner = arena_checkpoint(arena, "inner");
    mark = arena_mark(arena);
    enemy(arena, 5000), enemy(arena, 8);
    CHECK_EQ(arena_report_leaks(arena, inner), 2);
    CHECK_EQ(arena_report_leaks(arena, outer), 3);
    CHECK_HAS(rig->log.text,
              "arena \"test\": 3 leaks since checkpoint \"outer\", 5108 bytes in all");
    arena_rewind(arena, mark);
    CHECK_EQ(arena_report_leaks(arena, inner), 0);
    CHECK_EQ(arena_report_leaks(arena, outer), 1);
    arena_reset(arena);
    test_log_clear(&rig->log);
    CHECK_EQ(arena_report_leaks(arena, outer), 0);
}

TEST(without_debugging_nothing_is_added_and_a_leak_check_cannot_pass_by_mistake)
{
    Rig rig;
    Arena *arena = rig_open(&rig, FIXED_SIZE, false, 64);
    ArenaCheckpoint start = arena_checkpoint(arena, NULL);
    CHECK_EQ(arena_report_leaks(arena, start), 0);
    rig_expect(&rig, "needs desc.debug");
    filled(arena, 1, 1, 1);
    CHECK(used(arena) == 1 && arena_check(arena) && arena_report_leaks(arena, start) > 0);
    rig_expect(&rig, "needs desc.debug");
    arena_break_on(arena, 0);
    arena_break_on(arena, 2);
    rig_expect(&rig, "needs desc.debug");
    rig_close(&rig);
}

TEST_ON_DEBUG(an_allocation_costs_at_most_80_more_bytes)
{
    size_t before;
    (void)rig;
    filled(arena, 8, 8, 1);
    before = used(arena);
    filled(arena, 96, 8, 1);
    CHECK_EQ(used(arena) - before, 96 + (sizeof(void *) == 8 ? 80 : 72));
}

#if CHECK_ASAN
#include <sanitizer/asan_interface.h>

TEST_ON_EACH(all_that_is_not_allocated_is_poisoned)
{
    char *first = filled(arena, 21, 0, 1), *second;
    ArenaMark mark = arena_mark(arena);
    CHECK(!__asan_region_is_poisoned(first, 21) && __asan_address_is_poisoned(first + 21));
    CHECK(__asan_address_is_poisoned(first + 3000));
    if (rig->debug)
        CHECK(__asan_address_is_poisoned(first - 1) && __asan_address_is_poisoned(first - 24));
    second = filled(arena, 100000, 0, 2);
    CHECK(__asan_address_is_poisoned(second + 100000));
    CHECK(arena_realloc(arena, second, 100000, 64, 0) && __asan_address_is_poisoned(second + 64));
    CHECK(arena_realloc(arena, second, 64, 128, 0) && !__asan_region_is_poisoned(second, 128));
    arena_rewind(arena, mark);
    CHECK(__asan_address_is_poisoned(second) && !__asan_region_is_poisoned(first, 21));
    arena_allocator(arena, second = filled(arena, 64, 0, 3), 64, 0, 0);
    CHECK(__asan_address_is_poisoned(second));
    arena_reset(arena);
    CHECK(__asan_address_is_poisoned(first));
    arena_destroy(arena);
    if (rig->kind != CHAINED) CHECK(!__asan_region_is_poisoned(first, 200000));
}
#endif

/* Makes count marks die, each by a rewind that is higher than the one before. */
static void kill_rising_marks(Arena *arena, ArenaMark *living, ArenaMark *dead, int count)
{
    for (int i = 0; i < count; i++) {
        living[i] = arena_mark(arena);
        filled(arena, 10, 1, 1);
        dead[i] = arena_mark(arena);
        arena_rewind(arena, living[i]);
        filled(arena, 200, 1, 2);
    }
}

TEST_ON_DEBUG(every_dead_mark_is_refused_and_every_living_one_works)
{
    static ArenaMark living[1000], dead[1000];
    kill_rising_marks(arena, living, dead, 1000);
    for (int i = 999; i >= 0; i--) {
        size_t before = used(arena);
        arena_rewind(arena, dead[i]);
        rig_expect(rig, "that a rewind passed");
        CHECK_EQ(used(arena), before);
        arena_rewind(arena, living[i]);
        CHECK(used(arena) < before && rig->log.lines == 0);
    }
    CHECK(rig->heap.calls > 0);
    arena_destroy(arena);
    rig->heap.calls = 0; /* the list of rewinds may come from the hook, even in a fixed arena */
}

TEST(a_random_mark_is_followed_exactly_if_no_rewind_has_passed_it)
{
    static ArenaMark marks[3000];
    static size_t positions[3000];
    static bool dead[3000];
    Rig rig;
    Arena *arena = rig_open(&rig, CHAINED, true, 4 << 20);
    for (size_t count = 1; count <= COUNT_OF(marks); count++) {
        marks[count - 1] = arena_mark(arena);
        positions[count - 1] = used(arena);
        dead[count - 1] = false;
        filled(arena, random_below(100), 1, 1);

        /* Mostly one of the latest, so that the rewinds rise. */
        size_t pick = count - 1 - random_below(count < 2 || random_below(20) == 0 ? count : 2);
        if (random_below(2) || (!dead[pick] && count - pick > 50)) continue;
        size_t wanted = dead[pick] ? used(arena) : positions[pick];
        arena_rewind(arena, marks[pick]);
        CHECK_EQ(used(arena), wanted);
        if (dead[pick]) rig_expect(&rig, "rewind to a mark");
        for (size_t i = 0; i < count; i++) dead[i] = dead[i] || positions[i] > wanted;
    }
    arena_destroy(arena);
    rig_close(&rig);
}

TEST(with_no_memory_to_remember_a_rewind_it_says_so_and_still_frees)
{
    ArenaMark living[25], dead[25];
    Rig rig;
    Arena *arena = rig_open(&rig, FIXED_SIZE, true, 1 << 16);
    rig.heap.fail_at = 1;
    kill_rising_marks(arena, living, dead, 25);
    rig_expect(&rig, "out of memory: a dead mark may go unnoticed");
    for (int i = 24; i >= 0; i--) arena_rewind(arena, living[i]);
    CHECK_EQ(used(arena), 0);
    rig.heap.calls = 0;
    rig_close(&rig);
}

#ifndef __EMSCRIPTEN__ /* whose clock may be too coarse */
TEST(a_mark_from_before_a_destroy_is_refused_however_soon_the_arena_is_made_again)
{
    static char buffer[1024];
    Rig rig;
    ArenaDesc desc = rig_desc(&rig, true);
    desc.buffer = buffer, desc.buffer_size = sizeof buffer;
    CHECK(arena_init(&rig.arena, &desc));
    for (int life = 0; life < 1000; life++) {
        ArenaMark mark = arena_mark(&rig.arena);
        arena_destroy(&rig.arena);
        CHECK(arena_init(&rig.arena, &desc) && arena_alloc(&rig.arena, 8, 0));
        arena_rewind(&rig.arena, mark);
        CHECK(used(&rig.arena) > 0);
        rig_expect(&rig, "a destroy");
    }
    arena_destroy(&rig.arena);
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(fresh_memory_and_guards_hold_cd_and_freed_memory_deadbeef);
    RUN(a_write_to_any_byte_of_a_guard_is_named);
    RUN(guards_are_checked_by_every_way_of_freeing);
    RUN(an_overrun_through_the_next_record_blames_its_own_block);
    RUN(a_write_to_any_byte_of_a_record_is_found_and_never_followed);
    RUN(a_write_after_a_reset_is_named_by_a_check_and_once_by_reuse);
    RUN(a_write_after_a_rewind_is_named_when_its_block_is_partly_reused);
    RUN(growing_in_place_checks_the_memory_that_it_reuses);
    RUN(freed_memory_is_checked_in_spare_blocks_and_before_it_is_given_back);
    RUN(a_block_freed_through_the_hook_is_watched_too);
    RUN(a_leak_has_its_site_serial_size_and_dump);
    RUN(a_report_lists_the_first_ten_then_totals_per_site);
    RUN(checkpoints_nest_and_count_only_what_is_live);
    RUN(without_debugging_nothing_is_added_and_a_leak_check_cannot_pass_by_mistake);
    RUN(an_allocation_costs_at_most_80_more_bytes);
#if CHECK_ASAN
    RUN(all_that_is_not_allocated_is_poisoned);
#endif
    RUN(every_dead_mark_is_refused_and_every_living_one_works);
    RUN(a_random_mark_is_followed_exactly_if_no_rewind_has_passed_it);
    RUN(with_no_memory_to_remember_a_rewind_it_says_so_and_still_frees);
#ifndef __EMSCRIPTEN__
    RUN(a_mark_from_before_a_destroy_is_refused_however_soon_the_arena_is_made_again);
#endif
    return check_end();
}
