/* Explanations, call sites, fills and the check. */
#define HANDLE_DEBUG
#include "rig.h"

#include <stdio.h>

static const char *why(const HandleTable *table, HandleId id)
{
    static char text[512];
    return handle_table_explain(table, id, text, sizeof text);
}

static HandleTable *open_debug(Rig *rig)
{
    rig_narrow(rig, 16, 16);
    rig->desc.debug = true;
    return rig_open(rig);
}

TEST(each_kind_of_refused_id_is_told_apart)
{
    Rig rig;
    rig_narrow(&rig, 8, 8);
    rig.desc.tag_bits = 4;
    rig.desc.tag = 1;
    HandleTable *table = rig_open(&rig);
    HandleId stale = add_value(table, 0), live = handle_table_reissue(table, stale);
    CHECK_STR(why(table, live), "id 0x10200 (slot 0, generation 2) is live");
    CHECK_STR(why(table, stale), "id 0x10100 (slot 0, generation 1) is stale");
    CHECK_STR(why(table, handle_id(0)), "the id is null");
    CHECK_STR(why(table, handle_id(0x20200)), "id 0x20200 is another table's: its tag is 2, not 1");
    CHECK_STR(why(table, handle_id(0x10300)), "id 0x10300 was never issued by this table");
    CHECK_EQ(handle_table_status(table, handle_id(0x10101)), HANDLE_STATUS_NEVER_ISSUED);
    CHECK_EQ(handle_table_status(table, handle_id(0x10000)), HANDLE_STATUS_NEVER_ISSUED);
    CHECK_EQ(handle_table_status(table, handle_id(0x110200)), HANDLE_STATUS_NEVER_ISSUED);
    CHECK(handle_table_remove_later(table, live));
    CHECK_HAS(why(table, live), "is live and pending");

    char little[8] = "xxxxxxx";
    CHECK_STR(handle_table_explain(table, live, little, 5), "id 0");
    CHECK_STR(handle_table_explain(table, live, little + 5, 0), "");
    CHECK_STR(little + 5, "xx");
    rig_close(&rig);
}

TEST(a_stale_id_says_where_it_was_added_and_how_it_went)
{
    Rig rig;
    HandleTable *table = open_debug(&rig);
    HandleId ids[5];
    for (int i = 0; i < 4; i++) ids[i] = handle_table_add_at(table, NULL, "spawn.c", i + 1);
    CHECK_HAS(why(table, ids[0]), "is live, added at spawn.c(1)");
    CHECK(handle_table_remove_at(table, ids[0], "ai.c", 10));
    CHECK(handle_table_remove_later_at(table, ids[1], "ai.c", 20));
    CHECK_EQ(handle_table_flush(table), 1);
    ids[4] = handle_table_reissue_at(table, ids[2], "ai.c", 30);
    handle_table_clear_at(table, "level.c", 40);
    for (int i = 0; i < 100; i++)
        add_value(table, 0); /* the slots are reused, and the table grows */

    CHECK_HAS(why(table, ids[0]), "is stale, added at spawn.c(1), removed at ai.c(10)");
    CHECK_HAS(why(table, ids[1]), "is stale, added at spawn.c(2), removed at ai.c(20)");
    CHECK_HAS(why(table, ids[2]), "is stale, added at spawn.c(3), reissued at ai.c(30)");
    CHECK_HAS(why(table, ids[3]), "is stale, added at spawn.c(4), removed at level.c(40)");
    CHECK_HAS(why(table, ids[4]), "is stale, added at ai.c(30), removed at level.c(40)");
    rig_close(&rig);
}

TEST(the_debug_switch_passes_the_callers_line)
{
    Rig rig;
    HandleTable *table = open_debug(&rig);
    int line = __LINE__;
    HandleId id = handle_table_add(table, NULL);
    handle_table_remove(table, id);
    handle_table_remove(table, id);
    char wanted[1024];
    snprintf(wanted, sizeof wanted,
             "%s(%d): table \"things\": cannot remove: id 0x10000 (slot 0, generation 1) is stale, "
             "added at %s(%d), removed at %s(%d)\n",
             __FILE__, line + 3, __FILE__, line + 1, __FILE__, line + 2);
    CHECK_LOGGED(&rig, wanted);
    rig_close(&rig);
}

TEST(the_last_256_removals_are_remembered_also_across_growth)
{
    Rig rig;
    HandleTable *table = open_debug(&rig);
    static HandleId ids[1500];
    for (int i = 0; i < 1500; i++) {
        ids[i] = add_value(table, 0);
        CHECK(handle_table_remove_at(table, ids[i], "ai.c", i));
        if (i > 300 && i % 10 == 0) add_value(table, 0);
        char wanted[32];
        snprintf(wanted, sizeof wanted, "removed at ai.c(%d)", i - 255);
        if (i >= 255) CHECK_HAS(why(table, ids[i - 255]), wanted);
    }
    CHECK_HAS(why(table, ids[0]),
              "is stale, removed before the removals that this table remembers");
    rig_close(&rig);
}

