/* Saving and loading a map. */
#include "map_save_v1.h"
#include "rig.h"
#include "save_v1.h"

#include <stdlib.h>

/* Where things are in map_save_v1, in bytes. */
enum { VERSION = 4, ITEM_SIZE = 28, COUNT = 32, FIRST_ID = 36, SECOND_ID = 44 };
enum { ELM = 5 << 6 | 1 << 4 | 1, OAK = 5 << 6 | 2 << 4 | 3 };

/* The table of save_v1, and a map in which the oak has an item. */
static void open_v1(Rig *rig, HandleMap *map)
{
    rig_prepare_v1(rig);
    CHECK(handle_table_load(rig_open(rig), save_v1, sizeof save_v1));
    rig_map(rig, map, 5);
    CHECK(handle_map_add(map, handle_id(OAK), "leaf"));
}

/* Loads from a block of exactly that size, so that a sanitizer sees any read past it. */
static void check_refused(Rig *rig, HandleMap *map, const void *bytes, size_t size,
                          const char *message)
{
    Save before = snapshot_of(&rig->table);
    size_t calls = rig->memory.calls;
    void *copy = malloc(size + !size);
    CHECK(copy && !handle_map_load(map, memcpy(copy, bytes, size), size));
    CHECK_HAS(rig->log.text, "map \"parts\": cannot load: ");
    CHECK_LOGGED(rig, message);
    Save after = snapshot_of(&rig->table);
    CHECK(rig->memory.calls == calls && same_bytes(before, after));
    free(copy);
    free(before.bytes);
    free(after.bytes);
}

TEST(the_version_1_fixture_loads_in_its_order_and_saves_as_the_same_bytes)
{
    Rig rig;
    HandleMap map;
    open_v1(&rig, &map);
    CHECK(handle_map_load(&map, map_save_v1, sizeof map_save_v1));
    CHECK(handle_map_count(&map) == 2 && handle_map_stats(&map).peak == 2);
    CHECK(memcmp(handle_map_items(&map), "seedsacorn", 10) == 0);
    CHECK(handle_map_id_at(&map, 0).bits == ELM);
    CHECK(memcmp(handle_map_get(&map, handle_id(OAK)), "acorn", 5) == 0);

    unsigned char bytes[sizeof map_save_v1] = {0};
    CHECK_EQ(handle_map_save(&map, bytes, sizeof bytes - 1), sizeof bytes);
    CHECK_EQ(bytes[0], 0);
    CHECK_EQ(handle_map_save(&map, bytes, sizeof bytes), sizeof bytes);
    CHECK(memcmp(bytes, map_save_v1, sizeof bytes) == 0);
    handle_map_destroy(&map);
    rig_close(&rig);
}

TEST(every_truncation_and_every_flipped_bit_is_refused_and_changes_nothing)
{
    Rig rig;
    HandleMap map;
    unsigned char bytes[sizeof map_save_v1 + 1] = {0};
    open_v1(&rig, &map);
    memcpy(bytes, map_save_v1, sizeof map_save_v1);
    for (size_t size = 0; size < sizeof map_save_v1; size++)
        check_refused(&rig, &map, bytes, size, "truncated");
    check_refused(&rig, &map, bytes, sizeof bytes, "the save is too long: 67 bytes, not 66");
    for (size_t bit = 0; bit < sizeof map_save_v1 * 8; bit++) {
        size_t at = bit / 8;
        bytes[at] ^= (unsigned char)(1 << bit % 8);
        check_refused(&rig, &map, bytes, sizeof map_save_v1,
                      at < VERSION                       ? "this is no saved map"
                      : at < VERSION + 4                 ? "the save has format version"
                      : at >= ITEM_SIZE && at < FIRST_ID ? " bytes, not "
                                                         : "damaged: its checksum is wrong");
        bytes[at] = map_save_v1[at];
    }
    check_refused(&rig, &map, save_v1, sizeof save_v1, "this is no saved map");
    put_word(bytes + ITEM_SIZE, UINT32_MAX);
    put_word(bytes + COUNT, UINT32_MAX);
    check_refused(&rig, &map, bytes, sizeof map_save_v1, "truncated");
    CHECK(!handle_map_load(&map, NULL, 66));
    CHECK_LOGGED(&rig, "this is no saved map");
    handle_map_destroy(&map);
    rig_close(&rig);
}

