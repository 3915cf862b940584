/* pool.h 1.0.0: memory that is freed piece by piece: a fixed-size pool and a general heap.
SPDX-License-Identifier: MIT-0

USE

    Copy this file into your project and include it where you need it. In one C99 or C++11 file,
    define POOL_IMPLEMENTATION first. The examples are C: in C++, start a struct as `= {}`, and then
    set its fields.

EXAMPLE

    ```c
    #define POOL_IMPLEMENTATION
    #include "pool.h"

    typedef struct Bullet { float x, speed; } Bullet;

    int main(void)
    {
        Pool bullets;
        if (!pool_init(&bullets, &(PoolDesc){.item_size = sizeof(Bullet)})) return 1;
        for (int frame = 0; frame < 100; frame++) {
            Bullet *fired = pool_calloc(&bullets);
            if (fired) fired->speed = 5;
            PoolIter iter = pool_iter(&bullets);
            for (Bullet *bullet; (bullet = pool_next(&iter));)
                if ((bullet->x += bullet->speed) > 80) pool_free(&bullets, bullet);
        }
        pool_destroy(&bullets); // frees those still in flight
    }
    ```

POOLS AND HEAPS

    A Pool hands out items of one size, and a PoolHeap blocks of any size. Each lives in a buffer
    of yours, or grows through desc.alloc, by default malloc. For both:

    - An alignment is a power of two, or 0 for 16, which suits any standard type.
    - Nothing moves, but for a block that you resize. No destructor runs.
    - Failure is NULL or false in every build, and leaves the object unchanged and usable. Running
      out is silent; misuse also goes to desc.log, as one line.
    - A dead, interior or foreign pointer is refused in every build, in constant time, and is never
      read through. But a second free after the memory was handed out again cannot be told from a
      first. Where references can outlive their object, use the ids of handle.h.
    - Memory is kept for reuse until a trim, so a steady state never calls desc.alloc.
    - Allocating and freeing are O(1), growth aside. That takes one piece from desc.alloc (64 KiB,
      up to a sixteenth of what is held, or one large block) and sets up its bookkeeping. Now and
      then it also rebuilds a table with an entry for each 64 KiB held. Where no pause is allowed,
      give a buffer or a capacity.
    - Do not copy one, or move one that has a trace hook, a checkpoint or a walk.

THE POOL

    A pool is a set of chunks. A bit for each slot says whether it is live, so an item costs half a
    byte beyond its size rounded up to item_align. (Set that for small items: by default it is 16.)
    Nothing is kept inside a free slot, so a write after free cannot damage the pool.

        chunk  [ head | bits ][ item ][      ][ item ][ item ][      ] ...

    The first chunk holds desc.capacity items, and a pool is fastest while it needs no other. To
    choose a capacity, play for a while, read pool_stats().peak, and take 1.5 times that. With a
    buffer a pool has all the items that fit, up to max_capacity, or without that up to capacity.

    ```c
    #define POOL_IMPLEMENTATION
    #include "pool.h"

    typedef struct Enemy { int health, ammo; } Enemy;

    int main(void)
    {
        static char memory[4096];
        Enemy fresh = {100, 30};
        PoolDesc desc = {.name = "enemies", .item_size = sizeof fresh, .item_template = &fresh,
                         .capacity = 200};
        if (pool_buffer_size(&desc) > sizeof memory) return 1;
        desc.buffer = memory; // so this pool never allocates
        desc.buffer_size = sizeof memory;

        Pool enemies;
        if (!pool_init(&enemies, &desc)) return 1;
        Enemy *enemy = pool_alloc(&enemies);        // a copy of fresh
        size_t index = pool_index(&enemies, enemy); // below 200, for use in a side table
        bool same = pool_item(&enemies, index) == enemy && enemy->health == 100;
        pool_destroy(&enemies);
        return same ? 0 : 1;
    }
    ```

THE HEAP

    Give each part of a program (system, game, containers) a named heap, and each has its own
    budget, statistics and leak reports. A heap divides its areas into pages of 256 bytes:

        area   [ head | a tag for each page ][ slab: | | | | ][ block    ][ free run ][ block ] ...

    Sizes up to 1024 (in a small heap, 512) are rounded up to a multiple of 16, and share a slab
    with others of that size. Other blocks take whole pages, join their free neighbours when freed,
    and grow in place into a free run that follows. No block has a header; the tags take 1.6% of an
    area. A search is bounded, so it can miss a run that is under a sixteenth larger than needed.

    A zeroed heap works already, so a static constructor can allocate before main has set it up.

    ```c
    #define POOL_IMPLEMENTATION
    #include "pool.h"

    static PoolHeap game;

    int main(void)
    {
        char *text = pool_heap_alloc(&game, 100, 0);
        pool_heap_configure(&game, &(PoolHeapDesc){.name = "game"}); // keeps its blocks
        char *longer = pool_heap_realloc(&game, text, 5000, 0);
        if (longer) text = longer;

        Pool sparks; // takes its chunks from the heap
        PoolDesc desc = {.item_size = 32, .alloc = pool_heap_allocator, .alloc_user = &game};
        if (!pool_init(&sparks, &desc) || !pool_alloc(&sparks)) return 1;
        pool_destroy(&sparks);

        pool_heap_free(&game, text);
        size_t left = pool_heap_stats(&game).count;
        pool_heap_destroy(&game);
        return left == 0 ? 0 : 1;
    }
    ```

    With desc.passthrough, each block is one call to desc.alloc or malloc, of its exact size, so
    that Valgrind and heap profilers see it. The heap keeps a table of those blocks, so its calls
    still work; destroy it before the program ends, or such tools will count leaks as reachable.
    With desc.trace, a block takes a word more, so that its free can repeat the size asked for.

RANGES

    A PoolRanges hands out parts of something that it never touches: a vertex buffer, a descriptor
    table, a file. You choose the unit. A range is an offset, a size, and a ticket that proves it.
    A ticket is never given out twice, so a second free is refused however late it comes.

    A GPU may still be reading a range when you have finished with it. Free it after a fence, which
    is any number that rises, such as the frame's. Retire each fence once the GPU has passed it.

    ```c
    #define POOL_IMPLEMENTATION
    #include "pool.h"

    int main(void)
    {
        PoolRanges vertices;
        if (!pool_ranges_init(&vertices, &(PoolRangesDesc){.size = 1 << 20})) return 1;
        PoolRange mesh = pool_ranges_alloc(&vertices, 500 * 36, 36); // 500 vertices of 36 bytes
        if (!mesh.ticket) return 1; // or enlarge your buffer, and call pool_ranges_grow

        pool_ranges_free_after(&vertices, mesh, 7);      // frame 7 still draws it
        size_t early = pool_ranges_retire(&vertices, 6); // 0
        size_t freed = pool_ranges_retire(&vertices, 7); // 1
        pool_ranges_destroy(&vertices);
        return early == 0 && freed == 1 ? 0 : 1;
    }
    ```

    The bookkeeping takes 48 bytes for each range, free or taken. When it is full it doubles, which
    copies it; desc.capacity avoids that pause.

DEBUGGING

    desc.debug turns on the debug layer for one object; off, it costs no byte and no time. Define
    POOL_DEBUG as well, so that reports give the guilty file and line. Each allocation or resize
    gets a serial number, from 1, and 104 more bytes; a debug heap rounds all blocks up to pages.

        [ record: serial, size, sites ][ guard ][ your bytes ][ guard ]

    Fresh memory and guards hold 0xCD, and freed memory 0xDEADBEEF. Guards are checked when their
    block is resized or freed, and freed memory when it is reused or given back; pool_check and
    pool_heap_check check both. A block with a damaged guard is refused, and stays live. A reset or
    destroy reports what it finds, and still frees.

    ```c
    #define POOL_DEBUG
    #define POOL_IMPLEMENTATION
    #include "pool.h"

    int main(void)
    {
        PoolHeap heap;
        pool_heap_init(&heap, &(PoolHeapDesc){.name = "app", .debug = true});
        PoolCheckpoint stage = pool_heap_checkpoint(&heap, "stage 2");
        void *forgotten = pool_heap_alloc(&heap, 24, 0);
        size_t leaks = pool_heap_report_leaks(&heap, stage); // logs the line above, as leak #1
        pool_heap_free(&heap, forgotten);
        pool_heap_destroy(&heap);
        return leaks == 1 ? 0 : 1;
    }
    ```

    If the implementation is built with AddressSanitizer, all that is not allocated is poisoned,
    with or without desc.debug, and items are aligned to at least 8. Destroy an object before its
    buffer is reused or goes out of scope, to lift the poison.

SWITCHES

    POOL_IMPLEMENTATION  Compiles the implementation in this file, even after a plain include.
    POOL_STATIC          Makes every function static.
    POOL_API             Replaces extern, for example with __declspec(dllexport).
    POOL_ASSERT(x)       Replaces assert. It guards only this file's own invariants.
    POOL_DEBUG           Makes this file's calls pass __FILE__ and __LINE__, and nothing else.
    POOL_BREAK()         Replaces the debugger trap of pool_break_on and pool_heap_break_on.
    POOL_NO_DEBUG        Compiles the debug layer out; desc.debug is then ignored.
    POOL_NO_RANGES       Compiles PoolRanges out.
    POOL_NO_OS           Changes nothing: this file uses only the C library.

    None changes a struct's layout, so files built with different switches can share an object.

THREADS

    A pool belongs to one thread at a time, and so does a heap without desc.lock. With it, any
    thread may make any call but init, configure and destroy. Hooks run on the calling thread, with
    the lock held, and must not use the object that called them; item_init may.

LIMITS

                                            64-bit     32-bit
    a block; a pool's capacity or buffer    64 GiB     1 GiB
    item_size, and any alignment            16 GiB     256 MiB
    a heap's buffer                         about 600 bytes to twice the largest block
    name of an object or checkpoint         63 bytes; the rest is cut
    path in a log line                      its last 255 bytes

MESSAGES

    A line reads: enemy.c(78): heap "app": overrun of #80: 24 bytes at 0x6230fb0, ...

    alignment 24 is no power of two     Size and alignment may be swapped.
    double free, realloc after free     The block was freed already, or a reset took it.
    free of interior pointer            The pointer was advanced, or is to a field or base class.
    free of foreign pointer             It is another object's, or malloc's, or was trimmed away.
    overrun, underrun of #80            A write outside the block that was allocated at that line.
    write after free of #80             A pointer outlived the free named at the end.
    stray write                         A write that hit a record, or memory with no known owner.
    damaged bookkeeping                 A wild write; desc.debug will usually name it.
    leak #80                            Still live. pool_break_on(pool, 80) stops at its birth.
    a crash at 0xdeadbeef...            A pointer was read from freed memory.
    a crash at 0xcdcdcdcd...            A pointer was read from memory that was never set.
    ASan's use-after-poison             A use after a free or reset, or beyond a block's end.
*/
#ifndef POOL__DECLARED
#define POOL__DECLARED

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define POOL_VERSION_MAJOR 1
#define POOL_VERSION_MINOR 0
#define POOL_VERSION_PATCH 0

#ifndef POOL_API
#if defined(POOL_STATIC) && defined(__GNUC__)
#define POOL_API static __attribute__((unused))
#elif defined(POOL_STATIC)
#define POOL_API static
#else
#define POOL_API extern
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Hooks ----------------------------------------------------------------------------------- */

/* ptr NULL allocates, new_size 0 frees, both is a no-op; anything else resizes. align 0 suits any
   standard type. A shrink never fails; a failed resize returns NULL and keeps the block. */
typedef void *PoolAllocFn(void *user, void *ptr, size_t old_size, size_t new_size, size_t align);

/* Takes one line, without a newline. */
typedef void PoolLogFn(void *user, const char *line);

/* event: 'a' allocate, 'f' free, 'r' reset or destroy (size 0). A resize is 'f' then 'a'. owner is
   the object's name, at an address that no other live object shares. align is 0 where unknown. */
typedef void PoolTraceFn(void *user, int event, const char *owner, const void *ptr, size_t size,
                         size_t align, const char *file, int line);

/* Makes an item ready, just before pool_alloc returns it. */
typedef void PoolItemFn(void *user, void *item);

/* Takes a lock if `take` is true, and otherwise releases it. It need not be recursive. */
typedef void PoolLockFn(void *user, bool take);

/* ---- The pool -------------------------------------------------------------------------------- */

typedef struct Pool Pool;
typedef struct PoolIter PoolIter;

/* Zero means the default. */
typedef struct PoolDesc {
    const char *name;
    size_t item_size;
    size_t item_align;   /* 0: 16, which suits any standard type */
    size_t capacity;     /* items ready at init */
    size_t max_capacity; /* 0: grows without limit */
    void *buffer;        /* the caller's memory, at any address; such a pool never grows */
    size_t buffer_size;
    bool debug;
    PoolAllocFn *alloc; /* default: malloc */
    void *alloc_user;
    PoolLogFn *log; /* default: stderr */
    void *log_user;
    PoolTraceFn *trace;
    void *trace_user;
    const void *item_template; /* what each new item starts as; init takes a copy */
    PoolItemFn *item_init;     /* runs on each new item, after the template */
    void *item_init_user;
} PoolDesc;

typedef struct PoolStats {
    size_t count, peak, capacity; /* items: live, the most ever live, and room without growing */
    size_t bytes;                 /* memory held, with all bookkeeping */
} PoolStats;

#define POOL_NO_INDEX SIZE_MAX

/* Sets up a pool. False if memory runs out, or if desc contradicts itself, which is logged; the
   pool is then zeroed. O(capacity / 64). */
POOL_API bool pool_init(Pool *pool, const PoolDesc *desc);

/* Gives back all memory, and zeroes the pool. With desc.debug, what is still live is reported as
   leaked: reset first to drop items on purpose. Harmless on a zeroed pool. O(chunks). */
POOL_API void pool_destroy(Pool *pool);

/* A new item: uninitialised, unless the pool has an item_template or item_init. NULL if the pool is
   full or memory runs out. O(1). */
static inline void *pool_alloc(Pool *pool);

/* Like pool_alloc, but the item is all zeroes: item_template and item_init are skipped. */
POOL_API void *pool_calloc(Pool *pool);

/* Frees an item; NULL does nothing, and is true. A dead, interior or foreign pointer, or an item
   whose guard is damaged, is logged and refused with false. O(1). */
static inline bool pool_free(Pool *pool, void *item);

/* Frees every item, and keeps the memory. O(capacity / 64). */
POOL_API void pool_reset(Pool *pool);

/* How many items are live. O(1). */
static inline size_t pool_count(const Pool *pool);

/* A walk: pool_next gives each live item once, in index order, and then NULL. Freeing any item
   meanwhile is safe, as are reset and trim; an item allocated meanwhile may or may not be visited.
   A whole walk is O(count + capacity / 64). */
static inline PoolIter pool_iter(Pool *pool);
static inline void *pool_next(PoolIter *iter);

/* Whether this is the address of a live item. Any pointer may be asked about. O(1). */
POOL_API bool pool_valid(const Pool *pool, const void *item);

/* A live item's index, or else POOL_NO_INDEX. An item keeps its index for life. Indices count from
   0, and stay below the largest capacity that the pool has had. O(1). */
POOL_API size_t pool_index(const Pool *pool, const void *item);

/* The live item with this index, or else NULL. O(1). */
POOL_API void *pool_item(const Pool *pool, size_t index);

/* Gives back chunks that hold no item, as long as room for `keep` items remains. A pool in a buffer
   stays as it is. O(capacity / 64). */
POOL_API void pool_trim(Pool *pool, size_t keep);

/* O(1). */
POOL_API PoolStats pool_stats(const Pool *pool);

/* The buffer_size that holds exactly desc->capacity items at any address, given the rest of desc
   (debug and item_template take room). 0 if the size overflows or desc describes no items. */
POOL_API size_t pool_buffer_size(const PoolDesc *desc);

/* ---- The heap -------------------------------------------------------------------------------- */

typedef struct PoolHeap PoolHeap;

typedef struct PoolHeapDesc {
    const char *name;
    void *buffer; /* the caller's memory, at any address; without it the heap grows through alloc */
    size_t buffer_size;
    bool debug;
    PoolAllocFn *alloc; /* default: malloc */
    void *alloc_user;
    PoolLogFn *log; /* default: stderr */
    void *log_user;
    PoolTraceFn *trace;
    void *trace_user;
    PoolLockFn *lock; /* with it, any thread may use the heap */
    void *lock_user;
    bool passthrough; /* each block comes straight from alloc, and buffer goes unused */
} PoolHeapDesc;

typedef struct PoolHeapStats {
    size_t count;         /* live blocks */
    size_t used, peak;    /* their bytes, with rounding and guards: now, and the most ever */
    size_t capacity;      /* bytes that the heap has to hand out */
    size_t free;          /* capacity - used */
    size_t largest_free;  /* the largest size that can be allocated without growing */
    double fragmentation; /* the share of free bytes outside the largest free block, 0 to 1 */
} PoolHeapStats;

/* Sets up a heap; a zeroed PoolHeap is a growing one already. Allocates nothing. False if desc
   contradicts itself, which is logged; the heap is then zeroed. O(buffer_size / 256). */
POOL_API bool pool_heap_init(PoolHeap *heap, const PoolHeapDesc *desc);

/* Gives back all memory, live blocks too, and zeroes the heap, which makes it an empty growing one.
   With desc.debug, what is still live is reported as leaked. O(areas). */
POOL_API void pool_heap_destroy(PoolHeap *heap);

/* A new, uninitialised block; a size of 0 gives one too. align is a power of two, or 0 for 16. NULL
   if memory runs out, or for any other align, which is logged. O(1). */
static inline void *pool_heap_alloc(PoolHeap *heap, size_t size, size_t align);

/* Resizes a block, in place where it can; ptr NULL allocates. A size of 0 does not free, and align
   must be given again. NULL, with the block as it was, where alloc or free would fail; but a shrink
   always has room. O(1), plus the copy if the block moves. */
POOL_API void *pool_heap_realloc(PoolHeap *heap, void *ptr, size_t size, size_t align);

/* Frees a block; NULL does nothing, and is true. A dead, interior or foreign pointer, or a block
   whose guard is damaged, is logged and refused with false. O(1). */
static inline bool pool_heap_free(PoolHeap *heap, void *ptr);

/* The heap as the alloc hook of any of these headers, or of another library; user is the PoolHeap.
   It ignores old_size, and has no call site to report. An asset cache calls it from its workers,
   so give that a heap of its own, or one with desc.lock. */
POOL_API PoolAllocFn pool_heap_allocator;

/* Whether this is the address of a live block. Any pointer may be asked about. O(1). */
POOL_API bool pool_heap_valid(const PoolHeap *heap, const void *ptr);

/* How many bytes of a live block may be used: at least what was asked for. Otherwise 0. O(1). */
POOL_API size_t pool_heap_usable_size(const PoolHeap *heap, const void *ptr);

/* Gives a zeroed or working heap a new desc, and keeps its blocks. While any is live, only name,
   log and lock can change: another difference is logged, and refused with false. O(1) for those
   three; otherwise it is a destroy and an init. */
POOL_API bool pool_heap_configure(PoolHeap *heap, const PoolHeapDesc *desc);

/* Gives back areas that hold no block, as long as a capacity of `keep` bytes remains. A heap in a
   buffer keeps it. O(areas). */
