/* Components, and joins of them. */
#include "rig.h"

#include <stdlib.h>

static void put(HandleMap *map, HandleId id, uint32_t value)
{
    CHECK(handle_map_add(map, id, &value));
}

TEST(a_stale_id_never_reads_the_component_of_the_next_owner)
{
    Rig rig;
    HandleMap map;
    rig_prepare(&rig);
    HandleTable *table = rig_open(&rig);
    rig_map(&rig, &map, sizeof(uint32_t));
    for (int by_clearing = 0; by_clearing < 2; by_clearing++) {
        HandleId old = add_value(table, 0);
        put(&map, old, 1);
        if (by_clearing) handle_table_clear(table);
        else CHECK(handle_table_remove(table, old));
        HandleId next = add_value(table, 0);
        CHECK(handle_map_count(&map) == 0 && !handle_map_get(&map, next));
        put(&map, next, 2);
        CHECK(!handle_map_get(&map, old) && !handle_map_remove(&map, old));
        CHECK(!handle_map_add(&map, old, NULL));
        CHECK_LOGGED(&rig, "map \"parts\": cannot add: id 0x");
        CHECK_EQ(*(uint32_t *)handle_map_get(&map, next), 2);
        CHECK(handle_table_remove(table, next));
    }
    handle_map_destroy(&map);
    rig_close(&rig);
}

TEST(a_second_add_replaces_and_an_own_item_survives_growth)
{
    Rig rig;
    HandleMap map;
    rig_prepare(&rig);
    HandleTable *table = rig_open(&rig);
    rig_map(&rig, &map, sizeof(uint32_t));
    HandleId id = add_value(table, 0);
    put(&map, id, 1);
    CHECK_EQ(*(uint32_t *)handle_map_add(&map, id, NULL), 0);
    put(&map, id, 7);
    for (int i = 0; i < 99; i++)
        CHECK(handle_map_add(&map, add_value(table, 0), handle_map_get(&map, id)));
    for (size_t row = 0; row < 100; row++) CHECK_EQ(((uint32_t *)handle_map_items(&map))[row], 7);
    CHECK(handle_map_remove(&map, id) && handle_map_id_at(&map, 99).bits == 0);

    HandleMapStats stats = handle_map_stats(&map);
    CHECK(stats.count == 99 && stats.peak == 100 && stats.capacity == 128);
    CHECK_EQ(stats.bytes, 128 * (4 + 8 + 4));
    CHECK_EQ(stats.bytes + handle_table_stats(table).bytes, rig.memory.bytes);
    handle_map_destroy(&map);
    rig_close(&rig);
}

TEST(a_map_with_a_capacity_is_aligned_and_allocates_no_more_from_its_own_hook)
{
    Rig rig;
    TestAlloc own = {0};
    HandleMap map;
    HandleMapDesc desc = {0};
    rig_prepare(&rig);
    rig.desc.capacity = 100;
    desc.table = rig_open(&rig);
    desc.item_size = desc.item_align = 256;
    desc.capacity = 10;
    desc.alloc = test_alloc;
    desc.alloc_user = &own;
    CHECK(handle_map_init(&map, &desc));
    CHECK_EQ(own.calls, 2);
    for (int i = 0; i < 100; i++) {
        HandleId id = add_value(desc.table, 0);
        if (i % 10 == 9) CHECK(handle_map_add(&map, id, NULL));
    }
    CHECK(own.calls == 2 && (uintptr_t)handle_map_items(&map) % 256 == 0);
    handle_map_destroy(&map);
    CHECK_EQ(own.blocks, 0);
    rig_close(&rig);
}

TEST(maps_and_their_table_can_be_destroyed_in_any_order)
{
    Rig rig;
    HandleMap maps[3];
    rig_prepare(&rig);
    HandleTable *table = rig_open(&rig);
    HandleId first = add_value(table, 0), second = add_value(table, 0);
    for (size_t i = 0; i < 3; i++) {
        rig_map(&rig, &maps[i], 0); /* a set */
        CHECK(handle_map_add(&maps[i], first, NULL) && handle_map_add(&maps[i], second, NULL));
    }
    handle_map_destroy(&maps[1]);
    CHECK(handle_table_remove(table, first));
    CHECK(handle_map_count(&maps[0]) == 1 && handle_map_count(&maps[2]) == 1);
    handle_table_destroy(table);
    CHECK(!handle_map_get(&maps[0], second) && !handle_map_add(&maps[2], second, NULL));
    CHECK_LOGGED(&rig, "map \"parts\": cannot add: the map has no table");
    for (size_t i = 0; i < 3; i++) handle_map_destroy(&maps[i]);
    rig_close(&rig);
}

