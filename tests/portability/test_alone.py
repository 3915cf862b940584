"""Each header, copied alone, builds without a warning and keeps to its own names."""

import re
import shutil

from check import ROOT, main, run, test, tool
from headers import HEADERS, PREFIXES, build, include

LAYERS = {"arena": ["NO_RECORDER"], "pool": ["NO_HEAP", "NO_RANGES"], "handle": ["NO_SAVE"],
          "assetcache": ["NO_ZIP"]}
IMPORTED = "Uw"  # nm's letters for a symbol that is used and not defined; "w" if it may be absent


def copies(folder):
    """Each header's name, while it is the only one in the folder."""
    for name in HEADERS:
        shutil.copy(ROOT / f"{name}.h", folder)
        yield name
        (folder / f"{name}.h").unlink()


def builds_in_every_form(folder, c, cxx):
    """Making code takes eight times as long as reading it, so only some forms are linked."""
    c99, c17, cxx11 = [c, "-std=c99"], [c, "-std=c17"], [cxx, "-std=c++11", "-x", "c++"]
    for name in copies(folder):
        twice = "#include <stdio.h>\n" + include(name) + include(name, "IMPLEMENTATION")
        twice += include(name)
        static = include(name, "STATIC", "IMPLEMENTATION")
        build(folder, c99, twice, "-O2", "-pthread")
        build(folder, c99, static, "-pthread")
        build(folder, c99, include(name, "NO_OS", "NO_DEBUG", "IMPLEMENTATION"))
        build(folder, c99, include(name, "NO_INLINE", "DEBUG"))
        build(folder, cxx11, static, "-pthread")
        build(folder, cxx11, include(name, "NO_INLINE", "IMPLEMENTATION"), "-pthread")
        for compiler, text in [(c17, twice), (c17, static), (cxx11, twice),
                               (cxx11, include(name, "DEBUG", "IMPLEMENTATION"))]:
            build(folder, compiler, text, "-fsyntax-only")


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
            assert kind in IMPORTED + "Ttr", f"{symbol} is data of kind {kind}"
            assert kind not in "Tt" or symbol.startswith(PREFIXES[name]), symbol


@test
def a_static_implementation_exports_nothing(folder):
    for name in copies(folder):
        assert "T" not in symbols(folder, include(name, "STATIC", "IMPLEMENTATION")).values()


@test
def without_the_os_only_the_c_library_is_used(folder):
    allowed = re.compile(r"_*(mem|str|v?sn?printf|v?fprintf|fput|fflush|fwrite|stderr|malloc|calloc"
                         r"|realloc|free|abort|assert|qsort|stack_chk|clock$|raise$|cpu_model"
                         r"|errno)")
    for name in copies(folder):
        found = symbols(folder, include(name, "NO_OS", "IMPLEMENTATION"))
        used = [symbol for symbol, kind in found.items() if kind in IMPORTED]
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


@test
def each_optional_layer_compiles_out(folder):
    def code_size(name, *switches):
        text = include(name, *switches, "IMPLEMENTATION")
        program = build(folder, [tool("gcc"), "-std=c99"], text, "-pthread")
        return int(run(tool("size"), program).stdout.splitlines()[1].split()[0])

    for name in copies(folder):
        whole = code_size(name)
        for layer in LAYERS[name]:
            assert code_size(name, layer) < whole - 1000, layer
        assert code_size(name, *LAYERS[name], "NO_OS", "NO_DEBUG") < whole


main()
