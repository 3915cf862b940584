#include "rig.h"

typedef struct Node {
    ArenaOffset next, name;
    int value;
} Node;

/* A list of 50, each node aligned to 64. Returns its head. */
static ArenaOffset build(Arena *arena)
{
    ArenaOffset head = 0;
    for (int i = 0; i < 50; i++) {
        Node *node = (Node *)arena_calloc(arena, 1, sizeof(Node), 64);
        CHECK(node);
        node->next = head;
        node->name = arena_offset(arena, arena_printf(arena, "node %d", i));
        node->value = i;
        head = arena_offset(arena, node);
    }
    return head;
}

static void verify(Arena *arena, ArenaOffset head)
{
    for (int i = 49; i >= 0; i--) {
        Node *node = ARENA_POINTER(arena, Node, head);
        CHECK(is_aligned(node, 64) && node->value == i && arena_offset(arena, node) == head);
        CHECK_STR(ARENA_POINTER(arena, char, node->name), arena_printf(arena, "node %d", i));
        head = node->next;
    }
    CHECK(!ARENA_POINTER(arena, Node, head));
}

static Arena *open_at(Rig *rig, char *buffer, size_t size, bool debug)
{
    ArenaDesc desc = rig_desc(rig, debug);
    desc.buffer = buffer, desc.buffer_size = size;
    rig->kind = FIXED_SIZE;
    CHECK(arena_init(&rig->arena, &desc));
    return &rig->arena;
}

TEST(a_save_works_at_any_other_address_and_in_either_debug_setting)
{
    static char first[32768], second[32768], save[32768];
    for (int run = 0; run < 200; run++) {
        Rig from, to;
        Arena *arena = open_at(&from, first + random_below(64), 32000, run & 1);
        size_t size = arena_save(arena, build(arena), save, sizeof save);
        ArenaOffset head;
        rig_close(&from);
        arena = open_at(&to, second + random_below(64), 32000, run & 2);
        head = arena_load(arena, save, size);
        size = arena_save(arena, head, save, sizeof save); /* and a second generation */
        verify(arena, head);
        rig_close(&to);
        arena = rig_open(&to, KINDS > 2 ? VIRTUAL : FIXED_SIZE, run & 4, 1 << 20);
        verify(arena, arena_load(arena, save, size));
        arena_reset(arena);
        verify(arena, build(arena));
        rig_close(&to);
    }
}

TEST(an_offset_leads_only_to_aligned_bytes_in_use)
{
    Rig rig;
    Arena *arena = rig_open(&rig, FIXED_SIZE, false, 256);
    char *data = filled(arena, 100, 1, 1);
    ArenaOffset start = arena_offset(arena, data);
    CHECK(start && arena_pointer(arena, start, 100, 0) == data);
    CHECK(arena_pointer(arena, start + 100, 0, 1) == data + 100);
    CHECK_EQ(arena_offset(arena, data + 100), start + 100);
    CHECK(!arena_pointer(arena, start, 101, 1) && !arena_pointer(arena, start + 101, 0, 1));
    CHECK(!arena_pointer(arena, start + 1, SIZE_MAX, 1) && !arena_pointer(arena, UINT32_MAX, 1, 1));
    CHECK(!arena_pointer(arena, start + 8, 1, 0) && !arena_pointer(arena, start, 1, 3));
    CHECK(!arena_pointer(arena, 0, 0, 1) && !arena_offset(arena, NULL));
    CHECK(!arena_offset(arena, data + 101));
    rig_expect(&rig, "foreign pointer");
    CHECK(!arena_offset(arena, &rig));
    rig_expect(&rig, "foreign pointer");
    arena_reset(arena);
    CHECK(!arena_pointer(arena, start, 1, 1));
    rig_close(&rig);
}

TEST(a_chained_arena_says_that_it_has_no_offsets)
{
    Rig rig;
    Arena *arena = rig_open(&rig, CHAINED, false, 1 << 20);
    CHECK(!arena_load(arena, "", 0));
    rig_expect(&rig, "offsets need desc.buffer or desc.reserve");
    CHECK(!arena_offset(arena, filled(arena, 8, 8, 1)));
    rig_expect(&rig, "offsets need");
    CHECK(!arena_save(arena, 1, NULL, 0));
    rig_expect(&rig, "offsets need");
    CHECK(!arena_pointer(arena, 1, 1, 1));
    rig_close(&rig);
}

