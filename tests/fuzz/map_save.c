/* Fuzzes handle_map_load. The input gives a history of a table and its map, and then a save in one
   of two ways: as its own bytes, or as changes to the map's save from earlier in that history. The
   checksum is mostly put right, so that the checks behind it are reached. */
#define HANDLE_IMPLEMENTATION
#include "handle.h"

#include "fuzz.h"

enum { RAW = 1, KEEP_CHECKSUM = 2, SET = 4, STABLE = 8, ROOM = 4096 };

typedef struct World {
    HandleTable table;
    HandleMap map;
    size_t lines, destroyed;
} World;

static void count_line(void *user, const char *line)
{
    REQUIRE(!strchr(line, '\n'));
    ((World *)user)->lines++;
}

static void count_destroyed(void *user, HandleId id, void *item)
{
    World *world = user;
    REQUIRE(item == handle_map_get(&world->map, id));
    world->destroyed++;
}

static void play(World *world, Input *input)
{
    HandleTable *table = &world->table;
    for (unsigned steps = take(input) % 64; steps > 0; steps--) {
        unsigned step = take(input);
        HandleTableIter pick = handle_table_iter(table);
        for (unsigned i = 0; i <= step / 8; i++) handle_table_next(&pick);
        switch (step % 8) {
        case 0: handle_table_remove(table, pick.id); break;
        case 1: handle_table_reissue(table, pick.id); break;
        case 2: handle_map_remove(&world->map, pick.id); break;
        case 3: handle_table_add(table, NULL); break;
        default: handle_map_add(&world->map, handle_table_add(table, NULL), &step); break;
        }
    }
}

/* A refusal has one cause and changes nothing. A save that loads is saved again as it came. */
static void load(World *world, const uint8_t *save, size_t size)
{
    uint8_t before[ROOM], after[ROOM];
    size_t length = handle_table_snapshot(&world->table, before, ROOM);
    HandleMapStats old = handle_map_stats(&world->map);
    world->lines = world->destroyed = 0;
    REQUIRE(length <= ROOM);
    if (handle_map_load(&world->map, save, size)) {
        REQUIRE(world->lines == 0 && world->destroyed == old.count);
        REQUIRE(handle_map_save(&world->map, after, ROOM) == size);
        REQUIRE(memcmp(save, after, size) == 0);
    } else {
        REQUIRE(world->lines == 1 && world->destroyed == 0);
        REQUIRE(handle_map_stats(&world->map).bytes == old.bytes);
        REQUIRE(handle_table_snapshot(&world->table, after, ROOM) == length);
        REQUIRE(memcmp(before, after, length) == 0);
    }
    REQUIRE(handle_table_check(&world->table));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    Input input = {bytes, length};
    unsigned kind = take(&input);
    World world = {.lines = 0};
    HandleTableDesc table = {.index_bits = 5,
                             .generation_bits = 3,
                             .stable = kind & STABLE,
                             .log = count_line,
                             .log_user = &world};
    HandleMapDesc map = {.table = &world.table,
                         .item_size = kind & SET ? 0 : 3,
                         .on_remove = count_destroyed,
                         .on_remove_user = &world};
    REQUIRE(handle_table_init(&world.table, &table) && handle_map_init(&world.map, &map));

    uint8_t room[ROOM];
    play(&world, &input);
    size_t size = handle_map_save(&world.map, room, ROOM);
    play(&world, &input);
    if (kind & RAW) {
        for (size = 0; input.left > 0 && size < ROOM; size++) room[size] = (uint8_t)take(&input);
    } else {
        for (unsigned changes = take(&input) % 4; changes > 0; changes--) {
            size_t word = take(&input) % (size / 4);
            handle__put_word(room, word, take(&input));
        }
    }
    if (size >= 4 && !(kind & KEEP_CHECKSUM))
        handle__put_word(room + size - 4, 0, handle__checksum(room, size - 4));

    uint8_t *save = malloc(size ? size : 1); /* of its exact size, so that an over-read is seen */
    REQUIRE(save);
    load(&world, memcpy(save, room, size), size);
    free(save);

    play(&world, &input);
    REQUIRE(handle_table_check(&world.table));
    handle_map_destroy(&world.map);
    handle_table_destroy(&world.table);
    return 0;
}
