"""Builds of the cache that are easy to break: one compiler's frame, and one of Windows's modes."""

import os
import platform
import zipfile

from check import ROOT, Skip, main, run, test, tool

HEADERS = os.environ.get("HEADERS", ROOT)

# With both kinds of local, clang keeps the frame in RBX, which is also where cpuid answers.
ALIGNED_FRAME = r"""
#define ASSETCACHE_STATIC
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"

__attribute__((flatten)) static bool has_both(void)
{
    return assetcache__cpu_has(1, 2, 1) & assetcache__cpu_has(7, 1, 8);
}

int main(int argc, char **argv)
{
    char text[argc + 30];
    _Alignas(32) volatile char aligned[64] = {1};
    volatile bool both = has_both();
    AssetCache *cache = assetcache_create(NULL);
    if (!assetcache_mount(cache, argv[1])) return 1;
    AssetFile *file = assetcache_open(cache, "a.txt");
    text[assetfile_read(file, 0, text, sizeof text - 1)] = 0;
    assetfile_close(file);
    assetcache_destroy(cache);
    printf("%s %d\n", text, aligned[0] | both);
}
"""


@test
def a_main_with_an_array_of_variable_length_and_an_aligned_local_mounts_a_zip(folder):
    if platform.machine() != "x86_64":
        raise Skip("needs x86-64")
    with zipfile.ZipFile(folder / "pack.zip", "w", zipfile.ZIP_DEFLATED) as pack:
        pack.writestr("a.txt", "packed")
    (folder / "main.c").write_text(ALIGNED_FRAME)
    run(tool("clang"), "-O2", f"-I{HEADERS}", "main.c", "-pthread", "-o", "main", cwd=folder)
    assert run(folder / "main", "pack.zip", cwd=folder).stdout == "packed 1\n"


@test
def it_builds_with_no_strict_wherever_windows_h_comes(folder):
    ours = '#define ASSETCACHE_IMPLEMENTATION\n#include "assetcache.h"\n'
    loose, windows = "#define NO_STRICT\n", "#include <windows.h>\n"
    for text in [loose + windows + ours, loose + ours + windows, ours + loose + windows]:
        (folder / "main.c").write_text("#define WIN32_LEAN_AND_MEAN\n" + text)
        run(tool("x86_64-w64-mingw32-gcc"), "-std=c99", "-Wall", "-Wextra", "-Werror",
            "-fsyntax-only", f"-I{HEADERS}", "main.c", cwd=folder)


main()
