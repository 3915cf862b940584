/* Adding, getting, removing, clearing and walking. */
#include "rig.h"

TEST(an_id_gives_its_item_until_it_is_removed)
{
    Rig rig;
    rig_prepare(&rig);
    HandleTable *table = rig_open(&rig);
    HandleId first = add_value(table, 10), second = add_value(table, 20);
    CHECK(handle_table_remove(table, first));
    HandleId third = handle_table_add(table, NULL);
    CHECK_EQ(handle_table_index(table, third), 0);
    CHECK(!handle_table_get(table, first) && !handle_table_valid(table, first));
    CHECK_EQ(value_of(table, second), 20);
    CHECK_EQ(value_of(table, third), 0);
    CHECK_EQ(handle_table_count(table), 2);
    rig_close(&rig);
}

TEST(an_item_is_copied_from_the_start_of_a_larger_variable)
{
    Rig rig;
    rig_prepare(&rig);
    HandleTable *table = rig_open(&rig);
    HandleId first = add_value(table, 1), second = add_value(table, 2);
    uint64_t values[3] = {7, 8, 9};
    CHECK(handle_table_remove(table, first));
    CHECK_EQ(value_of(table, handle_table_add(table, values)), 7);
    CHECK_EQ(value_of(table, second), 2);
    rig_close(&rig);
}

/* Only an optimising compiler can see this mistake. */
#if defined(__GNUC__) && defined(__OPTIMIZE__)
__attribute__((flatten)) TEST(a_variable_smaller_than_the_item_is_refused)
{
    Rig rig;
    rig_prepare(&rig);
    uint32_t half = 5;
    CHECK_EQ(handle_table_add(rig_open(&rig), &half).bits, 0);
    CHECK_LOGGED(&rig, "cannot add: the item has 4 bytes, not 8");
    rig_close(&rig);
}
#endif

TEST(a_second_remove_is_reported_and_spares_the_next_owner)
{
    Rig rig;
    rig_prepare(&rig);
    HandleTable *table = rig_open(&rig);
    HandleId old = add_value(table, 1);
    CHECK(handle_table_remove(table, old));
    HandleId next = add_value(table, 2);
    CHECK(!handle_table_remove(table, old));
    CHECK_STR(rig.log.text,
              "table \"things\": cannot remove: id 0x2000000 (slot 0, generation 1) is stale\n");
    test_log_clear(&rig.log);
    CHECK_EQ(value_of(table, next), 2);
    rig_close(&rig);
}

TEST(old_ids_do_not_reach_items_added_after_a_clear)
{
    Rig rig;
    rig_prepare(&rig);
    HandleTable *table = rig_open(&rig);
    HandleId old[8];
    for (size_t i = 0; i < 8; i++) old[i] = add_value(table, i);
    handle_table_clear(table);
    CHECK_EQ(handle_table_count(table), 0);
    for (size_t i = 0; i < 8; i++) {
        HandleId fresh = add_value(table, i);
        for (size_t j = 0; j < 8; j++)
            CHECK(!handle_table_valid(table, old[j]) && old[j].bits != fresh.bits);
    }
    CHECK_EQ(rig.memory.calls, 1);
    rig_close(&rig);
}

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

TEST(adding_a_copy_of_an_own_item_is_safe_across_growth)
{
    Rig rig;
    rig_prepare(&rig);
    HandleTable *table = rig_open(&rig);
    HandleId id = add_value(table, 77);
    for (int i = 0; i < 1000; i++) id = handle_table_add(table, handle_table_get(table, id));
    CHECK_EQ(value_of(table, id), 77);
    CHECK_EQ(rig.memory.calls, 7);
    rig_close(&rig);
}

