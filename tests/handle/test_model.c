/* Random calls on a table and a map, compared with a plain array that has an entry for every id. */
#include "rig.h"

#include <stdlib.h>

enum {
    INDEX_BITS = 6,
    GENERATION_BITS = 4,
    SLOTS = 1 << INDEX_BITS,
    IDS = SLOTS << GENERATION_BITS
};

typedef struct Entry {
    bool live, pending;
    uint64_t value; /* the item; its complement is the cell */
    uint32_t part;  /* the component; 0: none */
} Entry;

typedef struct World {
    Rig rig;
    HandleMap map;
    Entry entries[IDS], saved[IDS];
    bool issued[IDS];
    Save save;
    size_t removals, callbacks;
    Rig twin; /* a fresh table that loaded a save, and gets the same calls from then on */
    bool has_twin;
} World;

static void count_callback(void *user, HandleTable *table, HandleId id)
{
    World *world = (World *)user;
    CHECK_EQ(value_of(table, id), world->entries[id.bits].value);
    world->callbacks++;
}

static void forget(World *world, size_t bits)
{
    world->removals += world->entries[bits].live;
    memset(&world->entries[bits], 0, sizeof(Entry));
}

static void note_issued(World *world, HandleId id, Entry entry)
{
    CHECK(id.bits < IDS && !world->issued[id.bits]);
    world->issued[id.bits] = true;
    world->entries[id.bits] = entry;
}

static bool is_worn(const World *world, uint64_t bits)
{
    return world->issued[IDS - SLOTS + bits % SLOTS];
}

static void add(World *world)
{
    HandleTable *table = &world->rig.table;
    Entry entry = {true, false, random_bits(), 0};
    HandleId id = handle_table_add(table, &entry.value);
    if (world->has_twin) CHECK_EQ(handle_table_add(&world->twin.table, NULL).bits, id.bits);
    if (id.bits == 0) {
        CHECK_EQ(handle_table_count(table) + handle_table_stats(table).retired, SLOTS);
        return;
    }
    note_issued(world, id, entry);
    uint64_t *cell = (uint64_t *)handle_table_cell(table, id, 2);
    if (cell) *cell += ~entry.value;
}

static void reissue(World *world, HandleId id)
{
    HandleId fresh = handle_table_reissue(&world->rig.table, id);
    if (world->has_twin) CHECK_EQ(handle_table_reissue(&world->twin.table, id).bits, fresh.bits);
    CHECK_EQ(fresh.bits == 0, is_worn(world, id.bits));
    if (fresh.bits == 0) return;
    note_issued(world, fresh, world->entries[id.bits]);
    memset(&world->entries[id.bits], 0, sizeof(Entry));
}

static void change_one(World *world, HandleId id)
{
    Entry *entry = &world->entries[id.bits];
    size_t step = random_below(8);
    if (step < 2) {
        CHECK(handle_table_remove(&world->rig.table, id));
        if (world->has_twin) CHECK(handle_table_remove(&world->twin.table, id));
        forget(world, (size_t)id.bits);
    } else if (step == 2) {
        CHECK(handle_table_remove_later(&world->rig.table, id));
        if (world->has_twin) CHECK(handle_table_remove_later(&world->twin.table, id));
        entry->pending = true;
    } else if (step == 3) {
        reissue(world, id);
    } else if (step == 4) {
        CHECK_EQ(handle_map_remove(&world->map, id), entry->part != 0);
        entry->part = 0;
    } else if (world->map.table) {
        entry->part = (uint32_t)random_bits() | 1;
        CHECK(handle_map_add(&world->map, id, &entry->part));
    }
}

static void flush_or_clear(World *world, bool clear)
{
    size_t before = world->removals, flushed = 0;
    if (clear) handle_table_clear(&world->rig.table);
    else flushed = handle_table_flush(&world->rig.table);
    if (world->has_twin && clear) handle_table_clear(&world->twin.table);
    if (world->has_twin) CHECK_EQ(handle_table_flush(&world->twin.table), flushed);
    for (size_t bits = 0; bits < IDS; bits++)
        if (clear || world->entries[bits].pending) forget(world, bits);
    if (!clear) CHECK_EQ(flushed, world->removals - before);
}

