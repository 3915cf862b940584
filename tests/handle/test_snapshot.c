/* Snapshots and restores. test_model.c replays whole histories. */
#include "rig.h"

#include <stdlib.h>

typedef struct World {
    Rig rig;
    HandleMap maps[2];
    HandleId ids[6];
} World;

/* After rig_prepare: six ids, of which the second is removed and the third pending. */
static HandleTable *open_world(World *world)
{
    HandleTable *table = rig_open(&world->rig);
    for (size_t i = 0; i < 2; i++) rig_map(&world->rig, &world->maps[i], 4 * (i + 1));
    for (uint64_t i = 0; i < 6; i++) {
        uint64_t item[2] = {i, i};
        world->ids[i] = handle_table_add_at(table, item, "spawn.c", (int)i);
        if (world->ids[i].bits) CHECK(handle_map_add(&world->maps[i % 2], world->ids[i], item));
    }
    CHECK(handle_table_remove(table, world->ids[1]) &&
          handle_table_remove_later(table, world->ids[2]));
    return table;
}

static void close_world(World *world)
{
    for (size_t i = 0; i < 2; i++) handle_map_destroy(&world->maps[i]);
    rig_close(&world->rig);
}

/* Restores from a block of exactly that size, so that a sanitizer sees any read past it. */
static void check_refused(Rig *rig, const void *bytes, size_t size, const char *message)
{
    Save before = snapshot_of(&rig->table);
    size_t calls = rig->memory.calls;
    void *copy = malloc(size + !size);
    CHECK(copy && !handle_table_restore(&rig->table, memcpy(copy, bytes, size), size));
    CHECK_HAS(rig->log.text, "cannot restore: ");
    CHECK_LOGGED(rig, message);
    Save after = snapshot_of(&rig->table);
    CHECK(rig->memory.calls == calls && same_bytes(before, after));
    free(copy);
    free(before.bytes);
    free(after.bytes);
}

TEST(a_restore_brings_back_items_cells_components_and_pending_ids_from_any_address)
{
    World world;
    unsigned char room[1024] = {0}, *odd = room + 1;
    rig_prepare(&world.rig);
    world.rig.desc.columns[0].size = 1;
    HandleTable *table = open_world(&world);
    memcpy(handle_table_column(table, 0), "abcde", 5);
    size_t size = handle_table_snapshot(table, NULL, 0);
    CHECK(handle_table_snapshot(table, odd, size - 1) == size && odd[0] == 0);
    size_t calls = world.rig.memory.calls;
    CHECK_EQ(handle_table_snapshot(table, odd, sizeof room - 1), size);

    HandleId predicted = add_value(table, 77);
    handle_table_clear(table);
    add_value(table, 88);
    CHECK(handle_table_restore(table, odd, size) && world.rig.memory.calls == calls);
    CHECK(handle_table_count(table) == 5 && value_of(table, world.ids[5]) == 5);
    CHECK(*(char *)handle_table_cell(table, world.ids[5], 0) == 'b');
    CHECK(*(uint64_t *)handle_map_get(&world.maps[1], world.ids[3]) == 3);
    CHECK(handle_table_pending(table, world.ids[2]) && !handle_table_valid(table, predicted));
    CHECK(add_value(table, 77).bits == predicted.bits && handle_table_flush(table) == 1);
    close_world(&world);
}

TEST(every_truncation_is_refused_and_so_are_other_bytes)
{
    World world;
    unsigned char bytes[1024] = {0};
    rig_prepare(&world.rig);
    HandleTable *table = open_world(&world);
    size_t size = handle_table_snapshot(table, bytes, sizeof bytes);
    add_value(table, 0);
    for (size_t part = 0; part < size; part++) check_refused(&world.rig, bytes, part, "truncated");
    check_refused(&world.rig, bytes, size + 1, "the snapshot is too long");
    Save save = save_of(table);
    check_refused(&world.rig, save.bytes, save.size, "this is no snapshot");
    CHECK(!handle_table_load(table, bytes, size));
    CHECK_LOGGED(&world.rig, "this is no saved table");
    CHECK(!handle_table_restore(table, NULL, size));
    CHECK_LOGGED(&world.rig, "this is no snapshot");
    free(save.bytes);
    close_world(&world);
    CHECK_EQ(handle_table_snapshot(table, bytes, sizeof bytes), 0);
}

TEST(counts_that_contradict_each_other_are_refused)
{
    enum { USED = 27, COUNT = 29, OPEN, PENDING = 35, MAP_COUNT = 37, MAP_SPAN };
    const size_t words[] = {USED, COUNT, OPEN, PENDING, MAP_COUNT, MAP_SPAN};
    World world;
    rig_prepare(&world.rig);
    HandleTable *table = open_world(&world);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        Save snapshot = snapshot_of(table);
        put_word(snapshot.bytes + words[i] * 4, UINT32_MAX);
        check_refused(&world.rig, snapshot.bytes, snapshot.size, "its counts make no table");
        free(snapshot.bytes);
    }
    close_world(&world);
}

