/* pool.h 1.2.0: memory that is freed piece by piece: a fixed-size pool, a heap, and ranges.
SPDX-License-Identifier: MIT-0

USE

    Copy this file into your project and include it where you need it. In one C99 or C++11 file,
    define POOL_IMPLEMENTATION first. The examples are C: in C++, start a struct as `= {}`, and then
    set its fields.

    It has three sister files, and needs none of them: arena.h (memory that is freed all at once),
    handle.h (tables of ids) and assetcache.h (an asset cache).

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

HOW IT WORKS

    An object pool is an array of slots, a bit for each slot that says whether it is vacant, and a
    stack of the vacant ones. Allocating pops a slot and clears its bit. Freeing sets the bit and
    pushes the slot. This program is the whole idea:

    ```c
    #include <stdbool.h>

    typedef struct Bullet { float x, speed; } Bullet;
    enum { SLOTS = 64 };

    static Bullet items[SLOTS];
    static bool vacant[SLOTS];
    static int ready[SLOTS], top; // the stack of vacant slots

    static Bullet *allocate(void)
    {
        if (top == 0) return 0;
        int slot = ready[--top];
        vacant[slot] = false;
        return &items[slot];
    }

    static void release(Bullet *item)
    {
        int slot = (int)(item - items); // an address says which slot it is
        vacant[slot] = true;
        ready[top++] = slot;
    }

    int main(void)
    {
        for (int slot = SLOTS; slot-- > 0;) release(&items[slot]);
        Bullet *first = allocate(), *second = allocate();
        release(first);

        int live = 0; // a walk skips the vacant slots
        for (int slot = 0; slot < SLOTS; slot++) live += !vacant[slot];
        return live == 1 && allocate() == first && second == &items[1] ? 0 : 1;
    }
    ```

                          items            vacant     ready, top at the right
        two are live      [ A ][ B ][   ]  0 0 1      2
        release A         [   ][ B ][   ]  1 0 1      2 0
        allocate C        [ C ][ B ][   ]  0 0 1      2

    Most pools keep a free list instead: each vacant slot holds the address of the next. That is a
    little faster, but it cannot tell a live slot from a vacant one. So a second free gives one slot
    to two owners, nothing can walk the live items, and a write after free sends the next allocation
    anywhere. Here the bit catches a second free and guides a walk, and a vacant slot holds no link
    for a stray write to damage.

    What the real one adds      Why                                          Where
    more arrays, called chunks  It can grow, and no item moves.              pool__grow
    a map of addresses          It finds a pointer's chunk, or refuses it.   pool__map_find
    a test of the bit           A second free is refused, and named.         pool__find_item
    groups of 64 bits           A walk skips 64 vacant slots in one step.    pool__advance
    a short stack, refilled     It need not have an entry for every slot.    pool__refill_ready
    inline pops and pushes      Most calls are a few instructions.           pool_alloc_at

    That is the core, which opens the implementation, and is all that POOL_MINIMAL compiles. Before
    it come the declarations, the data structures and the inline paths, each with the pool first. To
    learn the pool, skip what is headed "heap" or "ranges", and stop at "The end of the core".

CONTENTS

    Which one to use       Heaps and threads        Debugging               Switches
    The pool               Giving memory back       Reloaded libraries      Limits
    The heap               Ranges                                           Messages

WHICH ONE TO USE

    Pool         Items of one size, such as bullets or tree nodes. You can walk over the live ones.
    PoolHeap     Blocks of any size, in place of malloc.
    PoolRanges   Offsets into memory that the processor does not touch, such as a GPU's.

    You set each up from a desc, in which zero means the default. The functions in a desc are called
    hooks. A pool or heap lives in a buffer of yours, or else grows by calling the hook desc.alloc.
    These rules hold for pools and heaps:

    - An alignment is a power of two, or 0 for 16, which suits any standard type.
    - Nothing moves, except a block that you resize. No destructor runs.
    - A call that fails returns NULL or false, in every build, and leaves the object usable. Running
      out of memory is silent. Misuse also goes to desc.log (by default, stderr) as one line.
    - A dead, interior or foreign pointer is refused in every build, and is never read through. But
      once its memory has been handed out again, a second free looks like a first. Where references
      can outlive their object, use the ids of handle.h.
    - Memory is kept for reuse until you trim, so a steady state never calls desc.alloc. Growth asks
      for up to a sixteenth of what is held already, but at least 64 KiB, or for one large block.
    - Allocating and freeing are O(1), except for growth, which now and then rebuilds a table with
      an entry for each 64 KiB held. To rule out such a pause, give a buffer, or set a pool's
      capacity and max_capacity to the same number.
    - A hook must not call the object that called it. Only item_init, which prepares each new item
      of a pool, may.
    - You may copy the struct to a new address, if you never use the old one again. Do not do that
      while it has a trace hook, or while a PoolCheckpoint or PoolIter for it is in use.

THE POOL

    An item takes its size rounded up to item_align. The default alignment is 16, so a 4-byte item
    takes 16 bytes unless you set item_align to 4. Bookkeeping adds 32 bytes for each 64 items, and
    a little more in a pool that has grown.

    The first chunk holds desc.capacity items, and a pool is fastest while it needs no other. To
    choose a capacity, play for a while, read pool_stats().peak, and take 1.5 times that.

    A pool in a buffer never allocates, and holds as many items as fit beside its bookkeeping. To
    hold fewer, set max_capacity. If that is 0, capacity is the limit. This one also starts each
    item as a copy of a template:

        Enemy fresh = {.health = 100};
        PoolDesc desc = {.item_size = sizeof fresh, .item_template = &fresh, .capacity = 200};
        desc.buffer_size = pool_buffer_size(&desc);
        desc.buffer = memory; // at least that many bytes
        pool_init(&enemies, &desc);
        Enemy *enemy = pool_alloc(&enemies);        // a copy of fresh
        size_t index = pool_index(&enemies, enemy); // below 200, for use in a side table

THE HEAP

    Give each part of a program a named heap, and each has its own budget, statistics and leak
    reports. A zeroed heap works already, so a static constructor can allocate before main has set
    it up. pool_heap_allocator makes a heap the source of memory for anything with an alloc hook.

    ```c
    #define POOL_IMPLEMENTATION
    #include "pool.h"

    static PoolHeap game;

    int main(void)
    {
        char *text = pool_heap_alloc(&game, 100, 0); // size, alignment
        pool_heap_configure(&game, &(PoolHeapDesc){.name = "game"}); // keeps its blocks
        char *longer = pool_heap_realloc(&game, text, 5000, 0);
        if (longer) text = longer;
        pool_heap_free(&game, text);

        Pool sparks; // takes its chunks from the heap
        PoolDesc desc = {.item_size = 32, .alloc = pool_heap_allocator, .alloc_user = &game};
        if (!pool_init(&sparks, &desc) || !pool_alloc(&sparks)) return 1;
        pool_destroy(&sparks);

        pool_heap_reset(&game); // frees every block, and keeps the memory
        size_t left = pool_heap_stats(&game).count;
        pool_heap_destroy(&game);
        return left == 0 ? 0 : 1;
    }
    ```

    A heap in a buffer never grows, so the buffer is its budget. With no buffer and no alloc hook, a
    heap takes all its memory from the system, and never calls malloc. So it can be malloc:
    examples/malloc puts a whole program on one heap.

    No block has a header. A size is rounded up to a multiple of 16, or above 1 KiB to one of 256. A
    growing heap keeps a cache of free blocks for each size class up to 32 KiB, and those classes
    add up to an eighth. A heap with a buffer, desc.debug or desc.trace has no caches, so it is
    slower. "The heap" in the implementation says how it all works.

    A heap is fastest with no alloc hook, on a 64-bit system. It then reserves 272 MiB of addresses
    for small blocks, if the process has plenty, and only what it uses of those takes memory. And a
    very large block is then a mapping of its own: calloc leaves its pages untouched, realloc moves
    them without a copy where the system can, and free gives them back at once.

    With desc.passthrough, each block is one call to desc.alloc or malloc, of its exact size, so
    that Valgrind and heap profilers see it. They count it as reachable until the heap is destroyed.

HEAPS AND THREADS

    A pool, a PoolRanges or a plain heap belongs to one thread at a time. With desc.debug, a heap
    says so if two threads are in it at once.

    With desc.shared, any thread may allocate, resize and free in a heap, and one may free what
    another made. Each thread has caches of its own, so most calls take no lock.

    - Stats, trim, valid, usable_size and report_growth may be called at any time. The figures may
      lag, and the peak includes cached blocks. For a walk, check, leak report or reset, as for
      init, configure and destroy, no other thread may be in a call on the heap.
    - A thread need do nothing before it ends. On Linux, Windows and Apple's systems, the heap finds
      out, and takes its caches back. Elsewhere they wait for a later thread with its identity.
    - About a hundred threads at once get caches. Any more take the lock for each call.
    - A bad free can go unrefused if at that very moment another thread frees the same block, or
      gives back the area that it points into. desc.debug and desc.lock refuse those too.
    - In a program that forks while other threads run, put pool_heap_lock in pthread_atfork.

    With desc.lock, the heap takes your lock for each call instead. Then any thread may make any
    call but init, configure and destroy, and the figures are exact, but for a very large block
    that is being resized just then.

    In both kinds of heap, hooks run on the calling thread, with the lock held. A large block is
    mapped, copied, zeroed and unmapped without the lock, except that with desc.debug, desc.trace or
    desc.passthrough a resize is one step.

GIVING MEMORY BACK

    Call pool_trim or pool_heap_trim after a peak, such as at the end of a level. Each chunk or area
    that is empty goes back to where it came from. With no alloc hook, a heap or a large pool also
    gives the system the free pages between the blocks that remain. The second argument is how much
    room to keep: 0 gives back all that it can, and SIZE_MAX only empties a heap's caches.

RANGES

    A PoolRanges hands out parts of something that it never touches: a vertex buffer, a descriptor
    table, a file. You choose the unit. A range is an offset, a size, and a ticket that proves it.
    A ticket is never given out twice, so a second free is refused however late it comes. You ask
    for a size, and for a number that the offset must be a multiple of: any number, with 0 for 1.

    pool_ranges_free frees a range at once. But a GPU may still be reading it when you have finished
    with it. Then free it after a fence, which is any number that rises, such as the frame's. Retire
    each fence once the GPU has passed it.

        PoolRanges vertices;
        pool_ranges_init(&vertices, &(PoolRangesDesc){.size = 1 << 20});
        PoolRange mesh = pool_ranges_alloc(&vertices, 500 * 36, 36); // 500 vertices of 36 bytes
        if (!mesh.ticket) return; // or enlarge your buffer, and call pool_ranges_grow

        pool_ranges_free_after(&vertices, mesh, 7); // frame 7 still draws it
        pool_ranges_retire(&vertices, 6);           // frees nothing
        pool_ranges_retire(&vertices, 7);           // frees the mesh

    A ticket of another PoolRanges, or from before a destroy and a new init, is refused too, by 32
    random bits that it carries. The bookkeeping takes 48 bytes for each range, free or taken. When
    it is full it doubles, which copies it; desc.capacity avoids that pause.

DEBUGGING

    desc.debug turns on the debug layer for one pool or heap. Off, it costs no time, and no byte for
    each allocation. Define POOL_DEBUG as well, in your own source files, so that reports give their
    file and line. Each allocation or resize gets a serial number, from 1, and 104 more bytes. A
    debug heap rounds all blocks up to pages.

        [ record: serial, size, sites ][ guard ][ your bytes ][ guard ]

    Fresh memory and guards hold 0xCD, and freed memory 0xDEADBEEF. Guards are checked when their
    block is resized or freed, and freed memory when it is reused or given back. pool_check and
    pool_heap_check check both. A block with a damaged guard is refused, and stays live. A reset or
    destroy reports what it finds, and still frees.

    To find leaks, take a checkpoint, and later ask what has been allocated or resized since and is
    still live. (Without desc.debug, a report says that it needs it, and counts all that is live.)

        PoolCheckpoint stage = pool_heap_checkpoint(&heap, "stage 2");
        play_level();
        size_t leaks = pool_heap_report_leaks(&heap, stage); // logs each, with its file and line

    Destroying a debug pool or heap reports all that is still live in the same way.

    If the implementation is built with AddressSanitizer, all that is not allocated is poisoned,
    with or without desc.debug, and items are aligned to at least 8. Destroy an object before its
    buffer is reused or goes out of scope, to lift the poison.

    When another library allocates through your heap, every leak has the line of your adapter. Give
    a debug heap desc.stack, a function such as glibc's backtrace or Windows' CaptureStackBackTrace,
    and each block keeps its call stack. A report then ends with a line for each stack, the heaviest
    first. addr2line or a debugger turns its addresses into names. To write a report of your own,
    walk the heap.

    A cache that swaps old entries for new ones has not leaked, but a leak report lists the new
    ones. To see only what has grown, ask at the same point of each level. examples/leak_hunt does.

        pool_heap_report_growth(&heap); // the first call only remembers
        play_level();
        size_t bytes = pool_heap_report_growth(&heap); // logs each site or stack that holds more

RELOADED LIBRARIES

    A pool, heap or PoolRanges may outlive the library that made it, such as a game's code that is
    reloaded while it runs. It keeps copies of names and file names, and no pointer into the
    library. Hooks are the exception: they must stay loaded, so define them in the host program.
    That goes for pool_heap_allocator too, where it is another object's hook.

    The copies of call stacks, and of file names beyond the first 512 bytes, take memory as growth
    does, even for an object in a buffer. If there is none, a report lacks that detail.

SWITCHES

    POOL_IMPLEMENTATION  Compiles the implementation in this file, even after a plain include.
    POOL_STATIC          Makes every function static.
    POOL_API             Replaces extern, for example with __declspec(dllexport).
    POOL_NO_INLINE       Makes every public call a symbol, for a shared library or another language.
                         Define it with POOL_IMPLEMENTATION; other files may do as they like.
    POOL_ASSERT(x)       Replaces assert. It guards only this file's own invariants.
    POOL_DEBUG           Makes the calls in your file pass __FILE__ and __LINE__, and nothing else.
    POOL_BREAK()         Replaces the debugger trap of pool_break_on and pool_heap_break_on.
    POOL_MINIMAL         Compiles only the core: a pool's init, destroy, alloc, calloc, free, reset,
                         valid, count, iter and next. Other calls do not link. desc.debug is
                         ignored; buffer, item_template, item_init and trace are refused.
    POOL_NO_DEBUG        Compiles the debug layer out; desc.debug is then ignored.
    POOL_NO_HEAP         Compiles PoolHeap out.
    POOL_NO_RANGES       Compiles PoolRanges out.
    POOL_NO_OS           Uses only the C library. desc.shared is then refused, memory comes from
                         malloc, and a trim gives back only whole chunks and areas.

    None changes a struct's layout, so files built with different switches can share an object. But
    an object that has pages from the system needs an implementation that knows of them, which is
    one with neither POOL_MINIMAL nor POOL_NO_OS.

LIMITS

                                            64-bit     32-bit
    a block; a pool's capacity or buffer    64 GiB     1 GiB
    item_size, and any alignment            16 GiB     256 MiB
    ranges, free and taken                  2^29       2^23
    a heap's buffer                         about 600 bytes to twice the largest block
    a call stack                            its innermost 32 addresses
    name of an object or checkpoint         63 bytes; the rest is cut
    path in a log line                      its last 255 bytes

    A PoolHeap struct takes about 20 KiB, a PoolRanges 5 and a Pool 4. Mind that on a small stack.

MESSAGES

    A line reads: enemy.c(78): heap "app": overrun of #80: 24 bytes at 0x6230fb0, ...

    alignment 24 is no power of two     Size and alignment may be swapped.
    double free, realloc after free     The block was freed already, or a reset took it.
    free of interior pointer            The pointer was advanced, or is to a field or base class.
    free of foreign pointer             It is another object's, or malloc's, or was trimmed away.
    stale ticket                        The range was freed already, or waits for its fence.
    foreign ticket                      The range is another PoolRanges', or from before a destroy.
    overrun, underrun of #80            A write outside the block that was allocated at that line.
    write after free of #80             A pointer outlived the free named at the end.
    stray write                         A write that hit a record, or memory with no known owner.
    damaged bookkeeping                 A wild write; desc.debug will usually name it.
    leak #80                            Still live. pool_break_on(pool, 80) stops at its birth.
    grew by 240 bytes                   That site holds more than at the last report of growth.
    used by two threads at once         The heap needs desc.shared or desc.lock.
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
#define POOL_VERSION_MINOR 2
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

#ifdef POOL_NO_INLINE
#define POOL__OUT_OF_LINE
#define POOL__INLINE POOL_API
#else
#define POOL__INLINE static inline
#endif

/* A function outside the core. A minimal build declares it, but does not define it. */
#ifdef POOL_MINIMAL
#define POOL__LAYER extern
#define POOL__LAYER_INLINE extern
#else
#define POOL__LAYER POOL_API
#define POOL__LAYER_INLINE POOL__INLINE
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Hooks ----------------------------------------------------------------------------------- */

/* If ptr is NULL it allocates. If new_size is 0 it frees. If both hold, it does nothing.
   Otherwise it resizes: a shrink never fails, and a failed resize returns NULL and keeps the block.
   An align of 0 suits any standard type. */
typedef void *PoolAllocFn(void *user, void *ptr, size_t old_size, size_t new_size, size_t align);

/* Takes one line, without a newline. */
typedef void PoolLogFn(void *user, const char *line);

/* event: 'a' allocate, 'f' free, 'r' reset or destroy (size 0). A resize is 'f' then 'a'. owner is
   the object's name, at an address that no other live object shares. align is 0 where unknown. */
typedef void PoolTraceFn(void *user, int event, const char *owner, const void *ptr, size_t size,
                         size_t align, const char *file, int line);

/* Makes an item ready, just before pool_alloc returns it. */
typedef void PoolItemFn(void *user, void *item);

/* ---- The pool -------------------------------------------------------------------------------- */

typedef struct Pool Pool;

/* Zero means the default. */
typedef struct PoolDesc {
    const char *name;
    size_t item_size;
    size_t item_align;   /* 0: 16, which suits any standard type */
    size_t capacity;     /* items ready at init */
    size_t max_capacity; /* 0: no limit; but in a buffer, a capacity other than 0 is the limit */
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

/* Sets up a pool. False if memory runs out, or if desc contradicts itself, which is logged; the
   pool is then zeroed. O(capacity / 64). */
POOL_API bool pool_init(Pool *pool, const PoolDesc *desc);

/* Gives back all memory, and zeroes the pool. With desc.debug, what is still live is reported as
   leaked: reset first to drop items on purpose. Harmless on a zeroed pool. O(chunks). */
POOL_API void pool_destroy(Pool *pool);

/* A new item: uninitialised, unless the pool has an item_template or item_init. NULL if the pool is
   full or memory runs out. O(1). */
POOL__INLINE void *pool_alloc(Pool *pool);

/* Like pool_alloc, but the item is all zeroes: item_template and item_init are skipped. */
POOL_API void *pool_calloc(Pool *pool);

/* Frees an item; NULL does nothing, and is true. A dead, interior or foreign pointer, or an item
   whose guard is damaged, is logged and refused with false. O(1). */
POOL__INLINE bool pool_free(Pool *pool, void *item);

/* Frees every item, and keeps the memory. O(capacity / 64). */
POOL_API void pool_reset(Pool *pool);

/* How many items are live. O(1). */
POOL__INLINE size_t pool_count(const Pool *pool);

/* Its fields are private. */
typedef struct PoolIter {
    const Pool *pool;
    const struct Pool__Group *group;
    uint64_t pending;    /* the slots of the group that are still to visit */
    size_t index, trims; /* of the group's first slot; and pool->trims when it was found */
} PoolIter;

/* A walk: pool_next gives each live item once, in index order, and then NULL. Freeing any item
   meanwhile is safe, as are reset and trim; an item allocated meanwhile may or may not be visited.
   A whole walk is O(count + capacity / 64). */
POOL__INLINE PoolIter pool_iter(Pool *pool);
POOL__INLINE void *pool_next(PoolIter *iter);

/* Whether this is the address of a live item. Any pointer may be asked about. O(1). */
POOL_API bool pool_valid(const Pool *pool, const void *item);

/* The calls above, told where they were made; POOL_DEBUG turns each foo into its foo_at. `file` may
   be NULL, and need only last for the call. */
POOL__INLINE void *pool_alloc_at(Pool *pool, const char *file, int line);
POOL_API void *pool_calloc_at(Pool *pool, const char *file, int line);
POOL__INLINE bool pool_free_at(Pool *pool, void *item, const char *file, int line);
POOL_API void pool_reset_at(Pool *pool, const char *file, int line);

/* ---- The pool: beyond the core --------------------------------------------------------------- */

/* The buffer_size that holds exactly desc->capacity items at any address, given the rest of desc
   (debug and item_template take room). 0 if the size overflows or desc describes no items. */
POOL__LAYER size_t pool_buffer_size(const PoolDesc *desc);

#define POOL_NO_INDEX SIZE_MAX

/* A live item's index, or else POOL_NO_INDEX. An item keeps its index for life. Indices count from
   0, and stay below the largest capacity that the pool has had. O(1). */
POOL__LAYER size_t pool_index(const Pool *pool, const void *item);

/* The live item with this index, or else NULL. O(1). */
POOL__LAYER void *pool_item(const Pool *pool, size_t index);

/* Gives back chunks that hold no item, as long as room for `keep` items remains. With no alloc
   hook, the system also gets the idle pages of large chunks that stay. A pool in a buffer stays as
   it is. O(capacity / 64). */
POOL__LAYER void pool_trim(Pool *pool, size_t keep);

/* O(1). */
POOL__LAYER PoolStats pool_stats(const Pool *pool);

/* A moment in the life of one pool or heap. It is a plain value, so checkpoints nest freely. */
typedef struct PoolCheckpoint {
    const void *owner;
    uint64_t serial; /* of the last allocation before it */
    char name[64];
} PoolCheckpoint;

/* Checks the bookkeeping and, with desc.debug, every guard and all freed memory. Logs each fault,
   and is true if there is none. O(capacity). */
POOL__LAYER bool pool_check(Pool *pool);

/* The present moment, under a name that reports will show. O(1). */
POOL__LAYER PoolCheckpoint pool_checkpoint(const Pool *pool, const char *name);

/* Logs what was allocated or resized since a checkpoint and is still live, and returns how many
   there are. A zeroed checkpoint is the start. Without desc.debug, or with another object's
   checkpoint, it logs that, and counts all that is live. It takes one pass over the live ones for
   every 64 different call sites. */
POOL__LAYER size_t pool_report_leaks(Pool *pool, PoolCheckpoint since);

/* Runs POOL_BREAK() inside the allocation with this serial number, the #80 of a report; 0 cancels.
   Without desc.debug it logs that it cannot. */
POOL__LAYER void pool_break_on(Pool *pool, uint64_t serial);

/* ---- The heap -------------------------------------------------------------------------------- */

#ifndef POOL_NO_HEAP

typedef struct PoolHeap PoolHeap;

/* Takes a lock if `take` is true, and otherwise releases it. It need not be recursive. */
typedef void PoolLockFn(void *user, bool take);

/* Stores up to max return addresses of the calling thread, innermost first, and says how many. */
typedef size_t PoolStackFn(void *user, void **addresses, size_t max);

typedef struct PoolHeapDesc {
    const char *name;
    void *buffer; /* the caller's memory, at any address; without it the heap grows through alloc */
    size_t buffer_size;
    bool debug;
    PoolAllocFn *alloc; /* default: the system's pages; where it has none, malloc */
    void *alloc_user;
    PoolLogFn *log; /* default: stderr */
    void *log_user;
    PoolTraceFn *trace;
    void *trace_user;
    PoolLockFn *lock; /* with it, any thread may use the heap */
    void *lock_user;
    bool passthrough;   /* each block comes straight from alloc, and buffer goes unused */
    bool shared;        /* any thread may use it, with no lock hook; refused under POOL_NO_OS */
    PoolStackFn *stack; /* with debug: each block keeps its call stack, and reports group by it */
    void *stack_user;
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
POOL__LAYER bool pool_heap_init(PoolHeap *heap, const PoolHeapDesc *desc);

/* Gives back all memory, live blocks too, and zeroes the heap, which makes it an empty growing one.
   With desc.debug, what is still live is reported as leaked. O(areas). */
POOL__LAYER void pool_heap_destroy(PoolHeap *heap);

/* A new, uninitialised block; a size of 0 gives one too. align is a power of two, or 0 for 16. NULL
   if memory runs out, or for any other align, which is logged. O(1), but before it fails it looks
   at every free run that might serve. */
POOL__LAYER_INLINE void *pool_heap_alloc(PoolHeap *heap, size_t size, size_t align);

/* Like pool_heap_alloc, for count times size bytes that are all zeroes. NULL if that overflows. */
POOL__LAYER void *pool_heap_calloc(PoolHeap *heap, size_t count, size_t size, size_t align);

/* Resizes a block; ptr NULL allocates. It grows in place where it can, and may move as it shrinks.
   A size of 0 does not free, and align must be given again. NULL, with the block as it was, if
   memory runs out, align is bad, or a free would refuse ptr. A shrink never runs out of memory.
   O(1), plus the copy if the block moves. */
POOL__LAYER void *pool_heap_realloc(PoolHeap *heap, void *ptr, size_t size, size_t align);

/* Frees a block; NULL does nothing, and is true. A dead, interior or foreign pointer, or a block
   whose guard is damaged, is logged and refused with false. O(1). */
POOL__LAYER_INLINE bool pool_heap_free(PoolHeap *heap, void *ptr);

/* Frees every block, and keeps the memory, but for blocks that are mappings. O(capacity / 16). */
POOL__LAYER void pool_heap_reset(PoolHeap *heap);

/* The heap as the alloc hook of any of these headers, or of another library; user is the PoolHeap.
   It ignores old_size, and has no call site to report. An asset cache calls it from its workers,
   so give that a heap of its own, or a shared one. */
POOL__LAYER PoolAllocFn pool_heap_allocator;

/* Whether this is the address of a live block. Any pointer may be asked about. O(1). */
POOL__LAYER bool pool_heap_valid(const PoolHeap *heap, const void *ptr);

/* How many bytes of a live block may be used: at least what was asked for. Otherwise 0. O(1). */
POOL__LAYER size_t pool_heap_usable_size(const PoolHeap *heap, const void *ptr);

/* Gives a zeroed or working heap a new desc, and keeps its blocks. The desc replaces the whole of
   the old one, so to rename a heap, keep its desc and change that field. While any block is live,
   only name, log, lock and stack can change. With none live it is a destroy and an init. It never
   unsets buffer, alloc, lock or shared: to drop one, destroy and init. A desc that breaks these
   rules is refused with false, and the log names the field. */
POOL__LAYER bool pool_heap_configure(PoolHeap *heap, const PoolHeapDesc *desc);

/* Gives back areas that hold no block, as long as a capacity of `keep` bytes remains. With no alloc
   hook, the system also gets the idle pages of the other areas. A heap in a buffer gives nothing
   back. O(capacity / 256). */
POOL__LAYER void pool_heap_trim(PoolHeap *heap, size_t keep);

/* O(1). */
POOL__LAYER PoolHeapStats pool_heap_stats(const PoolHeap *heap);

/* Takes a heap's lock, or releases it; meanwhile the caller may still use the heap. It is for fork:
   take it before, and release it after, in the parent and in the child. It does not nest. */
POOL__LAYER void pool_heap_lock(PoolHeap *heap, bool take);

typedef struct PoolBlock {
    void *ptr;
    size_t size;     /* as pool_heap_usable_size gives it */
    uint64_t serial; /* this and the rest need desc.debug, and are 0 where unknown */
    const char *file;
    int line;
    void *const *stack; /* with desc.stack; equal stacks have one address, until destroy */
    size_t depth;
} PoolBlock;

typedef void PoolWalkFn(void *user, const PoolBlock *block);

/* Calls fn once for each live block, in no set order. fn must not use the heap, or keep block or
   block->file. O(live + capacity / 256). */
POOL__LAYER void pool_heap_walk(PoolHeap *heap, PoolWalkFn *fn, void *user);

/* With debug. Logs each call site, or with desc.stack each stack, whose live bytes have grown since
   the last such call, the largest first, and returns the sum of that growth, in bytes as asked for.
   The first call only remembers, and gives 0. Unlike a leak report, it does not count a block that
   has taken another's place. Other threads may be using the heap meanwhile. O(live + sites). */
POOL__LAYER size_t pool_heap_report_growth(PoolHeap *heap);

/* As for a pool. */
POOL__LAYER bool pool_heap_check(PoolHeap *heap);
POOL__LAYER PoolCheckpoint pool_heap_checkpoint(PoolHeap *heap, const char *name);
POOL__LAYER size_t pool_heap_report_leaks(PoolHeap *heap, PoolCheckpoint since);
POOL__LAYER void pool_heap_break_on(PoolHeap *heap, uint64_t serial);
POOL__LAYER_INLINE void *pool_heap_alloc_at(PoolHeap *heap, size_t size, size_t align,
                                            const char *file, int line);
POOL__LAYER void *pool_heap_realloc_at(PoolHeap *heap, void *ptr, size_t size, size_t align,
                                       const char *file, int line);
POOL__LAYER_INLINE bool pool_heap_free_at(PoolHeap *heap, void *ptr, const char *file, int line);
POOL__LAYER void *pool_heap_calloc_at(PoolHeap *heap, size_t count, size_t size, size_t align,
                                      const char *file, int line);
POOL__LAYER void pool_heap_reset_at(PoolHeap *heap, const char *file, int line);

#endif /* POOL_NO_HEAP */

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
POOL__LAYER bool pool_ranges_init(PoolRanges *ranges, const PoolRangesDesc *desc);

/* Gives back the bookkeeping, and zeroes the object. Ranges still taken are dropped in silence. */
POOL__LAYER void pool_ranges_destroy(PoolRanges *ranges);

/* Takes exactly `size` units, at an offset that is a multiple of `multiple`. That may be any
   number, such as a stride of 36; 0 is 1. The ticket is 0 if no free range can hold the request, if
   memory runs out, or for a size of 0, which is logged. O(1), but when no range is plainly long
   enough it looks once at each free range of about that size. */
POOL__LAYER PoolRange pool_ranges_alloc(PoolRanges *ranges, uint64_t size, uint64_t multiple);

/* Frees a range; a ticket of 0 does nothing, and is true. A stale or foreign ticket, or a changed
   offset or size, is logged and refused with false. Needs no memory. O(1). */
POOL__LAYER bool pool_ranges_free(PoolRanges *ranges, PoolRange range);

/* Like pool_ranges_free, but the range stays taken until a retire with this fence or a later one.
   Its ticket is stale at once. */
POOL__LAYER bool pool_ranges_free_after(PoolRanges *ranges, PoolRange range, uint64_t fence);

/* Frees the ranges that wait for this fence or an earlier one, and returns how many. O(those), or
   O(all that wait) if their fences were not given in order. */
POOL__LAYER size_t pool_ranges_retire(PoolRanges *ranges, uint64_t fence);

/* Raises the total to `size`; no range moves. False if memory runs out, or for a size below the
   present one, which is logged. O(1). */
POOL__LAYER bool pool_ranges_grow(PoolRanges *ranges, uint64_t size);

/* O(free ranges of about the largest size). */
POOL__LAYER PoolRangesStats pool_ranges_stats(const PoolRanges *ranges);

#endif /* POOL_NO_RANGES */

/* ---- Other languages ------------------------------------------------------------------------- */

/* The size of a public struct, by its name, such as "PoolHeap"; 0 for any other name, or NULL.
   malloc's alignment is enough for each. */
POOL__LAYER size_t pool_sizeof(const char *type);

/* ---- Private: what pools, heaps and ranges share --------------------------------------------- */

enum {
    POOL__ALIGN = 16,       /* the default alignment */
    POOL__GRANULE = 1 << 16 /* the address map's unit */
};

/* Who speaks in a log line. It holds copies, since a string may belong to an unloaded library. */
typedef struct Pool__Reporter {
    PoolLogFn *log;
    void *log_user;
    char kind[16], name[64];
} Pool__Reporter;

/* The head of each piece of memory that a pool (a chunk) or a heap (an area) holds. */
typedef struct Pool__Span {
    char *start;  /* the first item, or page */
    size_t count; /* of items, or pages */
    size_t bytes; /* of the whole piece, from this head on */
} Pool__Span;

/* A slot size, as odd << shift, with the inverse of odd modulo 2^N, for N-bit pointers. */
typedef struct Pool__Divisor {
    uintptr_t inverse;
    unsigned shift;
} Pool__Divisor;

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
        uintptr_t words[2];   /* the same as numbers; the heap also keeps other things in maps */
    } is;
} Pool__Cell;

typedef struct Pool__Map {
    Pool__Cell *cells; /* linear probing; at most a quarter are in use */
    Pool__Span *lone;
    size_t size, count; /* cells in all, a power of two, and cells in use */
    unsigned shift;     /* leaves the top bits of a hash that pick a cell */
} Pool__Map;

/* For the layers, and unused by the core: copies of the file names that debug records refer to,
   end to end, each with its 0. */
typedef struct Pool__Files {
    char *grown; /* takes over from first when that is full */
    size_t length, grown_size;
    uint32_t recent[16]; /* the numbers last given out, by a hash of the caller's pointer */
    char first[512];
} Pool__Files;

/* For the layers too: debugging and tracing. */
typedef struct Pool__Watch {
    bool debug;
    PoolTraceFn *trace;
    void *trace_user;
    uint64_t serial, break_on;
    Pool__Files files;
} Pool__Watch;

/* An object's surroundings: where its memory comes from, and where its messages go. */
typedef struct Pool__Env {
    PoolAllocFn *alloc;
    void *alloc_user;
    Pool__Reporter reporter;
    size_t pages_from; /* layers: requests of this size or more get the system's pages; 0: none */
    Pool__Watch watch;
} Pool__Env;

/* ---- Private: the pool's data ---------------------------------------------------------------- */

enum { POOL__READY = 128 }; /* vacant slots that a pool keeps at hand */

/* | Pool__Chunk | a Pool__Group for each 64 slots | slots | */
typedef struct Pool__Chunk {
    Pool__Span span;
    uint64_t base; /* the index of its first item */
} Pool__Chunk;

/* 64 slots of a chunk. The bits alone say which are live: nothing is kept in a vacant slot. A group
   is open while it has vacant slots and waits on a list to refill the ready stack. */
typedef struct Pool__Group {
    uint64_t vacant, all;     /* a bit for each free slot, and for each slot that exists */
    struct Pool__Group *next; /* on the list of open groups; the last has itself; NULL: not on it */
    char *items;
} Pool__Group;

/* A vacant slot is on the ready stack, in an open group, or both, and has its bit set wherever it
   is. Only an empty stack is refilled from open groups, so no slot is pushed twice. A full stack is
   emptied by opening the groups of its slots.

   An entry also holds its group's bits as they were before the push. So a pop clears the slot's bit
   with one store, which is right because pops undo pushes in reverse order. Never reorder the
   stack, or change a group's bits in any other way without emptying it. */
typedef struct Pool__Ready {
    char *item[POOL__READY];
    Pool__Group *group[POOL__READY];
    uint64_t vacant[POOL__READY]; /* the group's, before the slot was freed */
} Pool__Ready;

/* For the layers: the desc's fields of these names. The template is a copy. */
typedef struct Pool__Extras {
    void *buffer, *item_template, *item_init_user;
    PoolItemFn *item_init;
} Pool__Extras;

struct Pool {
    /* The vacant slots. */
    size_t top;            /* the height of the ready stack */
    size_t floor, ceiling; /* the inline paths keep top between these: see pool__set_bounds */
    size_t drawn;          /* slots that are live or on the stack; so drawn - top are live */
    size_t peak;           /* the most that were ever live */
    Pool__Group *open;     /* the list of groups from which the stack is refilled */

