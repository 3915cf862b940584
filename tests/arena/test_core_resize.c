#include "rig.h"

TEST_ON_EACH(the_last_allocation_resizes_in_place)
{
    char *data = filled(arena, 16, 0, 1);
    size_t before = used(arena);
    (void)rig;
    CHECK(arena_realloc(arena, data, 16, 1016, 0) == data && is_filled(data, 1, 16));
    CHECK_EQ(used(arena), before + 1000);
    memset(data, 2, 1016);
    CHECK(arena_realloc(arena, data, 1016, 1016, 0) == data);
    CHECK(arena_realloc(arena, data, 1016, 16, 0) == data && is_filled(data, 2, 16));
    CHECK_EQ(used(arena), before);
    CHECK(arena_realloc(arena, data, 16, 0, 0) == data);
    CHECK(arena_realloc(arena, data, 0, 16, 0) == data);
}

TEST_ON_EACH(any_other_shrinks_in_place_and_grows_by_a_copy)
{
    char *first = filled(arena, 100, 0, 1), *second = filled(arena, 100, 1, 2), *moved;
    size_t before = used(arena);
    (void)rig;
    CHECK(arena_realloc(arena, first, 100, 100, 0) == first);
    CHECK(arena_realloc(arena, first, 100, 50, 0) == first && used(arena) == before);
    moved = (char *)arena_realloc(arena, first, 50, 51, 0);
    CHECK(moved != first && is_filled(moved, 1, 50));
    CHECK(is_filled(first, 1, 50) && is_filled(second, 2, 100));
}

TEST_ON_EACH(nothing_resizes_in_place_across_a_mark)
{
    char *data = filled(arena, 100, 0, 1), *moved;
    ArenaMark mark = arena_mark(arena);
    size_t before = used(arena);
    (void)rig;
    for (int again = 0; again < 2; again++) {
        moved = (char *)arena_realloc(arena, data, 100, 200, 0);
        CHECK(moved != data && is_filled(moved, 1, 100));
        CHECK(arena_realloc(arena, moved, 200, 300, 0) == moved);
        arena_rewind(arena, mark);
        CHECK(is_filled(data, 1, 100));
    }
    CHECK(arena_realloc(arena, data, 100, 10, 0) == data && used(arena) == before);
#ifndef ARENA_MINIMAL
    CHECK(!arena_allocator(arena, data, 10, 0, 0) && used(arena) == before);
#endif
    arena_reset(arena);
    data = filled(arena, 10, 0, 1);
    CHECK(arena_realloc(arena, data, 10, 200, 0) == data);
}

TEST(a_moving_resize_reads_only_the_old_bytes)
{
    Rig rig;
    Arena *arena = rig_open(&rig, CHAINED, false, 4 << 20);
    char *data = filled(arena, 16, 0, 0), *next;
    while ((next = filled(arena, 16, 0, 5)) == data + 16) data = next;
    data = (char *)arena_realloc(arena, data, 16, 1 << 20, 0); /* the very end of a block */
    CHECK(is_filled(data, 5, 16));
    rig_close(&rig);
}

TEST_ON_EACH(a_stricter_alignment_moves_the_block)
{
    (void)rig;
    filled(arena, 1, 256, 0);
    char *data = filled(arena, 40, 1, 3);
    char *moved = (char *)arena_realloc(arena, data, 40, 20, 256);
    CHECK(is_aligned(moved, 256) && is_filled(moved, 3, 20));
}

TEST_ON_EACH(a_failed_resize_keeps_the_block)
{
    char *data = filled(arena, 100, 0, 1);
    size_t before = used(arena);
    (void)rig;
    CHECK(!arena_realloc(arena, data, 100, 5 << 20, 0));
    CHECK(used(arena) == before && is_filled(data, 1, 100));
    CHECK(arena_realloc(arena, data, 100, 101, 0) == data);
}

TEST_ON_EACH(a_buffer_that_keeps_growing_is_seldom_copied)
{
    char *data = NULL;
    size_t moves = 0;
    for (size_t size = 0; size < 400000; size += 100) {
        char *grown = (char *)arena_realloc(arena, data, size, size + 100, 1);
        CHECK(grown);
        memset(grown + size, 6, 100);
        moves += data && grown != data;
        data = grown;
    }
    CHECK(is_filled(data, 6, 400000));
    CHECK(moves <= (rig->kind == CHAINED ? 24u : 0u));
}

TEST_ON_EACH(a_foreign_or_dead_pointer_is_reported_and_refused)
{
    char foreign[32], *data = filled(arena, 32, 0, 1);
    size_t before = used(arena);
    CHECK(!arena_realloc(arena, foreign, 32, 64, 1));
    rig_expect(rig, "realloc of foreign pointer 0x%llx", (unsigned long long)(uintptr_t)foreign);
#ifndef ARENA_MINIMAL
    CHECK(!arena_allocator(arena, foreign, 32, 0, 1));
    rig_expect(rig, "foreign pointer");
#endif
    CHECK(!arena_realloc(arena, data, 33, 64, 1));
    rig_expect(rig, rig->debug ? "old_size is 33, but #1 has 32 bytes" : "foreign pointer");
    CHECK_EQ(used(arena), before);
    arena_reset(arena);
    CHECK(!arena_realloc(arena, data, 32, 64, 1));
    rig_expect(rig, rig->debug ? "realloc after free" : "foreign pointer");
}

TEST_ON_EACH(an_empty_allocation_can_grow_after_the_cursor_went_back_past_it)
{
    char *first = filled(arena, 64, 1, 1), *empty = filled(arena, 0, 1, 0), *grown;
    (void)rig;
    CHECK(arena_realloc(arena, first, 64, 8, 1) == first);
    grown = (char *)arena_realloc(arena, empty, 0, 100, 1);
    CHECK(grown);
    memset(grown, 2, 100);
    CHECK(is_filled(first, 1, 8) && used(arena) >= 108);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(the_last_allocation_resizes_in_place);
    RUN(any_other_shrinks_in_place_and_grows_by_a_copy);
    RUN(nothing_resizes_in_place_across_a_mark);
    RUN(a_moving_resize_reads_only_the_old_bytes);
    RUN(a_stricter_alignment_moves_the_block);
    RUN(a_failed_resize_keeps_the_block);
    RUN(a_buffer_that_keeps_growing_is_seldom_copied);
    RUN(a_foreign_or_dead_pointer_is_reported_and_refused);
    RUN(an_empty_allocation_can_grow_after_the_cursor_went_back_past_it);
    return check_end();
}
