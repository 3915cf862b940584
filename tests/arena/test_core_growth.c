#include "rig.h"

TEST(the_fit_of_a_spare_block_counts_its_header)
{
    for (int debug = 0; debug < 2; debug++)
        for (size_t size = 3900; size <= 4096; size++) {
            Rig rig;
            Arena *arena = rig_open(&rig, CHAINED, debug, 1 << 20);
            char *first = filled(arena, 3000, 1, 1);
            ArenaMark mark = arena_mark(arena);
            filled(arena, 3000, 1, 2);
            arena_rewind(arena, mark);
            filled(arena, size, 1, 3);
            CHECK(is_filled(first, 1, 3000));
            rig_close(&rig);
        }
}

TEST(a_trim_to_any_small_size_leaves_a_working_arena)
{
    const size_t keeps[] = {0, 1, 8, 4095, 4096, 8191, 8192};
    for (size_t i = 0; i < 2 * COUNT_OF(keeps); i++) {
        Rig rig;
        Arena *arena = rig_open(&rig, CHAINED, i % 2, 1 << 20);
        while (rig.heap.blocks < 5) filled(arena, 1000, 0, 1);
        arena_reset(arena);
        arena_trim(arena, keeps[i / 2]);
        CHECK_EQ(rig.heap.bytes, keeps[i / 2] / 4096 * 4096);
        filled(arena, 100, 0, 2);
        rig_close(&rig);
    }
}

TEST_ON_EACH(a_trim_never_takes_memory_that_is_in_use)
{
    char *kept = filled(arena, 100000, 0, 1);
    ArenaMark mark = arena_mark(arena);
    size_t held;
    filled(arena, 2 << 20, 0, 2);
    arena_rewind(arena, mark);
    held = capacity(arena);
    arena_trim(arena, held);
    arena_trim(arena, SIZE_MAX);
    CHECK_EQ(capacity(arena), held);
    arena_trim(arena, 0);
    CHECK(rig->kind == FIXED_SIZE ? capacity(arena) == held : capacity(arena) <= 131072);
    CHECK(is_filled(kept, 1, 100000));
#ifndef ARENA_MINIMAL
    CHECK(arena_check(arena));
#endif
    filled(arena, 2 << 20, 0, 3);
    arena_reset(arena);
    arena_trim(arena, 200000);
    CHECK(rig->kind == FIXED_SIZE || (capacity(arena) <= 200000 && capacity(arena) >= 100000));
}

TEST(one_huge_frame_does_not_hold_its_peak_for_ever)
{
    for (int way = 0; way < 2 * (KINDS - 1); way++) {
        size_t piece = way % 2 ? 64 << 20 : 4096, calls = 0;
        Rig rig;
        ArenaDesc desc = rig_desc(&rig, false);
        rig.kind = way < 2 ? CHAINED : VIRTUAL;
        desc.reserve = way < 2 ? 0 : 128 << 20;
        CHECK(arena_init(&rig.arena, &desc));
        while (used(&rig.arena) < 64 << 20) CHECK(arena_alloc(&rig.arena, piece, 0));
        for (int frame = 0; frame < 100; frame++) {
            arena_reset(&rig.arena);
            arena_trim(&rig.arena, 256 << 10);
            if (frame == 50) calls = rig.heap.calls;
            for (int i = 0; i < 64; i++) filled(&rig.arena, 1024, 0, 1);
            CHECK(capacity(&rig.arena) < 1 << 20);
        }
        CHECK_EQ(rig.heap.calls, calls);
        rig_close(&rig);
    }
}

TEST(the_limit_is_never_passed_and_can_be_used_to_the_end)
{
    Rig rig;
    Arena *arena = rig_open(&rig, CHAINED, false, 10000);
    while (arena_alloc(arena, 16, 1)) continue;
    CHECK(rig.heap.peak == 10000 && used(arena) > 9800);
    rig_close(&rig);
}

