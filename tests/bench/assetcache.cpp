// A hit on a loaded asset beside a hash map of shared_ptr, the cost of an idle update, and what the
// cache itself spends on each asset. The maps do less: they know one spelling of a path, give no
// ref of its own to each holder, and never learn that the last one has gone.
#include "assetcache_rig.hpp"

#include <memory>
#include <string_view>

#if __has_include(<absl/container/flat_hash_map.h>)
#include <absl/container/flat_hash_map.h>
#define HAVE_ABSL
#endif

namespace {

using Shared = std::shared_ptr<uint64_t>;

Paths make_paths(size_t count)
{
    static const char *const kinds[] = {"textures/props/", "models/", "sounds/ambient/", "ui/"};
    Paths paths;
    for (size_t i = 0; i < count; i++)
        paths.push_back(kinds[i % 4] + ("zone" + std::to_string(i / 100)) + "/object" +
                        std::to_string(i) + ".bin");
    return paths;
}

AssetTypeDesc numbered(std::vector<uint64_t> *numbers)
{
    AssetTypeDesc type = {};
    type.user = numbers;
    type.load = [](AssetLoad *load) {
        auto &all = *static_cast<std::vector<uint64_t> *>(load->user);
        load->data = &all.emplace_back(all.size());
        return true;
    };
    return type;
}

struct Numbers {
    std::vector<uint64_t> numbers;
};

// Every path is an empty file, and its asset is the number of the load. One ref to each is held.
struct Loaded : Numbers, Cache {
    explicit Loaded(const Paths &paths) : Cache(with_workers(0), numbered(&numbers), true)
    {
        mount_everything();
        numbers.reserve(paths.size());
        for (const std::string &path : paths)
            if (assetcache_wait(cache, hold(path).id) != ASSET_READY) bench::fail("no asset");
    }
};

// The paths to ask for, end to end, so that fetching them costs no contender anything.
class Requests {
    std::string text;
    std::vector<size_t> starts;

public:
    Requests(const Paths &paths, size_t count)
    {
        bench::Random random;
        while (starts.size() < count) {
            starts.push_back(text.size());
            text.append(paths[random.below(paths.size())]).push_back('\0');
        }
    }

    template <class Use>
    std::function<uint64_t()> round(Use use) const
    {
        return [this, use] {
            uint64_t sum = 0;
            for (size_t start : starts) sum += use(text.data() + start);
            return sum;
        };
    }
};

// Both maps are searched by string_view, so that neither makes a string. shared_ptr counts
// atomically, as it does in any program that has started a thread.
template <class Map>
auto hit_in(Map &map, const Paths &paths)
{
    for (size_t i = 0; i < paths.size(); i++) map[paths[i]] = std::make_shared<uint64_t>(i);
    return [&map](const char *path) {
        Shared ref = map.find(path)->second;
        bench::keep(ref);
        return *ref;
    };
}

void race_hits(size_t count)
{
    std::string work = "Acquire and release by path, " + std::to_string(count) + " assets";
    if (!bench::wanted(work)) return;
    const size_t calls = 200000;
    Paths paths = make_paths(count);
    Requests requests(paths, calls);
    Loaded ours(paths);
    auto hit = [&](const char *path) {
        AssetRef ref = assetcache_acquire(ours.cache, ours.type, path);
        uint64_t number = *static_cast<uint64_t *>(assetcache_get(ours.cache, ref.id));
        assetcache_release(ours.cache, ref);
        return number;
    };
    std::vector<bench::Contender> contenders = {{"assetcache.h", requests.round(hit)}};
#ifdef HAVE_ABSL
    absl::flat_hash_map<std::string, Shared> flat;
    contenders.push_back(
        {"absl::flat_hash_map, shared_ptr", requests.round(hit_in(flat, paths)), 1});
#endif
    std::unordered_map<std::string_view, Shared> nodes;
    contenders.push_back({"unordered_map, shared_ptr", requests.round(hit_in(nodes, paths))});
    bench::compare(work, calls, contenders);
}

void race_idle_updates(size_t count)
{
    const std::string work = "An update with nothing to do";
    if (!bench::wanted(work)) return;
    const size_t calls = 100000;
    Paths paths = make_paths(count);
    Loaded many(paths), few(make_paths(100));
    auto updates = [](Cache &ours) {
        return [&ours] {
            for (size_t i = 0; i < calls; i++) assetcache_update(ours.cache, 1.0 / 60);
            return assetcache_stats(ours.cache).unloading;
        };
    };
    bench::compare(work, calls,
                   {{"assetcache.h, " + std::to_string(count) + " assets", updates(many)},
                    {"assetcache.h, 100 assets", updates(few), 1}});

    size_t text = 0;
    for (const std::string &path : paths) text += path.size() + 1;
    bench::figure("Overhead",
                  "a loaded asset and one ref, with a path of " + std::to_string(text / count) +
                      " bytes",
                  double(many.bytes) / double(count), "bytes");
}

// From acquire to unload, with nothing to read and a loader that does nothing.
void measure_bookkeeping(size_t count)
{
    const std::string work = "Bookkeeping for a load";
    if (!bench::wanted(work)) return;
    Paths paths = make_paths(count);
    AssetTypeDesc type = {};
    type.load = [](AssetLoad *) { return true; };
    auto load_all = [&](Cache &cache) {
        for (const std::string &path : paths) cache.hold(path);
        cache.wait();
        cache.empty();
    };
    for (int workers : {0, 2}) {
        Cache cache(with_workers(workers), type);
        cache.mount_everything();
        std::vector<double> times;
        for (int round = 0; round <= int(bench::setting("ROUNDS", 11)); round++) {
            double start = bench::seconds();
            load_all(cache);
            times.push_back((bench::seconds() - start) * 1e6 / double(count));
        }
        bench::figure(work, workers_text(workers), bench::quantile(times, 0.5), "microseconds");
    }
    Cache metered(with_workers(0), type, true);
    metered.mount_everything();
    load_all(metered);
    metered.allocations = 0;
    load_all(metered);
    bench::figure(work, "calls of alloc", double(metered.allocations) / double(count), "each");
}

} // namespace

int main()
{
#ifndef HAVE_ABSL
    bench::skip("absl::flat_hash_map", "libabsl-dev");
#endif
    std::thread([] {}).join();
    race_hits(bench::scaled(1000));
    race_hits(bench::scaled(100000));
    race_idle_updates(bench::scaled(1000000));
    measure_bookkeeping(bench::scaled(10000));
}