/* Version 1 of the format: "hello" at offset 3, from an arena that started at a multiple of 64. */
static const char fixture[] = "ARNA\1\0\0\0"
                              "\0\0\0\0"
                              "\3\0\0\0"
                              "\10\0\0\0"
                              "..hello";

/* Version 2, likewise. The string's own final 0 is no part of it. */
static const char fixture_2[] = "ARNA\2\0\0\0"
                                "\0\0\0\0"
                                "\3\0\0\0"
                                "\30\0\0\0"
                                "..hello, from version 2\0"
                                "\xbf\x0d\xb0\x8c\xe0\xe5\x54\x02";

TEST(a_save_of_version_1_still_opens)
{
    Rig rig;
    Arena *arena = rig_open(&rig, FIXED_SIZE, false, 8);
    CHECK_STR(ARENA_POINTER(arena, char, arena_load(arena, fixture, sizeof fixture)), "hello");
    rig_close(&rig);
}

TEST(the_format_is_version_2_as_released)
{
    char save[sizeof fixture_2 - 1] = "";
    Rig rig;
    Arena *arena = rig_open(&rig, FIXED_SIZE, false, 24);
    ArenaOffset root = arena_offset(arena, arena_strdup(arena, "..hello, from version 2") + 2);
    CHECK_EQ(arena_save(arena, root, NULL, 100), sizeof save);
    CHECK_EQ(arena_save(arena, root, save, sizeof save - 1), sizeof save);
    CHECK(is_filled(save, 0, sizeof save));
    CHECK_EQ(arena_save(arena, root, save, sizeof save), sizeof save);
    CHECK(memcmp(save, fixture_2, sizeof save) == 0);
    CHECK(!arena_save(arena, 0, save, sizeof save));
    rig_expect(&rig, "the root of a save must be an offset in use");
    arena_reset(arena);
    root = arena_load(arena, fixture_2, sizeof save);
    CHECK_STR(ARENA_POINTER(arena, char, root), "hello, from version 2");
    rig_close(&rig);
}

TEST(a_save_that_is_cut_or_has_any_byte_changed_is_refused)
{
    char save[200];
    Rig rig;
    Arena *arena = rig_open(&rig, FIXED_SIZE, false, 256);
    for (size_t length = 1; length <= 100; length += 11) {
        ArenaOffset root = arena_offset(arena, filled(arena, length, 1, 0));
        size_t size = arena_save(arena, root, save, sizeof save);
        arena_reset(arena);
        for (size_t at = 0; at < size; at++) {
            char right = save[at];
            for (int change = 1; change < 256; change += at < 20 ? 1 : 127) {
                save[at] = (char)(right ^ change);
                CHECK(!arena_load(arena, save, size) && used(arena) == 0);
                rig_expect(&rig, at < 20 ? "cannot load" : "its checksum does not match");
            }
            save[at] = right;
            CHECK(!arena_load(arena, save, at));
            rig_expect(&rig, at < 20 ? "not a save" : "cut short");
        }
        CHECK_EQ(arena_load(arena, save, size), root);
        arena_reset(arena);
    }
    rig_close(&rig);
}

static void refuses_change(Rig *rig, size_t at, char value, const char *why)
{
    char save[sizeof fixture];
    memcpy(save, fixture, sizeof save);
    save[at] = value;
    CHECK(!arena_load(&rig->arena, save, sizeof save) && used(&rig->arena) == 0);
    rig_expect(rig, "cannot load: %s", why);
}

TEST(a_bad_save_or_an_unfit_arena_is_refused_with_its_cause)
{
    Rig rig;
    Arena *arena = rig_open(&rig, FIXED_SIZE, false, 7);
    for (size_t size = 0; size < sizeof fixture; size++) {
        CHECK(!arena_load(arena, fixture, size));
        rig_expect(&rig, size < 20 ? "not a save" : "the save is cut short");
    }
    CHECK(!arena_load(arena, NULL, 100));
    rig_expect(&rig, "not a save");
    refuses_change(&rig, 3, 'B', "not a save");
    refuses_change(&rig, 4, 3, "the save is of another version");
    refuses_change(&rig, 8, 64, "the save's header is damaged");
    refuses_change(&rig, 12, 0, "the save's header is damaged");
    refuses_change(&rig, 12, 10, "the save's header is damaged");
    refuses_change(&rig, 19, 127, "the save is cut short");
    refuses_change(&rig, 16, 7, "the save has bytes added");
    CHECK(!arena_load(arena, fixture, sizeof fixture) && rig.log.lines == 0); /* no room */
    filled(arena, 1, 1, 1);
    CHECK(!arena_load(arena, fixture, sizeof fixture) && used(arena) == 1);
    rig_expect(&rig, "the arena is not empty");
    rig_close(&rig);
}

