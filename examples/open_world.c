/* Streams an open world through a fixed budget, with no window. A camera sweeps over 10,000 tiles
   of terrain, with a tenth of the memory that they would take together. Near tiles are held in full
   detail and far ones coarsely, and what lies along the camera's heading is fetched ahead of time.

       make build/open_world && build/open_world [--no-prefetch] [--no-workers]

   It prints the peak memory, the placeholders that a player would have seen, and what
   assetcache_update cost. It ends with status 1 if it went over the budget or a tile failed. */
#define _POSIX_C_SOURCE 200809L /* clock_gettime, nanosleep */
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    SIDE = 100,  /* tiles along each edge of the world */
    POINTS = 33, /* heights along each edge of a tile */
    SIGHT = 6,   /* tiles that are visible on each side of the camera's own */
    AHEAD = 3,   /* tiles of travel that are fetched in advance */
    LANE = 11,   /* tiles between two sweeps of the camera */
    FRAMES_PER_TILE = 3,
    MOST_FRAMES = (SIDE / LANE + 2) * SIDE * FRAMES_PER_TILE
};

typedef struct Cell {
    int x, y;
} Cell;

static bool in_world(Cell cell)
{
    return cell.x >= 0 && cell.x < SIDE && cell.y >= 0 && cell.y < SIDE;
}

/* ---- Memory: all that the cache and the loader take is counted here ------------------------- */

typedef struct Meter {
    pthread_mutex_t lock; /* loaders run on several threads */
    size_t used, peak;
} Meter;

/* Nothing here resizes a block, or needs more than malloc's alignment. */
static void *metered(void *user, void *ptr, size_t old_size, size_t new_size, size_t align)
{
    Meter *meter = user;
    (void)align;
    void *block = new_size ? malloc(new_size) : NULL;
    if (new_size && !block) return NULL;
    free(ptr);
    pthread_mutex_lock(&meter->lock);
    meter->used += new_size - old_size;
    if (meter->used > meter->peak) meter->peak = meter->used;
    pthread_mutex_unlock(&meter->lock);
    return block;
}

/* ---- Files: a source that makes up the terrain, where a game would mount its bundles --------- */

static bool parse_tile_path(const char *path, Cell *cell)
{
    char *end;
    cell->x = (int)strtol(path, &end, 10);
    if (*end != '/') return false;
    cell->y = (int)strtol(end + 1, &end, 10);
    return strcmp(end, ".heights") == 0 && in_world(*cell);
}

static bool find_heights(void *user, const char *path, uint64_t *size, uint64_t *stamp)
{
    Cell cell;
    (void)user;
    *size = (uint64_t)POINTS * POINTS;
    *stamp = 0;
    return parse_tile_path(path, &cell);
}

/* A file is rows of heights, a byte each. */
static const char *read_heights(void *user, const char *path, uint64_t offset, void *out,
                                size_t size)
{
    Cell cell;
    (void)user;
    if (!parse_tile_path(path, &cell)) return "no such tile";
    for (size_t i = 0; i < size; i++) {
        int point = (int)(offset + i);
        int x = cell.x * (POINTS - 1) + point % POINTS, y = cell.y * (POINTS - 1) + point / POINTS;
        ((unsigned char *)out)[i] = (unsigned char)(abs(x % 200 - 100) + abs((x + y) % 300 - 150));
    }
    return NULL;
}

/* ---- The asset: one tile's mesh, at the level of detail that the variant names --------------- */

typedef struct Vertex {
    float x, y, height;
} Vertex;

typedef struct Mesh {
    size_t count;
    Vertex vertices[];
} Mesh;

static Mesh placeholder; /* a hole in the ground */

static size_t mesh_bytes(size_t count)
{
    return sizeof(Mesh) + count * sizeof(Vertex);
}

static bool load_mesh(AssetLoad *load)
{
    if (load->size != (size_t)POINTS * POINTS) return assetload_fail(load, "not a tile's heights");
    const unsigned char *heights = load->bytes;
    size_t step = (size_t)1 << load->variant, edge = (POINTS - 1) / step + 1;
    load->cost = mesh_bytes(edge * edge);
    Mesh *mesh = load->data = metered(load->user, NULL, 0, load->cost, 0);
    if (!mesh) return assetload_fail(load, "out of memory");
    mesh->count = 0;
    for (size_t y = 0; y < POINTS; y += step)
        for (size_t x = 0; x < POINTS; x += step)
            mesh->vertices[mesh->count++] = (Vertex){(float)x, (float)y, heights[y * POINTS + x]};
    return true;
}

