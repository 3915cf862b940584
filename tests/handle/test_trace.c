/* The trace hook. */
#include "rig.h"

#include <stdlib.h>

/* Follows one owner's live addresses, and fails on an event that does not fit them. */
typedef struct Ledger {
    const char *owner;
    const void *live[128];
    size_t count, bytes, resets;
    int last_line;
} Ledger;

static size_t place_of(const Ledger *ledger, const void *ptr)
{
    size_t at = 0;
    while (at < ledger->count && ledger->live[at] != ptr) at++;
    return at;
}

static void follow(void *user, int event, const char *owner, const void *ptr, size_t size,
                   size_t align, const char *file, int line)
{
    Ledger *ledger = (Ledger *)user;
    size_t at = place_of(ledger, ptr);
    CHECK(!ledger->owner || ledger->owner == owner);
    ledger->owner = owner;
    ledger->last_line = file ? line : 0;
    if (event == 'a') {
        CHECK(at == ledger->count && (uintptr_t)ptr % align == 0);
        ledger->live[ledger->count++] = ptr;
        ledger->bytes += size;
    } else if (event == 'f') {
        CHECK(at < ledger->count);
        ledger->live[at] = ledger->live[--ledger->count];
        ledger->bytes -= size;
    } else {
        CHECK(event == 'r' && size == 0);
        ledger->count = ledger->bytes = 0;
        ledger->resets++;
    }
}

static void check_in_step(const Ledger *ledger, const HandleTable *table, size_t each)
{
    CHECK_EQ(ledger->bytes, handle_table_count(table) * each);
    for (HandleTableIter it = handle_table_iter(table); handle_table_next(&it);)
        CHECK(place_of(ledger, handle_table_get(table, it.id)) < ledger->count);
}

TEST(a_trace_follows_each_item_through_growth_clear_and_load)
{
    for (size_t cell = 0; cell <= 4; cell += 4) {
        Rig rig;
        Ledger ledger = {0};
        rig_prepare(&rig);
        rig.desc.columns[0].size = cell;
        rig.desc.trace = follow;
        rig.desc.trace_user = &ledger;
        HandleTable *table = rig_open(&rig);
        for (int i = 0; i < 100; i++) {
            HandleId id = handle_table_add_at(table, NULL, "spawn.c", 3);
            CHECK_EQ(ledger.last_line, 3);
            if (i % 3 == 0)
                CHECK(handle_table_remove_at(table, id, "ai.c", 4) && ledger.last_line == 4);
            check_in_step(&ledger, table, 8 + cell);
        }
        CHECK_STR(ledger.owner, "things");
        Save save = save_of(table);
        for (int cleared = 0; cleared < 2; cleared++) {
            if (cleared) handle_table_clear(table);
            check_in_step(&ledger, table, 8 + cell);
            CHECK(handle_table_load(table, save.bytes, save.size));
            check_in_step(&ledger, table, 8 + cell);
        }
        free(save.bytes);
        rig_close(&rig);
        CHECK(ledger.count == 0 && ledger.resets == 4);
    }
}

TEST(a_map_traces_its_blocks)
{
    Rig rig;
    Ledger ledger = {0};
    HandleMap map;
    HandleMapDesc desc = {0};
    rig_prepare(&rig);
    desc.table = rig_open(&rig);
    desc.item_size = 4;
    desc.trace = follow;
    desc.trace_user = &ledger;
    CHECK(handle_map_init(&map, &desc));
    for (int i = 0; i < 100; i++) {
        CHECK(handle_map_add(&map, add_value(desc.table, 0), NULL));
        CHECK_EQ(ledger.bytes, handle_map_stats(&map).bytes);
    }
    CHECK_STR(ledger.owner, "map");
    handle_map_destroy(&map);
    CHECK(ledger.count == 0 && ledger.resets == 1);
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_trace_follows_each_item_through_growth_clear_and_load);
    RUN(a_map_traces_its_blocks);
    return check_end();
}
