/* Random calls on a table and a map, compared with a plain array that has an entry for every id.
   Then random histories, which must give the same snapshots on any table and after any restore. */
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
    Save save, map_save;
    size_t removals, callbacks;
    size_t parts_made, parts_destroyed;
    Save snapshot;
    Entry snapped[IDS];
    bool snapped_issued[IDS];
    Rig twin; /* a fresh table that loaded a save, and gets the same calls from then on */
    bool has_twin, has_destructor;
} World;

static void count_callback(void *user, HandleTable *table, HandleId id)
{
    World *world = (World *)user;
    CHECK_EQ(value_of(table, id), world->entries[id.bits].value);
    world->callbacks++;
}

/* The model still has the part when it goes. Taking it out shows a second call for the same one. */
static void destroy_part(void *user, HandleId id, void *item)
{
    World *world = (World *)user;
    Entry *entry = &world->entries[id.bits];
    CHECK(handle_table_valid(&world->rig.table, id) && entry->part != 0);
    CHECK_EQ(*(uint32_t *)item, entry->part);
    entry->part = 0;
    world->parts_destroyed++;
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
        bool had = entry->part != 0;
        CHECK_EQ(handle_map_remove(&world->map, id), had);
        entry->part = 0;
    } else if (world->map.table) {
        uint32_t part = (uint32_t)random_bits() | 1;
        CHECK(handle_map_add(&world->map, id, &part));
        entry->part = part;
        world->parts_made++;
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
    free(world->map_save.bytes);
    if (world->map.table) world->map_save = map_save_of(&world->map);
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
    if (!world->map.table || random_below(2)) return;
    CHECK(handle_map_load(&world->map, world->map_save.bytes, world->map_save.size));
    memcpy(world->entries, world->saved, sizeof world->saved);
    world->parts_made += handle_map_count(&world->map);
}

static void snapshot(World *world)
{
    free(world->snapshot.bytes);
    world->snapshot = snapshot_of(&world->rig.table);
    memcpy(world->snapped, world->entries, sizeof world->snapped);
    memcpy(world->snapped_issued, world->issued, sizeof world->issued);
}