POOL_API void pool_heap_trim(PoolHeap *heap, size_t keep);

/* O(1). */
POOL_API PoolHeapStats pool_heap_stats(const PoolHeap *heap);

/* ---- Ranges ---------------------------------------------------------------------------------- */

#ifndef POOL_NO_RANGES

typedef struct PoolRanges PoolRanges;

typedef struct PoolRangesDesc {
    const char *name;
    uint64_t size;      /* in any unit; 0: nothing fits until pool_ranges_grow */
    size_t capacity;    /* live ranges that the bookkeeping has room for at init; it grows */
    PoolAllocFn *alloc; /* for the bookkeeping; default: malloc */
    void *alloc_user;
    PoolLogFn *log; /* default: stderr */
    void *log_user;
    PoolTraceFn *trace; /* is given the offset as ptr, and the multiple as align */
    void *trace_user;
} PoolRangesDesc;

typedef struct PoolRange {
    uint64_t offset, size;
    uint64_t ticket; /* 0: no range */
} PoolRange;

typedef struct PoolRangesStats {
    uint64_t count;        /* ranges taken, those that wait for a fence included */
    uint64_t used, peak;   /* their units: now, and the most ever */
    uint64_t size;         /* the total */
    uint64_t largest_free; /* the largest size that can be allocated */
} PoolRangesStats;

/* Sets up desc.size units, all free. False if memory runs out, or if desc.capacity is too large,
   which is logged; the object is then zeroed, which makes it an empty one of size 0. O(1). */
POOL_API bool pool_ranges_init(PoolRanges *ranges, const PoolRangesDesc *desc);

/* Gives back the bookkeeping, and zeroes the object. Ranges still taken are dropped in silence. */
POOL_API void pool_ranges_destroy(PoolRanges *ranges);

/* Takes exactly `size` units, at an offset that is a multiple of `multiple`. That may be any
   number, such as a stride of 36; 0 is 1. The ticket is 0 if no free range can hold the request, if
   memory runs out, or for a size of 0, which is logged. O(1), but before it gives up it looks at
   each free range of about that size. */
POOL_API PoolRange pool_ranges_alloc(PoolRanges *ranges, uint64_t size, uint64_t multiple);

/* Frees a range; a ticket of 0 does nothing, and is true. A stale or foreign ticket, or a changed
   offset or size, is logged and refused with false. Needs no memory. O(1). */
POOL_API bool pool_ranges_free(PoolRanges *ranges, PoolRange range);

/* Like pool_ranges_free, but the range stays taken until a retire with this fence or a later one.
   Its ticket is stale at once. */
POOL_API bool pool_ranges_free_after(PoolRanges *ranges, PoolRange range, uint64_t fence);

/* Frees the ranges that wait for this fence or an earlier one, and returns how many. O(those), or
   O(all that wait) if their fences were not given in order. */
POOL_API size_t pool_ranges_retire(PoolRanges *ranges, uint64_t fence);

/* Raises the total to `size`; no range moves. False if memory runs out, or for a size below the
   present one, which is logged. O(1). */
POOL_API bool pool_ranges_grow(PoolRanges *ranges, uint64_t size);

/* O(free ranges of about the largest size). */
POOL_API PoolRangesStats pool_ranges_stats(const PoolRanges *ranges);

#endif /* POOL_NO_RANGES */

/* ---- Debugging ------------------------------------------------------------------------------- */

/* A moment in the life of one pool or heap. It is a plain value, so checkpoints nest freely. */
typedef struct PoolCheckpoint {
    const void *owner;
    uint64_t serial; /* of the last allocation before it */
    char name[64];
} PoolCheckpoint;

/* Checks the bookkeeping and, with desc.debug, every guard and all freed memory. Logs each fault,
   and is true if there is none. O(capacity). */
POOL_API bool pool_check(Pool *pool);
POOL_API bool pool_heap_check(PoolHeap *heap);

/* The present moment, under a name that reports will show. O(1). */
POOL_API PoolCheckpoint pool_checkpoint(const Pool *pool, const char *name);
POOL_API PoolCheckpoint pool_heap_checkpoint(PoolHeap *heap, const char *name);

/* Logs what was allocated or resized since a checkpoint and is still live, and returns how many
   there are. A zeroed checkpoint is the start. Without desc.debug, or with another object's
   checkpoint, it logs that, and counts all that is live. O(live), for each 64 call sites. */
POOL_API size_t pool_report_leaks(Pool *pool, PoolCheckpoint since);
POOL_API size_t pool_heap_report_leaks(PoolHeap *heap, PoolCheckpoint since);

/* Runs POOL_BREAK() inside the allocation with this serial number, the #80 of a report; 0 cancels.
   Without desc.debug it logs that it cannot. */
POOL_API void pool_break_on(Pool *pool, uint64_t serial);
POOL_API void pool_heap_break_on(PoolHeap *heap, uint64_t serial);

/* The calls above, told where they were made; POOL_DEBUG turns each foo into its foo_at. `file` is
   kept, not copied, and may be NULL. */
static inline void *pool_alloc_at(Pool *pool, const char *file, int line);
POOL_API void *pool_calloc_at(Pool *pool, const char *file, int line);
static inline bool pool_free_at(Pool *pool, void *item, const char *file, int line);
POOL_API void pool_reset_at(Pool *pool, const char *file, int line);
static inline void *pool_heap_alloc_at(PoolHeap *heap, size_t size, size_t align, const char *file,
                                       int line);
POOL_API void *pool_heap_realloc_at(PoolHeap *heap, void *ptr, size_t size, size_t align,
                                    const char *file, int line);
static inline bool pool_heap_free_at(PoolHeap *heap, void *ptr, const char *file, int line);

/* ---- Private: data structures ---------------------------------------------------------------- */

enum {
    POOL__READY = 128,       /* vacant slots that a pool keeps at hand */
    POOL__ALIGN = 16,        /* the default alignment, and the step between size classes */
    POOL__CLASSES = 64,      /* so blocks of up to 1024 bytes come from slabs */
    POOL__SLAB_HEAD = 64,    /* the bytes before a slab's slots */
    POOL__PAGE = 256,        /* the heap's unit for everything else */
    POOL__BINS = 448,        /* lists of free runs: 16 for each doubling of the size */
    POOL__GRANULE = 1 << 16, /* the address map's unit */
    POOL__NAME = 64
};

/* What pools and heaps have in common. */
typedef struct Pool__Core {
    bool watched; /* something must see each call, so the inline paths stand aside */
    bool debug;
    char kind[8]; /* a copy, since the library that made the object may be unloaded */
    PoolAllocFn *alloc;
    PoolLogFn *log;
    PoolTraceFn *trace;
    void *alloc_user, *log_user, *trace_user;
    uint64_t serial, break_on;
    char name[POOL__NAME];
} Pool__Core;

/* A slot size, as odd << shift, with the inverse of odd modulo the word size. */
typedef struct Pool__Divisor {
    uintptr_t inverse;
    unsigned shift;
} Pool__Divisor;

/* The head of each piece of memory that a pool (a chunk) or a heap (an area) holds. */
typedef struct Pool__Span {
    char *start;  /* the first item, or page */
    size_t count; /* of items, or pages */
    size_t bytes; /* of the whole piece, from this head on */
} Pool__Span;

/* The address map says which span a pointer might be in, without touching the pointer. It is a hash
   table with a cell for each 64 KiB granule of address space that a span overlaps:

       granules   |    7    |    8    |    9    |      cell 7: A, A
       spans          [ A        ][ B         ]        cell 8: A, B      cell 9: B, B

   A span in the table is at least a granule long, so no granule meets more than two. The one span
   that may be shorter, or any span that is alone so far, is `lone` and needs no table. */
typedef struct Pool__Cell {
    uintptr_t key; /* 0: an empty cell */
    union {
        Pool__Span *spans[2]; /* the lower, then the higher */
        struct {
            size_t bytes, align;
        } block; /* in a passthrough heap, where the key is a block's own address */
    } is;
} Pool__Cell;

typedef struct Pool__Map {
    Pool__Cell *cells; /* linear probing; at most a quarter are in use */
    Pool__Span *lone;
    size_t size, count; /* cells in all, a power of two, and cells in use */
} Pool__Map;

/* | Pool__Chunk | a Pool__Group for each 64 slots | slots | */
typedef struct Pool__Chunk {
    Pool__Span span;
    uint64_t base; /* the index of its first item */
} Pool__Chunk;

/* 64 slots of a chunk. The bits alone say which are live: nothing is kept in a vacant slot. */
typedef struct Pool__Group {
    uint64_t vacant, all;     /* a bit for each free slot, and for each slot that exists */
    struct Pool__Group *next; /* on the list of open groups; the last has itself; NULL: not on it */
    char *items;
} Pool__Group;

/* Frees are noted on the ready stack, and an allocation undoes the newest. A full stack is spilled:
   its groups go on the open list. An empty one is refilled from that list. So each vacant slot is
   on the stack, or in an open group. */
typedef struct Pool__Ready {
    char *item[POOL__READY];
    Pool__Group *group[POOL__READY];
    uint64_t vacant[POOL__READY]; /* the group's, before the slot was freed */
} Pool__Ready;

struct Pool {
    size_t top;            /* the height of the ready stack */
    size_t floor, ceiling; /* the inline paths keep top between these */
    size_t drawn;          /* slots that are live or ready */
    size_t peak, stride;
    Pool__Divisor divisor;
    Pool__Map map;
    size_t trims; /* tells a walk that its chunk may be gone */
    Pool__Core core;
    size_t item_size, align, front; /* a slot is `front` bytes for debugging, then the item */
    size_t capacity, max_capacity, bytes;
    size_t first_slots, unit_slots; /* in chunk 0, and in 64 KiB */
    Pool__Chunk *first, **later;    /* by number; NULL where there is none */
    size_t later_size, gap;         /* no chunk numbered below `gap` is missing */
    void *buffer, *item_template, *item_init_user;
    PoolItemFn *item_init;
    Pool__Group *open;
    Pool__Ready ready;
};

struct PoolIter {
    const Pool *pool;
    const Pool__Group *group;
    uint64_t pending;    /* the slots of the group that are still to visit */
    size_t index, trims; /* of the group's first slot; and pool->trims when it was found */
};

/* | Pool__Area | a 32-bit tag for each page | pages |

   The pages are divided into runs, and no two free runs touch. A tag is a number and a kind:

       run     a block         a slab                     free
       tags  | BLOCK 3 | 0 | 0 | SLAB 0 | SLAB 1 | SLAB 2 | FREE 4 | 0 | 0 | FREE 4 |

   The number is the run's length, or for a slab the way back to its head. */
typedef struct Pool__Area {
    Pool__Span span;
    struct Pool__Area *next, *previous;
    size_t touched; /* debug: no page from here on was ever handed out */
} Pool__Area;

enum { POOL__NONE, POOL__FREE, POOL__BLOCK, POOL__SLAB, POOL__KINDS };

/* | Pool__Slab, in 64 bytes | up to 64 slots of one size class |

   A slab is on its class's stack of open slabs exactly while it has a vacant slot. */
typedef struct Pool__Slab {
    uint64_t vacant, all;               /* as in a Pool__Group */
    struct Pool__Slab *next, *previous; /* previous means nothing in the top slab */
    Pool__Divisor divisor;
    uint16_t size, slots, pages;
} Pool__Slab;

/* The last bytes of a free run, where stray writes are least likely, link it into its bin. */
typedef struct Pool__Link {
    struct Pool__Link *next, *previous;
    Pool__Area *area;
} Pool__Link;

struct PoolHeap {
    size_t used, peak, count, capacity;
    Pool__Map map;
    Pool__Core core;
    Pool__Slab *open[POOL__CLASSES];
    Pool__Slab *spare[POOL__CLASSES]; /* the only slab of its class that may be empty */
    size_t slots[POOL__CLASSES];      /* in all slabs of the class */
    uint64_t filled[POOL__BINS / 64]; /* a bit for each bin that holds a run */
    Pool__Link *bins[POOL__BINS];
    Pool__Area *areas;
    void *buffer, *lock_user;
    size_t buffer_size;
    PoolLockFn *lock;
    bool passthrough;
};

#ifndef POOL_NO_RANGES

enum { POOL__RANGE_BINS = 1024 }; /* 16 for each doubling of a 64-bit size */

/* One range, free or taken. Nodes refer to each other by index, and node 0 stands for none. */
typedef struct Pool__Node {
    uint64_t offset, size;
    uint64_t fence;          /* what it waits for, if it waits */
    uint32_t below, above;   /* its neighbours by offset */
    uint32_t next, previous; /* in its bin; next also chains the waiting and the unused nodes */
    uint32_t generation;     /* how many of its tickets have been handed in */
    uint32_t state;
} Pool__Node;

struct PoolRanges {
    Pool__Node *nodes;                    /* nodes[0].below is the highest range */
    uint32_t node_count, node_capacity;   /* nodes ever used, and the room for them */
    uint32_t unused, unused_count;        /* the chain of nodes to use again */
    uint32_t first_waiting, last_waiting; /* the queue of ranges that wait for a fence */
    uint32_t salt;                        /* sets its tickets apart from another object's */
    bool out_of_order;                    /* the queue is not sorted by fence */
    uint64_t count, used, peak, size;
    uint64_t filled[POOL__RANGE_BINS / 64]; /* a bit for each bin that holds a free range */
    uint32_t bins[POOL__RANGE_BINS];
    Pool__Core core;
};

#endif /* POOL_NO_RANGES */

/* ---- Private: the inline paths --------------------------------------------------------------- */

/* Each handles the common, correct call, and leaves all else to one of these. */
POOL_API void *pool__alloc(Pool *pool, const char *file, int line);
POOL_API bool pool__free(Pool *pool, void *item, const char *file, int line);
POOL_API const Pool__Group *pool__advance(const Pool *pool, size_t *index, uint64_t *pending);
POOL_API void *pool__heap_alloc(PoolHeap *heap, size_t size, size_t align, const char *file,
                                int line);
POOL_API bool pool__heap_free(PoolHeap *heap, void *ptr, const char *file, int line);
POOL_API void pool__slab_emptied(PoolHeap *heap, Pool__Slab *slab);

#if (defined(__GNUC__) || defined(__clang__)) && !defined(__TINYC__)
#define POOL__RARELY(x) __builtin_expect(!!(x), 0)
#define POOL__PREFETCH(address) __builtin_prefetch(address)
#define POOL__LOWEST_BIT(bits) ((unsigned)__builtin_ctzll(bits))
#define POOL__HIGHEST_BIT(bits) (63 - (unsigned)__builtin_clzll(bits))
#else
#define POOL__RARELY(x) (x)
#define POOL__PREFETCH(address) ((void)0)
#define POOL__LOWEST_BIT(bits) pool__count_bits(~(bits) & ((bits)-1))
#endif

/* Adds neighbouring bits, then pairs, then nibbles; the product adds the bytes. */
static inline unsigned pool__count_bits(uint64_t bits)
{
    bits -= bits >> 1 & UINT64_MAX / 3;
    bits = (bits & UINT64_MAX / 5) + (bits >> 2 & UINT64_MAX / 5);
    bits = (bits + (bits >> 4)) & UINT64_MAX / 17;
    return (unsigned)(bits * (UINT64_MAX / 255) >> 56);
}

/* offset / size if that leaves no remainder, and otherwise more than any count of slots. Times the
   inverse, the multiples of odd map onto 0, 1, 2 and so on, which leaves only large results for
   the rest; the rotation does the same for the power of two. */
static inline size_t pool__divide(uintptr_t offset, Pool__Divisor by)
{
    uintptr_t product = offset * by.inverse;
    return product >> by.shift | product << ((0 - by.shift) & (sizeof product * 8 - 1));
}

static inline bool pool__bit(uint64_t bits, size_t slot)
{
    return bits >> slot % 64 & 1;
}

/* Multiplying by 2^32 / the golden ratio spreads consecutive keys evenly. */
static inline size_t pool__home(const Pool__Map *map, uintptr_t key)
{
    return (size_t)((uint64_t)(uint32_t)((key - 1) * 0x9E3779B9u) * map->size >> 32);
}

static inline Pool__Span *pool__span_in(const Pool__Cell *cell, uintptr_t address)
{
    return cell->is.spans[address >= (uintptr_t)cell->is.spans[1]];
}

/* The span that an address is most likely in, or NULL. It does not probe, so it can be wrong. */
static inline Pool__Span *pool__likely_span(const Pool__Map *map, uintptr_t address)
{
    if (!map->cells) return map->lone;
    return pool__span_in(&map->cells[pool__home(map, address / POOL__GRANULE + 1)], address);
}

static inline Pool__Group *pool__groups(const Pool__Span *chunk)
{
    return (Pool__Group *)(uintptr_t)((const Pool__Chunk *)chunk + 1);
}

static inline char *pool__pop_ready(Pool *pool)
{
    size_t top = --pool->top;
    pool->ready.group[top]->vacant = pool->ready.vacant[top];
    return pool->ready.item[top];
}

static inline void pool__push_ready(Pool *pool, void *item, Pool__Group *group, size_t slot)
{
    uint64_t vacant = group->vacant;
    size_t top = pool->top++;
    pool->ready.item[top] = (char *)item;
    pool->ready.group[top] = group;
    pool->ready.vacant[top] = vacant;
    group->vacant = vacant | (uint64_t)1 << slot % 64;
}

static inline void *pool_alloc_at(Pool *pool, const char *file, int line)
{
    if (POOL__RARELY(pool->top <= pool->floor)) return pool__alloc(pool, file, line);
    return pool__pop_ready(pool);
}

static inline bool pool_free_at(Pool *pool, void *item, const char *file, int line)
{
    const Pool__Span *chunk = pool__likely_span(&pool->map, (uintptr_t)item);
    if (POOL__RARELY(!chunk)) return pool__free(pool, item, file, line);
    size_t slot = pool__divide((uintptr_t)item - (uintptr_t)chunk->start, pool->divisor);
    if (POOL__RARELY(slot >= chunk->count)) return pool__free(pool, item, file, line);
    Pool__Group *group = pool__groups(chunk) + slot / 64;
    if (POOL__RARELY(pool__bit(group->vacant, slot) || pool->top >= pool->ceiling))
        return pool__free(pool, item, file, line);
    pool__push_ready(pool, item, group, slot);
    return true;
}

/* Passes copies, so that the walk itself can stay in registers. False at the end. */
static inline bool pool__seek(PoolIter *iter)
{
    size_t index = iter->index;
    uint64_t pending = iter->pending;
    iter->group = pool__advance(iter->pool, &index, &pending);
    iter->pending = iter->group ? pending : 0;
    iter->index = index;
    iter->trims = iter->pool->trims;
    return iter->group != NULL;
}

static inline PoolIter pool_iter(Pool *pool)
{
    PoolIter iter = {pool, NULL, UINT64_MAX, 0, 0};
    pool__seek(&iter);
    return iter;
}

static inline void *pool_next(PoolIter *iter)
{
    for (;;) {
        if (POOL__RARELY(!iter->pending || iter->trims != iter->pool->trims) && !pool__seek(iter))
            return NULL;
        size_t slot = POOL__LOWEST_BIT(iter->pending);
        iter->pending &= iter->pending - 1;
        if (POOL__RARELY(pool__bit(iter->group->vacant, slot))) continue; /* freed meanwhile */
        return iter->group->items + slot * iter->pool->stride;
    }
}

