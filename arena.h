/* arena.h 1.2.0: memory that is freed all at once, and an allocation recorder.
SPDX-License-Identifier: MIT-0

USE

    Copy this file into your project and include it where you need it. In one C99 or C++11 file,
    define ARENA_IMPLEMENTATION first. The examples are C: in C++, start a struct as `= {}`, and
    then set its fields.

    It has three sister files, and needs none of them: pool.h (pools and a heap), handle.h (tables
    of ids) and assetcache.h (an asset cache).

    ```c
    #define ARENA_IMPLEMENTATION
    #include "arena.h"
    #include <stdio.h>

    typedef struct Enemy { char *name; float x, y; } Enemy;

    int main(void)
    {
        Arena level = {0}; // ready to use, and grows as needed
        for (int stage = 1; stage <= 3; stage++) {
            Enemy *enemies = ARENA_NEW_ARRAY(&level, Enemy, 100); // zeroed
            if (!enemies) return 1;
            enemies[0].name = arena_printf(&level, "boss of stage %d", stage);
            if (enemies[0].name) puts(enemies[0].name);
            arena_reset(&level); // frees it all, and keeps the memory for the next stage
        }
        arena_destroy(&level);
    }
    ```

HOW IT WORKS

    An arena, or bump allocator, hands out memory by moving a cursor forward, and frees it by moving
    the cursor back. An allocation takes a few instructions, and a million are freed about as fast
    as one. It suits things that die together: all that belongs to a frame, a level, or a file being
    parsed. This program is the whole idea:

    ```c
    #include <stdint.h>
    #include <stdio.h>

    typedef struct Bump { char *start, *cursor, *end; } Bump;

    static void *bump_alloc(Bump *bump, size_t size, size_t align)
    {
        size_t padding = (align - (uintptr_t)bump->cursor % align) % align;
        if (padding + size > (size_t)(bump->end - bump->cursor)) return NULL;
        char *data = bump->cursor + padding;
        bump->cursor = data + size;
        return data;
    }

    int main(void)
    {
        static char memory[1024];
        Bump bump = {memory, memory, memory + sizeof memory};

        int *score = bump_alloc(&bump, sizeof *score, sizeof *score);
        char *mark = bump.cursor; // a mark remembers the cursor
        for (*score = 0; *score < 3; ++*score) {
            char *text = bump_alloc(&bump, 32, 1); // the same 32 bytes each time
            snprintf(text, 32, "score: %d", *score);
            puts(text);
            bump.cursor = mark; // a rewind frees text, and keeps score
        }
        bump.cursor = bump.start; // a reset frees everything
    }
    ```

        allocate, and mark    [ score ^                    ]     ^ is the cursor
        allocate              [ score | text ^             ]     | is the mark
        rewind to the mark    [ score ^                    ]
        reset                 [^                           ]

    The real one adds         Because                                         In
    a chain of blocks         you seldom know the size in advance             arena__next_block
    spare blocks              a frame like the last should not call malloc    arena__pop_block
    marks that are positions  pointers into two blocks cannot be compared     arena__used
    a list of rewinds         a mark that one has passed would free too much  arena_rewind_at
    checks of each request    a huge size would wrap around, and seem to fit  arena__check_request
    resizing in place         the last allocation has free room after it      arena__resize
    an inline short cut       a call costs more than the allocation           arena_alloc_at

    That is the core, which opens the implementation, and is all that ARENA_MINIMAL compiles.
    Everything else is a layer on top of it.

CONTENTS

    ARENAS                    The three kinds, and the rules for all of them
    MARKS                     Freeing only the latest allocations
    GROWING AN ARRAY          Resizing, and lending an arena to other code
    GIVING MEMORY BACK        After one huge frame
    SCRATCH AND FRAME ARENAS  Temporaries, and memory that lives for a few frames
    OFFSETS AND SAVES         Structures that can be saved as bytes
    DEBUGGING                 Overruns, uses after a reset, and leaks
    THE RECORDER              A history of allocations and loads, as JSON or a Chrome trace
    RELOADED LIBRARIES        Arenas that outlive the code that made them
    SWITCHES, THREADS, LIMITS, MESSAGES

ARENAS

    arena_init takes a desc, a struct of options in which zero means the default. The desc chooses
    one of three kinds of arena.

                                         cursor
    fixed     desc.buffer    [ used      | free           ]                 never grows
    virtual   desc.reserve   [ used      | committed | reserved ........ ]  grows in place
    chained   otherwise      [ used | ]  <-  [ used | free ]    spare: [    ] [    ]

    A fixed arena hands out your buffer, which may be at any address, and keeps none of it for
    itself. A virtual arena reserves a range of addresses, and commits them (takes real memory for
    them) only as the cursor gets there.

    A chained arena takes blocks from desc.alloc, or by default from malloc. When a block is
    emptied, the arena keeps it as a spare. Blocks start at about 64 KiB, and grow with the arena.
    To make them all one size, bookkeeping included, set desc.block_size. A request that is too
    large for the next block, counting align - 1 bytes of padding, gets a larger one.

        arena_init(&fixed, &(ArenaDesc){.buffer = buffer, .buffer_size = sizeof buffer});
        arena_init(&chained, &(ArenaDesc){.name = "level", .limit = 64 << 20});

    - An alignment is a power of two. 0 means 16, which suits any standard type.
    - A size of 0 gives a pointer that is not NULL, if there is room to align it.
    - Memory stays where it is until a reset, a destroy or a rewind (see MARKS) frees it. No
      destructor runs.
    - A call that fails returns NULL or false, in every build, and leaves every allocation intact.
      Running out of memory is silent. Misuse also goes to desc.log, as one line.
    - Do not copy an Arena. Do not move one that has marks or a desc.trace: they know its address.

MARKS

    A mark remembers where the cursor is. A rewind to it frees all that was allocated since, and
    keeps what came before. Marks inside the freed memory die with it.

        ArenaMark mark = arena_mark(&arena);
        puts(arena_printf(&arena, "%s/%d.sav", folder, slot));
        arena_rewind(&arena, mark); // frees the path, and keeps folder

    A rewind to a dead mark is misuse, which is reported and ignored. But an arena remembers few
    rewinds, and none after a destroy, so it may follow a dead mark. With desc.debug it catches all.

GROWING AN ARRAY

    An arena does not store sizes, so arena_realloc needs the old one. The latest allocation grows
    in place while there is room. Any other is copied, and its old bytes stay in use until a rewind
    or reset.

        int *grown = arena_realloc(&arena, ids, count * sizeof *ids, (count + 1) * sizeof *ids, 0);
        if (grown) ids = grown; // otherwise ids is still good

    To put a pool, a table or another arena in an arena, set its desc.alloc to arena_allocator and
    its desc.alloc_user to the arena. It may grow at any time, so do not rewind the arena while it
    lives. An asset cache allocates and frees for each load, so give it malloc or a PoolHeap.

GIVING MEMORY BACK

    A rewind or reset keeps the memory for reuse. Only arena_trim and arena_destroy give it back.
    Trim after each reset, to more than a usual frame needs. One huge frame then does not hold its
    peak for ever, and the usual ones never allocate.

        arena_reset(&frame);
        arena_trim(&frame, 1 << 20);

    A virtual arena returns its pages to the system, and a chained one frees its blocks. Since
    malloc may hold on to what is freed, an arena of more than a few MiB takes its large blocks
    straight from the system, unless it has a desc.alloc.

SCRATCH AND FRAME ARENAS

    A function that builds a result in one arena needs its temporaries in another, or freeing them
    would free the result too. An ArenaScratch is two arenas. It lends the one that does not hold
    the result, so such functions can call each other to any depth. Keep one for each thread.

        char *caption(Arena *result, ArenaScratch *scratch, int frame)
        {
            ArenaMark temp = arena_scratch_begin(scratch, result);
            char *number = arena_printf(temp.arena, "%04d", frame);
            char *text = number ? arena_printf(result, "frame %s", number) : NULL;
            arena_scratch_end(temp);
            return text;
        }

    An ArenaFrames takes turns among N arenas, so that what a frame allocates lives for N frames,
    while a GPU or another thread still reads it.

        arena_frames_init(&frames, 3, NULL);
        Arena *arena = arena_frames_next(&frames); // in each frame: frees that of 3 frames ago

OFFSETS AND SAVES

    In a fixed or virtual arena, a structure can be linked by 32-bit offsets instead of pointers.
    It can then be saved as bytes and loaded at another address, with or without desc.debug.
    A save has a checksum, so a damaged one is refused. No offset can lead outside the arena.

        typedef struct Node { ArenaOffset next; int value; } Node;

        head->next = arena_offset(&saved, tail);
        size_t size = arena_save(&saved, arena_offset(&saved, head), file, sizeof file);

        head = ARENA_POINTER(&loaded, Node, arena_load(&loaded, file, size));
        tail = head ? ARENA_POINTER(&loaded, Node, head->next) : NULL;

DEBUGGING

    desc.debug turns on the debug layer for one arena. When it is off, it costs no byte for each
    allocation, and no time. Define ARENA_DEBUG in your own source files as well, so that reports
    give their file and line. Each allocation gets a serial number, from 1, and takes 80 more bytes
    of the arena, plus padding:

        [ record: serial, size, file, line ][ guard ][ your bytes ][ guard ]

    Fresh memory and guards hold 0xCD, and freed memory holds 0xDEADBEEF. Guards are checked when
    their allocation is resized or freed. Freed memory is checked when it is reused or given back.
    arena_check checks both at any time. A rewind or reset reports what it finds, and still frees.

    A leak is an allocation that was made after a checkpoint, and is still live at the report.

        ArenaCheckpoint stage = arena_checkpoint(&arena, "stage 2");
        arena_strdup(&arena, "never rewound");
        arena_report_leaks(&arena, stage); // logs the line above, and returns 1

    The layer also keeps each file's name, and the rewinds that killed marks. What does not fit in
    the Arena itself comes from desc.alloc or malloc, even in a fixed arena, and does not count
    against desc.limit. If that fails, your call still succeeds.

    If the implementation is built with AddressSanitizer, all that is not allocated is poisoned,
    with or without desc.debug: a bad access stops the program at once, with the sanitizer's report
    in place of the arena's. Destroy a fixed arena before its buffer is reused or goes out of scope,
    to lift the poison. LeakSanitizer follows the pointers that you store in any kind of arena.

THE RECORDER

    An ArenaRecorder takes the trace hook of this file and its sisters. It keeps the latest events
    in a ring. The arena, pool, table or cache that an event comes from is its owner. Each owner's
    total is kept apart, so it stays right when the ring wraps. Recording and writing never
    allocate, lock or wait, so a crash handler can write out what led to the crash.

        arena_recorder_init(&recorder, NULL);
        arena_init(&arena, &(ArenaDesc){.trace = arena_recorder_trace, .trace_user = &recorder});
        arena_recorder_frame(&recorder, number); // in each frame

        static const char gpu[] = "gpu"; // an owner of your own, known by its name's address
        arena_recorder_trace(&recorder, 'a', gpu, NULL, 4096, 256, __FILE__, __LINE__);

    A history is written through a function of yours. Open a Chrome trace in ui.perfetto.dev.

        bool to_file(void *file, const void *bytes, size_t size)
        {
            return fwrite(bytes, 1, size, file) == size;
        }
        bool written = arena_recorder_write_chrome(&recorder, to_file, file);

    A span is a step that took time. Set an asset cache's desc.span to arena_recorder_span, and its
    desc.span_user to the recorder, to see why a level was slow to load. In the Chrome trace, a span
    has the asset's path as its name and the step as its category:

        "wait"      a bar on a track of its own, since many assets wait at once
        "cost"      a sample of a counter: the bytes that one type of asset holds
        any other   a bar on the thread that did it, inside any longer one that it was part of

    For your own tools there is arena_recorder_write_json. Its format is described beside its code.

RELOADED LIBRARIES

    An arena or a recorder may outlive the library that made it, such as a game's code that is
    reloaded while it runs. Keep the struct and its buffer in the host program. It holds copies of
    names and file names, and no pointer into the library.

    Hooks are the exception: alloc, log, trace and stack must stay loaded. That includes
    arena_allocator, arena_recorder_trace and arena_recorder_span, so compile the implementation
    into the host too, and let the host pass those. On Windows, both must share one C runtime, or
    else set desc.alloc. In a recorder, an owner whose name is a literal of the library becomes a
    new owner if the library moves. A call stack is valid only for the build that was loaded.

SWITCHES

    ARENA_IMPLEMENTATION  Compiles the implementation in this file, even after a plain include.
    ARENA_STATIC          Makes every function static.
    ARENA_API             Replaces extern, for example with __declspec(dllexport).
    ARENA_NO_INLINE       Makes every call a symbol, for a shared library or another language. If
                          any file has it, the implementation needs it too. See arena_sizeof.
    ARENA_ASSERT(x)       Replaces assert. It guards only this file's own invariants.
    ARENA_DEBUG           Define it in your own source files, so that reports give their file and
                          line. It does nothing else: desc.debug turns the checks on.
    ARENA_BREAK()         Replaces the debugger trap of arena_break_on.
    ARENA_MINIMAL         Compiles only the core: fixed and chained arenas, with the calls under
                          "The core" below. Other calls do not link, desc.reserve and desc.trace are
                          refused, and desc.debug is ignored.
    ARENA_NO_DEBUG        Compiles the debug layer out. desc.debug is then ignored.
    ARENA_NO_RECORDER     Compiles the recorder out. The trace hook still works.
    ARENA_NO_OS           Uses only the C library. desc.reserve is refused, as it is on the web.
                          A record's thread is 0, and its time is 1,000 times its sequence.

    None changes a struct's layout, so files built with different switches can share an arena. If
    two copies of the implementation share one, both must leave out the same parts.

THREADS

    An Arena, ArenaScratch or ArenaFrames belongs to one thread at a time, and calls its hooks on
    that thread. No call needs more than a few KiB of stack, besides what vsnprintf takes.

    Any thread or signal handler may use a recorder at any time, but for init and destroy. That
    needs a processor with a 64-bit compare-and-swap, and GCC, Clang, MSVC, or tcc for x86-64.
    Elsewhere a recorder too belongs to one thread.

LIMITS

    size plus alignment of an allocation   SIZE_MAX / 2
    offsets and saves                      the first 4 GiB - 2 bytes of an arena
    alignment that survives a save         64
    name of an arena, checkpoint or owner  63 bytes; the rest is cut
    path in a log line                     its last 255 bytes
    frames in an ArenaFrames               8
    records, and owners holding memory     as the desc says, up to 2^30 each
    call stack of a record                 64 entries
    file names and steps in a recorder     1 KiB + 16 bytes for each record and owner, up to 257
                                           KiB. A name takes at least 32; with no room it is unknown
    length of a span                       a million seconds

MESSAGES

    A line reads: enemy.c(78): arena "level": overrun of #80: 24 bytes at 0x6230fb0, ...

    alignment 24 is no power of two     Size and alignment may be swapped.
    rewind to a mark ...                The mark is another arena's, or a reset or rewind passed it.
    foreign pointer                     Resizing or freeing what is not live in this arena.
    overrun, underrun of #80            A write outside the block that was allocated at that line.
    write after reset of #80            A pointer outlived the reset or rewind named at the end.
    write after free, double free       Likewise for a block freed through arena_allocator.
    stray write                         A write that hit a record, or memory with no known owner.
    leak #80                            Still live. arena_break_on(arena, 80) stops at its birth.
    a crash at 0xdeadbeef...            A pointer was read from freed memory.
    a crash at 0xcdcdcdcd...            A pointer was read from memory that was never set.
    ASan's use-after-poison             A use after a rewind or reset, or beyond the last block.
*/
#ifndef ARENA__DECLARED
#define ARENA__DECLARED

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define ARENA_VERSION_MAJOR 1
#define ARENA_VERSION_MINOR 2
#define ARENA_VERSION_PATCH 0

#ifndef ARENA_API
#if !defined(ARENA_STATIC)
#define ARENA_API extern
#elif defined(__GNUC__)
#define ARENA_API static __attribute__((unused))
#else
#define ARENA_API static
#endif
#endif

/* A layer's call. A minimal build does not define it, which a static function may not leave out. */
#if defined(ARENA_MINIMAL) && defined(ARENA_STATIC)
#define ARENA__LAYER extern
#else
#define ARENA__LAYER ARENA_API
#endif

#ifdef ARENA_NO_INLINE
#define ARENA__INLINE ARENA_API
#else
#define ARENA__INLINE static inline
#define ARENA__IN_EVERY_FILE
#endif

#if defined(__MINGW32__) && !defined(__clang__)
#define ARENA__FORMAT(at, first) __attribute__((format(gnu_printf, at, first)))
#elif defined(__GNUC__)
#define ARENA__FORMAT(at, first) __attribute__((format(printf, at, first)))
#else
#define ARENA__FORMAT(at, first)
#endif

/* For %llu and %llx, which every C library prints alike. */
#define ARENA__NUMBER(value) ((unsigned long long)(value))
#define ARENA__ADDRESS(ptr) ((unsigned long long)(uintptr_t)(ptr))

#if defined(__GNUC__)
#define ARENA__RARELY(condition) __builtin_expect(!!(condition), 0)
#else
#define ARENA__RARELY(condition) (condition)
#endif

#if defined(__cplusplus)
#define ARENA__ALIGNOF(T) alignof(T)
#elif defined(__GNUC__) || defined(__TINYC__) || defined(_MSC_VER)
#define ARENA__ALIGNOF(T) __alignof(T)
#else
#define ARENA__ALIGNOF(T) _Alignof(T)
#endif

#if defined(__has_feature)
#define ARENA__HAS(feature) __has_feature(feature)
#else
#define ARENA__HAS(feature) 0
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Hooks ----------------------------------------------------------------------------------- */

/* If ptr is NULL it allocates. If new_size is 0 it frees. If both hold, it does nothing.
   Otherwise it resizes: a shrink never fails, and a failed resize returns NULL and keeps the block.
   An align of 0 suits any standard type. */
typedef void *ArenaAllocFn(void *user, void *ptr, size_t old_size, size_t new_size, size_t align);

/* One line, with no newline. */
typedef void ArenaLogFn(void *user, const char *line);

/* event: 'a' allocate, 'f' free, 'r' reset or rewind (size: bytes still in use). A resize is 'f'
   then 'a'. owner is the object's name, at an address that no other live object shares.
   Destroying an object is an 'r' of size 0. file is NULL if the caller's is unknown. */
typedef void ArenaTraceFn(void *user, int event, const char *owner, const void *ptr, size_t size,
                          size_t align, const char *file, int line);

/* ---- The core: fixed and chained arenas ------------------------------------------------------ */

typedef struct Arena Arena;

