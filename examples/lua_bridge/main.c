/* A bridge to Lua 5.4 in which scripts hold ids, never pointers. bridge.h lists what they can call.
   This runs a script and then three frames, with Lua in a PoolHeap of 4 MiB that ends up empty.

       make -C examples build/lua_bridge         needs liblua5.4-dev
       examples/build/lua_bridge [SCRIPT.lua]    without a script, runs the one below */
#define HANDLE_IMPLEMENTATION
#define POOL_IMPLEMENTATION
#include "bridge.h"

#include <stdio.h>

static const char demo[] =
    "local crate = world.spawn(1, 2, 3)\n"
    "print('one userdata for one object:', world.find(crate:id()) == crate)\n"
    "crate:destroy()\n"
    "print('using it now:', select(2, pcall(crate.position, crate)))\n"
    "\n"
    "for i = 1, 100 do world.spawn(i, 0, 0) end\n"
    "player:on_tick(function(self, dt)\n"
    "    local x, y, z = self:position()\n"
    "    self:move_to(x + 4 * dt, y, z)\n"
    "    print('the player walks to', self:position())\n"
    "end)\n"
    "player = nil\n"
    "collectgarbage()\n"
    "print('objects after a collection:', world.count())\n";

int main(int argc, char **argv)
{
    if (argc > 2) {
        fprintf(stderr, "usage: lua_bridge [SCRIPT.lua]\n");
        return 2;
    }
    static char memory[4 << 20];
    PoolHeap heap;
    if (!pool_heap_init(
            &heap, &(PoolHeapDesc){.name = "lua", .buffer = memory, .buffer_size = sizeof memory}))
        return 1;

    Bridge bridge;
    bool opened = bridge_open(&bridge, &heap);
    if (opened) bridge_run(&bridge, argc > 1 ? argv[1] : "demo", argc > 1 ? NULL : demo);
    else fprintf(stderr, "lua_bridge: no memory for Lua\n");
    for (int frame = 0; opened && frame < 3; frame++) bridge_tick(&bridge, 0.25);
    printf("objects that outlived Lua: %zu\n", bridge_close(&bridge));

    PoolHeapStats stats = pool_heap_stats(&heap);
    printf("Lua's heap: %zu bytes in use, %zu at the peak\n", stats.used, stats.peak);
    pool_heap_destroy(&heap);
    return !opened || bridge.failed || stats.used != 0;
}
