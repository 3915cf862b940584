/* handle.h 1.0.0: ids that safely outlive their objects.
SPDX-License-Identifier: MIT-0

USE

    Copy this file into your project and include it where you need it. In one C99 or C++11 file,
    define HANDLE_IMPLEMENTATION first. The examples are C: in C++, start a struct as `= {}`, and
    then set its fields.

    A HandleTable stores objects and gives out an id for each. Keep ids where you would have kept
    pointers: once the object is gone, its id gives NULL. A HandleMap attaches a component to some
    of a table's ids. The promise:

        A table never issues the same id twice, and no 64-bit value but a live id resolves.

EXAMPLE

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

IDS

    An id is index, generation and tag, from the low bits up, and nothing above them. By default:

         63      53 52   49 48            25 24             0
        |    0     |  tag  |   generation   |     index      |

    That fits 53 bits, so it survives a double, JSON and Lua. Once index_bits is given, a tag_bits
    of 0 means no tag; otherwise there is room for tags up to 15. generation_bits defaults to what
    is left of 53. With index_bits 20 and generation_bits 12, id.bits fits a uint32_t.

    The index picks a slot. A slot's generation starts at 1, and steps each time that the slot is
    reused or its id reissued. The slot freed last is reused first. One whose generations are used
    up is retired, not wrapped: it still counts towards the capacity, and the stats count it. So a
    table issues at most slots * (2^generation_bits - 1) ids in its life, and is then full.

    Where that is too few, desc.wrap starts a worn slot again at 1, and gives up the promise: a
    stale id names a stranger once its slot has been reused 2^generation_bits - 1 times. In a busy
    table with 12 bits, that can be within a second.

    Tables with different tags refuse each other's ids; with the same tag they cannot tell them
    apart. HANDLE_ID_TYPE has the compiler do so:

    ```c
    #define HANDLE_IMPLEMENTATION
    #include "handle.h"

    typedef struct Mesh { int triangles; } Mesh;
    HANDLE_ID_TYPE(MeshId, uint32_t);
    HANDLE_ID_TYPE(TextureId, uint32_t);
    HANDLE_TYPED_CALLS(mesh, MeshId, Mesh)

    int main(void)
    {
        HandleTable meshes;
        HandleTableDesc desc = {.item_size = sizeof(Mesh), .index_bits = 16, .generation_bits = 16};
        if (!handle_table_init(&meshes, &desc)) return 1;
        MeshId cube = mesh_add(&meshes, &(Mesh){12});
        int triangles = mesh_get(&meshes, cube)->triangles;   // a TextureId would not compile
        handle_table_destroy(&meshes);
        return triangles != 12;
    }
    ```

MEMORY

        slots     | key | item | key | item | key | item |     by index: for lookup by id
        column 0  | cell | cell |                              by row: packed, for iteration
        column 1  |  cell  |  cell  |

    A live slot's key is its whole id, so a lookup is one bounds check and one comparison, beside
    the item that it is after. A dead slot's key has the next free slot in place of its own index,
    so nothing equals it. Columns are a struct of arrays, each aligned to at least 64 bytes for
    vector code, with one row for each live id. A removal moves the last row into the gap.

    An id takes 20 bytes (8 of key, 12 that lookups never touch), and its item rounded up to 8. An
    item aligned to more than 8 widens the key's room to that alignment; so a 16-byte item of floats
    saves 8 bytes with item_align = 4. Columns add 12 bytes and the cells. Ten million bare ids take
    200 MB. A map takes 8 bytes beside each item, and 4 for each slot of its table.

    A table or map that is full doubles, which copies its contents: that add takes O(count). Give a
    capacity to avoid it. Neither shrinks, since the slots remember their generations. With a buffer
    a table has `capacity` slots, or else max_capacity, or else all that fit.

        a pointer to      lasts until
        a table's item    the next add or load; for ever if the table cannot grow, which is so with
                          a buffer, or with capacity equal to max_capacity
        a column or cell  the next add, removal or load
        a map's item      the next add to the map, or removal from it or from its table

COMPONENTS

    A map is attached to its table, which keeps it in step: remove and clear take an id's items
    with them, reissue keeps them, and load keeps those whose ids stay live. A stale id never reads
    the item of its slot's next owner.

    ```c
    #define HANDLE_IMPLEMENTATION
    #include "handle.h"

    int main(void)
    {
        HandleTable world;
        HandleMap heights, speeds;
        HandleMapDesc floats = {.table = &world, .item_size = sizeof(float)};
        if (!handle_table_init(&world, NULL)) return 1;
        if (!handle_map_init(&heights, &floats) || !handle_map_init(&speeds, &floats)) return 1;

        HandleId rock = handle_table_add(&world, NULL), bird = handle_table_add(&world, NULL);
        handle_map_add(&heights, rock, &(float){0});
        handle_map_add(&heights, bird, &(float){10});
        handle_map_add(&speeds, bird, &(float){2});

        HandleMap *both[] = {&heights, &speeds};
        for (HandleJoinIter it = handle_join_iter(both, 2); handle_join_next(&it);)
            *(float *)it.items[0] += *(float *)it.items[1];   // only the bird

        float height = *(float *)handle_map_get(&heights, bird);
        handle_map_destroy(&heights);
        handle_map_destroy(&speeds);
        handle_table_destroy(&world);
        return height != 12;
    }
    ```

REMOVING

    remove_later leaves an id live until the flush, typically at the frame's end. desc.on_remove
    runs once for each id that is removed: by remove, flush, clear or destroy, or by a load that
    lacks it. The id is still live then, with its item, cells and components.

    on_remove may remove more, to any depth, with no recursion. An id that it removes stays live
    until its own callback has run, and is gone before the outer call returns. One that it removes
    later goes in the running flush, or else the next. It may add and reissue, except under a clear,
    load or destroy. It may not flush, clear, load or destroy that table, and it must return.

    ```c
    #define HANDLE_IMPLEMENTATION
    #include "handle.h"

    static void remove_child(void *user, HandleTable *nodes, HandleId id)
    {
        HandleId child = *(HandleId *)handle_table_get(nodes, id);
        if (handle_table_valid(nodes, child)) handle_table_remove(nodes, child);
        (void)user;
    }

    int main(void)
    {
        HandleTable nodes;
        HandleTableDesc desc = {.item_size = sizeof(HandleId), .on_remove = remove_child};
        if (!handle_table_init(&nodes, &desc)) return 1;
        HandleId root = handle_id(0);
        for (int i = 0; i < 100000; i++) root = handle_table_add(&nodes, &root);

        handle_table_remove_later(&nodes, root);
        size_t removed = handle_table_flush(&nodes);
        handle_table_destroy(&nodes);
        return removed != 100000;
    }
    ```

SAVES

    load brings the saved ids back to life, and is the one exception to "stale stays stale". A fresh
    table then goes on to issue what the saved one would have; a used one still never issues an id
    that it issued before. The tables must agree in their id layout, tag, wrap and sizes. A save is
    checked whole before anything is allocated or changed, and the table then grows to no more than
    the slots that the save lists. Pending ids stay pending. Maps are not in a save: write their ids
    and items beside it.

    Format version 1. Each field is a 32-bit little-endian word; items and cells are your own bytes.

        header    "HNDL", 1, index_bits, generation_bits, tag_bits, tag, wrap, item_size,
                  16 column sizes, slots, used, live, pending, first live, first free
        slots     for each: the highest generation issued, the live generation or 0, next
        pending   the slot of each pending id, in order
        items     for each live id: its item, then its cells, with no padding
        checksum  the CRC-32 of all before it, as in ZIP and PNG

    `next` chains the live slots in the order of their items and rows, and the free slots in the
    order of their reuse; 0xFFFFFFFF ends a chain. Slots from `used` on are dead and in no chain.

DEBUGGING

    handle_table_explain says why an id is refused. With desc.debug, and HANDLE_DEBUG to pass the
    call sites, it also says where the id was added and removed. The table remembers at least its
    last 256 removals, and about as many as it has slots. Debugging also fills a removed item with
    0xDEADBEEF, and lets code note who holds an id: removing an id that is still held logs the
    chain of its holders. It changes no id, and no save. On a 64-bit machine it takes 96 bytes a
    slot; each hold takes 104, from the alloc hook even if the table has a buffer.

SWITCHES

    HANDLE_IMPLEMENTATION  Compiles the implementation in this file, even after a plain include.
    HANDLE_STATIC          Makes every function static.
    HANDLE_API             Replaces extern, for example with __declspec(dllexport).
    HANDLE_ASSERT(x)       Replaces assert. It guards only this file's own invariants.
    HANDLE_DEBUG           Makes this file's calls pass __FILE__ and __LINE__, and nothing else.
    HANDLE_NO_DEBUG        Compiles the debug layer out; desc.debug is then ignored.
    HANDLE_NO_OS           Changes nothing: this file uses only the C library.

    None changes a struct's layout, so files built with different switches can share a table.

THREADS

    A table and its maps belong to one thread at a time. While none changes them, any number may
    use the calls that take a const pointer, and iterate. Hooks run on the calling thread; alloc,
    log and trace must not use the table that called them.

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
        The id went to the wrong table.
    id 0xcdcdcdcd was never issued by this table
        It was never set, or cut to 32 bits, or comes from a table with the same tag.
    id 0x2000000 (slot 0, generation 1) is removed while held by "hud"
        The holder did not unhold it first. The removal goes ahead.
    cannot load: item_size is 24 in the save, 32 here
        The item's struct has changed. Load into a table of the old kind, and convert.
    damaged: something overwrote the key of slot 8
        From handle_table_check: a write ran past the item of slot 7.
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
#define HANDLE_VERSION_MINOR 0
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

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Types ----------------------------------------------------------------------------------- */

typedef struct HandleTable HandleTable;
typedef struct HandleMap HandleMap;

typedef struct HandleId {
    uint64_t bits; /* 0 is null; two ids are the same if their bits are */
} HandleId;

/* ptr NULL allocates, new_size 0 frees, both is a no-op; anything else resizes. align 0 suits any
   standard type. A shrink never fails; a failed resize returns NULL and keeps the block. */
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
    size_t item_align; /* 0: enough for any standard type of that size */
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
    bool wrap; /* reuses worn slots, so that a very old id can come back to life */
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
} HandleJoinIter;

/* ---- The table ------------------------------------------------------------------------------- */

/* Sets up a table. False, with the table zeroed, if memory runs out or desc contradicts itself;
   the log then names the field. NULL is an all-zero desc: a growing table of bare ids. */
HANDLE_API bool handle_table_init(HandleTable *table, const HandleTableDesc *desc);

/* Clears the table, frees its memory and zeroes it. Its maps are left empty, and still need
   destroying. A zeroed table is harmless: it is empty, and refuses to add. */
HANDLE_API void handle_table_destroy(HandleTable *table);

/* The buffer_size that holds desc->capacity ids at any address. 0 for a bad or oversized desc. */
HANDLE_API size_t handle_table_buffer_size(const HandleTableDesc *desc);

/* Issues an id for a copy of item: item_size bytes, which may be one of the table's own items, or
   NULL for zeroes. Cells are zeroed. Null if the table is full or memory runs out. O(1), unless the
   table grows. */
static inline HandleId handle_table_add(HandleTable *table, const void *item);

/* The id's item, or NULL unless the id is live. Any 64 bits are safe to pass. Silent, O(1). */
static inline void *handle_table_get(const HandleTable *table, HandleId id);
static inline bool handle_table_valid(const HandleTable *table, HandleId id);

/* Makes id stale, and removes its row and its components. False unless it is live; that is logged
   unless it is null, so ask handle_table_valid first where a stale id is no bug. O(1 + maps). */
static inline bool handle_table_remove(HandleTable *table, HandleId id);

/* The same, but id stays live until the flush. Never allocates, and never fails for a live id;
   asking twice removes once. O(1). */
static inline bool handle_table_remove_later(HandleTable *table, HandleId id);

/* Whether id is live and waits to be removed. O(1). */
HANDLE_API bool handle_table_pending(const HandleTable *table, HandleId id);

/* Removes the pending ids in the order asked, and all that on_remove adds to them. Returns how many
   it removed. O(that many). */
HANDLE_API size_t handle_table_flush(HandleTable *table);

