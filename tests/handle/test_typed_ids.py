"""What only a compiler can show: wrong types, over-aligned ones, and other code's macros."""

import os

from check import CC, ROOT, main, run, test, tool

HEADERS = os.environ.get("HEADERS", ROOT)

PROGRAM = """
#include "handle.h"
HANDLE_ID_TYPE(MeshId, uint16_t);
HANDLE_ID_TYPE(TextureId, uint16_t);
HANDLE_TYPED_CALLS(mesh, MeshId, int)
int *look_up(const HandleTable *meshes, %s id) { return mesh_get(meshes, id); }
"""


def build(folder, text, *flags, compiler=CC, status=0):
    (folder / "typed.c").write_text(text)
    return run(*compiler.split(), "-Wall", f"-I{HEADERS}", *flags, "typed.c", cwd=folder,
               status=status)


@test
def the_compiler_refuses_a_textures_id_where_a_meshs_belongs(folder):
    for kind, compiles in (("MeshId", True), ("TextureId", False), ("HandleId", False)):
        done = build(folder, PROGRAM % kind, "-std=c99", "-Wconversion", "-Werror", "-c",
                     status=None)
        assert (done.returncode == 0) == compiles, done


@test
def the_typed_macros_take_plain_ids_and_a_map_of_pointers(folder):
    build(folder, """
        #include "handle.h"
        HANDLE_TYPED_CALLS(number, HandleId, int)
        HANDLE_TYPED_MAP(path, HandleId, float *)
        float **give(HandleTable *table, HandleMap *paths, float *points)
        {
            return path_set(paths, number_add(table, NULL), &points);
        }
    """, "-std=c99", "-Werror", "-c")


@test
def the_typed_macros_take_types_named_like_their_own_variables(folder):
    for name in "item", "id", "map", "table", "added":
        build(folder, f"""
            #include "handle.h"
            typedef struct {name} {{ char bytes[40]; }} {name};
            HANDLE_TYPED_CALLS(thing, HandleId, {name})
            HANDLE_TYPED_MAP(part, HandleId, {name})
        """, "-std=c99", "-Wshadow", "-Werror", "-c")


ALIGNED = """
#define HANDLE_IMPLEMENTATION
#include "handle.h"
typedef struct Wide { _Alignas(32) float lanes[8]; } Wide;
HANDLE_ID_TYPE(WideId, uint64_t);
HANDLE_TYPED_CALLS(wide, WideId, Wide)
int main(void)
{
    for (size_t align = 0; align <= 64; align += 32) {
        HandleTable table;
        HandleTableDesc desc = {.item_size = sizeof(Wide), .item_align = align};
        if (!handle_table_init(&table, &desc)) return 1;
        Wide *item = wide_get(&table, wide_add(&table, NULL));
        if ((uintptr_t)item % 32 || !item != !align) return 2;
        handle_table_destroy(&table);
    }
    return 0;
}
"""


@test
def a_type_aligned_to_more_than_its_table_is_refused_with_the_cause(folder):
    build(folder, ALIGNED, "-std=c11", "-o", "aligned")
    assert run(folder / "aligned").stderr == \
        "table \"table\": cannot add: the item's type is aligned to 32 bytes: set desc.item_align\n"


ALIGNED_ITEMS = """
#define HANDLE_IMPLEMENTATION
#include "handle.h"
typedef struct Wide { _Alignas(128) char bytes[128]; } Wide;
HANDLE_ID_TYPE(WideId, uint64_t);
HANDLE_TYPED_CALLS(wide, WideId, Wide)
HANDLE_TYPED_MAP(part, HandleId, Wide)
int main(void)
{
    HandleTable table;
    HandleMap map;
    HandleMapDesc desc = {.table = &table, .item_size = sizeof(Wide)};
    handle_table_init(&table, &(HandleTableDesc){.item_size = sizeof(Wide)});
    HandleId id = handle_table_add(&table, NULL);
    if (wide_get(&table, (WideId){id.bits})) return 1;
    for (; desc.item_align <= 128; desc.item_align += 128) {
        if (!handle_map_init(&map, &desc)) return 2;
        if (!part_set(&map, id, NULL) != !desc.item_align) return 3;
        handle_map_destroy(&map);
    }
    handle_table_destroy(&table);
    return 0;
}
"""


@test
def so_is_one_that_is_added_untyped_or_to_a_map(folder):
    build(folder, ALIGNED_ITEMS, "-std=c11", "-o", "aligned")
    cause = "the item's type is aligned to 128 bytes: set desc.item_align"
    assert run(folder / "aligned").stderr.splitlines() == [
        f'table "table": cannot get: {cause}', f'map "map": cannot use an item: {cause}']


CPP = """
extern "C" {
#include "handle.h"
}
namespace game {
struct Plain { int value = 1; };
struct Owner { int *value; ~Owner() { delete value; } };
HANDLE_ID_TYPE(Id, uint64_t);
%s(thing, Id, %s)
}
"""


@test
def in_cpp_a_type_that_is_not_trivially_copyable_gets_a_warning(folder):
    for compiler in "g++", "clang++":
        for macro in "HANDLE_TYPED_CALLS", "HANDLE_TYPED_MAP":
            plain, owner = (build(folder, CPP % (macro, item), "-x", "c++", "-std=c++11",
                                  "-fsyntax-only", compiler=tool(compiler)).stderr
                            for item in ("Plain", "Owner"))
            assert plain == "" and "this type is not trivially copyable" in owner, plain + owner


@test
def no_identifier_is_a_word_that_a_framework_makes_a_macro(folder):
    words = """slots signals emit foreach forever near far small hyper interface pascal min max
               None Status Bool True False Success Always Above Below RED check verify require"""
    macros = "".join(f"#define {word} @\n" for word in words.split())
    build(folder, macros + ALIGNED, "-std=c11", "-fsyntax-only")


main()