static inline uint32_t *pool__tags(const Pool__Span *area)
{
    return (uint32_t *)(uintptr_t)((const Pool__Area *)area + 1);
}

/* The slab that an address is in, if any. */
static inline Pool__Slab *pool__slab_at(const Pool__Span *area, uintptr_t address)
{
    size_t page = (address - (uintptr_t)area->start) / POOL__PAGE;
    if (POOL__RARELY(page >= area->count)) return NULL;
    uint32_t tag = pool__tags(area)[page];
    if (POOL__RARELY(tag % POOL__KINDS != POOL__SLAB)) return NULL;
    return (Pool__Slab *)(void *)(area->start + (page - tag / POOL__KINDS) * POOL__PAGE);
}

static inline size_t pool__slab_slot(const Pool__Slab *slab, uintptr_t address)
{
    return pool__divide(address - (uintptr_t)slab - POOL__SLAB_HEAD, slab->divisor);
}

/* The slab and slot of a live small block. NULL if it is none, or if a closer look is needed. */
static inline Pool__Slab *pool__live_slot(const PoolHeap *heap, uintptr_t address, size_t *slot)
{
    if (POOL__RARELY(heap->core.watched)) return NULL;
    const Pool__Span *area = pool__likely_span(&heap->map, address);
    Pool__Slab *slab = POOL__RARELY(!area) ? NULL : pool__slab_at(area, address);
    if (POOL__RARELY(!slab)) return NULL;
    *slot = pool__slab_slot(slab, address);
    return POOL__RARELY(*slot >= slab->slots || pool__bit(slab->vacant, *slot)) ? NULL : slab;
}

/* Whether an alignment is one that every block has. */
static inline bool pool__plain(size_t align)
{
    return align <= POOL__ALIGN && !(align & (align - 1));
}

static inline void pool__count_block(PoolHeap *heap, size_t bytes)
{
    heap->count++;
    heap->used += bytes;
    if (POOL__RARELY(heap->used > heap->peak)) heap->peak = heap->used;
}

/* Takes a slot from a class's top slab. */
static inline char *pool__slab_alloc(PoolHeap *heap, size_t size_class)
{
    Pool__Slab *slab = heap->open[size_class];
    size_t slot = POOL__LOWEST_BIT(slab->vacant);
    slab->vacant &= slab->vacant - 1;
    if (!slab->vacant) heap->open[size_class] = slab->next;
    return (char *)slab + POOL__SLAB_HEAD + slot * slab->size;
}

static inline void pool__slab_free(PoolHeap *heap, Pool__Slab *slab, size_t slot)
{
    if (!slab->vacant) {
        Pool__Slab **open = &heap->open[slab->size / POOL__ALIGN - 1];
        slab->next = *open;
        if (*open) (*open)->previous = slab;
        *open = slab;
    }
    slab->vacant |= (uint64_t)1 << slot;
    heap->count--;
    heap->used -= slab->size;
    if (POOL__RARELY(slab->vacant == slab->all)) pool__slab_emptied(heap, slab);
}

static inline void *pool_heap_alloc_at(PoolHeap *heap, size_t size, size_t align, const char *file,
                                       int line)
{
    size_t size_class = (size - 1) / POOL__ALIGN;
    if (POOL__RARELY(size_class >= POOL__CLASSES || !pool__plain(align) || heap->core.watched ||
                     !heap->open[size_class]))
        return pool__heap_alloc(heap, size, align, file, line);
    pool__count_block(heap, (size_class + 1) * POOL__ALIGN);
    return pool__slab_alloc(heap, size_class);
}

static inline bool pool_heap_free_at(PoolHeap *heap, void *ptr, const char *file, int line)
{
    size_t slot;
    Pool__Slab *slab = pool__live_slot(heap, (uintptr_t)ptr, &slot);
    if (POOL__RARELY(!slab)) return pool__heap_free(heap, ptr, file, line);
    pool__slab_free(heap, slab, slot);
    return true;
}

static inline void *pool_alloc(Pool *pool)
{
    return pool_alloc_at(pool, NULL, 0);
}

static inline bool pool_free(Pool *pool, void *item)
{
    return pool_free_at(pool, item, NULL, 0);
}

static inline size_t pool_count(const Pool *pool)
{
    return pool->drawn - pool->top;
}

static inline void *pool_heap_alloc(PoolHeap *heap, size_t size, size_t align)
{
    return pool_heap_alloc_at(heap, size, align, NULL, 0);
}

static inline bool pool_heap_free(PoolHeap *heap, void *ptr)
{
    return pool_heap_free_at(heap, ptr, NULL, 0);
}

#ifdef __cplusplus
}
#endif

#endif /* POOL__DECLARED */

#if defined(POOL_DEBUG) && !defined(pool_alloc)
#define pool_alloc(...) pool_alloc_at(__VA_ARGS__, __FILE__, __LINE__)
#define pool_calloc(...) pool_calloc_at(__VA_ARGS__, __FILE__, __LINE__)
#define pool_free(...) pool_free_at(__VA_ARGS__, __FILE__, __LINE__)
#define pool_reset(...) pool_reset_at(__VA_ARGS__, __FILE__, __LINE__)
#define pool_heap_alloc(...) pool_heap_alloc_at(__VA_ARGS__, __FILE__, __LINE__)
#define pool_heap_realloc(...) pool_heap_realloc_at(__VA_ARGS__, __FILE__, __LINE__)
#define pool_heap_free(...) pool_heap_free_at(__VA_ARGS__, __FILE__, __LINE__)
#endif

#if defined(POOL_IMPLEMENTATION) && !defined(POOL__IMPLEMENTED)
#define POOL__IMPLEMENTED

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Compilers and sanitizers ---------------------------------------------------------------- */

#ifndef POOL_ASSERT
#include <assert.h>
#define POOL_ASSERT(x) assert(x)
#endif

#if defined(POOL_BREAK)
#elif defined(_MSC_VER)
#define POOL_BREAK() __debugbreak()
#elif defined(__clang__)
#define POOL_BREAK() __builtin_debugtrap()
#elif defined(__x86_64__) || defined(__i386__)
#define POOL_BREAK() __asm__ volatile("int3")
#else
#include <signal.h>
#ifdef SIGTRAP
#define POOL_BREAK() raise(SIGTRAP)
#else
#define POOL_BREAK() abort()
#endif
#endif

#ifdef POOL_NO_DEBUG
#define POOL__DEBUGGING(flag) ((void)(flag), false)
#else
#define POOL__DEBUGGING(flag) (flag)
#endif

#if defined(__GNUC__) && !defined(_WIN32)
#define POOL__PRINTF(at) __attribute__((format(printf, at, (at) + 1)))
#else
#define POOL__PRINTF(at)
#endif

#if defined(__SANITIZE_ADDRESS__)
#define POOL__ASAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define POOL__ASAN 1
#endif
#endif

#ifdef POOL__ASAN
#include <sanitizer/asan_interface.h>
#define POOL__POISON(start, bytes) __asan_poison_memory_region(start, bytes)
#define POOL__UNPOISON(start, bytes) __asan_unpoison_memory_region(start, bytes)
#if defined(_MSC_VER) && !defined(__clang__)
#define POOL__SEES_POISON __declspec(no_sanitize_address)
#else
#define POOL__SEES_POISON __attribute__((no_sanitize_address))
#endif
#else
#define POOL__ASAN 0
#define POOL__POISON(start, bytes) ((void)(start), (void)(bytes))
#define POOL__UNPOISON(start, bytes) ((void)(start), (void)(bytes))
#define POOL__SEES_POISON
#endif

/* memcpy, where either side may be poisoned. */
POOL__SEES_POISON static inline void pool__copy(void *to, const void *from, size_t bytes)
{
#if POOL__ASAN
    for (size_t i = 0; i < bytes; i++) ((volatile char *)to)[i] = ((const char *)from)[i];
#else
    memcpy(to, from, bytes);
#endif
}

/* ---- Arithmetic ------------------------------------------------------------------------------ */

/* No size or alignment above this is accepted, so the sum of a few cannot overflow. */
#define POOL__MAX_SIZE ((size_t)1 << (sizeof(size_t) > 4 ? 36 : 30))

static size_t pool__min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t pool__max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static size_t pool__round_up(size_t size, size_t align)
{
    return (size + align - 1) & ~(align - 1);
}

static char *pool__align_up(void *address, size_t align)
{
    return (char *)address + ((0 - (uintptr_t)address) & (align - 1));
}

/* The lowest `count` bits, or all 64. */
static uint64_t pool__low_bits(size_t count)
{
    return count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

#ifndef POOL__HIGHEST_BIT
#define POOL__HIGHEST_BIT(bits) pool__highest_bit(bits)
static unsigned pool__highest_bit(uint64_t bits)
{
    for (unsigned shift = 1; shift < 64; shift *= 2) bits |= bits >> shift;
    return pool__count_bits(bits) - 1;
}
#endif

/* The first bit from `at` on that is set in a bitmap, or else `end`, which is its length. */
static inline size_t pool__next_bit(const uint64_t *words, size_t at, size_t end)
{
    for (; at < end; at += 64 - at % 64)
        if (words[at / 64] >> at % 64) return at + POOL__LOWEST_BIT(words[at / 64] >> at % 64);
    return end;
}

/* The last bit that is set, or else 0. */
static inline size_t pool__last_bit(const uint64_t *words, size_t end)
{
    for (; end > 0; end -= 64)
        if (words[end / 64 - 1]) return end - 64 + POOL__HIGHEST_BIT(words[end / 64 - 1]);
    return 0;
}

static inline uint64_t pool__mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 32;
}

/* Sorts numbers into bins: one each up to 31, and then 16 for each doubling. */
static size_t pool__bin(uint64_t number)
{
    size_t shift = POOL__HIGHEST_BIT(number | 16) - 4;
    return shift * 16 + (size_t)(number >> shift);
}

static size_t pool__bin_width(size_t bin)
{
    return bin < 16 ? 1 : (size_t)1 << (bin / 16 - 1);
}

static size_t pool__bin_start(size_t bin)
{
    return bin < 16 ? bin : (16 + bin % 16) * pool__bin_width(bin);
}

static Pool__Divisor pool__divisor(size_t size)
{
    Pool__Divisor by;
    by.shift = POOL__LOWEST_BIT((uint64_t)size);
    /* An odd number is its own inverse in the low 3 bits, and each Newton step doubles that. */
    uintptr_t odd = size >> by.shift;
    by.inverse = odd;
    for (int step = 0; step < 5; step++) by.inverse *= 2 - odd * by.inverse;
    return by;
}

/* ---- Names, messages and hooks --------------------------------------------------------------- */

typedef struct Pool__Site {
    const char *file; /* NULL: unknown */
    int line;
} Pool__Site;

static const Pool__Site pool__nowhere = {NULL, 0};

static Pool__Site pool__site(const char *file, int line)
{
    Pool__Site site = {file, line};
    return site;
}

typedef unsigned long long Pool__Wide; /* for %llu and %llx */
#define POOL__ADDRESS(pointer) ((Pool__Wide)(uintptr_t)(pointer))

static void pool__replace_controls(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7F) *text = '?';
}

static void pool__copy_name(char *to, const char *name)
{
    size_t length = 0;
    while (length < POOL__NAME - 1 && name[length]) length++;
    while (length > 0 && (name[length] & 0xC0) == 0x80) length--; /* inside a UTF-8 character */
    memmove(to, name, length);
    to[length] = 0;
    pool__replace_controls(to);
}

static void pool__label(Pool__Core *core, const char *kind, const char *name, PoolLogFn *log,
                        void *log_user)
{
    memcpy(core->kind, kind, strlen(kind) + 1);
    core->log = log;
    core->log_user = log_user;
    pool__copy_name(core->name, name ? name : kind);
}

typedef struct Pool__Phrase {
    char text[300];
} Pool__Phrase;

/* "file(line)" between two texts, or nothing for an unknown site. A long path keeps its end. */
static const char *pool__phrase(Pool__Phrase *phrase, const char *before, Pool__Site site,
                                const char *after)
{
    if (!site.file) return "";
    const char *file = site.file + pool__max(strlen(site.file), 255) - 255;
    while ((*file & 0xC0) == 0x80) file++;
    snprintf(phrase->text, sizeof phrase->text, "%s%.255s(%d)%s", before, file, site.line, after);
    return phrase->text;
}

/* Logs a line, and returns false for the caller to pass on. */
POOL__PRINTF(3)
static bool pool__log(const Pool__Core *core, Pool__Site site, const char *format, ...)
{
    char line[1200];
    Pool__Phrase where;
    int length = snprintf(line, sizeof line, "%s%s \"%s\": ", pool__phrase(&where, "", site, ": "),
                          *core->kind ? core->kind : "pool", *core->kind ? core->name : "pool");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - (size_t)length, format, arguments);
    va_end(arguments);
    pool__replace_controls(line);
    if (core->log) core->log(core->log_user, line);
    else fprintf(stderr, "%s\n", line);
    return false;
}

static void pool__trace(const Pool__Core *core, int event, const void *ptr, size_t size,
                        size_t align, Pool__Site site)
{
    if (core->trace)
        core->trace(core->trace_user, event, core->name, ptr, size, align, site.file, site.line);
}

/* Memory from the alloc hook, or from malloc. To align further than malloc does, it takes more, and
   keeps malloc's pointer just before the result. */
static void *pool__acquire(const Pool__Core *core, size_t bytes, size_t align)
{
    if (core->alloc) return core->alloc(core->alloc_user, NULL, 0, bytes, align);
    if (align <= 2 * sizeof(void *)) return malloc(bytes);
    char *whole = (char *)malloc(bytes + align + sizeof whole);
    if (!whole) return NULL;
    char *memory = pool__align_up(whole + sizeof whole, align);
    memcpy(memory - sizeof whole, &whole, sizeof whole);
    return memory;
}

static void pool__release(const Pool__Core *core, void *memory, size_t bytes, size_t align)
{
    if (!memory) return;
    POOL__UNPOISON(memory, bytes);
    if (core->alloc) {
        core->alloc(core->alloc_user, memory, bytes, 0, align);
        return;
    }
    if (align > 2 * sizeof(void *)) memcpy(&memory, (char *)memory - sizeof memory, sizeof memory);
    free(memory);
}

/* Bookkeeping needs no more alignment than this. */
#define POOL__WORD sizeof(uint64_t)

static bool pool__check_buffer(const Pool__Core *core, const void *buffer, size_t size)
{
    if (buffer && !size)
        return pool__log(core, pool__nowhere, "desc.buffer needs desc.buffer_size");
    if (size && !buffer)
        return pool__log(core, pool__nowhere, "desc.buffer_size needs desc.buffer");
    return true;
}

/* ---- The address map ------------------------------------------------------------------------- */

/* The cell with this key, or the empty one where it would go. */
static Pool__Cell *pool__cell(const Pool__Map *map, uintptr_t key)
{
    size_t at = pool__home(map, key);
    while (map->cells[at].key != key && map->cells[at].key) at = (at + 1) & (map->size - 1);
    return &map->cells[at];
}

static void pool__map_release(const Pool__Core *core, Pool__Map *map)
{
    pool__release(core, map->cells, map->size * sizeof(Pool__Cell), POOL__WORD);
    map->cells = NULL;
    map->size = 0;
}

/* Makes room for `more` keys. */
static bool pool__map_reserve(const Pool__Core *core, Pool__Map *map, size_t more)
{
    Pool__Map grown = *map;
    grown.size = pool__max(map->size, 16);
    while (grown.size / 4 < map->count + more) grown.size *= 2;
    if (grown.size == map->size) return true;
    if (grown.size > POOL__MAX_SIZE / sizeof(Pool__Cell)) return false;
    grown.cells = (Pool__Cell *)pool__acquire(core, grown.size * sizeof(Pool__Cell), POOL__WORD);
    if (!grown.cells) return false;
    memset(grown.cells, 0, grown.size * sizeof(Pool__Cell));
    for (size_t i = 0; i < map->size; i++)
        if (map->cells[i].key) *pool__cell(&grown, map->cells[i].key) = map->cells[i];
    pool__map_release(core, map);
    *map = grown;
    return true;
}

/* Empties a cell. Each later cell that probed past the hole moves back, so none is cut off. */
static void pool__map_erase(Pool__Map *map, Pool__Cell *cell)
{
    size_t mask = map->size - 1, hole = (size_t)(cell - map->cells);
    for (size_t at = (hole + 1) & mask; map->cells[at].key; at = (at + 1) & mask) {
        if (((at - pool__home(map, map->cells[at].key)) & mask) < ((at - hole) & mask)) continue;
        map->cells[hole] = map->cells[at];
        hole = at;
    }
    memset(&map->cells[hole], 0, sizeof(Pool__Cell));
    map->count--;
}

static uintptr_t pool__first_key(const Pool__Span *span)
{
    return (uintptr_t)span / POOL__GRANULE + 1;
}

static size_t pool__key_count(const Pool__Span *span)
{
    return ((uintptr_t)span % POOL__GRANULE + span->bytes - 1) / POOL__GRANULE + 1;
}

static void pool__map_enter(Pool__Map *map, Pool__Span *span)
{
    for (size_t i = 0; i < pool__key_count(span); i++) {
        Pool__Cell *cell = pool__cell(map, pool__first_key(span) + i);
        if (!cell->key) {
            cell->key = pool__first_key(span) + i;
            cell->is.spans[0] = cell->is.spans[1] = span;
            map->count++;
        }
        cell->is.spans[(uintptr_t)span > (uintptr_t)cell->is.spans[0]] = span;
    }
}

static bool pool__map_add(const Pool__Core *core, Pool__Map *map, Pool__Span *span)
{
    if (span->bytes < POOL__GRANULE || (!map->lone && !map->cells)) {
        POOL_ASSERT(!map->lone);
        map->lone = span;
        return true;
    }
    Pool__Span *joins = map->lone && map->lone->bytes >= POOL__GRANULE ? map->lone : NULL;
    if (!pool__map_reserve(core, map, pool__key_count(span) + (joins ? pool__key_count(joins) : 0)))
        return false;
    pool__map_enter(map, span);
    if (joins) {
        pool__map_enter(map, joins);
        map->lone = NULL;
    }
    return true;
}

static void pool__map_remove(const Pool__Core *core, Pool__Map *map, const Pool__Span *span)
{
    if (span == map->lone) {
        map->lone = NULL;
        return;
    }
    POOL_ASSERT(map->cells);
    for (size_t i = 0; i < pool__key_count(span); i++) {
        Pool__Cell *cell = pool__cell(map, pool__first_key(span) + i);
        Pool__Span *other = cell->is.spans[cell->is.spans[0] == span];
        if (other == span) pool__map_erase(map, cell);
        else cell->is.spans[0] = cell->is.spans[1] = other;
    }
    if (!map->count) pool__map_release(core, map);
}

/* Memory for a chunk or an area, entered in the map; or NULL. */
static Pool__Span *pool__new_span(const Pool__Core *core, Pool__Map *map, size_t bytes)
{
    Pool__Span *span = (Pool__Span *)pool__acquire(core, bytes, POOL__WORD);
    if (!span) return NULL;
    span->bytes = bytes;
    if (pool__map_add(core, map, span)) return span;
    pool__release(core, span, bytes, POOL__WORD);
    return NULL;
}

