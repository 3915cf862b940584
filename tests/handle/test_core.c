/* The core: adding, getting, removing, clearing and walking. It also runs in a minimal build. */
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

TEST(a_worn_slot_is_retired_and_its_old_id_stays_stale)
{
    Rig rig;
    rig_narrow(&rig, 24, 8);
    HandleTable *table = rig_open(&rig);
    HandleId stale = add_value(table, 0);
    CHECK(handle_table_remove(table, stale));
    for (size_t i = 1; i <= 1000; i++) {
        HandleId id = add_value(table, i);
        CHECK(id.bits <= UINT32_MAX && !handle_table_valid(table, stale));
        CHECK_EQ(handle_table_index(table, id), i / 255);
        CHECK(handle_table_remove(table, id));
        CHECK_EQ(handle_table_stats(table).retired, (i + 1) / 255);
    }
    CHECK_EQ(handle_table_stats(table).peak, 1);
    rig_close(&rig);
}

TEST(an_id_is_index_generation_and_tag_and_by_default_survives_a_double)
{
    Rig rig;
    rig_prepare(&rig);
    rig.desc.tag = 15;
    HandleTable *table = rig_open(&rig);
    add_value(table, 0);
    HandleId id = add_value(table, 1);
    CHECK_EQ(id.bits, (uint64_t)15 << 49 | 1 << 25 | 1);
    volatile double number = (double)id.bits;
    CHECK_EQ(value_of(table, handle_id((uint64_t)number)), 1);
    rig_close(&rig);

    rig_prepare(&rig);
    rig.desc.tag_bits = 8;
    rig.desc.tag = 255;
    CHECK_EQ(add_value(rig_open(&rig), 0).bits, (uint64_t)255 << 45 | 1 << 25);
    rig_close(&rig);
}

TEST(a_table_cleared_every_frame_retires_its_slots_too)
{
    Rig rig;
    rig_narrow(&rig, 20, 2);
    HandleTable *table = rig_open(&rig);
    /* Were retired slots passed again after each clear, this would take ten billion steps. */
    for (size_t frame = 0; frame < 300000; frame++) {
        HandleId id = add_value(table, frame);
        CHECK_EQ(id.bits, (frame % 3 + 1) << 20 | frame / 3);
        handle_table_clear(table);
    }
    CHECK_EQ(handle_table_stats(table).retired, 100000);
    rig_close(&rig);
}

TEST(a_refused_id_is_named_with_its_cause_but_the_null_id_is_not)
{
    Rig rig;
    rig_prepare(&rig);
    rig.desc.tag = 1;
    HandleTable *table = rig_open(&rig);
    HandleId id = add_value(table, 1);
    CHECK(!handle_table_remove(table, handle_id(0)) && rig.log.lines == 0);
    CHECK(!handle_table_remove(table, handle_id(id.bits + ((uint64_t)1 << 49))));
    CHECK_LOGGED(&rig, "is another table's");
    CHECK(!handle_table_remove(table, handle_id(id.bits + 1)));
    CHECK_LOGGED(&rig, "was never issued");
    CHECK(!handle_table_remove_at(table, handle_id(UINT64_MAX), "ai.c", 4));
    CHECK_LOGGED(&rig, "ai.c(4): table \"things\": cannot remove: id 0xffffffffffffffff");
    CHECK_EQ(value_of(table, id), 1);
    rig_close(&rig);
}

/* Random adds, removals and clears, until no id is left to issue. */
static void issue_all(unsigned index_bits, unsigned generation_bits)
{
    Rig rig;
    rig_narrow(&rig, index_bits, generation_bits);
    HandleTable *table = rig_open(&rig);
    bool issued[256] = {false}, live[256] = {false};
    size_t slots = (size_t)1 << index_bits, values = slots << generation_bits, total = 0;
    while (handle_table_stats(table).retired < slots) {
        HandleId id = handle_id(random_below(values));
        size_t step = random_below(40), count = 0;
        if (step == 0) {
            handle_table_clear(table);
            memset(live, 0, sizeof live);
        } else if (step < 6 && (id = handle_table_add(table, NULL)).bits) {
            CHECK(id.bits < values && !issued[id.bits]);
            issued[id.bits] = live[id.bits] = true;
            total++;
        } else if (live[id.bits]) {
            live[id.bits] = !handle_table_remove(table, id);
        }
        for (size_t i = 0; i < values; i++)
            CHECK(handle_table_valid(table, handle_id(i)) == live[i]);
        for (HandleTableIter it = handle_table_iter(table); handle_table_next(&it); count++)
            CHECK(live[it.id.bits]);
        CHECK_EQ(count, handle_table_count(table));
    }
    CHECK(total == values - slots && !handle_table_add(table, NULL).bits);
    rig_close(&rig);
}

TEST(no_id_is_issued_twice_and_only_live_ones_resolve)
{
    for (unsigned bits = 0; bits < 16; bits++) issue_all(bits / 4 + 1, bits % 4 + 1);
}

HANDLE_ID_TYPE(ScoreId, uint64_t);
HANDLE_TYPED_CALLS(score, ScoreId, uint64_t)
HANDLE_TYPED_CALLS(letter, ScoreId, char)

TEST(typed_calls_work_and_refuse_another_type)
{
    Rig rig;
    rig_prepare(&rig);
    HandleTable *table = rig_open(&rig);
    uint64_t nine = 9;
    ScoreId id = score_add(table, &nine);
    CHECK(*score_get(table, id) == 9 && score_remove(table, id) && !score_get(table, id));
    CHECK_EQ(letter_add(table, NULL).bits, 0);
    CHECK_LOGGED(&rig, "has 1 bytes, but desc.item_size is 8");
    rig_close(&rig);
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
    RUN(adding_a_copy_of_an_own_item_is_safe_across_growth);
    RUN(items_of_any_size_and_alignment_keep_their_bytes);
    RUN(a_reused_slot_gets_exactly_the_item_from_a_variable);
    RUN(a_walk_skips_what_is_removed_ahead_of_it);
    RUN(a_worn_slot_is_retired_and_its_old_id_stays_stale);
    RUN(an_id_is_index_generation_and_tag_and_by_default_survives_a_double);
    RUN(a_table_cleared_every_frame_retires_its_slots_too);
    RUN(a_refused_id_is_named_with_its_cause_but_the_null_id_is_not);
    RUN(no_id_is_issued_twice_and_only_live_ones_resolve);
    RUN(typed_calls_work_and_refuse_another_type);
    return check_end();
}
