// The pool with 96-byte items: churn, iteration, and what an item and the debug layer cost.
#include "pool.h"
#include "pool_peers.hpp"

#include <memory>
#include <numeric>

#if __has_include(<boost/pool/pool.hpp>)
#include <boost/pool/pool.hpp>
#define HAVE_BOOST
#endif
#if __has_include(<plf_colony.h>)
#include <plf_colony.h>
#define HAVE_COLONY
#endif

namespace {

struct Item {
    explicit Item(uint64_t first) : value(first) {}
    uint64_t value;
    char rest[88];
};

// Each store is told its capacity, if it can use that. It makes an item,
// and gives whatever it needs to free that item later.

template <bool debug>
struct Ours {
    Pool pool;
    explicit Ours(size_t capacity)
    {
        PoolDesc desc = {};
        desc.item_size = sizeof(Item);
        desc.debug = debug;
        desc.capacity = capacity;
        if (!pool_init(&pool, &desc)) bench::fail("pool_init");
    }
    ~Ours()
    {
        pool_reset(&pool);
        pool_destroy(&pool);
    }
    Item *make(uint64_t value) { return new (pool_alloc(&pool)) Item(value); }
    void drop(Item *item) { pool_free(&pool, item); }
};

struct Grown : Ours<false> {
    explicit Grown(size_t) : Ours(0) {}
};

// The unchecked code that a pool replaces.
struct FreeList {
    std::vector<std::unique_ptr<char[]>> chunks;
    void *head = nullptr;
    explicit FreeList(size_t) {}
    Item *make(uint64_t value)
    {
        if (!head) grow();
        void *item = head;
        head = *static_cast<void **>(item);
        return new (item) Item(value);
    }
    void drop(void *item) { head = new (item) void *(head); }
    void grow()
    {
        chunks.emplace_back(new char[1024 * sizeof(Item)]);
        for (size_t i = 1024; i-- > 0;) drop(chunks.back().get() + i * sizeof(Item));
    }
};

template <class Allocator>
struct General {
    Allocator allocator;
    explicit General(size_t) {}
    Item *make(uint64_t value) { return new (allocator.alloc(sizeof(Item))) Item(value); }
    void drop(Item *item) { allocator.release(item); }
};

#ifdef HAVE_BOOST
struct Boost {
    boost::pool<> pool;
    explicit Boost(size_t capacity) : pool(sizeof(Item), capacity) {}
    Item *make(uint64_t value) { return new (pool.malloc()) Item(value); }
    void drop(Item *item) { pool.free(item); }
};
#endif

#ifdef HAVE_COLONY
struct Colony {
    plf::colony<Item> colony;
    explicit Colony(size_t capacity) { colony.reserve(capacity); }
    plf::colony<Item>::iterator make(uint64_t value) { return colony.emplace(value); }
    void drop(const plf::colony<Item>::iterator &item) { colony.erase(item); }
};
#endif

template <class Store>
struct Population {
    Store store;
    std::vector<decltype(store.make(0))> items;
    explicit Population(size_t count) : store(count)
    {
        for (size_t i = 0; i < count; i++) items.push_back(store.make(i));
    }
    ~Population()
    {
        for (auto &item : items) store.drop(item);
    }
};

// Who dies next. No victim comes twice within a wave.
std::vector<uint32_t> pick_victims(size_t live, size_t wave, size_t count)
{
    std::vector<uint32_t> all(live), victims;
    std::iota(all.begin(), all.end(), 0);
    bench::Random random;
    for (size_t i = 0; i < count; i++) {
        std::swap(all[i % wave], all[i % wave + random.below(live - i % wave)]);
        victims.push_back(all[i % wave]);
    }
    return victims;
}

// Reads and frees a wave of random items, then makes as many new ones. The barriers stand for the
// program's other work: without them a compiler cancels a free against the next allocation.
template <class Store, size_t wave>
bench::Contender churn(const char *name, double target, size_t live,
                       const std::vector<uint32_t> &victims)
{
    auto all = std::make_shared<Population<Store>>(live);
    auto run = [all, &victims] {
        Store &store = all->store;
        auto *items = all->items.data();
        uint64_t sum = 0;
        for (auto at = victims.data(), end = at + victims.size(); at < end; at += wave) {
            for (size_t i = 0; i < wave; i++) {
                sum += items[at[i]]->value;
                store.drop(items[at[i]]);
                bench::keep(sum);
            }
            for (size_t i = 0; i < wave; i++) {
                items[at[i]] = store.make(at[i]);
                bench::keep(sum);
            }
        }
        return sum;
    };
    return {name, run, target};
}

template <size_t wave>
void compare_churn(size_t size, const std::string &title)
{
    std::string work = title + ", " + std::to_string(bench::scaled(size)) + " live";
    if (!bench::wanted(work)) return;
    size_t live = std::max(bench::scaled(size), wave);
    auto victims =
        pick_victims(live, wave, bench::scaled((size > 100000 ? 200000 : 800000) / wave) * wave);
    std::vector<bench::Contender> all = {churn<Ours<false>, wave>("pool.h", 0, live, victims)};
    all.push_back(churn<Grown, wave>("pool.h, grown from empty", 0, live, victims));
    all.push_back(churn<FreeList, wave>("bare free list", 0, live, victims));
#ifdef HAVE_BOOST
    all.push_back(churn<Boost, wave>("boost::pool", 0, live, victims));
#endif
#ifdef HAVE_COLONY
    all.push_back(churn<Colony, wave>("plf::colony", 0, live, victims));
#endif
    all.push_back(churn<General<Glibc>, wave>("glibc", 0, live, victims));
    if (Mimalloc3::installed())
        all.push_back(churn<General<Mimalloc3>, wave>(Mimalloc3::name, 0, live, victims));
    if (Mimalloc2::installed())
        all.push_back(churn<General<Mimalloc2>, wave>(Mimalloc2::name, 0, live, victims));
    bench::compare(work, victims.size(), all);
}

template <class Store>
void thin_out(Population<Store> &all)
{
    bench::Random random;
    for (size_t left = all.items.size() / 2; left > 0; left--) {
        std::swap(all.items[random.below(all.items.size())], all.items.back());
        all.store.drop(all.items.back());
        all.items.pop_back();
    }
}

void compare_iteration(size_t size, const std::string &title)
{
    std::string work = title + ", " + std::to_string(bench::scaled(size)) + " live";
    if (!bench::wanted(work)) return;
    size_t live = bench::scaled(size), passes = std::max<size_t>(1, 2000000 / size);
    Population<Ours<false>> ours(2 * live);
    thin_out(ours);
    auto walk_pool = [&] {
        uint64_t sum = 0;
        for (size_t pass = 0; pass < passes; pass++) {
            PoolIter iter = pool_iter(&ours.store.pool);
            while (Item *item = static_cast<Item *>(pool_next(&iter))) sum += item->value++;
        }
        return sum;
    };
    // The floor: the same memory traffic, with nothing left to find.
    Population<Ours<false>> listed(2 * live);
    thin_out(listed);
    std::sort(listed.items.begin(), listed.items.end());
    auto walk_list = [&] {
        uint64_t sum = 0;
        for (size_t pass = 0; pass < passes; pass++)
            for (Item *item : listed.items) sum += item->value++;
        return sum;
    };
    std::vector<bench::Contender> all = {{"pool.h", walk_pool},
                                         {"bare array of the live pointers", walk_list}};
#ifdef HAVE_COLONY
    Population<Colony> colony(2 * live);
    thin_out(colony);
    auto walk_colony = [&] {
        uint64_t sum = 0;
        for (size_t pass = 0; pass < passes; pass++)
            for (Item &item : colony.store.colony) sum += item.value++;
        return sum;
    };
    all.push_back({"plf::colony", walk_colony, 1});
#endif
    bench::compare(work, live * passes, all);
}

template <class Store>
void report_overhead(const std::string &work, const char *name)
{
    Population<Store> all(bench::scaled(200000));
    PoolStats stats = pool_stats(&all.store.pool);
    double each = double(stats.bytes) / double(stats.capacity);
    bench::figure(work, name, each - sizeof(Item), "bytes per item");
}

void compare_debugging(const std::string &work)
{
    if (!bench::wanted(work)) return;
    size_t live = bench::scaled(10000);
    auto victims = pick_victims(live, 1, bench::scaled(200000));
    bench::compare(work, victims.size(),
                   {churn<Ours<false>, 1>("pool.h", 0, live, victims),
                    churn<Ours<true>, 1>("pool.h, debug on", 0, live, victims)});
    report_overhead<Ours<false>>(work, "overhead, debug off");
    report_overhead<Grown>(work, "overhead, debug off, grown from empty");
    report_overhead<Ours<true>>(work, "overhead, debug on");
}

} // namespace

int main()
{
#ifndef HAVE_BOOST
    bench::skip("boost::pool", "libboost-dev");
#endif
#ifndef HAVE_COLONY
    bench::skip("plf::colony", "libplf-colony-dev");
#endif
    compare_churn<1>(10000, "Pool churn");
    compare_churn<1>(1000000, "Pool churn");
    compare_churn<100>(10000, "Pool churn in waves of 100");
    compare_churn<5000>(10000, "Pool churn in waves of 5,000");
    compare_iteration(10000, "Pool iteration, half full");
    compare_iteration(1000000, "Pool iteration, half full");
    compare_debugging("Pool debug layer");
}
