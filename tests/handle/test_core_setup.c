/* Descs, buffers and limits. It also runs in a minimal build. */
#include "rig.h"

#include <stdlib.h>

/* Each changes a good desc in `changes`, a comma expression on `desc`. */
#define CHECK_REFUSED(changes, message)                                          \
    do {                                                                         \
        Rig rig;                                                                 \
        HandleTableDesc *desc = &rig.desc;                                       \
        rig_prepare(&rig);                                                       \
        (void)(changes);                                                         \
        CHECK(!handle_table_init(&rig.table, desc));                             \
        CHECK_LOGGED(&rig, message);                                             \
        CHECK_EQ(rig.memory.calls + handle_table_stats(&rig.table).capacity, 0); \
        rig_close(&rig);                                                         \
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
#ifdef HANDLE_MINIMAL
#define LAYERS false
#else
#define LAYERS true
#endif

TEST(a_desc_that_contradicts_itself_is_refused_by_the_name_of_its_field)
{
    static char buffer[1024];
    CHECK_REFUSED((desc->name = NULL, desc->item_align = 24),
                  "table \"table\": desc.item_align is no power of two");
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
    CHECK_ACCEPTED((desc->item_size = desc->item_align = GIB));
    CHECK_REFUSED(desc->item_size = GIB + 1, "item_size is above 1 GiB");
    CHECK_REFUSED(desc->item_align = 2 * GIB, "item_align is no power of two up to 1 GiB");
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
        rig.desc.columns[0].size = LAYERS ? 5 : 0;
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

TEST(ten_million_ids_work_in_20_bytes_each_or_8_without_layers)
{
    const size_t count = sizeof(void *) < 8 ? 1000000 : 10000000;
    Rig rig;
    rig_prepare(&rig);
    rig.desc.item_size = 0;
    rig.desc.capacity = count;
    HandleTable *table = rig_open(&rig);
    const uint64_t first = 1 << 25;
    for (size_t i = 0; i < count; i++) CHECK(handle_table_add(table, NULL).bits == first + i);
    CHECK_EQ(rig.memory.peak, (LAYERS ? 20 : 8) * count);
    for (size_t i = 0; i < count; i += 100) CHECK(handle_table_remove(table, handle_id(first + i)));
    for (size_t i = 0; i < count; i++)
        CHECK(handle_table_valid(table, handle_id(first + i)) == (i % 100 != 0));
    handle_table_clear(table);
    CHECK(!handle_table_valid(table, handle_id(first + count - 1)));
    rig_close(&rig);
}

static void ignore_removal(void *user, HandleTable *table, HandleId id)
{
    (void)user, (void)table, (void)id;
}

static void ignore_event(void *user, int event, const char *owner, const void *ptr, size_t size,
                         size_t align, const char *file, int line)
{
    (void)user, (void)event, (void)owner, (void)ptr, (void)size, (void)align, (void)file,
        (void)line;
}

TEST(a_layers_field_is_checked_or_in_a_minimal_build_refused_by_name)
{
    CHECK_ACCEPTED(desc->debug = true);
#ifdef HANDLE_MINIMAL
    CHECK_REFUSED(desc->columns[15].size = 4, "desc.columns is not in HANDLE_MINIMAL");
    CHECK_REFUSED(desc->stable = true, "desc.stable is not in HANDLE_MINIMAL");
    CHECK_REFUSED(desc->on_remove = ignore_removal, "desc.on_remove is not in HANDLE_MINIMAL");
    CHECK_REFUSED(desc->trace = ignore_event, "desc.trace is not in HANDLE_MINIMAL");
#else
    CHECK_ACCEPTED(
        (desc->stable = true, desc->on_remove = ignore_removal, desc->trace = ignore_event));
    CHECK_ACCEPTED(desc->columns[0].size = GIB);
    CHECK_REFUSED(desc->columns[15].align = 3, "columns[15].align is no power of two");
    CHECK_REFUSED(desc->columns[2].size = SIZE_MAX, "columns[2].size is above 1 GiB");
#endif
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_desc_that_contradicts_itself_is_refused_by_the_name_of_its_field);
    RUN(each_limit_can_be_reached_and_not_passed);
    RUN(a_buffer_of_the_stated_size_holds_the_capacity_at_any_address);
    RUN(a_table_stops_at_max_capacity_and_does_not_move_if_it_starts_there);
    RUN(ten_million_ids_work_in_20_bytes_each_or_8_without_layers);
    RUN(a_layers_field_is_checked_or_in_a_minimal_build_refused_by_name);
    return check_end();
}
