#include "rig.h"

TEST(a_zeroed_arena_works_and_can_be_destroyed_twice)
{
    static Arena arena;
    arena_reset(&arena);
    arena_rewind(&arena, arena_mark(&arena));
    arena_trim(&arena, 0);
    arena_destroy(&arena);
    CHECK(arena_alloc(&arena, 0, 1));
    CHECK(is_filled(filled(&arena, 1 << 20, 0, 7), 7, 1 << 20));
    arena_destroy(&arena);
    arena_destroy(&arena);
    CHECK_EQ(capacity(&arena), 0);
    CHECK(arena_init(&arena, NULL));
    CHECK(is_filled(filled(&arena, 6, 1, 8), 8, 6));
    arena_destroy(&arena);
}

TEST(padding_comes_from_the_real_address)
{
    static char memory[1024 + 65];
    for (int debug = 0; debug < 2; debug++) {
        Rig rig;
        ArenaDesc desc = rig_desc(&rig, debug);
        desc.buffer = memory + (0 - (uintptr_t)memory) % 64 + 1;
        desc.buffer_size = 1024;
        rig.kind = FIXED_SIZE;
        CHECK(arena_init(&rig.arena, &desc));
        CHECK(is_aligned(arena_alloc(&rig.arena, 8, 8), 8));
        CHECK(is_aligned(arena_alloc(&rig.arena, 8, 16), 16));
        CHECK(is_aligned(arena_alloc(&rig.arena, 8, 64), 64));
        rig_close(&rig);
    }
}

TEST(padding_past_the_end_fails_without_moving_the_cursor)
{
    Rig rig;
    Arena *arena = rig_open(&rig, FIXED_SIZE, false, 100);
    char *first = filled(arena, 97, 1, 1);
    CHECK(!arena_alloc(arena, 1, 64));
    CHECK(!arena_alloc(arena, 0, 64));
    CHECK(!arena_alloc(arena, 4, 1));
    CHECK_EQ(used(arena), 97);
    CHECK(filled(arena, 3, 1, 2) == first + 97);
    CHECK(arena_alloc(arena, 0, 1) == first + 100);
    CHECK(!arena_alloc(arena, 1, 1));
    CHECK_EQ(capacity(arena), 100);
    rig_close(&rig);
}

TEST(an_aligned_request_near_the_end_of_a_block_succeeds)
{
    for (int debug = 0; debug < 2; debug++)
        for (size_t level = 3800; level <= 4096; level++) {
            Rig rig;
            Arena *arena = rig_open(&rig, CHAINED, debug, 1 << 20);
            char *first = filled(arena, level, 1, 1), *second = filled(arena, 200, 64, 2);
            CHECK(is_filled(first, 1, level) && is_filled(second, 2, 200));
            rig_close(&rig);
        }
}

TEST_ON_EACH(the_default_alignment_suits_any_standard_type)
{
    struct Widest {
        char first;
        long double second;
    };
    (void)rig;
    for (size_t size = 1; size <= 256; size++) {
        void *data = arena_alloc(arena, size, 0);
        CHECK(is_aligned(data, 16) && is_aligned(data, offsetof(struct Widest, second)));
    }
}

TEST_ON_EACH(any_power_of_two_is_an_alignment)
{
    (void)rig;
    for (size_t align = 1; align <= 1 << 19; align *= 2) filled(arena, 3, align, 1);
    CHECK(!arena_alloc(arena, 1, SIZE_MAX / 2 + 1));
}

TEST_ON_EACH(any_other_alignment_is_refused_and_reported)
{
    const size_t bad[] = {3, 6, 24, 4097, SIZE_MAX};
    char *data = filled(arena, 8, 8, 1);
    size_t before = used(arena);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        CHECK(!arena_alloc(arena, 8, bad[i]));
        rig_expect(rig, "arena \"test\": alignment %llu is no", (unsigned long long)bad[i]);
        CHECK(!arena_realloc(arena, data, 8, 4, bad[i]));
        rig_expect(rig, "no power of two");
    }
    CHECK_EQ(used(arena), before);
}

