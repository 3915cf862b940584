#include "heap.h"

#include <stdio.h>

#ifdef _WIN32
#include <windows.h>
static SRWLOCK mutex = SRWLOCK_INIT;
#define LOCK() AcquireSRWLockExclusive(&mutex)
#define UNLOCK() ReleaseSRWLockExclusive(&mutex)
#else
#include <pthread.h>
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
#define LOCK() pthread_mutex_lock(&mutex)
#define UNLOCK() pthread_mutex_unlock(&mutex)
#endif

static PoolHeap heap;
static size_t calls;

static void lock(void *user, bool take)
{
    (void)user;
    if (take) LOCK();
    else UNLOCK();
}

/* The heap calls its trace hook under its lock. */
static void count_call(void *user, int event, const char *owner, const void *ptr, size_t size,
                       size_t align, const char *file, int line)
{
    (void)user, (void)event, (void)owner, (void)ptr, (void)size, (void)align, (void)file,
        (void)line;
    calls++;
}

void heap_init(void)
{
    PoolHeapDesc desc = {.name = "engine", .debug = true, .lock = lock, .trace = count_call};
    pool_heap_init(&heap, &desc);
}

size_t heap_shutdown(void)
{
    size_t leaks = pool_heap_stats(&heap).count;
    pool_heap_destroy(&heap);
    return leaks;
}

void *heap_alloc(void *label, void *ptr, size_t old_size, size_t new_size, size_t align)
{
    (void)old_size;
    if (new_size > 0) return pool_heap_realloc_at(&heap, ptr, new_size, align, label, 0);
    pool_heap_free(&heap, ptr);
    return NULL;
}

void heap_walk(PoolWalkFn *visit)
{
    pool_heap_walk(&heap, visit, NULL);
}

HeapUse heap_use(void)
{
    PoolHeapStats stats = pool_heap_stats(&heap);
    HeapUse use = {stats.used, stats.capacity, 0};
    LOCK();
    use.calls = calls;
    UNLOCK();
    return use;
}

void heap_report(void)
{
    HeapUse use = heap_use();
    report_container("engine heap", use.bytes, use.capacity, "bytes");
}

void report_container(const char *name, size_t used, size_t capacity, const char *unit)
{
    printf("  %-12s %10zu of %10zu %s\n", name, used, capacity, unit);
}
