/* pool.h 1.1.0: memory that is freed piece by piece: a fixed-size pool, a heap, and ranges.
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

CONTENTS

    Which one to use       Heaps and threads        Reloaded libraries
    The pool               Giving memory back       Switches
    The heap               Ranges                   The four headers
    A heap with a budget   Debugging                Limits
    How the heap works     Leaks by call stack      Messages

    After the manual come the declarations, the data structures, the inline paths, and the
    implementation, which opens with a map of its sections.

WHICH ONE TO USE

    Pool         Items of one size, such as bullets or tree nodes. You can walk over the live ones.
    PoolHeap     Blocks of any size, in place of malloc.
    PoolRanges   Offsets into memory that the processor does not touch, such as a GPU's.

    You set each up from a desc, in which zero means the default. The functions in a desc are called
    hooks. A pool or heap lives in a buffer of yours, or else grows by calling the hook desc.alloc.
    Without that, memory comes from malloc or the system. These rules hold for pools and heaps:

    - An alignment is a power of two, or 0 for 16, which suits any standard type.
    - Nothing moves, except a block that you resize. No destructor runs.
    - A call that fails returns NULL or false, in every build, and leaves the object usable. Running
      out of memory is silent. Misuse also goes to desc.log (by default, stderr) as one line.
    - A dead, interior or foreign pointer is refused in every build, and is never read through. But
      once its memory has been handed out again, a second free looks like a first. Where references
      can outlive their object, use the ids of handle.h.
    - Memory is kept for reuse until you trim, so a steady state never calls desc.alloc.
    - Allocating and freeing are O(1), except for growth. That asks for up to a sixteenth of what is
      held already, but at least 64 KiB, or for one large block. Now and then it also rebuilds a
      table with an entry for each 64 KiB held. To rule out such a pause, give a buffer, or set a
      pool's capacity and max_capacity to the same number.
    - A hook must not call the object that called it. Only item_init, which prepares each new item
      of a pool, may.
    - You may copy the struct to a new address, if you never use the old one again. Do not do that
      while it has a trace hook, or while a PoolCheckpoint or PoolIter for it is in use.

THE POOL

    A pool is a set of chunks. A bit for each slot says whether it is live. With the rest of the
    bookkeeping, an item costs half a byte beyond its size rounded up to item_align. (Set that for
    small items: by default it is 16.) Nothing is kept inside a free slot, so a write after free
    cannot damage the pool.

        chunk  [ head | bits ][ item ][      ][ item ][ item ][      ] ...

    The first chunk holds desc.capacity items, and a pool is fastest while it needs no other. To
    choose a capacity, play for a while, read pool_stats().peak, and take 1.5 times that.

    A pool in a buffer holds as many items as fit. To hold fewer, set max_capacity. If that is 0 and
    capacity is not, capacity is the limit. This one also starts each item as a copy of a template:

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

        int *scores = pool_heap_calloc(&game, 10, sizeof *scores, 0);
        if (!scores || scores[9] != 0) return 1;
        pool_heap_reset(&game); // frees every block, and keeps the memory
        size_t left = pool_heap_stats(&game).count;
        pool_heap_destroy(&game);
        return left == 0 ? 0 : 1;
    }
    ```

    With desc.passthrough, each block is one call to desc.alloc or malloc, of its exact size, so
    that Valgrind and heap profilers see it. The heap keeps a table of those blocks, so its calls
    still work. Destroy it before the program ends, or such tools will count leaks as reachable.

A HEAP WITH A BUDGET

    A heap in a buffer never grows. Take care with pool_heap_configure: the new desc replaces the
    whole of the old one. Given only a name, an empty heap would leave its buffer, and grow without
    limit. To rename a heap, keep its desc and change that field.

    ```c
    #define POOL_IMPLEMENTATION
    #include "pool.h"

    int main(void)
    {
        static char memory[64 * 1024];
        PoolHeap heap;
        PoolHeapDesc desc = {.name = "menu", .buffer = memory, .buffer_size = sizeof memory};
        if (!pool_heap_init(&heap, &desc)) return 1;
        desc.name = "level";
        if (!pool_heap_configure(&heap, &desc)) return 1;
        void *too_large = pool_heap_alloc(&heap, sizeof memory, 0); // NULL
        pool_heap_destroy(&heap);
        return too_large ? 1 : 0;
    }
    ```

HOW THE HEAP WORKS

    A heap's memory is a set of areas, each divided into pages of 256 bytes. A run is some pages in
    a row. A large block is a run of its own, which joins its free neighbours when it is freed.
    Small blocks, of up to about 1 KiB, share a slab: a run that is cut into slots of one size. No
    block has a header. Instead a tag for each page says what the page is part of.

        area   [ head | tags ][ slab: | | | | ][ block    ][ free run ][ block ] ...

    A growing heap adds caches. Each size of 32 KiB or less belongs to a size class, which has a
    stack of up to 64 free blocks. Allocating pops a block, and freeing pushes it. A separate byte,
    the block's mark, says whether it is live and gives its class. So the free that finds the
    right stack has also checked the pointer. Only when a stack is empty or full do blocks move to
    or from the slabs and runs. Each stack takes up to 1 KiB when its class is first used.

    A heap is fastest with no alloc hook, on a 64-bit system. Once its small blocks outgrow 64 KiB,
    it then reserves 272 MiB of addresses for them, so that a subtraction leads from a pointer to
    its mark. Only what it uses of those takes memory, and under RLIMIT_AS it reserves none. For
    any other block, a free looks the area up in a hash table.

    A heap with a buffer, desc.debug or desc.trace has no caches, and is slower. Without desc.debug
    it also packs tighter:

                               with caches                    without
    a size of up to 256 bytes  becomes a multiple of 16       becomes a multiple of 16
    up to 1 KiB                grows by up to an eighth       becomes a multiple of 16
    up to 32 KiB               that, and a multiple of 256    becomes a multiple of 256
    any larger                 becomes a multiple of 256      becomes a multiple of 256
    bookkeeping                8% of small blocks, else 2%    1.6%, and 64 bytes for each slab
    can grow in place          a block above 32 KiB           a block that is a run

    Without caches, a heap of under 1 MiB may round any size above 512 to a multiple of 256. With
    desc.trace, a block takes a word more, so that its free can repeat the size asked for. The
    search for a run is bounded, so it can miss one that is under a sixteenth larger than needed.

HEAPS AND THREADS

    A pool, a PoolRanges or a plain heap belongs to one thread at a time. With desc.shared, any
    thread may allocate, resize and free in a heap, and one may free what another made. Each thread
    has caches of its own, so most calls take no lock.

    ```c
    #define POOL_IMPLEMENTATION
    #include "pool.h"

    #include <pthread.h>

    static PoolHeap heap;

    static void *worker(void *message)
    {
        pool_heap_free(&heap, message);
        pool_heap_trim(&heap, SIZE_MAX); // optional: empties this thread's caches before it ends
        return NULL;
    }

    int main(void)
    {
        pthread_t thread;
        if (!pool_heap_init(&heap, &(PoolHeapDesc){.shared = true})) return 1;
        if (pthread_create(&thread, NULL, worker, pool_heap_alloc(&heap, 64, 0)) != 0) return 1;
        pthread_join(thread, NULL);
        size_t left = pool_heap_stats(&heap).count;
        pool_heap_destroy(&heap);
        return left == 0 ? 0 : 1;
    }
    ```

    - Stats, trim, valid and usable_size may be called at any time. The figures may lag, and the
      peak includes cached blocks. For a walk, check, report or reset, as for init, configure and
      destroy, no other thread may be in a call on the heap.
    - Bad frees are still refused, with two gaps. Two frees of one block that overlap in time can
      both pass. And a bad free can go wrong if, at that very moment, another thread adds or gives
      up the area that it points into or beside. desc.debug closes both, as does desc.lock.
    - About a hundred threads get caches. Any more are slower, as they take the lock for each call.
      So does every thread if the heap has no caches, as in a buffer.
    - A thread that ends leaves its caches to a later thread with the same thread id, which the
      system soon gives out again. They hold 10 MiB at the very most. A trim empties the caller's.
    - A child of fork may use the heap only if no other thread was inside it at the fork.

    With desc.lock, the heap takes your lock for each call instead. Then any thread may make any
    call but init, configure and destroy, and the figures are exact. In both kinds of heap, hooks
    run on the calling thread, with the lock held.

GIVING MEMORY BACK

    Call pool_trim or pool_heap_trim after a peak, such as at the end of a level. Each chunk or area
    that is empty goes back to desc.alloc. With no alloc hook, the system is also told that it may
    take the free pages between the blocks that remain. The second argument is how much room to
    keep: 0 gives back all that it can, and SIZE_MAX only empties a heap's caches.

    A growing heap keeps small blocks, medium ones (up to 32 KiB) and large ones in separate areas,
    so that a small block which lasts does not pin a large one's memory. When much of the heap is
    free, it fills the holes between old blocks with blocks of any size before it grows.

RANGES

    A PoolRanges hands out parts of something that it never touches: a vertex buffer, a descriptor
    table, a file. You choose the unit. A range is an offset, a size, and a ticket that proves it.
    A ticket is never given out twice, so a second free is refused however late it comes. You ask
    for a size, and for a number that the offset must be a multiple of: any number, with 0 for 1.

    pool_ranges_free frees a range at once. But a GPU may still be reading it when you have finished
    with it. Then free it after a fence, which is any number that rises, such as the frame's. Retire
    each fence once the GPU has passed it.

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

    A ticket of another PoolRanges is refused too, by 32 random bits that it carries. So is one from
    before a destroy and a new init, unless clock() has not moved between the two inits.

    The bookkeeping takes 48 bytes for each range, free or taken. When it is full it doubles, which
    copies it; desc.capacity avoids that pause.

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

LEAKS BY CALL STACK

    When another library allocates through your heap, every leak has the line of your adapter. Give
    a debug heap desc.stack, a function such as glibc's backtrace or Windows' CaptureStackBackTrace,
    and each block keeps its call stack. A report then ends with a line for each stack, the heaviest
    first. addr2line or a debugger turns its addresses into names. To write a report of your own,
    walk the heap. examples/leak_hunt does so, with names, for a flame graph.

    ```c
    #define POOL_IMPLEMENTATION
    #include "pool.h"

    static size_t capture(void *user, void **addresses, size_t max)
    {
        (void)user, (void)max;
        addresses[0] = __builtin_return_address(0); // or: return backtrace(addresses, max);
        return 1;
    }

    static void add_up(void *total, const PoolBlock *block)
    {
        if (block->depth > 0) *(size_t *)total += block->size;
    }

    int main(void)
    {
        PoolHeap heap;
        size_t total = 0;
        pool_heap_init(&heap, &(PoolHeapDesc){.debug = true, .stack = capture});
        pool_heap_alloc(&heap, 300, 0);
        pool_heap_walk(&heap, add_up, &total);
        pool_heap_destroy(&heap); // reports the leak, and its stack
        return total == 300 ? 0 : 1;
    }
    ```

RELOADED LIBRARIES

    A pool, heap or PoolRanges may outlive the library that made it, such as a game's code that is
    reloaded while it runs. It keeps copies of names and file names, and no pointer into the
    library. Hooks are the exception: they must stay loaded, so define them in the host program.
    That goes for pool_heap_allocator too, where it is another object's hook.

    The copies of call stacks, and of file names beyond the first 512 bytes, take memory from
    desc.alloc, even for an object in a buffer. If there is none, a report lacks that detail.

SWITCHES

    POOL_IMPLEMENTATION  Compiles the implementation in this file, even after a plain include.
    POOL_STATIC          Makes every function static.
    POOL_API             Replaces extern, for example with __declspec(dllexport).
    POOL_NO_INLINE       Makes every public call a symbol, for a shared library or another language.
                         Define it with POOL_IMPLEMENTATION; other files may do as they like.
    POOL_ASSERT(x)       Replaces assert. It guards only this file's own invariants.
    POOL_DEBUG           Makes the calls in your file pass __FILE__ and __LINE__, and nothing else.
    POOL_BREAK()         Replaces the debugger trap of pool_break_on and pool_heap_break_on.
    POOL_NO_DEBUG        Compiles the debug layer out; desc.debug is then ignored.
    POOL_NO_HEAP         Compiles PoolHeap out.
    POOL_NO_RANGES       Compiles PoolRanges out.
    POOL_NO_OS           Uses only the C library. desc.shared is then refused, a heap reserves no
                         addresses, and a trim gives back only whole chunks and areas.

    None changes a struct's layout, so files built with different switches can share an object. But
    an implementation with POOL_NO_OS cannot give back the addresses that another has reserved.

THE FOUR HEADERS

    arena.h, pool.h, handle.h and assetcache.h follow the same rules, but for these:

    - Here an alignment of 0 is 16, as in an arena, whatever the size of the item.
    - A pool or heap keeps its bookkeeping inside its buffer, where an arena uses all of one for
      data. Ask pool_buffer_size how much a pool needs.
    - Without desc.debug, a leak report here returns the count of all that is live. An arena's
      returns 1 or 0.
    - With desc.debug, destroying a pool or heap reports what is live as leaked. Destroying an arena
      does not, since that is how its memory is meant to go.

LIMITS

                                            64-bit     32-bit
    a block; a pool's capacity or buffer    64 GiB     1 GiB
    item_size, and any alignment            16 GiB     256 MiB
    ranges, free and taken                  2^29       2^23
    a heap's buffer                         about 600 bytes to twice the largest block
    heaps that have reserved addresses      about 16,000 at once, on Linux; use a hook for more
    a call stack                            its innermost 32 addresses
    name of an object or checkpoint         63 bytes; the rest is cut
    path in a log line                      its last 255 bytes

    A PoolHeap struct takes about 18 KiB, a PoolRanges 5 and a Pool 4. Mind that on a small stack.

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
#define POOL_VERSION_MINOR 1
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

/* Takes a lock if `take` is true, and otherwise releases it. It need not be recursive. */
typedef void PoolLockFn(void *user, bool take);

/* Stores up to max return addresses of the calling thread, innermost first, and says how many. */
typedef size_t PoolStackFn(void *user, void **addresses, size_t max);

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

#define POOL_NO_INDEX SIZE_MAX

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

/* A live item's index, or else POOL_NO_INDEX. An item keeps its index for life. Indices count from
   0, and stay below the largest capacity that the pool has had. O(1). */
POOL_API size_t pool_index(const Pool *pool, const void *item);

/* The live item with this index, or else NULL. O(1). */
POOL_API void *pool_item(const Pool *pool, size_t index);

/* Gives back chunks that hold no item, as long as room for `keep` items remains. With no alloc
   hook, the system also gets the idle pages of the other chunks. A pool in a buffer stays as it is.
   O(capacity / 64). */
POOL_API void pool_trim(Pool *pool, size_t keep);

/* O(1). */
POOL_API PoolStats pool_stats(const Pool *pool);

/* The buffer_size that holds exactly desc->capacity items at any address, given the rest of desc
   (debug and item_template take room). 0 if the size overflows or desc describes no items. */
POOL_API size_t pool_buffer_size(const PoolDesc *desc);

/* ---- The heap -------------------------------------------------------------------------------- */

#ifndef POOL_NO_HEAP

typedef struct PoolHeap PoolHeap;