/* The same in the caller's buffer, which needs a word to spare. */
static Pool__Span *pool__span_in_buffer(Pool__Map *map, void *buffer, size_t bytes)
{
    map->lone = (Pool__Span *)pool__align_up(buffer, POOL__WORD);
    map->lone->bytes = bytes;
    return map->lone;
}

static void pool__drop_span(const Pool__Core *core, Pool__Map *map, Pool__Span *span, bool owned)
{
    pool__map_remove(core, map, span);
    if (owned) pool__release(core, span, span->bytes, POOL__WORD);
    else POOL__UNPOISON(span, span->bytes);
}

/* The span that holds an address, or NULL. */
static Pool__Span *pool__map_find(const Pool__Map *map, const void *ptr)
{
    uintptr_t address = (uintptr_t)ptr;
    Pool__Span *span =
        map->cells ? pool__span_in(pool__cell(map, address / POOL__GRANULE + 1), address) : NULL;
    if (span && address - (uintptr_t)span < span->bytes) return span;
    span = map->lone;
    return span && address - (uintptr_t)span < span->bytes ? span : NULL;
}

/* ---- The debug layer: records, guards and fills ---------------------------------------------- */

/* The memory set aside for one allocation, and the part of it that the user has. When debugging:

       live    | Pool__Record | guard, CD | item | guard, CD |
       freed   | Pool__Record | DEADBEEF ...                 |

   Free memory that was ever used holds nothing but DEADBEEF and the records of what was freed. */
typedef struct Pool__Block {
    char *start, *item;
    size_t bytes, size;
} Pool__Block;

typedef struct Pool__Record {
    uint64_t serial;
    uint64_t seal; /* a hash of the rest, so that a damaged record is never believed */
    char *item;
    size_t size;
    const char *file, *freed_file;
    int line, freed_line;
} Pool__Record;

static const Pool__Record pool__no_record = {0, 0, NULL, 0, NULL, NULL, 0, 0};

enum { POOL__GUARD = 24, POOL__FRESH = 0xCD };
#define POOL__FRESH_WORD (UINT64_MAX / 255 * POOL__FRESH)
#define POOL__DEAD_WORD UINT64_C(0xDEADBEEFDEADBEEF)

/* What a pointer turned out to be. */
typedef enum Pool__Verdict {
    POOL__LIVE,
    POOL__DEAD,
    POOL__INTERIOR,
    POOL__DEAD_OR_INTERIOR,
    POOL__FOREIGN
} Pool__Verdict;

/* The bytes before an item, when debugging. */
static size_t pool__debug_front(size_t align)
{
    return pool__round_up(sizeof(Pool__Record) + POOL__GUARD, align);
}

static uint64_t pool__seal(const Pool__Record *record)
{
    const uint64_t odd = UINT64_C(0x9E3779B97F4A7C15);
    uint64_t hash = (record->serial + 1) * odd;
    hash = (hash ^ (uintptr_t)record->item) * odd;
    hash = (hash ^ record->size) * odd;
    hash = (hash ^ (uintptr_t)record->file) * odd;
    hash = (hash ^ (uintptr_t)record->freed_file) * odd;
    return (hash ^ (uint32_t)record->line ^ (uint64_t)(uint32_t)record->freed_line << 32) * odd;
}

static void pool__write_record(char *start, Pool__Record *record)
{
    record->seal = pool__seal(record);
    pool__copy(start, record, sizeof *record);
}

/* False, with *record as it was, if no intact record is there. */
static bool pool__read_record(const char *start, Pool__Record *record)
{
    Pool__Record found;
    POOL_ASSERT(start);
    pool__copy(&found, start, sizeof found);
    if (found.seal != pool__seal(&found)) return false;
    *record = found;
    return true;
}

static void pool__fill_dead(char *start, size_t bytes)
{
    const uint64_t word = POOL__DEAD_WORD;
    POOL__UNPOISON(start, bytes);
    for (size_t i = 0; i < bytes; i += sizeof word) memcpy(start + i, &word, sizeof word);
    POOL__POISON(start, bytes);
}

/* The first byte from `at` to `end` that differs from a repeated word, or NULL. */
static const char *pool__first_change(const char *at, const char *end, uint64_t word)
{
    uint64_t seen;
    for (; end - at >= (ptrdiff_t)sizeof word; at += sizeof word) {
        pool__copy(&seen, at, sizeof word);
        if (seen != word) break;
    }
    for (size_t i = 0; at + i < end; i++) {
        char one;
        pool__copy(&one, at + i, 1);
        if (one != ((const char *)&word)[i % sizeof word]) return at + i;
    }
    return NULL;
}

static bool pool__log_write(const Pool__Core *core, const char *what, const Pool__Record *record,
                            const char *at)
{
    Pool__Phrase freed;
    Pool__Site site = pool__site(record->freed_file, record->freed_line);
    return pool__log(core, pool__site(record->file, record->line),
                     "%s of #%llu: %llu bytes at 0x%llx, written at offset %lld%s", what,
                     (Pool__Wide)record->serial, (Pool__Wide)record->size,
                     POOL__ADDRESS(record->item), (long long)(at - record->item),
                     pool__phrase(&freed, ", freed at ", site, ""));
}

/* Whether a live block's record and guards, if it has any, are intact. Logs what is not. */
static bool pool__inspect_live(const Pool__Core *core, const char *start, size_t bytes)
{
    Pool__Record record;
    if (!POOL__DEBUGGING(core->debug)) return true;
    if (!pool__read_record(start, &record))
        return pool__log(core, pool__nowhere, "stray write to the record at 0x%llx",
                         POOL__ADDRESS(start));
    const char *under = pool__first_change(start + sizeof record, record.item, POOL__FRESH_WORD);
    const char *over =
        pool__first_change(record.item + record.size, start + bytes, POOL__FRESH_WORD);
    if (under) pool__log_write(core, "underrun", &record, under);
    if (over) pool__log_write(core, "overrun", &record, over);
    return !under && !over;
}

/* Whether free memory is as it was left. Logs one write for each block that was freed there. A
   record may stand at each multiple of `step`; *last becomes the last one met. */
static bool pool__inspect_dead(const Pool__Core *core, const char *start, size_t bytes, size_t step,
                               Pool__Record *last)
{
    bool sound = true, told = false;
    for (size_t offset = 0; offset < bytes; offset += step) {
        const char *at = start + offset, *end = start + pool__min(offset + step, bytes);
        if (pool__read_record(at, last)) {
            at += sizeof *last;
            told = false;
        }
        at = pool__first_change(at, end, POOL__DEAD_WORD);
        if (!at || told) continue;
        if (last->item && at < last->item + last->size + POOL__GUARD)
            pool__log_write(core, "write after free", last, at);
        else pool__log(core, pool__nowhere, "stray write after free at 0x%llx", POOL__ADDRESS(at));
        sound = false;
        told = true;
    }
    return sound;
}

/* Makes a block the user's. Its first `kept` bytes hold data already. */
static void pool__hand_out(Pool__Core *core, const Pool__Block *block, size_t kept, size_t align,
                           Pool__Site site)
{
    POOL_ASSERT(block->start && block->item >= block->start);
    if (POOL__DEBUGGING(core->debug)) {
        Pool__Record record = {++core->serial, 0,    block->item, block->size,
                               site.file,      NULL, site.line,   0};
        size_t front = (size_t)(block->item - block->start);
        POOL__UNPOISON(block->start, block->bytes);
        memset(block->start, POOL__FRESH, front);
        memset(block->item + kept, POOL__FRESH, block->bytes - front - kept);
        pool__write_record(block->start, &record);
        if (record.serial == core->break_on) POOL_BREAK();
    }
    POOL__POISON(block->start, block->bytes);
    POOL__UNPOISON(block->item, block->size);
    pool__trace(core, 'a', block->item, block->size, align, site);
}

/* The reverse: after this, any use of the block can be noticed. */
static void pool__take_back(const Pool__Core *core, char *start, size_t bytes, Pool__Site site)
{
    if (POOL__DEBUGGING(core->debug)) {
        Pool__Record record;
        bool intact = pool__read_record(start, &record);
        pool__fill_dead(start, bytes);
        record.freed_file = site.file;
        record.freed_line = site.line;
        if (intact) pool__write_record(start, &record);
    }
    POOL__POISON(start, bytes);
}

/* Logs why a pointer cannot be freed or resized. `start` is where its record would be, or NULL. */
static bool pool__refuse(const Pool__Core *core, const char *call, const void *ptr,
                         Pool__Verdict verdict, const char *start, Pool__Site site)
{
    Pool__Record record = pool__no_record;
    Pool__Phrase allocated, freed;
    Pool__Wide address = POOL__ADDRESS(ptr);
    if (POOL__DEBUGGING(core->debug) && start && pool__read_record(start, &record)) {
        if (record.item == ptr) verdict = POOL__DEAD;
        else record.file = record.freed_file = NULL;
    }
    if (verdict == POOL__FOREIGN)
        return pool__log(core, site, "%s of foreign pointer 0x%llx", call, address);
    if (verdict == POOL__INTERIOR)
        return pool__log(core, site, "%s of interior pointer 0x%llx", call, address);
    const char *what = strcmp(call, "free") == 0 ? "double free" : "realloc after free";
    return pool__log(
        core, site, "%s of 0x%llx%s%s%s", what, address,
        pool__phrase(&allocated, ", allocated at ", pool__site(record.file, record.line), ""),
        pool__phrase(&freed, ", freed at ", pool__site(record.freed_file, record.freed_line), ""),
        verdict == POOL__DEAD ? "" : ", or an interior pointer");
}

/* ---- The debug layer: leak reports ----------------------------------------------------------- */

enum { POOL__LISTED = 10, POOL__DUMPED = 16, POOL__SITES = 64 };

typedef struct Pool__Total {
    Pool__Site site;
    size_t count, bytes;
} Pool__Total;

/* A report must not allocate. So one pass over the live blocks totals only the first 64 sites in
   order, and the next pass goes on after the last of them. */
typedef struct Pool__Leaks {
    uint64_t since;
    size_t count, bytes, listed, sites;
    Pool__Record oldest[POOL__LISTED + 1]; /* both arrays are sorted, with room for one to drop */
    Pool__Total totals[POOL__SITES + 1];
    const Pool__Site *after;
} Pool__Leaks;

/* Calls pool__note_leak on each live block of a pool or heap. */
typedef void Pool__LeakWalk(const void *object, Pool__Leaks *leaks);

static int pool__compare_sites(Pool__Site a, Pool__Site b)
{
    int order = a.file == b.file ? 0 : strcmp(a.file ? a.file : "", b.file ? b.file : "");
    return order ? order : (a.line > b.line) - (a.line < b.line);
}

static void pool__total_leak(Pool__Leaks *leaks, Pool__Site site, size_t size)
{
    if (leaks->after && pool__compare_sites(site, *leaks->after) <= 0) return;
    Pool__Total *total = leaks->totals, *end = total + leaks->sites;
    while (total < end && pool__compare_sites(total->site, site) < 0) total++;
    if (total == end || pool__compare_sites(total->site, site) != 0) {
        memmove(total + 1, total, (size_t)(end - total) * sizeof *total);
        total->site = site;
        total->count = total->bytes = 0;
        leaks->sites = pool__min(leaks->sites + 1, POOL__SITES);
    }
    total->count++;
    total->bytes += size;
}

static void pool__note_leak(Pool__Leaks *leaks, const char *start)
{
    Pool__Record record = pool__no_record;
    bool intact = pool__read_record(start, &record);
    if (intact && record.serial <= leaks->since) return;
    leaks->count++;
    leaks->bytes += record.size;
    pool__total_leak(leaks, pool__site(record.file, record.line), record.size);
    if (!intact) return;
    size_t at = leaks->listed;
    for (; at > 0 && leaks->oldest[at - 1].serial > record.serial; at--)
        leaks->oldest[at] = leaks->oldest[at - 1];
    leaks->oldest[at] = record;
    leaks->listed = pool__min(leaks->listed + 1, POOL__LISTED);
}

static void pool__log_leak(const Pool__Core *core, const Pool__Record *record, const char *since)
{
    char hex[3 * POOL__DUMPED + 1] = "", text[POOL__DUMPED + 1] = "";
    for (size_t i = 0; i < pool__min(record->size, POOL__DUMPED); i++) {
        unsigned char value;
        pool__copy(&value, record->item + i, 1);
        snprintf(hex + 3 * i, 4, "%02x ", value);
        text[i] = (char)(value >= ' ' && value < 0x7F ? value : '.');
    }
    pool__log(core, pool__site(record->file, record->line),
              "leak #%llu%s: %llu bytes at 0x%llx: %s|%s|", (Pool__Wide)record->serial, since,
              (Pool__Wide)record->size, POOL__ADDRESS(record->item), hex, text);
}

static void pool__log_total(const Pool__Core *core, const Pool__Total *total)
{
    pool__log(core, total->site, "%llu leak%s from %s, %llu bytes", (Pool__Wide)total->count,
              total->count == 1 ? "" : "s", total->site.file ? "here" : "unknown sites",
              (Pool__Wide)total->bytes);
}

static size_t pool__log_leaks(const Pool__Core *core, Pool__LeakWalk *walk, const void *object,
                              uint64_t serial, const char *since)
{
    Pool__Leaks leaks;
    Pool__Site last = pool__nowhere;
    leaks.since = serial;
    leaks.after = NULL;
    do {
        leaks.count = leaks.bytes = leaks.listed = leaks.sites = 0;
        walk(object, &leaks);
        for (size_t i = 0; !leaks.after && i < leaks.listed; i++)
            pool__log_leak(core, &leaks.oldest[i], since);
        for (size_t i = 0; i < leaks.sites; i++) {
            pool__log_total(core, &leaks.totals[i]);
            last = leaks.totals[i].site;
        }
        leaks.after = &last;
    } while (leaks.sites == POOL__SITES);
    if (leaks.count)
        pool__log(core, pool__nowhere, "%llu leak%s%s, %llu bytes in all", (Pool__Wide)leaks.count,
                  leaks.count == 1 ? "" : "s", since, (Pool__Wide)leaks.bytes);
    return leaks.count;
}

static size_t pool__report_leaks(const Pool__Core *core, Pool__LeakWalk *walk, const void *object,
                                 size_t live, const PoolCheckpoint *since)
{
    if (!POOL__DEBUGGING(core->debug)) {
        pool__log(core, pool__nowhere, "a leak report needs desc.debug");
        return live;
    }
    char phrase[POOL__NAME + 32] = "";
    bool ours = since->owner == core;
    if (ours) snprintf(phrase, sizeof phrase, " since checkpoint \"%.63s\"", since->name);
    else if (since->owner)
        pool__log(core, pool__nowhere, "checkpoint \"%.63s\" is another object's", since->name);
    return pool__log_leaks(core, walk, object, ours ? since->serial : 0, phrase);
}

static PoolCheckpoint pool__checkpoint(const Pool__Core *core, const char *name)
{
    PoolCheckpoint checkpoint = {core, core->serial, ""};
    pool__copy_name(checkpoint.name, name ? name : "");
    return checkpoint;
}

static void pool__break_on(Pool__Core *core, uint64_t serial)
{
    if (POOL__DEBUGGING(core->debug)) core->break_on = serial;
    else if (serial) pool__log(core, pool__nowhere, "breaking on an allocation needs desc.debug");
}

/* ---- Pool: chunks ---------------------------------------------------------------------------- */

/* Chunk 0 holds the indices below first_slots. The rest are counted in units of 64 KiB, and each
   later chunk holds one bin of units: so a large pool grows by a sixteenth, and has few chunks. */
static size_t pool__chunk_base(const Pool *pool, size_t number)
{
    return number ? pool->first_slots + pool__bin_start(number - 1) * pool->unit_slots : 0;
}

static size_t pool__chunk_number(const Pool *pool, size_t index)
{
    if (index < pool->first_slots || !pool->unit_slots) return 0;
    return pool__bin((index - pool->first_slots) / pool->unit_slots) + 1;
}

static Pool__Chunk *pool__chunk(const Pool *pool, size_t number)
{
    if (number > pool->later_size) return NULL;
    return number ? pool->later[number - 1] : pool->first;
}

static size_t pool__group_count(size_t slots)
{
    return (slots + 63) / 64;
}

/* The bytes for a chunk at any word-aligned address, or 0 if they are too many. */
static size_t pool__chunk_bytes(const Pool *pool, size_t slots)
{
    /* Divide instead of multiplying, so that the test itself cannot overflow. */
    if (slots > POOL__MAX_SIZE / pool->stride) return 0;
    return sizeof(Pool__Chunk) + pool__group_count(slots) * sizeof(Pool__Group) + pool->align - 1 +
           slots * pool->stride;
}

static char *pool__slot_start(const Pool *pool, const Pool__Span *chunk, size_t slot)
{
    return chunk->start - pool->front + slot * pool->stride;
}

static bool pool__vacant(const Pool__Span *chunk, size_t slot)
{
    return pool__bit(pool__groups(chunk)[slot / 64].vacant, slot);
}

static void pool__open_group(Pool *pool, Pool__Group *group)
{
    group->next = pool->open ? pool->open : group;
    pool->open = group;
}

/* Lists a chunk's groups that have room, the first in front. */
static void pool__open_chunk(Pool *pool, const Pool__Chunk *chunk)
{
    for (size_t i = pool__group_count(chunk->span.count); i-- > 0;) {
        Pool__Group *group = pool__groups(&chunk->span) + i;
        group->next = NULL;
        if (group->vacant) pool__open_group(pool, group);
    }
}

/* Lays out a chunk whose span.bytes is set, and puts it to use. */
static void pool__install_chunk(Pool *pool, Pool__Chunk *chunk, size_t number, size_t slots)
{
    Pool__Group *groups = pool__groups(&chunk->span);
    char *start = pool__align_up(groups + pool__group_count(slots), pool->align);
    chunk->span.start = start + pool->front;
    chunk->span.count = slots;
    chunk->base = pool__chunk_base(pool, number);
    for (size_t slot = 0; slot < slots; slot += 64) {
        groups[slot / 64].vacant = groups[slot / 64].all = pool__low_bits(slots - slot);
        groups[slot / 64].items = chunk->span.start + slot * pool->stride;
    }
    if (POOL__DEBUGGING(pool->core.debug)) pool__fill_dead(start, slots * pool->stride);
    POOL__POISON(start, (size_t)((char *)chunk + chunk->span.bytes - start));
    *(number ? &pool->later[number - 1] : &pool->first) = chunk;
    pool->capacity += slots;
    pool->bytes += chunk->span.bytes;
    pool__open_chunk(pool, chunk);
}

static void pool__release_directory(Pool *pool)
{
    pool__release(&pool->core, (void *)pool->later, pool->later_size * sizeof(void *), POOL__WORD);
    pool->later = NULL;
    pool->later_size = 0;
}

static bool pool__grow_directory(Pool *pool)
{
    size_t size = pool__max(2 * pool->later_size, 8), entry = sizeof(void *);
    Pool__Chunk **later = (Pool__Chunk **)pool__acquire(&pool->core, size * entry, POOL__WORD);
    if (!later) return false;
    for (size_t i = 0; i < size; i++) later[i] = pool__chunk(pool, i + 1);
    pool__release_directory(pool);
    pool->later = later;
    pool->later_size = size;
    return true;
}

