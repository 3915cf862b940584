// The corners of examples/cpp/lifetimes.hpp that its example does not reach.
#include "cpp/lifetimes.hpp"

extern "C" {
#include "check.h"
}

#include <algorithm>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_set>
#include <vector>

using namespace lifetimes;

namespace {

std::string ended, logged;

void keep_line(void *, const char *line)
{
    logged += line;
}

// It cannot be copied or moved, wants a wide alignment, and knows where it was made.
struct alignas(128) Tracked {
    explicit Tracked(char letter) : name(letter)
    {
        if (letter == '!') throw std::invalid_argument("no such name");
        CHECK_EQ(reinterpret_cast<uintptr_t>(this) % 128, 0);
    }
    ~Tracked()
    {
        CHECK(self == this);
        ended += name;
    }
    char name;
    Tracked *self = this;
    std::mutex immovable;
};

template <class Error, class Action>
bool throws(Action action)
{
    try {
        action();
    } catch (const Error &) {
        return true;
    }
    return false;
}

TEST(an_arena_destroys_newest_first_and_only_what_was_constructed)
{
    ended.clear();
    {
        ObjectArena arena;
        arena.make<Tracked>('a');
        CHECK(throws<std::invalid_argument>([&] { arena.make<Tracked>('!'); }));
        arena.make<Tracked>('b');
        arena.reset();
        CHECK_STR(ended.c_str(), "ba");
        CHECK_EQ(*arena.make<int>(7), 7);
        CHECK_EQ(arena_stats(arena.raw()).used, sizeof(int));
        arena.make<Tracked>('c');
    }
    CHECK_STR(ended.c_str(), "bac");
}

TEST(a_pool_refuses_a_second_destroy_before_the_destructor_runs)
{
    ended.clear(), logged.clear();
    {
        PoolDesc desc = {};
        desc.log = keep_line;
        desc.capacity = desc.max_capacity = 2;
        ObjectPool<Tracked> pool(desc);
        Tracked *first = pool.make('a');
        CHECK(throws<std::invalid_argument>([&] { pool.make('!'); }));
        pool.make('b');
        CHECK(throws<std::bad_alloc>([&] { pool.make('c'); }));
        CHECK(pool.destroy(nullptr) && pool.destroy(first) && !pool.destroy(first));
        CHECK_HAS(logged.c_str(), "double free");
        CHECK_EQ(pool.size(), 1);
    }
    CHECK_STR(ended.c_str(), "ab");
}

// It destroys its partner. A walk must never meet it half made or half destroyed.
struct Partner {
    Partner(ObjectPool<Partner> &home, char letter) : pool(home), name(letter) { walk(); }
    ~Partner()
    {
        ended += name;
        walk();
        pool.destroy(partner);
        if (name == 'p') pool.make(pool, 'q');
    }
    void walk()
    {
        pool.each([this](Partner &other) { CHECK(&other != this); });
    }
    ObjectPool<Partner> &pool;
    Partner *partner = nullptr;
    char name;
};

TEST(objects_of_a_pool_that_destroy_each_other_are_each_destroyed_once)
{
    PoolDesc desc = {};
    desc.log = keep_line;
    for (std::string ring : {"a", "ab", "abcde"}) {
        ended.clear(), logged.clear();
        ObjectPool<Partner> pool(desc);
        Partner *first = pool.make(pool, 'a'), *last = first;
        for (char name : ring.substr(1)) last = last->partner = pool.make(pool, name);
        last->partner = first;
        CHECK(pool.destroy(first));
        CHECK_STR(ended.c_str(), ring.c_str());
        CHECK_EQ(pool.size(), 0);
        CHECK_STR(logged.c_str(), "");
    }
}

TEST(the_end_of_a_pool_destroys_the_owned_and_the_newly_made_once_and_in_silence)
{
    ended.clear(), logged.clear();
    {
        PoolDesc desc = {};
        desc.log = keep_line;
        ObjectPool<Partner> pool(desc);
        Partner *child = pool.make(pool, 'c');
        pool.make(pool, 'o')->partner = child;
        pool.make(pool, 'p');
    }
    std::sort(ended.begin(), ended.end());
    CHECK_STR(ended.c_str(), "copq");
    CHECK_STR(logged.c_str(), "");
}

struct Resetter {
    ~Resetter()
    {
        arena.reset();
        CHECK(arena_stats(arena.raw()).used > 0); // this object is still in it
        arena.make<Tracked>('m');
    }
    ObjectArena &arena;
};

TEST(a_destructor_may_reset_its_arena_and_make_more_in_it)
{
    ended.clear();
    ObjectArena arena;
    arena.make<Tracked>('a');
    arena.make<Resetter>(arena);
    arena.reset();
    CHECK_STR(ended.c_str(), "ma");
    CHECK_EQ(arena_stats(arena.raw()).used, 0);
}

TEST(a_table_keeps_objects_in_place_and_destroys_each_once_however_it_goes)
{
    ended.clear();
    {
        Table<Tracked> table;
        Id<Tracked> a = table.add('a'), b = table.add('b');
        const Tracked *place = table.get(a);
        CHECK(throws<std::invalid_argument>([&] { table.add('!'); }));
        CHECK_EQ(table.size(), 2);
        for (int i = 0; i < 5000; i++) table.add('x');
        CHECK(table.get(a) == place && !table.get({}));

        CHECK(table.remove_later(b) && table.remove(a) && !table.get(a) && table.get(b));
        CHECK_EQ(table.flush(), 1);
        CHECK_STR(ended.c_str(), "ab");
        table.clear();
        table.add('z');
    }
    CHECK(ended == "ab" + std::string(5000, 'x') + "z");
}

struct Link {
    Link(Table<Link> &home, int depth) : table(home)
    {
        if (depth > 0) next = table.add(table, depth - 1);
    }
    ~Link()
    {
        if (table.get(next)) table.remove(next);
        ended += 'n';
    }
    Table<Link> &table;
    Id<Link> next;
};

TEST(objects_may_add_and_remove_others_of_their_table)
{
    ended.clear();
    Table<Link> table;
    table.remove(table.add(table, 99));
    CHECK_EQ(table.size(), 0);
    CHECK_EQ(ended.size(), 100);
}

TEST(objects_of_a_table_that_remove_each_other_are_each_destroyed_once)
{
    ended.clear(), logged.clear();
    HandleTableDesc desc = {};
    desc.log = keep_line;
    Table<Link> table(desc);
    Id<Link> first = table.add(table, 1);
    table.get(table.get(first)->next)->next = first;
    table.remove(first);
    CHECK_STR(ended.c_str(), "nn");
    CHECK_STR(logged.c_str(), "");
}

TEST(a_full_container_and_a_bad_desc_throw)
{
    HandleTableDesc one = {};
    one.max_capacity = 1;
    Table<int> table(one);
    table.add(1);
    CHECK(throws<std::bad_alloc>([&] { table.add(2); }));

    alignas(16) char bytes[64];
    ArenaDesc small = {};
    small.buffer = bytes;
    small.log = keep_line;
    CHECK(throws<std::runtime_error>([&] { ObjectArena arena(small); }));
    small.buffer_size = sizeof bytes;
    ObjectArena arena(small);
    CHECK(throws<std::bad_alloc>([&] { arena.make<Tracked>('a'); }));
}

TEST(ids_compare_and_hash_by_their_bits)
{
    std::unordered_set<HandleId> handles = {handle_id(1), handle_id(2), handle_id(1)};
    std::unordered_set<AssetId> assets = {AssetId{5}, AssetId{5}};
    CHECK(handles.size() == 2 && assets.size() == 1 && assets.count(AssetId{6}) == 0);
    CHECK(Id<int>{3} == Id<int>{3} && Id<int>{3} != Id<int>{} && !Id<int>{});
}

bool load_by_name(AssetLoad *load)
{
    std::string path = load->path;
    if (path == "standard") throw std::runtime_error("100% broken");
    if (path == "other") throw 7;
    load->data = new std::string(path);
    return true;
}

int finished, unloaded;

bool finish_by_name(AssetLoad *load)
{
    if (*static_cast<std::string *>(load->data) == "late") throw std::runtime_error("no GPU");
    finished++;
    return true;
}

struct Assets {
    Assets()
    {
        finished = unloaded = 0;
        AssetCacheDesc desc = {};
        desc.log = keep_line;
        cache.reset(assetcache_create(&desc));
        AssetMountDesc empty_files = {};
        empty_files.path = "anything";
        empty_files.find = [](void *, const char *, uint64_t *size, uint64_t *stamp) {
            *size = *stamp = 0;
            return true;
        };
        empty_files.read = [](void *, const char *, uint64_t, void *, size_t) -> const char * {
            return nullptr;
        };
        CHECK(assetcache_change_mounts(cache.get(), &empty_files, 1));
        AssetTypeDesc text = {};
        text.load = guarded<load_by_name>;
        text.finish = guarded<finish_by_name>;
        text.unload = [](void *data, void *user) {
            unloaded++;
            unload_with_delete<std::string>(data, user);
        };
        type = assetcache_register(cache.get(), &text);
    }
    Asset<std::string> acquire(const char *path) { return {cache.get(), type, path}; }
    size_t refs() { return assetcache_stats(cache.get()).refs; }

