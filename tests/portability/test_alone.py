"""Each header, copied alone, builds without a warning and keeps to its own names."""

import itertools
import re
import shutil

from check import ROOT, Skip, main, run, test, tool

HEADERS = ["arena", "pool", "handle", "assetcache"]
STRICT = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror".split()
PREFIXES = {"arena": "arena_", "pool": "pool_", "handle": "handle_",
            "assetcache": ("assetcache_", "assetload_", "assetfile_")}
MAIN = "int main(void) { return 0; }\n"


def include(name, *switches):
    defines = "".join(f"#define {name.upper()}_{switch}\n" for switch in switches)
    return f'{defines}#include "{name}.h"\n'


def build(folder, compiler, text, *flags, output="program"):
    (folder / "main.c").write_text(text + MAIN)
    run(*compiler, *STRICT, "main.c", "-o", output, *flags, cwd=folder)
    return folder / output


def copies(folder):
    """Each header's name, while it is the only one in the folder."""
    for name in HEADERS:
        shutil.copy(ROOT / f"{name}.h", folder)
        yield name
        (folder / f"{name}.h").unlink()


def builds_in_every_form(folder, c, cxx):
    languages = [[c, "-std=c99"], [c, "-std=c17"], [cxx, "-std=c++11", "-x", "c++"]]
    for name in copies(folder):
        whole = include(name, "IMPLEMENTATION")
        twice = "#include <stdio.h>\n" + include(name) + whole + include(name)
        for compiler in languages:
            build(folder, compiler, twice, "-pthread")
            build(folder, compiler, include(name, "STATIC", "IMPLEMENTATION"), "-pthread")
        build(folder, languages[0], whole, "-O2", "-pthread")
        build(folder, languages[0], include(name, "NO_OS", "NO_DEBUG", "IMPLEMENTATION"))
        build(folder, languages[2], include(name, "DEBUG", "IMPLEMENTATION"), "-pthread")


@test
def gcc_builds_each_header_in_every_form(folder):
    builds_in_every_form(folder, tool("gcc"), tool("g++"))


@test
def clang_builds_each_header_in_every_form(folder):
    builds_in_every_form(folder, tool("clang"), tool("clang++"))


def symbols(folder, text):
    build(folder, [tool("gcc"), "-std=c99", "-fno-pic"], text, "-c", output="main.o")
    rows = run(tool("nm"), "-P", folder / "main.o").stdout.splitlines()
    return {row.split()[0]: row.split()[1] for row in rows if row.split()[0] != "main"}


@test
def each_exports_only_its_own_prefix_and_has_no_writable_global(folder):
    for name in copies(folder):
        found = symbols(folder, include(name, "IMPLEMENTATION"))
        assert "T" in found.values()
        for symbol, kind in found.items():
            assert kind in "UTtr", f"{symbol} is data of kind {kind}"
            assert kind not in "Tt" or symbol.startswith(PREFIXES[name]), symbol


@test
def a_static_implementation_exports_nothing(folder):
    for name in copies(folder):
        assert "T" not in symbols(folder, include(name, "STATIC", "IMPLEMENTATION")).values()


@test
def without_the_os_only_the_c_library_is_used(folder):
    allowed = re.compile(r"_*(mem|str|v?sn?printf|v?fprintf|fput|fflush|fwrite|stderr|malloc|calloc"
                         r"|realloc|free|abort|assert|qsort|stack_chk|clock$|raise$|cpu_model)")
    for name in copies(folder):
        found = symbols(folder, include(name, "NO_OS", "IMPLEMENTATION"))
        used = [symbol for symbol, kind in found.items() if kind == "U"]
        assert used and all(allowed.match(symbol) for symbol in used), used


@test
def every_macro_has_the_prefix_and_none_belongs_to_other_code(folder):
    for name in HEADERS:
        prefix = "asset" if name == "assetcache" else name
        macros = re.findall(r"^ *# *define (\w+)", (ROOT / f"{name}.h").read_text(), re.M)
        assert macros
        for macro in macros:
            assert macro.lower().startswith(prefix), macro
            assert not re.fullmatch(r"[A-Z]+_H_*|HANDLE_FLAG_\w*", macro), macro


def everything(order=HEADERS):
    return "".join(include(name, "IMPLEMENTATION") for name in order)


@test
def all_four_share_a_file_in_any_order(folder):
    for order in itertools.permutations(HEADERS):
        build(folder, [tool("gcc"), "-std=c99"], everything(order), "-fsyntax-only", f"-I{ROOT}")


@test
def names_that_other_code_owns_are_left_alone(folder):
    theirs = "".join(f"#define {name.upper()}_H\n#define {name.upper()}_H_\n" for name in HEADERS)
    theirs += ("#define near\n#define far\n#define min(a, b) @\n#define max(a, b) @\n"
               "typedef int handle_t, Handle, pool_t;\n")
    build(folder, [tool("gcc"), "-std=c99"], theirs + everything(), f"-I{ROOT}", "-pthread")


def builds_beside(folder, compiler, theirs, *flags):
    for text in theirs + everything(), everything() + theirs:
        build(folder, compiler, text, "-fsyntax-only", f"-I{ROOT}", *flags)


@test
def they_build_before_and_after_sdl_stb_image_and_lua(folder):
    found = run(tool("pkg-config"), "--cflags", "sdl2", "stb", "lua5.4", status=None)
    if found.returncode:
        raise Skip("needs libsdl2-dev, libstb-dev and liblua5.4-dev")
    theirs = ("#include <SDL.h>\n#define STB_IMAGE_IMPLEMENTATION\n#include <stb_image.h>\n"
              "#include <lua.h>\n#include <lauxlib.h>\n")
    flags = found.stdout.replace("-I", "-isystem ").split()
    builds_beside(folder, [tool("gcc"), "-std=c99"], theirs, *flags)


@test
def they_build_before_and_after_windows_h(folder):
    theirs = "#include <windows.h>\n"
    builds_beside(folder, [tool("x86_64-w64-mingw32-gcc"), "-std=c99"], theirs)
    builds_beside(folder, [tool("x86_64-w64-mingw32-g++"), "-std=c++11", "-x", "c++"], theirs)


main()
