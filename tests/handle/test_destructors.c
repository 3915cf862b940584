/* A map's on_remove. */
#include "rig.h"

#include <stdlib.h>

typedef struct World World;
struct World {
    Rig rig;
    HandleMap map, other;
    char calls[64]; /* each item is a letter, and each call appends its own */
    void (*also)(World *world, HandleId id);
    HandleId victim;
    Save save, map_save, snapshot;
};

static void note_call(void *user, HandleId id, void *item)
{
    World *world = (World *)user;
    CHECK(handle_table_valid(&world->rig.table, id));
    CHECK(item == handle_map_get(&world->map, id) || item == handle_map_get(&world->other, id));
    world->calls[strlen(world->calls)] = *(char *)item;
    if (world->also) world->also(world, id);
}

static void attach(World *world, HandleMap *map, size_t item_size)
{
    HandleMapDesc desc = {0};
    desc.table = &world->rig.table;
    desc.item_size = item_size;
    desc.on_remove = note_call;
    desc.on_remove_user = world;
    CHECK(handle_map_init(map, &desc));
}

static HandleTable *open_world(World *world, HandleRemoveFn *on_remove)
{
    memset(world, 0, sizeof *world);
    rig_prepare(&world->rig);
    world->rig.desc.on_remove = on_remove;
    world->rig.desc.on_remove_user = world;
    rig_open(&world->rig);
    attach(world, &world->map, 1);
    attach(world, &world->other, 1);
    return &world->rig.table;
}

static void close_world(World *world)
{
    world->also = NULL;
    handle_map_destroy(&world->map);
    handle_map_destroy(&world->other);
    rig_close(&world->rig);
    free(world->save.bytes);
    free(world->map_save.bytes);
    free(world->snapshot.bytes);
}

static HandleId spawn(World *world, const char *letter)
{
    HandleId id = add_value(&world->rig.table, 0);
    CHECK(handle_map_add(&world->map, id, letter));
    return id;
}

enum {
    MAP_REMOVE,
    OVERWRITE,
    MAP_CLEAR,
    MAP_LOAD,
    MAP_DESTROY,
    REMOVE,
    FLUSH,
    CLEAR,
    LOAD,
    DESTROY,
    WAYS
};

/* Takes away id's item. The saves are from before it had one. */
static void lose_item(World *world, HandleId id, int way)
{
    HandleTable *table = &world->rig.table;
    HandleMap *map = &world->map;
    switch (way) {
    case MAP_REMOVE: CHECK(handle_map_remove(map, id)); break;
    case OVERWRITE: handle_map_add(map, id, "z"); break;
    case MAP_CLEAR: handle_map_clear(map); break;
    case MAP_LOAD: CHECK(handle_map_load(map, world->map_save.bytes, world->map_save.size)); break;
    case MAP_DESTROY: handle_map_destroy(map); break;
    case REMOVE: CHECK(handle_table_remove(table, id)); break;
    case FLUSH: CHECK(handle_table_remove_later(table, id) && handle_table_flush(table)); break;
    case CLEAR: handle_table_clear(table); break;
    case LOAD: CHECK(handle_table_load(table, world->save.bytes, world->save.size)); break;
    default: handle_table_destroy(table); break;
    }
}

static void save_world(World *world)
{
    world->save = save_of(&world->rig.table);
    world->map_save = map_save_of(&world->map);
    world->snapshot = snapshot_of(&world->rig.table);
}

TEST(it_runs_once_however_the_item_goes)
{
    for (int way = 0; way < WAYS; way++) {
        World world;
        open_world(&world, NULL);
        save_world(&world);
        lose_item(&world, spawn(&world, "a"), way);
        CHECK_STR(world.calls, "a");
        close_world(&world);
        CHECK_STR(world.calls, way == OVERWRITE ? "az" : "a");
    }
}

