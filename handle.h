/* handle.h 1.2.0: ids that safely outlive their objects (generational handles, or a slot map).
SPDX-License-Identifier: MIT-0

A HandleTable stores objects and gives out an id for each. Keep ids where you would have kept
pointers: once the object is gone, its id gives NULL. A HandleMap attaches a component, which is a
further piece of data, to some of a table's ids. The promise:

    A table never issues the same id twice, and no 64-bit value but one of its live ids resolves.

Copy this file into your project and include it where you need it. In one C99 or C++11 file, define
HANDLE_IMPLEMENTATION first. The examples are C: in C++, start a struct as `= {}`, and then set its
fields. Setting up takes a desc, a struct of options in which zero means the default.

    ```c
    #define HANDLE_IMPLEMENTATION
    #include "handle.h"

    typedef struct Enemy { float x, y; int health; } Enemy;

    int main(void)
    {
        HandleTable enemies;
        HandleTableDesc desc = {.name = "enemies", .item_size = sizeof(Enemy)};
        if (!handle_table_init(&enemies, &desc)) return 1;

        Enemy orc = {3, 4, 100};
        HandleId target = handle_table_add(&enemies, &orc);
        Enemy *enemy = handle_table_get(&enemies, target);
        if (enemy) enemy->health -= 10;

        handle_table_remove(&enemies, target);
        handle_table_add(&enemies, &orc);             // takes the same slot, under a new id
        enemy = handle_table_get(&enemies, target);   // NULL: the old id is stale for ever
        handle_table_destroy(&enemies);
        return enemy != NULL;
    }
    ```

HOW IT WORKS

    A table is an array of slots. An id holds the index of a slot, and a generation: a number that
    goes up each time that the slot is reused. Beside its item, each slot keeps a key. While the
    slot is live the key is its id, so a lookup is one comparison. While it is free, the key keeps
    the generation, and in place of its own index holds that of the next free slot.

        call          key of slot 0                  item    get(a)   get(b)
        a = add(7)    | generation 1 | index 0    |  | 7 |   7
        remove(a)     | generation 1 | next free  |  |   |   NULL
        b = add(9)    | generation 2 | index 0    |  | 9 |   NULL     9

    This is the whole idea, with no checks:

    ```c
    #include <stddef.h>

    enum { END = -1 };
    typedef struct Id { int generation, index; } Id;
    static struct { Id key; int item; } table[100];
    static int used, next_free = END;

    static Id add(int item)
    {
        int index = next_free;
        if (index == END) index = used++;
        else next_free = table[index].key.index;
        table[index].key.generation++;
        table[index].key.index = index;
        table[index].item = item;
        return table[index].key;
    }

    static int *get(Id id)
    {
        Id key = table[id.index].key;
        if (key.generation != id.generation || key.index != id.index) return NULL;
        return &table[id.index].item;
    }

    static void remove_id(Id id)
    {
        table[id.index].key.index = next_free;
        next_free = id.index;
    }

    int main(void)
    {
        Id a = add(7);
        remove_id(a);
        Id b = add(9);
        return get(a) == NULL && *get(b) == 9 ? 0 : 1;
    }
    ```

        the real one adds                 so that                            in
        a check of the index              any 64 bits are safe to look up    handle__plain_get
        a tag in each id                  another table's id is refused      handle__make_key
        an array that doubles             you need not know the count        handle__plain_grow
        a check before each removal       a second one is named, not done    handle__remove
        slots that retire                 a generation never wraps round     handle__plain_remove
        a clear that only lowers `used`   it takes no time                   handle__plain_clear
        a short cut for each common case  it runs inside the caller's loop   handle_table_get

    That is the core, which HANDLE_MINIMAL builds alone. To read it, start at "The core: a table's
    structure", and go through the other sections called "The core". Leave the short cuts for last.

CONTENTS

    The core           IDS, TYPED IDS, ITERATING, MEMORY
    Layers             COLUMNS, REMOVING, STABLE ITEMS, COMPONENTS, DESTRUCTORS, SAVES, ROLLBACK
    In your program    DEBUGGING, THREADS AND STACKS, RELOADING YOUR CODE
    Reference          SWITCHES, LIMITS, MESSAGES, and then each call with its contract and cost

IDS

    Generations start at 1, so an id of all zeroes is null. By default an id looks like this:

         63      53 52   49 48            25 24             0
        |    0     |  tag  |   generation   |     index      |

    That fits 53 bits, so it survives a double, JSON and Lua. The desc can set the width of each
    part. With index_bits 20 and generation_bits 12, for example, id.bits fits a uint32_t. If you
    leave generation_bits at 0, it gets what is left of the 53.

    The tag is the same in all ids of a table, and is 0 unless you set desc.tag, up to 15. An id is
    only a number, so tables can tell each other's ids apart only if their tags differ. If you set
    index_bits, ids have no tag unless you set tag_bits too.

        HandleTableDesc enemies = {.item_size = sizeof(Enemy), .tag = 1};
        HandleTableDesc bullets = {.item_size = sizeof(Bullet), .tag = 2};

    The slot that was freed last is reused first. A slot whose generations are used up is retired:
    it is never used again, but still counts towards the capacity. So a table can issue
    2^generation_bits - 1 ids for each slot, and is then full.

    The promise has three exceptions, and you must ask for each:

    - desc.wrap starts a slot again at generation 1 instead of retiring it. A stale id then names a
      stranger once its slot has gone all the way round. In a busy table with 12 bits of generation,
      that can take under a second.
    - handle_table_load brings saved ids back to life. See SAVES.
    - handle_table_restore turns time back, so ids are issued again. See ROLLBACK.

TYPED IDS

    All HandleIds have one type, so the compiler cannot tell a mesh's from a texture's. Two macros
    give a table an id type of its own, and calls that need no casts.

        HANDLE_ID_TYPE(MeshId, uint64_t);
        HANDLE_TYPED_CALLS(mesh, MeshId, Mesh)

        MeshId cube = mesh_add(&meshes, &(Mesh){.triangles = 12});
        Mesh *mesh = mesh_get(&meshes, cube);   // a TextureId would not compile

    Items are copied and moved as bytes, so in C++ the typed macros warn about a type that is not
    trivially copyable. Construct such a type in place, in a stable table.

ITERATING

    handle_table_next visits each live item. The loop may add and remove any id.

        Enemy *enemy;
        for (HandleTableIter it = handle_table_iter(&enemies); (enemy = handle_table_next(&it));)
            if (enemy->health <= 0) handle_table_remove(&enemies, it.id);

MEMORY

    Each slot takes 20 bytes (8 with HANDLE_MINIMAL), plus item_size rounded up to a multiple of 8.
    An item that is aligned to more than 8 also needs padding before it. By default an item whose
    size is a multiple of 16 is aligned to 16, so four floats save 8 bytes with item_align = 4.
    Columns add 12 bytes and the cells. A map takes 8 bytes beside each item, and 4 for each slot of
    its table. It all comes from malloc, or from your alloc hook, desc.alloc.

    A table or map that is full doubles, which copies its contents, so that one add takes O(count).
    Give it a capacity to avoid that. Neither shrinks, since slots must remember their generations.

    A table can also live in a buffer of yours. It then never grows, even with an alloc hook, and
    has as many slots as fit. To have fewer, set desc.capacity. If that is 0, desc.max_capacity is
    the limit. A map cannot have a buffer; give it an arena's alloc hook instead.

        a pointer to      lasts until
        a table's item    the next add, load or restore; but see STABLE ITEMS
        a column or cell  the next add, removal, load or restore
        a map's item      the next change to the map, or removal from its table

COLUMNS

    For data that a tight loop runs over, add columns. Each is a packed array with one row for each
    live id, aligned to at least 64 bytes for vector code. An id's value in a column is its cell. A
    removal moves the last row into the gap.

        enum { HEAT };
        HandleTableDesc desc = {.columns = {[HEAT] = {.size = sizeof(float)}}};
        ...
        *(float *)handle_table_cell(&sparks, id, HEAT) = 8;

        float *heat = handle_table_column(&sparks, HEAT);
        for (size_t row = 0; row < handle_table_count(&sparks); row++) heat[row] /= 2;

REMOVING

    handle_table_remove makes an id stale at once. handle_table_remove_later leaves it live, and
    pending, until you call handle_table_flush, typically at the end of the frame.
    handle_table_clear removes every id. handle_table_reissue keeps the object, but gives it a new
    id, so that all who hold the old one lose it.

    desc.on_remove runs once for each id that is removed: by remove, flush, clear or destroy, or by
    a load that lacks the id. The id is still live then, with its item, cells and components.

        static void remove_child(void *user, HandleTable *nodes, HandleId id)
        {
            Node *node = handle_table_get(nodes, id);
            if (handle_table_valid(nodes, node->child)) handle_table_remove(nodes, node->child);
        }

    - on_remove may remove more ids. They are queued, so a tree of any depth takes no stack. Each
      stays live until its own on_remove has run, and is gone before the outer call returns.
    - It may call remove_later. That id goes in the running flush, or else in the next.
    - It may add and reissue, except during a clear, load or destroy. It may change the maps.
    - It may not flush, clear, load, restore or destroy the table. It must return: no longjmp, and
      no exception.

STABLE ITEMS

    With desc.stable, an item stays at one address for as long as its id lives. That suits items
    that point to themselves or each other, and tables too big to copy within a frame. Growth then
    copies no item, so an add is O(1) unless the table has columns, maps or desc.debug: those still
    double and move. The capacity is rounded up to a power of two.

    A stable table grows by adding a piece of memory as large as all before it. Each call must then
    find the right piece, and takes about 1.5 times as long. To avoid that, give it a capacity that
    it does not outgrow. The cost also ends by itself at a few MiB, in a 64-bit program with no
    limit on its addresses: a table with no alloc hook has then reserved one large piece.

    A table that cannot grow is stable without asking: one in a buffer, or one whose capacity equals
    its max_capacity.

COMPONENTS

    A map gives an item to some of a table's ids, and keeps those items packed in an array. The
    table keeps its maps in step: removing an id takes its items away, and reissuing it keeps them.
    A stale id never reads the item of its slot's next owner. A join visits the ids that have an
    item in each of several maps. HANDLE_TYPED_MAP gives a map calls that need no casts.

        HandleMap heights, speeds;
        HandleMapDesc floats = {.table = &world, .item_size = sizeof(float)};
        if (!handle_map_init(&heights, &floats) || !handle_map_init(&speeds, &floats)) return 1;
        handle_map_add(&heights, rock, &(float){0});
        handle_map_add(&heights, bird, &(float){10});
        handle_map_add(&speeds, bird, &(float){2});

        HandleMap *both[] = {&heights, &speeds};
        for (HandleJoinIter it = handle_join_iter(both, 2); handle_join_next(&it);)
            *(float *)it.items[0] += *(float *)it.items[1];   // only the bird

DESTRUCTORS

    A map's on_remove is the destructor of its items. It runs exactly once for each item that goes
    or is overwritten, by any call on the map or its table but a restore (see ROLLBACK). It does not
    run when an item only moves, or is added over itself.

        static void free_path(void *user, HandleId id, void *item) { free(*(float **)item); }

        HandleMapDesc desc = {.table = &world, .item_size = sizeof(float *)};
        desc.on_remove = free_path;
        ...
        handle_map_add(&paths, guard, &patrol);
        handle_map_add(&paths, guard, &chase);   // frees patrol
        handle_table_remove(&world, guard);      // frees chase

    When an id is removed, the table's on_remove runs first. Then its components go one at a time,
    starting with the map that was set up last.

    - During a map's on_remove the id is still live, and the item is still in the map.
    - That callback may read the table and its maps, write to their items, and change other tables.
    - It may call handle_table_remove and remove_later, with the same rules as in REMOVING.
    - Any other change to the table or one of its maps is logged and refused. It must return.

SAVES

    A save is for files: it is versioned and checksummed, and later versions of this header will
    load it. Save the table and each map on its own. Load the table first, and then its maps.

        size_t size = handle_table_save(&world, NULL, 0);   // only measures
        void *bytes = malloc(size);
        handle_table_save(&world, bytes, size);             // and likewise handle_map_save
        ...
        bool loaded = handle_table_load(&world, bytes, size) &&
                      handle_map_load(&gold, gold_bytes, gold_size);

    Loading a table brings the saved ids back to life, and removes all others. Load into a new
    table, and later adds give the ids that they would have given in the saved one. A table that was
    in use before the load still never issues an id that it has issued before. Loading a map
    replaces all of its items.

    Items are saved as plain bytes, so a pointer or an asset ref means nothing after a load. Save
    what it was made from, and make it again.

    The table that loads must have the same id layout, tag, wrap and sizes as the one that saved. A
    save is checked whole before anything is allocated or changed, so a bad one costs nothing.

ROLLBACK

    A snapshot is for rollback netcode and undo. It is a raw copy of a table with its columns, its
    pending ids and all its maps, and takes about as long as a memcpy. After a restore, the same
    calls give the same ids and the same rows as they did the first time.

        size_t size = handle_table_snapshot(&world, frame, sizeof frame);   // written if it fits
        HandleId predicted = handle_table_add(&world, NULL);
        handle_table_restore(&world, frame, size);
        HandleId replayed = handle_table_add(&world, NULL);                 // the same id again

    - Equal histories give equal bytes, whatever the capacity, desc.stable or desc.debug. So peers
      can compare hashes of their snapshots to detect a desync. Padding inside your own structs is
      copied too: zero it, or leave none.
    - An id from the time that was undone may be issued again, for another object. Forget any that
      you keep outside the table and its maps.
    - No on_remove runs, and a snapshot covers every map. So the items of the table and of all its
      maps must be plain data. Keep what owns memory or an asset in a table of its own.
    - The table that restores must have the same shape: id layout, sizes and item_align, and maps
      with the same item sizes that were set up in the same order.
    - A snapshot has no checksum, and is valid only within one build. Its shape and length are
      checked, and its contents are trusted. For a file, or bytes from a stranger, use a save.

DEBUGGING

    handle_table_explain says why an id is refused. With desc.debug, and HANDLE_DEBUG to pass the
    call sites, it also says where the id was added and removed. Code can then also note who holds
    an id. Removing an id that is still held logs the chain of its holders.

        handle_table_hold(&units, tank, (HandleHolder){.name = "hud"});
        handle_table_remove(&units, tank);   // logs: ... is removed while held by "hud" since ...

        char why[256];   // ... is stale, added at main.c(10), removed at main.c(12)
        puts(handle_table_explain(&units, tank, why, sizeof why));

    The table remembers at least its last 256 removals, and about as many as it has slots. It fills
    a removed item with 0xDEADBEEF. Debugging changes no id, save or snapshot. On a 64-bit machine
    it takes 64 bytes a slot. Two things come from the alloc hook, even if the table has a buffer:
    96 bytes for each hold, and the names of your source files once they pass 512 bytes in all.

THREADS AND STACKS

    A table and its maps belong to one thread at a time. While no thread changes them, any number
    may use the calls that take a const pointer, and iterate. Hooks run on the calling thread. The
    alloc, log and trace hooks must not use the table that called them.

    Nothing recurses, and no call needs more than 8 KiB of stack beside your hooks and the C
    library's printf.

RELOADING YOUR CODE

    A table or map may outlive the library that made it, such as a game DLL that is reloaded. It
    copies names and the files of call sites, and points to nothing of this header's. It does keep
    your hooks, on_remove included, so put those in the host; a hook there can forward to the
    library of the moment. If each library links its own C runtime, give an alloc hook too.

SWITCHES

    HANDLE_IMPLEMENTATION  Compiles the implementation in this file, even after a plain include.
    HANDLE_MINIMAL         Builds only the core: the calls under "The table" and "Typed ids". A desc
                           with columns, stable, on_remove or trace is refused; debug is ignored.
    HANDLE_STATIC          Makes every function static.
    HANDLE_API             Replaces extern, for example with __declspec(dllexport).
    HANDLE_NO_INLINE       Makes every call a symbol, for a shared library or another language.
                           If any file defines it, the one with the implementation must too.
    HANDLE_ASSERT(x)       Replaces assert. It guards only this file's own invariants.
    HANDLE_DEBUG           Define it in your own source files, so that reports give their file and
                           line.
    HANDLE_NO_DEBUG        Compiles the debug layer out; desc.debug is then ignored.
    HANDLE_NO_SAVE         Compiles saves and snapshots out.
    HANDLE_NO_OS           Uses only the C library. Stable tables then reserve no addresses.

    None changes a struct's layout, so files built with different switches can share a table, if
    they share one implementation too.

LIMITS

    slots                   2^index_bits (33,554,432 by default), and at most 2^31
    generations of a slot   2^generation_bits - 1 (16,777,215 by default), and at most 2^32 - 1
    bits of an id           64 in all; 32 of index, 32 of tag
    item, cell, alignment   1 GiB each
    columns                 16
    maps                    any number on a table, 8 in a join
    name                    63 bytes are kept, of a table, a map or a holder
    chain of holders        8 are printed

MESSAGES

    Misuse is logged as one line, and the call is refused. Running out of room is silent.

    cannot remove: id 0x2000003 (slot 3, generation 1) is stale
        It was removed before, or cleared. With debug, the line goes on to say where.
    id 0x4000002000000 is another table's: its tag is 2, not 1
        The id went to the wrong table. Or, if its tag is 0, it was never set or was cut short.
    id 0xcdcdcdcd was never issued by this table
        It was never set, or cut to 32 bits, or comes from a table with the same tag.
    id 0x2000000 (slot 0, generation 1) is removed while held by "hud"
        The holder did not unhold it first. The removal goes ahead.
    cannot add: the item's type is aligned to 32 bytes: set desc.item_align
        The default alignment suits only standard types.
    a join's loop removed an id other than the current one
        The removal went ahead. Use handle_table_remove_later there, and flush after the loop.
    cannot load: item_size is 24 in the save, 32 here
        The item's struct has changed. Load into a table or map of the old kind, and convert.
    cannot load: the table must be loaded first: id 0x2000003 (slot 3, generation 1) is stale
        A map's save has an item for an id that is not live.
    damaged: something overwrote the key of slot 8
        From handle_table_check: a write ran past the item of slot 7, into the id stored after it.
    add gives null, though count is below capacity
        The other slots are retired: see stats.retired. Widen generation_bits.
    a crash in an item, or 0xdeadbeef in one
        A pointer was kept across an add or a removal. Keep the id, and get the item again.
*/
#ifndef HANDLE__DECLARED
#define HANDLE__DECLARED

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define HANDLE_VERSION_MAJOR 1
#define HANDLE_VERSION_MINOR 2
#define HANDLE_VERSION_PATCH 0

#define HANDLE_MAX_COLUMNS 16
#define HANDLE_MAX_JOIN 8
#define HANDLE_NO_INDEX SIZE_MAX

#if defined(__GNUC__)
#define HANDLE__UNUSED __attribute__((unused))
#else
#define HANDLE__UNUSED
#endif

#ifndef HANDLE_API
#ifdef HANDLE_STATIC
#define HANDLE_API static HANDLE__UNUSED
#else
#define HANDLE_API extern
#endif
#endif

#ifdef HANDLE_NO_INLINE
#define HANDLE__INLINE HANDLE_API
#else
#define HANDLE__INLINE static inline
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Types ----------------------------------------------------------------------------------- */

typedef struct HandleTable HandleTable;
typedef struct HandleMap HandleMap;

typedef struct HandleId {
    uint64_t bits; /* 0 is null; two ids are the same if their bits are */
} HandleId;

/* If ptr is NULL it allocates. If new_size is 0 it frees. If both hold, it does nothing.
   Otherwise it resizes: a shrink never fails, and a failed resize returns NULL and keeps the block.
   An align of 0 suits any standard type. */
typedef void *HandleAllocFn(void *user, void *ptr, size_t old_size, size_t new_size, size_t align);

/* One line, with no newline. */
typedef void HandleLogFn(void *user, const char *line);

/* event: 'a' allocate, 'f' free, 'r' reset (size: bytes still in use). A move is 'f' then 'a'.
   owner is the object's name, at an address that no other live object shares. Destroying is an 'r'
   of size 0. A table traces each id: its item's address, and the size of its item and cells.
   A map traces its blocks of memory. */
typedef void HandleTraceFn(void *user, int event, const char *owner, const void *ptr, size_t size,
                           size_t align, const char *file, int line);

/* Runs just before id goes stale. See REMOVING. */
typedef void HandleRemoveFn(void *user, HandleTable *table, HandleId id);

typedef struct HandleColumn {
    size_t size;  /* of one cell; 0: no such column */
    size_t align; /* of the array, which is aligned to 64 in any case */
} HandleColumn;

/* Zero means the default. */
typedef struct HandleTableDesc {
    const char *name;
    size_t item_size;  /* one item per id, kept beside its generation; may be 0 */
    size_t item_align; /* 0: 16 if that divides item_size, or else 8 */
    HandleColumn columns[HANDLE_MAX_COLUMNS]; /* packed arrays, one row per live id */
    size_t capacity;                          /* slots ready at init */
    size_t max_capacity;                      /* 0: as many slots as index_bits can number */
    unsigned index_bits, generation_bits;     /* narrow them so that an id fits 32 bits */
    unsigned tag_bits, tag; /* tables with different tags refuse each other's ids */
    void *buffer;           /* the caller's memory, at any address; the table never grows */
    size_t buffer_size;
    bool debug;           /* remembers call sites and holders, and fills removed items */
    HandleAllocFn *alloc; /* default: malloc */
    void *alloc_user;
    HandleLogFn *log; /* default: stderr */
    void *log_user;
    HandleTraceFn *trace;
    void *trace_user;
    HandleRemoveFn *on_remove;
    void *on_remove_user;
    bool wrap;   /* no slot retires, so a very old id can come back to life */
    bool stable; /* items never move, and growth copies none; columns and maps still double */
} HandleTableDesc;

typedef struct HandleTableStats {
    size_t count, peak; /* live ids: now, and the most ever, here or in a loaded table */
    size_t capacity;    /* slots, retired ones included */
    size_t bytes;       /* memory held */
    size_t retired;     /* slots whose generations are used up */
    size_t pending;     /* live ids that wait to be removed */
} HandleTableStats;

typedef struct HandleTableIter {
    HandleId id; /* of the item that handle_table_next last returned */
    const HandleTable *table;
    uint32_t next;
} HandleTableIter;

typedef enum HandleStatus {
    HANDLE_STATUS_LIVE,
    HANDLE_STATUS_NULL,
    HANDLE_STATUS_NEVER_ISSUED,
    HANDLE_STATUS_FOREIGN, /* it has another table's tag */
    HANDLE_STATUS_STALE
} HandleStatus;

/* Who holds an id: a name, or a live id of this or another table, or both. */
typedef struct HandleHolder {
    const char *name;         /* copied */
    const HandleTable *table; /* must stay where it is while the hold lasts, even if destroyed */
    HandleId id;
} HandleHolder;

typedef struct HandleMapDesc {
    const char *name;
    HandleTable *table;   /* whose ids are the keys; required */
    size_t item_size;     /* 0 makes a set of ids */
    size_t item_align;    /* divides item_size; the array is aligned to 64 in any case */
    size_t capacity;      /* items ready at init */
    HandleAllocFn *alloc; /* each hook defaults to the table's */
    void *alloc_user;
    HandleLogFn *log;
    void *log_user;
    HandleTraceFn *trace;
    void *trace_user;
    void (*on_remove)(void *user, HandleId id, void *item); /* see DESTRUCTORS */
    void *on_remove_user;
} HandleMapDesc;

typedef struct HandleMapStats {
    size_t count, peak, capacity; /* items */
    size_t bytes;                 /* memory held */
} HandleMapStats;

typedef struct HandleJoinIter {
    HandleId id;                  /* what handle_join_next last found, */
    void *items[HANDLE_MAX_JOIN]; /* and its item in each map, in the order given */
    const HandleMap *maps[HANDLE_MAX_JOIN], *smallest;
    size_t count, row;
    uint64_t state;
    bool logged;
} HandleJoinIter;

/* ---- The table ------------------------------------------------------------------------------- */

