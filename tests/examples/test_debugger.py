"""examples/debugger: gdb shows what the headers' own calls say, live and on a core file."""

import os
import re

from check import CC, ROOT, example, main, run, test, tool

# A sanitizer would take the crash from gdb, and make a core file of terabytes.
os.environ.pop("EXAMPLES_FLAGS", None)
os.environ.pop("EXAMPLES_BUILD", None)
FOLDER = ROOT / "examples" / "debugger"


def gdb(folder, program, commands, start="run", **environment):
    """What each command prints, with no value numbers."""
    script = ["set print repeats 100", start]
    script += [line for command in commands for line in ("echo @@\\n", command)]
    options = [word for line in script for word in ("-ex", line)]
    done = run("sh", "-c", '"$@" 2>&1', "-", tool("gdb"), "-nx", "-batch", "-x",
               FOLDER / "lifetimes_gdb.py", *options, program, cwd=folder, status=None,
               env={**os.environ, "LC_ALL": "C.UTF-8", **environment})
    assert "Python Exception" not in done.stdout and "Traceback" not in done.stdout, done.stdout
    answers = [re.sub(r"^\$\d+ = ", "", part.strip()) for part in done.stdout.split("@@\n")[1:]]
    assert len(answers) == len(commands), done.stdout
    return answers


def live_and_on_a_core(folder, program, commands):
    live = gdb(folder, program, commands + ["gcore core"])[:-1]
    assert gdb(folder, program, commands, start="core-file core") == live
    return live


def like(wanted, got):
    """In what is wanted, 0x... is any number, and a line may break at any space."""
    pattern = re.escape(" ".join(wanted.split())).replace(r"0x\.\.\.", "0x[0-9a-f]+")
    assert re.fullmatch(pattern, " ".join(got.split())), f"wanted: {wanted}\n   got: {got}"


@test
def the_session_in_the_readme_is_what_gdb_prints(folder):
    session = re.search(r"```\n(\(gdb\) .*?)```", (FOLDER / "README.md").read_text(), re.S)[1]
    steps = [step.split("\n", 1) for step in session.split("(gdb) ")[1:]]
    answers = live_and_on_a_core(folder, example("debugger"), [command for command, _ in steps])
    assert len(steps) >= 6
    for (_, wanted), got in zip(steps, answers):
        like(wanted, got)


def build(folder, text, *flags, compiler=CC):
    (folder / "main.c").write_text(text)
    run(*compiler.split(), "-g", f"-I{ROOT}", *flags, "main.c", "-pthread", "-o", "main",
        cwd=folder)
    return folder / "main"


def agrees(folder, text):
    """The program prints a command of gdb's, a tab and the right answer on each line, and traps."""
    program = build(folder, PRELUDE + text)
    said = gdb(folder, program, ["shell cat said"], start="run > said")[0]
    steps = [line.split("\t") for line in said.splitlines()]
    answers = live_and_on_a_core(folder, program, [command for command, _ in steps])
    for (_, wanted), got in zip(steps, answers):
        like(wanted, re.sub(r"(?<=\d),(?=\d{3})", "", got))
    return said


PRELUDE = r"""
#include <stdio.h>
#include <stdlib.h>
#define SAY(...) (printf(__VA_ARGS__), puts(""))
#define STOP() (fflush(stdout), __builtin_trap())
"""