    /* From a pointer to its slot. */
    size_t stride;         /* the bytes of a slot */
    Pool__Divisor divisor; /* divides by stride */
    Pool__Map map;

    /* The chunks, by number; NULL where there is none yet, or a trim has taken one. */
    Pool__Chunk *first, **later;    /* chunk 0, and an array of the rest */
    size_t later_size, gap;         /* that array's length; no chunk below `gap` is missing */
    size_t first_slots, unit_slots; /* how many slots chunk 0 has, and 64 KiB would have */
    size_t capacity, max_capacity, bytes;
    size_t trims; /* tells a walk that its chunk may be gone */

    /* From the desc. */
    size_t item_size, align;
    size_t front; /* the bytes of a slot before its item: 0 but for debugging */
    bool watched; /* each call needs the slow path, so the inline ones stand aside */

    Pool__Ready ready;
    Pool__Env env;
    Pool__Extras extras;
};

/* The slow paths. An inline path handles the common, correct call, and leaves the rest here. */
POOL_API void *pool__alloc(Pool *pool, const char *file, int line);
POOL_API bool pool__free(Pool *pool, void *item, const char *file, int line);
POOL_API const Pool__Group *pool__advance(const Pool *pool, size_t *index, uint64_t *pending);

/* ---- Private: the heap's data ---------------------------------------------------------------- */

#ifndef POOL_NO_HEAP

enum {
    POOL__BINS = 448,           /* lists of free runs: 16 for each doubling of the length */
    POOL__SLOT_SIZES = 64,      /* slabs have slots of 16, 32, ... 1024 bytes */
    POOL__MAX_CACHED = 1 << 15, /* the size of the last size class */
    POOL__REGION = 1 << 28,     /* the bytes of a region, before its marks */
    POOL__SEATS = 128 + 7       /* for the threads of a shared heap: 128 homes, and probes */
};

/* How a heap finds room. Its desc decides, in pool__choose_mode. */
typedef enum Pool__Mode {
    POOL__ONE_CACHE,     /* the default: it grows, and has a cache */
    POOL__THREAD_CACHES, /* with desc.shared: the same, with a cache for each thread */
    POOL__PLAIN_BUFFER,  /* in a buffer, with nothing that must see each call: straight to slabs */
    POOL__NO_CACHE,      /* any other buffer, desc.debug or desc.trace: the whole way each time */
    POOL__PASSTHROUGH    /* each block is one call to desc.alloc */
} Pool__Mode;

/* A growing heap keeps blocks of unlike sizes in different areas, so that a small one which lasts
   cannot pin the memory of large ones. A heap in a buffer has one area, in the first zone. */
enum { POOL__SMALL, POOL__MEDIUM, POOL__LARGE, POOL__ZONES };

typedef struct Pool__Area Pool__Area;
typedef struct Pool__Slab Pool__Slab;
typedef struct Pool__Link Pool__Link;

/* Each address at which a block could start has one byte, its mark. For a live block that came from
   a cache, that holds its size class; otherwise it holds one of the first three values here. So one
   load proves a pointer good and gives its size. No two blocks share a mark, so threads can set
   them by plain stores. */
enum {
    POOL__UNMARKED, /* the tags know what is here */
    POOL__CACHED,   /* a free block, which waits in a cache */
    POOL__INSIDE,   /* the rest of a block, in a mixed slab: see "The heap: holes" */
    POOL__FIRST_CLASS,
    POOL__CLASSES = POOL__FIRST_CLASS + 72
};

/* | area | area | not yet used                      | a mark for each 16 bytes of all that |

   Where it can, a heap cuts its areas for small blocks from one range of reserved addresses, its
   region. Those areas have no marks of their own, since the region has one array for them all. So a
   subtraction and a shift lead from a pointer to its mark. */
typedef struct Pool__Region {
    uintptr_t start; /* 0: there is none */
    size_t marks;    /* one for each 16 bytes, as far as any area has reached */
    uint64_t vacant[POOL__REGION / (int)POOL__GRANULE / 64]; /* a bit for each 64 KiB */
} Pool__Region;

/* The addresses whose marks the inline free knows: the region, or else one area of small blocks. */
typedef struct Pool__Window {
    uintptr_t start;
    size_t count; /* of marks; 0 if the inline free must stand aside */
    uint8_t *marks;
} Pool__Window;

typedef struct Pool__Zone {
    uint64_t filled[POOL__BINS / 64]; /* a bit for each bin that holds a run */
    Pool__Link *bins[POOL__BINS];
} Pool__Zone;

typedef struct Pool__Entry {
    char *block;
    uint8_t *mark;
} Pool__Entry;

/* The free blocks of one size class that are at hand. A zeroed stack is both empty and full, which
   sends every call to the slow path. The stacks of the three marks that are no class stay zeroed,
   so a bad free needs no test of its own. */
typedef struct Pool__Stack {
    Pool__Entry *top, *bottom, *limit;
    size_t size; /* of each block */
} Pool__Stack;

/* Memory for small pieces of bookkeeping, which all go back together. */
typedef struct Pool__Store {
    struct Pool__Shelf *last;
    size_t used; /* of the last shelf */
} Pool__Store;

typedef struct Pool__Cache {
    Pool__Stack stacks[POOL__CLASSES];
    Pool__Slab *open[POOL__SLOT_SIZES]; /* for each size, a list of slabs with vacant slots */
    Pool__Store entries;                /* of the stacks */
    uint16_t number;                    /* see pool__cache_at */
    bool seated;                        /* a thread has it */
} Pool__Cache;

/* What only a heap with thread caches uses. All but `unseated` is read far more than written. */
typedef struct Pool__Threads {
    ptrdiff_t id_offset; /* of a thread's id from its thread pointer; 0 if that is unknown */
    size_t map_version;  /* odd while the map changes */
    uintptr_t sitters[POOL__SEATS]; /* who has each seat, as pool__thread gives it; 0: nobody */
    Pool__Cache *seats[POOL__SEATS], *caches[POOL__SEATS]; /* by seat, and by number */
    Pool__Cell *outgrown[32]; /* the map's old tables, by shift: a thread may be reading one */
    size_t unseated;          /* calls by threads that found no seat */
} Pool__Threads;

typedef struct Pool__Lock {
    bool shared;      /* desc.shared */
    PoolLockFn *hook; /* desc.lock, which is used instead of `mutex` if there is one */
    void *user;
    uintptr_t holder;  /* who is in the heap; 0: nobody */
    uintptr_t keeper;  /* the thread that has it by pool_heap_lock */
    uintptr_t wanted;  /* a thread is asleep on the mutex */
    bool made, raced;  /* there is a mutex; two threads have met in a heap that is not for that */
    uint64_t mutex[8]; /* room for the system's */
} Pool__Lock;

/* The blocks that are mappings of their own. */
typedef struct Pool__Mappings {
    size_t least;     /* the size from which a block is one; 0: none is */
    Pool__Map table;  /* by the block's address: the mapping's length, and its start */
    size_t most_held; /* the highest capacity that a new mapping has brought */
    void *freed[8];   /* the last few, so that a second free can be called that */
} Pool__Mappings;

/* The call stacks that a debug heap has seen, and the call sites that it has reported on. */
typedef struct Pool__Origins {
    PoolStackFn *hook; /* desc.stack */
    void *user;
    Pool__Map table;
    Pool__Store store;
    bool remembered; /* there has been a report of growth */
} Pool__Origins;

struct PoolHeap {
    /* What the short cuts read. */
    size_t inline_size; /* the most that `cache` serves inline; 0 if it needs a lock, or poison */
    Pool__Window window;
    Pool__Mode mode;
    Pool__Map map; /* of the areas; in a passthrough heap, of the blocks */
    Pool__Region region;
    Pool__Threads threads;

    /* The three tiers: a cache, slabs and runs. */
    size_t headroom;   /* with one cache: the peak, less the bytes that are live */
    Pool__Cache cache; /* for any thread that has none of its own */
    Pool__Slab *spare[POOL__SLOT_SIZES]; /* the only slab of its size that may be empty */
    size_t slot_count[POOL__SLOT_SIZES]; /* in all slabs of the size */
    Pool__Zone zones[POOL__ZONES];
    size_t count, capacity, used, peak; /* here a cached block counts as used */

    /* The areas, and how far each of three rounds of them has got. */
    Pool__Area *areas, *dropped; /* the dropped are unmapped once the lock is released */
    Pool__Area *sweep, *holes, *trim;
    size_t sweep_page, holes_page;
    size_t credit; /* how many more pages the search for holes may look at */
    void *buffer;
    size_t buffer_size;

    Pool__Lock lock;
    Pool__Mappings mappings;
    Pool__Origins origins;
    Pool__Env env;
};

POOL__LAYER void *pool__heap_alloc(PoolHeap *heap, size_t size, size_t align, const char *file,
                                   int line);
POOL__LAYER bool pool__heap_free(PoolHeap *heap, void *ptr, const char *file, int line);

#endif /* POOL_NO_HEAP */

/* ---- Private: the ranges' data --------------------------------------------------------------- */

#ifndef POOL_NO_RANGES

enum { POOL__RANGE_BINS = 1024 }; /* 16 for each doubling of a 64-bit size */

/* One range, free or taken. Nodes refer to each other by index, and node 0 stands for none. */
typedef struct Pool__Node {
    uint64_t offset, size;
    uint64_t fence;          /* what it waits for, if it waits */
    uint32_t below, above;   /* its neighbours by offset */
    uint32_t next, previous; /* in its bin's ring; next also chains waiting and unused nodes */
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
    uint64_t missed_size, missed_multiple;  /* a request that nothing fits, until the next free */
    uint64_t filled[POOL__RANGE_BINS / 64]; /* a bit for each bin that holds a free range */
    uint32_t bins[POOL__RANGE_BINS];
    Pool__Env env;
};

#endif /* POOL_NO_RANGES */

#ifdef __cplusplus
}
#endif

#endif /* POOL__DECLARED */

#if (!defined(POOL__OUT_OF_LINE) || defined(POOL_IMPLEMENTATION)) && !defined(POOL__INLINED)
#define POOL__INLINED

/* ---- The inline paths: from a pointer to its slot -------------------------------------------- */

#if (defined(__GNUC__) || defined(__clang__)) && !defined(__TINYC__)
#define POOL__BUILTINS
#define POOL__RARELY(x) __builtin_expect(!!(x), 0)
#define POOL__ASSUME(x) ((x) ? (void)0 : __builtin_unreachable())
#define POOL__PREFETCH(address) __builtin_prefetch(address)
#define POOL__LOWEST_BIT(bits) ((unsigned)__builtin_ctzll(bits))
#define POOL__HIGHEST_BIT(bits) (63 ^ (unsigned)__builtin_clzll(bits))
#else
#define POOL__RARELY(x) (x)
#define POOL__ASSUME(x) ((void)0)
#define POOL__PREFETCH(address) ((void)0)
#define POOL__LOWEST_BIT(bits) pool__count_bits(~(bits) & ((bits)-1))
#define POOL__HIGHEST_BIT(bits) pool__highest_bit(bits)
#endif

/* Adds neighbouring bits, then pairs, then nibbles; the product adds the bytes. */
static inline unsigned pool__count_bits(uint64_t bits)
{
    bits -= bits >> 1 & UINT64_MAX / 3;
    bits = (bits & UINT64_MAX / 5) + (bits >> 2 & UINT64_MAX / 5);
    bits = (bits + (bits >> 4)) & UINT64_MAX / 17;
    return (unsigned)(bits * (UINT64_MAX / 255) >> 56);
}

#ifndef POOL__BUILTINS
static inline unsigned pool__highest_bit(uint64_t bits)
{
    bits |= bits >> 1, bits |= bits >> 2, bits |= bits >> 4;
    bits |= bits >> 8, bits |= bits >> 16, bits |= bits >> 32;
    return pool__count_bits(bits) - 1;
}
#endif

static inline bool pool__bit(uint64_t bits, size_t slot)
{
    return bits >> slot % 64 & 1;
}

/* offset >> shift if that drops no bit, and otherwise a huge number. So one comparison checks both
   that an offset is in range and that it is aligned. */
static inline size_t pool__rotate(uintptr_t offset, unsigned shift)
{
    return offset >> shift | offset << ((0 - shift) & (sizeof offset * 8 - 1));
}

/* offset / the divisor if that is exact, and otherwise a number too large to be a slot. Multiplying
   by an odd number's inverse turns its multiples into 0, 1, 2 and so on. No two offsets give the
   same product, so only huge ones are left for the rest. */
static inline size_t pool__divide(uintptr_t offset, Pool__Divisor by)
{
    return pool__rotate(offset * by.inverse, by.shift);
}

/* Multiplying by 2^32 / the golden ratio spreads consecutive keys evenly. */
static inline uint32_t pool__hash(uintptr_t key)
{
    return (uint32_t)(key - 1) * 0x9E3779B9u;
}

/* The span that an address is most likely in, or NULL. It does not probe, so it can be wrong. */
static inline const Pool__Span *pool__likely_span(const Pool__Map *map, uintptr_t address)
{
    if (!map->cells) return map->lone;
    const Pool__Cell *cell = &map->cells[pool__hash(address / POOL__GRANULE + 1) >> map->shift];
    return cell->is.spans[address >= (uintptr_t)cell->is.spans[1]];
}

/* ---- The inline paths: the pool -------------------------------------------------------------- */

/* Short cuts for pool__alloc, pool__free and pool__advance, which handle every case. */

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

POOL__INLINE void *pool_alloc_at(Pool *pool, const char *file, int line)
{
    if (POOL__RARELY(pool->top <= pool->floor)) return pool__alloc(pool, file, line);
    return pool__pop_ready(pool);
}

/* Finds the chunk and slot by arithmetic alone, so a bad pointer is never read through. */
POOL__INLINE bool pool_free_at(Pool *pool, void *item, const char *file, int line)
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

POOL__INLINE PoolIter pool_iter(Pool *pool)
{
    PoolIter iter = {pool, NULL, UINT64_MAX, 0, 0};
    pool__seek(&iter);
    return iter;
}

POOL__INLINE void *pool_next(PoolIter *iter)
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

POOL__INLINE void *(pool_alloc)(Pool *pool)
{
    return pool_alloc_at(pool, NULL, 0);
}

POOL__INLINE bool(pool_free)(Pool *pool, void *item)
{
    return pool_free_at(pool, item, NULL, 0);
}

POOL__INLINE size_t pool_count(const Pool *pool)
{
    return pool->drawn - pool->top;
}

/* ---- The inline paths: the heap -------------------------------------------------------------- */

#if !defined(POOL_NO_HEAP) && !defined(POOL_MINIMAL)

/* For a size from 1 to POOL__MAX_CACHED. Classes step by 16 bytes up to 256, and then there are
   eight to each doubling. */
static inline size_t pool__class(size_t size)
{
    size_t shift = POOL__HIGHEST_BIT((size - 1) | 128) - 3;
    return POOL__FIRST_CLASS + (shift - 4) * 8 + ((size - 1) >> shift);
}

/* Whether an alignment is one that every block has. */
static inline bool pool__plain(size_t align)
{
    return align <= POOL__ALIGN && !(align & (align - 1));
}

/* The one figure that the inline paths keep. The other statistics follow from the stacks. */
static inline void pool__use_headroom(PoolHeap *heap, size_t bytes)
{
    size_t before = heap->headroom;
    if (POOL__RARELY((heap->headroom = before - bytes) > before)) heap->headroom = 0;
}

/* On 64-bit Linux, a thread's identity takes two loads, so a shared heap has inline paths too. The
   asm is volatile so that no compiler keeps the answer while a fiber moves to another thread. */
#if defined(POOL__BUILTINS) && defined(__linux__) && defined(__LP64__) && \
    (defined(__x86_64__) || defined(__aarch64__))
#define POOL__QUICK_THREADS

static inline uintptr_t pool__thread_pointer(void)
{
    uintptr_t pointer;
#ifdef __x86_64__
    __asm__ volatile("{movq %%fs:0, %0|mov %0, qword ptr fs:[0]}" : "=r"(pointer));
#else
    __asm__ volatile("mrs %0, tpidr_el0" : "=r"(pointer));
#endif
    return pointer;
}

/* A later thread may get the same pointer, or the same id, but hardly both. */
static inline uintptr_t pool__quick_thread(ptrdiff_t id_offset)
{
    uintptr_t pointer = pool__thread_pointer();
    return pointer << 16 ^ *(const uint32_t *)(pointer + (uintptr_t)id_offset);
}

/* The calling thread's cache, if it sits in the first seat that it would try; or else NULL. */
static inline Pool__Cache *pool__home_cache(const Pool__Threads *threads)
{
    if (POOL__RARELY(!threads->id_offset)) return NULL;
    uintptr_t thread = pool__quick_thread(threads->id_offset), seat = thread % 128;
    if (POOL__RARELY(__atomic_load_n(&threads->sitters[seat], __ATOMIC_ACQUIRE) != thread))
        return NULL;
    POOL__ASSUME(threads->seats[seat]);
    return threads->seats[seat];
}
#endif

/* With a shared heap's path too, a call is longer than compilers inline unasked. */
#if defined(POOL__QUICK_THREADS) && !defined(POOL__OUT_OF_LINE) && !defined(__OPTIMIZE_SIZE__)
#define POOL__FORCED __attribute__((always_inline))
#else
#define POOL__FORCED
#endif

/* Pops a block and marks it live. Neither this nor a free touches the block itself, so neither
   waits for its cache line. The second half of each is for a shared heap: the same steps on the
   thread's own cache, which others may be watching. */
POOL__FORCED POOL__INLINE void *pool_heap_alloc_at(PoolHeap *heap, size_t size, size_t align,
                                                   const char *file, int line)
{
    if (POOL__RARELY(!pool__plain(align))) return pool__heap_alloc(heap, size, align, file, line);
    size_t size_class = pool__class(size);
    if (size - 1 < heap->inline_size) {
        Pool__Stack *stack = &heap->cache.stacks[size_class];
        if (POOL__RARELY(stack->top == stack->bottom))
            return pool__heap_alloc(heap, size, align, file, line);
        Pool__Entry entry = *--stack->top;
        pool__use_headroom(heap, stack->size);
        *entry.mark = (uint8_t)size_class;
        POOL__ASSUME(entry.block);
        return entry.block;
    }
#ifdef POOL__QUICK_THREADS
    Pool__Cache *cache = pool__home_cache(&heap->threads);
    if (POOL__RARELY(!cache || size - 1 >= POOL__MAX_CACHED))
        return pool__heap_alloc(heap, size, align, file, line);
    Pool__Stack *own = &cache->stacks[size_class];
    if (POOL__RARELY(own->top == own->bottom))
        return pool__heap_alloc(heap, size, align, file, line);
    Pool__Entry popped = own->top[-1];
    __atomic_store_n(&own->top, own->top - 1, __ATOMIC_RELEASE);
    __atomic_store_n(popped.mark, (uint8_t)size_class, __ATOMIC_RELAXED);
    POOL__ASSUME(popped.block);
    return popped.block;
#else
    return pool__heap_alloc(heap, size, align, file, line);
#endif
}

/* The mark chooses the stack. A bad pointer has no mark, or one whose stack is always full. The
   block is the next of its class to be used, so it is fetched. A block outside the window takes the
   same steps out of line. */
POOL__FORCED POOL__INLINE bool pool_heap_free_at(PoolHeap *heap, void *ptr, const char *file,
                                                 int line)
{
    size_t index = pool__rotate((uintptr_t)ptr - heap->window.start, 4);
    if (index < heap->window.count) {
        uint8_t *mark = heap->window.marks + index;
        Pool__Stack *stack = &heap->cache.stacks[*mark];
        if (POOL__RARELY(stack->top == stack->limit)) return pool__heap_free(heap, ptr, file, line);
        Pool__Entry *entry = stack->top++;
        entry->block = (char *)ptr;
        entry->mark = mark;
        POOL__PREFETCH(ptr);
        heap->headroom += stack->size;
        *mark = POOL__CACHED;
        return true;
    }
#ifdef POOL__QUICK_THREADS
    size_t count = __atomic_load_n(&heap->region.marks, __ATOMIC_ACQUIRE);
    uintptr_t start = __atomic_load_n(&heap->region.start, __ATOMIC_RELAXED);
    size_t at = pool__rotate((uintptr_t)ptr - start, 4);
    Pool__Cache *cache = pool__home_cache(&heap->threads);
    if (POOL__RARELY(at >= count || !cache)) return pool__heap_free(heap, ptr, file, line);
    Pool__Entry pushed = {(char *)ptr, (uint8_t *)(start + POOL__REGION + at)};
    Pool__Stack *own = &cache->stacks[__atomic_load_n(pushed.mark, __ATOMIC_RELAXED)];
    Pool__Entry *top = own->top;
    if (POOL__RARELY(top == own->limit)) return pool__heap_free(heap, ptr, file, line);
    *top = pushed;
    POOL__PREFETCH(ptr);
    __atomic_store_n(pushed.mark, (uint8_t)POOL__CACHED, __ATOMIC_RELAXED);
    __atomic_store_n(&own->top, top + 1, __ATOMIC_RELEASE);
    return true;
#else
    return pool__heap_free(heap, ptr, file, line);
#endif
}

POOL__FORCED POOL__INLINE void *(pool_heap_alloc)(PoolHeap *heap, size_t size, size_t align)
{
    return pool_heap_alloc_at(heap, size, align, NULL, 0);
}

POOL__FORCED POOL__INLINE bool(pool_heap_free)(PoolHeap *heap, void *ptr)
{
    return pool_heap_free_at(heap, ptr, NULL, 0);
}

#endif /* POOL_NO_HEAP */

#endif /* POOL__INLINED */

/* Definitions put these names in parentheses, which keeps the macros out. */
#if defined(POOL_DEBUG) && !defined(pool_alloc)
#define pool_alloc(...) pool_alloc_at(__VA_ARGS__, __FILE__, __LINE__)
#define pool_calloc(...) pool_calloc_at(__VA_ARGS__, __FILE__, __LINE__)
#define pool_free(...) pool_free_at(__VA_ARGS__, __FILE__, __LINE__)
#define pool_reset(...) pool_reset_at(__VA_ARGS__, __FILE__, __LINE__)
#define pool_heap_alloc(...) pool_heap_alloc_at(__VA_ARGS__, __FILE__, __LINE__)
#define pool_heap_calloc(...) pool_heap_calloc_at(__VA_ARGS__, __FILE__, __LINE__)
#define pool_heap_realloc(...) pool_heap_realloc_at(__VA_ARGS__, __FILE__, __LINE__)
#define pool_heap_free(...) pool_heap_free_at(__VA_ARGS__, __FILE__, __LINE__)
#define pool_heap_reset(...) pool_heap_reset_at(__VA_ARGS__, __FILE__, __LINE__)
#endif

#if defined(POOL_IMPLEMENTATION) && !defined(POOL__IMPLEMENTED)
#define POOL__IMPLEMENTED

/* First comes the core, which is a whole pool: its life from init to destroy, and then what that
   stands on. It ends at "The end of the core", where the layers are listed. */

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef POOL_ASSERT
#include <assert.h>
#define POOL_ASSERT(x) assert(x)
#endif

#if defined(__GNUC__) && !defined(_WIN32)
#define POOL__FORMAT(at, first) __attribute__((format(printf, at, first)))
#else
#define POOL__FORMAT(at, first)
#endif

/* Under AddressSanitizer, all that is not allocated is poisoned. */
#ifdef __has_feature
#define POOL__HAS_FEATURE(name) __has_feature(name)
#else
#define POOL__HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || POOL__HAS_FEATURE(address_sanitizer)
#define POOL__ASAN 1
#include <sanitizer/asan_interface.h>
#define POOL__POISON(start, bytes) __asan_poison_memory_region(start, bytes)
#define POOL__UNPOISON(start, bytes) __asan_unpoison_memory_region(start, bytes)
#else
#define POOL__ASAN 0
#define POOL__POISON(start, bytes) ((void)(start), (void)(bytes))
#define POOL__UNPOISON(start, bytes) ((void)(start), (void)(bytes))
#endif

/* No size or alignment above this is accepted, so the sum of a few cannot overflow. */
#define POOL__MAX_SIZE ((size_t)1 << (sizeof(size_t) > 4 ? 36 : 30))

/* Bookkeeping needs no more alignment than this. */
#define POOL__WORD sizeof(uint64_t)

/* The place in the user's code that made a call. file is NULL if that is unknown. */
typedef struct Pool__Site {
    const char *file;
    int line;
} Pool__Site;

static const Pool__Site pool__nowhere = {NULL, 0};

static Pool__Site pool__site(const char *file, int line)
{
    Pool__Site site = {file, line};
    return site;
}

#define POOL__ADDRESS(ptr) ((unsigned long long)(uintptr_t)(ptr)) /* %llx prints alike everywhere */

/* What a pointer turned out to be. */
typedef enum Pool__Verdict {
    POOL__LIVE,
    POOL__DEAD,
    POOL__INTERIOR,
    POOL__FOREIGN,
    POOL__DEAD_OR_INTERIOR /* only a heap can be unsure */
} Pool__Verdict;

/* The core's eight calls to layers. Until you read those, think of the first two as malloc and
   free, and of the rest as doing nothing. That is what their stand-ins at the core's end do. */
static void *pool__acquire(const Pool__Env *env, size_t bytes, size_t align);
static void pool__release(const Pool__Env *env, void *memory, size_t bytes, size_t align);
static bool pool__on_init(Pool *pool, const PoolDesc *desc);
static void pool__on_chunk(Pool *pool, const Pool__Chunk *chunk);
static void pool__on_alloc(Pool *pool, char *item, bool prepare, Pool__Site site);
static bool pool__on_free(Pool *pool, char *item, Pool__Verdict verdict, Pool__Site site);
static void pool__on_reset(Pool *pool, Pool__Site site);
static void pool__on_destroy(Pool *pool, bool started);

/* What the core stands on, which follows it. */
static inline Pool__Span *pool__map_find(const Pool__Map *map, const void *ptr);
static bool pool__map_add(const Pool__Env *env, Pool__Map *map, Pool__Span *span);
static void pool__map_release(const Pool__Env *env, Pool__Map *map);
static void pool__set_reporter(Pool__Reporter *reporter, const char *kind, const char *name,
                               PoolLogFn *log, void *log_user);
POOL__FORMAT(3, 4)
static bool pool__log(const Pool__Reporter *reporter, Pool__Site site, const char *format, ...);
static size_t pool__min(size_t a, size_t b);
static size_t pool__max(size_t a, size_t b);
static size_t pool__round_up(size_t size, size_t align);
static char *pool__align_up(void *address, size_t align);
static uint64_t pool__low_bits(size_t count);
static size_t pool__bin(uint64_t number);
static size_t pool__bin_start(size_t bin);
static Pool__Divisor pool__divisor(size_t size);

/* ---- The core: chunks ------------------------------------------------------------------------ */

/* Every slot has an index, and a chunk's number fixes which indices it holds. Chunk 0 holds those
   below first_slots. The next 32 chunks are one unit of 64 KiB each, the next 16 two units, the
   next 16 four, and so on, in the steps of pool__bin. So a large pool grows by a sixteenth, and has
   few chunks. This gives a chunk's first index. */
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

static size_t pool__group_count(size_t slot_count)
{
    return (slot_count + 63) / 64;
}

/* The bytes for a chunk at any word-aligned address, or 0 if they are too many. */
static size_t pool__chunk_bytes(const Pool *pool, size_t slot_count)
{
    /* Divide instead of multiplying, so that the test itself cannot overflow. */
    if (slot_count > POOL__MAX_SIZE / pool->stride) return 0;
    return sizeof(Pool__Chunk) + pool__group_count(slot_count) * sizeof(Pool__Group) + pool->align -
           1 + slot_count * pool->stride;
}

/* The last group links to itself, since NULL means that a group is not on the list. */
static void pool__open_group(Pool *pool, Pool__Group *group)
{
    group->next = pool->open ? pool->open : group;
    pool->open = group;
}

/* Lays out a chunk whose span.bytes is set, and puts it to use, its first group in front. */
static void pool__install_chunk(Pool *pool, Pool__Chunk *chunk, size_t number, size_t slot_count)
{
    Pool__Group *groups = pool__groups(&chunk->span);
    char *start = pool__align_up(groups + pool__group_count(slot_count), pool->align);
    chunk->span.start = start + pool->front;
    chunk->span.count = slot_count;
    chunk->base = pool__chunk_base(pool, number);
    for (size_t i = pool__group_count(slot_count); i-- > 0;) {
        groups[i].vacant = groups[i].all = pool__low_bits(slot_count - 64 * i);
        groups[i].items = chunk->span.start + 64 * i * pool->stride;
        pool__open_group(pool, &groups[i]);
    }
    pool__on_chunk(pool, chunk);
    POOL__POISON(start, (size_t)((char *)chunk + chunk->span.bytes - start));
    *(number ? &pool->later[number - 1] : &pool->first) = chunk;
    pool->capacity += slot_count;
    pool->bytes += chunk->span.bytes;
}

/* Adds the lowest-numbered chunk that is missing. */
static bool pool__grow(Pool *pool)
{
    while (pool__chunk(pool, pool->gap)) pool->gap++;
    size_t number = pool->gap, base = pool__chunk_base(pool, number);
    if (base >= pool->max_capacity) return false;

    /* Make room for it in the list of chunks. */
    if (number > pool->later_size) {
        size_t size = pool__max(2 * pool->later_size, 8), entry = sizeof(void *);
        Pool__Chunk **later = (Pool__Chunk **)pool__acquire(&pool->env, size * entry, POOL__WORD);
        if (!later) return false;
        for (size_t i = 0; i < size; i++) later[i] = pool__chunk(pool, i + 1);
        pool__release(&pool->env, (void *)pool->later, pool->later_size * entry, POOL__WORD);
        pool->later = later;
        pool->later_size = size;
    }

    /* The map needs even a short last chunk to take a whole unit. */
    size_t count = pool__min(pool__chunk_base(pool, number + 1), pool->max_capacity) - base;
    size_t bytes = pool__chunk_bytes(pool, number ? pool__max(count, pool->unit_slots) : count);
    Pool__Chunk *chunk = bytes ? (Pool__Chunk *)pool__acquire(&pool->env, bytes, POOL__WORD) : NULL;
    if (!chunk) return false;
    chunk->span.bytes = bytes;
    if (!pool__map_add(&pool->env, &pool->map, &chunk->span)) {
        pool__release(&pool->env, chunk, bytes, POOL__WORD);
        return false;
    }
    pool__install_chunk(pool, chunk, number, count);
    return true;
}

/* ---- The core: setting up -------------------------------------------------------------------- */

static void pool__set_stride(Pool *pool, size_t bytes)
{
    pool->stride = pool__round_up(bytes, pool->align);
    pool->divisor = pool__divisor(pool->stride);
    pool->unit_slots = (POOL__GRANULE + pool->stride - 1) / pool->stride;
}

/* Takes from a desc what every pool needs. Returns what is wrong with it, or NULL. */
static const char *pool__read_desc(Pool *pool, const PoolDesc *desc)
{
    size_t align = desc->item_align ? desc->item_align : (size_t)POOL__ALIGN;
    memset(pool, 0, sizeof *pool);
    pool__set_reporter(&pool->env.reporter, "pool", desc->name, desc->log, desc->log_user);
    pool->env.alloc = desc->alloc, pool->env.alloc_user = desc->alloc_user;
    pool->max_capacity = desc->max_capacity ? desc->max_capacity : SIZE_MAX;
    if (!desc->item_size) return "desc.item_size is 0";
    if (desc->item_size > POOL__MAX_SIZE / 4) return "desc.item_size is too large";
    if (align & (align - 1)) return "desc.item_align is no power of two";
    if (align > POOL__MAX_SIZE / 4) return "desc.item_align is too large";
    pool->item_size = desc->item_size;
    pool->align = pool__max(align, POOL__ASAN ? POOL__WORD : 1); /* it poisons whole words */
    pool->watched = POOL__ASAN;
    pool__set_stride(pool, pool->item_size);
    return NULL;
}

POOL_API bool pool_init(Pool *pool, const PoolDesc *desc)
{
    PoolDesc zero;
    memset(&zero, 0, sizeof zero);
    if (!desc) desc = &zero;
    const char *fault = pool__read_desc(pool, desc);
    if (!fault && desc->capacity > pool->max_capacity)
        fault = "desc.capacity is above desc.max_capacity";
    if (!fault && !pool__chunk_bytes(pool, desc->capacity)) fault = "desc.capacity is too large";
    if (fault) pool__log(&pool->env.reporter, pool__nowhere, "%s", fault);

    /* Chunk 0 is made now if a capacity was asked for, and otherwise by the first allocation. */
    if (!fault && pool__on_init(pool, desc)) {
        if (pool->first) return true; /* a layer has made it, in desc.buffer */
        pool->first_slots =
            desc->capacity ? desc->capacity : pool__min(pool->unit_slots, pool->max_capacity);
        if (!desc->capacity || pool__grow(pool)) return true;
        pool__on_destroy(pool, false);
    }
    memset(pool, 0, sizeof *pool);
    return false;
}

/* ---- The core: allocating and freeing -------------------------------------------------------- */

/* Call it after changing `drawn`. The inline alloc takes the slow path when top <= floor, and the
   inline free when top >= ceiling. The floor is 0, or else the height at which one more item would
   be a new peak. So every new peak comes here, and the inline alloc need not track it. */
static void pool__set_bounds(Pool *pool)
{
    pool->peak = pool__max(pool->peak, pool_count(pool));
    pool->floor = pool->watched ? SIZE_MAX : pool->drawn - pool__min(pool->peak, pool->drawn);
    pool->ceiling = pool->watched ? 0 : (size_t)POOL__READY;
}

/* Pushes whole open groups until an empty stack is a quarter full. The last group taken is used
   first, from its lowest slot up. No bit changes until a slot is popped. */
static void pool__refill_ready(Pool *pool)
{
    while (pool->open && pool->top < POOL__READY / 4) {
        Pool__Group *group = pool->open;
        uint64_t vacant = group->vacant;
        pool->open = group->next == group ? NULL : group->next;
        group->next = NULL;
        pool->top += pool__count_bits(vacant);
        for (size_t i = pool->top - 1; vacant; i--) {
            pool->ready.item[i] = group->items + POOL__LOWEST_BIT(vacant) * pool->stride;
            pool->ready.group[i] = group;
            vacant &= vacant - 1; /* clears the lowest bit, as the pop of this entry will */
            pool->ready.vacant[i] = vacant;
        }
    }
    pool->drawn += pool->top;
}

/* Empties a full stack. Its slots are vacant already, so their groups need only be opened. */
static void pool__spill_ready(Pool *pool)
{
    for (size_t i = 0; i < pool->top; i++)
        if (!pool->ready.group[i]->next) pool__open_group(pool, pool->ready.group[i]);
    pool->drawn -= pool->top;
    pool->top = 0;
    pool__set_bounds(pool);
}

static void *pool__new_item(Pool *pool, bool prepare, Pool__Site site)
{
    if (!pool->stride)
        pool__log(&pool->env.reporter, site, "used before pool_init or after pool_destroy");
    if (!pool->top && !pool->open && !pool__grow(pool)) return NULL;
    if (!pool->top) pool__refill_ready(pool);
    POOL_ASSERT(pool->top > 0 && pool->top <= POOL__READY);
    char *item = pool__pop_ready(pool);
    pool__set_bounds(pool);
    POOL__UNPOISON(item, pool->item_size);
    pool__on_alloc(pool, item, prepare, site);
    return item;
}

POOL_API void *pool__alloc(Pool *pool, const char *file, int line)
{
    return pool__new_item(pool, true, pool__site(file, line));
}

POOL_API void *pool_calloc_at(Pool *pool, const char *file, int line)
{
    void *item = pool__new_item(pool, false, pool__site(file, line));
    return item ? memset(item, 0, pool->item_size) : NULL;
}

