/* What is written on the core's calls: strings, the allocator hook, scratch and frame arenas. */
#include "rig.h"

TEST_ON_EACH(strings_and_bytes_are_copied)
{
    const char unended[3] = {'a', 'b', 'c'};
    void *copy = arena_memdup(arena, "x\0y", 3, 32);
    (void)rig;
    CHECK(is_aligned(copy, 32) && memcmp(copy, "x\0y", 3) == 0);
    filled(arena, 2000, 1, 0xFF);
    arena_reset(arena);
    CHECK_STR(arena_strdup(arena, "text"), "text");
    CHECK_STR(arena_strdup(arena, ""), "");
    CHECK_STR(arena_strndup(arena, unended, 3), "abc");
    CHECK_STR(arena_strndup(arena, "text", 2), "te");
    CHECK_STR(arena_strndup(arena, "text", SIZE_MAX), "text");
    CHECK(!arena_strdup(arena, NULL) && !arena_strndup(arena, NULL, 1));
    CHECK(!arena_memdup(arena, NULL, 1, 0) && arena_memdup(arena, NULL, 0, 0));
}

TEST_ON_EACH(printf_gives_a_string_of_any_length)
{
    char *text = arena_printf(arena, "%s", "");
    CHECK_STR(text, "");
    for (size_t length = 1; length < 600; length++) {
        size_t before = used(arena);
        text = arena_printf(arena, "%s%c", text, 'x'); /* an argument from the same arena */
        CHECK(is_filled(text, 'x', length) && text[length] == 0);
        if (!rig->debug) CHECK_EQ(used(arena) - before, length + 1);
    }
    CHECK_EQ(strlen(arena_printf(arena, "%100000d", 1)), 100000);
}

TEST(a_full_arena_refuses_every_kind_of_copy)
{
    Rig rig;
    Arena *arena = rig_open(&rig, FIXED_SIZE, false, 4);
    CHECK(!arena_strdup(arena, "four") && !arena_strndup(arena, "fourth", 4));
    CHECK(!arena_printf(arena, "%d", 1234) && !arena_printf(arena, "%300d", 1));
    CHECK(!arena_memdup(arena, "four", 5, 1) && !arena_calloc(arena, 5, 1, 1));
    CHECK_STR(arena_printf(arena, "%d", 123), "123");
    rig_close(&rig);
}

TEST_ON_EACH(the_allocator_hook_frees_in_stack_order)
{
    void *first = arena_allocator(arena, NULL, 999, 64, 8), *second;
    size_t before = used(arena);
    (void)rig;
    CHECK(!arena_allocator(arena, NULL, 0, 0, 0) && used(arena) == before);
    second = arena_allocator(arena, NULL, 0, 64, 8);
    CHECK(!arena_allocator(arena, second, 64, 0, 8) && used(arena) == before);
    CHECK(!arena_allocator(arena, first, 64, 0, 8) && used(arena) < 16);
}

TEST_ON_EACH(one_arena_can_take_its_blocks_from_another)
{
    ArenaCheckpoint start = arena_checkpoint(arena, NULL);
    Rig inner;
    ArenaDesc desc = rig_desc(&inner, rig->debug);
    desc.alloc = arena_allocator, desc.alloc_user = arena, desc.block_size = 1000;
    CHECK(arena_init(&inner.arena, &desc));
    for (int i = 0; i < 100; i++) filled(&inner.arena, 100, 0, i);
    CHECK(used(arena) >= 10000 && arena_check(arena) && arena_check(&inner.arena));
    arena_destroy(&inner.arena);
    CHECK(arena_check(arena) && inner.log.lines == 0);
    if (rig->debug) CHECK_EQ(arena_report_leaks(arena, start), 0);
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

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(strings_and_bytes_are_copied);
    RUN(printf_gives_a_string_of_any_length);
    RUN(a_full_arena_refuses_every_kind_of_copy);
    RUN(the_allocator_hook_frees_in_stack_order);
    RUN(one_arena_can_take_its_blocks_from_another);
    RUN(scratch_never_collides_with_the_result_at_any_depth);
    RUN(scratch_arenas_share_a_buffer_and_are_numbered);
    RUN(the_memory_of_a_frame_lives_for_exactly_count_frames);
    RUN(too_many_frames_or_a_bad_desc_are_refused);
    return check_end();
}