/* Gives a live object a new id, and makes the old one stale. Its item, row and components stay
   where they are, and it stays pending if it was. Fails as remove does; on the slot's last
   generation it returns null too, and the old id stays live. O(1 + maps). */
static inline HandleId handle_table_reissue(HandleTable *table, HandleId id);

/* Makes every id stale, and keeps the memory. O(1), plus the items of its maps. With on_remove or
   debug, it takes one pass over the slots used since the last clear. */
static inline void handle_table_clear(HandleTable *table);

/* Live ids, pending ones included. Both are O(1). */
static inline size_t handle_table_count(const HandleTable *table);
HANDLE_API HandleTableStats handle_table_stats(const HandleTable *table);

/* Each live item once, in slot order, then NULL; iter->id is its id. Removing any id meanwhile is
   safe; one added meanwhile may or may not be visited. O(slots used since the last clear). */
static inline HandleTableIter handle_table_iter(const HandleTable *table);
static inline void *handle_table_next(HandleTableIter *iter);

/* A live id's slot, for side arrays: below the table's capacity, and no other live id's.
   HANDLE_NO_INDEX unless the id is live. O(1). */
static inline size_t handle_table_index(const HandleTable *table, HandleId id);

/* An id from its bits, as kept in a uint32_t, a file or a script. handle_id(0) is null. */
static inline HandleId handle_id(uint64_t bits);

/* ---- Columns --------------------------------------------------------------------------------- */

/* A column's array of handle_table_count rows. NULL for no such column, or no memory yet. */
static inline void *handle_table_column(const HandleTable *table, int column);

/* The id's cell in a column. NULL unless the id is live and the column exists. O(1). */
static inline void *handle_table_cell(const HandleTable *table, HandleId id, int column);

/* The id that owns a row. Null past the last row, and in a table with no columns. O(1). */
static inline HandleId handle_table_id_at(const HandleTable *table, size_t row);

/* ---- Components ------------------------------------------------------------------------------ */

/* Sets up a map, and attaches it to desc->table. Neither struct may move from then on. Fails as
   handle_table_init does. */
HANDLE_API bool handle_map_init(HandleMap *map, const HandleMapDesc *desc);

/* Detaches the map, frees its memory and zeroes it, before or after its table is destroyed. */
HANDLE_API void handle_map_destroy(HandleMap *map);

/* Gives a live id a copy of item (NULL: zeroes), in place of any that it has, and returns the copy.
   item may be one of the map's own. NULL if memory runs out, or as handle_table_remove fails.
   O(1), unless the map grows. */
static inline void *handle_map_add(HandleMap *map, HandleId id, const void *item);

/* The id's item, or NULL if it has none or is not live. Silent, O(1). */
static inline void *handle_map_get(const HandleMap *map, HandleId id);

/* Takes away the id's item; the last row fills the gap. False, silently, if it has none. O(1). */
HANDLE_API bool handle_map_remove(HandleMap *map, HandleId id);

/* Takes away every item, and keeps the memory. O(items). */
HANDLE_API void handle_map_clear(HandleMap *map);

/* The packed array of handle_map_count items, and the id that owns a row (null past the last).
   All four are O(1). */
static inline void *handle_map_items(const HandleMap *map);
static inline HandleId handle_map_id_at(const HandleMap *map, size_t row);
static inline size_t handle_map_count(const HandleMap *map);
HANDLE_API HandleMapStats handle_map_stats(const HandleMap *map);

/* Visits each id that has an item in all of 1 to HANDLE_MAX_JOIN maps of one table; other maps are
   logged, and give nothing. Adding, and removing the current id or its items, are safe meanwhile.
   Remove any other with remove_later, or an id may be visited twice. O(the smallest map). */
static inline HandleJoinIter handle_join_iter(HandleMap *const *maps, size_t count);
static inline bool handle_join_next(HandleJoinIter *iter);

/* ---- Typed ids ------------------------------------------------------------------------------- */

/* Declares a struct whose one field, bits, is of the unsigned type Bits. */
#define HANDLE_ID_TYPE(Id, Bits) \
    typedef Bits Id##__Bits;     \
    typedef struct Id {          \
        Bits bits;               \
    } Id

/* Defines prefix_add, prefix_get, prefix_remove and prefix_remove_later, which take and give Id and
   Item where the table's own calls have HandleId and void. No semicolon follows. prefix_add logs
   and fails if the table's items are not the size of Item, or its ids do not fit Id. The call site
   that HANDLE_DEBUG gives them is this macro's; use the table's calls where you need your own. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define HANDLE_TYPED_CALLS(prefix, Id, Item)                                           \
    typedef struct {                                                                   \
        char before;                                                                   \
        Item item;                                                                     \
    } prefix##__Padded;                                                                \
    static inline HANDLE__UNUSED Id prefix##_add(HandleTable *table, const Item *item) \
    {                                                                                  \
        Id id = {0};                                                                   \
        if (handle__has_types(table, sizeof id.bits, sizeof(Item),                     \
                              offsetof(prefix##__Padded, item)))                       \
            id.bits = (Id##__Bits)handle_table_add(table, item).bits;                  \
        return id;                                                                     \
    }                                                                                  \
    static inline HANDLE__UNUSED Item *prefix##_get(const HandleTable *table, Id id)   \
    {                                                                                  \
        return (Item *)handle_table_get(table, handle_id(id.bits));                    \
    }                                                                                  \
    static inline HANDLE__UNUSED bool prefix##_remove(HandleTable *table, Id id)       \
    {                                                                                  \
        return handle_table_remove(table, handle_id(id.bits));                         \
    }                                                                                  \
    static inline HANDLE__UNUSED bool prefix##_remove_later(HandleTable *table, Id id) \
    {                                                                                  \
        return handle_table_remove_later(table, handle_id(id.bits));                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- Saving and loading ---------------------------------------------------------------------- */

/* Returns the bytes that a save needs, and writes it if size is at least that. 0 for a zeroed
   table. Never allocates. O(slots). */
HANDLE_API size_t handle_table_save(const HandleTable *table, void *out, size_t size);

/* Replaces the table's contents with a save of exactly size bytes. False, with the table as it was,
   if memory runs out, or if the save is truncated, damaged, too big or from another kind of table;
   the log then says which. See SAVES. O(slots). */
static inline bool handle_table_load(HandleTable *table, const void *in, size_t size);

/* ---- Debugging ------------------------------------------------------------------------------- */

/* Why an id is refused, if it is. O(1). */
HANDLE_API HandleStatus handle_table_status(const HandleTable *table, HandleId id);

/* The same as a sentence, cut to fit size bytes; returns out. O(1). With debug it also says where
   the id was added and where it was removed, in O(capacity). */
HANDLE_API const char *handle_table_explain(const HandleTable *table, HandleId id, char *out,
                                            size_t size);

/* With debug, notes that a live id is held. A hold keeps nothing alive, and ends by itself when
   either id goes stale. False if memory runs out, or as remove fails. O(1) on average.
   Without debug, this and unhold do nothing and return true. */
static inline bool handle_table_hold(HandleTable *table, HandleId id, HandleHolder holder);

/* Ends one hold of that holder. False, and logged, if both live and there is none. O(its holds). */
HANDLE_API bool handle_table_unhold(HandleTable *table, HandleId id, HandleHolder holder);

/* Logs a chain of holders for each of the id's first ten holds, and returns how many it has.
   Without debug it logs that it cannot tell, and returns SIZE_MAX. O(holds on those chains). */
HANDLE_API size_t handle_table_report_holders(const HandleTable *table, HandleId id);

/* Checks the invariants of the table and its maps, which a write outside an item breaks, and logs
   the first that fails. Works without debug. O(slots). */
HANDLE_API bool handle_table_check(const HandleTable *table);

/* The calls above with their call site, which HANDLE_DEBUG passes. */
static inline HandleId handle_table_add_at(HandleTable *table, const void *item, const char *file,
                                           int line);
static inline bool handle_table_remove_at(HandleTable *table, HandleId id, const char *file,
                                          int line);
HANDLE_API bool handle_table_remove_later_at(HandleTable *table, HandleId id, const char *file,
                                             int line);
HANDLE_API HandleId handle_table_reissue_at(HandleTable *table, HandleId id, const char *file,
                                            int line);
HANDLE_API void handle_table_clear_at(HandleTable *table, const char *file, int line);
HANDLE_API bool handle_table_load_at(HandleTable *table, const void *in, size_t size,
                                     const char *file, int line);
HANDLE_API bool handle_table_hold_at(HandleTable *table, HandleId id, HandleHolder holder,
                                     const char *file, int line);
HANDLE_API void *handle_map_add_at(HandleMap *map, HandleId id, const void *item, const char *file,
                                   int line);

/* ---- Private: data structures ---------------------------------------------------------------- */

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

/* What lookups never need of a slot. */
typedef struct Handle__Note {
    uint32_t previous, next; /* in a queue of pending ids; next is NONE outside one */
    uint32_t ceiling; /* after a load went back: the highest generation issued here; else 0 */
} Handle__Note;

/* A table's arrays, which share one block. One that is not needed has elements of size 0. */
enum {
    HANDLE__SLOTS,   /* by slot: key and item */
    HANDLE__NOTES,   /* by slot: Handle__Note */
    HANDLE__ROWS,    /* by slot, with columns: its row */
    HANDLE__IDS,     /* by row, with columns: its id */
    HANDLE__RECORDS, /* by slot, with debug: Handle__Record */
    HANDLE__DEATHS,  /* a ring, with debug: Handle__Death */
    HANDLE__FILES,   /* with debug: the names of source files */
    HANDLE__COLUMNS, /* by row: the first column, then the others */
    HANDLE__ARRAYS = HANDLE__COLUMNS + HANDLE_MAX_COLUMNS
};

/*  0          worn_out                 used               touched         capacity
    | retired  | live, free or retired  | cleared          | never written |

    Below used, a slot is live exactly if the index in its key is its own. From used on no key is
    looked at, which is all that a clear has to arrange; the generations there wait for reuse.
    The free list starts at next_free, runs through the keys, and has open - count slots. */
struct HandleTable {
    char *items; /* slot 0's item; each key is the 8 bytes before its item */
    uint32_t index_mask, used, stride, item_size;
    uint32_t count, open, next_free;
    uint64_t add_below, remove_below; /* keys below these take the inline paths; 0: none do */

    uint32_t worn_out, touched, capacity, max_capacity, peak;
    uint32_t retired;     /* dead slots with no generation left */
    uint32_t last_lives;  /* live slots with no generation left */
    uint32_t rolled_back; /* live slots with a ceiling */
    uint32_t pending;
    Handle__Note queues[2]; /* the heads of the two queues */

    uint32_t index_bits, generation_bits, tag_bits, tag, last_generation;
    uint32_t item_align, column_count;
    bool wrap, debug, own_block;
    bool removing; /* on_remove may be running */
    bool closing;  /* and for a clear or a load, so no id may be issued */

    Handle__Block block;
    char *arrays[HANDLE__ARRAYS];
    uint32_t sizes[HANDLE__ARRAYS];

    HandleMap *maps;
    HandleRemoveFn *on_remove;
    void *on_remove_user;
    struct Handle__Hold *spare_holds;
    size_t holds_allocated, next_death;
    Handle__Owner owner;
};

/*  rows   by slot  | 2 | - | 0 | 1 |       rows[i] is r exactly if ids[r] is slot i's live id,
    ids    by row   | id 2 | id 3 | id 0 |  and NONE if no row is. The table keeps it so.
    items  by row   | item | item | item |  */
struct HandleMap {
    uint32_t *rows;
    HandleId *ids;
    char *items;
    uint32_t index_mask, slot_count, item_size, count, peak, capacity;
    Handle__Block sparse, packed; /* the memory of rows; of items and ids */
    HandleTable *table;
    HandleMap *next; /* among the table's maps */
    Handle__Owner owner;
};

HANDLE_API HandleId handle__add(HandleTable *table, const void *item, size_t known_size,
                                const char *file, int line);
HANDLE_API bool handle__remove(HandleTable *table, HandleId id, const char *file, int line);
HANDLE_API bool handle__refuse_types(const HandleTable *table, size_t id_size, size_t item_size,
                                     size_t align);
