/* An arena in someone else's program: beside unloaded code, malloc, sanitizers and small stacks. */
#ifndef __cplusplus
#define _XOPEN_SOURCE 700
#endif
#include "rig.h"

static const ArenaCheckpoint start = {NULL, 0, ""};

/* A string of a library that is then unloaded, and replaced by another at the same address. */
static char literal[300];

static const char *loaded(const char *text)
{
    snprintf(literal, sizeof literal, "%s", text);
    return literal;
}

TEST_ON_DEBUG(no_report_reads_a_file_name_that_has_gone)
{
    char *old = (char *)arena_alloc_at(arena, 24, 0, loaded("enemy.c"), 78);
    CHECK(arena_alloc_at(arena, 24, 0, loaded("ai.c"), 5));
    loaded("gone");
    CHECK_EQ(arena_report_leaks(arena, start), 2);
    CHECK_HAS(rig->log.text, "enemy.c(78): arena \"test\": leak #1");
    CHECK_HAS(rig->log.text, "ai.c(5): arena \"test\": leak #2");
    test_log_clear(&rig->log);

    arena_reset_at(arena, loaded("level.c"), 9);
    loaded("gone");
    arena_allocator(arena, old, 24, 0, 0);
    rig_expect(rig, "allocated at enemy.c(78), freed at level.c(9)");
    poke(old, 0);
    filled(arena, 24, 0, 1);
    CHECK_HAS(rig->log.text, "enemy.c(78): arena \"test\": write after reset");
    rig_expect(rig, "freed at level.c(9)");
}

static const char *path_of(int number)
{
    snprintf(literal, sizeof literal, "/home/someone/game/source/unit_%03d.c", number);
    return literal;
}

static void count_totals(void *user, const char *line)
{
    int *count = (int *)user;
    if (!strstr(line, "from here")) return;
    CHECK_HAS(line, path_of((*count)++));
    CHECK_HAS(line, "2 leaks from here, 16 bytes");
}

TEST(hundreds_of_files_each_keep_their_name_and_total_when_the_arena_is_moved)
{
    static Arena moved;
    Rig rig;
    int totals = 0;
    ArenaDesc desc = rig_desc(&rig, true);
    desc.log = count_totals, desc.log_user = &totals;
    CHECK(arena_init(&rig.arena, &desc));
    for (int i = 0; i < 600; i++) CHECK(arena_alloc_at(&rig.arena, 8, 0, path_of(i * 7 % 300), 1));
    CHECK(rig.heap.bytes - capacity(&rig.arena) < 2 * 300 * 40); /* each name once */
    moved = rig.arena;
    memset(&rig.arena, 0, sizeof rig.arena);
    CHECK_EQ(arena_report_leaks(&moved, start), 600);
    CHECK_EQ(totals, 300);
    arena_destroy(&moved);
    CHECK_EQ(rig.heap.blocks, 0);
}

TEST(with_no_memory_for_a_name_the_allocation_succeeds_from_an_unknown_site)
{
    Rig rig;
    Arena *arena = rig_open(&rig, FIXED_SIZE, true, 8192);
    rig.heap.fail_at = 1, rig.heap.keep_failing = true;
    for (int i = 0; i < 20; i++) CHECK(arena_alloc_at(arena, 8, 0, path_of(i), 1));
    CHECK_EQ(arena_report_leaks(arena, start), 20);
    CHECK_HAS(rig.log.text, "7 leaks from unknown sites"); /* 13 names of 37 bytes fit */
    CHECK_HAS(rig.log.text, path_of(12));
    arena_destroy(arena);
    free(rig.memory);
}

TEST(a_recorder_copies_each_file_name_once_until_its_room_is_used)
{
    static ArenaRecorderDesc desc;
    ArenaRecorder recorder;
    Text text = {0};
    desc.capacity = 63, desc.max_owners = 1; /* room for 2,048 bytes: 55 names */
    CHECK(arena_recorder_init(&recorder, &desc));
    for (int i = 0; i < 630; i++)
        arena_recorder_trace(&recorder, 'r', "gpu", NULL, 0, 0, path_of(i % 63), 1);
    loaded("gone");
    CHECK(arena_recorder_write_json(&recorder, text_write, &text));
    for (int i = 0; i < 63; i++) CHECK_EQ(occurrences(text.bytes, path_of(i)), i < 55);
    CHECK_EQ(occurrences(text.bytes, "\"file\":null"), 8);
    free(text.bytes);
    arena_recorder_destroy(&recorder);
}

#if defined(__GLIBC__) && defined(__x86_64__) && !CHECK_ASAN && !CHECK_TSAN
#include <pthread.h>
#include <unistd.h>

static size_t resident_mib(void)
{
    unsigned long pages = 0;
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(line, sizeof line, file) && fclose(file) == 0);
    pages = strtoul(strchr(line, ' '), NULL, 10);
    return pages * (size_t)sysconf(_SC_PAGESIZE) >> 20;
}

