/* resident WORK heap|malloc: does some work, trims, and prints the MiB that are then resident.
   For threads and calloc, it prints the most that ever were. */
#define POOL_IMPLEMENTATION
#include "pool.h"

#include <malloc.h>
#include <pthread.h>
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

/* A thread replaces blocks that earlier threads made, and ends. */
static void *take_a_turn(void *user)
{
    size_t seed = (size_t)user, first = seed % 4 * 3000;
    for (size_t step = 0; step < 3000; step++) {
        seed = seed * 6364136223846793005u + 1442695040888963407u;
        void **block = &blocks[first + (seed >> 33) % 3000];
        release(*block);
        *block = grow(NULL, 0, 8 + (seed >> 20) % (step % 8 ? 1000 : 30000));
    }
    return NULL;
}

/* Each thread's stack has another size, so the system does not give it an old one's addresses. */
static void threads_come_and_go(void)
{
    pthread_t threads[4];
    pthread_attr_t attributes;
    if (!pool_heap_init(&heap, &(PoolHeapDesc){.shared = true})) abort();
    pthread_attr_init(&attributes);
    for (size_t round = 0; round < 50; round++) {
        pthread_attr_setstacksize(&attributes, (round + 1) << 16);
        for (size_t i = 0; i < 4; i++)
            if (pthread_create(&threads[i], &attributes, take_a_turn, (void *)(round * 5 + i)))
                abort();
        for (size_t i = 0; i < 4; i++) pthread_join(threads[i], NULL);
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
    else if (strcmp(argv[1], "threads") == 0) threads_come_and_go();
    else if (strcmp(argv[1], "calloc") == 0) lasting = pool_heap_calloc(&heap, 1024, MIB, 0);
    else fill(strstr(argv[1], "pool") != NULL, strstr(argv[1], "few") ? 5000 : 0);
    if (!lasting) abort();
    pool_trim(&pool, 0);
    if (ours) pool_heap_trim(&heap, 0);
    else malloc_trim(0);

    char line[200];
    bool peak = strcmp(argv[1], "threads") == 0 || strcmp(argv[1], "calloc") == 0;
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) return 1;
    while (fgets(line, sizeof line, status))
        if (strstr(line, peak ? "VmHWM:" : "RssAnon:"))
            printf("%ld\n", strtol(line + 8, NULL, 10) / 1024);
    return fclose(status);
}
