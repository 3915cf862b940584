/* What the recorder keeps. That its output parses is shown in ../compose/test_recorder_files.py. */
#include "rig.h"
#include "system.h"

static const char gpu[] = "gpu";
static Text output;

static const char *json_of(ArenaRecorder *recorder)
{
    output.length = 0;
    CHECK(arena_recorder_write_json(recorder, text_write, &output));
    return output.bytes;
}

static const char *chrome_of(ArenaRecorder *recorder)
{
    output.length = 0;
    CHECK(arena_recorder_write_chrome(recorder, text_write, &output));
    return output.bytes;
}

/* The number after the next "key": whether bare or a string in hex. */
static uint64_t field(const char *json, const char *key)
{
    char pattern[32];
    snprintf(pattern, sizeof pattern, "\"%s\":", key);
    CHECK_HAS(json, pattern);
    json = strstr(json, pattern) + strlen(pattern);
    return strtoull(json + strspn(json, "[\""), NULL, 0);
}

/* The owner's line in the list of owners, which comes before the records. */
static const char *owner_in(const char *json, const char *name)
{
    char pattern[96];
    snprintf(pattern, sizeof pattern, "{\"owner\":\"%s\"", name);
    CHECK_HAS(json, pattern);
    return strstr(json, pattern);
}

static ArenaRecorderDesc sized(size_t records, size_t owners)
{
    ArenaRecorderDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.capacity = records, desc.max_owners = owners;
    return desc;
}

static void start(ArenaRecorder *recorder, size_t records, size_t owners)
{
    ArenaRecorderDesc desc = sized(records, owners);
    CHECK(arena_recorder_init(recorder, &desc));
}

static void note(ArenaRecorder *recorder, int event, const char *owner, size_t size)
{
    arena_recorder_trace(recorder, event, owner, NULL, size, 0, NULL, 0);
}

static void log_event(void *user, int event, const char *owner, const void *ptr, size_t size,
                      size_t align, const char *file, int line)
{
    char text[128];
    snprintf(text, sizeof text, "%c %s %s %d %d %s(%d)", event, owner, ptr ? "ptr" : "null",
             (int)size, (int)align, file ? file : "", line);
    test_log(user, text);
}

TEST(an_arena_tells_the_trace_hook_of_each_change_and_no_failure)
{
    static TestLog events;
    Rig rig;
    ArenaDesc desc = rig_desc(&rig, false);
    Arena *arena = &rig.arena;
    ArenaMark mark;
    void *data;
    desc.trace = log_event, desc.trace_user = &events, desc.limit = 1000;
    CHECK(arena_init(arena, &desc));
    CHECK(arena_alloc_at(arena, 16, 0, "a.c", 1));
    mark = arena_mark(arena);
    data = arena_realloc_at(arena, arena_alloc(arena, 8, 4), 8, 20, 4, "a.c", 2);
    CHECK(!arena_alloc(arena, 2000, 0) && !arena_realloc(arena, data, 20, 2000, 4));
    arena_allocator(arena, data, 20, 0, 4);
    arena_rewind_at(arena, mark, "a.c", 3);
    arena_reset_at(arena, "a.c", 4);
    rig_close(&rig);
    CHECK_STR(events.text, "a test ptr 16 16 a.c(1)\n"
                           "a test ptr 8 4 (0)\n"
                           "f test ptr 8 4 a.c(2)\n"
                           "a test ptr 20 4 a.c(2)\n"
                           "f test ptr 20 4 (0)\n"
                           "r test null 16 0 a.c(3)\n"
                           "r test null 0 0 a.c(4)\n"
                           "r test null 0 0 (0)\n");
}

TEST(the_ring_keeps_the_latest_65536_records_and_totals_outlast_it)
{
    ArenaRecorder recorder;
    const char *json;
    CHECK(arena_recorder_init(&recorder, NULL));
    note(&recorder, 'a', "early", 77);
    for (int i = 0; i < 70000; i++) note(&recorder, 'a', gpu, 3);
    note(&recorder, 'f', gpu, 10000);
    json = json_of(&recorder);
    CHECK_EQ(field(json, "events"), 70002);
    CHECK_EQ(occurrences(json, "{\"sequence\""), 65536);
    CHECK_EQ(field(json, "sequence"), 70002 - 65535);
    CHECK_EQ(field(owner_in(json, "early"), "total"), 77);
    CHECK_EQ(field(owner_in(json, gpu), "total"), 200000);
    CHECK_EQ(field(owner_in(json, gpu), "peak"), 210000);
    arena_recorder_destroy(&recorder);
}