TEST_ON_EACH(zero_bytes_give_a_pointer)
{
    for (int i = 0; i < 1000; i++) CHECK(is_aligned(arena_alloc(arena, 0, 0), 16));
    CHECK(arena_calloc(arena, 0, 8, 0) && arena_calloc(arena, SIZE_MAX, 0, 0));
    if (!rig->debug) CHECK(used(arena) < 16);
}

TEST_ON_EACH(the_largest_sizes_fail_silently_and_change_nothing)
{
    char *data = filled(arena, 40, 0, 9);
    size_t before = used(arena), calls = rig->heap.calls;
    for (size_t less = 0; less <= 200; less++)
        for (size_t align = 1; align <= 64; align *= 8) {
            CHECK(!arena_alloc(arena, SIZE_MAX - less, align));
            CHECK(!arena_alloc(arena, SIZE_MAX / 2 - less, align));
            CHECK(!arena_alloc(arena, 0 - (uintptr_t)data - less, align));
            CHECK(!arena_realloc(arena, data, 40, SIZE_MAX - less, align));
            CHECK(!arena_realloc(arena, data, 40, SIZE_MAX / 2 - less, align));
        }
    CHECK(!arena_calloc(arena, SIZE_MAX / 2 + 2, 2, 0));
    CHECK(!arena_calloc(arena, 16, SIZE_MAX / 16 + 2, 0));
    CHECK(!ARENA_NEW_ARRAY(arena, int, -1));
    CHECK(is_filled(data, 9, 40));
    CHECK_EQ(used(arena), before);
    CHECK_EQ(rig->heap.calls, calls);
}

TEST_ON_EACH(typed_memory_is_zeroed_and_aligned)
{
    double *many;
    filled(arena, 2000, 1, 0xFF);
    arena_reset(arena);
    CHECK(is_filled(ARENA_NEW(arena, char), 0, 1));
    many = ARENA_NEW_ARRAY(arena, double, 100);
    CHECK(is_aligned(many, sizeof(void *)) && is_filled(many, 0, 100 * sizeof(double)));
    if (!rig->debug) CHECK(used(arena) <= 101 * sizeof(double));
}

TEST_ON_EACH(the_peak_outlasts_every_way_of_freeing)
{
    ArenaMark mark = arena_mark(arena);
    size_t top;
    (void)rig;
    filled(arena, 100, 1, 1);
    CHECK_EQ(arena_stats(arena).peak, top = used(arena));
    arena_rewind(arena, mark);
    CHECK_EQ(arena_stats(arena).peak, top);
    char *data = filled(arena, 200, 1, 1);
    top = used(arena);
    CHECK(arena_realloc(arena, data, 200, 1, 1) && used(arena) < top);
    CHECK_EQ(arena_stats(arena).peak, top);
#ifndef ARENA_MINIMAL
    data = filled(arena, 300, 1, 1);
    top = used(arena);
    CHECK(!arena_allocator(arena, data, 300, 0, 1) && used(arena) < top);
    CHECK_EQ(arena_stats(arena).peak, top);
#endif
    arena_reset(arena);
    CHECK_EQ(arena_stats(arena).peak, top);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_zeroed_arena_works_and_can_be_destroyed_twice);
    RUN(padding_comes_from_the_real_address);
    RUN(padding_past_the_end_fails_without_moving_the_cursor);
    RUN(an_aligned_request_near_the_end_of_a_block_succeeds);
    RUN(the_default_alignment_suits_any_standard_type);
    RUN(any_power_of_two_is_an_alignment);
    RUN(any_other_alignment_is_refused_and_reported);
    RUN(zero_bytes_give_a_pointer);
    RUN(the_largest_sizes_fail_silently_and_change_nothing);
    RUN(typed_memory_is_zeroed_and_aligned);
    RUN(the_peak_outlasts_every_way_of_freeing);
    return check_end();
}
