/* Descs, buffers and limits. */
#include "rig.h"

#include <stdlib.h>

/* Each changes a good desc in `changes`, a comma expression on `desc`. */
#define CHECK_REFUSED(changes, message)                                         \
    do {                                                                        \
        Rig rig;                                                                \
        HandleTableDesc *desc = &rig.desc;                                      \
        rig_prepare(&rig);                                                      \
        (void)(changes);                                                        \
        CHECK(!handle_table_init(&rig.table, desc));                            \
        CHECK_LOGGED(&rig, message);                                            \
        CHECK_EQ(rig.memory.calls + handle_table_save(&rig.table, NULL, 0), 0); \
        rig_close(&rig);                                                        \
    } while (0)

#define CHECK_ACCEPTED(changes)            \
    do {                                   \
        Rig rig;                           \
        HandleTableDesc *desc = &rig.desc; \
        rig_prepare(&rig);                 \
        (void)(changes);                   \
        rig_open(&rig);                    \
        rig_close(&rig);                   \
    } while (0)

#define GIB ((size_t)1 << 30)

TEST(a_desc_that_contradicts_itself_is_refused_by_the_name_of_its_field)
{
    static char buffer[1024];
    CHECK_REFUSED((desc->name = NULL, desc->item_align = 24),
                  "table \"table\": desc.item_align is no power of two");
    CHECK_REFUSED(desc->columns[15].align = 3, "columns[15].align is no power of two");
    CHECK_REFUSED(desc->tag = 16, "tag does not fit tag_bits");
    CHECK_REFUSED((desc->index_bits = 20, desc->tag = 1), "tag needs tag_bits");
    CHECK_REFUSED((desc->generation_bits = 1, desc->wrap = true), "wrap needs generation_bits");
    CHECK_REFUSED((desc->capacity = 5, desc->max_capacity = 4), "capacity is above max_capacity");
    CHECK_REFUSED(desc->buffer_size = 1024, "buffer is NULL");
    CHECK_REFUSED(desc->buffer = buffer, "buffer_size is too small");
    CHECK_REFUSED((desc->buffer = buffer, desc->buffer_size = 1024, desc->capacity = 100),
                  "buffer_size is too small");
    CHECK_REFUSED((desc->buffer = buffer, desc->buffer_size = 1024, desc->max_capacity = 100),
                  "buffer_size is too small");
    CHECK_REFUSED((desc->buffer = buffer, desc->buffer_size = 1024, desc->capacity = 1,
                   desc->max_capacity = 2),
                  "a buffer cannot grow");
    CHECK_ACCEPTED((desc->buffer = buffer, desc->buffer_size = 1024, desc->capacity = 2,
                    desc->max_capacity = 2));
    CHECK_ACCEPTED((desc->generation_bits = 2, desc->wrap = true));
}

TEST(each_limit_can_be_reached_and_not_passed)
{
    CHECK_ACCEPTED((desc->index_bits = 32, desc->max_capacity = 2 * GIB));
    CHECK_REFUSED((desc->index_bits = 32, desc->max_capacity = 2 * GIB + 1),
                  "max_capacity is more");
    CHECK_REFUSED(desc->index_bits = 33, "index_bits is above 32");
    CHECK_ACCEPTED(desc->max_capacity = 1 << 25);
    CHECK_REFUSED(desc->capacity = (1 << 25) + 1,
                  "desc.capacity is more than index_bits can number");
    CHECK_REFUSED(desc->capacity = SIZE_MAX, "desc.capacity is more");
    CHECK_ACCEPTED((desc->tag_bits = 32, desc->tag = UINT32_MAX, desc->generation_bits = 7));
    CHECK_REFUSED((desc->tag_bits = 32, desc->generation_bits = 8), "above 64 in all");
    CHECK_REFUSED(desc->generation_bits = UINT32_MAX, "above 64 in all");
    CHECK_REFUSED(desc->tag_bits = 33, "tag_bits is above 32");
    CHECK_ACCEPTED(desc->tag_bits = 20);
    CHECK_REFUSED(desc->tag_bits = 21, "generation_bits is needed");
    CHECK_ACCEPTED((desc->item_size = desc->item_align = desc->columns[0].size = GIB));
    CHECK_REFUSED(desc->item_size = GIB + 1, "item_size is above 1 GiB");
    CHECK_REFUSED(desc->item_align = 2 * GIB, "item_align is no power of two up to 1 GiB");
    CHECK_REFUSED(desc->columns[2].size = SIZE_MAX, "columns[2].size is above 1 GiB");
}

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