POOL_API void *(pool_calloc)(Pool *pool)
{
    return pool_calloc_at(pool, NULL, 0);
}

/* The map gives the chunk, a division the slot, and a bit the answer. */
static Pool__Verdict pool__find_item(const Pool *pool, const void *item, Pool__Span **chunk,
                                     size_t *slot)
{
    *chunk = pool__map_find(&pool->map, item);
    if (!*chunk) return POOL__FOREIGN;
    *slot = pool__divide((uintptr_t)item - (uintptr_t)(*chunk)->start, pool->divisor);
    if (*slot >= (*chunk)->count) return POOL__INTERIOR;
    return pool__bit(pool__groups(*chunk)[*slot / 64].vacant, *slot) ? POOL__DEAD : POOL__LIVE;
}

POOL_API bool pool_valid(const Pool *pool, const void *item)
{
    Pool__Span *chunk;
    size_t slot;
    return pool__find_item(pool, item, &chunk, &slot) == POOL__LIVE;
}

POOL_API bool pool__free(Pool *pool, void *item, const char *file, int line)
{
    Pool__Site site = pool__site(file, line);
    Pool__Span *chunk;
    size_t slot = 0;
    if (!item) return true;
    Pool__Verdict verdict = pool__find_item(pool, item, &chunk, &slot);
    if (!pool__on_free(pool, (char *)item, verdict, site)) return false;
    if (verdict != POOL__LIVE)
        return pool__log(&pool->env.reporter, site, "%s 0x%llx",
                         verdict == POOL__DEAD       ? "double free of"
                         : verdict == POOL__INTERIOR ? "free of interior pointer"
                                                     : "free of foreign pointer",
                         POOL__ADDRESS(item));
    POOL__POISON(item, pool->stride - pool->front);
    if (pool->top == POOL__READY) pool__spill_ready(pool);
    pool__push_ready(pool, item, pool__groups(chunk) + slot / 64, slot);
    return true;
}

/* ---- The core: walking, resetting and destroying --------------------------------------------- */

/* Moves a walk to the first group, from *index on, that has live items still to visit. *pending
   says which slots of the group at *index are still to visit, and then which of the one found. */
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
            const Pool__Chunk *after = pool__chunk(pool, number + 1);
            const Pool__Group *next = after ? pool__groups(&after->span) : NULL;
            if (slot + 64 < chunk->span.count) next = group + 1;
            for (uint64_t live = next ? next->all & ~next->vacant : 0; live; live &= live - 1)
                POOL__PREFETCH(next->items + POOL__LOWEST_BIT(live) * pool->stride);
            *index = (size_t)chunk->base + slot;
            return group;
        }
    }
    *index = POOL_NO_INDEX;
    return NULL;
}

/* Empties the stack, and rebuilds the open list from the bits, with the lowest groups in front. */
static void pool__reopen(Pool *pool, bool free_all)
{
    pool->drawn = free_all ? 0 : pool_count(pool);
    pool->top = 0;
    pool->open = NULL;
    for (size_t number = pool->later_size + 1; number-- > 0;) {
        const Pool__Chunk *chunk = pool__chunk(pool, number);
        for (size_t i = chunk ? pool__group_count(chunk->span.count) : 0; i-- > 0;) {
            Pool__Group *group = pool__groups(&chunk->span) + i;
            size_t count = pool__min(64, chunk->span.count - 64 * i);
            if (free_all) POOL__POISON(group->items - pool->front, count * pool->stride);
            if (free_all) group->vacant = group->all;
            group->next = NULL;
            if (group->vacant) pool__open_group(pool, group);
        }
    }
    pool__set_bounds(pool);
}

POOL_API void pool_reset_at(Pool *pool, const char *file, int line)
{
    pool__on_reset(pool, pool__site(file, line));
    pool__reopen(pool, true);
}

POOL_API void(pool_reset)(Pool *pool)
{
    pool_reset_at(pool, NULL, 0);
}

POOL_API void pool_destroy(Pool *pool)
{
    const Pool__Env *env = &pool->env;
    pool__on_destroy(pool, true);
    for (size_t number = 0; number <= pool->later_size; number++) {
        Pool__Chunk *chunk = pool__chunk(pool, number);
        if (!chunk) continue;
        POOL__UNPOISON(chunk, chunk->span.bytes);
        pool__release(env, chunk, chunk->span.bytes, POOL__WORD);
    }
    pool__release(env, (void *)pool->later, pool->later_size * sizeof(void *), POOL__WORD);
    pool__map_release(env, &pool->map);
    memset(pool, 0, sizeof *pool);
}

/* ---- Under the core: the address map --------------------------------------------------------- */

/* The cell at which the search for a key starts: the top bits of its hash. */
static inline size_t pool__home(uintptr_t key, size_t cells)
{
    return (size_t)((uint64_t)pool__hash(key) * cells >> 32);
}

/* The cell with this key, or the empty one where it would go. */
static Pool__Cell *pool__cell(const Pool__Map *map, uintptr_t key)
{
    size_t at = pool__home(key, map->size);
    while (map->cells[at].key != key && map->cells[at].key) at = (at + 1) & (map->size - 1);
    return &map->cells[at];
}

/* The span that holds an address, or NULL. A key is a granule's number plus 1, so never 0. */
static inline Pool__Span *pool__map_find(const Pool__Map *map, const void *ptr)
{
    uintptr_t address = (uintptr_t)ptr;
    if (map->cells) {
        const Pool__Cell *cell = pool__cell(map, address / POOL__GRANULE + 1);
        Pool__Span *span = cell->is.spans[address >= (uintptr_t)cell->is.spans[1]];
        if (span && address - (uintptr_t)span < span->bytes) return span;
    }
    return map->lone && address - (uintptr_t)map->lone < map->lone->bytes ? map->lone : NULL;
}

static void pool__map_release(const Pool__Env *env, Pool__Map *map)
{
    pool__release(env, map->cells, map->size * sizeof(Pool__Cell), POOL__WORD);
    map->cells = NULL;
    map->size = 0;
}

/* Makes *grown a copy of the map with room for `more` keys. It has a new table if it needs one. */
static bool pool__map_grow(const Pool__Env *env, const Pool__Map *map, size_t more,
                           Pool__Map *grown)
{
    *grown = *map;
    grown->size = pool__max(map->size, 16);
    while (grown->size / 4 < map->count + more) grown->size *= 2;
    if (grown->size == map->size) return true;
    if (grown->size > POOL__MAX_SIZE / sizeof(Pool__Cell)) return false;
    grown->shift = 32 - POOL__LOWEST_BIT((uint64_t)grown->size);
    grown->cells = (Pool__Cell *)pool__acquire(env, grown->size * sizeof(Pool__Cell), POOL__WORD);
    if (!grown->cells) return false;
    memset(grown->cells, 0, grown->size * sizeof(Pool__Cell));
    for (size_t i = 0; i < map->size; i++)
        if (map->cells[i].key) *pool__cell(grown, map->cells[i].key) = map->cells[i];
    return true;
}

static bool pool__map_reserve(const Pool__Env *env, Pool__Map *map, size_t more)
{
    Pool__Map grown;
    if (!pool__map_grow(env, map, more, &grown)) return false;
    if (grown.cells != map->cells) pool__map_release(env, map);
    *map = grown;
    return true;
}

/* How many granules a span overlaps. */
static size_t pool__key_count(const Pool__Span *span)
{
    return ((uintptr_t)span % POOL__GRANULE + span->bytes - 1) / POOL__GRANULE + 1;
}

static void pool__map_enter(Pool__Map *map, const Pool__Span *span)
{
    uintptr_t address = (uintptr_t)span, key = address / POOL__GRANULE + 1;
    for (uintptr_t end = key + pool__key_count(span); key < end; key++) {
        Pool__Cell *cell = pool__cell(map, key);
        uintptr_t other = cell->key ? cell->is.words[0] : address;
        map->count += !cell->key;
        cell->key = key;
        cell->is.words[0] = pool__min(address, other);
        cell->is.words[1] = pool__max(address, other);
    }
}

/* Enters a span whose `bytes` is set. False if memory runs out. */
static bool pool__map_add(const Pool__Env *env, Pool__Map *map, Pool__Span *span)
{
    if (span->bytes < POOL__GRANULE || (!map->lone && !map->cells)) {
        POOL_ASSERT(!map->lone);
        map->lone = span;
        return true;
    }

    /* A lone span that is long enough joins the table too. */
    Pool__Span *joins = map->lone && map->lone->bytes >= POOL__GRANULE ? map->lone : NULL;
    size_t keys = pool__key_count(span) + (joins ? pool__key_count(joins) : 0);
    if (!pool__map_reserve(env, map, keys)) return false;
    pool__map_enter(map, span);
    if (joins) pool__map_enter(map, joins);
    if (joins) map->lone = NULL;
    return true;
}

/* ---- Under the core: arithmetic -------------------------------------------------------------- */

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

/* Sorts numbers into bins: one each up to 31, and then 16 for each doubling. */
static size_t pool__bin(uint64_t number)
{
    size_t shift = POOL__HIGHEST_BIT(number | 16) - 4;
    return shift * 16 + (size_t)(number >> shift);
}

/* The lowest number in a bin. */
static size_t pool__bin_start(size_t bin)
{
    return bin < 16 ? bin : (16 + bin % 16) << (bin / 16 - 1);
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

/* ---- Under the core: names and messages ------------------------------------------------------ */

enum { POOL__SITE_SIZE = 288 };

/* Copies as many whole UTF-8 characters as fit, with control characters replaced. */
static void pool__copy_text(char *to, size_t size, const char *text)
{
    size_t length = 0;
    for (; text[length] && length < size - 1; length++) {
        unsigned char unit = (unsigned char)text[length];
        to[length] = (char)(unit < 0x20 || unit == 0x7F ? '?' : unit);
    }
    while (length > 0 && (text[length] & 0xC0) == 0x80) length--;
    to[length] = 0;
}

/* The last whole UTF-8 characters of a path that fit in max bytes. */
static const char *pool__tail(const char *path, size_t max)
{
    size_t length = strlen(path);
    if (length <= max) return path;
    for (path += length - max; (*path & 0xC0) == 0x80;) path++;
    return path;
}

/* An object with no name is called by its kind. */
static void pool__set_reporter(Pool__Reporter *reporter, const char *kind, const char *name,
                               PoolLogFn *log, void *log_user)
{
    reporter->log = log;
    reporter->log_user = log_user;
    pool__copy_text(reporter->kind, sizeof reporter->kind, kind);
    pool__copy_text(reporter->name, sizeof reporter->name, name && *name ? name : kind);
}

/* Writes lead and then file(line) to a buffer of POOL__SITE_SIZE, or nothing for no site. */
static const char *pool__site_text(char *to, const char *lead, Pool__Site site)
{
    if (!site.file) return "";
    snprintf(to, POOL__SITE_SIZE, "%s%.255s(%d)", lead, pool__tail(site.file, 255), site.line);
    return to;
}

/* Logs one line, and returns false for the caller to pass on. A zeroed reporter works too. */
static bool pool__log(const Pool__Reporter *reporter, Pool__Site site, const char *format, ...)
{
    char where[POOL__SITE_SIZE], line[1200];
    bool named = reporter->kind[0] != 0;
    int length = snprintf(line, sizeof line, "%s%s%s \"%s\": ", pool__site_text(where, "", site),
                          site.file ? ": " : "", named ? reporter->kind : "pool",
                          named ? reporter->name : "pool");
    va_list args;
    va_start(args, format);
    vsnprintf(line + length, sizeof line - (size_t)length, format, args);
    va_end(args);
    pool__copy_text(line, sizeof line - 1, line);
    if (reporter->log) {
        reporter->log(reporter->log_user, line);
    } else {
        memcpy(line + strlen(line), "\n", 2);
        fputs(line, stderr); /* fprintf can take 10 KiB of stack */
    }
    return false;
}

#ifdef POOL_MINIMAL
/* ---- The core alone: stand-ins for its calls to layers --------------------------------------- */

static void *pool__acquire(const Pool__Env *env, size_t bytes, size_t align)
{
    return env->alloc ? env->alloc(env->alloc_user, NULL, 0, bytes, align) : malloc(bytes);
}

static void pool__release(const Pool__Env *env, void *memory, size_t bytes, size_t align)
{
    if (!env->alloc) free(memory);
    else if (memory) env->alloc(env->alloc_user, memory, bytes, 0, align);
}

static bool pool__on_init(Pool *pool, const PoolDesc *desc)
{
    const char *field = desc->buffer || desc->buffer_size ? "buffer" : NULL;
    if (desc->trace) field = "trace";
    if (desc->item_template) field = "item_template";
    if (desc->item_init) field = "item_init";
    return !field || pool__log(&pool->env.reporter, pool__nowhere,
                               "desc.%s needs a build without POOL_MINIMAL", field);
}

static void pool__on_chunk(Pool *pool, const Pool__Chunk *chunk)
{
    (void)pool, (void)chunk;
}

static void pool__on_alloc(Pool *pool, char *item, bool prepare, Pool__Site site)
{
    (void)pool, (void)item, (void)prepare, (void)site;
}

static bool pool__on_free(Pool *pool, char *item, Pool__Verdict verdict, Pool__Site site)
{
    (void)pool, (void)item, (void)verdict, (void)site;
    return true;
}

static void pool__on_reset(Pool *pool, Pool__Site site)
{
    (void)pool, (void)site;
}

static void pool__on_destroy(Pool *pool, bool started)
{
    (void)pool, (void)started;
}

#else /* POOL_MINIMAL */
/* The end of the core. All that follows is layers, and each section calls only those before it.

   Plumbing          Pages from the system; memory; words that other threads may read.
   The debug layer   File names; records and guards; leak reports.
   The pool          Buffers; what the layers do at the core's calls; indices, trims and checks.
   The heap          It opens with a map of its own.
   Ranges            Whole in one section. */

#include <errno.h>
#include <time.h>

#define POOL__NUMBER(value) ((unsigned long long)(value)) /* for %llu */

#ifdef POOL_NO_DEBUG
#define POOL__DEBUGGING(flag) ((void)(flag), false)
#else
#define POOL__DEBUGGING(flag) (flag)
#endif

#if !POOL__ASAN
#define POOL__SEES_POISON
#elif defined(_MSC_VER) && !defined(__clang__)
#define POOL__SEES_POISON __declspec(no_sanitize_address)
#else
#define POOL__SEES_POISON __attribute__((no_sanitize_address))
#endif

/* ---- Plumbing: pages from the system --------------------------------------------------------- */

/* arena.h, pool.h and handle.h have this same text, each under its own prefix.

   pool__page_size gives 0 if this build has no virtual memory. pool__pages acts on whole
   pages, and returns their address, or NULL if it failed. Never give it memory from malloc or a
   hook. That may be a mapped file, or carry Arm's memory tags, which are lost with the page. */
typedef enum {
    POOL__RESERVE,  /* takes addresses, with no memory behind them; at is NULL */
    POOL__MAP,      /* reserves and commits in one call; at is NULL */
    POOL__COMMIT,   /* makes reserved pages usable; they start as zeroes */
    POOL__DISCARD,  /* gives their memory back; they stay usable, as zeroes or as they were */
    POOL__DECOMMIT, /* gives their memory back; they are only reserved again */
    POOL__UNRESERVE /* gives back the whole of one RESERVE or MAP */
} Pool__PageAction;

/* A strict -std=c99 hides MAP_ANONYMOUS, but each kernel's value for it is fixed for good. */
#if !defined(POOL_NO_OS) && (defined(__unix__) || defined(__APPLE__)) && !defined(__EMSCRIPTEN__)
#include <sys/mman.h>
#include <unistd.h>
#if defined(MAP_ANONYMOUS)
#define POOL__ANONYMOUS MAP_ANONYMOUS
#elif defined(__linux__) && (defined(__mips__) || defined(__xtensa__))
#define POOL__ANONYMOUS 0x800
#elif defined(__linux__) && !defined(__alpha__) && !defined(__hppa__)
#define POOL__ANONYMOUS 0x20
#elif defined(__APPLE__) || defined(__FreeBSD__) || defined(__NetBSD__) || defined(__OpenBSD__)
#define POOL__ANONYMOUS 0x1000
#endif
#endif

#if !defined(POOL_NO_OS) && defined(_WIN32)
/* <windows.h> would take names that other code uses. These agree with it, if it comes later. */
#ifndef _WINDOWS_
#ifdef __cplusplus
extern "C" {
#endif
#ifdef _WIN64
typedef unsigned long long Pool__WinSize;
#else
typedef unsigned long Pool__WinSize;
#endif
__declspec(dllimport) void *__stdcall VirtualAlloc(void *, Pool__WinSize, unsigned long,
                                                   unsigned long);
__declspec(dllimport) int __stdcall VirtualFree(void *, Pool__WinSize, unsigned long);
__declspec(dllimport) int __stdcall VirtualUnlock(void *, Pool__WinSize);
#ifdef __cplusplus
}
#endif
#endif

static inline size_t pool__page_size(void)
{
    return 4096;
}

static void *pool__pages(Pool__PageAction action, void *at, size_t size)
{
    const unsigned long commit = 0x1000, reserve = 0x2000, decommit = 0x4000, release = 0x8000;
    const unsigned long reset = 0x80000, no_access = 1, read_write = 4;
    if (action == POOL__RESERVE) return VirtualAlloc(NULL, size, reserve, no_access);
    if (action == POOL__MAP) return VirtualAlloc(NULL, size, reserve | commit, read_write);
    if (action == POOL__COMMIT) return VirtualAlloc(at, size, commit, read_write);
    if (action == POOL__DECOMMIT) return VirtualFree(at, size, decommit) ? at : NULL;
    if (action == POOL__UNRESERVE) return VirtualFree(at, 0, release) ? at : NULL;
    if (!VirtualAlloc(at, size, reset, read_write)) return NULL;
    VirtualUnlock(at, size); /* pages that are not locked leave the working set */
    return at;
}
#elif defined(POOL__ANONYMOUS)
/* LeakSanitizer looks for pointers in malloc's blocks, but in mapped pages only when told to. GCC
   does not say whether it is in use, so its calls are weak symbols, which are NULL without it. */
#if defined(__GNUC__) && defined(__ELF__) && !defined(__TINYC__)
#define POOL__WEAK(symbol) __asm__(symbol) __attribute__((weak))
void pool__lsan_register(const void *, size_t) POOL__WEAK("__lsan_register_root_region");
void pool__lsan_unregister(const void *, size_t) POOL__WEAK("__lsan_unregister_root_region");
#define POOL__LSAN(verb, at, size) (pool__lsan_##verb ? pool__lsan_##verb(at, size) : (void)0)
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(leak_sanitizer)
#include <sanitizer/lsan_interface.h>
#define POOL__LSAN(verb, at, size) __lsan_##verb##_root_region(at, size)
#endif
#endif
#ifndef POOL__LSAN
#define POOL__LSAN(verb, at, size) ((void)0)
#endif

#if defined(__linux__) && !defined(MADV_DONTNEED) && !defined(__cplusplus)
int madvise(void *, size_t, int); /* hidden by a strict -std=c99 too */
#endif

static inline size_t pool__page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void *pool__pages(Pool__PageAction action, void *at, size_t size)
{
    bool usable = action != POOL__RESERVE && action != POOL__DECOMMIT;
    int access = usable ? PROT_READ | PROT_WRITE : PROT_NONE;
    if (action == POOL__COMMIT) return mprotect(at, size, access) ? NULL : at;
    if (action == POOL__UNRESERVE) {
        POOL__LSAN(unregister, at, size);
        return munmap(at, size) ? NULL : at;
    }
#if defined(__linux__) && !defined(__alpha__)
    if (action == POOL__DISCARD) return madvise(at, size, 4 /* MADV_DONTNEED */) ? NULL : at;
#endif
    /* Mapping fresh pages over old ones is the one way to give them back that every Unix counts at
       once. After MADV_FREE, Apple's systems still charge them to the program's footprint. */
    int flags = MAP_PRIVATE | POOL__ANONYMOUS | (at ? MAP_FIXED : 0);
    void *start = mmap(at, size, access, flags, -1, 0);
    if (start == MAP_FAILED) return NULL;
    if (!at) POOL__LSAN(register, start, size);
    return start;
}
#else
static inline size_t pool__page_size(void)
{
    return 0;
}

static void *pool__pages(Pool__PageAction action, void *at, size_t size)
{
    (void)action, (void)at, (void)size;
    return NULL;
}
#endif
/* The text that the three headers share ends here. */

/* ---- Plumbing: memory ------------------------------------------------------------------------ */

/* Whether so many bytes come straight from the system, and not from a hook or malloc. */
static bool pool__own_pages(const Pool__Env *env, size_t bytes)
{
    return env->pages_from && bytes >= env->pages_from;
}

/* Makes that so from a size on, if there is no hook and the system has pages to give. */
static void pool__use_pages_from(Pool__Env *env, size_t bytes)
{
    env->pages_from = !env->alloc && pool__page_size() ? bytes : 0;
}

static void *pool__acquire(const Pool__Env *env, size_t bytes, size_t align)
{
    if (env->alloc) return env->alloc(env->alloc_user, NULL, 0, bytes, align);
    if (pool__own_pages(env, bytes)) return pool__pages(POOL__MAP, NULL, bytes);

    /* Some mallocs align a block only as far as its size needs. Reading the address back from a
       volatile keeps the compiler from assuming otherwise. */
    if (align <= 2 * sizeof(void *)) {
        void *volatile memory = malloc(bytes);
        if (!((uintptr_t)memory & (align - 1))) return memory;
        free(memory);
        return malloc(pool__round_up(bytes, align));
    }

    /* To align further, take more, and keep malloc's pointer just before the result. */
    char *whole = (char *)malloc(bytes + align + sizeof whole);
    if (!whole) return NULL;
    char *memory = pool__align_up(whole + sizeof whole, align);
    memcpy(memory - sizeof whole, &whole, sizeof whole);
    return memory;
}

static void pool__release(const Pool__Env *env, void *memory, size_t bytes, size_t align)
{
    if (!memory) return;
    POOL__UNPOISON(memory, bytes);
    if (env->alloc) {
        env->alloc(env->alloc_user, memory, bytes, 0, align);
        return;
    }
    if (pool__own_pages(env, bytes)) {
        pool__pages(POOL__UNRESERVE, memory, bytes);
        return;
    }
    if (align > 2 * sizeof(void *)) memcpy(&memory, (char *)memory - sizeof memory, sizeof memory);
    free(memory);
}

/* Lets the system take the whole pages among some bytes that we mapped ourselves. */
static void pool__discard(void *start, size_t bytes)
{
    size_t page = pool__max(pool__page_size(), 1);
    char *first = pool__align_up(start, page);
    bytes = (bytes - pool__min(bytes, (size_t)(first - (char *)start))) / page * page;
    if (bytes) pool__pages(POOL__DISCARD, first, bytes);
}

/* ---- Plumbing: words that other threads may read, and leaving the map ------------------------ */

/* A load acquires and a store releases; a mark needs no order. Without the builtins, volatile and a
   barrier do the same. */
#if defined(POOL__BUILTINS) && !defined(POOL_NO_OS)
#define POOL__ATOMICS
#define POOL__LOAD(address, order) __atomic_load_n(address, __ATOMIC_##order)
#define POOL__STORE(address, value, order) __atomic_store_n(address, value, __ATOMIC_##order)
#else
#define POOL__LOAD(address, order) (*(address))
#define POOL__STORE(address, value, order) (*(address) = (value))
#if defined(_MSC_VER) && !defined(POOL_NO_OS)
#define POOL__ATOMICS
#ifdef __cplusplus
extern "C" {
#endif
#if defined(_M_ARM) || defined(_M_ARM64) || defined(_M_ARM64EC)
void __dmb(unsigned int);
#pragma intrinsic(__dmb)
#define POOL__BARRIER() __dmb(0xB)
#else
void _ReadWriteBarrier(void);
#pragma intrinsic(_ReadWriteBarrier)
#define POOL__BARRIER() _ReadWriteBarrier()
#endif
#ifdef __cplusplus
}
#endif
#elif defined(__x86_64__) || defined(__i386__)
#define POOL__ATOMICS /* these processors keep loads and stores in order */
#endif
#endif
#ifndef POOL__BARRIER
#define POOL__BARRIER() ((void)0)
#endif

/* It also carries pointers. */
#ifdef POOL__BUILTINS
typedef uintptr_t __attribute__((may_alias)) Pool__AnyWord;
#else
typedef uintptr_t Pool__AnyWord;
#endif

static inline void pool__store(void *word, uintptr_t value)
{
    POOL__BARRIER();
    POOL__STORE((volatile Pool__AnyWord *)word, value, RELEASE);
}

static void pool__set_cell(Pool__Cell *cell, uintptr_t key, uintptr_t first, uintptr_t second)
{
    pool__store(&cell->key, key);
    pool__store(&cell->is.words[0], first);
    pool__store(&cell->is.words[1], second);
}

/* Empties a cell. Each later cell that probed past the hole moves back, so none is cut off. */
static void pool__map_erase(Pool__Map *map, Pool__Cell *cell)
{
    size_t mask = map->size - 1, hole = (size_t)(cell - map->cells);
    for (size_t at = (hole + 1) & mask; map->cells[at].key; at = (at + 1) & mask) {
        const Pool__Cell *later = &map->cells[at];
        if (((at - pool__home(later->key, map->size)) & mask) < ((at - hole) & mask)) continue;
        pool__set_cell(&map->cells[hole], later->key, later->is.words[0], later->is.words[1]);
        hole = at;
    }
    pool__set_cell(&map->cells[hole], 0, 0, 0);
    map->count--;
}

static void pool__map_remove(Pool__Map *map, const Pool__Span *span)
{
    uintptr_t address = (uintptr_t)span, key = address / POOL__GRANULE + 1;
    size_t keys = span == map->lone ? 0 : pool__key_count(span);
    POOL_ASSERT(!keys || map->cells);
    if (!keys) map->lone = NULL;
    for (uintptr_t end = key + keys; key < end; key++) {
        Pool__Cell *cell = pool__cell(map, key);
        uintptr_t other = cell->is.words[cell->is.words[0] == address];
        if (other == address) pool__map_erase(map, cell);
        else pool__set_cell(cell, key, other, other);
    }
}

#if !defined(POOL_NO_HEAP) || !defined(POOL_NO_RANGES)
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
#endif

/* ---- The debug layer: file names ------------------------------------------------------------- */

static uint64_t pool__mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 32;
}

/* __FILE__ dies with the library that it is in, so a record refers to a copy. It does so by number,
   the copy's offset plus 1, since the copies move when they grow or their owner is moved. */

static const char *pool__file(const Pool__Files *files, size_t number)
{
    if (!number || number > files->length) return NULL;
    return (files->grown ? files->grown : files->first) + number - 1;
}

/* Returns 0, which is an unknown file, for NULL or if memory runs out. */
static size_t pool__keep_file(Pool__Env *env, const char *file)
{
    Pool__Files *files = &env->watch.files;
    if (!file) return 0;
    /* The address is only a hint: after a reload, another name may lie there. */
    uint32_t *recent = &files->recent[pool__mix(0, (uintptr_t)file) % 16];
    if (*recent && strcmp(pool__file(files, *recent), file) == 0) return *recent;

    char *text = files->grown ? files->grown : files->first;
    size_t at = 0, size = strlen(file) + 1;
    while (at < files->length && strcmp(text + at, file) != 0) at += strlen(text + at) + 1;
    if (at == files->length) {
        if (at + size > pool__max(files->grown_size, sizeof files->first)) {
            char *grown = (char *)pool__acquire(env, 2 * (at + size), POOL__WORD);
            if (!grown) return 0;
            text = (char *)memcpy(grown, text, at);
            pool__release(env, files->grown, files->grown_size, POOL__WORD);
            files->grown = grown;
            files->grown_size = 2 * (at + size);
        }
        memcpy(text + at, file, size);
        files->length += size;
    }
    *recent = (uint32_t)at + 1;
    return at + 1;
}

/* ---- The debug layer: records, guards and fills ---------------------------------------------- */

/* The memory set aside for one allocation, and the part of it that the user has. They differ by
   rounding, and by the debug layer's record and guards. */
typedef struct Pool__Block {
    char *start, *item;
    size_t bytes, size;
} Pool__Block;

enum { POOL__GUARD = 24, POOL__FRESH = 0xCD }; /* the bytes on either side of an item; their fill */

/*     live    | Pool__Record | guard, CD | item | guard, CD |
       freed   | Pool__Record | DEADBEEF ...                 |

   Free memory that was ever used holds nothing but DEADBEEF and the records of what was freed. */
typedef struct Pool__Record {
    uint64_t serial;
    uintptr_t seal; /* a hash of the rest, so that a damaged record is never believed */
    char *item;
    size_t size;
    struct Pool__Origin *stack;
    uint32_t file, freed_file; /* by number: see pool__file */
    int line, freed_line;
} Pool__Record;

static const Pool__Record pool__no_record = {0, 0, NULL, 0, NULL, 0, 0, 0, 0};

#define POOL__FRESH_WORD (UINT64_MAX / 255 * POOL__FRESH)
#define POOL__DEAD_WORD UINT64_C(0xDEADBEEFDEADBEEF)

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

static inline void pool__trace(const Pool__Env *env, int event, const void *ptr, size_t size,
                               size_t align, Pool__Site site)
{
    if (env->watch.trace)
        env->watch.trace(env->watch.trace_user, event, env->reporter.name, ptr, size, align,
                         site.file, site.line);
}

/* memcpy, where either side may be poisoned. */
POOL__SEES_POISON static inline void pool__copy_poisoned(void *to, const void *from, size_t bytes)
{
#if POOL__ASAN
    for (size_t i = 0; i < bytes; i++) ((volatile char *)to)[i] = ((const char *)from)[i];
#else
    memcpy(to, from, bytes);
#endif
}

/* The bytes before an item, when debugging. */
static size_t pool__debug_front(size_t align)
{
    return pool__round_up(sizeof(Pool__Record) + POOL__GUARD, align);
}

static uintptr_t pool__seal(const Pool__Record *record)
{
    uint64_t files = (uint64_t)record->file << 32 | record->freed_file;
    uint64_t lines = (uint64_t)(uint32_t)record->line << 32 | (uint32_t)record->freed_line;
    uint64_t what = pool__mix(pool__mix(record->serial, 1), (uintptr_t)record->item);
    uint64_t where = pool__mix(pool__mix(files, 2), lines);
    return (uintptr_t)pool__mix(pool__mix(what, record->size) + (uintptr_t)record->stack, where);
}

static void pool__write_record(char *start, Pool__Record *record)
{
    record->seal = pool__seal(record);
    pool__copy_poisoned(start, record, sizeof *record);
}

/* False, with *record as it was, if no intact record is there. */
static bool pool__read_record(const char *start, Pool__Record *record)
{
    Pool__Record found;
    POOL_ASSERT(start);
    pool__copy_poisoned(&found, start, sizeof found);
    if (found.seal != pool__seal(&found)) return false;
    *record = found;
    return true;
}

/* Where a block was allocated, or else freed. */
static Pool__Site pool__site_of(const Pool__Env *env, const Pool__Record *record, bool freed)
{
    return pool__site(pool__file(&env->watch.files, freed ? record->freed_file : record->file),
                      freed ? record->freed_line : record->line);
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
        pool__copy_poisoned(&seen, at, sizeof word);
        if (seen != word) break;
    }
    for (size_t i = 0; at + i < end; i++) {
        char one;
        pool__copy_poisoned(&one, at + i, 1);
        if (one != ((const char *)&word)[i % sizeof word]) return at + i;
    }
    return NULL;
}

static void pool__log_write(const Pool__Env *env, const char *what, const Pool__Record *record,
                            const char *at)
{
    char freed[POOL__SITE_SIZE];
    pool__log(&env->reporter, pool__site_of(env, record, false),
              "%s of #%llu: %llu bytes at 0x%llx, written at offset %lld%s", what,
              POOL__NUMBER(record->serial), POOL__NUMBER(record->size), POOL__ADDRESS(record->item),
              (long long)(at - record->item),
              pool__site_text(freed, ", freed at ", pool__site_of(env, record, true)));
}

/* Whether a live block's record and guards, if it has any, are intact. Logs what is not. */
static bool pool__inspect_live(const Pool__Env *env, const char *start, size_t bytes)
{
    Pool__Record record;
    if (!POOL__DEBUGGING(env->watch.debug)) return true;
    if (!pool__read_record(start, &record))
        return pool__log(&env->reporter, pool__nowhere, "stray write to the record at 0x%llx",
                         POOL__ADDRESS(start));
    const char *under = pool__first_change(start + sizeof record, record.item, POOL__FRESH_WORD);
    const char *over =
        pool__first_change(record.item + record.size, start + bytes, POOL__FRESH_WORD);
    if (under) pool__log_write(env, "underrun", &record, under);
    if (over) pool__log_write(env, "overrun", &record, over);
    return !under && !over;
}

/* Whether free memory is as it was left. Logs one write for each block that was freed there. A
   record may stand at each multiple of `step`; *last becomes the last one met. */
static bool pool__inspect_dead(const Pool__Env *env, const char *start, size_t bytes, size_t step,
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
            pool__log_write(env, "write after free", last, at);
        else
            pool__log(&env->reporter, pool__nowhere, "stray write after free at 0x%llx",
                      POOL__ADDRESS(at));
        sound = false;
        told = true;
    }
    return sound;
}

/* Makes a block the user's. Its first `kept` bytes hold data already. */
static void pool__hand_out(Pool__Env *env, const Pool__Block *block, size_t kept, size_t align,
                           Pool__Site site, struct Pool__Origin *stack)
{
    /* A large block that is resized in place was usable up to its last page, so only its end is
       poisoned anew. Otherwise, growing one by small steps would take quadratic time. */
    size_t front = (size_t)(block->item - block->start);
    size_t same = kept > POOL__GRANULE ? (kept - 512) / 8 * 8 : 0;
    POOL_ASSERT(block->start && block->item >= block->start);
    if (POOL__DEBUGGING(env->watch.debug)) {
        Pool__Record record = {++env->watch.serial, 0, block->item, block->size, stack, 0, 0, 0, 0};
        record.file = (uint32_t)pool__keep_file(env, site.file);
        record.line = site.line;
        POOL__UNPOISON(block->start, front);
        POOL__UNPOISON(block->item + same, block->bytes - front - same);
        memset(block->start, POOL__FRESH, front);
        memset(block->item + kept, POOL__FRESH, block->bytes - front - kept);
        pool__write_record(block->start, &record);
        if (record.serial == env->watch.break_on) POOL_BREAK();
    }
    POOL__POISON(block->start, front);
    POOL__POISON(block->item + same, block->bytes - front - same);
    POOL__UNPOISON(block->item + same, block->size - same);
    pool__trace(env, 'a', block->item, block->size, align, site);
}

/* The reverse: after this, any use of the block can be noticed. */
static void pool__take_back(Pool__Env *env, char *start, size_t bytes, Pool__Site site)
{
    if (POOL__DEBUGGING(env->watch.debug)) {
        Pool__Record record;
        bool intact = pool__read_record(start, &record);
        pool__fill_dead(start, bytes);
        record.freed_file = (uint32_t)pool__keep_file(env, site.file);
        record.freed_line = site.line;
        if (intact) pool__write_record(start, &record);
    }
    POOL__POISON(start, bytes);
}