/* Adds the lowest-numbered chunk that is missing. */
static bool pool__grow(Pool *pool)
{
    while (pool__chunk(pool, pool->gap)) pool->gap++;
    size_t number = pool->gap, base = pool__chunk_base(pool, number);
    if (base >= pool->max_capacity) return false;
    if (number > pool->later_size && !pool__grow_directory(pool)) return false;

    size_t slots = number ? pool__bin_width(number - 1) * pool->unit_slots : pool->first_slots;
    slots = pool__min(slots, pool->max_capacity - base);
    /* The map needs even a short last chunk to take a whole unit. */
    size_t bytes = pool__chunk_bytes(pool, number ? pool__max(slots, pool->unit_slots) : slots);
    Pool__Span *span = bytes ? pool__new_span(&pool->core, &pool->map, bytes) : NULL;
    if (span) pool__install_chunk(pool, (Pool__Chunk *)span, number, slots);
    return span != NULL;
}

static size_t pool__live_in_chunk(const Pool__Chunk *chunk)
{
    size_t live = chunk->span.count;
    for (size_t i = 0; i < pool__group_count(chunk->span.count); i++)
        live -= pool__count_bits(pool__groups(&chunk->span)[i].vacant);
    return live;
}

/* Checks the guards and fills of each slot, when debugging. */
static bool pool__inspect_chunk(const Pool *pool, const Pool__Span *chunk)
{
    bool sound = true;
    for (size_t slot = 0; POOL__DEBUGGING(pool->core.debug) && slot < chunk->count; slot++) {
        Pool__Record last = pool__no_record;
        const char *start = pool__slot_start(pool, chunk, slot);
        if (pool__vacant(chunk, slot))
            sound &= pool__inspect_dead(&pool->core, start, pool->stride, pool->stride, &last);
        else sound &= pool__inspect_live(&pool->core, start, pool->stride);
    }
    return sound;
}

/* Leaves the ready stack and the open list for the caller to rebuild. */
static void pool__drop_chunk(Pool *pool, size_t number)
{
    Pool__Chunk *chunk = pool__chunk(pool, number);
    pool__inspect_chunk(pool, &chunk->span);
    *(number ? &pool->later[number - 1] : &pool->first) = NULL;
    pool->gap = pool__min(pool->gap, number);
    pool->capacity -= chunk->span.count;
    pool->bytes -= chunk->span.bytes;
    pool__drop_span(&pool->core, &pool->map, &chunk->span, !pool->buffer);
}

/* ---- Pool: the ready stack ------------------------------------------------------------------- */

/* Follows each change of `drawn`. The floor stops the inline path where it would set a new peak. */
static void pool__set_bounds(Pool *pool)
{
    pool->peak = pool__max(pool->peak, pool_count(pool));
    pool->floor = pool->core.watched ? SIZE_MAX : pool->drawn - pool__min(pool->peak, pool->drawn);
    pool->ceiling = pool->core.watched ? 0 : (size_t)POOL__READY;
}

static void pool__spill(Pool *pool)
{
    for (size_t i = 0; i < pool->top; i++)
        if (!pool->ready.group[i]->next) pool__open_group(pool, pool->ready.group[i]);
    pool->drawn -= pool->top;
    pool->top = 0;
    pool__set_bounds(pool);
}

/* Fills the empty stack part way, as if each group's slots had been freed from the last down. */
static bool pool__refill(Pool *pool)
{
    if (!pool->open && !pool__grow(pool)) return false;
    while (pool->open && pool->top < POOL__READY / 4) {
        Pool__Group *group = pool->open;
        uint64_t vacant = group->vacant;
        pool->open = group->next == group ? NULL : group->next;
        group->next = NULL;
        pool->top += pool__count_bits(vacant);
        for (size_t i = pool->top - 1; vacant; i--) {
            pool->ready.item[i] = group->items + POOL__LOWEST_BIT(vacant) * pool->stride;
            pool->ready.group[i] = group;
            pool->ready.vacant[i] = vacant &= vacant - 1;
        }
    }
    pool->drawn += pool->top;
    return true;
}

/* Starts the stack and the list afresh from the bits, so that low indices are used first. */
static void pool__reopen(Pool *pool, size_t count)
{
    pool->open = NULL;
    for (size_t number = pool->later_size + 1; number-- > 0;)
        if (pool__chunk(pool, number)) pool__open_chunk(pool, pool__chunk(pool, number));
    pool->drawn = count;
    pool->top = 0;
    pool__set_bounds(pool);
}

/* ---- Pool: items ----------------------------------------------------------------------------- */

static Pool__Verdict pool__find_item(const Pool *pool, const void *item, Pool__Span **chunk,
                                     size_t *slot)
{
    *chunk = pool__map_find(&pool->map, item);
    if (!*chunk) return POOL__FOREIGN;
    *slot = pool__divide((uintptr_t)item - (uintptr_t)(*chunk)->start, pool->divisor);
    if (*slot >= (*chunk)->count) return POOL__INTERIOR;
    return pool__vacant(*chunk, *slot) ? POOL__DEAD : POOL__LIVE;
}

static void *pool__new_item(Pool *pool, Pool__Site site)
{
    if (!pool->stride) pool__log(&pool->core, site, "used before pool_init or after pool_destroy");
    if (!pool->top && !pool__refill(pool)) return NULL;
    char *item = pool__pop_ready(pool);
    Pool__Block block = {item - pool->front, item, pool->stride, pool->item_size};
    pool__set_bounds(pool);
    if (POOL__DEBUGGING(pool->core.debug)) {
        Pool__Record last = pool__no_record;
        pool__inspect_dead(&pool->core, block.start, block.bytes, block.bytes, &last);
    }
    pool__hand_out(&pool->core, &block, 0, pool->align, site);
    return item;
}

POOL_API void *pool__alloc(Pool *pool, const char *file, int line)
{
    void *item = pool__new_item(pool, pool__site(file, line));
    if (item && pool->item_template) memcpy(item, pool->item_template, pool->item_size);
    if (item && pool->item_init) pool->item_init(pool->item_init_user, item);
    return item;
}

POOL_API void *pool_calloc_at(Pool *pool, const char *file, int line)
{
    void *item = pool__new_item(pool, pool__site(file, line));
    return item ? memset(item, 0, pool->item_size) : NULL;
}

/* The parentheses keep POOL_DEBUG's macro of the same name out. */
POOL_API void *(pool_calloc)(Pool *pool)
{
    return pool_calloc_at(pool, NULL, 0);
}

POOL_API bool pool__free(Pool *pool, void *item, const char *file, int line)
{
    Pool__Site site = pool__site(file, line);
    Pool__Span *chunk;
    size_t slot = 0;
    if (!item) return true;
    Pool__Verdict verdict = pool__find_item(pool, item, &chunk, &slot);
    char *start = verdict <= POOL__DEAD ? pool__slot_start(pool, chunk, slot) : NULL;
    if (verdict != POOL__LIVE) return pool__refuse(&pool->core, "free", item, verdict, start, site);
    if (!pool__inspect_live(&pool->core, start, pool->stride)) return false;
    pool__trace(&pool->core, 'f', item, pool->item_size, pool->align, site);
    pool__take_back(&pool->core, start, pool->stride, site);
    if (pool->top == POOL__READY) pool__spill(pool);
    pool__push_ready(pool, item, pool__groups(chunk) + slot / 64, slot);
    return true;
}

POOL_API bool pool_valid(const Pool *pool, const void *item)
{
    return pool_index(pool, item) != POOL_NO_INDEX;
}

POOL_API size_t pool_index(const Pool *pool, const void *item)
{
    Pool__Span *chunk;
    size_t slot = 0;
    if (pool__find_item(pool, item, &chunk, &slot) != POOL__LIVE) return POOL_NO_INDEX;
    return (size_t)((Pool__Chunk *)chunk)->base + slot;
}

POOL_API void *pool_item(const Pool *pool, size_t index)
{
    const Pool__Chunk *chunk = pool__chunk(pool, pool__chunk_number(pool, index));
    if (!chunk) return NULL;
    size_t slot = index - (size_t)chunk->base;
    if (slot >= chunk->span.count || pool__vacant(&chunk->span, slot)) return NULL;
    return chunk->span.start + slot * pool->stride;
}

/* The group after the one with this slot, if there is one close by. */
static const Pool__Group *pool__next_group(const Pool *pool, size_t number, size_t slot)
{
    const Pool__Chunk *chunk = pool__chunk(pool, number);
    if (slot + 64 < chunk->span.count) return pool__groups(&chunk->span) + slot / 64 + 1;
    chunk = pool__chunk(pool, number + 1);
    return chunk ? pool__groups(&chunk->span) : NULL;
}

/* Moves a walk to the first group, from *index on, that has live items still to visit. */
POOL_API const Pool__Group *pool__advance(const Pool *pool, size_t *index, uint64_t *pending)
{
    size_t number = pool__chunk_number(pool, *index);
    size_t slot = *index - pool__chunk_base(pool, number);
    for (; *index != POOL_NO_INDEX && number <= pool->later_size; number++, slot = 0) {
        const Pool__Chunk *chunk = pool__chunk(pool, number);
        if (!chunk) *pending = UINT64_MAX;
        for (; chunk && slot < chunk->span.count; slot += 64, *pending = UINT64_MAX) {
            const Pool__Group *group = pool__groups(&chunk->span) + slot / 64;
            *pending &= group->all & ~group->vacant;
            if (!*pending) continue;
            /* While this group is walked, the next one's items are on their way into the cache. */
            const Pool__Group *next = pool__next_group(pool, number, slot);
            for (uint64_t live = next ? next->all & ~next->vacant : 0; live; live &= live - 1)
                POOL__PREFETCH(next->items + POOL__LOWEST_BIT(live) * pool->stride);
            *index = (size_t)chunk->base + slot;
            return group;
        }
    }
    *index = POOL_NO_INDEX;
    return NULL;
}

/* ---- Pool: as a whole ------------------------------------------------------------------------ */

/* Sets the sizes that follow from a desc. Returns what is wrong with it, or NULL. */
static const char *pool__measure(Pool *pool, const PoolDesc *desc)
{
    size_t align = desc->item_align ? desc->item_align : (size_t)POOL__ALIGN;
    bool debug = POOL__DEBUGGING(desc->debug);
    if (!desc->item_size) return "desc.item_size is 0";
    if (desc->item_size > POOL__MAX_SIZE / 4) return "desc.item_size is too large";
    if (align & (align - 1)) return "desc.item_align is no power of two";
    if (align > POOL__MAX_SIZE / 4) return "desc.item_align is too large";
    pool->item_size = desc->item_size;
    /* The fills go by whole words, and so does AddressSanitizer. */
    pool->align = pool__max(align, debug || POOL__ASAN ? POOL__WORD : 1);
    pool->front = debug ? pool__debug_front(pool->align) : 0;
    size_t rear = debug ? (size_t)POOL__GUARD : 0;
    pool->stride = pool__round_up(pool->front + pool->item_size + rear, pool->align);
    pool->divisor = pool__divisor(pool->stride);
    return NULL;
}

/* | the template | up to 7 bytes to align | a chunk | */
static size_t pool__buffer_bytes(const Pool *pool, const PoolDesc *desc, size_t slots)
{
    size_t bytes = pool__chunk_bytes(pool, slots);
    return bytes ? (desc->item_template ? pool->item_size : 0) + POOL__WORD - 1 + bytes : 0;
}

POOL_API size_t pool_buffer_size(const PoolDesc *desc)
{
    Pool pool;
    if (!desc || !desc->capacity || pool__measure(&pool, desc)) return 0;
    return pool__buffer_bytes(&pool, desc, desc->capacity);
}

static bool pool__init_in_buffer(Pool *pool, const PoolDesc *desc)
{
    /* Finds the most slots that fit, one bit at a time. */
    size_t slots = 0;
    size_t most = desc->capacity && !desc->max_capacity ? desc->capacity : pool->max_capacity;
    for (size_t bit = POOL__MAX_SIZE; bit; bit /= 2) {
        size_t bytes = pool__buffer_bytes(pool, desc, slots + bit);
        if (bytes && bytes <= desc->buffer_size && slots + bit <= most) slots += bit;
    }
    if (slots < pool__max(desc->capacity, 1))
        return pool__log(&pool->core, pool__nowhere,
                         "desc.buffer_size %llu holds %llu items, and desc.capacity needs %llu",
                         (Pool__Wide)desc->buffer_size, (Pool__Wide)slots,
                         (Pool__Wide)pool__max(desc->capacity, 1));
    size_t before = desc->item_template ? pool->item_size : 0;
    POOL__UNPOISON(desc->buffer, desc->buffer_size);
    pool->buffer = desc->buffer;
    pool->item_template = before ? memmove(desc->buffer, desc->item_template, before) : NULL;
    pool->first_slots = pool->max_capacity = slots;
    Pool__Span *span = pool__span_in_buffer(&pool->map, (char *)desc->buffer + before,
                                            pool__chunk_bytes(pool, slots));
    pool__install_chunk(pool, (Pool__Chunk *)span, 0, slots);
    pool->bytes = desc->buffer_size;
    return true;
}

static bool pool__init_growing(Pool *pool, const PoolDesc *desc)
{
    pool->unit_slots = (POOL__GRANULE + pool->stride - 1) / pool->stride;
    pool->first_slots =
        desc->capacity ? desc->capacity : pool__min(pool->unit_slots, pool->max_capacity);
    if (desc->item_template) {
        pool->item_template = pool__acquire(&pool->core, pool->item_size, POOL__WORD);
        if (!pool->item_template) return false;
        memcpy(pool->item_template, desc->item_template, pool->item_size);
        pool->bytes = pool->item_size;
    }
    if (!desc->capacity || pool__grow(pool)) return true;
    pool__release(&pool->core, pool->item_template, pool->item_size, POOL__WORD);
    return false;
}

static bool pool__init(Pool *pool, const PoolDesc *desc)
{
    Pool__Core *core = &pool->core;
    pool__label(core, "pool", desc->name, desc->log, desc->log_user);
    core->debug = POOL__DEBUGGING(desc->debug);
    core->alloc = desc->alloc, core->alloc_user = desc->alloc_user;
    core->trace = desc->trace, core->trace_user = desc->trace_user;
    core->watched =
        POOL__ASAN || core->debug || desc->trace || desc->item_template || desc->item_init;
    pool->item_init = desc->item_init, pool->item_init_user = desc->item_init_user;
    pool->max_capacity = desc->max_capacity ? desc->max_capacity : SIZE_MAX;

    const char *fault = pool__measure(pool, desc);
    if (!fault && desc->capacity > pool->max_capacity)
        fault = "desc.capacity is above desc.max_capacity";
    if (!fault && !pool__chunk_bytes(pool, desc->capacity)) fault = "desc.capacity is too large";
    if (fault) return pool__log(core, pool__nowhere, "%s", fault);
    if (!pool__check_buffer(core, desc->buffer, desc->buffer_size)) return false;
    return desc->buffer ? pool__init_in_buffer(pool, desc) : pool__init_growing(pool, desc);
}

POOL_API bool pool_init(Pool *pool, const PoolDesc *desc)
{
    PoolDesc zero;
    memset(&zero, 0, sizeof zero);
    memset(pool, 0, sizeof *pool);
    if (pool__init(pool, desc ? desc : &zero)) return true;
    memset(pool, 0, sizeof *pool);
    return false;
}

POOL_API void pool_reset_at(Pool *pool, const char *file, int line)
{
    Pool__Site site = pool__site(file, line);
    if (POOL__DEBUGGING(pool->core.debug) || POOL__ASAN) {
        PoolIter iter = pool_iter(pool);
        for (char *item; (item = (char *)pool_next(&iter)) != NULL;) {
            pool__inspect_live(&pool->core, item - pool->front, pool->stride);
            pool__take_back(&pool->core, item - pool->front, pool->stride, site);
        }
    }
    for (size_t number = 0; number <= pool->later_size; number++) {
        const Pool__Chunk *chunk = pool__chunk(pool, number);
        for (size_t i = 0; chunk && i < pool__group_count(chunk->span.count); i++)
            pool__groups(&chunk->span)[i].vacant = pool__groups(&chunk->span)[i].all;
    }
    pool__reopen(pool, 0);
    pool__trace(&pool->core, 'r', NULL, 0, 0, site);
}

POOL_API void(pool_reset)(Pool *pool)
{
    pool_reset_at(pool, NULL, 0);
}

POOL_API void pool_trim(Pool *pool, size_t keep)
{
    if (pool->buffer) return;
    for (size_t number = pool->later_size + 1; number-- > 0;) {
        const Pool__Chunk *chunk = pool__chunk(pool, number);
        if (chunk && pool->capacity - chunk->span.count >= keep && !pool__live_in_chunk(chunk))
            pool__drop_chunk(pool, number);
    }
    if (!pool->capacity) pool__release_directory(pool);
    pool__reopen(pool, pool_count(pool));
    pool->trims++;
}

POOL_API PoolStats pool_stats(const Pool *pool)
{
    size_t tables = pool->map.size * sizeof(Pool__Cell) + pool->later_size * sizeof(void *);
    PoolStats stats = {pool_count(pool), pool->peak, pool->capacity, pool->bytes + tables};
    return stats;
}

POOL_API bool pool_check(Pool *pool)
{
    bool sound = true;
    size_t live = 0;
    for (size_t number = 0; number <= pool->later_size; number++) {
        const Pool__Chunk *chunk = pool__chunk(pool, number);
        if (!chunk) continue;
        live += pool__live_in_chunk(chunk);
        sound &= pool__inspect_chunk(pool, &chunk->span);
    }
    if (live == pool_count(pool)) return sound;
    return pool__log(&pool->core, pool__nowhere, "damaged bookkeeping: %llu items live, not %llu",
                     (Pool__Wide)live, (Pool__Wide)pool_count(pool));
}

static void pool__walk_items(const void *object, Pool__Leaks *leaks)
{
    const Pool *pool = (const Pool *)object;
    PoolIter iter = pool_iter((Pool *)pool);
    for (char *item; (item = (char *)pool_next(&iter)) != NULL;)
        pool__note_leak(leaks, item - pool->front);
}

POOL_API PoolCheckpoint pool_checkpoint(const Pool *pool, const char *name)
{
    return pool__checkpoint(&pool->core, name);
}

POOL_API size_t pool_report_leaks(Pool *pool, PoolCheckpoint since)
{
    return pool__report_leaks(&pool->core, pool__walk_items, pool, pool_count(pool), &since);
}

POOL_API void pool_break_on(Pool *pool, uint64_t serial)
{
    pool__break_on(&pool->core, serial);
}

POOL_API void pool_destroy(Pool *pool)
{
    const Pool__Core *core = &pool->core;
    if (POOL__DEBUGGING(core->debug)) pool__log_leaks(core, pool__walk_items, pool, 0, "");
    pool__trace(core, 'r', NULL, 0, 0, pool__nowhere);
    for (size_t number = 0; number <= pool->later_size; number++)
        if (pool__chunk(pool, number)) pool__drop_chunk(pool, number);
    pool__release_directory(pool);
    if (!pool->buffer) pool__release(core, pool->item_template, pool->item_size, POOL__WORD);
    memset(pool, 0, sizeof *pool);
}

