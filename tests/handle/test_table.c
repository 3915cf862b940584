/* A table with columns, maps and callbacks. test_core.c has the table alone. */
#include "rig.h"

TEST(a_clear_writes_to_no_slot)
{
    static char buffer[8192], before[sizeof buffer];
    Rig rig;
    rig_prepare(&rig);
    rig.desc.columns[0].size = 4;
    rig.desc.buffer = buffer;
    rig.desc.buffer_size = sizeof buffer;
    HandleTable *table = rig_open(&rig);
    for (size_t i = 0; i < 100; i++) CHECK(handle_table_remove_later(table, add_value(table, i)));
    memcpy(before, buffer, sizeof buffer);
    handle_table_clear(table);
    CHECK(memcmp(before, buffer, sizeof buffer) == 0);
    rig_close(&rig);
}

static void count_removal(void *user, HandleTable *table, HandleId id)
{
    ((int *)user)[value_of(table, id)]++;
}

static void empty_after_scattered_removals(bool by_clearing, bool with_callback)
{
    int gone[10] = {0};
    Rig rig;
    rig_prepare(&rig);
    rig.desc.on_remove = with_callback ? count_removal : NULL;
    rig.desc.on_remove_user = gone;
    HandleTable *table = rig_open(&rig);
    HandleId ids[10];
    for (size_t i = 0; i < 10; i++) ids[i] = add_value(table, i);
    const size_t scattered[] = {7, 2, 4, 3};
    for (size_t i = 0; i < 4; i++) CHECK(handle_table_remove(table, ids[scattered[i]]));

    size_t visited = 0;
    for (HandleTableIter it = handle_table_iter(table); handle_table_next(&it); visited++)
        if (!by_clearing) CHECK(handle_table_remove(table, it.id));
    if (by_clearing) handle_table_clear(table);
    CHECK_EQ(visited, 6);
    for (size_t i = 0; i < 10; i++)
        CHECK(!handle_table_valid(table, ids[i]) && gone[i] == (int)with_callback);

    unsigned slots = 0;
    for (size_t i = 0; i < 10; i++) slots |= 1u << handle_table_index(table, add_value(table, i));
    CHECK_EQ(slots, 1023);
    rig_close(&rig);
}

TEST(emptying_after_scattered_removals_takes_each_survivor_once)
{
    for (int way = 0; way < 4; way++) empty_after_scattered_removals(way & 1, way & 2);
}

static void check_every_call_refuses(Rig *rig, HandleMap *map, HandleId id)
{
    HandleTable *table = &rig->table;
    size_t calls = rig->memory.calls, count = handle_table_count(table);
    CHECK(!handle_table_valid(table, id) && !handle_table_get(table, id));
    CHECK(!handle_table_cell(table, id, 0) && !handle_table_pending(table, id));
    CHECK(!handle_map_get(map, id) && !handle_map_remove(map, id));
    CHECK_EQ(handle_table_index(table, id), HANDLE_NO_INDEX);
    CHECK(handle_table_status(table, id) != HANDLE_STATUS_LIVE);
    CHECK_EQ(rig->log.lines, 0);

    CHECK(!handle_table_remove(table, id) && !handle_table_remove_later(table, id));
    CHECK(!handle_table_reissue(table, id).bits && !handle_map_add(map, id, NULL));
    CHECK(!handle_table_hold(table, id, named("me")));
    CHECK_EQ(handle_table_report_holders(table, id), 0);
    CHECK_EQ(rig->log.lines, id.bits ? 6 : 0);
    test_log_clear(&rig->log);
    CHECK_EQ(handle_table_flush(table), 0);
    CHECK_EQ(rig->memory.calls, calls);
    CHECK_EQ(handle_table_count(table), count);
    CHECK_EQ(handle_map_count(map), count);
}

