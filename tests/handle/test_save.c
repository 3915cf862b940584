/* Saving and loading. */
#include "rig.h"
#include "save_v1.h"

#include <stdlib.h>

/* Words of save_v1. */
enum { VERSION = 1, SLOTS = 24, USED, LIVE, PENDING, FIRST_LIVE, FIRST_FREE, FIRST_PENDING = 48 };
#define SPENT(slot) (30 + 3 * (slot))
#define GENERATION(slot) (SPENT(slot) + 1)
#define NEXT(slot) (SPENT(slot) + 2)
#define END UINT32_MAX

static uint64_t v1_id(unsigned slot, unsigned generation)
{
    return 5 << 6 | generation << 4 | slot;
}

/* Loads from a block of exactly that size, so that a sanitizer sees any read past it. */
static void check_refused(Rig *rig, const void *bytes, size_t size, const char *message)
{
    Save before = save_of(&rig->table);
    size_t calls = rig->memory.calls;
    void *copy = malloc(size + !size);
    CHECK(copy && !handle_table_load(&rig->table, memcpy(copy, bytes, size), size));
    CHECK_LOGGED(rig, message);
    Save after = save_of(&rig->table);
    CHECK(rig->memory.calls == calls && after.size == before.size);
    CHECK(memcmp(before.bytes, after.bytes, after.size) == 0);
    free(copy);
    free(before.bytes);
    free(after.bytes);
}

TEST(the_version_1_fixture_loads_and_saves_as_the_same_bytes)
{
    Rig rig;
    rig_prepare_v1(&rig);
    HandleTable *table = rig_open(&rig);
    CHECK(handle_table_load(table, save_v1, sizeof save_v1));
    HandleId oak = handle_id(v1_id(3, 2)), elm = handle_id(v1_id(1, 1));
    CHECK(handle_table_valid(table, oak) && memcmp(handle_table_get(table, oak), "oak", 3) == 0);
    CHECK(handle_table_pending(table, elm) && memcmp(handle_table_get(table, elm), "elm", 3) == 0);
    CHECK(memcmp(handle_table_column(table, 0), "1234", 4) == 0);
    HandleTableStats stats = handle_table_stats(table);
    CHECK(stats.count == 2 && stats.peak == 4 && stats.capacity == 6 && stats.retired == 1);

    unsigned char bytes[sizeof save_v1] = {0};
    CHECK_EQ(handle_table_save(table, bytes, sizeof bytes - 1), sizeof bytes);
    CHECK_EQ(bytes[0], 0);
    CHECK_EQ(handle_table_save(table, bytes, sizeof bytes), sizeof bytes);
    CHECK(memcmp(bytes, save_v1, sizeof bytes) == 0);

    CHECK_EQ(handle_table_flush(table), 1);
    const uint64_t next[] = {v1_id(1, 3), v1_id(4, 2), v1_id(2, 2), v1_id(5, 3), v1_id(6, 1)};
    for (size_t i = 0; i < COUNT_OF(next); i++)
        CHECK_EQ(handle_table_add(table, NULL).bits, next[i]);
    rig_close(&rig);
}

TEST(every_truncation_and_every_flipped_bit_is_refused_and_changes_nothing)
{
    Rig rig;
    unsigned char bytes[sizeof save_v1 + 1] = {0};
    rig_prepare_v1(&rig);
    rig.desc.capacity = 1;
    CHECK(handle_table_add(rig_open(&rig), "ash").bits);
    memcpy(bytes, save_v1, sizeof save_v1);
    for (size_t size = 0; size < sizeof save_v1; size++)
        check_refused(&rig, bytes, size, "truncated");
    check_refused(&rig, bytes, sizeof bytes,
                  "cannot load: the save is too long: 211 bytes, not 210");
    for (size_t bit = 0; bit < sizeof save_v1 * 8; bit++) {
        size_t word = bit / 32;
        bytes[bit / 8] ^= (unsigned char)(1 << bit % 8);
        check_refused(&rig, bytes, sizeof save_v1,
                      word == 0         ? "this is no saved table"
                      : word == VERSION ? "the save has format version"
                      : word > PENDING  ? "damaged: its checksum is wrong"
                                        : "cannot load: the save is ");
        bytes[bit / 8] = save_v1[bit / 8];
    }
    check_refused(&rig, "HNDL\2\0\0\0", 8, "the save has format version 2, not 1");
    CHECK(!handle_table_load(&rig.table, NULL, 200));
    CHECK_LOGGED(&rig, "this is no saved table");
    rig_close(&rig);
}

