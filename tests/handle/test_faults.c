/* Each allocation of a workload fails in turn. */
#include "rig.h"

#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 150 };

/* Makes a call. If that fails, memory must have run out and nothing may have changed; the call must
   then work. */
#define INSIST(rig, succeeded)                                                                  \
    do {                                                                                        \
        size_t failures = (rig)->memory.failures, count = handle_table_count(&(rig)->table);    \
        if (succeeded) break;                                                                   \
        CHECK_EQ((rig)->memory.failures, failures + 1);                                         \
        CHECK(handle_table_count(&(rig)->table) == count && handle_table_check(&(rig)->table)); \
        CHECK(succeeded);                                                                       \
    } while (0)

static void prepare(Rig *rig, bool debug, size_t fail_at)
{
    rig_prepare(rig);
    rig->desc.capacity = 2;
    rig->desc.columns[0].size = 4;
    rig->desc.debug = debug;
    rig->memory.fail_at = fail_at;
}

/* Returns whether an allocation failed. */
static bool work(bool debug, size_t fail_at, Save big)
{
    Rig rig;
    HandleMap map;
    HandleMapDesc desc = {0};
    HandleTable *table = desc.table = &rig.table;
    desc.item_size = sizeof(uint64_t);
    desc.capacity = 2;
    prepare(&rig, debug, fail_at);
    INSIST(&rig, handle_table_init(table, &rig.desc));
    INSIST(&rig, handle_map_init(&map, &desc));

    HandleId ids[COUNT];
    for (uint64_t i = 0; i < COUNT; i++) {
        INSIST(&rig, (ids[i] = handle_table_add(table, &i)).bits);
        INSIST(&rig, handle_map_add(&map, ids[i], &i));
        if (i % 16 == 1) INSIST(&rig, handle_table_hold(table, ids[i], holder_id(table, ids[0])));
    }
    INSIST(&rig, handle_table_load(table, big.bytes, big.size));
    CHECK(handle_table_count(table) == 4 * COUNT && handle_map_count(&map) == COUNT);
    for (size_t i = 0; i < COUNT; i++)
        CHECK(value_of(table, ids[i]) == i && *(uint64_t *)handle_map_get(&map, ids[i]) == i);
    handle_map_destroy(&map);
    rig_close(&rig);
    return rig.memory.failures > 0;
}

TEST(a_failed_allocation_is_silent_loses_nothing_and_can_be_tried_again)
{
    Rig source;
    prepare(&source, false, 0);
    HandleTable *table = rig_open(&source);
    for (uint64_t i = 0; i < 4 * COUNT; i++) add_value(table, i);
    Save big = save_of(table);
    size_t failed = 0;
    for (int debug = 0; debug < 2; debug++)
        for (size_t fail_at = 1; work(debug, fail_at, big); fail_at++) failed++;
    printf("failed %u allocations in turn\n", (unsigned)failed);
    CHECK(failed >= 40);
    free(big.bytes);
    rig_close(&source);
}

/* The same for a stable table that takes in a whole world, by saves or by a snapshot. */
static bool take_in(int kind, size_t fail_at, const Save *saves)
{
    Rig rig;
    HandleMap map;
    HandleTable *table = &rig.table;
    prepare(&rig, kind & 1, fail_at);
    rig.desc.stable = true;
    INSIST(&rig, handle_table_init(table, &rig.desc));
    rig_map(&rig, &map, sizeof(uint64_t));
    for (uint64_t i = 0; i < 20; i++) INSIST(&rig, handle_table_add(table, &i).bits);
    if (kind & 2) {
        INSIST(&rig, handle_table_load(table, saves[0].bytes, saves[0].size));
        INSIST(&rig, handle_map_load(&map, saves[1].bytes, saves[1].size));
    } else {
        INSIST(&rig, handle_table_restore(table, saves[2].bytes, saves[2].size));
    }
    Save got = snapshot_of(table);
    CHECK(same_bytes(got, saves[2]));
    free(got.bytes);
    handle_map_destroy(&map);
    rig_close(&rig);
    return rig.memory.failures > 0;
}

TEST(so_can_one_in_a_stable_tables_growth_a_maps_load_or_a_restore)
{
    Rig source;
    HandleMap map;
    prepare(&source, false, 0);
    HandleTable *table = rig_open(&source);
    rig_map(&source, &map, sizeof(uint64_t));
    for (uint64_t i = 0; i < COUNT; i++) CHECK(handle_map_add(&map, add_value(table, i), &i));
    Save saves[3];
    saves[0] = save_of(table);
    saves[1] = map_save_of(&map);
    saves[2] = snapshot_of(table);
    size_t failed = 0;
    for (int kind = 0; kind < 4; kind++)
        for (size_t fail_at = 1; take_in(kind, fail_at, saves); fail_at++) failed++;
    printf("failed %u more allocations in turn\n", (unsigned)failed);
    CHECK(failed >= 40);
    for (size_t i = 0; i < COUNT_OF(saves); i++) free(saves[i].bytes);
    handle_map_destroy(&map);
    rig_close(&source);
}

TEST(a_steady_state_allocates_nothing)
{
    Rig rig;
    HandleMap map;
    prepare(&rig, true, 0);
    HandleTable *table = rig_open(&rig);
    rig_map(&rig, &map, 4);
    size_t calls = 0;
    for (int frame = 0; frame < 50; frame++) {
        for (int i = 0; i < COUNT; i++) {
            HandleId id = add_value(table, 0);
            CHECK(handle_map_add(&map, id, NULL) && handle_table_remove_later(table, id));
            CHECK(handle_table_hold(table, id, holder_id(table, id)));
        }
        if (frame % 2) handle_table_clear(table);
        else CHECK_EQ(handle_table_flush(table), COUNT);
        if (frame == 0) calls = rig.memory.calls;
    }
    CHECK_EQ(rig.memory.calls, calls);
    handle_map_destroy(&map);
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_failed_allocation_is_silent_loses_nothing_and_can_be_tried_again);
    RUN(so_can_one_in_a_stable_tables_growth_a_maps_load_or_a_restore);
    RUN(a_steady_state_allocates_nothing);
    return check_end();
}
