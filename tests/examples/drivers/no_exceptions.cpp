// Both headers of examples/cpp as most engines build them: with no exceptions and no RTTI.
// with_exceptions.cpp is linked into the same program.
#include "cpp/areas.hpp"
#include "cpp/lifetimes.hpp"

extern "C" {
#include "check.h"
}

#include <cstring>
#include <string>

using namespace lifetimes;

bool a_full_pool_throws();

namespace {

int alive;
std::string logged;

void keep_line(void *, const char *line)
{
    logged += line;
}

struct Counted {
    Counted() { alive++; }
    virtual ~Counted() { alive--; }
    char bytes[100] = {};
};

struct Base {
    virtual ~Base() = default;
};

struct Derived : Counted, Base {};

TEST(a_full_container_gives_null_and_goes_on_working)
{
    alignas(16) char bytes[200];
    ArenaDesc small = {};
    small.buffer = bytes;
    small.buffer_size = sizeof bytes;
    ObjectArena arena(small);
    CHECK(arena && arena.make<Counted>() && !arena.make<Counted>());
    while (arena.make<int>(1)) continue;
    CHECK(!arena.make<Counted>() && alive == 1);
    arena.reset();
    CHECK(alive == 0 && arena.make<Counted>());

    PoolDesc one_item = {};
    one_item.capacity = one_item.max_capacity = 1;
    ObjectPool<Counted> pool(one_item);
    Counted *only = pool.make();
    CHECK(pool && only && !pool.make() && pool.destroy(only) && pool.make());

    HandleTableDesc one_id = {};
    one_id.max_capacity = 1;
    Table<Counted> table(one_id);
    Id<Counted> id = table.add();
    CHECK(table && id && !table.add() && table.remove(id) && table.add());
    CHECK_EQ(alive, 3);
}

template <class Desc>
Desc with_a_buffer_of_no_size()
{
    static char bytes[64];
    Desc desc = {};
    desc.buffer = bytes;
    desc.log = keep_line;
    return desc;
}

TEST(a_container_with_a_bad_desc_tests_false_and_makes_nothing)
{
    ObjectArena arena(with_a_buffer_of_no_size<ArenaDesc>());
    ObjectPool<Counted> pool(with_a_buffer_of_no_size<PoolDesc>());
    Table<Counted> table(with_a_buffer_of_no_size<HandleTableDesc>());
    CHECK(!arena && !pool && !table);
    CHECK(!arena.make<int>(1) && !arena.make<Counted>() && !pool.make() && !table.add());
    CHECK_EQ(alive, 0);
    CHECK_HAS(logged.c_str(), "buffer_size");
}

TEST(each_file_of_a_program_fails_in_its_own_way)
{
    PoolDesc one = {};
    one.capacity = one.max_capacity = 1;
    ObjectPool<int> pool(one);
    CHECK(pool.make() && !pool.make());
    CHECK(a_full_pool_throws());
}

bool load_nothing(AssetLoad *load)
{
    return assetload_fail(load, "no GPU");
}

TEST(a_guarded_loader_fails_by_its_result)
{
    AssetCacheDesc desc = {};
    desc.root = "scene/assets";
    desc.log = keep_line;
    Cache cache(assetcache_create(&desc));
    AssetTypeDesc type = {};
    type.load = guarded<load_nothing>;
    Asset<int> asset(cache.get(), assetcache_register(cache.get(), &type), "models/gun.obj");
    CHECK_EQ(asset.wait(), ASSET_FAILED);
    CHECK_HAS(asset.error(), "no GPU");
}

Arena small_arena()
{
    alignas(16) static char bytes[200];
    Arena arena;
    ArenaDesc desc = {};
    desc.buffer = bytes;
    desc.buffer_size = sizeof bytes;
    arena_init(&arena, &desc);
    return arena;
}

TEST(new_in_a_full_area_gives_null_and_constructs_nothing)
{
    Arena arena = small_arena();
    Counted *first = NEW_IN(arena) Counted, *second = NEW_IN(arena) Counted;
    CHECK(first && !second && alive == 1);
    DELETE_IN(arena, first);
    arena_destroy(&arena);
}

TEST(a_base_is_deleted_and_resources_compare_without_rtti)
{
    PoolHeap heap = {};
    Base *base = NEW_IN(heap) Derived;
    DELETE_IN(heap, base);
    CHECK(alive == 0 && pool_heap_stats(&heap).count == 0);
    {
        areas::Resource a(HERE_IN(heap)), b(HERE_IN(heap));
        std::pmr::vector<int> from({1, 2, 3}, &a), to(&b);
        to = std::move(from);
        CHECK(to.size() == 3 && a.is_equal(a) && !a.is_equal(*std::pmr::new_delete_resource()));
    }
    CHECK_EQ(pool_heap_stats(&heap).count, 0);
    pool_heap_destroy(&heap);
}

} // namespace

int main(int argc, char **argv)
{
    if (argc == 2 && std::strcmp(argv[1], "--overfill") == 0) {
        Arena arena = small_arena();
        return areas::Vector<int, Arena>(1000, HERE_IN(arena)).back();
    }
    check_begin(argc, argv);
    RUN(a_full_container_gives_null_and_goes_on_working);
    RUN(a_container_with_a_bad_desc_tests_false_and_makes_nothing);
    RUN(each_file_of_a_program_fails_in_its_own_way);
    RUN(a_guarded_loader_fails_by_its_result);
    RUN(new_in_a_full_area_gives_null_and_constructs_nothing);
    RUN(a_base_is_deleted_and_resources_compare_without_rtti);
    return check_end();
}