TEST(a_save_with_a_right_checksum_and_impossible_slots_is_refused)
{
    /* Pairs of a word and its new value. A second pair of zeroes is none. */
    const uint32_t changes[][4] = {{USED, 7},
                                   {USED, 6},
                                   {USED, 4},
                                   {FIRST_LIVE, 1},
                                   {FIRST_LIVE, 4},
                                   {FIRST_LIVE, END},
                                   {FIRST_FREE, 2},
                                   {FIRST_FREE, 0, NEXT(0), 2},
                                   {FIRST_FREE, 5, NEXT(5), 2},
                                   {FIRST_FREE, 1, NEXT(1), 2},
                                   {FIRST_FREE, 3},
                                   {NEXT(3), 3},
                                   {NEXT(1), 3},
                                   {NEXT(4), 4},
                                   {NEXT(2), 4},
                                   {NEXT(3), 1000},
                                   {SPENT(5), 4},
                                   {SPENT(3), 1},
                                   {GENERATION(1), 0},
                                   {GENERATION(5), 1},
                                   {GENERATION(0), 3, NEXT(1), 0},
                                   {FIRST_PENDING, 2},
                                   {FIRST_PENDING, 6},
                                   {FIRST_PENDING, END},
                                   {USED, 7, NEXT(2), 5}};
    Rig rig;
    rig_prepare_v1(&rig);
    rig_open(&rig);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        unsigned char bytes[sizeof save_v1];
        memcpy(bytes, save_v1, sizeof bytes);
        for (size_t j = 0; j < 4 && changes[i][j]; j += 2)
            put_word(bytes + (size_t)changes[i][j] * 4, changes[i][j + 1]);
        fix_checksum(bytes, sizeof bytes);
        check_refused(&rig, bytes, sizeof bytes, "damaged: its slots make no table");
    }
    rig_close(&rig);
}

TEST(a_save_that_claims_more_than_it_holds_allocates_nothing)
{
    Rig rig;
    rig_prepare_v1(&rig);
    rig_open(&rig);
    unsigned char bytes[sizeof save_v1];
    memcpy(bytes, save_v1, sizeof bytes);
    for (size_t word = PENDING; word >= 7; word--) { /* each count, and then each size as well */
        put_word(bytes + word * 4, UINT32_MAX);
        fix_checksum(bytes, sizeof bytes);
        check_refused(&rig, bytes, sizeof bytes, "truncated");
    }
    rig_close(&rig);
}

TEST(a_save_from_another_kind_of_table_is_refused_by_the_field_that_differs)
{
    const char *messages[] = {"index_bits is 4 in the save, 5 here",
                              "generation_bits is 2 in the save, 3 here",
                              "tag_bits is 3 in the save, 4 here",
                              "tag is 5 in the save, 6 here",
                              "wrap is 0 in the save, 1 here",
                              "item_size is 3 in the save, 4 here",
                              "columns[0].size is 2 in the save, 3 here",
                              "columns[15].size is 0 in the save, 1 here",
                              "the save has 6 slots, and max_capacity is 5"};
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        Rig rig;
        rig_prepare_v1(&rig);
        rig.desc.index_bits += i == 0;
        rig.desc.generation_bits += i == 1;
        rig.desc.tag_bits += i == 2;
        rig.desc.tag += i == 3;
        rig.desc.wrap = i == 4;
        rig.desc.item_size += i == 5;
        rig.desc.columns[0].size += i == 6;
        rig.desc.columns[15].size += i == 7;
        rig.desc.max_capacity = i == 8 ? 5 : 0;
        rig_open(&rig);
        check_refused(&rig, save_v1, sizeof save_v1, messages[i]);
        rig_close(&rig);
    }
}

