/* Two rules keep this safe. Any Lua call that allocates can raise an error, so each runs under
   lua_pcall. It can also run finalizers, which add and remove objects, so no Object pointer is kept
   across one. */
#include "bridge.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OBJECT_TYPE "object"    /* in the registry: the metatable */
#define PROXIES "objects by id" /* and the weak table from id to userdata */

/* All that a userdata holds. */
typedef struct Proxy {
    HandleId id;
    bool has_claim;
} Proxy;

static Bridge *bridge_of(lua_State *lua)
{
    return *(Bridge **)lua_getextraspace(lua);
}

/* The script's place, which the table remembers as it would a C file's. */
typedef struct Site {
    const char *file;
    int line;
} Site;

static Site calling_site(lua_State *lua)
{
    const char *script = bridge_of(lua)->script;
    lua_Debug caller;
    bool known = lua_getstack(lua, 1, &caller) && lua_getinfo(lua, "Sl", &caller) &&
                 caller.source[0] == '@' && strcmp(caller.source + 1, script) == 0;
    return known ? (Site){script, caller.currentline} : (Site){NULL, 0};
}

/* ---- Objects as userdata --------------------------------------------------------------------- */

static Proxy *push_blank_proxy(lua_State *lua)
{
    Proxy *proxy = lua_newuserdatauv(lua, sizeof *proxy, 0);
    *proxy = (Proxy){{0}, false};
    luaL_setmetatable(lua, OBJECT_TYPE);
    return proxy;
}

/* Makes the blank userdata on top of the stack the one for a live id. */
static void bind_proxy(lua_State *lua, Proxy *proxy, HandleId id)
{
    Object *object = handle_table_get(&bridge_of(lua)->objects, id);
    object->claims++;
    *proxy = (Proxy){id, true};
    lua_getfield(lua, LUA_REGISTRYINDEX, PROXIES);
    lua_pushvalue(lua, -2);
    lua_rawseti(lua, -2, (lua_Integer)id.bits);
    lua_pop(lua, 1);
}

/* Pushes the id's userdata, or nil if it is not live. False, with nothing pushed, if it has none. */
static bool push_known(lua_State *lua, HandleId id)
{
    if (!handle_table_valid(&bridge_of(lua)->objects, id)) {
        lua_pushnil(lua);
        return true;
    }
    lua_getfield(lua, LUA_REGISTRYINDEX, PROXIES);
    bool known = lua_rawgeti(lua, -1, (lua_Integer)id.bits) != LUA_TNIL;
    lua_remove(lua, -2);
    if (!known) lua_pop(lua, 1);
    return known;
}

/* Lua takes a userdata out of the weak table before it finalizes it. An object that is pushed in
   between gets a second userdata, with a claim of its own that the first one's finalizer leaves. */
static void push_object(lua_State *lua, HandleId id)
{
    if (push_known(lua, id)) return;
    Proxy *proxy = push_blank_proxy(lua);
    if (push_known(lua, id)) lua_remove(lua, -2); /* a finalizer has just removed or pushed it */
    else bind_proxy(lua, proxy, id);
}

static Proxy *check_proxy(lua_State *lua)
{
    return luaL_checkudata(lua, 1, OBJECT_TYPE);
}

static Object *check_object(lua_State *lua)
{
    const HandleTable *objects = &bridge_of(lua)->objects;
    HandleId id = check_proxy(lua)->id;
    char why[512];
    Object *object = handle_table_get(objects, id);
    if (object) return object;
    luaL_error(lua, "the object is destroyed: %s",
               handle_table_explain(objects, id, why, sizeof why));
    abort(); /* luaL_error never returns, but is not declared so */
}

static int object_gc(lua_State *lua)
{
    HandleTable *objects = &bridge_of(lua)->objects;
    Proxy *proxy = check_proxy(lua);
    Object *object = proxy->has_claim ? handle_table_get(objects, proxy->id) : NULL;
    proxy->has_claim = false;
    if (object && --object->claims == 0 && !object->engine_owned)
        handle_table_remove_at(objects, proxy->id, __FILE__, __LINE__);
    return 0;
}

/* ---- Callbacks ------------------------------------------------------------------------------- */

static void release_tick(Bridge *bridge, HandleId id)
{
    const int *reference = handle_map_get(&bridge->ticks, id);
    if (reference && bridge->lua && lua_checkstack(bridge->lua, 2))
        luaL_unref(bridge->lua, LUA_REGISTRYINDEX, *reference);
    handle_map_remove(&bridge->ticks, id);
}

