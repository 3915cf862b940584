/* The whole public API, as released. Only ever add to this file. */
#include "rig.h"

#if ARENA_VERSION_MAJOR != 1 || ARENA_VERSION_MINOR < 0 || ARENA_VERSION_PATCH < 0
#error "this file holds the promises of version 1"
#endif

static char *format(Arena *arena, bool with_site, const char *text, ...)
{
    char *result;
    va_list args;
    va_start(args, text);
    result = with_site ? arena_vprintf_at(arena, "a.c", 1, text, args)
                       : arena_vprintf(arena, text, args);
    va_end(args);
    return result;
}

TEST(arenas_work_as_released)
{
    static Arena parent;
    static ArenaDesc desc;
    static TestLog log;
    ArenaAllocFn *alloc = arena_allocator;
    ArenaLogFn *logger = test_log;
    Arena arena;
    ArenaMark mark;
    ArenaStats stats;
    ArenaCheckpoint checkpoint;
    desc.name = "released";
    desc.block_size = 4096, desc.limit = 1 << 20, desc.reserve = 0, desc.debug = true;
    desc.alloc = alloc, desc.alloc_user = &parent, desc.log = logger, desc.log_user = &log;
    CHECK(arena_init(&arena, &desc));
    checkpoint = arena_checkpoint(&arena, "start");
    mark = arena_mark(&arena);
    arena_break_on(&arena, 1000);

    CHECK(arena_realloc(&arena, arena_alloc(&arena, 1, 0), 1, 2, 0));
    CHECK(arena_realloc_at(&arena, arena_alloc_at(&arena, 1, 0, "a.c", 1), 1, 2, 0, "a.c", 1));
    CHECK(arena_calloc(&arena, 1, 1, 0) && arena_calloc_at(&arena, 1, 1, 0, "a.c", 1));
    CHECK(*ARENA_NEW(&arena, int) == 0 && ARENA_NEW_ARRAY(&arena, long, 3)[2] == 0);
    CHECK_STR((char *)arena_memdup(&arena, "a", 2, 1),
              (char *)arena_memdup_at(&arena, "a", 2, 1, "a.c", 1));
    CHECK_STR(arena_strdup(&arena, "a"), arena_strdup_at(&arena, "a", "a.c", 1));
    CHECK_STR(arena_strndup(&arena, "ab", 1), arena_strndup_at(&arena, "ac", 1, "a.c", 1));
    CHECK_STR(arena_printf(&arena, "%d", 1), arena_printf_at(&arena, "a.c", 1, "%s", "1"));
    CHECK_STR(format(&arena, false, "%d", 1), format(&arena, true, "%s", "1"));
    CHECK(arena_check(&arena) && arena_report_leaks(&arena, checkpoint) == 16 && log.lines > 10);

    arena_rewind(mark.arena, mark);
    arena_rewind_at(&arena, mark, "a.c", 1);
    arena_reset(&arena);
    arena_reset_at(&arena, "a.c", 1);
    arena_trim(&arena, 0);
    stats = arena_stats(&arena);
    CHECK(stats.used == 0 && stats.peak > 0 && stats.capacity == 0);
    arena_destroy(&arena);
    arena_destroy(&parent);
}

TEST(scratch_and_frame_arenas_work_as_released)
{
    ArenaScratch scratch;
    ArenaFrames frames;
    ArenaMark outer, inner;
    CHECK(arena_scratch_init(&scratch, NULL) && arena_frames_init(&frames, ARENA_MAX_FRAMES, NULL));
    outer = arena_scratch_begin(&scratch, NULL);
    inner = arena_scratch_begin(&scratch, outer.arena);
    CHECK(outer.arena == &scratch.arenas[0] && inner.arena == &scratch.arenas[1]);
    arena_scratch_end(inner);
    arena_scratch_end_at(outer, "a.c", 1);
    CHECK(arena_frames_next(&frames) != arena_frames_next_at(&frames, "a.c", 1));
    CHECK(arena_frames_current(&frames) == &frames.arenas[2]);
    arena_scratch_destroy(&scratch);
    arena_frames_destroy(&frames);
}

