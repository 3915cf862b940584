"""Each header has a small core that stands alone, and layers that call only downwards."""

import re

from check import ROOT, main, run, test, tool
from headers import STRICT, build, include
from layers import calls_between_layers, calls_to_layers, describe, rings, split

# The most that a minimal build may have: lines of implementation, and KiB in a small program.
LIMITS = {"arena": (500, 3), "pool": (700, 7), "handle": (700, 5), "assetcache": (4300, 40)}
MOST_CALLS_TO_LAYERS = 8


def parts_of(name):
    parts = split(ROOT / f"{name}.h")
    assert parts.stand_ins, f"{name}.h has no minimal build"
    return parts


def small_program(folder, name, *flags):
    """Builds small/NAME.c on the header in the folder, or else on the real one, and runs it."""
    run(tool("gcc"), "-std=c99", *STRICT, f"-I{folder}", f"-I{ROOT}", *flags,
        f"-D{name.upper()}_IMPLEMENTATION", f"-D{name.upper()}_MINIMAL",
        ROOT / "tests/portability/small" / f"{name}.c", "-pthread", "-o", folder / name)
    run(folder / name, cwd=ROOT)
    return folder / name


def code_size(program):
    return int(run(tool("size"), program).stdout.splitlines()[1].split()[0])


def test_each_header(function):
    for name in LIMITS:
        def one(folder, name=name):
            function(folder, name)
        one.__name__ = f"{function.__name__}_in_{name}"
        test(one)


@test_each_header
def the_core_builds_and_runs_with_the_layers_cut_out(folder, name):
    parts = parts_of(name)
    assert len(parts.layers) > len(parts.core)
    (folder / f"{name}.h").write_text("".join(parts._replace(layers="")))
    for switch in "DEBUG", "NO_INLINE", "STATIC":
        small_program(folder, name, f"-D{name.upper()}_{switch}")


@test_each_header
def the_minimal_build_gives_no_warning_in_any_form(folder, name):
    cxx = ["-std=c++11", "-x", "c++"]
    for compiler in ([tool("gcc"), "-std=c99", "-O2"], [tool("clang"), "-std=c99"],
                     [tool("g++"), *cxx], [tool("clang++"), *cxx],
                     [tool("x86_64-w64-mingw32-gcc"), "-std=c99"]):
        for switches in ["STATIC"], ["NO_OS", "NO_DEBUG", "NO_INLINE"]:
            text = include(name, *switches, "MINIMAL", "IMPLEMENTATION")
            build(folder, compiler, text, "-c", f"-I{ROOT}")


@test_each_header
def the_implementation_tests_the_switch_once(folder, name):
    tests = re.findall(rf"^ *# *(?:el)?if(?:.*\\\n)*.*\b{name.upper()}_MINIMAL\b",
                       "".join(parts_of(name)[1:]), re.M)
    assert tests == [f"#ifdef {name.upper()}_MINIMAL"], tests


@test_each_header
def the_core_calls_layers_at_only_a_few_points(folder, name):
    called = calls_to_layers(parts_of(name))
    assert 0 < len(called) <= MOST_CALLS_TO_LAYERS, sorted(called)


@test_each_header
def the_minimal_build_keeps_to_its_lines(folder, name):
    parts = parts_of(name)
    lines = (parts.core + parts.stand_ins + parts.end).count("\n")
    assert lines <= LIMITS[name][0], lines


@test_each_header
def the_minimal_build_keeps_to_its_bytes(folder, name):
    flags = ["-Os", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
    (folder / "empty.c").write_text("int main(void) { return 0; }\n")
    run(tool("gcc"), *flags, "empty.c", "-o", "empty", cwd=folder)
    size = code_size(small_program(folder, name, *flags)) - code_size(folder / "empty")
    assert size <= LIMITS[name][1] * 1024, size


@test_each_header
def no_layers_call_each_other_in_a_ring(folder, name):
    calls = calls_between_layers(parts_of(name))
    assert sum(map(len, calls.values())) > 10
    assert not rings(calls), "\n".join(describe(ring, calls) for ring in rings(calls))


@test
def the_reader_of_calls_finds_a_ring_through_a_macro_and_a_table(folder):
    text = """#if defined(X_IMPLEMENTATION) && !defined(X__IMPLEMENTED)
static void x__core(void) { x__high(); }
#ifdef X_MINIMAL
static void x__high(void) {}
#else /* X_MINIMAL */
#define X__DOWN() x__middle()
/* ---- High ---- */
X_API void(x__high)(void) { X__DOWN(); }
/* ---- Middle ---- */
static void x__middle(void)
{
again:
    x__low[0]();
}
/* ---- Low ---- */
static const Call x__low[] = {BACK};
#endif /* X_MINIMAL */
"""
    for back, found in [("x__high", [["High", "Middle", "Low"]]), ("x__core", []),
                        ('"x__high" /* x__high */', [])]:
        (folder / "x.h").write_text(text.replace("BACK", back))
        parts = split(folder / "x.h")
        assert rings(calls_between_layers(parts)) == found
        assert calls_to_layers(parts) == {"x__high"}


main()
