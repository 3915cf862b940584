/* The whole public API, as released. Add to this file, and change nothing that is in it. */
#include "check.h"
#include "handle.h"
#include "hooks.h"

#if HANDLE_VERSION_MAJOR != 1 || !defined(HANDLE_VERSION_MINOR) || !defined(HANDLE_VERSION_PATCH)
#error "this test is for version 1"
#endif

HANDLE_ID_TYPE(ScoreId, uint32_t);
HANDLE_TYPED_CALLS(score, ScoreId, int)

static void count_event(void *user, int event, const char *owner, const void *ptr, size_t size,
                        size_t align, const char *file, int line)
{
    (void)owner, (void)ptr, (void)size, (void)align, (void)file, (void)line;
    *(int *)user += event == 'a';
}

static void count_removal(void *user, HandleTable *table, HandleId id)
{
    *(int *)user += handle_table_valid(table, id);
}

static HandleAllocFn *const alloc_fn = test_alloc;
static HandleLogFn *const log_fn = test_log;
static HandleTraceFn *const trace_fn = count_event;
static HandleRemoveFn *const remove_fn = count_removal;

static TestAlloc memory;
static TestLog messages;
static int events, removals;

static void open_table(HandleTable *table)
{
    static char buffer[32768];
    HandleTableDesc desc;
    HandleColumn column;
    memset(&desc, 0, sizeof desc);
    column.size = column.align = sizeof(float);
    desc.name = "scores";
    desc.item_size = desc.item_align = sizeof(int);
    desc.columns[HANDLE_MAX_COLUMNS - 1] = column;
    desc.capacity = desc.max_capacity = 8;
    desc.index_bits = desc.generation_bits = 12;
    desc.tag_bits = desc.tag = 8;
    desc.debug = true;
    desc.wrap = false;
    desc.alloc = alloc_fn;
    desc.alloc_user = &memory;
    desc.log = log_fn;
    desc.log_user = &messages;
    desc.trace = trace_fn;
    desc.trace_user = &events;
    desc.on_remove = remove_fn;
    desc.on_remove_user = &removals;
    desc.buffer = buffer;
    desc.buffer_size = handle_table_buffer_size(&desc);
    CHECK(desc.buffer_size <= sizeof buffer && handle_table_init(table, &desc));
    events = removals = 0;
}

TEST(the_table_works_as_released)
{
    HandleTable table;
    open_table(&table);
    int ten = 10;
    HandleId a = handle_table_add(&table, &ten), b = handle_table_add_at(&table, NULL, "f.c", 1);
    CHECK(handle_table_valid(&table, a) &&
          *(int *)handle_table_get(&table, handle_id(a.bits)) == 10);
    CHECK(handle_table_index(&table, handle_id(0)) == HANDLE_NO_INDEX);
    CHECK(handle_table_count(&table) == 2 && handle_table_index(&table, b) == 1 && events == 2);
    CHECK(handle_table_cell(&table, a, 15) == handle_table_column(&table, 15));
    HandleTableIter iter = handle_table_iter(&table);
    CHECK(handle_table_next(&iter) && iter.id.bits == handle_table_id_at(&table, 0).bits);

    unsigned char save[256];
    size_t size = handle_table_save(&table, save, sizeof save);
    CHECK(handle_table_remove(&table, a) && handle_table_remove_at(&table, b, "f.c", 2));
    CHECK(handle_table_load(&table, save, size));
    CHECK(handle_table_remove_later(&table, a) &&
          handle_table_remove_later_at(&table, b, "f.c", 3));
    CHECK(handle_table_pending(&table, a));
    HandleTableStats stats = handle_table_stats(&table);
    CHECK(stats.count == 2 && stats.peak == 2 && stats.capacity == 8 && stats.bytes > 0);
    CHECK(stats.retired == 0 && stats.pending == 2 && handle_table_flush(&table) == 2);

    CHECK(handle_table_load_at(&table, save, size, "f.c", 4));
    CHECK(handle_table_reissue(&table, a).bits &&
          handle_table_reissue_at(&table, b, "f.c", 5).bits);
    handle_table_clear(&table);
    handle_table_clear_at(&table, "f.c", 6);
    CHECK(removals == 6 && handle_table_check(&table));

    ScoreId score = score_add(&table, &ten);
    CHECK(*score_get(&table, score) == 10 && score.bits != 0);
    CHECK(score_remove_later(&table, score) && score_remove(&table, score));
    handle_table_destroy(&table);
}

TEST(explanations_and_holders_work_as_released)
{
    HandleTable table;
    open_table(&table);
    HandleId id = handle_table_add(&table, NULL), old = handle_table_add(&table, NULL);
    HandleHolder holder;
    holder.name = "parent";
    holder.table = &table;
    holder.id = handle_table_reissue(&table, old);
    CHECK(handle_table_hold(&table, id, holder) &&
          handle_table_hold_at(&table, id, holder, "f.c", 1));
    CHECK(handle_table_unhold(&table, id, holder) && handle_table_report_holders(&table, id) == 1);

    HandleStatus status = handle_table_status(&table, id);
    CHECK(status == HANDLE_STATUS_LIVE && handle_table_status(&table, old) == HANDLE_STATUS_STALE);
    CHECK(handle_table_status(&table, handle_id(0)) == HANDLE_STATUS_NULL);
    CHECK(handle_table_status(&table, handle_id(id.bits + 7)) == HANDLE_STATUS_NEVER_ISSUED);
    CHECK(handle_table_status(&table, handle_id(id.bits ^ 1 << 24)) == HANDLE_STATUS_FOREIGN);
    char text[200];
    CHECK_HAS(handle_table_explain(&table, old, text, sizeof text), "stale");
    handle_table_destroy(&table);
}