TEST(a_save_with_a_right_checksum_and_a_wrong_id_is_refused_with_the_cause)
{
    const struct {
        size_t at;
        uint32_t word;
        const char *message;
    } changes[] = {{SECOND_ID, ELM, "the save is damaged: it has an id twice"},
                   {SECOND_ID, 0, "the save is damaged: it has the null id"},
                   {SECOND_ID, OAK - 16, "loaded first: id 0x153 (slot 3, generation 1) is stale"},
                   {FIRST_ID, OAK + 8, "loaded first: id 0x16b was never issued"},
                   {FIRST_ID + 4, 1, "loaded first: id 0x100000151 was never issued"}};
    Rig rig;
    HandleMap map;
    open_v1(&rig, &map);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        unsigned char bytes[sizeof map_save_v1];
        memcpy(bytes, map_save_v1, sizeof bytes);
        put_word(bytes + changes[i].at, changes[i].word);
        fix_checksum(bytes, sizeof bytes);
        check_refused(&rig, &map, bytes, sizeof bytes, changes[i].message);
    }
    handle_map_destroy(&map);
    rig_close(&rig);
}

TEST(a_save_from_another_kind_of_map_is_refused_by_the_field_that_differs)
{
    const char *messages[] = {"index_bits is 4 in the save, 5 here", "tag is 5 in the save, 6 here",
                              "item_size is 5 in the save, 6 here",
                              "the table must be loaded first"};
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        Rig rig;
        HandleMap map;
        rig_prepare_v1(&rig);
        rig.desc.index_bits += i == 0;
        rig.desc.tag += i == 1;
        rig_open(&rig);
        rig_map(&rig, &map, i == 2 ? 6 : 5);
        check_refused(&rig, &map, map_save_v1, sizeof map_save_v1, messages[i]);
        handle_map_destroy(&map);
        rig_close(&rig);
    }
}

TEST(a_world_with_wide_ids_moves_to_fresh_objects_whole)
{
    for (size_t item_size = 0; item_size <= 8; item_size += 8) {
        Rig from, to;
        HandleMap source, map;
        rig_prepare(&from);
        rig_prepare(&to);
        from.desc.tag = to.desc.tag = 9;
        HandleTable *table = rig_open(&from);
        rig_open(&to);
        rig_map(&from, &source, item_size);
        rig_map(&to, &map, item_size);
        Save empty = map_save_of(&source);
        for (uint64_t i = 0; i < 1000; i++) {
            CHECK(handle_map_add(&source, add_value(table, i), &i));
            if (i % 7 == 6)
                CHECK(handle_table_remove(table, handle_map_id_at(&source, (size_t)i / 2)));
        }
        Save ids = save_of(table), items = map_save_of(&source);
        CHECK(handle_table_load(&to.table, ids.bytes, ids.size));
        CHECK(handle_map_load(&map, items.bytes, items.size));
        Save wanted = snapshot_of(table), got = snapshot_of(&to.table);
        CHECK(same_bytes(wanted, got) && handle_map_count(&map) == 858);
        CHECK(handle_map_load(&map, empty.bytes, empty.size) && handle_map_count(&map) == 0);

        handle_table_destroy(table);
        CHECK_EQ(handle_map_save(&source, NULL, 0), 0);
        CHECK(!handle_map_load(&source, empty.bytes, empty.size));
        CHECK_LOGGED(&from, "cannot load: the map has no table");
        unsigned char *all[] = {empty.bytes, ids.bytes, items.bytes, wanted.bytes, got.bytes};
        for (size_t i = 0; i < COUNT_OF(all); i++) free(all[i]);
        handle_map_destroy(&source);
        handle_map_destroy(&map);
        rig_close(&from);
        rig_close(&to);
    }
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(the_version_1_fixture_loads_in_its_order_and_saves_as_the_same_bytes);
    RUN(every_truncation_and_every_flipped_bit_is_refused_and_changes_nothing);
    RUN(a_save_with_a_right_checksum_and_a_wrong_id_is_refused_with_the_cause);
    RUN(a_save_from_another_kind_of_map_is_refused_by_the_field_that_differs);
    RUN(a_world_with_wide_ids_moves_to_fresh_objects_whole);
    return check_end();
}