/* Sets up a table. False, with the table zeroed, if memory runs out or desc contradicts itself;
   the log then names the field. NULL is an all-zero desc: a growing table of bare ids. */
HANDLE_API bool handle_table_init(HandleTable *table, const HandleTableDesc *desc);

/* Clears the table, frees its memory and zeroes it. Live ids are no leak: the table owns its items.
   Its maps are left empty, and still need destroying. A zeroed table is empty, and refuses adds. */
HANDLE_API void handle_table_destroy(HandleTable *table);

/* The buffer_size that holds desc->capacity ids at any address. 0 for a bad or oversized desc. */
HANDLE_API size_t handle_table_buffer_size(const HandleTableDesc *desc);

/* Issues an id for a copy of item: item_size bytes, which may be one of the table's own items, or
   NULL for zeroes. Cells are zeroed. Null if the table is full or memory runs out. O(1), unless the
   table grows. */
HANDLE__INLINE HandleId handle_table_add(HandleTable *table, const void *item);

/* The id's item, or NULL unless the id is live. Any 64 bits are safe to pass. Silent, O(1). */
HANDLE__INLINE void *handle_table_get(const HandleTable *table, HandleId id);
HANDLE__INLINE bool handle_table_valid(const HandleTable *table, HandleId id);

/* Makes id stale, and removes its row and its components. False unless it is live; that is logged
   unless it is null, so ask handle_table_valid first where a stale id is no bug. O(1 + maps). */
HANDLE__INLINE bool handle_table_remove(HandleTable *table, HandleId id);

/* Makes every id stale, and keeps the memory. O(1), plus the items of its maps. With debug, with an
   on_remove on the table or a map, or after a load, it takes one pass over the used slots. */
HANDLE__INLINE void handle_table_clear(HandleTable *table);

/* Live ids, pending ones included. Both are O(1). */
HANDLE__INLINE size_t handle_table_count(const HandleTable *table);
HANDLE_API HandleTableStats handle_table_stats(const HandleTable *table);

/* Each live item once, in slot order, then NULL; iter->id is its id. Removing any id meanwhile is
   safe; one added meanwhile may or may not be visited. O(slots used since the last clear). */
HANDLE__INLINE HandleTableIter handle_table_iter(const HandleTable *table);
HANDLE__INLINE void *handle_table_next(HandleTableIter *iter);

/* A live id's slot, for side arrays: below the table's capacity, and no other live id's.
   HANDLE_NO_INDEX unless the id is live. O(1). */
HANDLE__INLINE size_t handle_table_index(const HandleTable *table, HandleId id);

/* An id from its bits, as kept in a uint32_t, a file or a script. handle_id(0) is null. */
HANDLE__INLINE HandleId handle_id(uint64_t bits);

/* Add, remove and clear with their call site, which HANDLE_DEBUG passes. */
HANDLE__INLINE HandleId handle_table_add_at(HandleTable *table, const void *item, const char *file,
                                            int line);
HANDLE__INLINE bool handle_table_remove_at(HandleTable *table, HandleId id, const char *file,
                                           int line);
HANDLE_API void handle_table_clear_at(HandleTable *table, const char *file, int line);

/* ---- Typed ids ------------------------------------------------------------------------------- */

/* Declares a struct whose one field, bits, is of the unsigned type Bits. */
#define HANDLE_ID_TYPE(Id, Bits) \
    typedef Bits Id##__Bits;     \
    typedef struct Id {          \
        Id##__Bits bits;         \
    } Id
typedef uint64_t HandleId__Bits;

/* Defines these, which are the table's calls with Id and Item in place of HandleId and void:

       Id prefix_add(HandleTable *, const Item *)     bool prefix_remove(HandleTable *, Id)
       Item *prefix_get(const HandleTable *, Id)      bool prefix_remove_later(HandleTable *, Id)

   Id may also be HandleId. No semicolon follows. prefix_add logs and fails if the table's items
   lack the size or alignment of Item, or if its ids do not fit Id. For speed, prefix_get does not
   check the size again. The call site that HANDLE_DEBUG gives them is this macro's; use the table's
   calls where you need your own. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. The variables have a prefix, so
   that they cannot hide a type of yours called item or id. */
