/* Commits each classic memory bug, to show the report that names it.

       make -C examples build/bugs && examples/build/bugs           every bug
       examples/build/bugs overrun                                  one of them

   Two things turn the reports on: desc.debug on the object, and the *_DEBUG switches, which add the
   file and line. With AddressSanitizer (make SANITIZE=address BUILD=build/asan), a bad write stops
   the program at once instead. */
#define ARENA_DEBUG
#define ARENA_IMPLEMENTATION
#include "arena.h"
#define POOL_DEBUG
#define POOL_IMPLEMENTATION
#include "pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Bullet {
    float x, y;
    int damage;
} Bullet;

typedef struct Game {
    PoolHeap heap;
    Pool bullets;
    Arena frame;
} Game;

static void *need(void *memory)
{
    if (memory) return memory;
    fputs("out of memory\n", stderr);
    exit(1);
}

static void leak(Game *game)
{
    PoolCheckpoint stage = pool_heap_checkpoint(&game->heap, "stage 2");
    char *names[3];
    for (int i = 0; i < 3; i++) {
        names[i] = need(pool_heap_alloc(&game->heap, 8, 0)); /* leak: allocated */
        snprintf(names[i], 8, "orc %d", i);
    }
    pool_heap_free(&game->heap, names[1]);
    if (pool_heap_report_leaks(&game->heap, stage) == 0) return;
    pool_heap_free(&game->heap, names[0]); /* or destroying the heap would report them again */
    pool_heap_free(&game->heap, names[2]);
}

static void overrun(Game *game)
{
    const char *name = "goblin";
    char *copy = need(arena_alloc(&game->frame, strlen(name), 1)); /* overrun: allocated */
    memcpy(copy, name, strlen(name) + 1);                          /* no room for the 0 */
    arena_reset(&game->frame);
}

static void underrun(Game *game)
{
    int *scores = need(ARENA_NEW_ARRAY(&game->frame, int, 4)); /* underrun: allocated */
    int not_found = -1;
    scores[not_found] = 100;
    arena_reset(&game->frame);
}

static void double_free(Game *game)
{
    Bullet *bullet = need(pool_alloc(&game->bullets)); /* double-free: allocated */
    pool_free(&game->bullets, bullet);                 /* double-free: freed */
    pool_free(&game->bullets, bullet);                 /* double-free: found */
}

static void foreign_free(Game *game)
{
    Bullet *bullet = need(ARENA_NEW(&game->frame, Bullet));
    pool_free(&game->bullets, bullet); /* foreign-free: found */
}

static void use_after_free(Game *game)
{
    Bullet *bullet = need(pool_alloc(&game->bullets)); /* use-after-free: allocated */
    pool_free(&game->bullets, bullet);                 /* use-after-free: freed */
    bullet->damage = 10;
    pool_free(&game->bullets, pool_alloc(&game->bullets)); /* reusing the item finds the write */
}

static void use_after_reset(Game *game)
{
    Bullet *target = need(ARENA_NEW(&game->frame, Bullet)); /* use-after-reset: allocated */
    arena_reset(&game->frame);                              /* use-after-reset: freed */
    target->damage = 10;
    need(arena_alloc(&game->frame, 256, 0)); /* the next frame finds the write */
}

static const struct {
    const char *name;
    void (*commit)(Game *game);
} bugs[] = {{"leak", leak},
            {"overrun", overrun},
            {"underrun", underrun},
            {"double-free", double_free},
            {"foreign-free", foreign_free},
            {"use-after-free", use_after_free},
            {"use-after-reset", use_after_reset}};
enum { BUG_COUNT = sizeof bugs / sizeof bugs[0] };

static void print_report(void *user, const char *line)
{
    (void)user;
    printf("  %s\n", line);
}

static void show(int bug)
{
    PoolHeapDesc heap = {.name = "app", .debug = true, .log = print_report};
    PoolDesc bullets = {
        .name = "bullets", .item_size = sizeof(Bullet), .debug = true, .log = print_report};
    ArenaDesc frame = {.name = "frame", .debug = true, .log = print_report};
    Game game;
    if (!pool_heap_init(&game.heap, &heap) || !pool_init(&game.bullets, &bullets) ||
        !arena_init(&game.frame, &frame))
        exit(1);
    printf("%s:\n", bugs[bug].name);
    fflush(stdout);
    bugs[bug].commit(&game);
    arena_destroy(&game.frame);
    pool_destroy(&game.bullets);
    pool_heap_destroy(&game.heap);
}

int main(int argc, char **argv)
{
    int shown = 0;
    for (int bug = 0; bug < BUG_COUNT; bug++) {
        if (argc > 2 || (argc == 2 && strcmp(argv[1], bugs[bug].name) != 0)) continue;
        show(bug);
        shown++;
    }
    if (shown) return 0;
    fputs("usage: bugs [BUG], where BUG is one of:", stderr);
    for (int bug = 0; bug < BUG_COUNT; bug++) fprintf(stderr, " %s", bugs[bug].name);
    fputs("\n", stderr);
    return 2;
}