TEST(offsets_work_as_released)
{
    static char buffer[256], save[256];
    static ArenaDesc desc;
    Arena arena;
    ArenaOffset root;
    size_t size;
    desc.buffer = buffer, desc.buffer_size = sizeof buffer;
    CHECK(arena_init(&arena, &desc));
    root = arena_offset(&arena, arena_strdup(&arena, "root"));
    size = arena_save(&arena, root, save, sizeof save);
    arena_reset(&arena);
    CHECK(sizeof root == 4 && arena_load(&arena, save, size) == root);
    CHECK(arena_pointer(&arena, root, 5, 1) == ARENA_POINTER(&arena, char, root));
    CHECK_STR(ARENA_POINTER(&arena, char, root), "root");
    arena_destroy(&arena);
}

static size_t no_stack(void *user, void **addresses, size_t max)
{
    (void)user, (void)addresses, (void)max;
    return 0;
}

TEST(the_recorder_works_as_released)
{
    static char buffer[4096];
    static ArenaRecorderDesc desc;
    static ArenaDesc traced;
    ArenaTraceFn *trace = arena_recorder_trace;
    ArenaStackFn *stack = no_stack;
    ArenaWriteFn *write = text_write;
    ArenaRecorder recorder;
    Arena arena;
    Text text = {0};
    desc.capacity = 4, desc.max_owners = 2, desc.stack = stack, desc.stack_user = NULL,
    desc.stack_depth = 2;
    desc.alloc = NULL, desc.alloc_user = NULL, desc.log = NULL, desc.log_user = NULL;
    desc.buffer = buffer, desc.buffer_size = arena_recorder_buffer_size(&desc);
    traced.trace = trace, traced.trace_user = &recorder;
    CHECK(arena_recorder_init(&recorder, &desc) && arena_init(&arena, &traced));
    arena_recorder_frame(&recorder, 7);
    arena_recorder_trace(&recorder, 'a', "gpu", NULL, 1, 1, "a.c", 1);
    arena_destroy(&arena);
    arena_recorder_pause(&recorder, true);
    CHECK(arena_recorder_write_json(&recorder, write, &text));
    CHECK(arena_recorder_write_chrome(&recorder, write, &text));
    CHECK_EQ(occurrences(text.bytes, "\"frame\":7"), 4);
    free(text.bytes);
    arena_recorder_destroy(&recorder);
}

TEST(spans_and_sizes_work_as_released)
{
    void (*span)(void *, const char *, const char *, double, size_t) = arena_recorder_span;
    ArenaRecorder recorder;
    Text text = {0};
    CHECK(arena_recorder_init(&recorder, NULL));
    span(&recorder, "load", "hero.png", 0.002, 100);
    CHECK(arena_recorder_write_chrome(&recorder, text_write, &text));
    CHECK_HAS(text.bytes, "\"name\":\"hero.png\"");
    free(text.bytes);
    arena_recorder_destroy(&recorder);

#define KNOWS(T) CHECK_EQ(arena_sizeof(#T), sizeof(T))
    KNOWS(Arena), KNOWS(ArenaDesc), KNOWS(ArenaStats), KNOWS(ArenaMark), KNOWS(ArenaCheckpoint);
    KNOWS(ArenaScratch), KNOWS(ArenaFrames), KNOWS(ArenaRecorder), KNOWS(ArenaRecorderDesc);
    CHECK(arena_sizeof(NULL) == 0 && arena_sizeof("") == 0 && arena_sizeof("ArenaDes") == 0);
}

TEST(since_1_2_a_damaged_save_is_refused)
{
    char save[64];
    Rig rig;
    Arena *arena = rig_open(&rig, FIXED_SIZE, false, 64);
    ArenaOffset root = arena_offset(arena, arena_strdup(arena, "root"));
    size_t size = arena_save(arena, root, save, sizeof save);
    CHECK(ARENA_VERSION_MINOR >= 2);
    arena_reset(arena);
    save[size - 10] ^= 1;
    CHECK(!arena_load(arena, save, size));
    rig_expect(&rig, "damaged");
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(arenas_work_as_released);
    RUN(scratch_and_frame_arenas_work_as_released);
    RUN(offsets_work_as_released);
    RUN(the_recorder_works_as_released);
    RUN(spans_and_sizes_work_as_released);
    RUN(since_1_2_a_damaged_save_is_refused);
    return check_end();
}