/* Fills the table, and checks that it then is full, silently, and that its first item stayed put. */
static void check_holds_exactly(Rig *rig, size_t capacity)
{
    HandleTable *table = rig_open(rig);
    HandleId first = handle_table_add(table, NULL);
    void *item = handle_table_get(table, first);
    for (size_t i = 1; i < capacity; i++) CHECK(handle_table_add(table, NULL).bits);
    CHECK_EQ(handle_table_add(table, NULL).bits, 0);
    CHECK_EQ(handle_table_stats(table).capacity, capacity);
    CHECK(item && (uintptr_t)item % 32 == 0 && handle_table_get(table, first) == item);
    CHECK(handle_table_remove(table, first) && handle_table_add(table, NULL).bits);
    rig_close(rig);
}

TEST(a_buffer_of_the_stated_size_holds_the_capacity_at_any_address)
{
    const size_t capacities[] = {1, 2, 100};
    for (size_t run = 0; run < 3 * 2 * 64; run++) {
        Rig rig;
        rig_prepare(&rig);
        rig.desc.item_size = 136;
        rig.desc.item_align = 32;
        rig.desc.columns[0].size = 5;
        rig.desc.capacity = capacities[run % 3];
        rig.desc.debug = run / 3 % 2;
        rig.desc.buffer_size = handle_table_buffer_size(&rig.desc);
        char *memory = (char *)malloc(run / 6 + rig.desc.buffer_size);
        rig.desc.buffer = memory + run / 6;
        check_holds_exactly(&rig, rig.desc.capacity);
        rig.desc.capacity = 0; /* all that fit */
        check_holds_exactly(&rig, capacities[run % 3]);
        CHECK_EQ(rig.memory.calls, 0);
        free(memory);
    }
}

TEST(a_table_stops_at_max_capacity_and_does_not_move_if_it_starts_there)
{
    Rig rig;
    rig_prepare(&rig);
    rig.desc.item_align = 32;
    rig.desc.capacity = rig.desc.max_capacity = 100;
    check_holds_exactly(&rig, 100);

    rig.desc.capacity = 0;
    HandleTable *table = rig_open(&rig);
    while (handle_table_add(table, NULL).bits) continue;
    HandleTableStats stats = handle_table_stats(table);
    CHECK(stats.count == 100 && stats.peak == 100 && stats.capacity == 100);
    CHECK_EQ(stats.bytes, rig.memory.bytes);
    rig_close(&rig);
}

TEST(ten_million_ids_work_in_20_bytes_each)
{
    const size_t count = sizeof(void *) < 8 ? 1000000 : 10000000;
    Rig rig;
    rig_prepare(&rig);
    rig.desc.item_size = 0;
    rig.desc.capacity = count;
    HandleTable *table = rig_open(&rig);
    const uint64_t first = 1 << 25;
    for (size_t i = 0; i < count; i++) CHECK(handle_table_add(table, NULL).bits == first + i);
    CHECK_EQ(rig.memory.peak, 20 * count);
    for (size_t i = 0; i < count; i += 100) CHECK(handle_table_remove(table, handle_id(first + i)));
    for (size_t i = 0; i < count; i++)
        CHECK(handle_table_valid(table, handle_id(first + i)) == (i % 100 != 0));
    handle_table_clear(table);
    CHECK(!handle_table_valid(table, handle_id(first + count - 1)));
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_desc_that_contradicts_itself_is_refused_by_the_name_of_its_field);
    RUN(each_limit_can_be_reached_and_not_passed);
    RUN(a_size_that_overflows_fails_without_asking_for_memory);
    RUN(a_bad_map_desc_is_refused_by_the_name_of_its_field);
    RUN(a_buffer_of_the_stated_size_holds_the_capacity_at_any_address);
    RUN(a_table_stops_at_max_capacity_and_does_not_move_if_it_starts_there);
    RUN(ten_million_ids_work_in_20_bytes_each);
    return check_end();
}