static void unload_mesh(void *data, void *user)
{
    metered(user, data, mesh_bytes(((Mesh *)data)->count), 0, 0);
}

/* ---- Streaming ------------------------------------------------------------------------------- */

typedef struct Tile {
    AssetRef ref; /* null while it is out of sight */
    int level;
    bool seen;
} Tile;

typedef struct World {
    AssetCache *cache;
    AssetType mesh;
    Tile tiles[SIDE][SIDE];
    size_t tiles_seen, draws, placeholders, vertices;
    double update_times[MOST_FRAMES];
    size_t frames;
} World;

typedef struct TilePath {
    char text[32];
} TilePath;

static TilePath tile_path(Cell cell)
{
    TilePath path;
    snprintf(path.text, sizeof path.text, "%d/%d.heights", cell.x, cell.y);
    return path;
}

static int distance(Cell a, Cell b)
{
    return abs(a.x - b.x) > abs(a.y - b.y) ? abs(a.x - b.x) : abs(a.y - b.y);
}

/* Each level has a quarter of the vertices of the one before. */
static int level_at(int away)
{
    return away <= 2 ? 0 : away <= 4 ? 1 : 2;
}

static void each_tile_around(World *world, Cell camera, int reach,
                             void (*visit)(World *world, Cell cell, int away))
{
    for (Cell cell = {0, camera.y - reach}; cell.y <= camera.y + reach; cell.y++)
        for (cell.x = camera.x - reach; cell.x <= camera.x + reach; cell.x++)
            if (in_world(cell)) visit(world, cell, distance(cell, camera));
}

/* Holds a tile in sight at the right level, and lets go of one that has just left it. */
static void hold(World *world, Cell cell, int away)
{
    Tile *tile = &world->tiles[cell.y][cell.x];
    if (away > SIGHT) {
        assetcache_release(world->cache, tile->ref);
        tile->ref = (AssetRef){0};
        return;
    }
    if (tile->ref.id.bits && tile->level == level_at(away)) return;

    /* The level that it replaces goes on being shown until this one is ready. */
    AssetRequest request = {.holder = "terrain",
                            .priority = SIGHT - away,
                            .variant = (uint64_t)level_at(away),
                            .replaces = tile->ref};
    AssetRef ref = assetcache_request(world->cache, world->mesh, tile_path(cell).text, &request);
    if (!ref.id.bits) return; /* out of memory: keep what there is */
    tile->ref = ref;
    tile->level = level_at(away);
}

static void prefetch(World *world, Cell cell, int away)
{
    /* A prefetch has no ref to cancel it by, so do not let them pile up behind a slow disk. */
    AssetProgress progress = assetcache_progress(world->cache);
    if (progress.total - progress.done > 200) return;
    assetcache_prefetch(world->cache, world->mesh, tile_path(cell).text, (uint64_t)level_at(away));
}

static void draw(World *world, Cell cell, int away)
{
    Tile *tile = &world->tiles[cell.y][cell.x];
    const Mesh *mesh = assetcache_get(world->cache, assetcache_shown(world->cache, tile->ref));
    (void)away;
    world->draws++;
    world->tiles_seen += !tile->seen;
    tile->seen = true;
    if (!mesh || mesh == &placeholder) world->placeholders++;
    else world->vertices += mesh->count;
}

