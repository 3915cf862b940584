/* resident WORK heap|malloc: does some work, trims, and prints the MiB that are then resident. */
#define POOL_IMPLEMENTATION
#include "pool.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MIB = 1 << 20 };

static PoolHeap heap;
static Pool pool;
static bool ours;
static void *blocks[1 << 20];
static void *volatile lasting;

static size_t below(size_t bound)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (size_t)(state >> 33) % bound;
}

static void *grow(void *block, size_t from, size_t to)
{
    char *grown = ours ? pool_heap_realloc(&heap, block, to, 0) : realloc(block, to);
    if (!grown) abort();
    memset(grown + from, 1, to - from);
    return grown;
}

static void release(void *block)
{
    if (ours) pool_heap_free(&heap, block);
    else free(block);
}

static void add_small_blocks(int count)
{
    for (int i = 0; i < count; i++) lasting = grow(NULL, 0, 16 + below(500));
}

static void growing_buffer(void)
{
    for (size_t size = 0; size < 290 * MIB; size += MIB / 4) {
        blocks[0] = grow(blocks[0], size, size + MIB / 4);
        add_small_blocks(20);
    }
}

static void temporaries(void)
{
    for (int step = 0; step < 100; step++) {
        blocks[0] = grow(NULL, 0, MIB + below(8 * MIB));
        add_small_blocks(880);
        release(blocks[0]);
    }
}

static void phases(void)
{
    for (size_t size = 32; size <= 4096; size *= 2) {
        size_t count = 40 * MIB / (size * 3 / 2);
        for (size_t i = 0; i < count; i++) blocks[i] = grow(NULL, 0, size + below(size));
        for (size_t i = 0; i < count; i++)
            if (below(10)) release(blocks[i]);
    }
}

/* Fills 200 MB of the heap or a pool, makes one lasting malloc, and frees all or nearly all. */
static void fill(bool pooled, size_t keep_one_in)
{
    if (!pool_init(&pool, &(PoolDesc){.item_size = 400})) abort();
    for (size_t i = 0; i < 500000; i++)
        blocks[i] = pooled ? pool_calloc(&pool) : grow(NULL, 0, 400);
    lasting = malloc(100000);
    for (size_t i = 0; i < 500000; i++) {
        if (keep_one_in && i % keep_one_in == 0) continue;
        if (pooled) pool_free(&pool, blocks[i]);
        else release(blocks[i]);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3) return 2;
    ours = strcmp(argv[2], "heap") == 0;
    lasting = malloc(30 * MIB); /* once this is freed, glibc maps no block below that size */
    if (strncmp(argv[1], "fill", 4) == 0) free(lasting);

    if (strcmp(argv[1], "growing buffer") == 0) growing_buffer();
    else if (strcmp(argv[1], "temporaries") == 0) temporaries();
    else if (strcmp(argv[1], "phases") == 0) phases();
    else fill(strstr(argv[1], "pool") != NULL, strstr(argv[1], "few") ? 5000 : 0);
    pool_trim(&pool, 0);
    if (ours) pool_heap_trim(&heap, 0);
    else malloc_trim(0);

    char line[200];
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) return 1;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "RssAnon:", 8) == 0) printf("%ld\n", strtol(line + 8, NULL, 10) / 1024);
    return fclose(status);
}