/* Logs why a pointer cannot be freed or resized. `start` is where its record would be, or NULL. */
static bool pool__refuse(const Pool__Env *env, const char *call, const void *ptr,
                         Pool__Verdict verdict, const char *start, Pool__Site site)
{
    Pool__Record record = pool__no_record;
    char allocated[POOL__SITE_SIZE], freed[POOL__SITE_SIZE];
    if (POOL__DEBUGGING(env->watch.debug) && start && pool__read_record(start, &record)) {
        if (record.item == ptr) verdict = POOL__DEAD;
        else record = pool__no_record;
    }
    if (verdict == POOL__FOREIGN || verdict == POOL__INTERIOR)
        return pool__log(&env->reporter, site, "%s of %s pointer 0x%llx", call,
                         verdict == POOL__FOREIGN ? "foreign" : "interior", POOL__ADDRESS(ptr));
    return pool__log(
        &env->reporter, site, "%s of 0x%llx%s%s%s",
        strcmp(call, "free") == 0 ? "double free" : "realloc after free", POOL__ADDRESS(ptr),
        pool__site_text(allocated, ", allocated at ", pool__site_of(env, &record, false)),
        pool__site_text(freed, ", freed at ", pool__site_of(env, &record, true)),
        verdict == POOL__DEAD ? "" : ", or an interior pointer");
}

static void pool__break_on(Pool__Env *env, uint64_t serial)
{
    if (POOL__DEBUGGING(env->watch.debug)) env->watch.break_on = serial;
    else if (serial)
        pool__log(&env->reporter, pool__nowhere, "breaking on an allocation needs desc.debug");
}

/* ---- The debug layer: leak reports ----------------------------------------------------------- */

typedef struct Pool__Leaks Pool__Leaks;

/* Calls pool__note_record on each live allocation of an object, in any order. */
typedef void Pool__LeakWalk(const void *object, Pool__Leaks *leaks);

static const PoolCheckpoint pool__the_start = {NULL, 0, ""};

enum { POOL__LISTED = 10, POOL__DUMPED = 16, POOL__SITES = 64 };

typedef struct Pool__Leak {
    uint64_t serial;
    const char *data;
    size_t size;
    Pool__Site site;
} Pool__Leak;

typedef struct Pool__Total {
    Pool__Site site;
    size_t count, bytes;
} Pool__Total;

/* A report must not allocate. So one pass over the live allocations totals only the first 64 sites
   in order, and the next pass goes on after the last of them. */
struct Pool__Leaks {
    uint64_t since;
    const Pool__Site *after;
    size_t count, bytes, listed, sites;
    Pool__Leak oldest[POOL__LISTED + 1]; /* both are sorted, with room for one to drop off */
    Pool__Total totals[POOL__SITES + 1];
};

static int pool__compare_sites(Pool__Site a, Pool__Site b)
{
    int order = a.file == b.file ? 0 : strcmp(a.file ? a.file : "", b.file ? b.file : "");
    return order ? order : (a.line > b.line) - (a.line < b.line);
}

static void pool__note_leak(Pool__Leaks *leaks, Pool__Leak leak)
{
    if (leak.serial <= leaks->since) return;
    leaks->count++;
    leaks->bytes += leak.size;

    /* Keep it if it is among the oldest. */
    size_t at = leaks->listed;
    for (; at > 0 && leaks->oldest[at - 1].serial > leak.serial; at--)
        leaks->oldest[at] = leaks->oldest[at - 1];
    leaks->oldest[at] = leak;
    leaks->listed = pool__min(leaks->listed + 1, POOL__LISTED);

    /* Add it to the total of its site, unless an earlier pass has logged that. */
    if (leaks->after && pool__compare_sites(leak.site, *leaks->after) <= 0) return;
    Pool__Total *total = leaks->totals, *end = total + leaks->sites;
    while (total < end && pool__compare_sites(total->site, leak.site) < 0) total++;
    if (total == end || pool__compare_sites(total->site, leak.site) != 0) {
        memmove(total + 1, total, (size_t)(end - total) * sizeof *total);
        total->site = leak.site;
        total->count = total->bytes = 0;
        leaks->sites = pool__min(leaks->sites + 1, POOL__SITES);
    }
    total->count++;
    total->bytes += leak.size;
}

static void pool__log_leak(const Pool__Reporter *reporter, Pool__Leak leak, const char *since)
{
    char hex[3 * POOL__DUMPED + 1] = "", text[POOL__DUMPED + 1] = "";
    for (size_t i = 0; i < pool__min(leak.size, POOL__DUMPED); i++) {
        unsigned char value;
        pool__copy_poisoned(&value, leak.data + i, 1);
        snprintf(hex + 3 * i, 4, "%02x ", value);
        text[i] = (char)(value >= 0x20 && value < 0x7F ? value : '.');
    }
    pool__log(reporter, leak.site, "leak #%llu%s: %llu bytes at 0x%llx: %s|%s|",
              POOL__NUMBER(leak.serial), since, POOL__NUMBER(leak.size), POOL__ADDRESS(leak.data),
              hex, text);
}

/* Logs the oldest leaks, a total for each site, and the sum. Returns how many there are. */
static size_t pool__report_leaks(const Pool__Reporter *reporter, Pool__LeakWalk *walk,
                                 const void *object, const PoolCheckpoint *checkpoint)
{
    Pool__Leaks leaks;
    Pool__Site last = pool__nowhere;
    char since[sizeof checkpoint->name + 32] = "";
    leaks.since = 0;
    leaks.after = NULL;
    if (checkpoint->owner == object) {
        leaks.since = checkpoint->serial;
        snprintf(since, sizeof since, " since checkpoint \"%.63s\"", checkpoint->name);
    } else if (checkpoint->owner) {
        pool__log(reporter, pool__nowhere, "checkpoint \"%.63s\" is another object's",
                  checkpoint->name);
    }
    do {
        leaks.count = leaks.bytes = leaks.listed = leaks.sites = 0;
        walk(object, &leaks);
        for (size_t i = 0; !leaks.after && i < leaks.listed; i++)
            if (leaks.oldest[i].data) pool__log_leak(reporter, leaks.oldest[i], since);
        for (const Pool__Total *total = leaks.totals; total < leaks.totals + leaks.sites; total++) {
            last = total->site;
            pool__log(reporter, last, "%llu leak%s from %s, %llu bytes", POOL__NUMBER(total->count),
                      total->count == 1 ? "" : "s", last.file ? "here" : "unknown sites",
                      POOL__NUMBER(total->bytes));
        }
        leaks.after = &last;
    } while (leaks.sites == POOL__SITES);
    if (leaks.count)
        pool__log(reporter, pool__nowhere, "%llu leak%s%s, %llu bytes in all",
                  POOL__NUMBER(leaks.count), leaks.count == 1 ? "" : "s", since,
                  POOL__NUMBER(leaks.bytes));
    return leaks.count;
}

/* A block with a damaged record is a leak of unknown age and size. */
static void pool__note_record(Pool__Leaks *leaks, const Pool__Env *env, const char *start)
{
    Pool__Record record = pool__no_record;
    if (!pool__read_record(start, &record)) record.serial = UINT64_MAX;
    Pool__Leak leak = {record.serial, record.item, record.size, pool__site_of(env, &record, false)};
    pool__note_leak(leaks, leak);
}

static PoolCheckpoint pool__checkpoint(const void *object, uint64_t serial, const char *name)
{
    PoolCheckpoint checkpoint = {object, serial, ""};
    pool__copy_text(checkpoint.name, sizeof checkpoint.name, name ? name : "");
    return checkpoint;
}

/* ---- The pool: buffers and templates --------------------------------------------------------- */

/* Turns on what must see each call. Debugging makes each slot longer. */
static void pool__watch(Pool *pool, const PoolDesc *desc)
{
    Pool__Watch *watch = &pool->env.watch;
    watch->debug = POOL__DEBUGGING(desc->debug);
    watch->trace = desc->trace, watch->trace_user = desc->trace_user;
    pool->extras.item_init = desc->item_init, pool->extras.item_init_user = desc->item_init_user;
    pool->watched |= watch->debug || watch->trace || desc->item_template || desc->item_init;
    if (!watch->debug) return;
    pool->align = pool__max(pool->align, POOL__WORD); /* the fills go by whole words */
    pool->front = pool__debug_front(pool->align);
    pool__set_stride(pool, pool->front + pool->item_size + POOL__GUARD);
}

static const char *pool__buffer_fault(const void *buffer, size_t size)
{
    if (buffer && !size) return "desc.buffer needs desc.buffer_size";
    return size && !buffer ? "desc.buffer_size needs desc.buffer" : NULL;
}

/* A buffer holds: | the template | up to 7 bytes to align | the only chunk | */
static size_t pool__buffer_bytes(const Pool *pool, const PoolDesc *desc, size_t slot_count)
{
    size_t bytes = pool__chunk_bytes(pool, slot_count);
    return bytes ? (desc->item_template ? pool->item_size : 0) + POOL__WORD - 1 + bytes : 0;
}

POOL_API size_t pool_buffer_size(const PoolDesc *desc)
{
    Pool pool;
    if (!desc || !desc->capacity || pool__read_desc(&pool, desc)) return 0;
    pool__watch(&pool, desc);
    return pool__buffer_bytes(&pool, desc, desc->capacity);
}

static bool pool__init_in_buffer(Pool *pool, const PoolDesc *desc)
{
    /* Find the most slots that fit, by a binary search that sets one bit of count at a time. */
    size_t count = 0;
    size_t most = desc->capacity && !desc->max_capacity ? desc->capacity : pool->max_capacity;
    for (size_t bit = POOL__MAX_SIZE; bit; bit /= 2) {
        size_t bytes = pool__buffer_bytes(pool, desc, count + bit);
        if (bytes && bytes <= desc->buffer_size && count + bit <= most) count += bit;
    }
    if (count < pool__max(desc->capacity, 1))
        return pool__log(&pool->env.reporter, pool__nowhere,
                         "desc.buffer_size %llu holds %llu items, and desc.capacity needs %llu",
                         POOL__NUMBER(desc->buffer_size), POOL__NUMBER(count),
                         POOL__NUMBER(pool__max(desc->capacity, 1)));

    size_t before = desc->item_template ? pool->item_size : 0;
    POOL__UNPOISON(desc->buffer, desc->buffer_size);
    pool->extras.buffer = desc->buffer;
    pool->extras.item_template = before ? memmove(desc->buffer, desc->item_template, before) : NULL;
    pool->unit_slots = 0;
    pool->first_slots = pool->max_capacity = count;
    pool->map.lone = (Pool__Span *)pool__align_up((char *)desc->buffer + before, POOL__WORD);
    pool->map.lone->bytes = pool__chunk_bytes(pool, count);
    pool__install_chunk(pool, (Pool__Chunk *)pool->map.lone, 0, count);
    pool->bytes = desc->buffer_size;
    return true;
}

/* ---- The pool: what the layers do at the core's calls ---------------------------------------- */

/* Checks the guards of a live slot, or the fill of a vacant one, when debugging. */
static bool pool__inspect_slot(const Pool *pool, const char *item, bool vacant)
{
    Pool__Record last = pool__no_record;
    const char *start = item - pool->front;
    if (!vacant || !POOL__DEBUGGING(pool->env.watch.debug))
        return pool__inspect_live(&pool->env, start, pool->stride);
    return pool__inspect_dead(&pool->env, start, pool->stride, pool->stride, &last);
}

static bool pool__inspect_chunk(const Pool *pool, const Pool__Span *chunk)
{
    bool sound = true;
    for (size_t slot = 0; POOL__DEBUGGING(pool->env.watch.debug) && slot < chunk->count; slot++)
        sound &= pool__inspect_slot(pool, chunk->start + slot * pool->stride,
                                    pool__bit(pool__groups(chunk)[slot / 64].vacant, slot));
    return sound;
}

static void pool__walk_items(const void *object, Pool__Leaks *leaks)
{
    const Pool *pool = (const Pool *)object;
    PoolIter iter = pool_iter((Pool *)(uintptr_t)pool);
    for (char *item; (item = (char *)pool_next(&iter)) != NULL;)
        pool__note_record(leaks, &pool->env, item - pool->front);
}

POOL_API PoolCheckpoint pool_checkpoint(const Pool *pool, const char *name)
{
    return pool__checkpoint(pool, pool->env.watch.serial, name);
}

POOL_API size_t pool_report_leaks(Pool *pool, PoolCheckpoint since)
{
    if (POOL__DEBUGGING(pool->env.watch.debug))
        return pool__report_leaks(&pool->env.reporter, pool__walk_items, pool, &since);
    pool__log(&pool->env.reporter, pool__nowhere, "a leak report needs desc.debug");
    return pool_count(pool);
}

POOL_API void pool_break_on(Pool *pool, uint64_t serial)
{
    pool__break_on(&pool->env, serial);
}

/* A small pool's chunks come from malloc, so that it takes no mapping of its own. Large ones come
   from the system, so that a trim can give back their idle pages. */
static bool pool__on_init(Pool *pool, const PoolDesc *desc)
{
    const char *fault = pool__buffer_fault(desc->buffer, desc->buffer_size);
    pool__use_pages_from(&pool->env, 2 * (size_t)POOL__GRANULE);
    pool__watch(pool, desc);
    if (!pool__chunk_bytes(pool, desc->capacity)) fault = "desc.capacity is too large";
    if (fault) return pool__log(&pool->env.reporter, pool__nowhere, "%s", fault);
    if (desc->buffer) return pool__init_in_buffer(pool, desc);
    if (!desc->item_template) return true;
    void *copy = pool__acquire(&pool->env, pool->bytes = pool->item_size, POOL__WORD);
    if (copy) pool->extras.item_template = memcpy(copy, desc->item_template, pool->item_size);
    return copy != NULL;
}

static void pool__on_chunk(Pool *pool, const Pool__Chunk *chunk)
{
    if (POOL__DEBUGGING(pool->env.watch.debug))
        pool__fill_dead(chunk->span.start - pool->front, chunk->span.count * pool->stride);
}

static void pool__on_alloc(Pool *pool, char *item, bool prepare, Pool__Site site)
{
    Pool__Block block = {item - pool->front, item, pool->stride, pool->item_size};
    pool__inspect_slot(pool, item, true);
    pool__hand_out(&pool->env, &block, 0, pool->align, site, NULL);
    const Pool__Extras *extras = &pool->extras;
    if (prepare && extras->item_template) memcpy(item, extras->item_template, pool->item_size);
    if (prepare && extras->item_init) extras->item_init(extras->item_init_user, item);
}

/* False if the free is refused here, and has been logged. A record says more about a second free
   than the core can. */
static bool pool__on_free(Pool *pool, char *item, Pool__Verdict verdict, Pool__Site site)
{
    if (verdict == POOL__DEAD && POOL__DEBUGGING(pool->env.watch.debug))
        return pool__refuse(&pool->env, "free", item, verdict, item - pool->front, site);
    if (verdict != POOL__LIVE) return true;
    if (!pool__inspect_slot(pool, item, false)) return false;
    pool__trace(&pool->env, 'f', item, pool->item_size, pool->align, site);
    pool__take_back(&pool->env, item - pool->front, pool->stride, site);
    return true;
}

static void pool__on_reset(Pool *pool, Pool__Site site)
{
    if (POOL__DEBUGGING(pool->env.watch.debug)) {
        PoolIter iter = pool_iter(pool);
        for (char *item; (item = (char *)pool_next(&iter)) != NULL;) {
            pool__inspect_slot(pool, item, false);
            pool__take_back(&pool->env, item - pool->front, pool->stride, site);
        }
    }
    pool__trace(&pool->env, 'r', NULL, 0, 0, site);
}

static void pool__on_destroy(Pool *pool, bool started)
{
    const Pool__Env *env = &pool->env;
    if (POOL__DEBUGGING(env->watch.debug)) pool_report_leaks(pool, pool__the_start);
    if (started) pool__trace(env, 'r', NULL, 0, 0, pool__nowhere);
    for (size_t number = 0; number <= pool->later_size; number++)
        if (pool__chunk(pool, number)) pool__inspect_chunk(pool, &pool__chunk(pool, number)->span);
    if (!pool->extras.buffer) {
        pool__release(env, pool->extras.item_template, pool->item_size, POOL__WORD);
    } else if (pool->first) {
        POOL__UNPOISON(pool->first, pool->first->span.bytes);
        pool->first = NULL; /* so that the core does not release it */
    }
    pool__release(env, env->watch.files.grown, env->watch.files.grown_size, POOL__WORD);
}

/* ---- The pool: indices, trims and checks ----------------------------------------------------- */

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
    if (slot >= chunk->span.count || pool__bit(pool__groups(&chunk->span)[slot / 64].vacant, slot))
        return NULL;
    return chunk->span.start + slot * pool->stride;
}

static size_t pool__live_in_chunk(const Pool__Span *chunk)
{
    size_t live = chunk->count;
    for (size_t i = 0; i < pool__group_count(chunk->count); i++)
        live -= pool__count_bits(pool__groups(chunk)[i].vacant);
    return live;
}

/* Leaves the ready stack and the open list for the caller to rebuild. */
static void pool__drop_chunk(Pool *pool, size_t number)
{
    Pool__Span *chunk = &pool__chunk(pool, number)->span;
    size_t bytes = chunk->bytes;
    pool__inspect_chunk(pool, chunk);
    *(number ? &pool->later[number - 1] : &pool->first) = NULL;
    pool->gap = pool__min(pool->gap, number);
    pool->capacity -= chunk->count;
    pool->bytes -= bytes;
    pool__map_remove(&pool->map, chunk);
    if (!pool->map.count) pool__map_release(&pool->env, &pool->map);
    pool__release(&pool->env, chunk, bytes, POOL__WORD);
}

POOL_API void pool_trim(Pool *pool, size_t keep)
{
    if (pool->extras.buffer) return;
    for (size_t number = pool->later_size + 1; number-- > 0;) {
        const Pool__Chunk *chunk = pool__chunk(pool, number);
        if (chunk && pool->capacity - chunk->span.count >= keep &&
            !pool__live_in_chunk(&chunk->span))
            pool__drop_chunk(pool, number);
    }
    if (!pool->capacity) {
        pool__release(&pool->env, (void *)pool->later, pool->later_size * sizeof(void *),
                      POOL__WORD);
        pool->later = NULL;
        pool->later_size = 0;
    }

    /* In the chunks that stay, the system may have the pages of each stretch of empty groups, once
       room for `keep` items has been passed. The debug layer needs its fills. */
    size_t passed = 0;
    for (size_t number = 0; number <= pool->later_size && !pool->env.watch.debug; number++) {
        const Pool__Chunk *chunk = pool__chunk(pool, number);
        for (size_t slot = 0, idle = 0; chunk && slot < chunk->span.count; slot += 64) {
            const Pool__Group *group = pool__groups(&chunk->span) + slot / 64;
            size_t count = pool__min(64, chunk->span.count - slot);
            if (passed >= keep && group->vacant == group->all) idle += count;
            passed += count;
            if (!idle || (slot + 64 < chunk->span.count && group[1].vacant == group[1].all))
                continue;
            char *end = group->items + count * pool->stride;
            if (pool__own_pages(&pool->env, chunk->span.bytes))
                pool__discard(end - idle * pool->stride, idle * pool->stride);
            idle = 0;
        }
    }
    pool__reopen(pool, false);
    pool->trims++;
}

POOL_API PoolStats pool_stats(const Pool *pool)
{
    size_t tables = pool->map.size * sizeof(Pool__Cell) + pool->later_size * sizeof(void *) +
                    pool->env.watch.files.grown_size;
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
        live += pool__live_in_chunk(&chunk->span);
        sound &= pool__inspect_chunk(pool, &chunk->span);
    }
    if (live == pool_count(pool)) return sound;
    return pool__log(&pool->env.reporter, pool__nowhere,
                     "damaged bookkeeping: %llu items live, not %llu", POOL__NUMBER(live),
                     POOL__NUMBER(pool_count(pool)));
}

#ifndef POOL_NO_HEAP

/* ---- The heap -------------------------------------------------------------------------------- */

/* A heap's memory is a set of areas, each divided into pages of 256 bytes. A run is some pages in a
   row. A large block is a run of its own. Small blocks share a slab, which is a run too. No block
   has a header. Instead a tag for each page says what the page is part of.

       area   [ head | tags ][ slab: | | | | ][ block    ][ free run ][ block ] ...

   There are three tiers, each of which draws on the next:

       caches    a stack of free blocks for each size class, which the inline paths push and pop
       slabs     runs that are cut into slots of one size, for blocks of up to 1024 bytes
       runs      whole pages of an area, kept in bins by length and joined when freed, as in TLSF

   The caches are only a short cut: a block can always come from a slab or run, and go back to it.
   Blocks move to or from them only when a stack is empty or full. A heap without them packs
   tighter, unless it has desc.debug:

                                  with caches                    without
       a size of up to 256 bytes  becomes a multiple of 16       becomes a multiple of 16
       up to 1 KiB                grows by up to an eighth       becomes a multiple of 16
       up to 32 KiB               that, and a multiple of 256    becomes a multiple of 256
       any larger                 becomes a multiple of 256      becomes a multiple of 256
       bookkeeping                8% of small blocks, else 2%    1.6%, and 64 bytes for each slab
       can grow in place          a block above 32 KiB           a block that is a run

   The sections go from the bottom up. For the story of one block, start at "allocating and
   freeing".

       what it stands on    the system; the lock; pages, tags and marks
       the tiers            runs; the region; areas; slabs; holes; caches
       more room            threads; growth; mappings; passthrough; origins
       the calls            allocating and freeing; short cuts; resizing; walks, checks and
                            statistics; reports; set-up, reset and trim

   Everything runs with the heap's lock held, if it has one, unless its comment says otherwise. */

#if defined(POOL__BUILTINS)
#define POOL__NEVER_INLINE __attribute__((noinline))
#elif defined(_MSC_VER)
#define POOL__NEVER_INLINE __declspec(noinline)
#else
#define POOL__NEVER_INLINE
#endif

/* ---- The heap: what differs between systems -------------------------------------------------- */

static inline uintptr_t pool__load(const void *word)
{
    uintptr_t value = POOL__LOAD((const volatile Pool__AnyWord *)word, ACQUIRE);
    POOL__BARRIER();
    return value;
}

static inline size_t pool__get_mark(const uint8_t *mark)
{
    return POOL__LOAD((const volatile uint8_t *)mark, RELAXED);
}

static inline void pool__set_mark(uint8_t *mark, size_t value)
{
    POOL__STORE((volatile uint8_t *)mark, (uint8_t)value, RELAXED);
}

/* Each kind of system gives a mutex, and an identity for the calling thread. That is never 0, no
   other running thread has it, and its low bits vary. pool__has_ended is false if in doubt. */
#if !defined(POOL_NO_OS) && defined(_WIN32)
#define POOL__MUTEX
#ifndef _WINDOWS_
#ifdef __cplusplus
extern "C" {
#endif
struct _RTL_SRWLOCK;
__declspec(dllimport) void __stdcall AcquireSRWLockExclusive(struct _RTL_SRWLOCK *);
__declspec(dllimport) unsigned char __stdcall TryAcquireSRWLockExclusive(struct _RTL_SRWLOCK *);
__declspec(dllimport) void __stdcall ReleaseSRWLockExclusive(struct _RTL_SRWLOCK *);
__declspec(dllimport) unsigned long __stdcall GetCurrentThreadId(void);
__declspec(dllimport) unsigned long __stdcall GetLastError(void);
__declspec(dllimport) void *__stdcall OpenThread(unsigned long, int, unsigned long);
__declspec(dllimport) unsigned long __stdcall WaitForSingleObject(void *, unsigned long);
__declspec(dllimport) int __stdcall CloseHandle(void *);
#ifdef __cplusplus
}
#endif
#endif

static bool pool__mutex_make(void *mutex, bool make)
{
    (void)mutex, (void)make; /* zeroes are a lock that is free */
    return true;
}

static void pool__mutex(void *mutex, bool take)
{
    if (take) AcquireSRWLockExclusive((struct _RTL_SRWLOCK *)mutex);
    else ReleaseSRWLockExclusive((struct _RTL_SRWLOCK *)mutex);
}

static bool pool__try_mutex(void *mutex)
{
    return TryAcquireSRWLockExclusive((struct _RTL_SRWLOCK *)mutex) != 0;
}

static inline uintptr_t pool__thread(ptrdiff_t id_offset)
{
    (void)id_offset;
    return pool__rotate(GetCurrentThreadId(), 2); /* ids are multiples of 4 */
}

static bool pool__has_ended(uintptr_t thread, ptrdiff_t id_offset)
{
    const unsigned long synchronize = 0x100000, invalid_parameter = 87;
    unsigned long id = (unsigned long)pool__rotate(thread, sizeof thread * 8 - 2);
    void *handle = OpenThread(synchronize, 0, id);
    (void)id_offset;
    if (!handle) return GetLastError() == invalid_parameter;
    bool ended = WaitForSingleObject(handle, 0) == 0;
    CloseHandle(handle);
    return ended;
}
#elif !defined(POOL_NO_OS) && (defined(__unix__) || defined(__APPLE__))
#define POOL__MUTEX
#include <pthread.h>

typedef char Pool__MutexFits[sizeof(pthread_mutex_t) <= sizeof(uint64_t[8]) ? 1 : -1];

static bool pool__mutex_make(void *mutex, bool make)
{
    pthread_mutex_t *own = (pthread_mutex_t *)mutex;
    return (make ? pthread_mutex_init(own, NULL) : pthread_mutex_destroy(own)) == 0;
}

static void pool__mutex(void *mutex, bool take)
{
    if (take) pthread_mutex_lock((pthread_mutex_t *)mutex);
    else pthread_mutex_unlock((pthread_mutex_t *)mutex);
}

static bool pool__try_mutex(void *mutex)
{
    return pthread_mutex_trylock((pthread_mutex_t *)mutex) == 0;
}

#if defined(__linux__) && defined(POOL__ANONYMOUS)
#define POOL__LINUX
#include <sys/resource.h>
#include <sys/syscall.h>
#ifndef __cplusplus /* a strict -std=c99 hides these */
long syscall(long, ...);
int pthread_getcpuclockid(pthread_t, int *);
#endif
#if !defined(__GLIBC__) || __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234 /* else it needs -pthread */
#define POOL__THREAD_CLOCKS
#endif
#elif defined(__APPLE__) && !defined(__cplusplus)
unsigned int pthread_mach_thread_np(pthread_t); /* _POSIX_C_SOURCE hides these */
pthread_t pthread_from_mach_thread_np(unsigned int);
#endif

static inline uintptr_t pool__thread(ptrdiff_t id_offset)
{
#ifdef POOL__QUICK_THREADS
    if (id_offset) return pool__quick_thread(id_offset);
#endif
    (void)id_offset;
#if defined(POOL__THREAD_CLOCKS)
    int clock_id = 0; /* it holds the thread's id, and is had with no system call */
    pthread_getcpuclockid(pthread_self(), &clock_id);
    return ~(unsigned)clock_id >> 3;
#elif defined(__APPLE__)
    return pool__rotate(pthread_mach_thread_np(pthread_self()), 8);
#else
    return pool__rotate((uintptr_t)&errno * 0x9E3779B9u, 25);
#endif
}

static bool pool__has_ended(uintptr_t thread, ptrdiff_t id_offset)
{
    (void)thread, (void)id_offset;
#if defined(POOL__QUICK_THREADS) && defined(POOL__LINUX)
    /* The kernel clears a thread's id before a join returns. This compares it, wakes nobody, and
       cannot crash if the thread's memory has been unmapped. */
    if (id_offset) {
        const long compare = 4 + 128; /* FUTEX_CMP_REQUEUE_PRIVATE */
        uintptr_t id = thread % (1 << 22), at = ((thread - id) >> 16) + (uintptr_t)id_offset;
        return syscall(SYS_futex, at, compare, 0L, 0L, at, id) < 0 &&
               (errno == EAGAIN || errno == EFAULT);
    }
#endif
#if defined(POOL__THREAD_CLOCKS)
    return syscall(SYS_tgkill, (long)getpid(), thread, 0L) < 0 && errno == ESRCH; /* no signal */
#elif defined(__APPLE__)
    return !pthread_from_mach_thread_np((unsigned)pool__rotate(thread, sizeof thread * 8 - 8));
#else
    return false;
#endif
}
#else
static bool pool__mutex_make(void *mutex, bool make)
{
    (void)mutex, (void)make;
    return false;
}

static void pool__mutex(void *mutex, bool take)
{
    (void)mutex, (void)take;
}

static bool pool__try_mutex(void *mutex)
{
    return mutex != NULL;
}

static inline uintptr_t pool__thread(ptrdiff_t id_offset)
{
    (void)id_offset;
    return 1;
}

static bool pool__has_ended(uintptr_t thread, ptrdiff_t id_offset)
{
    (void)thread, (void)id_offset;
    return false;
}
#endif

static bool pool__can_share(void)
{
#if defined(POOL__MUTEX) && defined(POOL__ATOMICS)
    return true;
#else
    return false;
#endif
}

/* glibc keeps each thread's id at one offset from its thread pointer, and has told the kernel
   where. 0 if that cannot be learnt, or pool__quick_thread would mix the two. */
static ptrdiff_t pool__find_id_offset(void)
{
#if defined(POOL__QUICK_THREADS) && defined(POOL__LINUX) && defined(__GLIBC__)
    const long get_tid_address = 40;
    const int *id = NULL;
    syscall(SYS_prctl, get_tid_address, &id, 0L, 0L, 0L);
    ptrdiff_t offset = (ptrdiff_t)((uintptr_t)id - pool__thread_pointer());
    if (id && offset > -4096 && offset < 4096 && pool__thread_pointer() % 64 == 0 &&
        *id == syscall(SYS_gettid))
        return offset;
#endif
    return 0;
}

/* Whether the process will not miss a region. Any number of heaps may ask, so a small one is told
   no once the process has taken many addresses. On Linux that also saves mappings, of which a
   process has about 65,000. A program with 32 bits of addresses, or a limit, has none to spare. */
static bool pool__addresses_to_spare(bool large)
{
#if UINTPTR_MAX <= UINT32_MAX
    (void)large;
    return false;
#elif defined(POOL__LINUX)
    const long here = -100, to_read = 02000000; /* AT_FDCWD; O_RDONLY | O_CLOEXEC */
    struct rlimit limit;
    char pages[24] = "";
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return false;
    if (large) return true;
    long file = syscall(SYS_openat, here, "/proc/self/statm", to_read); /* open can be cancelled */
    if (file < 0) return false;
    syscall(SYS_read, file, pages, sizeof pages - 1);
    syscall(SYS_close, file);
    return strtoull(pages, NULL, 10) < ((size_t)32 << 30) / pool__page_size();
#else
    size_t ample = (size_t)(large ? 4 : 64) << 30;
    void *trial = pool__pages(POOL__RESERVE, NULL, ample);
    return trial && pool__pages(POOL__UNRESERVE, trial, ample);
#endif
}

/* Resizes a mapping, and may move its pages to other addresses. NULL if it cannot. */
static void *pool__remap(void *at, size_t old_size, size_t size)
{
#ifdef POOL__LINUX
    const long may_move = 1;
    POOL__LSAN(unregister, at, old_size);
    long moved = syscall(SYS_mremap, at, old_size, size, may_move);
    POOL__LSAN(register, moved == -1 ? at : (void *)moved, moved == -1 ? old_size : size);
    return moved == -1 ? NULL : (void *)moved;
#else
    (void)at, (void)old_size, (void)size;
    return NULL;
#endif
}

/* ---- The heap: the lock ---------------------------------------------------------------------- */

/* The lock is mostly held for under a microsecond, so a thread tries for a while before it lets the
   system put it to sleep. It waits ever longer between tries. That lets the holder take the lock
   again and again while the heap's data is in its own processor's cache. */
static void pool__take_mutex(Pool__Lock *lock)
{
    for (int wait = 256; pool__load(&lock->holder) || !pool__try_mutex(lock->mutex); wait *= 2) {
        for (volatile int step = 0; step < wait;) step = step + 1;
        if (wait < 4096) continue;
        pool__store(&lock->wanted, 1);
        pool__mutex(lock->mutex, true);
        pool__store(&lock->wanted, 0);
        break;
    }
    pool__store(&lock->holder, 1);
}

/* A debug heap that has no lock notes which thread is in it. A second thread waits for the first to
   leave, and the first time that happens, it says so. It does not wait for ever, as the first may
   have left by a longjmp. */
static void pool__take_turn(const PoolHeap *heap, Pool__Lock *lock)
{
    uintptr_t thread = (uintptr_t)&errno;
    long looks = 0;
    for (bool mine = false; !mine;) {
        pool__mutex(lock->mutex, true);
        uintptr_t other = pool__load(&lock->holder);
        mine = !other || other == thread || looks >= 1L << 30;
        if (mine) pool__store(&lock->holder, thread);
        pool__mutex(lock->mutex, false);
        while (!mine && ++looks < 1L << 30 && pool__load(&lock->holder)) continue;
    }
    if (!looks || lock->raced) return;
    lock->raced = true;
    pool__log(&heap->env.reporter, pool__nowhere,
              "used by two threads at once; it needs desc.shared or desc.lock");
}

static void pool__lock(const PoolHeap *heap, bool take)
{
    Pool__Lock *lock = (Pool__Lock *)(uintptr_t)&heap->lock;
    uintptr_t keeper = pool__load(&lock->keeper);
    if (keeper && keeper == (uintptr_t)&errno) return;
    if (lock->hook) {
        lock->hook(lock->user, take);
    } else if (lock->made && take) {
        if (lock->shared) pool__take_mutex(lock);
        else pool__take_turn(heap, lock);
    } else if (lock->made) {
        pool__store(&lock->holder, 0);
        if (lock->shared) pool__mutex(lock->mutex, false);
    }
}

/* Other handlers of a fork may allocate. In the child, a thread's errno is where it was. */
POOL_API void pool_heap_lock(PoolHeap *heap, bool take)
{
    if (take) pool__lock(heap, true);
    pool__store(&heap->lock.keeper, take ? (uintptr_t)&errno : 0);
    if (!take) pool__lock(heap, false);
}

/* ---- The heap: pages, tags and marks --------------------------------------------------------- */

enum {
    POOL__PAGE = 256,       /* the unit of a run */
    POOL__SLAB_HEAD = 64,   /* the bytes before a slab's slots */
    POOL__MARKS_AT = 64,    /* the bytes before an area's marks */
    POOL__TRIES = 8,        /* runs looked at in a bin whose runs may be too short */
    POOL__DEPTH = 64,       /* blocks in a stack, at most */
    POOL__STACKED = 1 << 18 /* and their bytes */
};

enum { POOL__NONE, POOL__FREE, POOL__BLOCK, POOL__SLAB, POOL__KINDS }; /* of a tag */

/* | Pool__Area | marks | a 32-bit tag for each page | pages |

   The pages are divided into runs, and no two free runs touch. A tag is a number and a kind:

       run     a block         a slab                     free
       tags  | BLOCK 3 | 0 | 0 | SLAB 0 | SLAB 1 | SLAB 2 | FREE 4 | 0 | 0 | FREE 4 |

   The number is the run's length, or for a slab the way back to its head. */
struct Pool__Area {
    Pool__Span span;
    Pool__Area *next, *previous;
    uint32_t touched; /* no page from here on was ever handed out */
    uint16_t marks;   /* how many it has of its own, over 16 */
    uint8_t shift;    /* there is a mark for each 1 << shift bytes */
    uint8_t zone;
};

/* | Pool__Slab, in 64 bytes | up to 64 slots of one size |

   A slab is on one cache's list of open slabs exactly while it has a vacant slot. A mixed slab is
   one whose holes have been filled with blocks of other sizes. It has no slots, and `all` counts
   its blocks: see "The heap: holes". */
struct Pool__Slab {
    uint64_t vacant, all;        /* as in a Pool__Group */
    Pool__Slab *next, *previous; /* previous means nothing in a list's first slab */
    Pool__Divisor divisor;
    uint16_t size, slot_count, pages;
    uint16_t cache; /* whose list: see pool__cache_at */
};

/* The last bytes of a free run, where stray writes are least likely, link it into its bin. */
struct Pool__Link {
    Pool__Link *next, *previous;
    Pool__Area *area;
};

typedef struct Pool__Run {
    Pool__Area *area; /* NULL: no run */
    size_t first, pages;
} Pool__Run;

