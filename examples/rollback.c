/* Rollback netcode: two peers play at once, though each hears of the other's inputs late.

   A peer guesses that the other player goes on as before, and takes a snapshot before each frame.
   When a guess turns out wrong, it restores that frame's snapshot and plays the frames since again.
   Ships fire bullets, so a wrong guess adds and removes other entities than the truth does; the
   restore takes that back too, ids and all. A frame whose inputs are all known is final, and the
   peers compare hashes of it to detect a desync.

   The network is simulated. Pass "desync" to see one peer go wrong, and be found out.

       make -C examples build/rollback && examples/build/rollback */
#define HANDLE_IMPLEMENTATION
#include "handle.h"

#include <stdio.h>
#include <stdlib.h>

enum { PLAYERS = 2, FRAMES = 600, MAX_DELAY = 7, WINDOW = MAX_DELAY + 1, WIDTH = 64 };

static void require(bool succeeded, const char *what)
{
    if (succeeded) return;
    fprintf(stderr, "rollback: could not make %s\n", what);
    exit(2);
}

/* ---- The game, which knows nothing of the network -------------------------------------------- */

typedef enum Input { INPUT_NONE, INPUT_LEFT, INPUT_RIGHT, INPUT_FIRE, INPUTS } Input;

/* All state is in the table and its maps. It is integers, which every machine computes alike, in
   structs with no padding, which a hash would see. */
typedef struct Position {
    int32_t x, y;
} Position;

typedef struct Ship {
    int32_t player, score;
} Ship;

typedef struct Bullet {
    HandleId owner;
    int64_t speed;
} Bullet;

HANDLE_TYPED_MAP(position, HandleId, Position)
HANDLE_TYPED_MAP(ship, HandleId, Ship)
HANDLE_TYPED_MAP(bullet, HandleId, Bullet)

typedef struct World {
    HandleTable entities;
    HandleMap positions, ships, bullets;
} World;

static void attach(World *world, HandleMap *map, const char *name, size_t item_size)
{
    HandleMapDesc desc = {.name = name, .table = &world->entities, .item_size = item_size};
    require(handle_map_init(map, &desc), name);
}

static HandleId spawn(World *world, Position position)
{
    HandleId id = handle_table_add(&world->entities, NULL);
    require(position_set(&world->positions, id, &position), "an entity");
    return id;
}

static void open_world(World *world, HandleTableDesc desc)
{
    require(handle_table_init(&world->entities, &desc), "the entities");
    attach(world, &world->positions, "positions", sizeof(Position));
    attach(world, &world->ships, "ships", sizeof(Ship));
    attach(world, &world->bullets, "bullets", sizeof(Bullet));
    for (int32_t player = 0; player < PLAYERS; player++) {
        HandleId id = spawn(world, (Position){WIDTH / 2, player * 20});
        require(ship_set(&world->ships, id, &(Ship){player, 0}), "a ship");
    }
}

static void close_world(World *world)
{
    handle_map_destroy(&world->positions);
    handle_map_destroy(&world->ships);
    handle_map_destroy(&world->bullets);
    handle_table_destroy(&world->entities);
}

static void step(World *world, const Input inputs[PLAYERS])
{
    HandleMap *ships[] = {&world->ships, &world->positions};
    for (HandleJoinIter it = handle_join_iter(ships, 2); handle_join_next(&it);) {
        const Ship *ship = it.items[0];
        Position *at = it.items[1];
        Input input = inputs[ship->player];
        at->x = (at->x + WIDTH + (input == INPUT_RIGHT) - (input == INPUT_LEFT)) % WIDTH;
        if (input != INPUT_FIRE) continue;
        Bullet bullet = {it.id, ship->player ? -1 : 1};
        require(bullet_set(&world->bullets, spawn(world, *at), &bullet), "a bullet");
    }

    /* A bullet ends when it reaches the other ship's line, and scores if that ship is near. */
    HandleMap *bullets[] = {&world->bullets, &world->positions};
    for (HandleJoinIter it = handle_join_iter(bullets, 2); handle_join_next(&it);) {
        const Bullet *bullet = it.items[0];
        Position *at = it.items[1];
        at->y += (int32_t)bullet->speed;
        for (HandleJoinIter target = handle_join_iter(ships, 2); handle_join_next(&target);) {
            const Position *there = target.items[1];
            if (there->y != at->y) continue;
            if (abs(there->x - at->x) < 8) ship_get(&world->ships, bullet->owner)->score++;
            handle_table_remove_later(&world->entities, it.id);
        }
    }
    handle_table_flush(&world->entities);
}

/* ---- A peer ---------------------------------------------------------------------------------- */

typedef struct Snapshot {
    unsigned char *bytes;
    size_t size, room;
} Snapshot;

typedef struct Peer {
    World world;
    int player;
    int frame; /* the next one to play */
    int known; /* the other player's inputs have come for the frames below this */
    Input inputs[FRAMES][PLAYERS]; /* from `known` on, the other player's are guesses */
    Snapshot before[WINDOW];       /* a ring: the world before each of the latest frames */
    uint64_t hashes[FRAMES];       /* of the world after each frame */
    int rollbacks, replayed;
} Peer;