/* ---- Heap: free runs ------------------------------------------------------------------------- */

/* Free runs are kept in bins by length, as in the TLSF allocator. A bitmap finds the next bin that
   holds any. */

enum { POOL__TRIES = 8 }; /* runs looked at in a bin whose runs may be too short */

typedef struct Pool__Run {
    Pool__Area *area; /* NULL: no run */
    size_t first, pages;
} Pool__Run;

static Pool__Run pool__run(Pool__Area *area, size_t first, size_t pages)
{
    Pool__Run run = {area, first, pages};
    return run;
}

static size_t pool__pages_for(size_t bytes)
{
    return (bytes + POOL__PAGE - 1) / POOL__PAGE;
}

static char *pool__page_start(const Pool__Area *area, size_t page)
{
    return area->span.start + page * POOL__PAGE;
}

static size_t pool__page_of(const Pool__Area *area, const void *ptr)
{
    return ((uintptr_t)ptr - (uintptr_t)area->span.start) / POOL__PAGE;
}

/* A page beyond either end of the area is of no kind. */
static uint32_t pool__kind(const Pool__Area *area, size_t page)
{
    return (page < area->span.count ? pool__tags(&area->span)[page] : 0) % POOL__KINDS;
}

static size_t pool__number(const Pool__Area *area, size_t page)
{
    return pool__tags(&area->span)[page] / POOL__KINDS;
}

static void pool__set_tag(Pool__Area *area, size_t page, uint32_t kind, size_t number)
{
    pool__tags(&area->span)[page] = (uint32_t)number * POOL__KINDS + kind;
}

static Pool__Link *pool__link_of(Pool__Run run)
{
    return (Pool__Link *)pool__page_start(run.area, run.first + run.pages) - 1;
}

POOL__SEES_POISON static Pool__Run pool__run_of(const Pool__Link *link)
{
    size_t last = pool__page_of(link->area, link), pages = pool__number(link->area, last);
    return pool__run(link->area, last + 1 - pages, pages);
}

POOL__SEES_POISON static void pool__bin_add(PoolHeap *heap, Pool__Run run)
{
    size_t bin = pool__bin(run.pages);
    Pool__Link *link = pool__link_of(run);
    pool__set_tag(run.area, run.first, POOL__FREE, run.pages);
    pool__set_tag(run.area, run.first + run.pages - 1, POOL__FREE, run.pages);
    link->area = run.area;
    link->previous = NULL;
    link->next = heap->bins[bin];
    if (link->next) link->next->previous = link;
    heap->bins[bin] = link;
    heap->filled[bin / 64] |= (uint64_t)1 << bin % 64;
}

POOL__SEES_POISON static void pool__bin_remove(PoolHeap *heap, Pool__Run run)
{
    size_t bin = pool__bin(run.pages);
    Pool__Link *link = pool__link_of(run);
    pool__set_tag(run.area, run.first, POOL__NONE, 0);
    pool__set_tag(run.area, run.first + run.pages - 1, POOL__NONE, 0);
    if (link->next) link->next->previous = link->previous;
    if (link->previous) link->previous->next = link->next;
    else heap->bins[bin] = link->next;
    if (!heap->bins[bin]) heap->filled[bin / 64] &= ~((uint64_t)1 << bin % 64);
    if (POOL__DEBUGGING(heap->core.debug))
        pool__fill_dead((char *)(link + 1) - POOL__GUARD, POOL__GUARD);
}

/* The first of a bin's first few runs that has `pages`, or else the longest of them. */
POOL__SEES_POISON static Pool__Run pool__search_bin(const PoolHeap *heap, size_t bin, size_t pages)
{
    Pool__Run best = {NULL, 0, 0};
    const Pool__Link *link = heap->bins[bin];
    for (int i = 0; link && i < POOL__TRIES && best.pages < pages; i++, link = link->next) {
        Pool__Run run = pool__run_of(link);
        if (run.pages > best.pages) best = run;
    }
    return best;
}

/* A free run of at least `pages`, and not many more. */
static Pool__Run pool__find_run(const PoolHeap *heap, size_t pages)
{
    size_t bin = pool__bin(pages);
    Pool__Run run = pool__search_bin(heap, bin++, pages);
    if (run.pages >= pages) return run;
    for (uint64_t skip = pool__low_bits(bin % 64); bin < POOL__BINS; bin += 64 - bin % 64) {
        uint64_t filled = heap->filled[bin / 64] & ~skip;
        if (filled) return pool__run_of(heap->bins[bin - bin % 64 + POOL__LOWEST_BIT(filled)]);
        skip = 0;
    }
    return pool__run(NULL, 0, 0);
}

static Pool__Run pool__longest_run(const PoolHeap *heap)
{
    for (size_t word = POOL__BINS / 64; word-- > 0;) {
        uint64_t filled = heap->filled[word];
        if (filled) return pool__search_bin(heap, word * 64 + POOL__HIGHEST_BIT(filled), SIZE_MAX);
    }
    return pool__run(NULL, 0, 0);
}

/* Frees a run whose tags are clear, and joins it to its free neighbours. */
static void pool__free_run(PoolHeap *heap, Pool__Run run)
{
    Pool__Area *area = run.area;
    size_t first = run.first, end = first + run.pages;
    if (pool__kind(area, first - 1) == POOL__FREE) {
        first -= pool__number(area, first - 1);
        pool__bin_remove(heap, pool__run(area, first, run.first - first));
    }
    if (pool__kind(area, end) == POOL__FREE) {
        Pool__Run next = pool__run(area, end, pool__number(area, end));
        pool__bin_remove(heap, next);
        end += next.pages;
    }
    pool__bin_add(heap, pool__run(area, first, end - first));
}

/* Debugging: checks free pages that are about to be used again. If they are only the front of what
   was freed, its record moves up to the page after them, so that the rest keeps its name. */
static void pool__inspect_claim(const PoolHeap *heap, Pool__Run run, bool more_follows)
{
    Pool__Record last = pool__no_record;
    size_t end = run.first + run.pages, touched = run.area->touched;
    if (end > touched) {
        pool__fill_dead(pool__page_start(run.area, touched), (end - touched) * POOL__PAGE);
        run.area->touched = end;
    }
    char *start = pool__page_start(run.area, run.first), *rest = start + run.pages * POOL__PAGE;
    pool__inspect_dead(&heap->core, start, run.pages * POOL__PAGE, POOL__PAGE, &last);
    if (!more_follows || !last.item || last.item + last.size <= rest) return;
    pool__inspect_dead(&heap->core, rest, sizeof last, POOL__PAGE, &last);
    pool__write_record(rest, &last);
}

/* Takes `pages` out of a free run, `skip` pages in. What is left on either side stays free. */
static Pool__Run pool__claim(PoolHeap *heap, Pool__Run from, size_t skip, size_t pages)
{
    Pool__Run run = pool__run(from.area, from.first + skip, pages);
    size_t rest = from.pages - skip - pages;
    pool__bin_remove(heap, from);
    if (POOL__DEBUGGING(heap->core.debug)) pool__inspect_claim(heap, run, rest > 0);
    if (skip) pool__bin_add(heap, pool__run(from.area, from.first, skip));
    if (rest) pool__bin_add(heap, pool__run(from.area, run.first + pages, rest));
    return run;
}

/* ---- Heap: areas ----------------------------------------------------------------------------- */

enum { POOL__MIN_AREA = POOL__GRANULE / POOL__PAGE, POOL__MAX_STEP = 16384 }; /* in pages */

/* The bytes for an area at any word-aligned address. */
static size_t pool__area_bytes(size_t pages)
{
    return sizeof(Pool__Area) + POOL__PAGE + pages * (sizeof(uint32_t) + POOL__PAGE);
}

/* Lays out an area whose span.bytes is set, as one free run. */
static void pool__install_area(PoolHeap *heap, Pool__Area *area, size_t pages)
{
    uint32_t *tags = pool__tags(&area->span);
    memset(tags, 0, pages * sizeof *tags);
    area->span.start = pool__align_up(tags + pages, POOL__PAGE);
    area->span.count = pages;
    area->touched = 0;
    area->previous = NULL;
    area->next = heap->areas;
    if (area->next) area->next->previous = area;
    heap->areas = area;
    heap->capacity += pages * POOL__PAGE;
    POOL__POISON(tags + pages, (size_t)((char *)area + area->span.bytes - (char *)(tags + pages)));
    pool__bin_add(heap, pool__run(area, 0, pages));
}

static bool pool__add_area(PoolHeap *heap, size_t pages)
{
    Pool__Span *span = pool__new_span(&heap->core, &heap->map, pool__area_bytes(pages));
    if (span) pool__install_area(heap, (Pool__Area *)span, pages);
    return span != NULL;
}

/* Checks a free run's fill, up to its link, when debugging. */
static bool pool__inspect_free_run(const PoolHeap *heap, Pool__Run run)
{
    Pool__Record last = pool__no_record;
    if (!POOL__DEBUGGING(heap->core.debug) || run.first >= run.area->touched) return true;
    size_t bytes = pool__min(run.pages * POOL__PAGE - sizeof(Pool__Link),
                             (run.area->touched - run.first) * POOL__PAGE);
    return pool__inspect_dead(&heap->core, pool__page_start(run.area, run.first), bytes, POOL__PAGE,
                              &last);
}

/* Gives an area back if it is one free run. */
static void pool__drop_if_empty(PoolHeap *heap, Pool__Area *area)
{
    Pool__Run whole = pool__run(area, 0, area->span.count);
    if (pool__kind(area, 0) != POOL__FREE || pool__number(area, 0) != whole.pages) return;
    pool__inspect_free_run(heap, whole);
    pool__bin_remove(heap, whole);
    if (area->next) area->next->previous = area->previous;
    *(area->previous ? &area->previous->next : &heap->areas) = area->next;
    heap->capacity -= whole.pages * POOL__PAGE;
    pool__drop_span(&heap->core, &heap->map, &area->span, true);
}

/* Adds an area with a run of `pages`, and of `slack` more if it can. */
static bool pool__grow_heap(PoolHeap *heap, size_t pages, size_t slack)
{
    if (heap->buffer) return false;
    /* An empty area that was too small goes first, or a growing array would leave a trail. */
    Pool__Run longest = pool__longest_run(heap);
    if (longest.area) pool__drop_if_empty(heap, longest.area);
    size_t least = pool__max(pages, POOL__MIN_AREA);
    size_t step = pool__min(heap->capacity / POOL__PAGE / 32, POOL__MAX_STEP);
    size_t wanted = pool__max(pages + slack, step);
    return (wanted > least && pool__add_area(heap, wanted)) || pool__add_area(heap, least);
}

/* ---- Heap: slabs ----------------------------------------------------------------------------- */

enum { POOL__MAX_SLAB = 8192 };

static bool pool__slab_empty(const Pool__Slab *slab)
{
    return slab && slab->vacant == slab->all;
}

static Pool__Run pool__slab_run(const PoolHeap *heap, const Pool__Slab *slab)
{
    Pool__Area *area = (Pool__Area *)pool__map_find(&heap->map, slab);
    return pool__run(area, pool__page_of(area, slab), slab->pages);
}

/* How long a class's next slab should be; 0 if the class is better off without. Slabs grow with
   the heap and with their class, so that half-used ones never waste much of either. */
static size_t pool__slab_pages(const PoolHeap *heap, size_t size_class)
{
    size_t size = (size_class + 1) * POOL__ALIGN;
    size_t slots = pool__max(heap->capacity / 512 / size, heap->slots[size_class] / 2);
    if (slots < 2 && size_class >= POOL__CLASSES / 2) return 0;
    slots = pool__min(pool__max(slots, 2), pool__min(64 * size, POOL__MAX_SLAB) / size);
    return pool__min(pool__pages_for(POOL__SLAB_HEAD + slots * size), 64 * size / POOL__PAGE);
}

/* Makes a run the only open slab of a class. */
static void pool__install_slab(PoolHeap *heap, Pool__Run run, size_t size_class)
{
    Pool__Slab *slab = (Pool__Slab *)pool__page_start(run.area, run.first);
    size_t size = (size_class + 1) * POOL__ALIGN;
    size_t slots = (run.pages * POOL__PAGE - POOL__SLAB_HEAD) / size;
    POOL_ASSERT(sizeof *slab <= POOL__SLAB_HEAD && slots <= 64 && !heap->open[size_class]);
    for (size_t i = 0; i < run.pages; i++) pool__set_tag(run.area, run.first + i, POOL__SLAB, i);
    POOL__UNPOISON(slab, sizeof *slab);
    slab->vacant = slab->all = pool__low_bits(slots);
    slab->next = NULL;
    slab->divisor = pool__divisor(size);
    slab->size = (uint16_t)size;
    slab->slots = (uint16_t)slots;
    slab->pages = (uint16_t)run.pages;
    heap->open[size_class] = slab;
    heap->slots[size_class] += slots;
}

/* Frees the pages of a class's spare slab, unless that has come into use again. */
static void pool__drop_spare(PoolHeap *heap, size_t size_class)
{
    Pool__Slab *slab = heap->spare[size_class];
    heap->spare[size_class] = NULL;
    if (!pool__slab_empty(slab)) return;
    Pool__Slab *next = slab->next;
    if (heap->open[size_class] == slab) {
        heap->open[size_class] = next;
    } else {
        slab->previous->next = next;
        if (next) next->previous = slab->previous;
    }
    heap->slots[size_class] -= slab->slots;
    Pool__Run run = pool__slab_run(heap, slab);
    memset(pool__tags(&run.area->span) + run.first, 0, run.pages * sizeof(uint32_t));
    POOL__POISON(slab, sizeof *slab);
    pool__free_run(heap, run);
}

static void pool__drop_spares(PoolHeap *heap)
{
    for (size_t size_class = 0; size_class < POOL__CLASSES; size_class++)
        pool__drop_spare(heap, size_class);
}

/* Each class keeps one empty slab, so that a block which comes and goes does not build one each
   time. */
POOL_API void pool__slab_emptied(PoolHeap *heap, Pool__Slab *slab)
{
    size_t size_class = slab->size / POOL__ALIGN - 1u;
    if (heap->spare[size_class] != slab) pool__drop_spare(heap, size_class);
    heap->spare[size_class] = slab;
}

/* ---- Heap: new blocks ------------------------------------------------------------------------ */

/* The bytes before a block's item. In a run, the item starts in the first page or just after. */
static size_t pool__front(const PoolHeap *heap, size_t align)
{
    if (!POOL__DEBUGGING(heap->core.debug)) return 0;
    return pool__debug_front(heap->passthrough ? align : pool__min(align, POOL__PAGE));
}

/* The bytes after it: a guard, or else the size that was asked for, which a trace must repeat. */
static size_t pool__rear(const PoolHeap *heap)
{
    if (POOL__DEBUGGING(heap->core.debug)) return POOL__GUARD;
    return heap->core.trace && !heap->passthrough ? sizeof(size_t) : 0;
}

/* Sets block->size, which may come out above `size`, and keeps it where it can be found again. */
static void pool__set_size(const PoolHeap *heap, Pool__Block *block, size_t size)
{
    block->size = heap->passthrough && !pool__rear(heap) ? block->bytes : size;
    if (pool__rear(heap) == sizeof size)
        pool__copy(block->start + block->bytes - sizeof size, &size, sizeof size);
}

/* A free run of at least `pages`. To get one, spare slabs are given up, and then the heap grows. */
static Pool__Run pool__obtain_run(PoolHeap *heap, size_t pages, size_t slack)
{
    Pool__Run run = pool__find_run(heap, pages);
    if (run.area) return run;
    pool__drop_spares(heap);
    run = pool__find_run(heap, pages);
    return run.area || !pool__grow_heap(heap, pages, slack) ? run : pool__find_run(heap, pages);
}

static bool pool__add_slab(PoolHeap *heap, size_t size_class)
{
    size_t pages = pool__slab_pages(heap, size_class);
    if (!pages) return false;
    /* A somewhat shorter slab is better than growing while such runs lie unused. */
    size_t least = pool__pages_for(POOL__SLAB_HEAD + 2 * (size_class + 1) * POOL__ALIGN);
    Pool__Run run = pool__find_run(heap, pages);
    if (!run.area) run = pool__longest_run(heap);
    if (run.pages < pool__max(least, pages / 4)) run = pool__obtain_run(heap, pages, 0);
    if (!run.area) return false;
    pool__install_slab(heap, pool__claim(heap, run, 0, pool__min(pages, run.pages)), size_class);
    return true;
}

/* Each pool__from_* sets block->start and block->bytes, or returns false. */
static bool pool__from_slab(PoolHeap *heap, size_t size_class, Pool__Block *block)
{
    if (!heap->open[size_class] && !pool__add_slab(heap, size_class)) return false;
    block->bytes = (size_class + 1) * POOL__ALIGN;
    block->start = pool__slab_alloc(heap, size_class);
    return true;
}

static bool pool__from_run(PoolHeap *heap, size_t bytes, size_t align, size_t slack,
                           Pool__Block *block)
{
    size_t pages = pool__pages_for(bytes), most_skipped = (align - 1) / POOL__PAGE;
    Pool__Run run = pool__obtain_run(heap, pages + most_skipped, slack / POOL__PAGE);
    if (!run.area) return false;
    char *item = pool__page_start(run.area, run.first) + pool__front(heap, align);
    run = pool__claim(heap, run, (size_t)(pool__align_up(item, align) - item) / POOL__PAGE, pages);
    pool__set_tag(run.area, run.first, POOL__BLOCK, pages);
    block->start = pool__page_start(run.area, run.first);
    block->bytes = pages * POOL__PAGE;
    return true;
}

static bool pool__from_pages(PoolHeap *heap, size_t bytes, size_t align, size_t slack,
                             Pool__Block *block)
{
    /* Slots start 64 bytes into a page, so a slot whose size is a multiple of align is aligned. A
       debug heap has no slabs, so that each record starts a page, and is found after its free. */
    bool slabs = align <= POOL__SLAB_HEAD && !POOL__DEBUGGING(heap->core.debug);
    size_t size_class = slabs ? (pool__round_up(bytes, align) - 1) / POOL__ALIGN : SIZE_MAX;
    if (size_class < POOL__CLASSES && pool__from_slab(heap, size_class, block)) return true;
    if (pool__from_run(heap, bytes, align, slack, block)) return true;
    for (; size_class < POOL__CLASSES; size_class += align / POOL__ALIGN)
        if (heap->open[size_class]) return pool__from_slab(heap, size_class, block);
    return false;
}

static bool pool__from_system(PoolHeap *heap, size_t bytes, size_t align, Pool__Block *block)
{
    if (!pool__map_reserve(&heap->core, &heap->map, 1)) return false;
    block->bytes = POOL__DEBUGGING(heap->core.debug) ? pool__round_up(bytes, POOL__WORD) : bytes;
    block->start = (char *)pool__acquire(&heap->core, block->bytes, align);
    if (!block->start) return false;
    uintptr_t key = (uintptr_t)block->start + pool__front(heap, align);
    Pool__Cell *cell = pool__cell(&heap->map, key);
    cell->key = key;
    cell->is.block.bytes = block->bytes;
    cell->is.block.align = align;
    heap->map.count++;
    return true;
}

