/* arena.h 1.0.0: memory that is freed all at once, and an allocation recorder.
SPDX-License-Identifier: MIT-0

USE

    Copy this file into your project and include it where you need it. In one C99 or C++11 file,
    define ARENA_IMPLEMENTATION first. The examples are C: in C++, start a struct as `= {}`, and
    then set its fields.

EXAMPLE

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

ARENAS

    An arena hands out memory by moving a cursor forward, and frees it by moving the cursor back:
    to a mark (arena_rewind) or to the start (arena_reset). The desc chooses one of three kinds.

                                         cursor
    fixed     desc.buffer    [ used      | free           ]                 never grows
    virtual   desc.reserve   [ used      | committed | reserved ........ ]  commits 64 KiB steps
    chained   otherwise      [ used | ]  <-  [ used | free ]    spare: [    ] [    ]

    All of a fixed arena's buffer is usable, at any address. A chained arena takes its blocks from
    desc.alloc, or from malloc, and keeps them as spares after a rewind or reset. They are
    desc.block_size bytes each, header included; by default they start at 64 KiB and grow with
    the arena, by a quarter at a time. A larger request gets a block with a quarter to spare.

    - An alignment is a power of two, or 0 for 16, which suits any standard type.
    - A size of 0 gives a pointer that is not NULL.
    - Pointers stay put until a rewind, reset or destroy passes them. No destructor runs.
    - Failure is NULL or false in every build, and leaves the arena unchanged and usable. Running
      out is silent; misuse also goes to desc.log, as one line.
    - Do not copy an Arena, or move one that has marks or a trace hook: they know its address.
    - Only arena_trim gives memory back. Call it after each reset, with more than a usual frame
      needs: one huge frame then does not hold its peak for ever, and usual ones never allocate.

    arena_allocator plugs an arena into desc.alloc of the other headers. What draws on an arena may
    grow at any time, so do not rewind the arena while that lives. An arena gives nothing back, so
    an asset cache, which allocates and frees for each load, is better on a heap.

SCRATCH AND FRAME ARENAS

    A function that builds a result in one arena needs its temporaries in another, or freeing them
    would free the result too. An ArenaScratch is two arenas, and lends the one that the result is
    not in, so such functions can call each other to any depth. Keep one per thread.

    An ArenaFrames takes turns among N arenas, so that what a frame allocates lives for N frames,
    while a GPU or another thread still reads it.

    ```c
    #define ARENA_IMPLEMENTATION
    #include "arena.h"

    static char *caption(Arena *result, ArenaScratch *scratch, int frame)
    {
        ArenaMark temp = arena_scratch_begin(scratch, result);
        char *number = arena_printf(temp.arena, "%04d", frame);
        char *text = number ? arena_printf(result, "frame %s", number) : NULL;
        arena_scratch_end(temp);
        return text;
    }

    int main(void)
    {
        static ArenaScratch scratch; // zeroed, so ready
        ArenaFrames frames;
        if (!arena_frames_init(&frames, 3, NULL)) return 1;
        for (int frame = 0; frame < 100; frame++) {
            Arena *arena = arena_frames_next(&frames); // frees what frame - 3 allocated
            if (!caption(arena, &scratch, frame)) return 1;
        }
        arena_frames_destroy(&frames);
        arena_scratch_destroy(&scratch);
    }
    ```

OFFSETS AND SAVES

    In a fixed or virtual arena, a structure can be linked by 32-bit offsets instead of pointers.
    It can then be saved as bytes and loaded at another address, with or without desc.debug.

    ```c
    #define ARENA_IMPLEMENTATION
    #include "arena.h"

    typedef struct Node { ArenaOffset next; int value; } Node;

    int main(void)
    {
        static char first[1024], second[1024], file[1024];
        Arena saved, loaded;
        arena_init(&saved, &(ArenaDesc){.buffer = first, .buffer_size = sizeof first});
        arena_init(&loaded, &(ArenaDesc){.buffer = second, .buffer_size = sizeof second});

        Node *head = ARENA_NEW(&saved, Node), *tail = ARENA_NEW(&saved, Node);
        head->next = arena_offset(&saved, tail);
        tail->value = 7;
        size_t size = arena_save(&saved, arena_offset(&saved, head), file, sizeof file);

        head = ARENA_POINTER(&loaded, Node, arena_load(&loaded, file, size));
        tail = head ? ARENA_POINTER(&loaded, Node, head->next) : NULL;
        int value = tail ? tail->value : 0;
        arena_destroy(&saved);
        arena_destroy(&loaded);
        return value == 7 ? 0 : 1;
    }
    ```

    A save is "ARNA" and four little-endian 32-bit numbers: the version (1), the first byte's
    address modulo 64, the root offset, and the count of bytes. The arena's bytes follow as they
    are, padding included. They have no checksum, but no offset can lead outside the loaded arena.

DEBUGGING

    desc.debug turns on the debug layer for one arena; off, it costs no byte and no time. Define
    ARENA_DEBUG as well, so that reports give the guilty file and line. Each allocation gets a
    serial number, from 1, and 80 more bytes of the arena, plus padding:

        [ record: serial, size, site ][ guard ][ your bytes ][ guard ]

    Fresh memory and guards hold 0xCD, and freed memory 0xDEADBEEF. Guards are checked when their
    block is resized or freed, and freed memory when it is reused or given back; arena_check checks
    both. A rewind or reset reports what it finds, and still frees.

    ```c
    #define ARENA_DEBUG
    #define ARENA_IMPLEMENTATION
    #include "arena.h"

    int main(void)
    {
        Arena arena;
        arena_init(&arena, &(ArenaDesc){.name = "level", .debug = true});
        ArenaCheckpoint stage = arena_checkpoint(&arena, "stage 2");
        arena_strdup(&arena, "never rewound");
        size_t leaks = arena_report_leaks(&arena, stage); // logs the line above, as leak #1
        arena_destroy(&arena);
        return leaks == 1 ? 0 : 1;
    }
    ```

    If the implementation is built with AddressSanitizer, all that is not allocated is poisoned,
    with or without desc.debug. Destroy a fixed arena before its buffer is reused or goes out of
    scope, to lift the poison.

THE RECORDER

    An ArenaRecorder takes the trace hook of any of the four headers. It keeps the latest events in
    a ring, and each owner's total beside it, so totals and names outlast both the ring's wrapping
    and their owner. Recording and writing never allocate, lock or wait.

    ```c
    #define ARENA_DEBUG
    #define ARENA_IMPLEMENTATION
    #include "arena.h"
    #include <stdio.h>

    static bool to_file(void *file, const void *bytes, size_t size)
    {
        return fwrite(bytes, 1, size, file) == size;
    }

    int main(void)
    {
        static const char gpu[] = "gpu"; // an owner is its name, at one address
        ArenaRecorder recorder;
        Arena arena;
        if (!arena_recorder_init(&recorder, NULL)) return 1;
        arena_init(&arena, &(ArenaDesc){.trace = arena_recorder_trace, .trace_user = &recorder});

        arena_recorder_frame(&recorder, 1);
        arena_alloc(&arena, 100, 0);
        arena_recorder_trace(&recorder, 'a', gpu, NULL, 4096, 256, __FILE__, __LINE__);
        arena_destroy(&arena);

        FILE *file = fopen("trace.json", "wb"); // for chrome://tracing or ui.perfetto.dev
        bool written = file && arena_recorder_write_chrome(&recorder, to_file, file);
        arena_recorder_destroy(&recorder);
        return file && fclose(file) == 0 && written ? 0 : 1;
    }
    ```

    arena_recorder_write_json gives the records, oldest first, in this form:

        {"version":1,"events":70000,"untracked":0,
         "owners":[{"owner":"level","id":"0x5be1c07a9d33","total":100,"peak":4096}],
         "records":[{"sequence":4465,"event":"alloc","owner":"level","id":"0x5be1c07a9d33",
           "address":"0x6230fb0","size":100,"align":16,"total":100,"file":"enemy.c","line":78,
           "thread":1404,"frame":1,"ns":5120,"stack":["0x401a2c"]}]}

    event is "alloc", "free" or "reset". id tells apart owners that share a name. total is the
    owner's bytes after the event: the sum of the sizes, from the figure of its last reset, which
    for an arena includes padding. ns counts from init. An unknown file is null. events counts all
    events so far, and untracked those that found no room for their owner, whose total is null.

SWITCHES

    ARENA_IMPLEMENTATION  Compiles the implementation in this file, even after a plain include.
    ARENA_STATIC          Makes every function static.
    ARENA_API             Replaces extern, for example with __declspec(dllexport).
    ARENA_ASSERT(x)       Replaces assert. It guards only this file's own invariants.
    ARENA_DEBUG           Makes this file's calls pass __FILE__ and __LINE__, and nothing else.
    ARENA_BREAK()         Replaces the debugger trap of arena_break_on.
    ARENA_NO_DEBUG        Compiles the debug layer out; desc.debug is then ignored.
    ARENA_NO_OS           Uses only the C library. desc.reserve is refused, as it is on the web,
                          and a record's thread is 0 and its time 1,000 times its sequence.

    None changes a struct's layout, so files built with different switches can share an arena.

THREADS

    An Arena, ArenaScratch or ArenaFrames belongs to one thread at a time, and calls its hooks on
    that thread. A recorder takes all calls but init and destroy from any thread at once, and from
    a signal handler, provided that the processor has a 64-bit compare-and-swap and the compiler is
    GCC, Clang, MSVC, or tcc for x86-64. Elsewhere it too belongs to one thread.

LIMITS

    size plus alignment of an allocation   SIZE_MAX / 2
    offsets and saves                      the first 4 GiB - 2 bytes of an arena
    alignment that survives a save         64
    name of an arena, checkpoint or owner  63 bytes; the rest is cut
    path in a log line                     its last 255 bytes
    frames in an ArenaFrames               8
    rewinds kept, to tell a dead mark by   the latest, and the 7 lowest that none has passed since
    records, and owners holding memory     as the desc says, up to 2^30 each
    call stack of a record                 64 entries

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
#define ARENA_VERSION_MINOR 0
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

#if defined(__MINGW32__) && !defined(__clang__)
#define ARENA__FORMAT(at, first) __attribute__((format(gnu_printf, at, first)))
#elif defined(__GNUC__)
#define ARENA__FORMAT(at, first) __attribute__((format(printf, at, first)))
#else
#define ARENA__FORMAT(at, first)
#endif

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

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Hooks ----------------------------------------------------------------------------------- */

/* ptr NULL allocates, new_size 0 frees, both is a no-op; anything else resizes. align 0 suits any
   standard type. A shrink never fails; a failed resize returns NULL and keeps the block. */
typedef void *ArenaAllocFn(void *user, void *ptr, size_t old_size, size_t new_size, size_t align);

/* One line, with no newline. */
typedef void ArenaLogFn(void *user, const char *line);

/* event: 'a' allocate, 'f' free, 'r' reset or rewind (size: bytes still in use). A resize is 'f'
   then 'a'. owner is the object's name, at an address that no other live object shares.
   Destroying an object is an 'r' of size 0. file is NULL if the site is unknown. */
typedef void ArenaTraceFn(void *user, int event, const char *owner, const void *ptr, size_t size,
                          size_t align, const char *file, int line);

/* ---- Arenas ---------------------------------------------------------------------------------- */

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
static inline void *arena_alloc(Arena *arena, size_t size, size_t align);

/* The same for count items, zeroed. NULL also if count * size overflows. */
static inline void *arena_calloc(Arena *arena, size_t count, size_t size, size_t align);

/* One T, or n of them: zeroed, aligned and typed, or NULL. */
#define ARENA_NEW(arena, T) ARENA_NEW_ARRAY(arena, T, 1)
#define ARENA_NEW_ARRAY(arena, T, n) \
    ((T *)arena_calloc(arena, (size_t)(n), sizeof(T), ARENA__ALIGNOF(T)))

/* Resizes ptr, or allocates if it is NULL. The last allocation resizes in place, but never across
   a mark. Any other shrinks in place, and grows by a copy that leaves the old bytes as they are.
   On failure returns NULL and keeps the block; a foreign ptr is reported. O(blocks) + the copy. */
ARENA_API void *arena_realloc(Arena *arena, void *ptr, size_t old_size, size_t new_size,
                              size_t align);