TEST(a_table_in_a_buffer_loads_without_allocating_from_any_address)
{
    static char buffer[32768];
    unsigned char odd[sizeof save_v1 + 1];
    Rig rig;
    rig_prepare_v1(&rig);
    rig.desc.buffer = buffer;
    rig.desc.buffer_size = sizeof buffer;
    rig.desc.capacity = 6;
    rig.desc.debug = true;
    HandleTable *table = rig_open(&rig);
    CHECK(handle_table_load_at(table, memcpy(odd + 1, save_v1, sizeof save_v1), sizeof save_v1,
                               "menu.c", 7));
    char text[100];
    CHECK_HAS(handle_table_explain(table, handle_id(v1_id(3, 2)), text, sizeof text),
              "is live, added at menu.c(7)");
    CHECK_EQ(rig.memory.calls, 0);
    rig_close(&rig);
}

TEST(going_back_to_a_save_again_and_again_never_issues_an_id_twice)
{
    Rig rig;
    rig_narrow(&rig, 4, 4);
    HandleTable *table = rig_open(&rig);
    bool issued[256] = {false};
    HandleId hero = add_value(table, 1);
    issued[hero.bits] = true;
    Save save = save_of(table);
    for (int i = 1; i < 16 * 15; i++) {
        HandleId id = i % 2 ? handle_table_reissue(table, hero) : handle_id(0);
        if (!id.bits) CHECK(handle_table_remove(table, hero));
        if (!id.bits) id = add_value(table, 2);
        CHECK(!issued[id.bits]);
        issued[id.bits] = true;
        CHECK(handle_table_load(table, save.bytes, save.size));
        CHECK(value_of(table, hero) == 1 && !handle_table_valid(table, id));
    }
    CHECK_EQ(handle_table_add(table, NULL).bits, 0);
    free(save.bytes);
    rig_close(&rig);
}

TEST(a_wrapping_table_never_reissues_an_id_as_itself_after_a_load)
{
    Rig rig;
    rig_narrow(&rig, 4, 2);
    rig.desc.wrap = true;
    HandleTable *table = rig_open(&rig);
    HandleId id = add_value(table, 1);
    Save save = save_of(table);
    CHECK(handle_table_reissue(table, handle_table_reissue(table, id)).bits);
    CHECK(handle_table_load(table, save.bytes, save.size));
    CHECK(handle_table_reissue(table, id).bits && !handle_table_valid(table, id));
    free(save.bytes);
    rig_close(&rig);
}

static void sum_removed(void *user, HandleTable *table, HandleId id)
{
    *(uint64_t *)user += value_of(table, id);
}

TEST(a_load_removes_the_ids_that_it_lacks_and_leaves_the_others_their_components)
{
    Rig rig;
    HandleMap map;
    uint64_t removed = 0;
    rig_prepare(&rig);
    rig.desc.on_remove = sum_removed;
    rig.desc.on_remove_user = &removed;
    HandleTable *table = rig_open(&rig);
    rig_map(&rig, &map, 1);
    HandleId stays = add_value(table, 1), returns = add_value(table, 10);
    Save save = save_of(table);
    CHECK(handle_map_add(&map, stays, "s") && handle_map_add(&map, returns, "r"));
    CHECK(handle_table_remove(table, returns) && handle_table_remove_later(table, stays));
    CHECK(handle_map_add(&map, add_value(table, 100), "g"));

    CHECK(handle_table_load(table, save.bytes, save.size));
    CHECK(removed == 110 && value_of(table, returns) == 10 && !handle_table_pending(table, stays));
    CHECK(handle_map_count(&map) == 1 && *(char *)handle_map_get(&map, stays) == 's');
    free(save.bytes);
    handle_map_destroy(&map);
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(the_version_1_fixture_loads_and_saves_as_the_same_bytes);
    RUN(every_truncation_and_every_flipped_bit_is_refused_and_changes_nothing);
    RUN(a_save_with_a_right_checksum_and_impossible_slots_is_refused);
    RUN(a_save_that_claims_more_than_it_holds_allocates_nothing);
    RUN(a_save_from_another_kind_of_table_is_refused_by_the_field_that_differs);
    RUN(a_table_in_a_buffer_loads_without_allocating_from_any_address);
    RUN(going_back_to_a_save_again_and_again_never_issues_an_id_twice);
    RUN(a_wrapping_table_never_reissues_an_id_as_itself_after_a_load);
    RUN(a_load_removes_the_ids_that_it_lacks_and_leaves_the_others_their_components);
    return check_end();
}
