/* Gives another library a memory budget: all of SQLite runs on one PoolHeap, in one buffer.

       make build/sqlite_heap
       build/sqlite_heap [KIB] [debug | passthrough] [threads]   the budget is 8192 KiB by default

   It fills, indexes, changes and queries a table of scores; with `threads`, on two connections at
   once. With too small a budget SQLite reports that it is out of memory, and the status is 1.
   Either way the heap ends empty. */
#define POOL_DEBUG
#define POOL_IMPLEMENTATION
#include "pool.h"

#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* SQLite's hooks take no user pointer. Any thread that uses SQLite calls them, and not always
   under SQLite's own mutex, so the heap is a shared one. */
static PoolHeap heap;

static void *heap_malloc(int size)
{
    return pool_heap_alloc(&heap, (size_t)size, 0);
}

static void heap_free(void *block)
{
    pool_heap_free(&heap, block);
}

static void *heap_realloc(void *block, int size)
{
    return pool_heap_realloc(&heap, block, (size_t)size, 0);
}

static int heap_size(void *block)
{
    return (int)pool_heap_usable_size(&heap, block);
}

static int heap_roundup(int size)
{
    return (size + 7) & ~7;
}

static int heap_start(void *user)
{
    (void)user;
    return SQLITE_OK;
}

static void heap_stop(void *user)
{
    (void)user;
}

static const char workload[] =
    "CREATE TABLE score(id INTEGER PRIMARY KEY, player TEXT, points INTEGER, replay BLOB);"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)"
    "  INSERT INTO score SELECT i, 'player ' || (i % 97), i * 7919 % 1000, zeroblob(i % 200) FROM "
    "n;"
    "CREATE INDEX by_player ON score(player, points);"
    "DELETE FROM score WHERE id % 3 = 0;"
    "UPDATE score SET points = points * 2 WHERE id % 5 = 0;"
    "VACUUM;"
    "SELECT player, sum(points) AS total FROM score GROUP BY player ORDER BY total DESC LIMIT 3;"
    "SELECT 'characters', length(group_concat(player)) FROM score;"
    "PRAGMA integrity_check;";

static int print_row(void *user, int count, char **values, char **names)
{
    (void)user, (void)names;
    for (int i = 0; i < count; i++) printf("%s%s", values[i], i + 1 < count ? ": " : "\n");
    return 0;
}

typedef struct Connection {
    bool prints;
    int result;
} Connection;

static void *run_connection(void *user)
{
    Connection *connection = user;
    sqlite3 *database = NULL;
    int result = sqlite3_open(":memory:", &database);
    if (result == SQLITE_OK)
        result =
            sqlite3_exec(database, workload, connection->prints ? print_row : NULL, NULL, NULL);
    sqlite3_close(database);
    connection->result = result;
    return NULL;
}

static int run_sqlite(bool threads)
{
    static const sqlite3_mem_methods methods = {heap_malloc,  heap_free,  heap_realloc, heap_size,
                                                heap_roundup, heap_start, heap_stop,    NULL};
    Connection here = {true, SQLITE_OK}, there = {false, SQLITE_OK};
    pthread_t thread;
    int result = sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
    if (result == SQLITE_OK) result = sqlite3_initialize();
    if (result == SQLITE_OK && threads &&
        pthread_create(&thread, NULL, run_connection, &there) != 0)
        result = SQLITE_NOMEM;
    if (result == SQLITE_OK) {
        run_connection(&here);
        if (threads) pthread_join(thread, NULL);
        result = here.result != SQLITE_OK ? here.result : there.result;
    }
    if (result != SQLITE_OK) fprintf(stderr, "SQLite: %s\n", sqlite3_errstr(result));
    sqlite3_shutdown();
    return result;
}

static bool read_arguments(int argc, char **argv, PoolHeapDesc *desc, bool *threads)
{
    for (int i = 1; i < argc; i++) {
        char *end;
        long kib = strtol(argv[i], &end, 10);
        if (strcmp(argv[i], "debug") == 0) desc->debug = true;
        else if (strcmp(argv[i], "passthrough") == 0) desc->passthrough = true;
        else if (strcmp(argv[i], "threads") == 0) *threads = true;
        else if (!*end && kib >= 1 && kib <= 1 << 20) desc->buffer_size = (size_t)kib * 1024;
        else return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    PoolHeapDesc desc = {.name = "sqlite", .buffer_size = 8192 * 1024, .shared = true};
    bool threads = false;
    if (!read_arguments(argc, argv, &desc, &threads)) {
        fprintf(stderr,
                "usage: sqlite_heap [KIB, from 1 to 1048576] [debug | passthrough] [threads]\n");
        return 2;
    }
    desc.buffer = malloc(desc.buffer_size);
    if (!desc.buffer || !pool_heap_init(&heap, &desc)) {
        fprintf(stderr, "no room for a heap of %zu bytes\n", desc.buffer_size);
        free(desc.buffer);
        return 1;
    }

    int result = run_sqlite(threads);
    PoolHeapStats stats = pool_heap_stats(&heap);
    bool clean = pool_heap_check(&heap) && stats.count == 0;
    printf("heap: peak %zu KiB, %zu blocks left, fragmentation %.0f%%\n", stats.peak / 1024,
           stats.count, stats.fragmentation * 100);
    pool_heap_destroy(&heap);
    free(desc.buffer);
    return result == SQLITE_OK && clean ? 0 : 1;
}
