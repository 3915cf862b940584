/* Who holds an id. */
#include "rig.h"

static HandleTable *open_debug(Rig *rig, const char *name)
{
    rig_narrow(rig, 16, 16);
    rig->desc.name = name;
    rig->desc.debug = true;
    return rig_open(rig);
}

TEST(removing_a_held_id_prints_the_chain_of_holders_across_tables)
{
    Rig a, b;
    HandleTable *textures = open_debug(&a, "textures"), *materials = open_debug(&b, "materials");
    HandleId rust = add_value(textures, 0), wall = add_value(materials, 0);
    HandleHolder albedo = {"albedo", materials, wall};
    CHECK(handle_table_hold_at(textures, rust, albedo, "mat.c", 5));
    CHECK(handle_table_hold(materials, wall, named("level")));
    CHECK_EQ(handle_table_report_holders(textures, rust), 1);
    CHECK_LOGGED(&a, "(slot 0, generation 1) is held by \"albedo\" of table");

    CHECK(handle_table_remove_at(textures, rust, "gc.c", 9));
    CHECK_LOGGED(
        &a,
        "gc.c(9): table \"textures\": id 0x10000 (slot 0, generation 1) is removed while held by "
        "\"albedo\" of table \"materials\" id 0x10000 (slot 0, generation 1) since mat.c(5), "
        "which is held by \"level\"\n");
    CHECK(!handle_table_valid(textures, rust));
    CHECK_EQ(handle_table_report_holders(textures, add_value(textures, 0)), 0);
    rig_close(&a);
    rig_close(&b);
}

TEST(a_release_ends_one_hold_and_one_too_many_is_reported)
{
    Rig rig;
    HandleTable *table = open_debug(&rig, "things");
    HandleId id = add_value(table, 0), parent = add_value(table, 0), stranger = add_value(table, 0);
    char name[] = "hud";
    CHECK(handle_table_hold(table, id, named(name)) && handle_table_hold(table, id, named(name)));
    CHECK(handle_table_hold(table, id, holder_id(table, parent)));
    name[0] = 'm';
    CHECK(!handle_table_unhold(table, id, named(name)));
    CHECK_LOGGED(&rig, "cannot unhold: id 0x10000 (slot 0, generation 1) is not held by \"mud\"");
    CHECK(!handle_table_unhold(table, id, holder_id(table, stranger)));
    CHECK_LOGGED(&rig, "is not held by table \"things\" id 0x10002");

    CHECK(handle_table_unhold(table, id, named("hud")) &&
          handle_table_unhold(table, id, named("hud")));
    CHECK(handle_table_unhold(table, id, holder_id(table, parent)));
    CHECK(!handle_table_unhold(table, id, named("hud")));
    CHECK_LOGGED(&rig, "is not held by \"hud\"");
    CHECK(handle_table_remove(table, id));
    rig_close(&rig);
}

TEST(a_hold_ends_when_either_id_goes_stale)
{
    Rig rig;
    HandleTable *table = open_debug(&rig, "things");
    HandleId id = add_value(table, 0), holder = add_value(table, 0);
    CHECK(handle_table_hold(table, id, holder_id(table, holder)) &&
          handle_table_remove(table, holder));
    CHECK_EQ(handle_table_report_holders(table, id), 0);
    CHECK(handle_table_unhold(table, id, holder_id(table, holder)));
    CHECK(!handle_table_hold(table, id, holder_id(table, holder)));
    CHECK_LOGGED(&rig, "cannot take as a holder: id 0x10001 (slot 1, generation 1) is stale");
    CHECK(!handle_table_hold(table, id, holder_id(NULL, id)));
    CHECK_LOGGED(&rig, "cannot hold: a holder is a name, or a table and an id");

    CHECK(handle_table_hold(table, id, named("hud")));
    CHECK_EQ(handle_table_report_holders(table, handle_table_reissue(table, id)), 0);
    CHECK(handle_table_unhold(table, id, named("hud")));
    rig_close(&rig);
}

TEST(a_holder_that_goes_in_the_same_flush_or_clear_is_not_reported)
{
    Rig rig;
    HandleTable *table = open_debug(&rig, "things");
    for (int by_clearing = 0; by_clearing < 2; by_clearing++) {
        HandleId child = add_value(table, 0), parent = add_value(table, 0);
        CHECK(handle_table_hold(table, child, holder_id(table, parent)));
        CHECK(handle_table_hold(table, parent, named("hud")));
        CHECK(handle_table_remove_later(table, child) && handle_table_remove_later(table, parent));
        CHECK_EQ(handle_table_report_holders(table, child), 1);
        CHECK_LOGGED(&rig, "is held by table");
        if (by_clearing) handle_table_clear(table);
        else CHECK_EQ(handle_table_flush(table), 2);
        CHECK_LOGGED(&rig, "is removed while held by \"hud\"\n");
    }
    rig_close(&rig);
}