static bool pool__has_caches(const PoolHeap *heap)
{
    return heap->mode == POOL__ONE_CACHE || heap->mode == POOL__THREAD_CACHES;
}

/* Threads' caches count from 1, and 0 is the heap's own. NULL for a number that is not in use. */
static Pool__Cache *pool__cache_at(const PoolHeap *heap, size_t number)
{
    return number ? heap->threads.caches[number - 1] : (Pool__Cache *)(uintptr_t)&heap->cache;
}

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

static uint32_t *pool__tags(const Pool__Area *area)
{
    size_t offset = area->marks ? POOL__MARKS_AT + (size_t)area->marks * 16 : sizeof *area;
    return (uint32_t *)((uintptr_t)area + offset);
}

/* A page beyond either end of the area is of no kind. */
static uint32_t pool__kind(const Pool__Area *area, size_t page)
{
    return (page < area->span.count ? pool__tags(area)[page] : 0) % POOL__KINDS;
}

static size_t pool__number(const Pool__Area *area, size_t page)
{
    return pool__tags(area)[page] / POOL__KINDS;
}

static void pool__set_tag(Pool__Area *area, size_t page, uint32_t kind, size_t number)
{
    pool__tags(area)[page] = (uint32_t)number * POOL__KINDS + kind;
}

/* The mark of any address, or NULL if the region has none for it. This needs no lock: start is set
   before the first mark is counted, and in a shared heap the count never falls. */
static inline uint8_t *pool__region_mark(const PoolHeap *heap, const void *ptr)
{
    size_t marks = pool__load(&heap->region.marks);
    uintptr_t start = pool__load(&heap->region.start);
    size_t index = pool__rotate((uintptr_t)ptr - start, 4);
    return index < marks ? (uint8_t *)(start + POOL__REGION + index) : NULL;
}

/* The same for an area's own marks. */
static inline uint8_t *pool__area_mark(const Pool__Area *area, const void *ptr)
{
    size_t index = pool__rotate((uintptr_t)ptr - (uintptr_t)area->span.start, area->shift);
    return index / 16 < area->marks ? (uint8_t *)(uintptr_t)area + POOL__MARKS_AT + index : NULL;
}

static inline uint8_t *pool__mark(const PoolHeap *heap, const Pool__Area *area, const void *ptr)
{
    return area->marks ? pool__area_mark(area, ptr) : pool__region_mark(heap, ptr);
}

/* The slab that a page is part of, if any. */
static inline Pool__Slab *pool__slab_at(const Pool__Area *area, size_t page)
{
    if (pool__kind(area, page) != POOL__SLAB) return NULL;
    return (Pool__Slab *)(void *)pool__page_start(area, page - pool__number(area, page));
}

/* The run that starts at a page, by the tags alone. */
static Pool__Run pool__run_at(Pool__Area *area, size_t first)
{
    if (pool__kind(area, first) != POOL__SLAB)
        return pool__run(area, first, pool__number(area, first));
    size_t end = first + 1;
    while (pool__kind(area, end) == POOL__SLAB && pool__number(area, end)) end++;
    return pool__run(area, first, end - first);
}

/* Counts blocks that leave the slabs and runs. */
static void pool__count_out(PoolHeap *heap, size_t count, size_t bytes)
{
    heap->count += count;
    heap->used += bytes;
    if (POOL__RARELY(heap->used > heap->peak)) heap->peak = heap->used;
}

/* Whether so much is free that a heap which has no room for a block should look into it. */
static bool pool__wasteful(const PoolHeap *heap)
{
    return heap->capacity - heap->used > heap->capacity / 8 + (2 << 20);
}

/* | Pool__Shelf | piece | piece | ...

   Where each request would take a page or more from the system, a shelf holds many pieces of a
   store. Otherwise it holds one. */
typedef struct Pool__Shelf {
    struct Pool__Shelf *previous;
    size_t bytes;
} Pool__Shelf;

static void *pool__store_take(const Pool__Env *env, Pool__Store *store, size_t bytes)
{
    if (!store->last || store->used + bytes > store->last->bytes) {
        size_t room = pool__own_pages(env, 1) ? (size_t)POOL__GRANULE : sizeof(Pool__Shelf) + bytes;
        Pool__Shelf *shelf = (Pool__Shelf *)pool__acquire(env, room, POOL__WORD);
        if (!shelf) return NULL;
        shelf->previous = store->last;
        shelf->bytes = room;
        store->last = shelf;
        store->used = sizeof *shelf;
    }
    store->used += bytes;
    return (char *)store->last + store->used - bytes;
}

static void pool__store_release(const Pool__Env *env, Pool__Store *store)
{
    for (Pool__Shelf *shelf; (shelf = store->last) != NULL;) {
        store->last = shelf->previous;
        pool__release(env, shelf, shelf->bytes, POOL__WORD);
    }
}

/* ---- The heap: runs -------------------------------------------------------------------------- */

static Pool__Link *pool__link_of(Pool__Run run)
{
    return (Pool__Link *)pool__page_start(run.area, run.first + run.pages) - 1;
}

POOL__SEES_POISON static void pool__bin_add(PoolHeap *heap, Pool__Run run)
{
    Pool__Zone *zone = &heap->zones[run.area->zone];
    size_t bin = pool__bin(run.pages);
    Pool__Link *link = pool__link_of(run);
    pool__set_tag(run.area, run.first, POOL__FREE, run.pages);
    pool__set_tag(run.area, run.first + run.pages - 1, POOL__FREE, run.pages);
    link->area = run.area;
    link->previous = NULL;
    link->next = zone->bins[bin];
    if (link->next) link->next->previous = link;
    zone->bins[bin] = link;
    zone->filled[bin / 64] |= (uint64_t)1 << bin % 64;
}

POOL__SEES_POISON static void pool__bin_remove(PoolHeap *heap, Pool__Run run)
{
    Pool__Zone *zone = &heap->zones[run.area->zone];
    size_t bin = pool__bin(run.pages);
    Pool__Link *link = pool__link_of(run);
    pool__set_tag(run.area, run.first, POOL__NONE, 0);
    pool__set_tag(run.area, run.first + run.pages - 1, POOL__NONE, 0);
    if (link->next) link->next->previous = link->previous;
    *(link->previous ? &link->previous->next : &zone->bins[bin]) = link->next;
    if (!zone->bins[bin]) zone->filled[bin / 64] &= ~((uint64_t)1 << bin % 64);
    if (POOL__DEBUGGING(heap->env.watch.debug))
        pool__fill_dead((char *)(link + 1) - POOL__GUARD, POOL__GUARD);
}

/* The first of a bin's first few runs that has `pages`, or else the longest of them. */
POOL__SEES_POISON static Pool__Run pool__search_bin(const Pool__Link *link, size_t pages)
{
    Pool__Run best = {NULL, 0, 0};
    for (int i = 0; link && i < POOL__TRIES && best.pages < pages; i++, link = link->next) {
        size_t last = pool__page_of(link->area, link), length = pool__number(link->area, last);
        if (length > best.pages) best = pool__run(link->area, last + 1 - length, length);
    }
    return best;
}

/* A free run of at least `pages`, and not many more. Any run of a later bin is long enough. */
static Pool__Run pool__find_run(const Pool__Zone *zone, size_t pages)
{
    size_t bin = pool__bin(pages);
    Pool__Run run = pool__search_bin(zone->bins[bin], pages);
    if (run.pages >= pages) return run;
    bin = pool__next_bit(zone->filled, bin + 1, POOL__BINS);
    return pool__search_bin(bin < POOL__BINS ? zone->bins[bin] : NULL, pages);
}

static Pool__Run pool__longest_run(const Pool__Zone *zone)
{
    return pool__search_bin(zone->bins[pool__last_bit(zone->filled, POOL__BINS)], SIZE_MAX);
}

/* How many pages into a run a block must start, for the byte at `front` in it to be aligned. */
static size_t pool__pages_to_skip(Pool__Run run, size_t front, size_t align)
{
    char *item = pool__page_start(run.area, run.first) + front;
    return (size_t)(pool__align_up(item, align) - item) / POOL__PAGE;
}

/* The last resort looks at every run that might hold an aligned block. Each of a bin's runs that
   does moves to the front, so that the next search is short. */
POOL__SEES_POISON static Pool__Run pool__search_all(PoolHeap *heap, size_t pages, size_t front,
                                                    size_t align)
{
    Pool__Run found = {NULL, 0, 0};
    for (const Pool__Zone *zone = heap->zones; zone < heap->zones + POOL__ZONES; zone++) {
        size_t bin = pool__bin(pages);
        for (; (bin = pool__next_bit(zone->filled, bin, POOL__BINS)) < POOL__BINS; bin++) {
            for (const Pool__Link *link = zone->bins[bin], *next; link; link = next) {
                size_t last = pool__page_of(link->area, link);
                size_t length = pool__number(link->area, last);
                Pool__Run run = pool__run(link->area, last + 1 - length, length);
                next = link->next;
                if (length < pages + pool__pages_to_skip(run, front, align)) continue;
                if (link == zone->bins[bin]) return run;
                pool__bin_remove(heap, run);
                pool__bin_add(heap, found = run);
            }
            if (found.area) return found;
        }
    }
    return found;
}

/* Checks a free run's fill, up to its link, when debugging. */
static bool pool__inspect_run(const Pool__Env *env, Pool__Run run)
{
    Pool__Record last = pool__no_record;
    if (!POOL__DEBUGGING(env->watch.debug) || run.first >= run.area->touched) return true;
    size_t bytes = pool__min(run.pages * POOL__PAGE - sizeof(Pool__Link),
                             (run.area->touched - run.first) * POOL__PAGE);
    return pool__inspect_dead(env, pool__page_start(run.area, run.first), bytes, POOL__PAGE, &last);
}

/* Checks free pages that are about to be used again. If they are only the front of what was freed,
   its record moves up to the page after them, so that the rest keeps its name. */
static void pool__inspect_claim(const Pool__Env *env, Pool__Run run, bool more_follows)
{
    Pool__Record last = pool__no_record;
    size_t end = run.first + run.pages, touched = run.area->touched;
    if (end > touched) {
        pool__fill_dead(pool__page_start(run.area, touched), (end - touched) * POOL__PAGE);
        run.area->touched = (uint32_t)end;
    }
    char *start = pool__page_start(run.area, run.first), *rest = start + run.pages * POOL__PAGE;
    pool__inspect_dead(env, start, run.pages * POOL__PAGE, POOL__PAGE, &last);
    if (!more_follows || !last.item || last.item + last.size <= rest) return;
    pool__inspect_dead(env, rest, sizeof last, POOL__PAGE, &last);
    pool__write_record(rest, &last);
}

/* Takes `pages` out of a free run, `skip` pages in. What is left on either side stays free. */
static Pool__Run pool__claim(PoolHeap *heap, Pool__Run from, size_t skip, size_t pages)
{
    Pool__Run run = pool__run(from.area, from.first + skip, pages);
    size_t rest = from.pages - skip - pages;
    POOL_ASSERT(from.area && from.pages >= skip + pages);
    pool__bin_remove(heap, from);
    if (POOL__DEBUGGING(heap->env.watch.debug)) pool__inspect_claim(&heap->env, run, rest > 0);
    if (run.first + pages > run.area->touched) run.area->touched = (uint32_t)(run.first + pages);
    if (skip) pool__bin_add(heap, pool__run(from.area, from.first, skip));
    if (rest) pool__bin_add(heap, pool__run(from.area, run.first + pages, rest));
    return run;
}

