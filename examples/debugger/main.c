/* A game that crashes, to try the gdb printers on. README.md goes through it.

       make build/debugger && gdb -x debugger/lifetimes_gdb.py -ex run build/debugger */
#define ARENA_IMPLEMENTATION
#include "arena.h"
#define ASSETCACHE_DEBUG
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"
#define HANDLE_DEBUG
#define HANDLE_IMPLEMENTATION
#include "handle.h"
#define POOL_IMPLEMENTATION
#include "pool.h"

typedef struct Enemy {
    int health;
    AssetRef skin;
} Enemy;

typedef struct Bullet {
    HandleId target;
} Bullet;

typedef struct Game {
    Arena frame;
    Pool bullets;
    HandleTable enemies;
    AssetCache *assets;
} Game;

/* The bug: an earlier bullet may have killed the target, and nothing here tests for NULL. */
static void hit(Game *game, const Bullet *bullet)
{
    Enemy *enemy = handle_table_get(&game->enemies, bullet->target);
    enemy->health -= 100; /* NOLINT(clang-analyzer-core.NullDereference) */
    if (enemy->health > 0) return;
    assetcache_release(game->assets, enemy->skin);
    handle_table_remove(&game->enemies, bullet->target);
}

static bool load_skin(AssetLoad *load)
{
    return assetload_fail(load, "this game has no decoder");
}

int main(void)
{
    static Game game;
    static char pixels[64];
    HandleTableDesc enemies = {.name = "enemies", .item_size = sizeof(Enemy), .debug = true};
    PoolDesc bullets = {.name = "bullets", .item_size = sizeof(Bullet), .max_capacity = 64};
    if (!arena_init(&game.frame, &(ArenaDesc){.name = "frame"}) ||
        !pool_init(&game.bullets, &bullets) || !handle_table_init(&game.enemies, &enemies))
        return 1;
    game.assets = assetcache_create(&(AssetCacheDesc){.name = "assets", .root = "."});
    if (!game.assets) return 1;

    AssetType skins =
        assetcache_register(game.assets, &(AssetTypeDesc){.name = "skin", .load = load_skin});
    AssetRef green = assetcache_insert(game.assets, skins, "green.png", pixels, sizeof pixels);
    AssetRef missing = assetcache_acquire(game.assets, skins, "troll.png");
    assetcache_wait(game.assets, missing.id);

    HandleId orc = handle_table_add(&game.enemies, &(Enemy){100, green});
    HandleId troll = handle_table_add(&game.enemies, &(Enemy){300, missing});
    HandleId targets[] = {orc, troll, orc};
    for (int i = 0; i < 3; i++) {
        Bullet *bullet = pool_alloc(&game.bullets);
        if (!bullet || !arena_printf(&game.frame, "bullet %d", i)) return 1;
        bullet->target = targets[i];
        hit(&game, bullet);
    }
    return 0;
}