HANDLE_API void handle__refuse_join(const HandleMap *first);

/* ---- Private: the inline paths --------------------------------------------------------------- */

#if defined(__GNUC__)
#define HANDLE__UNLIKELY(x) __builtin_expect(!!(x), 0)
#define HANDLE__ASSUME(x) ((x) ? (void)0 : __builtin_unreachable())
#define HANDLE__SIZE_AT(at) /* if its greatest and least possible sizes agree */                 \
    (__builtin_object_size(at, 0) == __builtin_object_size(at, 2) ? __builtin_object_size(at, 0) \
                                                                  : 0)
#define HANDLE__PREFETCH(pointer) __builtin_prefetch(pointer, 1)
#else
#define HANDLE__UNLIKELY(x) (x)
#define HANDLE__ASSUME(x) ((void)0)
#define HANDLE__SIZE_AT(at) 0
#define HANDLE__PREFETCH(pointer) ((void)0)
#endif
#if defined(__GNUC__) && __GNUC__ >= 8
#define HANDLE__UNROLL _Pragma("GCC unroll 8")
#else
#define HANDLE__UNROLL
#endif
#define HANDLE__SMALL 64u

static inline HandleId handle_id(uint64_t bits)
{
    HandleId id = {bits};
    return id;
}

static inline char *handle__item(const HandleTable *table, uint32_t index)
{
    return table->items + (size_t)index * table->stride;
}

static inline uint64_t *handle__key(const HandleTable *table, uint32_t index)
{
    return (uint64_t *)(void *)handle__item(table, index) - 1;
}

static inline uint32_t handle__index(const HandleTable *table, uint64_t key)
{
    return (uint32_t)key & table->index_mask;
}

static inline void *handle_table_get(const HandleTable *table, HandleId id)
{
    /* Fields that are read before the branch can stay in registers through the caller's loop. */
    char *item = table->items;
    size_t stride = table->stride, index = handle__index(table, id.bits);
    if (HANDLE__UNLIKELY(index >= table->used)) return NULL;
    item += index * stride;
    HANDLE__ASSUME(item != NULL); /* spares the caller's own test */

    /* This covers the generation, the tag, the bits above them, and whether the slot lives. */
    if (HANDLE__UNLIKELY(((uint64_t *)(void *)item)[-1] != id.bits)) return NULL;
    return item;
}

static inline bool handle_table_valid(const HandleTable *table, HandleId id)
{
    return handle_table_get(table, id) != NULL;
}

/* The size of the variable at item, if the compiler knows it and it is small; otherwise 0. */
static inline size_t handle__known_size(const void *item)
{
    size_t size = HANDLE__SIZE_AT(item);
    return item && size % 4 == 0 && size <= (size % 8 ? 32 : HANDLE__SMALL) ? size : 0;
}

/* Such a variable is copied by words: that needs no call, and no wide load that would have to wait
   for the narrow stores which have just built it. */
static inline void *handle__copy(void *to, const void *item, size_t size)
{
    size_t known = handle__known_size(item), word = known % 8 ? 4 : 8;
    if (!item) return memset(to, 0, size);
    if (!known || known != size) return memmove(to, item, size);
    HANDLE__UNROLL
    for (size_t at = 0; at < known; at += word)
        memmove((char *)to + at, (const char *)item + at, word);
    return to;
}

static inline HandleId handle_table_add_at(HandleTable *table, const void *item, const char *file,
                                           int line)
{
    uint32_t index = table->next_free;
    size_t known = handle__known_size(item);
    if (HANDLE__UNLIKELY(table->count == table->open || (known && known != table->item_size) ||
                         *handle__key(table, index) >= table->add_below)) {
        char copy[HANDLE__SMALL]; /* so that the caller's variable can stay in registers */
        return handle__add(table, known ? handle__copy(copy, item, known) : item, known, file,
                           line);
    }
    uint64_t *key = handle__key(table, index), dead = *key;
    uint64_t bits = (dead | table->index_mask) + 1 + index; /* the carry steps the generation */
    table->next_free = handle__index(table, dead);
    table->count++;
    *key = bits;
    handle__copy(key + 1, item, table->item_size);
    return handle_id(bits);
}

/* Kills the key of a slot, and puts the slot first in the free list. next_free is another slot. */
static inline void handle__push_free(HandleTable *table, uint32_t index, uint64_t bits)
{
    uint64_t *key = handle__key(table, index), dead = bits - index + table->next_free;
    HANDLE__PREFETCH((char *)key + table->item_size); /* the next add writes as far as there */
    table->next_free = index;
    *key = dead;
}

static inline bool handle_table_remove_at(HandleTable *table, HandleId id, const char *file,
                                          int line)
{
    uint32_t index = handle__index(table, id.bits);
    if (HANDLE__UNLIKELY(!handle_table_valid(table, id) || id.bits >= table->remove_below ||
                         index == table->next_free))
        return handle__remove(table, id, file, line);
    handle__push_free(table, index, id.bits);
    table->count--;
    return true;
}

static inline size_t handle_table_count(const HandleTable *table)
{
    return table->count;
}

static inline size_t handle_table_index(const HandleTable *table, HandleId id)
{
    return handle_table_valid(table, id) ? handle__index(table, id.bits) : HANDLE_NO_INDEX;
}

static inline HandleTableIter handle_table_iter(const HandleTable *table)
{
    HandleTableIter iter = {{0}, table, table->worn_out};
    return iter;
}

static inline void *handle_table_next(HandleTableIter *iter)
{
    const HandleTable *table = iter->table;
    while (iter->next < table->used) {
        uint32_t index = iter->next++;
        iter->id.bits = *handle__key(table, index);
        if (handle__index(table, iter->id.bits) == index) return handle__item(table, index);
    }
    iter->id.bits = 0;
    return NULL;
}

static inline uint32_t *handle__rows(const HandleTable *table)
{
    return (uint32_t *)(void *)table->arrays[HANDLE__ROWS];
}

static inline HandleId *handle__ids(const HandleTable *table)
{
    return (HandleId *)(void *)table->arrays[HANDLE__IDS];
}

static inline char *handle__cell(const HandleTable *table, uint32_t row, uint32_t column)
{
    uint32_t array = HANDLE__COLUMNS + column;
    return table->arrays[array] + (size_t)row * table->sizes[array];
}

static inline void *handle_table_column(const HandleTable *table, int column)
{
    if (column < 0 || column >= HANDLE_MAX_COLUMNS) return NULL;
    return table->sizes[HANDLE__COLUMNS + column] ? table->arrays[HANDLE__COLUMNS + column] : NULL;
}

static inline void *handle_table_cell(const HandleTable *table, HandleId id, int column)
{
    if (!handle_table_column(table, column) || !handle_table_valid(table, id)) return NULL;
    return handle__cell(table, handle__rows(table)[handle__index(table, id.bits)],
                        (uint32_t)column);
}

