// Lookup and churn of ids with 32-byte items, the slowest add, and the bytes that an id takes.
#include "bench.hpp"
#include "handle.h"

#include <memory>
#include <numeric>
#include <unordered_map>

#if __has_include(<entt/entity/registry.hpp>)
#include <entt/entity/registry.hpp>
#define HAVE_ENTT
#endif

extern "C" {
void *slotmap_new(size_t live, const uint32_t *picks, size_t count, size_t batch);
void slotmap_free(void *world);
uint64_t slotmap_lookup(const void *world);
uint64_t slotmap_churn(void *world, const uint32_t *picks, size_t count, size_t batch);
}

namespace {

struct Item {
    uint64_t value, rest[3];
};

// Churn removes this many random ids and then adds as many, as a frame does. One at a time would
// hand the same slot straight back, and leave the free list out of the race.
constexpr size_t batch = 64;

HANDLE_ID_TYPE(ItemId, uint64_t);
HANDLE_TYPED_CALLS(item, ItemId, Item)

// With an alloc hook, a stable table never reserves addresses.
void *hook(void *, void *block, size_t, size_t size, size_t align)
{
    std::free(block); // handle.h never resizes
    return size ? std::aligned_alloc(align, (size + align - 1) / align * align) : nullptr;
}

enum Kind { plain, stable, hooked };

// A stable one gets no capacity, so that it has grown all the way.
struct Untyped {
    using Id = HandleId;
    HandleTable table;
    explicit Untyped(size_t live, Kind kind = plain)
    {
        HandleTableDesc desc = {};
        desc.item_size = sizeof(Item);
        desc.item_align = alignof(Item);
        desc.capacity = kind == plain ? live : 0;
        desc.stable = kind != plain;
        desc.alloc = kind == hooked ? hook : nullptr;
        if (!handle_table_init(&table, &desc)) bench::fail("out of memory");
    }
    ~Untyped() { handle_table_destroy(&table); }
    Id add(Item item) { return handle_table_add(&table, &item); }
    const Item *get(Id id) { return static_cast<Item *>(handle_table_get(&table, id)); }
    bool remove(Id id) { return handle_table_remove(&table, id); }
};

struct Typed : Untyped {
    using Id = ItemId;
    using Untyped::Untyped;
    Id add(Item item) { return item_add(&table, &item); }
    const Item *get(Id id) { return item_get(&table, id); }
    bool remove(Id id) { return item_remove(&table, id); }
};

// No check at all: a stale index reads a stranger.
struct BareArray {
    using Id = uint32_t;
    std::vector<Item> items;
    Id used = 0, next_free = UINT32_MAX;
    explicit BareArray(size_t live) : items(live) {}
    Id add(Item item)
    {
        Id id = next_free;
        if (id == UINT32_MAX) id = used++;
        else next_free = Id(items[id].value);
        items[id] = {item.value, {item.rest[0], item.rest[1], item.rest[2]}}; // spares a stall
        return id;
    }
    const Item *get(Id id) { return &items[id]; }
    bool remove(Id id)
    {
        items[id].value = next_free;
        next_free = id;
        return true;
    }
};

struct UnorderedMap {
    using Id = uint64_t;
    std::unordered_map<Id, Item> items;
    Id last = 0;
    explicit UnorderedMap(size_t live) { items.reserve(live); }
    Id add(Item item) { return items.emplace(++last, item).first->first; }
    const Item *get(Id id)
    {
        auto found = items.find(id);
        return found == items.end() ? nullptr : &found->second;
    }
    bool remove(Id id) { return items.erase(id); }
};

#ifdef HAVE_ENTT
// 64-bit entities, since the default ones number only a million. The storage is looked up once.
struct Entt {
    enum class Id : uint64_t {};
    entt::basic_registry<Id> registry;
    entt::basic_registry<Id>::storage_for_type<Item> &items = registry.storage<Item>();
    explicit Entt(size_t live) { items.reserve(live); }
    Id add(Item item)
    {
        Id id = registry.create();
        items.emplace(id, item);
        return id;
    }
    const Item *get(Id id) { return items.contains(id) ? &items.get(id) : nullptr; }
    bool remove(Id id) { return registry.valid(id) && (registry.destroy(id), true); }
};

// The same through the registry, which finds the storage on every call.
struct EnttRegistry : Entt {
    using Entt::Entt;
    const Item *get(Id id) { return registry.try_get<Item>(id); }
};
#endif

using Picks = std::vector<uint32_t>;

template <class Store>
struct World {
    Store store;
    std::vector<typename Store::Id> ids, wanted;

    template <class... Options>
    World(size_t live, const Picks &picks, Options... options) : store(live, options...)
    {
        for (size_t i = 0; i < live; i++) ids.push_back(store.add({i, {}}));
        churn(picks); // as after a while of play
        for (uint32_t i : picks) wanted.push_back(ids[i]);
    }

    [[gnu::noinline]] uint64_t lookup()
    {
        uint64_t sum = 0;
        for (auto id : wanted)
            if (const Item *item = store.get(id)) sum += item->value;
        return sum;
    }