TEST(the_null_and_the_all_ones_id_are_refused_by_every_call)
{
    const unsigned layouts[][2] = {{0, 0}, {4, 4}, {4, 60}, {32, 32}};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        Rig rig;
        HandleMap map;
        rig_narrow(&rig, layouts[i][0], layouts[i][1]);
        rig.desc.columns[0].size = 4;
        rig.desc.max_capacity = 16;
        rig.desc.debug = true;
        HandleTable *table = rig_open(&rig);
        rig_map(&rig, &map, 4);
        for (int full = 0; full < 2; full++) {
            for (int j = 0; j < 16 * full; j++)
                CHECK(handle_map_add(&map, add_value(table, 0), NULL));
            check_every_call_refuses(&rig, &map, handle_id(0));
            check_every_call_refuses(&rig, &map, handle_id(UINT64_MAX));
        }
        handle_map_destroy(&map);
        rig_close(&rig);
    }
}

TEST(columns_are_packed_aligned_and_zeroed)
{
    Rig rig;
    rig_prepare(&rig);
    rig.desc.columns[0].size = sizeof(uint32_t);
    rig.desc.columns[15].size = 3;
    rig.desc.columns[15].align = 512;
    HandleTable *table = rig_open(&rig);
    for (uint32_t i = 1; i <= 100; i++) {
        HandleId id = add_value(table, i);
        uint32_t *cell = (uint32_t *)handle_table_cell(table, id, 0);
        CHECK(*cell == 0 && memcmp(handle_table_cell(table, id, 15), "\0\0", 3) == 0);
        *cell = i;
        memset(handle_table_cell(table, id, 15), (int)i, 3);
        if (i % 3 == 0)
            CHECK(handle_table_remove(table, handle_table_id_at(table, random_below(2))));
    }
    uint32_t *numbers = (uint32_t *)handle_table_column(table, 0);
    unsigned char *triples = (unsigned char *)handle_table_column(table, 15);
    CHECK((uintptr_t)numbers % 64 == 0 && (uintptr_t)triples % 512 == 0);
    for (size_t row = 0; row < 67; row++) {
        CHECK_EQ(value_of(table, handle_table_id_at(table, row)), numbers[row]);
        CHECK_EQ(triples[row * 3 + 2], numbers[row]);
    }
    CHECK_EQ(handle_table_id_at(table, 67).bits, 0);
    const int absent[] = {-1, 1, 14, 16};
    for (size_t i = 0; i < COUNT_OF(absent); i++) {
        CHECK(!handle_table_column(table, absent[i]));
        CHECK(!handle_table_cell(table, handle_table_id_at(table, 0), absent[i]));
    }
    rig_close(&rig);
}

TEST(a_zeroed_or_destroyed_table_is_empty_and_harmless)
{
    HandleTable table;
    CHECK(handle_table_init(&table, NULL));
    HandleId id = handle_table_add(&table, NULL);
    CHECK(handle_table_get(&table, id));
    CHECK_EQ(handle_table_id_at(&table, 0).bits, 0); /* it has no columns */
    handle_table_destroy(&table);

    HandleTableIter it = handle_table_iter(&table);
    CHECK(!handle_table_get(&table, id) && !handle_table_next(&it));
    CHECK_EQ(handle_table_status(&table, id), HANDLE_STATUS_NEVER_ISSUED);
    handle_table_clear(&table);
    CHECK_EQ(handle_table_flush(&table) + handle_table_save(&table, NULL, 0), 0);
    CHECK(handle_table_check(&table));
    handle_table_destroy(&table);
}

#define GIB ((size_t)1 << 30)

TEST(a_size_that_overflows_fails_without_asking_for_memory)
{
    Rig rig;
    rig_narrow(&rig, 32, 32);
    rig.desc.capacity = 2 * GIB;
    for (size_t i = 0; i < HANDLE_MAX_COLUMNS; i++) rig.desc.columns[i].size = GIB;
    CHECK_EQ(handle_table_buffer_size(&rig.desc), 0);
    CHECK(!handle_table_init(&rig.table, &rig.desc));
    CHECK_EQ(rig.memory.calls + handle_table_buffer_size(NULL), 0);
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_clear_writes_to_no_slot);
    RUN(emptying_after_scattered_removals_takes_each_survivor_once);
    RUN(the_null_and_the_all_ones_id_are_refused_by_every_call);
    RUN(columns_are_packed_aligned_and_zeroed);
    RUN(a_zeroed_or_destroyed_table_is_empty_and_harmless);
    RUN(a_size_that_overflows_fails_without_asking_for_memory);
    return check_end();
}
