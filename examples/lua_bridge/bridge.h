/* Gives Lua 5.4 scripts the engine's objects, by id. What a script sees:

       world.spawn(x, y, z)     a new object, which lives while the script can reach it
       world.find(id)           the object with that id, or nil
       world.count()
       player                   an object that the engine owns
       object:id()              a number, which keeps nothing alive
       object:alive()
       object:position()        x, y, z: a vector crosses as three numbers, so nothing is allocated
       object:move_to(x, y, z)
       object:on_tick(f)        f(object, dt) runs each frame; nil ends that
       object:keep()            hands the object to the engine
       object:destroy()

   One object is one userdata, so == and table keys work. Any other use of a destroyed object is an
   error that says where it was made and destroyed. C holds f strongly: one that captures its own
   object, in place of taking it as its argument, keeps it alive until it is destroyed. */
#ifndef BRIDGE_H
#define BRIDGE_H

#include "handle.h"
#include "pool.h"

#include <lua.h>

/* It goes when it is destroyed, or has neither the engine nor a userdata to claim it. */
typedef struct Object {
    float position[3];
    bool engine_owned;
    int claims; /* userdata not yet finalized; more than one only while an old one waits for that */
} Object;

typedef struct Bridge {
    lua_State *lua;
    HandleTable objects;
    HandleMap ticks; /* an object's callback, as an int from luaL_ref */
    HandleId player;
    const char *script;
    bool failed;     /* an error has been printed */
    bool quiet;      /* the script has switched warnings off */
    bool in_warning; /* more pieces of a warning follow */
} Bridge;

/* All of Lua's memory comes from heap. The bridge must not move. Close it even if this fails. */
bool bridge_open(Bridge *bridge, PoolHeap *heap);

/* Runs source, or if that is NULL the file `name`, which must outlive the bridge. */
void bridge_run(Bridge *bridge, const char *name, const char *source);

/* Runs each object's callback. One that fails is printed and let go. */
void bridge_tick(Bridge *bridge, double dt);

/* Returns how many objects outlived Lua: the engine's. */
size_t bridge_close(Bridge *bridge);

#endif
