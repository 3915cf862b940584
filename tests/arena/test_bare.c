/* The smallest build, and the recorder's formats, which are exact where there is no clock. */
#define ARENA_NO_OS
#define ARENA_NO_DEBUG
#define ARENA_STATIC
#define ARENA_IMPLEMENTATION
#include "rig.h"

TEST(without_the_debug_layer_desc_debug_is_ignored)
{
    Rig rig;
    ArenaDesc desc = rig_desc(&rig, true);
    CHECK(arena_init(&rig.arena, &desc));
    CHECK_STR(arena_strdup(&rig.arena, "abc"), "abc");
    CHECK(arena_stats(&rig.arena).used == 4 && arena_check(&rig.arena));
    CHECK(arena_report_leaks(&rig.arena, arena_checkpoint(&rig.arena, NULL)) > 0);
    rig_expect(&rig, "a leak report needs desc.debug");
    arena_destroy(&rig.arena);
    CHECK_EQ(rig.heap.blocks, 0);
}

TEST(without_the_os_a_virtual_arena_fails_and_says_so)
{
    Rig rig;
    ArenaDesc desc = rig_desc(&rig, false);
    desc.reserve = 1 << 20;
    CHECK(!arena_init(&rig.arena, &desc));
    rig_expect(&rig, "desc.reserve needs virtual memory");
}

/* An id is a hash of an address, so each is replaced by "ID". */
static void check_output(Text *text, const char *wanted)
{
    for (char *id = text->bytes; (id = strstr(id, "\"id\":\"0x")) != NULL;) {
        char *end = strchr(id += 6, '"');
        id[0] = 'I', id[1] = 'D';
        memmove(id + 2, end, strlen(end) + 1);
    }
    CHECK_STR(text->bytes, wanted);
    text->length = 0;
}

#define RECORD                                                                                    \
    "{\"sequence\":2,\"event\":\"free\",\"owner\":\"gpu\",\"id\":\"ID\",\"address\":\"0xbeef0\"," \
    "\"size\":24,\"align\":8,\"total\":76,\"file\":\"a.c\",\"line\":78,\"thread\":0,\"frame\":9," \
    "\"ns\":2000,\"stack\":[]}"

TEST(the_recorder_writes_version_1_of_its_formats)
{
    static const char gpu[] = "gpu";
    Text text = {0};
    ArenaRecorder recorder;
    ArenaRecorderDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.capacity = 1;
    CHECK(arena_recorder_init(&recorder, &desc));
    arena_recorder_trace(&recorder, 'a', gpu, NULL, 100, 0, NULL, 0);
    arena_recorder_frame(&recorder, 9);
    arena_recorder_trace(&recorder, 'f', gpu, (void *)(uintptr_t)0xbeef0, 24, 8, "a.c", 78);

    CHECK(arena_recorder_write_json(&recorder, text_write, &text));
    check_output(&text,
                 "{\"version\":1,\"events\":2,\"untracked\":0,\n"
                 "\"owners\":[\n{\"owner\":\"gpu\",\"id\":\"ID\",\"total\":76,\"peak\":100}],\n"
                 "\"records\":[\n" RECORD "]}\n");
    CHECK(arena_recorder_write_chrome(&recorder, text_write, &text));
    check_output(&text, "{\"traceEvents\":[\n"
                        "{\"name\":\"free\",\"pid\":1,\"ts\":2.000,\"ph\":\"i\",\"s\":\"t\","
                        "\"tid\":0,\"args\":" RECORD "},\n"
                        "{\"name\":\"gpu\",\"pid\":1,\"ts\":2.000,\"ph\":\"C\",\"id\":\"ID\","
                        "\"args\":{\"bytes\":76}},\n"
                        "{\"name\":\"gpu\",\"pid\":1,\"ts\":3.000,\"ph\":\"C\",\"id\":\"ID\","
                        "\"args\":{\"bytes\":76}}]}\n");
    free(text.bytes);
    arena_recorder_destroy(&recorder);
}

