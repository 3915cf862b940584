#include "rig.h"

TEST(a_rewind_restores_the_usage_and_calloc_zeroes_what_it_freed)
{
    Rig rig;
    Arena *arena = rig_open(&rig, FIXED_SIZE, false, 4096);
    char *kept = filled(arena, 100, 1, 1);
    ArenaMark mark = arena_mark(arena);
    filled(arena, 3800, 1, 0xFF);
    arena_rewind(arena, mark);
    CHECK_EQ(used(arena), 100);
    CHECK(is_filled(arena_calloc(arena, 3800, 1, 1), 0, 3800) && is_filled(kept, 1, 100));
    rig_close(&rig);
}

TEST_ON_EACH(marks_nest_and_can_be_used_again_across_blocks)
{
    ArenaMark marks[40];
    size_t usage[40];
    char *data[40];
    (void)rig;
    for (int i = 0; i < 40; i++) {
        marks[i] = arena_mark(arena);
        usage[i] = used(arena);
        data[i] = filled(arena, 1500, 0, i);
    }
    for (int i = 39; i >= 0; i--) {
        CHECK(is_filled(data[i], i, 1500));
        for (int again = 0; again < 2; again++) {
            arena_rewind(arena, marks[i]);
            CHECK_EQ(used(arena), usage[i]);
            CHECK(filled(arena, 1500, 0, 0xFF) == data[i]);
        }
    }
}

TEST_ON_EACH(a_mark_of_another_arena_is_reported_and_ignored)
{
    static Arena other;
    static ArenaMark zeroed;
    char *data = filled(arena, 10, 1, 1);
    size_t before = used(arena);
    arena_rewind(arena, arena_mark(&other));
    rig_expect(rig, "rewind to a mark of another arena");
    arena_rewind_at(arena, zeroed, "ai.c", 9);
    rig_expect(rig, "ai.c(9): arena \"test\": rewind to a mark of another arena");
    CHECK(used(arena) == before && is_filled(data, 1, 10));
}

TEST_ON_EACH(a_mark_from_before_a_reset_is_reported_and_ignored)
{
    ArenaMark mark = arena_mark(arena);
    arena_reset(arena);
    filled(arena, 10, 1, 1);
    arena_rewind(arena, mark);
    rig_expect(rig, "from before a reset");
    CHECK(used(arena) >= 10);
}

TEST_ON_EACH(a_mark_that_a_rewind_passed_is_reported_and_ignored)
{
    ArenaMark outer = arena_mark(arena), inner;
    char *data;
    filled(arena, 1, 1, 1);
    inner = arena_mark(arena);
    arena_rewind(arena, outer);
    arena_rewind(arena, inner);
    rig_expect(rig, "past the cursor");
    data = filled(arena, 500, 1, 2);
    arena_rewind(arena, inner);
    rig_expect(rig, "that a rewind passed");
    CHECK(used(arena) >= 500 && is_filled(data, 2, 500));
}

TEST_ON_EACH(a_mark_stays_dead_through_later_and_higher_rewinds)
{
    ArenaMark living[20], dead[20];
    for (int i = 0; i < 20; i++) {
        living[i] = arena_mark(arena);
        filled(arena, 10, 1, 1);
        dead[i] = arena_mark(arena);
        arena_rewind(arena, living[i]);
        filled(arena, 200, 1, 2);
    }
    size_t before = used(arena);
    for (int i = 0; i < 20; i = i == 6 ? 19 : i + 1) { /* the lowest seven, and the latest */
        arena_rewind(arena, dead[i]);
        rig_expect(rig, "that a rewind passed");
        CHECK_EQ(used(arena), before);
    }
    for (int i = 19; i >= 0; i--) arena_rewind(arena, living[i]);
    CHECK(used(arena) == 0 && rig->log.lines == 0);
}

TEST_ON_EACH(a_reset_keeps_its_memory_and_a_like_frame_allocates_nothing)
{
    size_t calls = 0, held = 0;
    for (int frame = 0; frame < 4; frame++) {
        for (size_t i = 0; i < 200; i++) filled(arena, i % 50 ? 700 : 9000 + 100 * i, 0, 1);
        if (frame == 0) calls = rig->heap.calls, held = capacity(arena);
        arena_reset(arena);
        CHECK(used(arena) == 0 && capacity(arena) == held && rig->heap.calls == calls);
    }
}

TEST(a_mark_from_a_longer_life_before_a_destroy_is_reported_and_ignored)
{
    Rig rig;
    Arena *arena = rig_open(&rig, CHAINED, false, 4096);
    arena_reset(arena);
    CHECK(arena_alloc(arena, 16, 0));
    ArenaMark mark = arena_mark(arena);
    rig_close(&rig);

    CHECK(arena_alloc(rig_open(&rig, CHAINED, false, 4096), 100, 0));
    size_t used = arena_stats(arena).used;
    arena_rewind(arena, mark);
    rig_expect(&rig, "rewind to a mark from before a destroy");
    CHECK_EQ(arena_stats(arena).used, used);
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_rewind_restores_the_usage_and_calloc_zeroes_what_it_freed);
    RUN(marks_nest_and_can_be_used_again_across_blocks);
    RUN(a_mark_of_another_arena_is_reported_and_ignored);
    RUN(a_mark_from_before_a_reset_is_reported_and_ignored);
    RUN(a_mark_from_a_longer_life_before_a_destroy_is_reported_and_ignored);
    RUN(a_mark_that_a_rewind_passed_is_reported_and_ignored);
    RUN(a_mark_stays_dead_through_later_and_higher_rewinds);
    RUN(a_reset_keeps_its_memory_and_a_like_frame_allocates_nothing);
    return check_end();
}