/* Zero means the default, and a NULL desc is all zero. Set the fields of one kind only. */
typedef struct ArenaDesc {
    const char *name; /* for reports; copied */
    void *buffer;     /* fixed: the caller's memory */
    size_t buffer_size;
    size_t reserve;      /* virtual: the most bytes that it can hold */
    size_t block_size;   /* chained: the bytes to ask of alloc at a time */
    size_t limit;        /* chained: the most bytes to hold in all */
    bool debug;          /* guards, fills and leak records */
    ArenaAllocFn *alloc; /* default: malloc and free */
    void *alloc_user;
    ArenaLogFn *log; /* default: stderr */
    void *log_user;
    ArenaTraceFn *trace;
    void *trace_user;
} ArenaDesc;

typedef struct ArenaStats {
    size_t used;     /* allocated now, with padding and guards */
    size_t peak;     /* the most ever used */
    size_t capacity; /* held now: the buffer, the committed pages, or all blocks */
} ArenaStats;

typedef struct ArenaMark {
    Arena *arena;
    size_t position; /* private */
    uint64_t epoch;  /* private */
} ArenaMark;

/* Optional: a zeroed Arena is a chained one already. Fails, logs why and leaves the arena zeroed
   if the desc contradicts itself or the address space cannot be reserved. Allocates nothing. */
ARENA_API bool arena_init(Arena *arena, const ArenaDesc *desc);

/* Gives back all memory and leaves the arena zeroed, which makes it an empty chained one. So a
   second call is harmless. What is still allocated is no leak, and is not reported. O(blocks). */
ARENA_API void arena_destroy(Arena *arena);

/* Uninitialised memory. NULL if there is no room, the size overflows or the alignment is no power
   of two. O(1); a request larger than desc.block_size also searches the spare blocks. */
ARENA__INLINE void *arena_alloc(Arena *arena, size_t size, size_t align);

/* The same for count items, zeroed. NULL also if count * size overflows. */
ARENA__INLINE void *arena_calloc(Arena *arena, size_t count, size_t size, size_t align);

/* One T, or n of them: zeroed, aligned and typed, or NULL. */
#define ARENA_NEW(arena, T) ARENA_NEW_ARRAY(arena, T, 1)
#define ARENA_NEW_ARRAY(arena, T, n) \
    ((T *)arena_calloc(arena, (size_t)(n), sizeof(T), ARENA__ALIGNOF(T)))

/* Resizes ptr, or allocates if it is NULL. The last allocation, if no mark follows it, resizes in
   place; any other only shrinks there. Otherwise, or if ptr lacks the alignment, it copies and
   leaves the old bytes as they are. On failure returns NULL and keeps the block; a foreign ptr is
   reported. O(blocks) + the copy. */
ARENA_API void *arena_realloc(Arena *arena, void *ptr, size_t old_size, size_t new_size,
                              size_t align);

/* The cursor's place, to rewind to any number of times. It needs no release. O(1). */
ARENA_API ArenaMark arena_mark(Arena *arena);

/* Frees everything allocated since mark, and keeps the memory for reuse. Marks beyond it die.
   A mark from another arena, from before a reset, past the cursor, or that a rewind has passed is
   reported and ignored. Without desc.debug, that can miss a mark from before a destroy, or one that
   died among more than 8 rewinds to ever higher positions. O(blocks passed). */
ARENA_API void arena_rewind(Arena *arena, ArenaMark mark);

/* Frees everything and kills every mark, and keeps the memory for reuse. O(blocks). */
ARENA_API void arena_reset(Arena *arena);

/* Gives back unused blocks or pages until the capacity is at most keep, or none is left. Does
   nothing to a fixed arena. O(blocks). */
ARENA_API void arena_trim(Arena *arena, size_t keep);

/* O(1). */
ARENA_API ArenaStats arena_stats(const Arena *arena);

/* ---- Copies, strings, and an arena as a hook ------------------------------------------------- */

/* Copies: of size bytes, of a string, and of at most max bytes of one, with a 0 added. NULL if
   there is no room or the source is NULL. arena_memdup accepts a NULL source of size 0. */
ARENA__LAYER void *arena_memdup(Arena *arena, const void *bytes, size_t size, size_t align);
ARENA__LAYER char *arena_strdup(Arena *arena, const char *text);
ARENA__LAYER char *arena_strndup(Arena *arena, const char *text, size_t max);

/* A formatted string of any length. NULL if there is no room or vsnprintf fails. */
ARENA__LAYER char *arena_printf(Arena *arena, const char *format, ...) ARENA__FORMAT(2, 3);
ARENA__LAYER char *arena_vprintf(Arena *arena, const char *format, va_list args)
    ARENA__FORMAT(2, 0);

/* An ArenaAllocFn whose user is the Arena. It resizes as arena_realloc does. A free makes room
   only if it is of the last allocation. */
ARENA__LAYER void *arena_allocator(void *user, void *ptr, size_t old_size, size_t new_size,
                                   size_t align);

/* ---- Scratch and frame arenas ---------------------------------------------------------------- */

#define ARENA_MAX_FRAMES 8

typedef struct ArenaScratch ArenaScratch;
typedef struct ArenaFrames ArenaFrames;

/* Optional: a zeroed ArenaScratch works. The desc is for each of the two arenas, but they share
   its buffer in halves, and their names end in [0] and [1]. Fails as arena_init does. */
ARENA__LAYER bool arena_scratch_init(ArenaScratch *scratch, const ArenaDesc *desc);
ARENA__LAYER void arena_scratch_destroy(ArenaScratch *scratch);

/* Lends mark.arena until arena_scratch_end frees what was allocated in it. That is never the arena
   `result`; pass NULL if you have none. Pairs nest, and cost what a mark and a rewind do. */
ARENA__LAYER ArenaMark arena_scratch_begin(ArenaScratch *scratch, const Arena *result);
ARENA__LAYER void arena_scratch_end(ArenaMark mark);

/* Sets up count arenas, as arena_scratch_init does two. A count of 0 means 2, as does a zeroed
   ArenaFrames; one above ARENA_MAX_FRAMES is refused. */
ARENA__LAYER bool arena_frames_init(ArenaFrames *frames, size_t count, const ArenaDesc *desc);
ARENA__LAYER void arena_frames_destroy(ArenaFrames *frames);

/* Starts a frame: resets the arena that was current count calls ago, and makes it current. */
ARENA__LAYER Arena *arena_frames_next(ArenaFrames *frames);
ARENA__LAYER Arena *arena_frames_current(ArenaFrames *frames);

/* ---- Offsets and saves ----------------------------------------------------------------------- */

typedef uint32_t ArenaOffset; /* the distance from the arena's start, plus 1; 0 is null */

/* The offset of ptr, or 0 for NULL. Also 0, and reported, if the arena is chained, or ptr is
   outside its used bytes or too far in for 32 bits. O(1). */
ARENA__LAYER ArenaOffset arena_offset(const Arena *arena, const void *ptr);

/* The size bytes at offset. NULL unless all of them are in use and the first is aligned, so an
   offset from a file is safe to follow. O(1). */
ARENA__INLINE void *arena_pointer(const Arena *arena, ArenaOffset offset, size_t size,
                                  size_t align);
#define ARENA_POINTER(arena, T, offset) \
    ((T *)arena_pointer(arena, offset, sizeof(T), ARENA__ALIGNOF(T)))

/* Returns the bytes that a save needs, and writes it to out if size is enough. root is what
   arena_load will return. 0, and reported, if root is null or invalid or the arena too large. */
ARENA__LAYER size_t arena_save(const Arena *arena, ArenaOffset root, void *out, size_t size);

/* Copies a save into an empty fixed or virtual arena, as one allocation, and returns its root.
   Keeping the alignment takes up to 63 more bytes. 0 if there is no room; also reported if the
   arena is unfit, or the save is damaged, of an unknown version or not of exactly size bytes. */
ARENA__LAYER ArenaOffset arena_load(Arena *arena, const void *in, size_t size);

/* ---- Debugging ------------------------------------------------------------------------------- */

/* A moment in the life of one arena. It is a plain value, so checkpoints nest freely. */
typedef struct ArenaCheckpoint {
    const void *owner;
    uint64_t serial; /* of the last allocation before it */
    char name[64];
} ArenaCheckpoint;

/* Walks the guards and the freed memory, logs what is wrong, and is true if nothing is. Always
   true without desc.debug. O(allocations + freed bytes). */
ARENA__LAYER bool arena_check(Arena *arena);

/* The present moment, under a name that reports will show. O(1). */
ARENA__LAYER ArenaCheckpoint arena_checkpoint(const Arena *arena, const char *name);

/* Counts what was allocated since the checkpoint and is still live, and logs the first ten, then
   totals per site. A zeroed checkpoint means the start; so does another arena's, which is reported.
   Without desc.debug it logs that it needs it, and returns 1 unless the arena is empty.
   O(allocations), for each 64 sites. */
ARENA__LAYER size_t arena_report_leaks(Arena *arena, ArenaCheckpoint since);

/* Runs ARENA_BREAK() inside the allocation with that serial; 0: none. Needs desc.debug. */
ARENA__LAYER void arena_break_on(Arena *arena, uint64_t serial);

/* Each is its namesake, with the file and line to report. ARENA_DEBUG makes the plain calls use
   these. An arena and a recorder copy file; a trace hook of your own gets it as it is. */
ARENA__INLINE void *arena_alloc_at(Arena *arena, size_t size, size_t align, const char *file,
                                   int line);
ARENA__INLINE void *arena_calloc_at(Arena *arena, size_t count, size_t size, size_t align,
                                    const char *file, int line);
ARENA_API void *arena_realloc_at(Arena *arena, void *ptr, size_t old_size, size_t new_size,
                                 size_t align, const char *file, int line);
ARENA__LAYER void *arena_memdup_at(Arena *arena, const void *bytes, size_t size, size_t align,
                                   const char *file, int line);
ARENA__LAYER char *arena_strdup_at(Arena *arena, const char *text, const char *file, int line);
ARENA__LAYER char *arena_strndup_at(Arena *arena, const char *text, size_t max, const char *file,
                                    int line);
ARENA__LAYER char *arena_printf_at(Arena *arena, const char *file, int line, const char *format,
                                   ...) ARENA__FORMAT(4, 5);
ARENA__LAYER char *arena_vprintf_at(Arena *arena, const char *file, int line, const char *format,
                                    va_list args) ARENA__FORMAT(4, 0);
ARENA_API void arena_rewind_at(Arena *arena, ArenaMark mark, const char *file, int line);
ARENA_API void arena_reset_at(Arena *arena, const char *file, int line);
ARENA__LAYER void arena_scratch_end_at(ArenaMark mark, const char *file, int line);
ARENA__LAYER Arena *arena_frames_next_at(ArenaFrames *frames, const char *file, int line);

/* ---- The recorder ---------------------------------------------------------------------------- */

typedef struct ArenaRecorder ArenaRecorder;

/* Stores up to max return addresses, as backtrace does, and returns how many. */
typedef size_t ArenaStackFn(void *user, void **addresses, size_t max);

/* Takes the next piece of a file. false stops the writing. */
typedef bool ArenaWriteFn(void *user, const void *bytes, size_t size);

typedef struct ArenaRecorderDesc {
    size_t capacity;     /* records, of about 150 bytes; default 65,536 */
    size_t max_owners;   /* that hold memory at once; default 1,024 */
    ArenaStackFn *stack; /* gives each record a call stack */
    void *stack_user;
    size_t stack_depth; /* default 16, with a stack hook */
    void *buffer;       /* the caller's memory, at any address; without it, init allocates once */
    size_t buffer_size;
    ArenaAllocFn *alloc;
    void *alloc_user;
    ArenaLogFn *log;
    void *log_user;
} ArenaRecorderDesc;

#ifndef ARENA_NO_RECORDER
/* The bytes that a recorder with this desc needs; 0 if the desc is past a limit. */
ARENA__LAYER size_t arena_recorder_buffer_size(const ArenaRecorderDesc *desc);

/* Fails if memory runs out, or the desc is past a limit or contradicts itself, which is logged.
   A zeroed, failed or destroyed recorder ignores events and has nothing to write. O(capacity). */
ARENA__LAYER bool arena_recorder_init(ArenaRecorder *recorder, const ArenaRecorderDesc *desc);
ARENA__LAYER void arena_recorder_destroy(ArenaRecorder *recorder);

/* An ArenaTraceFn whose user is the ArenaRecorder. Call it yourself for foreign memory, such as a
   GPU's. It copies owner and file, and ignores an unknown event. O(1); a new owner searches the
   others, and takes the place of one that holds nothing if there is no other room. */
ARENA__LAYER void arena_recorder_trace(void *user, int event, const char *owner, const void *ptr,
                                       size_t size, size_t align, const char *file, int line);

/* An AssetSpanFn whose user is the ArenaRecorder: a step that took seconds has just ended on this
   thread. It copies step, and the last 63 bytes of name. Spans share the ring with the records, and
   go into the Chrome trace; version 1 of the JSON leaves them out. O(1). */
ARENA__LAYER void arena_recorder_span(void *user, const char *step, const char *name,
                                      double seconds, size_t bytes);

/* Sets the frame number of the records to come. */
ARENA__LAYER void arena_recorder_frame(ArenaRecorder *recorder, uint64_t frame);

/* While paused, the ring keeps its records and only the totals move. Pause in a crash handler, so
   that other threads do not overwrite what led to the crash. */
ARENA__LAYER void arena_recorder_pause(ArenaRecorder *recorder, bool paused);

/* Write JSON, or a Chrome trace with a memory counter per owner; false if write failed or the
   recorder is not set up. They call nothing but write, memcpy and the like. A record that another
   thread is storing, or overwrites first, is left out whole. O(capacity); for a Chrome trace, that
   again for each thread that has spans. */
ARENA__LAYER bool arena_recorder_write_json(ArenaRecorder *recorder, ArenaWriteFn *write,
                                            void *user);
ARENA__LAYER bool arena_recorder_write_chrome(ArenaRecorder *recorder, ArenaWriteFn *write,
                                              void *user);
#endif

/* ---- Other languages ------------------------------------------------------------------------- */

/* The size of a public struct by its name, such as "ArenaDesc"; 0 for NULL or an unknown name.
   Memory from malloc is aligned enough for each. */
ARENA__LAYER size_t arena_sizeof(const char *type);

/* ---- Private: data structures ---------------------------------------------------------------- */

/* A run of memory. In a chained arena this header starts each block.

   [ header ][ used      | free           ]
             start       cursor           end

   A position counts the bytes in use before a place, over all blocks, padding included. When the
   cursor leaves a block, its free bytes do not count: the following one starts at that position. */
typedef struct Arena__Block {
    struct Arena__Block *next; /* the one before it in the chain, or the next spare */
    char *start, *end;
    size_t position; /* the bytes in use before start */
    char *high;      /* for the debug layer: the end of all that was ever used */
    bool mapped;     /* for the layer of pages: it is not malloc's or a hook's */
} Arena__Block;

/* A cut records a rewind or reset, and its epoch numbers it, from 1. It killed every mark that has
   a lower epoch and a higher position. A list of cuts rises in both fields. */
#define ARENA__CUTS 8
typedef struct Arena__Cut {
    uint64_t epoch;
    size_t position;
} Arena__Cut;

/* The place in the user's code that made a call. file is NULL if that is unknown. */
typedef struct Arena__Site {
    const char *file;
    int line;
} Arena__Site;

/* Who speaks in a log line. It holds copies, since a string may belong to an unloaded library. */
typedef struct Arena__Reporter {
    ArenaLogFn *log;
    void *log_user;
    char name[64];
} Arena__Reporter;

/* What the debug layer knows about one allocation. */
typedef struct Arena__Record {
    uint32_t checksum, state;
    uint64_t serial;
    size_t size;
    size_t file, freed_file; /* numbers in the arena's Arena__Files */
    int line, freed_line;
} Arena__Record;

/* The bytes of a guard, and of the record and guard that come before the data. */
#define ARENA__GUARD ((size_t)16)
#define ARENA__FRONT ((sizeof(Arena__Record) + 7) / 8 * 8 + ARENA__GUARD)

/* A copy of a record, and the allocation that it describes. */
typedef struct Arena__Entry {
    Arena__Record record;
    uintptr_t block; /* the start of the block that it is in */
    char *data;
    bool reported; /* damage after the record has been logged */
} Arena__Entry;

/* Copies of the file names that debug records refer to, end to end, each with its 0. */
typedef struct Arena__Files {
    char *grown; /* takes over from first when that is full */
    size_t length, grown_size;
    uint32_t recent[16]; /* the numbers last given out, by a hash of the caller's pointer */
    char first[512];
} Arena__Files;

/* What the debug layer keeps for one arena. */
typedef struct Arena__Debug {
    uint64_t serial, break_serial;
    Arena__Entry reused; /* the last freed allocation whose record was overwritten */
    Arena__Files files;
    Arena__Cut *grown_cuts; /* takes over from first_cuts when that is full */
    size_t cut_count, grown_size;
    Arena__Cut first_cuts[3 * ARENA__CUTS];
} Arena__Debug;

typedef struct Arena__Offsets {
    char *origin;  /* what they count from; NULL in a chained arena */
    size_t loaded; /* the bytes at origin that came from a save */
} Arena__Offsets;

/* start <= cursor <= end of the current block, and floor <= the cursor's position. */
struct Arena {
    char *cursor;
    char *fast_end;      /* the current block's end, or NULL to keep calls off the inline path */
    Arena__Block *block; /* the newest of the chain; if NULL, region is the current block */
    Arena__Block *spare; /* emptied blocks, for reuse */
    Arena__Block region; /* all of a fixed or virtual arena; empty in a chained one */
    size_t capacity;
    size_t peak;  /* brought up to date whenever the cursor moves back */
    size_t floor; /* the position of the latest mark or rewind: no resize takes the cursor below */
    uint64_t epoch, reset_epoch; /* the number of the latest rewind or reset, and of that reset */
    Arena__Cut cuts[ARENA__CUTS];
    size_t cut_count;
    ArenaDesc desc;
    Arena__Reporter reporter;
    bool watched; /* a layer must see every allocation */

    Arena__Offsets offsets;
    Arena__Debug debug;
};

struct ArenaScratch {
    Arena arenas[2]; /* public, for arena_stats, arena_trim and the debugging calls */
};

struct ArenaFrames {
    Arena arenas[ARENA_MAX_FRAMES]; /* public, likewise */
    size_t count, current;
};

struct ArenaRecorder {
    struct Arena__Counters *counters; /* the next three follow them in one allocation */
    struct Arena__Owner *owners;
    char *ring, *strings;
    uint64_t started;
    ArenaRecorderDesc desc; /* with the defaults filled in */
    void *allocation;
};

#define ARENA__DEFAULT_ALIGN ((size_t)16)
#define ARENA__SMALL ((size_t)1 << 16) /* what the inline path takes */
#define ARENA__MAX_SIZE (SIZE_MAX / 2) /* leaves room to add headers and slack without overflow */
#define ARENA__FIRST_BLOCK ((size_t)64 * 1024)
#define ARENA__HEADER ((sizeof(Arena__Block) + 15) / 16 * 16)

