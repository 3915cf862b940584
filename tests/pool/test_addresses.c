/* A pointer's chunk or area is found wherever desc.alloc happens to have put it. */
#include "rig.h"

#include <stdlib.h>

enum { KIB_64 = 65536, PIECES = 12, ROOM = (2 * PIECES + 3) * KIB_64 };

/* Puts large pieces back to back, going up or down, or each at a multiple of 64 KiB; or else
   a Fibonacci number of those apart, where the address map's hash gives them the same cells. */
typedef enum Layout { UP, DOWN, ALIGNED, COLLIDING } Layout;
enum { APART = 89 * KIB_64 };
static Layout layout;
static char *cursor;

static void *place(void *user, void *ptr, size_t old_size, size_t new_size, size_t align)
{
    size_t bytes = (new_size + 7) / 8 * 8;
    if ((ptr ? old_size : new_size) < KIB_64)
        return test_alloc(user, ptr, old_size, new_size, align);
    if (ptr) return NULL;
    if (layout == DOWN) return cursor -= bytes;
    if (layout == COLLIDING) return (cursor += APART) - APART;
    if (layout == ALIGNED) cursor += (0 - (uintptr_t)cursor) % KIB_64;
    cursor += bytes;
    return cursor - bytes;
}

static void try_layouts(void (*use)(void))
{
    char *room = (char *)malloc(ROOM);
    CHECK(room);
    for (size_t round = 0; round < 150; round++) {
        size_t phase = 0 - round / 3 * 24; /* so that edges fall just before and on a multiple */
        layout = (Layout)(round % 3);
        cursor = room + (layout == DOWN ? ROOM - KIB_64 : 0) + (phase - (uintptr_t)room) % KIB_64;
        use();
    }
    free(room);
}

static void use_pool(void)
{
    Pool pool;
    PoolDesc desc = pool_desc(KIB_64 / 4, false);
    void *items[4 * PIECES];
    desc.alloc = place;
    CHECK(pool_init(&pool, &desc));
    for (size_t i = 0; i < COUNT_OF(items); i++) items[i] = pool_alloc(&pool);
    for (size_t step = 0; step < PIECES; step++) {
        size_t first = step * 5 % PIECES * 4;
        for (size_t i = first; i < first + 4; i++) CHECK(pool_free(&pool, items[i]));
        pool_trim(&pool, 0);
        for (size_t i = 0; i < COUNT_OF(items); i++) {
            bool live = i / 4 * 5 % PIECES > step; /* 5 is its own inverse, modulo 12 */
            CHECK_EQ(pool_index(&pool, items[i]), live ? i : POOL_NO_INDEX);
        }
    }
    finish_pool(&pool);
}

TEST(items_are_found_in_chunks_at_any_addresses)
{
    try_layouts(use_pool);
}

static bool shared;

static void use_heap(void)
{
    PoolHeap heap;
    PoolHeapDesc desc = heap_desc(false);
    void *blocks[32 * PIECES];
    desc.alloc = place;
    desc.shared = shared;
    CHECK(pool_heap_init(&heap, &desc));
    for (size_t i = 0; i < COUNT_OF(blocks); i++) blocks[i] = pool_heap_alloc(&heap, 2048, 0);
    for (size_t step = 0; step < COUNT_OF(blocks); step++) {
        CHECK(pool_heap_free(&heap, blocks[step / 32 * 5 % PIECES * 32 + step % 32]));
        if (step % 32 == 31) pool_heap_trim(&heap, 0);
    }
    CHECK_EQ(pool_heap_stats(&heap).capacity, 0);
    finish_heap(&heap);
}

TEST(blocks_are_found_in_areas_at_any_addresses)
{
    try_layouts(use_heap);
}

TEST(items_and_blocks_are_found_where_their_addresses_collide)
{
    char *room = (char *)malloc((PIECES + 3) * APART);
    CHECK(room);
    layout = COLLIDING;
    for (int kind = 0; kind < 3; kind++) {
        cursor = room + (0 - (uintptr_t)room) % 64;
        shared = kind == 2;
        (kind ? use_heap : use_pool)();
    }
    free(room);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(items_are_found_in_chunks_at_any_addresses);
    RUN(blocks_are_found_in_areas_at_any_addresses);
    RUN(items_and_blocks_are_found_where_their_addresses_collide);
    return check_end();
}