typedef struct Matrix {
    float cells[16];
} Matrix;
HANDLE_TYPED_MAP(mass, HandleId, float)
HANDLE_TYPED_MAP(pose, HandleId, Matrix)

TEST(typed_calls_never_take_a_float_for_a_matrix)
{
    Rig rig;
    HandleMap masses;
    float mass = 2;
    rig_prepare(&rig);
    HandleId id = add_value(rig_open(&rig), 0);
    rig_map(&rig, &masses, sizeof(float));
    CHECK(!mass_get(&masses, id) && *mass_set(&masses, id, &mass) == 2);

    const char *cause =
        "map \"parts\": cannot use an item: the item's type has 64 bytes, but desc.item_size is 4";
    CHECK(!pose_get(&masses, id));
    CHECK_LOGGED(&rig, cause);
    CHECK(!pose_set(&masses, id, NULL));
    CHECK_LOGGED(&rig, cause);
    CHECK(!pose_remove(&masses, id));
    CHECK_LOGGED(&rig, cause);

    CHECK(*mass_get(&masses, id) == 2 && mass_remove(&masses, id) && !mass_remove(&masses, id));
    handle_map_destroy(&masses);
    CHECK(!mass_get(&masses, id));
    rig_close(&rig);
}

TEST(a_join_visits_exactly_the_ids_that_are_in_all_of_its_maps)
{
    Rig rig;
    HandleMap maps[HANDLE_MAX_JOIN], *pointers[HANDLE_MAX_JOIN];
    rig_prepare(&rig);
    HandleTable *table = rig_open(&rig);
    for (size_t i = 0; i < HANDLE_MAX_JOIN; i++) rig_map(&rig, pointers[i] = &maps[i], 4 * (i + 1));
    for (uint64_t members = 1024; members-- > 0;) { /* the low bits say which maps have it */
        HandleId id = add_value(table, members);
        for (size_t i = 0; i < HANDLE_MAX_JOIN; i++)
            if (members >> i & 1 && members >= 32 * (i % 3))
                CHECK(handle_map_add(&maps[i], id, NULL));
    }
    for (size_t count = 1; count <= HANDLE_MAX_JOIN; count++) {
        bool seen[1024] = {false};
        for (HandleJoinIter it = handle_join_iter(pointers, count); handle_join_next(&it);) {
            for (size_t i = 0; i < count; i++)
                CHECK(it.items[i] == handle_map_get(&maps[i], it.id));
            CHECK(!seen[value_of(table, it.id)]);
            seen[value_of(table, it.id)] = true;
        }
        size_t all = ((size_t)1 << count) - 1, least = 32 * (count < 3 ? count - 1 : 2);
        for (size_t members = 0; members < 1024; members++)
            CHECK_EQ(seen[members], (members & all) == all && members >= least);
    }
    for (size_t i = 0; i < HANDLE_MAX_JOIN; i++) handle_map_destroy(&maps[i]);
    rig_close(&rig);
}

TEST(a_join_survives_adding_removing_the_current_id_and_clearing)
{
    Rig rig;
    HandleMap a, b, *both[] = {&a, &b};
    rig_prepare(&rig);
    HandleTable *table = rig_open(&rig);
    rig_map(&rig, &a, sizeof(uint32_t));
    rig_map(&rig, &b, sizeof(uint32_t));
    for (uint32_t i = 0; i < 30; i++) {
        HandleId id = add_value(table, i);
        put(&a, id, i);
        put(&b, id, i);
    }
    uint32_t seen = 0;
    for (HandleJoinIter it = handle_join_iter(both, 2); handle_join_next(&it);) {
        uint32_t value = *(uint32_t *)it.items[1];
        CHECK(!(seen >> value & 1));
        seen |= 1u << value;
        if (value % 2) CHECK(handle_table_remove(table, it.id));
        for (int i = 0; i < 10; i++) put(&a, add_value(table, 99), 99);
    }
    CHECK_EQ(seen, (1u << 30) - 1);

    HandleJoinIter it = handle_join_iter(both, 1);
    CHECK(handle_join_next(&it));
    handle_table_clear(table);
    CHECK(!handle_join_next(&it));
    handle_map_destroy(&a);
    handle_map_destroy(&b);
    rig_close(&rig);
}