TEST(it_does_not_run_for_an_item_that_stays_or_for_a_call_that_fails)
{
    World world;
    HandleTable *table = open_world(&world, NULL);
    HandleId first = spawn(&world, "a"), id = spawn(&world, "b");
    CHECK(handle_map_add(&world.map, id, handle_map_get(&world.map, id)));
    CHECK(handle_map_remove(&world.map, first) && !handle_map_remove(&world.map, first));
    CHECK(handle_table_reissue(table, id).bits);
    for (int i = 0; i < 20; i++) spawn(&world, "c");
    save_world(&world);
    CHECK(handle_table_load(table, world.save.bytes, world.save.size));
    CHECK(!handle_map_load(&world.map, world.map_save.bytes, world.map_save.size - 1));
    CHECK_LOGGED(&world.rig, "truncated");
    spawn(&world, "d");
    CHECK(handle_table_restore(table, world.snapshot.bytes, world.snapshot.size));
    CHECK_STR(world.calls, "a");
    close_world(&world);
}

static void count_member(void *user, HandleId id, void *item)
{
    (void)id, (void)item;
    ++*(int *)user;
}

TEST(a_set_has_a_call_for_each_member_that_goes_or_is_added_again)
{
    Rig rig;
    HandleMap set;
    HandleMapDesc desc = {0};
    int calls = 0;
    rig_prepare(&rig);
    desc.table = rig_open(&rig);
    desc.on_remove = count_member;
    desc.on_remove_user = &calls;
    CHECK(handle_map_init(&set, &desc));
    HandleId id = add_value(desc.table, 0);
    CHECK(handle_map_add(&set, id, NULL) && handle_map_add(&set, id, NULL) && calls == 1);
    CHECK(handle_map_add(&set, id, handle_map_get(&set, id)) && calls == 1);
    handle_map_destroy(&set);
    CHECK_EQ(calls, 2);
    rig_close(&rig);
}

static void note_table_call(void *user, HandleTable *table, HandleId id)
{
    World *world = (World *)user;
    (void)table;
    world->calls[strlen(world->calls)] = handle_map_get(&world->map, id) ? 'T' : 't';
}

static void check_sibling(World *world, HandleId id)
{
    bool is_last = world->calls[strlen(world->calls) - 1] == 'a';
    CHECK(handle_map_get(&world->map, id) && !handle_map_get(&world->other, id) == is_last);
}

TEST(the_tables_callback_comes_first_and_then_the_newest_map)
{
    World world;
    HandleTable *table = open_world(&world, note_table_call);
    HandleId id = spawn(&world, "a");
    CHECK(handle_map_add(&world.other, id, "b"));
    world.also = check_sibling;
    CHECK(handle_table_remove(table, id));
    CHECK_STR(world.calls, "Tba");
    close_world(&world);
}

static void remove_victim(World *world, HandleId id)
{
    (void)id;
    if (!handle_table_valid(&world->rig.table, world->victim)) return;
    CHECK(handle_table_remove(&world->rig.table, world->victim));
    CHECK(handle_table_valid(&world->rig.table, world->victim));
}

TEST(an_id_that_it_removes_is_gone_when_the_outer_call_returns_even_its_own)
{
    for (int run = 0; run < 2 * WAYS; run++) {
        World world;
        bool own = run >= WAYS;
        HandleTable *table = open_world(&world, NULL);
        HandleId child = add_value(table, 0);
        save_world(&world);
        HandleId id = spawn(&world, "a");
        world.victim = own ? id : child;
        CHECK(handle_map_add(&world.other, world.victim, "b"));
        world.also = remove_victim;
        lose_item(&world, id, run % WAYS);
        CHECK_EQ(handle_table_valid(table, world.victim), run == LOAD); /* which revives it */
        CHECK(strchr(world.calls, 'a') && strchr(world.calls, 'b'));
        CHECK_EQ(strlen(world.calls), run == WAYS + OVERWRITE ? 3 : 2);
        close_world(&world);
    }
}

TEST(an_overwrite_returns_the_item_where_the_removals_leave_it)
{
    World world;
    open_world(&world, NULL);
    world.victim = spawn(&world, "a");
    HandleId id = spawn(&world, "b");
    world.also = remove_victim;
    char *item = (char *)handle_map_add(&world.map, id, "c");
    CHECK(item == handle_map_items(&world.map) && *item == 'c');
    world.victim = id;
    CHECK(!handle_map_add(&world.map, id, "d"));
    CHECK_STR(world.calls, "bacd");
    close_world(&world);
}

static void remove_child(void *user, HandleId id, void *item)
{
    (void)id;
    handle_table_remove((HandleTable *)user, *(HandleId *)item);
}