static void on_remove(void *user, HandleTable *objects, HandleId id)
{
    (void)objects;
    release_tick(user, id);
}

static int object_on_tick(lua_State *lua)
{
    Bridge *bridge = bridge_of(lua);
    HandleId id = check_proxy(lua)->id;
    lua_settop(lua, 2);
    if (!lua_isnil(lua, 2)) luaL_checktype(lua, 2, LUA_TFUNCTION);
    check_object(lua);
    int reference = luaL_ref(lua, LUA_REGISTRYINDEX);
    release_tick(bridge, id);
    if (reference == LUA_REFNIL || handle_map_add(&bridge->ticks, id, &reference)) return 0;
    luaL_unref(lua, LUA_REGISTRYINDEX, reference);
    return luaL_error(lua, "no room for another callback");
}

/* Takes an id and dt. */
static int tick_object(lua_State *lua)
{
    HandleId id = handle_id((uint64_t)lua_tointeger(lua, 1));
    push_object(lua, id);
    const int *reference = handle_map_get(&bridge_of(lua)->ticks, id);
    if (!reference) return 0;
    lua_rawgeti(lua, LUA_REGISTRYINDEX, *reference);
    lua_insert(lua, -2);
    lua_pushvalue(lua, 2);
    lua_call(lua, 2, 0);
    return 0;
}

/* ---- What scripts call ----------------------------------------------------------------------- */

static void check_vector(lua_State *lua, int first, float vector[3])
{
    for (int i = 0; i < 3; i++) vector[i] = (float)luaL_checknumber(lua, first + i);
}

static int world_spawn(lua_State *lua)
{
    Object object = {{0}, false, 0};
    check_vector(lua, 1, object.position);
    Proxy *proxy = push_blank_proxy(lua); /* first, so that no object is left without a claim */
    Site site = calling_site(lua);
    HandleId id = handle_table_add_at(&bridge_of(lua)->objects, &object, site.file, site.line);
    if (id.bits == 0) return luaL_error(lua, "no room for another object");
    bind_proxy(lua, proxy, id);
    return 1;
}

static int world_find(lua_State *lua)
{
    push_object(lua, handle_id((uint64_t)luaL_checkinteger(lua, 1)));
    return 1;
}

static int world_count(lua_State *lua)
{
    lua_pushinteger(lua, (lua_Integer)handle_table_count(&bridge_of(lua)->objects));
    return 1;
}

static int object_id(lua_State *lua)
{
    lua_pushinteger(lua, (lua_Integer)check_proxy(lua)->id.bits);
    return 1;
}

static int object_alive(lua_State *lua)
{
    lua_pushboolean(lua, handle_table_valid(&bridge_of(lua)->objects, check_proxy(lua)->id));
    return 1;
}

static int object_position(lua_State *lua)
{
    const Object *object = check_object(lua);
    for (int i = 0; i < 3; i++) lua_pushnumber(lua, object->position[i]);
    return 3;
}

static int object_move_to(lua_State *lua)
{
    float position[3];
    check_vector(lua, 2, position);
    memcpy(check_object(lua)->position, position, sizeof position);
    return 0;
}

static int object_keep(lua_State *lua)
{
    check_object(lua)->engine_owned = true;
    return 0;
}

static int object_destroy(lua_State *lua)
{
    Site site = calling_site(lua);
    check_object(lua);
    handle_table_remove_at(&bridge_of(lua)->objects, check_proxy(lua)->id, site.file, site.line);
    return 0;
}

static int open_libraries(lua_State *lua)
{
    static const luaL_Reg world[] = {
        {"spawn", world_spawn}, {"find", world_find}, {"count", world_count}, {NULL, NULL}};
    static const luaL_Reg methods[] = {{"id", object_id},
                                       {"alive", object_alive},
                                       {"position", object_position},
                                       {"move_to", object_move_to},
                                       {"on_tick", object_on_tick},
                                       {"keep", object_keep},
                                       {"destroy", object_destroy},
                                       {NULL, NULL}};
    luaL_openlibs(lua);
    luaL_newlib(lua, world);
    lua_setglobal(lua, "world");

    luaL_newmetatable(lua, OBJECT_TYPE);
    luaL_newlib(lua, methods);
    lua_setfield(lua, -2, "__index");
    lua_pushcfunction(lua, object_gc);
    lua_setfield(lua, -2, "__gc");

    luaL_getsubtable(lua, LUA_REGISTRYINDEX, PROXIES);
    lua_newtable(lua);
    lua_pushliteral(lua, "v");
    lua_setfield(lua, -2, "__mode");
    lua_setmetatable(lua, -2);

    push_object(lua, bridge_of(lua)->player);
    lua_setglobal(lua, "player");
    return 0;
}