ARENA_API void *arena__alloc_slow(Arena *arena, size_t size, size_t align, const char *file,
                                  int line);

#ifdef __cplusplus
}
#endif

#endif /* ARENA__DECLARED */

/* ---- Private: the inline paths --------------------------------------------------------------- */

#if (defined(ARENA__IN_EVERY_FILE) || defined(ARENA_IMPLEMENTATION)) && !defined(ARENA__INLINED)
#define ARENA__INLINED

/* The short cut, for a small request that fits in the current block. Others go to arena__push, the
   plain way. Each pads and moves the cursor itself, so a change to that belongs in both. */
ARENA__INLINE void *arena_alloc_at(Arena *arena, size_t size, size_t align, const char *file,
                                   int line)
{
    /* Round the cursor up to the alignment, and move it past size bytes. */
    uintptr_t mask = (align ? align : ARENA__DEFAULT_ALIGN) - 1;
    uintptr_t at = ((uintptr_t)arena->cursor + mask) & ~mask, next = at + size;
    /* Slow if align is no power of two, a sum could overflow, or fast_end is reached or NULL. */
    if (ARENA__RARELY((align & mask) || mask >= ARENA__SMALL || size >= ARENA__SMALL ||
                      next >= (uintptr_t)arena->fast_end)) {
        at = (uintptr_t)arena__alloc_slow(arena, size, align, file, line);
        next = (uintptr_t)arena->cursor;
    }
    /* Redundant after the slow path, but it lets a caller's loop keep the cursor in a register. */
    arena->cursor = (char *)next;
    return (void *)at;
}

ARENA__INLINE void *arena_calloc_at(Arena *arena, size_t count, size_t size, size_t align,
                                    const char *file, int line)
{
    if (size && count > SIZE_MAX / 2 / size) return NULL;
    void *data = arena_alloc_at(arena, count * size, align, file, line);
    return data ? memset(data, 0, count * size) : NULL;
}

ARENA__INLINE void *(arena_alloc)(Arena *arena, size_t size, size_t align)
{
    return arena_alloc_at(arena, size, align, NULL, 0);
}

ARENA__INLINE void *(arena_calloc)(Arena *arena, size_t count, size_t size, size_t align)
{
    return arena_calloc_at(arena, count, size, align, NULL, 0);
}

ARENA__INLINE void *arena_pointer(const Arena *arena, ArenaOffset offset, size_t size, size_t align)
{
    uintptr_t mask = (align ? align : ARENA__DEFAULT_ALIGN) - 1;
    uintptr_t origin = (uintptr_t)arena->offsets.origin;
    size_t distance = (size_t)offset - 1, used = (uintptr_t)arena->cursor - origin;
    if (!origin || distance > used || size > used - distance) return NULL;
    if ((align & mask) || ((origin + distance) & mask)) return NULL;
    if (ARENA__RARELY(arena->desc.debug)) {
        /* The debug layer's guards count as used, so an offset that is a little too large could
           pass the test above. Refuse the two guards that mark an end: the one at the cursor, and
           the one after a loaded save. Only a load moves origin away from the region's start. */
        size_t loaded = arena->offsets.loaded;
        bool past_save = arena->offsets.origin != arena->region.start && distance + size > loaded;
        if (used > 0 && used - distance - size < ARENA__GUARD) return NULL;
        if (past_save && distance < loaded + ARENA__GUARD + ARENA__FRONT) return NULL;
    }
    return arena->offsets.origin + distance;
}
#endif /* ARENA__INLINED */

#if defined(ARENA_DEBUG) && !defined(arena_alloc)
#define arena_alloc(...) arena_alloc_at(__VA_ARGS__, __FILE__, __LINE__)
#define arena_calloc(...) arena_calloc_at(__VA_ARGS__, __FILE__, __LINE__)
#define arena_realloc(...) arena_realloc_at(__VA_ARGS__, __FILE__, __LINE__)
#define arena_memdup(...) arena_memdup_at(__VA_ARGS__, __FILE__, __LINE__)
#define arena_strdup(...) arena_strdup_at(__VA_ARGS__, __FILE__, __LINE__)
#define arena_strndup(...) arena_strndup_at(__VA_ARGS__, __FILE__, __LINE__)
#define arena_printf(arena, ...) arena_printf_at(arena, __FILE__, __LINE__, __VA_ARGS__)
#define arena_vprintf(arena, ...) arena_vprintf_at(arena, __FILE__, __LINE__, __VA_ARGS__)
#define arena_rewind(...) arena_rewind_at(__VA_ARGS__, __FILE__, __LINE__)
#define arena_reset(...) arena_reset_at(__VA_ARGS__, __FILE__, __LINE__)
#define arena_scratch_end(...) arena_scratch_end_at(__VA_ARGS__, __FILE__, __LINE__)
#define arena_frames_next(...) arena_frames_next_at(__VA_ARGS__, __FILE__, __LINE__)
#endif

#if defined(ARENA_IMPLEMENTATION) && !defined(ARENA__IMPLEMENTED)
#define ARENA__IMPLEMENTED

#include <stdio.h>
#include <stdlib.h>

static const Arena__Site arena__nowhere = {NULL, 0};

/* With AddressSanitizer, all that is not allocated is poisoned. Without it, these do nothing. */
#if defined(__SANITIZE_ADDRESS__) || ARENA__HAS(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define ARENA__ASAN 1
#define ARENA__POISON(at, size) __asan_poison_memory_region(at, size)
#define ARENA__UNPOISON(at, size) __asan_unpoison_memory_region(at, size)
#else
#define ARENA__ASAN 0
#define ARENA__POISON(at, size) ((void)0)
#define ARENA__UNPOISON(at, size) ((void)0)
#endif

static size_t arena__min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t arena__max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static size_t arena__distance(const void *from, const void *to)
{
    return (uintptr_t)to - (uintptr_t)from;
}

static bool arena__next_block(Arena *arena, size_t size);
static void arena__copy_text(char *to, size_t size, const char *text);
ARENA__FORMAT(3, 4) /* always returns false, so that a refusal is `return arena__log(...)` */
static bool arena__log(const Arena__Reporter *reporter, Arena__Site site, const char *format, ...);

/* The core's only calls to layers. Each arena__watched_X is arena__X plus debugging and tracing.
   ARENA_MINIMAL's short versions, after the core, say what the others are for. */
static const char *arena__init_layers(Arena *arena);
static void arena__destroy_layers(Arena *arena);
static Arena__Block *arena__acquire_block(Arena *arena, size_t size);
static void arena__release_block(Arena *arena, Arena__Block *block);
static bool arena__commit(Arena *arena, size_t more, size_t keep);
static char *arena__watched_push(Arena *arena, size_t size, size_t align, Arena__Site site);
static char *arena__watched_resize(Arena *arena, char *data, size_t old_size, size_t new_size,
                                   size_t align, Arena__Site site);
static void arena__watched_rewind(Arena *arena, ArenaMark mark, Arena__Site site);

/* ---- The core: setting up -------------------------------------------------------------------- */

/* The cursor is always in this block: the newest of a chain, or else the arena's one region. */
static Arena__Block *arena__current(Arena *arena)
{
    return arena->block ? arena->block : &arena->region;
}

/* The cursor's position, which is the count of bytes in use. */
static size_t arena__used(const Arena *arena)
{
    const Arena__Block *block = arena->block ? arena->block : &arena->region;
    return block->position + arena__distance(block->start, arena->cursor);
}

/* The inline path allocates only below fast_end, so NULL turns it off with no extra test: when ASan
   or a layer must see every allocation, or the block is so high that an address could overflow. */
static void arena__set_fast_end(Arena *arena)
{
    char *end = arena__current(arena)->end;
    bool too_high = (uintptr_t)end > UINTPTR_MAX - 2 * ARENA__SMALL;
    arena->fast_end = ARENA__ASAN || arena->watched || too_high ? NULL : end;
}

static const char *arena__desc_fault(const ArenaDesc *desc)
{
    bool contiguous = desc->buffer || desc->reserve;
    if (desc->buffer && !desc->buffer_size) return "desc.buffer needs desc.buffer_size";
    if (desc->buffer_size && !desc->buffer) return "desc.buffer_size needs desc.buffer";
    if (contiguous && desc->block_size) return "desc.block_size is only for a chained arena";
    if (contiguous && desc->limit) return "desc.limit is only for a chained arena";
    if (desc->limit && desc->block_size > desc->limit) return "desc.block_size is above desc.limit";
    if (desc->buffer_size > ARENA__MAX_SIZE) return "desc.buffer_size is too large";
    if (desc->block_size > ARENA__MAX_SIZE) return "desc.block_size is too large";
    return NULL;
}

/* A zeroed arena is a chained one with no block yet, so only a buffer needs any work. */
bool arena_init(Arena *arena, const ArenaDesc *desc)
{
    memset(arena, 0, sizeof *arena);
    if (desc) arena->desc = *desc;
    desc = &arena->desc;
    Arena__Reporter reporter = {desc->log, desc->log_user, "arena"};
    if (desc->name && *desc->name)
        arena__copy_text(reporter.name, sizeof reporter.name, desc->name);
    arena->reporter = reporter;
    arena->desc.name = NULL; /* only the copy is sure to last */
    arena->cursor = arena->region.start = (char *)desc->buffer;
    arena->capacity = desc->buffer_size;

    const char *fault = arena__desc_fault(desc);
    if (!fault) fault = arena__init_layers(arena);
    if (fault) {
        arena__log(&arena->reporter, arena__nowhere, "%s", fault);
        memset(arena, 0, sizeof *arena);
        return false;
    }
    if (arena->cursor) arena->region.end = arena->cursor + arena->capacity;
    ARENA__POISON(arena->cursor, arena->capacity);
    arena__set_fast_end(arena);
    return true;
}

/* ---- The core: allocating -------------------------------------------------------------------- */

/* True if the current block has size bytes after the cursor, or a virtual arena commits them. */
static bool arena__has_room(Arena *arena, size_t size)
{
    if (!arena->cursor) return false;
    return size <= arena__distance(arena->cursor, arena__current(arena)->end) ||
           arena__commit(arena, size, 0);
}

/* The bytes from the cursor to the next multiple of align. */
static size_t arena__padding(const Arena *arena, size_t align)
{
    return (0 - (uintptr_t)arena->cursor) & (align - 1);
}

/* Allocates: makes room, pads to the alignment, and moves the cursor past the data. */
static char *arena__push(Arena *arena, size_t size, size_t align)
{
    size_t worst_padding = align - 1; /* a new block may be at any address */
    if (!arena__has_room(arena, arena__padding(arena, align) + size) &&
        !arena__next_block(arena, worst_padding + size))
        return NULL;
    char *data = arena->cursor + arena__padding(arena, align);
    arena->cursor = data + size;
    ARENA__UNPOISON(data, size);
    return data;
}

/* Replaces an alignment of 0, and refuses a request that no arena could meet. */
static bool arena__check_request(const Arena *arena, size_t size, size_t *align, Arena__Site site)
{
    if (*align & (*align - 1))
        return arena__log(&arena->reporter, site, "alignment %llu is no power of two",
                          ARENA__NUMBER(*align));
    if (!*align) *align = ARENA__DEFAULT_ALIGN;
    return size <= ARENA__MAX_SIZE && *align <= ARENA__MAX_SIZE - size;
}

/* Takes the requests that the inline path, arena_alloc_at, cannot finish. */
void *arena__alloc_slow(Arena *arena, size_t size, size_t align, const char *file, int line)
{
    Arena__Site site = {file, line};
    if (!arena__check_request(arena, size, &align, site)) return NULL;
    return arena__watched_push(arena, size, align, site);
}

/* ---- The core: the chain of blocks ----------------------------------------------------------- */

/* Moves the cursor back within the current block. Only here do the bytes in use fall, so the peak
   is noted here, and allocating need not track it. */
static void arena__move_back(Arena *arena, char *to)
{
    arena->peak = arena__max(arena->peak, arena__used(arena));
    ARENA__POISON(to, arena__distance(to, arena->cursor));
    arena->cursor = to;
}

/* Makes the newest block a spare, and puts the cursor back where it left the one before. Spares are
   a stack, so they come back in the same order, and a frame like the last one allocates nothing. */
static void arena__pop_block(Arena *arena)
{
    Arena__Block *block = arena->block, *before = block->next;
    arena__move_back(arena, block->start);
    arena->cursor = before ? before->start + (block->position - before->position) : NULL;
    arena->block = before;
    block->next = arena->spare;
    arena->spare = block;
    arena__set_fast_end(arena);
}

static size_t arena__chain_size(const Arena *arena)
{
    size_t size = 0;
    for (const Arena__Block *block = arena->block; block; block = block->next)
        size += arena__distance(block, block->end);
    return size;
}

/* A block of at least need bytes, header included. NULL if the limit or the allocator refuses. */
static Arena__Block *arena__new_block(Arena *arena, size_t need)
{
    /* Under a limit, the spares make way, since each of them has proved too small. */
    size_t limit = arena__min(arena->desc.limit ? arena->desc.limit : SIZE_MAX, ARENA__MAX_SIZE);
    if (need > limit - arena->capacity) {
        if (need > limit - arena__chain_size(arena)) return NULL;
        arena_trim(arena, limit - need);
    }

    /* Adding a quarter makes growth geometric: a large arena has few blocks to search or reset,
       and a buffer that keeps growing is copied O(log n) times. */
    size_t size = arena->desc.block_size;
    if (!size) size = arena__max(ARENA__FIRST_BLOCK, arena->capacity / 4);
    size = arena__min(need <= size ? size : need + need / 4, limit - arena->capacity);
    Arena__Block *block = arena__acquire_block(arena, size);
    if (!block) return NULL;
    block->start = (char *)block + ARENA__HEADER;
    block->end = (char *)block + size;
    ARENA__POISON(block->start, size - ARENA__HEADER);
    arena->capacity += size;
    return block;
}

/* Moves a chained arena's cursor to a block with room for size bytes: a spare, or a new one. */
static bool arena__next_block(Arena *arena, size_t size)
{
    if (arena->region.start) return false; /* not chained */
    if (arena->block && arena->cursor == arena->block->start) arena__pop_block(arena); /* empty */

    Arena__Block **link = &arena->spare, *block;
    while ((block = *link) != NULL && arena__distance(block->start, block->end) < size)
        link = &block->next;
    if (block) *link = block->next;
    else block = arena__new_block(arena, ARENA__HEADER + size);
    if (!block) return false;

    /* Positions go on from where the cursor leaves the old block, whose rest stays unused. */
    block->position = arena__used(arena);
    block->next = arena->block;
    arena->block = block;
    arena->cursor = block->start;
    arena__set_fast_end(arena);
    return true;
}

/* ---- The core: resizing ---------------------------------------------------------------------- */

/* True if all size bytes at ptr are in use. Otherwise reports the call, "free" or "realloc". */
static bool arena__verify(Arena *arena, const char *call, char *ptr, size_t size, Arena__Site site)
{
    size_t top = arena__used(arena);
    for (const Arena__Block *block = arena__current(arena); block; block = block->next) {
        size_t used = top - block->position, before = arena__distance(block->start, ptr);
        if (before <= used && size <= used - before) return true;
        top = block->position;
    }
    /* An empty allocation holds no place, so the cursor may rightly have moved back past it. */
    return !size || arena__log(&arena->reporter, site, "%s of foreign pointer 0x%llx", call,
                               ARENA__ADDRESS(ptr));
}

/* True if it ends at the cursor and starts at or above floor, so that resizing crosses no mark. */
static bool arena__is_last(Arena *arena, const char *data, size_t size)
{
    return arena__distance(data, arena->cursor) == size &&
           size <= arena__distance(arena__current(arena)->start, arena->cursor) &&
           arena__used(arena) - size >= arena->floor;
}

/* Any allocation can shrink where it is, but only the last has room to grow there. */
static char *arena__resize(Arena *arena, char *data, size_t old_size, size_t new_size, size_t align,
                           Arena__Site site)
{
    if (!arena__verify(arena, "realloc", data, old_size, site)) return NULL;
    bool last = arena__is_last(arena, data, old_size), aligned = !((uintptr_t)data & (align - 1));
    if (aligned && new_size <= old_size) {
        if (last) arena__move_back(arena, data + new_size);
        ARENA__POISON(data + new_size, old_size - new_size);
        return data;
    }
    if (aligned && last && arena__has_room(arena, new_size - old_size)) {
        arena->cursor = data + new_size;
        ARENA__UNPOISON(data + old_size, new_size - old_size);
        return data;
    }
    char *copy = arena__push(arena, new_size, align);
    return copy ? (char *)memcpy(copy, data, arena__min(old_size, new_size)) : NULL;
}

void *arena_realloc_at(Arena *arena, void *ptr, size_t old_size, size_t new_size, size_t align,
                       const char *file, int line)
{
    Arena__Site site = {file, line};
    if (!ptr) return arena_alloc_at(arena, new_size, align, file, line);
    if (!arena__check_request(arena, new_size, &align, site)) return NULL;
    return arena__watched_resize(arena, (char *)ptr, old_size, new_size, align, site);
}

/* ---- The core: marks, freeing, and giving memory back ---------------------------------------- */

ArenaMark arena_mark(Arena *arena)
{
    ArenaMark mark = {arena, arena__used(arena), arena->epoch};
    arena->floor = mark.position;
    return mark;
}

/* Moves the cursor back to a position. The first block stays, to keep the next call inline. */
static void arena__pop_to(Arena *arena, size_t position)
{
    while (arena->block && arena->block->next && arena->block->position >= position)
        arena__pop_block(arena);
    const Arena__Block *block = arena__current(arena);
    if (arena->cursor) arena__move_back(arena, block->start + (position - block->position));
}

/* Frees everything from a position on, and records the cut, by which a later rewind knows the marks
   that died here. Earlier cuts at or above it can go, since it kills all that they did. If the list
   is still full, it forgets its highest cut, which killed the fewest marks. */
static void arena__rewind(Arena *arena, size_t position)
{
    arena__pop_to(arena, position);
    arena->floor = position;
    size_t at = arena->cut_count;
    while (at > 0 && arena->cuts[at - 1].position >= position) at--;
    if (at == ARENA__CUTS) at--;
    arena->cuts[at].epoch = ++arena->epoch;
    arena->cuts[at].position = position;
    arena->cut_count = at + 1;
}