/* The first call is enough, unless the world has outgrown this buffer. */
static void take_snapshot(Snapshot *snapshot, const World *world)
{
    snapshot->size = handle_table_snapshot(&world->entities, snapshot->bytes, snapshot->room);
    if (snapshot->size <= snapshot->room) return;
    free(snapshot->bytes);
    snapshot->room = snapshot->size + 1024;
    snapshot->bytes = calloc(1, snapshot->room);
    require(snapshot->bytes, "a snapshot");
    handle_table_snapshot(&world->entities, snapshot->bytes, snapshot->room);
}

/* FNV-1a. Any hash will do. */
static uint64_t hash_of(const Snapshot *snapshot)
{
    uint64_t hash = 0xCBF29CE484222325u;
    for (size_t i = 0; i < snapshot->size; i++) hash = (hash ^ snapshot->bytes[i]) * 0x100000001B3u;
    return hash;
}

static void play_frame(Peer *peer)
{
    int frame = peer->frame++, other = !peer->player;
    if (frame >= peer->known)
        peer->inputs[frame][other] =
            peer->known ? peer->inputs[peer->known - 1][other] : INPUT_NONE;
    step(&peer->world, peer->inputs[frame]);

    Snapshot *after = &peer->before[peer->frame % WINDOW];
    take_snapshot(after, &peer->world);
    peer->hashes[frame] = hash_of(after);
}

/* The other player's next input has come. It is for a frame that this peer has played. */
static void receive(Peer *peer, Input input)
{
    int frame = peer->known++, now = peer->frame;
    Input *guess = &peer->inputs[frame][!peer->player];
    if (*guess == input) return;
    *guess = input;

    const Snapshot *snapshot = &peer->before[frame % WINDOW];
    require(handle_table_restore(&peer->world.entities, snapshot->bytes, snapshot->size),
            "a rollback");
    for (peer->frame = frame; peer->frame < now; peer->replayed++) play_frame(peer);
    peer->rollbacks++;
}

/* ---- The match ------------------------------------------------------------------------------- */

static unsigned roll(unsigned sides)
{
    static uint32_t state = 1;
    state = state * 1664525u + 1013904223u;
    return (state >> 16) % sides;
}

int main(int argc, char **argv)
{
    bool desync = argc == 2 && strcmp(argv[1], "desync") == 0;
    if (argc > 1 && !desync) {
        fprintf(stderr, "usage: rollback [desync]\n");
        return 2;
    }

    /* Their tables are set up differently, which changes no id and no snapshot. */
    static Peer peers[PLAYERS] = {{.player = 0}, {.player = 1}};
    open_world(&peers[0].world, (HandleTableDesc){.name = "host"});
    open_world(&peers[1].world, (HandleTableDesc){.name = "guest", .capacity = 999, .debug = true});
    for (int i = 0; i < PLAYERS; i++) take_snapshot(&peers[i].before[0], &peers[i].world);

    int agreed = 0;
    Input held[PLAYERS] = {INPUT_NONE, INPUT_NONE};
    for (int tick = 0; agreed < FRAMES; tick++) {
        /* Each peer plays its own input at once. */
        for (int i = 0; i < PLAYERS && tick < FRAMES; i++) {
            if (roll(6) == 0) held[i] = (Input)roll(INPUTS);
            peers[i].inputs[tick][i] = held[i];
            play_frame(&peers[i]);
        }

        /* The other's come in order, but late, and by a delay that keeps changing. */
        for (int i = 0; i < PLAYERS; i++) {
            int sent = tick - (int)roll(MAX_DELAY - 1) - 1;
            while (peers[i].known <= sent && peers[i].known < FRAMES)
                receive(&peers[i], peers[!i].inputs[peers[i].known][!i]);
        }
        if (desync && tick >= 300) ((Ship *)handle_map_items(&peers[1].world.ships))->score++;

        while (agreed < peers[0].known && agreed < peers[1].known &&
               peers[0].hashes[agreed] == peers[1].hashes[agreed])
            agreed++;
        if (agreed < peers[0].known && agreed < peers[1].known) break;
    }

    for (int i = 0; i < PLAYERS; i++) {
        Peer *peer = &peers[i];
        const Ship *ships = handle_map_items(&peer->world.ships);
        printf("peer %d: %d rollbacks replayed %d frames; score %d to %d; hash %016llx\n", i,
               peer->rollbacks, peer->replayed, (int)ships[0].score, (int)ships[1].score,
               (unsigned long long)peer->hashes[peer->frame - 1]);
        close_world(&peer->world);
        for (int k = 0; k < WINDOW; k++) free(peer->before[k].bytes);
    }
    if (agreed < FRAMES) printf("desync in frame %d\n", agreed);
    else printf("the hashes are equal in all %d frames\n", agreed);
    return agreed < FRAMES;
}