/* It runs no callback, and forgets which ids were issued since. So does a later save. */
static void restore(World *world)
{
    size_t calls = world->rig.memory.calls;
    world->parts_made -= handle_map_count(&world->map);
    CHECK(handle_table_restore(&world->rig.table, world->snapshot.bytes, world->snapshot.size));
    CHECK_EQ(world->rig.memory.calls, calls);
    world->parts_made += handle_map_count(&world->map);
    memcpy(world->entries, world->snapped, sizeof world->snapped);
    memcpy(world->issued, world->snapped_issued, sizeof world->issued);
    save(world);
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
    if (world->has_destructor) CHECK_EQ(world->parts_made, world->parts_destroyed + parts);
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
    world->rig.desc.stable = kind & 16;
    world->has_destructor = kind & 32;
    HandleTable *table = rig_open(&world->rig);
    HandleMapDesc parts = {0};
    parts.table = table;
    parts.item_size = sizeof(uint32_t);
    parts.on_remove = world->has_destructor ? destroy_part : NULL;
    parts.on_remove_user = world;
    if (kind & 8) CHECK(handle_map_init(&world->map, &parts));
    save(world);
    snapshot(world);
    for (int turn = 0; turn < 2500; turn++) {
        size_t step = random_below(200), count = handle_table_count(table);
        HandleTableIter pick = handle_table_iter(table);
        for (size_t i = count ? random_below(count) + 1 : 0; i > 0; i--) handle_table_next(&pick);
        if (step < 8) flush_or_clear(world, step == 0);
        else if (step < 12) save(world);
        else if (step < 15) load(world);
        else if (step < 18) snapshot(world);
        else if (step < 20) restore(world);
        else if (step < 95 || count == 0) add(world);
        else change_one(world, pick.id);
        if (step < 20 || step % 8 == 0) compare(world);
    }
    drop_twin(world);
    free(world->save.bytes);
    free(world->map_save.bytes);
    free(world->snapshot.bytes);
    handle_map_destroy(&world->map);
    if (world->has_destructor) CHECK_EQ(world->parts_made, world->parts_destroyed);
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

TEST(a_stable_table_matches_the_model)
{
    for (unsigned kind = 0; kind < 16; kind += 3) play(16 | kind);
}

TEST(a_destructor_runs_once_for_each_component_that_the_model_loses)
{
    for (unsigned kind = 0; kind < 8; kind++) play(32 | 8 | kind);
}

/* ---- Histories ------------------------------------------------------------------------------- */

enum { MAPS = 3, STAGES = 30, STAGE_STEPS = 25 };

/* What changes a snapshot, and what must not. */
enum { WITH_COLUMN = 1, WITH_WRAP = 2, WITH_PADDING = 4, WITH_MAPS = 8, SHAPES = 16 };
enum { PLAIN, DEBUG_AND_ROOMY, STABLE_CHUNKS, STABLE_UNHOOKED, PEERS };

typedef struct Peer {
    Rig rig;
    HandleMap maps[MAPS];
    size_t map_count;
} Peer;

static void open_peer(Peer *peer, unsigned shape, int kind)
{
    rig_narrow(&peer->rig, INDEX_BITS, 3);
    HandleTableDesc *desc = &peer->rig.desc;
    desc->columns[1].size = shape & WITH_COLUMN ? 3 : 0;
    desc->wrap = shape & WITH_WRAP;
    if (shape & WITH_PADDING) desc->item_size = 5, desc->item_align = 16;
    desc->debug = kind == DEBUG_AND_ROOMY;
    desc->capacity = kind == DEBUG_AND_ROOMY ? SLOTS : 0;
    desc->stable = kind >= STABLE_CHUNKS;
    if (kind == STABLE_UNHOOKED) desc->alloc = NULL;
    rig_open(&peer->rig);
    peer->map_count = shape & WITH_MAPS ? MAPS : 0;
    for (size_t i = 0; i < peer->map_count; i++) rig_map(&peer->rig, &peer->maps[i], i * 3);
}

static void close_peer(Peer *peer)
{
    CHECK(handle_table_check(&peer->rig.table));
    for (size_t i = 0; i < peer->map_count; i++) handle_map_destroy(&peer->maps[i]);
    rig_close(&peer->rig);
}

/* Makes the calls that the dice name, and returns a hash of the ids that they gave. */
static uint64_t play_stage(Peer *peer, const uint64_t *dice)
{
    HandleTable *table = &peer->rig.table;
    Save save = save_of(table);
    uint64_t hash = 0;
    for (const uint64_t *die = dice; die < dice + STAGE_STEPS; die++) {
        uint64_t step = *die % 100, count = handle_table_count(table);
        HandleTableIter pick = handle_table_iter(table);
        for (uint64_t i = count ? (*die >> 8) % count + 1 : 0; i > 0; i--) handle_table_next(&pick);
        HandleId id = pick.id;
        HandleMap *map = &peer->maps[step == 70 ? 2 : step % 2]; /* the third is a rare one */
        if (step < 35) id = handle_table_add(table, die);
        else if (step < 47) handle_table_remove(table, id);
        else if (step < 52) handle_table_remove_later(table, id);
        else if (step < 57) id = handle_table_reissue(table, id);
        else if (step < 59) handle_table_flush(table);
        else if (step < 61) CHECK(handle_table_load(table, save.bytes, save.size));
        else if (step == 61 && *die >> 62 == 0) handle_table_clear(table);
        else if (peer->map_count && step < 66) handle_map_remove(map, id);
        else if (peer->map_count) handle_map_add(map, id, die);
        void *cell = handle_table_cell(table, id, 1);
        if (cell) memcpy(cell, die, 3);
        hash = hash * 31 + id.bits;
    }
    free(save.bytes);
    return hash;
}

static void check_is_at(const Peer *peer, Save wanted)
{
    Save now = snapshot_of(&peer->rig.table);
    CHECK(same_bytes(now, wanted) && handle_table_check(&peer->rig.table));
    free(now.bytes);
}

TEST(any_history_gives_the_same_bytes_on_any_table_and_again_after_any_restore)
{
    for (unsigned shape = 0; shape < SHAPES; shape++) {
        static uint64_t dice[STAGES][STAGE_STEPS];
        static Peer peer;
        uint64_t hashes[STAGES];
        Save before[STAGES + 1];
        open_peer(&peer, shape, PLAIN);
        for (size_t stage = 0; stage < STAGES; stage++) {
            for (size_t i = 0; i < STAGE_STEPS; i++) dice[stage][i] = random_bits();
            before[stage] = snapshot_of(&peer.rig.table);
            hashes[stage] = play_stage(&peer, dice[stage]);
        }
        before[STAGES] = snapshot_of(&peer.rig.table);
        close_peer(&peer);

        /* Straight through once, and then from stages anywhere in the past or the future. */
        for (int kind = 0; kind < PEERS; kind++) {
            open_peer(&peer, shape, kind);
            for (size_t turn = shape % 2 && kind == PLAIN ? STAGES : 0, stage = 0;
                 turn < 3 * STAGES; turn++) {
                if (turn >= STAGES && (stage % STAGES == 0 || random_below(3) == 0)) {
                    stage = random_below(STAGES);
                    CHECK(handle_table_restore(&peer.rig.table, before[stage].bytes,
                                               before[stage].size));
                    check_is_at(&peer, before[stage]);
                }
                CHECK_EQ(play_stage(&peer, dice[stage]), hashes[stage]);
                check_is_at(&peer, before[++stage]);
            }
            close_peer(&peer);
        }
        for (size_t stage = 0; stage <= STAGES; stage++) free(before[stage].bytes);
    }
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_plain_table_matches_the_model);
    RUN(a_table_with_any_mix_of_columns_debug_callback_and_map_matches_the_model);
    RUN(a_stable_table_matches_the_model);
    RUN(a_destructor_runs_once_for_each_component_that_the_model_loses);
    RUN(any_history_gives_the_same_bytes_on_any_table_and_again_after_any_restore);
    return check_end();
}