/* A dead mark may lie in the middle of a newer allocation, so it must not be followed. */
void arena_rewind_at(Arena *arena, ArenaMark mark, const char *file, int line)
{
    Arena__Site site = {file, line};
    const char *fault = NULL;
    if (mark.arena != arena) fault = "of another arena";
    else if (mark.epoch > arena->epoch) fault = "from before a destroy";
    else if (mark.epoch < arena->reset_epoch) fault = "from before a reset or a destroy";
    else if (mark.position > arena__used(arena)) fault = "past the cursor";
    for (size_t i = arena->cut_count; !fault && i-- > 0 && arena->cuts[i].epoch > mark.epoch;)
        if (arena->cuts[i].position < mark.position) fault = "that a rewind passed";

    if (fault) arena__log(&arena->reporter, site, "rewind to a mark %s", fault);
    else arena__watched_rewind(arena, mark, site);
}

void arena_reset_at(Arena *arena, const char *file, int line)
{
    Arena__Site site = {file, line};
    ArenaMark start = {arena, 0, arena->epoch};
    arena__watched_rewind(arena, start, site);
    arena->reset_epoch = arena->epoch; /* so that even a mark at the start dies */
}

void arena_trim(Arena *arena, size_t keep)
{
    if (keep >= arena->capacity) return;
    arena__commit(arena, 0, keep);   /* a virtual arena gives back its pages */
    if (arena->region.start) return; /* the rest is for a chained arena */
    if (arena->block && arena->cursor == arena->block->start) arena__pop_block(arena); /* empty */

    /* Keep the spares that will be needed first, as far as the capacity stays within keep. */
    arena->capacity = arena__chain_size(arena);
    for (Arena__Block **link = &arena->spare, *block; (block = *link) != NULL;) {
        size_t size = arena__distance(block, block->end);
        if (arena->capacity + size <= keep) {
            arena->capacity += size;
            link = &block->next;
        } else {
            *link = block->next;
            ARENA__UNPOISON(block, size);
            arena__release_block(arena, block);
        }
    }
}

void arena_destroy(Arena *arena)
{
    arena_reset_at(arena, NULL, 0);
    arena_trim(arena, 0);
    arena__destroy_layers(arena);
    ARENA__UNPOISON(arena->desc.buffer, arena->desc.buffer_size);
    memset(arena, 0, sizeof *arena);
}

ArenaStats arena_stats(const Arena *arena)
{
    size_t used = arena__used(arena);
    ArenaStats stats = {used, arena__max(arena->peak, used), arena->capacity};
    return stats;
}

/* The calls without a site. The parentheses keep ARENA_DEBUG's macros off these names. */
void *(arena_realloc)(Arena *arena, void *ptr, size_t old_size, size_t new_size, size_t align)
{
    return arena_realloc_at(arena, ptr, old_size, new_size, align, NULL, 0);
}

void(arena_rewind)(Arena *arena, ArenaMark mark)
{
    arena_rewind_at(arena, mark, NULL, 0);
}

void(arena_reset)(Arena *arena)
{
    arena_reset_at(arena, NULL, 0);
}

/* ---- Under the core: names and messages ------------------------------------------------------ */

/* Copies as many whole UTF-8 characters as fit, with control characters replaced. */
static void arena__copy_text(char *to, size_t size, const char *text)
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
static const char *arena__tail(const char *path, size_t max)
{
    size_t length = strlen(path);
    if (length <= max) return path;
    for (path += length - max; (*path & 0xC0) == 0x80;) path++;
    return path;
}

/* Logs one line, and returns false for the caller to pass on. A zeroed reporter works too. */
static bool arena__log(const Arena__Reporter *reporter, Arena__Site site, const char *format, ...)
{
    char line[1200];
    int at = 0;
    if (site.file) at = snprintf(line, 288, "%.255s(%d): ", arena__tail(site.file, 255), site.line);
    at += snprintf(line + at, 80, "arena \"%s\": ", *reporter->name ? reporter->name : "arena");
    va_list args;
    va_start(args, format);
    vsnprintf(line + at, sizeof line - (size_t)at, format, args);
    va_end(args);
    arena__copy_text(line, sizeof line - 1, line);
    if (!reporter->log) memcpy(line + strlen(line), "\n", 2); /* fprintf can take 10 KiB of stack */
    if (!reporter->log) fputs(line, stderr);
    else reporter->log(reporter->log_user, line);
    return false;
}

#ifdef ARENA_MINIMAL
/* The stand-ins for the layers. This one sets up what the desc asks of them, or says why not. */
static const char *arena__init_layers(Arena *arena)
{
    arena->desc.debug = false;
    if (arena->desc.reserve) return "desc.reserve needs a build without ARENA_MINIMAL";
    if (arena->desc.trace) return "desc.trace needs a build without ARENA_MINIMAL";
    return NULL;
}

static void arena__destroy_layers(Arena *arena)
{
    (void)arena;
}

/* Gets and gives back the memory of a block, header included. */
static Arena__Block *arena__acquire_block(Arena *arena, size_t size)
{
    if (!arena->desc.alloc) return (Arena__Block *)malloc(size);
    return (Arena__Block *)arena->desc.alloc(arena->desc.alloc_user, NULL, 0, size, 0);
}

static void arena__release_block(Arena *arena, Arena__Block *block)
{
    if (!arena->desc.alloc) free(block);
    else arena->desc.alloc(arena->desc.alloc_user, block, arena__distance(block, block->end), 0, 0);
}

/* Grows or shrinks the region of a virtual arena. No other kind can do that. */
static bool arena__commit(Arena *arena, size_t more, size_t keep)
{
    return (void)arena, (void)more, (void)keep, false;
}

/* The full build wraps these three in debugging and tracing. */
static char *arena__watched_push(Arena *arena, size_t size, size_t align, Arena__Site site)
{
    return (void)site, arena__push(arena, size, align);
}

static char *arena__watched_resize(Arena *arena, char *data, size_t old_size, size_t new_size,
                                   size_t align, Arena__Site site)
{
    return arena__resize(arena, data, old_size, new_size, align, site);
}

static void arena__watched_rewind(Arena *arena, ArenaMark mark, Arena__Site site)
{
    (void)site, arena__rewind(arena, mark.position);
}
#else /* ARENA_MINIMAL */

/* The layers. Each stands on the core, and on no section that comes after it:

       copies and strings; scratch and frame arenas      only the public calls
       plumbing                                          pages, arithmetic, the clock
       the debug layer; watching calls                   guards, leaks, and the trace hook
       virtual arenas and large blocks; offsets and saves; setting the layers up
       the recorder                                      knows no arena, only events */

#ifndef ARENA_ASSERT
#include <assert.h>
#define ARENA_ASSERT(x) assert(x)
#endif

/* ---- Copies and strings ---------------------------------------------------------------------- */

void *arena_memdup_at(Arena *arena, const void *bytes, size_t size, size_t align, const char *file,
                      int line)
{
    void *copy = bytes || !size ? arena_alloc_at(arena, size, align, file, line) : NULL;
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strdup_at(Arena *arena, const char *text, const char *file, int line)
{
    return text ? (char *)arena_memdup_at(arena, text, strlen(text) + 1, 1, file, line) : NULL;
}

char *arena_strndup_at(Arena *arena, const char *text, size_t max, const char *file, int line)
{
    size_t length = 0;
    if (!text) return NULL;
    while (length < max && text[length]) length++;
    char *copy = (char *)arena_alloc_at(arena, length + 1, 1, file, line);
    if (!copy) return NULL;
    copy[length] = 0;
    return (char *)memcpy(copy, text, length);
}

char *arena_vprintf_at(Arena *arena, const char *file, int line, const char *format, va_list args)
{
    char brief[256];
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(brief, sizeof brief, format, args); /* so most are formatted only once */
    char *text =
        length < 0 ? NULL : (char *)arena_alloc_at(arena, (size_t)length + 1, 1, file, line);
    if (text && (size_t)length < sizeof brief) memcpy(text, brief, (size_t)length + 1);
    else if (text) vsnprintf(text, (size_t)length + 1, format, again);
    va_end(again);
    return text;
}

char *arena_printf_at(Arena *arena, const char *file, int line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = arena_vprintf_at(arena, file, line, format, args);
    va_end(args);
    return text;
}

/* ---- Scratch and frame arenas ---------------------------------------------------------------- */

static void arena__destroy_each(Arena *arenas, size_t count)
{
    for (size_t i = 0; i < count; i++) arena_destroy(&arenas[i]);
}

/* Sets up zeroed arenas from one desc, each with its number and its share of the buffer. */
static bool arena__init_each(Arena *arenas, size_t count, const ArenaDesc *desc, const char *kind)
{
    ArenaDesc each = desc ? *desc : arenas->desc;
    Arena__Reporter all = {each.log, each.log_user, ""};
    arena__copy_text(all.name, sizeof all.name, each.name && *each.name ? each.name : kind);
    if (count > ARENA_MAX_FRAMES)
        return arena__log(&all, arena__nowhere, "count is above ARENA_MAX_FRAMES, %d",
                          ARENA_MAX_FRAMES);

    char stem[sizeof all.name - 3], name[sizeof all.name];
    arena__copy_text(stem, sizeof stem, all.name);
    each.name = name;
    if (each.buffer) each.buffer_size /= count;
    for (size_t i = 0; i < count; i++) {
        snprintf(name, sizeof name, "%s[%c]", stem, (int)('0' + i));
        if (!arena_init(&arenas[i], &each)) {
            arena__destroy_each(arenas, i);
            return false;
        }
        if (each.buffer) each.buffer = (char *)each.buffer + each.buffer_size;
    }
    return true;
}

bool arena_scratch_init(ArenaScratch *scratch, const ArenaDesc *desc)
{
    memset(scratch, 0, sizeof *scratch);
    return arena__init_each(scratch->arenas, 2, desc, "scratch");
}

void arena_scratch_destroy(ArenaScratch *scratch)
{
    arena__destroy_each(scratch->arenas, 2);
}

ArenaMark arena_scratch_begin(ArenaScratch *scratch, const Arena *result)
{
    return arena_mark(&scratch->arenas[result == &scratch->arenas[0]]);
}

void arena_scratch_end_at(ArenaMark mark, const char *file, int line)
{
    if (mark.arena) arena_rewind_at(mark.arena, mark, file, line);
}

bool arena_frames_init(ArenaFrames *frames, size_t count, const ArenaDesc *desc)
{
    memset(frames, 0, sizeof *frames);
    if (!arena__init_each(frames->arenas, count ? count : 2, desc, "frames")) return false;
    frames->count = count;
    return true;
}

void arena_frames_destroy(ArenaFrames *frames)
{
    arena__destroy_each(frames->arenas, ARENA_MAX_FRAMES);
    frames->count = frames->current = 0;
}

Arena *arena_frames_current(ArenaFrames *frames)
{
    return &frames->arenas[frames->current];
}

Arena *arena_frames_next_at(ArenaFrames *frames, const char *file, int line)
{
    frames->current = (frames->current + 1) % (frames->count ? frames->count : 2);
    arena_reset_at(arena_frames_current(frames), file, line);
    return arena_frames_current(frames);
}

/* ---- Plumbing: pages from the system --------------------------------------------------------- */

/* arena.h, pool.h and handle.h have this same text, each under its own prefix.

   arena__page_size gives 0 if this build has no virtual memory. arena__pages acts on whole
   pages, and returns their address, or NULL if it failed. Never give it memory from malloc or a
   hook. That may be a mapped file, or carry Arm's memory tags, which are lost with the page. */
typedef enum {
    ARENA__RESERVE,  /* takes addresses, with no memory behind them; at is NULL */
    ARENA__MAP,      /* reserves and commits in one call; at is NULL */
    ARENA__COMMIT,   /* makes reserved pages usable; they start as zeroes */
    ARENA__DISCARD,  /* gives their memory back; they stay usable, as zeroes or as they were */
    ARENA__DECOMMIT, /* gives their memory back; they are only reserved again */
    ARENA__UNRESERVE /* gives back the whole of one RESERVE or MAP */
} Arena__PageAction;

/* A strict -std=c99 hides MAP_ANONYMOUS, but each kernel's value for it is fixed for good. */
#if !defined(ARENA_NO_OS) && (defined(__unix__) || defined(__APPLE__)) && !defined(__EMSCRIPTEN__)
#include <sys/mman.h>
#include <unistd.h>
#if defined(MAP_ANONYMOUS)
#define ARENA__ANONYMOUS MAP_ANONYMOUS
#elif defined(__linux__) && (defined(__mips__) || defined(__xtensa__))
#define ARENA__ANONYMOUS 0x800
#elif defined(__linux__) && !defined(__alpha__) && !defined(__hppa__)
#define ARENA__ANONYMOUS 0x20
#elif defined(__APPLE__) || defined(__FreeBSD__) || defined(__NetBSD__) || defined(__OpenBSD__)
#define ARENA__ANONYMOUS 0x1000
#endif
#endif

#if !defined(ARENA_NO_OS) && defined(_WIN32)
/* <windows.h> would take names that other code uses. These agree with it, if it comes later. */
#ifndef _WINDOWS_
#ifdef __cplusplus
extern "C" {
#endif
#ifdef _WIN64
typedef unsigned long long Arena__WinSize;
#else
typedef unsigned long Arena__WinSize;
#endif
__declspec(dllimport) void *__stdcall VirtualAlloc(void *, Arena__WinSize, unsigned long,
                                                   unsigned long);
__declspec(dllimport) int __stdcall VirtualFree(void *, Arena__WinSize, unsigned long);
__declspec(dllimport) int __stdcall VirtualUnlock(void *, Arena__WinSize);
#ifdef __cplusplus
}
#endif
#endif

static inline size_t arena__page_size(void)
{
    return 4096;
}

static void *arena__pages(Arena__PageAction action, void *at, size_t size)
{
    const unsigned long commit = 0x1000, reserve = 0x2000, decommit = 0x4000, release = 0x8000;
    const unsigned long reset = 0x80000, no_access = 1, read_write = 4;
    if (action == ARENA__RESERVE) return VirtualAlloc(NULL, size, reserve, no_access);
    if (action == ARENA__MAP) return VirtualAlloc(NULL, size, reserve | commit, read_write);
    if (action == ARENA__COMMIT) return VirtualAlloc(at, size, commit, read_write);
    if (action == ARENA__DECOMMIT) return VirtualFree(at, size, decommit) ? at : NULL;
    if (action == ARENA__UNRESERVE) return VirtualFree(at, 0, release) ? at : NULL;
    if (!VirtualAlloc(at, size, reset, read_write)) return NULL;
    VirtualUnlock(at, size); /* pages that are not locked leave the working set */
    return at;
}
#elif defined(ARENA__ANONYMOUS)
/* LeakSanitizer looks for pointers in malloc's blocks, but in mapped pages only when told to. GCC
   does not say whether it is in use, so its calls are weak symbols, which are NULL without it. */
#if defined(__GNUC__) && defined(__ELF__) && !defined(__TINYC__)
#define ARENA__WEAK(symbol) __asm__(symbol) __attribute__((weak))
void arena__lsan_register(const void *, size_t) ARENA__WEAK("__lsan_register_root_region");
void arena__lsan_unregister(const void *, size_t) ARENA__WEAK("__lsan_unregister_root_region");
#define ARENA__LSAN(verb, at, size) (arena__lsan_##verb ? arena__lsan_##verb(at, size) : (void)0)
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(leak_sanitizer)
#include <sanitizer/lsan_interface.h>
#define ARENA__LSAN(verb, at, size) __lsan_##verb##_root_region(at, size)
#endif
#endif
#ifndef ARENA__LSAN
#define ARENA__LSAN(verb, at, size) ((void)0)
#endif

#if defined(__linux__) && !defined(MADV_DONTNEED) && !defined(__cplusplus)
int madvise(void *, size_t, int); /* hidden by a strict -std=c99 too */
#endif

static inline size_t arena__page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void *arena__pages(Arena__PageAction action, void *at, size_t size)
{
    bool usable = action != ARENA__RESERVE && action != ARENA__DECOMMIT;
    int access = usable ? PROT_READ | PROT_WRITE : PROT_NONE;
    if (action == ARENA__COMMIT) return mprotect(at, size, access) ? NULL : at;
    if (action == ARENA__UNRESERVE) {
        ARENA__LSAN(unregister, at, size);
        return munmap(at, size) ? NULL : at;
    }
#if defined(__linux__) && !defined(__alpha__)
    if (action == ARENA__DISCARD) return madvise(at, size, 4 /* MADV_DONTNEED */) ? NULL : at;
#endif
    /* Mapping fresh pages over old ones is the one way to give them back that every Unix counts at
       once. After MADV_FREE, Apple's systems still charge them to the program's footprint. */
    int flags = MAP_PRIVATE | ARENA__ANONYMOUS | (at ? MAP_FIXED : 0);
    void *start = mmap(at, size, access, flags, -1, 0);
    if (start == MAP_FAILED) return NULL;
    if (!at) ARENA__LSAN(register, start, size);
    return start;
}
#else
static inline size_t arena__page_size(void)
{
    return 0;
}

static void *arena__pages(Arena__PageAction action, void *at, size_t size)
{
    (void)action, (void)at, (void)size;
    return NULL;
}
#endif
/* The text that the three headers share ends here. */

/* ---- Plumbing: the alloc hook, arithmetic, sanitizers and the clock -------------------------- */

static void *arena__acquire(ArenaAllocFn *alloc, void *user, size_t size)
{
    return alloc ? alloc(user, NULL, 0, size, 0) : malloc(size);
}

static void arena__release(ArenaAllocFn *alloc, void *user, void *ptr, size_t size)
{
    if (!alloc) free(ptr);
    else if (ptr) alloc(user, ptr, size, 0, 0);
}

static size_t arena__round_up(size_t size, size_t align)
{
    return (size + align - 1) & ~(align - 1);
}

/* One step of a hash. If either argument alone changes, so does the result. */
static uint64_t arena__mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 32;
}

/* A memcpy that may read poisoned bytes. */
#if ARENA__ASAN && defined(_MSC_VER) && !defined(__clang__)
__declspec(no_sanitize_address)
#elif ARENA__ASAN
__attribute__((no_sanitize_address))
#endif
    static void arena__peek(void *to, const char *from, size_t size)
{
#if ARENA__ASAN
    for (size_t i = 0; i < size; i++) ((char *)to)[i] = ((const volatile char *)from)[i];
#else
    memcpy(to, from, size);
#endif
}

#if defined(ARENA_NO_OS)
#elif defined(_WIN32)
#define ARENA__WINDOWS
#ifdef __cplusplus
#define ARENA__IMPORT extern "C" __declspec(dllimport)
#else
#define ARENA__IMPORT __declspec(dllimport)
#endif
#elif defined(__unix__) || defined(__APPLE__)
#define ARENA__POSIX
#endif

#if !defined(ARENA_NO_DEBUG) || !defined(ARENA_NO_RECORDER)
#if defined(ARENA__WINDOWS)
union _LARGE_INTEGER;
ARENA__IMPORT int __stdcall QueryPerformanceCounter(union _LARGE_INTEGER *);
ARENA__IMPORT int __stdcall QueryPerformanceFrequency(union _LARGE_INTEGER *);
#elif defined(ARENA__POSIX)
#include <sys/time.h>
#include <time.h>
#endif