/* Frees a run, of whose tags at most the first is set, and joins it to its free neighbours. */
static void pool__free_run(PoolHeap *heap, Pool__Run run)
{
    Pool__Area *area = run.area;
    size_t first = run.first, end = first + run.pages;
    pool__set_tag(area, first, POOL__NONE, 0);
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

/* ---- The heap: the region -------------------------------------------------------------------- */

/* Each area is committed as it is cut, and decommitted when it is trimmed away. If any of that
   fails, or the region is full, areas for small blocks are made as others are. */

enum {
    POOL__RESERVED = POOL__REGION + POOL__REGION / (int)POOL__ALIGN,
    POOL__GRANULES = POOL__REGION / (int)POOL__GRANULE,
    POOL__MIN_AREA = (int)POOL__GRANULE / POOL__PAGE, /* in pages */
    POOL__MAX_STEP = 16384,                           /* the most that a heap grows by, in pages */
    POOL__LARGE_HEAP = 8 << 20                        /* a heap of so many bytes is owed a region */
};

/* Turns an area's granules from vacant to taken, or back. */
static void pool__flip_granules(Pool__Region *region, uintptr_t at, size_t bytes)
{
    size_t first = (at - region->start) / POOL__GRANULE;
    for (size_t i = first; i < first + bytes / POOL__GRANULE; i++)
        region->vacant[i / 64] ^= (uint64_t)1 << i % 64;
}

/* A plain heap does well with no region while its small blocks fit one area. */
static bool pool__reserve_region(PoolHeap *heap)
{
    const Pool__Area *area = heap->areas;
    if (!pool__has_caches(heap) || !heap->env.pages_from) return false;
    while (area && area->zone != POOL__SMALL) area = area->next;
    if (!area && heap->mode == POOL__ONE_CACHE) return false;
    if (!pool__addresses_to_spare(heap->capacity >= POOL__LARGE_HEAP)) return false;
    memset(heap->region.vacant, 0xFF, sizeof heap->region.vacant);
    pool__store(&heap->region.start, (uintptr_t)pool__pages(POOL__RESERVE, NULL, POOL__RESERVED));
    return heap->region.start != 0;
}

/* Points the inline free of a heap with one cache at the region. Until there is one, this area will
   do, if it has the marks of small blocks and is the first to. */
static void pool__set_window(PoolHeap *heap, const Pool__Area *area)
{
    Pool__Window *window = &heap->window;
    if (!heap->inline_size) return;
    if (heap->region.marks) {
        window->start = heap->region.start;
        window->count = heap->region.marks;
        window->marks = (uint8_t *)(window->start + POOL__REGION);
    } else if (!window->count && area && area->zone == POOL__SMALL) {
        window->start = (uintptr_t)area->span.start;
        window->count = (size_t)area->marks * 16;
        window->marks = pool__area_mark(area, area->span.start);
    }
}

/* An area whose span.bytes is set, or NULL. It has about `pages`, or fewer if the first gap is
   shorter: any is long enough for a slab. */
static Pool__Area *pool__take_from_region(PoolHeap *heap, size_t pages)
{
    Pool__Region *region = &heap->region;
    if (!region->start && !pool__reserve_region(heap)) return NULL;
    size_t first = pool__next_bit(region->vacant, 0, POOL__GRANULES), end = first;
    size_t limit = pool__min(first + pages / POOL__MIN_AREA, POOL__GRANULES);
    while (end < limit && pool__bit(region->vacant[end / 64], end)) end++;

    /* Commit whole granules of memory and of marks, which suits any size of page. */
    uintptr_t at = region->start + first * POOL__GRANULE;
    size_t bytes = (end - first) * POOL__GRANULE;
    size_t marks = pool__max(end * POOL__GRANULE / POOL__ALIGN, region->marks);
    size_t had = pool__round_up(region->marks, POOL__GRANULE);
    size_t more = pool__round_up(marks, POOL__GRANULE) - had;
    if (!bytes) return NULL;
    if (more && !pool__pages(POOL__COMMIT, (void *)(region->start + POOL__REGION + had), more))
        return NULL;
    if (!pool__pages(POOL__COMMIT, (void *)at, bytes)) return NULL;
    pool__store(&region->marks, marks);
    pool__set_window(heap, NULL);

    Pool__Area *area = (Pool__Area *)at;
    area->span.bytes = bytes;
    pool__flip_granules(region, at, bytes);
    return area;
}

/* Takes back an area that is not in the map. Its marks are 0 and stay readable, so a late free is
   still refused. False if it is not the region's. */
static bool pool__give_to_region(PoolHeap *heap, Pool__Area *area)
{
    uint8_t *marks = pool__region_mark(heap, area);
    size_t bytes = area->span.bytes;
    if (!marks) return false;
    POOL__UNPOISON(area, bytes);
    pool__flip_granules(&heap->region, (uintptr_t)area, bytes);
    pool__pages(POOL__DECOMMIT, area, bytes);
    pool__discard(marks, bytes / POOL__ALIGN);
    return true;
}

static void pool__release_region(PoolHeap *heap)
{
    if (!heap->region.start) return;
    POOL__UNPOISON((void *)heap->region.start, heap->region.marks * POOL__ALIGN);
    pool__pages(POOL__UNRESERVE, (void *)heap->region.start, POOL__RESERVED);
    pool__store(&heap->region.marks, 0); /* a free reads these before it takes a lock */
    pool__store(&heap->region.start, 0);
    if (heap->inline_size) heap->window.count = 0;
}

/* ---- The heap: areas ------------------------------------------------------------------------- */

/* With thread caches, an area starts on a cache line, as its marks then do. */
static size_t pool__area_align(const PoolHeap *heap)
{
    return heap->mode == POOL__THREAD_CACHES ? 64 : POOL__WORD;
}

/* What an area takes beyond its own bytes. Threads with caches read the head of whichever area
   shares a pointer's granule, with no lock, while that area may be going. Unused addresses after
   each area keep blocks that are mappings out of its granules. */
static size_t pool__area_margin(const PoolHeap *heap)
{
    return heap->mode == POOL__THREAD_CACHES && heap->env.pages_from ? (size_t)POOL__GRANULE : 0;
}

/* How many marks an area needs of its own; NULL stands for a new one outside the region. Slots may
   start at any multiple of 16 bytes, and runs at any page. */
static size_t pool__marks_per_page(const PoolHeap *heap, const Pool__Area *area, size_t zone)
{
    if (pool__region_mark(heap, area)) return 0;
    return !pool__has_caches(heap) || zone == POOL__LARGE ? 0 : zone == POOL__SMALL ? 16 : 1;
}

/* The bytes for an area at any word-aligned address. */
static size_t pool__area_bytes(size_t pages, size_t marks_per_page)
{
    size_t head = marks_per_page ? POOL__MARKS_AT + 16 : sizeof(Pool__Area);
    return pool__round_up(head + POOL__PAGE - sizeof(uint32_t), POOL__WORD) +
           pages * (marks_per_page + sizeof(uint32_t) + POOL__PAGE);
}

/* The reverse: the pages that fit. */
static size_t pool__area_pages(size_t bytes, size_t marks_per_page)
{
    size_t head = pool__area_bytes(0, marks_per_page);
    return (pool__max(bytes, head) - head) / (marks_per_page + sizeof(uint32_t) + POOL__PAGE);
}

/* The pages that an area has, or would have, in a zone. In the region they are whole KiB. */
static size_t pool__pages_in(const PoolHeap *heap, const Pool__Area *area, size_t zone)
{
    size_t pages = pool__area_pages(area->span.bytes, pool__marks_per_page(heap, area, zone));
    return pool__region_mark(heap, area) ? pages - pages % 4 : pages;
}

/* Lays out an area whose span.bytes is set, as one free run of a zone. Pages that are fresh from
   the system are zeroes already, and are left untouched. */
static void pool__format_area(PoolHeap *heap, Pool__Area *area, size_t zone, bool fresh)
{
    size_t marks = pool__marks_per_page(heap, area, zone);
    size_t pages = pool__pages_in(heap, area, zone);
    POOL_ASSERT(pages * marks / 16 < UINT16_MAX);
    area->zone = (uint8_t)zone;
    area->shift = zone == POOL__SMALL ? 4 : 8;
    area->marks = (uint16_t)((pages * marks + 15) / 16);
    char *body = (char *)(area + 1), *end = (char *)(pool__tags(area) + pages);
    POOL__UNPOISON(body, (size_t)(end - body));
    if (!fresh) memset(body, 0, (size_t)(end - body));
    if (!fresh && !POOL__DEBUGGING(heap->env.watch.debug)) area->touched = (uint32_t)pages;
    POOL__POISON(end, (size_t)((char *)area + area->span.bytes - end));

    /* In the region, start on a KiB, as a cache line of its marks does: see pool__add_slab. */
    char *last_start = (char *)area + area->span.bytes - pages * POOL__PAGE;
    area->span.start = pool__region_mark(heap, area) ? last_start : pool__align_up(end, POOL__PAGE);
    area->span.count = pages;
    pool__set_window(heap, area);
    heap->capacity += pages * POOL__PAGE;
    pool__bin_add(heap, pool__run(area, 0, pages));
}

/* The reverse, for an area that is one free run; otherwise false. */
static bool pool__vacate_area(PoolHeap *heap, Pool__Area *area)
{
    Pool__Run whole = pool__run(area, 0, area->span.count);
    if (pool__kind(area, 0) != POOL__FREE || pool__number(area, 0) != whole.pages) return false;
    pool__inspect_run(&heap->env, whole);
    pool__bin_remove(heap, whole);
    heap->capacity -= whole.pages * POOL__PAGE;
    if (heap->window.count && heap->window.start == (uintptr_t)area->span.start)
        heap->window.count = 0;
    return true;
}

/* Enters an area in the map. Threads with caches read the map with no lock, as pool__mapped_mark
   shows. So theirs changes only while its version is odd, keeps its old tables, and has no lone
   span. */
static bool pool__map_area(PoolHeap *heap, Pool__Area *area)
{
    Pool__Map *map = &heap->map, grown;
    Pool__Threads *threads = &heap->threads;
    if (heap->mode != POOL__THREAD_CACHES) return pool__map_add(&heap->env, map, &area->span);
    if (!pool__map_grow(&heap->env, map, pool__key_count(&area->span), &grown)) return false;
    pool__store(&threads->map_version, threads->map_version + 1);
    if (map->cells && grown.cells != map->cells) threads->outgrown[map->shift] = map->cells;
    map->shift = grown.shift;
    pool__store(&map->cells, (uintptr_t)grown.cells);
    pool__store(&map->size, grown.size);
    uintptr_t address = (uintptr_t)area, key = address / POOL__GRANULE + 1;
    for (uintptr_t end = key + pool__key_count(&area->span); key < end; key++) {
        Pool__Cell *cell = pool__cell(map, key);
        uintptr_t other = cell->key ? cell->is.words[0] : address;
        map->count += !cell->key;
        pool__set_cell(cell, key, pool__min(address, other), pool__max(address, other));
    }
    pool__store(&threads->map_version, threads->map_version + 1);
    return true;
}

static bool pool__add_area(PoolHeap *heap, size_t zone, size_t pages)
{
    size_t bytes = pool__area_bytes(pages, pool__marks_per_page(heap, NULL, zone));
    size_t taken = bytes + pool__area_margin(heap);
    Pool__Area *area = zone == POOL__SMALL ? pool__take_from_region(heap, pages) : NULL;
    bool fresh = !area && heap->env.pages_from;
    if (!area) {
        area = (Pool__Area *)pool__acquire(&heap->env, taken, pool__area_align(heap));
        if (!area) return false;
        area->span.bytes = bytes;
    }
    if (!pool__map_area(heap, area)) {
        if (!pool__give_to_region(heap, area))
            pool__release(&heap->env, area, taken, pool__area_align(heap));
        return false;
    }
    area->touched = 0;
    area->previous = NULL;
    area->next = heap->areas;
    if (area->next) area->next->previous = area;
    heap->areas = area;
    pool__format_area(heap, area, zone, fresh);
    return true;
}

static void pool__release_areas(const PoolHeap *heap, Pool__Area *area)
{
    for (Pool__Area *next; area; area = next) {
        next = area->next;
        if (!pool__region_mark(heap, area))
            pool__release(&heap->env, area, area->span.bytes + pool__area_margin(heap),
                          pool__area_align(heap));
    }
}

static bool pool__drop_if_empty(PoolHeap *heap, Pool__Area *area)
{
    if (!pool__vacate_area(heap, area)) return false;
    if (heap->sweep == area) heap->sweep = area->next, heap->sweep_page = 0;
    if (heap->holes == area) heap->holes = area->next;
    if (heap->trim == area) heap->trim = area->next;
    if (area->next) area->next->previous = area->previous;
    *(area->previous ? &area->previous->next : &heap->areas) = area->next;
    pool__store(&heap->threads.map_version, heap->threads.map_version + 1);
    pool__map_remove(&heap->map, &area->span);
    pool__store(&heap->threads.map_version, heap->threads.map_version + 1);
    if (pool__give_to_region(heap, area)) return true;

    /* A hook runs under the lock, but unmapping can wait for pool__leave. */
    area->next = heap->env.pages_from ? heap->dropped : NULL;
    if (heap->env.pages_from) heap->dropped = area;
    else pool__release_areas(heap, area);
    return true;
}

/* Releases the lock, and then unmaps the areas that were dropped under it. */
static void pool__leave(PoolHeap *heap)
{
    Pool__Area *dropped = heap->dropped;
    if (dropped) heap->dropped = NULL;
    pool__lock(heap, false);
    pool__release_areas(heap, dropped);
}

/* Lets other threads in, between two steps of some long work. A sleeper takes time to wake. */
static void pool__pause(PoolHeap *heap)
{
    pool__leave(heap);
    for (int looks = 0; looks < 400000 && pool__load(&heap->lock.wanted);) looks++;
    pool__lock(heap, true);
}

/* ---- The heap: slabs ------------------------------------------------------------------------- */

/* The slot that starts at an address, or else a huge number. */
static size_t pool__slot_of(const Pool__Slab *slab, const void *ptr)
{
    return pool__divide((uintptr_t)ptr - (uintptr_t)slab - POOL__SLAB_HEAD, slab->divisor);
}

static void pool__open_slab(Pool__Cache *cache, Pool__Slab *slab)
{
    Pool__Slab **open = &cache->open[slab->size / POOL__ALIGN - 1];
    slab->cache = cache->number;
    slab->next = *open;
    if (*open) (*open)->previous = slab;
    *open = slab;
}

/* How long a new slab with slots of (index + 1) * 16 bytes should be; 0 if a small heap is better
   off without. Slabs grow with the heap and with the demand for their size, so that half-used ones
   never waste much of either. With marks they are whole KiB, so no two share a cache line of
   them. */
static size_t pool__slab_pages(const PoolHeap *heap, size_t index)
{
    bool marked = pool__has_caches(heap);
    size_t size = (index + 1) * POOL__ALIGN, longest = marked ? 16384 - 64 : 8192;
    size_t count = pool__max(heap->capacity / 512 / size, heap->slot_count[index] / 2);
    if (count < 2 && size > 512 && !marked) return 0;
    count = pool__min(pool__max(count, 2), longest / size);
    size_t pages = pool__pages_for(POOL__SLAB_HEAD + count * size);
    return pool__min(pool__round_up(pages, marked ? 4 : 1), 64 * size / POOL__PAGE);
}

/* Turns a run that has been claimed into an open slab of a cache. */
static void pool__make_slab(PoolHeap *heap, Pool__Cache *cache, size_t index, Pool__Run run)
{
    Pool__Slab *slab = (Pool__Slab *)(void *)pool__page_start(run.area, run.first);
    size_t size = (index + 1) * POOL__ALIGN;
    size_t count = (run.pages * POOL__PAGE - POOL__SLAB_HEAD) / size;
    POOL_ASSERT(sizeof *slab <= POOL__SLAB_HEAD && count <= 64);
    for (size_t i = 0; i < run.pages; i++) pool__set_tag(run.area, run.first + i, POOL__SLAB, i);
    POOL__UNPOISON(slab, sizeof *slab);
    slab->vacant = slab->all = pool__low_bits(count);
    slab->divisor = pool__divisor(size);
    slab->size = (uint16_t)size;
    slab->slot_count = (uint16_t)count;
    slab->pages = (uint16_t)run.pages;
    heap->slot_count[index] += count;
    pool__open_slab(cache, slab);
}

/* Takes an open slab off its list for good. */
static void pool__retire_slab(PoolHeap *heap, Pool__Slab *slab)
{
    size_t index = slab->size / POOL__ALIGN - 1u;
    Pool__Slab **open = &pool__cache_at(heap, slab->cache)->open[index];
    if (*open == slab) {
        *open = slab->next;
    } else {
        slab->previous->next = slab->next;
        if (slab->next) slab->next->previous = slab->previous;
    }
    if (heap->spare[index] == slab) heap->spare[index] = NULL;
    heap->slot_count[index] -= slab->slot_count;
}

static void pool__free_slab(PoolHeap *heap, Pool__Area *area, Pool__Slab *slab)
{
    Pool__Run run = pool__run(area, pool__page_of(area, slab), slab->pages);
    memset(pool__tags(area) + run.first, 0, run.pages * sizeof(uint32_t));
    POOL__POISON(slab, sizeof *slab);
    pool__free_run(heap, run);
}

/* Makes another slab, or none, the spare of its size, and frees the old one if it is still empty.
   Each size keeps one, so that a block which comes and goes does not build a slab each time. */
POOL__NEVER_INLINE static void pool__replace_spare(PoolHeap *heap, size_t index, Pool__Slab *spare)
{
    Pool__Slab *slab = heap->spare[index];
    heap->spare[index] = spare;
    if (!slab || slab == spare || slab->vacant != slab->all) return;
    pool__retire_slab(heap, slab);
    pool__free_slab(heap, (Pool__Area *)pool__map_find(&heap->map, slab), slab);
}

/* Takes a slot from the first slab of an open list. */
static inline char *pool__take_slot(Pool__Slab **open)
{
    Pool__Slab *slab = *open;
    size_t slot = POOL__LOWEST_BIT(slab->vacant);
    slab->vacant &= slab->vacant - 1;
    if (!slab->vacant) *open = slab->next;
    return (char *)slab + POOL__SLAB_HEAD + slot * slab->size;
}

/* Moves the first open slab of a size, if there is one, to another cache. */
static bool pool__move_slab(Pool__Cache *from, Pool__Cache *to, size_t index)
{
    Pool__Slab *slab = from && from != to ? from->open[index] : NULL;
    if (!slab) return false;
    from->open[index] = slab->next;
    pool__open_slab(to, slab);
    return true;
}

/* Gives back the slots whose bits are set. A full slab may have outlived its thread's cache. */
static inline void pool__free_slots(PoolHeap *heap, Pool__Slab *slab, uint64_t bits)
{
    POOL_ASSERT(bits && !(slab->vacant & bits));
    if (!slab->vacant) {
        Pool__Cache *cache = pool__cache_at(heap, slab->cache);
        pool__open_slab(cache && cache->seated ? cache : &heap->cache, slab);
    }
    slab->vacant |= bits;
    if (slab->vacant == slab->all) pool__replace_spare(heap, slab->size / POOL__ALIGN - 1u, slab);
}

/* ---- The heap: holes ------------------------------------------------------------------------- */

/* When a program moves on to other sizes and leaves a few blocks behind, those pin slabs that are
   mostly vacant. Rather than grow, the heap makes such a slab a mixed one, whose holes serve any
   class. There a block's first mark is as usual and the others are POOL__INSIDE, so a hole is a
   stretch with no mark. A cursor goes round the slabs. Growth earns it credit, and so does what it
   finds, so the search never costs more than a fixed share of what is allocated. */

enum { POOL__MIXED_PAGES = 128 }; /* a mixed slab of this length grows no more */

/* Sets all of a block's marks but the first. */
static void pool__mark_rest(uint8_t *mark, size_t size, size_t value)
{
    for (size_t i = 1; i < size / POOL__ALIGN; i++) pool__set_mark(mark + i, value);
}

/* The slab that starts at a page, if it is mixed or can be made so; or else NULL. It can if it is
   at least half vacant, its slots are not of `size`, and all its blocks have marks. */
static Pool__Slab *pool__mix_slab(PoolHeap *heap, const Pool__Area *area, size_t page, size_t size)
{
    Pool__Slab *slab = pool__slab_at(area, page);
    if (!slab || pool__number(area, page) != 0) return NULL;
    if (!slab->slot_count) return slab;
    uint8_t *marks = pool__mark(heap, area, (char *)slab + POOL__SLAB_HEAD);
    uint64_t live = slab->all & ~slab->vacant;
    size_t step = slab->size / POOL__ALIGN;
    if (slab->size == size || !live || 2 * pool__count_bits(live) > slab->slot_count) return NULL;
    for (uint64_t bits = live; bits; bits &= bits - 1)
        if (pool__get_mark(marks + POOL__LOWEST_BIT(bits) * step) == POOL__UNMARKED) return NULL;

    /* First marks are left alone, since their threads may be changing them. */
    for (uint64_t bits = live; bits; bits &= bits - 1)
        pool__mark_rest(marks + POOL__LOWEST_BIT(bits) * step, slab->size, POOL__INSIDE);
    pool__retire_slab(heap, slab);
    slab->all = pool__count_bits(live);
    slab->vacant = slab->slot_count = 0;
    return slab;
}

/* A mixed slab swallows the mixed slabs and short free runs after it, so that holes join. */
static void pool__join_slabs(PoolHeap *heap, Pool__Area *area, Pool__Slab *slab, size_t size)
{
    for (size_t first = pool__page_of(area, slab); slab->pages < POOL__MIXED_PAGES;) {
        size_t end = first + slab->pages, pages;
        Pool__Slab *next = pool__mix_slab(heap, area, end, size);
        if (next && (pages = next->pages) < POOL__MIXED_PAGES) {
            slab->all += next->all;
            POOL__POISON(next, sizeof *next);
        } else if (pool__kind(area, end) == POOL__FREE &&
                   (pages = pool__number(area, end)) < POOL__MIXED_PAGES) {
            pool__bin_remove(heap, pool__run(area, end, pages));
        } else {
            return;
        }
        for (; pages > 0; pages--, slab->pages++)
            pool__set_tag(area, first + slab->pages, POOL__SLAB, slab->pages);
    }
}

static void pool__refill_from_holes(PoolHeap *heap, Pool__Stack *stack)
{
    size_t size = stack->size, need = size / POOL__ALIGN;
    const Pool__Zone *zone = &heap->zones[size < 1024 ? POOL__SMALL : POOL__MEDIUM];
    if (!heap->credit || !heap->areas || !pool__wasteful(heap) ||
        pool__find_run(zone, pool__pages_for(pool__max(size, 4096))).area)
        return;

    /* A block is aligned as a slot of its size would be. */
    size_t align = pool__min(need & (0 - need), (size_t)POOL__SLAB_HEAD / POOL__ALIGN);
    Pool__Entry *top = stack->bottom, *end = top + (stack->limit - top) / 2;
    for (; top < end && heap->credit > 0; heap->credit--, heap->holes_page++) {
        Pool__Area *area = heap->holes;
        if (!area || area->zone != POOL__SMALL || heap->holes_page >= area->span.count) {
            heap->holes = area ? area->next : heap->areas;
            heap->holes_page = SIZE_MAX; /* the loop makes it 0 */
            continue;
        }
        Pool__Slab *slab = pool__mix_slab(heap, area, heap->holes_page, size);
        if (!slab) continue;
        pool__join_slabs(heap, area, slab, size);
        char *first = (char *)slab + POOL__SLAB_HEAD;
        uint8_t *marks = pool__mark(heap, area, first);

        /* Cut a block wherever the marks from `from` to `at` are clear, and enough. */
        size_t length = ((size_t)slab->pages * POOL__PAGE - POOL__SLAB_HEAD) / POOL__ALIGN;
        for (size_t from = 0, at = 0; at < length && top < end;) {
            if (pool__get_mark(marks + at++) != POOL__UNMARKED) {
                at = from = pool__round_up(at, align);
            } else if (at - from == need) {
                top->block = first + from * POOL__ALIGN;
                top->mark = marks + from;
                pool__set_mark(top->mark, POOL__CACHED);
                pool__mark_rest(top++->mark, size, POOL__INSIDE);
                slab->all++;
                from = at;
            }
        }
        if (top == end) break; /* this slab may have more */
    }
    size_t count = (size_t)(top - stack->bottom);
    heap->credit = pool__min(heap->credit + count * need, 16 * POOL__MAX_STEP);
    pool__store(&stack->top, (uintptr_t)top);
    pool__count_out(heap, count, count * size);
}

static void pool__free_mixed(PoolHeap *heap, Pool__Area *area, Pool__Slab *slab, uint8_t *mark,
                             size_t size)
{
    pool__set_mark(mark, POOL__UNMARKED);
    pool__mark_rest(mark, size, POOL__UNMARKED);
    if (--slab->all == 0) pool__free_slab(heap, area, slab);
}

static void pool__discard_holes(const PoolHeap *heap, const Pool__Area *area,
                                const Pool__Slab *slab)
{
    uintptr_t first = (uintptr_t)slab + POOL__SLAB_HEAD;
    const uint8_t *marks = pool__mark(heap, area, (const void *)first);
    size_t length = ((size_t)slab->pages * POOL__PAGE - POOL__SLAB_HEAD) / POOL__ALIGN;
    for (size_t from = 0, at = 0; at <= length; at++) {
        if (at < length && pool__get_mark(marks + at) == POOL__UNMARKED) continue;
        if (at - from >= 4096 / POOL__ALIGN)
            pool__discard((void *)(first + from * POOL__ALIGN), (at - from) * POOL__ALIGN);
        from = at + 1;
    }
}

/* ---- The heap: caches ------------------------------------------------------------------------ */

/* A cached block of 1024 bytes or more is a run, so its size is whole pages. */
static size_t pool__class_size(size_t size_class)
{
    size_t step = size_class - POOL__FIRST_CLASS;
    size_t size = step < 8 ? (step + 1) * POOL__ALIGN : (9 + step % 8) << (step / 8 + 3);
    return size > 1024 ? pool__round_up(size, POOL__PAGE) : size;
}

/* A class's stack, which is made on first use. NULL if memory runs out. */
static Pool__Stack *pool__stack(PoolHeap *heap, Pool__Cache *cache, size_t size_class)
{
    Pool__Stack *stack = &cache->stacks[size_class];
    POOL_ASSERT(size_class >= POOL__FIRST_CLASS && size_class < POOL__CLASSES);
    if (stack->bottom) return stack;
    size_t size = pool__class_size(size_class),
           depth = pool__min(POOL__STACKED / size, POOL__DEPTH);
    stack->bottom =
        (Pool__Entry *)pool__store_take(&heap->env, &cache->entries, depth * sizeof(Pool__Entry));
    if (!stack->bottom) return NULL;
    stack->limit = stack->bottom + depth;
    stack->size = size;
    pool__store(&stack->top, (uintptr_t)stack->bottom);
    return stack;
}

/* For a cache whose stacks are empty, or about to be forgotten. */
static void pool__release_stacks(PoolHeap *heap, Pool__Cache *cache)
{
    pool__store_release(&heap->env, &cache->entries);
    memset(cache->stacks, 0, sizeof cache->stacks);
}

/* Fills an empty stack up to half way from the slabs that are open, lowest addresses on top. */
static void pool__refill(PoolHeap *heap, Pool__Stack *stack, Pool__Slab **open)
{
    Pool__Entry *end = stack->bottom + POOL__DEPTH / 2, *entry = end;
    POOL_ASSERT(stack->top == stack->bottom && end <= stack->limit);
    while (*open && entry > stack->bottom) {
        Pool__Slab *slab = *open;
        Pool__Area *area = (Pool__Area *)pool__map_find(&heap->map, slab);
        if (area->zone != POOL__SMALL) break; /* it has too few marks for slots */
        char *first = (char *)slab + POOL__SLAB_HEAD;
        uint8_t *marks = pool__mark(heap, area, first);
        uint64_t vacant = slab->vacant;
        for (size_t size = slab->size; vacant && entry > stack->bottom; vacant &= vacant - 1) {
            size_t offset = POOL__LOWEST_BIT(vacant) * size;
            (--entry)->block = first + offset;
            entry->mark = marks + offset / POOL__ALIGN;
            pool__set_mark(entry->mark, POOL__CACHED);
            POOL__PREFETCH(entry->block);
        }
        slab->vacant = vacant;
        if (!vacant) *open = slab->next;
    }
    size_t count = (size_t)(end - entry);
    if (entry > stack->bottom) memmove(stack->bottom, entry, count * sizeof *entry);
    pool__store(&stack->top, (uintptr_t)(stack->bottom + count));
    pool__count_out(heap, count, count * stack->size);
}

/* The same for a class whose blocks are runs, as far as one free run goes. A small heap takes one
   block at a time. */
static void pool__refill_runs(PoolHeap *heap, Pool__Stack *stack)
{
    size_t pages = stack->size / POOL__PAGE, most = (size_t)(stack->limit - stack->bottom) / 4;
    Pool__Run run = pool__find_run(&heap->zones[POOL__MEDIUM], pages);
    if (!run.area) return;
    size_t count =
        pool__min(pool__min(run.pages / pages, most), heap->used / 256 / stack->size + 1);
    run = pool__claim(heap, run, 0, count * pages);
    for (size_t i = 0; i < count; i++) {
        Pool__Entry *entry = &stack->bottom[count - 1 - i];
        pool__set_tag(run.area, run.first + i * pages, POOL__BLOCK, pages);
        entry->block = pool__page_start(run.area, run.first + i * pages);
        entry->mark = pool__mark(heap, run.area, entry->block);
        pool__set_mark(entry->mark, POOL__CACHED);
    }
    pool__store(&stack->top, (uintptr_t)(stack->bottom + count));
    pool__count_out(heap, count, count * stack->size);
}

/* Gives marked blocks of one size back to their slabs or runs. Blocks that die together are often
   neighbours, and then go back together. */
static void pool__return(PoolHeap *heap, const Pool__Entry *entry, size_t count, size_t size)
{
    /* Find every slab first, so that the waits for their tags and heads overlap. */
    const Pool__Entry *const start = entry, *const end = entry + count;
    Pool__Area *area = NULL, *areas[POOL__DEPTH];
    POOL_ASSERT(count <= POOL__DEPTH);
    for (size_t i = 0; i < count; i++) {
        if (!area || pool__page_of(area, entry[i].block) >= area->span.count)
            area = (Pool__Area *)pool__map_find(&heap->map, entry[i].block);
        POOL_ASSERT(area);
        areas[i] = area;
        POOL__PREFETCH(pool__slab_at(area, pool__page_of(area, entry[i].block)));
    }

    while (entry < end) {
        area = areas[entry - start];
        size_t page = pool__page_of(area, entry->block);
        Pool__Slab *slab = pool__slab_at(area, page);
        if (!slab) {
            Pool__Run run = pool__run(area, page, 0);
            for (; entry < end; entry++, run.pages += size / POOL__PAGE) {
                if (entry->block + size == pool__page_start(area, run.first))
                    run.first -= size / POOL__PAGE;
                else if (entry->block != pool__page_start(area, run.first + run.pages)) break;
                pool__set_tag(area, pool__page_of(area, entry->block), POOL__NONE, 0);
                pool__set_mark(entry->mark, POOL__UNMARKED);
            }
            pool__free_run(heap, run);
        } else if (slab->slot_count) {
            const Pool__Slab copy = *slab; /* so that it need not be read again after each store */
            uintptr_t first = (uintptr_t)slab + POOL__SLAB_HEAD;
            uint64_t bits = 0;
            for (; entry < end; entry++) {
                size_t slot = pool__divide((uintptr_t)entry->block - first, copy.divisor);
                if (slot >= copy.slot_count) break;
                bits |= (uint64_t)1 << slot % 64;
                pool__set_mark(entry->mark, POOL__UNMARKED);
            }
            pool__free_slots(heap, slab, bits);
        } else {
            pool__free_mixed(heap, area, slab, entry++->mark, size);
        }
    }
    heap->count -= count;
    heap->used -= count * size;
}

/* Gives a stack's `count` oldest blocks back to their slabs or runs. */
static void pool__spill(PoolHeap *heap, Pool__Stack *stack, size_t count)
{
    size_t left = (size_t)(stack->top - stack->bottom) - count;
    pool__return(heap, stack->bottom, count, stack->size);
    memmove(stack->bottom, stack->bottom + count, left * sizeof(Pool__Entry));
    pool__store(&stack->top, (uintptr_t)(stack->bottom + left));
}

/* The inline paths' pop and push, in a form that other threads may watch. */
static inline bool pool__empty(const Pool__Stack *stack)
{
    return pool__load(&stack->top) == (uintptr_t)stack->bottom;
}

static inline char *pool__pop(Pool__Stack *stack, size_t size_class)
{
    Pool__Entry *top = (Pool__Entry *)pool__load(&stack->top);
    Pool__Entry entry = top[-1];
    pool__store(&stack->top, (uintptr_t)(top - 1));
    pool__set_mark(entry.mark, size_class);
    return entry.block;
}

static inline bool pool__push(Pool__Stack *stack, void *block, uint8_t *mark)
{
    Pool__Entry *top = (Pool__Entry *)pool__load(&stack->top);
    if (top == stack->limit) return false;
    top->block = (char *)block;
    top->mark = mark;
    pool__set_mark(mark, POOL__CACHED);
    pool__store(&stack->top, (uintptr_t)(top + 1));
    return true;
}

/* Adds up the blocks in a cache's stacks. Its thread may be using them meanwhile. */
static size_t pool__cached_bytes(const Pool__Cache *cache, size_t *count)
{
    size_t bytes = 0;
    for (const Pool__Stack *stack = cache->stacks; stack < cache->stacks + POOL__CLASSES; stack++) {
        size_t height = (pool__load(&stack->top) - (uintptr_t)stack->bottom) / sizeof(Pool__Entry);
        *count += height;
        bytes += height * stack->size;
    }
    return bytes;
}

/* The same for all the caches of a heap. */
static size_t pool__all_cached_bytes(const PoolHeap *heap, size_t *count)
{
    size_t bytes = 0, last = heap->mode == POOL__THREAD_CACHES ? (size_t)POOL__SEATS : 0;
    for (size_t number = 0; pool__has_caches(heap) && number <= last; number++)
        if (pool__cache_at(heap, number))
            bytes += pool__cached_bytes(pool__cache_at(heap, number), count);
    return bytes;
}

/* Frees what is only kept for speed: the spare slabs, and the blocks in a cache if given. */
static void pool__gather(PoolHeap *heap, Pool__Cache *cache)
{
    for (size_t size_class = 0; cache && size_class < POOL__CLASSES; size_class++) {
        Pool__Stack *stack = &cache->stacks[size_class];
        Pool__Entry *top = (Pool__Entry *)pool__load(&stack->top);
        if (top != stack->bottom) pool__spill(heap, stack, (size_t)(top - stack->bottom));
    }
    for (size_t index = 0; index < POOL__SLOT_SIZES; index++)
        pool__replace_spare(heap, index, NULL);
}

/* ---- The heap: threads ----------------------------------------------------------------------- */

/* Each thread of a shared heap takes a seat, which has a cache that no other thread changes. A pop
   or push needs no lock, and nor does the way from a pointer to its mark. All else takes the heap's
   one lock. shared.pml and seats.pml, in tests/pool, are models of this.

   No code of ours runs when a thread ends: it would be in a library that may have been unloaded,
   and would point at a heap that may have moved. The heap asks the system instead. */

enum { POOL__SEAT_TRIES = 8 }; /* a thread sits in one of this many seats, or in none */

/* The seat, among those open to `thread`, that `sitter` has; or else POOL__SEATS. */
static inline size_t pool__find_seat(const PoolHeap *heap, uintptr_t thread, uintptr_t sitter)
{
    size_t seat = thread % 128;
    while (POOL__RARELY(pool__load(&heap->threads.sitters[seat]) != sitter))
        if (++seat == thread % 128 + POOL__SEAT_TRIES) return POOL__SEATS;
    return seat;
}

/* The calling thread's cache, or NULL if it has no seat. This needs no lock. */
static inline Pool__Cache *pool__own_cache(const PoolHeap *heap)
{
    uintptr_t thread = pool__thread(heap->threads.id_offset);
    size_t seat = pool__find_seat(heap, thread, thread);
    return seat < POOL__SEATS ? heap->threads.seats[seat] : NULL;
}

/* A thread's last step on each stack released its top. Loading them all puts whatever the thread
   did before whatever is now done with its cache, in a way that ThreadSanitizer can see. */
static void pool__vacate_seat(Pool__Threads *threads, size_t seat)
{
    size_t count = 0;
    pool__cached_bytes(threads->seats[seat], &count);
    pool__store(&threads->sitters[seat], 0);
    threads->seats[seat]->seated = false;
}

/* Vacates the seats of threads that have ended. A new thread may be given an old one's identity at
   any moment, and would then use its cache with no lock. So the seat is shut, and the system is
   asked again. */
static void pool__vacate_ended(Pool__Threads *threads)
{
    for (size_t seat = 0; seat < POOL__SEATS; seat++) {
        uintptr_t thread = threads->sitters[seat];
        if (!thread || !pool__has_ended(thread, threads->id_offset)) continue;
        pool__store(&threads->sitters[seat], 0);
        if (pool__has_ended(thread, threads->id_offset)) pool__vacate_seat(threads, seat);
        else pool__store(&threads->sitters[seat], thread);
    }
}

/* A cache that no thread has, with whatever it holds; or else a new one; or NULL. */
static Pool__Cache *pool__idle_cache(PoolHeap *heap)
{
    Pool__Cache **caches = heap->threads.caches;
    size_t unused = 0;
    for (size_t i = POOL__SEATS; i-- > 0;) {
        if (!caches[i]) unused = i;
        else if (!caches[i]->seated) return caches[i];
    }
    POOL_ASSERT(!caches[unused]); /* there is a cache for each seat, and one seat is vacant */
    caches[unused] = (Pool__Cache *)pool__acquire(&heap->env, sizeof(Pool__Cache), 64);
    if (!caches[unused]) return NULL;
    memset(caches[unused], 0, sizeof(Pool__Cache));
    caches[unused]->number = (uint16_t)(unused + 1);
    return caches[unused];
}

/* The cache for the calling thread, which takes a seat if it has none. Asking the system is slow,
   so a thread that has found no seat does so only now and then. */
static Pool__Cache *pool__sit_down(PoolHeap *heap)
{
    Pool__Cache *cache = heap->mode == POOL__THREAD_CACHES ? pool__own_cache(heap) : &heap->cache;
    if (cache) return cache;
    uintptr_t thread = pool__thread(heap->threads.id_offset);
    if (pool__find_seat(heap, thread, 0) < POOL__SEATS || heap->threads.unseated++ % 1024 == 0)
        pool__vacate_ended(&heap->threads);
    size_t seat = pool__find_seat(heap, thread, 0);
    if (seat == POOL__SEATS || !(cache = pool__idle_cache(heap))) return &heap->cache;
    cache->seated = true;
    heap->threads.seats[seat] = cache;
    pool__store(&heap->threads.sitters[seat], thread);
    return cache;
}

/* Takes back the blocks and slabs of every cache that no running thread has. With `release`, those
   caches go too. */
static void pool__take_back_caches(PoolHeap *heap, bool release)
{
    if (heap->mode != POOL__THREAD_CACHES) return;
    pool__vacate_ended(&heap->threads);
    for (size_t number = 1; number <= POOL__SEATS; number++) {
        Pool__Cache *cache = pool__cache_at(heap, number);
        if (!cache || cache->seated) continue;
        pool__gather(heap, cache);
        for (size_t index = 0; index < POOL__SLOT_SIZES; index++)
            while (pool__move_slab(cache, &heap->cache, index)) continue;
        if (!release) continue;
        pool__release_stacks(heap, cache);
        pool__release(&heap->env, cache, sizeof *cache, 64);
        heap->threads.caches[number - 1] = NULL;
    }
}

/* The mark of a pointer that is not in the region, or NULL, while other threads may be changing the
   map. This is the reader of a sequence lock: what it read counts only if the version was even, and
   still is the same. A larger table is stored before its size, so the size read first never exceeds
   the table read. It reads the head of no area but the one that the pointer is in or just after. */
static inline uint8_t *pool__mapped_mark(const PoolHeap *heap, const void *ptr)
{
    const Pool__Map *map = &heap->map;
    uintptr_t version = pool__load(&heap->threads.map_version), address = (uintptr_t)ptr;
    size_t key = address / POOL__GRANULE + 1, size = pool__load(&map->size);
    const Pool__Cell *cells = (const Pool__Cell *)pool__load(&map->cells);
    size_t at = pool__home(key, size);
    if (!size) return NULL;
    for (int tries = 0; POOL__RARELY(pool__load(&cells[at].key) != key); at = (at + 1) & (size - 1))
        if (++tries == POOL__TRIES) return NULL;
    uintptr_t span = pool__load(&cells[at].is.words[address >= pool__load(&cells[at].is.words[1])]);
    if (POOL__RARELY(!span || (version & ~(uintptr_t)1) != pool__load(&heap->threads.map_version)))
        return NULL;
    return address < span ? NULL : pool__area_mark((const Pool__Area *)span, ptr);
}

/* ---- The heap: growth ------------------------------------------------------------------------ */

/* Lets the system have an area's free pages, from page `from` on, for one step of growth. The first
   *keep bytes of them stay. The marks and inner tags of a free run are all 0, so they can go too.
   The debug layer needs its fills. */
static void pool__discard_free_runs(const PoolHeap *heap, Pool__Area *area, size_t from,
                                    size_t *keep)
{
    size_t marks = (size_t)POOL__PAGE >> (area->marks ? area->shift : 4); /* for each page */
    size_t to = pool__min(from + POOL__MAX_STEP, area->span.count);
    if (heap->env.watch.debug || !heap->env.pages_from) return;
    for (size_t page = 0, end; page < to; page = end) {
        end = page + pool__max(pool__run_at(area, page).pages, 1);
        const Pool__Slab *slab = pool__slab_at(area, page);
        if (slab && !slab->slot_count && page >= from && !*keep)
            pool__discard_holes(heap, area, slab);
        if (pool__kind(area, page) != POOL__FREE || end <= from) continue;
        size_t first = pool__max(page, from), pages = pool__min(end, to) - first;
        size_t kept = pool__min(*keep, pages * POOL__PAGE);
        first += kept / POOL__PAGE, pages -= kept / POOL__PAGE;
        *keep -= kept;
        if (pages < 16) continue;
        bool last = first + pages == end; /* then the run's link is in these pages */
        pool__discard(pool__page_start(area, first),
                      pages * POOL__PAGE - last * sizeof(Pool__Link));
        pool__discard(pool__tags(area) + first + 1, (pages - 2) * sizeof(uint32_t));
        uint8_t *mark = pool__mark(heap, area, pool__page_start(area, first));
        if (mark) pool__discard(mark, pages * marks);
    }
}

/* Takes one more step round the areas, giving back idle pages. Returns how many pages it passed. */
static size_t pool__sweep(PoolHeap *heap)
{
    Pool__Area *area = heap->sweep ? heap->sweep : heap->areas;
    size_t from = heap->sweep ? heap->sweep_page : 0, keep = 0;
    if (!area) return POOL__MAX_STEP;
    pool__discard_free_runs(heap, area, from, &keep);
    bool more = from + POOL__MAX_STEP < area->span.count;
    heap->sweep = more ? area : area->next;
    heap->sweep_page = more ? from + POOL__MAX_STEP : 0;
    return more ? (size_t)POOL__MAX_STEP : area->span.count - pool__min(from, area->span.count);
}

/* A free run of at least `pages` from memory that the heap has, but that was not in the zone's
   bins. Or none. */
static Pool__Run pool__reclaim_run(PoolHeap *heap, Pool__Cache *cache, size_t zone, size_t pages)
{
    /* Give up the caches of threads that have ended, the spare slabs, and this thread's cache too
       if it holds much. */
    size_t count = 0, cached = pool__has_caches(heap) ? pool__cached_bytes(cache, &count) : 0;
    pool__take_back_caches(heap, false);
    pool__gather(heap, cached > pool__max(heap->capacity / 8, 1 << 20) ? cache : NULL);
    Pool__Run run = pool__find_run(&heap->zones[zone], pages);
    if (run.area || heap->buffer) return run;

    /* Medium blocks can use what the small ones have left. */
    if (zone == POOL__MEDIUM && pool__wasteful(heap)) run = pool__find_run(heap->zones, pages);
    if (run.area) return run;

    /* Take over an empty area of another zone, unless it is so large that it is better kept for
       large blocks. */
    for (size_t other = 0; other < POOL__ZONES; other++) {
        Pool__Area *area = pool__longest_run(&heap->zones[other]).area;
        if (area && other != zone && area->span.count <= 2 * POOL__MAX_STEP &&
            pool__pages_in(heap, area, zone) >= pages && pool__vacate_area(heap, area)) {
            pool__format_area(heap, area, zone, false);
            return pool__find_run(&heap->zones[zone], pages);
        }
    }
    return run;
}

/* Adds an area of at least `pages`. If it can be had, it has `slack` more, and is a thirty-second
   of the heap. */
static bool pool__grow_heap(PoolHeap *heap, size_t zone, size_t pages, size_t slack)
{
    /* An empty area of this zone was too small, and goes: a growing array would leave a trail. */
    Pool__Area *empty = pool__longest_run(&heap->zones[zone]).area;
    if (empty) pool__drop_if_empty(heap, empty);

    /* If much is free that did not serve, the system gets idle pages in return, from about twice
       as many as are added. */
    size_t least = pool__max(pages, POOL__MIN_AREA);
    size_t step = pool__min(heap->capacity / POOL__PAGE / 32, POOL__MAX_STEP) / 4 * 4;
    size_t usual = pool__max(pool__max(pages + slack, step), least);
    size_t owed = pool__wasteful(heap) ? 2 * pool__min(usual, POOL__MAX_STEP) : 0;
    heap->credit = 16 * pool__min(usual, POOL__MAX_STEP);
    for (size_t swept = 0; swept < pool__min(owed, heap->capacity / POOL__PAGE);)
        swept += pool__sweep(heap);
    return (usual > least && pool__add_area(heap, zone, usual)) ||
           pool__add_area(heap, zone, least);
}

/* A free run of at least `pages`, by the cheapest means that gives one. Or none. */
static Pool__Run pool__obtain_run(PoolHeap *heap, Pool__Cache *cache, size_t zone, size_t pages,
                                  size_t slack)
{
    if (heap->buffer) zone = POOL__SMALL;
    Pool__Run run = pool__find_run(&heap->zones[zone], pages);
    if (!run.area) run = pool__reclaim_run(heap, cache, zone, pages);
    if (run.area || heap->buffer) return run;
    if (pool__grow_heap(heap, zone, pages, slack)) return pool__find_run(&heap->zones[zone], pages);

    /* Memory has run out. Any zone will do, and then a new area in place of all the empty ones. */
    bool dropped = heap->dropped != NULL;
    pool__gather(heap, cache);
    for (size_t other = 0; other < POOL__ZONES; other++)
        if ((run = pool__find_run(&heap->zones[other], pages)).area != NULL) return run;
    for (Pool__Area *area = heap->areas, *next; area; area = next) {
        next = area->next;
        dropped |= pool__drop_if_empty(heap, area);
    }
    pool__release_areas(heap, heap->dropped);
    heap->dropped = NULL;
    if (!dropped || !pool__add_area(heap, zone, pool__max(pages, POOL__MIN_AREA))) return run;
    return pool__find_run(&heap->zones[zone], pages);
}

/* Gives a cache an open slab, with slots of (index + 1) * 16 bytes; unless there is no room for
   one, or a small heap is better off without. A slab stays with one cache, so that threads do not
   write to the same cache lines. But one that a thread has left behind is anybody's. */
static void pool__add_slab(PoolHeap *heap, Pool__Cache *cache, size_t index)
{
    size_t pages = pool__slab_pages(heap, index), size = (index + 1) * POOL__ALIGN;
    if (!pages || pool__move_slab(&heap->cache, cache, index)) return;

    /* A somewhat shorter slab is better than growing. So is another thread's, if much is idle. */
    Pool__Run run = pool__find_run(&heap->zones[POOL__SMALL], pages);
    if (!run.area) run = pool__longest_run(&heap->zones[POOL__SMALL]);
    if (run.pages < pool__max(pool__pages_for(POOL__SLAB_HEAD + 2 * size), pages / 4)) {
        bool steal = heap->mode == POOL__THREAD_CACHES && pool__wasteful(heap);
        for (size_t number = 1; steal && number <= POOL__SEATS; number++)
            if (pool__move_slab(pool__cache_at(heap, number), cache, index)) return;
        run = pool__obtain_run(heap, cache, POOL__SMALL, pages, 0);
        if (!run.area) return;
    }
    pool__make_slab(heap, cache, index, pool__claim(heap, run, 0, pool__min(pages, run.pages)));
}

/* ---- The heap: blocks that are mappings ------------------------------------------------------ */

/* A very large block is mapped, remapped and unmapped by itself, with no lock held. The lock covers
   only its entry in a table. But fresh pages are slow to touch, so a program that frees such a
   block gets later ones of that size from areas, which are kept. */

enum { POOL__LEAST_MAPPING = 1 << 20, POOL__MOST_KEPT = 32 << 20 };

/* Sets item, start and bytes, and size to what may be used. False if ptr is no such block. */
static bool pool__find_mapping(const PoolHeap *heap, const void *ptr, Pool__Block *block)
{
    const Pool__Map *table = &heap->mappings.table;
    const Pool__Cell *cell = table->count ? pool__cell(table, (uintptr_t)ptr) : NULL;
    if (!cell || !cell->key) return false;
    block->item = (char *)cell->key;
    block->bytes = cell->is.words[0];
    block->start = (char *)cell->is.words[1];
    block->size = block->bytes - (size_t)(block->item - block->start);
    return true;
}

/* What a pointer is that is in no area, and is no mapping's block. It looks at every mapping. */
static Pool__Verdict pool__near_mapping(const PoolHeap *heap, const void *ptr)
{
    const Pool__Mappings *mappings = &heap->mappings;
    for (size_t i = 0; i < mappings->table.size; i++) {
        const Pool__Cell *cell = &mappings->table.cells[i];
        if ((uintptr_t)ptr - cell->is.words[1] < cell->is.words[0]) return POOL__INTERIOR;
    }
    for (size_t i = 0; i < sizeof mappings->freed / sizeof(void *); i++)
        if (mappings->freed[i] == ptr) return POOL__DEAD;
    return POOL__FOREIGN;
}

/* The table must have room. */
static void pool__note_mapping(PoolHeap *heap, const Pool__Block *block)
{
    Pool__Map *table = &heap->mappings.table;
    uintptr_t key = (uintptr_t)block->item;
    pool__set_cell(pool__cell(table, key), key, block->bytes, (uintptr_t)block->start);
    table->count++;
    heap->capacity += block->size;
    pool__count_out(heap, 1, block->size);
    pool__use_headroom(heap, block->size);
}

static void pool__forget_mapping(PoolHeap *heap, const Pool__Block *block)
{
    Pool__Mappings *mappings = &heap->mappings;
    pool__map_erase(&mappings->table, pool__cell(&mappings->table, (uintptr_t)block->item));
    memmove(mappings->freed + 1, mappings->freed, sizeof mappings->freed - sizeof(void *));
    mappings->freed[0] = block->item;
    heap->count--;
    heap->used -= block->size;
    heap->capacity -= block->size;
    heap->headroom += block->size;
}

/* The same, for a block that the program has freed. */
static void pool__retire_mapping(PoolHeap *heap, const Pool__Block *block)
{
    pool__forget_mapping(heap, block);
    if (block->size < POOL__MOST_KEPT)
        heap->mappings.least = pool__max(heap->mappings.least, block->size + 1);
}

/* This needs no lock. */
static void pool__unmap(const Pool__Block *block)
{
    POOL__UNPOISON(block->start, block->bytes);
    pool__pages(POOL__UNRESERVE, block->start, block->bytes);
}

/* Before a heap holds more than it ever has, the system gets idle pages of its areas in return. */
static void pool__make_way(PoolHeap *heap, size_t bytes)
{
    size_t owed = pool__min(2 * (bytes / POOL__PAGE), heap->capacity / POOL__PAGE);
    if (heap->capacity + bytes <= heap->mappings.most_held) return;
    heap->mappings.most_held = heap->capacity + bytes;
    for (size_t swept = 0; swept < owed && pool__wasteful(heap); pool__pause(heap))
        swept += pool__sweep(heap);
}

/* A new block, of zeroes; or NULL. It releases the lock meanwhile. */
static void *pool__map_block(PoolHeap *heap, size_t size, size_t align)
{
    size_t page = pool__page_size();
    Pool__Block block = {NULL, NULL, pool__round_up(size, page) + pool__max(align, page) - page, 0};
    pool__make_way(heap, size);
    pool__leave(heap);
    block.start = (char *)pool__pages(POOL__MAP, NULL, block.bytes);
    pool__lock(heap, true);
    if (!block.start) return NULL;
    if (!pool__map_reserve(&heap->env, &heap->mappings.table, 1)) {
        pool__unmap(&block);
        return NULL;
    }
    block.item = pool__align_up(block.start, align);
    block.size = block.bytes - (size_t)(block.item - block.start);
    pool__note_mapping(heap, &block);
    POOL__POISON(block.item + size, block.size - size);
    return block.item;
}

/* For a reset or a destroy. */
static void pool__unmap_all(PoolHeap *heap)
{
    Pool__Map *table = &heap->mappings.table;
    Pool__Block block;
    for (size_t i = 0; i < table->size; i++) {
        while (pool__find_mapping(heap, (const void *)table->cells[i].key, &block)) {
            pool__retire_mapping(heap, &block); /* another may move into its cell */
            pool__unmap(&block);
        }
    }
}

/* ---- The heap: passthrough ------------------------------------------------------------------- */

/* The map has a cell for each block. Its key is the item, and its words the bytes and alignment. */

/* The bytes before a block's item. In a run, the item starts in the first page or just after. */
static size_t pool__front(const PoolHeap *heap, size_t align)
{
    if (!POOL__DEBUGGING(heap->env.watch.debug)) return 0;
    return pool__debug_front(heap->mode == POOL__PASSTHROUGH ? align
                                                             : pool__min(align, POOL__PAGE));
}

static bool pool__pass_alloc(PoolHeap *heap, size_t bytes, size_t align, Pool__Block *block)
{
    if (!pool__map_reserve(&heap->env, &heap->map, 1)) return false;
    block->bytes =
        POOL__DEBUGGING(heap->env.watch.debug) ? pool__round_up(bytes, POOL__WORD) : bytes;
    block->start = (char *)pool__acquire(&heap->env, block->bytes, align);
    if (!block->start) return false;
    uintptr_t key = (uintptr_t)block->start + pool__front(heap, align);
    Pool__Cell *cell = pool__cell(&heap->map, key);
    cell->key = key;
    cell->is.words[0] = block->bytes;
    cell->is.words[1] = align;
    heap->map.count++;
    pool__count_out(heap, 1, block->bytes);
    return true;
}

static bool pool__pass_find(const PoolHeap *heap, const void *ptr, Pool__Block *block)
{
    const Pool__Cell *cell = heap->map.cells ? pool__cell(&heap->map, (uintptr_t)ptr) : NULL;
    if (!cell || !cell->key) return false;
    block->start = (char *)(cell->key - pool__front(heap, cell->is.words[1]));
    block->bytes = cell->is.words[0];
    return true;
}

static void pool__pass_free(PoolHeap *heap, const Pool__Block *block)
{
    Pool__Cell *cell = pool__cell(&heap->map, (uintptr_t)block->item);
    pool__release(&heap->env, block->start, block->bytes, cell->is.words[1]);
    pool__map_erase(&heap->map, cell);
}

static void pool__pass_free_all(PoolHeap *heap)
{
    for (size_t i = 0; heap->mode == POOL__PASSTHROUGH && i < heap->map.size; i++) {
        Pool__Cell *cell = &heap->map.cells[i];
        if (cell->key)
            pool__release(&heap->env, (void *)(cell->key - pool__front(heap, cell->is.words[1])),
                          cell->is.words[0], cell->is.words[1]);
        memset(cell, 0, sizeof *cell);
        heap->map.count = 0;
    }
}

/* ---- The heap: origins ----------------------------------------------------------------------- */

enum { POOL__FRAMES = 32 };

/* Where blocks come from: a call stack, or else a call site. There is one copy of each, which lasts
   as long as the heap. */
typedef struct Pool__Origin {
    struct Pool__Origin *next; /* these three serve one report */
    size_t count, bytes;
    size_t had; /* its bytes at the last report of growth */
    uint32_t file;
    int line;
    size_t depth;
    void *addresses[POOL__FRAMES];
} Pool__Origin;

/* The heap's copy of an origin. NULL if memory runs out. */
static Pool__Origin *pool__keep_origin(PoolHeap *heap, const Pool__Origin *origin)
{
    Pool__Map *table = &heap->origins.table;
    Pool__Origin *copy;
    uint64_t hash = pool__mix(origin->file, (uint64_t)origin->line << 32);
    for (size_t i = 0; i < origin->depth; i++)
        hash = pool__mix(hash, (uintptr_t)origin->addresses[i]);

    /* Its key is its hash, or the next odd number that no other origin has. */
    if (!pool__map_reserve(&heap->env, table, 1)) return NULL;
    uintptr_t key = (uintptr_t)hash | 1;
    Pool__Cell *cell;
    for (; (cell = pool__cell(table, key))->key; key += 2) {
        copy = (Pool__Origin *)cell->is.words[0];
        if (copy->file == origin->file && copy->line == origin->line &&
            copy->depth == origin->depth &&
            memcmp(copy->addresses, origin->addresses, origin->depth * sizeof(void *)) == 0)
            return copy;
    }
    copy = (Pool__Origin *)pool__store_take(&heap->env, &heap->origins.store, sizeof *copy);
    if (!copy) return NULL;
    *copy = *origin;
    pool__set_cell(cell, key, (uintptr_t)copy, 0);
    table->count++;
    return copy;
}

/* The stack of the present call. NULL without desc.stack and desc.debug, or if memory runs out. */
static Pool__Origin *pool__call_stack(PoolHeap *heap)
{
    Pool__Origin now;
    const Pool__Origins *origins = &heap->origins;
    if (!POOL__DEBUGGING(heap->env.watch.debug) || !origins->hook) return NULL;
    memset(&now, 0, sizeof now);
    now.depth = pool__min(origins->hook(origins->user, now.addresses, POOL__FRAMES), POOL__FRAMES);
    return pool__keep_origin(heap, &now);
}

/* ---- The heap: allocating and freeing -------------------------------------------------------- */

/* What is asked of the tiers, and what they find. */
typedef struct Pool__Request {
    size_t bytes, align;
    size_t slack; /* room to grow into, should it need a new area */
    Pool__Block block;
    size_t fresh; /* so many bytes at the end of a large block are known to be zeroes */
} Pool__Request;

/* A block, and what holds it: a slab or a run, or else a mapping or nothing but desc.alloc. */
typedef struct Pool__Place {
    Pool__Block block;
    Pool__Run run; /* for a slot, only run.area is set */
    Pool__Slab *slab;
    uint8_t *mark; /* set if it came from a cache */
    bool mapping;
} Pool__Place;

/* The bytes after a block's item: a guard, or the size asked for, which a trace must repeat. */
static size_t pool__rear(const PoolHeap *heap)
{
    if (POOL__DEBUGGING(heap->env.watch.debug)) return POOL__GUARD;
    return heap->env.watch.trace && heap->mode != POOL__PASSTHROUGH ? sizeof(size_t) : 0;
}

/* Sets block->size, which may come out above `size`, and keeps it where it can be found again. */
static void pool__set_size(const PoolHeap *heap, Pool__Block *block, size_t size)
{
    block->size = heap->mode == POOL__PASSTHROUGH && !pool__rear(heap) ? block->bytes : size;
    POOL_ASSERT(block->start);
    if (pool__rear(heap) == sizeof size)
        pool__copy_poisoned(block->start + block->bytes - sizeof size, &size, sizeof size);
}

/* Sets block->item and block->size from start and bytes. With a damaged record, item is NULL. */
static void pool__find_item_and_size(const PoolHeap *heap, Pool__Block *block)
{
    Pool__Record record = pool__no_record;
    size_t room = block->bytes - pool__rear(heap);
    if (POOL__DEBUGGING(heap->env.watch.debug)) {
        pool__read_record(block->start, &record);
    } else {
        record.item = block->start;
        record.size = room;
        if (room < block->bytes)
            pool__copy_poisoned(&record.size, block->start + room, sizeof record.size);
    }
    block->item = record.item;
    block->size = pool__min(record.size, room);
}

/* Slots start 64 bytes into a page, so a slot whose size is a multiple of align is aligned. A debug
   heap has no slabs, so that each record starts a page, and is found after its free. */
static bool pool__suits_a_slot(const PoolHeap *heap, const Pool__Request *request)
{
    return request->align <= POOL__SLAB_HEAD && !POOL__DEBUGGING(heap->env.watch.debug);
}

/* Each of the next four sets block.start and block.bytes, or is false. This one takes a run. */
static bool pool__room_in_run(PoolHeap *heap, Pool__Cache *cache, Pool__Request *request)
{
    size_t align = request->align, front = pool__front(heap, align);
    size_t pages = pool__pages_for(request->bytes), most = pages + (align - 1) / POOL__PAGE;
    size_t zone = most * POOL__PAGE > POOL__MAX_CACHED ? POOL__LARGE : POOL__MEDIUM;
    Pool__Run run = pool__obtain_run(heap, cache, zone, most, request->slack / POOL__PAGE);
    if (!run.area) run = pool__search_all(heap, pages, front, align);
    if (!run.area) return false;

    /* An area's last page has held a link, even if it was never handed out. */
    size_t skip = pool__pages_to_skip(run, front, align), end = run.first + skip + pages;
    size_t touched = pool__max(run.area->touched, run.first + skip);
    if (run.area->zone == POOL__LARGE && !heap->env.watch.debug && touched < end)
        request->fresh = (end - touched) * POOL__PAGE;
    run = pool__claim(heap, run, skip, pages);
    if (request->fresh && end == run.area->span.count) {
        const Pool__Link none = {NULL, NULL, NULL};
        pool__copy_poisoned(pool__link_of(run), &none, sizeof none);
    }
    pool__set_tag(run.area, run.first, POOL__BLOCK, pages);
    request->block.start = pool__page_start(run.area, run.first);
    request->block.bytes = pages * POOL__PAGE;
    pool__count_out(heap, 1, request->block.bytes);
    return true;
}

/* A slot, if a slab of the size is open; or else a run. A full heap lends a larger slot. */
static bool pool__room_in_slab_or_run(PoolHeap *heap, Pool__Cache *cache, Pool__Request *request,
                                      size_t index)
{
    bool open = index < POOL__SLOT_SIZES && cache->open[index];
    if (!open && pool__room_in_run(heap, cache, request)) return true;
    for (; index < POOL__SLOT_SIZES; index += request->align / POOL__ALIGN) {
        if (!cache->open[index]) continue;
        request->block.start = pool__take_slot(&cache->open[index]);
        request->block.bytes = (index + 1) * POOL__ALIGN;
        pool__count_out(heap, 1, request->block.bytes);
        return true;
    }
    return false;
}

/* Without caches, a small block is a slot, and any other a run. */
static bool pool__room_without_cache(PoolHeap *heap, Pool__Cache *cache, Pool__Request *request)
{
    if (!pool__suits_a_slot(heap, request)) return pool__room_in_run(heap, cache, request);
    size_t index = pool__round_up(request->bytes, request->align) / POOL__ALIGN - 1;
    if (index < POOL__SLOT_SIZES && !cache->open[index]) pool__add_slab(heap, cache, index);
    return pool__room_in_slab_or_run(heap, cache, request, index);
}

/* With caches, a block comes from its class's stack. An empty stack is refilled from an open slab,
   from holes if the heap is riddled with them, or else from a new slab or a free run. */
static bool pool__room_in_cache(PoolHeap *heap, Pool__Cache *cache, Pool__Request *request)
{
    size_t bytes = pool__round_up(request->bytes, request->align);
    if (!pool__suits_a_slot(heap, request) || bytes > POOL__MAX_CACHED)
        return pool__room_in_run(heap, cache, request);
    size_t size_class = pool__class(bytes);
    Pool__Stack *stack = pool__stack(heap, cache, size_class);
    if (!stack) return pool__room_without_cache(heap, cache, request);

    size_t index = stack->size < 1024 ? stack->size / POOL__ALIGN - 1 : SIZE_MAX;
    Pool__Slab **open = index < POOL__SLOT_SIZES ? &cache->open[index] : NULL;
    if (pool__empty(stack) && !(open && *open)) pool__refill_from_holes(heap, stack);
    if (pool__empty(stack) && open && !*open) pool__add_slab(heap, cache, index);
    if (pool__empty(stack) && open) pool__refill(heap, stack, open);
    else if (pool__empty(stack)) pool__refill_runs(heap, stack);
    request->bytes = request->block.bytes = stack->size;
    if (!pool__empty(stack)) {
        request->block.start = pool__pop(stack, size_class);
        return true;
    }

    /* A run that has the class's size gets a mark, so that its free goes to the cache. */
    if (!pool__room_in_slab_or_run(heap, cache, request, index)) return false;
    const Pool__Area *area = (Pool__Area *)pool__map_find(&heap->map, request->block.start);
    uint8_t *mark = open ? NULL : pool__mark(heap, area, request->block.start);
    if (mark) pool__set_mark(mark, size_class);
    return true;
}

/* Makes a block of `size` bytes, but does not hand it out yet. */
static bool pool__new_block(PoolHeap *heap, Pool__Cache *cache, size_t size, Pool__Request *request)
{
    Pool__Block *block = &request->block;
    size_t front = pool__front(heap, request->align);
    bool found;
    POOL_ASSERT(cache);
    request->bytes = pool__max(front + size + pool__rear(heap), 1);
    if (pool__has_caches(heap)) found = pool__room_in_cache(heap, cache, request);
    else if (heap->mode != POOL__PASSTHROUGH)
        found = pool__room_without_cache(heap, cache, request);
    else found = pool__pass_alloc(heap, request->bytes, request->align, block);
    if (!found) return false;
    pool__use_headroom(heap, block->bytes);
    block->item = block->start + front;
    pool__set_size(heap, block, size);
    return true;
}

/* A large block that another thread is resizing, with the lock released, has this on its second
   page. Until that is done, it counts as dead. */
static bool pool__is_moving(const Pool__Area *area, size_t page)
{
    return pool__number(area, page) > 1 && pool__number(area, page + 1) != 0;
}

/* Says what any pointer is, by the map, the mark, and then the tags. It never reads through one
   that is not a block's. */
static Pool__Verdict pool__find_block(const PoolHeap *heap, const void *ptr, Pool__Place *place)
{
    Pool__Block *block = &place->block;
    memset(place, 0, sizeof *place);
    if (heap->mode == POOL__PASSTHROUGH) {
        if (!pool__pass_find(heap, ptr, block)) return POOL__FOREIGN;
    } else {
        Pool__Area *area = place->run.area = (Pool__Area *)pool__map_find(&heap->map, ptr);
        if (!area) {
            place->mapping = pool__find_mapping(heap, ptr, block);
            return place->mapping ? POOL__LIVE : POOL__FOREIGN;
        }
        uint8_t *mark = pool__mark(heap, area, ptr);
        size_t size_class = mark ? pool__get_mark(mark) : (size_t)POOL__UNMARKED;
        size_t page =
            pool__page_of(area, (const char *)ptr - POOL__DEBUGGING(heap->env.watch.debug));
        if (size_class == POOL__CACHED) return POOL__DEAD;
        if (size_class == POOL__INSIDE) return POOL__INTERIOR;
        if (size_class != POOL__UNMARKED) {
            place->mark = mark;
            block->start = (char *)(uintptr_t)ptr;
            block->bytes = pool__class_size(size_class);
        } else if ((place->slab = pool__slab_at(area, page)) != NULL) {
            size_t slot = pool__slot_of(place->slab, ptr);
            if (!place->slab->slot_count) return POOL__DEAD_OR_INTERIOR;
            if (slot >= place->slab->slot_count) return POOL__INTERIOR;
            if (pool__bit(place->slab->vacant, slot)) return POOL__DEAD;
            block->start = (char *)(uintptr_t)ptr;
            block->bytes = place->slab->size;
        } else if (pool__kind(area, page) == POOL__BLOCK) {
            if (pool__is_moving(area, page)) return POOL__DEAD;
            place->run = pool__run(area, page, pool__number(area, page));
            block->start = pool__page_start(area, page);
            block->bytes = place->run.pages * POOL__PAGE;
        } else {
            if (page < area->touched) block->start = pool__page_start(area, page); /* a record? */
            return pool__kind(area, page) == POOL__FREE ? POOL__DEAD : POOL__DEAD_OR_INTERIOR;
        }
    }
    pool__find_item_and_size(heap, block);
    return block->item && block->item != ptr ? POOL__INTERIOR : POOL__LIVE;
}

/* Finds a block that is to be freed or resized, or logs why it cannot be. */
static bool pool__accept(const PoolHeap *heap, const char *call, const void *ptr,
                         Pool__Place *place, Pool__Site site)
{
    Pool__Verdict verdict = pool__find_block(heap, ptr, place);
    if (verdict == POOL__LIVE)
        return pool__inspect_live(&heap->env, place->block.start, place->block.bytes);
    if (heap->mode == POOL__PASSTHROUGH)
        return pool__log(&heap->env.reporter, site,
                         "%s of 0x%llx, a dead, interior or foreign pointer", call,
                         POOL__ADDRESS(ptr));
    if (verdict == POOL__FOREIGN) verdict = pool__near_mapping(heap, ptr);
    return pool__refuse(&heap->env, call, ptr, verdict, place->block.start, site);
}

static void pool__free_block(PoolHeap *heap, Pool__Cache *cache, const Pool__Place *place,
                             Pool__Site site)
{
    Pool__Block block = place->block;
    POOL_ASSERT(block.start);
    pool__take_back(&heap->env, block.start, block.bytes, site);
    heap->headroom += block.bytes;

    /* A marked block goes to the cache. A full stack spills half, so that it is some time before
       it is full or empty again. */
    if (place->mark) {
        Pool__Stack *stack = pool__stack(heap, cache, pool__get_mark(place->mark));
        if (stack && stack->top == stack->limit)
            pool__spill(heap, stack, (size_t)(stack->limit - stack->bottom) / 2);
        Pool__Entry entry = {block.start, place->mark};
        if (!stack || !pool__push(stack, entry.block, entry.mark))
            pool__return(heap, &entry, 1, block.bytes);
        return;
    }

    heap->count--;
    heap->used -= block.bytes;
    if (place->slab)
        pool__free_slots(heap, place->slab,
                         (uint64_t)1 << pool__slot_of(place->slab, block.start) % 64);
    else if (place->run.area) pool__free_run(heap, place->run);
    else pool__pass_free(heap, &block);
}

/* Whether a request can be tried. Raises *align to the default. */
static bool pool__sensible(const PoolHeap *heap, size_t size, size_t *align, Pool__Site site)
{
    if (*align & (*align - 1))
        return pool__log(&heap->env.reporter, site, "alignment %llu is no power of two",
                         POOL__NUMBER(*align));
    *align = pool__max(*align, POOL__ALIGN);
    return size <= POOL__MAX_SIZE && *align <= POOL__MAX_SIZE / 4;
}

/* Sets up a zeroed heap, or one with a new desc, by what the desc has put in it. */
static void pool__choose_mode(PoolHeap *heap, bool passthrough)
{
    const Pool__Lock *lock = &heap->lock;
    bool seen = heap->env.watch.debug || heap->env.watch.trace;
    bool locked = lock->hook || lock->shared;
    if (passthrough) heap->mode = POOL__PASSTHROUGH;
    else if (heap->buffer && !seen && !locked && !POOL__ASAN) heap->mode = POOL__PLAIN_BUFFER;
    else if (heap->buffer || seen) heap->mode = POOL__NO_CACHE;
    else heap->mode = lock->shared && !lock->hook ? POOL__THREAD_CACHES : POOL__ONE_CACHE;

    pool__use_pages_from(&heap->env, passthrough ? 0 : 1);
    if (pool__has_caches(heap) && heap->env.pages_from && !heap->mappings.least)
        heap->mappings.least = POOL__LEAST_MAPPING;

    /* Under AddressSanitizer each call has poison to lay or lift, so none is inline. */
    if (heap->mode == POOL__THREAD_CACHES && !POOL__ASAN)
        heap->threads.id_offset = pool__find_id_offset();
    bool alone = heap->mode == POOL__ONE_CACHE && !locked && !POOL__ASAN;
    heap->inline_size = alone ? (size_t)POOL__MAX_CACHED : 0;
    if (!alone) heap->window.count = 0;
    pool__set_window(heap, NULL);
}

/* Takes the lock. A zeroed heap is set up here, by the first call that could need it. */
static void pool__enter(PoolHeap *heap)
{
    if (!heap->env.reporter.kind[0]) {
        pool__set_reporter(&heap->env.reporter, "heap", NULL, NULL, NULL);
        pool__choose_mode(heap, false);
    }
    pool__lock(heap, true);
}

/* A new block that has been handed out, or NULL. For a very large one, a mapping comes first. */
static void *pool__take_block(PoolHeap *heap, size_t size, Pool__Request *request, Pool__Site site)
{
    if (heap->mappings.least && size >= heap->mappings.least) {
        void *item = pool__map_block(heap, size + request->slack, request->align);
        request->block.bytes = request->fresh = item ? size : 0;
        if (item) return item;
    }
    if (!pool__new_block(heap, pool__sit_down(heap), size, request)) return NULL;
    pool__hand_out(&heap->env, &request->block, 0, request->align, site, pool__call_stack(heap));
    return request->block.item;
}

/* The whole way to a block, for any heap. This takes the lock, and zeroes with it released. Like a
   free or resize, it leaves errno alone, though the system may have said no on the way. */
POOL__NEVER_INLINE static void *pool__alloc_any(PoolHeap *heap, size_t size, size_t align,
                                                bool zeroed, Pool__Site site)
{
    Pool__Request request = {0, align, 0, {NULL, NULL, 0, 0}, 0};
    void *item = NULL;
    int error = errno;
    pool__enter(heap);
    if (pool__sensible(heap, size, &request.align, site))
        item = pool__take_block(heap, size, &request, site);
    pool__leave(heap);
    if (item && zeroed) memset(item, 0, pool__min(size, request.block.bytes - request.fresh));
    errno = error;
    return item;
}

/* The whole way back. This takes the lock, and unmaps with it released. */
POOL__NEVER_INLINE static bool pool__free_any(PoolHeap *heap, void *ptr, const char *file, int line)
{
    Pool__Site site = pool__site(file, line);
    Pool__Place place;
    int error = errno;
    pool__enter(heap);
    bool accepted = pool__accept(heap, "free", ptr, &place, site);
    if (accepted && place.mapping) {
        pool__retire_mapping(heap, &place.block);
    } else if (accepted) {
        pool__trace(&heap->env, 'f', ptr, place.block.size, 0, site);
        pool__free_block(heap, pool__sit_down(heap), &place, site);
    }
    pool__leave(heap);
    if (accepted && place.mapping) pool__unmap(&place.block);
    errno = error;
    return accepted;
}

/* ---- The heap: short cuts -------------------------------------------------------------------- */

/* Three common cases are left out of the inline paths, and still need not take the whole way, or
   the lock. On most systems a shared heap needs a call to learn which thread this is. A block
   outside the window needs the map. A heap in a buffer has no caches, and goes to its slabs. */

POOL__NEVER_INLINE POOL_API void *pool__heap_alloc(PoolHeap *heap, size_t size, size_t align,
                                                   const char *file, int line)
{
    Pool__Site site = pool__site(file, line);
    if (POOL__RARELY(size > POOL__MAX_CACHED || align > POOL__SLAB_HEAD || align & (align - 1)))
        return pool__alloc_any(heap, size, align, false, site);
    size_t bytes = pool__round_up(pool__max(size, 1), pool__max(align, POOL__ALIGN));
    if (heap->mode == POOL__THREAD_CACHES) {
        Pool__Cache *cache = pool__own_cache(heap);
        size_t size_class = pool__class(bytes);
        if (POOL__RARELY(!cache || pool__empty(&cache->stacks[size_class])))
            return pool__alloc_any(heap, size, align, false, site);
        char *block = pool__pop(&cache->stacks[size_class], size_class);
        POOL__UNPOISON(block, size);
        return block;
    }
    size_t index = bytes / POOL__ALIGN - 1;
    if (POOL__RARELY(heap->mode != POOL__PLAIN_BUFFER || index >= POOL__SLOT_SIZES ||
                     !heap->cache.open[index]))
        return pool__alloc_any(heap, size, align, false, site);
    pool__count_out(heap, 1, (index + 1) * POOL__ALIGN);
    return pool__take_slot(&heap->cache.open[index]);
}

/* The slab in which a pointer is a live slot, in a heap whose one area is a buffer; or NULL. */
static inline Pool__Slab *pool__slab_in_buffer(const PoolHeap *heap, const void *ptr, size_t *slot)
{
    Pool__Slab *slab = pool__slab_at(heap->areas, pool__page_of(heap->areas, ptr));
    if (POOL__RARELY(!slab)) return NULL;
    *slot = pool__slot_of(slab, ptr);
    return POOL__RARELY(*slot >= slab->slot_count || pool__bit(slab->vacant, *slot)) ? NULL : slab;
}

POOL__NEVER_INLINE static bool pool__free_in_buffer(PoolHeap *heap, void *ptr, const char *file,
                                                    int line)
{
    size_t slot;
    Pool__Slab *slab = pool__slab_in_buffer(heap, ptr, &slot);
    if (POOL__RARELY(!slab)) return pool__free_any(heap, ptr, file, line);
    heap->count--;
    heap->used -= slab->size;
    pool__free_slots(heap, slab, (uint64_t)1 << slot % 64);
    return true;
}

/* Pushes a block if it has a mark that says it is live, and its stack has room. Returns that stack,
   or NULL. */
static inline Pool__Stack *pool__push_marked(Pool__Cache *cache, void *ptr, uint8_t *mark)
{
    if (POOL__RARELY(!cache || !mark)) return NULL;
    Pool__Stack *stack = &cache->stacks[pool__get_mark(mark)];
    if (POOL__RARELY(!pool__push(stack, ptr, mark))) return NULL;
    if (POOL__ASAN) POOL__POISON(ptr, stack->size);
    return stack;
}

/* The mark of any pointer in a heap with caches, or NULL. This needs no lock. */
POOL__FORCED static inline uint8_t *pool__quick_mark(const PoolHeap *heap, const void *ptr)
{
    uint8_t *mark = pool__region_mark(heap, ptr);
    if (mark) return mark;
    if (heap->mode == POOL__THREAD_CACHES) return pool__mapped_mark(heap, ptr);
    const Pool__Area *area = (const Pool__Area *)pool__map_find(&heap->map, ptr);
    return POOL__RARELY(!area) ? NULL : pool__area_mark(area, ptr);
}

POOL__NEVER_INLINE POOL_API bool pool__heap_free(PoolHeap *heap, void *ptr, const char *file,
                                                 int line)
{
    if (!ptr) return true;
    if (heap->mode == POOL__PLAIN_BUFFER) return pool__free_in_buffer(heap, ptr, file, line);
    if (heap->mode == POOL__THREAD_CACHES) {
        if (pool__push_marked(pool__own_cache(heap), ptr, pool__quick_mark(heap, ptr))) return true;
    } else if (heap->inline_size) {
        const Pool__Stack *stack =
            pool__push_marked(&heap->cache, ptr, pool__quick_mark(heap, ptr));
        if (stack) return heap->headroom += stack->size, true;
    }
    return pool__free_any(heap, ptr, file, line);
}

/* The size of a live slot or block from a cache, if that can be told at a glance; or else 0. */
POOL__FORCED static inline size_t pool__quick_size(const PoolHeap *heap, const void *ptr)
{
    if (heap->mode == POOL__PLAIN_BUFFER) {
        size_t slot;
        const Pool__Slab *slab = pool__slab_in_buffer(heap, ptr, &slot);
        return slab ? slab->size : 0u;
    }
    if (POOL__ASAN || !(heap->inline_size || heap->mode == POOL__THREAD_CACHES)) return 0;
    const uint8_t *mark = pool__quick_mark(heap, ptr);
    size_t size_class = mark ? pool__get_mark(mark) : 0;
    return size_class >= POOL__FIRST_CLASS ? pool__class_size(size_class) : 0;
}

/* ---- The heap: resizing, and the other calls on a block -------------------------------------- */

/* Whether `bytes` fit a slot or size class, without wasting most of it. */
static bool pool__suits(size_t room, size_t bytes)
{
    return bytes <= room && 2 * bytes + POOL__ALIGN > room;
}

/* Whether a run that shrinks should move. What it gave up might be too short for another block of
   its old size, and what it kept would pin the area. It moves once for each halving at most. */
static bool pool__better_moved(const PoolHeap *heap, const Pool__Place *place, size_t size)
{
    size_t pages = pool__pages_for(pool__max(size, 1)), had = place->run.pages;
    return !heap->buffer && had > 32 && 2 * pages <= place->run.area->span.count &&
           POOL__HIGHEST_BIT((uint64_t)pages) < POOL__HIGHEST_BIT((uint64_t)had);
}

/* A run can give up its end, or extend into the free run that follows. */
static bool pool__resize_in_place(PoolHeap *heap, Pool__Place *place, size_t size)
{
    Pool__Block *block = &place->block;
    Pool__Run run = place->run;
    size_t bytes = pool__max((size_t)(block->item - block->start) + size + pool__rear(heap), 1);
    size_t pages = pool__pages_for(bytes), end = run.first + run.pages;
    if (!run.pages) return run.area && pool__suits(block->bytes, bytes);

    if (pages > run.pages) {
        if (pool__kind(run.area, end) != POOL__FREE) return false;
        Pool__Run next = pool__run(run.area, end, pool__number(run.area, end));
        if (next.pages < pages - run.pages) return false;
        pool__claim(heap, next, 0, pages - run.pages);
    } else if (pages < run.pages) {
        Pool__Run tail = pool__run(run.area, run.first + pages, run.pages - pages);
        char *start = pool__page_start(run.area, tail.first);
        if (POOL__DEBUGGING(heap->env.watch.debug)) pool__fill_dead(start, tail.pages * POOL__PAGE);
        POOL__POISON(start, tail.pages * POOL__PAGE);
        pool__free_run(heap, tail);
    }
    pool__set_tag(run.area, run.first, POOL__BLOCK, pages);
    heap->used -= block->bytes;
    heap->headroom += block->bytes;
    block->bytes = pages * POOL__PAGE;
    pool__count_out(heap, 0, block->bytes);
    pool__use_headroom(heap, block->bytes);
    return true;
}

/* Copies what a block keeps when it moves. A large run is copied with the lock released, unless
   something must see the resize as one step. False if a reset took the block meanwhile. */
static bool pool__copy_block(PoolHeap *heap, const Pool__Place *place, void *to, size_t kept)
{
    Pool__Run run = place->run;
    bool long_work = run.pages > 1 && pool__is_moving(run.area, run.first) && kept >= POOL__GRANULE;
    POOL__UNPOISON(place->block.item, kept);
    if (long_work) pool__leave(heap);
    memcpy(to, place->block.item, kept);
    if (long_work) pool__lock(heap, true);
    return !long_work || ((Pool__Area *)pool__map_find(&heap->map, place->block.item) == run.area &&
                          pool__is_moving(run.area, run.first));
}

/* Moves a block to a new one, and returns that. NULL, with nothing changed, if there is no room. */
static void *pool__move_block(PoolHeap *heap, const Pool__Place *place, size_t size, size_t align,
                              Pool__Site site)
{
    const Pool__Block *old = &place->block;
    Pool__Request request = {0, align, size > old->size ? size / 4 : 0, {NULL, NULL, 0, 0}, 0};
    Pool__Run run = place->run;
    size_t capacity = heap->capacity;
    bool one_step = heap->env.watch.debug || heap->env.watch.trace;
    bool marked = run.pages > 1 && !one_step;
    void *moved = NULL;

    /* A trace is told of the old block's end before the new one's start. */
    if (marked) pool__set_tag(run.area, run.first + 1, POOL__NONE, 1);
    if (!one_step) {
        moved = pool__take_block(heap, size, &request, site);
    } else if (pool__new_block(heap, &heap->cache, size, &request)) {
        pool__trace(&heap->env, 'f', old->item, old->size, 0, site);
        pool__hand_out(&heap->env, &request.block, 0, align, site, pool__call_stack(heap));
        moved = request.block.item;
    }
    if (moved && !pool__copy_block(heap, place, moved, pool__min(size, old->size))) return NULL;
    if (marked) pool__set_tag(run.area, run.first + 1, POOL__NONE, 0);
    if (!moved) return NULL;
    pool__free_block(heap, pool__sit_down(heap), place, site);

    /* If the heap grew for this, the area that was outgrown goes. So a growing array is not
       resident twice, and next time it starts where it has room. */
    if (marked && heap->env.pages_from && heap->capacity > capacity && size > old->size)
        pool__drop_if_empty(heap, run.area);
    return moved;
}

/* Stays if that works, or else moves. A shrink never fails. */
static void *pool__resize_block(PoolHeap *heap, Pool__Place *place, size_t size, size_t align,
                                Pool__Site site)
{
    Pool__Block *block = &place->block;
    size_t old_size = block->size;
    bool aligned = !((uintptr_t)block->item & (align - 1));
    POOL_ASSERT(block->start && block->item);
    if (!aligned || (size < old_size && pool__better_moved(heap, place, size)) ||
        !pool__resize_in_place(heap, place, size)) {
        void *moved = pool__move_block(heap, place, size, align, site);
        if (moved || !aligned || size > old_size) return moved;
        pool__resize_in_place(heap, place, size);
    }
    pool__trace(&heap->env, 'f', block->item, old_size, 0, site);
    pool__set_size(heap, block, size);
    pool__hand_out(&heap->env, block, pool__min(size, old_size), align, site,
                   pool__call_stack(heap));
    return block->item;
}

/* A mapping is remapped if it can be, and otherwise copied. Its old address may be another thread's
   as soon as it has moved, so it leaves the table first. It grows by a quarter at least. */
static void *pool__resize_mapping(PoolHeap *heap, Pool__Block old, size_t size, size_t align,
                                  Pool__Site site)
{
    bool fits = size <= old.size && !((uintptr_t)old.item & (align - 1));
    size_t ample = size > old.size ? pool__max(size, old.size + old.size / 4) : size;
    Pool__Request request = {0, align, ample - size, {NULL, NULL, 0, 0}, 0};
    Pool__Block block = {NULL, NULL, pool__round_up(ample, pool__page_size()), 0};
    if (fits && size >= old.size - old.size / 4) {
        block = old;
    } else {
        pool__forget_mapping(heap, &old);
        heap->mappings.table.count++; /* so that the table keeps room for it */
        pool__make_way(heap, ample);
        pool__leave(heap);
        POOL__UNPOISON(old.start, old.bytes);
        if (size >= POOL__LEAST_MAPPING / 2 && align <= pool__page_size() && old.item == old.start)
            block.item = block.start = (char *)pool__remap(old.start, old.bytes, block.bytes);
        block.size = block.bytes;
        pool__lock(heap, true);

        void *moved = block.item ? NULL : pool__take_block(heap, size, &request, site);
        heap->mappings.table.count--;
        if (moved) {
            pool__leave(heap);
            memcpy(moved, old.item, pool__min(size, old.size));
            pool__unmap(&old);
            pool__lock(heap, true);
            return moved;
        }
        pool__note_mapping(heap, block.item ? &block : &old);
        if (!block.item) return fits ? old.item : NULL;
    }
    size_t same = pool__min(size, block.size - block.size / 4 - 8) / 8 * 8;
    POOL__UNPOISON(block.item + same, size - same);
    POOL__POISON(block.item + size, block.size - size);
    return block.item;
}

POOL__NEVER_INLINE static void *pool__resize_any(PoolHeap *heap, void *ptr, size_t size,
                                                 size_t align, Pool__Site site)
{
    Pool__Place place;
    void *result = NULL;
    int error = errno;
    pool__enter(heap);
    if (pool__accept(heap, "realloc", ptr, &place, site) &&
        pool__sensible(heap, size, &align, site))
        result = place.mapping ? pool__resize_mapping(heap, place.block, size, align, site)
                               : pool__resize_block(heap, &place, size, align, site);
    pool__leave(heap);
    errno = error;
    return result;
}

/* The common case, a small block, is made from the quick paths. */
POOL_API void *pool_heap_realloc_at(PoolHeap *heap, void *ptr, size_t size, size_t align,
                                    const char *file, int line)
{
    if (!ptr) return pool_heap_alloc_at(heap, size, align, file, line);
    size_t room = pool__plain(align) ? pool__quick_size(heap, ptr) : 0;
    if (!room) return pool__resize_any(heap, ptr, size, align, pool__site(file, line));
    if (pool__suits(room, size)) return ptr;
    void *moved = pool_heap_alloc_at(heap, size, 0, file, line);
    if (!moved) return size < room ? ptr : NULL;
    memcpy(moved, ptr, pool__min(size, room));
    pool_heap_free_at(heap, ptr, file, line);
    return moved;
}

POOL_API void *(pool_heap_realloc)(PoolHeap *heap, void *ptr, size_t size, size_t align)
{
    return pool_heap_realloc_at(heap, ptr, size, align, NULL, 0);
}

POOL_API void *pool_heap_calloc_at(PoolHeap *heap, size_t count, size_t size, size_t align,
                                   const char *file, int line)
{
    size_t bytes = size && count > SIZE_MAX / size ? SIZE_MAX : count * size;
    if (bytes > POOL__MAX_CACHED)
        return pool__alloc_any(heap, bytes, align, true, pool__site(file, line));
    void *block = pool_heap_alloc_at(heap, bytes, align, file, line);
    return block ? memset(block, 0, bytes) : NULL;
}

POOL_API void *(pool_heap_calloc)(PoolHeap *heap, size_t count, size_t size, size_t align)
{
    return pool_heap_calloc_at(heap, count, size, align, NULL, 0);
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
    size_t size = pool__quick_size(heap, ptr);
    if (size) return size;
    pool__lock(heap, true);
    size = pool__find_block(heap, ptr, &place) == POOL__LIVE ? place.block.size : 0;
    POOL__UNPOISON(ptr, size); /* until now, only what was asked for could be touched */
    pool__lock(heap, false);
    return size;
}

/* ---- The heap: walks, checks and statistics -------------------------------------------------- */

/* A walk over every block that has left the slabs and runs. It follows nothing that it has not
   checked, and goes on past what is damaged. */
typedef struct Pool__Walk {
    const PoolHeap *heap;
    void (*visit)(struct Pool__Walk *walk, Pool__Block block); /* for each live one */
    void *user;
    bool checking, sound; /* whether to check the free runs too, and log what is damaged */
    size_t bytes, marked; /* of all the blocks, cached ones too; and how many have a mark */
} Pool__Walk;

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
    if (!previous) return heap->zones[run.area->zone].bins[pool__bin(run.pages)] == link;
    return pool__is_link(heap, previous) && previous->next == link;
}