/* `slack` is room to grow into, should the block need a new area. */
static bool pool__new_block(PoolHeap *heap, size_t size, size_t align, size_t slack,
                            Pool__Block *block)
{
    size_t front = pool__front(heap, align), bytes = pool__max(front + size + pool__rear(heap), 1);
    if (heap->passthrough ? !pool__from_system(heap, bytes, align, block)
                          : !pool__from_pages(heap, bytes, align, slack, block))
        return false;
    pool__count_block(heap, block->bytes);
    block->item = block->start + front;
    pool__set_size(heap, block, size);
    return true;
}

/* ---- Heap: from a pointer to its block ------------------------------------------------------- */

/* A live block, and the slab or run that it is in. In a passthrough heap it has neither. */
typedef struct Pool__Place {
    Pool__Block block;
    Pool__Slab *slab;
    Pool__Run run;
} Pool__Place;

/* Sets block->item and block->size from start and bytes. With a damaged record, item is NULL. */
static void pool__find_size(const PoolHeap *heap, Pool__Block *block)
{
    Pool__Record record = pool__no_record;
    size_t room = block->bytes - pool__rear(heap);
    if (POOL__DEBUGGING(heap->core.debug)) {
        pool__read_record(block->start, &record);
    } else {
        record.item = block->start;
        record.size = room;
        if (room < block->bytes) pool__copy(&record.size, block->start + room, sizeof record.size);
    }
    block->item = record.item;
    block->size = pool__min(record.size, room);
}

static char *pool__cell_start(const PoolHeap *heap, const Pool__Cell *cell)
{
    return (char *)(cell->key - pool__front(heap, cell->is.block.align));
}

/* Each pool__in_* sets block.start and block.bytes if the pointer may be a live block's. */
static Pool__Verdict pool__in_system(const PoolHeap *heap, const void *ptr, Pool__Place *place)
{
    const Pool__Cell *cell = heap->map.cells ? pool__cell(&heap->map, (uintptr_t)ptr) : NULL;
    if (!cell || !cell->key) return POOL__FOREIGN;
    place->block.start = pool__cell_start(heap, cell);
    place->block.bytes = cell->is.block.bytes;
    return POOL__LIVE;
}

static Pool__Verdict pool__in_slab(const void *ptr, Pool__Place *place)
{
    size_t slot = pool__slab_slot(place->slab, (uintptr_t)ptr);
    if (slot >= place->slab->slots) return POOL__INTERIOR;
    place->block.start = (char *)ptr;
    place->block.bytes = place->slab->size;
    return pool__bit(place->slab->vacant, slot) ? POOL__DEAD : POOL__LIVE;
}

static Pool__Verdict pool__in_run(const PoolHeap *heap, Pool__Area *area, const void *ptr,
                                  Pool__Place *place)
{
    size_t page = pool__page_of(area, (const char *)ptr - POOL__DEBUGGING(heap->core.debug));
    if (pool__kind(area, page) != POOL__BLOCK) {
        if (page < area->touched) place->block.start = pool__page_start(area, page);
        return pool__kind(area, page) == POOL__FREE ? POOL__DEAD : POOL__DEAD_OR_INTERIOR;
    }
    place->run = pool__run(area, page, pool__number(area, page));
    place->block.start = pool__page_start(area, page);
    place->block.bytes = place->run.pages * POOL__PAGE;
    return POOL__LIVE;
}

static Pool__Verdict pool__find_block(const PoolHeap *heap, const void *ptr, Pool__Place *place)
{
    Pool__Verdict verdict;
    memset(place, 0, sizeof *place);
    if (heap->passthrough) {
        verdict = pool__in_system(heap, ptr, place);
    } else {
        Pool__Span *area = pool__map_find(&heap->map, ptr);
        if (!area) return POOL__FOREIGN;
        place->slab = pool__slab_at(area, (uintptr_t)ptr);
        verdict = place->slab ? pool__in_slab(ptr, place)
                              : pool__in_run(heap, (Pool__Area *)area, ptr, place);
    }
    if (verdict != POOL__LIVE) return verdict;
    pool__find_size(heap, &place->block);
    return place->block.item && place->block.item != ptr ? POOL__INTERIOR : POOL__LIVE;
}

/* Finds a block that is to be freed or resized, or logs why it cannot be. */
static bool pool__accept(const PoolHeap *heap, const char *call, const void *ptr,
                         Pool__Place *place, Pool__Site site)
{
    Pool__Verdict verdict = pool__find_block(heap, ptr, place);
    if (verdict != POOL__LIVE && heap->passthrough)
        return pool__log(&heap->core, site, "%s of 0x%llx, a dead, interior or foreign pointer",
                         call, POOL__ADDRESS(ptr));
    if (verdict != POOL__LIVE)
        return pool__refuse(&heap->core, call, ptr, verdict, place->block.start, site);
    return pool__inspect_live(&heap->core, place->block.start, place->block.bytes);
}

/* ---- Heap: freeing and resizing -------------------------------------------------------------- */

static void pool__free_block(PoolHeap *heap, const Pool__Place *place, Pool__Site site)
{
    const Pool__Block *block = &place->block;
    pool__take_back(&heap->core, block->start, block->bytes, site);
    if (place->slab) {
        pool__slab_free(heap, place->slab, pool__slab_slot(place->slab, (uintptr_t)block->start));
        return;
    }
    heap->count--;
    heap->used -= block->bytes;
    if (place->run.area) {
        pool__set_tag(place->run.area, place->run.first, POOL__NONE, 0);
        pool__free_run(heap, place->run);
        return;
    }
    Pool__Cell *cell = pool__cell(&heap->map, (uintptr_t)block->item);
    pool__release(&heap->core, block->start, block->bytes, cell->is.block.align);
    pool__map_erase(&heap->map, cell);
}

/* Gives up the end of a block's run, or extends it into the free run that follows. */
static bool pool__resize_run(PoolHeap *heap, Pool__Place *place, size_t pages)
{
    Pool__Run run = place->run;
    size_t end = run.first + run.pages;
    if (pages > run.pages) {
        if (pool__kind(run.area, end) != POOL__FREE) return false;
        Pool__Run next = pool__run(run.area, end, pool__number(run.area, end));
        if (next.pages < pages - run.pages) return false;
        pool__claim(heap, next, 0, pages - run.pages);
    } else if (pages < run.pages) {
        Pool__Run tail = pool__run(run.area, run.first + pages, run.pages - pages);
        char *start = pool__page_start(run.area, tail.first);
        if (POOL__DEBUGGING(heap->core.debug)) pool__fill_dead(start, tail.pages * POOL__PAGE);
        POOL__POISON(start, tail.pages * POOL__PAGE);
        pool__free_run(heap, tail);
    }
    pool__set_tag(run.area, run.first, POOL__BLOCK, pages);
    place->block.bytes = pages * POOL__PAGE;
    heap->used = heap->used - run.pages * POOL__PAGE + place->block.bytes;
    heap->peak = pool__max(heap->peak, heap->used);
    return true;
}

/* Whether `bytes` fit a slot, without wasting most of it. */
static bool pool__suits_slot(const Pool__Slab *slab, size_t bytes)
{
    return bytes <= slab->size && 2 * bytes + POOL__ALIGN > slab->size;
}

static bool pool__resize_in_place(PoolHeap *heap, Pool__Place *place, size_t size)
{
    const Pool__Block *block = &place->block;
    size_t bytes = pool__max((size_t)(block->item - block->start) + size + pool__rear(heap), 1);
    if (place->run.area) return pool__resize_run(heap, place, pool__pages_for(bytes));
    return place->slab && pool__suits_slot(place->slab, bytes);
}

static void *pool__resize_block(PoolHeap *heap, Pool__Place *place, size_t size, size_t align,
                                Pool__Site site)
{
    Pool__Block *old = &place->block, moved;
    bool aligned = !((uintptr_t)old->item & (align - 1));
    size_t kept = pool__min(size, old->size);
    POOL_ASSERT(old->start && old->item);
    bool stays = aligned && pool__resize_in_place(heap, place, size);
    if (!stays && !pool__new_block(heap, size, align, size / 4, &moved)) {
        if (!aligned || size > old->size) return NULL;
        stays = true; /* a shrink never fails */
    }
    pool__trace(&heap->core, 'f', old->item, old->size, 0, site);
    if (stays) {
        pool__set_size(heap, old, size);
        pool__hand_out(&heap->core, old, kept, align, site);
        return old->item;
    }
    pool__hand_out(&heap->core, &moved, 0, align, site);
    POOL__UNPOISON(old->item, kept);
    memcpy(moved.item, old->item, kept);
    pool__free_block(heap, place, site);
    return moved.item;
}

/* ---- Heap: the calls on blocks --------------------------------------------------------------- */

static void pool__lock(const PoolHeap *heap, bool take)
{
    if (heap->lock) heap->lock(heap->lock_user, take);
}

/* Takes the lock. A zeroed heap is set up here, by the first call that could need it. */
static void pool__enter(PoolHeap *heap)
{
    if (!*heap->core.kind) {
        pool__label(&heap->core, "heap", NULL, NULL, NULL);
        heap->core.watched = POOL__ASAN;
    }
    pool__lock(heap, true);
}

/* Whether a request can be tried. Raises *align to the default. */
static bool pool__sensible(const PoolHeap *heap, size_t size, size_t *align, Pool__Site site)
{
    if (*align & (*align - 1))
        return pool__log(&heap->core, site, "alignment %llu is no power of two",
                         (Pool__Wide)*align);
    *align = pool__max(*align, POOL__ALIGN);
    return size <= POOL__MAX_SIZE && *align <= POOL__MAX_SIZE / 4;
}

POOL_API void *pool__heap_alloc(PoolHeap *heap, size_t size, size_t align, const char *file,
                                int line)
{
    Pool__Site site = pool__site(file, line);
    Pool__Block block = {NULL, NULL, 0, 0};
    pool__enter(heap);
    if (pool__sensible(heap, size, &align, site) && pool__new_block(heap, size, align, 0, &block))
        pool__hand_out(&heap->core, &block, 0, align, site);
    pool__lock(heap, false);
    return block.item;
}

POOL_API bool pool__heap_free(PoolHeap *heap, void *ptr, const char *file, int line)
{
    Pool__Site site = pool__site(file, line);
    Pool__Place place;
    if (!ptr) return true;
    pool__enter(heap);
    bool accepted = pool__accept(heap, "free", ptr, &place, site);
    if (accepted) {
        pool__trace(&heap->core, 'f', ptr, place.block.size, 0, site);
        pool__free_block(heap, &place, site);
    }
    pool__lock(heap, false);
    return accepted;
}

POOL_API void *pool_heap_realloc_at(PoolHeap *heap, void *ptr, size_t size, size_t align,
                                    const char *file, int line)
{
    Pool__Site site = pool__site(file, line);
    Pool__Place place;
    void *result = NULL;
    if (!ptr) return pool_heap_alloc_at(heap, size, align, file, line);

    /* The common case, a small block that nothing watches, is made from the inline paths. */
    size_t slot;
    Pool__Slab *slab = pool__plain(align) ? pool__live_slot(heap, (uintptr_t)ptr, &slot) : NULL;
    if (slab && pool__suits_slot(slab, size)) return ptr;
    if (slab) {
        result = pool_heap_alloc_at(heap, size, 0, file, line);
        if (!result) return size < slab->size ? ptr : NULL;
        memcpy(result, ptr, pool__min(size, slab->size));
        pool__slab_free(heap, slab, slot);
        return result;
    }

    pool__enter(heap);
    if (pool__accept(heap, "realloc", ptr, &place, site) &&
        pool__sensible(heap, size, &align, site))
        result = pool__resize_block(heap, &place, size, align, site);
    pool__lock(heap, false);
    return result;
}

POOL_API void *(pool_heap_realloc)(PoolHeap *heap, void *ptr, size_t size, size_t align)
{
    return pool_heap_realloc_at(heap, ptr, size, align, NULL, 0);
}

POOL_API void *pool_heap_allocator(void *user, void *ptr, size_t old_size, size_t new_size,
                                   size_t align)
{
    (void)old_size;
    if (new_size) return pool_heap_realloc_at((PoolHeap *)user, ptr, new_size, align, NULL, 0);
    pool_heap_free_at((PoolHeap *)user, ptr, NULL, 0);
    return NULL;
}

POOL_API bool pool_heap_valid(const PoolHeap *heap, const void *ptr)
{
    Pool__Place place;
    pool__lock(heap, true);
    bool live = pool__find_block(heap, ptr, &place) == POOL__LIVE;
    pool__lock(heap, false);
    return live;
}

POOL_API size_t pool_heap_usable_size(const PoolHeap *heap, const void *ptr)
{
    Pool__Place place;
    pool__lock(heap, true);
    size_t size = pool__find_block(heap, ptr, &place) == POOL__LIVE ? place.block.size : 0;
    POOL__UNPOISON(ptr, size); /* until now, only what was asked for could be touched */
    pool__lock(heap, false);
    return size;
}

/* ---- Heap: checks and statistics ------------------------------------------------------------- */

/* The run that starts at a page, by the tags alone. */
static Pool__Run pool__run_at(Pool__Area *area, size_t first)
{
    if (pool__kind(area, first) != POOL__SLAB)
        return pool__run(area, first, pool__number(area, first));
    size_t end = first + 1;
    while (pool__kind(area, end) == POOL__SLAB && pool__number(area, end)) end++;
    return pool__run(area, first, end - first);
}

/* Whether a pointer that was read from a link can be followed. */
static bool pool__is_link(const PoolHeap *heap, const Pool__Link *link)
{
    const Pool__Area *area = (const Pool__Area *)pool__map_find(&heap->map, link);
    return area && pool__kind(area, pool__page_of(area, link)) == POOL__FREE &&
           ((uintptr_t)link + sizeof *link) % POOL__PAGE == 0;
}

POOL__SEES_POISON static bool pool__link_sound(const PoolHeap *heap, Pool__Run run)
{
    const Pool__Link *link = pool__link_of(run), *next = link->next, *previous = link->previous;
    if (link->area != run.area) return false;
    if (next && !(pool__is_link(heap, next) && next->previous == link)) return false;
    if (!previous) return heap->bins[pool__bin(run.pages)] == link;
    return pool__is_link(heap, previous) && previous->next == link;
}

static bool pool__slab_sound(const Pool__Slab *slab, size_t pages)
{
    return slab->size && slab->pages == pages &&
           slab->slots == (pages * POOL__PAGE - POOL__SLAB_HEAD) / slab->size &&
           slab->all == pool__low_bits(slab->slots) && !(slab->vacant & ~slab->all);
}

/* Checks one run, and adds the bytes of its live blocks to *used. */
static bool pool__check_run(const PoolHeap *heap, Pool__Run run, size_t *used)
{
    const char *start = pool__page_start(run.area, run.first);
    const Pool__Slab *slab = (const Pool__Slab *)start;
    uint32_t kind = pool__kind(run.area, run.first);
    if (kind == POOL__BLOCK) {
        *used += run.pages * POOL__PAGE;
        return pool__inspect_live(&heap->core, start, run.pages * POOL__PAGE);
    }
    if (kind == POOL__SLAB && pool__slab_sound(slab, run.pages)) {
        *used += (size_t)slab->size * pool__count_bits(slab->all & ~slab->vacant);
        return true;
    }
    if (kind == POOL__FREE && pool__link_sound(heap, run)) return pool__inspect_free_run(heap, run);
    return pool__log(&heap->core, pool__nowhere, "damaged bookkeeping in the %llu bytes at 0x%llx",
                     (Pool__Wide)run.pages * POOL__PAGE, POOL__ADDRESS(start));
}

static bool pool__check_heap(const PoolHeap *heap)
{
    bool sound = true;
    size_t used = 0;
    for (Pool__Area *area = heap->areas; area; area = area->next) {
        for (size_t page = 0; page < area->span.count;) {
            Pool__Run run = pool__run_at(area, page);
            if (!run.pages || run.pages > area->span.count - page) break; /* `used` will tell */
            sound &= pool__check_run(heap, run, &used);
            page += run.pages;
        }
    }
    for (size_t i = 0; heap->passthrough && i < heap->map.size; i++) {
        const Pool__Cell *cell = &heap->map.cells[i];
        used += cell->is.block.bytes;
        if (cell->key)
            sound &=
                pool__inspect_live(&heap->core, pool__cell_start(heap, cell), cell->is.block.bytes);
    }
    if (!sound || used == heap->used) return sound;
    return pool__log(&heap->core, pool__nowhere, "damaged bookkeeping: %llu bytes live, not %llu",
                     (Pool__Wide)used, (Pool__Wide)heap->used);
}

POOL_API bool pool_heap_check(PoolHeap *heap)
{
    pool__enter(heap);
    bool sound = pool__check_heap(heap);
    pool__lock(heap, false);
    return sound;
}

static void pool__walk_blocks(const void *object, Pool__Leaks *leaks)
{
    const PoolHeap *heap = (const PoolHeap *)object;
    for (const Pool__Area *area = heap->areas; area; area = area->next)
        for (size_t page = 0; page < area->touched; page += pool__max(pool__number(area, page), 1))
            if (pool__kind(area, page) == POOL__BLOCK)
                pool__note_leak(leaks, pool__page_start(area, page));
    for (size_t i = 0; heap->passthrough && i < heap->map.size; i++)
        if (heap->map.cells[i].key)
            pool__note_leak(leaks, pool__cell_start(heap, &heap->map.cells[i]));
}

POOL_API PoolCheckpoint pool_heap_checkpoint(PoolHeap *heap, const char *name)
{
    pool__enter(heap);
    PoolCheckpoint checkpoint = pool__checkpoint(&heap->core, name);
    pool__lock(heap, false);
    return checkpoint;
}

POOL_API size_t pool_heap_report_leaks(PoolHeap *heap, PoolCheckpoint since)
{
    pool__enter(heap);
    size_t count = pool__report_leaks(&heap->core, pool__walk_blocks, heap, heap->count, &since);
    pool__lock(heap, false);
    return count;
}

POOL_API void pool_heap_break_on(PoolHeap *heap, uint64_t serial)
{
    pool__enter(heap);
    pool__break_on(&heap->core, serial);
    pool__lock(heap, false);
}

/* The length of the free run or empty slab that starts or ends at a page, or else 0. */
static size_t pool__idle_pages(const Pool__Area *area, size_t page)
{
    if (pool__kind(area, page) == POOL__FREE) return pool__number(area, page);
    if (pool__kind(area, page) != POOL__SLAB) return 0;
    const Pool__Slab *slab = pool__slab_at(&area->span, (uintptr_t)pool__page_start(area, page));
    return pool__slab_empty(slab) ? slab->pages : 0u;
}

/* Spare slabs count as free, as they are given up when their room is needed. */
static size_t pool__largest_free(const PoolHeap *heap)
{
    size_t largest = pool__longest_run(heap).pages * POOL__PAGE;
    for (size_t size_class = 0; size_class < POOL__CLASSES; size_class++) {
        if (heap->open[size_class]) largest = pool__max(largest, (size_class + 1) * POOL__ALIGN);
        if (!pool__slab_empty(heap->spare[size_class])) continue;
        Pool__Run run = pool__slab_run(heap, heap->spare[size_class]);
        size_t first = run.first, end = run.first, pages;
        while ((pages = pool__idle_pages(run.area, first - 1)) > 0) first -= pages;
        while ((pages = pool__idle_pages(run.area, end)) > 0) end += pages;
        largest = pool__max(largest, (end - first) * POOL__PAGE);
    }
    return largest;
}