static inline HandleId handle_table_id_at(const HandleTable *table, size_t row)
{
    return table->column_count && row < table->count ? handle__ids(table)[row] : handle_id(0);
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

static inline void *handle_map_get(const HandleMap *map, HandleId id)
{
    uint32_t row = handle__map_row(map, id);
    if (row == HANDLE__NONE || map->ids[row].bits != id.bits) return NULL;
    return handle__map_item(map, row);
}

static inline void *handle_map_items(const HandleMap *map)
{
    return map->items;
}

static inline HandleId handle_map_id_at(const HandleMap *map, size_t row)
{
    return row < map->count ? map->ids[row] : handle_id(0);
}

static inline size_t handle_map_count(const HandleMap *map)
{
    return map->count;
}

static inline HandleJoinIter handle_join_iter(HandleMap *const *maps, size_t count)
{
    HandleJoinIter iter = {{0}, {NULL}, {NULL}, NULL, count, 0};
    bool joinable = count >= 1 && count <= HANDLE_MAX_JOIN;
    for (size_t i = 0; joinable && i < count; i++) {
        iter.maps[i] = maps[i];
        if (i == 0 || maps[i]->count < iter.smallest->count) iter.smallest = maps[i];
        joinable = maps[i]->table == maps[0]->table;
    }
    if (joinable) iter.row = iter.smallest->count;
    else handle__refuse_join(count ? maps[0] : NULL);
    return iter;
}

/* Backwards, so that a removal fills its gap with a row that was visited. Maps hold only live ids,
   so one's id needs no comparing with another's. */
static inline bool handle_join_next(HandleJoinIter *iter)
{
    while (iter->row > 0) {
        size_t i = 0, row = --iter->row;
        if (HANDLE__UNLIKELY(row >= iter->smallest->count)) continue;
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

static inline bool handle__has_types(const HandleTable *table, size_t id_size, size_t item_size,
                                     size_t align)
{
    size_t bits = (size_t)table->index_bits + table->generation_bits + table->tag_bits;
    return (item_size == table->item_size && bits <= id_size * 8 &&
            (align <= 8 || align <= table->item_align)) ||
           handle__refuse_types(table, id_size, item_size, align);
}

/* ---- Private: calls without a site ----------------------------------------------------------- */

static inline HandleId handle_table_add(HandleTable *table, const void *item)
{
    return handle_table_add_at(table, item, NULL, 0);
}

static inline bool handle_table_remove(HandleTable *table, HandleId id)
{
    return handle_table_remove_at(table, id, NULL, 0);
}

static inline bool handle_table_remove_later(HandleTable *table, HandleId id)
{
    return handle_table_remove_later_at(table, id, NULL, 0);
}

static inline HandleId handle_table_reissue(HandleTable *table, HandleId id)
{
    return handle_table_reissue_at(table, id, NULL, 0);
}

static inline void handle_table_clear(HandleTable *table)
{
    handle_table_clear_at(table, NULL, 0);
}

static inline bool handle_table_load(HandleTable *table, const void *in, size_t size)
{
    return handle_table_load_at(table, in, size, NULL, 0);
}

static inline bool handle_table_hold(HandleTable *table, HandleId id, HandleHolder holder)
{
    return handle_table_hold_at(table, id, holder, NULL, 0);
}

static inline void *handle_map_add(HandleMap *map, HandleId id, const void *item)
{
    return handle_map_add_at(map, id, item, NULL, 0);
}

#ifdef __cplusplus
}
#endif

#endif /* HANDLE__DECLARED */

#if defined(HANDLE_DEBUG) && !defined(handle_table_add)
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

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef HANDLE_ASSERT
#include <assert.h>
#define HANDLE_ASSERT(x) assert(x)
#endif

#ifdef HANDLE_NO_DEBUG
#define HANDLE__DEBUGGING(object) ((void)(object), false)
#else
#define HANDLE__DEBUGGING(object) ((object)->debug)
#endif

#if defined(__GNUC__) && !defined(_WIN32)
#define HANDLE__PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#else
#define HANDLE__PRINTF(format_at)
#endif

#define HANDLE__MAX_SLOTS 0x80000000u
#define HANDLE__MAX_SIZE 0x40000000u /* of an item, a cell or an alignment */
#define HANDLE__ARRAY_ALIGN 64u      /* a cache line, and the widest vector */

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Messages -------------------------------------------------------------------------------- */

typedef struct Handle__Site {
    const char *file; /* NULL: unknown */
    int line;
} Handle__Site;

static const Handle__Site handle__nowhere = {NULL, 0};

typedef struct Handle__Text {
    char chars[1024];
    size_t length;
} Handle__Text;

/* Copies what fits of text, cut between UTF-8 characters, with '?' for control characters. */
static void handle__copy_text(char *out, size_t size, const char *text)
{
    size_t length = 0;
    while (length + 1 < size && text[length]) length++;
    while (length > 0 && ((unsigned char)text[length] & 0xC0) == 0x80) length--;
    for (size_t i = 0; i < length; i++) {
        out[i] = text[i];
        if ((unsigned char)text[i] < 0x20 || text[i] == 0x7F) out[i] = '?';
    }
    out[length] = 0;
}

static void handle__append_list(Handle__Text *text, const char *format, va_list arguments)
{
    char *end = text->chars + text->length;
    if (vsnprintf(end, sizeof text->chars - text->length, format, arguments) < 0) *end = 0;
    text->length += strlen(end);
}

HANDLE__PRINTF(2) static void handle__append(Handle__Text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    handle__append_list(text, format, arguments);
    va_end(arguments);
}

static void handle__append_site(Handle__Text *text, const char *words, Handle__Site site)
{
    if (site.file) handle__append(text, "%s %s(%d)", words, site.file, site.line);
}

/* Returns false, so that a refusal is one statement. */
HANDLE__PRINTF(3)
static bool handle__log(const Handle__Owner *owner, Handle__Site site, const char *format, ...)
{
    Handle__Text text = {"", 0};
    if (site.file) handle__append(&text, "%s(%d): ", site.file, site.line);
    if (owner && owner->kind[0]) handle__append(&text, "%s \"%s\": ", owner->kind, owner->name);
    va_list arguments;
    va_start(arguments, format);
    handle__append_list(&text, format, arguments);
    va_end(arguments);

    handle__copy_text(text.chars, sizeof text.chars - 1, text.chars);
    if (owner && owner->log) owner->log(owner->log_user, text.chars);
    else fprintf(stderr, "%s\n", text.chars);
    return false;
}

static void handle__name(Handle__Owner *owner, const char *kind, const char *name)
{
    handle__copy_text(owner->kind, sizeof owner->kind, kind);
    handle__copy_text(owner->name, sizeof owner->name, name && *name ? name : kind);
}

static void handle__trace(const Handle__Owner *owner, int event, const void *ptr, size_t size,
                          size_t align, Handle__Site site)
{
    if (!owner->trace) return;
    owner->trace(owner->trace_user, event, owner->name, ptr, size, align, site.file, site.line);
}

/* ---- Memory ---------------------------------------------------------------------------------- */

static uint64_t handle__round_up(uint64_t size, uint64_t align)
{
    return (size + align - 1) & ~(align - 1);
}

static size_t handle__larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static char *handle__align(void *pointer, size_t align)
{
    return (char *)pointer + ((0 - (uintptr_t)pointer) & (align - 1));
}

static uint32_t handle__doubled(uint32_t capacity, uint32_t limit)
{
    uint64_t wanted = capacity < 8 ? 16 : (uint64_t)capacity * 2;
    return wanted < limit ? (uint32_t)wanted : limit;
}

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
    block.base = handle__align(raw + sizeof raw, align);
    memcpy(block.base - sizeof raw, (const void *)&raw, sizeof raw);
    return block;
}

static void handle__free(const Handle__Owner *owner, Handle__Block block)
{
    if (!block.base) return;
    if (owner->alloc) {
        owner->alloc(owner->alloc_user, block.base, block.size, 0, block.align);
        return;
    }
    void *raw;
    memcpy((void *)&raw, block.base - sizeof raw, sizeof raw);
    free(raw);
}

/* Checks a size and an alignment of a desc. The fields' names are prefix + "size" and "align". */
static bool handle__check_shape(const Handle__Owner *owner, const char *prefix, size_t size,
                                size_t align)
{
    if (size > HANDLE__MAX_SIZE)
        return handle__log(owner, handle__nowhere, "desc.%ssize is above 1 GiB", prefix);
    if (align > HANDLE__MAX_SIZE || (align & (align - 1)))
        return handle__log(owner, handle__nowhere, "desc.%salign is no power of two up to 1 GiB",
                           prefix);
    return true;
}

/* ---- Keys and generations -------------------------------------------------------------------- */

static uint64_t handle__make_key(const HandleTable *table, uint32_t index, uint32_t generation)
{
    uint64_t upper = ((uint64_t)table->tag << table->generation_bits) | generation;
    return (upper << table->index_bits) | index;
}

static uint32_t handle__generation(const HandleTable *table, uint64_t key)
{
    return (uint32_t)(key >> table->index_bits) & table->last_generation;
}

static Handle__Note *handle__note(const HandleTable *table, uint32_t index)
{
    return (Handle__Note *)(void *)table->arrays[HANDLE__NOTES] + index;
}

static bool handle__lives(const HandleTable *table, uint32_t index)
{
    return index < table->used && handle__index(table, *handle__key(table, index)) == index;
}

/* The highest generation that a slot has issued. The next one follows it. */
static uint32_t handle__spent(const HandleTable *table, uint32_t index)
{
    if (index >= table->touched) return 0;
    uint32_t ceiling = handle__note(table, index)->ceiling;
    return ceiling ? ceiling : handle__generation(table, *handle__key(table, index));
}

static bool handle__is_last(const HandleTable *table, uint32_t generation)
{
    return generation == table->last_generation && !table->wrap;
}

/* Writes a slot that is dead and in no list. */
static void handle__blank(HandleTable *table, uint32_t index, uint32_t spent)
{
    Handle__Note note = {HANDLE__NONE, HANDLE__NONE, 0};
    *handle__note(table, index) = note;
    *handle__key(table, index) = handle__make_key(table, index ^ 1, spent);
}

/* Opens or closes the inline paths, which know only keys and items, and no last generation. */
static void handle__choose_paths(HandleTable *table)
{
    bool add = !table->column_count && !table->debug && !table->owner.trace && !table->closing;
    bool remove =
        add && !table->on_remove && !table->maps && !table->pending && !table->rolled_back;
    table->add_below = add ? handle__make_key(table, 0, table->last_generation - 1) : 0;
    table->remove_below = remove ? handle__make_key(table, 0, table->last_generation) : 0;
}

/* Returns what a live slot has spent, and takes its ceiling away: the key is about to reach it. */
static uint32_t handle__settle(HandleTable *table, uint32_t index)
{
    uint32_t spent = handle__spent(table, index);
    if (table->rolled_back && handle__note(table, index)->ceiling) {
        handle__note(table, index)->ceiling = 0;
        if (--table->rolled_back == 0) handle__choose_paths(table);
    }
    return spent;
}

/* Writes the key that follows generation `spent`, which is not the last unless the table wraps. */
static HandleId handle__issue(HandleTable *table, uint32_t index, uint32_t spent)
{
    uint32_t generation = spent == table->last_generation ? 1 : spent + 1;
    if (handle__is_last(table, generation)) table->last_lives++;
    *handle__key(table, index) = handle__make_key(table, index, generation);
    return handle_id(*handle__key(table, index));
}

HANDLE_API HandleStatus handle_table_status(const HandleTable *table, HandleId id)
{
    if (id.bits == 0) return HANDLE_STATUS_NULL;
    if (handle_table_valid(table, id)) return HANDLE_STATUS_LIVE;
    uint64_t tag = id.bits >> table->index_bits >> table->generation_bits;
    uint32_t index = handle__index(table, id.bits), generation = handle__generation(table, id.bits);
    if (generation == 0 || tag >> table->tag_bits) return HANDLE_STATUS_NEVER_ISSUED;
    if (tag != table->tag) return HANDLE_STATUS_FOREIGN;
    if (id.bits != handle__make_key(table, index, generation)) return HANDLE_STATUS_NEVER_ISSUED;

    uint32_t spent = handle__spent(table, index);
    bool issued = generation <= spent || (table->wrap && spent > 0);
    return issued ? HANDLE_STATUS_STALE : HANDLE_STATUS_NEVER_ISSUED;
}

/* ---- The queues of pending ids --------------------------------------------------------------- */

/*  .-> head <-> slot <-> slot <-.   Each queue is a ring through the notes. Its head has a number
    '----------------------------'   that no slot has, so a slot can leave without knowing which. */
#define HANDLE__NOW HANDLE__MAX_SLOTS         /* go before the running call returns */
#define HANDLE__LATER (HANDLE__MAX_SLOTS + 1) /* go at the flush */

static Handle__Note *handle__link(HandleTable *table, uint32_t index)
{
    return index >= HANDLE__NOW ? &table->queues[index - HANDLE__NOW] : handle__note(table, index);
}

/* The first slot of a queue, or the queue's own number if it is empty. */
static uint32_t handle__first(const HandleTable *table, uint32_t queue)
{
    return table->queues[queue - HANDLE__NOW].next;
}

static bool handle__is_queued(const HandleTable *table, uint32_t index)
{
    return table->pending && handle__note(table, index)->next != HANDLE__NONE;
}

static void handle__dequeue(HandleTable *table, uint32_t index)
{
    if (!handle__is_queued(table, index)) return;
    Handle__Note *note = handle__note(table, index);
    handle__link(table, note->previous)->next = note->next;
    handle__link(table, note->next)->previous = note->previous;
    note->next = HANDLE__NONE;
    if (--table->pending == 0) handle__choose_paths(table);
}

/* Moves a live slot to the back of a queue. */
static void handle__enqueue(HandleTable *table, uint32_t index, uint32_t queue)
{
    handle__dequeue(table, index);
    Handle__Note *note = handle__note(table, index), *head = handle__link(table, queue);
    note->previous = head->previous;
    note->next = queue;
    handle__link(table, head->previous)->next = index;
    head->previous = index;
    if (table->pending++ == 0) handle__choose_paths(table);
}

HANDLE_API bool handle_table_pending(const HandleTable *table, HandleId id)
{
    return handle_table_valid(table, id) && handle__is_queued(table, handle__index(table, id.bits));
}

/* ---- Explanations ---------------------------------------------------------------------------- */

/* A site that is kept. Its file's name is a copy, since the caller may be unloaded. */
typedef struct Handle__Origin {
    uint32_t file; /* 1 + where the name starts in the array of files; 0: unknown */
    int line;
} Handle__Origin;

/* With debug, a live id has a record. When it goes stale, the sites move to a ring of deaths. */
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

static size_t handle__ring_length(uint32_t capacity)
{
    return capacity ? (size_t)capacity + 256 : 0;
}

static Handle__Record *handle__record(const HandleTable *table, HandleId id)
{
    return (Handle__Record *)(void *)table->arrays[HANDLE__RECORDS] + handle__index(table, id.bits);
}

static Handle__Death *handle__deaths(const HandleTable *table)
{
    return (Handle__Death *)(void *)table->arrays[HANDLE__DEATHS];
}

static Handle__Origin handle__keep_site(HandleTable *table, Handle__Site site)
{
    Handle__Origin origin = {0, site.line};
    if (!site.file) return origin;
    char *files = table->arrays[HANDLE__FILES];
    size_t at = 0, room = handle__ring_length(table->capacity) * 16, length = strlen(site.file);
    while (files[at] && strcmp(files + at, site.file) != 0) at += strlen(files + at) + 1;
    if (!files[at] && length + 2 > room - at) return origin;
    memmove(files + at, site.file, length);
    origin.file = (uint32_t)at + 1;
    return origin;
}

static Handle__Site handle__kept_site(const HandleTable *table, Handle__Origin origin)
{
    Handle__Site site = {origin.file ? table->arrays[HANDLE__FILES] + origin.file - 1 : NULL,
                         origin.line};
    return site;
}

static void handle__record_birth(HandleTable *table, HandleId id, Handle__Site site)
{
    Handle__Record record = {handle__keep_site(table, site), {0, 0}, NULL, 0};
    *handle__record(table, id) = record;
}

static void handle__record_death(HandleTable *table, HandleId id, bool reissued, Handle__Site site)
{
    Handle__Death death = {id, reissued, handle__record(table, id)->added,
                           handle__keep_site(table, site)};
    handle__deaths(table)[table->next_death] = death;
    if (++table->next_death == handle__ring_length(table->capacity)) table->next_death = 0;
}

static void handle__append_death(Handle__Text *text, const HandleTable *table, HandleId id)
{
    size_t length = handle__ring_length(table->capacity);
    for (size_t age = 1; age <= length; age++) {
        const Handle__Death *death =
            handle__deaths(table) + (table->next_death + length - age) % length;
        if (death->id.bits != id.bits) continue;
        handle__append_site(text, ", added at", handle__kept_site(table, death->added));
        handle__append(text, ", %s", death->reissued ? "reissued" : "removed");
        handle__append_site(text, " at", handle__kept_site(table, death->removed));
        return;
    }
    handle__append(text, ", removed before the removals that this table remembers");
}

static void handle__append_id(Handle__Text *text, const HandleTable *table, HandleId id)
{
    handle__append(text, "id 0x%" PRIx64 " (slot %" PRIu32 ", generation %" PRIu32 ")", id.bits,
                   handle__index(table, id.bits), handle__generation(table, id.bits));
}

static Handle__Text handle__explanation(const HandleTable *table, HandleId id)
{
    Handle__Text text = {"", 0};
    switch (handle_table_status(table, id)) {
    case HANDLE_STATUS_NULL: handle__append(&text, "the id is null"); break;
    case HANDLE_STATUS_NEVER_ISSUED:
        handle__append(&text, "id 0x%" PRIx64 " was never issued by this table", id.bits);
        break;
    case HANDLE_STATUS_FOREIGN:
        handle__append(&text,
                       "id 0x%" PRIx64 " is another table's: its tag is %" PRIu64 ", not %" PRIu32,
                       id.bits, id.bits >> table->index_bits >> table->generation_bits, table->tag);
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
            handle__append_site(&text, ", added at",
                                handle__kept_site(table, handle__record(table, id)->added));
        break;
    }
    return text;
}

HANDLE_API const char *handle_table_explain(const HandleTable *table, HandleId id, char *out,
                                            size_t size)
{
    if (!out || size == 0) return "";
    Handle__Text text = handle__explanation(table, id);
    handle__copy_text(out, size, text.chars);
    return out;
}

/* Logs why `action` cannot be done with an id that is not live, and returns false. */
static bool handle__refuse_id(const Handle__Owner *owner, const HandleTable *table, HandleId id,
                              const char *action, Handle__Site site)
{
    if (id.bits == 0) return false;
    Handle__Text why = handle__explanation(table, id);
    return handle__log(owner, site, "cannot %s: %s", action, why.chars);
}

HANDLE_API bool handle__refuse_types(const HandleTable *table, size_t id_size, size_t item_size,
                                     size_t align)
{
    if (item_size != table->item_size)
        return handle__log(&table->owner, handle__nowhere,
                           "cannot add: the item's type has %" PRIu64
                           " bytes, but desc.item_size is %" PRIu32,
                           (uint64_t)item_size, table->item_size);
    if (align > 8 && align > table->item_align)
        return handle__log(
            &table->owner, handle__nowhere,
            "cannot add: the item's type is aligned to %u bytes: set desc.item_align",
            (unsigned)align);
    return handle__log(&table->owner, handle__nowhere,
                       "cannot add: the id's type has %" PRIu64 " bits, but ids need %" PRIu32
                       ": set desc.index_bits and generation_bits",
                       (uint64_t)id_size * 8,
                       table->index_bits + table->generation_bits + table->tag_bits);
}

/* ---- Holders --------------------------------------------------------------------------------- */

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
    hold->next = table->spare_holds;
    table->spare_holds = hold;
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
    while (table->spare_holds) {
        Handle__Block block = {(char *)table->spare_holds, sizeof(Handle__Hold), sizeof(uint64_t)};
        table->spare_holds = table->spare_holds->next;
        handle__free(&table->owner, block);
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

    Handle__Hold *place = table->spare_holds;
    if (place) {
        table->spare_holds = place->next;
    } else {
        Handle__Block block = handle__allocate(&table->owner, sizeof hold, sizeof(uint64_t));
        if (!block.base) return false;
        place = (Handle__Hold *)(void *)block.base;
        table->holds_allocated++;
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
    return handle__log(&table->owner, handle__nowhere, "cannot unhold: %s", text.chars);
}

/* The newest hold on a hold's holder, if there is one. */
static const Handle__Hold *handle__hold_above(const Handle__Hold *hold)
{
    if (!hold->table || !hold->table->debug) return NULL;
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
        handle__append_site(text, " since", handle__kept_site(table, hold->origin));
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
        handle__log(&table->owner, site, "id 0x%" PRIx64 " has %" PRIu64 " holds in all", id.bits,
                    (uint64_t)count);
    return count;
}

HANDLE_API size_t handle_table_report_holders(const HandleTable *table, HandleId id)
{
    if (!HANDLE__DEBUGGING(table)) {
        handle__log(&table->owner, handle__nowhere, "cannot report holders: that needs desc.debug");
        return SIZE_MAX;
    }
    if (handle_table_valid(table, id))
        return handle__report_holds(table, id, false, handle__nowhere);
    handle__refuse_id(&table->owner, table, id, "report holders", handle__nowhere);
    return 0;
}

/* ---- Maps ------------------------------------------------------------------------------------ */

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
    handle__free(&map->owner, block);
}

static bool handle__map_grow_rows(HandleMap *map, uint32_t slot_count, Handle__Site site)
{
    Handle__Block block =
        handle__map_allocate(map, (uint64_t)slot_count * sizeof(uint32_t), sizeof(uint32_t), site);
    if (!block.base) return false;
    size_t kept = map->sparse.size;
    if (kept) memcpy(block.base, map->rows, kept);
    memset(block.base + kept, 0xFF, block.size - kept); /* NONE */
    handle__map_free(map, map->sparse, site);
    map->sparse = block;
    map->rows = (uint32_t *)(void *)block.base;
    map->slot_count = slot_count;
    return true;
}

/* Leaves the old block for the caller to free, who may still have to read an item in it. */
static bool handle__map_grow_items(HandleMap *map, uint32_t capacity, Handle__Site site)
{
    uint64_t ids_at = handle__round_up((uint64_t)capacity * map->item_size, sizeof(HandleId));
    uint64_t size = ids_at + (uint64_t)capacity * sizeof(HandleId);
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
    map->capacity = capacity;
    return true;
}

static bool handle__map_read_desc(HandleMap *map, const HandleMapDesc *desc)
{
    Handle__Owner *owner = &map->owner;
    if (desc->table) *owner = desc->table->owner;
    handle__name(owner, "map", desc->name);
    if (desc->alloc) owner->alloc = desc->alloc, owner->alloc_user = desc->alloc_user;
    if (desc->log) owner->log = desc->log, owner->log_user = desc->log_user;
    if (desc->trace) owner->trace = desc->trace, owner->trace_user = desc->trace_user;

    if (!desc->table || !desc->table->stride)
        return handle__log(owner, handle__nowhere, "desc.table is NULL, or not set up");
    if (!handle__check_shape(owner, "item_", desc->item_size, desc->item_align)) return false;
    if (desc->item_align && desc->item_size % desc->item_align)
        return handle__log(owner, handle__nowhere, "desc.item_size is no multiple of item_align");
    if (desc->capacity > desc->table->max_capacity)
        return handle__log(owner, handle__nowhere,
                           "desc.capacity is more than the table can have ids");
    map->index_mask = desc->table->index_mask;
    map->item_size = (uint32_t)desc->item_size;
    map->packed.align = handle__larger(desc->item_align, HANDLE__ARRAY_ALIGN);
    return true;
}

static bool handle__map_reserve(HandleMap *map, const HandleMapDesc *desc)
{
    if (desc->capacity == 0) return true;
    uint32_t slot_count = (uint32_t)handle__larger(desc->capacity, desc->table->capacity);
    return handle__map_grow_rows(map, slot_count, handle__nowhere) &&
           handle__map_grow_items(map, (uint32_t)desc->capacity, handle__nowhere);
}

HANDLE_API bool handle_map_init(HandleMap *map, const HandleMapDesc *desc)
{
    HandleMapDesc zero;
    memset(&zero, 0, sizeof zero);
    if (!desc) desc = &zero;
    memset(map, 0, sizeof *map);
    if (!handle__map_read_desc(map, desc) || !handle__map_reserve(map, desc)) {
        handle_map_destroy(map);
        return false;
    }
    map->table = desc->table;
    map->next = map->table->maps;
    map->table->maps = map;
    handle__choose_paths(map->table);
    return true;
}

static void handle__map_detach(HandleTable *table, HandleMap *map)
{
    HandleMap **link = &table->maps;
    while (*link != map) link = &(*link)->next;
    *link = map->next;
    handle__choose_paths(table);
    map->table = NULL;
}

HANDLE_API void handle_map_destroy(HandleMap *map)
{
    if (map->table) handle__map_detach(map->table, map);
    handle__free(&map->owner, map->sparse);
    handle__free(&map->owner, map->packed);
    handle__trace(&map->owner, 'r', NULL, 0, 0, handle__nowhere);
    memset(map, 0, sizeof *map);
}

HANDLE_API void *handle_map_add_at(HandleMap *map, HandleId id, const void *item, const char *file,
                                   int line)
{
    Handle__Site site = {file, line};
    const HandleTable *table = map->table;
    if (!table || !handle_table_valid(table, id)) {
        if (table) handle__refuse_id(&map->owner, table, id, "add", site);
        else handle__log(&map->owner, site, "cannot add: the map has no table");
        return NULL;
    }
    uint32_t index = handle__index(table, id.bits);
    if (index >= map->slot_count && !handle__map_grow_rows(map, table->capacity, site)) return NULL;

    Handle__Block old = map->packed;
    if (map->rows[index] == HANDLE__NONE) {
        uint32_t doubled = handle__doubled(map->capacity, table->max_capacity);
        if (map->count == map->capacity && !handle__map_grow_items(map, doubled, site)) return NULL;
        map->ids[map->count] = id;
        map->rows[index] = map->count++;
        if (map->count > map->peak) map->peak = map->count;
    }
    char *copy = handle__map_item(map, map->rows[index]);
    handle__copy(copy, item, map->item_size);
    if (old.base != map->packed.base) handle__map_free(map, old, site);
    return copy;
}

HANDLE_API bool handle_map_remove(HandleMap *map, HandleId id)
{
    char *item = (char *)handle_map_get(map, id);
    if (!item) return false;
    uint32_t row = handle__map_row(map, id), last = --map->count;
    memmove(item, handle__map_item(map, last), map->item_size);
    map->ids[row] = map->ids[last];
    map->rows[map->ids[row].bits & map->index_mask] = row;
    map->rows[id.bits & map->index_mask] = HANDLE__NONE;
    return true;
}

HANDLE_API void handle_map_clear(HandleMap *map)
{
    while (map->count) map->rows[map->ids[--map->count].bits & map->index_mask] = HANDLE__NONE;
}

HANDLE_API HandleMapStats handle_map_stats(const HandleMap *map)
{
    HandleMapStats stats = {map->count, map->peak, map->capacity,
                            map->sparse.size + map->packed.size};
    return stats;
}

HANDLE_API void handle__refuse_join(const HandleMap *first)
{
    handle__log(first ? &first->owner : NULL, handle__nowhere,
                "cannot join: that takes 1 to %d maps of one table", HANDLE_MAX_JOIN);
}

/* ---- The table's arrays ---------------------------------------------------------------------- */

/* Where an array starts in the block; for HANDLE__ARRAYS, the block's size. Huge on overflow. */
static uint64_t handle__offset(const HandleTable *table, uint32_t capacity, int array)
{
    uint64_t offset = 0;
    for (int i = 0; i < array && offset <= PTRDIFF_MAX; i++) {
        uint64_t length =
            i == HANDLE__DEATHS || i == HANDLE__FILES ? handle__ring_length(capacity) : capacity;
        offset += handle__round_up(length * table->sizes[i], table->block.align);
    }
    return offset;
}

/* Points the arrays into base, and copies there what they held. */
static void handle__move_arrays(HandleTable *table, char *base, uint32_t capacity)
{
    for (int i = 0; i < HANDLE__ARRAYS; i++) {
        char *array = base + (size_t)handle__offset(table, capacity, i);
        size_t length = i == HANDLE__DEATHS || i == HANDLE__FILES
                            ? handle__ring_length(table->capacity)
                            : table->touched;
        if (i == HANDLE__DEATHS || i == HANDLE__FILES)
            memset(array, 0, handle__ring_length(capacity) * table->sizes[i]);
        if (length) memcpy(array, table->arrays[i], length * table->sizes[i]);
        table->arrays[i] = array;
    }
    table->items = base + handle__larger(table->item_align, sizeof(uint64_t));
    table->capacity = capacity;
}

/* The size of an item and its cells. */
static uint64_t handle__payload(const HandleTable *table)
{
    uint64_t size = table->item_size;
    for (uint32_t i = 0; i < table->column_count; i++) size += table->sizes[HANDLE__COLUMNS + i];
    return size;
}

static void handle__trace_slot(const HandleTable *table, int event, uint32_t index,
                               Handle__Site site)
{
    if (!table->owner.trace) return;
    handle__trace(&table->owner, event, handle__item(table, index), (size_t)handle__payload(table),
                  table->item_align, site);
}

static void handle__trace_all(const HandleTable *table, int event, Handle__Site site)
{
    for (uint32_t index = 0; table->owner.trace && index < table->used; index++)
        if (handle__lives(table, index)) handle__trace_slot(table, event, index, site);
}

/* Leaves the old block for the caller to free, who may still have to read an item in it. */
static bool handle__grow(HandleTable *table, uint32_t capacity, Handle__Site site)
{
    HANDLE_ASSERT(capacity > table->capacity && capacity <= table->max_capacity);
    uint64_t size = handle__offset(table, capacity, HANDLE__ARRAYS);
    Handle__Block block = handle__allocate(&table->owner, size, table->block.align);
    if (!block.base) return false;
    handle__trace_all(table, 'f', site);
    handle__move_arrays(table, block.base, capacity);
    handle__trace_all(table, 'a', site);
    table->block = block;
    table->own_block = true;
    return true;
}

/* Gives id the row after the last, with its cells unwritten. */
static void handle__add_row(HandleTable *table, HandleId id)
{
    handle__ids(table)[table->count] = id;
    handle__rows(table)[handle__index(table, id.bits)] = table->count;
}

static void handle__remove_row(HandleTable *table, uint32_t index)
{
    uint32_t row = handle__rows(table)[index], last = table->count - 1;
    for (uint32_t i = 0; i < table->column_count; i++)
        memmove(handle__cell(table, row, i), handle__cell(table, last, i),
                table->sizes[HANDLE__COLUMNS + i]);
    handle__ids(table)[row] = handle__ids(table)[last];
    handle__rows(table)[handle__index(table, handle__ids(table)[row].bits)] = row;
}

/* ---- Adding and reissuing -------------------------------------------------------------------- */

/* Puts the next slot from `used` on into the empty free list. False if there can be none. */
static bool handle__open_slot(HandleTable *table, Handle__Site site)
{
    for (;;) {
        uint32_t index = table->used, spent = handle__spent(table, index);
        if (index == table->max_capacity) return false;
        if (index == table->capacity &&
            !handle__grow(table, handle__doubled(index, table->max_capacity), site))
            return false;
        handle__blank(table, index, spent);
        if (++table->used > table->touched) table->touched = table->used;
        if (!handle__is_last(table, spent)) {
            table->next_free = index;
            if (++table->open > table->peak) table->peak = table->open;
            return true;
        }
        if (index == table->worn_out) table->worn_out++; /* no later clear comes back to it */
    }
}

static bool handle__may_issue(const HandleTable *table, const char *action, Handle__Site site)
{
    if (!table->stride)
        return handle__log(NULL, site, "cannot %s: the table is not set up, or destroyed", action);
    if (table->closing)
        return handle__log(&table->owner, site, "cannot %s during a clear or a load", action);
    return true;
}

HANDLE_API HandleId handle__add(HandleTable *table, const void *item, size_t known_size,
                                const char *file, int line)
{
    Handle__Site site = {file, line};
    Handle__Block old = table->block;
    if (!handle__may_issue(table, "add", site)) return handle_id(0);
    if (known_size && known_size < table->item_size) {
        handle__log(&table->owner, site, "cannot add: the item has %u bytes, not %" PRIu32,
                    (unsigned)known_size, table->item_size);
        return handle_id(0);
    }
    if (table->count == table->open && !handle__open_slot(table, site)) return handle_id(0);

    uint32_t index = table->next_free;
    uint64_t dead = *handle__key(table, index);
    table->next_free = handle__index(table, dead);
    HandleId id = handle__issue(table, index, handle__generation(table, dead));
    handle__copy(handle__item(table, index), item, table->item_size);
    if (table->column_count) handle__add_row(table, id);
    for (uint32_t i = 0; i < table->column_count; i++)
        memset(handle__cell(table, table->count, i), 0, table->sizes[HANDLE__COLUMNS + i]);
    table->count++;

    if (old.base != table->block.base) handle__free(&table->owner, old);
    if (HANDLE__DEBUGGING(table)) handle__record_birth(table, id, site);
    handle__trace_slot(table, 'a', index, site);
    return id;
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
    if (handle__is_last(table, handle__spent(table, index))) return handle_id(0);

    HandleId fresh = handle__issue(table, index, handle__settle(table, index));
    if (fresh.bits == id.bits) fresh = handle__issue(table, index, 1); /* wrapped, after a load */
    if (table->column_count) handle__ids(table)[handle__rows(table)[index]] = fresh;
    for (HandleMap *map = table->maps; map; map = map->next)
        if (handle_map_get(map, id)) map->ids[map->rows[index]] = fresh;
    if (HANDLE__DEBUGGING(table)) {
        handle__record_death(table, id, true, site);
        handle__end_holds(table, id);
        handle__record(table, id)->added = handle__keep_site(table, site);
    }
    return fresh;
}

/* ---- Removing -------------------------------------------------------------------------------- */

static void handle__debug_removal(HandleTable *table, HandleId id, Handle__Site site)
{
    const uint32_t dead = 0xDEADBEEF;
    unsigned char *item = (unsigned char *)handle_table_get(table, id);
    if (handle__record(table, id)->removed.file)
        site = handle__kept_site(table, handle__record(table, id)->removed);
    handle__report_holds(table, id, true, site);
    handle__end_holds(table, id);
    handle__record_death(table, id, false, site);
    for (uint32_t i = 0; i < table->item_size; i++) item[i] = ((const unsigned char *)&dead)[i % 4];
}

/* Takes a live slot's id out of everything, then frees the slot or retires it. */
static void handle__kill(HandleTable *table, uint32_t index, Handle__Site site)
{
    HandleId id = handle_id(*handle__key(table, index));
    HANDLE_ASSERT(handle_table_valid(table, id));
    if (HANDLE__DEBUGGING(table)) handle__debug_removal(table, id, site);
    handle__trace_slot(table, 'f', index, site);
    handle__dequeue(table, index);
    for (HandleMap *map = table->maps; map; map = map->next) handle_map_remove(map, id);
    if (table->column_count) handle__remove_row(table, index);
    table->count--;

    uint32_t spent = handle__generation(table, id.bits);
    if (table->rolled_back) spent = handle__settle(table, index);
    if (handle__is_last(table, spent)) {
        handle__blank(table, index, spent);
        table->open--;
        table->last_lives--;
        table->retired++;
    } else {
        /* An empty list's head is any number, and a dead key must not hold its own index. */
        if (table->next_free == index) table->next_free ^= 1;
        handle__push_free(table, index, handle__make_key(table, index, spent));
    }
}

static void handle__schedule(HandleTable *table, HandleId id, uint32_t queue, Handle__Site site)
{
    handle__enqueue(table, handle__index(table, id.bits), queue);
    if (HANDLE__DEBUGGING(table))
        handle__record(table, id)->removed = handle__keep_site(table, site);
}

/* Empties the NOW queue, and for a flush the LATER one. What on_remove removes joins a queue
   instead of recursing, so a tree of any depth takes no stack. */
static size_t handle__drain(HandleTable *table, bool flush, Handle__Site site)
{
    size_t removed = 0;
    table->removing = true;
    for (; table->pending; removed++) {
        uint32_t index = handle__first(table, HANDLE__NOW);
        if (index == HANDLE__NOW && !flush) break;
        if (index == HANDLE__NOW) index = handle__first(table, HANDLE__LATER);
        if (table->on_remove)
            table->on_remove(table->on_remove_user, table, handle_id(*handle__key(table, index)));
        handle__kill(table, index, site);
    }
    table->removing = false;
    return removed;
}

/* The same for a clear or a load, which must not leave a new id behind. */
static void handle__drain_closed(HandleTable *table, Handle__Site site)
{
    table->closing = true;
    handle__choose_paths(table);
    handle__drain(table, false, site);
    table->closing = false;
    handle__choose_paths(table);
}

static bool handle__outside_callback(const HandleTable *table, const char *action,
                                     Handle__Site site)
{
    return !table->removing ||
           handle__log(&table->owner, site, "cannot %s inside on_remove", action);
}

HANDLE_API bool handle__remove(HandleTable *table, HandleId id, const char *file, int line)
{
    Handle__Site site = {file, line};
    if (!handle_table_valid(table, id))
        return handle__refuse_id(&table->owner, table, id, "remove", site);
    if (!table->on_remove && !table->debug) {
        handle__kill(table, handle__index(table, id.bits), site);
        return true;
    }
    handle__schedule(table, id, HANDLE__NOW, site);
    if (!table->removing) handle__drain(table, false, site);
    return true;
}

HANDLE_API bool handle_table_remove_later_at(HandleTable *table, HandleId id, const char *file,
                                             int line)
{
    Handle__Site site = {file, line};
    if (!handle_table_valid(table, id))
        return handle__refuse_id(&table->owner, table, id, "remove later", site);
    if (!handle_table_pending(table, id)) handle__schedule(table, id, HANDLE__LATER, site);
    return true;
}

HANDLE_API size_t handle_table_flush(HandleTable *table)
{
    if (!handle__outside_callback(table, "flush", handle__nowhere)) return 0;
    return handle__drain(table, true, handle__nowhere);
}

/* Forgets every id in O(1). A slot's key and note are put right when `used` next passes it. */
static void handle__forget_ids(HandleTable *table)
{
    table->used = table->worn_out;
    table->retired += table->last_lives;
    table->count = table->open = table->last_lives = table->rolled_back = table->pending = 0;
    for (uint32_t queue = HANDLE__NOW; queue <= HANDLE__LATER; queue++)
        handle__link(table, queue)->previous = handle__link(table, queue)->next = queue;
    handle__choose_paths(table);
}

HANDLE_API void handle_table_clear_at(HandleTable *table, const char *file, int line)
{
    Handle__Site site = {file, line};
    if (!table->stride || !handle__outside_callback(table, "clear", site)) return;
    if (table->on_remove || HANDLE__DEBUGGING(table)) {
        for (HandleTableIter iter = handle_table_iter(table); handle_table_next(&iter);)
            handle__schedule(table, iter.id, HANDLE__NOW, site);
        handle__drain_closed(table, site);
    }
    for (HandleMap *map = table->maps; map; map = map->next) handle_map_clear(map);
    handle__forget_ids(table);
    handle__trace(&table->owner, 'r', NULL, 0, 0, site);
}

/* ---- Setting up a table ---------------------------------------------------------------------- */

static bool handle__bad_desc(const HandleTable *table, const char *why)
{
    return handle__log(&table->owner, handle__nowhere, "desc.%s", why);
}

static bool handle__read_id_layout(HandleTable *table, const HandleTableDesc *desc)
{
    unsigned index = desc->index_bits ? desc->index_bits : 25;
    unsigned tag = desc->tag_bits || desc->index_bits ? desc->tag_bits : 4;
    unsigned generation = desc->generation_bits;
    if (index > 32) return handle__bad_desc(table, "index_bits is above 32");
    if (tag > 32) return handle__bad_desc(table, "tag_bits is above 32");
    if (desc->tag && !tag) return handle__bad_desc(table, "tag needs tag_bits, with index_bits");
    if ((uint64_t)desc->tag >> tag) return handle__bad_desc(table, "tag does not fit tag_bits");
    if (generation == 0 && index + tag > 45)
        return handle__bad_desc(table, "generation_bits is needed: the default would be under 8");
    if (generation == 0) generation = 53 - index - tag;
    if (generation > 64 || index + generation + tag > 64)
        return handle__bad_desc(table,
                                "index_bits, generation_bits and tag_bits are above 64 in all");
    if (desc->wrap && generation < 2)
        return handle__bad_desc(table, "wrap needs generation_bits of 2 or more");

    table->index_bits = index;
    table->generation_bits = generation;
    table->tag_bits = tag;
    table->tag = desc->tag;
    table->wrap = desc->wrap;
    table->index_mask = UINT32_MAX >> (32 - index);
    table->last_generation = generation < 32 ? UINT32_MAX >> (32 - generation) : UINT32_MAX;
    table->max_capacity = index < 32 ? table->index_mask + 1 : HANDLE__MAX_SLOTS;
    return true;
}

static bool handle__read_columns(HandleTable *table, const HandleTableDesc *desc)
{
    for (uint32_t i = 0; i < HANDLE_MAX_COLUMNS; i++) {
        HandleColumn column = desc->columns[i];
        char prefix[24];
        snprintf(prefix, sizeof prefix, "columns[%" PRIu32 "].", i);
        if (!handle__check_shape(&table->owner, prefix, column.size, column.align)) return false;
        if (column.size == 0) continue;
        table->column_count = i + 1;
        table->sizes[HANDLE__COLUMNS + i] = (uint32_t)column.size;
        table->sizes[HANDLE__ROWS] = sizeof(uint32_t);
        table->sizes[HANDLE__IDS] = sizeof(HandleId);
        table->block.align = handle__larger(table->block.align, column.align);
    }
    return true;
}

static bool handle__read_item(HandleTable *table, const HandleTableDesc *desc)
{
    size_t size = desc->item_size, align = desc->item_align;
    if (!handle__check_shape(&table->owner, "item_", size, align)) return false;
    if (align == 0) align = size > 0 && size % 16 == 0 ? 16 : 8; /* a type's divides its size */
    size_t key_room = handle__larger(align, sizeof(uint64_t));
    table->item_size = (uint32_t)size;
    table->item_align = (uint32_t)align;
    table->stride = (uint32_t)handle__round_up(key_room + size, key_room);
    table->block.align = handle__larger(align, HANDLE__ARRAY_ALIGN);
    table->sizes[HANDLE__SLOTS] = table->stride;
    table->sizes[HANDLE__NOTES] = sizeof(Handle__Note);
    table->sizes[HANDLE__RECORDS] = table->debug ? sizeof(Handle__Record) : 0;
    table->sizes[HANDLE__FILES] = table->debug ? 16 : 0;
    table->sizes[HANDLE__DEATHS] = table->debug ? sizeof(Handle__Death) : 0;
    return true;
}

/* Fills in all of a table but its memory. */
static bool handle__read_desc(HandleTable *table, const HandleTableDesc *desc)
{
    Handle__Owner owner = {"",          "",
                           desc->alloc, desc->alloc_user,
                           desc->log,   desc->log_user,
                           desc->trace, desc->trace_user};
    handle__name(&owner, "table", desc->name);
    memset(table, 0, sizeof *table);
    table->owner = owner;
    table->debug = HANDLE__DEBUGGING(desc);
    table->on_remove = desc->on_remove;
    table->on_remove_user = desc->on_remove_user;
    if (!handle__read_id_layout(table, desc) || !handle__read_item(table, desc) ||
        !handle__read_columns(table, desc))
        return false;

    if (desc->capacity > table->max_capacity)
        return handle__bad_desc(table, "capacity is more than index_bits can number");
    if (desc->max_capacity > table->max_capacity)
        return handle__bad_desc(table, "max_capacity is more than index_bits can number");
    if (desc->max_capacity) table->max_capacity = (uint32_t)desc->max_capacity;
    if (desc->capacity > table->max_capacity)
        return handle__bad_desc(table, "capacity is above max_capacity");
    return true;
}

/* The most slots, up to limit, that fit in size aligned bytes. */
static uint32_t handle__slots_in(const HandleTable *table, size_t size, uint32_t limit)
{
    uint32_t slot_count = 0;
    for (uint32_t step = HANDLE__MAX_SLOTS; step; step /= 2)
        if (step <= limit - slot_count &&
            handle__offset(table, slot_count + step, HANDLE__ARRAYS) <= size)
            slot_count += step;
    return slot_count;
}

static bool handle__use_buffer(HandleTable *table, const HandleTableDesc *desc)
{
    if (!desc->buffer) return handle__bad_desc(table, "buffer_size is set, but buffer is NULL");
    if (desc->capacity && desc->max_capacity > desc->capacity)
        return handle__bad_desc(table, "max_capacity is above capacity, but a buffer cannot grow");
    size_t padding = (0 - (uintptr_t)desc->buffer) & (table->block.align - 1);
    size_t room = desc->buffer_size > padding ? desc->buffer_size - padding : 0;
    uint32_t wanted = (uint32_t)handle__larger(desc->capacity, desc->max_capacity);
    uint32_t slot_count = handle__slots_in(table, room, wanted ? wanted : table->max_capacity);
    if (slot_count == 0 || slot_count < wanted)
        return handle__bad_desc(table, "buffer_size is too small: see handle_table_buffer_size");

    table->block.base = (char *)desc->buffer + padding;
    table->block.size = desc->buffer_size;
    table->max_capacity = slot_count;
    handle__move_arrays(table, table->block.base, slot_count);
    return true;
}

HANDLE_API size_t handle_table_buffer_size(const HandleTableDesc *desc)
{
    HandleTable table;
    if (!desc || !handle__read_desc(&table, desc)) return 0;
    uint32_t slot_count = (uint32_t)(desc->capacity ? desc->capacity : desc->max_capacity);
    uint64_t size = handle__offset(&table, slot_count, HANDLE__ARRAYS) + table.block.align - 1;
    return slot_count > 0 && size <= PTRDIFF_MAX ? (size_t)size : 0;
}

HANDLE_API bool handle_table_init(HandleTable *table, const HandleTableDesc *desc)
{
    HandleTableDesc zero;
    memset(&zero, 0, sizeof zero);
    if (!desc) desc = &zero;
    bool ready = handle__read_desc(table, desc);
    if (ready && (desc->buffer || desc->buffer_size)) ready = handle__use_buffer(table, desc);
    else if (ready && desc->capacity)
        ready = handle__grow(table, (uint32_t)desc->capacity, handle__nowhere);
    if (ready) handle__forget_ids(table);
    else memset(table, 0, sizeof *table);
    return ready;
}

HANDLE_API void handle_table_destroy(HandleTable *table)
{
    if (!handle__outside_callback(table, "destroy", handle__nowhere)) return;
    /* Holds go unreported, since their holders' tables may be gone; on_remove may make more. */
    if (HANDLE__DEBUGGING(table)) handle__free_holds(table);
    handle_table_clear_at(table, NULL, 0);
    if (HANDLE__DEBUGGING(table)) handle__free_holds(table);
    while (table->maps) handle__map_detach(table, table->maps);
    if (table->own_block) handle__free(&table->owner, table->block);
    memset(table, 0, sizeof *table);
}

HANDLE_API HandleTableStats handle_table_stats(const HandleTable *table)
{
    size_t bytes = table->block.size + table->holds_allocated * sizeof(Handle__Hold);
    HandleTableStats stats = {table->count, table->peak,    table->capacity,
                              bytes,        table->retired, table->pending};
    return stats;
}

/* ---- Checking -------------------------------------------------------------------------------- */

static bool handle__damaged(const HandleTable *table, const char *what, uint32_t number)
{
    return handle__log(&table->owner, handle__nowhere, "damaged: %s %" PRIu32, what, number);
}

static bool handle__check_slots(const HandleTable *table)
{
    uint32_t live = 0, worn = 0;
    for (uint32_t index = 0; index < table->touched; index++) {
        uint64_t key = *handle__key(table, index);
        uint32_t generation = handle__generation(table, key);
        if (key != handle__make_key(table, handle__index(table, key), generation))
            return handle__damaged(table, "something overwrote the key of slot", index);
        worn += handle__is_last(table, handle__spent(table, index));
        if (!handle__lives(table, index)) continue;
        live++;
        if (table->column_count &&
            handle_table_id_at(table, handle__rows(table)[index]).bits != key)
            return handle__damaged(table, "no row has the id of slot", index);
    }
    if (live != table->count || worn != table->retired + table->last_lives)
        return handle__damaged(table, "the keys disagree with the counts; live ids:", table->count);
    return true;
}

static bool handle__check_free_list(const HandleTable *table)
{
    uint32_t index = table->next_free;
    for (uint32_t left = table->open - table->count; left > 0; left--) {
        if (index >= table->used || handle__lives(table, index))
            return handle__damaged(table, "the free list leads to slot", index);
        index = handle__index(table, *handle__key(table, index));
    }
    return true;
}

HANDLE_API bool handle_table_check(const HandleTable *table)
{
    if (!handle__check_slots(table) || !handle__check_free_list(table)) return false;
    for (const HandleMap *map = table->maps; map; map = map->next)
        for (uint32_t row = 0; row < map->count; row++)
            if (!handle_table_valid(table, map->ids[row]) ||
                handle__map_row(map, map->ids[row]) != row)
                return handle__log(&map->owner, handle__nowhere,
                                   "damaged: something overwrote the id of row %" PRIu32, row);
    return true;
}

/* ---- The format of a save -------------------------------------------------------------------- */

#define HANDLE__MAGIC 0x4C444E48u /* "HNDL" */
#define HANDLE__FORMAT 1u

/* The words of the header, and of a slot's record. SAVES has the picture. */
enum {
    HANDLE__AT_MAGIC,
    HANDLE__AT_FORMAT,
    HANDLE__AT_LAYOUT,                        /* index_bits, generation_bits, tag_bits, tag, wrap */
    HANDLE__AT_SIZES = HANDLE__AT_LAYOUT + 5, /* the item's, then each column's */
    HANDLE__AT_SLOTS = HANDLE__AT_SIZES + 1 + HANDLE_MAX_COLUMNS,
    HANDLE__AT_USED,
    HANDLE__AT_LIVE,
    HANDLE__AT_PENDING,
    HANDLE__AT_FIRST_LIVE,
    HANDLE__AT_FIRST_FREE,
    HANDLE__HEADER_WORDS
};
enum { HANDLE__AT_SPENT, HANDLE__AT_GENERATION, HANDLE__AT_NEXT, HANDLE__SLOT_WORDS };

static uint32_t handle__word(const unsigned char *bytes, size_t at)
{
    bytes += at * 4;
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static void handle__put_word(unsigned char *bytes, size_t at, uint32_t word)
{
    for (size_t i = 0; i < 4; i++) bytes[at * 4 + i] = (unsigned char)(word >> (8 * i));
}

/* Which word of the save a field of a slot is. The pending slots follow the last slot. */
static size_t handle__slot_at(uint32_t index, int field)
{
    return HANDLE__HEADER_WORDS + (size_t)index * HANDLE__SLOT_WORDS + (size_t)field;
}

/* UINT64_MAX on overflow. */
static uint64_t handle__save_size(uint64_t slot_count, uint64_t pending, uint64_t live,
                                  uint64_t payload)
{
    if (live > 0 && payload > UINT64_MAX / 2 / live) return UINT64_MAX;
    return (HANDLE__HEADER_WORDS + slot_count * HANDLE__SLOT_WORDS + pending + 1) * 4 +
           live * payload;
}

/* The words before HANDLE__AT_SLOTS, which are the same in every save that suits this table. */
static void handle__put_kind(const HandleTable *table, unsigned char *out)
{
    uint32_t words[] = {HANDLE__MAGIC,   HANDLE__FORMAT, table->index_bits, table->generation_bits,
                        table->tag_bits, table->tag,     table->wrap,       table->item_size};
    for (size_t i = 0; i <= HANDLE__AT_SIZES; i++) handle__put_word(out, i, words[i]);
    for (size_t i = 0; i < HANDLE_MAX_COLUMNS; i++)
        handle__put_word(out, HANDLE__AT_SIZES + 1 + i, table->sizes[HANDLE__COLUMNS + i]);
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

/* ---- Saving ---------------------------------------------------------------------------------- */

/* Appends a slot to a chain whose end is the word at *end. */
static void handle__chain(unsigned char *out, size_t *end, uint32_t index)
{
    handle__put_word(out, *end, index);
    *end = handle__slot_at(index, HANDLE__AT_NEXT);
}

static void handle__save_slots(const HandleTable *table, unsigned char *out)
{
    for (uint32_t index = 0; index < table->touched; index++) {
        uint64_t key = handle__lives(table, index) ? *handle__key(table, index) : 0;
        handle__put_word(out, handle__slot_at(index, HANDLE__AT_SPENT),
                         handle__spent(table, index));
        handle__put_word(out, handle__slot_at(index, HANDLE__AT_GENERATION),
                         handle__generation(table, key));
        handle__put_word(out, handle__slot_at(index, HANDLE__AT_NEXT), HANDLE__NONE);
    }
    size_t end = HANDLE__AT_FIRST_FREE;
    uint32_t index = table->next_free;
    for (uint32_t left = table->open - table->count; left > 0; left--) {
        handle__chain(out, &end, index);
        index = handle__index(table, *handle__key(table, index));
    }
    size_t at = handle__slot_at(table->touched, 0);
    for (uint32_t queue = HANDLE__NOW; queue <= HANDLE__LATER; queue++)
        for (index = handle__first(table, queue); index != queue;
             index = handle__note(table, index)->next)
            handle__put_word(out, at++, index);
}

static void handle__save_items(const HandleTable *table, unsigned char *out)
{
    unsigned char *to = out + (handle__slot_at(table->touched, 0) + table->pending) * 4;
    size_t end = HANDLE__AT_FIRST_LIVE;
    HandleTableIter iter = handle_table_iter(table);
    for (uint32_t row = 0; row < table->count; row++) {
        if (table->column_count) iter.id = handle__ids(table)[row];
        else handle_table_next(&iter);
        uint32_t index = handle__index(table, iter.id.bits);
        handle__chain(out, &end, index);
        memcpy(to, handle__item(table, index), table->item_size);
        to += table->item_size;
        for (uint32_t i = 0; i < table->column_count; i++) {
            memcpy(to, handle__cell(table, row, i), table->sizes[HANDLE__COLUMNS + i]);
            to += table->sizes[HANDLE__COLUMNS + i];
        }
    }
}

HANDLE_API size_t handle_table_save(const HandleTable *table, void *out, size_t size)
{
    if (!table->stride) return 0;
    /* A save is smaller than the table's own block and header, so this cannot overflow. */
    size_t needed = (size_t)handle__save_size(table->touched, table->pending, table->count,
                                              handle__payload(table));
    unsigned char *bytes = (unsigned char *)out;
    if (!bytes || size < needed) return needed;

    uint32_t counts[] = {table->touched, table->used,  table->count,
                         table->pending, HANDLE__NONE, HANDLE__NONE};
    handle__put_kind(table, bytes);
    for (size_t at = HANDLE__AT_SLOTS; at < HANDLE__HEADER_WORDS; at++)
        handle__put_word(bytes, at, counts[at - HANDLE__AT_SLOTS]);
    handle__save_slots(table, bytes);
    handle__save_items(table, bytes);
    handle__put_word(bytes + needed - 4, 0, handle__checksum(bytes, needed - 4));
    return needed;
}

/* ---- Vetting a save -------------------------------------------------------------------------- */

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

/* Whether these are all the bytes of a save, as they were written. */
static bool handle__vet_bytes(const Handle__Owner *owner, const unsigned char *in, size_t size,
                              Handle__Site site)
{
    if (size >= 4 && handle__word(in, HANDLE__AT_MAGIC) != HANDLE__MAGIC)
        return handle__log(owner, site, "cannot load: this is no saved table");
    if (size >= 8 && handle__word(in, HANDLE__AT_FORMAT) != HANDLE__FORMAT)
        return handle__log(owner, site,
                           "cannot load: the save has format version %" PRIu32 ", not %u",
                           handle__word(in, HANDLE__AT_FORMAT), HANDLE__FORMAT);
    if (size < handle__save_size(0, 0, 0, 0))
        return handle__log(owner, site, "cannot load: the save is truncated within its header");

    uint64_t payload = 0;
    for (size_t at = HANDLE__AT_SIZES; at < HANDLE__AT_SLOTS; at++) payload += handle__word(in, at);
    uint64_t stated =
        handle__save_size(handle__word(in, HANDLE__AT_SLOTS), handle__word(in, HANDLE__AT_PENDING),
                          handle__word(in, HANDLE__AT_LIVE), payload);
    if (size != stated)
        return handle__log(owner, site,
                           "cannot load: the save is %s: %" PRIu64 " bytes, not %" PRIu64,
                           size < stated ? "truncated" : "too long", (uint64_t)size, stated);
    if (handle__word(in + size - 4, 0) != handle__checksum(in, size - 4))
        return handle__log(owner, site, "cannot load: the save is damaged: its checksum is wrong");
    return true;
}

/* Whether the save came from a table like this one, and fits. */
static bool handle__vet_kind(const HandleTable *table, const unsigned char *in, Handle__Site site)
{
    static const char fields[][16] = {"index_bits", "generation_bits", "tag_bits", "tag",
                                      "wrap",       "item_size"};
    unsigned char own[HANDLE__AT_SLOTS * 4];
    handle__put_kind(table, own);
    for (unsigned at = HANDLE__AT_LAYOUT; at < HANDLE__AT_SLOTS; at++) {
        if (handle__word(in, at) == handle__word(own, at)) continue;
        Handle__Text field = {"", 0};
        if (at <= HANDLE__AT_SIZES) handle__append(&field, "%s", fields[at - HANDLE__AT_LAYOUT]);
        else handle__append(&field, "columns[%u].size", at - HANDLE__AT_SIZES - 1);
        return handle__log(&table->owner, site,
                           "cannot load: %s is %" PRIu32 " in the save, %" PRIu32 " here",
                           field.chars, handle__word(in, at), handle__word(own, at));
    }
    if (handle__word(in, HANDLE__AT_SLOTS) > table->max_capacity)
        return handle__log(&table->owner, site,
                           "cannot load: the save has %" PRIu32
                           " slots, and max_capacity is %" PRIu32,
                           handle__word(in, HANDLE__AT_SLOTS), table->max_capacity);
    return true;
}

/* Whether a chain is `length` used slots, all live or all free. One that ends has no slot twice. */
static bool handle__vet_chain(const HandleTable *table, const unsigned char *in, bool live,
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
static bool handle__vet_slots(const HandleTable *table, const unsigned char *in)
{
    uint32_t slot_count = handle__word(in, HANDLE__AT_SLOTS),
             used = handle__word(in, HANDLE__AT_USED);
    uint32_t live = 0, free_slots = 0;
    for (uint32_t index = 0; index < slot_count; index++) {
        uint32_t spent = handle__saved(in, index, HANDLE__AT_SPENT);
        uint32_t generation = handle__saved_life(in, index);
        if (spent > table->last_generation || generation > spent) return false;
        if (generation) live++;
        else if (index < used && !handle__is_last(table, spent)) free_slots++;
    }
    for (uint32_t i = 0; i < handle__word(in, HANDLE__AT_PENDING); i++)
        if (!handle__saved_life(in, handle__word(in, handle__slot_at(slot_count, 0) + i)))
            return false;
    return used <= slot_count && live == handle__word(in, HANDLE__AT_LIVE) &&
           handle__vet_chain(table, in, true, live) &&
           handle__vet_chain(table, in, false, free_slots);
}

/* ---- Loading --------------------------------------------------------------------------------- */

/* Ids that the save lacks are removed like any others, which keeps maps and on_remove in step. */
static void handle__remove_unsaved(HandleTable *table, const unsigned char *in, Handle__Site site)
{
    for (HandleTableIter iter = handle_table_iter(table); handle_table_next(&iter);)
        if (handle__saved_life(in, handle__index(table, iter.id.bits)) !=
            handle__generation(table, iter.id.bits))
            handle__schedule(table, iter.id, HANDLE__NOW, site);
    handle__drain_closed(table, site);

    for (uint32_t i = 0; HANDLE__DEBUGGING(table) && i < handle__word(in, HANDLE__AT_USED); i++) {
        if (handle__lives(table, i)) handle__record(table, handle_id(i))->removed.file = 0;
        else handle__record_birth(table, handle_id(i), site);
    }
}

/* Leaves every slot dead, having spent what either table has. */
static void handle__merge_generations(HandleTable *table, const unsigned char *in)
{
    uint32_t saved = handle__word(in, HANDLE__AT_SLOTS);
    uint32_t slot_count = (uint32_t)handle__larger(saved, table->touched);
    table->retired = table->worn_out = 0;
    for (uint32_t index = 0; index < slot_count; index++) {
        uint32_t spent = index < saved ? handle__saved(in, index, HANDLE__AT_SPENT) : 0;
        spent = (uint32_t)handle__larger(spent, handle__spent(table, index));
        handle__blank(table, index, spent);
        table->retired += handle__is_last(table, spent);
    }
    table->touched = slot_count;
    table->used = handle__word(in, HANDLE__AT_USED);
}

/* Brings an id back to life with the item and cells at `from`. Returns the end of those. */
static const unsigned char *handle__revive(HandleTable *table, uint32_t index, uint32_t generation,
                                           const unsigned char *from)
{
    HandleId id = handle_id(handle__make_key(table, index, generation));
    uint32_t spent = handle__spent(table, index);
    if (spent > generation) handle__note(table, index)->ceiling = spent, table->rolled_back++;
    if (handle__is_last(table, spent)) table->retired--, table->last_lives++;
    *handle__key(table, index) = id.bits;

    memcpy(handle__item(table, index), from, table->item_size);
    from += table->item_size;
    if (table->column_count) handle__add_row(table, id);
    for (uint32_t i = 0; i < table->column_count; i++) {
        memcpy(handle__cell(table, table->count, i), from, table->sizes[HANDLE__COLUMNS + i]);
        from += table->sizes[HANDLE__COLUMNS + i];
    }
    table->count++;
    table->open++;
    return from;
}

/* Links the saved free slots in their order, but for those that this table has worn out. */
static void handle__load_free_list(HandleTable *table, const unsigned char *in)
{
    uint32_t index = handle__word(in, HANDLE__AT_FIRST_FREE), last = HANDLE__NONE;
    for (; index != HANDLE__NONE; index = handle__saved(in, index, HANDLE__AT_NEXT)) {
        if (handle__is_last(table, handle__spent(table, index))) continue;
        if (last == HANDLE__NONE) table->next_free = index;
        else *handle__key(table, last) = handle__make_key(table, index, handle__spent(table, last));
        last = index;
        table->open++;
    }
}

static void handle__load_ids(HandleTable *table, const unsigned char *in)
{
    size_t pending_at = handle__slot_at(handle__word(in, HANDLE__AT_SLOTS), 0);
    size_t items_at = pending_at + handle__word(in, HANDLE__AT_PENDING);
    const unsigned char *from = in + items_at * 4;
    uint32_t index = handle__word(in, HANDLE__AT_FIRST_LIVE);
    for (; index != HANDLE__NONE; index = handle__saved(in, index, HANDLE__AT_NEXT))
        from = handle__revive(table, index, handle__saved_life(in, index), from);
    for (size_t at = pending_at; at < items_at; at++)
        handle__enqueue(table, handle__word(in, at), HANDLE__LATER);
}

HANDLE_API bool handle_table_load_at(HandleTable *table, const void *in, size_t size,
                                     const char *file, int line)
{
    Handle__Site site = {file, line};
    const unsigned char *bytes = (const unsigned char *)in;
    if (!bytes) return handle__log(&table->owner, site, "cannot load: this is no saved table");
    if (!handle__outside_callback(table, "load", site) || !handle__may_issue(table, "load", site) ||
        !handle__vet_bytes(&table->owner, bytes, size, site) ||
        !handle__vet_kind(table, bytes, site))
        return false;
    if (!handle__vet_slots(table, bytes))
        return handle__log(&table->owner, site,
                           "cannot load: the save is damaged: its slots make no table");
    if (handle__word(bytes, HANDLE__AT_SLOTS) > table->capacity) {
        Handle__Block old = table->block;
        if (!handle__grow(table, handle__word(bytes, HANDLE__AT_SLOTS), site)) return false;
        handle__free(&table->owner, old);
    }

    /* Nothing can fail from here on. */
    handle__remove_unsaved(table, bytes, site);
    handle__forget_ids(table);
    handle__merge_generations(table, bytes);
    handle__load_ids(table, bytes);
    handle__load_free_list(table, bytes);
    if (table->open > table->peak) table->peak = table->open;
    handle__choose_paths(table);
    handle__trace(&table->owner, 'r', NULL, 0, 0, site);
    handle__trace_all(table, 'a', site);
    return true;
}

#ifdef __cplusplus
}
#endif
#endif /* HANDLE_IMPLEMENTATION */
