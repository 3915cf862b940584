/* Fuzzes handle_table_load. The input picks a kind of table, then gives the save in one of two
   ways: as its own bytes, or as a history of one table and some changes to that table's save.
   The checksum is mostly put right, so that the checks behind it are reached. The save is then
   loaded into a table that has a history of its own. What comes of it must survive a rollback. */
#define HANDLE_IMPLEMENTATION
#include "handle.h"

#include "fuzz.h"

enum { INDEX_BITS = 5, GENERATION_BITS = 3, IDS = 1 << (INDEX_BITS + GENERATION_BITS) };
enum { WRAP = 1, COLUMNS = 2, DEBUG = 4, FIXED = 8, RAW = 16, KEEP_CHECKSUM = 32, STABLE = 64 };
enum { SAVE_ROOM = 1024, SNAPSHOT_ROOM = 4096 };

typedef struct World {
    HandleTable table;
    HandleMap map;
    bool wraps, issued[IDS];
    size_t lines, allocations;
} World;

static void count_line(void *user, const char *line)
{
    REQUIRE(!strchr(line, '\n'));
    ((World *)user)->lines++;
}

static void *count_alloc(void *user, void *ptr, size_t old_size, size_t new_size, size_t align)
{
    (void)old_size, (void)align;
    free(ptr);
    if (new_size == 0) return NULL;
    ((World *)user)->allocations++;
    return malloc(new_size);
}

static void open_world(World *world, unsigned kind)
{
    memset(world, 0, sizeof *world);
    HandleTableDesc desc = {.item_size = 3,
                            .index_bits = INDEX_BITS,
                            .generation_bits = GENERATION_BITS,
                            .alloc = count_alloc,
                            .alloc_user = world,
                            .log = count_line,
                            .log_user = world};
    desc.wrap = world->wraps = kind & WRAP;
    desc.debug = kind & DEBUG;
    desc.stable = kind & STABLE;
    desc.columns[1].size = kind & COLUMNS ? 2 : 0;
    desc.capacity = desc.max_capacity = kind & FIXED ? 6 : 0;
    REQUIRE(handle_table_init(&world->table, &desc));
    REQUIRE(handle_map_init(&world->map, &(HandleMapDesc){.table = &world->table}));
}

static void close_world(World *world)
{
    REQUIRE(handle_table_check(&world->table));
    handle_map_destroy(&world->map);
    handle_table_destroy(&world->table);
}

static void note_issued(World *world, HandleId id)
{
    if (id.bits == 0) return;
    REQUIRE(id.bits < IDS && (world->wraps || !world->issued[id.bits]));
    REQUIRE(handle_table_valid(&world->table, id));
    world->issued[id.bits] = true;
}

static void play(World *world, Input *input)
{
    HandleTable *table = &world->table;
    for (unsigned steps = take(input) % 64; steps > 0; steps--) {
        unsigned step = take(input);
        HandleTableIter pick = handle_table_iter(table);
        for (unsigned i = 0; i <= step / 8 % 8; i++) handle_table_next(&pick);
        switch (step % 8) {
        case 0: handle_table_remove(table, pick.id); break;
        case 1: handle_table_remove_later(table, pick.id); break;
        case 2: note_issued(world, handle_table_reissue(table, pick.id)); break;
        case 3: handle_map_add(&world->map, pick.id, NULL); break;
        case 4: step & 128 ? handle_table_clear(table) : (void)handle_table_flush(table); break;
        default: note_issued(world, handle_table_add(table, NULL)); break;
        }
    }
}

static size_t make_save(unsigned kind, Input *input, uint8_t *save)
{
    size_t size = 0;
    if (kind & RAW) {
        while (input->left > 0 && size < SAVE_ROOM) save[size++] = (uint8_t)take(input);
        return size;
    }
    World source;
    open_world(&source, kind & (WRAP | COLUMNS));
    play(&source, input);
    size = handle_table_save(&source.table, save, SAVE_ROOM);
    REQUIRE(size <= SAVE_ROOM);
    close_world(&source);
    for (unsigned changes = take(input) % 8; changes > 0; changes--) {
        size_t word = take(input) % (size / 4);
        handle__put_word(save, word, (uint32_t)(int32_t)(int8_t)take(input));
    }
    return size;
}

static void load(World *world, const uint8_t *save, size_t size)
{
    uint8_t before[SAVE_ROOM], after[SAVE_ROOM];
    size_t length = handle_table_save(&world->table, before, sizeof before);
    world->lines = world->allocations = 0;
    if (!handle_table_load(&world->table, save, size)) {
        REQUIRE(world->lines == 1 && world->allocations == 0);
        REQUIRE(handle_table_save(&world->table, after, sizeof after) == length);
        REQUIRE(memcmp(before, after, length) == 0);
        return;
    }
    size_t live = 0;
    for (uint64_t bits = 0; bits < IDS; bits++)
        live += handle_table_valid(&world->table, handle_id(bits));
    REQUIRE(world->lines == 0 && live == handle_table_count(&world->table));
    REQUIRE(handle_table_check(&world->table));
    length = handle_table_save(&world->table, after, sizeof after);
    REQUIRE(handle_table_load(&world->table, after, length));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Input input = {bytes, length};
    unsigned kind = take(&input);
    World world;
    open_world(&world, kind);
    play(&world, &input);

    uint8_t room[SAVE_ROOM];
    size_t size = make_save(kind, &input, room);
    if (size >= 4 && !(kind & KEEP_CHECKSUM))
        handle__put_word(room + size - 4, 0, handle__checksum(room, size - 4));
    uint8_t *save = malloc(size ? size : 1); /* of its exact size, so that an over-read is seen */
    REQUIRE(save);
    memcpy(save, room, size);
    load(&world, save, size);
    free(save);

    uint8_t before[SNAPSHOT_ROOM], after[SNAPSHOT_ROOM];
    size = handle_table_snapshot(&world.table, before, sizeof before);
    play(&world, &input);
    REQUIRE(handle_table_check(&world.table) && handle_table_restore(&world.table, before, size));
    REQUIRE(handle_table_snapshot(&world.table, after, sizeof after) == size);
    REQUIRE(memcmp(before, after, size) == 0);
    close_world(&world);
    return 0;
}
