"""A cache that outlives the library which made it, as with a reloaded game DLL."""

import os
import shutil
import sys

from check import CC, ROOT, Skip, main, run, test

HEADERS = os.environ.get("HEADERS", ROOT)

GAME = r"""
#define ASSETCACHE_DEBUG
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"

AssetCache *start(AssetCache *cache, const AssetTypeDesc *texts, AssetRef *refs)
{
    cache = assetcache_create(&(AssetCacheDesc){
        .root = "data", .workers = -1, .hot_reload = true, .debug = true, .name = "art"});
    AssetType type = assetcache_register(cache, texts);
    assetcache_mount(cache, "pack.zip");
#line 10 "first.c"
    refs[0] = assetcache_acquire(cache, type, "a.txt");
    refs[1] = assetcache_request(cache, type, "../out", &(AssetRequest){.holder = "hud"});
    refs[2] = assetcache_acquire(cache, type, "a.txt");
    assetcache_release(cache, refs[2]);
    assetcache_wait(cache, refs[0].id);
    assetcache_prefetch(cache, type, "zipped.txt", 0);
    return cache;
}

AssetCache *resume(AssetCache *cache, const AssetTypeDesc *texts, AssetRef *refs)
{
#line 20 "second.c"
    assetcache_release(cache, refs[2]);
    assetcache_reload(cache, refs[0].id);
    for (int i = 0; i < 3; i++) assetcache_update(cache, 1);
    puts(assetcache_error(cache, refs[1].id));
    assetcache_destroy(cache);
    return NULL;
}
"""

HOST = r"""
#include "assetcache.h"
#include <dlfcn.h>
#include <stdio.h>

typedef AssetCache *Step(AssetCache *cache, const AssetTypeDesc *texts, AssetRef *refs);

static bool load_text(AssetLoad *load) { return puts(load->bytes) >= 0; }

int main(void)
{
    AssetTypeDesc texts = {.load = load_text};
    AssetRef refs[3];
    /* Both are open at first, so that the second cannot take the first's addresses. */
    void *first = dlopen("./first.so", RTLD_NOW), *second = dlopen("./second.so", RTLD_NOW);
    if (!first || !second) return 2;
    AssetCache *cache = ((Step *)dlsym(first, "start"))(NULL, &texts, refs);
    dlclose(first);
    ((Step *)dlsym(second, "resume"))(cache, &texts, refs);
    return 0;
}
"""


@test
def loads_go_on_and_misuse_is_named_after_the_first_library_is_unloaded(folder):
    if sys.platform == "win32":
        raise Skip("needs dlopen")
    for name, text in [("data/a.txt", "loose"), ("pack/zipped.txt", "packed")]:
        (folder / name).parent.mkdir()
        (folder / name).write_text(text)
    shutil.make_archive(str(folder / "pack"), "zip", folder / "pack")
    (folder / "game.c").write_text(GAME)
    (folder / "host.c").write_text(HOST)
    run(*CC.split(), f"-I{HEADERS}", "-shared", "-fPIC", "-pthread", "game.c", "-o", "first.so",
        cwd=folder)
    shutil.copy(folder / "first.so", folder / "second.so")
    run(*CC.split(), f"-I{HEADERS}", "host.c", "-o", "host", "-ldl", cwd=folder)
    result = run(folder / "host", cwd=folder)
    error = '"../out" failed: the path leaves the mounts'
    assert result.stdout.splitlines() == ["loose", "loose", "packed", error]
    assert result.stderr.replace("assetcache: ", "").splitlines() == [
        error,
        'double release of a ref to "a.txt" at second.c(20), acquired at first.c(12), '
        "released at first.c(13)",
        '"a.txt" is still held at destroy by a ref from first.c(10)',
        '"../out" is still held at destroy by "hud" from first.c(11)']


main()