TEST(a_snapshot_of_another_shape_is_refused_by_what_differs)
{
    const char *messages[] = {
        "tag is 0 in the snapshot, 1 here",
        "table \"things\": cannot restore: item_size is 8 in the snapshot, 9 here",
        "item_align is 8 in the snapshot, 32 here",
        "columns[3].size is 0 in the snapshot, 4 here",
        "the snapshot has 6 slots, and max_capacity is 5",
        "the number of maps is 2 in the snapshot, 1 here",
        "map \"parts\": cannot restore: item_size is 8 in the snapshot, 4 here"};
    World world;
    rig_prepare(&world.rig);
    Save snapshot = snapshot_of(open_world(&world));
    close_world(&world);
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        rig_prepare(&world.rig);
        world.rig.desc.tag = i == 0;
        world.rig.desc.item_size += i == 1;
        world.rig.desc.item_align = i == 2 ? 32 : 0;
        world.rig.desc.columns[3].size = i == 3 ? 4 : 0;
        world.rig.desc.max_capacity = i == 4 ? 5 : 0;
        open_world(&world);
        if (i >= 5) handle_map_destroy(&world.maps[0]);
        if (i == 6) rig_map(&world.rig, &world.maps[0], 4); /* now in the other order */
        check_refused(&world.rig, snapshot.bytes, snapshot.size, messages[i]);
        close_world(&world);
    }
    free(snapshot.bytes);
}

TEST(a_rare_component_takes_room_for_its_items_and_not_for_every_slot)
{
    Rig rig;
    HandleMap map;
    HandleId last = {0};
    rig_prepare(&rig);
    HandleTable *table = rig_open(&rig);
    rig_map(&rig, &map, 4);
    for (int i = 0; i < 1000; i++) last = add_value(table, 0);
    size_t without = handle_table_snapshot(table, NULL, 0);
    CHECK(handle_map_add(&map, last, NULL));
    CHECK_EQ(handle_table_snapshot(table, NULL, 0), without + 12);
    handle_map_destroy(&map);
    rig_close(&rig);
}

TEST(with_debug_an_id_that_lives_on_keeps_its_site_and_holds_and_one_that_is_undone_does_not)
{
    World world;
    char text[200];
    rig_prepare(&world.rig);
    world.rig.desc.debug = true;
    HandleTable *table = open_world(&world);
    Save snapshot = snapshot_of(table);
    HandleId undone = add_value(table, 1);
    void *item = handle_table_get(table, undone);
    CHECK(handle_table_hold(table, undone, named("hud")) &&
          handle_table_hold(table, world.ids[0], named("camera")));
    CHECK(handle_table_restore(table, snapshot.bytes, snapshot.size));
    CHECK_EQ(*(uint32_t *)item, 0xDEADBEEF);
    CHECK_HAS(handle_table_explain(table, world.ids[4], text, sizeof text), "added at spawn.c(4)");
    CHECK(add_value(table, 1).bits == undone.bits &&
          handle_table_report_holders(table, undone) == 0);
    CHECK_EQ(handle_table_report_holders(table, world.ids[0]), 1);
    CHECK_LOGGED(&world.rig, "held by \"camera\"");
    free(snapshot.bytes);
    close_world(&world);
}

static void restore_inside(void *user, HandleTable *table, HandleId id)
{
    const Save *snapshot = (const Save *)user;
    CHECK(!handle_table_restore(table, snapshot->bytes, snapshot->size) &&
          handle_table_valid(table, id));
}

TEST(a_restore_runs_no_callback_and_is_refused_inside_one)
{
    Rig rig;
    Save snapshot;
    rig_prepare(&rig);
    rig.desc.on_remove = restore_inside;
    rig.desc.on_remove_user = &snapshot;
    HandleTable *table = rig_open(&rig);
    snapshot = snapshot_of(table);
    CHECK(handle_table_remove(table, add_value(table, 0)));
    CHECK_LOGGED(&rig, "cannot restore inside on_remove");
    add_value(table, 0);
    CHECK(handle_table_restore(table, snapshot.bytes, snapshot.size));
    CHECK_EQ(handle_table_count(table), 0);
    free(snapshot.bytes);
    rig_close(&rig);
}

TEST(an_id_that_was_pending_when_a_clear_retired_its_slot_is_restored_as_it_was)
{
    Rig rig;
    rig_narrow(&rig, 1, 1);
    HandleTable *table = rig_open(&rig);
    HandleId first = add_value(table, 1), second = add_value(table, 2);
    Save before = snapshot_of(table);
    CHECK(handle_table_remove_later(table, first));
    handle_table_clear(table);
    CHECK(!handle_table_add(table, NULL).bits); /* passes both slots, which are retired */
    CHECK(handle_table_restore(table, before.bytes, before.size));
    CHECK(handle_table_remove_later(table, second) && !handle_table_pending(table, first));
    free(before.bytes);
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_restore_brings_back_items_cells_components_and_pending_ids_from_any_address);
    RUN(every_truncation_is_refused_and_so_are_other_bytes);
    RUN(counts_that_contradict_each_other_are_refused);
    RUN(a_snapshot_of_another_shape_is_refused_by_what_differs);
    RUN(a_rare_component_takes_room_for_its_items_and_not_for_every_slot);
    RUN(with_debug_an_id_that_lives_on_keeps_its_site_and_holds_and_one_that_is_undone_does_not);
    RUN(a_restore_runs_no_callback_and_is_refused_inside_one);
    RUN(an_id_that_was_pending_when_a_clear_retired_its_slot_is_restored_as_it_was);
    return check_end();
}