POOL_API PoolHeapStats pool_heap_stats(const PoolHeap *heap)
{
    PoolHeapStats stats;
    pool__lock(heap, true);
    size_t largest = pool__largest_free(heap);
    size_t overhead = pool__front(heap, POOL__ALIGN) + pool__rear(heap);
    stats.count = heap->count;
    stats.used = heap->used;
    stats.peak = heap->peak;
    stats.capacity = heap->passthrough ? heap->used : heap->capacity;
    pool__lock(heap, false);
    stats.free = stats.capacity - stats.used;
    stats.largest_free = largest - pool__min(largest, overhead);
    stats.fragmentation = stats.free ? (double)(stats.free - largest) / (double)stats.free : 0;
    return stats;
}

/* ---- Heap: as a whole ------------------------------------------------------------------------ */

/* Takes the parts of a desc that can change while blocks are live. */
static void pool__label_heap(PoolHeap *heap, const PoolHeapDesc *desc)
{
    Pool__Core *core = &heap->core;
    pool__label(core, "heap", desc->name, desc->log, desc->log_user);
    heap->lock = desc->lock, heap->lock_user = desc->lock_user;
    core->watched = POOL__ASAN || core->debug || core->trace || heap->lock || heap->passthrough;
}

/* The pages that a buffer holds at any address. */
static size_t pool__buffer_pages(size_t buffer_size)
{
    size_t fixed = pool__area_bytes(0) + POOL__WORD, each = sizeof(uint32_t) + POOL__PAGE;
    return (pool__max(buffer_size, fixed) - fixed) / each;
}

static bool pool__check_heap_desc(const PoolHeapDesc *desc)
{
    Pool__Core core;
    pool__label(&core, "heap", desc->name, desc->log, desc->log_user);
    if (!pool__check_buffer(&core, desc->buffer, desc->buffer_size)) return false;
    if (desc->buffer && !pool__buffer_pages(desc->buffer_size))
        return pool__log(&core, pool__nowhere, "desc.buffer_size is below the least, %llu",
                         (Pool__Wide)pool__area_bytes(1) + POOL__WORD);
    if (desc->buffer_size > POOL__MAX_SIZE * 2)
        return pool__log(&core, pool__nowhere, "desc.buffer_size is too large");
    return true;
}

POOL_API bool pool_heap_init(PoolHeap *heap, const PoolHeapDesc *desc)
{
    PoolHeapDesc zero;
    memset(&zero, 0, sizeof zero);
    memset(heap, 0, sizeof *heap);
    if (!desc) desc = &zero;
    if (!pool__check_heap_desc(desc)) return false;
    heap->core.debug = POOL__DEBUGGING(desc->debug);
    heap->core.alloc = desc->alloc, heap->core.alloc_user = desc->alloc_user;
    heap->core.trace = desc->trace, heap->core.trace_user = desc->trace_user;
    heap->buffer = desc->buffer, heap->buffer_size = desc->buffer_size;
    heap->passthrough = desc->passthrough;
    pool__label_heap(heap, desc);
    if (!desc->buffer || desc->passthrough) return true;

    size_t pages = pool__buffer_pages(desc->buffer_size);
    POOL__UNPOISON(desc->buffer, desc->buffer_size);
    Pool__Span *span = pool__span_in_buffer(&heap->map, desc->buffer, pool__area_bytes(pages));
    pool__install_area(heap, (Pool__Area *)span, pages);
    return true;
}

/* The first field of desc that live blocks depend on, and that differs; or NULL. */
static const char *pool__changed_field(const PoolHeap *heap, const PoolHeapDesc *desc)
{
    const Pool__Core *core = &heap->core;
    if (desc->buffer != heap->buffer || desc->buffer_size != heap->buffer_size) return "buffer";
    if (POOL__DEBUGGING(desc->debug) != core->debug) return "debug";
    if (desc->alloc != core->alloc || desc->alloc_user != core->alloc_user) return "alloc";
    if (desc->trace != core->trace || desc->trace_user != core->trace_user) return "trace";
    return desc->passthrough != heap->passthrough ? "passthrough" : NULL;
}

POOL_API bool pool_heap_configure(PoolHeap *heap, const PoolHeapDesc *desc)
{
    PoolHeapDesc zero;
    memset(&zero, 0, sizeof zero);
    if (!desc) desc = &zero;
    if (!pool__check_heap_desc(desc)) return false;
    const char *field = pool__changed_field(heap, desc);
    if (!field) {
        pool__label_heap(heap, desc);
        return true;
    }
    if (heap->count) {
        Pool__Core core = heap->core;
        if (desc->log) core.log = desc->log, core.log_user = desc->log_user;
        return pool__log(&core, pool__nowhere, "desc.%s cannot change while blocks are live",
                         field);
    }
    pool_heap_destroy(heap);
    return pool_heap_init(heap, desc);
}

POOL_API void pool_heap_trim(PoolHeap *heap, size_t keep)
{
    pool__enter(heap);
    pool__drop_spares(heap);
    for (Pool__Area *area = heap->areas, *next; area && !heap->buffer; area = next) {
        next = area->next;
        if (heap->capacity - area->span.count * POOL__PAGE >= keep) pool__drop_if_empty(heap, area);
    }
    if (!heap->map.count) pool__map_release(&heap->core, &heap->map);
    pool__lock(heap, false);
}

POOL_API void pool_heap_destroy(PoolHeap *heap)
{
    const Pool__Core *core = &heap->core;
    if (POOL__DEBUGGING(core->debug)) {
        pool__check_heap(heap);
        pool__log_leaks(core, pool__walk_blocks, heap, 0, "");
    }
    pool__trace(core, 'r', NULL, 0, 0, pool__nowhere);
    for (size_t i = 0; heap->passthrough && i < heap->map.size; i++) {
        const Pool__Cell *cell = &heap->map.cells[i];
        if (!cell->key) continue;
        pool__release(core, pool__cell_start(heap, cell), cell->is.block.bytes,
                      cell->is.block.align);
    }
    for (Pool__Area *area = heap->areas, *next; area; area = next) {
        next = area->next;
        pool__drop_span(core, &heap->map, &area->span, !heap->buffer);
    }
    pool__map_release(core, &heap->map);
    memset(heap, 0, sizeof *heap);
}

/* ---- Ranges ---------------------------------------------------------------------------------- */

#ifndef POOL_NO_RANGES

/* The heap's free runs over again, but for memory that cannot hold its own links. Each range has a
   node, chained to its neighbours by offset. A free one is also in the bin for its size, and never
   touches another free one. A ticket is a node's generation, salted, and its index. */

enum { POOL__UNUSED, POOL__AVAILABLE, POOL__TAKEN, POOL__WAITING }; /* a node's states */

#define POOL__MAX_NODES ((size_t)1 << (sizeof(size_t) > 4 ? 30 : 24))

static void pool__list_node(PoolRanges *ranges, uint32_t index)
{
    Pool__Node *node = &ranges->nodes[index];
    size_t bin = pool__bin(node->size);
    node->state = POOL__AVAILABLE;
    node->previous = 0;
    node->next = ranges->bins[bin];
    ranges->nodes[node->next].previous = index;
    ranges->bins[bin] = index;
    ranges->filled[bin / 64] |= (uint64_t)1 << bin % 64;
}

static void pool__unlist_node(PoolRanges *ranges, const Pool__Node *node)
{
    size_t bin = pool__bin(node->size);
    POOL_ASSERT(node->state == POOL__AVAILABLE);
    ranges->nodes[node->next].previous = node->previous;
    *(node->previous ? &ranges->nodes[node->previous].next : &ranges->bins[bin]) = node->next;
    ranges->filled[bin / 64] &= ~((uint64_t)!ranges->bins[bin] << bin % 64);
}

/* Makes sure that `more` nodes can be added. The array doubles. */
static bool pool__reserve_nodes(PoolRanges *ranges, size_t more)
{
    size_t count = pool__max(ranges->node_count, 1), old = ranges->node_capacity;
    if (count - ranges->unused_count + more <= old) return true;
    size_t capacity = pool__max(count + more, pool__max(2 * old, 16));
    if (capacity > POOL__MAX_NODES) return false;
    Pool__Node *nodes =
        (Pool__Node *)pool__acquire(&ranges->core, capacity * sizeof *nodes, POOL__WORD);
    if (!nodes) return false;
    if (ranges->nodes) {
        memcpy(nodes, ranges->nodes, count * sizeof *nodes);
    } else {
        memset(nodes, 0, sizeof *nodes);
        ranges->salt = (uint32_t)pool__mix(pool__mix(0, (uintptr_t)ranges), (uintptr_t)nodes);
    }
    pool__release(&ranges->core, ranges->nodes, old * sizeof *nodes, POOL__WORD);
    ranges->nodes = nodes;
    ranges->node_count = (uint32_t)count;
    ranges->node_capacity = (uint32_t)capacity;
    return true;
}

/* Chains in a reserved node just above another, and returns it. The caller sets its state. */
static uint32_t pool__add_node(PoolRanges *ranges, uint32_t below, uint64_t offset, uint64_t size)
{
    Pool__Node *nodes = ranges->nodes;
    uint32_t index = ranges->unused;
    if (index) {
        ranges->unused = nodes[index].next;
        ranges->unused_count--;
    } else {
        index = ranges->node_count++;
        POOL_ASSERT(index < ranges->node_capacity);
        nodes[index].generation = 0;
    }
    nodes[index].offset = offset;
    nodes[index].size = size;
    nodes[index].below = below;
    nodes[index].above = nodes[below].above;
    nodes[nodes[below].above].below = index;
    nodes[below].above = index;
    return index;
}

static void pool__remove_node(PoolRanges *ranges, uint32_t index)
{
    Pool__Node *node = &ranges->nodes[index];
    ranges->nodes[node->below].above = node->above;
    ranges->nodes[node->above].below = node->below;
    node->state = POOL__UNUSED;
    if (node->generation == UINT32_MAX) return; /* it has no new ticket left to give */
    node->next = ranges->unused;
    ranges->unused = index;
    ranges->unused_count++;
}

/* Makes a node free, and joins it to its free neighbours. */
static void pool__merge_node(PoolRanges *ranges, uint32_t index)
{
    Pool__Node *node = &ranges->nodes[index];
    const Pool__Node *below = &ranges->nodes[node->below], *above = &ranges->nodes[node->above];
    if (below->state == POOL__AVAILABLE) {
        pool__unlist_node(ranges, below);
        node->offset = below->offset;
        node->size += below->size;
        pool__remove_node(ranges, node->below);
    }
    if (above->state == POOL__AVAILABLE) {
        pool__unlist_node(ranges, above);
        node->size += above->size;
        pool__remove_node(ranges, node->above);
    }
    pool__list_node(ranges, index);
}

/* A free node that can hold a request after *gap units, or 0. The first pass tries one node in each
   bin, and stops at the latest in a bin whose ranges are all long enough. Only if there is no such
   bin does the second pass try every node. */
static uint32_t pool__find_node(const PoolRanges *ranges, uint64_t size, uint64_t multiple,
                                uint64_t *gap)
{
    for (int pass = 0; pass < 2; pass++) {
        size_t bin = pool__bin(size);
        while ((bin = pool__next_bit(ranges->filled, bin, POOL__RANGE_BINS)) < POOL__RANGE_BINS) {
            for (uint32_t index = ranges->bins[bin++]; index;) {
                const Pool__Node *node = &ranges->nodes[index];
                if (multiple & (multiple - 1))
                    *gap = (multiple - node->offset % multiple) % multiple;
                else *gap = (0 - node->offset) & (multiple - 1);
                if (node->size >= size && node->size - size >= *gap) return index;
                index = pass ? node->next : 0;
            }
        }
    }
    return 0;
}

POOL_API PoolRange pool_ranges_alloc(PoolRanges *ranges, uint64_t size, uint64_t multiple)
{
    PoolRange range = {0, 0, 0};
    uint64_t gap = 0;
    if (!size) {
        pool__log(&ranges->core, pool__nowhere, "a range cannot have a size of 0");
        return range;
    }
    uint32_t index = pool__find_node(ranges, size, multiple ? multiple : 1, &gap);
    if (!index) return range;

    /* Get the nodes first, so that a failure changes nothing. */
    uint64_t rest = ranges->nodes[index].size - gap - size;
    bool worn = ranges->nodes[index].generation == UINT32_MAX;
    if (!pool__reserve_nodes(ranges, (size_t)(gap > 0) + (rest > 0) + worn)) return range;

    /* Cut the range out. What lies before and after it stays free. */
    Pool__Node *nodes = ranges->nodes;
    uint64_t start = nodes[index].offset;
    pool__unlist_node(ranges, &nodes[index]);
    if (gap) pool__list_node(ranges, pool__add_node(ranges, nodes[index].below, start, gap));
    if (rest) pool__list_node(ranges, pool__add_node(ranges, index, start + gap + size, rest));
    if (worn) {
        index = pool__add_node(ranges, index, 0, 0);
        pool__remove_node(ranges, nodes[index].below);
    }
    nodes[index].offset = range.offset = start + gap;
    nodes[index].size = range.size = size;
    nodes[index].state = POOL__TAKEN;
    range.ticket = (uint64_t)(uint32_t)(nodes[index].generation + ranges->salt) << 32 | index;

    ranges->count++;
    ranges->used += size;
    if (ranges->used > ranges->peak) ranges->peak = ranges->used;
    pool__trace(&ranges->core, 'a', (const void *)(uintptr_t)range.offset, (size_t)size,
                (size_t)multiple, pool__nowhere);
    return range;
}

/* Takes in a ticket, which is stale from then on, and returns its node. Or logs why not: then 0. */
static uint32_t pool__redeem(PoolRanges *ranges, PoolRange range)
{
    uint32_t index = (uint32_t)range.ticket;
    uint32_t generation = (uint32_t)(range.ticket >> 32) - ranges->salt;
    Pool__Node *node = index < ranges->node_count ? &ranges->nodes[index] : NULL;
    const char *fault = "free of foreign ticket";
    if (node && generation < node->generation) {
        fault = "double free of stale ticket";
    } else if (node && generation == node->generation && node->state == POOL__TAKEN) {
        fault = "free with a changed offset or size of ticket";
        if (range.offset == node->offset && range.size == node->size) {
            node->generation++;
            return index;
        }
    }
    pool__log(&ranges->core, pool__nowhere, "%s 0x%llx: size %llu at offset %llu", fault,
              (Pool__Wide)(range.ticket), (Pool__Wide)(range.size), (Pool__Wide)(range.offset));
    return 0;
}

static void pool__free_node(PoolRanges *ranges, uint32_t index)
{
    const Pool__Node *node = &ranges->nodes[index];
    pool__trace(&ranges->core, 'f', (const void *)(uintptr_t)node->offset, (size_t)node->size, 0,
                pool__nowhere);
    ranges->count--;
    ranges->used -= node->size;
    pool__merge_node(ranges, index);
}

POOL_API bool pool_ranges_free(PoolRanges *ranges, PoolRange range)
{
    if (!range.ticket) return true;
    uint32_t index = pool__redeem(ranges, range);
    if (index) pool__free_node(ranges, index);
    return index != 0;
}

static void pool__queue_node(PoolRanges *ranges, uint32_t index)
{
    Pool__Node *node = &ranges->nodes[index], *last = &ranges->nodes[ranges->last_waiting];
    ranges->out_of_order |= node->fence < last->fence;
    node->state = POOL__WAITING;
    node->next = 0;
    *(ranges->last_waiting ? &last->next : &ranges->first_waiting) = index;
    ranges->last_waiting = index;
}

POOL_API bool pool_ranges_free_after(PoolRanges *ranges, PoolRange range, uint64_t fence)
{
    if (!range.ticket) return true;
    uint32_t index = pool__redeem(ranges, range);
    if (!index) return false;
    ranges->nodes[index].fence = fence;
    pool__queue_node(ranges, index);
    return true;
}

POOL_API size_t pool_ranges_retire(PoolRanges *ranges, uint64_t fence)
{
    size_t freed = 0;
    uint32_t index = ranges->first_waiting, last = ranges->last_waiting;
    bool sorted = !ranges->out_of_order;
    ranges->first_waiting = ranges->last_waiting = 0;
    ranges->out_of_order = false;
    while (index) {
        uint32_t next = ranges->nodes[index].next;
        if (ranges->nodes[index].fence <= fence) {
            pool__free_node(ranges, index);
            freed++;
        } else if (sorted) { /* all the rest wait too */
            ranges->first_waiting = index;
            ranges->last_waiting = last;
            break;
        } else {
            pool__queue_node(ranges, index);
        }
        index = next;
    }
    return freed;
}

POOL_API bool pool_ranges_grow(PoolRanges *ranges, uint64_t size)
{
    if (size < ranges->size)
        return pool__log(&ranges->core, pool__nowhere, "cannot shrink from %llu to %llu",
                         (Pool__Wide)(ranges->size), (Pool__Wide)(size));
    if (size == ranges->size) return true;
    if (!pool__reserve_nodes(ranges, 1)) return false;
    uint32_t highest = ranges->nodes[0].below;
    pool__merge_node(ranges, pool__add_node(ranges, highest, ranges->size, size - ranges->size));
    ranges->size = size;
    return true;
}

POOL_API PoolRangesStats pool_ranges_stats(const PoolRanges *ranges)
{
    PoolRangesStats stats = {ranges->count, ranges->used, ranges->peak, ranges->size, 0};
    uint32_t index = ranges->bins[pool__last_bit(ranges->filled, POOL__RANGE_BINS)];
    for (; index; index = ranges->nodes[index].next)
        if (ranges->nodes[index].size > stats.largest_free)
            stats.largest_free = ranges->nodes[index].size;
    return stats;
}

POOL_API bool pool_ranges_init(PoolRanges *ranges, const PoolRangesDesc *desc)
{
    PoolRangesDesc zero;
    Pool__Core *core = &ranges->core;
    memset(&zero, 0, sizeof zero);
    memset(ranges, 0, sizeof *ranges);
    if (!desc) desc = &zero;
    pool__label(core, "ranges", desc->name, desc->log, desc->log_user);
    core->alloc = desc->alloc, core->alloc_user = desc->alloc_user;
    core->trace = desc->trace, core->trace_user = desc->trace_user;

    /* There may be a free range on either side of each live one. */
    if (desc->capacity >= POOL__MAX_NODES / 2)
        pool__log(core, pool__nowhere, "desc.capacity is too large");
    else if (pool__reserve_nodes(ranges, 2 * desc->capacity + 1))
        return pool_ranges_grow(ranges, desc->size);
    memset(ranges, 0, sizeof *ranges);
    return false;
}

POOL_API void pool_ranges_destroy(PoolRanges *ranges)
{
    pool__trace(&ranges->core, 'r', NULL, 0, 0, pool__nowhere);
    pool__release(&ranges->core, ranges->nodes, ranges->node_capacity * sizeof(Pool__Node),
                  POOL__WORD);
    memset(ranges, 0, sizeof *ranges);
}

#endif /* POOL_NO_RANGES */

#endif /* POOL_IMPLEMENTATION */