TABLES = r"""
#define HANDLE_DEBUG
#define HANDLE_IMPLEMENTATION
#include "handle.h"
HandleTable t[5];
HandleMap map;
char save[4096], why[300];

static void ask(int k, uint64_t bits)
{
    HandleId id = {bits};
    unsigned long long n = bits;
    SAY("p $handle_table_explain(&t[%d], %llu)\t\"%s\"", k, n,
        handle_table_explain(&t[k], id, why, sizeof why));
    SAY("p/d $handle_table_get(t[%d], %llu)\t%zu", k, n, (size_t)handle_table_get(&t[k], id));
    SAY("p/d $handle_table_cell(t + %d, %llu, 2)\t%zu", k, n,
        (size_t)handle_table_cell(&t[k], id, 2));
    if (k == 0) SAY("p/d $handle_map_get(map, %llu)\t%zu", n, (size_t)handle_map_get(&map, id));
}

int main(void)
{
    HandleTableDesc descs[] = {
        {.name = "units", .item_size = 12, .columns = {[2] = {4}}, .debug = true, .tag = 3},
        {.item_size = 32, .item_align = 32, .index_bits = 10, .generation_bits = 2},
        {.index_bits = 32, .generation_bits = 31, .tag_bits = 1, .tag = 1, .wrap = true},
        {.item_size = 8, .stable = true},
        {.item_size = 1000, .stable = true}};
    for (int k = 0; k < 5; k++) {
        HandleId ids[40];
        handle_table_init(&t[k], &descs[k]);
        for (int i = 0; i < (k == 4 ? 20000 : 40); i++) ids[i % 40] = handle_table_add(&t[k], NULL);
        size_t size = k ? 0 : handle_table_save(&t[k], save, sizeof save);
        for (int i = 0; i < 3; i++) {
            handle_table_remove(&t[k], ids[1]);
            ids[1] = handle_table_add(&t[k], NULL);
        }
        if (k == 0) handle_table_load(&t[k], save, size); /* which makes ids[1] stale */
        if (k == 0) handle_map_init(&map, &(HandleMapDesc){"parts", &t[0], 4});
        for (int i = 2; k == 0 && i < 6; i++) handle_map_add(&map, ids[i], NULL);
        handle_table_remove(&t[k], ids[2]);
        handle_table_remove_later(&t[k], ids[3]);
        ids[0] = handle_table_reissue(&t[k], ids[4]);
        for (int i = 0; i < 6; i++) ask(k, ids[i].bits);
        uint64_t odd[] = {0, 1, 1 << 25, ids[39].bits, ids[39].bits + 1, ids[5].bits + (1ull << 33),
                          ids[5].bits ^ 1ull << 49, UINT64_MAX};
        for (int i = 0; i < 8; i++) ask(k, odd[i]);
    }
    printf("p t[0]\ttable \"units\": 39 live ids in 64 slots, items of 12 bytes, 1 pending = {");
    for (HandleTableIter it = handle_table_iter(t); handle_table_next(&it);)
        printf("%s[%#llx] = %p", it.next > 1 ? ", " : "", (unsigned long long)it.id.bits,
               handle_table_get(t, it.id));
    printf("}\np map\tmap \"parts\" of table \"units\": 3 items of 4 bytes = {");
    for (size_t row = 0; row < 3; row++)
        printf("%s[%#llx] = %p", row ? ", " : "",
               (unsigned long long)handle_map_id_at(&map, row).bits,
               (char *)handle_map_items(&map) + 4 * row);
    SAY("}");
    STOP();
}
"""


@test
def ids_are_looked_up_and_explained_as_the_table_itself_does(folder):
    said = agrees(folder, TABLES)
    for words in "is null", "never issued", "another table's", "pending", "reissued at", "stale":
        assert words in said


MEMORY = r"""
#define ARENA_IMPLEMENTATION
#include "arena.h"
#define POOL_IMPLEMENTATION
#include "pool.h"
Arena arenas[4];
ArenaMark mark;
Pool pools[2];
PoolHeap heaps[5];
PoolRanges ranges;
char buffers[2][1 << 20];

int main(void)
{
    const char *kinds[] = {"fixed", "virtual", "chained"};
    ArenaDesc of_arenas[] = {{"a", buffers[0], 1 << 20}, {"a", .reserve = 1 << 24},
                             {"a", .block_size = 4096}};
    for (int k = 0; k < 3; k++) {
        arena_init(&arenas[k], &of_arenas[k]);
        for (int i = 0; i < 50; i++) arena_alloc(&arenas[k], 1000, 0);
        mark = arena_mark(&arenas[k]);
        arena_alloc(&arenas[k], 9000, 0);
        if (k) arena_rewind(&arenas[k], mark);
        ArenaStats s = arena_stats(&arenas[k]);
        SAY("p arenas[%d]\tarena \"a\" (%s): %zu of %zu bytes in use, peak %zu", k, kinds[k],
            s.used, s.capacity, s.peak);
    }
    SAY("p mark\tmark at byte %zu of arena \"a\"", arena_stats(&arenas[2]).used);
    SAY("p arenas[3]\tarena (chained): 0 of 0 bytes in use, peak 0");

    for (int k = 0; k < 2; k++) {
        void *items[900];
        pool_init(&pools[k], &(PoolDesc){.name = "p", .item_size = 300, .debug = k});
        for (int i = 0; i < 900; i++) items[i] = pool_alloc(&pools[k]);
        for (int i = 0; i < 900; i++)
            if (i % 100 != 63) pool_free(&pools[k], items[i]);
        printf("p pools[%d]\tpool \"p\": 9 live items of 300 bytes, peak 900, room for %zu = {", k,
               pool_stats(&pools[k]).capacity);
        PoolIter it = pool_iter(&pools[k]);
        for (int i = 0; (items[0] = pool_next(&it)); i++)
            printf("%s[%zu] = %p", i ? ", " : "", pool_index(&pools[k], items[0]), items[0]);
        SAY("}");
    }

    PoolHeapDesc of_heaps[] = {{"h"}, {"h", buffers[1], 1 << 20}, {"h", .debug = true},
                               {"h", .shared = true}, {"h", .passthrough = true}};
    for (int k = 0; k < 5; k++) {
        void *blocks[300];
        pool_heap_init(&heaps[k], &of_heaps[k]);
        for (size_t i = 0; i < 300; i++) blocks[i] = pool_heap_alloc(&heaps[k], 1 + i * 7, 0);
        for (size_t i = 0; i < 300; i += 3) pool_heap_free(&heaps[k], blocks[i]);
        PoolHeapStats s = pool_heap_stats(&heaps[k]);
        SAY("p heaps[%d]\theap \"h\": 200 live blocks, %zu of %zu bytes in use", k, s.used,
            s.capacity);
    }

    pool_ranges_init(&ranges, &(PoolRangesDesc){"r", 500});
    PoolRange first = pool_ranges_alloc(&ranges, 100, 1);
    pool_ranges_alloc(&ranges, 20, 1);
    pool_ranges_free(&ranges, first);
    SAY("p ranges\tranges \"r\": 1 taken, 20 of 500 units in use, peak 120");
    STOP();
}
"""