/* Copies: of size bytes, of a string, and of at most max bytes of one, with a 0 added. NULL if
   there is no room or the source is NULL (but no bytes at all can be copied from anywhere). */
ARENA_API void *arena_memdup(Arena *arena, const void *bytes, size_t size, size_t align);
ARENA_API char *arena_strdup(Arena *arena, const char *text);
ARENA_API char *arena_strndup(Arena *arena, const char *text, size_t max);

/* A formatted string of any length. NULL if there is no room or vsnprintf fails. */
ARENA_API char *arena_printf(Arena *arena, const char *format, ...) ARENA__FORMAT(2, 3);
ARENA_API char *arena_vprintf(Arena *arena, const char *format, va_list args) ARENA__FORMAT(2, 0);

/* The cursor's place, to rewind to any number of times. It needs no release. O(1). */
ARENA_API ArenaMark arena_mark(Arena *arena);

/* Frees everything allocated since mark, and keeps the memory for reuse. Later marks die with it.
   A mark from another arena, from before a reset, past the cursor, or that a rewind has passed
   (see LIMITS) is reported and ignored. O(blocks passed). */
ARENA_API void arena_rewind(Arena *arena, ArenaMark mark);

/* Frees everything and kills every mark, and keeps the memory for reuse. O(blocks). */
ARENA_API void arena_reset(Arena *arena);

/* Gives back unused blocks or pages until the capacity is at most keep, or none is left. Does
   nothing to a fixed arena. O(blocks). */
ARENA_API void arena_trim(Arena *arena, size_t keep);

/* O(1). */
ARENA_API ArenaStats arena_stats(const Arena *arena);

/* An ArenaAllocFn whose user is the Arena. It resizes as arena_realloc does. A free makes room
   only if it is of the last allocation. */
ARENA_API void *arena_allocator(void *user, void *ptr, size_t old_size, size_t new_size,
                                size_t align);

/* ---- Scratch and frame arenas ---------------------------------------------------------------- */

#define ARENA_MAX_FRAMES 8

typedef struct ArenaScratch ArenaScratch;
typedef struct ArenaFrames ArenaFrames;

/* Optional: a zeroed ArenaScratch works. The desc is for each of the two arenas, but they share
   its buffer in halves, and their names end in [0] and [1]. Fails as arena_init does. */
ARENA_API bool arena_scratch_init(ArenaScratch *scratch, const ArenaDesc *desc);
ARENA_API void arena_scratch_destroy(ArenaScratch *scratch);

/* Lends mark.arena, which is never result (NULL if there is none), until arena_scratch_end frees
   what was allocated in it. Pairs nest. They cost what arena_mark and arena_rewind do. */
ARENA_API ArenaMark arena_scratch_begin(ArenaScratch *scratch, const Arena *result);
ARENA_API void arena_scratch_end(ArenaMark mark);

/* Sets up count arenas, as arena_scratch_init does two. A count of 0 means 2, as does a zeroed
   ArenaFrames; one above ARENA_MAX_FRAMES is refused. */
ARENA_API bool arena_frames_init(ArenaFrames *frames, size_t count, const ArenaDesc *desc);
ARENA_API void arena_frames_destroy(ArenaFrames *frames);

/* Starts a frame: resets the arena that was current count calls ago, and makes it current. */
ARENA_API Arena *arena_frames_next(ArenaFrames *frames);
ARENA_API Arena *arena_frames_current(ArenaFrames *frames);

/* ---- Offsets and saves ----------------------------------------------------------------------- */

typedef uint32_t ArenaOffset; /* 0 is null */

/* The offset of ptr, or 0 for NULL. Also 0, and reported, if the arena is chained, or ptr is
   outside its used bytes or too far in for 32 bits. O(1). */
ARENA_API ArenaOffset arena_offset(const Arena *arena, const void *ptr);

/* The size bytes at offset. NULL unless all of them are in use and the first is aligned, so an
   offset from a file is safe to follow. O(1). */
static inline void *arena_pointer(const Arena *arena, ArenaOffset offset, size_t size,
                                  size_t align);
#define ARENA_POINTER(arena, T, offset) \
    ((T *)arena_pointer(arena, offset, sizeof(T), ARENA__ALIGNOF(T)))

/* Returns the bytes that a save needs, and writes it to out if size is enough. root is what
   arena_load will return. 0, and reported, if root is null or invalid or the arena too large. */
ARENA_API size_t arena_save(const Arena *arena, ArenaOffset root, void *out, size_t size);

/* Copies a save into an empty fixed or virtual arena, as one allocation, and returns its root.
   Keeping the alignment takes up to 63 more bytes. 0 if there is no room; also reported if the
   arena is unfit, or the save is of another version or not of exactly size bytes. */
ARENA_API ArenaOffset arena_load(Arena *arena, const void *in, size_t size);

/* ---- Debugging ------------------------------------------------------------------------------- */

/* A moment in the life of one arena. It is a plain value, so checkpoints nest freely. */
typedef struct ArenaCheckpoint {
    const void *owner;
    uint64_t serial; /* of the last allocation before it */
    char name[64];
} ArenaCheckpoint;

/* Walks the guards and the freed memory, logs what is wrong, and is true if nothing is. Always
   true without desc.debug. O(allocations + freed bytes). */
ARENA_API bool arena_check(Arena *arena);

/* The present moment, under a name that reports will show. O(1). */
ARENA_API ArenaCheckpoint arena_checkpoint(const Arena *arena, const char *name);

/* Counts what was allocated since the checkpoint and is still live, and logs the first ten, then
   totals per site. A zeroed checkpoint means the start; so does another arena's, which is reported.
   Without desc.debug it logs that it needs it, and returns 1 unless the arena is empty.
   O(allocations * sites). */
ARENA_API size_t arena_report_leaks(Arena *arena, ArenaCheckpoint since);

/* Runs ARENA_BREAK() inside the allocation with that serial; 0: none. Needs desc.debug. */
ARENA_API void arena_break_on(Arena *arena, uint64_t serial);

/* Each is its namesake, with the site to report. file must last as long as the arena and any
   recorder do, as __FILE__ does. ARENA_DEBUG makes the plain calls use these. */
static inline void *arena_alloc_at(Arena *arena, size_t size, size_t align, const char *file,
                                   int line);
static inline void *arena_calloc_at(Arena *arena, size_t count, size_t size, size_t align,
                                    const char *file, int line);
ARENA_API void *arena_realloc_at(Arena *arena, void *ptr, size_t old_size, size_t new_size,
                                 size_t align, const char *file, int line);
ARENA_API void *arena_memdup_at(Arena *arena, const void *bytes, size_t size, size_t align,
                                const char *file, int line);
ARENA_API char *arena_strdup_at(Arena *arena, const char *text, const char *file, int line);
ARENA_API char *arena_strndup_at(Arena *arena, const char *text, size_t max, const char *file,
                                 int line);
ARENA_API char *arena_printf_at(Arena *arena, const char *file, int line, const char *format, ...)
    ARENA__FORMAT(4, 5);
ARENA_API char *arena_vprintf_at(Arena *arena, const char *file, int line, const char *format,
                                 va_list args) ARENA__FORMAT(4, 0);
ARENA_API void arena_rewind_at(Arena *arena, ArenaMark mark, const char *file, int line);
ARENA_API void arena_reset_at(Arena *arena, const char *file, int line);
ARENA_API void arena_scratch_end_at(ArenaMark mark, const char *file, int line);
ARENA_API Arena *arena_frames_next_at(ArenaFrames *frames, const char *file, int line);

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

/* The bytes that a recorder with this desc needs; 0 if the desc is past a limit. */
ARENA_API size_t arena_recorder_buffer_size(const ArenaRecorderDesc *desc);

/* Fails if memory runs out, or the desc is past a limit or contradicts itself, which is logged.
   A zeroed, failed or destroyed recorder ignores events and has nothing to write. O(capacity). */
ARENA_API bool arena_recorder_init(ArenaRecorder *recorder, const ArenaRecorderDesc *desc);
ARENA_API void arena_recorder_destroy(ArenaRecorder *recorder);

/* An ArenaTraceFn whose user is the ArenaRecorder. Call it yourself for foreign memory, such as a
   GPU's. It copies the owner's name but not file, and ignores an unknown event. O(1); a new owner
   searches the others, and takes the place of one that holds nothing if there is no other room. */
ARENA_API void arena_recorder_trace(void *user, int event, const char *owner, const void *ptr,
                                    size_t size, size_t align, const char *file, int line);

/* Sets the frame number of the records to come. */
ARENA_API void arena_recorder_frame(ArenaRecorder *recorder, uint64_t frame);

/* While paused, the ring keeps its records and only the totals move. Pause in a crash handler, so
   that other threads do not overwrite what led to the crash. */
ARENA_API void arena_recorder_pause(ArenaRecorder *recorder, bool paused);

/* Write JSON, or a Chrome trace with a memory counter per owner; false if write failed or the
   recorder is not set up. They call nothing but write, memcpy and the like. A record that another
   thread is storing, or overwrites first, is left out whole. O(capacity). */
ARENA_API bool arena_recorder_write_json(ArenaRecorder *recorder, ArenaWriteFn *write, void *user);
ARENA_API bool arena_recorder_write_chrome(ArenaRecorder *recorder, ArenaWriteFn *write,
                                           void *user);

/* ---- Private: data structures ---------------------------------------------------------------- */

/* A run of memory. In a chained arena this header starts each block.

   [ header ][ used      | freed, and watched by the debug layer | never used ]
             start       top                                     high         end */
typedef struct Arena__Block {
    struct Arena__Block *next; /* the one before it in the chain, or the next spare */
    char *start, *end;
    char *top; /* where the cursor left it; the current block has the cursor instead */
    char *high;
    size_t position; /* the bytes in use before start */
} Arena__Block;

/* What the debug layer knows about one allocation. */
typedef struct Arena__Record {
    uint32_t seal, state;
    uint64_t serial;
    size_t size;
    const char *file, *freed_file;
    int line, freed_line;
} Arena__Record;

/* A copy of a record, and the allocation that it describes. */
typedef struct Arena__Entry {
    Arena__Record record;
    char *data;
    bool blamed; /* damage after the record has been reported */
} Arena__Entry;

/* A rewind or reset: it killed each mark of an earlier epoch with a higher position. One that goes
   as low later kills all those too, and takes its place. So the cuts rise in both fields. */
#define ARENA__CUTS 8
typedef struct Arena__Cut {
    uint64_t epoch;
    size_t position;
} Arena__Cut;

/* A position is a count of bytes in use, so it names a place in any kind of arena.
   start <= cursor <= end of the current block, and floor <= the cursor's position. */
struct Arena {
    char *cursor;
    char *fast_end;      /* the current block's end, or NULL to keep calls off the inline path */
    char *origin;        /* what offsets count from; NULL in a chained arena */
    Arena__Block *block; /* the newest of the chain; if NULL, region is the current block */
    Arena__Block *spare;
    Arena__Block region; /* all of a fixed or virtual arena; empty in a chained one */
    size_t capacity;
    size_t peak;  /* brought up to date whenever the cursor moves back */
    size_t floor; /* the newest mark's position: nothing below it gives up or gains room */
    uint64_t epoch, reset_epoch; /* rewinds and resets: so far, and up to the latest reset */
    Arena__Cut cuts[ARENA__CUTS];
    size_t cut_count;
    uint64_t serial, break_serial;
    Arena__Entry reused; /* the last freed allocation whose record was overwritten */
    ArenaDesc desc;
    char name[64];
};

struct ArenaScratch {
    Arena arenas[2]; /* public, for arena_stats, arena_trim and the debugging calls */
};

struct ArenaFrames {
    Arena arenas[ARENA_MAX_FRAMES]; /* public, likewise */
    size_t count, current;
};

struct ArenaRecorder {
    struct Arena__Counters *counters; /* the owners and the ring follow them in one allocation */
    struct Arena__Owner *owners;
    char *ring;
    uint64_t started;
    ArenaRecorderDesc desc; /* with the defaults filled in */
    void *allocation;
};

/* ---- Private: the inline paths --------------------------------------------------------------- */

#define ARENA__DEFAULT_ALIGN ((size_t)16)
#define ARENA__SMALL ((size_t)1 << 16)

ARENA_API void *arena__alloc_slow(Arena *arena, size_t size, size_t align, const char *file,
                                  int line);

