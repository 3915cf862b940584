/* ARENA_DEBUG, ARENA_BREAK, ARENA_NO_INLINE and ARENA_NO_RECORDER. The rig is built without them,
   and shares its arenas. This implementation also counts the bytes that it unpoisons. */
#include "check.h"

#if CHECK_ASAN
#include <sanitizer/asan_interface.h>
static size_t unpoisoned;
#define __asan_unpoison_memory_region(at, size) \
    (unpoisoned += (size), __asan_unpoison_memory_region(at, size))
#endif

static int breaks;
#define ARENA_BREAK() breaks++
#define ARENA_DEBUG
#define ARENA_NO_INLINE
#define ARENA_NO_RECORDER
#define ARENA_STATIC
#define ARENA_IMPLEMENTATION
#include "rig.h"

static char *format(Arena *arena, const char *text, ...)
{
    char *result;
    va_list args;
    va_start(args, text);
    result = arena_vprintf(arena, text, args);
    va_end(args);
    return result;
}

TEST_ON_DEBUG(every_allocating_call_passes_its_own_line)
{
    ArenaCheckpoint start = arena_checkpoint(arena, "start");
    int first = __LINE__ + 1;
    CHECK(arena_alloc(arena, 1, 0));
    CHECK(arena_calloc(arena, 1, 1, 0));
    CHECK(arena_realloc(arena, NULL, 0, 1, 0));
    CHECK(arena_memdup(arena, "", 1, 0));
    CHECK(arena_strdup(arena, ""));
    CHECK(arena_strndup(arena, "", 1));
    CHECK(arena_printf(arena, "%s", ""));
    CHECK(ARENA_NEW(arena, char));
    CHECK(ARENA_NEW_ARRAY(arena, char, 1));
    CHECK(format(arena, ""));
    CHECK_EQ(arena_report_leaks(arena, start), 10);
    CHECK_EQ(occurrences(rig->log.text, __FILE__), 20);
    for (int i = 0; i < 9; i++)
        CHECK_HAS(rig->log.text, arena_printf(arena, "%s(%d): arena \"test\": leak #%d ", __FILE__,
                                              first + i, i + 1));
    test_log_clear(&rig->log);
}

static void was_freed_at(Rig *rig, Arena *arena, char *data, int line)
{
    poke(data, 0);
    CHECK(!arena_check(arena));
    rig_expect(rig, "freed at %s(%d)", __FILE__, line);
    poke(data, peek(data + 4));
}

TEST(every_freeing_call_passes_its_own_line)
{
    Rig rig;
    ArenaDesc desc = rig_desc(&rig, true);
    ArenaFrames frames;
    Arena *arena = arena_frames_init(&frames, 1, &desc) ? arena_frames_current(&frames) : NULL;
    ArenaMark mark;
    char *data;
    CHECK(arena);
    mark = arena_mark(arena);
    data = filled(arena, 8, 0, 0);
    arena_rewind(arena, mark), was_freed_at(&rig, arena, data, __LINE__);
    data = filled(arena, 8, 0, 0);
    arena_scratch_end(mark), was_freed_at(&rig, arena, data, __LINE__);
    data = filled(arena, 8, 0, 0);
    arena_reset(arena), was_freed_at(&rig, arena, data, __LINE__);
    data = filled(arena, 8, 0, 0);
    arena_frames_next(&frames), was_freed_at(&rig, arena, data, __LINE__);
    arena_frames_destroy(&frames);
    rig_close(&rig);
}

TEST_ON_DEBUG(the_program_breaks_inside_the_chosen_allocation)
{
    (void)rig;
    breaks = 0;
    arena_break_on(arena, 3);
    for (int serial = 1; serial <= 5; serial++) {
        CHECK(arena_alloc(arena, 8, 0));
        CHECK_EQ(breaks, serial >= 3);
        arena_reset(arena);
    }
}

#if CHECK_ASAN
TEST_ON_EACH(growing_by_small_steps_unpoisons_only_the_new_bytes)
{
    char *data = NULL;
    (void)rig;
    unpoisoned = 0;
    for (size_t size = 0; size < 100000; size += 5) {
        CHECK((data = (char *)arena_realloc(arena, data, size, size + 5, 0)) != NULL);
        memset(data + size, 1, 5);
        CHECK(__asan_address_is_poisoned(data + size + 5) || rig->kind != FIXED_SIZE);
    }
    CHECK(is_filled(data, 1, 100000) && unpoisoned < 40 * 100000);
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(every_allocating_call_passes_its_own_line);
    RUN(every_freeing_call_passes_its_own_line);
    RUN(the_program_breaks_inside_the_chosen_allocation);
#if CHECK_ASAN
    RUN(growing_by_small_steps_unpoisons_only_the_new_bytes);
#endif
    return check_end();
}