typedef struct PoolHeapDesc {
    const char *name;
    void *buffer; /* the caller's memory, at any address; without it the heap grows through alloc */
    size_t buffer_size;
    bool debug;
    PoolAllocFn *alloc; /* default: malloc, and the system's pages for small blocks */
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
POOL_API bool pool_heap_init(PoolHeap *heap, const PoolHeapDesc *desc);

/* Gives back all memory, live blocks too, and zeroes the heap, which makes it an empty growing one.
   With desc.debug, what is still live is reported as leaked. O(areas). */
POOL_API void pool_heap_destroy(PoolHeap *heap);

/* A new, uninitialised block; a size of 0 gives one too. align is a power of two, or 0 for 16. NULL
   if memory runs out, or for any other align, which is logged. O(1). */
POOL__INLINE void *pool_heap_alloc(PoolHeap *heap, size_t size, size_t align);

/* Like pool_heap_alloc, for count times size bytes that are all zeroes. NULL if that overflows. */
POOL_API void *pool_heap_calloc(PoolHeap *heap, size_t count, size_t size, size_t align);

/* Resizes a block, in place where it can; ptr NULL allocates. A size of 0 does not free, and align
   must be given again. NULL, with the block as it was, if memory runs out, align is bad, or a free
   would refuse ptr. A shrink never runs out of memory. O(1), plus the copy if the block moves. */
POOL_API void *pool_heap_realloc(PoolHeap *heap, void *ptr, size_t size, size_t align);

/* Frees a block; NULL does nothing, and is true. A dead, interior or foreign pointer, or a block
   whose guard is damaged, is logged and refused with false. O(1). */
POOL__INLINE bool pool_heap_free(PoolHeap *heap, void *ptr);

/* Frees every block, and keeps the memory. O(capacity / 16). */
POOL_API void pool_heap_reset(PoolHeap *heap);

/* The heap as the alloc hook of any of these headers, or of another library; user is the PoolHeap.
   It ignores old_size, and has no call site to report. An asset cache calls it from its workers,
   so give that a heap of its own, or a shared one. */
POOL_API PoolAllocFn pool_heap_allocator;

/* Whether this is the address of a live block. Any pointer may be asked about. O(1). */
POOL_API bool pool_heap_valid(const PoolHeap *heap, const void *ptr);

/* How many bytes of a live block may be used: at least what was asked for. Otherwise 0. O(1). */
POOL_API size_t pool_heap_usable_size(const PoolHeap *heap, const void *ptr);

/* Gives a zeroed or working heap a new desc, and keeps its blocks. The desc replaces the whole of
   the old one. While any block is live, only name, log, lock and stack can change: another
   difference is logged, and refused with false. With none live it is a destroy and an init, so a
   desc with no buffer turns a heap in a buffer into one that grows. */
POOL_API bool pool_heap_configure(PoolHeap *heap, const PoolHeapDesc *desc);

/* Gives back areas that hold no block, as long as a capacity of `keep` bytes remains. With no alloc
   hook, the system also gets the idle pages of the other areas. A heap in a buffer gives nothing
   back. O(capacity / 256). */
POOL_API void pool_heap_trim(PoolHeap *heap, size_t keep);

/* O(1). */
POOL_API PoolHeapStats pool_heap_stats(const PoolHeap *heap);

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
POOL_API void pool_heap_walk(PoolHeap *heap, PoolWalkFn *fn, void *user);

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

/* The present moment, under a name that reports will show. O(1). */
POOL_API PoolCheckpoint pool_checkpoint(const Pool *pool, const char *name);

/* Logs what was allocated or resized since a checkpoint and is still live, and returns how many
   there are. A zeroed checkpoint is the start. Without desc.debug, or with another object's
   checkpoint, it logs that, and counts all that is live. It takes one pass over the live ones for
   every 64 different call sites. */
POOL_API size_t pool_report_leaks(Pool *pool, PoolCheckpoint since);

/* Runs POOL_BREAK() inside the allocation with this serial number, the #80 of a report; 0 cancels.
   Without desc.debug it logs that it cannot. */
POOL_API void pool_break_on(Pool *pool, uint64_t serial);

/* The calls above, told where they were made; POOL_DEBUG turns each foo into its foo_at. `file` may
   be NULL, and need only last for the call. */
POOL__INLINE void *pool_alloc_at(Pool *pool, const char *file, int line);
POOL_API void *pool_calloc_at(Pool *pool, const char *file, int line);
POOL__INLINE bool pool_free_at(Pool *pool, void *item, const char *file, int line);
POOL_API void pool_reset_at(Pool *pool, const char *file, int line);

#ifndef POOL_NO_HEAP
/* The same for a heap. */
POOL_API bool pool_heap_check(PoolHeap *heap);
POOL_API PoolCheckpoint pool_heap_checkpoint(PoolHeap *heap, const char *name);
POOL_API size_t pool_heap_report_leaks(PoolHeap *heap, PoolCheckpoint since);
POOL_API void pool_heap_break_on(PoolHeap *heap, uint64_t serial);
POOL__INLINE void *pool_heap_alloc_at(PoolHeap *heap, size_t size, size_t align, const char *file,
                                      int line);
POOL_API void *pool_heap_realloc_at(PoolHeap *heap, void *ptr, size_t size, size_t align,
                                    const char *file, int line);
POOL__INLINE bool pool_heap_free_at(PoolHeap *heap, void *ptr, const char *file, int line);
POOL_API void *pool_heap_calloc_at(PoolHeap *heap, size_t count, size_t size, size_t align,
                                   const char *file, int line);
POOL_API void pool_heap_reset_at(PoolHeap *heap, const char *file, int line);
#endif

/* ---- Other languages ------------------------------------------------------------------------- */

/* The size of a public struct, by its name, such as "PoolHeap"; 0 for any other name, or NULL.
   malloc's alignment is enough for each. */
POOL_API size_t pool_sizeof(const char *type);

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

/* Copies of the file names that debug records refer to, end to end, each with its 0. */
typedef struct Pool__Files {
    char *grown; /* takes over from first when that is full */
    size_t length, grown_size;
    uint32_t recent[16]; /* the numbers last given out, by a hash of the caller's pointer */
    char first[512];
} Pool__Files;

typedef struct Pool__Core {
    bool watched; /* something must see each call, so the inline paths stand aside */
    bool debug;
    PoolAllocFn *alloc;
    PoolTraceFn *trace;
    void *alloc_user, *trace_user;
    uint64_t serial, break_on;
    Pool__Reporter reporter;
    Pool__Files files;
} Pool__Core;

/* A slot size, as odd << shift, with the inverse of odd modulo 2^N, for N-bit pointers. */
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
   that may be shorter, or any span that is alone so far, is `lone` and needs no table. A shared
   map has no lone span. */
typedef struct Pool__Cell {
    uintptr_t key; /* 0: an empty cell */
    union {
        Pool__Span *spans[2]; /* the lower, then the higher */
        uintptr_t words[2];   /* the heap also keeps passthrough blocks and call stacks in maps */
    } is;
} Pool__Cell;

typedef struct Pool__Map {
    Pool__Cell *cells; /* linear probing; at most a quarter are in use */
    Pool__Span *lone;
    size_t size, count; /* cells in all, a power of two, and cells in use */
    size_t version;     /* odd while a span is added or removed */
    unsigned shift;     /* leaves the top bits of a hash that pick a cell */
    bool shared;        /* it is read with no lock, so outgrown tables are kept */
} Pool__Map;

/* ---- Private: the pool's data ---------------------------------------------------------------- */

enum { POOL__READY = 128 }; /* vacant slots that a pool keeps at hand */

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

/* A free pushes the slot on the ready stack, with its group's bits as they were. An allocation pops
   it and puts those bits back, which is right because pops undo pushes in reverse order. When the
   stack is full it is emptied, and its groups go on the open list: the groups with vacant slots,
   from which an empty stack is refilled. So each vacant slot is on the stack or in an open
   group. */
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

/* ---- Private: the heap's data ---------------------------------------------------------------- */

#ifndef POOL_NO_HEAP

enum {
    POOL__PAGE = 256,           /* the unit of a run */
    POOL__BINS = 448,           /* lists of free runs: 16 for each doubling of the length */
    POOL__SLOT_SIZES = 64,      /* slabs have slots of 16, 32, ... 1024 bytes */
    POOL__SLAB_HEAD = 64,       /* the bytes before a slab's slots */
    POOL__MAX_CACHED = 1 << 15, /* the size of the last size class */
    POOL__MARKS_AT = 64,        /* the bytes before an area's marks */
    POOL__REGION = 1 << 28,     /* the bytes of a region, before its marks */
    POOL__SEATS = 128 + 7       /* for the threads of a shared heap: a hash of 7 bits, and probes */
};

/* A growing heap keeps blocks of unlike sizes in different areas, so that a small one which lasts
   cannot pin the memory of large ones. A heap in a buffer has one area, in the first zone. */
enum { POOL__SMALL, POOL__MEDIUM, POOL__LARGE, POOL__ZONES };

/* | Pool__Area | marks | a 32-bit tag for each page | pages |

   The pages are divided into runs, and no two free runs touch. A tag is a number and a kind:

       run     a block         a slab                     free
       tags  | BLOCK 3 | 0 | 0 | SLAB 0 | SLAB 1 | SLAB 2 | FREE 4 | 0 | 0 | FREE 4 |

   The number is the run's length, or for a slab the way back to its head. */
typedef struct Pool__Area {
    Pool__Span span;
    struct Pool__Area *next, *previous;
    uint32_t touched; /* debug: no page from here on was ever handed out */
    uint16_t marks;   /* how many it has of its own, over 16 */
    uint8_t shift;    /* there is a mark for each 1 << shift bytes */
    uint8_t zone;
} Pool__Area;

/* Each address at which a block could start has one byte, its mark. For a live block that came from
   a cache, that holds its size class; otherwise it holds one of the first three values here. So one
   load proves a pointer good and gives its size. No two blocks share a mark, so threads can set
   them by plain stores. */
enum {
    POOL__UNMARKED, /* the tags know what is here */
    POOL__CACHED,   /* a free block, which waits in a cache */
    POOL__INSIDE,   /* the rest of a block, in a mixed slab (see below) */
    POOL__FIRST_CLASS,
    POOL__CLASSES = POOL__FIRST_CLASS + 72
};

/* | area | area | not yet used                      | a mark for each 16 bytes of all that |

   Where it can, a heap cuts all but its first area for small blocks from one range of reserved
   addresses, its region. Those areas have no marks of their own, since the region has one array for
   them all. So a subtraction and a shift lead from a pointer to its mark. */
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

/* | Pool__Slab, in 64 bytes | up to 64 slots of one size |

   A slab is on one cache's list of open slabs exactly while it has a vacant slot. A mixed slab is
   one whose holes have been filled with blocks of other sizes. It has no slots, and `all` counts
   its blocks: see "The heap: holes". */
typedef struct Pool__Slab {
    uint64_t vacant, all;               /* as in a Pool__Group */
    struct Pool__Slab *next, *previous; /* previous means nothing in a list's first slab */
    Pool__Divisor divisor;
    uint16_t size, slot_count, pages;
    uint16_t seat; /* whose list: see pool__cache_at */
} Pool__Slab;

/* The last bytes of a free run, where stray writes are least likely, link it into its bin. */
typedef struct Pool__Link {
    struct Pool__Link *next, *previous;
    Pool__Area *area;
} Pool__Link;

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

typedef struct Pool__Cache {
    Pool__Stack stacks[POOL__CLASSES];
    Pool__Slab *open[POOL__SLOT_SIZES];
    size_t seat;
} Pool__Cache;

/* A thread's entry in a shared heap's table of caches. */
typedef struct Pool__Seat {
    uintptr_t thread; /* 0: nobody's */
    Pool__Cache *cache;
} Pool__Seat;

struct PoolHeap {
    size_t headroom;    /* with caches on one thread: the peak, less the bytes that are live */
    size_t inline_size; /* the most that the inline alloc takes; 0 if it must stand aside */
    Pool__Window window;
    Pool__Map map;
    bool shared, passthrough;
    bool uncached;      /* its areas have no marks, and its stacks go unused */
    bool thread_caches; /* it is shared, and not uncached */
    bool plain_buffer;  /* it is in a buffer, and not watched */
    Pool__Region region;
    Pool__Core core;
    Pool__Seat seats[POOL__SEATS];
    Pool__Cache cache;                   /* for any thread that has no seat */
    size_t count, capacity, used, peak;  /* here a cached block counts as used */
    long locked;                         /* a shared heap's own lock */
    Pool__Slab *spare[POOL__SLOT_SIZES]; /* the only slab of its size that may be empty */
    size_t slot_count[POOL__SLOT_SIZES]; /* in all slabs of the size */
    Pool__Zone zones[POOL__ZONES];
    Pool__Area *areas, *sweep; /* all of them, and the next to look at for idle pages */
    Pool__Area *holes;         /* where the search for holes has got to: an area, */
    size_t holes_page, credit; /* a page of it, and how many more it may look at */
    Pool__Map call_stacks;
    void *buffer, *lock_user, *stack_user;
    size_t buffer_size;
    PoolLockFn *lock;
    PoolStackFn *stack;
};

#endif /* POOL_NO_HEAP */

/* ---- Private: the ranges' data --------------------------------------------------------------- */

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

/* The slow paths. Each inline path handles the common, correct call, and leaves all else to one. */
POOL_API void *pool__alloc(Pool *pool, const char *file, int line);
POOL_API bool pool__free(Pool *pool, void *item, const char *file, int line);
POOL_API const Pool__Group *pool__advance(const Pool *pool, size_t *index, uint64_t *pending);
#ifndef POOL_NO_HEAP
POOL_API void *pool__heap_alloc(PoolHeap *heap, size_t size, size_t align, const char *file,
                                int line);
POOL_API bool pool__heap_free(PoolHeap *heap, void *ptr, const char *file, int line);
#endif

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
#define POOL__LOWEST_BIT(bits) ((unsigned)__builtin_ctzll(bits))
#define POOL__HIGHEST_BIT(bits) (63 ^ (unsigned)__builtin_clzll(bits))
#else
#define POOL__RARELY(x) (x)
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

/* The same for any divisor. Times the inverse, the multiples of an odd number map onto 0, 1, 2 and
   so on, which leaves only huge results for the rest. */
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

#ifndef POOL_NO_HEAP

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

/* Pops a block and marks it live. Neither this nor a free touches the block itself, so neither
   waits for its cache line. */
POOL__INLINE void *pool_heap_alloc_at(PoolHeap *heap, size_t size, size_t align, const char *file,
                                      int line)
{
    if (POOL__RARELY(size - 1 >= heap->inline_size || !pool__plain(align)))
        return pool__heap_alloc(heap, size, align, file, line);
    size_t size_class = pool__class(size);
    Pool__Stack *stack = &heap->cache.stacks[size_class];
    if (POOL__RARELY(stack->top == stack->bottom))
        return pool__heap_alloc(heap, size, align, file, line);
    Pool__Entry entry = *--stack->top;
    pool__use_headroom(heap, stack->size);
    *entry.mark = (uint8_t)size_class;
    return entry.block;
}

/* The mark chooses the stack. A bad pointer has no mark, or one whose stack is always full. A block
   outside the window takes the same steps out of line. */
POOL__INLINE bool pool_heap_free_at(PoolHeap *heap, void *ptr, const char *file, int line)
{
    size_t index = pool__rotate((uintptr_t)ptr - heap->window.start, 4);
    if (POOL__RARELY(index >= heap->window.count)) return pool__heap_free(heap, ptr, file, line);
    uint8_t *mark = heap->window.marks + index;
    Pool__Stack *stack = &heap->cache.stacks[*mark];
    if (POOL__RARELY(stack->top == stack->limit)) return pool__heap_free(heap, ptr, file, line);
    Pool__Entry *entry = stack->top++;
    entry->block = (char *)ptr;
    entry->mark = mark;
    heap->headroom += stack->size;
    *mark = POOL__CACHED;
    return true;
}

POOL__INLINE void *(pool_heap_alloc)(PoolHeap *heap, size_t size, size_t align)
{
    return pool_heap_alloc_at(heap, size, align, NULL, 0);
}

POOL__INLINE bool(pool_heap_free)(PoolHeap *heap, void *ptr)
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

/* Read the inline paths above and a core, and you know how that allocator works.

   The pool's core    Items, the ready stack, and growth.
   The pool           Indices and walks; set-up, reset, trim and checks.
   The heap's core    Caches; allocating and freeing.
   The heap           Runs; slabs; threads; short cuts; areas; the region; holes; resizing;
                      passthrough; walks, checks and statistics; call stacks; set-up, reset, trim.
   Ranges             Whole in one section.
   The debug layer    Records and guards; file names; leak reports.
   Plumbing           The address map; memory; messages; what differs between systems. */

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef POOL_ASSERT
#include <assert.h>
#define POOL_ASSERT(x) assert(x)
#endif

#ifdef POOL_NO_DEBUG
#define POOL__DEBUGGING(flag) ((void)(flag), false)
#else
#define POOL__DEBUGGING(flag) (flag)
#endif

#if defined(__GNUC__) && !defined(_WIN32)
#define POOL__FORMAT(at, first) __attribute__((format(printf, at, first)))
#else
#define POOL__FORMAT(at, first)
#endif

#if defined(POOL__BUILTINS)
#define POOL__PREFETCH(address) __builtin_prefetch(address)
#define POOL__NEVER_INLINE __attribute__((noinline))
#elif defined(_MSC_VER)
#define POOL__PREFETCH(address) ((void)0)
#define POOL__NEVER_INLINE __declspec(noinline)
#else
#define POOL__PREFETCH(address) ((void)0)
#define POOL__NEVER_INLINE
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

/* No size or alignment above this is accepted, so the sum of a few cannot overflow. */
#define POOL__MAX_SIZE ((size_t)1 << (sizeof(size_t) > 4 ? 36 : 30))

/* Bookkeeping needs no more alignment than this. */
#define POOL__WORD sizeof(uint64_t)

/* The place in the user's code that made a call. file is NULL if that is unknown. */
typedef struct Pool__Site {
    const char *file;
    int line;
} Pool__Site;

/* For %llu and %llx, which every C library prints alike. */
#define POOL__NUMBER(value) ((unsigned long long)(value))
#define POOL__ADDRESS(ptr) ((unsigned long long)(uintptr_t)(ptr))

static const Pool__Site pool__nowhere = {NULL, 0};

/* The memory set aside for one allocation, and the part of it that the user has. They differ by
   rounding, and by the debug layer's record and guards. */
typedef struct Pool__Block {
    char *start, *item;
    size_t bytes, size;
} Pool__Block;

/* What a pointer turned out to be. */
typedef enum Pool__Verdict {
    POOL__LIVE,
    POOL__DEAD,
    POOL__INTERIOR,
    POOL__DEAD_OR_INTERIOR,
    POOL__FOREIGN
} Pool__Verdict;

/* What the cores need from the debug layer. Without desc.debug, these only poison and trace. */
struct Pool__CallStack;
static void pool__hand_out(Pool__Core *core, const Pool__Block *block, size_t kept, size_t align,
                           Pool__Site site, struct Pool__CallStack *stack);
static void pool__take_back(Pool__Core *core, char *start, size_t bytes, Pool__Site site);
static bool pool__inspect_live(const Pool__Core *core, const char *start, size_t bytes);
static bool pool__inspect_slot(const Pool__Core *core, const char *start, size_t bytes);
static void pool__fill_dead(char *start, size_t bytes);
static bool pool__refuse(const Pool__Core *core, const char *call, const void *ptr,
                         Pool__Verdict verdict, const char *start, Pool__Site site);

/* And from the plumbing. */
static inline Pool__Span *pool__map_find(const Pool__Map *map, const void *ptr);
static Pool__Span *pool__new_span(const Pool__Core *core, Pool__Map *map, size_t bytes);
static void *pool__acquire(const Pool__Core *core, size_t bytes, size_t align);
static void pool__release(const Pool__Core *core, void *memory, size_t bytes, size_t align);
static Pool__Site pool__site(const char *file, int line);
static inline void pool__trace(const Pool__Core *core, int event, const void *ptr, size_t size,
                               size_t align, Pool__Site site);
POOL__FORMAT(3, 4)
static bool pool__log(const Pool__Reporter *reporter, Pool__Site site, const char *format, ...);

static size_t pool__min(size_t a, size_t b);
static size_t pool__max(size_t a, size_t b);
static size_t pool__round_up(size_t size, size_t align);
static char *pool__align_up(void *address, size_t align);
static uint64_t pool__low_bits(size_t count);
static size_t pool__bin(uint64_t number);
static size_t pool__bin_start(size_t bin);

/* ---- The pool's core ------------------------------------------------------------------------- */

/* Chunk 0 holds the indices below first_slots. The rest are counted in units of 64 KiB, and the
   later chunks start at the numbers where pool__bin steps: 0 to 32, and then 16 for each doubling.
   So a large pool grows by a sixteenth, and has few chunks. */
static size_t pool__chunk_base(const Pool *pool, size_t number)
{
    return number ? pool->first_slots + pool__bin_start(number - 1) * pool->unit_slots : 0;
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
    if (POOL__DEBUGGING(pool->core.debug)) pool__fill_dead(start, slot_count * pool->stride);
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
        Pool__Chunk **later = (Pool__Chunk **)pool__acquire(&pool->core, size * entry, POOL__WORD);
        if (!later) return false;
        for (size_t i = 0; i < size; i++) later[i] = pool__chunk(pool, i + 1);
        pool__release(&pool->core, (void *)pool->later, pool->later_size * entry, POOL__WORD);
        pool->later = later;
        pool->later_size = size;
    }

    /* The map needs even a short last chunk to take a whole unit. */
    size_t count = pool__min(pool__chunk_base(pool, number + 1), pool->max_capacity) - base;
    size_t bytes = pool__chunk_bytes(pool, number ? pool__max(count, pool->unit_slots) : count);
    Pool__Span *span = bytes ? pool__new_span(&pool->core, &pool->map, bytes) : NULL;
    if (span) pool__install_chunk(pool, (Pool__Chunk *)span, number, count);
    return span != NULL;
}