TEST(names_and_totals_stay_right_when_a_new_owner_takes_the_address)
{
    ArenaRecorder recorder;
    const char *json;
    Rig rig;
    start(&recorder, 100, 0);
    for (int level = 1; level <= 2; level++) {
        ArenaDesc desc = rig_desc(&rig, false);
        desc.name = level == 1 ? "a level named 1" : "a level named 2";
        desc.trace = arena_recorder_trace, desc.trace_user = &recorder;
        CHECK(arena_init(&rig.arena, &desc));
        filled(&rig.arena, level == 1 ? 500 : 30, 0, 0);
        if (level == 1) rig_close(&rig);
    }
    json = json_of(&recorder);
    CHECK_HAS(owner_in(json, "a level named 1"), "\"total\":0,\"peak\":500}");
    CHECK_HAS(owner_in(json, "a level named 2"), "\"total\":30,\"peak\":30}");
    CHECK_HAS(json, "\"sequence\":2,\"event\":\"reset\",\"owner\":\"a level named 1\"");
    rig_close(&rig);
    arena_recorder_destroy(&recorder);
}

TEST(owners_that_share_a_name_have_their_own_totals)
{
    static char first[] = "twin", second[] = "twin";
    ArenaRecorder recorder;
    start(&recorder, 10, 0);
    note(&recorder, 'a', first, 1), note(&recorder, 'a', second, 20),
        note(&recorder, 'f', first, 5);
    CHECK_HAS(json_of(&recorder), "\"total\":0,\"peak\":1}");
    CHECK_HAS(output.bytes, "\"total\":20,\"peak\":20}");
    arena_recorder_destroy(&recorder);
}

TEST(only_owners_that_hold_memory_count_against_the_limit)
{
    ArenaRecorder recorder;
    char name[32];
    start(&recorder, 4, 3);
    note(&recorder, 'a', gpu, 5);
    for (size_t level = 1000; level > 0; level--) {
        snprintf(name, sizeof name, "level %d", (int)level);
        note(&recorder, 'a', name, level), note(&recorder, 'a', name, 1),
            note(&recorder, 'r', name, 0);
    }
    CHECK_EQ(field(json_of(&recorder), "untracked"), 0);
    CHECK_EQ(field(owner_in(output.bytes, "level 1"), "peak"), 2);
    note(&recorder, 'a', "second", 6), note(&recorder, 'a', "third", 7),
        note(&recorder, 'a', "fourth", 8);
    CHECK_EQ(field(json_of(&recorder), "untracked"), 1);
    CHECK_HAS(output.bytes, "\"size\":8,\"align\":0,\"total\":null");
    CHECK_EQ(field(owner_in(output.bytes, gpu), "total"), 5);
    CHECK_EQ(field(owner_in(output.bytes, "third"), "total"), 7);
    CHECK_EQ(occurrences(chrome_of(&recorder), "{\"name\":\"fourth\""), 0);
    CHECK_EQ(occurrences(output.bytes, "{\"name\":\"gpu\""), 1); /* with no record left */
    arena_recorder_destroy(&recorder);
}

TEST(an_empty_owner_stays_listed_while_there_is_room)
{
    static char names[8][2];
    ArenaRecorder recorder;
    start(&recorder, 4, 8);
    for (int i = 0; i < 8; i++) names[i][0] = (char)('a' + i), note(&recorder, 'r', names[i], 0);
    CHECK_EQ(occurrences(json_of(&recorder), "\"peak\""), 8);
    arena_recorder_destroy(&recorder);
}

TEST(a_pause_keeps_the_ring_and_still_counts)
{
    ArenaRecorder recorder;
    start(&recorder, 2, 0);
    note(&recorder, 'a', gpu, 1);
    arena_recorder_pause(&recorder, true);
    for (int i = 0; i < 10; i++) note(&recorder, 'a', gpu, 10);
    arena_recorder_pause(&recorder, false);
    note(&recorder, 'f', gpu, 2);
    CHECK_EQ(field(json_of(&recorder), "events"), 12);
    CHECK_HAS(output.bytes, "\"size\":1,\"align\":0,\"total\":1,");
    CHECK_HAS(output.bytes, "\"size\":2,\"align\":0,\"total\":99,");
    arena_recorder_destroy(&recorder);
}