TEST(the_files_of_call_sites_are_copied_and_only_lost_if_memory_runs_out)
{
    Rig rig;
    HandleId ids[100];
    char file[64];
    rig_prepare(&rig);
    rig.desc.debug = true;
    rig.desc.capacity = 300;
    HandleTable *table = rig_open(&rig);
    for (int i = 0; i < 200; i++) { /* one address, which holds another name each time */
        snprintf(file, sizeof file, "game/source/file_%d.c", i % 100);
        ids[i % 100] = handle_table_add_at(table, NULL, file, 1);
    }
    for (int i = 0; i < 100; i++) {
        snprintf(file, sizeof file, "added at game/source/file_%d.c(1)", i);
        CHECK_HAS(why(table, ids[i]), file);
    }
    CHECK(rig.memory.calls == 4 && handle_table_stats(table).bytes == rig.memory.bytes);

    static char longest[5000];
    memset(longest, 'f', sizeof longest - 1);
    rig.memory.fail_at = rig.memory.calls + 1;
    CHECK_STR(why(table, handle_table_add_at(table, NULL, longest, 1)),
              "id 0x20000c8 (slot 200, generation 1) is live");
    rig_close(&rig);
}

TEST(a_removed_item_is_filled)
{
    Rig rig;
    HandleTable *table = open_debug(&rig);
    HandleId id = add_value(table, 1);
    void *item = handle_table_get(table, id);
    CHECK(handle_table_remove(table, id));
    const uint32_t dead[2] = {0xDEADBEEF, 0xDEADBEEF};
    CHECK(memcmp(item, dead, 8) == 0);
    rig_close(&rig);
}

TEST(names_and_files_stay_one_line_of_text)
{
    Rig rig;
    char name[100], file[3000];
    memset(name, 'n', sizeof name);
    memcpy(name, "%s\n\x7F", 4);
    memcpy(name + 62, "\xC3\xA9 and more", 12); /* the cut falls inside this character */
    rig_prepare(&rig);
    rig.desc.name = name;
    HandleTable *table = rig_open(&rig);
    name[0] = 0;
    CHECK(!handle_table_remove_at(table, handle_id(1), "a\r\n%n.c", 1));
    CHECK_HAS(rig.log.text, "a?\?%n.c(1): table \"%s??nnn");
    CHECK_LOGGED(&rig, "nnn\": cannot remove");

    memset(file, 'f', sizeof file - 1);
    file[sizeof file - 1] = 0;
    CHECK(!handle_table_remove_at(table, handle_id(1), file, 1));
    CHECK_LOGGED(&rig, "ffff\n");
    rig_close(&rig);
}

/* Flips bits of a word, and puts them back after the check has seen it. */
static void check_finds(Rig *rig, void *word, uint64_t flip, const char *message)
{
    *(uint64_t *)word ^= flip;
    CHECK(!handle_table_check(&rig->table));
    CHECK_LOGGED(rig, message);
    *(uint64_t *)word ^= flip;
}

TEST(the_check_finds_writes_past_an_item)
{
    Rig rig;
    HandleMap map;
    rig_narrow(&rig, 8, 8);
    rig.desc.columns[0].size = 1;
    HandleTable *table = rig_open(&rig);
    rig_map(&rig, &map, sizeof(uint64_t));
    HandleId ids[4];
    for (size_t i = 0; i < 4; i++) CHECK(handle_map_add(&map, ids[i] = add_value(table, 0), NULL));
    uint64_t *past_first = (uint64_t *)handle_table_get(table, ids[0]) + 1;
    check_finds(&rig, past_first, 0x10000, "damaged: something overwrote the key of slot 1");
    check_finds(&rig, past_first, 0x200, "damaged: no row has the id of slot 1");
    check_finds(&rig, past_first, 0x8, "damaged: the keys disagree with the counts");
    check_finds(&rig, (uint64_t *)handle_map_items(&map) + handle_map_stats(&map).capacity, 1,
                "map \"parts\": damaged: something overwrote the id of row 0");

    CHECK(handle_table_remove(table, ids[3]) && handle_table_remove(table, ids[1]));
    check_finds(&rig, past_first, 3 ^ 4, "damaged: the free list leads to slot 4");
    check_finds(&rig, past_first, 3 ^ 2, "damaged: the free list leads to slot 2");
    handle_map_destroy(&map);
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(each_kind_of_refused_id_is_told_apart);
    RUN(a_stale_id_says_where_it_was_added_and_how_it_went);
    RUN(the_debug_switch_passes_the_callers_line);
    RUN(the_last_256_removals_are_remembered_also_across_growth);
    RUN(the_files_of_call_sites_are_copied_and_only_lost_if_memory_runs_out);
    RUN(a_removed_item_is_filled);
    RUN(names_and_files_stay_one_line_of_text);
    RUN(the_check_finds_writes_past_an_item);
    return check_end();
}
