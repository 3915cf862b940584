"""A table and a map that outlive the library which made them, as with a reloaded game DLL."""

import os
import shutil
import sys

from check import CC, ROOT, Skip, main, run, test

HEADERS = os.environ.get("HEADERS", ROOT)

GAME = r"""
#define HANDLE_DEBUG
#define HANDLE_IMPLEMENTATION
#include "handle.h"

void start(HandleTable *table, HandleMap *map, HandleId *ids)
{
    handle_table_init(table, &(HandleTableDesc){.name = "units", .debug = true});
    handle_map_init(map, &(HandleMapDesc){.name = "armour", .table = table});
#line 10 "first.c"
    for (int i = 0; i < 4; i++) ids[i] = handle_table_add(table, NULL);
    handle_table_remove(table, ids[0]);
    handle_table_reissue(table, ids[1]);
    handle_table_hold(table, ids[2], (HandleHolder){.name = "hud"});
    handle_table_remove_later(table, ids[2]);
}

void resume(HandleTable *table, HandleMap *map, HandleId *ids)
{
#line 20 "second.c"
    handle_table_remove(table, ids[0]);
    handle_map_add(map, ids[1], NULL);
    handle_table_flush(table);
    handle_table_destroy(table);
    handle_map_destroy(map);
}
"""

HOST = r"""
#include "handle.h"
#include <dlfcn.h>

typedef void Step(HandleTable *table, HandleMap *map, HandleId *ids);

int main(void)
{
    HandleTable table;
    HandleMap map;
    HandleId ids[4];
    /* Both are open at first, so that the second cannot take the first's addresses. */
    void *first = dlopen("./first.so", RTLD_NOW), *second = dlopen("./second.so", RTLD_NOW);
    if (!first || !second) return 2;
    ((Step *)dlsym(first, "start"))(&table, &map, ids);
    dlclose(first);
    ((Step *)dlsym(second, "resume"))(&table, &map, ids);
    return 0;
}
"""


@test
def misuse_is_named_with_its_sites_after_the_first_library_is_unloaded(folder):
    if sys.platform == "win32":
        raise Skip("needs dlopen")
    (folder / "game.c").write_text(GAME)
    (folder / "host.c").write_text(HOST)
    run(*CC.split(), f"-I{HEADERS}", "-shared", "-fPIC", "game.c", "-o", "first.so", cwd=folder)
    shutil.copy(folder / "first.so", folder / "second.so")
    run(*CC.split(), f"-I{HEADERS}", "host.c", "-o", "host", "-ldl", cwd=folder)
    assert run(folder / "host", cwd=folder).stderr.splitlines() == [
        'second.c(20): table "units": cannot remove: id 0x2000000 (slot 0, generation 1) is stale, '
        "added at first.c(10), removed at first.c(11)",
        'second.c(21): map "armour": cannot add: id 0x2000001 (slot 1, generation 1) is stale, '
        "added at first.c(10), reissued at first.c(12)",
        'first.c(14): table "units": id 0x2000002 (slot 2, generation 1) is removed while '
        'held by "hud" since first.c(13)']


main()