static size_t fake_stack(void *user, void **addresses, size_t max)
{
    for (size_t i = 0; i < max; i++) addresses[i] = (void *)(uintptr_t)(0xabc00 + i);
    return max + *(size_t *)user; /* a hook that claims too many is not believed */
}

TEST(a_record_has_as_much_call_stack_as_the_desc_says)
{
    const size_t depths[] = {0, 1, 3, 64};
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        ArenaRecorderDesc desc = sized(2, 1);
        ArenaRecorder recorder;
        desc.stack = fake_stack, desc.stack_user = &i, desc.stack_depth = depths[i];
        CHECK(arena_recorder_init(&recorder, &desc));
        for (int event = 0; event < 3; event++) note(&recorder, 'a', gpu, 1);
        CHECK_EQ(occurrences(json_of(&recorder), "\"0xabc"), 2 * (i ? depths[i] : 16));
        CHECK_HAS(output.bytes, i == 1 ? "[\"0xabc00\"]}" : "[\"0xabc00\",\"0xabc01\",");
        arena_recorder_destroy(&recorder);
    }
}

TEST(with_a_buffer_at_any_address_it_never_allocates)
{
    for (size_t shift = 0; shift < 8; shift++) {
        ArenaRecorderDesc desc = sized(5, 2);
        ArenaRecorder recorder;
        TestAlloc heap = {0};
        char *memory =
            (char *)malloc(shift + (desc.buffer_size = arena_recorder_buffer_size(&desc)));
        CHECK(memory);
        desc.buffer = memset(memory + shift, 0xFF, desc.buffer_size);
        desc.alloc = test_alloc, desc.alloc_user = &heap;
        CHECK(arena_recorder_init(&recorder, &desc));
        CHECK_HAS(json_of(&recorder), "\"owners\":[],\n\"records\":[]}");
        for (int i = 0; i < 20; i++) note(&recorder, 'a', gpu, 1);
        CHECK_EQ(occurrences(json_of(&recorder), "\"sequence\""), 5);
        arena_recorder_destroy(&recorder);
        CHECK_EQ(heap.calls, 0);
        free(memory);
    }
}

static void refuses(ArenaRecorderDesc desc, const char *why)
{
    static TestLog log;
    ArenaRecorder recorder;
    desc.log = test_log, desc.log_user = &log;
    CHECK(!arena_recorder_init(&recorder, &desc));
    CHECK_HAS(log.text, why);
    test_log_clear(&log);
    note(&recorder, 'a', gpu, 1);
    arena_recorder_frame(&recorder, 1);
    arena_recorder_pause(&recorder, true);
    CHECK(!arena_recorder_write_json(&recorder, text_write, &output));
    CHECK(!arena_recorder_write_chrome(&recorder, text_write, &output));
    arena_recorder_destroy(&recorder);
}

TEST(a_bad_desc_is_refused_and_leaves_a_recorder_that_ignores_calls)
{
    ArenaRecorderDesc desc = sized(1, 1);
    refuses(sized(((size_t)1 << 30) + 1, 1), "recorder: desc.capacity");
    refuses(sized(1, ((size_t)1 << 30) + 1), "desc.max_owners");
    refuses(sized(SIZE_MAX, 1), "desc.capacity");
    desc.stack_depth = 65;
    refuses(desc, "desc.stack_depth needs desc.stack");
    desc.stack = fake_stack;
    refuses(desc, "desc.stack_depth is above 64");
    CHECK_EQ(arena_recorder_buffer_size(&desc), 0);
    desc = sized(1, 1);
    desc.buffer_size = arena_recorder_buffer_size(&desc) - 1;
    refuses(desc, "desc.buffer_size needs desc.buffer");
    desc.buffer = &desc;
    refuses(desc, "desc.buffer_size is below arena_recorder_buffer_size");
}

