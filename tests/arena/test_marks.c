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

/* Fills the result with "depth,...,1,0", through a temporary at every level. */
static char *count_down(Arena *result, ArenaScratch *scratch, int depth)
{
    ArenaMark temp = arena_scratch_begin(scratch, result);
    char *head = arena_printf(temp.arena, "%d", depth), *text;
    CHECK(temp.arena != result);
    if (depth)
        text = arena_printf(result, "%s,%s", head, count_down(temp.arena, scratch, depth - 1));
    else text = arena_strdup(result, head);
    arena_scratch_end(temp);
    return text;
}

TEST_ON_EACH(scratch_never_collides_with_the_result_at_any_depth)
{
    Rig hooks;
    ArenaDesc desc = rig_desc(&hooks, rig->debug);
    ArenaScratch scratch;
    CHECK(arena_scratch_init(&scratch, &desc));
    CHECK_STR(count_down(arena, &scratch, 9), "9,8,7,6,5,4,3,2,1,0");
    CHECK_EQ(used(&scratch.arenas[0]) + used(&scratch.arenas[1]), 0);
    arena_scratch_destroy(&scratch);
    rig_close(&hooks);
}

TEST(scratch_arenas_share_a_buffer_and_are_numbered)
{
    static char buffer[201];
    static ArenaMark zeroed;
    Rig rig;
    ArenaDesc desc = rig_desc(&rig, false);
    ArenaScratch scratch;
    ArenaMark first, second;
    desc.buffer = buffer, desc.buffer_size = sizeof buffer, desc.name = NULL;
    CHECK(arena_scratch_init(&scratch, &desc));
    first = arena_scratch_begin(&scratch, NULL);
    second = arena_scratch_begin(&scratch, first.arena);
    CHECK(filled(first.arena, 100, 1, 1) == buffer);
    CHECK(filled(second.arena, 100, 1, 1) == buffer + 100);
    CHECK(!arena_alloc(second.arena, 1, 1) && !arena_alloc(second.arena, 1, 3));
    rig_expect(&rig, "arena \"scratch[1]\"");
    arena_scratch_end(zeroed);
    arena_scratch_destroy(&scratch);
    rig_close(&rig);
}

static void memory_lives_for(ArenaFrames *frames, int count)
{
    char *data[30];
    for (int frame = 0; frame < 30; frame++) {
        Arena *arena = arena_frames_next(frames);
        CHECK(arena == arena_frames_current(frames) && used(arena) == 0);
        data[frame] = filled(arena, 100, 0, frame);
        if (frame >= count) CHECK(data[frame] == data[frame - count]);
        for (int age = 0; age < count && age <= frame; age++)
            CHECK(is_filled(data[frame - age], frame - age, 100));
    }
    arena_frames_destroy(frames);
}

TEST(the_memory_of_a_frame_lives_for_exactly_count_frames)
{
    static ArenaFrames frames;
    memory_lives_for(&frames, 2);
    for (int count = 0; count <= ARENA_MAX_FRAMES; count++) {
        Rig rig;
        ArenaDesc desc = rig_desc(&rig, count % 2);
        CHECK(arena_frames_init(&frames, (size_t)count, &desc));
        memory_lives_for(&frames, count ? count : 2);
        rig_close(&rig);
    }
    memory_lives_for(&frames, 2);
}

TEST(too_many_frames_or_a_bad_desc_are_refused)
{
    Rig rig;
    ArenaDesc desc = rig_desc(&rig, false);
    ArenaFrames frames;
    CHECK(!arena_frames_init(&frames, ARENA_MAX_FRAMES + 1, &desc));
    rig_expect(&rig, "arena \"test\": count is above ARENA_MAX_FRAMES");
    desc.buffer_size = 1;
    CHECK(!arena_frames_init(&frames, 3, &desc));
    rig_expect(&rig, "desc.buffer_size needs desc.buffer");
    arena_frames_destroy(&frames);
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
    RUN(scratch_never_collides_with_the_result_at_any_depth);
    RUN(scratch_arenas_share_a_buffer_and_are_numbered);
    RUN(the_memory_of_a_frame_lives_for_exactly_count_frames);
    RUN(too_many_frames_or_a_bad_desc_are_refused);
    return check_end();
}