/* ---- What the engine calls ------------------------------------------------------------------- */

/* For a new block, Lua passes a type in old_size. */
static void *allocate(void *heap, void *block, size_t old_size, size_t new_size)
{
    return pool_heap_allocator(heap, block, block ? old_size : 0, new_size, 0);
}

/* Lua reports warn("text") and an error in a finalizer only to this hook, a piece at a time. As in
   Lua's own interpreter, warn("@off") and warn("@on") switch that off and on. It starts on. */
static void print_warning(void *user, const char *piece, int more)
{
    Bridge *bridge = user;
    bool first = !bridge->in_warning;
    bridge->in_warning = more;
    if (first && !more && piece[0] == '@') {
        if (strcmp(piece, "@off") == 0) bridge->quiet = true;
        if (strcmp(piece, "@on") == 0) bridge->quiet = false;
    } else if (!bridge->quiet) {
        fprintf(stderr, "%s%s%s", first ? "warning: " : "", piece, more ? "" : "\n");
    }
}

/* Calls the function that lies under its arguments, and prints its error if it raises one. */
static bool call(Bridge *bridge, int arguments)
{
    if (lua_pcall(bridge->lua, arguments, 0, 0) == LUA_OK) return true;
    bool is_text = lua_type(bridge->lua, -1) == LUA_TSTRING;
    fprintf(stderr, "%s\n", is_text ? lua_tostring(bridge->lua, -1) : "an error that is no string");
    lua_pop(bridge->lua, 1);
    bridge->failed = true;
    return false;
}

bool bridge_open(Bridge *bridge, PoolHeap *heap)
{
    *bridge = (Bridge){.script = ""};
    HandleTableDesc objects = {.name = "objects",
                               .item_size = sizeof(Object),
                               .max_capacity = 10000,
                               .debug = true,
                               .on_remove = on_remove,
                               .on_remove_user = bridge};
    HandleMapDesc ticks = {.name = "ticks", .table = &bridge->objects, .item_size = sizeof(int)};
    if (!handle_table_init(&bridge->objects, &objects) || !handle_map_init(&bridge->ticks, &ticks))
        return false;
    bridge->player = handle_table_add(&bridge->objects, &(Object){.engine_owned = true});
    bridge->lua = lua_newstate(allocate, heap);
    if (!bridge->lua || bridge->player.bits == 0) return false;
    *(Bridge **)lua_getextraspace(bridge->lua) = bridge; /* each coroutine gets a copy */
    lua_setwarnf(bridge->lua, print_warning, bridge);
    lua_pushcfunction(bridge->lua, open_libraries);
    return call(bridge, 0);
}

/* Takes the source, as light userdata. Precompiled scripts are refused: Lua does not check them. */
static int run_script(lua_State *lua)
{
    const char *name = bridge_of(lua)->script, *source = lua_touserdata(lua, 1);
    int status = source ? luaL_loadbufferx(lua, source, strlen(source),
                                           lua_pushfstring(lua, "@%s", name), "t")
                        : luaL_loadfilex(lua, name, "t");
    if (status != LUA_OK) return lua_error(lua);
    lua_call(lua, 0, 0);
    return 0;
}

void bridge_run(Bridge *bridge, const char *name, const char *source)
{
    bridge->script = name;
    lua_pushcfunction(bridge->lua, run_script);
    lua_pushlightuserdata(bridge->lua, (void *)source);
    call(bridge, 1);
}

/* A callback can destroy any object, which a walk of the table allows and a join does not. */
void bridge_tick(Bridge *bridge, double dt)
{
    for (HandleTableIter it = handle_table_iter(&bridge->objects); handle_table_next(&it);) {
        if (!handle_map_get(&bridge->ticks, it.id)) continue;
        lua_pushcfunction(bridge->lua, tick_object);
        lua_pushinteger(bridge->lua, (lua_Integer)it.id.bits);
        lua_pushnumber(bridge->lua, dt);
        if (!call(bridge, 2)) release_tick(bridge, it.id);
    }
}

size_t bridge_close(Bridge *bridge)
{
    lua_State *lua = bridge->lua;
    bridge->lua = NULL; /* the registry goes as a whole, with the callbacks in it */
    if (lua) lua_close(lua);
    size_t left = handle_table_count(&bridge->objects);
    handle_table_destroy(&bridge->objects);
    handle_map_destroy(&bridge->ticks);
    return left;
}