static void drop_twin(World *world)
{
    if (world->has_twin) rig_close(&world->twin);
    world->has_twin = false;
}

static void save(World *world)
{
    free(world->save.bytes);
    world->save = save_of(&world->rig.table);
    memcpy(world->saved, world->entries, sizeof world->saved);
    drop_twin(world);
    rig_narrow(&world->twin, INDEX_BITS, GENERATION_BITS);
    world->twin.desc.columns[2] = world->rig.desc.columns[2];
    CHECK(handle_table_load(rig_open(&world->twin), world->save.bytes, world->save.size));
    world->has_twin = true;
}

static void load(World *world)
{
    drop_twin(world);
    CHECK(handle_table_load(&world->rig.table, world->save.bytes, world->save.size));
    for (size_t bits = 0; bits < IDS; bits++) {
        if (!world->saved[bits].live) forget(world, bits);
        uint32_t part = world->entries[bits].part;
        world->entries[bits] = world->saved[bits];
        world->entries[bits].part = part;
    }
}

static void compare(World *world)
{
    const HandleTable *table = &world->rig.table;
    size_t live = 0, pending = 0, parts = 0, retired = 0;
    for (size_t slot = 0; slot < SLOTS; slot++) retired += is_worn(world, slot);
    for (size_t bits = 0; bits < IDS; bits++) {
        HandleId id = handle_id(bits);
        const Entry *entry = &world->entries[bits];
        const uint32_t *part = (const uint32_t *)handle_map_get(&world->map, id);
        CHECK(handle_table_valid(table, id) == entry->live && (part ? *part : 0) == entry->part);
        if (!entry->live) continue;
        const uint64_t *cell = (const uint64_t *)handle_table_cell(table, id, 2);
        CHECK(value_of(table, id) == entry->value && (!cell || *cell == ~entry->value));
        CHECK_EQ(handle_table_pending(table, id), entry->pending);
        live++;
        pending += entry->pending;
        parts += part != NULL;
        retired -= is_worn(world, bits);
    }
    HandleTableStats stats = handle_table_stats(table);
    CHECK(stats.count == live && stats.peak >= live && stats.pending == pending);
    CHECK(stats.retired == retired && handle_map_count(&world->map) == parts);
    for (HandleTableIter it = handle_table_iter(table); handle_table_next(&it);) live--;
    CHECK(live == 0 && handle_table_check(table));
    if (world->rig.desc.on_remove) CHECK_EQ(world->callbacks, world->removals);
}

static void play(unsigned kind)
{
    World *world = (World *)calloc(1, sizeof *world);
    CHECK(world);
    rig_narrow(&world->rig, INDEX_BITS, GENERATION_BITS);
    world->rig.desc.columns[2].size = kind & 1 ? sizeof(uint64_t) : 0;
    world->rig.desc.debug = kind & 2;
    world->rig.desc.on_remove = kind & 4 ? count_callback : NULL;
    world->rig.desc.on_remove_user = world;
    HandleTable *table = rig_open(&world->rig);
    if (kind & 8) rig_map(&world->rig, &world->map, sizeof(uint32_t));
    save(world);
    for (int turn = 0; turn < 2500; turn++) {
        size_t step = random_below(200), count = handle_table_count(table);
        HandleTableIter pick = handle_table_iter(table);
        for (size_t i = count ? random_below(count) + 1 : 0; i > 0; i--) handle_table_next(&pick);
        if (step < 8) flush_or_clear(world, step == 0);
        else if (step < 12) save(world);
        else if (step < 15) load(world);
        else if (step < 90 || count == 0) add(world);
        else change_one(world, pick.id);
        if (step < 15 || step % 8 == 0) compare(world);
    }
    drop_twin(world);
    free(world->save.bytes);
    handle_map_destroy(&world->map);
    rig_close(&world->rig);
    free(world);
}

TEST(a_plain_table_matches_the_model)
{
    for (int run = 0; run < 8; run++) play(0);
}

TEST(a_table_with_any_mix_of_columns_debug_callback_and_map_matches_the_model)
{
    for (unsigned kind = 1; kind < 16; kind++) play(kind);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_plain_table_matches_the_model);
    RUN(a_table_with_any_mix_of_columns_debug_callback_and_map_matches_the_model);
    return check_end();
}
