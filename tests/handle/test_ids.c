/* The promise: no id is issued twice, and nothing but a live id resolves. */
#include "rig.h"

typedef enum Fate { UNISSUED, LIVE, STALE } Fate;

static void note_issued(Fate *fates, HandleId id, size_t *issued)
{
    if (id.bits == 0) return;
    CHECK(id.bits < 256 && fates[id.bits] == UNISSUED);
    fates[id.bits] = LIVE;
    ++*issued;
}

static void use_up(unsigned index_bits, unsigned generation_bits, bool columns)
{
    Rig rig;
    rig_narrow(&rig, index_bits, generation_bits);
    rig.desc.columns[0].size = columns;
    HandleTable *table = rig_open(&rig);
    Fate fates[256] = {UNISSUED};
    size_t slots = (size_t)1 << index_bits, values = slots << generation_bits, issued = 0;
    while (handle_table_stats(table).retired < slots) {
        HandleId id = handle_id(random_below(values));
        size_t step = random_below(40);
        if (step == 0) {
            handle_table_clear(table);
            for (size_t i = 0; i < values; i++) fates[i] = fates[i] == LIVE ? STALE : fates[i];
        } else if (step < 6) {
            note_issued(fates, handle_table_add(table, NULL), &issued);
        } else if (fates[id.bits] == LIVE && step < 16) {
            HandleId fresh = handle_table_reissue(table, id);
            if (fresh.bits) fates[id.bits] = STALE;
            note_issued(fates, fresh, &issued);
        } else if (fates[id.bits] == LIVE) {
            CHECK(handle_table_remove(table, id));
            fates[id.bits] = STALE;
        }
        const HandleStatus statuses[] = {HANDLE_STATUS_NEVER_ISSUED, HANDLE_STATUS_LIVE,
                                         HANDLE_STATUS_STALE};
        for (size_t i = 1; i < values; i++)
            CHECK(handle_table_status(table, handle_id(i)) == statuses[fates[i]]);
    }
    CHECK_EQ(issued, values - slots);
    CHECK_EQ(handle_table_add(table, NULL).bits, 0);
    handle_table_clear(table);
    CHECK_EQ(handle_table_add(table, NULL).bits, 0);
    rig_close(&rig);
}

TEST(a_narrow_table_issues_every_id_once_and_none_comes_back)
{
    for (unsigned index_bits = 1; index_bits <= 4; index_bits++)
        for (unsigned generation_bits = 1; generation_bits <= 4; generation_bits++)
            use_up(index_bits, generation_bits, random_below(3) == 0);
}

TEST(a_live_id_with_any_one_bit_changed_resolves_only_if_that_is_live_too)
{
    const unsigned layouts[][3] = {{0, 0, 0}, {20, 12, 0}, {32, 32, 0}, {8, 50, 6}, {16, 16, 32}};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        Rig rig;
        rig_narrow(&rig, layouts[i][0], layouts[i][1]);
        rig.desc.tag_bits = layouts[i][2];
        rig.desc.tag = layouts[i][2] ? 37 : 0;
        HandleTable *table = rig_open(&rig);
        HandleId id = add_value(table, 0), neighbour = add_value(table, 1);
        CHECK(handle_table_remove(table, add_value(table, 2)));
        CHECK_EQ(id.bits ^ 1, neighbour.bits);
        for (int bit = 1; bit < 64; bit++) {
            HandleId changed = handle_id(id.bits ^ (uint64_t)1 << bit);
            CHECK(!handle_table_get(table, changed));
            CHECK_EQ(handle_table_status(table, changed) == HANDLE_STATUS_STALE, bit == 1);
        }
        rig_close(&rig);
    }
}

TEST(a_wrapping_table_never_fills_up_and_repeats_as_the_manual_says)
{
    Rig rig;
    rig_narrow(&rig, 1, 3);
    rig.desc.wrap = true;
    HandleTable *table = rig_open(&rig);
    HandleId first = add_value(table, 0), id = first;
    for (size_t reuses = 1; reuses <= 100; reuses++) {
        HandleId old = id;
        if (reuses % 3 == 0) handle_table_clear(table);
        if (reuses % 3 == 1) CHECK(handle_table_remove(table, id));
        id = reuses % 3 == 2 ? handle_table_reissue(table, id) : add_value(table, 0);
        CHECK_EQ(handle_table_status(table, old), HANDLE_STATUS_STALE);
        CHECK_EQ(handle_table_valid(table, first), reuses % 7 == 0);
    }
    CHECK_EQ(handle_table_status(table, handle_id(first.bits + 1)), HANDLE_STATUS_NEVER_ISSUED);
    CHECK_EQ(handle_table_stats(table).retired, 0);
    rig_close(&rig);
}

TEST(reissuing_keeps_item_row_and_components_in_place_until_the_last_generation)
{
    Rig rig;
    HandleMap map;
    rig_narrow(&rig, 8, 2);
    rig.desc.columns[0].size = 4;
    HandleTable *table = rig_open(&rig);
    rig_map(&rig, &map, 4);
    HandleId id = add_value(table, 5);
    add_value(table, 6);
    void *item = handle_table_get(table, id), *cell = handle_table_cell(table, id, 0);
    void *part = handle_map_add(&map, id, NULL);
    for (int i = 0; i < 2; i++) {
        HandleId old = id;
        id = handle_table_reissue(table, old);
        CHECK(!handle_table_valid(table, old) && !handle_map_get(&map, old));
        CHECK(handle_table_get(table, id) == item && handle_table_cell(table, id, 0) == cell);
        CHECK(handle_map_get(&map, id) == part && handle_table_id_at(table, 0).bits == id.bits);
    }
    CHECK_EQ(handle_table_reissue(table, id).bits, 0);
    CHECK_EQ(value_of(table, id), 5);
    handle_map_destroy(&map);
    rig_close(&rig);
}

HANDLE_ID_TYPE(ShortId, uint32_t);
HANDLE_ID_TYPE(LongId, uint64_t);
HANDLE_TYPED_CALLS(count, ShortId, uint64_t)
HANDLE_TYPED_CALLS(total, LongId, uint64_t)
HANDLE_TYPED_CALLS(letter, LongId, char)

TEST(typed_calls_refuse_a_table_of_other_items_or_wider_ids)
{
    Rig rig;
    rig_narrow(&rig, 20, 13);
    HandleTable *table = rig_open(&rig);
    uint64_t value = 9;
    CHECK_EQ(count_add(table, &value).bits, 0);
    CHECK_LOGGED(&rig, "the id's type has 32 bits, but ids need 33");
    CHECK_EQ(letter_add(table, NULL).bits, 0);
    CHECK_LOGGED(&rig, "has 1 bytes, but desc.item_size is 8");
    CHECK_EQ(*total_get(table, total_add(table, &value)), 9);
    rig_close(&rig);

    rig_narrow(&rig, 20, 12);
    table = rig_open(&rig);
    ShortId id = count_add(table, &value);
    CHECK(sizeof id == 4 && count_remove_later(table, id) && *count_get(table, id) == 9);
    CHECK(count_remove(table, id) && !count_get(table, id));
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_narrow_table_issues_every_id_once_and_none_comes_back);
    RUN(a_live_id_with_any_one_bit_changed_resolves_only_if_that_is_live_too);
    RUN(a_wrapping_table_never_fills_up_and_repeats_as_the_manual_says);
    RUN(reissuing_keeps_item_row_and_components_in_place_until_the_last_generation);
    RUN(typed_calls_refuse_a_table_of_other_items_or_wider_ids);
    return check_end();
}