    [[gnu::noinline]] uint64_t churn(const Picks &picks)
    {
        uint64_t sum = 0;
        auto *held = ids.data();
        for (auto *group = picks.data(), *end = group + picks.size(); group < end; group += batch) {
            for (size_t i = 0; i < batch; i++) sum += store.remove(held[group[i]]);
            for (size_t i = 0; i < batch; i++) held[group[i]] = store.add({group[i], {}});
        }
        return sum;
    }
};

// Random, but with no number twice in a batch.
Picks random_picks(size_t live, size_t count)
{
    bench::Random random;
    Picks all(live), picks;
    std::iota(all.begin(), all.end(), 0);
    while (picks.size() < count) {
        for (size_t i = 0; i < batch; i++) std::swap(all[i], all[i + random.below(live - i)]);
        picks.insert(picks.end(), all.begin(), all.begin() + batch);
    }
    return picks;
}

struct Race {
    size_t live;
    Picks picks;
    std::vector<bench::Contender> lookups = {}, churns = {};

    template <class Store, class... Options>
    void enter(const char *name, double lookup_target, double churn_target, Options... options)
    {
        auto world = std::make_shared<World<Store>>(live, picks, options...);
        lookups.push_back({name, [world] { return world->lookup(); }, lookup_target});
        churns.push_back({name, [world, this] { return world->churn(picks); }, churn_target});
    }
};

void race(size_t live)
{
    live = std::max(bench::scaled(live), batch);
    std::string size = ", " + std::to_string(live) + " live";
    if (!bench::wanted("Id lookup" + size) && !bench::wanted("Id churn" + size)) return;

    Race race = {live, random_picks(live, std::min<size_t>(bench::scaled(1000000), 1000000))};
    race.enter<Untyped>("handle.h", 0, 0, plain);
    race.enter<Typed>("handle.h, typed calls", 0, 0);
    race.enter<Untyped>("handle.h, stable", 0, 0, stable);
    race.enter<Untyped>("handle.h, stable, with an alloc hook", 0, 0, hooked);
    race.enter<BareArray>("bare array index", 0, 0);
    const uint32_t *picks = race.picks.data();
    size_t count = race.picks.size();
#ifdef HAVE_SLOTMAP
    std::shared_ptr<void> rust(slotmap_new(live, picks, count, batch), slotmap_free);
    race.lookups.push_back({"slotmap", [=] { return slotmap_lookup(rust.get()); }, 1});
    race.churns.push_back(
        {"slotmap", [=] { return slotmap_churn(rust.get(), picks, count, batch); }, 1});
#else
    (void)picks;
    bench::skip("slotmap", "rustc and librust-slotmap-dev");
#endif
#ifdef HAVE_ENTT
    race.enter<Entt>("EnTT", 1, 5);
    race.enter<EnttRegistry>("EnTT, registry.try_get", 0, 0);
    race.churns.pop_back(); // the same as the one before
#else
    bench::skip("EnTT", "entt");
#endif
    race.enter<UnorderedMap>("std::unordered_map", 1, 5);
    bench::compare("Id lookup" + size, count, race.lookups);
    std::swap(race.churns[0], race.churns[1]); // like slotmap, the typed calls know the item's size
    race.churns[1].name = "handle.h, untyped calls";
    bench::compare("Id churn" + size, count, race.churns);
}

// Each add counts with the better of two runs, since any may be interrupted.
double slowest_add(size_t count, Kind kind)
{
    std::vector<float> times(count, 1e9f);
    for (int run = 0; run < 2; run++) {
        Untyped store(0, kind);
        double before = bench::seconds();
        for (size_t i = 0; i < count; i++) {
            if (!store.add({i, {}}).bits) bench::fail("out of memory");
            double after = bench::seconds();
            times[i] = std::min(times[i], float(after - before));
            before = after;
        }
    }
    return *std::max_element(times.begin(), times.end()) * 1e3;
}

void slowest_adds(size_t count)
{
    std::string work = "Slowest add, up to " + std::to_string(count) + " ids";
    if (!bench::wanted(work)) return;
    bench::figure(work, "handle.h", slowest_add(count, plain), "ms");
    bench::figure(work, "handle.h, stable", slowest_add(count, stable), "ms");
    bench::figure(work, "handle.h, stable, with an alloc hook", slowest_add(count, hooked), "ms");
}

void bytes_per_id(const char *name, size_t item_size, size_t cell_size, bool debug)
{
    if (!bench::wanted("Bytes per id")) return;
    HandleTableDesc desc = {};
    desc.item_size = item_size;
    desc.item_align = 8;
    desc.columns[0].size = cell_size;
    desc.capacity = bench::scaled(1000000);
    desc.debug = debug;
    double each = double(handle_table_buffer_size(&desc)) / double(desc.capacity);
    bench::figure("Bytes per id", name, each - double(item_size + cell_size), "bytes");
}

} // namespace

int main()
{
    race(10000);
    race(1000000);
    slowest_adds(std::min<size_t>(bench::scaled(10000000), 30000000));
    bytes_per_id("beside its item", sizeof(Item), 0, false);
    bytes_per_id("beside its cells", 0, sizeof(Item), false);
    bytes_per_id("beside its item, with debugging", sizeof(Item), 0, true);
}