TEST(memory_goes_back_to_the_system_though_a_lasting_malloc_lies_above_it)
{
    void *volatile large = malloc(30 << 20); /* after which glibc maps only larger blocks */
    free(large);
    for (int way = 0; way < 3; way++) {
        ArenaDesc desc = {0};
        Arena arena;
        size_t before = resident_mib();
        void *volatile lasting;
        desc.block_size = way == 1 ? 65536 : 0;
        CHECK(arena_init(&arena, &desc));
        while (used(&arena) < 64 << 20) filled(&arena, 4000, 0, 1);
        lasting = malloc(20 << 20);
        CHECK(resident_mib() > before + 50);
        arena_reset(&arena);
        if (way < 2) arena_trim(&arena, 0);
        else arena_destroy(&arena);
        CHECK(resident_mib() < before + 8);
        arena_destroy(&arena);
        free(lasting);
    }
}

static bool discard(void *user, const void *bytes, size_t size)
{
    (void)user;
    return bytes && size;
}

/* The deepest calls: reports to stderr, and both of the recorder's files. */
static void *report_and_write(void *recorder)
{
    ArenaDesc desc = {0};
    Arena arena;
    char *data;
    desc.debug = true, desc.trace = arena_recorder_trace, desc.trace_user = recorder;
    CHECK(arena_init(&arena, &desc));
    data = arena_printf_at(&arena, "a.c", 1, "%d", 1);
    CHECK_EQ(arena_report_leaks(&arena, start), 1);
    arena_reset(&arena);
    arena_allocator(&arena, data, 2, 0, 0);
    arena_destroy(&arena);
    CHECK(arena_recorder_write_json((ArenaRecorder *)recorder, discard, NULL));
    CHECK(arena_recorder_write_chrome((ArenaRecorder *)recorder, discard, NULL));
    return NULL;
}

TEST(the_deepest_calls_fit_in_the_smallest_stack_that_a_thread_can_have)
{
    static char stack[1 << 17];
    char logged[1024] = "";
    ArenaRecorder recorder;
    pthread_attr_t attributes;
    pthread_t thread;
    size_t untouched = 0;
    int saved = dup(2), ends[2];
    CHECK(saved >= 0 && pipe(ends) == 0 && dup2(ends[1], 2) == 2);
    CHECK(arena_recorder_init(&recorder, NULL));
    report_and_write(&recorder); /* the dynamic linker needs much stack, once */
    memset(stack, 0x5A, sizeof stack);
    CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstack(&attributes, stack, 1 << 17));
    CHECK(!pthread_create(&thread, &attributes, report_and_write, &recorder));
    CHECK(!pthread_join(thread, NULL) && dup2(saved, 2) == 2);
    CHECK(read(ends[0], logged, sizeof logged - 1) > 0);
    CHECK(!close(saved) && !close(ends[0]) && !close(ends[1]));
    CHECK_HAS(logged, "from here, 2 bytes\narena \"arena\": 1 leak, 2 bytes in all\n");
    while (stack[untouched] == 0x5A) untouched++;
    CHECK(sizeof stack - untouched < 16384);
    arena_recorder_destroy(&recorder);
}
#endif

#if CHECK_ASAN && defined(__linux__)
#include "system.h"
#include <sanitizer/lsan_interface.h>

static void store_a_block(void *arena)
{
    void **place = ARENA_NEW((Arena *)arena, void *);
    CHECK(place && (*place = malloc(100)) != NULL);
}

TEST(leak_sanitizer_follows_a_pointer_in_a_virtual_arena)
{
    Rig rig;
    Arena *arena = rig_open(&rig, VIRTUAL, false, 1 << 20);
    ArenaOffset first = arena_offset(arena, arena_alloc(arena, 0, 1));
    test_thread_join(test_thread_start(store_a_block, arena)); /* so no copy stays on a stack */
    CHECK_EQ(__lsan_do_recoverable_leak_check(), 0);
    free(*ARENA_POINTER(arena, void *, first));
    rig_close(&rig);
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(no_report_reads_a_file_name_that_has_gone);
    RUN(hundreds_of_files_each_keep_their_name_and_total_when_the_arena_is_moved);
    RUN(with_no_memory_for_a_name_the_allocation_succeeds_from_an_unknown_site);
    RUN(a_recorder_copies_each_file_name_once_until_its_room_is_used);
#if defined(__GLIBC__) && defined(__x86_64__) && !CHECK_ASAN && !CHECK_TSAN
    RUN(memory_goes_back_to_the_system_though_a_lasting_malloc_lies_above_it);
    RUN(the_deepest_calls_fit_in_the_smallest_stack_that_a_thread_can_have);
#endif
#if CHECK_ASAN && defined(__linux__)
    RUN(leak_sanitizer_follows_a_pointer_in_a_virtual_arena);
#endif
    return check_end();
}