TEST(a_chain_of_owners_of_any_length_takes_no_stack)
{
    Rig rig;
    HandleMap children;
    HandleMapDesc desc = {0};
    rig_prepare(&rig);
    desc.on_remove_user = desc.table = rig_open(&rig);
    desc.item_size = sizeof(HandleId);
    desc.on_remove = remove_child;
    CHECK(handle_map_init(&children, &desc));
    HandleId root = handle_id(0);
    for (int i = 0; i < 100000; i++) {
        HandleId child = root;
        CHECK(handle_map_add(&children, root = add_value(desc.table, 0), &child));
    }
    CHECK(handle_map_remove(&children, root) && handle_table_count(desc.table) == 1);
    handle_map_destroy(&children);
    rig_close(&rig);
}

#define CHECK_REFUSED(call, action) \
    ((void)(call), CHECK_LOGGED(&world->rig, "cannot " action " inside a map's on_remove"))

static void try_everything(World *world, HandleId id)
{
    HandleTable *table = &world->rig.table;
    HandleMap *map = &world->map, late;
    HandleMapDesc desc = {0};
    desc.table = table;
    Save before = snapshot_of(table);
    CHECK_REFUSED(handle_table_add(table, NULL), "add");
    CHECK_REFUSED(handle_table_reissue(table, id), "reissue");
    CHECK_REFUSED(handle_table_flush(table), "flush");
    CHECK_REFUSED(handle_table_clear(table), "clear");
    CHECK_REFUSED(handle_table_load(table, world->save.bytes, world->save.size), "load");
    CHECK_REFUSED(handle_table_restore(table, before.bytes, before.size), "restore");
    CHECK_REFUSED(handle_table_destroy(table), "destroy");
    CHECK_REFUSED(handle_map_add(&world->other, id, "x"), "add");
    CHECK_REFUSED(handle_map_remove(map, id), "remove");
    CHECK_REFUSED(handle_map_clear(map), "clear");
    CHECK_REFUSED(handle_map_load(map, world->map_save.bytes, world->map_save.size), "load");
    CHECK_REFUSED(handle_map_destroy(map), "destroy");
    CHECK_REFUSED(handle_map_init(&late, &desc), "set up");
    Save after = snapshot_of(table);
    CHECK(same_bytes(before, after) && handle_table_check(table));
    free(before.bytes);
    free(after.bytes);
}

TEST(every_other_change_is_refused_and_named)
{
    for (int way = 0; way < WAYS; way++) {
        World world;
        HandleTable *table = open_world(&world, NULL);
        save_world(&world);
        HandleId id = spawn(&world, "a");
        CHECK(handle_table_remove(table, add_value(table, 0))); /* so that an add could be inline */
        world.also = try_everything;
        lose_item(&world, id, way);
        CHECK_STR(world.calls, "a");
        if (way != DESTROY) add_value(table, 0);
        close_world(&world);
    }
}

static void remove_victim_later(World *world, HandleId id)
{
    if (id.bits != world->victim.bits)
        CHECK(handle_table_remove_later(&world->rig.table, world->victim));
}

TEST(an_id_that_it_removes_later_waits_for_the_flush)
{
    World world;
    HandleTable *table = open_world(&world, NULL);
    HandleId id = spawn(&world, "a");
    world.victim = spawn(&world, "b");
    world.also = remove_victim_later;
    CHECK(handle_map_remove(&world.map, id) && handle_table_pending(table, world.victim));
    CHECK_EQ(handle_table_flush(table), 1);
    CHECK_STR(world.calls, "ab");
    close_world(&world);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(it_runs_once_however_the_item_goes);
    RUN(it_does_not_run_for_an_item_that_stays_or_for_a_call_that_fails);
    RUN(a_set_has_a_call_for_each_member_that_goes_or_is_added_again);
    RUN(the_tables_callback_comes_first_and_then_the_newest_map);
    RUN(an_id_that_it_removes_is_gone_when_the_outer_call_returns_even_its_own);
    RUN(an_overwrite_returns_the_item_where_the_removals_leave_it);
    RUN(a_chain_of_owners_of_any_length_takes_no_stack);
    RUN(every_other_change_is_refused_and_named);
    RUN(an_id_that_it_removes_later_waits_for_the_flush);
    return check_end();
}