static inline void *arena_alloc_at(Arena *arena, size_t size, size_t align, const char *file,
                                   int line)
{
    uintptr_t mask = (align ? align : ARENA__DEFAULT_ALIGN) - 1;
    uintptr_t at = ((uintptr_t)arena->cursor + mask) & ~mask, next = at + size;
    /* Small numbers cannot overflow, and for constants all but the last test folds away. */
    if (ARENA__RARELY((align & mask) || mask >= ARENA__SMALL || size >= ARENA__SMALL ||
                      next >= (uintptr_t)arena->fast_end)) {
        at = (uintptr_t)arena__alloc_slow(arena, size, align, file, line);
        next = (uintptr_t)arena->cursor;
    }
    /* One store for both paths lets a caller's loop keep the cursor in a register. */
    arena->cursor = (char *)next;
    return (void *)at;
}

static inline void *arena_calloc_at(Arena *arena, size_t count, size_t size, size_t align,
                                    const char *file, int line)
{
    if (size && count > SIZE_MAX / 2 / size) return NULL;
    void *data = arena_alloc_at(arena, count * size, align, file, line);
    return data ? memset(data, 0, count * size) : NULL;
}

static inline void *arena_alloc(Arena *arena, size_t size, size_t align)
{
    return arena_alloc_at(arena, size, align, NULL, 0);
}

static inline void *arena_calloc(Arena *arena, size_t count, size_t size, size_t align)
{
    return arena_calloc_at(arena, count, size, align, NULL, 0);
}

static inline void *arena_pointer(const Arena *arena, ArenaOffset offset, size_t size, size_t align)
{
    uintptr_t mask = (align ? align : ARENA__DEFAULT_ALIGN) - 1, origin = (uintptr_t)arena->origin;
    size_t distance = (size_t)offset - 1, used = (uintptr_t)arena->cursor - origin;
    if (!origin || distance > used || size > used - distance) return NULL;
    if ((align & mask) || ((origin + distance) & mask)) return NULL;
    return arena->origin + distance;
}

#ifdef __cplusplus
}
#endif

#endif /* ARENA__DECLARED */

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

#ifndef ARENA_ASSERT
#include <assert.h>
#define ARENA_ASSERT(x) assert(x)
#endif

/* ---- Systems and compilers ------------------------------------------------------------------- */

#if defined(ARENA_NO_OS)
#elif defined(_WIN32)
#define ARENA__WINDOWS
#include <windows.h>
#elif defined(__unix__) || defined(__APPLE__)
#define ARENA__POSIX
#include <pthread.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>
#endif

/* A strict -std=c99 hides MAP_ANONYMOUS, but each kernel's value for it is fixed for good. */
#if !defined(ARENA__POSIX) || defined(__EMSCRIPTEN__)
#elif defined(MAP_ANONYMOUS)
#define ARENA__ANONYMOUS MAP_ANONYMOUS
#elif defined(__linux__) && (defined(__mips__) || defined(__xtensa__))
#define ARENA__ANONYMOUS 0x800
#elif defined(__linux__) && !defined(__alpha__) && !defined(__hppa__)
#define ARENA__ANONYMOUS 0x20
#elif defined(__APPLE__) || defined(__FreeBSD__) || defined(__NetBSD__) || defined(__OpenBSD__)
#define ARENA__ANONYMOUS 0x1000
#endif

typedef enum Arena__PageAction {
    ARENA__RESERVE,
    ARENA__COMMIT,
    ARENA__DECOMMIT,
    ARENA__RELEASE
} Arena__PageAction;

/* arena__pages acts on whole pages, and returns their address, or NULL if it failed. */
#if defined(ARENA__WINDOWS)
static size_t arena__page_size(void)
{
    SYSTEM_INFO info;
    GetSystemInfo(&info);
    return info.dwPageSize;
}

static void *arena__pages(Arena__PageAction action, void *at, size_t size)
{
    switch (action) {
    case ARENA__RESERVE: return VirtualAlloc(NULL, size, MEM_RESERVE, PAGE_NOACCESS);
    case ARENA__COMMIT: return VirtualAlloc(at, size, MEM_COMMIT, PAGE_READWRITE);
    case ARENA__DECOMMIT: return VirtualFree(at, size, MEM_DECOMMIT) ? at : NULL;
    default: return VirtualFree(at, 0, MEM_RELEASE) ? at : NULL;
    }
}
#elif defined(ARENA__ANONYMOUS)
static size_t arena__page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void *arena__pages(Arena__PageAction action, void *at, size_t size)
{
    /* Mapping fresh pages over old ones is the one way to decommit that every Unix honours. */
    int flags = MAP_PRIVATE | ARENA__ANONYMOUS | (action == ARENA__DECOMMIT ? MAP_FIXED : 0);
    if (action == ARENA__COMMIT) return mprotect(at, size, PROT_READ | PROT_WRITE) ? NULL : at;
    if (action == ARENA__RELEASE) return munmap(at, size) ? NULL : at;
    at = mmap(at, size, PROT_NONE, flags, -1, 0);
    return at == MAP_FAILED ? NULL : at;
}
#else
static size_t arena__page_size(void)
{
    return 0; /* there is no virtual memory */
}

static void *arena__pages(Arena__PageAction action, void *at, size_t size)
{
    (void)action, (void)at, (void)size;
    return NULL;
}
#endif

/* Nanoseconds since any fixed moment. With no clock, each event takes a microsecond. */
static uint64_t arena__now(uint64_t sequence)
{
#if defined(ARENA__WINDOWS)
    LARGE_INTEGER ticks, rate;
    (void)sequence;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (uint64_t)(ticks.QuadPart / rate.QuadPart * 1000000000 +
                      ticks.QuadPart % rate.QuadPart * 1000000000 / rate.QuadPart);
#elif defined(ARENA__POSIX) && defined(CLOCK_MONOTONIC)
    struct timespec now;
    (void)sequence;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
#elif defined(ARENA__POSIX)
    struct timeval now;
    (void)sequence;
    gettimeofday(&now, NULL);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_usec * 1000;
#else
    return sequence * 1000;
#endif
}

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

/* arena__swap_if stores value if *word is expected, and returns what it was: compare-and-swap. */
#if defined(__GCC_HAVE_SYNC_COMPARE_AND_SWAP_8) || (defined(__clang__) && defined(__wasm__))
typedef uint64_t Arena__Atomic __attribute__((aligned(8)));
#define arena__swap_if(word, expected, value) __sync_val_compare_and_swap(word, expected, value)
#define arena__read(word) __atomic_load_n(word, __ATOMIC_SEQ_CST)
#else
#if defined(_MSC_VER)
#include <intrin.h>
#endif
typedef volatile uint64_t Arena__Atomic;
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
#define arena__read(word) arena__swap_if(word, 0, 0)
#endif

#if defined(ARENA_BREAK)
#elif defined(_MSC_VER)
#define ARENA_BREAK() __debugbreak()
#elif defined(__clang__)
#define ARENA_BREAK() __builtin_debugtrap()
#elif defined(__x86_64__) || defined(__i386__)
#define ARENA_BREAK() __asm__ volatile("int $3")
#elif defined(ARENA__POSIX)
#include <signal.h>
#define ARENA_BREAK() raise(SIGTRAP)
#else
#define ARENA_BREAK() abort()
#endif

#if defined(__SANITIZE_ADDRESS__)
#define ARENA__ASAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ARENA__ASAN 1
#endif
#endif

/* arena__peek is a memcpy that may read poisoned bytes. */
#ifdef ARENA__ASAN
#include <sanitizer/asan_interface.h>
#define arena__poison(at, size) __asan_poison_memory_region(at, size)
#define arena__unpoison(at, size) __asan_unpoison_memory_region(at, size)
#if defined(_MSC_VER) && !defined(__clang__)
#define ARENA__UNCHECKED __declspec(no_sanitize_address)
#else
#define ARENA__UNCHECKED __attribute__((no_sanitize_address))
#endif
ARENA__UNCHECKED static void arena__peek(void *to, const char *from, size_t size)
{
    for (size_t i = 0; i < size; i++) ((char *)to)[i] = ((const volatile char *)from)[i];
}
#else
#define ARENA__ASAN 0
#define arena__poison(at, size) ((void)(at), (void)(size))
#define arena__unpoison(at, size) ((void)(at), (void)(size))
#define arena__peek(to, from, size) memcpy(to, from, size)
#endif

/* ---- Sizes, names and the log ---------------------------------------------------------------- */

#define ARENA__MAX_SIZE (SIZE_MAX / 2) /* leaves room to add headers and slack without overflow */
#define ARENA__NAME_SIZE 64
#define ARENA__SITE_SIZE 288

static size_t arena__min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t arena__max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static size_t arena__round_up(size_t size, size_t align)
{
    return (size + align - 1) & ~(align - 1);
}

static size_t arena__padding(uintptr_t address, size_t align)
{
    return (0 - address) & (align - 1);
}

static size_t arena__distance(const void *from, const void *to)
{
    return (uintptr_t)to - (uintptr_t)from;
}

static uint64_t arena__mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 32;
}

/* Allocates or frees through the hook. Nothing here resizes. */
static void *arena__backing(ArenaAllocFn *alloc, void *user, void *ptr, size_t size)
{
    if (alloc) return ptr ? alloc(user, ptr, size, 0, 0) : alloc(user, NULL, 0, size, 0);
    if (!ptr) return malloc(size);
    free(ptr);
    return NULL;
}

static bool arena__continues_character(char unit)
{
    return (unit & 0xC0) == 0x80;
}

/* Copies as many whole UTF-8 characters as fit, with control characters replaced. */
static void arena__copy_text(char *to, size_t size, const char *text)
{
    size_t length = 0;
    for (; text[length] && length < size - 1; length++) {
        unsigned char unit = (unsigned char)text[length];
        to[length] = (char)(unit < 0x20 || unit == 0x7F ? '?' : unit);
    }
    while (length > 0 && arena__continues_character(text[length])) length--;
    to[length] = 0;
}

/* Writes file(line) between two texts, or nothing if the site is unknown. */
static const char *arena__site(char *to, const char *before, const char *file, int line,
                               const char *after)
{
    size_t length = file ? strlen(file) : 0;
    if (!file) return "";
    file += length - arena__min(length, 255);
    while (arena__continues_character(*file)) file++;
    snprintf(to, ARENA__SITE_SIZE, "%s%.255s(%d)%s", before, file, line, after);
    return to;
}

static void arena__print(ArenaLogFn *log, void *user, const char *line)
{
    if (log) log(user, line);
    else fprintf(stderr, "%s\n", line);
}

/* Returns false, for the caller to pass on. */
ARENA__FORMAT(4, 5)
static bool arena__log(const Arena *arena, const char *file, int line, const char *format, ...)
{
    char site[ARENA__SITE_SIZE], text[1200];
    int length =
        snprintf(text, sizeof text, "%sarena \"%s\": ", arena__site(site, "", file, line, ": "),
                 arena->name[0] ? arena->name : "arena");
    va_list args;
    va_start(args, format);
    vsnprintf(text + length, sizeof text - (size_t)length, format, args);
    va_end(args);
    arena__copy_text(text, sizeof text, text);
    arena__print(arena->desc.log, arena->desc.log_user, text);
    return false;
}

/* For %llu and %llx, which every C library prints alike. */
#define ARENA__NUMBER(value) ((unsigned long long)(value))
#define ARENA__ADDRESS(ptr) ((unsigned long long)(uintptr_t)(ptr))

static void arena__trace(const Arena *arena, int event, const void *ptr, size_t size, size_t align,
                         const char *file, int line)
{
    if (!arena->desc.trace) return;
    arena->desc.trace(arena->desc.trace_user, event, arena->name, ptr, size, align, file, line);
}

/* ---- Positions ------------------------------------------------------------------------------- */

static Arena__Block *arena__current(Arena *arena)
{
    return arena->block ? arena->block : &arena->region;
}

static char *arena__top(Arena *arena, const Arena__Block *block)
{
    return block == arena__current(arena) ? arena->cursor : block->top;
}

static size_t arena__used(const Arena *arena)
{
    const Arena__Block *block = arena->block ? arena->block : &arena->region;
    return block->position + arena__distance(block->start, arena->cursor);
}