/* Nanoseconds since any fixed moment. With no clock, each event takes a microsecond. */
static uint64_t arena__now(uint64_t sequence)
{
    (void)sequence;
#if defined(ARENA__WINDOWS)
    uint64_t ticks = 0, rate = 1;
    QueryPerformanceCounter((union _LARGE_INTEGER *)(void *)&ticks);
    QueryPerformanceFrequency((union _LARGE_INTEGER *)(void *)&rate);
    return ticks / rate * 1000000000 + ticks % rate * 1000000000 / rate;
#elif defined(ARENA__POSIX) && defined(CLOCK_MONOTONIC)
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
#elif defined(ARENA__POSIX)
    struct timeval now;
    gettimeofday(&now, NULL);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_usec * 1000;
#else
    return sequence * 1000;
#endif
}
#endif

/* Chooses between the debug layer's way and the plain one. */
#ifdef ARENA_NO_DEBUG
#define ARENA__IF_DEBUG(arena, then, otherwise) (otherwise)
#else
#define ARENA__IF_DEBUG(arena, then, otherwise) ((arena)->desc.debug ? (then) : (otherwise))

/* ---- The debug layer: file names ------------------------------------------------------------- */

/* __FILE__ dies with the library that it is in, so a record refers to a copy. It does so by number,
   the copy's offset plus 1, since the copies move when they grow or their owner is moved. */

static const char *arena__file(const Arena__Files *files, size_t number)
{
    return number ? (files->grown ? files->grown : files->first) + number - 1 : NULL;
}