TEST(spares_that_are_too_small_make_way_under_the_limit)
{
    Rig rig;
    Arena *arena = rig_open(&rig, CHAINED, false, 20000);
    char *kept = filled(arena, 4000, 1, 1);
    ArenaMark mark = arena_mark(arena);
    while (arena_alloc(arena, 100, 1)) continue;
    arena_rewind(arena, mark);
    CHECK(!arena_alloc(arena, 16000, 1) && rig.heap.blocks == 5);
    filled(arena, 15000, 1, 2);
    CHECK(is_filled(kept, 1, 4000));
    arena_reset(arena);
    filled(arena, 19900, 1, 3);
    CHECK_EQ(rig.heap.peak, 20000);
    rig_close(&rig);
}

TEST(default_blocks_grow_with_the_arena)
{
    Rig rig;
    ArenaDesc desc = rig_desc(&rig, false);
    desc.limit = SIZE_MAX;
    CHECK(arena_init(&rig.arena, &desc) && rig.heap.calls == 0);
    filled(&rig.arena, 1, 1, 1);
    CHECK_EQ(rig.heap.bytes, 65536);
    while (used(&rig.arena) < 32 << 20) CHECK(arena_alloc(&rig.arena, 1000, 0));
    CHECK(rig.heap.blocks < 32 && rig.heap.bytes < 41 << 20);
    rig_close(&rig);
}

TEST(frames_that_keep_growing_do_not_hoard_blocks)
{
    Rig rig;
    Arena *arena = rig_open(&rig, CHAINED, false, 1 << 30);
    for (size_t size = 10000; size < 1000000; size += 1000) {
        CHECK(arena_alloc(arena, size, 0));
        arena_reset(arena);
    }
    CHECK(capacity(arena) < 7000000);
    rig_close(&rig);
}

TEST(a_block_size_below_the_header_still_works)
{
    for (size_t size = 1; size < 100; size += 7) {
        Rig rig;
        ArenaDesc desc = rig_desc(&rig, size % 2);
        desc.block_size = size;
        CHECK(arena_init(&rig.arena, &desc));
        for (size_t i = 0; i < 40; i++) filled(&rig.arena, i, 0, 1);
        rig_close(&rig);
    }
}

#if KINDS > 2
TEST(a_virtual_arena_is_contiguous_and_commits_on_demand_up_to_its_reserve)
{
    Rig rig;
    Arena *arena = rig_open(&rig, VIRTUAL, false, 1000001);
    char *first;
    CHECK_EQ(capacity(arena), 0);
    first = filled(arena, 1000, 1, 1);
    CHECK_EQ(capacity(arena), 65536);
    for (size_t i = 1; i < 1000; i++) CHECK(filled(arena, 1000, 1, 1) == first + 1000 * i);
    CHECK(!arena_alloc(arena, 2, 1) && arena_alloc(arena, 1, 1));
    CHECK_EQ(capacity(arena), 1000001);
    arena_reset(arena);
    arena_trim(arena, 0);
    CHECK(capacity(arena) == 0 && !arena_alloc(arena, 1000002, 1));
    CHECK(filled(arena, 1000001, 1, 2) == first);
    rig_close(&rig);
}
#endif

TEST(one_request_can_take_all_that_the_limit_leaves)
{
    Rig rig;
    size_t room = 0;
    Arena *arena = rig_open(&rig, CHAINED, false, 4096);
    while (arena_alloc(arena, 1, 1)) room++;
    rig_close(&rig);
    arena = rig_open(&rig, CHAINED, false, 4096);
    CHECK(room > 4000 && !arena_alloc(arena, room + 1, 1));
    filled(arena, room, 1, 1);
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(the_fit_of_a_spare_block_counts_its_header);
    RUN(a_trim_to_any_small_size_leaves_a_working_arena);
    RUN(a_trim_never_takes_memory_that_is_in_use);
    RUN(one_huge_frame_does_not_hold_its_peak_for_ever);
    RUN(the_limit_is_never_passed_and_can_be_used_to_the_end);
    RUN(spares_that_are_too_small_make_way_under_the_limit);
    RUN(default_blocks_grow_with_the_arena);
    RUN(frames_that_keep_growing_do_not_hoard_blocks);
    RUN(a_block_size_below_the_header_still_works);
#if KINDS > 2
    RUN(a_virtual_arena_is_contiguous_and_commits_on_demand_up_to_its_reserve);
#endif
    RUN(one_request_can_take_all_that_the_limit_leaves);
    return check_end();
}