/* Follows each change of `drawn`. An allocation at the floor would set a new peak, so it takes the
   slow path, which records that. The inline path need not count. */
static void pool__set_bounds(Pool *pool)
{
    pool->peak = pool__max(pool->peak, pool_count(pool));
    pool->floor = pool->core.watched ? SIZE_MAX : pool->drawn - pool__min(pool->peak, pool->drawn);
    pool->ceiling = pool->core.watched ? 0 : (size_t)POOL__READY;
}

static void *pool__new_item(Pool *pool, Pool__Site site)
{
    if (!pool->stride)
        pool__log(&pool->core.reporter, site, "used before pool_init or after pool_destroy");

    /* Refill an empty stack part way, as if each group's slots had been freed from the last down.
       Their bits stay set until they are popped. */
    if (!pool->top) {
        if (!pool->open && !pool__grow(pool)) return NULL;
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
    }

    POOL_ASSERT(pool->top > 0 && pool->top <= POOL__READY);
    char *item = pool__pop_ready(pool);
    Pool__Block block = {item - pool->front, item, pool->stride, pool->item_size};
    pool__set_bounds(pool);
    pool__inspect_slot(&pool->core, block.start, block.bytes);
    pool__hand_out(&pool->core, &block, 0, pool->align, site, NULL);
    return item;
}