static void pool__walk_block(Pool__Walk *walk, const Pool__Area *area, char *start, size_t bytes)
{
    Pool__Block block = {start, NULL, bytes, 0};
    const uint8_t *mark = area ? pool__mark(walk->heap, area, start) : NULL;
    size_t value = mark ? pool__get_mark(mark) : (size_t)POOL__UNMARKED;
    walk->bytes += bytes;
    walk->marked += value == POOL__CACHED || (value >= POOL__FIRST_CLASS && value < POOL__CLASSES &&
                                              pool__class_size(value) == bytes);
    if (value != POOL__CACHED) walk->visit(walk, block);
}

/* Each of these is false if the run is damaged. */
static bool pool__walk_mixed(Pool__Walk *walk, Pool__Run run, uint64_t count)
{
    char *start = pool__page_start(run.area, run.first);
    const uint8_t *marks = pool__mark(walk->heap, run.area, start);
    size_t length =
        run.area->zone == POOL__SMALL && marks ? run.pages * POOL__PAGE / POOL__ALIGN : 0;
    for (size_t at = 0, end; at < length; at = end) {
        end = at + 1;
        if (marks[at] == POOL__UNMARKED) continue;
        for (; end < length && marks[end] == POOL__INSIDE; end++) walk->marked++;
        pool__walk_block(walk, run.area, start + at * POOL__ALIGN, (end - at) * POOL__ALIGN);
        count--;
    }
    return count == 0;
}

static bool pool__walk_run(Pool__Walk *walk, Pool__Run run)
{
    char *start = pool__page_start(run.area, run.first);
    const Pool__Slab *slab = (const Pool__Slab *)(void *)start;
    switch (pool__kind(run.area, run.first)) {
    case POOL__BLOCK: pool__walk_block(walk, run.area, start, run.pages * POOL__PAGE); return true;
    case POOL__FREE:
        if (!walk->checking) return true;
        if (!pool__link_sound(walk->heap, run)) return false;
        walk->sound &= pool__inspect_run(&walk->heap->env, run);
        return true;
    case POOL__SLAB:
        if (!slab->slot_count) return pool__walk_mixed(walk, run, slab->all);
        if (!slab->size || slab->pages != run.pages ||
            slab->slot_count != (run.pages * POOL__PAGE - POOL__SLAB_HEAD) / slab->size ||
            slab->all != pool__low_bits(slab->slot_count) || slab->vacant & ~slab->all)
            return false;
        for (uint64_t out = slab->all & ~slab->vacant; out; out &= out - 1) {
            size_t offset = POOL__SLAB_HEAD + POOL__LOWEST_BIT(out) * (size_t)slab->size;
            pool__walk_block(walk, run.area, start + offset, slab->size);
        }
        return true;
    default: return false;
    }
}

static Pool__Walk pool__walk_heap(const PoolHeap *heap, void (*visit)(Pool__Walk *, Pool__Block),
                                  void *user, bool checking)
{
    Pool__Walk walk = {heap, visit, user, checking, true, 0, 0};
    for (Pool__Area *area = heap->areas; area; area = area->next) {
        for (size_t page = 0; page < area->span.count;) {
            Pool__Run run = pool__run_at(area, page);
            if (!run.pages || run.pages > area->span.count - page) break; /* walk.bytes will tell */
            if (!pool__walk_run(&walk, run) && checking)
                walk.sound = pool__log(&heap->env.reporter, pool__nowhere,
                                       "damaged bookkeeping in the %llu bytes at 0x%llx",
                                       POOL__NUMBER(run.pages * POOL__PAGE),
                                       POOL__ADDRESS(pool__page_start(area, page)));
            page += run.pages;
        }
    }
    for (size_t i = 0; heap->mode == POOL__PASSTHROUGH && i < heap->map.size; i++) {
        Pool__Block block;
        if (pool__pass_find(heap, (const void *)heap->map.cells[i].key, &block))
            pool__walk_block(&walk, NULL, block.start, block.bytes);
    }
    for (size_t i = 0; i < heap->mappings.table.size; i++) {
        Pool__Block block;
        if (pool__find_mapping(heap, (const void *)heap->mappings.table.cells[i].key, &block))
            pool__walk_block(&walk, NULL, block.item, block.size);
    }
    return walk;
}

static void pool__visit_guards(Pool__Walk *walk, Pool__Block block)
{
    walk->sound &= pool__inspect_live(&walk->heap->env, block.start, block.bytes);
}