    // How many strings a purge leaves.
    int alive()
    {
        assetcache_purge(cache.get());
        return finished - unloaded;
    }

    Cache cache;
    AssetType type;
};

TEST(an_asset_owns_exactly_one_ref_through_every_move)
{
    logged.clear();
    Assets assets;
    {
        std::vector<Asset<std::string>> many;
        Asset<std::string> first = assets.acquire("a"), empty;
        CHECK(first.wait() == ASSET_READY && *first.get() == "a" && first->size() == 1);
        CHECK(!empty.get() && empty.state() == ASSET_NONE && !empty.share().id().bits);
        while (many.size() < 20) many.push_back(first.share());
        CHECK_EQ(assets.refs(), 21);
        many[0] = std::move(first);
        many[1] = assets.acquire("b");
        many[2] = std::move(many.at(2));
        many[3] = {};
        CHECK_EQ(assets.refs(), 19);
        CHECK(many[0].id() == many[2].id() && many[0].id() != many[1].id());
    }
    CHECK_EQ(assets.refs(), 0);
    CHECK_STR(logged.c_str(), "");
}

TEST(a_pin_keeps_old_data_through_every_move_and_may_end_on_another_thread)
{
    logged.clear();
    Assets assets;
    Asset<std::string> asset = assets.acquire("a");
    CHECK_EQ(asset.wait(), ASSET_READY);
    std::vector<Pin<std::string>> pins;
    while (pins.size() < 20) pins.push_back(asset.pin());
    const std::string *old = asset.get();
    assetcache_reload(assets.cache.get(), asset.id());
    assetcache_wait_all(assets.cache.get());
    CHECK(asset.get() != old && pins[0].get() == old);

    pins[1] = asset.pin();
    pins[2] = std::move(pins.at(2));
    CHECK(pins[1].get() == asset.get() && pins[2].get() == old);
    Pin<std::string> last = std::move(pins[0]);
    CHECK(!pins[0] && !pins[0].get());
    pins.clear();
    asset = {};
    CHECK(assets.alive() == 2 && *last.get() == "a" && last->size() == 1);

    std::thread([pin = std::move(last)] { CHECK(*pin.get() == "a"); }).join();
    CHECK_EQ(assets.alive(), 0);
    CHECK_STR(logged.c_str(), "");
}

TEST(a_pin_is_empty_unless_its_asset_is_ready_and_can_be_handed_to_c)
{
    Assets assets;
    Asset<std::string> broken = assets.acquire("standard"), good = assets.acquire("a");
    CHECK(!good.pin() && !Asset<std::string>().pin());
    CHECK(broken.wait() == ASSET_FAILED && !broken.pin() && good.wait() == ASSET_READY);
    AssetPin handed = good.pin().detach();
    good = {};
    CHECK_EQ(assets.alive(), 1);
    CHECK(assetcache_unpin(assets.cache.get(), handed));
    CHECK_EQ(assets.alive(), 0);
}

TEST(any_exception_in_load_or_finish_is_the_assets_error)
{
    Assets assets;
    for (auto [path, cause] : {std::pair("standard", "100% broken"), std::pair("late", "no GPU"),
                               std::pair("other", "no std::exception")}) {
        Asset<std::string> asset = assets.acquire(path);
        CHECK_EQ(asset.wait(), ASSET_FAILED);
        CHECK_HAS(asset.error(), cause);
    }
}

} // namespace

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(an_arena_destroys_newest_first_and_only_what_was_constructed);
    RUN(a_pool_refuses_a_second_destroy_before_the_destructor_runs);
    RUN(objects_of_a_pool_that_destroy_each_other_are_each_destroyed_once);
    RUN(the_end_of_a_pool_destroys_the_owned_and_the_newly_made_once_and_in_silence);
    RUN(a_destructor_may_reset_its_arena_and_make_more_in_it);
    RUN(a_table_keeps_objects_in_place_and_destroys_each_once_however_it_goes);
    RUN(objects_may_add_and_remove_others_of_their_table);
    RUN(objects_of_a_table_that_remove_each_other_are_each_destroyed_once);
    RUN(a_full_container_and_a_bad_desc_throw);
    RUN(ids_compare_and_hash_by_their_bits);
    RUN(an_asset_owns_exactly_one_ref_through_every_move);
    RUN(a_pin_keeps_old_data_through_every_move_and_may_end_on_another_thread);
    RUN(a_pin_is_empty_unless_its_asset_is_ready_and_can_be_handed_to_c);
    RUN(any_exception_in_load_or_finish_is_the_assets_error);
    return check_end();
}
