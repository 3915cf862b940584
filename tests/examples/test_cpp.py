"""examples/cpp: each program's story, and the corners of its header that it does not reach."""

import os
import signal

from check import ROOT, example, main, run, test, tool
from scenery import program

FOLDER = ROOT / "examples" / "cpp"
CORNERS = r"""
#define ARENA_IMPLEMENTATION
#define POOL_IMPLEMENTATION
#include "areas.hpp"
#include <cassert>
#include <list>
#include <unordered_map>

struct alignas(256) Wide { char byte; };
struct Thrower { Thrower() { throw 1; } };

template <class Area>
void corners(Area &area, Area &other)
{
    Wide *wide = NEW_IN(area) Wide{7};
    assert(uintptr_t(wide) % 256 == 0 && wide->byte == 7);
    DELETE_IN(area, wide);
    DELETE_IN(area, (int *)nullptr);

    areas::Vector<Wide, Area> first(3, HERE_IN(area)), second(HERE_IN(other));
    assert(uintptr_t(first.data()) % 256 == 0 && first.get_allocator() != second.get_allocator());
    second = std::move(first);
    assert(second.size() == 3 && second.get_allocator().at.area == &other);
    first.swap(second);
    assert(first.get_allocator().at.area == &other);
    std::list<int, areas::Allocator<int, Area>> rebound({1, 2, 3}, HERE_IN(area));
    rebound.remove(2);

    areas::Resource a(HERE_IN(area)), b(HERE_IN(area)), c(HERE_IN(other));
    assert(a == b && a != c && a != *std::pmr::new_delete_resource());
    a.deallocate(a.allocate(0), 0);
    std::pmr::unordered_map<int, int> map(&a);
    for (int i = 0; i < 1000; i++) map[i] = i;

    int thrown = 0;
    volatile size_t huge = SIZE_MAX / 2;
    try { first.get_allocator().allocate(huge); } catch (std::bad_array_new_length &) { thrown++; }
    try { (void)a.allocate(huge); } catch (std::bad_alloc &) { thrown++; }
    assert(thrown == 2);
}

int main()
{
    Arena arenas[2];
    PoolHeap heaps[2];
    ArenaDesc arena_desc = {};
    PoolHeapDesc heap_desc = {};
    arena_desc.debug = heap_desc.debug = true;
    for (int i = 0; i < 2; i++) arena_init(&arenas[i], &arena_desc);
    for (int i = 0; i < 2; i++) pool_heap_init(&heaps[i], &heap_desc);
    corners(arenas[0], arenas[1]);
    corners(heaps[0], heaps[1]);
    try { NEW_IN(heaps[0]) Thrower; } catch (int) {}
    for (Arena &arena : arenas) arena_report_leaks(&arena, {}), arena_destroy(&arena);
    for (PoolHeap &heap : heaps) pool_heap_destroy(&heap);
}
"""


@test
def the_program_uses_each_part_and_leaks_nothing(folder):
    done = run(example("cpp"))
    source = (FOLDER / "main.cpp").read_text().splitlines()
    line = next(number for number, text in enumerate(source, 1) if "names this line" in text)
    lines = done.stdout.splitlines()
    assert f'main.cpp({line}): heap "game": leak #1 since checkpoint "stage 1": 64' in lines[0]
    assert lines[3:] == ["the orc with 10 health is destroyed",
                         "an orc needs health; 0 blocks are live",
                         "12 points, in 3 blocks",
                         "168 primes below 1000",
                         "the frame ran out, and has 0 bytes in use",
                         "0 leaks"]
    assert done.stderr == ""


@test
def containers_and_objects_give_back_all_they_take_in_either_area(folder):
    (folder / "main.cpp").write_text(CORNERS)
    run(tool(os.environ.get("CXX", "c++")), "-std=c++17", "-Wall", "-Wextra", "-Werror",
        f"-I{ROOT}", f"-I{FOLDER}", "main.cpp", "-pthread", "-o", "main", cwd=folder)
    assert run(folder / "main").stderr == ""


@test
def objects_live_and_die_with_their_containers(folder):
    done = run(example("cpp_objects"), cwd=ROOT / "examples")
    assert done.stdout.splitlines() == [
        "the house on it is destroyed", "the terrain is destroyed", "a spark is destroyed",
        "the last spark is destroyed",
        'assetcache: "models/crate.obj" failed: it is not a plain PPM',
        "apples: 8 pixels wide, 1 hits", "nails: 8 pixels wide, 2 hits",
        "the apples are gone, and their skin has 2 refs left",
        "after a reload the pin has the old picture, still 8 pixels wide"], done.stdout
    assert done.stderr == ""


@test
def the_object_containers_hold_in_every_corner(folder):
    tool(os.environ.get("CXX", "c++"))
    done = run(program("object_tests"))
    print(done.stdout.removesuffix("end\n"), end="")
    assert done.stderr == ""


@test
def without_exceptions_or_rtti_both_headers_build_and_failure_is_a_value(folder):
    tool(os.environ.get("CXX", "c++"))
    done = run(program("no_exceptions"), cwd=ROOT / "examples")
    print(done.stdout.removesuffix("end\n"), end="")
    assert done.stderr == ""
    said = run(program("no_exceptions"), "--overfill", status=-signal.SIGABRT, cwd=folder).stderr
    assert "no_exceptions.cpp(" in said and "a container is out of memory" in said


main()