TEST(a_join_of_too_many_maps_or_of_two_tables_is_refused)
{
    Rig rigs[2];
    HandleMap maps[2], *many[HANDLE_MAX_JOIN + 1], *mixed[] = {&maps[0], &maps[1]};
    for (size_t i = 0; i < 2; i++) {
        rig_prepare(&rigs[i]);
        HandleId id = add_value(rig_open(&rigs[i]), 0);
        rig_map(&rigs[i], &maps[i], sizeof(uint32_t));
        put(&maps[i], id, 1);
    }
    for (size_t i = 0; i < COUNT_OF(many); i++) many[i] = &maps[0];
    HandleJoinIter it = handle_join_iter(many, COUNT_OF(many));
    CHECK(!handle_join_next(&it));
    CHECK_LOGGED(&rigs[0], "cannot join: that takes 1 to 8 maps of one table");
    it = handle_join_iter(mixed, 2);
    CHECK(!handle_join_next(&it));
    CHECK_LOGGED(&rigs[0], "cannot join");
    for (size_t i = 0; i < 2; i++) {
        handle_map_destroy(&maps[i]);
        rig_close(&rigs[i]);
    }
}

TEST(a_bad_map_desc_is_refused_by_the_name_of_its_field)
{
    Rig rig;
    HandleMap map;
    HandleMapDesc desc = {0};
    rig_narrow(&rig, 4, 4);
    desc.log = test_log;
    desc.log_user = &rig.log;
    CHECK(!handle_map_init(&map, &desc));
    CHECK_LOGGED(&rig, "map \"map\": desc.table is NULL, or not set up");
    desc.table = &rig.table;
    CHECK(!handle_map_init(&map, &desc));
    CHECK_LOGGED(&rig, "not set up");
    rig_open(&rig);
    desc.item_size = 12;
    desc.item_align = 3;
    CHECK(!handle_map_init(&map, &desc));
    CHECK_LOGGED(&rig, "item_align is no power of two");
    desc.item_align = 8;
    CHECK(!handle_map_init(&map, &desc));
    CHECK_LOGGED(&rig, "item_size is no multiple of item_align");
    desc.item_align = 4;
    desc.capacity = 17;
    CHECK(!handle_map_init(&map, &desc));
    CHECK_LOGGED(&rig, "capacity is more than the table can have ids");
    desc.capacity = 16;
    CHECK(handle_map_init(&map, &desc));
    handle_map_destroy(&map);
    rig_close(&rig);
}

TEST(a_map_that_is_set_up_twice_keeps_its_items)
{
    Rig rig;
    HandleMap map;
    rig_prepare(&rig);
    HandleId id = add_value(rig_open(&rig), 1);
    rig_map(&rig, &map, sizeof(uint32_t));
    put(&map, id, 7);
    HandleMapDesc desc = {0};
    desc.table = &rig.table;
    CHECK(!handle_map_init(&map, &desc));
    CHECK_LOGGED(&rig, "map \"parts\": cannot set up twice");
    CHECK(*(uint32_t *)handle_map_get(&map, id) == 7 && handle_table_remove(&rig.table, id));
    handle_map_destroy(&map);
    rig_close(&rig);
}

typedef struct Crowd {
    Rig rig;
    HandleMap map, *maps[1];
    HandleId ids[40]; /* by row, so a join visits the last first */
} Crowd;

static HandleJoinIter start_join(Crowd *crowd, int steps)
{
    rig_prepare(&crowd->rig);
    rig_open(&crowd->rig);
    rig_map(&crowd->rig, crowd->maps[0] = &crowd->map, sizeof(uint32_t));
    for (uint32_t i = 0; i < COUNT_OF(crowd->ids); i++)
        put(&crowd->map, crowd->ids[i] = add_value(&crowd->rig.table, i), i);
    HandleJoinIter it = handle_join_iter(crowd->maps, 1);
    while (steps-- > 0) CHECK(handle_join_next(&it));
    return it;
}

static void end_join(Crowd *crowd)
{
    handle_map_destroy(&crowd->map);
    rig_close(&crowd->rig);
}