TEST(items_of_any_size_and_alignment_keep_their_bytes)
{
    unsigned char bytes[72];
    for (size_t size = 0; size <= sizeof bytes; size++) {
        for (size_t align = 0; align <= 256; align = align ? align * 2 : 1) {
            Rig rig;
            rig_prepare(&rig);
            rig.desc.item_size = size;
            rig.desc.item_align = align;
            if (size % 2) rig.desc.alloc = NULL;
            HandleTable *table = rig_open(&rig);
            HandleId ids[20];
            for (int i = 0; i < 20; i++)
                ids[i] = handle_table_add(table, memset(bytes, i + 1, sizeof bytes));
            for (int i = 0; i < 20; i++) {
                void *item = handle_table_get(table, ids[i]);
                size_t wanted = align ? align : size == 0 || size % 16 ? 8 : 16;
                CHECK(item && (uintptr_t)item % wanted == 0);
                CHECK(memcmp(item, memset(bytes, i + 1, size), size) == 0);
            }
            rig_close(&rig);
        }
    }
}

/* The compiler sees this variable's size, which opens a path of its own in an optimised build. */
#define CHECK_COPIED(variable_size, table_size)                                                 \
    do {                                                                                        \
        unsigned char bytes[variable_size];                                                     \
        Rig rig;                                                                                \
        rig_prepare(&rig);                                                                      \
        rig.desc.item_size = table_size;                                                        \
        HandleTable *table = rig_open(&rig);                                                    \
        HandleId id = handle_table_add(table, NULL), neighbour = handle_table_add(table, NULL); \
        CHECK(handle_table_remove(table, id));                                                  \
        for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (unsigned char)(i + 1);            \
        id = handle_table_add(table, bytes);                                                    \
        CHECK(handle_table_valid(table, neighbour));                                            \
        CHECK(memcmp(handle_table_get(table, id), bytes, table_size) == 0);                     \
        rig_close(&rig);                                                                        \
    } while (0)

TEST(a_reused_slot_gets_exactly_the_item_from_a_variable)
{
    CHECK_COPIED(6, 6);
    CHECK_COPIED(12, 12);
    CHECK_COPIED(64, 64);
    CHECK_COPIED(72, 72);
    CHECK_COPIED(32, 8);
}

TEST(a_walk_skips_what_is_removed_ahead_of_it)
{
    Rig rig;
    rig_prepare(&rig);
    HandleTable *table = rig_open(&rig);
    HandleId ids[40];
    for (size_t i = 0; i < 40; i++) ids[i] = add_value(table, i);
    HandleTableIter it = handle_table_iter(table);
    for (size_t i = 0; i < 40; i += 2) {
        CHECK(handle_table_next(&it) == handle_table_get(table, ids[i]));
        CHECK_EQ(it.id.bits, ids[i].bits);
        CHECK(handle_table_remove(table, ids[i + 1]));
    }
    CHECK(!handle_table_next(&it) && it.id.bits == 0);
    rig_close(&rig);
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

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(an_id_gives_its_item_until_it_is_removed);
    RUN(an_item_is_copied_from_the_start_of_a_larger_variable);
#if defined(__GNUC__) && defined(__OPTIMIZE__)
    RUN(a_variable_smaller_than_the_item_is_refused);
#endif
    RUN(a_second_remove_is_reported_and_spares_the_next_owner);
    RUN(old_ids_do_not_reach_items_added_after_a_clear);
    RUN(a_clear_writes_to_no_slot);
    RUN(emptying_after_scattered_removals_takes_each_survivor_once);
    RUN(the_null_and_the_all_ones_id_are_refused_by_every_call);
    RUN(adding_a_copy_of_an_own_item_is_safe_across_growth);
    RUN(items_of_any_size_and_alignment_keep_their_bytes);
    RUN(a_reused_slot_gets_exactly_the_item_from_a_variable);
    RUN(a_walk_skips_what_is_removed_ahead_of_it);
    RUN(columns_are_packed_aligned_and_zeroed);
    RUN(a_zeroed_or_destroyed_table_is_empty_and_harmless);
    return check_end();
}