TEST(any_bytes_in_a_name_or_path_become_valid_json)
{
    static const char *const cases[][2] = {
        {"C:\\new \"a\".c", "C:\\\\new \\\"a\\\".c"},
        {"\n\x1f \x7f", "\\u000a\\u001f \x7f"},
        {"\xC2\x80\xDF\xBF\xE0\xA0\x80\xED\x9F\xBF\xEF\xBF\xBF", NULL},
        {"\xF0\x90\x80\x80\xF4\x8F\xBF\xBF", NULL},
        {"caf\xE9", "caf\\ufffd"},
        {"\x80", "\\ufffd"},
        {"\xC1\xBF", "\\ufffd\\ufffd"},
        {"\xE2\x82\"", "\\ufffd\\ufffd\\\""},
        {"\xE0\x9F\xBF", "\\ufffd\\ufffd\\ufffd"},
        {"\xED\xA0\x80", "\\ufffd\\ufffd\\ufffd"},
        {"\xF0\x8F\xBF\xBF", "\\ufffd\\ufffd\\ufffd\\ufffd"},
        {"\xF4\x90\x80\x80", "\\ufffd\\ufffd\\ufffd\\ufffd"},
        {"\xF5\x80\x80\x80", "\\ufffd\\ufffd\\ufffd\\ufffd"}};
    ArenaRecorder recorder;
    start(&recorder, 1, 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char wanted[128];
        arena_recorder_trace(&recorder, 'r', i ? NULL : "\"\t", NULL, 0, 0, cases[i][0], -1);
        snprintf(wanted, sizeof wanted, "\"file\":\"%s\",\"line\":0,",
                 cases[i][cases[i][1] != NULL]);
        CHECK_HAS(json_of(&recorder), wanted);
        CHECK_HAS(output.bytes, i ? "\"owner\":\"\"," : "\"owner\":\"\\\"?\",");
    }
    note(&recorder, 'x', gpu, 1);
    CHECK_EQ(field(json_of(&recorder), "events"), COUNT_OF(cases));
    arena_recorder_destroy(&recorder);
}

TEST(time_starts_at_init_and_moves_on)
{
    ArenaRecorder recorder;
    uint64_t first;
    start(&recorder, 1, 1);
    note(&recorder, 'a', gpu, 1);
    first = field(json_of(&recorder), "ns");
    CHECK(first < (uint64_t)600 * 1000000000);
    while (field(json_of(&recorder), "ns") <= first) note(&recorder, 'a', gpu, 1);
    arena_recorder_destroy(&recorder);
}

TEST(a_span_copies_its_step_and_the_end_of_its_name_and_takes_any_length)
{
    static ArenaRecorder zeroed;
    ArenaRecorder recorder;
    char step[] = "read", name[100];
    volatile double zero = 0;
    start(&recorder, 8, 1);
    snprintf(name, sizeof name, "levels/\xC3\xA9%058d.png", 0); /* the cut is inside the e */
    arena_recorder_span(&recorder, step, name, 0.002, 7);
    memset(step, 'x', 4), memset(name, 'x', 80);
    snprintf(name, sizeof name, "{\"name\":\"%058d.png\"", 0);
    CHECK_HAS(chrome_of(&recorder), name);
    CHECK_HAS(output.bytes, "\"cat\":\"read\"");
    CHECK_HAS(output.bytes, "\"dur\":2000.000,\"args\":{\"bytes\":7}");

    arena_recorder_span(&recorder, NULL, NULL, -1, 0);
    arena_recorder_span(&recorder, "load", "nan", zero / zero, 0);
    arena_recorder_span(&recorder, "load", "long", 1e300, 0);
    arena_recorder_span(&zeroed, "load", "ignored", 1, 0);
    arena_recorder_pause(&recorder, true);
    arena_recorder_span(&recorder, "load", "paused", 1, 0);
    CHECK_EQ(occurrences(chrome_of(&recorder), "\"ph\":\"X\""), 4);
    CHECK_EQ(occurrences(output.bytes, "\"dur\":0.000,"), 2);
    CHECK_HAS(output.bytes, "\"dur\":1000000000000.000,");
    CHECK_HAS(output.bytes, "\"cat\":\"span\"");
    CHECK_EQ(field(json_of(&recorder), "events"), 0);
    arena_recorder_destroy(&recorder);
}

#if TEST_THREADS
enum { THREADS = 4, ROUNDS = 4000 };