static bool pool__check_heap(const PoolHeap *heap)
{
    Pool__Walk walk = pool__walk_heap(heap, pool__visit_guards, NULL, true);
    size_t marked = 0;
    if (!walk.sound) return false;
    if (walk.bytes != heap->used)
        return pool__log(&heap->env.reporter, pool__nowhere,
                         "damaged bookkeeping: %llu bytes live, not %llu", POOL__NUMBER(walk.bytes),
                         POOL__NUMBER(heap->used));
    for (const Pool__Area *area = heap->areas; area; area = area->next)
        for (size_t i = 0; i < (size_t)area->marks * 16; i++)
            marked += ((const uint8_t *)area)[POOL__MARKS_AT + i] != POOL__UNMARKED;
    for (size_t i = 0; i < heap->region.marks; i++)
        marked += *(const uint8_t *)(heap->region.start + POOL__REGION + i) != POOL__UNMARKED;
    return marked == walk.marked || pool__log(&heap->env.reporter, pool__nowhere,
                                              "damaged bookkeeping: %llu blocks marked, not %llu",
                                              POOL__NUMBER(marked), POOL__NUMBER(walk.marked));
}

POOL_API bool pool_heap_check(PoolHeap *heap)
{
    pool__lock(heap, true);
    bool sound = pool__check_heap(heap);
    pool__lock(heap, false);
    return sound;
}

/* Tells what is known of a live block, and returns its record. */
static Pool__Record pool__describe(const PoolHeap *heap, Pool__Block block, PoolBlock *told)
{
    Pool__Record record = pool__no_record;
    if (POOL__DEBUGGING(heap->env.watch.debug)) pool__read_record(block.start, &record);
    pool__find_item_and_size(heap, &block);
    told->ptr = block.item ? block.item : block.start + pool__front(heap, POOL__ALIGN);
    told->size = block.size;
    told->serial = record.serial;
    told->file = pool__file(&heap->env.watch.files, record.file);
    told->line = record.line;
    told->stack = record.stack ? record.stack->addresses : NULL;
    told->depth = record.stack ? record.stack->depth : 0;
    return record;
}

typedef struct Pool__Listener {
    PoolWalkFn *fn;
    void *user;
} Pool__Listener;

static void pool__visit_listener(Pool__Walk *walk, Pool__Block block)
{
    const Pool__Listener *listener = (const Pool__Listener *)walk->user;
    PoolBlock told;
    pool__describe(walk->heap, block, &told);
    POOL__UNPOISON(told.ptr, told.size); /* as in pool_heap_usable_size */
    listener->fn(listener->user, &told);
}

POOL_API void pool_heap_walk(PoolHeap *heap, PoolWalkFn *fn, void *user)
{
    Pool__Listener listener = {fn, user};
    pool__lock(heap, true);
    pool__walk_heap(heap, pool__visit_listener, &listener, false);
    pool__lock(heap, false);
}

/* The length of the free run or empty slab that starts or ends at a page, or else 0. */
static size_t pool__idle_pages(const Pool__Area *area, size_t page)
{
    const Pool__Slab *slab = pool__slab_at(area, page);
    if (slab) return slab->vacant == slab->all ? slab->pages : 0u;
    return pool__kind(area, page) == POOL__FREE ? pool__number(area, page) : 0;
}

/* The longest stretch of free bytes in a zone. Spare slabs count as free, as they are given up when
   their room is needed. */
static size_t pool__longest_stretch(const PoolHeap *heap, size_t zone)
{
    size_t longest = pool__longest_run(&heap->zones[zone]).pages;
    for (size_t index = 0; zone == POOL__SMALL && index < POOL__SLOT_SIZES; index++) {
        const Pool__Slab *slab = heap->spare[index];
        if (!slab || slab->vacant != slab->all) continue;
        const Pool__Area *area = (const Pool__Area *)pool__map_find(&heap->map, slab);
        size_t first = pool__page_of(area, slab), end = first, pages;
        while ((pages = pool__idle_pages(area, first - 1)) > 0) first -= pages;
        while ((pages = pool__idle_pages(area, end)) > 0) end += pages;
        longest = pool__max(longest, end - first);
    }
    return longest * POOL__PAGE;
}

POOL_API PoolHeapStats pool_heap_stats(const PoolHeap *heap)
{
    PoolHeapStats stats;
    size_t cached_count = 0, largest = 0, longest = 0;
    pool__lock(heap, true);

    /* Cached blocks are free. One that passes between threads meanwhile may be counted twice. */
    size_t cached_bytes = pool__all_cached_bytes(heap, &cached_count);
    stats.count = heap->count - pool__min(cached_count, heap->count);
    stats.used = heap->used - pool__min(cached_bytes, heap->used);
    stats.peak = heap->mode == POOL__ONE_CACHE ? stats.used + heap->headroom : heap->peak;
    stats.capacity = heap->mode == POOL__PASSTHROUGH ? heap->used : heap->capacity;

    /* A stretch serves only the sizes of its zone, and with caches only whole size classes. */
    for (size_t zone = 0; zone < POOL__ZONES; zone++) {
        size_t bytes = pool__longest_stretch(heap, zone);
        longest = pool__max(longest, bytes);
        if (zone == POOL__SMALL && !heap->buffer) bytes = bytes >= 16384 ? 512 : 0;
        if (zone == POOL__MEDIUM && bytes <= 1024 && !heap->env.watch.debug) bytes = 0;
        if (zone == POOL__MEDIUM) bytes = pool__min(bytes, POOL__MAX_CACHED);
        if (zone == POOL__MEDIUM && bytes && pool__has_caches(heap) &&
            pool__class_size(pool__class(bytes)) > bytes)
            bytes = pool__class_size(pool__class(bytes) - 1);
        if (zone != POOL__LARGE || bytes > POOL__MAX_CACHED) largest = pool__max(largest, bytes);
    }
    for (size_t index = 0; index < POOL__SLOT_SIZES; index++)
        if (heap->cache.open[index]) largest = pool__max(largest, (index + 1) * POOL__ALIGN);
    for (size_t size_class = 0; size_class < POOL__CLASSES; size_class++) {
        /* Rounding to pages gives two classes one size. The first serves 128 bytes less. */
        const Pool__Stack *stack = &heap->cache.stacks[size_class];
        if (stack->top == stack->bottom) continue;
        largest =
            pool__max(largest, stack->size - (pool__class(stack->size) > size_class ? 128 : 0));
    }
    pool__lock(heap, false);

    size_t overhead = pool__front(heap, POOL__ALIGN) + pool__rear(heap);
    stats.free = stats.capacity - stats.used;
    stats.largest_free = largest - pool__min(largest, overhead);
    longest = pool__max(longest, largest);
    stats.fragmentation = stats.free ? (double)(stats.free - longest) / (double)stats.free : 0;
    return stats;
}

/* ---- The heap: reports of leaks and of growth ------------------------------------------------ */

/* The origins of the live blocks that are newer than a serial number, each with its sums. */
typedef struct Pool__Tally {
    uint64_t since;
    PoolHeap *by_site; /* if set, a block with no stack counts for its site, kept in this heap */
    Pool__Origin *first;
    size_t count;
    bool incomplete; /* memory ran out for a site */
} Pool__Tally;

static void pool__list_origin(Pool__Tally *tally, Pool__Origin *origin)
{
    origin->next = tally->first;
    tally->first = origin;
    tally->count++;
}

static void pool__visit_origin(Pool__Walk *walk, Pool__Block block)
{
    Pool__Tally *tally = (Pool__Tally *)walk->user;
    PoolBlock told;
    Pool__Record record = pool__describe(walk->heap, block, &told);
    Pool__Origin *origin = record.stack;
    if (told.serial <= tally->since) return;
    if (!origin && tally->by_site) {
        Pool__Origin site = {NULL, 0, 0, 0, record.file, record.line, 0, {NULL}};
        origin = pool__keep_origin(tally->by_site, &site);
        tally->incomplete |= !origin;
    }
    if (!origin) return;
    origin->bytes += told.size;
    if (!origin->count++) pool__list_origin(tally, origin);
}

/* Takes `count` origins off a list, and returns them with the heaviest first: a merge sort. */
static Pool__Origin *pool__sort_origins(Pool__Origin **list, size_t count)
{
    Pool__Origin *sorted = *list, **end = &sorted;
    if (count == 1) {
        *list = sorted->next;
        sorted->next = NULL;
        return sorted;
    }
    Pool__Origin *left = pool__sort_origins(list, count / 2);
    Pool__Origin *right = pool__sort_origins(list, count - count / 2);
    for (; left && right; end = &(*end)->next) {
        Pool__Origin **heavier = left->bytes >= right->bytes ? &left : &right;
        *end = *heavier;
        *heavier = (*heavier)->next;
    }
    *end = left ? left : right;
    return sorted;
}

/* Writes a stack's addresses to a buffer of POOL__STACK_TEXT, or nothing for a site. */
enum { POOL__STACK_TEXT = POOL__FRAMES * 19 + 32 };
static const char *pool__stack_text(char *to, const Pool__Origin *origin)
{
    size_t length = (size_t)snprintf(to, POOL__STACK_TEXT, ", from the stack");
    for (size_t i = 0; i < origin->depth; i++)
        length += (size_t)snprintf(to + length, POOL__STACK_TEXT - length, " 0x%llx",
                                   POOL__ADDRESS(origin->addresses[i]));
    return origin->depth ? to : "";
}

static void pool__visit_leak(Pool__Walk *walk, Pool__Block block)
{
    pool__note_record((Pool__Leaks *)walk->user, &walk->heap->env, block.start);
}

static void pool__walk_blocks(const void *object, Pool__Leaks *leaks)
{
    pool__walk_heap((const PoolHeap *)object, pool__visit_leak, leaks, false);
}

/* The report that pools have too, and then a line for each call stack. */
static size_t pool__report_blocks(const PoolHeap *heap, const PoolCheckpoint *since)
{
    Pool__Tally tally = {since->owner == heap ? since->serial : 0, NULL, NULL, 0, false};
    char text[POOL__STACK_TEXT];
    size_t count = pool__report_leaks(&heap->env.reporter, pool__walk_blocks, heap, since);
    if (heap->origins.hook) pool__walk_heap(heap, pool__visit_origin, &tally, false);
    Pool__Origin *stack = tally.count ? pool__sort_origins(&tally.first, tally.count) : NULL;
    for (; stack; stack = stack->next) {
        pool__log(&heap->env.reporter, pool__nowhere, "%llu leak%s, %llu bytes%s",
                  POOL__NUMBER(stack->count), stack->count == 1 ? "" : "s",
                  POOL__NUMBER(stack->bytes), pool__stack_text(text, stack));
        stack->count = stack->bytes = 0;
    }
    return count;
}

POOL_API size_t pool_heap_report_leaks(PoolHeap *heap, PoolCheckpoint since)
{
    size_t count = 0;
    pool__enter(heap);
    if (POOL__DEBUGGING(heap->env.watch.debug)) {
        count = pool__report_blocks(heap, &since);
    } else {
        pool__log(&heap->env.reporter, pool__nowhere, "a leak report needs desc.debug");
        pool__all_cached_bytes(heap, &count);
        count = heap->count - pool__min(count, heap->count);
    }
    pool__leave(heap);
    return count;
}

/* Lists the origins that hold more than they had, with `bytes` as the difference, and remembers
   what each holds now. */
static Pool__Tally pool__find_growth(PoolHeap *heap)
{
    const Pool__Map *table = &heap->origins.table;
    Pool__Tally all = {0, heap, NULL, 0, false}, grown = all;
    pool__walk_heap(heap, pool__visit_origin, &all, false);
    for (size_t i = 0; i < table->size; i++) {
        Pool__Origin *origin = (Pool__Origin *)table->cells[i].is.words[0];
        if (!origin) continue;
        size_t had = heap->origins.remembered ? origin->had : SIZE_MAX;
        origin->had = origin->bytes;
        origin->bytes -= pool__min(had, origin->bytes);
        if (origin->bytes) pool__list_origin(&grown, origin);
        else origin->count = 0;
    }
    heap->origins.remembered = true;
    grown.incomplete = all.incomplete;
    return grown;
}

POOL_API size_t pool_heap_report_growth(PoolHeap *heap)
{
    const Pool__Reporter *reporter = &heap->env.reporter;
    Pool__Tally grown = {0, NULL, NULL, 0, false};
    char text[POOL__STACK_TEXT];
    size_t sum = 0;
    pool__enter(heap);
    if (POOL__DEBUGGING(heap->env.watch.debug)) grown = pool__find_growth(heap);
    else pool__log(reporter, pool__nowhere, "a report of growth needs desc.debug");
    if (grown.incomplete)
        pool__log(reporter, pool__nowhere, "out of memory: this report of growth lacks some sites");

    Pool__Origin *origin = grown.count ? pool__sort_origins(&grown.first, grown.count) : NULL;
    for (; origin; origin = origin->next) {
        pool__log(reporter,
                  pool__site(pool__file(&heap->env.watch.files, origin->file), origin->line),
                  "grew by %llu bytes, to %llu in %llu block%s%s", POOL__NUMBER(origin->bytes),
                  POOL__NUMBER(origin->had), POOL__NUMBER(origin->count),
                  origin->count == 1 ? "" : "s", pool__stack_text(text, origin));
        sum += origin->bytes;
        origin->count = origin->bytes = 0;
    }
    pool__leave(heap);
    return sum;
}

POOL_API PoolCheckpoint pool_heap_checkpoint(PoolHeap *heap, const char *name)
{
    pool__lock(heap, true);
    PoolCheckpoint checkpoint = pool__checkpoint(heap, heap->env.watch.serial, name);
    pool__lock(heap, false);
    return checkpoint;
}

POOL_API void pool_heap_break_on(PoolHeap *heap, uint64_t serial)
{
    pool__enter(heap);
    pool__break_on(&heap->env, serial);
    pool__leave(heap);
}

/* ---- The heap: set-up, reset and trim -------------------------------------------------------- */

static bool pool__check_heap_desc(const PoolHeapDesc *desc)
{
    Pool__Reporter reporter;
    size_t least = pool__area_bytes(1, 0) + POOL__WORD;
    const char *fault = pool__buffer_fault(desc->buffer, desc->buffer_size);
    pool__set_reporter(&reporter, "heap", desc->name, desc->log, desc->log_user);
    if (!fault && desc->buffer && desc->buffer_size < least)
        return pool__log(&reporter, pool__nowhere, "desc.buffer_size is below the least, %llu",
                         POOL__NUMBER(least));
    if (!fault && desc->buffer_size > POOL__MAX_SIZE * 2) fault = "desc.buffer_size is too large";
    if (!fault && desc->shared && !pool__can_share())
        fault =
            "desc.shared needs the operating system, which this build is without; use desc.lock";
    return !fault || pool__log(&reporter, pool__nowhere, "%s", fault);
}

/* Takes the parts of a desc that can change while blocks are live. */
static void pool__label_heap(PoolHeap *heap, const PoolHeapDesc *desc)
{
    pool__set_reporter(&heap->env.reporter, "heap", desc->name, desc->log, desc->log_user);
    heap->lock.hook = desc->lock, heap->lock.user = desc->lock_user;
    heap->lock.shared = desc->shared;
    heap->origins.hook = desc->stack, heap->origins.user = desc->stack_user;
    pool__choose_mode(heap, desc->passthrough);
}

POOL_API bool pool_heap_init(PoolHeap *heap, const PoolHeapDesc *desc)
{
    PoolHeapDesc zero;
    memset(&zero, 0, sizeof zero);
    memset(heap, 0, sizeof *heap);
    if (!desc) desc = &zero;
    if (!pool__check_heap_desc(desc)) return false;
    heap->env.watch.debug = POOL__DEBUGGING(desc->debug);
    heap->env.alloc = desc->alloc, heap->env.alloc_user = desc->alloc_user;
    heap->env.watch.trace = desc->trace, heap->env.watch.trace_user = desc->trace_user;
    heap->buffer = desc->buffer, heap->buffer_size = desc->buffer_size;
    if (pool__can_share() && (desc->shared || heap->env.watch.debug))
        heap->lock.made = pool__mutex_make(heap->lock.mutex, true);
    if (desc->shared && !heap->lock.made) {
        memset(heap, 0, sizeof *heap);
        return false;
    }
    pool__label_heap(heap, desc);
    if (!desc->buffer || desc->passthrough) return true;

    /* A word goes to alignment, so that any address gives the same number of pages. */
    POOL__UNPOISON(desc->buffer, desc->buffer_size);
    heap->areas = (Pool__Area *)(void *)pool__align_up(desc->buffer, POOL__WORD);
    memset(heap->areas, 0, sizeof *heap->areas);
    heap->map.lone = &heap->areas->span;
    heap->map.lone->bytes =
        pool__area_bytes(pool__area_pages(desc->buffer_size - POOL__WORD, 0), 0);
    pool__format_area(heap, heap->areas, POOL__SMALL, false);
    return true;
}

/* The first field that live blocks depend on, and that a desc would change; or NULL. */
static const char *pool__changed_field(const PoolHeap *heap, const PoolHeapDesc *desc)
{
    const Pool__Env *env = &heap->env;
    if (desc->buffer != heap->buffer || desc->buffer_size != heap->buffer_size) return "buffer";
    if (POOL__DEBUGGING(desc->debug) != env->watch.debug) return "debug";
    if (desc->alloc != env->alloc || desc->alloc_user != env->alloc_user) return "alloc";
    if (desc->trace != env->watch.trace || desc->trace_user != env->watch.trace_user)
        return "trace";
    if (desc->passthrough != (heap->mode == POOL__PASSTHROUGH)) return "passthrough";
    bool own_lock = heap->lock.shared && !heap->lock.hook;
    return (desc->shared && !desc->lock) != own_lock ? "shared" : NULL;
}

/* The first field that bounds the heap or makes it safe, and that a desc would unset; or NULL. */
static const char *pool__dropped_field(const PoolHeap *heap, const PoolHeapDesc *desc)
{
    if (heap->buffer && !desc->buffer) return "buffer";
    if (heap->env.alloc && !desc->alloc) return "alloc";
    if (heap->lock.hook && !desc->lock) return "lock";
    return heap->lock.shared && !desc->shared ? "shared" : NULL;
}

POOL_API bool pool_heap_configure(PoolHeap *heap, const PoolHeapDesc *desc)
{
    PoolHeapDesc zero;
    memset(&zero, 0, sizeof zero);
    if (!desc) desc = &zero;
    if (!pool__check_heap_desc(desc)) return false;

    Pool__Reporter reporter = heap->env.reporter;
    size_t cached = 0;
    const char *changed = pool__changed_field(heap, desc);
    const char *dropped = pool__dropped_field(heap, desc);
    if (!reporter.kind[0]) pool__set_reporter(&reporter, "heap", NULL, NULL, NULL);
    if (desc->log) reporter.log = desc->log, reporter.log_user = desc->log_user;
    pool__all_cached_bytes(heap, &cached);
    if (changed && heap->count > cached)
        return pool__log(&reporter, pool__nowhere, "desc.%s cannot change while blocks are live",
                         changed);
    if (dropped)
        return pool__log(&reporter, pool__nowhere,
                         "desc.%s is unset, but the heap has it; to drop it, destroy and init",
                         dropped);
    if (!changed) {
        pool__label_heap(heap, desc);
        return true;
    }
    pool_heap_destroy(heap);
    return pool_heap_init(heap, desc);
}

static void pool__visit_reset(Pool__Walk *walk, Pool__Block block)
{
    Pool__Env *env = (Pool__Env *)(uintptr_t)&walk->heap->env;
    pool__inspect_live(env, block.start, block.bytes);
    pool__take_back(env, block.start, block.bytes, *(const Pool__Site *)walk->user);
}

POOL_API void pool_heap_reset_at(PoolHeap *heap, const char *file, int line)
{
    Pool__Site site = pool__site(file, line);
    pool__enter(heap);

    /* The debug layer sees each block go, and leaves free memory with nothing but its fill. */
    if (POOL__DEBUGGING(heap->env.watch.debug)) {
        pool__walk_heap(heap, pool__visit_reset, &site, false);
        for (Pool__Zone *zone = heap->zones; zone < heap->zones + POOL__ZONES; zone++)
            for (Pool__Run run; (run = pool__longest_run(zone)).area != NULL;)
                pool__bin_remove(heap, run);
    }

    /* Forget every block, slab and run. */
    pool__unmap_all(heap);
    for (size_t number = 0; number <= POOL__SEATS; number++) {
        Pool__Cache *cache = pool__cache_at(heap, number);
        if (!cache) continue;
        memset(cache->open, 0, sizeof cache->open);
        for (Pool__Stack *stack = cache->stacks; stack < cache->stacks + POOL__CLASSES; stack++) {
            heap->used -= (pool__load(&stack->top) - (uintptr_t)stack->bottom) /
                          sizeof(Pool__Entry) * stack->size;
            pool__store(&stack->top, (uintptr_t)stack->bottom);
        }
    }
    memset(heap->spare, 0, sizeof heap->spare);
    memset(heap->slot_count, 0, sizeof heap->slot_count);
    memset(heap->zones, 0, sizeof heap->zones);
    heap->headroom += heap->used;
    heap->count = heap->used = heap->capacity = 0;
    for (Pool__Area *area = heap->areas; area; area = area->next) {
        uint8_t *marks = pool__region_mark(heap, area);
        if (marks) memset(marks, 0, area->span.bytes / POOL__ALIGN);
        pool__format_area(heap, area, area->zone, false);
    }
    pool__pass_free_all(heap);
    pool__trace(&heap->env, 'r', NULL, 0, 0, site);
    pool__leave(heap);
}

POOL_API void(pool_heap_reset)(PoolHeap *heap)
{
    pool_heap_reset_at(heap, NULL, 0);
}

/* Gives back whole areas, and then the idle pages of those that stay, in steps between which other
   threads may have the lock. */
static void pool__trim_areas(PoolHeap *heap, size_t keep)
{
    size_t idle = keep - pool__min(keep, heap->used), work = 0;
    for (int round = 0; round < 2; round++) {
        size_t from = 0;
        for (heap->trim = heap->areas; heap->trim;) {
            Pool__Area *area = heap->trim;
            size_t pages = area->span.count, rest = heap->capacity - pages * POOL__PAGE;
            from = round && from < pages ? from : 0;
            if (!round || from + POOL__MAX_STEP >= pages) heap->trim = area->next;
            if (round) pool__discard_free_runs(heap, area, from, &idle);
            from = heap->trim == area ? from + POOL__MAX_STEP : 0;

            /* An area that passes to the first zone loses a sixteenth to marks. */
            if (!round && rest - (pool__has_caches(heap) ? rest / 16 : 0) >= keep)
                pool__drop_if_empty(heap, area);
            if ((work += pages) < POOL__MAX_STEP) continue;
            work = 0;
            pool__pause(heap);
        }
    }
}

POOL_API void pool_heap_trim(PoolHeap *heap, size_t keep)
{
    /* This thread gives up its seat. The caches of other running threads are out of reach. */
    pool__enter(heap);
    uintptr_t thread = pool__thread(heap->threads.id_offset);
    size_t seat = pool__find_seat(heap, thread, thread);
    if (seat < POOL__SEATS) pool__vacate_seat(&heap->threads, seat);
    pool__take_back_caches(heap, keep == 0);
    pool__gather(heap, &heap->cache);
    if (!heap->buffer) pool__trim_areas(heap, keep);

    /* Threads with caches may be reading the region and the map, so theirs stay. */
    if (!heap->areas) pool__release_stacks(heap, &heap->cache);
    if (!heap->areas && heap->mode != POOL__THREAD_CACHES) pool__release_region(heap);
    if (!heap->map.count && heap->mode != POOL__THREAD_CACHES)
        pool__map_release(&heap->env, &heap->map);
    pool__leave(heap);
}

POOL_API void pool_heap_destroy(PoolHeap *heap)
{
    const Pool__Env *env = &heap->env;
    if (POOL__DEBUGGING(env->watch.debug)) {
        pool__check_heap(heap);
        pool__report_blocks(heap, &pool__the_start);
    }
    pool__trace(env, 'r', NULL, 0, 0, pool__nowhere);

    pool__pass_free_all(heap);
    pool__unmap_all(heap);
    if (!heap->buffer) pool__release_areas(heap, heap->areas);
    else if (heap->areas) POOL__UNPOISON(heap->areas, heap->areas->span.bytes);
    pool__release_region(heap);
    for (size_t number = 0; number <= POOL__SEATS; number++) {
        Pool__Cache *cache = pool__cache_at(heap, number);
        if (cache) pool__release_stacks(heap, cache);
        if (number) pool__release(env, cache, sizeof *cache, 64);
    }
    for (unsigned shift = 1; shift < 32; shift++)
        pool__release(env, heap->threads.outgrown[shift], sizeof(Pool__Cell) << (32 - shift),
                      POOL__WORD);
    if (heap->lock.made) pool__mutex_make(heap->lock.mutex, false);
    pool__store_release(env, &heap->origins.store);
    pool__map_release(env, &heap->origins.table);
    pool__map_release(env, &heap->mappings.table);
    pool__map_release(env, &heap->map);
    pool__release(env, env->watch.files.grown, env->watch.files.grown_size, POOL__WORD);
    memset(heap, 0, sizeof *heap);
}

#endif /* POOL_NO_HEAP */

/* ---- Ranges ---------------------------------------------------------------------------------- */

#ifndef POOL_NO_RANGES

/* The heap's free runs over again, but for memory that cannot hold its own links. Each range has a
   node, chained to its neighbours by offset. A free one is also in the bin for its size, and never
   touches another free one. A ticket is a node's generation, salted, and its index. */

enum { POOL__UNUSED, POOL__AVAILABLE, POOL__TAKEN, POOL__WAITING }; /* a node's states */

#define POOL__MAX_NODES ((size_t)1 << (sizeof(size_t) > 4 ? 30 : 24))

/* The finest clock that is at hand. Its unit does not matter. */
#if !defined(POOL_NO_OS) && defined(_WIN32)
#ifndef _WINDOWS_
union _LARGE_INTEGER;
#ifdef __cplusplus
extern "C"
#endif
    __declspec(dllimport) int __stdcall QueryPerformanceCounter(union _LARGE_INTEGER *);
#endif

static uint64_t pool__ticks(void)
{
    uint64_t now = 0;
    QueryPerformanceCounter((union _LARGE_INTEGER *)(void *)&now);
    return now;
}
#elif !defined(POOL_NO_OS) && (defined(__unix__) || defined(__APPLE__))
#include <sys/time.h>

static uint64_t pool__ticks(void)
{
#ifdef CLOCK_MONOTONIC
    struct timespec now = {0, 0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec << 30 | (uint64_t)now.tv_nsec;
#else
    struct timeval now = {0, 0};
    gettimeofday(&now, NULL);
    return (uint64_t)now.tv_sec << 30 | (uint64_t)now.tv_usec;
#endif
}
#else
static uint64_t pool__ticks(void)
{
    return (uint64_t)clock();
}
#endif

static inline void pool__list_node(PoolRanges *ranges, uint32_t index)
{
    Pool__Node *nodes = ranges->nodes, *node = &nodes[index];
    size_t bin = pool__bin(node->size);
    uint32_t first = ranges->bins[bin];
    node->state = POOL__AVAILABLE;
    node->next = first ? first : index;
    node->previous = first ? nodes[first].previous : index;
    nodes[node->next].previous = nodes[node->previous].next = ranges->bins[bin] = index;
    ranges->filled[bin / 64] |= (uint64_t)1 << bin % 64;
}

static inline void pool__unlist_node(PoolRanges *ranges, const Pool__Node *node)
{
    size_t bin = pool__bin(node->size);
    uint32_t index = (uint32_t)(node - ranges->nodes), next = node->next;
    POOL_ASSERT(node->state == POOL__AVAILABLE);
    ranges->nodes[next].previous = node->previous;
    ranges->nodes[node->previous].next = next;
    if (ranges->bins[bin] == index) ranges->bins[bin] = next == index ? 0 : next;
    ranges->filled[bin / 64] &= ~((uint64_t)(next == index) << bin % 64);
}

/* An object that is set up again may get the same addresses, so the time goes in too. Waiting a
   moment for the clock to tick makes sure that the next salt has a later one. */
static uint32_t pool__new_salt(const PoolRanges *ranges, const Pool__Node *nodes)
{
    uint64_t now = pool__ticks();
    for (int tries = 0; tries < 10000 && pool__ticks() == now;) tries++;
    return (uint32_t)pool__mix(pool__mix(pool__mix(0, (uintptr_t)ranges), (uintptr_t)nodes), now);
}

/* Makes sure that `more` nodes can be added. The array doubles. */
static bool pool__reserve_nodes(PoolRanges *ranges, size_t more)
{
    size_t count = pool__max(ranges->node_count, 1), old = ranges->node_capacity;
    if (count - ranges->unused_count + more <= old) return true;
    size_t capacity = pool__max(count + more, pool__max(2 * old, 16));
    if (capacity > POOL__MAX_NODES) return false;
    Pool__Node *nodes =
        (Pool__Node *)pool__acquire(&ranges->env, capacity * sizeof *nodes, POOL__WORD);
    if (!nodes) return false;
    if (ranges->nodes) {
        memcpy(nodes, ranges->nodes, count * sizeof *nodes);
    } else {
        memset(nodes, 0, sizeof *nodes);
        ranges->salt = pool__new_salt(ranges, nodes);
    }
    pool__release(&ranges->env, ranges->nodes, old * sizeof *nodes, POOL__WORD);
    ranges->nodes = nodes;
    ranges->node_count = (uint32_t)count;
    ranges->node_capacity = (uint32_t)capacity;
    return true;
}

/* Chains in a reserved node just above another, and returns it. The caller sets its state. */
static inline uint32_t pool__add_node(PoolRanges *ranges, uint32_t below, uint64_t offset,
                                      uint64_t size)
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

static inline void pool__remove_node(PoolRanges *ranges, uint32_t index)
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
    ranges->missed_size = 0;
    pool__list_node(ranges, index);
}

/* Whether a free node can hold a request, after a gap of *gap units. */
static inline bool pool__node_fits(const Pool__Node *node, uint64_t size, uint64_t multiple,
                                   uint64_t *gap)
{
    if (multiple & (multiple - 1)) *gap = (multiple - node->offset % multiple) % multiple;
    else *gap = (0 - node->offset) & (multiple - 1);
    return node->size >= size && node->size - size >= *gap;
}

/* A free node that fits, or 0. It tries the first node of each bin, and so stops at the latest in a
   bin whose ranges are all long enough. */
static uint32_t pool__find_node(const PoolRanges *ranges, uint64_t size, uint64_t multiple,
                                uint64_t *gap)
{
    size_t bin = pool__bin(size);
    for (; (bin = pool__next_bit(ranges->filled, bin, POOL__RANGE_BINS)) < POOL__RANGE_BINS; bin++)
        if (pool__node_fits(&ranges->nodes[ranges->bins[bin]], size, multiple, gap))
            return ranges->bins[bin];
    return 0;
}

/* For when that fails, tries every node. A bin's ring turns as it is searched, so the nodes that
   did not fit come last next time. If none fits, that is remembered until the next free. */
static uint32_t pool__search_nodes(PoolRanges *ranges, uint64_t size, uint64_t multiple,
                                   uint64_t *gap)
{
    if (ranges->missed_size && size >= ranges->missed_size &&
        multiple % ranges->missed_multiple == 0)
        return 0;
    size_t bin = pool__bin(size);
    for (; (bin = pool__next_bit(ranges->filled, bin, POOL__RANGE_BINS)) < POOL__RANGE_BINS;
         bin++) {
        uint32_t *front = &ranges->bins[bin], first = *front;
        while ((*front = ranges->nodes[*front].next) != first)
            if (pool__node_fits(&ranges->nodes[*front], size, multiple, gap)) return *front;
    }
    ranges->missed_size = size, ranges->missed_multiple = multiple;
    return 0;
}

POOL_API PoolRange pool_ranges_alloc(PoolRanges *ranges, uint64_t size, uint64_t multiple)
{
    PoolRange range = {0, 0, 0};
    uint64_t gap = 0;
    if (!size) {
        pool__log(&ranges->env.reporter, pool__nowhere, "a range cannot have a size of 0");
        return range;
    }
    uint32_t index = pool__find_node(ranges, size, multiple ? multiple : 1, &gap);
    if (!index) index = pool__search_nodes(ranges, size, multiple ? multiple : 1, &gap);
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
    pool__trace(&ranges->env, 'a', (const void *)(uintptr_t)range.offset, (size_t)size,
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
    pool__log(&ranges->env.reporter, pool__nowhere, "%s 0x%llx: size %llu at offset %llu", fault,
              POOL__NUMBER(range.ticket), POOL__NUMBER(range.size), POOL__NUMBER(range.offset));
    return 0;
}

static void pool__free_node(PoolRanges *ranges, uint32_t index)
{
    const Pool__Node *node = &ranges->nodes[index];
    pool__trace(&ranges->env, 'f', (const void *)(uintptr_t)node->offset, (size_t)node->size, 0,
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
        return pool__log(&ranges->env.reporter, pool__nowhere, "cannot shrink from %llu to %llu",
                         POOL__NUMBER(ranges->size), POOL__NUMBER(size));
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
    uint32_t first = ranges->bins[pool__last_bit(ranges->filled, POOL__RANGE_BINS)];
    for (uint32_t index = first; index;) {
        const Pool__Node *node = &ranges->nodes[index];
        if (node->size > stats.largest_free) stats.largest_free = node->size;
        index = node->next == first ? 0 : node->next;
    }
    return stats;
}

POOL_API bool pool_ranges_init(PoolRanges *ranges, const PoolRangesDesc *desc)
{
    PoolRangesDesc zero;
    Pool__Env *env = &ranges->env;
    memset(&zero, 0, sizeof zero);
    memset(ranges, 0, sizeof *ranges);
    if (!desc) desc = &zero;
    pool__set_reporter(&env->reporter, "ranges", desc->name, desc->log, desc->log_user);
    env->alloc = desc->alloc, env->alloc_user = desc->alloc_user;
    env->watch.trace = desc->trace, env->watch.trace_user = desc->trace_user;

    /* There may be a free range on either side of each live one. */
    if (desc->capacity >= POOL__MAX_NODES / 2)
        pool__log(&env->reporter, pool__nowhere, "desc.capacity is too large");
    else if (pool__reserve_nodes(ranges, 2 * desc->capacity + 1))
        return pool_ranges_grow(ranges, desc->size);
    memset(ranges, 0, sizeof *ranges);
    return false;
}

POOL_API void pool_ranges_destroy(PoolRanges *ranges)
{
    pool__trace(&ranges->env, 'r', NULL, 0, 0, pool__nowhere);
    pool__release(&ranges->env, ranges->nodes, ranges->node_capacity * sizeof(Pool__Node),
                  POOL__WORD);
    memset(ranges, 0, sizeof *ranges);
}

#endif /* POOL_NO_RANGES */

/* ---- Other languages ------------------------------------------------------------------------- */

POOL_API size_t pool_sizeof(const char *type)
{
#define POOL__SIZE_OF(name) \
    if (type && strcmp(type, #name) == 0) return sizeof(name)
    POOL__SIZE_OF(Pool);
    POOL__SIZE_OF(PoolDesc);
    POOL__SIZE_OF(PoolStats);
    POOL__SIZE_OF(PoolIter);
    POOL__SIZE_OF(PoolCheckpoint);
#ifndef POOL_NO_HEAP
    POOL__SIZE_OF(PoolHeap);
    POOL__SIZE_OF(PoolHeapDesc);
    POOL__SIZE_OF(PoolHeapStats);
    POOL__SIZE_OF(PoolBlock);
#endif
#ifndef POOL_NO_RANGES
    POOL__SIZE_OF(PoolRanges);
    POOL__SIZE_OF(PoolRangesDesc);
    POOL__SIZE_OF(PoolRange);
    POOL__SIZE_OF(PoolRangesStats);
#endif
    return 0;
}

#endif /* POOL_MINIMAL */
#endif /* POOL_IMPLEMENTATION */
