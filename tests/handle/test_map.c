/* Components, and joins of them. */
#include "rig.h"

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
    return check_end();
}