POOL_API void *pool__alloc(Pool *pool, const char *file, int line)
{
    void *item = pool__new_item(pool, pool__site(file, line));
    if (item && pool->item_template) memcpy(item, pool->item_template, pool->item_size);
    if (item && pool->item_init) pool->item_init(pool->item_init_user, item);
    return item;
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

POOL_API bool pool__free(Pool *pool, void *item, const char *file, int line)
{
    Pool__Site site = pool__site(file, line);
    Pool__Span *chunk;
    size_t slot = 0;
    if (!item) return true;

    /* Refuse all but a live item with sound guards. */
    Pool__Verdict verdict = pool__find_item(pool, item, &chunk, &slot);
    char *start = verdict <= POOL__DEAD ? (char *)item - pool->front : NULL;
    if (verdict != POOL__LIVE) return pool__refuse(&pool->core, "free", item, verdict, start, site);
    if (!pool__inspect_live(&pool->core, start, pool->stride)) return false;
    pool__trace(&pool->core, 'f', item, pool->item_size, pool->align, site);
    pool__take_back(&pool->core, start, pool->stride, site);

    /* Spill a full stack. Its slots are vacant already, so their groups need only be listed. */
    if (pool->top == POOL__READY) {
        for (size_t i = 0; i < pool->top; i++)
            if (!pool->ready.group[i]->next) pool__open_group(pool, pool->ready.group[i]);
        pool->drawn -= pool->top;
        pool->top = 0;
        pool__set_bounds(pool);
    }
    pool__push_ready(pool, item, pool__groups(chunk) + slot / 64, slot);
    return true;
}

/* ---- The pool: indices and walks ------------------------------------------------------------- */

static size_t pool__chunk_number(const Pool *pool, size_t index)
{
    if (index < pool->first_slots || !pool->unit_slots) return 0;
    return pool__bin((index - pool->first_slots) / pool->unit_slots) + 1;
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
    if (slot >= chunk->span.count || pool__bit(pool__groups(&chunk->span)[slot / 64].vacant, slot))
        return NULL;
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

/* ---- The pool: set-up, reset, trim and checks ------------------------------------------------ */

enum { POOL__GUARD = 24 }; /* bytes on either side of an item, when debugging */

typedef struct Pool__Leaks Pool__Leaks;

/* Calls pool__note_record on each live allocation of an object, in any order. */
typedef void Pool__LeakWalk(const void *object, Pool__Leaks *leaks);

/* What the layers need besides. */
static size_t pool__debug_front(size_t align);
static void pool__note_record(Pool__Leaks *leaks, const Pool__Core *core, const char *start);
static size_t pool__report_leaks(const Pool__Reporter *reporter, Pool__LeakWalk *walk,
                                 const void *object, const PoolCheckpoint *checkpoint);
static PoolCheckpoint pool__checkpoint(const void *object, uint64_t serial, const char *name);
static void pool__break_on(Pool__Core *core, uint64_t serial);
static Pool__Divisor pool__divisor(size_t size);
static void pool__map_remove(const Pool__Core *core, Pool__Map *map, const Pool__Span *span);
static void pool__discard(const Pool__Core *core, void *start, size_t bytes);
static void pool__set_reporter(Pool__Reporter *reporter, const char *kind, const char *name,
                               PoolLogFn *log, void *log_user);

static const PoolCheckpoint pool__the_start = {NULL, 0, ""};

static const char *pool__buffer_fault(const void *buffer, size_t size)
{
    if (buffer && !size) return "desc.buffer needs desc.buffer_size";
    return size && !buffer ? "desc.buffer_size needs desc.buffer" : NULL;
}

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
static size_t pool__buffer_bytes(const Pool *pool, const PoolDesc *desc, size_t slot_count)
{
    size_t bytes = pool__chunk_bytes(pool, slot_count);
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
    /* Find the most slots that fit, one bit at a time. */
    size_t count = 0;
    size_t most = desc->capacity && !desc->max_capacity ? desc->capacity : pool->max_capacity;
    for (size_t bit = POOL__MAX_SIZE; bit; bit /= 2) {
        size_t bytes = pool__buffer_bytes(pool, desc, count + bit);
        if (bytes && bytes <= desc->buffer_size && count + bit <= most) count += bit;
    }
    if (count < pool__max(desc->capacity, 1))
        return pool__log(&pool->core.reporter, pool__nowhere,
                         "desc.buffer_size %llu holds %llu items, and desc.capacity needs %llu",
                         POOL__NUMBER(desc->buffer_size), POOL__NUMBER(count),
                         POOL__NUMBER(pool__max(desc->capacity, 1)));

    size_t before = desc->item_template ? pool->item_size : 0;
    POOL__UNPOISON(desc->buffer, desc->buffer_size);
    pool->buffer = desc->buffer;
    pool->item_template = before ? memmove(desc->buffer, desc->item_template, before) : NULL;
    pool->first_slots = pool->max_capacity = count;
    pool->map.lone = (Pool__Span *)pool__align_up((char *)desc->buffer + before, POOL__WORD);
    pool->map.lone->bytes = pool__chunk_bytes(pool, count);
    pool__install_chunk(pool, (Pool__Chunk *)pool->map.lone, 0, count);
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

POOL_API bool pool_init(Pool *pool, const PoolDesc *desc)
{
    PoolDesc zero;
    Pool__Core *core = &pool->core;
    memset(&zero, 0, sizeof zero);
    memset(pool, 0, sizeof *pool);
    if (!desc) desc = &zero;
    pool__set_reporter(&core->reporter, "pool", desc->name, desc->log, desc->log_user);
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
    if (!fault) fault = pool__buffer_fault(desc->buffer, desc->buffer_size);
    if (fault) pool__log(&core->reporter, pool__nowhere, "%s", fault);
    else if (desc->buffer ? pool__init_in_buffer(pool, desc) : pool__init_growing(pool, desc))
        return true;
    memset(pool, 0, sizeof *pool);
    return false;
}

POOL_API void *pool_calloc_at(Pool *pool, const char *file, int line)
{
    void *item = pool__new_item(pool, pool__site(file, line));
    return item ? memset(item, 0, pool->item_size) : NULL;
}

POOL_API void *(pool_calloc)(Pool *pool)
{
    return pool_calloc_at(pool, NULL, 0);
}

/* Starts the stack and the open list afresh from the bits, so that low indices are used first. */
static void pool__reopen(Pool *pool, bool free_all)
{
    pool->drawn = free_all ? 0 : pool_count(pool);
    pool->top = 0;
    pool->open = NULL;
    for (size_t number = pool->later_size + 1; number-- > 0;) {
        const Pool__Chunk *chunk = pool__chunk(pool, number);
        for (size_t i = chunk ? pool__group_count(chunk->span.count) : 0; i-- > 0;) {
            Pool__Group *group = pool__groups(&chunk->span) + i;
            if (free_all) group->vacant = group->all;
            group->next = NULL;
            if (group->vacant) pool__open_group(pool, group);
        }
    }
    pool__set_bounds(pool);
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
    pool__reopen(pool, true);
    pool__trace(&pool->core, 'r', NULL, 0, 0, site);
}

POOL_API void(pool_reset)(Pool *pool)
{
    pool_reset_at(pool, NULL, 0);
}

static size_t pool__live_in_chunk(const Pool__Span *chunk)
{
    size_t live = chunk->count;
    for (size_t i = 0; i < pool__group_count(chunk->count); i++)
        live -= pool__count_bits(pool__groups(chunk)[i].vacant);
    return live;
}

/* Checks the guards and fills of each slot, when debugging. */
static bool pool__inspect_chunk(const Pool *pool, const Pool__Span *chunk)
{
    bool sound = true;
    for (size_t slot = 0; POOL__DEBUGGING(pool->core.debug) && slot < chunk->count; slot++) {
        const char *start = chunk->start - pool->front + slot * pool->stride;
        if (pool__bit(pool__groups(chunk)[slot / 64].vacant, slot))
            sound &= pool__inspect_slot(&pool->core, start, pool->stride);
        else sound &= pool__inspect_live(&pool->core, start, pool->stride);
    }
    return sound;
}

/* Leaves the ready stack and the open list for the caller to rebuild. */
static void pool__drop_chunk(Pool *pool, size_t number, bool discard)
{
    Pool__Span *chunk = &pool__chunk(pool, number)->span;
    size_t bytes = chunk->bytes;
    pool__inspect_chunk(pool, chunk);
    *(number ? &pool->later[number - 1] : &pool->first) = NULL;
    pool->gap = pool__min(pool->gap, number);
    pool->capacity -= chunk->count;
    pool->bytes -= bytes;
    pool__map_remove(&pool->core, &pool->map, chunk);
    if (discard) pool__discard(&pool->core, chunk, bytes);
    if (pool->buffer) POOL__UNPOISON(chunk, bytes);
    else pool__release(&pool->core, chunk, bytes, POOL__WORD);
}

static void pool__release_chunk_list(Pool *pool)
{
    pool__release(&pool->core, (void *)pool->later, pool->later_size * sizeof(void *), POOL__WORD);
    pool->later = NULL;
    pool->later_size = 0;
}

POOL_API void pool_trim(Pool *pool, size_t keep)
{
    if (pool->buffer) return;
    for (size_t number = pool->later_size + 1; number-- > 0;) {
        const Pool__Chunk *chunk = pool__chunk(pool, number);
        if (chunk && pool->capacity - chunk->span.count >= keep &&
            !pool__live_in_chunk(&chunk->span))
            pool__drop_chunk(pool, number, true);
    }
    if (!pool->capacity) pool__release_chunk_list(pool);

    /* In the chunks that stay, the system may have the pages of each stretch of empty groups, once
       room for `keep` items has been passed. The debug layer needs its fills. */
    size_t passed = 0;
    for (size_t number = 0; number <= pool->later_size && !pool->core.debug; number++) {
        const Pool__Chunk *chunk = pool__chunk(pool, number);
        for (size_t slot = 0, idle = 0; chunk && slot < chunk->span.count; slot += 64) {
            const Pool__Group *group = pool__groups(&chunk->span) + slot / 64;
            size_t count = pool__min(64, chunk->span.count - slot);
            if (passed >= keep && group->vacant == group->all) idle += count;
            passed += count;
            if (!idle || (slot + 64 < chunk->span.count && group[1].vacant == group[1].all))
                continue;
            char *end = group->items + count * pool->stride;
            pool__discard(&pool->core, end - idle * pool->stride, idle * pool->stride);
            idle = 0;
        }
    }
    pool__reopen(pool, false);
    pool->trims++;
}

POOL_API PoolStats pool_stats(const Pool *pool)
{
    size_t tables = pool->map.size * sizeof(Pool__Cell) + pool->later_size * sizeof(void *) +
                    pool->core.files.grown_size;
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
    return pool__log(&pool->core.reporter, pool__nowhere,
                     "damaged bookkeeping: %llu items live, not %llu", POOL__NUMBER(live),
                     POOL__NUMBER(pool_count(pool)));
}

static void pool__walk_items(const void *object, Pool__Leaks *leaks)
{
    const Pool *pool = (const Pool *)object;
    PoolIter iter = pool_iter((Pool *)(uintptr_t)pool);
    for (char *item; (item = (char *)pool_next(&iter)) != NULL;)
        pool__note_record(leaks, &pool->core, item - pool->front);
}

POOL_API PoolCheckpoint pool_checkpoint(const Pool *pool, const char *name)
{
    return pool__checkpoint(pool, pool->core.serial, name);
}

POOL_API size_t pool_report_leaks(Pool *pool, PoolCheckpoint since)
{
    if (POOL__DEBUGGING(pool->core.debug))
        return pool__report_leaks(&pool->core.reporter, pool__walk_items, pool, &since);
    pool__log(&pool->core.reporter, pool__nowhere, "a leak report needs desc.debug");
    return pool_count(pool);
}

POOL_API void pool_break_on(Pool *pool, uint64_t serial)
{
    pool__break_on(&pool->core, serial);
}

POOL_API void pool_destroy(Pool *pool)
{
    const Pool__Core *core = &pool->core;
    if (POOL__DEBUGGING(core->debug)) pool_report_leaks(pool, pool__the_start);
    pool__trace(core, 'r', NULL, 0, 0, pool__nowhere);
    for (size_t number = 0; number <= pool->later_size; number++)
        if (pool__chunk(pool, number)) pool__drop_chunk(pool, number, false);
    pool__release_chunk_list(pool);
    if (!pool->buffer) pool__release(core, pool->item_template, pool->item_size, POOL__WORD);
    pool__release(core, core->files.grown, core->files.grown_size, POOL__WORD);
    memset(pool, 0, sizeof *pool);
}

#ifndef POOL_NO_HEAP

/* ---- The heap's core ------------------------------------------------------------------------- */

/* The heap has three tiers, each of which draws on the next:

       caches    a stack of free blocks for each size class, which the inline paths push and pop
       slabs     runs that are cut into slots of one size, for blocks of up to 1024 bytes
       runs      whole pages of an area, kept in bins by length and joined when freed, as in TLSF

   The caches are only a short cut: a block can always come from a slab or run, and go back to it.
   Everything here runs with the heap's lock held, if it has one. But a thread of a shared heap also
   pops and pushes its own cache without it: see "The heap: threads" and "short cuts". */

enum { POOL__NONE, POOL__FREE, POOL__BLOCK, POOL__SLAB, POOL__KINDS }; /* of a tag */

enum {
    POOL__TRIES = 8,        /* runs looked at in a bin whose runs may be too short */
    POOL__DEPTH = 64,       /* blocks in a stack, at most */
    POOL__STACKED = 1 << 18 /* and their bytes */
};

typedef struct Pool__Run {
    Pool__Area *area; /* NULL: no run */
    size_t first, pages;
} Pool__Run;

/* A block, and what holds it: a slab or a run, or in a passthrough heap neither. */
typedef struct Pool__Place {
    Pool__Block block;
    Pool__Run run; /* for a slot, only run.area is set */
    Pool__Slab *slab;
    uint8_t *mark; /* set if it came from a cache */
} Pool__Place;

/* The two lower tiers, which follow the core. */
static Pool__Run pool__find_run(const Pool__Zone *zone, size_t pages);
static Pool__Run pool__claim(PoolHeap *heap, Pool__Run from, size_t skip, size_t pages);
static void pool__free_run(PoolHeap *heap, Pool__Run run);
static void pool__add_slab(PoolHeap *heap, Pool__Cache *cache, size_t index);
static inline Pool__Slab *pool__slab_at(const Pool__Area *area, size_t page);
static size_t pool__slot_of(const Pool__Slab *slab, const void *ptr);
static inline char *pool__take_slot(Pool__Slab **open);
static inline void pool__free_slots(PoolHeap *heap, Pool__Slab *slab, uint64_t bits);

/* What the core needs from the heap's layers and the plumbing. */
static Pool__Run pool__obtain_run(PoolHeap *heap, Pool__Cache *cache, size_t zone, size_t pages,
                                  size_t slack);
static Pool__Cache *pool__enter(PoolHeap *heap);
static void pool__leave(const PoolHeap *heap);
static Pool__Cache *pool__cache_at(const PoolHeap *heap, size_t seat);
static bool pool__steal_slab(PoolHeap *heap, Pool__Cache *cache, size_t index);
static bool pool__wasteful(const PoolHeap *heap);
static void pool__refill_from_holes(PoolHeap *heap, Pool__Stack *stack);
static void pool__free_mixed(PoolHeap *heap, Pool__Area *area, Pool__Slab *slab, uint8_t *mark,
                             size_t size);
static bool pool__pass_alloc(PoolHeap *heap, size_t bytes, size_t align, Pool__Block *block);
static bool pool__pass_find(const PoolHeap *heap, const void *ptr, Pool__Block *block);
static void pool__pass_free(PoolHeap *heap, const Pool__Block *block);
static struct Pool__CallStack *pool__call_stack(PoolHeap *heap);
static void pool__inspect_claim(const Pool__Core *core, Pool__Run run, bool more_follows);
static void pool__find_item_and_size(const PoolHeap *heap, Pool__Block *block);
static inline size_t pool__next_bit(const uint64_t *words, size_t at, size_t end);
static inline size_t pool__last_bit(const uint64_t *words, size_t end);
static inline void pool__copy_poisoned(void *to, const void *from, size_t bytes);

/* Reads and writes of what other threads may look at with no lock. */
static inline uintptr_t pool__load(const void *word);
static inline void pool__store(void *word, uintptr_t value);
static inline size_t pool__get_mark(const uint8_t *mark);
static inline void pool__set_mark(uint8_t *mark, size_t value);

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

/* Counts blocks that leave the slabs and runs. */
static void pool__count_out(PoolHeap *heap, size_t count, size_t bytes)
{
    heap->count += count;
    heap->used += bytes;
    if (POOL__RARELY(heap->used > heap->peak)) heap->peak = heap->used;
}

/* ---- The heap's core: caches ----------------------------------------------------------------- */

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
        (Pool__Entry *)pool__acquire(&heap->core, depth * sizeof(Pool__Entry), POOL__WORD);
    if (!stack->bottom) return NULL;
    stack->limit = stack->bottom + depth;
    stack->size = size;
    pool__store(&stack->top, (uintptr_t)stack->bottom);
    return stack;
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

/* ---- The heap's core: allocating and freeing ------------------------------------------------- */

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
    POOL_ASSERT(block->start);
    if (pool__rear(heap) == sizeof size)
        pool__copy_poisoned(block->start + block->bytes - sizeof size, &size, sizeof size);
}

/* Finds `bytes` in the first tier that has them, and sets block->start and block->bytes. `slack` is
   room to grow into, should they need a new area. */
static bool pool__find_room(PoolHeap *heap, Pool__Cache *cache, size_t bytes, size_t align,
                            size_t slack, Pool__Block *block)
{
    POOL_ASSERT(cache);

    /* Slots start 64 bytes into a page, so a slot whose size is a multiple of align is aligned. A
       debug heap has no slabs, so that each record starts a page, and is found after its free. */
    bool slotted = align <= POOL__SLAB_HEAD && !POOL__DEBUGGING(heap->core.debug);
    if (slotted) bytes = pool__round_up(bytes, align);

    /* From the cache. An empty stack is refilled from an open slab, from holes if the heap is
       riddled with them, or else from a new slab or a free run. */
    bool cached = slotted && !heap->uncached && bytes <= POOL__MAX_CACHED;
    size_t size_class = cached ? pool__class(bytes) : 0;
    Pool__Stack *stack = cached ? pool__stack(heap, cache, size_class) : NULL;
    if (stack) bytes = stack->size;
    size_t largest_slot = heap->uncached ? 1024 : 1024 - POOL__ALIGN;
    size_t index = slotted && bytes <= largest_slot ? bytes / POOL__ALIGN - 1 : SIZE_MAX;
    Pool__Slab **open = index < POOL__SLOT_SIZES ? &cache->open[index] : NULL;
    if (stack && stack->top == stack->bottom && !(open && *open))
        pool__refill_from_holes(heap, stack);
    if (!stack || stack->top == stack->bottom) {
        if (open && !*open) pool__add_slab(heap, cache, index);
        if (stack && open) pool__refill(heap, stack, open);
        else if (stack) pool__refill_runs(heap, stack);
    }
    block->bytes = bytes;
    if (stack && !pool__empty(stack)) {
        block->start = pool__pop(stack, size_class);
        return true;
    }

    /* From a run, unless a slab has room. The run gets a mark if its size is that of a class. */
    if (!open || !*open) {
        size_t pages = pool__pages_for(bytes), most = pages + (align - 1) / POOL__PAGE;
        size_t zone = most > POOL__MAX_CACHED / POOL__PAGE ? POOL__LARGE : POOL__MEDIUM;
        Pool__Run run = pool__obtain_run(heap, cache, zone, most, slack / POOL__PAGE);
        if (run.area) {
            char *item = pool__page_start(run.area, run.first) + pool__front(heap, align);
            size_t skip = (size_t)(pool__align_up(item, align) - item) / POOL__PAGE;
            run = pool__claim(heap, run, skip, pages);
            pool__set_tag(run.area, run.first, POOL__BLOCK, pages);
            block->start = pool__page_start(run.area, run.first);
            block->bytes = pages * POOL__PAGE;
            uint8_t *mark = pool__mark(heap, run.area, block->start);
            if (mark && stack && block->bytes == bytes) pool__set_mark(mark, size_class);
            pool__count_out(heap, 1, block->bytes);
            return true;
        }
    }

    /* From a slab. A full heap lends a larger slot. */
    for (; index < POOL__SLOT_SIZES; index += align / POOL__ALIGN) {
        if (!cache->open[index]) continue;
        block->start = pool__take_slot(&cache->open[index]);
        block->bytes = (index + 1) * POOL__ALIGN;
        pool__count_out(heap, 1, block->bytes);
        return true;
    }
    return false;
}

/* Makes a block of `size` bytes, but does not hand it out yet. */
static bool pool__new_block(PoolHeap *heap, Pool__Cache *cache, size_t size, size_t align,
                            size_t slack, Pool__Block *block)
{
    size_t front = pool__front(heap, align), bytes = pool__max(front + size + pool__rear(heap), 1);
    if (heap->passthrough ? !pool__pass_alloc(heap, bytes, align, block)
                          : !pool__find_room(heap, cache, bytes, align, slack, block))
        return false;
    pool__use_headroom(heap, block->bytes);
    block->item = block->start + front;
    pool__set_size(heap, block, size);
    return true;
}

/* Says what any pointer is, by the map, the mark, and then the tags. It never reads through one
   that is not a block's. */
static Pool__Verdict pool__find_block(const PoolHeap *heap, const void *ptr, Pool__Place *place)
{
    Pool__Block *block = &place->block;
    memset(place, 0, sizeof *place);
    if (heap->passthrough) {
        if (!pool__pass_find(heap, ptr, block)) return POOL__FOREIGN;
    } else {
        Pool__Area *area = place->run.area = (Pool__Area *)pool__map_find(&heap->map, ptr);
        if (!area) return POOL__FOREIGN;
        uint8_t *mark = pool__mark(heap, area, ptr);
        size_t size_class = mark ? pool__get_mark(mark) : (size_t)POOL__UNMARKED;
        size_t page = pool__page_of(area, (const char *)ptr - POOL__DEBUGGING(heap->core.debug));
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
        return pool__inspect_live(&heap->core, place->block.start, place->block.bytes);
    if (heap->passthrough)
        return pool__log(&heap->core.reporter, site,
                         "%s of 0x%llx, a dead, interior or foreign pointer", call,
                         POOL__ADDRESS(ptr));
    return pool__refuse(&heap->core, call, ptr, verdict, place->block.start, site);
}

static void pool__free_block(PoolHeap *heap, Pool__Cache *cache, const Pool__Place *place,
                             Pool__Site site)
{
    Pool__Block block = place->block;
    POOL_ASSERT(block.start);
    pool__take_back(&heap->core, block.start, block.bytes, site);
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
        return pool__log(&heap->core.reporter, site, "alignment %llu is no power of two",
                         POOL__NUMBER(*align));
    *align = pool__max(*align, POOL__ALIGN);
    return size <= POOL__MAX_SIZE && *align <= POOL__MAX_SIZE / 4;
}

POOL__NEVER_INLINE static void *pool__alloc_any(PoolHeap *heap, size_t size, size_t align,
                                                const char *file, int line)
{
    Pool__Site site = pool__site(file, line);
    Pool__Block block = {NULL, NULL, 0, 0};
    Pool__Cache *cache = pool__enter(heap);
    if (pool__sensible(heap, size, &align, site) &&
        pool__new_block(heap, cache, size, align, 0, &block))
        pool__hand_out(&heap->core, &block, 0, align, site, pool__call_stack(heap));
    pool__leave(heap);
    return block.item;
}

POOL__NEVER_INLINE static bool pool__free_any(PoolHeap *heap, void *ptr, const char *file, int line)
{
    Pool__Site site = pool__site(file, line);
    Pool__Place place;
    if (!ptr) return true;
    Pool__Cache *cache = pool__enter(heap);
    bool accepted = pool__accept(heap, "free", ptr, &place, site);
    if (accepted) {
        pool__trace(&heap->core, 'f', ptr, place.block.size, 0, site);
        pool__free_block(heap, cache, &place, site);
    }
    pool__leave(heap);
    return accepted;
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
    if (POOL__DEBUGGING(heap->core.debug))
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

/* Takes `pages` out of a free run, `skip` pages in. What is left on either side stays free. */
static Pool__Run pool__claim(PoolHeap *heap, Pool__Run from, size_t skip, size_t pages)
{
    Pool__Run run = pool__run(from.area, from.first + skip, pages);
    size_t rest = from.pages - skip - pages;
    POOL_ASSERT(from.area && from.pages >= skip + pages);
    pool__bin_remove(heap, from);
    if (POOL__DEBUGGING(heap->core.debug)) pool__inspect_claim(&heap->core, run, rest > 0);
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

/* ---- The heap: slabs ------------------------------------------------------------------------- */

/* The slab that a page is part of, if any. */
static inline Pool__Slab *pool__slab_at(const Pool__Area *area, size_t page)
{
    if (pool__kind(area, page) != POOL__SLAB) return NULL;
    return (Pool__Slab *)(void *)pool__page_start(area, page - pool__number(area, page));
}

/* The slot that starts at an address, or else a huge number. */
static size_t pool__slot_of(const Pool__Slab *slab, const void *ptr)
{
    return pool__divide((uintptr_t)ptr - (uintptr_t)slab - POOL__SLAB_HEAD, slab->divisor);
}

static void pool__open_slab(Pool__Cache *cache, Pool__Slab *slab)
{
    Pool__Slab **open = &cache->open[slab->size / POOL__ALIGN - 1];
    slab->seat = (uint16_t)cache->seat;
    slab->next = *open;
    if (*open) (*open)->previous = slab;
    *open = slab;
}

/* Gives a cache an open slab, with slots of (index + 1) * 16 bytes; unless there is no room for
   one, or a small heap is better off without. */
static void pool__add_slab(PoolHeap *heap, Pool__Cache *cache, size_t index)
{
    /* Slabs grow with the heap and with the demand for their size, so that half-used ones never
       waste much of either. With marks they are whole KiB, so no two share a cache line of them. */
    size_t size = (index + 1) * POOL__ALIGN, longest = heap->uncached ? 8192 : 16384 - 64;
    size_t count = pool__max(heap->capacity / 512 / size, heap->slot_count[index] / 2);
    if (count < 2 && size > 512 && heap->uncached) return;
    count = pool__min(pool__max(count, 2), longest / size);
    size_t pages = pool__pages_for(POOL__SLAB_HEAD + count * size);
    pages = pool__min(pool__round_up(pages, heap->uncached ? 1 : 4), 64 * size / POOL__PAGE);

    /* A somewhat shorter slab is better than growing. So is another thread's, if much is idle. */
    Pool__Run run = pool__find_run(&heap->zones[POOL__SMALL], pages);
    if (!run.area) run = pool__longest_run(&heap->zones[POOL__SMALL]);
    if (run.pages < pool__max(pool__pages_for(POOL__SLAB_HEAD + 2 * size), pages / 4)) {
        if (heap->thread_caches && pool__wasteful(heap) && pool__steal_slab(heap, cache, index))
            return;
        run = pool__obtain_run(heap, cache, POOL__SMALL, pages, 0);
        if (!run.area) return;
    }
    run = pool__claim(heap, run, 0, pool__min(pages, run.pages));

    Pool__Slab *slab = (Pool__Slab *)(void *)pool__page_start(run.area, run.first);
    count = (run.pages * POOL__PAGE - POOL__SLAB_HEAD) / size;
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
    Pool__Slab **open = &pool__cache_at(heap, slab->seat)->open[index];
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

/* Gives back the slots whose bits are set. */
static inline void pool__free_slots(PoolHeap *heap, Pool__Slab *slab, uint64_t bits)
{
    POOL_ASSERT(bits && !(slab->vacant & bits));
    if (!slab->vacant) pool__open_slab(pool__cache_at(heap, slab->seat), slab);
    slab->vacant |= bits;
    if (slab->vacant == slab->all) pool__replace_spare(heap, slab->size / POOL__ALIGN - 1u, slab);
}

/* ---- The heap: threads ----------------------------------------------------------------------- */

/* Each thread of a shared heap takes a seat, which has a cache that no other thread changes. A pop
   or push needs no lock, and nor does the way from a pointer to its mark. All else takes the heap's
   one lock. tests/pool/shared.pml is a model of this. */

enum { POOL__SEAT_TRIES = 8 }; /* a thread sits in one of this many seats, or in none */

static inline size_t pool__home(uintptr_t key, size_t cells);
static inline uintptr_t pool__thread(void);
static bool pool__can_share(void);
static void pool__spin_lock(long *locked, bool take);

static void pool__lock(const PoolHeap *heap, bool take)
{
    if (heap->lock) heap->lock(heap->lock_user, take);
    else if (heap->shared) pool__spin_lock((long *)(uintptr_t)&heap->locked, take);
}

/* Seats count from 1, and 0 is the heap's own cache. NULL for a seat that was never taken. */
static Pool__Cache *pool__cache_at(const PoolHeap *heap, size_t seat)
{
    return seat ? heap->seats[seat - 1].cache : (Pool__Cache *)(uintptr_t)&heap->cache;
}

/* The seat, among those open to `thread`, that `sitter` has; or NULL. */
static inline Pool__Seat *pool__find_seat(PoolHeap *heap, uintptr_t thread, uintptr_t sitter)
{
    Pool__Seat *seat = &heap->seats[(uint32_t)thread * 0x9E3779B9u >> 25];
    for (int tries = 0; POOL__RARELY(pool__load(&seat->thread) != sitter); seat++)
        if (++tries == POOL__SEAT_TRIES) return NULL;
    return seat;
}

/* The calling thread's cache, or NULL if it has no seat. */
static inline Pool__Cache *pool__own_cache(PoolHeap *heap)
{
    uintptr_t thread = pool__thread();
    const Pool__Seat *seat = pool__find_seat(heap, thread, thread);
    return seat ? seat->cache : NULL;
}

/* Takes the lock, and returns the calling thread's cache. A zeroed heap is set up here, by the
   first call that could need it. */
static Pool__Cache *pool__enter(PoolHeap *heap)
{
    if (!heap->core.reporter.kind[0]) {
        pool__set_reporter(&heap->core.reporter, "heap", NULL, NULL, NULL);
        heap->core.watched = POOL__ASAN;
        heap->inline_size = POOL__ASAN ? 0 : (size_t)POOL__MAX_CACHED;
    }
    pool__lock(heap, true);
    if (!heap->thread_caches) return &heap->cache;

    /* A thread that has the identity of one that ended inherits its seat. */
    uintptr_t thread = pool__thread();
    Pool__Seat *seat = pool__find_seat(heap, thread, thread);
    if (seat) return seat->cache;
    seat = pool__find_seat(heap, thread, 0);
    if (!seat) return &heap->cache;
    if (!seat->cache) {
        Pool__Cache *cache = (Pool__Cache *)pool__acquire(&heap->core, sizeof *cache, 64);
        if (!cache) return &heap->cache;
        seat->cache = (Pool__Cache *)memset(cache, 0, sizeof *cache);
        cache->seat = (size_t)(seat - heap->seats) + 1;
    }
    pool__store(&seat->thread, thread);
    return seat->cache;
}

static void pool__leave(const PoolHeap *heap)
{
    pool__lock(heap, false);
}

/* A slab stays with one cache, so that threads do not write to the same cache lines. But its thread
   may have ended, so it moves rather than let a wasteful heap grow. */
static bool pool__steal_slab(PoolHeap *heap, Pool__Cache *cache, size_t index)
{
    for (size_t seat = 0; seat <= POOL__SEATS; seat++) {
        Pool__Cache *other = pool__cache_at(heap, seat);
        Pool__Slab *slab = other ? other->open[index] : NULL;
        if (!slab) continue;
        other->open[index] = slab->next;
        pool__open_slab(cache, slab);
        return true;
    }
    return false;
}

/* The mark of a pointer that is not in the region, or NULL, while other threads may be changing the
   map. This is the reader of a sequence lock: what it read counts only if the version was even, and
   still is the same. A larger table is stored before its size, so the size read first never exceeds
   the table read. It reads the head of no area but one that shares the pointer's granule. */
static inline uint8_t *pool__mapped_mark(const Pool__Map *map, const void *ptr)
{
    uintptr_t version = pool__load(&map->version), address = (uintptr_t)ptr;
    size_t key = address / POOL__GRANULE + 1, size = pool__load(&map->size);
    const Pool__Cell *cells = (const Pool__Cell *)pool__load(&map->cells);
    size_t at = pool__home(key, size);
    if (!size) return NULL;
    for (int tries = 0; POOL__RARELY(pool__load(&cells[at].key) != key); at = (at + 1) & (size - 1))
        if (++tries == POOL__TRIES) return NULL;
    uintptr_t span = pool__load(&cells[at].is.words[address >= pool__load(&cells[at].is.words[1])]);
    if (POOL__RARELY(!span || (version & ~(uintptr_t)1) != pool__load(&map->version))) return NULL;
    return pool__area_mark((const Pool__Area *)span, ptr);
}

/* ---- The heap: short cuts -------------------------------------------------------------------- */

/* Three common cases are left out of the inline paths, and still need not take the whole slow path.
   A shared heap asks which thread this is, and a compiler that inlined the question could keep the
   answer while a fiber moves to another thread. A block outside the window needs the map. A heap in
   a buffer has no room for caches, and goes to its slabs. */

POOL__NEVER_INLINE POOL_API void *pool__heap_alloc(PoolHeap *heap, size_t size, size_t align,
                                                   const char *file, int line)
{
    size_t index = (size - 1) / POOL__ALIGN;
    if (POOL__RARELY(size - 1 >= POOL__MAX_CACHED || (align && !pool__plain(align))))
        return pool__alloc_any(heap, size, align, file, line);
    if (heap->thread_caches) {
        Pool__Cache *cache = pool__own_cache(heap);
        size_t size_class = pool__class(size);
        if (POOL__RARELY(!cache || pool__empty(&cache->stacks[size_class])))
            return pool__alloc_any(heap, size, 0, file, line);
        char *block = pool__pop(&cache->stacks[size_class], size_class);
        POOL__UNPOISON(block, size);
        return block;
    }
    if (POOL__RARELY(!heap->plain_buffer || index >= POOL__SLOT_SIZES || !heap->cache.open[index]))
        return pool__alloc_any(heap, size, 0, file, line);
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
    POOL__POISON(ptr, stack->size);
    return stack;
}

/* The mark of a pointer in an area that has its own, if that is found without probing; or NULL. */
static inline uint8_t *pool__likely_mark(const PoolHeap *heap, const void *ptr)
{
    const Pool__Area *area = (const Pool__Area *)pool__likely_span(&heap->map, (uintptr_t)ptr);
    return POOL__RARELY(!area) ? NULL : pool__area_mark(area, ptr);
}

/* For when the first look, which does not probe the map, has failed. */
POOL__NEVER_INLINE static bool pool__free_mapped(PoolHeap *heap, void *ptr, const char *file,
                                                 int line)
{
    Pool__Cache *cache = heap->thread_caches ? pool__own_cache(heap) : &heap->cache;
    const Pool__Stack *stack = pool__push_marked(cache, ptr, pool__mapped_mark(&heap->map, ptr));
    if (!stack) return pool__free_any(heap, ptr, file, line);
    if (!heap->thread_caches) heap->headroom += stack->size;
    return true;
}

POOL__NEVER_INLINE POOL_API bool pool__heap_free(PoolHeap *heap, void *ptr, const char *file,
                                                 int line)
{
    if (heap->thread_caches) {
        uint8_t *mark = pool__region_mark(heap, ptr);
        if (POOL__RARELY(!pool__push_marked(pool__own_cache(heap), ptr, mark)))
            return pool__free_mapped(heap, ptr, file, line);
        return true;
    }
    if (heap->plain_buffer) return pool__free_in_buffer(heap, ptr, file, line);
    if (!heap->inline_size) return pool__free_any(heap, ptr, file, line);

    const Pool__Stack *stack = pool__push_marked(&heap->cache, ptr, pool__likely_mark(heap, ptr));
    if (POOL__RARELY(!stack)) return pool__free_mapped(heap, ptr, file, line);
    heap->headroom += stack->size;
    return true;
}

/* The size of a live slot or block from a cache, if that can be told at a glance; or else 0. */
static inline size_t pool__quick_size(const PoolHeap *heap, const void *ptr)
{
    if (heap->plain_buffer) {
        size_t slot;
        const Pool__Slab *slab = pool__slab_in_buffer(heap, ptr, &slot);
        return slab ? slab->size : 0u;
    }
    if (POOL__ASAN || !(heap->inline_size || heap->thread_caches)) return 0;
    const uint8_t *mark = pool__region_mark(heap, ptr);
    if (!mark && !heap->thread_caches) mark = pool__likely_mark(heap, ptr);
    else if (!mark) mark = pool__mapped_mark(&heap->map, ptr);
    size_t size_class = mark ? pool__get_mark(mark) : 0;
    return size_class >= POOL__FIRST_CLASS ? pool__class_size(size_class) : 0;
}

/* ---- The heap: areas ------------------------------------------------------------------------- */

enum { POOL__MIN_AREA = (int)POOL__GRANULE / POOL__PAGE, POOL__MAX_STEP = 16384 }; /* in pages */

static size_t pool__span_align(const Pool__Map *map);
static bool pool__inspect_run(const Pool__Core *core, Pool__Run run);
static void pool__discard_holes(const PoolHeap *heap, const Pool__Area *area,
                                const Pool__Slab *slab);

static Pool__Area *pool__take_from_region(PoolHeap *heap, size_t pages);
static bool pool__give_to_region(PoolHeap *heap, Pool__Area *area);

/* How many marks an area needs of its own; NULL stands for a new one outside the region. Slots may
   start at any multiple of 16 bytes, and runs at any page. */
static size_t pool__marks_per_page(const PoolHeap *heap, const Pool__Area *area, size_t zone)
{
    if (pool__region_mark(heap, area)) return 0;
    return heap->uncached || zone == POOL__LARGE ? 0 : zone == POOL__SMALL ? 16 : 1;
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

/* Points the inline free at the region. Until there is one, this area will do, if it has the marks
   of small blocks and is the first to. */
static void pool__set_window(PoolHeap *heap, const Pool__Area *area)
{
    Pool__Window *window = &heap->window;
    if (heap->inline_size && heap->region.marks) {
        window->start = heap->region.start;
        window->count = heap->region.marks;
        window->marks = (uint8_t *)(window->start + POOL__REGION);
    } else if (heap->inline_size && !window->count && area && area->zone == POOL__SMALL) {
        window->start = (uintptr_t)area->span.start;
        window->count = (size_t)area->marks * 16;
        window->marks = pool__area_mark(area, area->span.start);
    }
}

/* Lays out an area whose span.bytes is set, as one free run of a zone. */
static void pool__format_area(PoolHeap *heap, Pool__Area *area, size_t zone)
{
    size_t marks = pool__marks_per_page(heap, area, zone);
    size_t pages = pool__pages_in(heap, area, zone);
    POOL_ASSERT(pages * marks / 16 < UINT16_MAX);
    area->zone = (uint8_t)zone;
    area->shift = zone == POOL__SMALL ? 4 : 8;
    area->marks = (uint16_t)((pages * marks + 15) / 16);
    char *body = (char *)(area + 1), *end = (char *)(pool__tags(area) + pages);
    POOL__UNPOISON(body, (size_t)(end - body));
    memset(body, 0, (size_t)(end - body));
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
    pool__inspect_run(&heap->core, whole);
    pool__bin_remove(heap, whole);
    heap->capacity -= whole.pages * POOL__PAGE;
    if (heap->window.count && heap->window.start == (uintptr_t)area->span.start)
        heap->window.count = 0;
    return true;
}

static bool pool__add_area(PoolHeap *heap, size_t zone, size_t pages)
{
    size_t bytes = pool__area_bytes(pages, pool__marks_per_page(heap, NULL, zone));
    Pool__Area *area = zone == POOL__SMALL ? pool__take_from_region(heap, pages) : NULL;
    if (!area) area = (Pool__Area *)pool__new_span(&heap->core, &heap->map, bytes);
    if (!area) return false;
    area->touched = 0;
    area->previous = NULL;
    area->next = heap->areas;
    if (area->next) area->next->previous = area;
    heap->areas = area;
    pool__format_area(heap, area, zone);
    return true;
}

static bool pool__drop_if_empty(PoolHeap *heap, Pool__Area *area)
{
    size_t bytes = area->span.bytes;
    if (!pool__vacate_area(heap, area)) return false;
    if (heap->sweep == area) heap->sweep = area->next;
    if (heap->holes == area) heap->holes = area->next;
    if (area->next) area->next->previous = area->previous;
    *(area->previous ? &area->previous->next : &heap->areas) = area->next;
    pool__map_remove(&heap->core, &heap->map, &area->span);
    if (pool__give_to_region(heap, area)) return true;
    pool__discard(&heap->core, area, bytes);
    pool__release(&heap->core, area, bytes, pool__span_align(&heap->map));
    return true;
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

/* Lets the system have the pages of an area's free runs, but for the first *keep bytes of them. The
   marks and inner tags of such a run are all 0, so they can go too. The debug layer needs its
   fills. */
static void pool__discard_free_runs(const PoolHeap *heap, Pool__Area *area, size_t *keep)
{
    const Pool__Core *core = &heap->core;
    size_t marks = (size_t)POOL__PAGE >> (area->marks ? area->shift : 4); /* for each page */
    for (size_t page = 0, end; page < area->span.count && !core->debug && !core->alloc;
         page = end) {
        end = page + pool__max(pool__run_at(area, page).pages, 1);
        const Pool__Slab *slab = pool__slab_at(area, page);
        if (slab && !slab->slot_count && !*keep) pool__discard_holes(heap, area, slab);
        if (pool__kind(area, page) != POOL__FREE) continue;
        size_t kept = pool__min(*keep, (end - page) * POOL__PAGE);
        size_t first = page + kept / POOL__PAGE, pages = end - first;
        *keep -= kept;
        if (pages < 16) continue;
        pool__discard(core, pool__page_start(area, first), pages * POOL__PAGE - sizeof(Pool__Link));
        pool__discard(core, pool__tags(area) + first + 1, (pages - 2) * sizeof(uint32_t));
        uint8_t *mark = pool__mark(heap, area, pool__page_start(area, first));
        if (mark) pool__discard(core, mark, pages * marks);
    }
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

/* Whether so much is free that a heap which has no room for a block should look into it. */
static bool pool__wasteful(const PoolHeap *heap)
{
    return heap->capacity - heap->used > heap->capacity / 8 + (2 << 20);
}

/* A free run of at least `pages`, by the cheapest means that gives one. If that is a new area, it
   has `slack` pages more. */
static Pool__Run pool__obtain_run(PoolHeap *heap, Pool__Cache *cache, size_t zone, size_t pages,
                                  size_t slack)
{
    Pool__Zone *wanted = &heap->zones[heap->buffer ? (size_t)POOL__SMALL : zone];
    Pool__Run run = pool__find_run(wanted, pages);
    if (run.area) return run;

    /* Give up the spare slabs, and the cache too if it holds much. */
    size_t count = 0, cached = heap->uncached ? 0 : pool__cached_bytes(cache, &count);
    pool__gather(heap, cached > pool__max(heap->capacity / 8, 1 << 20) ? cache : NULL);
    run = pool__find_run(wanted, pages);
    if (run.area || heap->buffer) return run;

    /* Medium blocks can use what the small ones have left. */
    if (zone == POOL__MEDIUM && pool__wasteful(heap)) run = pool__find_run(heap->zones, pages);
    if (run.area) return run;

    /* Take over an empty area of another zone, unless it is so large that it is better kept for
       large blocks. One of this zone was too small, and goes: a growing array would leave a trail
       of them. */
    for (size_t other = 0; other < POOL__ZONES; other++) {
        Pool__Area *area = pool__longest_run(&heap->zones[other]).area;
        if (area && other != zone && area->span.count <= 2 * POOL__MAX_STEP &&
            pool__pages_in(heap, area, zone) >= pages && pool__vacate_area(heap, area)) {
            pool__format_area(heap, area, zone);
            return pool__find_run(wanted, pages);
        }
    }
    run = pool__longest_run(wanted);
    if (run.area) pool__drop_if_empty(heap, run.area);

    /* Grow, by a thirty-second if that much can be had. If much is free that did not serve, the
       system gets idle pages in return, from areas of about twice the new one's size in all. */
    size_t least = pool__max(pages, POOL__MIN_AREA), keep = 0;
    size_t step = pool__min(heap->capacity / POOL__PAGE / 32, POOL__MAX_STEP) / 4 * 4;
    size_t usual = pool__max(pool__max(pages + slack, step), least);
    size_t budget = pool__wasteful(heap) ? 2 * usual : 0;
    heap->credit = 16 * pool__min(usual, POOL__MAX_STEP);
    for (size_t swept = 0; swept < pool__min(budget, heap->capacity / POOL__PAGE);) {
        Pool__Area *area = heap->sweep ? heap->sweep : heap->areas;
        pool__discard_free_runs(heap, area, &keep);
        swept += area->span.count;
        heap->sweep = area->next;
    }
    if ((usual > least && pool__add_area(heap, zone, usual)) || pool__add_area(heap, zone, least))
        return pool__find_run(wanted, pages);

    /* Memory has run out. Any zone will do, and then a new area in place of all the empty ones. */
    bool dropped = false;
    pool__gather(heap, cache);
    for (size_t other = 0; other < POOL__ZONES; other++)
        if ((run = pool__find_run(&heap->zones[other], pages)).area != NULL) return run;
    for (Pool__Area *area = heap->areas, *next; area; area = next) {
        next = area->next;
        dropped |= pool__drop_if_empty(heap, area);
    }
    return dropped && pool__add_area(heap, zone, least) ? pool__find_run(wanted, pages) : run;
}

/* ---- The heap: the region -------------------------------------------------------------------- */

/* The region is reserved when a heap needs a second area for small blocks, so a program may have
   any number of small heaps. Each area is committed as it is cut, and decommitted when it is
   trimmed away. If any of that fails, or the region is full, areas come from malloc. */

typedef enum Pool__PageAction {
    POOL__RESERVE,
    POOL__COMMIT,
    POOL__DECOMMIT,
    POOL__UNRESERVE
} Pool__PageAction;
static uintptr_t pool__pages(Pool__PageAction action, uintptr_t at, size_t size);
static bool pool__map_add(const Pool__Core *core, Pool__Map *map, Pool__Span *span);

enum {
    POOL__RESERVED = POOL__REGION + POOL__REGION / (int)POOL__ALIGN,
    POOL__GRANULES = POOL__REGION / (int)POOL__GRANULE
};

/* Turns an area's granules from vacant to taken, or back. */
static void pool__flip_granules(Pool__Region *region, uintptr_t at, size_t bytes)
{
    size_t first = (at - region->start) / POOL__GRANULE;
    for (size_t i = first; i < first + bytes / POOL__GRANULE; i++)
        region->vacant[i / 64] ^= (uint64_t)1 << i % 64;
}

static bool pool__reserve_region(PoolHeap *heap)
{
    const Pool__Area *area = heap->uncached || heap->core.alloc ? NULL : heap->areas;
    while (area && area->zone != POOL__SMALL) area = area->next;
    if (!area) return false;
    memset(heap->region.vacant, 0xFF, sizeof heap->region.vacant);
    pool__store(&heap->region.start, pool__pages(POOL__RESERVE, 0, POOL__RESERVED));
    return heap->region.start != 0;
}

/* An area that is entered in the map, or NULL. It has about `pages`, or fewer if the first gap is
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
    if (!bytes || (more && !pool__pages(POOL__COMMIT, region->start + POOL__REGION + had, more)) ||
        !pool__pages(POOL__COMMIT, at, bytes))
        return NULL;
    pool__store(&region->marks, marks);
    pool__set_window(heap, NULL);

    Pool__Area *area = (Pool__Area *)at;
    area->span.bytes = bytes;
    if (!pool__map_add(&heap->core, &heap->map, &area->span)) return NULL;
    pool__flip_granules(region, at, bytes);
    return area;
}

/* Takes back an area that has left the map. Its marks are 0 and stay readable, so a late free is
   still refused. False if it is not the region's. */
static bool pool__give_to_region(PoolHeap *heap, Pool__Area *area)
{
    uint8_t *marks = pool__region_mark(heap, area);
    size_t bytes = area->span.bytes;
    if (!marks) return false;
    POOL__UNPOISON(area, bytes);
    pool__flip_granules(&heap->region, (uintptr_t)area, bytes);
    pool__pages(POOL__DECOMMIT, (uintptr_t)area, bytes);
    pool__discard(&heap->core, marks, bytes / POOL__ALIGN);
    return true;
}

static void pool__release_region(PoolHeap *heap)
{
    if (!heap->region.start) return;
    POOL__UNPOISON((void *)heap->region.start, heap->region.marks * POOL__ALIGN);
    pool__pages(POOL__UNRESERVE, heap->region.start, POOL__RESERVED);
    heap->region.start = heap->region.marks = 0;
    if (heap->inline_size) heap->window.count = 0;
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
            pool__discard(&heap->core, (void *)(first + from * POOL__ALIGN),
                          (at - from) * POOL__ALIGN);
        from = at + 1;
    }
}

/* ---- The heap: resizing, and the other calls on a block -------------------------------------- */

/* Whether `bytes` fit a slot or size class, without wasting most of it. */
static bool pool__suits(size_t room, size_t bytes)
{
    return bytes <= room && 2 * bytes + POOL__ALIGN > room;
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
        if (POOL__DEBUGGING(heap->core.debug)) pool__fill_dead(start, tail.pages * POOL__PAGE);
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

static void *pool__resize_block(PoolHeap *heap, Pool__Cache *cache, Pool__Place *place, size_t size,
                                size_t align, Pool__Site site)
{
    /* Stay if that works, or else move. A shrink never fails. */
    Pool__Block *old = &place->block, moved;
    size_t kept = pool__min(size, old->size), capacity = heap->capacity;
    bool aligned = !((uintptr_t)old->item & (align - 1));
    POOL_ASSERT(old->start && old->item);
    bool stays = aligned && pool__resize_in_place(heap, place, size);
    if (!stays && !pool__new_block(heap, cache, size, align, size / 4, &moved)) {
        if (!aligned || size > old->size) return NULL;
        stays = true;
    }
    pool__trace(&heap->core, 'f', old->item, old->size, 0, site);
    if (stays) {
        pool__set_size(heap, old, size);
        pool__hand_out(&heap->core, old, kept, align, site, pool__call_stack(heap));
        return old->item;
    }

    /* If the heap grew for this, each MiB that has been copied goes back to the system at once. So
       a growing array is never resident twice. */
    bool discard = heap->capacity > capacity && !heap->core.debug;
    pool__hand_out(&heap->core, &moved, 0, align, site, pool__call_stack(heap));
    POOL__UNPOISON(old->item, kept);
    for (size_t done = 0, part; done < kept; done += part) {
        part = pool__min(kept - done, 1 << 20);
        memcpy(moved.item + done, old->item + done, part);
        if (discard && part == 1 << 20) pool__discard(&heap->core, old->item + done, part);
    }
    pool__free_block(heap, cache, place, site);
    return moved.item;
}

POOL_API void *pool_heap_realloc_at(PoolHeap *heap, void *ptr, size_t size, size_t align,
                                    const char *file, int line)
{
    Pool__Site site = pool__site(file, line);
    Pool__Place place;
    void *result = NULL;
    if (!ptr) return pool_heap_alloc_at(heap, size, align, file, line);

    /* The common case, a small block, is made from the quick paths. */
    size_t room = pool__plain(align) ? pool__quick_size(heap, ptr) : 0;
    if (room) {
        if (pool__suits(room, size)) return ptr;
        result = pool_heap_alloc_at(heap, size, 0, file, line);
        if (!result) return size < room ? ptr : NULL;
        memcpy(result, ptr, pool__min(size, room));
        pool_heap_free_at(heap, ptr, file, line);
        return result;
    }

    Pool__Cache *cache = pool__enter(heap);
    if (pool__accept(heap, "realloc", ptr, &place, site) &&
        pool__sensible(heap, size, &align, site))
        result = pool__resize_block(heap, cache, &place, size, align, site);
    pool__leave(heap);
    return result;
}

POOL_API void *(pool_heap_realloc)(PoolHeap *heap, void *ptr, size_t size, size_t align)
{
    return pool_heap_realloc_at(heap, ptr, size, align, NULL, 0);
}

POOL_API void *pool_heap_calloc_at(PoolHeap *heap, size_t count, size_t size, size_t align,
                                   const char *file, int line)
{
    size_t bytes = size && count > SIZE_MAX / size ? SIZE_MAX : count * size;
    void *block = pool_heap_alloc_at(heap, bytes, align, file, line);
    return block && bytes <= POOL__MAX_SIZE ? memset(block, 0, bytes) : NULL;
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

/* ---- The heap: passthrough ------------------------------------------------------------------- */

/* The map has a cell for each block. Its key is the item, and its words the bytes and alignment. */

static Pool__Cell *pool__cell(const Pool__Map *map, uintptr_t key);
static bool pool__map_reserve(const Pool__Core *core, Pool__Map *map, size_t more);
static void pool__map_erase(Pool__Map *map, Pool__Cell *cell);
static void pool__map_release(const Pool__Core *core, Pool__Map *map);

static bool pool__pass_alloc(PoolHeap *heap, size_t bytes, size_t align, Pool__Block *block)
{
    if (!pool__map_reserve(&heap->core, &heap->map, 1)) return false;
    block->bytes = POOL__DEBUGGING(heap->core.debug) ? pool__round_up(bytes, POOL__WORD) : bytes;
    block->start = (char *)pool__acquire(&heap->core, block->bytes, align);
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
    pool__release(&heap->core, block->start, block->bytes, cell->is.words[1]);
    pool__map_erase(&heap->map, cell);
}

static void pool__pass_free_all(PoolHeap *heap)
{
    for (size_t i = 0; heap->passthrough && i < heap->map.size; i++) {
        Pool__Cell *cell = &heap->map.cells[i];
        if (cell->key)
            pool__release(&heap->core, (void *)(cell->key - pool__front(heap, cell->is.words[1])),
                          cell->is.words[0], cell->is.words[1]);
        memset(cell, 0, sizeof *cell);
        heap->map.count = 0;
    }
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
        walk->sound &= pool__inspect_run(&walk->heap->core, run);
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
                walk.sound = pool__log(&heap->core.reporter, pool__nowhere,
                                       "damaged bookkeeping in the %llu bytes at 0x%llx",
                                       POOL__NUMBER(run.pages * POOL__PAGE),
                                       POOL__ADDRESS(pool__page_start(area, page)));
            page += run.pages;
        }
    }
    for (size_t i = 0; heap->passthrough && i < heap->map.size; i++) {
        Pool__Block block;
        if (pool__pass_find(heap, (const void *)heap->map.cells[i].key, &block))
            pool__walk_block(&walk, NULL, block.start, block.bytes);
    }
    return walk;
}

static void pool__visit_guards(Pool__Walk *walk, Pool__Block block)
{
    walk->sound &= pool__inspect_live(&walk->heap->core, block.start, block.bytes);
}

static bool pool__check_heap(const PoolHeap *heap)
{
    Pool__Walk walk = pool__walk_heap(heap, pool__visit_guards, NULL, true);
    size_t marked = 0;
    if (!walk.sound) return false;
    if (walk.bytes != heap->used)
        return pool__log(&heap->core.reporter, pool__nowhere,
                         "damaged bookkeeping: %llu bytes live, not %llu", POOL__NUMBER(walk.bytes),
                         POOL__NUMBER(heap->used));
    for (const Pool__Area *area = heap->areas; area; area = area->next)
        for (size_t i = 0; i < (size_t)area->marks * 16; i++)
            marked += ((const uint8_t *)area)[POOL__MARKS_AT + i] != POOL__UNMARKED;
    for (size_t i = 0; i < heap->region.marks; i++)
        marked += *(const uint8_t *)(heap->region.start + POOL__REGION + i) != POOL__UNMARKED;
    return marked == walk.marked || pool__log(&heap->core.reporter, pool__nowhere,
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
    size_t cached_count = 0, cached_bytes = 0, largest = 0, longest = 0;
    pool__lock(heap, true);

    /* Cached blocks are free. One that passes between threads meanwhile may be counted twice. */
    for (size_t seat = 0; !heap->uncached && seat <= (heap->shared ? (size_t)POOL__SEATS : 0);
         seat++)
        if (pool__cache_at(heap, seat))
            cached_bytes += pool__cached_bytes(pool__cache_at(heap, seat), &cached_count);
    stats.count = heap->count - pool__min(cached_count, heap->count);
    stats.used = heap->used - pool__min(cached_bytes, heap->used);
    stats.peak = heap->uncached || heap->shared ? heap->peak : stats.used + heap->headroom;
    stats.capacity = heap->passthrough ? heap->used : heap->capacity;

    /* A stretch serves only the sizes of its zone, and with caches only whole size classes. */
    for (size_t zone = 0; zone < POOL__ZONES; zone++) {
        size_t bytes = pool__longest_stretch(heap, zone);
        longest = pool__max(longest, bytes);
        if (zone == POOL__SMALL && !heap->buffer) bytes = bytes >= 16384 ? 512 : 0;
        if (zone == POOL__MEDIUM && bytes <= 1024 && !heap->core.debug) bytes = 0;
        if (zone == POOL__MEDIUM) bytes = pool__min(bytes, POOL__MAX_CACHED);
        if (zone == POOL__MEDIUM && bytes && !heap->uncached &&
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

/* ---- The heap: call stacks, and leaks by stack ----------------------------------------------- */

enum { POOL__FRAMES = 32 };

/* One copy of each distinct call stack, which lasts as long as the heap. */
typedef struct Pool__CallStack {
    struct Pool__CallStack *next; /* these three serve one report */
    size_t count, bytes;
    size_t depth;
    void *addresses[POOL__FRAMES];
} Pool__CallStack;

static uint64_t pool__mix(uint64_t hash, uint64_t value);
static Pool__CallStack *pool__describe(const PoolHeap *heap, Pool__Block block, PoolBlock *told);

/* The stack of the present call. NULL without desc.stack and desc.debug, or if memory runs out. */
static Pool__CallStack *pool__call_stack(PoolHeap *heap)
{
    Pool__CallStack now, *copy;
    Pool__Map *map = &heap->call_stacks;
    uint64_t hash = 0;
    if (!POOL__DEBUGGING(heap->core.debug) || !heap->stack) return NULL;
    memset(&now, 0, sizeof now);
    now.depth = pool__min(heap->stack(heap->stack_user, now.addresses, POOL__FRAMES), POOL__FRAMES);
    for (size_t i = 0; i < now.depth; i++) hash = pool__mix(hash, (uintptr_t)now.addresses[i]);

    /* Its key is its hash, or the next odd number that no other stack has. */
    if (!pool__map_reserve(&heap->core, map, 1)) return NULL;
    uintptr_t key = (uintptr_t)hash | 1;
    Pool__Cell *cell;
    for (; (cell = pool__cell(map, key))->key; key += 2) {
        copy = (Pool__CallStack *)cell->is.words[0];
        if (copy->depth == now.depth &&
            memcmp(copy->addresses, now.addresses, now.depth * sizeof(void *)) == 0)
            return copy;
    }
    copy = (Pool__CallStack *)pool__acquire(&heap->core, sizeof now, POOL__WORD);
    if (!copy) return NULL;
    *copy = now;
    cell->key = key;
    cell->is.words[0] = (uintptr_t)copy;
    map->count++;
    return copy;
}

/* The stacks that have leaks since a serial number. */
typedef struct Pool__Tally {
    uint64_t since;
    Pool__CallStack *first;
    size_t count;
} Pool__Tally;

static void pool__visit_stack(Pool__Walk *walk, Pool__Block block)
{
    Pool__Tally *tally = (Pool__Tally *)walk->user;
    PoolBlock told;
    Pool__CallStack *stack = pool__describe(walk->heap, block, &told);
    if (!stack || told.serial <= tally->since) return;
    stack->bytes += told.size;
    if (stack->count++) return;
    stack->next = tally->first;
    tally->first = stack;
    tally->count++;
}

/* Takes `count` stacks off a list, and returns them with the heaviest first: a merge sort. */
static Pool__CallStack *pool__sort_stacks(Pool__CallStack **list, size_t count)
{
    Pool__CallStack *sorted = *list, **end = &sorted;
    if (count == 1) {
        *list = sorted->next;
        sorted->next = NULL;
        return sorted;
    }
    Pool__CallStack *left = pool__sort_stacks(list, count / 2);
    Pool__CallStack *right = pool__sort_stacks(list, count - count / 2);
    for (; left && right; end = &(*end)->next) {
        Pool__CallStack **heavier = left->bytes >= right->bytes ? &left : &right;
        *end = *heavier;
        *heavier = (*heavier)->next;
    }
    *end = left ? left : right;
    return sorted;
}

static void pool__visit_leak(Pool__Walk *walk, Pool__Block block)
{
    pool__note_record((Pool__Leaks *)walk->user, &walk->heap->core, block.start);
}

static void pool__walk_blocks(const void *object, Pool__Leaks *leaks)
{
    pool__walk_heap((const PoolHeap *)object, pool__visit_leak, leaks, false);
}

/* The report that pools have too, and then a line for each call stack. */
static size_t pool__report_blocks(const PoolHeap *heap, const PoolCheckpoint *since)
{
    Pool__Tally tally = {since->owner == heap ? since->serial : 0, NULL, 0};
    size_t count = pool__report_leaks(&heap->core.reporter, pool__walk_blocks, heap, since);
    if (heap->stack) pool__walk_heap(heap, pool__visit_stack, &tally, false);
    Pool__CallStack *stack = tally.count ? pool__sort_stacks(&tally.first, tally.count) : NULL;
    for (; stack; stack = stack->next) {
        char text[POOL__FRAMES * 19 + 1] = "";
        for (size_t i = 0, length = 0; i < stack->depth; i++)
            length += (size_t)snprintf(text + length, sizeof text - length, " 0x%llx",
                                       POOL__ADDRESS(stack->addresses[i]));
        pool__log(&heap->core.reporter, pool__nowhere, "%llu leak%s, %llu bytes, from the stack%s",
                  POOL__NUMBER(stack->count), stack->count == 1 ? "" : "s",
                  POOL__NUMBER(stack->bytes), text);
        stack->count = stack->bytes = 0;
    }
    return count;
}

POOL_API size_t pool_heap_report_leaks(PoolHeap *heap, PoolCheckpoint since)
{
    size_t count = 0;
    pool__enter(heap);
    if (POOL__DEBUGGING(heap->core.debug)) {
        count = pool__report_blocks(heap, &since);
    } else {
        pool__log(&heap->core.reporter, pool__nowhere, "a leak report needs desc.debug");
        for (size_t seat = 0; seat <= POOL__SEATS; seat++)
            if (pool__cache_at(heap, seat)) pool__cached_bytes(pool__cache_at(heap, seat), &count);
        count = heap->count - pool__min(count, heap->count);
    }
    pool__leave(heap);
    return count;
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

POOL_API PoolCheckpoint pool_heap_checkpoint(PoolHeap *heap, const char *name)
{
    pool__lock(heap, true);
    PoolCheckpoint checkpoint = pool__checkpoint(heap, heap->core.serial, name);
    pool__lock(heap, false);
    return checkpoint;
}

POOL_API void pool_heap_break_on(PoolHeap *heap, uint64_t serial)
{
    pool__enter(heap);
    pool__break_on(&heap->core, serial);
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
    Pool__Core *core = &heap->core;
    pool__set_reporter(&core->reporter, "heap", desc->name, desc->log, desc->log_user);
    heap->lock = desc->lock, heap->lock_user = desc->lock_user;
    heap->stack = desc->stack, heap->stack_user = desc->stack_user;
    core->watched =
        POOL__ASAN || core->debug || core->trace || heap->lock || heap->shared || heap->passthrough;
    heap->inline_size = core->watched || heap->buffer ? 0 : (size_t)POOL__MAX_CACHED;
    if (!heap->inline_size) heap->window.count = 0;
    pool__set_window(heap, NULL);
    heap->plain_buffer = heap->buffer && !core->watched;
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
    heap->shared = desc->shared && !desc->lock;
    heap->uncached = desc->buffer || heap->core.debug || desc->trace || desc->passthrough;
    heap->thread_caches = heap->map.shared = heap->shared && !heap->uncached;
    pool__label_heap(heap, desc);
    if (!desc->buffer || desc->passthrough) return true;

    /* A word goes to alignment, so that any address gives the same number of pages. */
    POOL__UNPOISON(desc->buffer, desc->buffer_size);
    heap->areas = (Pool__Area *)(void *)pool__align_up(desc->buffer, POOL__WORD);
    memset(heap->areas, 0, sizeof *heap->areas);
    heap->map.lone = &heap->areas->span;
    heap->map.lone->bytes =
        pool__area_bytes(pool__area_pages(desc->buffer_size - POOL__WORD, 0), 0);
    pool__format_area(heap, heap->areas, POOL__SMALL);
    return true;
}

POOL_API bool pool_heap_configure(PoolHeap *heap, const PoolHeapDesc *desc)
{
    PoolHeapDesc zero;
    const Pool__Core *core = &heap->core;
    memset(&zero, 0, sizeof zero);
    if (!desc) desc = &zero;
    if (!pool__check_heap_desc(desc)) return false;

    /* Look for a change to something that live blocks depend on. */
    const char *field = NULL;
    if (desc->buffer != heap->buffer || desc->buffer_size != heap->buffer_size) field = "buffer";
    else if (POOL__DEBUGGING(desc->debug) != core->debug) field = "debug";
    else if (desc->alloc != core->alloc || desc->alloc_user != core->alloc_user) field = "alloc";
    else if (desc->trace != core->trace || desc->trace_user != core->trace_user) field = "trace";
    else if (desc->passthrough != heap->passthrough) field = "passthrough";
    else if ((desc->shared && !desc->lock) != heap->shared) field = "shared";
    if (!field) {
        pool__label_heap(heap, desc);
        return true;
    }

    /* No other thread is in the heap, so every cache can be emptied to see what is live. */
    for (size_t seat = 0; seat <= POOL__SEATS; seat++)
        if (pool__cache_at(heap, seat)) pool__gather(heap, pool__cache_at(heap, seat));
    if (heap->count) {
        Pool__Reporter reporter = core->reporter;
        if (desc->log) reporter.log = desc->log, reporter.log_user = desc->log_user;
        return pool__log(&reporter, pool__nowhere, "desc.%s cannot change while blocks are live",
                         field);
    }
    pool_heap_destroy(heap);
    return pool_heap_init(heap, desc);
}

static void pool__visit_reset(Pool__Walk *walk, Pool__Block block)
{
    Pool__Core *core = (Pool__Core *)(uintptr_t)&walk->heap->core;
    pool__inspect_live(core, block.start, block.bytes);
    pool__take_back(core, block.start, block.bytes, *(const Pool__Site *)walk->user);
}

POOL_API void pool_heap_reset_at(PoolHeap *heap, const char *file, int line)
{
    Pool__Site site = pool__site(file, line);
    pool__enter(heap);

    /* The debug layer sees each block go, and leaves free memory with nothing but its fill. */
    if (POOL__DEBUGGING(heap->core.debug)) {
        pool__walk_heap(heap, pool__visit_reset, &site, false);
        for (Pool__Zone *zone = heap->zones; zone < heap->zones + POOL__ZONES; zone++)
            for (Pool__Run run; (run = pool__longest_run(zone)).area != NULL;)
                pool__bin_remove(heap, run);
    }

    /* Forget every block, slab and run. A seat is taken again by its thread's next call. */
    for (size_t seat = 0; seat <= POOL__SEATS; seat++) {
        Pool__Cache *cache = pool__cache_at(heap, seat);
        if (!cache) continue;
        if (seat) pool__store(&heap->seats[seat - 1].thread, 0);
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
        pool__format_area(heap, area, area->zone);
    }
    pool__pass_free_all(heap);
    pool__trace(&heap->core, 'r', NULL, 0, 0, site);
    pool__leave(heap);
}

POOL_API void(pool_heap_reset)(PoolHeap *heap)
{
    pool_heap_reset_at(heap, NULL, 0);
}

/* For a cache whose stacks are empty, or about to be forgotten. */
static void pool__release_stacks(PoolHeap *heap, Pool__Cache *cache)
{
    for (Pool__Stack *stack = cache->stacks; stack < cache->stacks + POOL__CLASSES; stack++) {
        size_t bytes = (uintptr_t)stack->limit - (uintptr_t)stack->bottom;
        pool__release(&heap->core, stack->bottom, bytes, POOL__WORD);
        memset(stack, 0, sizeof *stack);
    }
}

POOL_API void pool_heap_trim(PoolHeap *heap, size_t keep)
{
    /* Empty this thread's cache, and give up its seat. Those of other threads are out of reach. */
    Pool__Cache *cache = pool__enter(heap);
    pool__gather(heap, cache);
    if (cache->seat) {
        pool__gather(heap, &heap->cache);
        pool__store(&heap->seats[cache->seat - 1].thread, 0);
    }

    /* Give back whole areas, and then the idle pages of those that stay. An area that passes to the
       first zone loses a sixteenth to marks, so that much more is kept. */
    size_t idle = keep - pool__min(keep, heap->used);
    for (Pool__Area *area = heap->areas, *next; area && !heap->buffer; area = next) {
        next = area->next;
        size_t rest = heap->capacity - area->span.count * POOL__PAGE;
        if (rest - (heap->uncached ? 0 : rest / 16) >= keep) pool__drop_if_empty(heap, area);
    }
    for (Pool__Area *area = heap->areas; area && !heap->buffer; area = area->next)
        pool__discard_free_runs(heap, area, &idle);
    if (!heap->areas) pool__release_stacks(heap, cache);
    if (!heap->areas && !heap->shared) pool__release_region(heap);
    if (!heap->map.shared && !heap->map.count) pool__map_release(&heap->core, &heap->map);
    pool__leave(heap);
}

POOL_API void pool_heap_destroy(PoolHeap *heap)
{
    const Pool__Core *core = &heap->core;
    if (POOL__DEBUGGING(core->debug)) {
        pool__check_heap(heap);
        pool__report_blocks(heap, &pool__the_start);
    }
    pool__trace(core, 'r', NULL, 0, 0, pool__nowhere);

    pool__pass_free_all(heap);
    for (Pool__Area *area = heap->areas, *next; area; area = next) {
        next = area->next;
        if (heap->buffer) POOL__UNPOISON(area, area->span.bytes);
        else if (!pool__region_mark(heap, area))
            pool__release(core, area, area->span.bytes, pool__span_align(&heap->map));
    }
    pool__release_region(heap);
    for (size_t seat = 0; seat <= POOL__SEATS; seat++) {
        Pool__Cache *cache = pool__cache_at(heap, seat);
        if (cache) pool__release_stacks(heap, cache);
        if (seat) pool__release(core, cache, sizeof *cache, 64);
    }
    for (size_t i = 0; i < heap->call_stacks.size; i++)
        pool__release(core, (void *)heap->call_stacks.cells[i].is.words[0], sizeof(Pool__CallStack),
                      POOL__WORD);
    pool__map_release(core, &heap->call_stacks);
    pool__map_release(core, &heap->map);
    pool__release(core, core->files.grown, core->files.grown_size, POOL__WORD);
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

static inline size_t pool__next_bit(const uint64_t *words, size_t at, size_t end);
static inline size_t pool__last_bit(const uint64_t *words, size_t end);
static uint64_t pool__mix(uint64_t hash, uint64_t value);

static inline void pool__list_node(PoolRanges *ranges, uint32_t index)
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

static inline void pool__unlist_node(PoolRanges *ranges, const Pool__Node *node)
{
    size_t bin = pool__bin(node->size);
    POOL_ASSERT(node->state == POOL__AVAILABLE);
    ranges->nodes[node->next].previous = node->previous;
    *(node->previous ? &ranges->nodes[node->previous].next : &ranges->bins[bin]) = node->next;
    ranges->filled[bin / 64] &= ~((uint64_t)!ranges->bins[bin] << bin % 64);
}

/* An object that is set up again may get the same addresses, so the time goes in too. Waiting a
   moment for the clock to tick makes sure that the next salt has a later one. */
static uint32_t pool__new_salt(const PoolRanges *ranges, const Pool__Node *nodes)
{
    clock_t now = clock();
    for (int tries = 0; tries < 100 && clock() == now;) tries++;
    return (uint32_t)pool__mix(pool__mix(pool__mix(0, (uintptr_t)ranges), (uintptr_t)nodes),
                               (uint64_t)now);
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
        ranges->salt = pool__new_salt(ranges, nodes);
    }
    pool__release(&ranges->core, ranges->nodes, old * sizeof *nodes, POOL__WORD);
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
        pool__log(&ranges->core.reporter, pool__nowhere, "a range cannot have a size of 0");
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
    pool__log(&ranges->core.reporter, pool__nowhere, "%s 0x%llx: size %llu at offset %llu", fault,
              POOL__NUMBER(range.ticket), POOL__NUMBER(range.size), POOL__NUMBER(range.offset));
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
        return pool__log(&ranges->core.reporter, pool__nowhere, "cannot shrink from %llu to %llu",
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
    pool__set_reporter(&core->reporter, "ranges", desc->name, desc->log, desc->log_user);
    core->alloc = desc->alloc, core->alloc_user = desc->alloc_user;
    core->trace = desc->trace, core->trace_user = desc->trace_user;

    /* There may be a free range on either side of each live one. */
    if (desc->capacity >= POOL__MAX_NODES / 2)
        pool__log(&core->reporter, pool__nowhere, "desc.capacity is too large");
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

/* ---- The debug layer: records, guards and fills ---------------------------------------------- */

/*     live    | Pool__Record | guard, CD | item | guard, CD |
       freed   | Pool__Record | DEADBEEF ...                 |

   Free memory that was ever used holds nothing but DEADBEEF and the records of what was freed. */
typedef struct Pool__Record {
    uint64_t serial;
    uintptr_t seal; /* a hash of the rest, so that a damaged record is never believed */
    char *item;
    size_t size;
    struct Pool__CallStack *stack;
    uint32_t file, freed_file; /* by number: see pool__file */
    int line, freed_line;
} Pool__Record;

static const Pool__Record pool__no_record = {0, 0, NULL, 0, NULL, 0, 0, 0, 0};

enum { POOL__FRESH = 0xCD, POOL__SITE_SIZE = 288 };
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

static const char *pool__file(const Pool__Files *files, size_t number);
static size_t pool__keep_file(Pool__Core *core, const char *file);
static const char *pool__site_text(char *to, const char *lead, Pool__Site site);
static void pool__copy_text(char *to, size_t size, const char *text);

/* memcpy, where either side may be poisoned. */
POOL__SEES_POISON static inline void pool__copy_poisoned(void *to, const void *from, size_t bytes)
{
#if POOL__ASAN
    for (size_t i = 0; i < bytes; i++) ((volatile char *)to)[i] = ((const char *)from)[i];
#else
    memcpy(to, from, bytes);
#endif
}

static uint64_t pool__mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 32;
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
static Pool__Site pool__site_of(const Pool__Core *core, const Pool__Record *record, bool freed)
{
    return pool__site(pool__file(&core->files, freed ? record->freed_file : record->file),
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

static void pool__log_write(const Pool__Core *core, const char *what, const Pool__Record *record,
                            const char *at)
{
    char freed[POOL__SITE_SIZE];
    pool__log(&core->reporter, pool__site_of(core, record, false),
              "%s of #%llu: %llu bytes at 0x%llx, written at offset %lld%s", what,
              POOL__NUMBER(record->serial), POOL__NUMBER(record->size), POOL__ADDRESS(record->item),
              (long long)(at - record->item),
              pool__site_text(freed, ", freed at ", pool__site_of(core, record, true)));
}

/* Whether a live block's record and guards, if it has any, are intact. Logs what is not. */
static bool pool__inspect_live(const Pool__Core *core, const char *start, size_t bytes)
{
    Pool__Record record;
    if (!POOL__DEBUGGING(core->debug)) return true;
    if (!pool__read_record(start, &record))
        return pool__log(&core->reporter, pool__nowhere, "stray write to the record at 0x%llx",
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
        else
            pool__log(&core->reporter, pool__nowhere, "stray write after free at 0x%llx",
                      POOL__ADDRESS(at));
        sound = false;
        told = true;
    }
    return sound;
}

/* The same for one vacant slot of a pool, if it is being debugged. */
static bool pool__inspect_slot(const Pool__Core *core, const char *start, size_t bytes)
{
    Pool__Record last = pool__no_record;
    return !POOL__DEBUGGING(core->debug) || pool__inspect_dead(core, start, bytes, bytes, &last);
}

/* Makes a block the user's. Its first `kept` bytes hold data already. */
static void pool__hand_out(Pool__Core *core, const Pool__Block *block, size_t kept, size_t align,
                           Pool__Site site, struct Pool__CallStack *stack)
{
    /* A large block that is resized in place was usable up to its last page, so only its end is
       poisoned anew. Otherwise, growing one by small steps would take quadratic time. */
    size_t front = (size_t)(block->item - block->start);
    size_t same = kept > POOL__GRANULE ? (kept - 512) / 8 * 8 : 0;
    POOL_ASSERT(block->start && block->item >= block->start);
    if (POOL__DEBUGGING(core->debug)) {
        Pool__Record record = {++core->serial, 0, block->item, block->size, stack, 0, 0, 0, 0};
        record.file = (uint32_t)pool__keep_file(core, site.file);
        record.line = site.line;
        POOL__UNPOISON(block->start, front);
        POOL__UNPOISON(block->item + same, block->bytes - front - same);
        memset(block->start, POOL__FRESH, front);
        memset(block->item + kept, POOL__FRESH, block->bytes - front - kept);
        pool__write_record(block->start, &record);
        if (record.serial == core->break_on) POOL_BREAK();
    }
    POOL__POISON(block->start, front);
    POOL__POISON(block->item + same, block->bytes - front - same);
    POOL__UNPOISON(block->item + same, block->size - same);
    pool__trace(core, 'a', block->item, block->size, align, site);
}

/* The reverse: after this, any use of the block can be noticed. */
static void pool__take_back(Pool__Core *core, char *start, size_t bytes, Pool__Site site)
{
    if (POOL__DEBUGGING(core->debug)) {
        Pool__Record record;
        bool intact = pool__read_record(start, &record);
        pool__fill_dead(start, bytes);
        record.freed_file = (uint32_t)pool__keep_file(core, site.file);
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
    char allocated[POOL__SITE_SIZE], freed[POOL__SITE_SIZE];
    if (POOL__DEBUGGING(core->debug) && start && pool__read_record(start, &record)) {
        if (record.item == ptr) verdict = POOL__DEAD;
        else record = pool__no_record;
    }
    if (verdict == POOL__FOREIGN || verdict == POOL__INTERIOR)
        return pool__log(&core->reporter, site, "%s of %s pointer 0x%llx", call,
                         verdict == POOL__FOREIGN ? "foreign" : "interior", POOL__ADDRESS(ptr));
    return pool__log(
        &core->reporter, site, "%s of 0x%llx%s%s%s",
        strcmp(call, "free") == 0 ? "double free" : "realloc after free", POOL__ADDRESS(ptr),
        pool__site_text(allocated, ", allocated at ", pool__site_of(core, &record, false)),
        pool__site_text(freed, ", freed at ", pool__site_of(core, &record, true)),
        verdict == POOL__DEAD ? "" : ", or an interior pointer");
}

static void pool__break_on(Pool__Core *core, uint64_t serial)
{
    if (POOL__DEBUGGING(core->debug)) core->break_on = serial;
    else if (serial)
        pool__log(&core->reporter, pool__nowhere, "breaking on an allocation needs desc.debug");
}

/* ---- The debug layer: the heap's part -------------------------------------------------------- */

#ifndef POOL_NO_HEAP

/* Sets block->item and block->size from start and bytes. With a damaged record, item is NULL. */
static void pool__find_item_and_size(const PoolHeap *heap, Pool__Block *block)
{
    Pool__Record record = pool__no_record;
    size_t room = block->bytes - pool__rear(heap);
    if (POOL__DEBUGGING(heap->core.debug)) {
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

/* Tells what is known of a live block, and returns its call stack if it has one. */
static Pool__CallStack *pool__describe(const PoolHeap *heap, Pool__Block block, PoolBlock *told)
{
    Pool__Record record = pool__no_record;
    if (POOL__DEBUGGING(heap->core.debug)) pool__read_record(block.start, &record);
    pool__find_item_and_size(heap, &block);
    told->ptr = block.item ? block.item : block.start + pool__front(heap, POOL__ALIGN);
    told->size = block.size;
    told->serial = record.serial;
    told->file = pool__file(&heap->core.files, record.file);
    told->line = record.line;
    told->stack = record.stack ? record.stack->addresses : NULL;
    told->depth = record.stack ? record.stack->depth : 0;
    return record.stack;
}

/* Checks a free run's fill, up to its link, when debugging. */
static bool pool__inspect_run(const Pool__Core *core, Pool__Run run)
{
    Pool__Record last = pool__no_record;
    if (!POOL__DEBUGGING(core->debug) || run.first >= run.area->touched) return true;
    size_t bytes = pool__min(run.pages * POOL__PAGE - sizeof(Pool__Link),
                             (run.area->touched - run.first) * POOL__PAGE);
    return pool__inspect_dead(core, pool__page_start(run.area, run.first), bytes, POOL__PAGE,
                              &last);
}

/* Checks free pages that are about to be used again. If they are only the front of what was freed,
   its record moves up to the page after them, so that the rest keeps its name. */
static void pool__inspect_claim(const Pool__Core *core, Pool__Run run, bool more_follows)
{
    Pool__Record last = pool__no_record;
    size_t end = run.first + run.pages, touched = run.area->touched;
    if (end > touched) {
        pool__fill_dead(pool__page_start(run.area, touched), (end - touched) * POOL__PAGE);
        run.area->touched = (uint32_t)end;
    }
    char *start = pool__page_start(run.area, run.first), *rest = start + run.pages * POOL__PAGE;
    pool__inspect_dead(core, start, run.pages * POOL__PAGE, POOL__PAGE, &last);
    if (!more_follows || !last.item || last.item + last.size <= rest) return;
    pool__inspect_dead(core, rest, sizeof last, POOL__PAGE, &last);
    pool__write_record(rest, &last);
}

#endif /* POOL_NO_HEAP */

/* ---- The debug layer: file names ------------------------------------------------------------- */

/* __FILE__ dies with the library that it is in, so a record refers to a copy. It does so by number,
   the copy's offset plus 1, since the copies move when they grow or their owner is moved. */

static const char *pool__file(const Pool__Files *files, size_t number)
{
    if (!number || number > files->length) return NULL;
    return (files->grown ? files->grown : files->first) + number - 1;
}

/* Returns 0, which is an unknown file, for NULL or if memory runs out. */
static size_t pool__keep_file(Pool__Core *core, const char *file)
{
    Pool__Files *files = &core->files;
    if (!file) return 0;
    /* The address is only a hint: after a reload, another name may lie there. */
    uint32_t *recent = &files->recent[pool__mix(0, (uintptr_t)file) % 16];
    if (*recent && strcmp(pool__file(files, *recent), file) == 0) return *recent;

    char *text = files->grown ? files->grown : files->first;
    size_t at = 0, size = strlen(file) + 1;
    while (at < files->length && strcmp(text + at, file) != 0) at += strlen(text + at) + 1;
    if (at == files->length) {
        if (at + size > pool__max(files->grown_size, sizeof files->first)) {
            char *grown = (char *)pool__acquire(core, 2 * (at + size), POOL__WORD);
            if (!grown) return 0;
            text = (char *)memcpy(grown, text, at);
            pool__release(core, files->grown, files->grown_size, POOL__WORD);
            files->grown = grown;
            files->grown_size = 2 * (at + size);
        }
        memcpy(text + at, file, size);
        files->length += size;
    }
    *recent = (uint32_t)at + 1;
    return at + 1;
}

/* ---- The debug layer: leak reports ----------------------------------------------------------- */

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
static void pool__note_record(Pool__Leaks *leaks, const Pool__Core *core, const char *start)
{
    Pool__Record record = pool__no_record;
    if (!pool__read_record(start, &record)) record.serial = UINT64_MAX;
    Pool__Leak leak = {record.serial, record.item, record.size,
                       pool__site_of(core, &record, false)};
    pool__note_leak(leaks, leak);
}

static PoolCheckpoint pool__checkpoint(const void *object, uint64_t serial, const char *name)
{
    PoolCheckpoint checkpoint = {object, serial, ""};
    pool__copy_text(checkpoint.name, sizeof checkpoint.name, name ? name : "");
    return checkpoint;
}

/* ---- Plumbing: the address map --------------------------------------------------------------- */

static inline void pool__store(void *word, uintptr_t value);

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

/* The span that holds an address, or NULL. */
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

static void pool__set_cell(Pool__Cell *cell, uintptr_t key, uintptr_t first, uintptr_t second)
{
    pool__store(&cell->key, key);
    pool__store(&cell->is.words[0], first);
    pool__store(&cell->is.words[1], second);
}

/* In a shared map, a table ends with a further cell, which holds the table that it replaced. */
static void pool__map_release(const Pool__Core *core, Pool__Map *map)
{
    while (map->cells) {
        Pool__Cell older = {0, {{NULL, NULL}}};
        if (map->shared) older = map->cells[map->size];
        pool__release(core, map->cells, (map->size + map->shared) * sizeof older, POOL__WORD);
        map->cells = (Pool__Cell *)older.is.words[0];
        map->size = older.is.words[1];
    }
}

/* Makes room for `more` keys. */
static bool pool__map_reserve(const Pool__Core *core, Pool__Map *map, size_t more)
{
    Pool__Map grown = *map;
    grown.size = pool__max(map->size, 16);
    while (grown.size / 4 < map->count + more) grown.size *= 2;
    if (grown.size == map->size) return true;
    if (grown.size > POOL__MAX_SIZE / sizeof(Pool__Cell)) return false;
    size_t bytes = (grown.size + map->shared) * sizeof(Pool__Cell);
    grown.cells = (Pool__Cell *)pool__acquire(core, bytes, POOL__WORD);
    if (!grown.cells) return false;
    memset(grown.cells, 0, bytes);
    for (size_t i = 0; i < map->size; i++)
        if (map->cells[i].key) *pool__cell(&grown, map->cells[i].key) = map->cells[i];
    if (map->shared) pool__set_cell(&grown.cells[grown.size], 0, (uintptr_t)map->cells, map->size);
    else pool__map_release(core, map);
    map->shift = 32 - POOL__LOWEST_BIT((uint64_t)grown.size);
    pool__store(&map->cells, (uintptr_t)grown.cells);
    pool__store(&map->size, grown.size);
    return true;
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
        pool__set_cell(cell, key, pool__min(address, other), pool__max(address, other));
    }
}

/* A shared heap's areas start on a cache line, as their marks then do. */
static size_t pool__span_align(const Pool__Map *map)
{
    return map->shared ? 64 : POOL__WORD;
}

/* Enters a span whose `bytes` is set. False if memory runs out. */
static bool pool__map_add(const Pool__Core *core, Pool__Map *map, Pool__Span *span)
{
    if (span->bytes < POOL__GRANULE || (!map->lone && !map->cells && !map->shared)) {
        POOL_ASSERT(!map->lone);
        map->lone = span;
        return true;
    }

    /* A lone span that is long enough joins the table too. */
    Pool__Span *joins = map->lone && map->lone->bytes >= POOL__GRANULE ? map->lone : NULL;
    size_t keys = pool__key_count(span) + (joins ? pool__key_count(joins) : 0);
    pool__store(&map->version, map->version + 1);
    bool room = pool__map_reserve(core, map, keys);
    if (room) pool__map_enter(map, span);
    if (room && joins) {
        pool__map_enter(map, joins);
        map->lone = NULL;
    }
    pool__store(&map->version, map->version + 1);
    return room;
}

/* Memory for a chunk or an area, entered in the map; or NULL. */
static Pool__Span *pool__new_span(const Pool__Core *core, Pool__Map *map, size_t bytes)
{
    Pool__Span *span = (Pool__Span *)pool__acquire(core, bytes, pool__span_align(map));
    if (!span) return NULL;
    span->bytes = bytes;
    if (pool__map_add(core, map, span)) return span;
    pool__release(core, span, bytes, pool__span_align(map));
    return NULL;
}

static void pool__map_remove(const Pool__Core *core, Pool__Map *map, const Pool__Span *span)
{
    uintptr_t address = (uintptr_t)span, key = address / POOL__GRANULE + 1;
    size_t keys = span == map->lone ? 0 : pool__key_count(span);
    POOL_ASSERT(!keys || map->cells);
    pool__store(&map->version, map->version + 1);
    if (!keys) map->lone = NULL;
    for (uintptr_t end = key + keys; key < end; key++) {
        Pool__Cell *cell = pool__cell(map, key);
        uintptr_t other = cell->is.words[cell->is.words[0] == address];
        if (other == address) pool__map_erase(map, cell);
        else pool__set_cell(cell, key, other, other);
    }
    pool__store(&map->version, map->version + 1);
    if (!map->count && !map->shared) pool__map_release(core, map);
}

/* ---- Plumbing: memory and arithmetic --------------------------------------------------------- */

/* Memory from the alloc hook, or from malloc. */
static void *pool__acquire(const Pool__Core *core, size_t bytes, size_t align)
{
    if (core->alloc) return core->alloc(core->alloc_user, NULL, 0, bytes, align);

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

/* ---- Plumbing: names and messages ------------------------------------------------------------ */

static Pool__Site pool__site(const char *file, int line)
{
    Pool__Site site = {file, line};
    return site;
}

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

/* line needs room for one more byte. fputs is used since fprintf can take 10 KiB of stack. */
static void pool__print(PoolLogFn *log, void *user, char *line)
{
    if (log) {
        log(user, line);
        return;
    }
    memcpy(line + strlen(line), "\n", 2);
    fputs(line, stderr);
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
    pool__print(reporter->log, reporter->log_user, line);
    return false;
}

static inline void pool__trace(const Pool__Core *core, int event, const void *ptr, size_t size,
                               size_t align, Pool__Site site)
{
    if (core->trace)
        core->trace(core->trace_user, event, core->reporter.name, ptr, size, align, site.file,
                    site.line);
}

/* ---- Plumbing: what differs between systems -------------------------------------------------- */

#if defined(POOL_NO_OS)
#elif defined(_WIN32)
#define POOL__WINDOWS
/* As <windows.h> declares them. That header would bring in names that other libraries use. */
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
__declspec(dllimport) void __stdcall Sleep(unsigned long);
#ifdef __cplusplus
}
#endif
#elif defined(__unix__) || defined(__APPLE__)
#define POOL__POSIX
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
/* The advice that takes pages at once. A strict -std or _POSIX_C_SOURCE hides it and madvise. */
#if defined(__linux__) && defined(MADV_DONTNEED)
#define POOL__ADVICE MADV_DONTNEED
#elif defined(__linux__)
#define POOL__ADVICE 4
#elif defined(__APPLE__) || defined(__FreeBSD__)
#define POOL__ADVICE 5 /* MADV_FREE */
#endif
#if defined(POOL__ADVICE) && !defined(MADV_NORMAL)
#ifdef __cplusplus
extern "C"
#endif
    int
    madvise(void *, size_t, int);
#endif
#endif

/* Tells the system that it may take the whole pages in some memory from malloc. They stay usable,
   and hold zeroes or what they held. free alone would leave most of them with the C library. What
   comes from an alloc hook may be anything, such as a mapped file, and is left alone. */
static void pool__discard(const Pool__Core *core, void *start, size_t bytes)
{
#if defined(POOL__ADVICE)
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
#else
    size_t page = 4096;
#endif
    char *first = pool__align_up(start, page);
    bytes = (bytes - pool__min(bytes, (size_t)(first - (char *)start))) / page * page;
    if (core->alloc || !bytes) return;
#if defined(POOL__ADVICE)
    madvise(first, bytes, POOL__ADVICE);
#elif defined(POOL__WINDOWS)
    VirtualAlloc(first, bytes, 0x80000 /* MEM_RESET */, 4 /* PAGE_READWRITE */);
    VirtualUnlock(first, bytes); /* on pages that are not locked, this leaves the working set */
#endif
}

/* A load acquires and a store releases; a mark needs no order. Without the builtins, volatile and a
   barrier do the same. */
#if defined(POOL__BUILTINS) && !defined(POOL_NO_OS)
#define POOL__LOAD(address, order) __atomic_load_n(address, __ATOMIC_##order)
#define POOL__STORE(address, value, order) __atomic_store_n(address, value, __ATOMIC_##order)
#define POOL__EXCHANGE(address, value) __atomic_exchange_n(address, value, __ATOMIC_ACQ_REL)
#else
#define POOL__LOAD(address, order) (*(address))
#define POOL__STORE(address, value, order) (*(address) = (value))
#if defined(_MSC_VER) && !defined(POOL_NO_OS)
#ifdef __cplusplus
extern "C" {
#endif
long _InterlockedExchange(long volatile *, long);
#pragma intrinsic(_InterlockedExchange)
#define POOL__EXCHANGE(address, value) _InterlockedExchange(address, value)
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
#elif defined(__TINYC__) && (defined(__x86_64__) || defined(__i386__))
#define POOL__EXCHANGE(address, value) pool__exchange(address, value)
static inline long pool__exchange(long *address, long value)
{
    __asm__ volatile("xchg %0, (%2)" : "=r"(value) : "0"(value), "r"(address) : "memory");
    return value;
}
#endif
#endif
#ifndef POOL__BARRIER
#define POOL__BARRIER() ((void)0)
#endif

/* These two also carry pointers. */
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

#ifndef POOL_NO_HEAP

/* A strict -std=c99 hides MAP_ANONYMOUS, but each kernel's value for it is fixed for good. */
#if !defined(POOL__POSIX) || defined(__EMSCRIPTEN__)
#elif defined(MAP_ANONYMOUS)
#define POOL__ANONYMOUS MAP_ANONYMOUS
#elif defined(__linux__) && (defined(__mips__) || defined(__xtensa__))
#define POOL__ANONYMOUS 0x800
#elif defined(__linux__) && !defined(__alpha__) && !defined(__hppa__)
#define POOL__ANONYMOUS 0x20
#elif defined(__APPLE__) || defined(__FreeBSD__) || defined(__NetBSD__) || defined(__OpenBSD__)
#define POOL__ANONYMOUS 0x1000
#endif

/* LeakSanitizer looks for pointers in malloc's blocks, but in mapped pages only when told to. GCC
   does not say whether it is in use, so its calls are weak symbols, which are NULL without it. */
#if defined(POOL__POSIX) && defined(__GNUC__) && defined(__ELF__) && !defined(__TINYC__)
#define POOL__WEAK(symbol) __asm__(symbol) __attribute__((weak))
void pool__lsan_register(const void *, size_t) POOL__WEAK("__lsan_register_root_region");
void pool__lsan_unregister(const void *, size_t) POOL__WEAK("__lsan_unregister_root_region");
#define POOL__LSAN(verb, at, size) (pool__lsan_##verb ? pool__lsan_##verb(at, size) : (void)0)
#elif defined(POOL__POSIX) && POOL__ASAN
#include <sanitizer/lsan_interface.h>
#define POOL__LSAN(verb, at, size) __lsan_##verb##_root_region(at, size)
#else
#define POOL__LSAN(verb, at, size) ((void)0)
#endif

/* Acts on whole pages, and returns their address, or 0 if it failed. A program that is short of
   addresses, having 32 bits of them or a limit, reserves none. */
static uintptr_t pool__pages(Pool__PageAction action, uintptr_t at, size_t size)
{
    void *start = (void *)at;
#if defined(POOL__WINDOWS) && defined(_WIN64)
    switch (action) {
    case POOL__RESERVE: return (uintptr_t)VirtualAlloc(NULL, size, 0x2000, 1); /* MEM_RESERVE */
    case POOL__COMMIT: return (uintptr_t)VirtualAlloc(start, size, 0x1000, 4); /* MEM_COMMIT */
    case POOL__DECOMMIT: return VirtualFree(start, size, 0x4000) ? at : 0;     /* MEM_DECOMMIT */
    default: return VirtualFree(start, 0, 0x8000) ? at : 0;                    /* MEM_RELEASE */
    }
#elif defined(POOL__ANONYMOUS) && defined(POOL__ADVICE) && UINTPTR_MAX > UINT32_MAX
    struct rlimit limit;
    if (action == POOL__RESERVE && !getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY)
        return 0;
    if (action == POOL__COMMIT) return mprotect(start, size, PROT_READ | PROT_WRITE) ? 0 : at;
    if (action == POOL__UNRESERVE) {
        POOL__LSAN(unregister, start, size);
        return munmap(start, size) ? 0 : at;
    }
    /* Mapping fresh pages over old ones is the one way to decommit that every Unix honours. */
    int flags = MAP_PRIVATE | POOL__ANONYMOUS | (action == POOL__DECOMMIT ? MAP_FIXED : 0);
    start = mmap(start, size, PROT_NONE, flags, -1, 0);
    if (start == MAP_FAILED) return 0;
    if (action == POOL__RESERVE) POOL__LSAN(register, start, size);
    return (uintptr_t)start;
#else
    (void)action, (void)start, (void)size;
    return 0;
#endif
}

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

/* An address that no other running thread has: its thread block, or else its errno. */
static inline uintptr_t pool__thread(void)
{
#if defined(POOL__BUILTINS) && defined(__linux__) && defined(__x86_64__) && defined(__LP64__)
    uintptr_t block;
    __asm__ volatile("{movq %%fs:0, %0|mov %0, qword ptr fs:[0]}" : "=r"(block));
    return block;
#else
    return (uintptr_t)&errno;
#endif
}

#if defined(POOL__EXCHANGE) && (defined(POOL__WINDOWS) || defined(POOL__POSIX))
static bool pool__can_share(void)
{
    return true;
}

/* The lock is held for about a microsecond, so a thread first spins. Then it yields, and at last it
   sleeps, so that a holder of lower priority gets to run. */
static void pool__spin_lock(long *locked, bool take)
{
    if (!take) {
        POOL__BARRIER();
        POOL__STORE((volatile long *)locked, 0, RELEASE);
        return;
    }
    for (unsigned tries = 0;
         POOL__LOAD((volatile long *)locked, RELAXED) || POOL__EXCHANGE(locked, 1);) {
        if (++tries < 4000) continue;
#ifdef POOL__WINDOWS
        Sleep(tries < 4100 ? 0 : 1);
#else
        if (tries < 4100) sched_yield();
        else poll(NULL, 0, 1);
#endif
    }
}
#else
static bool pool__can_share(void)
{
    return false;
}

static void pool__spin_lock(long *locked, bool take)
{
    (void)locked, (void)take;
}
#endif

#endif /* POOL_NO_HEAP */

#endif /* POOL_IMPLEMENTATION */