TEST(maps_work_as_released)
{
    HandleTable table;
    open_table(&table);
    HandleMap map, *maps[HANDLE_MAX_JOIN] = {&map};
    HandleMapDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.name = "lives";
    desc.table = &table;
    desc.item_size = desc.item_align = sizeof(int);
    desc.capacity = 4;
    desc.alloc = alloc_fn;
    desc.alloc_user = &memory;
    desc.log = log_fn;
    desc.log_user = &messages;
    desc.trace = trace_fn;
    desc.trace_user = &events;
    CHECK(handle_map_init(&map, &desc));

    HandleId a = handle_table_add(&table, NULL), b = handle_table_add(&table, NULL);
    CHECK(handle_map_add(&map, a, NULL) && handle_map_add_at(&map, b, NULL, "f.c", 1));
    CHECK(handle_map_remove(&map, a) && handle_map_get(&map, b) == handle_map_items(&map));
    HandleJoinIter join = handle_join_iter(maps, 1);
    CHECK(handle_join_next(&join) && join.id.bits == handle_map_id_at(&map, 0).bits);
    CHECK(join.items[0] == handle_map_items(&map));
    HandleMapStats stats = handle_map_stats(&map);
    CHECK(stats.count == 1 && stats.peak == 2 && stats.capacity == 4 &&
          stats.bytes == memory.bytes);
    handle_map_clear(&map);
    CHECK_EQ(handle_map_count(&map), 0);
    handle_map_destroy(&map);
    handle_table_destroy(&table);
}

/* ---- Added in version 1.1 -------------------------------------------------------------------- */

HANDLE_TYPED_MAP(bonus, ScoreId, int)

static void sum_item(void *user, HandleId id, void *item)
{
    *(int *)user += id.bits ? *(int *)item : 0;
}

TEST(whole_worlds_work_as_released)
{
    HandleTable table;
    HandleTableDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.item_size = sizeof(int);
    desc.index_bits = desc.generation_bits = 16;
    desc.stable = true;
    CHECK(handle_table_init(&table, &desc));

    HandleMap map;
    HandleMapDesc map_desc;
    int five = 5, destroyed = 0;
    memset(&map_desc, 0, sizeof map_desc);
    map_desc.table = &table;
    map_desc.item_size = sizeof(int);
    map_desc.on_remove = sum_item;
    map_desc.on_remove_user = &destroyed;
    CHECK(handle_map_init(&map, &map_desc));

    ScoreId id = score_add(&table, NULL);
    CHECK(bonus_set(&map, id, &five));
    unsigned char save[256], snapshot[256];
    size_t save_size = handle_map_save(&map, save, sizeof save);
    size_t snapshot_size = handle_table_snapshot(&table, snapshot, sizeof snapshot);
    CHECK(bonus_remove(&map, id) && destroyed == 5 && !bonus_get(&map, id));
    CHECK(handle_map_load(&map, save, save_size) && *bonus_get(&map, id) == 5);
    CHECK(score_remove(&table, id) && destroyed == 10);
    CHECK(handle_table_restore(&table, snapshot, snapshot_size) && *bonus_get(&map, id) == 5);
    handle_map_destroy(&map);
    handle_table_destroy(&table);
}

#define CHECK_SIZE(Type) CHECK_EQ(handle_sizeof(#Type), sizeof(Type))

TEST(each_public_struct_tells_its_size)
{
    CHECK_SIZE(HandleId);
    CHECK_SIZE(HandleColumn);
    CHECK_SIZE(HandleHolder);
    CHECK_SIZE(HandleTable);
    CHECK_SIZE(HandleTableDesc);
    CHECK_SIZE(HandleTableStats);
    CHECK_SIZE(HandleTableIter);
    CHECK_SIZE(HandleMap);
    CHECK_SIZE(HandleMapDesc);
    CHECK_SIZE(HandleMapStats);
    CHECK_SIZE(HandleJoinIter);
    CHECK(handle_sizeof(NULL) == 0 && handle_sizeof("") == 0 && handle_sizeof("Handle") == 0);
}

/* ---- Added in version 1.2 -------------------------------------------------------------------- */

/* No call is new. HANDLE_MINIMAL is, and test_switches.py lists the calls that it leaves. */
#if HANDLE_VERSION_MINOR < 2
#error "this test is for version 1.2 or later"
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(the_table_works_as_released);
    RUN(explanations_and_holders_work_as_released);
    RUN(maps_work_as_released);
    RUN(whole_worlds_work_as_released);
    RUN(each_public_struct_tells_its_size);
    return check_end();
}