TEST(cycles_long_chains_and_crowds_of_holders_are_cut_short)
{
    Rig rig;
    HandleTable *table = open_debug(&rig, "things");
    HandleId ids[12];
    for (size_t i = 0; i < 12; i++) ids[i] = add_value(table, 0);
    for (size_t i = 0; i < 11; i++)
        CHECK(handle_table_hold(table, ids[i], holder_id(table, ids[i + 1])));
    CHECK_EQ(handle_table_report_holders(table, ids[0]), 1);
    CHECK_LOGGED(&rig, "(slot 8, generation 1), and so on\n");

    CHECK(handle_table_hold(table, ids[11], holder_id(table, ids[10])));
    CHECK_EQ(handle_table_report_holders(table, ids[10]), 1);
    CHECK_LOGGED(&rig, "(slot 10, generation 1), in a cycle\n");

    for (size_t holds = 2; holds <= 12; holds++) {
        CHECK(handle_table_hold(table, ids[0], named("crowd")));
        CHECK_EQ(handle_table_report_holders(table, ids[0]), holds);
        CHECK_EQ(rig.log.lines, holds <= 10 ? holds : 11);
        if (holds == 12) CHECK_HAS(rig.log.text, "id 0x10000 has 12 holds in all");
        test_log_clear(&rig.log);
    }
    rig_close(&rig);
}

TEST(a_chain_passes_over_dead_holders_and_ends_at_a_table_without_debug)
{
    Rig rig, plain;
    HandleTable *table = open_debug(&rig, "things");
    rig_prepare(&plain);
    plain.desc.name = "plain";
    HandleId top = add_value(rig_open(&plain), 0);
    HandleId id = add_value(table, 0), middle = add_value(table, 0), dead = add_value(table, 0);
    CHECK(handle_table_hold(table, id, holder_id(table, middle)));
    CHECK(handle_table_hold(table, middle, holder_id(&plain.table, top)));
    CHECK(handle_table_hold(table, middle, holder_id(table, dead)) &&
          handle_table_remove(table, dead));
    CHECK_EQ(handle_table_report_holders(table, id), 1);
    CHECK_LOGGED(&rig, "which is held by table \"plain\" id 0x2000000 (slot 0, generation 1)\n");
    rig_close(&plain);
    rig_close(&rig);
}

TEST(holders_that_come_and_go_take_no_more_memory)
{
    Rig rig;
    HandleTable *table = open_debug(&rig, "things");
    HandleId id = add_value(table, 0);
    for (int i = 0; i < 5; i++) CHECK(handle_table_hold(table, id, named("for ever")));
    for (int i = 0; i < 10000; i++) {
        HandleId holder = add_value(table, 0);
        CHECK(handle_table_hold(table, id, holder_id(table, holder)) &&
              handle_table_remove(table, holder));
    }
    CHECK(rig.memory.blocks <= 12);
    CHECK_EQ(handle_table_stats(table).bytes, rig.memory.bytes);
    rig_close(&rig);
}

TEST(without_debug_holds_are_free_and_a_report_cannot_pass_for_none)
{
    Rig rig;
    rig_prepare(&rig);
    HandleTable *table = rig_open(&rig);
    HandleId id = add_value(table, 0);
    CHECK(handle_table_hold(table, id, named("hud")) &&
          handle_table_unhold(table, id, named("other")));
    CHECK_EQ(rig.memory.calls, 1);
    CHECK_EQ(handle_table_report_holders(table, id), SIZE_MAX);
    CHECK_LOGGED(&rig, "cannot report holders: that needs desc.debug");
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(removing_a_held_id_prints_the_chain_of_holders_across_tables);
    RUN(a_release_ends_one_hold_and_one_too_many_is_reported);
    RUN(a_hold_ends_when_either_id_goes_stale);
    RUN(a_holder_that_goes_in_the_same_flush_or_clear_is_not_reported);
    RUN(cycles_long_chains_and_crowds_of_holders_are_cut_short);
    RUN(a_chain_passes_over_dead_holders_and_ends_at_a_table_without_debug);
    RUN(holders_that_come_and_go_take_no_more_memory);
    RUN(without_debug_holds_are_free_and_a_report_cannot_pass_for_none);
    return check_end();
}