@test
def arenas_pools_heaps_and_ranges_show_their_own_statistics(folder):
    assert len(agrees(folder, MEMORY).splitlines()) == 13


CACHES = r"""
#define ASSETCACHE_DEBUG
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"
AssetCache *caches[2];
AssetRef level, broken, other, freed, reused, loading, none, forged = {{5}, 6}, many[600];
AssetId map;
AssetType type;
char data, placeholder;
#define LONG "a folder whose name is too long to be kept in a record/map"

static bool load(AssetLoad *load)
{
    if (*(const char *)load->bytes) map = assetload_depend(load, type, load->bytes);
    load->data = &data;
    load->cost = 1000;
    return true;
}

static AssetCache *open_cache(AssetCacheDesc desc)
{
    AssetCache *cache = assetcache_create(&desc);
    type = assetcache_register(
        cache, &(AssetTypeDesc){.name = "thing", .load = load, .placeholder = &placeholder});
    return cache;
}

int main(void)
{
    AssetCache *c = caches[0] = open_cache((AssetCacheDesc){.name = "main", .root = ".", .debug = 1,
                                                            .memory_budget = 90000});
    caches[1] = open_cache((AssetCacheDesc){.name = "other", .root = "."});
    char name[20];
#line 98
    for (int i = 0; i < 600; i++) /* so that the rest are in a later chunk */
        sprintf(name, "%d", i), many[i] = assetcache_insert(c, type, name, &data, 1);
    broken = assetcache_request(c, type, "broken", &(AssetRequest){"hud", .variant = 7});
    assetcache_wait(c, broken.id);
    level = assetcache_acquire(c, type, "level");
    assetcache_wait(c, level.id);
    reused = assetcache_insert(c, type, "gone", &data, 1);
    assetcache_release(c, reused);
    assetcache_purge(c);
    loading = assetcache_acquire(c, type, "absent");
    other = assetcache_insert(caches[1], type, "level", &data, 5);
    for (int i = 0; i < 4; i++) assetcache_retain(c, many[0].id, NULL);
    freed = assetcache_retain(c, level.id, NULL);
    assetcache_release(c, freed);

    char ready[100];
    sprintf(ready, "is READY at %p, cost", &data);
    SAY("p level\ta ref from main.c(102): thing \"level\" %s 1000", ready);
    SAY("p map\tthing \"" LONG "\" %s 1000, held by thing \"level\"", ready);
    SAY("p broken\t\"hud\" from main.c(100): thing \"broken\" variant 7 is FAILED; %s",
        assetcache_error(c, broken.id));
    SAY("p loading.id\tthing \"absent\" is LOADING, held by a ref from main.c(107)");
    SAY("p freed\ta ref from main.c(110), released at main.c(111): thing \"level\" %s 1000", ready);
    SAY("p reused\ta released ref: asset 0x..., which has left cache \"main\"");
    SAY("p none\tnull ref\np none.id\tnull asset");
    SAY("p forged\tref to asset 0x5 of no cache in sight");
    SAY("p *caches[1]\tcache \"other\": 1 asset, 1 ref, cost 5 = "
        "{[0x...] = thing \"level\" %s 5, held by a ref from main.c(108)}", ready);
    AssetCacheStats s = assetcache_stats(c);
    const char *again = "and a ref from main.c(109)";
    SAY("p -elements 1 -- *caches[0]\tcache \"main\": %zu assets, %zu refs, cost %zu of 90000 = "
        "{[0x...] = thing \"0\" %s 1, held by a ref from main.c(99) %s %s %s and others...}",
        s.count, s.refs, s.used, ready, again, again, again);
    AssetRef *refs[] = {&level, &broken, &other, &reused, &none};
    const char *names[] = {"level", "broken", "other", "reused", "none"};
    for (int i = 0; i < 5; i++)
        SAY("p/d $assetcache_get(caches[0], %s.id)\t%zu", names[i],
            (size_t)assetcache_get(c, refs[i]->id));
    STOP();
}
"""