TEST(a_span_is_a_slice_a_wait_an_async_pair_and_a_cost_a_counter)
{
    Text text = {0};
    ArenaRecorder recorder;
    ArenaRecorderDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.capacity = 3;
    CHECK(arena_recorder_init(&recorder, &desc));
    arena_recorder_span(&recorder, "wait", "a.png", 10e-6, 0); /* from 9 us before init */
    arena_recorder_span(&recorder, "load", "a.png", 0.25e-6, 40);
    arena_recorder_span(&recorder, "cost", "image", 0, 4096);
    CHECK(arena_recorder_write_chrome(&recorder, text_write, &text));
    check_output(&text, "{\"traceEvents\":[\n"
                        "{\"name\":\"a.png\",\"pid\":1,\"ts\":0.000,\"ph\":\"b\",\"cat\":\"wait\","
                        "\"tid\":0,\"id\":\"ID\",\"args\":{\"bytes\":0}},\n"
                        "{\"name\":\"a.png\",\"pid\":1,\"ts\":10.000,\"ph\":\"e\",\"cat\":\"wait\","
                        "\"tid\":0,\"id\":\"ID\",\"args\":{\"bytes\":0}},\n"
                        "{\"name\":\"a.png\",\"pid\":1,\"ts\":10.750,\"ph\":\"X\",\"cat\":\"load\","
                        "\"tid\":0,\"dur\":0.250,\"args\":{\"bytes\":40}},\n"
                        "{\"name\":\"image\",\"pid\":1,\"ts\":12.000,\"ph\":\"C\",\"cat\":\"cost\","
                        "\"tid\":0,\"args\":{\"bytes\":4096}}]}\n");
    CHECK(arena_recorder_write_json(&recorder, text_write, &text));
    check_output(&text,
                 "{\"version\":1,\"events\":0,\"untracked\":0,\n\"owners\":[],\n\"records\":[]}\n");
    free(text.bytes);
    arena_recorder_destroy(&recorder);
}

/* With no clock, the nth event is at n microseconds. */
TEST(a_span_that_starts_inside_an_earlier_one_moves_to_its_start_or_just_past_its_end)
{
    static ArenaRecorderDesc desc;
    Text text = {0};
    ArenaRecorder recorder;
    desc.capacity = 100;
    CHECK(arena_recorder_init(&recorder, &desc));
    for (int i = 0; i < 19; i++) arena_recorder_span(&recorder, "cost", "image", 0, 0);
    arena_recorder_span(&recorder, "read", "a", 10e-6, 0);    /* 10 to 20 */
    arena_recorder_span(&recorder, "load", "a", 8e-6, 0);     /* 13 to 21 */
    arena_recorder_span(&recorder, "finish", "a", 1.5e-6, 0); /* 20.5 to 22 */
    arena_recorder_span(&recorder, "level", "a", 20e-6, 0);   /* 3 to 23 */
    CHECK(arena_recorder_write_chrome(&recorder, text_write, &text));
    CHECK_HAS(text.bytes, "10.000,\"ph\":\"X\",\"cat\":\"read\",\"tid\":0,\"dur\":10.000");
    CHECK_HAS(text.bytes, "10.000,\"ph\":\"X\",\"cat\":\"load\",\"tid\":0,\"dur\":11.000");
    CHECK_HAS(text.bytes, "21.000,\"ph\":\"X\",\"cat\":\"finish\",\"tid\":0,\"dur\":1.000");
    CHECK_HAS(text.bytes, ":3.000,\"ph\":\"X\",\"cat\":\"level\",\"tid\":0,\"dur\":20.000");
    free(text.bytes);
    arena_recorder_destroy(&recorder);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(without_the_debug_layer_desc_debug_is_ignored);
    RUN(without_the_os_a_virtual_arena_fails_and_says_so);
    RUN(the_recorder_writes_version_1_of_its_formats);
    RUN(a_span_is_a_slice_a_wait_an_async_pair_and_a_cost_a_counter);
    RUN(a_span_that_starts_inside_an_earlier_one_moves_to_its_start_or_just_past_its_end);
    return check_end();
}