static void arena__note_peak(Arena *arena)
{
    arena->peak = arena__max(arena->peak, arena__used(arena));
}

/* The block in whose used part all size bytes at ptr lie, or NULL. */
static Arena__Block *arena__find_block(Arena *arena, const void *ptr, size_t size)
{
    for (Arena__Block *block = arena__current(arena); block; block = block->next) {
        size_t used = arena__distance(block->start, arena__top(arena, block));
        size_t before = arena__distance(block->start, ptr);
        if (before <= used && size <= used - before) return block;
    }
    return NULL;
}

/* ---- The debug layer: records, guards and fills ---------------------------------------------- */

/* In a debug arena, all of a block from start to high is 8-byte words of three sorts:

       dead dead [ record ][ guard ][ data ][ guard ] dead [ record ] dead dead dead dead ...
       padding   a live allocation                         a freed one, which keeps its record

   A record is known by its seal, a hash of its fields and its address. So no links are needed, one
   walk serves every check, and it finds its way again after any damage. Any other word is a stray
   write. To AddressSanitizer, all but live data is poisoned. */

#define ARENA__WORD ((size_t)8)
#define ARENA__GUARD ((size_t)16)
#define ARENA__RECORD ((sizeof(Arena__Record) + ARENA__WORD - 1) / ARENA__WORD * ARENA__WORD)

/* MOVED: arena_realloc made a copy, so it is no leak, but its bytes last until a rewind. */
enum { ARENA__LIVE = 1, ARENA__MOVED, ARENA__FREED, ARENA__RESET };

#ifdef ARENA_NO_DEBUG
#define ARENA__DEBUGGING(arena) ((void)(arena), false)
#define ARENA__IF_DEBUGGING(arena, statement) ((void)0)
#else
#define ARENA__DEBUGGING(arena) ((arena)->desc.debug)
/* NOLINTBEGIN(bugprone-macro-parentheses): a statement cannot have them */
#define ARENA__IF_DEBUGGING(arena, statement) \
    do {                                      \
        if ((arena)->desc.debug) statement;   \
    } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */
#endif

/* The bytes that an allocation takes before its data, and from its data on. */
static size_t arena__front(const Arena *arena)
{
    return ARENA__DEBUGGING(arena) ? ARENA__RECORD + ARENA__GUARD : 0;
}

static size_t arena__span(const Arena *arena, size_t size)
{
    return ARENA__DEBUGGING(arena) ? arena__round_up(size, ARENA__WORD) + ARENA__GUARD : size;
}

#ifndef ARENA_NO_DEBUG
static const uint64_t arena__dead = 0xDEADBEEFDEADBEEFu, arena__fresh = 0xCDCDCDCDCDCDCDCDu;

static void arena__fill_dead(char *at, const char *end)
{
    size_t size = arena__distance(at, end);
    arena__unpoison(at, size);
    for (size_t i = 0; i < size; i += ARENA__WORD) memcpy(at + i, &arena__dead, ARENA__WORD);
    arena__poison(at, size);
}

static void arena__fill_fresh(char *at, const char *end)
{
    arena__unpoison(at, arena__distance(at, end));
    memset(at, 0xCD, arena__distance(at, end));
    arena__poison(at, arena__distance(at, end));
}

/* The first byte that differs from the pattern, or end. */
static char *arena__skip(char *at, char *end, uint64_t pattern)
{
    uint64_t word;
    for (; end - at >= (ptrdiff_t)ARENA__WORD; at += ARENA__WORD) {
        arena__peek(&word, at, ARENA__WORD);
        if (word != pattern) break;
    }
    for (size_t i = 0; at < end; at++, i++) {
        char seen;
        arena__peek(&seen, at, 1);
        if (seen != ((const char *)&pattern)[i]) break;
    }
    return at;
}

static char *arena__entry_start(const Arena__Entry *entry)
{
    return entry->data - ARENA__GUARD - ARENA__RECORD;
}

static char *arena__entry_end(const Arena__Entry *entry)
{
    return entry->data + arena__round_up(entry->record.size, ARENA__WORD) + ARENA__GUARD;
}

static bool arena__is_freed(const Arena__Entry *entry)
{
    return entry->record.state >= ARENA__FREED;
}

/* The block's address is in the hash so that an arena nested in this one has other seals. */
static uint32_t arena__seal(const Arena__Block *block, const Arena__Entry *entry)
{
    const Arena__Record *record = &entry->record;
    uint64_t lines = (uint64_t)(unsigned)record->line << 32 | (unsigned)record->freed_line;
    uint64_t place = arena__mix((uintptr_t)block->start + record->state, (uintptr_t)entry->data);
    uint64_t sites = arena__mix(arena__mix(1, (uintptr_t)record->file), lines);
    uint64_t facts = arena__mix(arena__mix(2, record->serial), record->size);
    return (uint32_t)arena__mix(arena__mix(place, (uintptr_t)record->freed_file), sites + facts);
}

static void arena__write_entry(const Arena__Block *block, Arena__Entry *entry)
{
    entry->record.seal = arena__seal(block, entry);
    arena__unpoison(arena__entry_start(entry), ARENA__RECORD);
    memcpy(arena__entry_start(entry), &entry->record, sizeof entry->record);
    arena__poison(arena__entry_start(entry), ARENA__RECORD);
}

/* Reads the record at this address. If there is none, entry stays as it is. */
static bool arena__read_entry(const Arena__Block *block, char *at, Arena__Entry *entry)
{
    Arena__Entry found;
    if (block->high - at < (ptrdiff_t)(ARENA__RECORD + ARENA__GUARD)) return false;
    arena__peek(&found.record, at, sizeof found.record);
    found.data = at + ARENA__RECORD + ARENA__GUARD;
    found.blamed = false;
    if (found.record.seal != arena__seal(block, &found)) return false;
    if (!arena__is_freed(&found) && arena__entry_end(&found) > block->high) return false;
    *entry = found;
    return true;
}

/* Makes the data from this byte on fresh, with a guard after it, and stores the record. */
static void arena__open_entry(const Arena__Block *block, Arena__Entry *entry, char *from)
{
    arena__fill_fresh(from, arena__entry_end(entry));
    arena__write_entry(block, entry);
    arena__unpoison(entry->data, entry->record.size);
}

static void arena__close_entry(const Arena__Block *block, Arena__Entry *entry, uint32_t state,
                               const char *file, int line)
{
    entry->record.state = state;
    entry->record.freed_file = file;
    entry->record.freed_line = line;
    arena__write_entry(block, entry);
    if (state != ARENA__MOVED)
        arena__fill_dead(entry->data - ARENA__GUARD, arena__entry_end(entry));
}

/* ---- The debug layer: walking and checking --------------------------------------------------- */

