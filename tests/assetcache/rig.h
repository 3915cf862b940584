/* A cache over files in memory, and one type of asset whose files are scripts. A file is a list of
   words, and every word not named here is just text:

       need:P  opt:P  id:P    depends on P: plainly, optionally, by id
       read:P  try:P          adds file P to the text; try goes on without it
       bad  reject            fails in load; in finish
       picky                  fails in finish if a dependency's text has "sour"
       gate                   waits in load until the gate opens, or the load is cancelled
       steps:N  cost:N        finishes in N calls; costs N
       tick                   each call of finish takes a second of the world's clock

   Every node checks, as it is finished and unloaded, that what it points to is still there. */
#ifndef RIG_H
#define RIG_H

#include "assetcache.h"
#include "check.h"
#include "hooks.h"
#include "system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In a minimal build the files are in a folder. */
#ifdef ASSETCACHE_MINIMAL
#define MINIMAL 1
#else
#define MINIMAL 0
#endif

/* The workers that a test should ask for, where it wants some. */
#define WORKERS(count) (TEST_THREADS ? (count) : -1)

/* ThreadSanitizer makes all work 20 times slower, and has nothing to find in a single thread. */
#define LONG_RUNS_ON_ONE_THREAD (!CHECK_TSAN)

typedef struct Node {
    char path[64], text[192];
    uint64_t variant;
    int count, steps;
    AssetId ids[8];
    struct Node *links[8]; /* NULL for a dependency by id */
    bool by_id[8], finished, dead;
    struct Node *older;
} Node;

typedef struct Tally {
    char path[64];
    int loads, unloads, discards;
    AssetId id; /* in a minimal build, which cannot find it */
} Tally;

typedef struct WorldFile {
    char path[64], text[192];
    uint64_t stamp;
    int finds, reads, failures_left;
} WorldFile;

/* Files that can be mounted. A zeroed one is empty. */
typedef struct Disk {
    WorldFile files[64];
    int count, closes;
    int reads, fail_at; /* the value of reads that fails */
} Disk;

typedef struct World {
    AssetCacheDesc desc;
    AssetTypeDesc node_desc;
    AssetCache *cache;
    AssetType type;
    TestAlloc heap;
    TestLog log;
    Disk disk;
    Node placeholder;
    Node *nodes; /* all there ever were: the dead stay, to catch pointers to them */
    Tally tallies[128];
    int live, gate_open, at_gate, clock;
    char events[1024]; /* "load:a finish:a ready:a unload:a ", as much as fits */
    bool cycles;       /* so a node may unload after one that it points to */
} World;

extern World world;

void world_describe(int workers); /* the descs, for the test to change; negative: no workers */
void world_open(void);            /* mounts world.disk, unless desc.root is set */
void world_start(int workers);    /* both */
void world_start_watching(void);  /* both, with hot reload and no workers */
void world_end(void);             /* checks that all was unloaded and freed, and no ref was left */

void disk_put(Disk *disk, const char *path, const char *text); /* NULL removes it */
WorldFile *disk_file(Disk *disk, const char *path);
AssetMountDesc disk_mount_desc(Disk *disk, const char *name);
bool disk_mount(Disk *disk, const char *name);
void world_put(const char *path, const char *text);

AssetRef world_acquire(const char *path);
AssetRef world_ready(const char *path); /* acquires, waits, and checks that it is READY */
void world_load_and_release(const char *names, const char *text); /* one for each letter */
AssetRef world_failed(const char *path, const char *cause);
AssetRequest world_request(void); /* whose done is noted in world.events */
AssetRef world_ask(const char *path, const AssetRequest *request);
AssetId world_id(const char *path);
void world_release(AssetRef ref);
void world_reload(const char *path); /* and waits */
void world_settle(void);             /* updates, with no time passing, until nothing is pending */
void world_update(double dt);
size_t world_count(void);
void world_await_gate(int loads);
void world_open_gate(void);

Node *world_node(const char *path);
const char *world_text(const char *path);
const char *world_error(const char *path);
AssetState world_state(const char *path);
uint32_t world_version(const char *path);
Tally world_tally(const char *path);
void world_clear_events(void);

/* Each checks what was noted since it was last cleared, and clears it. */
#define CHECK_EVENTS(want) (CHECK_STR(world.events, want), world_clear_events())
#define CHECK_LOGGED(part) \
    (CHECK_HAS(world.log.text, part), CHECK_EQ(world.log.lines, 1), test_log_clear(&world.log))

/* Updates, a second at a time, until the condition holds. */
#define UPDATE_UNTIL(condition)                  \
    for (int tries = 0; !(condition); tries++) { \
        CHECK(tries < 30000);                    \
        assetcache_update(world.cache, 1);       \
        if (tries > 8) test_pause();             \
    }

#endif