/* Poisoning 4 GiB would take 512 MiB of real memory. */
#if KINDS > 2 && SIZE_MAX > UINT32_MAX && !CHECK_ASAN
TEST(what_lies_beyond_4_gib_has_no_offset)
{
    Rig rig;
    Arena *arena = rig_open(&rig, VIRTUAL, false, (size_t)5 << 30);
    char *data = (char *)arena_alloc(arena, UINT32_MAX - 1, 1);
    if (!data) {
        rig_close(&rig);
        SKIP("needs 4 GiB of memory that the system will promise");
    }
    CHECK_EQ(arena_save(arena, 1, NULL, 0), (size_t)UINT32_MAX + 27);
    CHECK(arena_alloc(arena, 100, 1) && !arena_pointer(arena, 0, 1, 1));
    CHECK_EQ(arena_offset(arena, data + UINT32_MAX - 1), UINT32_MAX);
    CHECK(arena_pointer(arena, UINT32_MAX, 1, 1) == data + UINT32_MAX - 1);
    CHECK(!arena_offset(arena, data + UINT32_MAX));
    rig_expect(&rig, "too far in for an offset");
    CHECK(!arena_save(arena, 1, NULL, 0));
    rig_expect(&rig, "too large to save");
    rig_close(&rig);
}
#endif

TEST(a_save_of_no_bytes_writes_only_its_header_and_checksum)
{
    Rig rig;
    char save[29];
    Arena *arena = rig_open(&rig, FIXED_SIZE, false, 64);
    ArenaOffset root = arena_offset(arena, arena_alloc(arena, 0, 1));
    memset(save, '#', sizeof save);
    CHECK_EQ(arena_save(arena, root, save, 28), 28);
    CHECK_EQ(save[28], '#');
    rig_close(&rig);
}

TEST(no_offset_leads_past_a_loaded_save_into_a_guard)
{
    for (int debug = 0; debug < 2; debug++) {
        Rig rig;
        Arena *arena = rig_open(&rig, FIXED_SIZE, debug, 1024);
        ArenaOffset later;
        CHECK_EQ(arena_load(arena, fixture, sizeof fixture), 3);
        CHECK(arena_pointer(arena, 1, 8, 1) && arena_pointer(arena, 9, 0, 1));
        CHECK(!arena_pointer(arena, 1, 9, 1));
        for (ArenaOffset past = 9; past < 200; past++) CHECK(!arena_pointer(arena, past, 1, 1));

        later = arena_offset(arena, filled(arena, 8, 8, 1));
        CHECK(arena_pointer(arena, later, 8, 8) && !arena_pointer(arena, later, 9, 1));
        CHECK(!debug || (!arena_pointer(arena, 9, 1, 1) && !arena_pointer(arena, 1, 9, 1)));
        arena_reset(arena);
        later = arena_offset(arena, filled(arena, 200, 8, 1));
        CHECK(arena_pointer(arena, later, 200, 8) && !arena_pointer(arena, later + 200, 1, 1));
        rig_close(&rig);
    }
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_save_works_at_any_other_address_and_in_either_debug_setting);
    RUN(an_offset_leads_only_to_aligned_bytes_in_use);
    RUN(a_chained_arena_says_that_it_has_no_offsets);
    RUN(a_save_of_version_1_still_opens);
    RUN(the_format_is_version_2_as_released);
    RUN(a_save_that_is_cut_or_has_any_byte_changed_is_refused);
    RUN(a_bad_save_or_an_unfit_arena_is_refused_with_its_cause);
#if KINDS > 2 && SIZE_MAX > UINT32_MAX && !CHECK_ASAN
    RUN(what_lies_beyond_4_gib_has_no_offset);
#endif
    RUN(a_save_of_no_bytes_writes_only_its_header_and_checksum);
    RUN(no_offset_leads_past_a_loaded_save_into_a_guard);
    return check_end();
}
