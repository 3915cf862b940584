/* malloc and its family on one shared PoolHeap, for a whole Linux program and all its libraries.

       make build/libpool_malloc.so
       LD_PRELOAD=$PWD/build/libpool_malloc.so PROGRAM      an unchanged program
       cc -I.. -pthread game.c malloc/malloc.c malloc/growth.c malloc/names.c      or link it in

   C++'s new and delete come along in all their forms, since the C++ library builds them on these
   calls. A bad free or realloc is named on standard error and refused, and the program goes on.

   With POOL_MALLOC_DEBUG=1 in the environment, blocks get guards and call stacks. Then send the
   program SIGUSR2 twice, at like moments, such as in the menu before and after a level. The second
   signal, and each after it, prints what has grown since the one before. */
#define _GNU_SOURCE /* for the whole family's declarations */
#define POOL_STATIC
#define POOL_IMPLEMENTATION
#include "pool.h"

#include "growth.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static PoolHeap heap;
static enum { UNSTARTED, PLAIN, DEBUGGING } state;

/* A child of fork has one thread, so no other may be half way through the heap. */
static void before_fork(void)
{
    pool_heap_lock(&heap, true);
}

static void after_fork(void)
{
    pool_heap_lock(&heap, false);
}

static size_t report_growth(void)
{
    return pool_heap_report_growth(&heap);
}

/* The first allocation may come before any constructor. It cannot race, as starting a thread
   allocates too. */
static void start(void)
{
    const char *debug = secure_getenv("POOL_MALLOC_DEBUG");
    PoolHeapDesc desc = {.name = "malloc", .shared = true, .log = growth_log};
    desc.debug = debug && *debug && *debug != '0';
    desc.stack = growth_stack;
    if (!pool_heap_init(&heap, &desc)) abort();
    state = desc.debug ? DEBUGGING : PLAIN;
    pthread_atfork(before_fork, after_fork, after_fork);
}

__attribute__((constructor)) static void start_at_the_latest(void)
{
    if (state == UNSTARTED) start();
    if (state == DEBUGGING) growth_listen(report_growth);
}

static void *or_no_memory(void *ptr)
{
    if (!ptr) errno = ENOMEM;
    return ptr;
}

__attribute__((always_inline)) static inline void *allocate(size_t size)
{
    return or_no_memory(pool_heap_alloc(&heap, size, 0));
}

/* Each call that makes a block starts with this. `caller` is the address that it returns to. */
static inline void prepare(const void *caller)
{
    if (__builtin_expect(state == PLAIN, 1)) return;
    if (state == UNSTARTED) start();
    if (state == DEBUGGING) growth_note_stack(caller);
}

#define PREPARE() prepare(__builtin_return_address(0))

__attribute__((noinline)) static void *prepare_and_allocate(const void *caller, size_t size)
{
    prepare(caller);
    return allocate(size);
}

/* Written so that the common path calls nothing. */
void *malloc(size_t size)
{
    if (__builtin_expect(state == PLAIN, 1)) return allocate(size);
    return prepare_and_allocate(__builtin_return_address(0), size);
}

void free(void *ptr)
{
    pool_heap_free(&heap, ptr);
}

void *calloc(size_t nmemb, size_t size)
{
    PREPARE();
    return or_no_memory(pool_heap_calloc(&heap, nmemb, size, 0));
}

/* As in glibc, a size of 0 frees. */
static void *resize(void *ptr, size_t size)
{
    if (size || !ptr) return or_no_memory(pool_heap_realloc(&heap, ptr, size, 0));
    pool_heap_free(&heap, ptr);
    return NULL;
}

void *realloc(void *ptr, size_t size)
{
    if (!ptr && state == PLAIN) return allocate(size);
    PREPARE();
    return resize(ptr, size);
}

void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    PREPARE();
    return resize(ptr, size && nmemb > SIZE_MAX / size ? SIZE_MAX : nmemb * size);
}

static bool is_power_of_two(size_t number)
{
    return number && !(number & (number - 1));
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    PREPARE();
    if (!is_power_of_two(alignment) || alignment < sizeof(void *)) return EINVAL;
    void *ptr = pool_heap_alloc(&heap, size, alignment);
    if (ptr) *memptr = ptr;
    return ptr ? 0 : ENOMEM;
}

void *aligned_alloc(size_t alignment, size_t size)
{
    PREPARE();
    if (is_power_of_two(alignment)) return or_no_memory(pool_heap_alloc(&heap, size, alignment));
    errno = EINVAL;
    return NULL;
}

/* This older call rounds any alignment up to a power of two. */
void *memalign(size_t alignment, size_t size)
{
    size_t power = 1;
    PREPARE();
    while (power && power < alignment) power *= 2;
    if (power) return or_no_memory(pool_heap_alloc(&heap, size, power));
    errno = EINVAL;
    return NULL;
}

void *valloc(size_t size)
{
    PREPARE();
    return or_no_memory(pool_heap_alloc(&heap, size, (size_t)getpagesize()));
}

void *pvalloc(size_t size)
{
    size_t page = (size_t)getpagesize(), whole = (size + page - 1) / page * page;
    PREPARE();
    return or_no_memory(pool_heap_alloc(&heap, whole < size ? SIZE_MAX : whole, page));
}

size_t malloc_usable_size(void *ptr)
{
    return pool_heap_usable_size(&heap, ptr);
}

int malloc_trim(size_t pad)
{
    size_t before = pool_heap_stats(&heap).capacity;
    pool_heap_trim(&heap, pad);
    return pool_heap_stats(&heap).capacity < before;
}