/* Returns 0, which is an unknown file, for NULL or if memory runs out. */
static size_t arena__keep_file(Arena__Files *files, const char *file, ArenaAllocFn *alloc,
                               void *user)
{
    if (!file) return 0;
    /* The address is only a hint: after a reload, another name may lie there. */
    uint32_t *recent = &files->recent[arena__mix(0, (uintptr_t)file) % 16];
    if (*recent && strcmp(arena__file(files, *recent), file) == 0) return *recent;

    char *text = files->grown ? files->grown : files->first;
    size_t at = 0, size = strlen(file) + 1;
    while (at < files->length && strcmp(text + at, file) != 0) at += strlen(text + at) + 1;
    if (at == files->length) {
        if (at + size > arena__max(files->grown_size, sizeof files->first)) {
            char *grown = (char *)arena__acquire(alloc, user, 2 * (at + size));
            if (!grown) return 0;
            text = (char *)memcpy(grown, text, at);
            arena__release(alloc, user, files->grown, files->grown_size);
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

/* In a debug arena, all of a block from start to high is 8-byte words of three sorts:

       dead dead [ record ][ guard ][ data ][ guard ] dead [ record ] dead dead dead dead ...
       padding   a live allocation                         a freed one, which keeps its record

   A record is known by its checksum, which covers its address too. So no links are needed, and a
   walk finds its way again after any damage. Any other word is a stray write. To AddressSanitizer,
   all but live data is poisoned. */

/* MOVED: arena_realloc made a copy, so it is no leak, but its bytes last until a rewind. */
enum { ARENA__LIVE = 1, ARENA__MOVED, ARENA__FREED, ARENA__RESET };

static const uint64_t arena__dead = 0xDEADBEEFDEADBEEFu, arena__fresh = 0xCDCDCDCDCDCDCDCDu;

static void arena__fill_dead(char *at, const char *end)
{
    size_t size = arena__distance(at, end);
    ARENA__UNPOISON(at, size);
    for (size_t i = 0; i < size; i += 8) memcpy(at + i, &arena__dead, 8);
    ARENA__POISON(at, size);
}

static void arena__fill_fresh(char *at, const char *end)
{
    ARENA__UNPOISON(at, arena__distance(at, end));
    memset(at, 0xCD, arena__distance(at, end));
    ARENA__POISON(at, arena__distance(at, end));
}

/* The first byte that differs from the pattern, or end. */
static char *arena__skip(char *at, const char *end, uint64_t pattern)
{
    for (uint64_t word; end - at >= 8; at += 8) {
        arena__peek(&word, at, 8);
        if (word != pattern) break;
    }
    for (const char *wanted = (const char *)&pattern; at < end; at++) {
        char seen;
        arena__peek(&seen, at, 1);
        if (seen != *wanted++) break;
    }
    return at;
}

static char *arena__entry_end(const Arena__Entry *entry)
{
    return entry->data + arena__round_up(entry->record.size, 8) + ARENA__GUARD;
}

/* It covers the block's address, so that the records of an arena nested in this one do not pass. */
static uint32_t arena__checksum(const Arena__Entry *entry)
{
    const Arena__Record *record = &entry->record;
    uint64_t lines = (uint64_t)(unsigned)record->line << 32 | (unsigned)record->freed_line;
    uint64_t place = arena__mix(entry->block + record->state, (uintptr_t)entry->data);
    uint64_t sites = arena__mix(arena__mix(1, record->file), lines);
    uint64_t facts = arena__mix(arena__mix(2, record->serial), record->size);
    return (uint32_t)arena__mix(arena__mix(place, record->freed_file), sites + facts);
}

static void arena__write_entry(Arena__Entry *entry)
{
    char *at = entry->data - ARENA__FRONT;
    entry->record.checksum = arena__checksum(entry);
    ARENA__UNPOISON(at, ARENA__FRONT - ARENA__GUARD);
    memcpy(at, &entry->record, sizeof entry->record);
    ARENA__POISON(at, ARENA__FRONT - ARENA__GUARD);
}

/* Reads the record at this address. If there is none, entry stays as it is. */
static bool arena__read_entry(const Arena__Block *block, char *at, Arena__Entry *entry)
{
    Arena__Entry found;
    if (block->high - at < (ptrdiff_t)ARENA__FRONT) return false;
    arena__peek(&found.record, at, sizeof found.record);
    found.block = (uintptr_t)block->start;
    found.data = at + ARENA__FRONT;
    found.reported = false;
    if (found.record.checksum != arena__checksum(&found)) return false;
    if (found.record.state < ARENA__FREED && arena__entry_end(&found) > block->high) return false;
    *entry = found;
    return true;
}

/* The entry of the allocation at ptr, even a freed one. Its data is NULL if there is none. */
static Arena__Entry arena__find_entry(Arena *arena, const char *ptr)
{
    const Arena__Block *lists[2] = {arena__current(arena), arena->spare};
    char *at = (char *)((uintptr_t)ptr - ARENA__FRONT);
    Arena__Entry entry;
    memset(&entry, 0, sizeof entry);
    for (int i = 0; i < 2; i++)
        for (const Arena__Block *block = lists[i]; block; block = block->next)
            if (arena__distance(block->start, at) < arena__distance(block->start, block->high)) {
                arena__read_entry(block, at, &entry);
                return entry;
            }
    return entry;
}

static size_t arena__file_number(Arena *arena, Arena__Site site)
{
    return arena__keep_file(&arena->debug.files, site.file, arena->desc.alloc,
                            arena->desc.alloc_user);
}

static Arena__Site arena__kept_site(const Arena *arena, size_t file, int line)
{
    Arena__Site site = {arena__file(&arena->debug.files, file), line};
    return site;
}

/* ---- The debug layer: checking --------------------------------------------------------------- */

#define ARENA__SITE_SIZE 288

/* Writes lead and then file(line) to a buffer of ARENA__SITE_SIZE, or nothing for no site. */
static const char *arena__site_text(char *to, const char *lead, Arena__Site site)
{
    if (!site.file) return "";
    snprintf(to, ARENA__SITE_SIZE, "%s%.255s(%d)", lead, arena__tail(site.file, 255), site.line);
    return to;
}

static void arena__log_write(const Arena *arena, const Arena__Entry *entry, const char *what,
                             const char *at)
{
    const Arena__Record *record = &entry->record;
    Arena__Site freed = arena__kept_site(arena, record->freed_file, record->freed_line);
    char text[ARENA__SITE_SIZE];
    arena__log(&arena->reporter, arena__kept_site(arena, record->file, record->line),
               "%s of #%llu: %llu bytes at 0x%llx, written at offset %lld%s", what,
               ARENA__NUMBER(record->serial), ARENA__NUMBER(record->size),
               ARENA__ADDRESS(entry->data), (long long)(at - entry->data),
               arena__site_text(text, ", freed at ", freed));
}

static bool arena__check_guards(const Arena *arena, const Arena__Entry *entry)
{
    char *end = arena__entry_end(entry);
    char *under = arena__skip(entry->data - ARENA__GUARD, entry->data, arena__fresh);
    char *over = arena__skip(entry->data + entry->record.size, end, arena__fresh);
    if (under < entry->data) arena__log_write(arena, entry, "underrun", under);
    if (over < end) arena__log_write(arena, entry, "overrun", over);
    return under == entry->data && over == end;
}

/* True if the entry is of a freed allocation that held this byte, or had it in a guard. */
static bool arena__held(const Arena__Entry *entry, const char *at)
{
    return entry->record.state >= ARENA__FREED && at >= entry->data - ARENA__GUARD &&
           at < arena__entry_end(entry);
}

typedef enum { ARENA__CHECK, ARENA__FREE, ARENA__REUSE } Arena__WalkJob;

/* Checks a part of a block, and is true if it is sound. FREE also frees the allocations in it, at
   site, and REUSE wipes their records. Both repair what they report, so that it is said once. */
static bool arena__walk(Arena *arena, const Arena__Block *block, char *at, const char *end,
                        Arena__WalkJob job, Arena__Site site)
{
    bool sound = true;
    size_t file = arena__file_number(arena, site);
    at = (char *)arena__round_up((uintptr_t)at, 8);
    ARENA_ASSERT(at || !end);

    /* entry is the latest one passed. The walk may start inside one whose record is gone. */
    Arena__Entry entry = arena->debug.reused;
    if (job != ARENA__REUSE || !arena__held(&entry, at)) memset(&entry, 0, sizeof entry);

    while (at < end && (at = arena__skip(at, end, arena__dead)) < end) {
        char *word = at - (uintptr_t)at % 8;
        if (!arena__read_entry(block, word, &entry)) {
            /* A stray write. Name the freed allocation that it hit, once for a run of damage. */
            const Arena__Entry *hit = arena__held(&entry, at) ? &entry : &arena->debug.reused;
            bool freed = hit->record.state == ARENA__FREED;
            if (!entry.reported && arena__held(hit, at))
                arena__log_write(arena, hit, freed ? "write after free" : "write after reset", at);
            else if (!entry.reported)
                arena__log(&arena->reporter, arena__nowhere, "stray write near 0x%llx",
                           ARENA__ADDRESS(at));
            entry.reported = true;
            at = word + 8;
            if (job != ARENA__CHECK) arena__fill_dead(word, at);
        } else if (entry.record.state >= ARENA__FREED) {
            /* A freed allocation. Its bytes should be dead, so the walk goes on through them. */
            at = entry.data - ARENA__GUARD;
            if (job == ARENA__REUSE) arena__fill_dead(word, at);
        } else {
            /* A live allocation, whose data may be anything. */
            entry.reported = !arena__check_guards(arena, &entry);
            at = arena__entry_end(&entry);
            if (job == ARENA__FREE) {
                entry.record.state = ARENA__RESET;
                entry.record.freed_file = file;
                entry.record.freed_line = site.line;
                arena__write_entry(&entry);
                arena__fill_dead(entry.data - ARENA__GUARD, at);
            }
        }
        sound = sound && !entry.reported;
    }
    if (job == ARENA__REUSE && entry.data) arena->debug.reused = entry;
    return sound;
}

/* ---- The debug layer: allocating, resizing and freeing --------------------------------------- */

#if defined(ARENA_BREAK)
#elif defined(_MSC_VER)
#define ARENA_BREAK() __debugbreak()
#elif defined(__clang__)
#define ARENA_BREAK() __builtin_debugtrap()
#elif defined(__x86_64__) || defined(__i386__)
#define ARENA_BREAK() __asm__ volatile("int3") /* the same in AT&T's syntax and Intel's */
#elif defined(ARENA__POSIX)
#include <signal.h>
#define ARENA_BREAK() raise(SIGTRAP)
#else
#define ARENA_BREAK() abort()
#endif

/* The bytes from the cursor to the data of a new allocation. */
static size_t arena__debug_lead(const Arena *arena, size_t align)
{
    return ARENA__FRONT + ((0 - (uintptr_t)arena->cursor - ARENA__FRONT) & (align - 1));
}

/* The bytes from an allocation's data to its end. */
static size_t arena__debug_extent(size_t size)
{
    return arena__round_up(size, 8) + ARENA__GUARD;
}

/* Checks the freed memory from the cursor to end, which is about to be used. */
static void arena__debug_reuse(Arena *arena, char *end)
{
    Arena__Block *block = arena__current(arena);
    const char *watched = end < block->high ? end : block->high;
    arena__walk(arena, block, arena->cursor, watched, ARENA__REUSE, arena__nowhere);
    if (end > block->high) block->high = end;
}

/* Like arena__push, with a record and a guard before the data, and a guard after it. */
static char *arena__debug_push(Arena *arena, size_t size, size_t align, Arena__Site site)
{
    align = arena__max(align, 8);
    size_t extent = arena__debug_extent(size), worst_lead = ARENA__FRONT + align - 1;
    if (!arena__has_room(arena, arena__debug_lead(arena, align) + extent) &&
        !arena__next_block(arena, worst_lead + extent))
        return NULL;

    char *data = arena->cursor + arena__debug_lead(arena, align);
    size_t file = arena__file_number(arena, site);
    Arena__Record record = {0, ARENA__LIVE, ++arena->debug.serial, size, file, 0, site.line, 0};
    Arena__Entry entry = {record, (uintptr_t)arena__current(arena)->start, data, false};
    arena__debug_reuse(arena, data + extent);
    arena__fill_dead((char *)arena__round_up((uintptr_t)arena->cursor, 8), data - ARENA__FRONT);
    arena__write_entry(&entry);
    arena__fill_fresh(data - ARENA__GUARD, data + extent);
    if (record.serial == arena->debug.break_serial) {
        ARENA_BREAK();
    }
    arena->cursor = data + extent;
    ARENA__UNPOISON(data, size);
    return data;
}

/* Like arena__verify, but by the allocation's record, which it gives too. */
static bool arena__debug_verify(Arena *arena, const char *call, char *ptr, size_t size,
                                Arena__Site site, Arena__Entry *entry)
{
    const Arena__Record *record = &entry->record;
    *entry = arena__find_entry(arena, ptr);
    if (!entry->data) {
        arena__log(&arena->reporter, site, "%s of foreign pointer 0x%llx", call,
                   ARENA__ADDRESS(ptr));
        return false;
    }
    if (record->state >= ARENA__FREED) {
        Arena__Site born = arena__kept_site(arena, record->file, record->line);
        Arena__Site freed = arena__kept_site(arena, record->freed_file, record->freed_line);
        char texts[2][ARENA__SITE_SIZE];
        return arena__log(&arena->reporter, site, "%s of 0x%llx%s%s",
                          strcmp(call, "free") == 0 ? "double free" : "realloc after free",
                          ARENA__ADDRESS(ptr), arena__site_text(texts[0], ", allocated at ", born),
                          arena__site_text(texts[1], ", freed at ", freed));
    }
    if (size != record->size)
        return arena__log(&arena->reporter, site, "old_size is %llu, but #%llu has %llu bytes",
                          ARENA__NUMBER(size), ARENA__NUMBER(record->serial),
                          ARENA__NUMBER(record->size));
    return arena__check_guards(arena, entry);
}

/* Like arena__resize. Touching only the bytes that change keeps growth by small steps linear. */
static char *arena__debug_resize(Arena *arena, char *data, size_t old_size, size_t new_size,
                                 size_t align, Arena__Site site)
{
    Arena__Entry entry;
    if (!arena__debug_verify(arena, "realloc", data, old_size, site, &entry)) return NULL;
    size_t old_extent = arena__debug_extent(old_size), extent = arena__debug_extent(new_size);
    size_t kept = arena__min(old_size, new_size);
    bool last = arena__is_last(arena, data, old_extent), aligned = !((uintptr_t)data & (align - 1));
    if (aligned &&
        (new_size <= old_size || (last && arena__has_room(arena, extent - old_extent)))) {
        if (extent > old_extent) arena__debug_reuse(arena, data + extent);
        else arena__fill_dead(data + extent, data + old_extent);
        entry.record.size = new_size;
        arena__write_entry(&entry);
        arena__fill_fresh(data + kept, data + extent);
        ARENA__UNPOISON(data + kept, new_size - kept);
        if (last && extent < old_extent) arena__move_back(arena, data + extent);
        else if (last) arena->cursor = data + extent;
        return data;
    }
    char *copy = arena__debug_push(arena, new_size, align, site);
    if (!copy) return NULL;
    entry.record.state = ARENA__MOVED;
    arena__write_entry(&entry);
    return (char *)memcpy(copy, data, kept);
}

static bool arena__debug_free(Arena *arena, char *data, size_t size)
{
    Arena__Entry entry;
    if (!arena__debug_verify(arena, "free", data, size, arena__nowhere, &entry)) return false;
    entry.record.state = ARENA__FREED;
    arena__write_entry(&entry);
    arena__fill_dead(data - ARENA__GUARD, arena__entry_end(&entry));
    if (arena__is_last(arena, data, arena__debug_extent(size)))
        arena__move_back(arena, data - ARENA__FRONT);
    return true;
}

/* Checks the freed memory of a block for the last time. */
static void arena__debug_give_back(Arena *arena, Arena__Block *block, char *from)
{
    arena__walk(arena, block, from, block->high, ARENA__CHECK, arena__nowhere);
    block->high = from;
}

/* ---- The debug layer: rewinding -------------------------------------------------------------- */

/* The core's list of cuts forgets when it is full. This one grows, so it knows every dead mark. */
static Arena__Cut *arena__all_cuts(Arena__Debug *debug)
{
    return debug->grown_cuts ? debug->grown_cuts : debug->first_cuts;
}

/* Adds a cut above all the others. If memory runs out, it takes the place of the highest. */
static void arena__add_cut(Arena *arena, Arena__Cut cut, Arena__Site site)
{
    Arena__Debug *debug = &arena->debug;
    size_t size = debug->cut_count * sizeof cut;
    if (size == arena__max(debug->grown_size, sizeof debug->first_cuts)) {
        void *grown = arena__acquire(arena->desc.alloc, arena->desc.alloc_user, 2 * size);
        if (grown) {
            memcpy(grown, arena__all_cuts(debug), size);
            arena__release(arena->desc.alloc, arena->desc.alloc_user, debug->grown_cuts, size);
            debug->grown_cuts = (Arena__Cut *)grown;
            debug->grown_size = 2 * size;
        } else {
            arena__log(&arena->reporter, site, "out of memory: a dead mark may go unnoticed");
            debug->cut_count--;
        }
    }
    arena__all_cuts(debug)[debug->cut_count++] = cut;
}

/* A destroy leaves nothing behind to know the old marks by. So a debug arena counts its epochs on
   from the clock's nanoseconds, which run faster than rewinds can: the marks of an earlier life are
   then older than its first reset. Waiting for a tick makes that hold with a coarser clock too.
   Under ARENA_NO_OS there is no clock, and such a mark can pass. */
static void arena__outdate_marks(Arena *arena)
{
    uint64_t before = arena__now(0), now = before;
    for (int tries = 0; tries < 256 && now == before; tries++) now = arena__now(0);
    arena->epoch = arena->reset_epoch = now;
}

/* Checks and fills all that a rewind is about to free. False if the mark is dead. */
static bool arena__debug_rewind(Arena *arena, ArenaMark mark, Arena__Site site)
{
    const Arena__Cut *cuts = arena__all_cuts(&arena->debug);
    size_t below = arena->debug.cut_count;
    while (below > 0 && cuts[below - 1].position >= mark.position) below--;
    if (below > 0 && cuts[below - 1].epoch > mark.epoch)
        return arena__log(&arena->reporter, site, "rewind to a mark that a rewind passed");
    Arena__Cut cut = {arena->epoch + 1, mark.position}; /* the one that the core will make */
    arena->debug.cut_count = below;
    arena__add_cut(arena, cut, site);

    size_t top = arena__used(arena);
    for (const Arena__Block *block = arena__current(arena); top > mark.position;
         block = block->next) {
        char *from = block->start + (arena__max(mark.position, block->position) - block->position);
        arena__walk(arena, block, from, block->start + (top - block->position), ARENA__FREE, site);
        top = block->position;
    }
    return true;
}

/* ---- The debug layer: leak reports ----------------------------------------------------------- */

enum { ARENA__LISTED = 10, ARENA__DUMPED = 16, ARENA__SITES = 64 };

typedef struct Arena__Leak {
    uint64_t serial;
    const char *data;
    size_t size;
    Arena__Site site;
} Arena__Leak;

typedef struct Arena__Total {
    Arena__Site site;
    size_t count, bytes;
} Arena__Total;

/* A report must not allocate. So one pass over the live allocations totals only the first 64 sites
   in order, and the next pass goes on after the last of them. */
typedef struct Arena__Leaks {
    uint64_t since;
    const Arena__Site *after;
    size_t count, bytes, listed, sites;
    Arena__Leak oldest[ARENA__LISTED + 1]; /* both are sorted, with room for one to drop off */
    Arena__Total totals[ARENA__SITES + 1];
} Arena__Leaks;

/* Calls arena__note_leak on each live allocation of an object, in any order. */
typedef void Arena__LeakWalk(const void *object, Arena__Leaks *leaks);

static int arena__compare_sites(Arena__Site a, Arena__Site b)
{
    int order = a.file == b.file ? 0 : strcmp(a.file ? a.file : "", b.file ? b.file : "");
    return order ? order : (a.line > b.line) - (a.line < b.line);
}

static void arena__note_leak(Arena__Leaks *leaks, Arena__Leak leak)
{
    if (leak.serial <= leaks->since) return;
    leaks->count++;
    leaks->bytes += leak.size;

    /* Keep it if it is among the oldest. */
    size_t at = leaks->listed;
    for (; at > 0 && leaks->oldest[at - 1].serial > leak.serial; at--)
        leaks->oldest[at] = leaks->oldest[at - 1];
    leaks->oldest[at] = leak;
    leaks->listed = arena__min(leaks->listed + 1, ARENA__LISTED);

    /* Add it to the total of its site, unless an earlier pass has logged that. */
    if (leaks->after && arena__compare_sites(leak.site, *leaks->after) <= 0) return;
    Arena__Total *total = leaks->totals, *end = total + leaks->sites;
    while (total < end && arena__compare_sites(total->site, leak.site) < 0) total++;
    if (total == end || arena__compare_sites(total->site, leak.site) != 0) {
        memmove(total + 1, total, (size_t)(end - total) * sizeof *total);
        total->site = leak.site;
        total->count = total->bytes = 0;
        leaks->sites = arena__min(leaks->sites + 1, ARENA__SITES);
    }
    total->count++;
    total->bytes += leak.size;
}

static void arena__log_leak(const Arena__Reporter *reporter, Arena__Leak leak, const char *since)
{
    char hex[3 * ARENA__DUMPED + 1] = "", text[ARENA__DUMPED + 1] = "";
    for (size_t i = 0; i < arena__min(leak.size, ARENA__DUMPED); i++) {
        unsigned char value;
        arena__peek(&value, leak.data + i, 1);
        snprintf(hex + 3 * i, 4, "%02x ", value);
        text[i] = (char)(value >= 0x20 && value < 0x7F ? value : '.');
    }
    arena__log(reporter, leak.site, "leak #%llu%s: %llu bytes at 0x%llx: %s|%s|",
               ARENA__NUMBER(leak.serial), since, ARENA__NUMBER(leak.size),
               ARENA__ADDRESS(leak.data), hex, text);
}

/* Logs the oldest leaks, a total for each site, and the sum. Returns how many there are. */
static size_t arena__report_leaks(const Arena__Reporter *reporter, Arena__LeakWalk *walk,
                                  const void *object, const ArenaCheckpoint *checkpoint)
{
    Arena__Leaks leaks;
    Arena__Site last = arena__nowhere;
    char since[sizeof checkpoint->name + 32] = "";
    leaks.since = 0;
    leaks.after = NULL;
    if (checkpoint->owner == object) {
        leaks.since = checkpoint->serial;
        snprintf(since, sizeof since, " since checkpoint \"%.63s\"", checkpoint->name);
    } else if (checkpoint->owner) {
        arena__log(reporter, arena__nowhere, "checkpoint \"%.63s\" is another object's",
                   checkpoint->name);
    }
    do {
        leaks.count = leaks.bytes = leaks.listed = leaks.sites = 0;
        walk(object, &leaks);
        for (size_t i = 0; !leaks.after && i < leaks.listed; i++)
            arena__log_leak(reporter, leaks.oldest[i], since);
        for (const Arena__Total *total = leaks.totals; total < leaks.totals + leaks.sites;
             total++) {
            last = total->site;
            arena__log(reporter, last, "%llu leak%s from %s, %llu bytes",
                       ARENA__NUMBER(total->count), total->count == 1 ? "" : "s",
                       last.file ? "here" : "unknown sites", ARENA__NUMBER(total->bytes));
        }
        leaks.after = &last;
    } while (leaks.sites == ARENA__SITES);
    if (leaks.count)
        arena__log(reporter, arena__nowhere, "%llu leak%s%s, %llu bytes in all",
                   ARENA__NUMBER(leaks.count), leaks.count == 1 ? "" : "s", since,
                   ARENA__NUMBER(leaks.bytes));
    return leaks.count;
}

static void arena__walk_leaks(const void *object, Arena__Leaks *leaks)
{
    const Arena *arena = (const Arena *)object;
    size_t top = arena__used(arena);
    for (const Arena__Block *block = arena->block ? arena->block : &arena->region; block && top;
         block = block->next) {
        const char *end = block->start + (top - block->position);
        top = block->position;
        for (char *at = (char *)arena__round_up((uintptr_t)block->start, 8); at < end;) {
            Arena__Entry entry;
            if (!arena__read_entry(block, at, &entry) || entry.record.state >= ARENA__FREED) {
                at += 8;
                continue;
            }
            Arena__Leak leak = {entry.record.serial, entry.data, entry.record.size,
                                arena__kept_site(arena, entry.record.file, entry.record.line)};
            if (entry.record.state == ARENA__LIVE) arena__note_leak(leaks, leak);
            at = arena__entry_end(&entry);
        }
    }
}
#endif /* ARENA_NO_DEBUG */

/* ---- The debug layer: its calls, which answer without it too --------------------------------- */

bool arena_check(Arena *arena)
{
    const Arena__Block *lists[2] = {arena__current(arena), arena->spare};
    bool sound = true;
    for (int i = 0; i < 2; i++)
        for (const Arena__Block *block = lists[i]; block; block = block->next)
            sound &= ARENA__IF_DEBUG(
                arena,
                arena__walk(arena, block, block->start, block->high, ARENA__CHECK, arena__nowhere),
                true);
    return sound;
}

ArenaCheckpoint arena_checkpoint(const Arena *arena, const char *name)
{
    ArenaCheckpoint checkpoint = {arena, arena->debug.serial, ""};
    arena__copy_text(checkpoint.name, sizeof checkpoint.name, name ? name : "");
    return checkpoint;
}

size_t arena_report_leaks(Arena *arena, ArenaCheckpoint since)
{
    size_t in_use = arena__used(arena) > 0;
    (void)since;
    if (!ARENA__IF_DEBUG(arena, true, false))
        arena__log(&arena->reporter, arena__nowhere, "a leak report needs desc.debug");
    return ARENA__IF_DEBUG(
        arena, arena__report_leaks(&arena->reporter, arena__walk_leaks, arena, &since), in_use);
}

void arena_break_on(Arena *arena, uint64_t serial)
{
    if (serial && !ARENA__IF_DEBUG(arena, true, false))
        arena__log(&arena->reporter, arena__nowhere, "breaking on an allocation needs desc.debug");
    arena->debug.break_serial = serial;
}

/* ---- Watching calls, and an arena as a hook -------------------------------------------------- */

/* Each call goes the debug layer's way or the core's, and is then told to the trace hook. */

static void arena__trace(const Arena *arena, int event, const void *ptr, size_t size, size_t align,
                         Arena__Site site)
{
    if (arena->desc.trace)
        arena->desc.trace(arena->desc.trace_user, event, arena->reporter.name, ptr, size, align,
                          site.file, site.line);
}

static char *arena__watched_push(Arena *arena, size_t size, size_t align, Arena__Site site)
{
    char *data = ARENA__IF_DEBUG(arena, arena__debug_push(arena, size, align, site),
                                 arena__push(arena, size, align));
    ARENA_ASSERT(arena->cursor <= arena__current(arena)->end);
    if (data) arena__trace(arena, 'a', data, size, align, site);
    return data;
}

static char *arena__watched_resize(Arena *arena, char *data, size_t old_size, size_t new_size,
                                   size_t align, Arena__Site site)
{
    char *resized =
        ARENA__IF_DEBUG(arena, arena__debug_resize(arena, data, old_size, new_size, align, site),
                        arena__resize(arena, data, old_size, new_size, align, site));
    if (!resized) return NULL;
    arena__trace(arena, 'f', data, old_size, align, site);
    arena__trace(arena, 'a', resized, new_size, align, site);
    return resized;
}

static void arena__watched_rewind(Arena *arena, ArenaMark mark, Arena__Site site)
{
    if (!ARENA__IF_DEBUG(arena, arena__debug_rewind(arena, mark, site), true)) return;
    arena__rewind(arena, mark.position);
    if (arena->offsets.origin > arena->cursor) /* a load is undone */
        arena->offsets.origin = arena->region.start;
    arena__trace(arena, 'r', NULL, mark.position, 0, site);
}

static bool arena__free(Arena *arena, char *data, size_t size)
{
    if (!arena__verify(arena, "free", data, size, arena__nowhere)) return false;
    if (arena__is_last(arena, data, size)) arena__move_back(arena, data);
    ARENA__POISON(data, size);
    return true;
}

void *arena_allocator(void *user, void *ptr, size_t old_size, size_t new_size, size_t align)
{
    Arena *arena = (Arena *)user;
    char *data = (char *)ptr;
    if (new_size) return arena_realloc_at(arena, ptr, old_size, new_size, align, NULL, 0);
    if (ptr && ARENA__IF_DEBUG(arena, arena__debug_free(arena, data, old_size),
                               arena__free(arena, data, old_size)))
        arena__trace(arena, 'f', ptr, old_size, align, arena__nowhere);
    return NULL;
}

/* ---- Virtual arenas, and large blocks -------------------------------------------------------- */

/* A virtual arena commits this much at a time. */
static size_t arena__commit_step(void)
{
    return arena__max(ARENA__FIRST_BLOCK, arena__page_size());
}

/* Commits or decommits whole steps, so that a virtual arena has room for more bytes after the
   cursor. Beyond those, it holds as many steps as fit in keep. */
static bool arena__commit(Arena *arena, size_t more, size_t keep)
{
    if (!arena->desc.reserve || more > arena->desc.reserve - arena__used(arena)) return false;
    size_t step = arena__commit_step(), from = arena__round_up(arena->capacity, step);
    size_t to = arena__max(arena__round_up(arena__used(arena) + more, step), keep - keep % step);
    char *start = arena->region.start;
    if (to > from) {
        if (!arena__pages(ARENA__COMMIT, start + from, to - from)) return false;
        ARENA__POISON(start + from, to - from);
    } else if (to < from) {
        ARENA__IF_DEBUG(arena, arena__debug_give_back(arena, &arena->region, arena->cursor),
                        (void)0);
        if (!arena__pages(ARENA__DECOMMIT, start + to, from - to)) return false;
        ARENA__UNPOISON(start + to, from - to);
    }
    arena->capacity = arena__min(to, arena->desc.reserve);
    arena->region.end = start + arena->capacity;
    arena__set_fast_end(arena);
    return true;
}

/* malloc may keep what is freed: glibc gives back only the top of its heap. That makes a small
   arena cheap, but would hold a huge one's peak for ever. So a large arena maps its blocks itself.
   A process has only so many mappings, so no block is mapped that is small, or a tiny part of its
   arena. Nor is any under AddressSanitizer, which knows more about malloc's. */
static bool arena__should_map(const Arena *arena, size_t size)
{
    bool large = arena->capacity > (size_t)4 << 20 || size > (size_t)16 << 20;
    bool worth_a_mapping = size >= ARENA__FIRST_BLOCK && size >= arena->capacity / 4096;
    return !arena->desc.alloc && !ARENA__ASAN && large && worth_a_mapping && arena__page_size();
}

static Arena__Block *arena__acquire_block(Arena *arena, size_t size)
{
    void *pages = NULL;
    if (arena__should_map(arena, size))
        pages = arena__pages(ARENA__MAP, NULL, arena__round_up(size, arena__page_size()));
    Arena__Block *block =
        (Arena__Block *)(pages ? pages
                               : arena__acquire(arena->desc.alloc, arena->desc.alloc_user, size));
    if (!block) return NULL;
    block->mapped = pages != NULL;
    block->high = (char *)block + ARENA__HEADER;
    return block;
}

static void arena__release_block(Arena *arena, Arena__Block *block)
{
    size_t size = arena__distance(block, block->end);
    ARENA__IF_DEBUG(arena, arena__debug_give_back(arena, block, block->start), (void)0);
    if (block->mapped)
        arena__pages(ARENA__UNRESERVE, block, arena__round_up(size, arena__page_size()));
    else arena__release(arena->desc.alloc, arena->desc.alloc_user, block, size);
}

/* ---- Offsets and saves ----------------------------------------------------------------------- */

/* An offset is the distance from origin, plus 1. origin is the arena's start, or after a load the
   first loaded byte, which sits as far past a multiple of 64 as it did when it was saved.

   A save is "ARNA" and four 32-bit numbers: the version, the first byte's address modulo 64, the
   root offset, and the count of bytes. The arena's bytes follow as they are, padding included.
   Version 1 ends there, so only its header can be checked. Version 2 adds 64 bits, the
   arena__save_checksum of all that comes before them. Numbers are little-endian. */
#define ARENA__SAVE_VERSION 2
#define ARENA__SAVE_HEADER ((size_t)20)
#define ARENA__SAVE_CHECKSUM ((size_t)8)
#define ARENA__SAVE_ALIGN ((size_t)64)
#define ARENA__MAX_DISTANCE (UINT32_MAX - 1)

static void arena__put32(char *to, uint64_t value)
{
    for (int i = 0; i < 4; i++) to[i] = (char)(value >> 8 * i & 0xFF);
}

static uint32_t arena__get32(const char *from)
{
    const unsigned char *at = (const unsigned char *)from;
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static inline uint64_t arena__get64(const char *from)
{
    return arena__get32(from) | (uint64_t)arena__get32(from + 4) << 32;
}

/* Four hashes take turns at the 64-bit words, so that the processor can overlap them. They are then
   mixed into one, and so are the bytes left over. A change within any one word always shows. */
static uint64_t arena__save_checksum(const char *at, size_t size)
{
    uint64_t a = 1, b = 2, c = 3, d = 4, sum = size;
    for (; size >= 32; at += 32, size -= 32) {
        a = arena__mix(a, arena__get64(at));
        b = arena__mix(b, arena__get64(at + 8));
        c = arena__mix(c, arena__get64(at + 16));
        d = arena__mix(d, arena__get64(at + 24));
    }
    sum = arena__mix(arena__mix(arena__mix(arena__mix(sum, a), b), c), d);
    for (; size > 0; size--) sum = arena__mix(sum, (unsigned char)*at++);
    return sum;
}

static bool arena__require_contiguous(const Arena *arena)
{
    return arena->offsets.origin ||
           arena__log(&arena->reporter, arena__nowhere, "offsets need desc.buffer or desc.reserve");
}

ArenaOffset arena_offset(const Arena *arena, const void *ptr)
{
    size_t distance = arena__distance(arena->offsets.origin, ptr);
    if (!ptr || !arena__require_contiguous(arena)) return 0;
    if (distance > arena__distance(arena->offsets.origin, arena->cursor))
        return arena__log(&arena->reporter, arena__nowhere, "offset of foreign pointer 0x%llx",
                          ARENA__ADDRESS(ptr));
    if (distance > ARENA__MAX_DISTANCE)
        return arena__log(&arena->reporter, arena__nowhere, "0x%llx is too far in for an offset",
                          ARENA__ADDRESS(ptr));
    return (ArenaOffset)distance + 1;
}

size_t arena_save(const Arena *arena, ArenaOffset root, void *out, size_t size)
{
    size_t used = arena__distance(arena->offsets.origin, arena->cursor);
    char *to = (char *)out;
    if (!arena__require_contiguous(arena)) return 0;
    if (used > ARENA__MAX_DISTANCE)
        return arena__log(&arena->reporter, arena__nowhere, "too large to save");
    if (!arena_pointer(arena, root, 0, 1))
        return arena__log(&arena->reporter, arena__nowhere,
                          "the root of a save must be an offset in use");
    size_t summed = ARENA__SAVE_HEADER + used;
    if (out && size >= summed + ARENA__SAVE_CHECKSUM) {
        arena__put32(to, 0x414E5241); /* "ARNA" */
        arena__put32(to + 4, ARENA__SAVE_VERSION);
        arena__put32(to + 8, (uintptr_t)arena->offsets.origin % ARENA__SAVE_ALIGN);
        arena__put32(to + 12, root);
        arena__put32(to + 16, used);
        arena__peek(to + ARENA__SAVE_HEADER, arena->offsets.origin, used);
        uint64_t checksum = arena__save_checksum(to, summed);
        arena__put32(to + summed, checksum);
        arena__put32(to + summed + 4, checksum >> 32);
    }
    return summed + ARENA__SAVE_CHECKSUM;
}

static const char *arena__save_fault(const char *save, size_t size)
{
    if (!save || size < ARENA__SAVE_HEADER || memcmp(save, "ARNA", 4) != 0) return "not a save";
    uint32_t version = arena__get32(save + 4), used = arena__get32(save + 16);
    if (version != 1 && version != 2) return "the save is of another version";
    uint64_t whole = (uint64_t)used + ARENA__SAVE_HEADER + (version > 1 ? ARENA__SAVE_CHECKSUM : 0);
    if (size < whole) return "the save is cut short";
    if (size > whole) return "the save has bytes added";
    if (arena__get32(save + 8) >= ARENA__SAVE_ALIGN || arena__get32(save + 12) - 1 > used)
        return "the save's header is damaged";
    size_t summed = ARENA__SAVE_HEADER + used;
    if (version > 1 && arena__get64(save + summed) != arena__save_checksum(save, summed))
        return "the save is damaged: its checksum does not match";
    return NULL;
}

ArenaOffset arena_load(Arena *arena, const void *in, size_t size)
{
    const char *save = (const char *)in, *fault = arena__save_fault(save, size);
    if (!arena__require_contiguous(arena)) return 0;
    if (arena__used(arena)) fault = "the arena is not empty";
    if (fault) return arena__log(&arena->reporter, arena__nowhere, "cannot load: %s", fault);

    size_t used = arena__get32(save + 16), phase = arena__get32(save + 8);
    size_t lead = ARENA__IF_DEBUG(arena, arena__debug_lead(arena, 8), 0);
    size_t shift = (phase - (uintptr_t)arena->cursor - lead) % ARENA__SAVE_ALIGN;
    char *data = (char *)arena_alloc_at(arena, shift + used, 1, NULL, 0);
    if (!data) return 0;
    arena->offsets.origin = (char *)memcpy(data + shift, save + ARENA__SAVE_HEADER, used);
    arena->offsets.loaded = used;
    return arena__get32(save + 12);
}

/* ---- Setting the layers up, and taking them down --------------------------------------------- */

static const char *arena__init_layers(Arena *arena)
{
    const ArenaDesc *desc = &arena->desc;
    if (desc->reserve) {
        size_t step = arena__commit_step();
        if (desc->buffer) return "desc.reserve contradicts desc.buffer";
        if (desc->reserve > ARENA__MAX_SIZE) return "desc.reserve is too large";
        if (!arena__page_size()) return "desc.reserve needs virtual memory, which this build lacks";
        void *start = arena__pages(ARENA__RESERVE, NULL, arena__round_up(desc->reserve, step));
        if (!start) return "desc.reserve is more address space than the system gives";
        arena->cursor = arena->region.start = (char *)start;
    }
    arena->offsets.origin = arena->region.high = arena->region.start;
    arena->desc.debug = ARENA__IF_DEBUG(arena, true, false);
    ARENA__IF_DEBUG(arena, arena__outdate_marks(arena), (void)0);
    arena->watched = desc->debug || desc->trace;
    return NULL;
}

static void arena__destroy_layers(Arena *arena)
{
    const ArenaDesc *desc = &arena->desc;
    const Arena__Files *files = &arena->debug.files;
    Arena__Block *region = &arena->region;
    ARENA__IF_DEBUG(arena, arena__debug_give_back(arena, region, region->start), (void)0);
    arena__release(desc->alloc, desc->alloc_user, arena->debug.grown_cuts, arena->debug.grown_size);
    arena__release(desc->alloc, desc->alloc_user, files->grown, files->grown_size);
    if (desc->reserve) {
        size_t step = arena__commit_step();
        ARENA__UNPOISON(region->start, arena__round_up(arena->capacity, step));
        arena__pages(ARENA__UNRESERVE, region->start, arena__round_up(desc->reserve, step));
    }
}

/* ---- Calls without a site, and sizes for other languages ------------------------------------- */

void *(arena_memdup)(Arena *arena, const void *bytes, size_t size, size_t align)
{
    return arena_memdup_at(arena, bytes, size, align, NULL, 0);
}

char *(arena_strdup)(Arena *arena, const char *text)
{
    return arena_strdup_at(arena, text, NULL, 0);
}

char *(arena_strndup)(Arena *arena, const char *text, size_t max)
{
    return arena_strndup_at(arena, text, max, NULL, 0);
}

char *(arena_printf)(Arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = arena_vprintf_at(arena, NULL, 0, format, args);
    va_end(args);
    return text;
}

char *(arena_vprintf)(Arena *arena, const char *format, va_list args)
{
    return arena_vprintf_at(arena, NULL, 0, format, args);
}

void(arena_scratch_end)(ArenaMark mark)
{
    arena_scratch_end_at(mark, NULL, 0);
}

Arena *(arena_frames_next)(ArenaFrames *frames)
{
    return arena_frames_next_at(frames, NULL, 0);
}

size_t arena_sizeof(const char *type)
{
    if (!type) return 0;
#define ARENA__SIZE_OF(T) \
    if (strcmp(type, #T) == 0) return sizeof(T)
    ARENA__SIZE_OF(Arena);
    ARENA__SIZE_OF(ArenaDesc);
    ARENA__SIZE_OF(ArenaStats);
    ARENA__SIZE_OF(ArenaMark);
    ARENA__SIZE_OF(ArenaScratch);
    ARENA__SIZE_OF(ArenaFrames);
    ARENA__SIZE_OF(ArenaCheckpoint);
    ARENA__SIZE_OF(ArenaRecorder);
    ARENA__SIZE_OF(ArenaRecorderDesc);
    return 0;
}

#ifndef ARENA_NO_RECORDER
/* ---- The recorder: atomics and threads ------------------------------------------------------- */

#if defined(__GNUC__)
typedef volatile uint64_t Arena__Atomic __attribute__((aligned(8)));
#else
typedef volatile uint64_t Arena__Atomic;
#endif

/* arena__swap stores value if *word is expected, and says whether it did: compare-and-swap. */
#if defined(__GCC_HAVE_SYNC_COMPARE_AND_SWAP_8) || (defined(__clang__) && defined(__wasm__))
#define ARENA__SWAP_IF(word, expected, value) __sync_val_compare_and_swap(word, expected, value)
#define ARENA__READ(word) __atomic_load_n(word, __ATOMIC_SEQ_CST)
#else
#if defined(_MSC_VER)
#include <intrin.h>
#endif
static uint64_t arena__swap_if(Arena__Atomic *word, uint64_t expected, uint64_t value)
{
#if defined(_MSC_VER)
    return (uint64_t)_InterlockedCompareExchange64((volatile long long *)word, (long long)value,
                                                   (long long)expected);
#elif defined(__x86_64__)
    __asm__ volatile("lock; cmpxchgq %2, (%1)" : "+a"(expected) : "r"(word), "r"(value) : "memory");
    return expected;
#else
    uint64_t old = *word;
    if (old == expected) *word = value;
    return old;
#endif
}
#define ARENA__SWAP_IF(word, expected, value) arena__swap_if(word, expected, value)
#define ARENA__READ(word) arena__swap_if(word, 0, 0)
#endif

static bool arena__swap(Arena__Atomic *word, uint64_t expected, uint64_t value)
{
    return ARENA__SWAP_IF(word, expected, value) == expected;
}

static uint64_t arena__read(Arena__Atomic *word)
{
    return ARENA__READ(word);
}

#if defined(ARENA__WINDOWS)
ARENA__IMPORT unsigned long __stdcall GetCurrentThreadId(void);
#elif defined(ARENA__POSIX)
#include <pthread.h>
#endif

static uint64_t arena__thread(void)
{
#if defined(ARENA__WINDOWS)
    return GetCurrentThreadId();
#elif defined(ARENA__POSIX)
    return (uintptr_t)pthread_self();
#else
    return 0;
#endif
}

/* ---- The recorder: its memory ---------------------------------------------------------------- */

/* [ counters ][ owners: a hash table ][ ring: event, stack | ... ][ strings: a hash table, text ]

   Threads share an owner or an event through its claim, one atomic word:

       [ tag: 48 bits | pins: 16 bits ]

   The tag says what the place holds: an owner's hash, an event's sequence number, or 0 for nothing.
   A thread pins a place to use it, and may rewrite only one that had no pin. Whoever finds a place
   taken goes to another, so nobody waits, not even for a thread that crashed halfway. */

#define ARENA__PINS ((uint64_t)0xFFFF)
#define ARENA__TAG_SHIFT 16
#define ARENA__MAX_RECORDS ((size_t)1 << 30)
#define ARENA__MAX_STACK 64
#define ARENA__UNTRACKED UINT64_MAX

typedef struct Arena__Counters {
    Arena__Atomic sequence; /* the latest given out */
    Arena__Atomic skipped;  /* sequence numbers that went to a span, or to a pinned place */
    Arena__Atomic unstored; /* events that came during a pause */
    Arena__Atomic early;    /* how long before init the earliest span began */
    Arena__Atomic text_used, untracked, frame, paused;
} Arena__Counters;

/* An owner has one lasting pin while its total is above 0, so only an empty one is replaced. */
typedef struct Arena__Owner {
    Arena__Atomic claim;
    Arena__Atomic named; /* equals the tag once name is complete */
    Arena__Atomic total, peak;
    char name[64];
} Arena__Owner;

/* kind is the trace hook's event, or 's' for a span. A span has its duration in total, its step in
   file, and in id a link for arena__nest. The name is a copy, which so outlasts the owner's place
   in the table. */
typedef struct Arena__Event {
    uint64_t id, total, time, thread, frame;
    const void *ptr;
    size_t size, align;
    const char *file; /* among the recorder's strings */
    int line;
    unsigned char kind, depth;
    char name[64];
} Arena__Event;

typedef struct Arena__Slot {
    Arena__Atomic claim;
    Arena__Event event; /* the call stack follows */
} Arena__Slot;

static size_t arena__slot_size(const ArenaRecorderDesc *desc)
{
    return arena__round_up(sizeof(Arena__Slot) + desc->stack_depth * sizeof(void *), 8);
}

static Arena__Slot *arena__slot(const ArenaRecorder *recorder, uint64_t sequence)
{
    size_t index = (size_t)(sequence % recorder->desc.capacity);
    return (Arena__Slot *)(void *)(recorder->ring + index * arena__slot_size(&recorder->desc));
}

static ArenaRecorderDesc arena__recorder_defaults(const ArenaRecorderDesc *given)
{
    ArenaRecorderDesc desc;
    memset(&desc, 0, sizeof desc);
    if (given) desc = *given;
    if (!desc.capacity) desc.capacity = 65536;
    if (!desc.max_owners) desc.max_owners = 1024;
    if (!desc.stack_depth && desc.stack) desc.stack_depth = 16;
    return desc;
}

/* The bytes for strings. Each takes at least 32, so a table entry for every 16 never fills up. */
static size_t arena__text_size(const ArenaRecorderDesc *desc)
{
    return 1024 + 16 * arena__min(desc->capacity + desc->max_owners, 16384);
}

size_t arena_recorder_buffer_size(const ArenaRecorderDesc *desc)
{
    ArenaRecorderDesc full = arena__recorder_defaults(desc);
    uint64_t size = 7 + sizeof(Arena__Counters); /* 7 to align the buffer */
    if (full.capacity > ARENA__MAX_RECORDS || full.max_owners > ARENA__MAX_RECORDS) return 0;
    if (full.stack_depth > ARENA__MAX_STACK) return 0;
    size += (uint64_t)full.max_owners * sizeof(Arena__Owner);
    size += (uint64_t)full.capacity * arena__slot_size(&full);
    size += arena__text_size(&full) / 16 * sizeof(Arena__Atomic) + arena__text_size(&full);
    return size > ARENA__MAX_SIZE ? 0 : (size_t)size;
}

static const char *arena__recorder_fault(const ArenaRecorderDesc *desc, size_t size)
{
    if (desc->stack_depth && !desc->stack) return "desc.stack_depth needs desc.stack";
    if (desc->stack_depth > ARENA__MAX_STACK) return "desc.stack_depth is above 64";
    if (!size) return "desc.capacity or desc.max_owners is too large";
    if (desc->buffer_size && !desc->buffer) return "desc.buffer_size needs desc.buffer";
    if (desc->buffer && desc->buffer_size < size)
        return "desc.buffer_size is below arena_recorder_buffer_size";
    return NULL;
}

bool arena_recorder_init(ArenaRecorder *recorder, const ArenaRecorderDesc *desc)
{
    ArenaRecorderDesc full = arena__recorder_defaults(desc);
    size_t size = arena_recorder_buffer_size(&full);
    const char *fault = arena__recorder_fault(&full, size);
    char *memory = (char *)full.buffer, line[128];
    memset(recorder, 0, sizeof *recorder);
    if (fault) {
        snprintf(line, sizeof line, "recorder: %s", fault);
        if (full.log) full.log(full.log_user, line);
        else fprintf(stderr, "%s\n", line);
        return false;
    }
    if (!memory) {
        recorder->allocation = arena__acquire(full.alloc, full.alloc_user, size);
        memory = (char *)recorder->allocation;
        if (!memory) return false;
    }
    memset(memory, 0, size);
    recorder->counters = (Arena__Counters *)arena__round_up((uintptr_t)memory, 8);
    recorder->owners = (Arena__Owner *)(void *)(recorder->counters + 1);
    recorder->ring = (char *)(recorder->owners + full.max_owners);
    recorder->strings = recorder->ring + full.capacity * arena__slot_size(&full);
    recorder->started = arena__now(0);
    recorder->desc = full;
    return true;
}

void arena_recorder_destroy(ArenaRecorder *recorder)
{
    const ArenaRecorderDesc *desc = &recorder->desc;
    size_t size = arena_recorder_buffer_size(desc);
    arena__release(desc->alloc, desc->alloc_user, recorder->allocation, size);
    memset(recorder, 0, sizeof *recorder);
}

/* ---- The recorder: recording ----------------------------------------------------------------- */

/* Returns the sum. */
static uint64_t arena__add(Arena__Atomic *word, uint64_t amount)
{
    for (;;) {
        uint64_t old = arena__read(word);
        if (arena__swap(word, old, old + amount)) return old + amount;
    }
}

static void arena__set(Arena__Atomic *word, uint64_t value)
{
    while (!arena__swap(word, arena__read(word), value)) continue;
}

static void arena__raise(Arena__Atomic *word, uint64_t value)
{
    for (uint64_t old; (old = arena__read(word)) < value;) arena__swap(word, old, value);
}

/* Fails if the place does not hold that tag. */
static bool arena__pin(Arena__Atomic *claim, uint64_t tag)
{
    for (;;) {
        uint64_t old = arena__read(claim);
        if (old >> ARENA__TAG_SHIFT != tag) return false;
        if (arena__swap(claim, old, old + 1)) return true;
    }
}

static uint64_t arena__hash(uint64_t hash, const char *text, size_t length)
{
    uint64_t word;
    for (; length >= 8; text += 8, length -= 8) {
        memcpy(&word, text, 8);
        hash = arena__mix(hash, word);
    }
    for (word = 0; length > 0; length--) word = word << 8 | (unsigned char)*text++;
    return arena__mix(hash, word);
}

/* A lasting copy of a string that may belong to a library, or NULL if there is no room. An entry of
   the table is a copy's offset plus 1, and is set only once that copy is complete. */
static const char *arena__intern(const ArenaRecorder *recorder, const char *string)
{
    if (!string) return NULL;
    size_t room = arena__text_size(&recorder->desc), count = room / 16, length = strlen(string);
    Arena__Atomic *table = (Arena__Atomic *)(void *)recorder->strings;
    char *text = recorder->strings + count * sizeof *table;
    size_t index = (size_t)((arena__hash(0, string, length) >> 32) * count >> 32);
    for (uint64_t ours = 0, entry;; index = (index + 1) % count) {
        while ((entry = arena__read(&table[index])) == 0) {
            while (!ours) {
                uint64_t used = arena__read(&recorder->counters->text_used);
                uint64_t next = used + arena__max(length + 1, 32);
                if (next > room) return NULL;
                if (!arena__swap(&recorder->counters->text_used, used, next)) continue;
                memcpy(text + used, string, length + 1);
                ours = used + 1;
            }
            arena__swap(&table[index], 0, ours);
        }
        if (strcmp(text + entry - 1, string) == 0) return text + entry - 1;
    }
}

/* Pins the owner's place in the table. A new owner takes the first place never used, or else the
   first with no pin. NULL if there is none. */
static Arena__Owner *arena__pin_owner(const ArenaRecorder *recorder, const Arena__Event *event)
{
    for (;;) {
        size_t count = recorder->desc.max_owners, index = (size_t)((event->id >> 16) * count >> 32);
        Arena__Owner *owner = NULL;
        uint64_t claim = 0;
        for (size_t i = 0; i < count; i++, index = index + 1 < count ? index + 1 : 0) {
            uint64_t seen = arena__read(&recorder->owners[index].claim);
            bool done = !seen || seen >> ARENA__TAG_SHIFT == event->id;
            if (done || (!owner && !(seen & ARENA__PINS))) {
                owner = &recorder->owners[index];
                claim = seen;
            }
            if (done) break;
        }
        if (!owner || arena__pin(&owner->claim, event->id)) return owner;

        /* Take the place, or search again if another thread has changed it meanwhile. */
        if (claim >> ARENA__TAG_SHIFT == event->id) continue;
        if (!arena__swap(&owner->claim, claim, event->id << ARENA__TAG_SHIFT | 1)) continue;
        arena__set(&owner->peak, 0);
        memcpy(owner->name, event->name, sizeof owner->name);
        arena__set(&owner->named, event->id);
        return owner;
    }
}

/* Applies an event to its owner's total, and returns the new one. */
static uint64_t arena__count(const ArenaRecorder *recorder, const Arena__Event *event)
{
    Arena__Owner *owner = arena__pin_owner(recorder, event);
    uint64_t old, total;
    if (!owner) {
        arena__add(&recorder->counters->untracked, 1);
        return ARENA__UNTRACKED;
    }
    do {
        old = arena__read(&owner->total);
        if (event->kind == 'a') total = old + event->size;
        else if (event->kind == 'f') total = old > event->size ? old - event->size : 0;
        else total = event->size;
    } while (!arena__swap(&owner->total, old, total));
    arena__raise(&owner->peak, total);
    /* This call's pin becomes the lasting one, or takes the lasting one with it. */
    int pins = (total > 0) - (old > 0) - 1;
    if (pins) arena__add(&owner->claim, (uint64_t)pins);
    return total;
}

/* Stamps an event, and puts it in the ring. */
static void arena__store(const ArenaRecorder *recorder, Arena__Event *event, void *const *stack)
{
    Arena__Counters *counters = recorder->counters;
    event->thread = arena__thread();
    event->frame = arena__read(&counters->frame);
    /* Give up after a few pinned places, since in a tiny ring all of them may be. */
    for (int tries = 0; tries < 64; tries++) {
        uint64_t sequence = arena__add(&counters->sequence, 1);
        Arena__Slot *slot = arena__slot(recorder, sequence);
        uint64_t claim = arena__read(&slot->claim), now = arena__now(sequence);
        if (tries || event->kind == 's') arena__add(&counters->skipped, 1);
        if ((claim & ARENA__PINS) || claim >> ARENA__TAG_SHIFT > sequence) continue;
        if (!arena__swap(&slot->claim, claim, 1)) continue;
        event->time = now > recorder->started ? now - recorder->started : 0;
        if (event->kind == 's' && event->total > event->time)
            arena__raise(&counters->early, event->total - event->time);
        slot->event = *event;
        if (stack) memcpy(slot + 1, stack, event->depth * sizeof(void *));
        arena__set(&slot->claim, sequence << ARENA__TAG_SHIFT);
        return;
    }
}

void arena_recorder_trace(void *user, int event, const char *owner, const void *ptr, size_t size,
                          size_t align, const char *file, int line)
{
    const ArenaRecorder *recorder = (const ArenaRecorder *)user;
    const ArenaRecorderDesc *desc = &recorder->desc;
    Arena__Event record = {0, 0, 0, 0, 0, ptr, size, align, NULL, line, (unsigned char)event,
                           0, ""};
    void *stack[ARENA__MAX_STACK];
    if (!recorder->counters || (event != 'a' && event != 'f' && event != 'r')) return;

    /* An address is reused once its owner is destroyed, so the name is part of the id too. */
    arena__copy_text(record.name, sizeof record.name, owner ? owner : "");
    record.id = arena__hash(arena__mix(0, (uintptr_t)owner), record.name, strlen(record.name));
    record.id = record.id >> ARENA__TAG_SHIFT | 1; /* never 0 */
    record.total = arena__count(recorder, &record);
    if (arena__read(&recorder->counters->paused)) {
        arena__add(&recorder->counters->unstored, 1);
        return;
    }
    record.file = arena__intern(recorder, file);
    if (desc->stack) {
        size_t depth = desc->stack(desc->stack_user, stack, desc->stack_depth);
        record.depth = (unsigned char)arena__min(depth, desc->stack_depth);
    }
    arena__store(recorder, &record, desc->stack ? stack : NULL);
}

void arena_recorder_span(void *user, const char *step, const char *name, double seconds,
                         size_t bytes)
{
    const ArenaRecorder *recorder = (const ArenaRecorder *)user;
    Arena__Event span = {0, 0, 0, 0, 0, NULL, bytes, 0, NULL, 0, 's', 0, ""};
    if (!recorder->counters || arena__read(&recorder->counters->paused)) return;
    /* To the nearest nanosecond, without the maths library. */
    if (seconds > 0) span.total = (uint64_t)((seconds < 1e6 ? seconds : 1e6) * 2e9 + 1) / 2;
    span.file = arena__intern(recorder, step);
    if (name)
        arena__copy_text(span.name, sizeof span.name, arena__tail(name, sizeof span.name - 1));
    arena__store(recorder, &span, NULL);
}

void arena_recorder_frame(ArenaRecorder *recorder, uint64_t frame)
{
    if (recorder->counters) arena__set(&recorder->counters->frame, frame);
}

void arena_recorder_pause(ArenaRecorder *recorder, bool paused)
{
    if (recorder->counters) arena__set(&recorder->counters->paused, paused);
}

/* ---- The recorder: JSON text, without stdio, which a signal handler must not use ------------- */

typedef struct Arena__Json {
    ArenaWriteFn *write;
    void *user;
    bool failed;
    size_t items, length; /* of the open list, and of the buffer */
    char buffer[1024];
} Arena__Json;

static bool arena__flush(Arena__Json *json)
{
    if (!json->failed) json->failed = !json->write(json->user, json->buffer, json->length);
    json->length = 0;
    return !json->failed;
}

static void arena__put(Arena__Json *json, char unit)
{
    if (json->length == sizeof json->buffer) arena__flush(json);
    json->buffer[json->length++] = unit;
}

static void arena__put_digits(Arena__Json *json, uint64_t value, bool hex, int width)
{
    char digits[20];
    int count = 0;
    for (; value || count < width; value = hex ? value / 16 : value / 10)
        digits[count++] = "0123456789abcdef"[hex ? value % 16 : value % 10];
    while (count) arena__put(json, digits[--count]);
}

/* The length of the UTF-8 character at text, or 0 if it is malformed, overlong or a surrogate. */
static size_t arena__character_length(const char *text)
{
    unsigned first = (unsigned char)text[0], second = (unsigned char)text[1];
    size_t length = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
    if (first < 0x80) return 1;
    if (first < 0xC2 || first > 0xF4) return 0;
    if ((first == 0xE0 && second < 0xA0) || (first == 0xED && second > 0x9F)) return 0;
    if ((first == 0xF0 && second < 0x90) || (first == 0xF4 && second > 0x8F)) return 0;
    for (size_t i = 1; i < length; i++)
        if ((text[i] & 0xC0) != 0x80) return 0;
    return length;
}

/* Any bytes become a valid JSON string. */
static void arena__put_string(Arena__Json *json, const char *text)
{
    arena__put(json, '"');
    while (*text) {
        size_t length = arena__character_length(text);
        bool as_code = !length || (unsigned char)*text < 0x20;
        if (as_code || *text == '"' || *text == '\\') arena__put(json, '\\');
        if (as_code) {
            arena__put(json, 'u');
            arena__put_digits(json, length ? (uint64_t)*text : 0xFFFD, true, 4);
            text++;
        }
        while (!as_code && length--) arena__put(json, *text++);
    }
    arena__put(json, '"');
}

/* A small printf. It knows %llu, %03llu and %llx, writes %s as a JSON string, and ' as ". */
ARENA__FORMAT(2, 3)
static void arena__json(Arena__Json *json, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    for (; *format; format++) {
        if (*format != '%') {
            arena__put(json, (char)(*format == '\'' ? '"' : *format));
        } else if (*++format == 's') {
            arena__put_string(json, va_arg(args, const char *));
        } else {
            int width = *format == '0' ? format[1] - '0' : 1;
            while (*format != 'u' && *format != 'x') format++;
            arena__put_digits(json, va_arg(args, unsigned long long), *format == 'x', width);
        }
    }
    va_end(args);
}

static void arena__next_item(Arena__Json *json)
{
    if (json->items++) arena__put(json, ',');
    arena__put(json, '\n');
}

/* ---- The recorder: writing JSON -------------------------------------------------------------- */

/* The records come oldest first, in this form:

        {"version":1,"events":70000,"untracked":0,
         "owners":[{"owner":"level","id":"0x5be1c07a9d33","total":100,"peak":4096}],
         "records":[{"sequence":4465,"event":"alloc","owner":"level","id":"0x5be1c07a9d33",
           "address":"0x6230fb0","size":100,"align":16,"total":100,"file":"enemy.c","line":78,
           "thread":1404,"frame":1,"ns":5120,"stack":["0x401a2c"]}]}

    sequence    Rises with each record. It can skip, since a span takes a number but is left out.
    event       "alloc", "free" or "reset". A rewind is a "reset" too.
    id          Tells apart owners that share a name.
    total       The owner's bytes after the event. An alloc or free changes it by its size. A reset
                sets it to what the owner still uses, which in an arena includes padding.
    file        null if it is unknown.
    ns          Nanoseconds since arena_recorder_init.
    events      Counts all events so far, whether or not the ring still has them.
    untracked   Counts the events that found no room for their owner. Their total is null.
*/

/* A copy of an event or of an owner, so that no place stays pinned while the user's hook runs. */
typedef struct Arena__Copy {
    Arena__Event event;
    uint64_t sequence, peak;
    void *stack[ARENA__MAX_STACK];
} Arena__Copy;

static bool arena__copy_event(const ArenaRecorder *recorder, uint64_t sequence, Arena__Copy *copy)
{
    Arena__Slot *slot = arena__slot(recorder, sequence);
    if (!arena__pin(&slot->claim, sequence)) return false;
    copy->sequence = sequence;
    copy->event = slot->event;
    memcpy(copy->stack, slot + 1, slot->event.depth * sizeof(void *));
    arena__add(&slot->claim, (uint64_t)-1);
    return true;
}

static bool arena__copy_owner(Arena__Owner *owner, Arena__Copy *copy)
{
    uint64_t id = arena__read(&owner->named);
    if (!id || !arena__pin(&owner->claim, id)) return false;
    bool named = arena__read(&owner->named) == id; /* it may be coming back from a replacement */
    if (named) memcpy(copy->event.name, owner->name, sizeof owner->name);
    copy->event.id = id;
    copy->event.total = arena__read(&owner->total);
    copy->peak = arena__read(&owner->peak);
    arena__add(&owner->claim, (uint64_t)-1);
    return named;
}

/* The oldest sequence number that the ring can still hold. */
static uint64_t arena__oldest(const ArenaRecorder *recorder, uint64_t newest)
{
    return newest > recorder->desc.capacity ? newest - recorder->desc.capacity + 1 : 1;
}

static const char *arena__event_name(const Arena__Event *event)
{
    return event->kind == 'a' ? "alloc" : event->kind == 'f' ? "free" : "reset";
}

/* Ids and addresses are strings, since many readers keep only 53 bits of a number. */
static void arena__put_record(Arena__Json *json, const Arena__Copy *copy)
{
    const Arena__Event *event = &copy->event;
    arena__json(json, "{'sequence':%llu,'event':%s,'owner':%s,'id':'0x%llx','address':'0x%llx'",
                ARENA__NUMBER(copy->sequence), arena__event_name(event), event->name,
                ARENA__NUMBER(event->id), ARENA__ADDRESS(event->ptr));
    arena__json(json, ",'size':%llu,'align':%llu", ARENA__NUMBER(event->size),
                ARENA__NUMBER(event->align));
    if (event->total == ARENA__UNTRACKED) arena__json(json, ",'total':null");
    else arena__json(json, ",'total':%llu", ARENA__NUMBER(event->total));
    if (event->file) arena__json(json, ",'file':%s", event->file);
    else arena__json(json, ",'file':null");
    arena__json(json, ",'line':%llu,'thread':%llu,'frame':%llu,'ns':%llu,'stack':[",
                ARENA__NUMBER(event->line > 0 ? event->line : 0), ARENA__NUMBER(event->thread),
                ARENA__NUMBER(event->frame), ARENA__NUMBER(event->time));
    for (size_t i = 0; i < event->depth; i++)
        arena__json(json, i ? ",'0x%llx'" : "'0x%llx'", ARENA__ADDRESS(copy->stack[i]));
    arena__json(json, "]}");
}

bool arena_recorder_write_json(ArenaRecorder *recorder, ArenaWriteFn *write, void *user)
{
    Arena__Counters *counters = recorder->counters;
    Arena__Json json = {write, user, false, 0, 0, ""};
    Arena__Copy copy;
    if (!counters) return false;
    uint64_t skipped = arena__read(&counters->skipped); /* first, so that it cannot exceed newest */
    uint64_t newest = arena__read(&counters->sequence);
    arena__json(&json, "{'version':1,'events':%llu,'untracked':%llu,\n'owners':[",
                ARENA__NUMBER(newest - skipped + arena__read(&counters->unstored)),
                ARENA__NUMBER(arena__read(&counters->untracked)));
    for (size_t i = 0; i < recorder->desc.max_owners; i++) {
        if (!arena__copy_owner(&recorder->owners[i], &copy)) continue;
        arena__next_item(&json);
        arena__json(&json, "{'owner':%s,'id':'0x%llx','total':%llu,'peak':%llu}", copy.event.name,
                    ARENA__NUMBER(copy.event.id), ARENA__NUMBER(copy.event.total),
                    ARENA__NUMBER(copy.peak));
    }
    arena__json(&json, "],\n'records':[");
    json.items = 0;
    for (uint64_t at = arena__oldest(recorder, newest); at <= newest && !json.failed; at++) {
        if (!arena__copy_event(recorder, at, &copy) || copy.event.kind == 's') continue;
        arena__next_item(&json);
        arena__put_record(&json, &copy);
    }
    arena__json(&json, "]}\n");
    return arena__flush(&json);
}

/* ---- The recorder: writing a Chrome trace ---------------------------------------------------- */

/* A viewer wants a thread's number to fit an int. */
static uint64_t arena__track(const Arena__Event *event)
{
    return event->thread % INT32_MAX;
}

static bool arena__is_step(const Arena__Event *span, const char *step)
{
    return span->file && strcmp(span->file, step) == 0;
}

/* True for a span that is drawn as a bar on its thread. */
static bool arena__is_bar(const Arena__Event *event)
{
    return event->kind == 's' && !arena__is_step(event, "cost") && !arena__is_step(event, "wait");
}

/* The bars of a thread must nest, or a viewer drops them. But a span ends when the hook is called,
   a little after its caller read the clock, and so it seems to start late too: perhaps inside a
   step that was part of it. This moves such a start back to that step's. An overlap of no more than
   the clock's rounding is between neighbours, and is cut off.

   The span then keeps its new length, and a link past the events inside it. So a span around this
   one skips those, and each event is visited about once for each thread. */
static void arena__nest(const ArenaRecorder *recorder, Arena__Copy *copy, uint64_t oldest)
{
    const uint64_t rounding = 2000;
    Arena__Event *span = &copy->event;
    Arena__Copy earlier;
    uint64_t at = copy->sequence - 1;
    while (at >= oldest) {
        const Arena__Event *other = &earlier.event;
        if (!arena__copy_event(recorder, at--, &earlier)) continue;
        if (arena__track(other) != arena__track(span) || other->time > span->time) continue;
        uint64_t gap = span->time - other->time; /* between their ends */
        bool overlaps =
            arena__is_bar(other) && gap < span->total && span->total < gap + other->total;
        if (overlaps) {
            uint64_t overlap = span->total - gap;
            span->total =
                overlap <= rounding && overlap < other->total / 2 ? gap : gap + other->total;
        }
        if (span->total <= gap) { /* it ended before the span began, and so did all before it */
            at++;
            break;
        }
        if (arena__is_bar(other) && other->id) at = other->id - 1;
    }
    span->id = at + 1;

    Arena__Slot *slot = arena__slot(recorder, copy->sequence);
    if (!arena__swap(&slot->claim, copy->sequence << ARENA__TAG_SHIFT, 1)) return;
    slot->event = *span;
    arena__set(&slot->claim, copy->sequence << ARENA__TAG_SHIFT);
}

/* Opens an item of a Chrome trace, whose times are in microseconds. */
static void arena__open_item(Arena__Json *json, const char *name, uint64_t time, const char *phase)
{
    arena__next_item(json);
    arena__json(json, "{'name':%s,'pid':1,'ts':%llu.%03llu,'ph':%s", name,
                ARENA__NUMBER(time / 1000), ARENA__NUMBER(time % 1000), phase);
}

static void arena__put_counter(Arena__Json *json, const Arena__Event *event, uint64_t time)
{
    if (event->total == ARENA__UNTRACKED) return;
    arena__open_item(json, event->name, time, "C");
    arena__json(json, ",'id':'0x%llx','args':{'bytes':%llu}}", ARENA__NUMBER(event->id),
                ARENA__NUMBER(event->total));
}

/* A cost is a counter (C), and any other step a complete event (X) of its thread. Those must nest,
   which the waits of many assets do not, so a wait is the begin and end of an async one (b, e). */
static void arena__put_span(Arena__Json *json, const Arena__Copy *copy, uint64_t end)
{
    const Arena__Event *span = &copy->event;
    const char *step = span->file ? span->file : "span";
    bool cost = arena__is_step(span, "cost"), wait = arena__is_step(span, "wait");
    uint64_t duration = cost ? 0 : span->total < end ? span->total : end;
    for (int part = 0; part < (wait ? 2 : 1); part++) {
        if (part) arena__open_item(json, span->name, end, "e");
        else arena__open_item(json, span->name, end - duration, cost ? "C" : wait ? "b" : "X");
        arena__json(json, ",'cat':%s,'tid':%llu", step, ARENA__NUMBER(arena__track(span)));
        if (wait) arena__json(json, ",'id':'0x%llx'", ARENA__NUMBER(copy->sequence));
        else if (!cost)
            arena__json(json, ",'dur':%llu.%03llu", ARENA__NUMBER(duration / 1000),
                        ARENA__NUMBER(duration % 1000));
        arena__json(json, ",'args':{'bytes':%llu}}", ARENA__NUMBER(span->size));
    }
}

bool arena_recorder_write_chrome(ArenaRecorder *recorder, ArenaWriteFn *write, void *user)
{
    Arena__Json json = {write, user, false, 0, 0, ""};
    Arena__Copy copy;
    if (!recorder->counters) return false;
    uint64_t newest = arena__read(&recorder->counters->sequence), latest = 0;
    uint64_t early = arena__read(&recorder->counters->early); /* viewers drop times below 0 */
    uint64_t oldest = arena__oldest(recorder, newest);

    arena__json(&json, "{'traceEvents':[");
    for (uint64_t at = oldest; at <= newest && !json.failed; at++) {
        if (!arena__copy_event(recorder, at, &copy)) continue;
        uint64_t time = early + copy.event.time;
        if (time > latest) latest = time;
        if (copy.event.kind == 's') {
            if (arena__is_bar(&copy.event) && !copy.event.id) arena__nest(recorder, &copy, oldest);
            arena__put_span(&json, &copy, time);
            continue;
        }
        /* An instant (i) on its thread, and the owner's new total. */
        arena__open_item(&json, arena__event_name(&copy.event), time, "i");
        arena__json(&json, ",'s':'t','tid':%llu,'args':", ARENA__NUMBER(arena__track(&copy.event)));
        arena__put_record(&json, &copy);
        arena__put(&json, '}');
        arena__put_counter(&json, &copy.event, time);
    }
    /* A closing sample gives a counter to the owners that have no record left. */
    for (size_t i = 0; i < recorder->desc.max_owners; i++)
        if (arena__copy_owner(&recorder->owners[i], &copy))
            arena__put_counter(&json, &copy.event, latest + 1000);
    arena__json(&json, "]}\n");
    return arena__flush(&json);
}
#endif /* ARENA_NO_RECORDER */
#endif /* ARENA_MINIMAL */
#endif /* ARENA_IMPLEMENTATION */
