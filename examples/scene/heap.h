/* The one heap behind every arena, pool, table and cache of the engine, so that one report at the
   end can show that nothing leaked. Any thread may use it. */
#ifndef HEAP_H
#define HEAP_H

#include "pool.h"

typedef struct HeapUse {
    size_t bytes, capacity;
    size_t calls; /* allocations, resizes and frees since the start */
} HeapUse;

void heap_init(void);
size_t heap_shutdown(void); /* reports leaks, and returns how many */
void heap_report(void);
HeapUse heap_use(void);

/* The alloc hook for every desc. Its user is a label, such as "level", which stands in for the
   block's file in a leak report and in a walk. */
void *heap_alloc(void *label, void *ptr, size_t old_size, size_t new_size, size_t align);
void heap_walk(PoolWalkFn *visit);

/* Prints one row of the table of containers. */
void report_container(const char *name, size_t used, size_t capacity, const char *unit);

#endif