#define HANDLE_TYPED_CALLS(prefix, Id, Item)                                                       \
    HANDLE__ITEM_TYPE(prefix, Item)                                                                \
    static inline HANDLE__UNUSED Id prefix##_add(HandleTable *handle__t, const Item *handle__v)    \
    {                                                                                              \
        HandleId handle__a = handle__add_typed(handle__t, handle__v, sizeof(Item),                 \
                                               prefix##__align, sizeof(Id##__Bits), HANDLE__HERE); \
        Id handle__i = {(Id##__Bits)handle__a.bits};                                               \
        return handle__i;                                                                          \
    }                                                                                              \
    static inline HANDLE__UNUSED Item *prefix##_get(const HandleTable *handle__t, Id handle__i)    \
    {                                                                                              \
        return (Item *)handle__get_typed(handle__t, handle_id(handle__i.bits), prefix##__align);   \
    }                                                                                              \
    static inline HANDLE__UNUSED bool prefix##_remove(HandleTable *handle__t, Id handle__i)        \
    {                                                                                              \
        return handle__remove_sized(handle__t, handle_id(handle__i.bits), sizeof(Item),            \
                                    HANDLE__HERE);                                                 \
    }                                                                                              \
    HANDLE__TYPED_REMOVE_LATER(prefix, Id)
/* NOLINTEND(bugprone-macro-parentheses) */

#ifndef HANDLE_MINIMAL /* the layers' calls */

/* ---- Removing later, and reissuing ----------------------------------------------------------- */

/* Like handle_table_remove, but id stays live until the flush. It needs no memory, so it never
   fails for a live id. Asking twice removes once. O(1). */
HANDLE__INLINE bool handle_table_remove_later(HandleTable *table, HandleId id);

/* Whether id is live and waits to be removed. O(1). */
HANDLE_API bool handle_table_pending(const HandleTable *table, HandleId id);

/* Removes the pending ids in the order asked, and all that on_remove adds to them. Returns how many
   it removed. O(that many). */
HANDLE_API size_t handle_table_flush(HandleTable *table);

/* Gives a live object a new id, and makes the old one stale. Its item, row and components stay
   where they are, and it stays pending if it was. Null unless the id is live. On the slot's last
   generation it is null too, and the old id stays live. O(1 + maps). */
HANDLE__INLINE HandleId handle_table_reissue(HandleTable *table, HandleId id);

/* ---- Columns --------------------------------------------------------------------------------- */

/* A column's array of handle_table_count rows. NULL for no such column, or no memory yet. */
HANDLE__INLINE void *handle_table_column(const HandleTable *table, int column);

/* The id's cell in a column. NULL unless the id is live and the column exists. O(1). */
HANDLE__INLINE void *handle_table_cell(const HandleTable *table, HandleId id, int column);

/* The id that owns a row. Null past the last row, and in a table with no columns. O(1). */
HANDLE__INLINE HandleId handle_table_id_at(const HandleTable *table, size_t row);

/* ---- Components ------------------------------------------------------------------------------ */

/* Sets up a map, and attaches it to desc->table. Neither struct may move from then on. Fails as
   handle_table_init does; a map that is attached to that table already is left as it is. */
HANDLE_API bool handle_map_init(HandleMap *map, const HandleMapDesc *desc);

/* Clears the map, detaches it, frees its memory and zeroes it. Its table may be destroyed first. */
HANDLE_API void handle_map_destroy(HandleMap *map);

/* Gives a live id a copy of item (NULL: zeroes), in place of any that it has, and returns the copy.
   item may be one of the map's own. NULL if memory runs out, if the id is not live (logged as for a
   remove), or if the old item's on_remove removed it. O(1), unless the map grows. */
HANDLE__INLINE void *handle_map_add(HandleMap *map, HandleId id, const void *item);

/* The id's item, or NULL if it has none or is not live. Silent, O(1). */
HANDLE__INLINE void *handle_map_get(const HandleMap *map, HandleId id);

/* Takes away the id's item; the last row fills the gap. False, silently, if it has none. O(1). */
HANDLE_API bool handle_map_remove(HandleMap *map, HandleId id);

/* Takes away every item, and keeps the memory. O(items). */
HANDLE_API void handle_map_clear(HandleMap *map);

/* The packed array of handle_map_count items, and the id that owns a row (null past the last).
   All four are O(1). */
HANDLE__INLINE void *handle_map_items(const HandleMap *map);
HANDLE__INLINE HandleId handle_map_id_at(const HandleMap *map, size_t row);
HANDLE__INLINE size_t handle_map_count(const HandleMap *map);
HANDLE_API HandleMapStats handle_map_stats(const HandleMap *map);

/* Visits each id that has an item in all of the maps. If they belong to different tables, or there
   are none or more than HANDLE_MAX_JOIN, it logs that and visits nothing. O(the smallest map).

   Meanwhile you may add, though an add to a map can move the items that iter points to. You may
   remove the current id or its items. Remove any other id with remove_later, from on_remove too.
   A removal that disturbs the rows still to be visited is logged as misuse, once for the join. */
HANDLE__INLINE HandleJoinIter handle_join_iter(HandleMap *const *maps, size_t count);
HANDLE__INLINE bool handle_join_next(HandleJoinIter *iter);

/* As HANDLE_TYPED_CALLS, but for a map, under a prefix of the component's own:

       Item *prefix_set(HandleMap *, Id, const Item *)     bool prefix_remove(HandleMap *, Id)
       Item *prefix_get(const HandleMap *, Id)

   prefix_set is handle_map_add. Each logs and fails rather than touch an item that lacks the size
   or alignment of Item. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define HANDLE_TYPED_MAP(prefix, Id, Item)                                                    \
    HANDLE__ITEM_TYPE(prefix, Item)                                                           \
    static inline HANDLE__UNUSED Item *prefix##_set(HandleMap *handle__m, Id handle__i,       \
                                                    Item const *handle__v)                    \
    {                                                                                         \
        if (!handle__map_holds(handle__m, sizeof(Item), prefix##__align)) return NULL;        \
        return (Item *)handle_map_add(handle__m, handle_id(handle__i.bits), handle__v);       \
    }                                                                                         \
    static inline HANDLE__UNUSED Item *prefix##_get(const HandleMap *handle__m, Id handle__i) \
    {                                                                                         \
        if (!handle__map_holds(handle__m, sizeof(Item), prefix##__align)) return NULL;        \
        return (Item *)handle_map_get(handle__m, handle_id(handle__i.bits));                  \
    }                                                                                         \
    static inline HANDLE__UNUSED bool prefix##_remove(HandleMap *handle__m, Id handle__i)     \
    {                                                                                         \
        return handle__map_holds(handle__m, sizeof(Item), prefix##__align) &&                 \
               handle_map_remove(handle__m, handle_id(handle__i.bits));                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- Saves and snapshots --------------------------------------------------------------------- */

#ifndef HANDLE_NO_SAVE

/* Returns the bytes that a save needs, and writes it if size is at least that. That is 12 for every
   slot that was ever used, plus the live items. 0 for a zeroed table. Never allocates. O(slots). */
HANDLE_API size_t handle_table_save(const HandleTable *table, void *out, size_t size);

/* Replaces the table's contents with a save of exactly size bytes. False, with the table as it was,
   if memory runs out, or if the save is truncated, damaged, too big or from another kind of table;
   the log then says which. The table grows to no more slots than the save lists, unless it is
   stable. O(slots).

   An id that is live both before and after gets the saved item with no call to on_remove, and keeps
   its components. If your on_remove removes it meanwhile, as a parent does its child, it goes as in
   any removal, and then comes back as saved. The save alone says which ids are pending. */
HANDLE__INLINE bool handle_table_load(HandleTable *table, const void *in, size_t size);
HANDLE_API bool handle_table_load_at(HandleTable *table, const void *in, size_t size,
                                     const char *file, int line);

/* The same for a map, whose rows keep their order. A map with no table saves as 0 bytes. A load
   runs on_remove for each old item, and also fails if a saved id is not live. O(items). */
HANDLE_API size_t handle_map_save(const HandleMap *map, void *out, size_t size);
HANDLE_API bool handle_map_load(HandleMap *map, const void *in, size_t size);

/* Returns the bytes that a snapshot of the table and all its maps needs, and writes it if size is
   at least that. 0 for a zeroed table. out may be at any address. Never allocates. O(bytes). */
HANDLE_API size_t handle_table_snapshot(const HandleTable *table, void *out, size_t size);

/* Puts the table and its maps back as they were at a snapshot of exactly size bytes. It allocates
   only if they have less room than they had then. False, with their contents as they were, if
   memory runs out, or if the snapshot is truncated, too big or of another shape; the log then says
   which. See ROLLBACK. O(bytes). */
HANDLE_API bool handle_table_restore(HandleTable *table, const void *in, size_t size);

#endif

/* ---- Debugging ------------------------------------------------------------------------------- */

/* Why an id is refused, if it is. O(1). */
HANDLE_API HandleStatus handle_table_status(const HandleTable *table, HandleId id);

/* The same as a sentence, cut to fit size bytes; returns out. O(1). With debug it also says where
   the id was added and where it was removed, in O(capacity). */
HANDLE_API const char *handle_table_explain(const HandleTable *table, HandleId id, char *out,
                                            size_t size);

/* With debug, notes that a live id is held. A hold keeps nothing alive, and ends by itself when
   either id goes stale. False if memory runs out, or the id is not live. O(1) on average.
   Without debug, this and unhold do nothing and return true. */
HANDLE__INLINE bool handle_table_hold(HandleTable *table, HandleId id, HandleHolder holder);

/* Ends one hold of that holder. False, and logged, if both live and there is none. O(its holds). */
HANDLE_API bool handle_table_unhold(HandleTable *table, HandleId id, HandleHolder holder);

/* Logs a chain of holders for each of the id's first ten holds, and returns how many it has.
   Without debug it logs that it cannot tell, and returns SIZE_MAX. O(holds on those chains). */
HANDLE_API size_t handle_table_report_holders(const HandleTable *table, HandleId id);

/* Checks the invariants of the table and its maps, and logs the first that fails. A write outside
   an item often breaks one. Works without debug. O(slots). */
HANDLE_API bool handle_table_check(const HandleTable *table);

/* The layers' calls with their call site, which HANDLE_DEBUG passes. */
HANDLE_API bool handle_table_remove_later_at(HandleTable *table, HandleId id, const char *file,
                                             int line);
HANDLE_API HandleId handle_table_reissue_at(HandleTable *table, HandleId id, const char *file,
                                            int line);
HANDLE_API bool handle_table_hold_at(HandleTable *table, HandleId id, HandleHolder holder,
                                     const char *file, int line);
HANDLE_API void *handle_map_add_at(HandleMap *map, HandleId id, const void *item, const char *file,
                                   int line);

/* ---- Other languages ------------------------------------------------------------------------- */

/* The size of a public struct by its name, such as "HandleTable", so that a binding can allocate
   one without knowing its fields. malloc's alignment is enough. 0 for NULL or an unknown name. */
HANDLE_API size_t handle_sizeof(const char *type);

#endif /* the layers' calls */

/* ---- What the typed macros use --------------------------------------------------------------- */

/* Everything from here on is private. */

HANDLE__INLINE HandleId handle__add_typed(HandleTable *table, const void *item, size_t size,
                                          size_t align, size_t id_size, const char *file, int line);
HANDLE__INLINE void *handle__get_typed(const HandleTable *table, HandleId id, size_t align);
HANDLE__INLINE bool handle__remove_sized(HandleTable *table, HandleId id, size_t size,
                                         const char *file, int line);

#define HANDLE__HERE NULL, 0

#ifdef HANDLE_MINIMAL
#define HANDLE__TYPED_REMOVE_LATER(prefix, Id)
#else
HANDLE__INLINE bool handle__map_holds(const HandleMap *map, size_t size, size_t align);
#define HANDLE__TYPED_REMOVE_LATER(prefix, Id)                                                    \
    static inline HANDLE__UNUSED bool prefix##_remove_later(HandleTable *handle__t, Id handle__i) \
    {                                                                                             \
        return handle_table_remove_later(handle__t, handle_id(handle__i.bits));                   \
    }
#endif

/* HANDLE__ITEM_TYPE defines prefix__align. In C++ it also gives the warning, which portable code
   can only do by calling a deprecated function. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#if defined(__cplusplus)
#if defined(__GNUC__)
#define HANDLE__WARNING(text) __attribute__((deprecated(text)))
#elif defined(_MSC_VER)
#define HANDLE__WARNING(text) __declspec(deprecated(text))
#else
#define HANDLE__WARNING(text)
#endif
extern "C++" {
template <bool trivial>
struct Handle__Copyable {
    static void note() {}
};
template <>
struct Handle__Copyable<false> {
    HANDLE__WARNING("handle.h copies items as bytes, and this type is not trivially copyable")
    static void note() {}
};
}
#define HANDLE__ITEM_TYPE(prefix, Item)                          \
    enum { prefix##__align = alignof(Item) };                    \
    static inline HANDLE__UNUSED void prefix##__note()           \
    {                                                            \
        Handle__Copyable<__is_trivially_copyable(Item)>::note(); \
    }
#elif defined(_MSC_VER)
#define HANDLE__ITEM_TYPE(prefix, Item) enum { prefix##__align = __alignof(Item) };
#else
#define HANDLE__ITEM_TYPE(prefix, Item) \
    struct prefix##__Padded {           \
        char before;                    \
        Item item;                      \
    };                                  \
    enum { prefix##__align = sizeof(struct prefix##__Padded) - sizeof(Item) };
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- The parts of a table and a map ---------------------------------------------------------- */

#define HANDLE__NONE 0xFFFFFFFFu /* no slot, no row */

/* What a table and a map have in common: a name, and the user's hooks. */
typedef struct Handle__Owner {
    char kind[8], name[64];
    HandleAllocFn *alloc;
    void *alloc_user;
    HandleLogFn *log;
    void *log_user;
    HandleTraceFn *trace;
    void *trace_user;
} Handle__Owner;

typedef struct Handle__Block {
    char *base;
    size_t size, align;
} Handle__Block;

/* The arrays that layers keep after the slots. One that is not needed has elements of size 0. */
enum {
    HANDLE__NOTES,   /* by slot: Handle__Note; a stable table keeps these with its slots */
    HANDLE__ROWS,    /* by slot, with columns: its row */
    HANDLE__IDS,     /* by row, with columns: its id */
    HANDLE__RECORDS, /* by slot, with debug: Handle__Record */
    HANDLE__DEATHS,  /* a ring, with debug: Handle__Death */
    HANDLE__COLUMNS, /* by row: the first column, then the others */
    HANDLE__ARRAYS = HANDLE__COLUMNS + HANDLE_MAX_COLUMNS
};

/* What lookups never need of a slot. */
typedef struct Handle__Note {
    uint32_t previous, next; /* in a queue of pending ids; next is NONE outside one */
    uint32_t ceiling; /* if a load revived an old id: the highest generation issued here; else 0 */
} Handle__Note;

/* Copies of the file names that debug records refer to, end to end, each with its 0. */
typedef struct Handle__Files {
    Handle__Block grown; /* takes over from first when that is full */
    size_t length;
    uint32_t recent[16]; /* the numbers last given out, by a hash of the caller's pointer */
    char first[512];
} Handle__Files;

/* ---- The core: a table's structure ----------------------------------------------------------- */

/*  A slot is an 8-byte key and then an item, so that a lookup touches one cache line:

        live    | tag, generation, own index      | item |     the key is the whole id
        free    | tag, generation, next free slot |      |     any index but its own

    A slot that is free or retired is called dead. An id leads to the slot whose index it holds, so
    it can never equal a dead slot's key.

    The free list starts at next_free, runs through the keys, and has open - count slots. Its last
    link is index_mask. Only the short cuts rely on that, since it may also be a real slot. Saves
    and snapshots keep the list's order. Slots are put to use from the left:

        0          worn_out                 used               touched         capacity
        | retired  | live, free or retired  | cleared          | never written |

    No lookup reads a key from `used` on. So a clear only has to lower `used`, and the generations
    above it wait there for reuse. */
struct HandleTable {
    char *items; /* slot 0's item; each next one is a stride further on */
    uint32_t stride, item_size, index_mask;
    uint32_t used, next_free;
    uint32_t count, open; /* live slots; live and free ones, which are all but the retired */

    /* These are for the short cuts and for stable tables. Skip them at first. */
    uint32_t quick;      /* the short cuts take slots below this: `used`, but at most index_mask */
    uint32_t direct;     /* the same for a lookup; 0 if items is NULL */
    uint32_t scattered;  /* 0, but a stable table keeps the slots below this elsewhere */
    uint32_t tight_size; /* item_size, if no padding comes before an item; else 0 */
    uint64_t add_below, remove_below; /* they take keys below these; 0 while a layer must see all */

    uint32_t worn_out; /* the slots below this are all retired, so a clear leaves them out */
    uint32_t touched;  /* the slots below this have a key */
    uint32_t capacity, max_capacity, peak;
    uint32_t retired;            /* dead slots with no generation left */
    uint32_t on_last_generation; /* live slots with no generation left */
    uint32_t index_bits, generation_bits, tag_bits, tag, last_generation;
    uint64_t tag_in_key;              /* the tag, shifted to its place */
    uint32_t item_align, item_offset; /* the item's place in its slot */
    bool wrap, in_buffer;
    Handle__Block block; /* the slots, and then the layers' arrays */
    Handle__Owner owner;

    /* The core ends here. In a minimal build, the rest stays zero. */
    struct {
        char *at[HANDLE__ARRAYS];
        uint32_t sizes[HANDLE__ARRAYS];
        uint32_t columns; /* 1 + the last column that exists */
        uint32_t noted;   /* the used slots below this have a note that is up to date */
    } arrays;
    struct {
        uint32_t pending;       /* live slots in a queue */
        Handle__Note queues[2]; /* of ids to remove: NOW, by this call; LATER, by the flush */
        bool draining;          /* a queue is being emptied, so on_remove may be running */
        bool closing;           /* and that is for a clear or a load, so no id may be issued */
        HandleRemoveFn *on_remove;
        void *on_remove_user;
    } removal;
    struct {
        HandleMap *newest;
        uint32_t destructors; /* maps with an on_remove */
        bool in_destructor;   /* one of those is running */
    } maps;
    struct {
        uint32_t ceilings; /* live slots with a ceiling */
    } loads;
    struct {
        bool on;
        struct Handle__Piece *newest;
        size_t bytes;
        /* An item is at item_bases[k] + index * stride, where k is the highest bit that is set in
           its index. Likewise its note. */
        uintptr_t item_bases[32], note_bases[32];
    } stable;
    struct {
        bool on;
        struct Handle__Hold *spare_holds;
        size_t hold_bytes, next_death;
        Handle__Files files;
    } debug;
};

/* ---- A map's structure ----------------------------------------------------------------------- */

#define HANDLE__GAPS 8

/*  rows   by slot  | 2 | - | 0 | 1 |       rows[i] is r exactly if ids[r] is slot i's live id,
    ids    by row   | id 2 | id 3 | id 0 |  and NONE if no row is. The table keeps it so.
    items  by row   | item | item | item |  */
struct HandleMap {
    uint32_t *rows;
    HandleId *ids;
    char *items;
    uint32_t index_mask, slot_count, item_size, peak, capacity;
    uint32_t count, removals;     /* how many removals there have been, for joins; */
    uint32_t gaps[HANDLE__GAPS];  /* and a ring of the rows that the latest ones took */
    Handle__Block sparse, packed; /* the memory of rows; of items and ids */
    HandleTable *table;
    HandleMap *next; /* among the table's maps */
    void (*on_remove)(void *user, HandleId id, void *item);
    void *on_remove_user;
    Handle__Owner owner;
};

#ifdef __cplusplus
}
#endif

#endif /* HANDLE__DECLARED */

/* ---- The core, inline: a slot's life --------------------------------------------------------- */

#if !defined(HANDLE__INLINED) && (!defined(HANDLE_NO_INLINE) || defined(HANDLE_IMPLEMENTATION))
#define HANDLE__INLINED

#if defined(__GNUC__)
#define HANDLE__LIKELY(x) __builtin_expect(!!(x), 1)
#define HANDLE__UNLIKELY(x) __builtin_expect(!!(x), 0)
#define HANDLE__ASSUME(x) ((x) ? (void)0 : __builtin_unreachable())
#define HANDLE__SIZE_AT(at) /* if its greatest and least possible sizes agree */                 \
    (__builtin_object_size(at, 0) == __builtin_object_size(at, 2) ? __builtin_object_size(at, 0) \
                                                                  : 0)
#define HANDLE__PREFETCH(pointer) __builtin_prefetch(pointer, 1)
#else
#define HANDLE__LIKELY(x) (x)
#define HANDLE__UNLIKELY(x) (x)
#define HANDLE__ASSUME(x) ((void)0)
#define HANDLE__SIZE_AT(at) 0
#define HANDLE__PREFETCH(pointer) ((void)(pointer))
#endif

#ifdef __cplusplus
extern "C" {
#endif

HANDLE__INLINE HandleId handle_id(uint64_t bits)
{
    HandleId id = {bits};
    return id;
}

static inline uint32_t handle__index(const HandleTable *table, uint64_t key)
{
    return (uint32_t)key & table->index_mask;
}

static inline uint32_t handle__generation(const HandleTable *table, uint64_t key)
{
    return (uint32_t)(key >> table->index_bits) & table->last_generation;
}

static inline uint64_t handle__make_key(const HandleTable *table, uint32_t index,
                                        uint32_t generation)
{
    return table->tag_in_key | (uint64_t)generation << table->index_bits | index;
}

static inline bool handle__is_last(const HandleTable *table, uint32_t generation)
{
    return generation == table->last_generation && !table->wrap;
}

/* The number of the highest bit that is set; 0 for 0. */
static inline uint32_t handle__top_bit(uint32_t bits)
{
#if defined(__GNUC__)
    return 31 ^ (uint32_t)__builtin_clz(bits | 1);
#else
    uint32_t top = 0;
    for (uint32_t step = 16; step; step /= 2) top += (bits >> top >> step) ? step : 0;
    return top;
#endif
}

/* Only a stable table has scattered slots, and a minimal build has none. See "Stable slots". */
#if defined(HANDLE_MINIMAL) && defined(HANDLE_IMPLEMENTATION)
#define HANDLE__IS_SCATTERED(table, index) false
#else
#define HANDLE__IS_SCATTERED(table, index) HANDLE__UNLIKELY((index) < (table)->scattered)
#endif

/* offset is index * stride, which some callers can work out faster. */
static inline char *handle__item_at(const HandleTable *table, uint32_t index, size_t offset)
{
    if (!HANDLE__IS_SCATTERED(table, index)) return table->items + offset;
    return (char *)(table->stable.item_bases[handle__top_bit(index)] + offset);
}

static inline char *handle__item(const HandleTable *table, uint32_t index)
{
    return handle__item_at(table, index, (size_t)index * table->stride);
}

static inline uint64_t *handle__key_of(char *item)
{
    return (uint64_t *)(void *)item - 1;
}

static inline uint64_t *handle__key(const HandleTable *table, uint32_t index)
{
    return handle__key_of(handle__item(table, index));
}

/* Makes a slot live in its next generation. `spent` is always the last one that a slot issued. */
static inline HandleId handle__issue(HandleTable *table, uint32_t index)
{
    uint64_t *key = handle__key(table, index);
    uint32_t spent = handle__generation(table, *key);
    uint32_t generation = spent == table->last_generation ? 1 : spent + 1; /* 1 needs wrap */
    if (handle__is_last(table, generation)) table->on_last_generation++;
    *key = handle__make_key(table, index, generation);
    return handle_id(*key);
}

/* Makes a slot dead, with a link to the next free one. For no link, pass its own index as next.
   That would look live, so index ^ 1 is stored instead, and is never followed. */
static inline void handle__set_dead(HandleTable *table, uint32_t index, uint32_t next,
                                    uint32_t spent)
{
    *handle__key(table, index) = handle__make_key(table, next == index ? index ^ 1 : next, spent);
}

/* Takes the first free slot, which must exist, and copies item into it. */
static inline HandleId handle__plain_add(HandleTable *table, const void *item)
{
    uint32_t index = table->next_free;
    char *place = handle__item(table, index);
    bool more_are_free = ++table->count < table->open;
    table->next_free =
        more_are_free ? handle__index(table, *handle__key_of(place)) : table->index_mask;
    if (item) memmove(place, item, table->item_size);
    else memset(place, 0, table->item_size);
    return handle__issue(table, index);
}

/* One comparison covers the generation, the tag, the bits above them, and whether the slot lives. */
static inline void *handle__plain_get(const HandleTable *table, HandleId id)
{
    uint32_t index = handle__index(table, id.bits);
    if (index >= table->used) return NULL;
    char *item = handle__item(table, index);
    return *handle__key_of(item) == id.bits ? item : NULL;
}

/* Puts a live slot first in the free list. If it has no generation left, it retires instead, and
   that is what keeps the promise. */
static inline void handle__plain_remove(HandleTable *table, uint32_t index)
{
    uint32_t spent = handle__generation(table, *handle__key(table, index)), next = index;
    table->count--;
    if (handle__is_last(table, spent)) {
        table->open--;
        table->on_last_generation--;
        table->retired++;
    } else {
        next = table->next_free;
        table->next_free = index;
    }
    handle__set_dead(table, index, next, spent);
}

HANDLE__INLINE bool handle_table_valid(const HandleTable *table, HandleId id)
{
    return handle_table_get(table, id) != NULL;
}

HANDLE__INLINE size_t handle_table_count(const HandleTable *table)
{
    return table->count;
}

HANDLE__INLINE size_t handle_table_index(const HandleTable *table, HandleId id)
{
    return handle_table_valid(table, id) ? handle__index(table, id.bits) : HANDLE_NO_INDEX;
}

HANDLE__INLINE HandleTableIter handle_table_iter(const HandleTable *table)
{
    HandleTableIter iter = {{0}, table, table->worn_out};
    return iter;
}

HANDLE__INLINE void *handle_table_next(HandleTableIter *iter)
{
    const HandleTable *table = iter->table;
    char *items = table->items;
    size_t stride = table->stride;
    uint32_t mask = table->index_mask, scattered = table->scattered;
    while (HANDLE__LIKELY(iter->next < table->used)) {
        uint32_t index = iter->next++;
        char *item = HANDLE__LIKELY(index >= scattered) ? items + index * stride
                                                        : handle__item(table, index);
        HANDLE__ASSUME(item != NULL);
        iter->id.bits = *handle__key_of(item);
        if (((uint32_t)iter->id.bits & mask) == index) return item;
    }
    iter->id.bits = 0;
    return NULL;
}

/* ---- The core, inline: short cuts ------------------------------------------------------------ */

/* Each does what the plain add, get or remove above does, in the common case and in the caller's
   own code. It leaves the rest to those: growth, a last generation, a bad id, any layer. */

#if defined(__GNUC__) && __GNUC__ >= 8
#define HANDLE__UNROLL _Pragma("GCC unroll 8")
#else
#define HANDLE__UNROLL
#endif
/* An add is small only once the item's size is known, and Clang looks before that. GCC needs no
   push, and with one it can refuse a call through a pointer. */
#if defined(__clang__) && !defined(HANDLE_NO_INLINE)
#define HANDLE__HOT __attribute__((always_inline))
#else
#define HANDLE__HOT
#endif
#define HANDLE__SMALL 64u
/* A short cut is copied into each caller, which a minimal build for size does not want. */
#if defined(HANDLE_MINIMAL) && defined(__OPTIMIZE_SIZE__)
#define HANDLE__SHORT_CUTS false
#else
#define HANDLE__SHORT_CUTS true
#endif

/* Where the short cuts go when they cannot finish. */
HANDLE_API HandleId handle__add(HandleTable *table, const void *item, size_t known_size,
                                const char *file, int line);
HANDLE_API bool handle__remove(HandleTable *table, HandleId id, const char *file, int line);
HANDLE_API void handle__refuse_item(const Handle__Owner *owner, const char *action, size_t size,
                                    size_t align, size_t item_size);
HANDLE_API HandleId handle__check_and_add(HandleTable *table, const void *item, size_t size,
                                          size_t align, size_t id_size, const char *file, int line);

HANDLE__INLINE void *handle_table_get(const HandleTable *table, HandleId id)
{
    /* Fields that are read before the branch can stay in registers through the caller's loop. */
    char *item = table->items;
    size_t stride = table->stride, index = handle__index(table, id.bits);
    if (HANDLE__SHORT_CUTS && HANDLE__LIKELY(index < table->direct)) {
        item += index * stride;
        HANDLE__ASSUME(item != NULL); /* spares the caller's own test */
        if (HANDLE__LIKELY(*handle__key_of(item) == id.bits)) return item;
    }
    return handle__plain_get(table, id);
}

/* size, if a few words make up that many bytes; otherwise 0. */
static inline size_t handle__if_small(size_t size)
{
    return size % 4 == 0 && size <= (size % 8 ? 32 : HANDLE__SMALL) ? size : 0;
}

/* Copies an item, or zeroes for NULL. `known` is its size, if that is small and the compiler can
   see it; otherwise 0. Such an item is copied by words. That needs no call, and no wide load that
   would have to wait for the narrow stores which have just built the item. */
static inline void *handle__copy(void *to, const void *item, size_t size, size_t known)
{
    size_t word = known % 8 ? 4 : 8;
    if (!item) return memset(to, 0, known ? known : size);
    if (!known) return memmove(to, item, size);
    HANDLE__UNROLL
    for (size_t at = 0; at < known; at += word)
        memmove((char *)to + at, (const char *)item + at, word);
    return to;
}

/* False if the add needs more than this. For known, see handle__copy. */
HANDLE__HOT static inline bool handle__quick_add(HandleTable *table, const void *item, size_t known,
                                                 HandleId *id)
{
    /* In a run of adds, the processor must load each link before it can find the next slot. A
       stride that is known at compile time shortens that chain. */
    size_t index = table->next_free;
    bool tight = known && HANDLE__LIKELY(known == table->tight_size);
    bool sized = tight || !known || known == table->item_size;
    if (!HANDLE__SHORT_CUTS || HANDLE__UNLIKELY(index >= table->quick || !sized)) return false;
    size_t offset = tight ? index * (8 + (known + 7) / 8 * 8) : index * table->stride;
    char *place = handle__item_at(table, (uint32_t)index, offset);
    uint64_t dead = *handle__key_of(place), mask = table->index_mask;
    if (HANDLE__UNLIKELY(dead >= table->add_below)) return false;

    table->next_free = (uint32_t)(dead & mask);
    table->count++;
    id->bits = (dead | mask) + 1 + index; /* fill the index bits: 1 more steps the generation */
    *handle__key_of(place) = id->bits;
    handle__copy(place, item, table->item_size, known);
    return true;
}

/* What a call out of line gets is a copy, so that the caller's variable can stay in registers. */
static inline const void *handle__spill(char *copy, const void *item, size_t known)
{
    return known && HANDLE__SHORT_CUTS ? handle__copy(copy, item, known, known) : item;
}

HANDLE__HOT HANDLE__INLINE HandleId handle_table_add_at(HandleTable *table, const void *item,
                                                        const char *file, int line)
{
    HandleId id;
    size_t known = item ? handle__if_small(HANDLE__SIZE_AT(item)) : 0;
    if (handle__quick_add(table, item, known, &id)) return id;
    char copy[HANDLE__SMALL];
    return handle__add(table, handle__spill(copy, item, known), known, file, line);
}

HANDLE__INLINE bool handle__remove_sized(HandleTable *table, HandleId id, size_t size,
                                         const char *file, int line)
{
    if (!HANDLE__SHORT_CUTS) return handle__remove(table, id, file, line);
    uint32_t index = handle__index(table, id.bits);
    if (HANDLE__LIKELY(index < table->quick && id.bits < table->remove_below)) {
        char *item = handle__item(table, index);
        if (HANDLE__LIKELY(*handle__key_of(item) == id.bits)) {
            /* The next add will write as far as the item's end, which may be in another line. */
            HANDLE__PREFETCH((void *)((uintptr_t)item + size - 1));
            uint64_t dead = id.bits - index + table->next_free; /* the link in place of the index */
            table->next_free = index;
            table->count--;
            *handle__key_of(item) = dead;
            return true;
        }
    }
    return handle__remove(table, id, file, line);
}

HANDLE__INLINE bool handle_table_remove_at(HandleTable *table, HandleId id, const char *file,
                                           int line)
{
    return handle__remove_sized(table, id, table->item_size, file, line);
}

/* Every slot is aligned to 8, so for most types only the size is left to compare at run time. */
HANDLE__HOT HANDLE__INLINE HandleId handle__add_typed(HandleTable *table, const void *item,
                                                      size_t size, size_t align, size_t id_size,
                                                      const char *file, int line)
{
    HandleId id;
    size_t known = handle__if_small(size);
    bool sized = known || size == table->item_size; /* the quick add compares a known size */
    bool aligned = align <= 8 || align <= table->item_align;
    bool fits =
        id_size >= 8 || table->index_bits + table->generation_bits + table->tag_bits <= id_size * 8;
    if (HANDLE__LIKELY(sized && aligned && fits) && handle__quick_add(table, item, known, &id))
        return id;
    char copy[HANDLE__SMALL];
    return handle__check_and_add(table, handle__spill(copy, item, known), size, align, id_size,
                                 file, line);
}

/* Any call in a loop of lookups slows it, even one that is never made. So this checks only types
   that the default alignment cannot suit, and leaves the rest to add. */
HANDLE__INLINE void *handle__get_typed(const HandleTable *table, HandleId id, size_t align)
{
    void *item = handle_table_get(table, id);
    if (align > 16 && HANDLE__UNLIKELY(item && align > table->item_align)) {
        handle__refuse_item(&table->owner, "get", table->item_size, align, table->item_size);
        return NULL;
    }
    return item;
}

/* The calls without a site. The parentheses keep HANDLE_DEBUG's macros off their names. */

HANDLE__HOT HANDLE__INLINE HandleId(handle_table_add)(HandleTable *table, const void *item)
{
    return handle_table_add_at(table, item, NULL, 0);
}

HANDLE__INLINE bool(handle_table_remove)(HandleTable *table, HandleId id)
{
    return handle_table_remove_at(table, id, NULL, 0);
}

HANDLE__INLINE void(handle_table_clear)(HandleTable *table)
{
    handle_table_clear_at(table, NULL, 0);
}

/* ---- The layers, inline ---------------------------------------------------------------------- */

#ifndef HANDLE_MINIMAL

HANDLE_API void handle__refuse_join(const HandleMap *first);
HANDLE_API bool handle__check_join(const HandleMap *map, uint32_t removals, size_t rows_left);

static inline uint32_t *handle__rows(const HandleTable *table)
{
    return (uint32_t *)(void *)table->arrays.at[HANDLE__ROWS];
}

static inline HandleId *handle__ids(const HandleTable *table)
{
    return (HandleId *)(void *)table->arrays.at[HANDLE__IDS];
}

static inline char *handle__cell(const HandleTable *table, uint32_t row, uint32_t column)
{
    uint32_t array = HANDLE__COLUMNS + column;
    return table->arrays.at[array] + (size_t)row * table->arrays.sizes[array];
}

HANDLE__INLINE void *handle_table_column(const HandleTable *table, int column)
{
    if (column < 0 || column >= HANDLE_MAX_COLUMNS) return NULL;
    return table->arrays.sizes[HANDLE__COLUMNS + column]
               ? table->arrays.at[HANDLE__COLUMNS + column]
               : NULL;
}

HANDLE__INLINE void *handle_table_cell(const HandleTable *table, HandleId id, int column)
{
    if (!handle_table_column(table, column) || !handle_table_valid(table, id)) return NULL;
    return handle__cell(table, handle__rows(table)[handle__index(table, id.bits)],
                        (uint32_t)column);
}

HANDLE__INLINE HandleId handle_table_id_at(const HandleTable *table, size_t row)
{
    return table->arrays.columns && row < table->count ? handle__ids(table)[row] : handle_id(0);
}

/* The row of whichever id lives in this one's slot, or NONE. */
static inline uint32_t handle__map_row(const HandleMap *map, HandleId id)
{
    uint32_t index = (uint32_t)id.bits & map->index_mask;
    return index < map->slot_count ? map->rows[index] : HANDLE__NONE;
}

static inline char *handle__map_item(const HandleMap *map, size_t row)
{
    return map->items + row * map->item_size;
}

HANDLE__INLINE void *handle_map_get(const HandleMap *map, HandleId id)
{
    uint32_t row = handle__map_row(map, id);
    if (row == HANDLE__NONE || map->ids[row].bits != id.bits) return NULL;
    return handle__map_item(map, row);
}

HANDLE__INLINE void *handle_map_items(const HandleMap *map)
{
    return map->items;
}

HANDLE__INLINE HandleId handle_map_id_at(const HandleMap *map, size_t row)
{
    return row < map->count ? map->ids[row] : handle_id(0);
}

HANDLE__INLINE size_t handle_map_count(const HandleMap *map)
{
    return map->count;
}

/* While this stays the same, so do the map's rows. */
static inline uint64_t handle__map_state(const HandleMap *map)
{
    return (uint64_t)map->removals << 32 | map->count;
}

HANDLE__INLINE HandleJoinIter handle_join_iter(HandleMap *const *maps, size_t count)
{
    HandleJoinIter iter = {{0}, {NULL}, {NULL}, NULL, count, 0, 0, false};
    bool joinable = count >= 1 && count <= HANDLE_MAX_JOIN;
    for (size_t i = 0; joinable && i < count; i++) {
        iter.maps[i] = maps[i];
        if (i == 0 || maps[i]->count < iter.smallest->count) iter.smallest = maps[i];
        joinable = maps[i]->table == maps[0]->table;
    }
    if (joinable) iter.row = iter.smallest->count, iter.state = handle__map_state(iter.smallest);
    else handle__refuse_join(count ? maps[0] : NULL);
    return iter;
}

/* Backwards, so that a removal fills its gap with a row that was visited. That is harmless only if
   the gap was visited too. Maps hold only live ids, so one's id needs no comparing with another's. */
HANDLE__INLINE bool handle_join_next(HandleJoinIter *iter)
{
    if (iter->row == 0) return false;
    if (HANDLE__UNLIKELY(iter->state != handle__map_state(iter->smallest))) {
        if (!iter->logged)
            iter->logged =
                !handle__check_join(iter->smallest, (uint32_t)(iter->state >> 32), iter->row);
        iter->state = handle__map_state(iter->smallest);
        if (iter->row > iter->smallest->count) iter->row = iter->smallest->count;
    }
    while (iter->row > 0) {
        size_t i = 0, row = --iter->row;
        iter->id = iter->smallest->ids[row];
        HANDLE__UNROLL
        for (; i < iter->count; i++) {
            const HandleMap *map = iter->maps[i];
            size_t found = row;
            if (map != iter->smallest) {
                found = handle__map_row(map, iter->id);
                if (HANDLE__UNLIKELY(found == HANDLE__NONE)) break;
            }
            iter->items[i] = handle__map_item(map, found);
        }
        if (i == iter->count) return true;
    }
    return false;
}

/* A map with no table has no items, and is left to the untyped call. */
HANDLE__INLINE bool handle__map_holds(const HandleMap *map, size_t size, size_t align)
{
    if (HANDLE__UNLIKELY((size != map->item_size || (align > 64 && align > map->packed.align)) &&
                         map->table)) {
        handle__refuse_item(&map->owner, "use an item", size, align, map->item_size);
        return false;
    }
    return true;
}

HANDLE__INLINE bool(handle_table_remove_later)(HandleTable *table, HandleId id)
{
    return handle_table_remove_later_at(table, id, NULL, 0);
}

HANDLE__INLINE HandleId(handle_table_reissue)(HandleTable *table, HandleId id)
{
    return handle_table_reissue_at(table, id, NULL, 0);
}

#ifndef HANDLE_NO_SAVE
HANDLE__INLINE bool(handle_table_load)(HandleTable *table, const void *in, size_t size)
{
    return handle_table_load_at(table, in, size, NULL, 0);
}
#endif

HANDLE__INLINE bool(handle_table_hold)(HandleTable *table, HandleId id, HandleHolder holder)
{
    return handle_table_hold_at(table, id, holder, NULL, 0);
}

HANDLE__INLINE void *(handle_map_add)(HandleMap *map, HandleId id, const void *item)
{
    return handle_map_add_at(map, id, item, NULL, 0);
}

#endif /* the layers, inline */

#ifdef __cplusplus
}
#endif

#endif /* HANDLE__INLINED */

#if defined(HANDLE_DEBUG) && !defined(handle_table_add)
#undef HANDLE__HERE
#define HANDLE__HERE __FILE__, __LINE__
#define handle_table_add(...) handle_table_add_at(__VA_ARGS__, __FILE__, __LINE__)
#define handle_table_remove(...) handle_table_remove_at(__VA_ARGS__, __FILE__, __LINE__)
#define handle_table_remove_later(...) handle_table_remove_later_at(__VA_ARGS__, __FILE__, __LINE__)
#define handle_table_reissue(...) handle_table_reissue_at(__VA_ARGS__, __FILE__, __LINE__)
#define handle_table_clear(...) handle_table_clear_at(__VA_ARGS__, __FILE__, __LINE__)
#define handle_table_load(...) handle_table_load_at(__VA_ARGS__, __FILE__, __LINE__)
#define handle_table_hold(...) handle_table_hold_at(__VA_ARGS__, __FILE__, __LINE__)
#define handle_map_add(...) handle_map_add_at(__VA_ARGS__, __FILE__, __LINE__)
#endif

#if defined(HANDLE_IMPLEMENTATION) && !defined(HANDLE__IMPLEMENTED)
#define HANDLE__IMPLEMENTED

/*  The core comes first, in the order of a table's life. It calls the layers at eight points, all
    named handle__layered_*. Each does the core's plain work, with the layers' own around it. So
    read handle__layered_X as handle__plain_X, except that an add calls handle__find_free_slot
    first. The stand-ins at the end of the core, for a minimal build, are just that. */

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(__GNUC__) && !defined(_WIN32)
#define HANDLE__FORMAT(format_at, first) __attribute__((format(printf, format_at, first)))
#else
#define HANDLE__FORMAT(format_at, first)
#endif

#define HANDLE__MAX_SLOTS 0x80000000u
#define HANDLE__MAX_SIZE 0x40000000u /* of an item, a cell or an alignment */
#define HANDLE__ARRAY_ALIGN 64u      /* a cache line, and the widest vector */

/* For %llu and %llx, which every C library prints alike. */
#define HANDLE__NUMBER(value) ((unsigned long long)(value))

/* The place in the user's code that made a call. file is NULL if that is unknown. */
typedef struct Handle__Site {
    const char *file;
    int line;
} Handle__Site;

static inline Handle__Site handle__nowhere(void)
{
    Handle__Site site = {NULL, 0};
    return site;
}

static bool handle__layered_init(HandleTable *table, const HandleTableDesc *desc);
static uint64_t handle__layered_size(const HandleTable *table, uint32_t capacity);
static bool handle__layered_grow(HandleTable *table, uint32_t capacity, Handle__Site site);
static HandleId handle__layered_add(HandleTable *table, const void *item, Handle__Site site);
static void handle__layered_remove(HandleTable *table, HandleId id, Handle__Site site);
static void handle__layered_refuse(const HandleTable *table, HandleId id, Handle__Site site);
static void handle__layered_clear(HandleTable *table, Handle__Site site);
static bool handle__layered_destroy(HandleTable *table);

/* What the core stands on. The log returns false, so that a refusal is one statement. */
HANDLE__FORMAT(3, 4)
static bool handle__log(const Handle__Owner *owner, Handle__Site site, const char *format, ...);
static void handle__set_name(Handle__Owner *owner, const char *kind, const char *name);
static Handle__Block handle__allocate(const Handle__Owner *owner, uint64_t size, size_t align);
static void handle__free(const Handle__Owner *owner, const Handle__Block *block);

static uint64_t handle__round_up(uint64_t size, uint64_t align)
{
    return (size + align - 1) & ~(align - 1);
}

static size_t handle__max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static uint32_t handle__at_most(uint64_t value, uint32_t limit)
{
    return value < limit ? (uint32_t)value : limit;
}

static uint32_t handle__doubled(uint32_t capacity, uint32_t limit)
{
    return handle__at_most(capacity < 8 ? 16 : (uint64_t)capacity * 2, limit);
}

/* ---- The core: setting up -------------------------------------------------------------------- */

/* This and the next three return what is wrong with the desc, or NULL. */
static const char *handle__read_id_layout(HandleTable *table, const HandleTableDesc *desc)
{
    unsigned index = desc->index_bits ? desc->index_bits : 25;
    unsigned tag = desc->tag_bits || desc->index_bits ? desc->tag_bits : 4;
    unsigned generation = desc->generation_bits;
    if (index > 32) return "index_bits is above 32";
    if (tag > 32) return "tag_bits is above 32";
    if ((uint64_t)desc->tag >> tag)
        return tag ? "tag does not fit tag_bits" : "tag needs tag_bits, with index_bits";
    if (generation == 0 && index + tag > 45)
        return "generation_bits is needed: the default would be under 8";
    if (generation == 0) generation = 53 - index - tag;
    if (generation > 64 - index - tag)
        return "index_bits, generation_bits and tag_bits are above 64 in all";
    if (desc->wrap && generation < 2) return "wrap needs generation_bits of 2 or more";

    table->index_bits = index;
    table->generation_bits = generation;
    table->tag_bits = tag;
    table->tag = desc->tag;
    table->tag_in_key = (uint64_t)desc->tag << generation << index;
    table->wrap = desc->wrap;
    table->index_mask = table->next_free = (uint32_t)(((uint64_t)1 << index) - 1);
    table->last_generation = (uint32_t)(((uint64_t)1 << generation) - 1);

    /* A short cut must neither end nor issue a last generation, since those are counted. */
    table->remove_below = handle__make_key(table, 0, table->last_generation);
    table->add_below = handle__make_key(table, 0, table->last_generation - 1);
    return NULL;
}

/* A column or a map has a size and an alignment too. */
static const char *handle__check_shape(size_t size, size_t align)
{
    if (size > HANDLE__MAX_SIZE) return "item_size is above 1 GiB";
    if (align > HANDLE__MAX_SIZE || (align & (align - 1)))
        return "item_align is no power of two up to 1 GiB";
    return NULL;
}

static const char *handle__read_sizes(HandleTable *table, const HandleTableDesc *desc)
{
    /* A type's alignment divides its size. The key takes the 8 bytes before the item. */
    uint32_t size = (uint32_t)desc->item_size, align = (uint32_t)desc->item_align;
    if (align == 0) align = size > 0 && size % 16 == 0 ? 16 : 8;
    table->item_size = size;
    table->item_align = align;
    table->item_offset = (uint32_t)handle__max(align, sizeof(uint64_t));
    table->stride = (uint32_t)handle__round_up(table->item_offset + size, table->item_offset);
    table->tight_size = align <= sizeof(uint64_t) ? size : 0;
    table->block.align = handle__max(align, HANDLE__ARRAY_ALIGN);

    uint32_t most = handle__at_most((uint64_t)table->index_mask + 1, HANDLE__MAX_SLOTS);
    if (desc->capacity > most) return "capacity is more than index_bits can number";
    if (desc->max_capacity > most) return "max_capacity is more than index_bits can number";
    table->max_capacity = desc->max_capacity ? (uint32_t)desc->max_capacity : most;
    if (desc->capacity > table->max_capacity) return "capacity is above max_capacity";
    return handle__check_shape(desc->item_size, desc->item_align);
}

/* Makes the buffer the table's block, and max_capacity the number of slots that it is to hold. */
static const char *handle__use_buffer(HandleTable *table, const HandleTableDesc *desc)
{
    if (!desc->buffer) return "buffer is NULL, but has a size";
    if (desc->capacity && desc->max_capacity > desc->capacity)
        return "max_capacity is above capacity, but a buffer cannot grow";
    size_t padding = (0 - (uintptr_t)desc->buffer) & (table->block.align - 1);
    uint32_t limit = desc->capacity ? (uint32_t)desc->capacity : table->max_capacity, capacity = 0;

    /* Search, bit by bit, for the most slots that fit. */
    for (uint32_t step = HANDLE__MAX_SLOTS; step; step /= 2)
        if (capacity + step <= limit &&
            padding + handle__layered_size(table, capacity + step) <= desc->buffer_size)
            capacity += step;
    if (capacity < (desc->capacity || desc->max_capacity ? limit : 1))
        return "buffer_size is too small: see handle_table_buffer_size";

    table->block.base = (char *)desc->buffer + padding;
    table->block.size = desc->buffer_size;
    table->max_capacity = capacity;
    return NULL;
}

static bool handle__refuse_desc(const Handle__Owner *owner, const char *fault)
{
    handle__log(owner, handle__nowhere(), "desc.%s", fault);
    return false;
}

HANDLE_API bool handle_table_init(HandleTable *table, const HandleTableDesc *desc)
{
    HandleTableDesc zero;
    if (!desc) desc = (const HandleTableDesc *)memset(&zero, 0, sizeof zero);
    memset(table, 0, sizeof *table);
    handle__set_name(&table->owner, "table", desc->name);
    table->owner.alloc = desc->alloc, table->owner.alloc_user = desc->alloc_user;
    table->owner.log = desc->log, table->owner.log_user = desc->log_user;
    table->in_buffer = desc->buffer || desc->buffer_size;

    const char *fault = handle__read_id_layout(table, desc);
    if (!fault) fault = handle__read_sizes(table, desc);
    if (!fault && handle__layered_init(table, desc)) {
        uint32_t capacity = (uint32_t)desc->capacity;
        if (table->in_buffer)
            fault = handle__use_buffer(table, desc), capacity = table->max_capacity;
        if (!fault && (capacity == 0 || handle__layered_grow(table, capacity, handle__nowhere())))
            return true;
    }
    if (fault) handle__refuse_desc(&table->owner, fault);
    memset(table, 0, sizeof *table);
    return false;
}

/* Asks an empty table of that kind, which needs no memory and so no destroy. */
HANDLE_API size_t handle_table_buffer_size(const HandleTableDesc *desc)
{
    if (!desc) return 0;
    HandleTable table;
    HandleTableDesc empty = *desc;
    empty.buffer = NULL, empty.buffer_size = empty.capacity = 0, empty.stable = false;
    if (!handle_table_init(&table, &empty)) return 0;
    if (desc->capacity > table.max_capacity)
        return handle__refuse_desc(&table.owner, "capacity is above max_capacity");
    uint32_t capacity = (uint32_t)(desc->capacity ? desc->capacity : desc->max_capacity);
    uint64_t size = handle__layered_size(&table, capacity) + table.block.align - 1;
    return capacity > 0 && size <= PTRDIFF_MAX ? (size_t)size : 0;
}

/* ---- The core: adding ------------------------------------------------------------------------ */

static uint64_t handle__slots_size(const HandleTable *table, uint32_t capacity)
{
    return handle__round_up((uint64_t)capacity * table->stride, table->block.align);
}

/* Moves the slots to a larger block. It leaves the old one for the caller to free, who may still
   have to read an item in it. A table in a buffer comes here once, from init. */
static bool handle__plain_grow(HandleTable *table, uint32_t capacity)
{
    Handle__Block block = table->block;
    if (!table->in_buffer)
        block = handle__allocate(&table->owner, handle__layered_size(table, capacity), block.align);
    if (!block.base) return false;
    if (table->touched)
        memmove(block.base, table->block.base, (size_t)table->touched * table->stride);
    table->block = block;
    table->items = block.base + table->item_offset;
    table->capacity = capacity;
    return true;
}

static void handle__set_used(HandleTable *table, uint32_t used)
{
    table->used = used;
    table->quick = handle__at_most(used, table->index_mask);
    table->direct = table->items ? table->quick : 0;
}

/* The highest generation that a slot has issued, which the next one must follow. */
static uint32_t handle__spent(const HandleTable *table, uint32_t index)
{
    return index < table->touched ? handle__generation(table, *handle__key(table, index)) : 0;
}

/* Writes a slot afresh: dead, and in no list. A new one's padding is zeroed, so that equal tables
   have equal bytes. */
static inline void handle__blank(HandleTable *table, uint32_t index, uint32_t spent)
{
    if (index >= table->touched && table->stride - table->item_size != sizeof(uint64_t))
        memset(handle__item(table, index) - table->item_offset, 0, table->stride);
    handle__set_dead(table, index, index, spent);
}

/* Puts more slots to use until one is free. After a clear the next may be a retired one. worn_out
   counts those at the table's start, so that no later clear comes back to them. */
static inline bool handle__find_free_slot(HandleTable *table, Handle__Site site)
{
    while (table->count == table->open) {
        uint32_t next = table->used, spent = handle__spent(table, next);
        if (next == table->max_capacity) return false;
        if (next == table->capacity &&
            !handle__layered_grow(table, handle__doubled(next, table->max_capacity), site))
            return false;
        handle__blank(table, next, spent);
        handle__set_used(table, next + 1);
        if (table->used > table->touched) table->touched = table->used;
        if (!handle__is_last(table, spent)) {
            table->next_free = next;
            if (++table->open > table->peak) table->peak = table->open; /* all will be live */
        } else if (next == table->worn_out) {
            table->worn_out++;
        }
    }
    return true;
}

HANDLE_API HandleId handle__add(HandleTable *table, const void *item, size_t known_size,
                                const char *file, int line)
{
    Handle__Site site = {file, line};
    if (!table->stride) {
        handle__log(&table->owner, site, "cannot add: the table is not set up, or destroyed");
        return handle_id(0);
    }
    /* The caller's size is known in a typed call, and else only where the compiler can see it. */
    if (known_size && known_size < table->item_size) {
        handle__log(&table->owner, site, "cannot add: the item has %llu bytes, not %llu",
                    HANDLE__NUMBER(known_size), HANDLE__NUMBER(table->item_size));
        return handle_id(0);
    }

    /* If the table grows, its old block goes only after the copy, since item may lie in it. */
    Handle__Block old = table->block;
    HandleId id = handle__layered_add(table, item, site);
    if (old.base != table->block.base) handle__free(&table->owner, &old);
    return id;
}

/* For a typed call, with the size and alignment of its item's type, and the size of its id's. */
HANDLE_API HandleId handle__check_and_add(HandleTable *table, const void *item, size_t size,
                                          size_t align, size_t id_size, const char *file, int line)
{
    uint32_t bits = table->index_bits + table->generation_bits + table->tag_bits;
    if (size != table->item_size || (align > 8 && align > table->item_align))
        handle__refuse_item(&table->owner, "add", size, align, table->item_size);
    else if (bits > id_size * 8)
        handle__log(&table->owner, handle__nowhere(),
                    "cannot add: the id's type has %llu bits, but ids need %llu: "
                    "set desc.index_bits and generation_bits",
                    HANDLE__NUMBER(id_size) * 8, HANDLE__NUMBER(bits));
    else return handle__add(table, item, size, file, line);
    return handle_id(0);
}

/* ---- The core: removing ---------------------------------------------------------------------- */

/* Why an id is not live, given the highest generation that its slot has issued. */
static HandleStatus handle__diagnose(const HandleTable *table, HandleId id, uint32_t spent)
{
    uint64_t tag = id.bits >> table->index_bits >> table->generation_bits;
    uint64_t generation = (id.bits ^ table->tag_in_key) >> table->index_bits;
    if (handle__generation(table, id.bits) == 0 || tag >> table->tag_bits)
        return HANDLE_STATUS_NEVER_ISSUED;
    if (tag != table->tag) return HANDLE_STATUS_FOREIGN;
    bool issued = generation <= (table->wrap && spent > 0 ? table->last_generation : spent);
    return issued ? HANDLE_STATUS_STALE : HANDLE_STATUS_NEVER_ISSUED;
}

HANDLE_API bool handle__remove(HandleTable *table, HandleId id, const char *file, int line)
{
    Handle__Site site = {file, line};
    bool live = handle_table_valid(table, id);
    if (live) handle__layered_remove(table, id, site);
    else if (id.bits != 0) handle__layered_refuse(table, id, site);
    return live;
}

/* Forgets every id in O(1). A slot's key is put right when `used` next passes it. */
static void handle__plain_clear(HandleTable *table)
{
    handle__set_used(table, table->worn_out);
    table->next_free = table->index_mask;
    table->retired += table->on_last_generation;
    table->count = table->open = table->on_last_generation = 0;
}

HANDLE_API void handle_table_clear_at(HandleTable *table, const char *file, int line)
{
    Handle__Site site = {file, line};
    if (table->stride) handle__layered_clear(table, site);
}

HANDLE_API void handle_table_destroy(HandleTable *table)
{
    if (!handle__layered_destroy(table)) return;
    if (!table->in_buffer) handle__free(&table->owner, &table->block);
    memset(table, 0, sizeof *table);
}

HANDLE_API HandleTableStats handle_table_stats(const HandleTable *table)
{
    size_t bytes = table->block.size + table->stable.bytes + table->debug.hold_bytes +
                   table->debug.files.grown.size;
    HandleTableStats stats = {table->count, table->peak,    table->capacity,
                              bytes,        table->retired, table->removal.pending};
    return stats;
}

/* ---- The core: names and messages ------------------------------------------------------------ */

/* Copies as many whole UTF-8 characters as fit, with control ones replaced. Returns the length. */
static size_t handle__copy_text(char *to, size_t size, const char *text)
{
    size_t length = 0;
    for (; text[length] && length < size - 1; length++) {
        unsigned char unit = (unsigned char)text[length];
        to[length] = (char)(unit < 0x20 || unit == 0x7F ? '?' : unit);
    }
    while (length > 0 && (text[length] & 0xC0) == 0x80) length--;
    to[length] = 0;
    return length;
}

/* An object with no name is called by its kind. */
static void handle__set_name(Handle__Owner *owner, const char *kind, const char *name)
{
    handle__copy_text(owner->kind, sizeof owner->kind, kind);
    handle__copy_text(owner->name, sizeof owner->name, name && *name ? name : kind);
}

/* Logs one line, and returns false for the caller to pass on. A zeroed owner works too. */
static bool handle__log(const Handle__Owner *owner, Handle__Site site, const char *format, ...)
{
    char line[1024 + 16 + 80];
    size_t at = site.file ? handle__copy_text(line, 1024, site.file) : 0;
    if (site.file) at += (size_t)snprintf(line + at, 16, "(%d): ", site.line);
    if (*owner->kind)
        at += (size_t)snprintf(line + at, 80, "%s \"%s\": ", owner->kind, owner->name);
    va_list args;
    va_start(args, format);
    vsnprintf(line + at, sizeof line - at, format, args);
    va_end(args);
    at = handle__copy_text(line, 1024 - 1, line);
    if (!owner->log) memcpy(line + at, "\n", 2); /* fprintf can take 10 KiB of stack */
    if (!owner->log) fputs(line, stderr);
    else owner->log(owner->log_user, line);
    return false;
}

HANDLE_API void handle__refuse_item(const Handle__Owner *owner, const char *action, size_t size,
                                    size_t align, size_t item_size)
{
    if (size != item_size)
        handle__log(owner, handle__nowhere(),
                    "cannot %s: the item's type has %llu bytes, but desc.item_size is %llu", action,
                    HANDLE__NUMBER(size), HANDLE__NUMBER(item_size));
    else
        handle__log(owner, handle__nowhere(),
                    "cannot %s: the item's type is aligned to %llu bytes: set desc.item_align",
                    action, HANDLE__NUMBER(align));
}

/* ---- The core: memory ------------------------------------------------------------------------ */

/* base is NULL if that fails. Without a hook, malloc's own pointer is kept just before base. */
static Handle__Block handle__allocate(const Handle__Owner *owner, uint64_t size, size_t align)
{
    Handle__Block block = {NULL, (size_t)size, align};
    if (size > (uint64_t)PTRDIFF_MAX - align - sizeof(void *)) return block;
    if (owner->alloc) {
        block.base = (char *)owner->alloc(owner->alloc_user, NULL, 0, block.size, align);
        return block;
    }
    char *raw = (char *)malloc(block.size + align + sizeof raw);
    if (!raw) return block;
    block.base = raw + sizeof raw + ((0 - (uintptr_t)(raw + sizeof raw)) & (align - 1));
    memcpy(block.base - sizeof raw, (const void *)&raw, sizeof raw);
    return block;
}

static void handle__free(const Handle__Owner *owner, const Handle__Block *block)
{
    if (!block->base) return;
    if (owner->alloc) {
        owner->alloc(owner->alloc_user, block->base, block->size, 0, block->align);
        return;
    }
    void *raw;
    memcpy((void *)&raw, block->base - sizeof raw, sizeof raw);
    free(raw);
}

#ifdef HANDLE_MINIMAL

/* ---- The core: stand-ins for the layers ------------------------------------------------------ */

static bool handle__layered_init(HandleTable *table, const HandleTableDesc *desc)
{
    const char *field = NULL;
    if (desc->stable) field = "stable";
    if (desc->on_remove) field = "on_remove";
    if (desc->trace) field = "trace";
    for (int i = 0; i < HANDLE_MAX_COLUMNS; i++)
        if (desc->columns[i].size) field = "columns";
    if (field)
        handle__log(&table->owner, handle__nowhere(), "desc.%s is not in HANDLE_MINIMAL", field);
    return !field;
}

static uint64_t handle__layered_size(const HandleTable *table, uint32_t capacity)
{
    return handle__slots_size(table, capacity);
}

static bool handle__layered_grow(HandleTable *table, uint32_t capacity, Handle__Site site)
{
    (void)site;
    return handle__plain_grow(table, capacity);
}

static HandleId handle__layered_add(HandleTable *table, const void *item, Handle__Site site)
{
    return handle__find_free_slot(table, site) ? handle__plain_add(table, item) : handle_id(0);
}

static void handle__layered_remove(HandleTable *table, HandleId id, Handle__Site site)
{
    (void)site;
    handle__plain_remove(table, handle__index(table, id.bits));
}

static void handle__layered_refuse(const HandleTable *table, HandleId id, Handle__Site site)
{
    uint32_t index = handle__index(table, id.bits);
    HandleStatus status = handle__diagnose(table, id, handle__spent(table, index));
    handle__log(&table->owner, site, "cannot remove: id 0x%llx (slot %u, generation %u) %s",
                HANDLE__NUMBER(id.bits), (unsigned)index,
                (unsigned)handle__generation(table, id.bits),
                status == HANDLE_STATUS_STALE     ? "is stale"
                : status == HANDLE_STATUS_FOREIGN ? "is another table's"
                                                  : "was never issued");
}

static void handle__layered_clear(HandleTable *table, Handle__Site site)
{
    (void)site;
    handle__plain_clear(table);
}

/* Frees what the layers hold. False if one of them forbids the destroy. */
static bool handle__layered_destroy(HandleTable *table)
{
    (void)table;
    return true;
}

#else /* HANDLE_MINIMAL */

/*  The layers. Each section calls only the core, and the sections before it.

        pages from the system, arrays and notes, tracing, stable slots
        the debug layer, and explanations
        queues of ids to remove, the rows of maps, removing, maps
        the eight points at which the core calls all that
        checking, saves and snapshots, sizes of structs */

#ifndef HANDLE_ASSERT
#include <assert.h>
#define HANDLE_ASSERT(x) assert(x)
#endif

#ifdef HANDLE_NO_DEBUG
#define HANDLE__DEBUGGING(table) ((void)(table), false)
#else
#define HANDLE__DEBUGGING(table) ((table)->debug.on)
#endif

/* ---- Plumbing: pages from the system --------------------------------------------------------- */

/* arena.h, pool.h and handle.h have this same text, each under its own prefix.

   handle__page_size gives 0 if this build has no virtual memory. handle__pages acts on whole
   pages, and returns their address, or NULL if it failed. Never give it memory from malloc or a
   hook. That may be a mapped file, or carry Arm's memory tags, which are lost with the page. */
typedef enum {
    HANDLE__RESERVE,  /* takes addresses, with no memory behind them; at is NULL */
    HANDLE__MAP,      /* reserves and commits in one call; at is NULL */
    HANDLE__COMMIT,   /* makes reserved pages usable; they start as zeroes */
    HANDLE__DISCARD,  /* gives their memory back; they stay usable, as zeroes or as they were */
    HANDLE__DECOMMIT, /* gives their memory back; they are only reserved again */
    HANDLE__UNRESERVE /* gives back the whole of one RESERVE or MAP */
} Handle__PageAction;

/* A strict -std=c99 hides MAP_ANONYMOUS, but each kernel's value for it is fixed for good. */
#if !defined(HANDLE_NO_OS) && (defined(__unix__) || defined(__APPLE__)) && !defined(__EMSCRIPTEN__)
#include <sys/mman.h>
#include <unistd.h>
#if defined(MAP_ANONYMOUS)
#define HANDLE__ANONYMOUS MAP_ANONYMOUS
#elif defined(__linux__) && (defined(__mips__) || defined(__xtensa__))
#define HANDLE__ANONYMOUS 0x800
#elif defined(__linux__) && !defined(__alpha__) && !defined(__hppa__)
#define HANDLE__ANONYMOUS 0x20
#elif defined(__APPLE__) || defined(__FreeBSD__) || defined(__NetBSD__) || defined(__OpenBSD__)
#define HANDLE__ANONYMOUS 0x1000
#endif
#endif

#if !defined(HANDLE_NO_OS) && defined(_WIN32)
/* <windows.h> would take names that other code uses. These agree with it, if it comes later. */
#ifndef _WINDOWS_
#ifdef __cplusplus
extern "C" {
#endif
#ifdef _WIN64
typedef unsigned long long Handle__WinSize;
#else
typedef unsigned long Handle__WinSize;
#endif
__declspec(dllimport) void *__stdcall VirtualAlloc(void *, Handle__WinSize, unsigned long,
                                                   unsigned long);
__declspec(dllimport) int __stdcall VirtualFree(void *, Handle__WinSize, unsigned long);
__declspec(dllimport) int __stdcall VirtualUnlock(void *, Handle__WinSize);
#ifdef __cplusplus
}
#endif
#endif

static inline size_t handle__page_size(void)
{
    return 4096;
}

static void *handle__pages(Handle__PageAction action, void *at, size_t size)
{
    const unsigned long commit = 0x1000, reserve = 0x2000, decommit = 0x4000, release = 0x8000;
    const unsigned long reset = 0x80000, no_access = 1, read_write = 4;
    if (action == HANDLE__RESERVE) return VirtualAlloc(NULL, size, reserve, no_access);
    if (action == HANDLE__MAP) return VirtualAlloc(NULL, size, reserve | commit, read_write);
    if (action == HANDLE__COMMIT) return VirtualAlloc(at, size, commit, read_write);
    if (action == HANDLE__DECOMMIT) return VirtualFree(at, size, decommit) ? at : NULL;
    if (action == HANDLE__UNRESERVE) return VirtualFree(at, 0, release) ? at : NULL;
    if (!VirtualAlloc(at, size, reset, read_write)) return NULL;
    VirtualUnlock(at, size); /* pages that are not locked leave the working set */
    return at;
}
#elif defined(HANDLE__ANONYMOUS)
/* LeakSanitizer looks for pointers in malloc's blocks, but in mapped pages only when told to. GCC
   does not say whether it is in use, so its calls are weak symbols, which are NULL without it. */
#if defined(__GNUC__) && defined(__ELF__) && !defined(__TINYC__)
#define HANDLE__WEAK(symbol) __asm__(symbol) __attribute__((weak))
void handle__lsan_register(const void *, size_t) HANDLE__WEAK("__lsan_register_root_region");
void handle__lsan_unregister(const void *, size_t) HANDLE__WEAK("__lsan_unregister_root_region");
#define HANDLE__LSAN(verb, at, size) (handle__lsan_##verb ? handle__lsan_##verb(at, size) : (void)0)
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(leak_sanitizer)
#include <sanitizer/lsan_interface.h>
#define HANDLE__LSAN(verb, at, size) __lsan_##verb##_root_region(at, size)
#endif
#endif
#ifndef HANDLE__LSAN
#define HANDLE__LSAN(verb, at, size) ((void)0)
#endif

#if defined(__linux__) && !defined(MADV_DONTNEED) && !defined(__cplusplus)
int madvise(void *, size_t, int); /* hidden by a strict -std=c99 too */
#endif

static inline size_t handle__page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void *handle__pages(Handle__PageAction action, void *at, size_t size)
{
    bool usable = action != HANDLE__RESERVE && action != HANDLE__DECOMMIT;
    int access = usable ? PROT_READ | PROT_WRITE : PROT_NONE;
    if (action == HANDLE__COMMIT) return mprotect(at, size, access) ? NULL : at;
    if (action == HANDLE__UNRESERVE) {
        HANDLE__LSAN(unregister, at, size);
        return munmap(at, size) ? NULL : at;
    }
#if defined(__linux__) && !defined(__alpha__)
    if (action == HANDLE__DISCARD) return madvise(at, size, 4 /* MADV_DONTNEED */) ? NULL : at;
#endif
    /* Mapping fresh pages over old ones is the one way to give them back that every Unix counts at
       once. After MADV_FREE, Apple's systems still charge them to the program's footprint. */
    int flags = MAP_PRIVATE | HANDLE__ANONYMOUS | (at ? MAP_FIXED : 0);
    void *start = mmap(at, size, access, flags, -1, 0);
    if (start == MAP_FAILED) return NULL;
    if (!at) HANDLE__LSAN(register, start, size);
    return start;
}
#else
static inline size_t handle__page_size(void)
{
    return 0;
}

static void *handle__pages(Handle__PageAction action, void *at, size_t size)
{
    (void)action, (void)at, (void)size;
    return NULL;
}
#endif
/* The text that the three headers share ends here. */

/* ---- Arrays and notes ------------------------------------------------------------------------ */

static size_t handle__ring_length(uint32_t capacity)
{
    return capacity ? (size_t)capacity + 256 : 0;
}

/* Where an array starts in the block; for HANDLE__ARRAYS, the block's size. Huge on overflow. */
static uint64_t handle__offset(const HandleTable *table, uint32_t capacity, int array)
{
    uint64_t offset = table->stable.on ? 0 : handle__slots_size(table, capacity);
    for (int i = 0; i < array && offset <= PTRDIFF_MAX; i++) {
        uint64_t length = i == HANDLE__DEATHS ? handle__ring_length(capacity) : capacity;
        offset += handle__round_up(length * table->arrays.sizes[i], table->block.align);
    }
    return offset;
}

/* Points the arrays into a block that has just grown, and copies there what they held. */
static void handle__move_arrays(HandleTable *table, uint32_t old_capacity)
{
    size_t ring = handle__ring_length(table->capacity);
    for (int i = 0; i < HANDLE__ARRAYS; i++) {
        char *array = table->block.base + (size_t)handle__offset(table, table->capacity, i);
        size_t length = i == HANDLE__DEATHS ? handle__ring_length(old_capacity) : table->touched;
        if (i == HANDLE__DEATHS) memset(array, 0, ring * table->arrays.sizes[i]);
        if (length) memcpy(array, table->arrays.at[i], length * table->arrays.sizes[i]);
        table->arrays.at[i] = array;
    }
}

static Handle__Note *handle__note(const HandleTable *table, uint32_t index)
{
    if (!table->stable.on) return (Handle__Note *)(void *)table->arrays.at[HANDLE__NOTES] + index;
    uintptr_t base = table->stable.note_bases[handle__top_bit(index)];
    return (Handle__Note *)(base + index * sizeof(Handle__Note));
}

static void handle__blank_note(HandleTable *table, uint32_t index)
{
    Handle__Note note = {HANDLE__NONE, HANDLE__NONE, 0};
    *handle__note(table, index) = note;
}

static bool handle__lives(const HandleTable *table, uint32_t index)
{
    return index < table->used && handle__index(table, *handle__key(table, index)) == index;
}

static bool handle__is_queued(const HandleTable *table, uint32_t index)
{
    return table->removal.pending && handle__note(table, index)->next != HANDLE__NONE;
}

HANDLE_API bool handle_table_pending(const HandleTable *table, HandleId id)
{
    return handle_table_valid(table, id) && handle__is_queued(table, handle__index(table, id.bits));
}

/* Gives a live id a row, with its cells unwritten. */
static void handle__add_row(HandleTable *table, HandleId id, uint32_t row)
{
    handle__ids(table)[row] = id;
    handle__rows(table)[handle__index(table, id.bits)] = row;
}

/* The short cuts know only keys and items. This closes them while the table has anything more to
   keep in step. */
static void handle__choose_paths(HandleTable *table)
{
    bool add = !table->arrays.columns && !table->debug.on && !table->owner.trace &&
               !table->removal.closing && !table->maps.in_destructor;
    bool remove = add && !table->removal.on_remove && !table->maps.newest &&
                  !table->removal.pending && !table->loads.ceilings;
    table->add_below = add ? handle__make_key(table, 0, table->last_generation - 1) : 0;
    table->remove_below = remove ? handle__make_key(table, 0, table->last_generation) : 0;
}

/* The same as handle__spent, even if a load has put an older id into the slot's key. */
static uint32_t handle__ever_spent(const HandleTable *table, uint32_t index)
{
    uint32_t ceiling =
        table->loads.ceilings && index < table->used ? handle__note(table, index)->ceiling : 0;
    return ceiling ? ceiling : handle__spent(table, index);
}

/* Moves a slot's ceiling into its key, where the core will find it. Its id is stale from then on. */
static void handle__drop_ceiling(HandleTable *table, uint32_t index)
{
    if (!table->loads.ceilings || !handle__note(table, index)->ceiling) return;
    *handle__key(table, index) =
        handle__make_key(table, index, handle__note(table, index)->ceiling);
    handle__note(table, index)->ceiling = 0;
    if (--table->loads.ceilings == 0) handle__choose_paths(table);
}

/* ---- What a callback may not do -------------------------------------------------------------- */

static bool handle__outside_destructor(const HandleTable *table, const Handle__Owner *owner,
                                       const char *action, Handle__Site site)
{
    return !table->maps.in_destructor ||
           handle__log(owner, site, "cannot %s inside a map's on_remove", action);
}

static bool handle__outside_callbacks(const HandleTable *table, const char *action,
                                      Handle__Site site)
{
    if (!handle__outside_destructor(table, &table->owner, action, site)) return false;
    return !table->removal.draining ||
           handle__log(&table->owner, site, "cannot %s inside on_remove", action);
}

static inline bool handle__may_issue(const HandleTable *table, const char *action,
                                     Handle__Site site)
{
    if (!table->stride)
        return handle__log(&table->owner, site, "cannot %s: the table is not set up, or destroyed",
                           action);
    if (!handle__outside_destructor(table, &table->owner, action, site)) return false;
    return !table->removal.closing ||
           handle__log(&table->owner, site, "cannot %s during a clear or a load", action);
}

/* ---- Tracing --------------------------------------------------------------------------------- */

/* The size of an item and its cells. */
static uint64_t handle__payload(const HandleTable *table)
{
    uint64_t size = table->item_size;
    for (uint32_t i = 0; i < table->arrays.columns; i++)
        size += table->arrays.sizes[HANDLE__COLUMNS + i];
    return size;
}

static void handle__trace(const Handle__Owner *owner, int event, const void *ptr, size_t size,
                          size_t align, Handle__Site site)
{
    if (!owner->trace) return;
    owner->trace(owner->trace_user, event, owner->name, ptr, size, align, site.file, site.line);
}

/* One event for each live id among these slots. old_items is NULL, or where they were till now. */
static void handle__trace_slots(const HandleTable *table, int event, uint32_t from, uint32_t to,
                                const char *old_items, Handle__Site site)
{
    for (uint32_t index = from; table->owner.trace && index < to; index++) {
        if (!handle__lives(table, index)) continue;
        const char *item =
            old_items ? old_items + (size_t)index * table->stride : handle__item(table, index);
        handle__trace(&table->owner, event, item, (size_t)handle__payload(table), table->item_align,
                      site);
    }
}

/* ---- Stable slots ---------------------------------------------------------------------------- */

/*  A stable table keeps its slots and their notes out of the block that doubles, in pieces:

        | piece | slots 0-15 | notes |  <-  | piece | slots 16-31 | notes |  <-  ...

    Each starts at a power of two, so the highest bit of an index says which piece has it.

    A piece comes from the alloc hook or malloc, and has room for one growth. But a table that has
    proved large reserves addresses for many, and takes memory only as it fills them. That piece is
    laid out from slot 0, so a lookup's short cut can treat it as a plain table's array. For an
    older slot it finds a key of zeroes there, and falls back on the plain lookup. */
typedef struct Handle__Piece {
    struct Handle__Piece *older;
    Handle__Block block; /* that this struct starts */
    uint32_t first, end; /* the slots that it has */
    bool reserved;
    uintptr_t keys, notes; /* where slot 0 and its note would be */
} Handle__Piece;

#define HANDLE__LARGE ((uint64_t)1 << 20)         /* bytes of slots that a table must have filled */
#define HANDLE__RESERVE_TIMES 512                 /* as many slots as it has then */
#define HANDLE__MAX_RESERVED ((uint64_t)64 << 30) /* bytes in one piece */
#define HANDLE__GRANULE 65536u                    /* a multiple of every page size */

#if defined(HANDLE__ANONYMOUS)
#include <sys/resource.h>
#endif

/* Under a limit, what a table reserves is taken from the rest of the program. */
static bool handle__addresses_are_plenty(void)
{
#if defined(HANDLE__ANONYMOUS) && defined(RLIMIT_AS)
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return false;
#endif
    return sizeof(void *) >= 8 && handle__page_size() != 0;
}

/* Commits the elements of a reserved array that lie between two indices. */
static bool handle__commit(uintptr_t array, size_t size, uint32_t from, uint32_t to)
{
    size_t start = from * size / HANDLE__GRANULE * HANDLE__GRANULE;
    size_t end = (size_t)handle__round_up((uint64_t)to * size, HANDLE__GRANULE);
    return handle__pages(HANDLE__COMMIT, (void *)(array + start), end - start) != NULL;
}

/* Adds a piece for the slots from the table's capacity up to end. */
static bool handle__add_piece(HandleTable *table, uint32_t end, bool reserved)
{
    size_t align = reserved ? HANDLE__GRANULE : handle__max(table->item_align, HANDLE__ARRAY_ALIGN);
    size_t unit = reserved ? align : 1, skipped = reserved ? 0 : table->capacity;
    uint64_t length = end - skipped; /* the struct takes the first `align` bytes */
    uint64_t notes_at = align + handle__round_up(length * table->stride, unit);
    uint64_t size = notes_at + handle__round_up(length * sizeof(Handle__Note), unit);
    Handle__Block block = {NULL, (size_t)size, align};
    if (!reserved) {
        block = handle__allocate(&table->owner, size, align);
    } else if (size <= HANDLE__MAX_RESERVED) {
        block.base = (char *)handle__pages(HANDLE__RESERVE, NULL, block.size);
        if (block.base && !handle__pages(HANDLE__COMMIT, block.base, align)) {
            handle__pages(HANDLE__UNRESERVE, block.base, block.size);
            return false;
        }
    }
    if (!block.base) return false;
    uintptr_t keys = (uintptr_t)block.base + align - skipped * table->stride;
    uintptr_t notes = (uintptr_t)block.base + (size_t)notes_at - skipped * sizeof(Handle__Note);
    Handle__Piece piece = {
        table->stable.newest, block, table->capacity, end, reserved, keys, notes};
    table->stable.newest = (Handle__Piece *)memcpy(block.base, &piece, sizeof piece);
    table->stable.bytes += reserved ? align : block.size;
    return true;
}

/* Sees to it that the newest piece has memory for the slots up to capacity. */
static bool handle__grow_pieces(HandleTable *table, uint32_t capacity)
{
    uint32_t old = table->capacity;
    if (!table->stable.newest || capacity > table->stable.newest->end) {
        uint32_t end = handle__at_most((uint64_t)old * HANDLE__RESERVE_TIMES, table->max_capacity);
        bool large = (uint64_t)table->touched * table->stride >= HANDLE__LARGE && end > capacity;
        bool reserve = large && !table->owner.alloc && table->item_align <= handle__page_size() &&
                       handle__addresses_are_plenty();
        if (!reserve || !handle__add_piece(table, end, true))
            return handle__add_piece(table, capacity, false);
    }
    if (!handle__commit(table->stable.newest->keys, table->stride, old, capacity) ||
        !handle__commit(table->stable.newest->notes, sizeof(Handle__Note), old, capacity))
        return false;
    table->stable.bytes += (capacity - old) * (table->stride + sizeof(Handle__Note));
    return true;
}

/* The counterpart of handle__plain_grow. The block holds only the arrays, and may not be needed. */
static bool handle__grow_stable(HandleTable *table, uint32_t capacity)
{
    capacity = handle__at_most((uint64_t)2 << handle__top_bit(capacity - 1), table->max_capacity);
    uint64_t size = handle__offset(table, capacity, HANDLE__ARRAYS);
    Handle__Block block = table->block;
    if (size) block = handle__allocate(&table->owner, size, block.align);
    if (size && !block.base) return false;
    if (!handle__grow_pieces(table, capacity)) {
        handle__free(&table->owner, &block);
        return false;
    }
    table->block = block;
    table->capacity = capacity;

    const Handle__Piece *piece = table->stable.newest;
    for (uint32_t k = handle__top_bit(piece->first); k < 32; k++) {
        table->stable.item_bases[k] = piece->keys + table->item_offset;
        table->stable.note_bases[k] = piece->notes;
    }

    /* A branch that goes either way costs more than the search for a piece. So the newest serves
       as the plain array only if it has most slots. */
    bool direct =
        piece->first == 0 || (piece->reserved && piece->first <= capacity / 8 &&
                              handle__commit(piece->keys, table->stride, 0, piece->first));
    table->items = direct ? (char *)(piece->keys + table->item_offset) : NULL;
    table->scattered = direct ? piece->first : capacity;
    if (direct && piece->first) *handle__key_of(table->items) = 1; /* zeroes would be the null id */
    handle__set_used(table, table->used);
    return true;
}

static void handle__free_pieces(HandleTable *table)
{
    while (table->stable.newest) {
        Handle__Piece piece = *table->stable.newest;
        if (piece.reserved) handle__pages(HANDLE__UNRESERVE, piece.block.base, piece.block.size);
        else handle__free(&table->owner, &piece.block);
        table->stable.newest = piece.older;
    }
}

/* ---- The debug layer: file names ------------------------------------------------------------- */

/* __FILE__ dies with the library that it is in, so a record refers to a copy. It does so by number,
   the copy's offset plus 1, since the copies move when they grow or their owner is moved. */

static const char *handle__file(const Handle__Files *files, size_t number)
{
    return number ? (files->grown.base ? files->grown.base : files->first) + number - 1 : NULL;
}

/* Returns 0, which is an unknown file, for NULL or if memory runs out. */
static size_t handle__keep_file(Handle__Files *files, const char *file, const Handle__Owner *owner)
{
    if (!file) return 0;
    /* The address is only a hint: after a reload, another name may lie there. */
    uint32_t *recent = &files->recent[(uint64_t)(uintptr_t)file * 0x9E3779B97F4A7C15u >> 60];
    if (*recent && strcmp(handle__file(files, *recent), file) == 0) return *recent;

    char *text = files->grown.base ? files->grown.base : files->first;
    size_t at = 0, size = strlen(file) + 1;
    while (at < files->length && strcmp(text + at, file) != 0) at += strlen(text + at) + 1;
    if (at == files->length) {
        if (at + size > handle__max(files->grown.size, sizeof files->first)) {
            Handle__Block grown = handle__allocate(owner, 2 * (at + size), 1);
            if (!grown.base) return 0;
            text = (char *)memcpy(grown.base, text, at);
            handle__free(owner, &files->grown);
            files->grown = grown;
        }
        memcpy(text + at, file, size);
        files->length += size;
    }
    *recent = (uint32_t)at + 1;
    return at + 1;
}

/* A site as a record keeps it. */
typedef struct Handle__Origin {
    uint32_t file;
    int line;
} Handle__Origin;

static Handle__Origin handle__keep_site(HandleTable *table, Handle__Site site)
{
    Handle__Origin origin = {
        (uint32_t)handle__keep_file(&table->debug.files, site.file, &table->owner), site.line};
    return origin;
}

/* Lasts until the next handle__keep_site. */
static Handle__Site handle__kept_site(const HandleTable *table, Handle__Origin origin)
{
    Handle__Site site = {handle__file(&table->debug.files, origin.file), origin.line};
    return site;
}

/* ---- The debug layer: records ---------------------------------------------------------------- */

/* A live id has a record. When it goes stale, its sites move to a ring of deaths. */
typedef struct Handle__Record {
    Handle__Origin added, removed;
    struct Handle__Hold *holds;
    size_t holds_until_pruning;
} Handle__Record;

typedef struct Handle__Death {
    HandleId id;
    bool reissued;
    Handle__Origin added, removed;
} Handle__Death;

static Handle__Record *handle__record(const HandleTable *table, HandleId id)
{
    return (Handle__Record *)(void *)table->arrays.at[HANDLE__RECORDS] +
           handle__index(table, id.bits);
}

static Handle__Death *handle__deaths(const HandleTable *table)
{
    return (Handle__Death *)(void *)table->arrays.at[HANDLE__DEATHS];
}

static void handle__fill_dead(HandleTable *table, uint32_t index)
{
    const uint32_t dead = 0xDEADBEEF;
    unsigned char *item = (unsigned char *)handle__item(table, index);
    for (uint32_t i = 0; i < table->item_size; i++) item[i] = ((const unsigned char *)&dead)[i % 4];
}

static void handle__debug_add(HandleTable *table, HandleId id, Handle__Site site)
{
    Handle__Record record = {handle__keep_site(table, site), {0, 0}, NULL, 0};
    *handle__record(table, id) = record;
}

/* ---- Explanations ---------------------------------------------------------------------------- */

/* A line that is put together in parts. What does not fit is dropped. */
typedef struct Handle__Text {
    char chars[1024];
    size_t length;
} Handle__Text;

HANDLE__FORMAT(2, 3) static void handle__append(Handle__Text *text, const char *format, ...)
{
    char *end = text->chars + text->length;
    va_list args;
    va_start(args, format);
    if (vsnprintf(end, sizeof text->chars - text->length, format, args) < 0) *end = 0;
    va_end(args);
    text->length += strlen(end);
}

HANDLE_API HandleStatus handle_table_status(const HandleTable *table, HandleId id)
{
    if (id.bits == 0) return HANDLE_STATUS_NULL;
    if (handle_table_valid(table, id)) return HANDLE_STATUS_LIVE;
    return handle__diagnose(table, id, handle__ever_spent(table, handle__index(table, id.bits)));
}

static void handle__append_id(Handle__Text *text, const HandleTable *table, HandleId id)
{
    handle__append(text, "id 0x%llx (slot %llu, generation %llu)", HANDLE__NUMBER(id.bits),
                   HANDLE__NUMBER(handle__index(table, id.bits)),
                   HANDLE__NUMBER(handle__generation(table, id.bits)));
}

static void handle__append_origin(Handle__Text *text, const char *words, const HandleTable *table,
                                  Handle__Origin origin)
{
    Handle__Site site = handle__kept_site(table, origin);
    if (site.file) handle__append(text, "%s %s(%d)", words, site.file, site.line);
}

/* Searches the ring from the newest death back. */
static void handle__append_death(Handle__Text *text, const HandleTable *table, HandleId id)
{
    size_t length = handle__ring_length(table->capacity);
    for (size_t age = 1; age <= length; age++) {
        const Handle__Death *death =
            handle__deaths(table) + (table->debug.next_death + length - age) % length;
        if (death->id.bits != id.bits) continue;
        handle__append_origin(text, ", added at", table, death->added);
        handle__append(text, ", %s", death->reissued ? "reissued" : "removed");
        handle__append_origin(text, " at", table, death->removed);
        return;
    }
    handle__append(text, ", removed before the removals that this table remembers");
}

HANDLE_API const char *handle_table_explain(const HandleTable *table, HandleId id, char *out,
                                            size_t size)
{
    if (!out || size == 0) return "";
    Handle__Text text = {"", 0};
    switch (handle_table_status(table, id)) {
    case HANDLE_STATUS_NULL: handle__append(&text, "the id is null"); break;
    case HANDLE_STATUS_NEVER_ISSUED:
        handle__append(&text, "id 0x%llx was never issued by this table", HANDLE__NUMBER(id.bits));
        break;
    case HANDLE_STATUS_FOREIGN:
        handle__append(&text, "id 0x%llx is another table's: its tag is %llu, not %llu",
                       HANDLE__NUMBER(id.bits),
                       HANDLE__NUMBER(id.bits >> table->index_bits >> table->generation_bits),
                       HANDLE__NUMBER(table->tag));
        break;
    case HANDLE_STATUS_STALE:
        handle__append_id(&text, table, id);
        handle__append(&text, " is stale");
        if (HANDLE__DEBUGGING(table)) handle__append_death(&text, table, id);
        break;
    case HANDLE_STATUS_LIVE:
        handle__append_id(&text, table, id);
        handle__append(&text, " is live%s", handle_table_pending(table, id) ? " and pending" : "");
        if (HANDLE__DEBUGGING(table))
            handle__append_origin(&text, ", added at", table, handle__record(table, id)->added);
        break;
    }
    handle__copy_text(out, size, text.chars);
    return out;
}

/* Logs why `action` cannot be done with an id that is not live, unless it is null. */
static bool handle__refuse_id(const Handle__Owner *owner, const HandleTable *table, HandleId id,
                              const char *action, Handle__Site site)
{
    char why[1024];
    if (id.bits == 0) return false;
    return handle__log(owner, site, "cannot %s: %s", action,
                       handle_table_explain(table, id, why, sizeof why));
}

/* ---- The debug layer: holders ---------------------------------------------------------------- */

#define HANDLE__HOLDS_LISTED 10
#define HANDLE__CHAIN_LENGTH 8

/* One of a record's list. A holder id's table does not know of it, so a hold outlasts that id
   until the list is pruned, and is ignored meanwhile. */
typedef struct Handle__Hold {
    struct Handle__Hold *next;
    const HandleTable *table; /* the holder's; NULL: the holder is the name */
    HandleId id;
    char name[64];
    Handle__Origin origin;
} Handle__Hold;

static Handle__Hold handle__make_hold(HandleHolder holder)
{
    Handle__Hold hold = {NULL, holder.table, holder.id, "", {0, 0}};
    if (holder.name) handle__copy_text(hold.name, sizeof hold.name, holder.name);
    return hold;
}

static bool handle__holder_lives(const Handle__Hold *hold)
{
    return !hold->table || handle_table_valid(hold->table, hold->id);
}

static void handle__end_hold(HandleTable *table, Handle__Hold **link)
{
    Handle__Hold *hold = *link;
    *link = hold->next;
    hold->next = table->debug.spare_holds;
    table->debug.spare_holds = hold;
}

static void handle__end_holds(HandleTable *table, HandleId id)
{
    Handle__Record *record = handle__record(table, id);
    while (record->holds) handle__end_hold(table, &record->holds);
}

static void handle__free_holds(HandleTable *table)
{
    for (HandleTableIter iter = handle_table_iter(table); handle_table_next(&iter);)
        handle__end_holds(table, iter.id);
    while (table->debug.spare_holds) {
        Handle__Block block = {(char *)table->debug.spare_holds, sizeof(Handle__Hold),
                               sizeof(uint64_t)};
        table->debug.spare_holds = table->debug.spare_holds->next;
        handle__free(&table->owner, &block);
    }
}

/* Pruning each time that the list could have doubled keeps it short at O(1) a hold. */
static void handle__prune_holds(HandleTable *table, Handle__Record *record)
{
    if (record->holds_until_pruning-- > 0) return;
    record->holds_until_pruning = 0;
    for (Handle__Hold **link = &record->holds; *link;) {
        if (handle__holder_lives(*link)) {
            record->holds_until_pruning++;
            link = &(*link)->next;
        } else {
            handle__end_hold(table, link);
        }
    }
}

HANDLE_API bool handle_table_hold_at(HandleTable *table, HandleId id, HandleHolder holder,
                                     const char *file, int line)
{
    if (!HANDLE__DEBUGGING(table)) return true;
    Handle__Site site = {file, line};
    Handle__Hold hold = handle__make_hold(holder);
    if (!holder.table && (holder.id.bits || !holder.name))
        return handle__log(&table->owner, site,
                           "cannot hold: a holder is a name, or a table and an id");
    if (!handle_table_valid(table, id))
        return handle__refuse_id(&table->owner, table, id, "hold", site);
    if (!handle__holder_lives(&hold))
        return handle__refuse_id(&table->owner, hold.table, hold.id, "take as a holder", site);
    Handle__Record *record = handle__record(table, id);
    handle__prune_holds(table, record);

    Handle__Hold *place = table->debug.spare_holds;
    if (place) {
        table->debug.spare_holds = place->next;
    } else {
        Handle__Block block = handle__allocate(&table->owner, sizeof hold, sizeof(uint64_t));
        if (!block.base) return false;
        place = (Handle__Hold *)(void *)block.base;
        table->debug.hold_bytes += sizeof hold;
    }
    hold.origin = handle__keep_site(table, site);
    hold.next = record->holds;
    *place = hold;
    record->holds = place;
    return true;
}

static void handle__append_holder(Handle__Text *text, const Handle__Hold *hold)
{
    if (hold->name[0] || !hold->table) handle__append(text, "\"%s\"", hold->name);
    if (hold->table) {
        handle__append(text, "%stable \"%s\" ", hold->name[0] ? " of " : "",
                       hold->table->owner.name);
        handle__append_id(text, hold->table, hold->id);
    }
}

HANDLE_API bool handle_table_unhold(HandleTable *table, HandleId id, HandleHolder holder)
{
    if (!HANDLE__DEBUGGING(table)) return true;
    Handle__Hold hold = handle__make_hold(holder);
    if (!handle_table_valid(table, id) || !handle__holder_lives(&hold)) return true; /* it ended */
    for (Handle__Hold **link = &handle__record(table, id)->holds; *link; link = &(*link)->next) {
        if ((*link)->table != hold.table || (*link)->id.bits != hold.id.bits) continue;
        if (strcmp((*link)->name, hold.name) != 0) continue;
        handle__end_hold(table, link);
        return true;
    }
    Handle__Text text = {"", 0};
    handle__append_id(&text, table, id);
    handle__append(&text, " is not held by ");
    handle__append_holder(&text, &hold);
    return handle__log(&table->owner, handle__nowhere(), "cannot unhold: %s", text.chars);
}

/* The newest hold on a hold's holder, if there is one. */
static const Handle__Hold *handle__hold_above(const Handle__Hold *hold)
{
    if (!hold->table || !hold->table->debug.on) return NULL;
    const Handle__Hold *above = handle__record(hold->table, hold->id)->holds;
    while (above && !handle__holder_lives(above)) above = above->next;
    return above;
}

static void handle__append_chain(Handle__Text *text, const HandleTable *table,
                                 const Handle__Hold *hold)
{
    const Handle__Hold *seen[HANDLE__CHAIN_LENGTH];
    for (int length = 0; hold; hold = handle__hold_above(hold)) {
        bool cycle = false;
        for (int i = 0; i < length; i++) cycle = cycle || seen[i] == hold;
        if (cycle || length == HANDLE__CHAIN_LENGTH) {
            handle__append(text, "%s", cycle ? ", in a cycle" : ", and so on");
            return;
        }
        handle__append(text, "%s held by ", length ? ", which is" : "");
        handle__append_holder(text, hold);
        handle__append_origin(text, " since", table, hold->origin);
        table = hold->table;
        seen[length++] = hold;
    }
}

/* At a removal, a holder that is itself on its way out is no news. */
static size_t handle__report_holds(const HandleTable *table, HandleId id, bool removal,
                                   Handle__Site site)
{
    size_t count = 0;
    for (const Handle__Hold *hold = handle__record(table, id)->holds; hold; hold = hold->next) {
        if (!handle__holder_lives(hold)) continue;
        if (removal && hold->table && handle_table_pending(hold->table, hold->id)) continue;
        if (++count > HANDLE__HOLDS_LISTED) continue;
        Handle__Text text = {"", 0};
        handle__append_id(&text, table, id);
        handle__append(&text, "%s", removal ? " is removed while" : " is");
        handle__append_chain(&text, table, hold);
        handle__log(&table->owner, site, "%s", text.chars);
    }
    if (count > HANDLE__HOLDS_LISTED)
        handle__log(&table->owner, site, "id 0x%llx has %llu holds in all", HANDLE__NUMBER(id.bits),
                    HANDLE__NUMBER(count));
    return count;
}

HANDLE_API size_t handle_table_report_holders(const HandleTable *table, HandleId id)
{
    if (!HANDLE__DEBUGGING(table)) {
        handle__log(&table->owner, handle__nowhere(),
                    "cannot report holders: that needs desc.debug");
        return SIZE_MAX;
    }
    if (handle_table_valid(table, id))
        return handle__report_holds(table, id, false, handle__nowhere());
    handle__refuse_id(&table->owner, table, id, "report holders", handle__nowhere());
    return 0;
}

/* ---- The debug layer: the end of an id ------------------------------------------------------- */

static void handle__record_death(HandleTable *table, HandleId id, bool reissued,
                                 Handle__Origin origin)
{
    Handle__Death death = {id, reissued, handle__record(table, id)->added, origin};
    handle__deaths(table)[table->debug.next_death] = death;
    if (++table->debug.next_death == handle__ring_length(table->capacity))
        table->debug.next_death = 0;
    handle__end_holds(table, id);
}

/* The call that asked for the removal says more than the flush that carries it out. */
static void handle__debug_remove(HandleTable *table, HandleId id, Handle__Site site)
{
    Handle__Origin origin = handle__record(table, id)->removed;
    if (!origin.file) origin = handle__keep_site(table, site);
    handle__report_holds(table, id, true, handle__kept_site(table, origin));
    handle__record_death(table, id, false, origin);
    handle__fill_dead(table, handle__index(table, id.bits));
}

static void handle__debug_reissue(HandleTable *table, HandleId id, Handle__Site site)
{
    Handle__Origin origin = handle__keep_site(table, site);
    handle__record_death(table, id, true, origin);
    handle__record(table, id)->added = origin;
}

/* ---- The queues of pending ids --------------------------------------------------------------- */

/*  .-> head <-> slot <-> slot <-.   Each queue is a ring through the notes. Its head has a number
    '----------------------------'   that no slot has, so a slot can leave without knowing which. */
#define HANDLE__NOW HANDLE__MAX_SLOTS         /* ids that go before the running call returns */
#define HANDLE__LATER (HANDLE__MAX_SLOTS + 1) /* ids that go at the flush */

static Handle__Note *handle__link(HandleTable *table, uint32_t index)
{
    return index >= HANDLE__NOW ? &table->removal.queues[index - HANDLE__NOW]
                                : handle__note(table, index);
}

/* The first slot of a queue, or the queue's own number if it is empty. */
static uint32_t handle__first(const HandleTable *table, uint32_t queue)
{
    return table->removal.queues[queue - HANDLE__NOW].next;
}

static inline void handle__dequeue(HandleTable *table, uint32_t index)
{
    if (!handle__is_queued(table, index)) return;
    Handle__Note *note = handle__note(table, index);
    handle__link(table, note->previous)->next = note->next;
    handle__link(table, note->next)->previous = note->previous;
    note->next = HANDLE__NONE;
    if (--table->removal.pending == 0) handle__choose_paths(table);
}

/* Moves a live id to the back of a queue. */
static void handle__enqueue(HandleTable *table, HandleId id, uint32_t queue, Handle__Site site)
{
    uint32_t index = handle__index(table, id.bits);
    handle__dequeue(table, index);
    Handle__Note *note = handle__note(table, index), *head = handle__link(table, queue);
    note->previous = head->previous;
    note->next = queue;
    handle__link(table, head->previous)->next = index;
    head->previous = index;
    if (table->removal.pending++ == 0) handle__choose_paths(table);
    if (HANDLE__DEBUGGING(table))
        handle__record(table, id)->removed = handle__keep_site(table, site);
}

static void handle__empty_queues(HandleTable *table)
{
    table->removal.pending = 0;
    for (uint32_t queue = HANDLE__NOW; queue <= HANDLE__LATER; queue++)
        handle__link(table, queue)->previous = handle__link(table, queue)->next = queue;
    handle__choose_paths(table);
}

/* ---- Maps: their rows ------------------------------------------------------------------------ */

static Handle__Block handle__map_allocate(HandleMap *map, uint64_t size, size_t align,
                                          Handle__Site site)
{
    Handle__Block block = handle__allocate(&map->owner, size, align);
    if (block.base) handle__trace(&map->owner, 'a', block.base, block.size, align, site);
    return block;
}

static void handle__map_free(HandleMap *map, Handle__Block block, Handle__Site site)
{
    if (block.base) handle__trace(&map->owner, 'f', block.base, block.size, block.align, site);
    handle__free(&map->owner, &block);
}

/* Makes room for the rows of the first `span` slots, and for count items. It leaves an old block
   of items for the caller to free, who may still have to read an item in it. */
static bool handle__map_grow(HandleMap *map, uint32_t span, uint32_t count, Handle__Site site)
{
    if (span > map->slot_count) {
        span = (uint32_t)handle__max(span, map->table->capacity);
        Handle__Block block =
            handle__map_allocate(map, (uint64_t)span * sizeof(uint32_t), sizeof(uint32_t), site);
        if (!block.base) return false;
        size_t kept = map->sparse.size;
        if (kept) memcpy(block.base, map->rows, kept);
        memset(block.base + kept, 0xFF, block.size - kept); /* NONE */
        handle__map_free(map, map->sparse, site);
        map->sparse = block;
        map->rows = (uint32_t *)(void *)block.base;
        map->slot_count = span;
    }
    if (count > map->capacity) {
        uint64_t ids_at = handle__round_up((uint64_t)count * map->item_size, sizeof(HandleId));
        uint64_t size = ids_at + (uint64_t)count * sizeof(HandleId);
        Handle__Block block = handle__map_allocate(map, size, map->packed.align, site);
        if (!block.base) return false;
        HandleId *ids = (HandleId *)(void *)(block.base + (size_t)ids_at);
        if (map->count) {
            memcpy(block.base, map->items, (size_t)map->count * map->item_size);
            memcpy(ids, map->ids, map->count * sizeof(HandleId));
        }
        map->packed = block;
        map->items = block.base;
        map->ids = ids;
        map->capacity = count;
    }
    return true;
}

/* Runs a row's destructor. No array changes meanwhile: ids that it removes only join the NOW queue,
   which the public call drains when it has finished with the map. */
static void handle__map_destruct(HandleMap *map, uint32_t row)
{
    HandleTable *table = map->table;
    HANDLE_ASSERT(!table->maps.in_destructor);
    table->maps.in_destructor = true;
    handle__choose_paths(table);
    map->on_remove(map->on_remove_user, map->ids[row], handle__map_item(map, row));
    table->maps.in_destructor = false;
    handle__choose_paths(table);
}

/* Destroys a row's item, and fills the gap with the last row. */
static inline void handle__map_take(HandleMap *map, uint32_t row)
{
    if (map->on_remove) handle__map_destruct(map, row);
    map->gaps[map->removals++ % HANDLE__GAPS] = row;
    uint64_t index = map->ids[row].bits & map->index_mask;
    uint32_t last = --map->count;
    memmove(handle__map_item(map, row), handle__map_item(map, last), map->item_size);
    map->ids[row] = map->ids[last];
    map->rows[map->ids[row].bits & map->index_mask] = row;
    map->rows[index] = HANDLE__NONE;
}

/* Tells joins that any row may have changed. */
static void handle__map_disturb(HandleMap *map)
{
    map->gaps[map->removals++ % HANDLE__GAPS] = 0;
}

/* Drops every row, with no destructor. */
static void handle__map_forget(HandleMap *map)
{
    handle__map_disturb(map);
    while (map->count) map->rows[map->ids[--map->count].bits & map->index_mask] = HANDLE__NONE;
}

static void handle__map_take_all(HandleMap *map)
{
    while (map->on_remove && map->count) handle__map_take(map, map->count - 1);
    handle__map_forget(map);
}

/* ---- Removing -------------------------------------------------------------------------------- */

/* Takes a live id out of everything. The table's on_remove has already run. */
static void handle__kill(HandleTable *table, HandleId id, Handle__Site site)
{
    uint32_t index = handle__index(table, id.bits);
    HANDLE_ASSERT(handle_table_valid(table, id));

    /* Its components go first, so that their destructors still find the id and its item. */
    for (HandleMap *map = table->maps.newest; map; map = map->next) {
        uint32_t row = handle__map_row(map, id);
        if (row != HANDLE__NONE) handle__map_take(map, row);
    }
    if (HANDLE__DEBUGGING(table)) handle__debug_remove(table, id, site);
    if (table->owner.trace) handle__trace_slots(table, 'f', index, index + 1, NULL, site);
    handle__dequeue(table, index);

    /* The last row fills the gap in the columns. */
    uint32_t last = table->count - 1;
    if (table->arrays.columns) {
        uint32_t row = handle__rows(table)[index];
        for (uint32_t i = 0; i < table->arrays.columns; i++)
            memmove(handle__cell(table, row, i), handle__cell(table, last, i),
                    table->arrays.sizes[HANDLE__COLUMNS + i]);
        handle__add_row(table, handle__ids(table)[last], row);
    }
    handle__drop_ceiling(table, index);
    handle__plain_remove(table, index);
}

/* Empties the NOW queue, and for a flush the LATER one. Inside a callback it does nothing, and the
   outermost call does the work. So removals never recurse. */
static size_t handle__drain(HandleTable *table, bool flush, Handle__Site site)
{
    size_t removed = 0;
    if (table->removal.draining || table->maps.in_destructor) return 0;
    table->removal.draining = true;
    for (; table->removal.pending; removed++) {
        uint32_t index = handle__first(table, HANDLE__NOW);
        if (index == HANDLE__NOW && !flush) break;
        if (index == HANDLE__NOW) index = handle__first(table, HANDLE__LATER);
        if (table->removal.on_remove)
            table->removal.on_remove(table->removal.on_remove_user, table,
                                     handle_id(*handle__key(table, index)));
        /* The key is read again, since on_remove may have reissued the id. */
        handle__kill(table, handle_id(*handle__key(table, index)), site);
    }
    table->removal.draining = false;
    return removed;
}

/* The same for a clear or a load, which must not leave a new id behind. */
static void handle__drain_closed(HandleTable *table, Handle__Site site)
{
    table->removal.closing = true;
    handle__choose_paths(table);
    handle__drain(table, false, site);
    table->removal.closing = false;
    handle__choose_paths(table);
}

/* Whether each removal must be seen on its own: by a callback, or by the debug layer. */
static bool handle__is_observed(const HandleTable *table)
{
    return table->removal.on_remove || table->maps.destructors || table->debug.on;
}

HANDLE_API bool handle_table_remove_later_at(HandleTable *table, HandleId id, const char *file,
                                             int line)
{
    Handle__Site site = {file, line};
    if (!handle_table_valid(table, id))
        return handle__refuse_id(&table->owner, table, id, "remove later", site);
    if (!handle_table_pending(table, id)) handle__enqueue(table, id, HANDLE__LATER, site);
    return true;
}

HANDLE_API size_t handle_table_flush(HandleTable *table)
{
    if (!handle__outside_callbacks(table, "flush", handle__nowhere())) return 0;
    return handle__drain(table, true, handle__nowhere());
}

/* The plain clear, for a table whose maps and callbacks have been seen to. */
static void handle__forget_ids(HandleTable *table)
{
    for (uint32_t index = table->worn_out; table->loads.ceilings && index < table->used; index++)
        handle__drop_ceiling(table, index);
    handle__plain_clear(table);
    table->arrays.noted = handle__at_most(table->arrays.noted, table->used);
    handle__empty_queues(table);
}

HANDLE_API HandleId handle_table_reissue_at(HandleTable *table, HandleId id, const char *file,
                                            int line)
{
    Handle__Site site = {file, line};
    uint32_t index = handle__index(table, id.bits);
    if (!handle_table_valid(table, id)) {
        handle__refuse_id(&table->owner, table, id, "reissue", site);
        return handle_id(0);
    }
    if (!handle__may_issue(table, "reissue", site)) return handle_id(0);
    if (handle__is_last(table, handle__ever_spent(table, index))) return handle_id(0);

    /* Step the generation. After a load, a table that wraps can come round to this very id. Its
       generation is then 1, so step once more from there. */
    handle__drop_ceiling(table, index);
    HandleId fresh = handle__issue(table, index);
    if (fresh.bits == id.bits) fresh = handle__issue(table, index);

    /* Each row that names the old id now names the new one. */
    if (table->arrays.columns) handle__ids(table)[handle__rows(table)[index]] = fresh;
    for (HandleMap *map = table->maps.newest; map; map = map->next)
        if (handle_map_get(map, id)) map->ids[map->rows[index]] = fresh;
    if (HANDLE__DEBUGGING(table)) handle__debug_reissue(table, id, site);
    return fresh;
}

/* ---- Maps: their calls ----------------------------------------------------------------------- */

static inline bool handle__map_may_change(const HandleMap *map, const char *action,
                                          Handle__Site site)
{
    if (!map->table)
        return handle__log(&map->owner, site, "cannot %s: the map has no table", action);
    return handle__outside_destructor(map->table, &map->owner, action, site);
}

HANDLE_API void *handle_map_add_at(HandleMap *map, HandleId id, const void *item, const char *file,
                                   int line)
{
    Handle__Site site = {file, line};
    HandleTable *table = map->table;
    if (!handle__map_may_change(map, "add", site)) return NULL;
    if (!handle_table_valid(table, id)) {
        handle__refuse_id(&map->owner, table, id, "add", site);
        return NULL;
    }

    /* An id that has an item keeps its row. */
    char *copy = (char *)handle_map_get(map, id);
    if (copy) {
        bool destruct = map->on_remove && copy != item;
        if (destruct) handle__map_destruct(map, handle__map_row(map, id));
        handle__copy(copy, item, map->item_size, 0);
        return destruct && handle__drain(table, false, site) ? handle_map_get(map, id) : copy;
    }

    /* Any other gets the row after the last. */
    Handle__Block old = map->packed;
    uint32_t index = handle__index(table, id.bits), row = map->count;
    uint32_t room = row < map->capacity ? 0 : handle__doubled(row, table->max_capacity);
    if ((room || index >= map->slot_count) && !handle__map_grow(map, index + 1, room, site))
        return NULL;
    map->ids[row] = id;
    map->rows[index] = row;
    if (++map->count > map->peak) map->peak = map->count;
    copy = (char *)handle__copy(handle__map_item(map, row), item, map->item_size, 0);
    if (old.base != map->packed.base) handle__map_free(map, old, site);
    return copy;
}

HANDLE_API bool handle_map_remove(HandleMap *map, HandleId id)
{
    if (!handle_map_get(map, id) || !handle__map_may_change(map, "remove", handle__nowhere()))
        return false;
    HandleTable *table = map->table;
    handle__map_take(map, handle__map_row(map, id));
    if (map->on_remove) handle__drain(table, false, handle__nowhere());
    return true;
}

HANDLE_API void handle_map_clear(HandleMap *map)
{
    if (!map->count || !handle__map_may_change(map, "clear", handle__nowhere())) return;
    handle__map_take_all(map);
    handle__drain(map->table, false, handle__nowhere());
}

HANDLE_API HandleMapStats handle_map_stats(const HandleMap *map)
{
    HandleMapStats stats = {map->count, map->peak, map->capacity,
                            map->sparse.size + map->packed.size};
    return stats;
}

static bool handle__map_read_desc(HandleMap *map, const HandleMapDesc *desc)
{
    Handle__Owner *owner = &map->owner;
    if (desc->table) *owner = desc->table->owner;
    handle__set_name(owner, "map", desc->name);
    if (desc->alloc) owner->alloc = desc->alloc, owner->alloc_user = desc->alloc_user;
    if (desc->log) owner->log = desc->log, owner->log_user = desc->log_user;
    if (desc->trace) owner->trace = desc->trace, owner->trace_user = desc->trace_user;

    if (!desc->table || !desc->table->stride)
        return handle__refuse_desc(owner, "table is NULL, or not set up");
    if (!handle__outside_destructor(desc->table, owner, "set up", handle__nowhere())) return false;
    const char *fault = handle__check_shape(desc->item_size, desc->item_align);
    if (fault) return handle__refuse_desc(owner, fault);
    if (desc->item_align && desc->item_size % desc->item_align)
        return handle__refuse_desc(owner, "item_size is no multiple of item_align");
    if (desc->capacity > desc->table->max_capacity)
        return handle__refuse_desc(owner, "capacity is more than the table can have ids");
    map->index_mask = desc->table->index_mask;
    map->item_size = (uint32_t)desc->item_size;
    map->packed.align = handle__max(desc->item_align, HANDLE__ARRAY_ALIGN);
    map->on_remove = desc->on_remove;
    map->on_remove_user = desc->on_remove_user;
    return true;
}

HANDLE_API bool handle_map_init(HandleMap *map, const HandleMapDesc *desc)
{
    HandleMapDesc zero;
    if (!desc) desc = (const HandleMapDesc *)memset(&zero, 0, sizeof zero);
    for (HandleMap *old = desc->table ? desc->table->maps.newest : NULL; old; old = old->next)
        if (old == map) return handle__log(&map->owner, handle__nowhere(), "cannot set up twice");
    memset(map, 0, sizeof *map);
    if (handle__map_read_desc(map, desc)) {
        HandleTable *table = map->table = desc->table;
        map->next = table->maps.newest;
        table->maps.newest = map;
        table->maps.destructors += map->on_remove != NULL;
        handle__choose_paths(table);
        uint32_t capacity = (uint32_t)desc->capacity;
        if (handle__map_grow(map, capacity, capacity, handle__nowhere())) return true;
    }
    handle_map_destroy(map);
    return false;
}

static void handle__map_detach(HandleTable *table, HandleMap *map)
{
    HANDLE_ASSERT(map->count == 0);
    HandleMap **link = &table->maps.newest;
    while (*link != map) link = &(*link)->next;
    *link = map->next;
    table->maps.destructors -= map->on_remove != NULL;
    handle__choose_paths(table);
    map->table = NULL;
}

HANDLE_API void handle_map_destroy(HandleMap *map)
{
    HandleTable *table = map->table;
    if (table) {
        if (!handle__map_may_change(map, "destroy", handle__nowhere())) return;
        handle__map_take_all(map);
        handle__map_detach(table, map);
        handle__drain(table, false, handle__nowhere()); /* which can no longer refill the map */
    }
    handle__free(&map->owner, &map->sparse);
    handle__free(&map->owner, &map->packed);
    handle__trace(&map->owner, 'r', NULL, 0, 0, handle__nowhere());
    memset(map, 0, sizeof *map);
}

HANDLE_API void handle__refuse_join(const HandleMap *first)
{
    Handle__Owner nobody;
    memset(&nobody, 0, sizeof nobody);
    handle__log(first ? &first->owner : &nobody, handle__nowhere(),
                "cannot join: that takes 1 to %d maps of one table", HANDLE_MAX_JOIN);
}

/* False, and logged, if a removal since the map had that many took one of a join's rows_left. The
   last row has then filled its gap, and the join will come to that one again. */
HANDLE_API bool handle__check_join(const HandleMap *map, uint32_t removals, size_t rows_left)
{
    bool sound = map->removals - removals <= HANDLE__GAPS;
    for (; sound && removals != map->removals; removals++)
        sound = map->gaps[removals % HANDLE__GAPS] >= rows_left;
    return sound || map->count == 0 ||
           handle__log(&map->owner, handle__nowhere(),
                       "a join's loop removed an id other than the current one, so the join may "
                       "visit an id twice: use handle_table_remove_later");
}

/* ---- Where the core calls the layers --------------------------------------------------------- */

static bool handle__layered_init(HandleTable *table, const HandleTableDesc *desc)
{
    bool grows = !table->in_buffer && !(desc->capacity && desc->capacity == desc->max_capacity);
    table->owner.trace = desc->trace, table->owner.trace_user = desc->trace_user;
    table->removal.on_remove = desc->on_remove;
    table->removal.on_remove_user = desc->on_remove_user;
    table->stable.on = desc->stable && grows;
    table->debug.on = desc->debug;
    table->debug.on = HANDLE__DEBUGGING(table); /* unless it is compiled out */

    /* The size of an element of each array. */
    table->arrays.sizes[HANDLE__NOTES] = table->stable.on ? 0 : sizeof(Handle__Note);
    table->arrays.sizes[HANDLE__RECORDS] = HANDLE__DEBUGGING(table) ? sizeof(Handle__Record) : 0;
    table->arrays.sizes[HANDLE__DEATHS] = HANDLE__DEBUGGING(table) ? sizeof(Handle__Death) : 0;
    for (unsigned i = 0; i < HANDLE_MAX_COLUMNS; i++) {
        HandleColumn column = desc->columns[i];
        const char *fault = handle__check_shape(column.size, column.align);
        if (fault)
            return handle__log(&table->owner, handle__nowhere(), "desc.columns[%u].%s", i,
                               fault + strlen("item_"));
        if (column.size == 0) continue;
        table->arrays.columns = i + 1;
        table->arrays.sizes[HANDLE__COLUMNS + i] = (uint32_t)column.size;
        table->arrays.sizes[HANDLE__ROWS] = sizeof(uint32_t);
        table->arrays.sizes[HANDLE__IDS] = sizeof(HandleId);
        table->block.align = handle__max(table->block.align, column.align);
    }
    handle__empty_queues(table);
    return true;
}

static uint64_t handle__layered_size(const HandleTable *table, uint32_t capacity)
{
    return handle__offset(table, capacity, HANDLE__ARRAYS);
}

static bool handle__layered_grow(HandleTable *table, uint32_t capacity, Handle__Site site)
{
    HANDLE_ASSERT(capacity > table->capacity && capacity <= table->max_capacity);
    const char *old_items = table->items;
    uint32_t old_capacity = table->capacity;
    if (!(table->stable.on ? handle__grow_stable(table, capacity)
                           : handle__plain_grow(table, capacity)))
        return false;
    if (table->block.base) handle__move_arrays(table, old_capacity);
    if (table->stable.on) return true;
    handle__trace_slots(table, 'f', 0, table->used, old_items, site);
    handle__trace_slots(table, 'a', 0, table->used, NULL, site);
    return true;
}

static HandleId handle__layered_add(HandleTable *table, const void *item, Handle__Site site)
{
    if (!handle__may_issue(table, "add", site) || !handle__find_free_slot(table, site))
        return handle_id(0);
    while (table->arrays.noted < table->used) handle__blank_note(table, table->arrays.noted++);
    uint32_t index = table->next_free, row = table->count;
    HANDLE_ASSERT(index < table->used && !handle__lives(table, index));
    HandleId id = handle__plain_add(table, item);

    if (table->arrays.columns) handle__add_row(table, id, row);
    for (uint32_t i = 0; i < table->arrays.columns; i++)
        memset(handle__cell(table, row, i), 0, table->arrays.sizes[HANDLE__COLUMNS + i]);
    if (HANDLE__DEBUGGING(table)) handle__debug_add(table, id, site);
    if (table->owner.trace) handle__trace_slots(table, 'a', index, index + 1, NULL, site);
    return id;
}

static void handle__layered_remove(HandleTable *table, HandleId id, Handle__Site site)
{
    if (handle__is_observed(table)) {
        handle__enqueue(table, id, HANDLE__NOW, site);
        handle__drain(table, false, site);
    } else {
        handle__kill(table, id, site);
    }
}

static void handle__layered_refuse(const HandleTable *table, HandleId id, Handle__Site site)
{
    handle__refuse_id(&table->owner, table, id, "remove", site);
}

static void handle__layered_clear(HandleTable *table, Handle__Site site)
{
    if (!handle__outside_callbacks(table, "clear", site)) return;
    if (handle__is_observed(table)) {
        for (HandleTableIter iter = handle_table_iter(table); handle_table_next(&iter);)
            handle__enqueue(table, iter.id, HANDLE__NOW, site);
        handle__drain_closed(table, site);
    }
    for (HandleMap *map = table->maps.newest; map; map = map->next) handle__map_forget(map);
    handle__forget_ids(table);
    handle__trace(&table->owner, 'r', NULL, 0, 0, site);
}

static bool handle__layered_destroy(HandleTable *table)
{
    if (!handle__outside_callbacks(table, "destroy", handle__nowhere())) return false;
    /* Holds go unreported, since their holders' tables may be gone; on_remove may make more. */
    if (HANDLE__DEBUGGING(table)) handle__free_holds(table);
    handle_table_clear_at(table, NULL, 0);
    if (HANDLE__DEBUGGING(table)) handle__free_holds(table);
    while (table->maps.newest) handle__map_detach(table, table->maps.newest);
    handle__free(&table->owner, &table->debug.files.grown);
    handle__free_pieces(table);
    return true;
}

/* ---- Checking -------------------------------------------------------------------------------- */

static bool handle__damaged(const Handle__Owner *owner, const char *what, uint32_t number)
{
    return handle__log(owner, handle__nowhere(), "damaged: %s %llu", what, HANDLE__NUMBER(number));
}

HANDLE_API bool handle_table_check(const HandleTable *table)
{
    /* Each key is well formed, each live id has its row, and the counts agree. */
    const Handle__Owner *owner = &table->owner;
    uint32_t live = 0, worn = 0, index;
    for (index = 0; index < table->touched; index++) {
        uint64_t key = *handle__key(table, index);
        if (key !=
            handle__make_key(table, handle__index(table, key), handle__generation(table, key)))
            return handle__damaged(owner, "something overwrote the key of slot", index);
        worn += handle__is_last(table, handle__ever_spent(table, index));
        if (!handle__lives(table, index)) continue;
        live++;
        if (table->arrays.columns &&
            handle_table_id_at(table, handle__rows(table)[index]).bits != key)
            return handle__damaged(owner, "no row has the id of slot", index);
    }
    if (live != table->count || worn != table->retired + table->on_last_generation)
        return handle__damaged(owner, "the keys disagree with the counts; live ids:", table->count);

    /* The free list has only dead slots. */
    index = table->next_free;
    for (uint32_t left = table->open - table->count; left > 0; left--) {
        if (index >= table->used || handle__lives(table, index))
            return handle__damaged(owner, "the free list leads to slot", index);
        index = handle__index(table, *handle__key(table, index));
    }

    /* Each row of a map has a live id that leads back to it. */
    for (const HandleMap *map = table->maps.newest; map; map = map->next)
        for (uint32_t row = 0; row < map->count; row++)
            if (!handle_table_valid(table, map->ids[row]) ||
                handle__map_row(map, map->ids[row]) != row)
                return handle__damaged(&map->owner, "something overwrote the id of row", row);
    return true;
}

#ifndef HANDLE_NO_SAVE

/* ---- Saves: what the formats share ----------------------------------------------------------- */

/* Each field is a 32-bit little-endian word, but items and cells are the user's own bytes. The
   checksum is the CRC-32 of all that comes before it, as in ZIP and PNG. */
#define HANDLE__VERSION 1u

/* The words that a header starts with. They say what kind of table or map the bytes suit. A map's
   save has them up to its item's size, and a table's up to its columns. */
enum {
    HANDLE__AT_MAGIC,
    HANDLE__AT_VERSION,
    HANDLE__AT_LAYOUT, /* index_bits, generation_bits, tag_bits, tag, wrap */
    HANDLE__AT_ITEM_SIZE = HANDLE__AT_LAYOUT + 5,
    HANDLE__AT_COLUMNS,
    HANDLE__AT_ITEM_OFFSET = HANDLE__AT_COLUMNS + HANDLE_MAX_COLUMNS,
    HANDLE__AT_MAPS,
    HANDLE__KIND_WORDS
};

typedef struct Handle__Format {
    char magic[5], verb[8], noun[9], title[12];
    unsigned kind_words, least_words;
} Handle__Format;

/* Bytes that are about to be loaded or restored, and what a refusal of them needs. */
typedef struct Handle__Input {
    const unsigned char *bytes;
    size_t size;
    const Handle__Format *format;
    const Handle__Owner *owner;
    Handle__Site site;
} Handle__Input;

static uint32_t handle__word(const unsigned char *bytes, size_t at)
{
    bytes += at * 4;
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static void handle__put_word(unsigned char *bytes, size_t at, uint32_t word)
{
    for (size_t i = 0; i < 4; i++) bytes[at * 4 + i] = (unsigned char)(word >> (8 * i));
}

/* total + count * each. A sum that no memory could hold stays at UINT64_MAX. */
static uint64_t handle__plus(uint64_t total, uint64_t count, uint64_t each)
{
    return count && each > (UINT64_MAX - total) / count ? UINT64_MAX : total + count * each;
}

/* CRC-32 as in ZIP and PNG. steps[k][b] is what byte b adds with k more bytes to go in its word. */
static uint32_t handle__checksum(const unsigned char *bytes, size_t size)
{
    uint32_t steps[4][256], crc;
    for (uint32_t b = 0; b < 256; b++) {
        crc = b;
        for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (crc & 1 ? 0xEDB88320u : 0);
        steps[0][b] = crc;
    }
    for (int k = 1; k < 4; k++)
        for (int b = 0; b < 256; b++)
            steps[k][b] = (steps[k - 1][b] >> 8) ^ steps[0][steps[k - 1][b] & 255];

    for (crc = UINT32_MAX; size >= 4; bytes += 4, size -= 4) {
        crc ^= handle__word(bytes, 0);
        crc = steps[3][crc & 255] ^ steps[2][(crc >> 8) & 255] ^ steps[1][(crc >> 16) & 255] ^
              steps[0][crc >> 24];
    }
    for (; size > 0; bytes++, size--) crc = (crc >> 8) ^ steps[0][(crc ^ *bytes) & 255];
    return ~crc;
}

static void handle__put_kind(const Handle__Format *format, const HandleTable *table,
                             uint32_t item_size, unsigned char *out)
{
    uint32_t words[HANDLE__KIND_WORDS] = {handle__word((const unsigned char *)format->magic, 0),
                                          HANDLE__VERSION,
                                          table->index_bits,
                                          table->generation_bits,
                                          table->tag_bits,
                                          table->tag,
                                          table->wrap,
                                          item_size};
    memcpy(words + HANDLE__AT_COLUMNS, table->arrays.sizes + HANDLE__COLUMNS,
           HANDLE_MAX_COLUMNS * sizeof *words);
    words[HANDLE__AT_ITEM_OFFSET] = table->item_offset;
    for (const HandleMap *map = table->maps.newest; map; map = map->next) words[HANDLE__AT_MAPS]++;
    for (size_t at = 0; at < format->kind_words; at++) handle__put_word(out, at, words[at]);
}

/* Whether the bytes start with a whole header of their format. */
static bool handle__check_header(const Handle__Input *in)
{
    const Handle__Format *format = in->format;
    if (!in->bytes || (in->size >= 4 && memcmp(in->bytes, format->magic, 4) != 0)) {
        handle__log(in->owner, in->site, "cannot %s: this is no %s", format->verb, format->title);
        return false;
    }
    if (in->size >= 8 && handle__word(in->bytes, HANDLE__AT_VERSION) != HANDLE__VERSION)
        return handle__log(in->owner, in->site, "cannot %s: the %s has format version %llu, not %u",
                           format->verb, format->noun,
                           HANDLE__NUMBER(handle__word(in->bytes, HANDLE__AT_VERSION)),
                           HANDLE__VERSION);
    if (in->size / 4 < format->least_words)
        return handle__log(in->owner, in->site, "cannot %s: the %s is truncated within its header",
                           format->verb, format->noun);
    return true;
}

static bool handle__check_size(const Handle__Input *in, uint64_t stated)
{
    return in->size == stated ||
           handle__log(in->owner, in->site, "cannot %s: the %s is %s: %llu bytes, not %llu",
                       in->format->verb, in->format->noun,
                       in->size < stated ? "truncated" : "too long", HANDLE__NUMBER(in->size),
                       HANDLE__NUMBER(stated));
}

static bool handle__refuse_damage(const Handle__Input *in, const char *what)
{
    return handle__log(in->owner, in->site, "cannot %s: the %s is damaged: %s", in->format->verb,
                       in->format->noun, what);
}

static bool handle__check_checksum(const Handle__Input *in)
{
    size_t length = in->size - 4;
    return handle__word(in->bytes + length, 0) == handle__checksum(in->bytes, length) ||
           handle__refuse_damage(in, "its checksum is wrong");
}

static bool handle__check_field(const Handle__Input *in, size_t at, const char *name, uint32_t own)
{
    return handle__word(in->bytes, at) == own ||
           handle__log(in->owner, in->site, "cannot %s: %s is %llu in the %s, %llu here",
                       in->format->verb, name, HANDLE__NUMBER(handle__word(in->bytes, at)),
                       in->format->noun, HANDLE__NUMBER(own));
}

/* Whether the bytes came from a table or map like this one. */
static bool handle__check_kind(const Handle__Input *in, const HandleTable *table,
                               uint32_t item_size)
{
    static const char fields[][20] = {
        "index_bits", "generation_bits", "tag_bits",   "tag",
        "wrap",       "item_size",       "item_align", "the number of maps"};
    unsigned char own[HANDLE__KIND_WORDS * 4];
    handle__put_kind(in->format, table, item_size, own);
    for (unsigned at = HANDLE__AT_LAYOUT; at < in->format->kind_words; at++) {
        if (handle__word(in->bytes, at) == handle__word(own, at)) continue;
        char column[32];
        const char *name = column;
        if (at < HANDLE__AT_COLUMNS) name = fields[at - HANDLE__AT_LAYOUT];
        else if (at >= HANDLE__AT_ITEM_OFFSET)
            name = fields[at - HANDLE__AT_LAYOUT - HANDLE_MAX_COLUMNS];
        else snprintf(column, sizeof column, "columns[%u].size", at - HANDLE__AT_COLUMNS);
        return handle__check_field(in, at, name, handle__word(own, at));
    }
    return true;
}

static bool handle__check_room(const Handle__Input *in, const HandleTable *table, uint32_t touched)
{
    return touched <= table->max_capacity ||
           handle__log(in->owner, in->site,
                       "cannot %s: the %s has %llu slots, and max_capacity is %llu",
                       in->format->verb, in->format->noun, HANDLE__NUMBER(touched),
                       HANDLE__NUMBER(table->max_capacity));
}

/* Writes the slot of each pending id, in order, as words from `at` on. */
static void handle__put_pending(const HandleTable *table, unsigned char *out, size_t at)
{
    for (uint32_t queue = HANDLE__NOW; queue <= HANDLE__LATER; queue++)
        for (uint32_t index = handle__first(table, queue); index != queue;
             index = handle__note(table, index)->next)
            handle__put_word(out, at++, index);
}

/* The last step of a load or a restore: queues those ids again, and tells the trace. */
static void handle__resume(HandleTable *table, const unsigned char *pending, uint32_t count,
                           Handle__Site site)
{
    for (uint32_t i = 0; i < count; i++)
        handle__enqueue(table, handle_id(handle__word(pending, i)), HANDLE__LATER,
                        handle__nowhere());
    if (table->open > table->peak) table->peak = table->open;
    handle__choose_paths(table);
    handle__trace(&table->owner, 'r', NULL, 0, 0, site);
    handle__trace_slots(table, 'a', 0, table->used, NULL, site);
}

/* Makes room for that many slots. */
static bool handle__reserve(HandleTable *table, uint32_t capacity, Handle__Site site)
{
    Handle__Block old = table->block;
    if (capacity <= table->capacity) return true;
    if (!handle__layered_grow(table, capacity, site)) return false;
    handle__free(&table->owner, &old);
    return true;
}

/* The same as handle__map_grow, for a caller that has no item to read. */
static bool handle__map_reserve(HandleMap *map, uint32_t span, uint32_t count)
{
    Handle__Block old = map->packed;
    if (!handle__map_grow(map, span, count, handle__nowhere())) return false;
    if (old.base != map->packed.base) handle__map_free(map, old, handle__nowhere());
    return true;
}

/* ---- Saves: a table -------------------------------------------------------------------------- */

/*  A table's save, version 1:

        header    "HNDL", 1, index_bits, generation_bits, tag_bits, tag, wrap, item_size,
                  16 column sizes, slots, used, live, pending, first live, first free
        slots     for each: the highest generation issued, the live generation or 0, next
        pending   the slot of each pending id, in order
        items     for each live id: its item, then its cells, with no padding
        checksum

    `next` chains the live slots in the order of their items and rows, and the free slots in the
    order of their reuse; 0xFFFFFFFF ends a chain. Slots from `used` on are dead and in no chain. */

/* The rest of the header, and the words of a slot's record. */
enum {
    HANDLE__AT_SLOTS = HANDLE__AT_COLUMNS + HANDLE_MAX_COLUMNS,
    HANDLE__AT_USED,
    HANDLE__AT_LIVE,
    HANDLE__AT_PENDING,
    HANDLE__AT_FIRST_LIVE,
    HANDLE__AT_FIRST_FREE,
    HANDLE__HEADER_WORDS
};
enum { HANDLE__AT_SPENT, HANDLE__AT_GENERATION, HANDLE__AT_NEXT, HANDLE__SLOT_WORDS };

static const Handle__Format handle__table_format = {
    "HNDL", "load", "save", "saved table", HANDLE__AT_SLOTS, HANDLE__HEADER_WORDS + 1};

/* Which word of the save a field of a slot is. The pending slots follow the last slot. */
static size_t handle__slot_at(uint32_t index, int field)
{
    return HANDLE__HEADER_WORDS + (size_t)index * HANDLE__SLOT_WORDS + (size_t)field;
}

static uint32_t handle__saved(const unsigned char *in, uint32_t index, int field)
{
    return handle__word(in, handle__slot_at(index, field));
}

/* The generation of the id that lives in a slot of the save, or 0. */
static uint32_t handle__saved_life(const unsigned char *in, uint32_t index)
{
    if (index >= handle__word(in, HANDLE__AT_SLOTS)) return 0;
    return handle__saved(in, index, HANDLE__AT_GENERATION);
}

static uint64_t handle__save_size(uint64_t touched, uint64_t pending, uint64_t live,
                                  uint64_t payload)
{
    return handle__plus((HANDLE__HEADER_WORDS + touched * HANDLE__SLOT_WORDS + pending + 1) * 4,
                        live, payload);
}

HANDLE_API size_t handle_table_save(const HandleTable *table, void *out, size_t size)
{
    if (!table->stride) return 0;
    /* A save is smaller than the table's own memory, so this cannot overflow. */
    size_t needed = (size_t)handle__save_size(table->touched, table->removal.pending, table->count,
                                              handle__payload(table));
    unsigned char *bytes = (unsigned char *)out;
    if (!bytes || size < needed) return needed;

    /* The header and the slots, with no chains yet. */
    uint32_t counts[] = {table->touched,         table->used,  table->count,
                         table->removal.pending, HANDLE__NONE, HANDLE__NONE};
    handle__put_kind(&handle__table_format, table, table->item_size, bytes);
    for (size_t at = HANDLE__AT_SLOTS; at < HANDLE__HEADER_WORDS; at++)
        handle__put_word(bytes, at, counts[at - HANDLE__AT_SLOTS]);
    for (uint32_t index = 0; index < table->touched; index++) {
        uint64_t key = handle__lives(table, index) ? *handle__key(table, index) : 0;
        handle__put_word(bytes, handle__slot_at(index, HANDLE__AT_SPENT),
                         handle__ever_spent(table, index));
        handle__put_word(bytes, handle__slot_at(index, HANDLE__AT_GENERATION),
                         handle__generation(table, key));
        handle__put_word(bytes, handle__slot_at(index, HANDLE__AT_NEXT), HANDLE__NONE);
    }
    handle__put_pending(table, bytes, handle__slot_at(table->touched, 0));

    /* Chain the free slots. `end` is the word that ends the chain so far. */
    size_t end = HANDLE__AT_FIRST_FREE;
    uint32_t index = table->next_free;
    for (uint32_t left = table->open - table->count; left > 0; left--) {
        handle__put_word(bytes, end, index);
        end = handle__slot_at(index, HANDLE__AT_NEXT);
        index = handle__index(table, *handle__key(table, index));
    }

    /* Chain the live slots, and write their items and cells in the same order. */
    unsigned char *to = bytes + (handle__slot_at(table->touched, 0) + table->removal.pending) * 4;
    HandleTableIter iter = handle_table_iter(table);
    end = HANDLE__AT_FIRST_LIVE;
    for (uint32_t row = 0; row < table->count; row++) {
        if (table->arrays.columns) iter.id = handle__ids(table)[row];
        else handle_table_next(&iter);
        index = handle__index(table, iter.id.bits);
        handle__put_word(bytes, end, index);
        end = handle__slot_at(index, HANDLE__AT_NEXT);
        memcpy(to, handle__item(table, index), table->item_size);
        to += table->item_size;
        for (uint32_t i = 0; i < table->arrays.columns; i++) {
            memcpy(to, handle__cell(table, row, i), table->arrays.sizes[HANDLE__COLUMNS + i]);
            to += table->arrays.sizes[HANDLE__COLUMNS + i];
        }
    }
    handle__put_word(to, 0, handle__checksum(bytes, needed - 4));
    return needed;
}

/* Whether a chain is `length` used slots, all live or all free. One that ends has no slot twice. */
static bool handle__check_chain(const HandleTable *table, const unsigned char *in, bool live,
                                uint32_t length)
{
    uint32_t index = handle__word(in, live ? HANDLE__AT_FIRST_LIVE : HANDLE__AT_FIRST_FREE);
    for (; length > 0; length--, index = handle__saved(in, index, HANDLE__AT_NEXT)) {
        if (index >= handle__word(in, HANDLE__AT_USED)) return false;
        if (live != (handle__saved_life(in, index) != 0)) return false;
        if (!live && handle__is_last(table, handle__saved(in, index, HANDLE__AT_SPENT)))
            return false;
    }
    return index == HANDLE__NONE;
}

/* Whether the slots make a table. A checksum shows no more than that the bytes are as written. */
static bool handle__check_slots(const HandleTable *table, const unsigned char *in)
{
    uint32_t touched = handle__word(in, HANDLE__AT_SLOTS), used = handle__word(in, HANDLE__AT_USED);
    uint32_t live = 0, free_slots = 0;
    for (uint32_t index = 0; index < touched; index++) {
        uint32_t spent = handle__saved(in, index, HANDLE__AT_SPENT);
        uint32_t generation = handle__saved_life(in, index);
        if (spent > table->last_generation || generation > spent) return false;
        if (generation) live++;
        else if (index < used && !handle__is_last(table, spent)) free_slots++;
    }
    for (uint32_t i = 0; i < handle__word(in, HANDLE__AT_PENDING); i++)
        if (!handle__saved_life(in, handle__word(in, handle__slot_at(touched, 0) + i)))
            return false;
    return used <= touched && live == handle__word(in, HANDLE__AT_LIVE) &&
           handle__check_chain(table, in, true, live) &&
           handle__check_chain(table, in, false, free_slots);
}

static bool handle__check_save(const Handle__Input *in, const HandleTable *table)
{
    if (!handle__check_header(in)) return false;
    uint32_t touched = handle__word(in->bytes, HANDLE__AT_SLOTS);
    uint64_t payload = 0;
    for (size_t at = HANDLE__AT_ITEM_SIZE; at < HANDLE__AT_SLOTS; at++)
        payload += handle__word(in->bytes, at);
    uint64_t stated = handle__save_size(touched, handle__word(in->bytes, HANDLE__AT_PENDING),
                                        handle__word(in->bytes, HANDLE__AT_LIVE), payload);
    return handle__check_size(in, stated) && handle__check_checksum(in) &&
           handle__check_kind(in, table, table->item_size) &&
           handle__check_room(in, table, touched) &&
           (handle__check_slots(table, in->bytes) ||
            handle__refuse_damage(in, "its slots make no table"));
}

/* Brings an id back to life with the item and cells at `from`. Returns the end of those. */
static const unsigned char *handle__revive(HandleTable *table, uint32_t index, uint32_t generation,
                                           const unsigned char *from)
{
    HandleId id = handle_id(handle__make_key(table, index, generation));
    uint32_t spent = handle__ever_spent(table, index);
    if (spent > generation) handle__note(table, index)->ceiling = spent, table->loads.ceilings++;
    if (handle__is_last(table, spent)) table->retired--, table->on_last_generation++;
    *handle__key(table, index) = id.bits;

    memcpy(handle__item(table, index), from, table->item_size);
    from += table->item_size;
    if (table->arrays.columns) handle__add_row(table, id, table->count);
    for (uint32_t i = 0; i < table->arrays.columns; i++) {
        memcpy(handle__cell(table, table->count, i), from,
               table->arrays.sizes[HANDLE__COLUMNS + i]);
        from += table->arrays.sizes[HANDLE__COLUMNS + i];
    }
    table->count++;
    table->open++;
    return from;
}

HANDLE_API bool handle_table_load_at(HandleTable *table, const void *in, size_t size,
                                     const char *file, int line)
{
    /* Do all that can fail first. */
    Handle__Site site = {file, line};
    const unsigned char *bytes = (const unsigned char *)in;
    Handle__Input input = {bytes, size, &handle__table_format, &table->owner, site};
    if (!handle__outside_callbacks(table, "load", site) ||
        !handle__may_issue(table, "load", site) || !handle__check_save(&input, table))
        return false;
    uint32_t saved = handle__word(bytes, HANDLE__AT_SLOTS);
    uint32_t used = handle__word(bytes, HANDLE__AT_USED);
    if (!handle__reserve(table, saved, site)) return false;

    /* Ids that the save lacks are removed like any others, which keeps the maps in step. */
    for (HandleTableIter iter = handle_table_iter(table); handle_table_next(&iter);)
        if (handle__saved_life(bytes, handle__index(table, iter.id.bits)) !=
            handle__generation(table, iter.id.bits))
            handle__enqueue(table, iter.id, HANDLE__NOW, site);
    handle__drain_closed(table, site);
    for (uint32_t index = 0; HANDLE__DEBUGGING(table) && index < used; index++)
        if (!handle__lives(table, index)) handle__debug_add(table, handle_id(index), site);

    /* Make every slot dead, having spent what either table has. So no id is issued twice. */
    uint32_t touched = (uint32_t)handle__max(saved, table->touched), index;
    handle__forget_ids(table);
    table->retired = table->worn_out = 0;
    for (index = 0; index < touched; index++) {
        uint32_t spent = index < saved ? handle__saved(bytes, index, HANDLE__AT_SPENT) : 0;
        spent = (uint32_t)handle__max(spent, handle__ever_spent(table, index));
        handle__blank(table, index, spent);
        handle__blank_note(table, index);
        table->retired += handle__is_last(table, spent);
    }
    table->touched = touched;
    table->arrays.noted = used;
    handle__set_used(table, used);

    /* Revive the saved ids, in the order of their rows. */
    uint32_t pending = handle__word(bytes, HANDLE__AT_PENDING);
    const unsigned char *queue = bytes + handle__slot_at(saved, 0) * 4,
                        *from = queue + (size_t)pending * 4;
    for (index = handle__word(bytes, HANDLE__AT_FIRST_LIVE); index != HANDLE__NONE;
         index = handle__saved(bytes, index, HANDLE__AT_NEXT))
        from = handle__revive(table, index, handle__saved_life(bytes, index), from);

    /* Link the saved free slots in their order, but for those that this table has worn out. */
    uint32_t last = HANDLE__NONE;
    for (index = handle__word(bytes, HANDLE__AT_FIRST_FREE); index != HANDLE__NONE;
         index = handle__saved(bytes, index, HANDLE__AT_NEXT)) {
        if (handle__is_last(table, handle__ever_spent(table, index))) continue;
        if (last == HANDLE__NONE) table->next_free = index;
        else handle__set_dead(table, last, index, handle__ever_spent(table, last));
        handle__set_dead(table, index, table->index_mask, handle__ever_spent(table, index));
        last = index;
        table->open++;
    }
    handle__resume(table, queue, pending, site);
    return true;
}

/* ---- Saves: a map ---------------------------------------------------------------------------- */

/*  A map's save, version 1:

        header    "HMAP", 1, index_bits, generation_bits, tag_bits, tag, wrap, item_size, count
        ids       for each row: the low word of its id, then the high word
        items     for each row: its item
        checksum */
enum { HANDLE__AT_COUNT = HANDLE__AT_ITEM_SIZE + 1, HANDLE__AT_IDS };

static const Handle__Format handle__map_format = {
    "HMAP", "load", "save", "saved map", HANDLE__AT_COUNT, HANDLE__AT_IDS + 1};

static uint64_t handle__map_save_size(uint32_t count, uint32_t item_size)
{
    return handle__plus((HANDLE__AT_IDS + 1) * 4, count, sizeof(HandleId) + (uint64_t)item_size);
}

/* Which word the id of a row starts at. The items follow the last id. */
static size_t handle__id_at(uint32_t row)
{
    return HANDLE__AT_IDS + (size_t)row * 2;
}

static HandleId handle__saved_id(const unsigned char *in, uint32_t row)
{
    size_t at = handle__id_at(row);
    return handle_id(handle__word(in, at) | (uint64_t)handle__word(in, at + 1) << 32);
}

HANDLE_API size_t handle_map_save(const HandleMap *map, void *out, size_t size)
{
    if (!map->table) return 0;
    size_t needed = (size_t)handle__map_save_size(map->count, map->item_size);
    unsigned char *bytes = (unsigned char *)out;
    if (!bytes || size < needed) return needed;

    handle__put_kind(&handle__map_format, map->table, map->item_size, bytes);
    handle__put_word(bytes, HANDLE__AT_COUNT, map->count);
    for (uint32_t row = 0; row < map->count; row++) {
        handle__put_word(bytes, handle__id_at(row), (uint32_t)map->ids[row].bits);
        handle__put_word(bytes, handle__id_at(row) + 1, (uint32_t)(map->ids[row].bits >> 32));
    }
    if (map->count)
        memcpy(bytes + handle__id_at(map->count) * 4, map->items,
               (size_t)map->count * map->item_size);
    handle__put_word(bytes + needed - 4, 0, handle__checksum(bytes, needed - 4));
    return needed;
}

/* Whether the saved ids are live, and none is there twice. Gives the slots that they span. */
static bool handle__check_ids(const Handle__Input *in, HandleTable *table, uint32_t count,
                              uint32_t *span)
{
    /* To find a repeat with no memory, make each id look dead once it is seen. Then undo that. */
    uint32_t good = 0;
    for (; good < count && handle_table_valid(table, handle__saved_id(in->bytes, good)); good++) {
        uint32_t index = handle__index(table, handle__saved_id(in->bytes, good).bits);
        *handle__key(table, index) ^= 1;
        if (index >= *span) *span = index + 1;
    }
    for (uint32_t row = 0; row < good; row++)
        *handle__key(table, handle__index(table, handle__saved_id(in->bytes, row).bits)) ^= 1;
    if (good == count) return true;

    HandleId bad = handle__saved_id(in->bytes, good);
    if (bad.bits == 0 || handle_table_valid(table, bad))
        return handle__refuse_damage(in, bad.bits ? "it has an id twice" : "it has the null id");
    return handle__refuse_id(in->owner, table, bad, "load: the table must be loaded first",
                             in->site);
}

HANDLE_API bool handle_map_load(HandleMap *map, const void *in, size_t size)
{
    /* Do all that can fail first. */
    HandleTable *table = map->table;
    const unsigned char *bytes = (const unsigned char *)in;
    Handle__Input input = {bytes, size, &handle__map_format, &map->owner, handle__nowhere()};
    if (!handle__map_may_change(map, "load", handle__nowhere()) || !handle__check_header(&input))
        return false;
    uint32_t count = handle__word(bytes, HANDLE__AT_COUNT), span = 0;
    uint64_t stated = handle__map_save_size(count, handle__word(bytes, HANDLE__AT_ITEM_SIZE));
    if (!handle__check_size(&input, stated) || !handle__check_checksum(&input) ||
        !handle__check_kind(&input, table, map->item_size) ||
        !handle__check_ids(&input, table, count, &span) || !handle__map_reserve(map, span, count))
        return false;

    /* Ids that the destructors remove stay live until the drain, so the checks above still hold. */
    handle__map_take_all(map);
    for (uint32_t row = 0; row < count; row++) {
        map->ids[row] = handle__saved_id(bytes, row);
        map->rows[handle__index(table, map->ids[row].bits)] = row;
    }
    if (count) memcpy(map->items, bytes + handle__id_at(count) * 4, (size_t)count * map->item_size);
    map->count = count;
    if (count > map->peak) map->peak = count;
    handle__drain(table, false, handle__nowhere());
    return true;
}

/* ---- Snapshots ------------------------------------------------------------------------------- */

/*  A snapshot is the table's own arrays, cut to the part that is in use:

        header     the kind of table, Handle__Counts, and three words for each map
        slots      up to `used`, with the items of dead ones zeroed
        spent      a word for each cleared slot; if any slot has a ceiling, for all slots
        pending    the slot of each pending id, in order
        columns    the ids of the rows, then each column
        maps       for each: its ids and its items; and its rows, unless they are mostly empty

    Nothing in it may depend on the capacity, on debug, or on what dead memory happens to hold. */

typedef struct Handle__Counts {
    uint32_t worn_out, used, touched, count, open, next_free, retired, on_last_generation, ceilings,
        pending;
} Handle__Counts;

/* A map's shape, in the header. span is 1 + the highest slot that has an item. */
enum { HANDLE__MAP_ITEM_SIZE, HANDLE__MAP_COUNT, HANDLE__MAP_SPAN, HANDLE__MAP_WORDS };
enum { HANDLE__SHAPE_SIZE = HANDLE__MAP_WORDS * 4 };
enum { HANDLE__AT_FIRST_MAP = HANDLE__KIND_WORDS + sizeof(Handle__Counts) / 4 };

static const Handle__Format handle__snapshot_format = {
    "HSNP", "restore", "snapshot", "snapshot", HANDLE__KIND_WORDS, HANDLE__AT_FIRST_MAP};

/* Copying a map's rows is faster than rebuilding them, but wasteful for a rare component. */
static bool handle__is_dense(uint32_t count, uint32_t span)
{
    return count >= span / 4;
}

static uint32_t handle__map_span(const HandleMap *map)
{
    uint32_t span = handle__at_most(map->table->used, map->slot_count);
    if (handle__is_dense(map->count, span)) {
        while (span > 0 && map->rows[span - 1] == HANDLE__NONE) span--;
        return span;
    }
    span = 0;
    for (uint32_t row = 0; row < map->count; row++)
        span =
            (uint32_t)handle__max(span, (size_t)handle__index(map->table, map->ids[row].bits) + 1);
    return span;
}

static uint64_t handle__plus_map(uint64_t total, const HandleMap *map, uint32_t count,
                                 uint32_t span)
{
    total = handle__plus(
        total, HANDLE__MAP_WORDS + (handle__is_dense(count, span) ? (uint64_t)span : 0), 4);
    return handle__plus(total, count, sizeof(HandleId) + (uint64_t)map->item_size);
}

/* The size of a snapshot but for its maps. */
static uint64_t handle__snapshot_size(const HandleTable *table, const Handle__Counts *counts)
{
    uint64_t spent = counts->touched - (counts->ceilings ? 0 : counts->used);
    uint64_t row =
        table->arrays.columns ? sizeof(HandleId) + handle__payload(table) - table->item_size : 0;
    uint64_t size = handle__plus((HANDLE__AT_FIRST_MAP + spent + counts->pending) * 4, counts->used,
                                 table->stride);
    return handle__plus(size, counts->count, row);
}

/* Where the stretch of slots that lies in one piece with this one ends. */
static uint32_t handle__stretch_end(const HandleTable *table, uint32_t index)
{
    if (index >= table->scattered) return table->used;
    return handle__at_most((uint64_t)2 << handle__top_bit(index), table->used);
}

static unsigned char *handle__write(unsigned char *to, const void *array, size_t count, size_t size)
{
    if (count) memcpy(to, array, count * size);
    return to + count * size;
}

static const unsigned char *handle__read(const unsigned char *from, void *array, size_t count,
                                         size_t size)
{
    if (count) memcpy(array, from, count * size);
    return from + count * size;
}

HANDLE_API size_t handle_table_snapshot(const HandleTable *table, void *out, size_t size)
{
    if (!table->stride) return 0;
    Handle__Counts counts = {
        table->worn_out,       table->used,           table->touched, table->count,
        table->open,           table->next_free,      table->retired, table->on_last_generation,
        table->loads.ceilings, table->removal.pending};
    uint64_t needed = handle__snapshot_size(table, &counts);
    for (const HandleMap *map = table->maps.newest; map; map = map->next)
        needed = handle__plus_map(needed, map, map->count, handle__map_span(map));
    unsigned char *bytes = (unsigned char *)out;
    if (!bytes || size < needed) return (size_t)needed; /* less than the memory that it copies */

    handle__put_kind(&handle__snapshot_format, table, table->item_size, bytes);
    unsigned char *shape =
        handle__write(bytes + (size_t)HANDLE__KIND_WORDS * 4, &counts, 1, sizeof counts);
    unsigned char *to = shape + (size_t)handle__word(bytes, HANDLE__AT_MAPS) * HANDLE__SHAPE_SIZE;

    /* The slots. A dead item holds what it last did, or the debug fill, so zero it in the copy. The
       free list leads to each, unless some are retired. */
    unsigned char *items = to + table->item_offset;
    for (uint32_t index = 0, end; index < table->used; index = end) {
        end = handle__stretch_end(table, index);
        to = handle__write(to, handle__item(table, index) - table->item_offset, end - index,
                           table->stride);
    }
    if (table->item_size && table->open == table->used) {
        uint32_t index = table->next_free;
        for (uint32_t left = table->open - table->count; left > 0; left--) {
            memset(items + (size_t)index * table->stride, 0, table->item_size);
            index = handle__index(table, *handle__key(table, index));
        }
    } else if (table->item_size) {
        for (uint32_t index = 0; index < table->used; index++)
            if (!handle__lives(table, index))
                memset(items + (size_t)index * table->stride, 0, table->item_size);
    }

    /* What the notes know. */
    for (uint32_t index = table->loads.ceilings ? 0 : table->used; index < table->touched;
         index++, to += 4)
        handle__put_word(to, 0, handle__ever_spent(table, index));
    handle__put_pending(table, to, 0);
    to += (size_t)table->removal.pending * 4;

    /* The packed arrays. */
    if (table->arrays.columns)
        to = handle__write(to, handle__ids(table), table->count, sizeof(HandleId));
    for (uint32_t i = HANDLE__COLUMNS; i < HANDLE__COLUMNS + table->arrays.columns; i++)
        to = handle__write(to, table->arrays.at[i], table->count, table->arrays.sizes[i]);
    for (const HandleMap *map = table->maps.newest; map;
         map = map->next, shape += HANDLE__SHAPE_SIZE) {
        uint32_t span = handle__map_span(map);
        handle__put_word(shape, HANDLE__MAP_ITEM_SIZE, map->item_size);
        handle__put_word(shape, HANDLE__MAP_COUNT, map->count);
        handle__put_word(shape, HANDLE__MAP_SPAN, span);
        to = handle__write(to, map->ids, map->count, sizeof(HandleId));
        to = handle__write(to, map->items, map->count, map->item_size);
        if (handle__is_dense(map->count, span))
            to = handle__write(to, map->rows, span, sizeof(uint32_t));
    }
    HANDLE_ASSERT(to == bytes + needed);
    return (size_t)needed;
}

/* Checks the shape and the length, and gives the counts. */
static bool handle__check_snapshot(const Handle__Input *in, const HandleTable *table,
                                   Handle__Counts *counts)
{
    if (!handle__check_header(in) || !handle__check_kind(in, table, table->item_size)) return false;
    memcpy(counts, in->bytes + (size_t)HANDLE__KIND_WORDS * 4, sizeof *counts);
    bool ordered = counts->pending <= counts->count && counts->count <= counts->open &&
                   counts->open <= counts->used && counts->used <= counts->touched;
    uint64_t stated = handle__snapshot_size(table, counts);

    size_t at = HANDLE__AT_FIRST_MAP;
    for (const HandleMap *map = table->maps.newest; map; map = map->next, at += HANDLE__MAP_WORDS) {
        if (in->size / 4 < at + HANDLE__MAP_WORDS)
            return handle__log(in->owner, in->site,
                               "cannot restore: the snapshot is truncated within its header");
        Handle__Input of_map = {in->bytes, in->size, in->format, &map->owner, in->site};
        if (!handle__check_field(&of_map, at + HANDLE__MAP_ITEM_SIZE, "item_size", map->item_size))
            return false;
        uint32_t count = handle__word(in->bytes, at + HANDLE__MAP_COUNT);
        uint32_t span = handle__word(in->bytes, at + HANDLE__MAP_SPAN);
        ordered = ordered && count <= span && span <= counts->used;
        stated = handle__plus_map(stated, map, count, span);
    }
    if (!ordered) return handle__refuse_damage(in, "its counts make no table");
    return handle__check_size(in, stated) && handle__check_room(in, table, counts->touched);
}

/* Before the slots at `from` replace the table's: an id that lives on keeps its record. */
static void handle__debug_restore(HandleTable *table, const unsigned char *from, uint32_t used)
{
    const Handle__Origin unknown = {0, 0};
    for (uint32_t index = 0; index < handle__max(used, table->used); index++) {
        uint64_t key = 0;
        if (index < used)
            memcpy(&key, from + (size_t)index * table->stride + table->item_offset - sizeof key,
                   sizeof key);
        if (handle__lives(table, index)) {
            if (key == *handle__key(table, index)) continue;
            handle__record_death(table, handle_id(*handle__key(table, index)), false, unknown);
        }
        handle__debug_add(table, handle_id(index), handle__nowhere());
    }
}

/* Reads a map's arrays at `from`, and returns their end. No row from was_used on is set. */
static const unsigned char *handle__restore_map(HandleMap *map, const unsigned char *shape,
                                                const unsigned char *from, uint32_t was_used)
{
    uint32_t count = handle__word(shape, HANDLE__MAP_COUNT);
    uint32_t span = handle__word(shape, HANDLE__MAP_SPAN);
    uint32_t copied = handle__is_dense(count, span) ? span : 0;

    /* Empty the rows that the copy will not cover: one by one if they are few. */
    uint32_t dirty = handle__at_most(was_used, map->slot_count);
    if (!handle__is_dense(map->count, dirty)) handle__map_forget(map);
    else if (dirty > copied) memset(map->rows + copied, 0xFF, (dirty - copied) * sizeof(uint32_t));

    from = handle__read(from, map->ids, count, sizeof(HandleId));
    from = handle__read(from, map->items, count, map->item_size);
    from = handle__read(from, map->rows, copied, sizeof(uint32_t));
    for (uint32_t row = 0; !copied && row < count; row++)
        map->rows[map->ids[row].bits & map->index_mask] = row;
    map->count = count;
    if (count > map->peak) map->peak = count;
    handle__map_disturb(map);
    return from;
}

HANDLE_API bool handle_table_restore(HandleTable *table, const void *in, size_t size)
{
    /* Do all that can fail first. */
    const unsigned char *bytes = (const unsigned char *)in;
    Handle__Input input = {bytes, size, &handle__snapshot_format, &table->owner, handle__nowhere()};
    Handle__Counts counts;
    if (!handle__outside_callbacks(table, "restore", input.site) ||
        !handle__may_issue(table, "restore", input.site) ||
        !handle__check_snapshot(&input, table, &counts) ||
        !handle__reserve(table, counts.touched, input.site))
        return false;
    const unsigned char *shape = bytes + (size_t)HANDLE__AT_FIRST_MAP * 4, *from = shape;
    for (HandleMap *map = table->maps.newest; map; map = map->next, from += HANDLE__SHAPE_SIZE)
        if (!handle__map_reserve(map, handle__word(from, HANDLE__MAP_SPAN),
                                 handle__word(from, HANDLE__MAP_COUNT)))
            return false;
    if (HANDLE__DEBUGGING(table)) handle__debug_restore(table, from, counts.used);

    /* Start from blank notes. Those of used slots already are, but for queues and ceilings. */
    uint32_t was_used = table->used, index, end;
    while (table->removal.pending) handle__dequeue(table, handle__first(table, HANDLE__LATER));
    for (index = table->loads.ceilings ? 0 : table->arrays.noted; index < counts.touched; index++) {
        handle__blank(table, index, 0);
        handle__blank_note(table, index);
    }
    table->arrays.noted = counts.used;

    /* The counts and the slots. */
    handle__set_used(table, counts.used);
    table->worn_out = counts.worn_out;
    table->touched = counts.touched;
    table->count = counts.count;
    table->open = counts.open;
    table->next_free = counts.next_free;
    table->retired = counts.retired;
    table->on_last_generation = counts.on_last_generation;
    table->loads.ceilings = counts.ceilings;
    for (index = 0; index < table->used; index = end) {
        end = handle__stretch_end(table, index);
        from = handle__read(from, handle__item(table, index) - table->item_offset, end - index,
                            table->stride);
    }
    for (index = 0; HANDLE__DEBUGGING(table) && index < table->used; index++)
        if (!handle__lives(table, index)) handle__fill_dead(table, index);

    /* What the notes knew. */
    for (index = table->loads.ceilings ? 0 : table->used; index < table->touched;
         index++, from += 4) {
        uint32_t spent = handle__word(from, 0);
        if (index >= table->used) handle__set_dead(table, index, index, spent);
        else if (spent != handle__ever_spent(table, index))
            handle__note(table, index)->ceiling = spent;
    }
    const unsigned char *queue = from;
    from += (size_t)counts.pending * 4;

    /* The packed arrays, and the rows that lead into them. */
    if (table->arrays.columns)
        from = handle__read(from, handle__ids(table), table->count, sizeof(HandleId));
    for (uint32_t row = 0; table->arrays.columns && row < table->count; row++)
        handle__rows(table)[handle__index(table, handle__ids(table)[row].bits)] = row;
    for (uint32_t i = HANDLE__COLUMNS; i < HANDLE__COLUMNS + table->arrays.columns; i++)
        from = handle__read(from, table->arrays.at[i], table->count, table->arrays.sizes[i]);
    for (HandleMap *map = table->maps.newest; map; map = map->next, shape += HANDLE__SHAPE_SIZE)
        from = handle__restore_map(map, shape, from, was_used);
    HANDLE_ASSERT(from == bytes + size);
    handle__resume(table, queue, counts.pending, input.site);
    return true;
}

#endif /* HANDLE_NO_SAVE */

/* ---- Sizes for other languages --------------------------------------------------------------- */

HANDLE_API size_t handle_sizeof(const char *type)
{
#define HANDLE__IF_NAMED(Type) (strcmp(type, #Type) == 0 ? sizeof(Type) : 0)
    if (!type) return 0;
    return HANDLE__IF_NAMED(HandleId) + HANDLE__IF_NAMED(HandleColumn) +
           HANDLE__IF_NAMED(HandleHolder) + HANDLE__IF_NAMED(HandleTable) +
           HANDLE__IF_NAMED(HandleTableDesc) + HANDLE__IF_NAMED(HandleTableStats) +
           HANDLE__IF_NAMED(HandleTableIter) + HANDLE__IF_NAMED(HandleMap) +
           HANDLE__IF_NAMED(HandleMapDesc) + HANDLE__IF_NAMED(HandleMapStats) +
           HANDLE__IF_NAMED(HandleJoinIter);
}

#endif /* HANDLE_MINIMAL */
#endif /* HANDLE_IMPLEMENTATION */