/* Each of these takes a row that the join has yet to visit. */
static void disturb(Crowd *crowd, int way)
{
    HandleTable *table = &crowd->rig.table;
    HandleId ahead = crowd->ids[3];
    Save map_save = map_save_of(&crowd->map), snapshot = snapshot_of(table);
    if (way == 0) CHECK(handle_table_remove(table, ahead));
    if (way == 1) CHECK(handle_map_remove(&crowd->map, ahead));
    if (way == 2) CHECK(handle_table_remove_later(table, ahead) && handle_table_flush(table));
    if (way == 3) CHECK(handle_map_remove(&crowd->map, ahead)), put(&crowd->map, ahead, 3);
    if (way == 4) handle_map_clear(&crowd->map), put(&crowd->map, crowd->ids[39], 0);
    if (way == 5) CHECK(handle_map_load(&crowd->map, map_save.bytes, map_save.size));
    if (way == 6) CHECK(handle_table_restore(table, snapshot.bytes, snapshot.size));
    if (way == 7) CHECK(handle_table_remove(table, ahead));
    for (size_t i = 39; way == 7 && i >= 20; i--) CHECK(handle_table_remove(table, crowd->ids[i]));
    free(map_save.bytes);
    free(snapshot.bytes);
}

TEST(a_removal_ahead_of_a_join_is_named_once)
{
    for (int way = 0; way < 8; way++) {
        Crowd crowd;
        HandleJoinIter it = start_join(&crowd, 25);
        disturb(&crowd, way);
        CHECK(handle_join_next(&it));
        CHECK_LOGGED(&crowd.rig,
                     "map \"parts\": a join's loop removed an id other than the current");
        handle_map_remove(&crowd.map, crowd.ids[0]);
        while (handle_join_next(&it)) CHECK(it.items[0] == handle_map_get(&crowd.map, it.id));
        end_join(&crowd);
    }
}

TEST(an_inner_join_that_removes_its_current_id_disturbs_the_outer_one)
{
    Crowd crowd;
    HandleJoinIter outer = start_join(&crowd, 1);
    for (HandleJoinIter inner = handle_join_iter(crowd.maps, 1); handle_join_next(&inner);)
        if (inner.id.bits == crowd.ids[3].bits) CHECK(handle_map_remove(&crowd.map, inner.id));
    CHECK(crowd.rig.log.lines == 0 && handle_join_next(&outer));
    CHECK_LOGGED(&crowd.rig, "may visit an id twice");
    end_join(&crowd);
}

TEST(a_join_ends_if_its_loop_destroys_the_world_and_sets_up_another)
{
    Crowd crowd;
    HandleJoinIter it = start_join(&crowd, 1);
    end_join(&crowd);
    rig_open(&crowd.rig);
    rig_map(&crowd.rig, &crowd.map, sizeof(uint32_t));
    CHECK(!handle_join_next(&it));
    end_join(&crowd);
}

TEST(removals_that_leave_the_rows_ahead_alone_are_silent_and_each_id_is_visited_once)
{
    Crowd crowd;
    HandleTable *table = &crowd.rig.table;
    uint32_t next = 40;
    for (HandleJoinIter it = start_join(&crowd, 0); handle_join_next(&it);) {
        CHECK_EQ(*(uint32_t *)it.items[0], --next);
        CHECK(handle_map_remove(&crowd.map, it.id));
        put(&crowd.map, it.id, 99);
        HandleId passing = add_value(table, 0);
        put(&crowd.map, passing, 99);
        CHECK(handle_table_remove(table, passing));
        if (next % 2 == 0) CHECK(handle_table_remove(table, crowd.ids[next + 1]));
    }
    CHECK_EQ(next, 0);
    end_join(&crowd);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_stale_id_never_reads_the_component_of_the_next_owner);
    RUN(a_second_add_replaces_and_an_own_item_survives_growth);
    RUN(a_map_with_a_capacity_is_aligned_and_allocates_no_more_from_its_own_hook);
    RUN(maps_and_their_table_can_be_destroyed_in_any_order);
    RUN(typed_calls_never_take_a_float_for_a_matrix);
    RUN(a_join_visits_exactly_the_ids_that_are_in_all_of_its_maps);
    RUN(a_join_survives_adding_removing_the_current_id_and_clearing);
    RUN(a_join_of_too_many_maps_or_of_two_tables_is_refused);
    RUN(a_bad_map_desc_is_refused_by_the_name_of_its_field);
    RUN(a_map_that_is_set_up_twice_keeps_its_items);
    RUN(a_removal_ahead_of_a_join_is_named_once);
    RUN(an_inner_join_that_removes_its_current_id_disturbs_the_outer_one);
    RUN(a_join_ends_if_its_loop_destroys_the_world_and_sets_up_another);
    RUN(removals_that_leave_the_rows_ahead_alone_are_silent_and_each_id_is_visited_once);
    return check_end();
}