typedef struct Worker {
    ArenaRecorder *recorder;
    int number, *finished;
} Worker;

/* Every field of a record follows from its size, so a torn one shows. */
static void record_many(void *user)
{
    Worker *worker = (Worker *)user;
    char name[32];
    for (int i = 0; i < ROUNDS; i++) {
        size_t size = (size_t)i * THREADS + (size_t)worker->number + 1;
        const void *ptr = (const void *)(uintptr_t)(size * 16);
        snprintf(name, sizeof name, "%d", (int)size);
        arena_recorder_trace(worker->recorder, 'a', gpu, ptr, size, size + 1, "a.c", (int)size);
        arena_recorder_trace(worker->recorder, 'a', name, ptr, size, size + 1, "a.c", (int)size);
        arena_recorder_trace(worker->recorder, 'f', name, ptr, size, size + 1, "a.c", (int)size);
        if (i % 16 == 0) arena_recorder_span(worker->recorder, name, name, 0, size);
    }
    test_counter_add(worker->finished, 1);
}

static size_t check_records(const char *json)
{
    uint64_t previous = 0;
    size_t count = 0;
    char line[512];
    for (const char *end; (end = strchr(json, '\n')) != NULL; json = end + 1) {
        uint64_t size;
        if (strncmp(json, "{\"sequence\"", 11) != 0) continue;
        memcpy(line, json, (size_t)(end - json));
        line[end - json] = 0;
        size = field(line, "size");
        CHECK(field(line, "sequence") > previous && field(line, "thread") != 0);
        CHECK(field(line, "address") == size * 16 && field(line, "align") == size + 1);
        CHECK(field(line, "line") == size && (strstr(line, gpu) || field(line, "owner") == size));
        previous = field(line, "sequence");
        count++;
    }
    return count;
}

static void record_and_write(size_t records)
{
    const uint64_t sizes = (uint64_t)THREADS * ROUNDS;
    ArenaRecorder recorder;
    Worker workers[THREADS];
    TestThread *threads[THREADS];
    int finished = 0;
    start(&recorder, records, 16);
    arena_recorder_trace(&recorder, 'a', gpu, NULL, 0, 1, NULL, 0); /* takes its place first */
    for (int i = 0; i < THREADS; i++) {
        Worker worker = {&recorder, i, &finished};
        workers[i] = worker;
        threads[i] = test_thread_start(record_many, &workers[i]);
    }
    while (test_counter_add(&finished, 0) < THREADS) check_records(json_of(&recorder));
    for (int i = 0; i < THREADS; i++) test_thread_join(threads[i]);
    CHECK(check_records(json_of(&recorder)) > 0 || records == 1);
    CHECK_EQ(field(output.bytes, "events"), 3 * sizes + 1);
    CHECK_EQ(field(output.bytes, "untracked"), 0);
    CHECK_EQ(field(owner_in(output.bytes, gpu), "total"), sizes * (sizes + 1) / 2);
    arena_recorder_destroy(&recorder);
}

TEST(no_record_is_torn_and_no_byte_is_lost_while_threads_record_and_write)
{
    record_and_write(1);
    record_and_write(7);
    record_and_write(500);
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(an_arena_tells_the_trace_hook_of_each_change_and_no_failure);
    RUN(the_ring_keeps_the_latest_65536_records_and_totals_outlast_it);
    RUN(names_and_totals_stay_right_when_a_new_owner_takes_the_address);
    RUN(owners_that_share_a_name_have_their_own_totals);
    RUN(only_owners_that_hold_memory_count_against_the_limit);
    RUN(an_empty_owner_stays_listed_while_there_is_room);
    RUN(a_pause_keeps_the_ring_and_still_counts);
    RUN(a_record_has_as_much_call_stack_as_the_desc_says);
    RUN(with_a_buffer_at_any_address_it_never_allocates);
    RUN(a_bad_desc_is_refused_and_leaves_a_recorder_that_ignores_calls);
    RUN(any_bytes_in_a_name_or_path_become_valid_json);
    RUN(a_span_copies_its_step_and_the_end_of_its_name_and_takes_any_length);
    RUN(time_starts_at_init_and_moves_on);
#if TEST_THREADS
    RUN(no_record_is_torn_and_no_byte_is_lost_while_threads_record_and_write);
#endif
    return check_end();
}