static bool arena__log_write(const Arena *arena, const Arena__Entry *entry, const char *what,
                             const char *at)
{
    const Arena__Record *record = &entry->record;
    char freed[ARENA__SITE_SIZE];
    return arena__log(
        arena, record->file, record->line,
        "%s of #%llu: %llu bytes at 0x%llx, written at offset %lld%s", what,
        ARENA__NUMBER(record->serial), ARENA__NUMBER(record->size), ARENA__ADDRESS(entry->data),
        (long long)(at - entry->data),
        arena__site(freed, ", freed at ", record->freed_file, record->freed_line, ""));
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

static bool arena__was_within(const Arena__Entry *entry, const char *at)
{
    if (!arena__is_freed(entry)) return false;
    return arena__distance(entry->data - ARENA__GUARD, at) <
           arena__distance(entry->data - ARENA__GUARD, arena__entry_end(entry));
}

/* Names the freed allocation that held this byte: the one just passed, or one partly reused. */
static void arena__log_stray(const Arena *arena, const Arena__Entry *passed, const char *at)
{
    const Arena__Entry *entry = arena__was_within(passed, at) ? passed : &arena->reused;
    bool freed = entry->record.state == ARENA__FREED;
    if (arena__was_within(entry, at))
        arena__log_write(arena, entry, freed ? "write after free" : "write after reset", at);
    else arena__log(arena, NULL, 0, "stray write near 0x%llx", ARENA__ADDRESS(at));
}

typedef enum Arena__WalkMode { ARENA__LOOK, ARENA__REPORT, ARENA__REPAIR } Arena__WalkMode;

typedef struct Arena__Walk {
    Arena__WalkMode mode; /* REPAIR reports too, and makes stray words dead again */
    const Arena__Block *block;
    char *at, *end;
    Arena__Entry entry; /* the latest one found */
    bool damaged;
} Arena__Walk;

static Arena__Walk arena__walk(Arena__WalkMode mode, const Arena__Block *block, char *from,
                               char *to)
{
    Arena__Walk walk;
    walk.mode = mode;
    walk.block = block;
    walk.at = (char *)arena__round_up((uintptr_t)from, ARENA__WORD);
    walk.end = to;
    memset(&walk.entry, 0, sizeof walk.entry);
    walk.damaged = false;
    return walk;
}

/* Steps to the next record, live or freed. A run of damage is reported once. */
static bool arena__next(const Arena *arena, Arena__Walk *walk)
{
    Arena__Entry *entry = &walk->entry;
    while (walk->block && walk->at && walk->at < walk->end) {
        char *other = arena__skip(walk->at, walk->end, arena__dead);
        char *word = other - (uintptr_t)other % ARENA__WORD;
        if (other == walk->end) break;
        if (arena__read_entry(walk->block, word, entry)) {
            walk->at = arena__is_freed(entry) ? word + ARENA__RECORD : arena__entry_end(entry);
            if (walk->mode != ARENA__LOOK && !arena__is_freed(entry))
                entry->blamed = !arena__check_guards(arena, entry);
            walk->damaged |= entry->blamed;
            return true;
        }
        if (walk->mode != ARENA__LOOK && !entry->blamed) arena__log_stray(arena, entry, other);
        if (walk->mode == ARENA__REPAIR) arena__fill_dead(word, word + ARENA__WORD);
        walk->damaged = entry->blamed = true;
        walk->at = word + ARENA__WORD;
    }
    return false;
}

static bool arena__check_block(const Arena *arena, const Arena__Block *block)
{
    Arena__Walk walk = arena__walk(ARENA__REPORT, block, block->start, block->high);
    while (arena__next(arena, &walk)) continue;
    return !walk.damaged;
}

/* Checks and frees the allocations between an address in the current block and the cursor. */
static void arena__debug_rewind(Arena *arena, char *to, const char *file, int line)
{
    Arena__Walk walk = arena__walk(ARENA__REPAIR, arena__current(arena), to, arena->cursor);
    while (arena__next(arena, &walk))
        if (!arena__is_freed(&walk.entry))
            arena__close_entry(walk.block, &walk.entry, ARENA__RESET, file, line);
}

/* Checks the freed memory from the cursor to end, and wipes the records in it. */
static void arena__debug_reuse(Arena *arena, char *end)
{
    Arena__Block *block = arena__current(arena);
    Arena__Walk walk =
        arena__walk(ARENA__REPAIR, block, arena->cursor, end < block->high ? end : block->high);
    if (arena__was_within(&arena->reused, walk.at)) walk.entry = arena->reused;
    while (arena__next(arena, &walk)) arena__fill_dead(arena__entry_start(&walk.entry), walk.at);
    if (walk.entry.data) arena->reused = walk.entry;
    if (end > block->high) block->high = end;
}

/* Dresses a new allocation, which lies beyond the cursor. */
static void arena__debug_alloc(Arena *arena, char *data, size_t size, const char *file, int line)
{
    Arena__Entry entry = {
        {0, ARENA__LIVE, ++arena->serial, size, file, NULL, line, 0}, data, false};
    char *padding = (char *)arena__round_up((uintptr_t)arena->cursor, ARENA__WORD);
    arena__debug_reuse(arena, arena__entry_end(&entry));
    arena__fill_dead(padding, arena__entry_start(&entry));
    arena__open_entry(arena__current(arena), &entry, data - ARENA__GUARD);
    if (arena->serial == arena->break_serial) ARENA_BREAK();
}

/* Reads the record of entry->data, if it has one in this list of blocks. */
static bool arena__find_entry(const Arena__Block *block, Arena__Entry *entry)
{
    uintptr_t at = (uintptr_t)entry->data - ARENA__GUARD - ARENA__RECORD;
    for (; block; block = block->next)
        if (at - (uintptr_t)block->start < arena__distance(block->start, block->high))
            return arena__read_entry(block, (char *)at, entry);
    return false;
}

static void arena__debug_resize(Arena *arena, Arena__Block *block, Arena__Entry *entry, size_t size)
{
    char *old_end = arena__entry_end(entry);
    char *kept = entry->data + arena__min(entry->record.size, size);
    entry->record.size = size;
    if (arena__entry_end(entry) > old_end) arena__debug_reuse(arena, arena__entry_end(entry));
    else arena__fill_dead(arena__entry_end(entry), old_end);
    arena__open_entry(block, entry, kept);
}

/* ---- The debug layer: leaks ------------------------------------------------------------------ */

/* Steps to the next allocation that is live and newer than since. Start with a zeroed walk. */
static bool arena__next_leak(Arena *arena, Arena__Walk *walk, uint64_t since)
{
    for (;;) {
        const Arena__Block *block = walk->block ? walk->block->next : arena__current(arena);
        while (arena__next(arena, walk))
            if (walk->entry.record.state == ARENA__LIVE && walk->entry.record.serial > since)
                return true;
        if (!block) return false;
        *walk = arena__walk(ARENA__LOOK, block, block->start, arena__top(arena, block));
    }
}

static int arena__compare_sites(const Arena__Record *a, const Arena__Record *b)
{
    int order = a->file == b->file ? 0 : strcmp(a->file ? a->file : "", b->file ? b->file : "");
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

typedef struct Arena__Total {
    Arena__Record site;
    size_t count, bytes;
} Arena__Total;

/* Sums the leaks of the first site that sorts after the given one. A pass per site needs no memory,
   of which there may be none. */
static Arena__Total arena__next_total(Arena *arena, uint64_t since, const Arena__Total *after)
{
    Arena__Total total;
    Arena__Walk walk = arena__walk(ARENA__LOOK, NULL, NULL, NULL);
    memset(&total, 0, sizeof total);
    while (arena__next_leak(arena, &walk, since)) {
        const Arena__Record *leak = &walk.entry.record;
        int order = total.count ? arena__compare_sites(leak, &total.site) : -1;
        if (order > 0 || (after->count && arena__compare_sites(leak, &after->site) <= 0)) continue;
        if (order < 0) total.count = total.bytes = 0;
        total.site = *leak;
        total.count++;
        total.bytes += leak->size;
    }
    return total;
}

static bool arena__oldest_leak(Arena *arena, uint64_t since, Arena__Entry *oldest)
{
    Arena__Walk walk = arena__walk(ARENA__LOOK, NULL, NULL, NULL);
    oldest->data = NULL;
    while (arena__next_leak(arena, &walk, since)) {
        *oldest = walk.entry;
        walk.at = walk.end; /* the rest of this block is newer, and the blocks to come are older */
    }
    return oldest->data != NULL;
}

static void arena__log_leak(const Arena *arena, const Arena__Entry *leak, const char *since)
{
    char hex[16 * 3 + 1] = "", text[16 + 1] = "";
    for (size_t i = 0; i < arena__min(leak->record.size, 16); i++) {
        unsigned char value;
        arena__peek(&value, leak->data + i, 1);
        snprintf(hex + 3 * i, 4, "%02x ", value);
        text[i] = (char)(value >= 0x20 && value < 0x7F ? value : '.');
    }
    arena__log(arena, leak->record.file, leak->record.line,
               "leak #%llu%s: %llu bytes at 0x%llx: %s|%s|", ARENA__NUMBER(leak->record.serial),
               since, ARENA__NUMBER(leak->record.size), ARENA__ADDRESS(leak->data), hex, text);
}

static size_t arena__report_leaks(Arena *arena, const ArenaCheckpoint *checkpoint)
{
    char since[ARENA__NAME_SIZE + 32] = "";
    bool ours = checkpoint->owner == arena;
    uint64_t first = ours ? checkpoint->serial : 0, serial = first;
    size_t count = 0, bytes = 0;
    Arena__Entry leak;
    Arena__Total total;
    if (ours) snprintf(since, sizeof since, " since checkpoint \"%.63s\"", checkpoint->name);
    else if (checkpoint->owner)
        arena__log(arena, NULL, 0, "checkpoint \"%.63s\" is another object's", checkpoint->name);

    for (int listed = 0; listed < 10 && arena__oldest_leak(arena, serial, &leak); listed++) {
        arena__log_leak(arena, &leak, since);
        serial = leak.record.serial;
    }
    total.count = 0;
    while ((total = arena__next_total(arena, first, &total)).count) {
        arena__log(arena, total.site.file, total.site.line, "%llu leak%s from %s, %llu bytes",
                   ARENA__NUMBER(total.count), total.count == 1 ? "" : "s",
                   total.site.file ? "here" : "unknown sites", ARENA__NUMBER(total.bytes));
        count += total.count;
        bytes += total.bytes;
    }
    if (count)
        arena__log(arena, NULL, 0, "%llu leak%s%s, %llu bytes in all", ARENA__NUMBER(count),
                   count == 1 ? "" : "s", since, ARENA__NUMBER(bytes));
    return count;
}
#endif /* ARENA_NO_DEBUG */

bool arena_check(Arena *arena)
{
    Arena__Block *lists[2] = {arena__current(arena), arena->spare};
    bool sound = true;
    for (int i = 0; i < 2; i++)
        for (const Arena__Block *block = lists[i]; block; block = block->next)
            ARENA__IF_DEBUGGING(arena, sound &= arena__check_block(arena, block));
    return sound;
}

ArenaCheckpoint arena_checkpoint(const Arena *arena, const char *name)
{
    ArenaCheckpoint checkpoint = {arena, arena->serial, ""};
    arena__copy_text(checkpoint.name, sizeof checkpoint.name, name ? name : "");
    return checkpoint;
}

size_t arena_report_leaks(Arena *arena, ArenaCheckpoint since)
{
    (void)since;
    ARENA__IF_DEBUGGING(arena, return arena__report_leaks(arena, &since));
    arena__log(arena, NULL, 0, "a leak report needs desc.debug");
    return arena__used(arena) > 0;
}

void arena_break_on(Arena *arena, uint64_t serial)
{
    if (serial && !ARENA__DEBUGGING(arena))
        arena__log(arena, NULL, 0, "breaking on an allocation needs desc.debug");
    arena->break_serial = serial;
}

/* ---- Growing and trimming -------------------------------------------------------------------- */

#define ARENA__STEP ((size_t)64 * 1024)
#define ARENA__HEADER ((sizeof(Arena__Block) + 15) / 16 * 16)

/* Debugging, tracing and poisoning must see every allocation, so they shut the inline path. So does
   a block at the very top of the address space, where even a small request could overflow. */
static void arena__set_fast_end(Arena *arena)
{
    bool watched = ARENA__ASAN || ARENA__DEBUGGING(arena) || arena->desc.trace;
    char *end = arena__current(arena)->end;
    arena->fast_end = watched || (uintptr_t)end > UINTPTR_MAX - 2 * ARENA__SMALL ? NULL : end;
}

static size_t arena__commit_step(void)
{
    return arena__max(ARENA__STEP, arena__page_size());
}

/* Commits or decommits, so that a virtual arena holds size bytes, rounded up to a whole step. */
static bool arena__set_committed(Arena *arena, size_t size)
{
    size_t step = arena__commit_step();
    size_t from = arena__round_up(arena->capacity, step), to = arena__round_up(size, step);
    char *start = arena->region.start;
    if (to > from && !arena__pages(ARENA__COMMIT, start + from, to - from)) return false;
    if (to < from && !arena__pages(ARENA__DECOMMIT, start + to, from - to)) return false;
    if (to > from) arena__poison(start + from, to - from);
    else arena__unpoison(start + to, from - to);
    arena->capacity = arena__min(to, arena->desc.reserve);
    arena->region.end = start + arena->capacity;
    arena__set_fast_end(arena);
    return true;
}

/* True if the current block has size bytes after the cursor, if need be by committing them. */
static bool arena__has_room(Arena *arena, size_t size)
{
    if (!arena->cursor) return false;
    if (size <= arena__distance(arena->cursor, arena__current(arena)->end)) return true;
    if (!arena->desc.reserve || size > arena->desc.reserve - arena__used(arena)) return false;
    return arena__set_committed(arena, arena__used(arena) + size);
}

static size_t arena__block_size(const Arena__Block *block)
{
    return arena__distance(block, block->end);
}

static void arena__push_block(Arena *arena, Arena__Block *block)
{
    arena__current(arena)->top = arena->cursor;
    block->position = arena__used(arena);
    block->next = arena->block;
    arena->block = block;
    arena->cursor = block->start;
    arena__set_fast_end(arena);
}

/* Makes the current block a spare if nothing is in it. Spares are a stack, so after a rewind they
   come back in the same order, and a frame like the last one allocates nothing. */
static void arena__pop_empty_block(Arena *arena)
{
    Arena__Block *block = arena->block;
    if (!block || arena->cursor != block->start) return;
    arena->block = block->next;
    arena->cursor = arena__current(arena)->top;
    block->next = arena->spare;
    arena->spare = block;
    arena__set_fast_end(arena);
}

static size_t arena__chain_size(const Arena *arena)
{
    size_t size = 0;
    for (const Arena__Block *block = arena->block; block; block = block->next)
        size += arena__block_size(block);
    return size;
}

/* Keeps the spares that will be needed first, as far as the capacity stays within keep. */
static void arena__trim_spares(Arena *arena, size_t keep)
{
    size_t held = arena__chain_size(arena);
    for (Arena__Block **link = &arena->spare, *block; (block = *link) != NULL;) {
        size_t size = arena__block_size(block);
        if (held + size <= keep) {
            held += size;
            link = &block->next;
            continue;
        }
        *link = block->next;
        ARENA__IF_DEBUGGING(arena, arena__check_block(arena, block));
        arena__unpoison(block, size);
        arena__backing(arena->desc.alloc, arena->desc.alloc_user, block, size);
    }
    arena->capacity = held;
}

static Arena__Block *arena__take_spare(Arena *arena, size_t need)
{
    Arena__Block **link = &arena->spare, *block;
    while (*link && arena__block_size(*link) < need) link = &(*link)->next;
    block = *link;
    if (block) *link = block->next;
    return block;
}

/* The spare quarter makes growth geometric: a buffer that keeps growing is copied O(log n) times,
   and a large arena has few blocks to search or reset. */
static size_t arena__new_block_size(const Arena *arena, size_t need)
{
    size_t usual = arena->desc.block_size;
    if (!usual) usual = arena__max(ARENA__STEP, arena->capacity / 4);
    return need <= usual ? usual : need + need / 4;
}

static Arena__Block *arena__new_block(Arena *arena, size_t need)
{
    size_t limit = arena->desc.limit ? arena->desc.limit : ARENA__MAX_SIZE;
    if (need > limit - arena->capacity) {
        if (need > limit - arena__chain_size(arena)) return NULL;
        arena__trim_spares(arena, limit - need); /* each of them is too small */
    }
    size_t size = arena__min(arena__new_block_size(arena, need), limit - arena->capacity);
    Arena__Block *block =
        (Arena__Block *)arena__backing(arena->desc.alloc, arena->desc.alloc_user, NULL, size);
    if (!block) return NULL;
    block->start = block->high = (char *)block + ARENA__HEADER;
    block->end = (char *)block + size;
    arena__poison(block->start, size - ARENA__HEADER);
    arena->capacity += size;
    return block;
}

/* Moves a chained arena's cursor to a block with room for size bytes. */
static bool arena__grow_chain(Arena *arena, size_t size)
{
    if (arena->region.start) return false;
    arena__pop_empty_block(arena);
    Arena__Block *block = arena__take_spare(arena, ARENA__HEADER + size);
    if (!block) block = arena__new_block(arena, ARENA__HEADER + size);
    if (block) arena__push_block(arena, block);
    return block != NULL;
}

static void arena__trim_pages(Arena *arena, size_t keep)
{
    size_t size = arena__max(arena__used(arena), keep - keep % arena__commit_step());
    if (keep >= arena->capacity) return;
    ARENA__IF_DEBUGGING(arena, arena__debug_reuse(arena, arena->region.high));
    arena->region.high = arena->cursor;
    arena__set_committed(arena, size);
}

void arena_trim(Arena *arena, size_t keep)
{
    if (arena->desc.reserve) {
        arena__trim_pages(arena, keep);
    } else if (!arena->desc.buffer && keep < arena->capacity) {
        arena__pop_empty_block(arena);
        arena__trim_spares(arena, keep);
    }
}

/* ---- Allocating ------------------------------------------------------------------------------ */

/* Replaces an alignment of 0, and refuses a request that no arena could meet. */
static bool arena__admit(const Arena *arena, size_t size, size_t *align, const char *file, int line)
{
    if (*align & (*align - 1))
        return arena__log(arena, file, line, "alignment %llu is no power of two",
                          ARENA__NUMBER(*align));
    if (!*align) *align = ARENA__DEFAULT_ALIGN;
    return size <= ARENA__MAX_SIZE && *align <= ARENA__MAX_SIZE - size;
}

/* The bytes from the cursor to an allocation's data. */
static size_t arena__lead(const Arena *arena, size_t align)
{
    size_t front = arena__front(arena);
    return front + arena__padding((uintptr_t)arena->cursor + front, align);
}

/* Allocates, without telling the trace hook. */
static char *arena__take(Arena *arena, size_t size, size_t align, const char *file, int line)
{
    size_t span = arena__span(arena, size);
    (void)file, (void)line;
    if (ARENA__DEBUGGING(arena)) align = arena__max(align, ARENA__WORD);
    if (!arena__has_room(arena, arena__lead(arena, align) + span) &&
        !arena__grow_chain(arena, arena__front(arena) + align - 1 + span))
        return NULL;
    char *data = arena->cursor + arena__lead(arena, align);
    ARENA__IF_DEBUGGING(arena, arena__debug_alloc(arena, data, size, file, line));
    arena__unpoison(data, size);
    arena->cursor = data + span;
    ARENA_ASSERT(arena->cursor <= arena__current(arena)->end);
    return data;
}

void *arena__alloc_slow(Arena *arena, size_t size, size_t align, const char *file, int line)
{
    if (!arena__admit(arena, size, &align, file, line)) return NULL;
    char *data = arena__take(arena, size, align, file, line);
    if (data) arena__trace(arena, 'a', data, size, align, file, line);
    return data;
}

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

/* ---- Resizing -------------------------------------------------------------------------------- */

/* An allocation that the user hands back. Only the debug layer fills in all of entry. */
typedef struct Arena__Given {
    const char *call; /* "free" or "realloc" */
    const char *file;
    int line;
    Arena__Entry entry;
    Arena__Block *block;
    bool last; /* it ends at the cursor, and no mark lies after its start */
} Arena__Given;

static Arena__Given arena__given(const char *call, void *ptr, size_t size, const char *file,
                                 int line)
{
    Arena__Entry entry = {{0, 0, 0, size, NULL, NULL, 0, 0}, (char *)ptr, false};
    Arena__Given given = {call, file, line, entry, NULL, false};
    return given;
}

static bool arena__log_foreign(const Arena *arena, const char *call, const void *ptr,
                               const char *file, int line)
{
    return arena__log(arena, file, line, "%s of foreign pointer 0x%llx", call, ARENA__ADDRESS(ptr));
}

#ifndef ARENA_NO_DEBUG
static bool arena__log_freed(const Arena *arena, const Arena__Given *given)
{
    char allocated[ARENA__SITE_SIZE], freed[ARENA__SITE_SIZE];
    const Arena__Record *record = &given->entry.record;
    return arena__log(
        arena, given->file, given->line, "%s of 0x%llx%s%s",
        given->call[0] == 'f' ? "double free" : "realloc after free",
        ARENA__ADDRESS(given->entry.data),
        arena__site(allocated, ", allocated at ", record->file, record->line, ""),
        arena__site(freed, ", freed at ", record->freed_file, record->freed_line, ""));
}

/* Looks for the record beyond the cursor too, so that it can say where a dead pointer was freed. */
static bool arena__debug_verify(Arena *arena, Arena__Given *given)
{
    Arena__Entry *entry = &given->entry;
    size_t size = entry->record.size;
    if (!arena__find_entry(arena__current(arena), entry) && !arena__find_entry(arena->spare, entry))
        return arena__log_foreign(arena, given->call, entry->data, given->file, given->line);
    if (arena__is_freed(entry)) return arena__log_freed(arena, given);
    if (size != entry->record.size)
        return arena__log(arena, given->file, given->line,
                          "old_size is %llu, but #%llu has %llu bytes", ARENA__NUMBER(size),
                          ARENA__NUMBER(entry->record.serial), ARENA__NUMBER(entry->record.size));
    return arena__check_guards(arena, entry);
}
#endif

/* Fills in the rest of given, or reports why ptr is no live allocation. */
static bool arena__accept(Arena *arena, Arena__Given *given)
{
    char *ptr = given->entry.data;
    size_t size = given->entry.record.size;
    Arena__Block *block = arena__find_block(arena, ptr, size);
    ARENA__IF_DEBUGGING(arena, if (!arena__debug_verify(arena, given)) return false);
    /* An empty allocation holds no place, so the cursor may rightly have moved back past it. */
    if (!block && (size || ARENA__DEBUGGING(arena)))
        return arena__log_foreign(arena, given->call, ptr, given->file, given->line);
    given->block = block;
    given->last = block == arena__current(arena) &&
                  ptr + arena__span(arena, size) == arena->cursor &&
                  block->position + arena__distance(block->start, ptr) >= arena->floor;
    return true;
}

static bool arena__resize_in_place(Arena *arena, Arena__Given *given, size_t size)
{
    char *data = given->entry.data;
    size_t old_size = given->entry.record.size;
    size_t old_span = arena__span(arena, old_size), span = arena__span(arena, size);
    if (size > old_size && !(given->last && arena__has_room(arena, span - old_span))) return false;
    ARENA__IF_DEBUGGING(arena, arena__debug_resize(arena, given->block, &given->entry, size));
    if (size < old_size) arena__poison(data + size, old_size - size);
    else arena__unpoison(data, size);
    arena__note_peak(arena);
    if (given->last) arena->cursor = data + span;
    return true;
}

void *arena_realloc_at(Arena *arena, void *ptr, size_t old_size, size_t new_size, size_t align,
                       const char *file, int line)
{
    if (!ptr) return arena_alloc_at(arena, new_size, align, file, line);
    if (!arena__admit(arena, new_size, &align, file, line)) return NULL;
    Arena__Given given = arena__given("realloc", ptr, old_size, file, line);
    if (!arena__accept(arena, &given)) return NULL;

    void *data = ptr;
    if (arena__padding((uintptr_t)ptr, align) || !arena__resize_in_place(arena, &given, new_size)) {
        data = arena__take(arena, new_size, align, file, line);
        if (!data) return NULL;
        memcpy(data, ptr, arena__min(old_size, new_size));
        ARENA__IF_DEBUGGING(arena,
                            arena__close_entry(given.block, &given.entry, ARENA__MOVED, NULL, 0));
    }
    arena__trace(arena, 'f', ptr, old_size, align, file, line);
    arena__trace(arena, 'a', data, new_size, align, file, line);
    return data;
}

static void arena__free(Arena *arena, char *ptr, size_t size, size_t align)
{
    Arena__Given given = arena__given("free", ptr, size, NULL, 0);
    if (!arena__accept(arena, &given)) return;
    ARENA__IF_DEBUGGING(arena,
                        arena__close_entry(given.block, &given.entry, ARENA__FREED, NULL, 0));
    arena__poison(ptr, size);
    arena__note_peak(arena);
    if (given.last) arena->cursor = ptr - arena__front(arena);
    arena__trace(arena, 'f', ptr, size, align, NULL, 0);
}

void *arena_allocator(void *user, void *ptr, size_t old_size, size_t new_size, size_t align)
{
    if (new_size) return arena_realloc_at((Arena *)user, ptr, old_size, new_size, align, NULL, 0);
    if (ptr) arena__free((Arena *)user, (char *)ptr, old_size, align);
    return NULL;
}

/* ---- Marks and resets ------------------------------------------------------------------------ */

static void arena__cut_block(Arena *arena, char *to, const char *file, int line)
{
    (void)file, (void)line;
    ARENA__IF_DEBUGGING(arena, arena__debug_rewind(arena, to, file, line));
    arena__poison(to, arena__distance(to, arena->cursor));
    arena->cursor = to;
}

/* With no room left it replaces the newest, since lower cuts kill more marks. */
static void arena__note_cut(Arena *arena, size_t position)
{
    size_t at = arena->cut_count;
    while (at > 0 && (at == ARENA__CUTS || arena->cuts[at - 1].position >= position)) at--;
    arena->cuts[at].epoch = ++arena->epoch;
    arena->cuts[at].position = position;
    arena->cut_count = at + 1;
}

/* Moves the cursor back to a position. The first block stays, to keep the next call inline. */
static void arena__cut(Arena *arena, size_t position, const char *file, int line)
{
    Arena__Block *block;
    arena__note_peak(arena);
    while ((block = arena__current(arena))->next && block->position >= position) {
        arena__cut_block(arena, block->start, file, line);
        arena__pop_empty_block(arena);
    }
    if (block->start)
        arena__cut_block(arena, block->start + (position - block->position), file, line);
    if (arena->origin > arena->cursor) arena->origin = arena->region.start; /* a load is undone */
    arena->floor = position;
    arena__note_cut(arena, position);
    arena__trace(arena, 'r', NULL, position, 0, file, line);
}

ArenaMark arena_mark(Arena *arena)
{
    ArenaMark mark = {arena, arena__used(arena), arena->epoch};
    arena->floor = mark.position;
    return mark;
}

static const char *arena__mark_fault(const Arena *arena, ArenaMark mark)
{
    if (mark.arena != arena) return "of another arena";
    if (mark.epoch < arena->reset_epoch) return "from before a reset";
    if (mark.position > arena__used(arena)) return "past the cursor";
    for (size_t i = arena->cut_count; i-- > 0 && arena->cuts[i].epoch > mark.epoch;)
        if (arena->cuts[i].position < mark.position) return "that a rewind passed";
    return NULL;
}

void arena_rewind_at(Arena *arena, ArenaMark mark, const char *file, int line)
{
    const char *fault = arena__mark_fault(arena, mark);
    if (fault) arena__log(arena, file, line, "rewind to a mark %s", fault);
    else arena__cut(arena, mark.position, file, line);
}

void arena_reset_at(Arena *arena, const char *file, int line)
{
    arena__cut(arena, 0, file, line);
    arena->reset_epoch = arena->epoch;
}

/* ---- Setting up ------------------------------------------------------------------------------ */

static const char *arena__desc_fault(const ArenaDesc *desc)
{
    bool contiguous = desc->buffer || desc->reserve;
    if (desc->buffer && !desc->buffer_size) return "desc.buffer needs desc.buffer_size";
    if (desc->buffer_size && !desc->buffer) return "desc.buffer_size needs desc.buffer";
    if (desc->buffer && desc->reserve) return "desc.reserve contradicts desc.buffer";
    if (contiguous && desc->block_size) return "desc.block_size is only for a chained arena";
    if (contiguous && desc->limit) return "desc.limit is only for a chained arena";
    if (desc->limit && desc->block_size > desc->limit) return "desc.block_size is above desc.limit";
    if (desc->buffer_size > ARENA__MAX_SIZE) return "desc.buffer_size is too large";
    if (desc->block_size > ARENA__MAX_SIZE) return "desc.block_size is too large";
    if (desc->reserve > ARENA__MAX_SIZE) return "desc.reserve is too large";
    if (desc->reserve && !arena__page_size())
        return "desc.reserve needs virtual memory, which this build lacks";
    return NULL;
}

static size_t arena__reserved(const Arena *arena)
{
    return arena__round_up(arena->desc.reserve, arena__commit_step());
}

bool arena_init(Arena *arena, const ArenaDesc *desc)
{
    memset(arena, 0, sizeof *arena);
    if (desc) arena->desc = *desc;
    desc = &arena->desc;
    arena__copy_text(arena->name, sizeof arena->name,
                     desc->name && *desc->name ? desc->name : "arena");

    const char *fault = arena__desc_fault(desc);
    char *start = (char *)desc->buffer;
    if (!fault && desc->reserve) {
        start = (char *)arena__pages(ARENA__RESERVE, NULL, arena__reserved(arena));
        if (!start) fault = "desc.reserve is more address space than the system gives";
    }
    if (fault) {
        arena__log(arena, NULL, 0, "%s", fault);
        memset(arena, 0, sizeof *arena);
        return false;
    }
    arena->desc.limit = arena__min(desc->limit, ARENA__MAX_SIZE);
    arena->capacity = desc->buffer_size;
    arena->cursor = arena->origin = arena->region.start = arena->region.high = start;
    if (start) arena->region.end = start + arena->capacity;
    arena__poison(start, arena->capacity);
    arena__set_fast_end(arena);
    return true;
}

void arena_destroy(Arena *arena)
{
    arena__cut(arena, 0, NULL, 0);
    ARENA__IF_DEBUGGING(arena, arena__check_block(arena, &arena->region));
    if (arena->desc.reserve) {
        arena__unpoison(arena->region.start,
                        arena__round_up(arena->capacity, arena__commit_step()));
        arena__pages(ARENA__RELEASE, arena->region.start, arena__reserved(arena));
    } else {
        arena__unpoison(arena->desc.buffer, arena->desc.buffer_size);
        arena_trim(arena, 0);
    }
    memset(arena, 0, sizeof *arena);
}

ArenaStats arena_stats(const Arena *arena)
{
    size_t used = arena__used(arena);
    ArenaStats stats = {used, arena__max(arena->peak, used), arena->capacity};
    return stats;
}

/* ---- Scratch and frame arenas ---------------------------------------------------------------- */

static void arena__destroy_each(Arena *arenas, size_t count)
{
    for (size_t i = 0; i < count; i++) arena_destroy(&arenas[i]);
}

/* Sets up zeroed arenas from one desc, each with its number and its share of the buffer. */
static bool arena__init_each(Arena *arenas, size_t count, const ArenaDesc *desc, const char *kind)
{
    char stem[ARENA__NAME_SIZE - 3], name[ARENA__NAME_SIZE];
    ArenaDesc each = desc ? *desc : arenas->desc;
    arena__copy_text(stem, sizeof stem, each.name && *each.name ? each.name : kind);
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
    if (count > ARENA_MAX_FRAMES) {
        Arena voice = frames->arenas[0];
        if (desc) voice.desc = *desc;
        arena__copy_text(voice.name, sizeof voice.name,
                         voice.desc.name ? voice.desc.name : "frames");
        return arena__log(&voice, NULL, 0, "count is above ARENA_MAX_FRAMES, %d", ARENA_MAX_FRAMES);
    }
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

/* ---- Offsets and saves ----------------------------------------------------------------------- */

/* An offset is the distance from origin, plus 1. origin is the arena's start, or after a load the
   first loaded byte, which sits as far past a multiple of 64 as it did when it was saved. */
#define ARENA__SAVE_VERSION 1
#define ARENA__SAVE_HEADER ((size_t)20)
#define ARENA__SAVE_ALIGN ((size_t)64)
#define ARENA__MAX_DISTANCE (UINT32_MAX - 1)

static void arena__put32(char *to, size_t value)
{
    for (int i = 0; i < 4; i++) to[i] = (char)(value >> 8 * i & 0xFF);
}

static uint32_t arena__get32(const char *from)
{
    uint32_t value = 0;
    for (int i = 0; i < 4; i++) value |= (uint32_t)(unsigned char)from[i] << 8 * i;
    return value;
}

static bool arena__require_contiguous(const Arena *arena)
{
    return arena->origin || arena__log(arena, NULL, 0, "offsets need desc.buffer or desc.reserve");
}

ArenaOffset arena_offset(const Arena *arena, const void *ptr)
{
    size_t distance = arena__distance(arena->origin, ptr);
    if (!ptr || !arena__require_contiguous(arena)) return 0;
    if (distance > arena__distance(arena->origin, arena->cursor))
        return arena__log_foreign(arena, "offset", ptr, NULL, 0);
    if (distance > ARENA__MAX_DISTANCE)
        return arena__log(arena, NULL, 0, "0x%llx is too far in for an offset",
                          ARENA__ADDRESS(ptr));
    return (ArenaOffset)distance + 1;
}

size_t arena_save(const Arena *arena, ArenaOffset root, void *out, size_t size)
{
    size_t used = arena__distance(arena->origin, arena->cursor);
    char *to = (char *)out;
    if (!arena__require_contiguous(arena)) return 0;
    if (used > ARENA__MAX_DISTANCE) return arena__log(arena, NULL, 0, "too large to save");
    if (!arena_pointer(arena, root, 0, 1))
        return arena__log(arena, NULL, 0, "the root of a save must be an offset in use");
    if (out && size >= ARENA__SAVE_HEADER + used) {
        arena__put32(to, 0x414E5241); /* "ARNA" */
        arena__put32(to + 4, ARENA__SAVE_VERSION);
        arena__put32(to + 8, (uintptr_t)arena->origin % ARENA__SAVE_ALIGN);
        arena__put32(to + 12, root);
        arena__put32(to + 16, used);
        arena__peek(to + ARENA__SAVE_HEADER, arena->origin, used);
    }
    return ARENA__SAVE_HEADER + used;
}

static const char *arena__save_fault(const char *save, size_t size)
{
    if (!save || size < ARENA__SAVE_HEADER || memcmp(save, "ARNA", 4) != 0) return "not a save";
    if (arena__get32(save + 4) != ARENA__SAVE_VERSION) return "the save is of another version";
    if (arena__get32(save + 16) > size - ARENA__SAVE_HEADER) return "the save is cut short";
    if (arena__get32(save + 16) < size - ARENA__SAVE_HEADER) return "the save has bytes added";
    if (arena__get32(save + 8) >= ARENA__SAVE_ALIGN ||
        arena__get32(save + 12) - 1 > arena__get32(save + 16))
        return "the save's header is damaged";
    return NULL;
}

ArenaOffset arena_load(Arena *arena, const void *in, size_t size)
{
    const char *save = (const char *)in, *fault = arena__save_fault(save, size);
    size_t align = ARENA__DEBUGGING(arena) ? ARENA__WORD : 1;
    if (!arena__require_contiguous(arena)) return 0;
    if (arena__used(arena)) fault = "the arena is not empty";
    if (fault) return arena__log(arena, NULL, 0, "cannot load: %s", fault);

    size_t used = arena__get32(save + 16), phase = arena__get32(save + 8);
    uintptr_t start = (uintptr_t)arena->cursor + arena__lead(arena, align);
    size_t shift = arena__padding(start - phase, ARENA__SAVE_ALIGN);
    char *data = (char *)arena_alloc_at(arena, shift + used, align, NULL, 0);
    if (!data) return 0;
    arena->origin = (char *)memcpy(data + shift, save + ARENA__SAVE_HEADER, used);
    return arena__get32(save + 12);
}

/* ---- Calls without a site -------------------------------------------------------------------- */

/* The parentheses keep ARENA_DEBUG's macros off these names. */

void *(arena_realloc)(Arena *arena, void *ptr, size_t old_size, size_t new_size, size_t align)
{
    return arena_realloc_at(arena, ptr, old_size, new_size, align, NULL, 0);
}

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

void(arena_rewind)(Arena *arena, ArenaMark mark)
{
    arena_rewind_at(arena, mark, NULL, 0);
}

void(arena_reset)(Arena *arena)
{
    arena_reset_at(arena, NULL, 0);
}

void(arena_scratch_end)(ArenaMark mark)
{
    arena_scratch_end_at(mark, NULL, 0);
}

Arena *(arena_frames_next)(ArenaFrames *frames)
{
    return arena_frames_next_at(frames, NULL, 0);
}

/* ---- The recorder: its memory ---------------------------------------------------------------- */

/* [ counters ][ owners: a hash table ][ ring: event, stack | event, stack | ... ]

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
    Arena__Atomic retries;  /* sequence numbers given up because their place was pinned */
    Arena__Atomic unstored; /* events that came during a pause */
    Arena__Atomic untracked, frame, paused;
} Arena__Counters;

/* An owner has one lasting pin while its total is above 0, so only an empty one is replaced. */
typedef struct Arena__Owner {
    Arena__Atomic claim;
    Arena__Atomic named; /* equals the tag once name is complete */
    Arena__Atomic total, peak;
    char name[ARENA__NAME_SIZE];
} Arena__Owner;

/* It has its own copy of the name, which so outlasts the owner's place in the table. */
typedef struct Arena__Event {
    uint64_t id, total, time, thread, frame;
    const void *ptr;
    size_t size, align;
    const char *file;
    int line;
    unsigned char kind, depth;
    char owner[ARENA__NAME_SIZE];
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

size_t arena_recorder_buffer_size(const ArenaRecorderDesc *desc)
{
    ArenaRecorderDesc full = arena__recorder_defaults(desc);
    uint64_t size = 7 + sizeof(Arena__Counters); /* 7 to align the buffer */
    if (full.capacity > ARENA__MAX_RECORDS || full.max_owners > ARENA__MAX_RECORDS) return 0;
    if (full.stack_depth > ARENA__MAX_STACK) return 0;
    size += (uint64_t)full.max_owners * sizeof(Arena__Owner);
    size += (uint64_t)full.capacity * arena__slot_size(&full);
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
        arena__print(full.log, full.log_user, line);
        return false;
    }
    if (!memory) recorder->allocation = arena__backing(full.alloc, full.alloc_user, NULL, size);
    if (!memory) memory = (char *)recorder->allocation;
    if (!memory) return false;

    memset(memory, 0, size);
    recorder->counters = (Arena__Counters *)arena__round_up((uintptr_t)memory, 8);
    recorder->owners = (Arena__Owner *)(void *)(recorder->counters + 1);
    recorder->ring = (char *)(recorder->owners + full.max_owners);
    recorder->started = arena__now(0);
    recorder->desc = full;
    return true;
}

void arena_recorder_destroy(ArenaRecorder *recorder)
{
    const ArenaRecorderDesc *desc = &recorder->desc;
    size_t size = arena_recorder_buffer_size(desc);
    if (recorder->allocation)
        arena__backing(desc->alloc, desc->alloc_user, recorder->allocation, size);
    memset(recorder, 0, sizeof *recorder);
}

/* ---- The recorder: recording ----------------------------------------------------------------- */

static bool arena__swap(Arena__Atomic *word, uint64_t expected, uint64_t value)
{
    return arena__swap_if(word, expected, value) == expected;
}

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

/* Fails if the place does not hold that tag. */
static bool arena__pin(Arena__Atomic *claim, uint64_t tag)
{
    for (;;) {
        uint64_t old = arena__read(claim);
        if (old >> ARENA__TAG_SHIFT != tag) return false;
        if (arena__swap(claim, old, old + 1)) return true;
    }
}

static void arena__unpin(Arena__Atomic *claim, uint64_t pins)
{
    if (pins) arena__add(claim, 0 - pins);
}

/* An address is reused once its owner is destroyed, so the name is part of the identity. */
static uint64_t arena__owner_id(const void *address, const char *name)
{
    uint64_t hash = arena__mix(0, (uintptr_t)address), word;
    for (size_t i = 0; i < ARENA__NAME_SIZE && name[i]; i += sizeof word) {
        memcpy(&word, name + i, sizeof word);
        hash = arena__mix(hash, word);
    }
    return hash >> ARENA__TAG_SHIFT | 1; /* never 0 */
}

/* The owner's own place, or else the first never used, or else the first with no pin, or NULL. */
static Arena__Owner *arena__probe(const ArenaRecorder *recorder, uint64_t id, uint64_t *claim)
{
    size_t count = recorder->desc.max_owners, index = (size_t)((id >> 16) * count >> 32);
    Arena__Owner *found = NULL;
    for (size_t i = 0; i < count; i++, index = index + 1 < count ? index + 1 : 0) {
        uint64_t seen = arena__read(&recorder->owners[index].claim);
        bool final = !seen || seen >> ARENA__TAG_SHIFT == id;
        if (final || (!found && !(seen & ARENA__PINS))) {
            found = &recorder->owners[index];
            *claim = seen;
        }
        if (final) break;
    }
    return found;
}

static Arena__Owner *arena__pin_owner(const ArenaRecorder *recorder, const Arena__Event *event)
{
    for (;;) {
        uint64_t claim = 0;
        Arena__Owner *owner = arena__probe(recorder, event->id, &claim);
        if (!owner || arena__pin(&owner->claim, event->id)) return owner;
        if (claim >> ARENA__TAG_SHIFT == event->id) continue;
        if (!arena__swap(&owner->claim, claim, event->id << ARENA__TAG_SHIFT | 1)) continue;
        arena__set(&owner->peak, 0);
        memcpy(owner->name, event->owner, sizeof owner->name);
        arena__set(&owner->named, event->id);
        return owner;
    }
}

/* Applies an event to its owner's total, and returns the new one. */
static uint64_t arena__count(const ArenaRecorder *recorder, const Arena__Event *event)
{
    Arena__Owner *owner = arena__pin_owner(recorder, event);
    uint64_t old, total, peak;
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
    while ((peak = arena__read(&owner->peak)) < total) arena__swap(&owner->peak, peak, total);
    /* This call's pin becomes the lasting one, or takes the lasting one with it. */
    arena__unpin(&owner->claim, 1u + (old > 0) - (total > 0));
    return total;
}

static void arena__store(const ArenaRecorder *recorder, Arena__Event *event, void *const *stack)
{
    /* Give up after a few pinned places, since in a tiny ring all of them may be. */
    for (int tries = 0; tries < 64; tries++) {
        uint64_t sequence = arena__add(&recorder->counters->sequence, 1);
        Arena__Slot *slot = arena__slot(recorder, sequence);
        uint64_t claim = arena__read(&slot->claim), now = arena__now(sequence);
        if (tries) arena__add(&recorder->counters->retries, 1);
        if ((claim & ARENA__PINS) || claim >> ARENA__TAG_SHIFT > sequence) continue;
        if (!arena__swap(&slot->claim, claim, 1)) continue;
        event->time = now > recorder->started ? now - recorder->started : 0;
        slot->event = *event;
        memcpy(slot + 1, stack, event->depth * sizeof(void *));
        arena__set(&slot->claim, sequence << ARENA__TAG_SHIFT);
        return;
    }
}

void arena_recorder_trace(void *user, int event, const char *owner, const void *ptr, size_t size,
                          size_t align, const char *file, int line)
{
    const ArenaRecorder *recorder = (const ArenaRecorder *)user;
    const ArenaRecorderDesc *desc = &recorder->desc;
    Arena__Event record = {0, 0, 0, 0, 0, ptr, size, align, file, line, (unsigned char)event,
                           0, ""};
    void *stack[ARENA__MAX_STACK];
    if (!recorder->counters || (event != 'a' && event != 'f' && event != 'r')) return;

    arena__copy_text(record.owner, sizeof record.owner, owner ? owner : "");
    record.id = arena__owner_id(owner, record.owner);
    record.total = arena__count(recorder, &record);
    if (arena__read(&recorder->counters->paused)) {
        arena__add(&recorder->counters->unstored, 1);
        return;
    }
    record.thread = arena__thread();
    record.frame = arena__read(&recorder->counters->frame);
    if (desc->stack) {
        size_t depth = desc->stack(desc->stack_user, stack, desc->stack_depth);
        record.depth = (unsigned char)arena__min(depth, desc->stack_depth);
    }
    arena__store(recorder, &record, stack);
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
    const char *separator; /* what goes before the next item of the open list */
    size_t length;
    char buffer[1024];
} Arena__Json;

static bool arena__flush(Arena__Json *json)
{
    if (!json->failed) json->failed = !json->write(json->user, json->buffer, json->length);
    json->length = 0;
    return !json->failed;
}

static void arena__put_byte(Arena__Json *json, char unit)
{
    if (json->length == sizeof json->buffer) arena__flush(json);
    json->buffer[json->length++] = unit;
}

static void arena__put(Arena__Json *json, const char *text)
{
    while (*text) arena__put_byte(json, *text++);
}

static void arena__put_digits(Arena__Json *json, uint64_t value, unsigned base, int at_least)
{
    char digits[20];
    int count = 0;
    for (; value || count < at_least; value /= base)
        digits[count++] = "0123456789abcdef"[value % base];
    while (count) arena__put_byte(json, digits[--count]);
}

/* Each of these writes the text that leads up to a value, and then the value. */
static void arena__put_number(Arena__Json *json, const char *lead, uint64_t value)
{
    arena__put(json, lead);
    arena__put_digits(json, value, 10, 1);
}

/* As a string, since many readers keep only 53 bits of a number. */
static void arena__put_hex(Arena__Json *json, const char *lead, uint64_t value)
{
    arena__put(json, lead);
    arena__put(json, "\"0x");
    arena__put_digits(json, value, 16, 1);
    arena__put_byte(json, '"');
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
        if (!arena__continues_character(text[i])) return 0;
    return length;
}

static void arena__put_string(Arena__Json *json, const char *lead, const char *text)
{
    arena__put(json, lead);
    arena__put(json, text ? "\"" : "null");
    if (!text) return;
    while (*text) {
        size_t length = arena__character_length(text);
        if (!length || (unsigned char)*text < 0x20) {
            arena__put(json, "\\u");
            arena__put_digits(json, length ? (uint64_t)*text : 0xFFFD, 16, 4);
            text++;
            continue;
        }
        if (*text == '"' || *text == '\\') arena__put_byte(json, '\\');
        while (length--) arena__put_byte(json, *text++);
    }
    arena__put_byte(json, '"');
}

static void arena__begin_list(Arena__Json *json, const char *lead)
{
    arena__put(json, lead);
    json->separator = "[\n";
}

static void arena__begin_item(Arena__Json *json)
{
    arena__put(json, json->separator);
    json->separator = ",\n";
}

static void arena__end_list(Arena__Json *json)
{
    arena__put(json, json->separator[0] == '[' ? "[]" : "]");
}

/* ---- The recorder: the two file formats ------------------------------------------------------ */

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
    arena__unpin(&slot->claim, 1);
    return true;
}

static bool arena__copy_owner(Arena__Owner *owner, Arena__Copy *copy)
{
    uint64_t id = arena__read(&owner->named);
    if (!id || !arena__pin(&owner->claim, id)) return false;
    bool named = arena__read(&owner->named) == id; /* it may be coming back from a replacement */
    if (named) memcpy(copy->event.owner, owner->name, sizeof owner->name);
    copy->event.id = id;
    copy->event.total = arena__read(&owner->total);
    copy->peak = arena__read(&owner->peak);
    arena__unpin(&owner->claim, 1);
    return named;
}

/* The sequence number just before the oldest one that the ring can still hold. */
static uint64_t arena__forgotten(const ArenaRecorder *recorder, uint64_t newest)
{
    return newest > recorder->desc.capacity ? newest - recorder->desc.capacity : 0;
}

static const char *arena__event_name(const Arena__Event *event)
{
    return event->kind == 'a' ? "alloc" : event->kind == 'f' ? "free" : "reset";
}

static void arena__put_record(Arena__Json *json, const Arena__Copy *copy)
{
    const Arena__Event *event = &copy->event;
    arena__put_number(json, "{\"sequence\":", copy->sequence);
    arena__put_string(json, ",\"event\":", arena__event_name(event));
    arena__put_string(json, ",\"owner\":", event->owner);
    arena__put_hex(json, ",\"id\":", event->id);
    arena__put_hex(json, ",\"address\":", (uintptr_t)event->ptr);
    arena__put_number(json, ",\"size\":", event->size);
    arena__put_number(json, ",\"align\":", event->align);
    if (event->total == ARENA__UNTRACKED) arena__put(json, ",\"total\":null");
    else arena__put_number(json, ",\"total\":", event->total);
    arena__put_string(json, ",\"file\":", event->file);
    arena__put_number(json, ",\"line\":", event->line > 0 ? (uint64_t)event->line : 0);
    arena__put_number(json, ",\"thread\":", event->thread);
    arena__put_number(json, ",\"frame\":", event->frame);
    arena__put_number(json, ",\"ns\":", event->time);
    arena__put(json, ",\"stack\":[");
    for (size_t i = 0; i < event->depth; i++)
        arena__put_hex(json, i ? "," : "", (uintptr_t)copy->stack[i]);
    arena__put(json, "]}");
}

static void arena__put_owner(Arena__Json *json, const Arena__Copy *copy)
{
    arena__put_string(json, "{\"owner\":", copy->event.owner);
    arena__put_hex(json, ",\"id\":", copy->event.id);
    arena__put_number(json, ",\"total\":", copy->event.total);
    arena__put_number(json, ",\"peak\":", copy->peak);
    arena__put_byte(json, '}');
}

bool arena_recorder_write_json(ArenaRecorder *recorder, ArenaWriteFn *write, void *user)
{
    Arena__Counters *counters = recorder->counters;
    Arena__Json json = {write, user, false, "", 0, ""};
    Arena__Copy copy;
    if (!counters) return false;
    uint64_t retries = arena__read(&counters->retries); /* first, so that it cannot exceed newest */
    uint64_t newest = arena__read(&counters->sequence);
    arena__put_number(
        &json, "{\"version\":1,\"events\":", newest - retries + arena__read(&counters->unstored));
    arena__put_number(&json, ",\"untracked\":", arena__read(&counters->untracked));

    arena__begin_list(&json, ",\n\"owners\":");
    for (size_t i = 0; i < recorder->desc.max_owners; i++) {
        if (!arena__copy_owner(&recorder->owners[i], &copy)) continue;
        arena__begin_item(&json);
        arena__put_owner(&json, &copy);
    }
    arena__end_list(&json);

    arena__begin_list(&json, ",\n\"records\":");
    for (uint64_t at = arena__forgotten(recorder, newest) + 1; at <= newest && !json.failed; at++) {
        if (!arena__copy_event(recorder, at, &copy)) continue;
        arena__begin_item(&json);
        arena__put_record(&json, &copy);
    }
    arena__end_list(&json);
    arena__put(&json, "}\n");
    return arena__flush(&json);
}

/* Opens an item of a Chrome trace, whose times are in microseconds. */
static void arena__begin_chrome(Arena__Json *json, const char *name, uint64_t time)
{
    arena__begin_item(json);
    arena__put_string(json, "{\"name\":", name);
    arena__put_number(json, ",\"pid\":1,\"ts\":", time / 1000);
    arena__put_byte(json, '.');
    arena__put_digits(json, time % 1000, 10, 3);
}

static void arena__put_counter(Arena__Json *json, const Arena__Event *event, uint64_t time)
{
    if (event->total == ARENA__UNTRACKED) return;
    arena__begin_chrome(json, event->owner, time);
    arena__put_hex(json, ",\"ph\":\"C\",\"id\":", event->id);
    arena__put_number(json, ",\"args\":{\"bytes\":", event->total);
    arena__put(json, "}}");
}

static void arena__put_instant(Arena__Json *json, const Arena__Copy *copy)
{
    uint64_t thread = copy->event.thread; /* viewers want it to fit an int */
    arena__begin_chrome(json, arena__event_name(&copy->event), copy->event.time);
    arena__put_number(json, ",\"ph\":\"i\",\"s\":\"t\",\"tid\":", thread % INT32_MAX);
    arena__put(json, ",\"args\":");
    arena__put_record(json, copy);
    arena__put_byte(json, '}');
}

bool arena_recorder_write_chrome(ArenaRecorder *recorder, ArenaWriteFn *write, void *user)
{
    Arena__Json json = {write, user, false, "", 0, ""};
    Arena__Copy copy;
    if (!recorder->counters) return false;
    uint64_t newest = arena__read(&recorder->counters->sequence), latest = 0;

    arena__begin_list(&json, "{\"traceEvents\":");
    for (uint64_t at = arena__forgotten(recorder, newest) + 1; at <= newest && !json.failed; at++) {
        if (!arena__copy_event(recorder, at, &copy)) continue;
        arena__put_instant(&json, &copy);
        arena__put_counter(&json, &copy.event, copy.event.time);
        if (copy.event.time > latest) latest = copy.event.time;
    }
    /* A closing sample gives a counter to the owners that have no record left. */
    for (size_t i = 0; i < recorder->desc.max_owners; i++)
        if (arena__copy_owner(&recorder->owners[i], &copy))
            arena__put_counter(&json, &copy.event, latest + 1000);
    arena__end_list(&json);
    arena__put(&json, "}\n");
    return arena__flush(&json);
}

#endif /* ARENA_IMPLEMENTATION */