/* ---- The journey ----------------------------------------------------------------------------- */

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* A millisecond stands for the rest of a frame, so the workers have far less time than in a game. */
static void pass_time(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void play_frame(World *world, Cell camera)
{
    each_tile_around(world, camera, SIGHT, draw);
    pass_time();
    double start = seconds();
    assetcache_update(world->cache, 1.0 / 60);
    world->update_times[world->frames++] = seconds() - start;
}

/* East, south, west, south and so on, as a field is mown. No heading: the journey is over. */
static Cell heading_at(Cell camera)
{
    int lane = (camera.y - SIGHT) / LANE, way = lane % 2 ? -1 : 1;
    bool in_lane = (camera.y - SIGHT) % LANE == 0;
    if (in_lane && in_world((Cell){camera.x + way, camera.y})) return (Cell){way, 0};
    return (Cell){0, camera.y + SIGHT < SIDE};
}

static void travel(World *world, bool prefetching)
{
    Cell camera = {0, SIGHT};
    each_tile_around(world, camera, SIGHT, hold);
    while (assetcache_progress(world->cache).fraction < 1) { /* the loading screen */
        pass_time();
        assetcache_update(world->cache, 1.0 / 60);
    }

    for (;;) {
        Cell heading = heading_at(camera);
        for (int i = 1; prefetching && i <= AHEAD; i++) {
            Cell soon = {camera.x + i * heading.x, camera.y + i * heading.y};
            each_tile_around(world, soon, SIGHT, prefetch);
        }
        for (int i = 0; i < FRAMES_PER_TILE; i++) play_frame(world, camera);
        if (heading.x == 0 && heading.y == 0) break;
        camera = (Cell){camera.x + heading.x, camera.y + heading.y};
        each_tile_around(world, camera, SIGHT + 1, hold);
    }
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) assetcache_release(world->cache, world->tiles[y][x].ref);
}

static int by_time(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void print_report(World *world, const AssetTypeStats *meshes)
{
    double *times = world->update_times;
    qsort(times, world->frames, sizeof *times, by_time);
    printf("tiles seen: %zu, in %zu frames of %zu vertices on average\n", world->tiles_seen,
           world->frames, world->vertices / world->frames);
    printf("loads: %llu, of which %llu failed\n", (unsigned long long)meshes->loads,
           (unsigned long long)meshes->failures);
    printf("placeholders seen: %zu, in %zu draws\n", world->placeholders, world->draws);
    printf("update: median %.3f ms, 99th percentile %.3f ms, worst %.3f ms\n",
           times[world->frames / 2] * 1e3, times[world->frames * 99 / 100] * 1e3,
           times[world->frames - 1] * 1e3);
}

static bool open_world(World *world, Meter *meter, size_t budget, bool workers)
{
    AssetCacheDesc desc = {
        .workers = workers ? 0 : -1,
        /* This counts finished meshes. The rest is for unfinished ones, and for the cache itself. */
        .memory_budget = budget / 4 * 3,
        .unload_delay = INFINITY, /* keep all that fits, in case the camera comes back */
        .max_unloads = 100,
        .alloc = metered,
        .alloc_user = meter};
    AssetTypeDesc mesh = {.name = "mesh",
                          .load = load_mesh,
                          .unload = unload_mesh,
                          .placeholder = &placeholder,
                          .user = meter};
    AssetMountDesc terrain = {.path = "terrain", .find = find_heights, .read = read_heights};
    world->cache = assetcache_create(&desc);
    if (!world->cache) return false;
    world->mesh = assetcache_register(world->cache, &mesh);
    return world->mesh.bits && assetcache_change_mounts(world->cache, &terrain, 1);
}

int main(int argc, char **argv)
{
    bool prefetching = true, workers = true;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--no-prefetch") == 0) prefetching = false;
        else if (strcmp(argv[i], "--no-workers") == 0) workers = false;
        else return fputs("usage: open_world [--no-prefetch] [--no-workers]\n", stderr), 2;
    }

    static World world;
    static Meter meter = {.lock = PTHREAD_MUTEX_INITIALIZER};
    size_t whole = (size_t)SIDE * SIDE * mesh_bytes((size_t)POINTS * POINTS), budget = whole / 10;
    if (!open_world(&world, &meter, budget, workers)) {
        assetcache_destroy(world.cache);
        fputs("open_world: cannot set up the cache\n", stderr);
        return 1;
    }
    travel(&world, prefetching);
    AssetTypeStats meshes = assetcache_type_stats(world.cache, world.mesh);
    print_report(&world, &meshes);
    assetcache_destroy(world.cache);
    printf("peak memory: %zu bytes, of a budget of %zu, for a world of %zu\n", meter.peak, budget,
           whole);
    return meter.peak > budget || meshes.failures > 0;
}