@test
def refs_and_asset_ids_find_their_cache_and_show_state_holders_and_errors(folder):
    path = "a folder whose name is too long to be kept in a record/map"
    (folder / path).parent.mkdir()
    for name, text in (path, ""), ("level", path), ("broken", "nowhere"):
        (folder / name).write_text(text)
    assert 'needs "nowhere"' in agrees(folder, CACHES)


ENGINE = r"""
#define HANDLE_IMPLEMENTATION
#define HANDLE_MINIMAL
#include "handle.h"
#include <memory>
HANDLE_ID_TYPE(MeshId, uint64_t);
struct Arena { int mine; };
struct Store { HandleTable tables[2]; };
struct World : Store { World *self = this; };
HandleTable never_set_up;

[[gnu::noinline]] void stop(const MeshId &mesh, HandleId shared, HandleId lost, Arena *arena,
                            HandleTable *garbage)
{
    asm volatile("" : : "r"(&mesh), "r"(&shared), "r"(&lost), "r"(arena), "r"(garbage) : "memory");
    __builtin_trap();
}

int main()
{
    static std::unique_ptr<World> world(new World);
    static HandleTable twin, garbage;
    memset(&garbage, 0xCD, sizeof garbage);
    HandleTableDesc desc = {};
    desc.name = "twin";
    handle_table_init(&twin, &desc);
    handle_table_remove(&twin, handle_table_add(&twin, NULL));
    desc.name = "sounds";
    handle_table_init(&world->tables[0], &desc);
    desc.name = "m\303\251shes", desc.tag = 1;
    handle_table_init(&world->tables[1], &desc);
    Arena arena = {7};
    MeshId mesh = {handle_table_add(&world->tables[1], NULL).bits};
    stop(mesh, handle_table_add(&world->tables[0], NULL), handle_id(99), &arena, &garbage);
}
"""


@test
def an_id_finds_its_table_in_a_cpp_engine_and_says_so_if_two_would_take_it(folder):
    steps = {
        "output *&mesh": 'id 0x2000002000000 in table "méshes" (slot 0, generation 1) is live',
        "p shared": 'id 0x2000000 in table "twin" (slot 0, generation 1) is stale; '
                    'or in table "sounds" (slot 0, generation 1) is live',
        "p lost": "id 0x63 of no table in sight",
        "p *arena": "{mine = 7}",
        "p *garbage": "HandleTable: zeroed, or not set up",
        "p -raw-values -- lost": "{bits = 99}",
        "p $handle_table_get(arena, lost)":
            "$handle_table_get: the first argument is no HandleTable",
        "p $handle_table_get(lost)": "$handle_table_get takes 2 arguments, like the C call",
        "p $handle_table_get(never_set_up, lost)":
            "$handle_table_get: the HandleTable is zeroed, or not set up",
        "p $handle_table_get((HandleTable *)8, lost)":
            "$handle_table_get: Cannot access memory at address 0x..."}
    for compiler, level in ("g++", "-O2"), ("clang++", "-O0"):
        program = build(folder, ENGINE, "-x", "c++", level, compiler=tool(compiler))
        for wanted, got in zip(steps.values(), gdb(folder, program, [*steps, "backtrace -full"])):
            like(wanted, got)
    assert r'"m\303\251shes"' in gdb(folder, program, ["p mesh"], LC_ALL="C")[0]


main()
