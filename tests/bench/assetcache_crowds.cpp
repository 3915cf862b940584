// The cache under a large game's load: big graphs, many refs and mounts, many watched files, and
// files that come late. Each is run once, and gives its time, its longest update or its peak memory.
#include "assetcache_rig.hpp"

#include <cmath>
#include <deque>
#include <sys/resource.h>

namespace {

using Loader = std::function<void(AssetLoad *load, size_t number)>;
constexpr double MIB = 1 << 20;

// Assets are named by their numbers.
AssetTypeDesc type_of(const Loader &loader)
{
    AssetTypeDesc type = {};
    type.user = const_cast<Loader *>(&loader);
    type.load = [](AssetLoad *load) {
        (*static_cast<const Loader *>(load->user))(load, std::strtoul(load->path, nullptr, 10));
        return true;
    };
    type.finish = [](AssetLoad *) { return true; };
    return type;
}

void do_nothing(AssetLoad *, size_t) {}

void depend(AssetLoad *load, size_t number)
{
    assetload_depend(load, load->type, std::to_string(number).c_str());
}

void hold_many(Cache &cache, size_t count)
{
    for (size_t i = 0; i < count; i++) cache.hold(std::to_string(i));
}

template <class Work>
double milliseconds(Work work)
{
    double start = bench::seconds();
    work();
    return (bench::seconds() - start) * 1e3;
}

void sleep_for(double seconds)
{
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

// The time of each update, longest first, until all has loaded.
std::vector<double> run_frames(Cache &cache, double pause = 0.001)
{
    std::vector<double> times;
    do {
        times.push_back(milliseconds([&] { assetcache_update(cache.cache, 1.0 / 60); }));
        sleep_for(pause);
    } while (times.size() < 2 || assetcache_progress(cache.cache).fraction < 1);
    std::sort(times.rbegin(), times.rend());
    return times;
}

AssetCacheDesc with_2_ms(int workers)
{
    AssetCacheDesc desc = with_workers(workers);
    desc.finish_time = 0.002;
    return desc;
}

// ---- Memory ----

void prefetch_past_the_budget(size_t count)
{
    std::string work = std::to_string(count) + " prefetches of 1 MiB, with a budget of 64";
    if (!bench::wanted(work)) return;
    Loader loader = [](AssetLoad *load, size_t) {
        load->data = std::malloc(load->cost = load->size);
        if (load->data) std::memcpy(load->data, load->bytes, load->size);
    };
    AssetTypeDesc type = type_of(loader);
    type.finish = [](AssetLoad *) { return sleep_for(0.0005), true; };
    type.unload = [](void *data, void *) { std::free(data); };
    AssetCacheDesc desc = with_2_ms(2);
    desc.memory_budget = 64 << 20;
    Cache cache(desc, type);
    save(work_folder() / "large/file", std::string(1 << 20, 'x'));
    cache.mount(work_folder() / "large");
    rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    for (size_t i = 0; i < count; i++) assetcache_prefetch(cache.cache, cache.type, "file", i);
    run_frames(cache);
    getrusage(RUSAGE_SELF, &after);
    bench::figure(work, "peak resident", double(after.ru_maxrss - before.ru_maxrss) / 1024, "MiB");
}

void wait_with_scratch(size_t count)
{
    std::string work = std::to_string(count) + " waiting loads with 16 bytes of scratch";
    if (!bench::wanted(work)) return;
    Loader loader = [](AssetLoad *load, size_t) { assetload_scratch(load, 16, 0); };
    AssetTypeDesc type = type_of(loader);
    type.finish = assetload_again;
    Cache cache(with_workers(0), type, true);
    cache.mount_everything();
    hold_many(cache, count);
    assetcache_update(cache.cache, 0);
    bench::figure(work, "peak memory", double(cache.peak) / MIB, "MiB");
}

// ---- Graphs ----

void load_graph(const std::string &work, const Loader &loader)
{
    if (!bench::wanted(work)) return;
    Cache cache(with_workers(0), type_of(loader));
    cache.mount_everything();
    bench::figure(work, "load", milliseconds([&] { cache.hold("0"), cache.wait(); }), "ms");
    bench::figure(work, "unload", milliseconds([&] { cache.empty(); }), "ms");
}

void load_graphs(size_t count)
{
    size_t width = size_t(std::sqrt(double(count)));
    load_graph("A grid of " + std::to_string(count) + " cells that need their neighbours",
               [=](AssetLoad *load, size_t number) {
                   if (number % width > 0) depend(load, number - 1);
                   if (number % width < width - 1) depend(load, number + 1);
                   if (number >= width) depend(load, number - width);
                   if (number + width < count) depend(load, number + width);
               });
    load_graph("A two-way chain of " + std::to_string(count / 2),
               [=](AssetLoad *load, size_t number) {
                   if (number > 0) depend(load, number - 1);
                   if (number + 1 < count / 2) depend(load, number + 1);
               });
}

void report_updates(const std::string &work, const std::vector<double> &times)
{
    bench::figure(work, "longest update", times[0], "ms");
    bench::figure(work, "next longest", times[1], "ms");
}

void load_many_dependencies(size_t count)
{
    std::string work = "An asset with " + std::to_string(count) + " dependencies, finish_time 2 ms";
    if (!bench::wanted(work)) return;
    Loader loader = [=](AssetLoad *load, size_t number) {
        for (size_t i = 1; i <= count && number == 0; i++) depend(load, i);
    };
    Cache cache(with_2_ms(1), type_of(loader));
    cache.mount_everything();
    cache.hold("0");
    report_updates(work, run_frames(cache));
}

void reload_many_dependents(size_t count)
{
    std::string work = "A reload with " + std::to_string(count) + " dependents, finish_time 2 ms";
    if (!bench::wanted(work)) return;
    Loader loader = [](AssetLoad *load, size_t number) {
        if (number > 0) depend(load, 0);
    };
    Cache cache(with_2_ms(1), type_of(loader));
    cache.mount_everything();
    hold_many(cache, count + 1);
    cache.wait();
    assetcache_reload(cache.cache, cache.hold("0").id);
    report_updates(work, run_frames(cache));
}

void load_a_chain()
{
    const std::string work = "A chain of 100 dependencies at 60 frames a second";
    if (!bench::wanted(work)) return;
    Loader loader = [](AssetLoad *load, size_t number) {
        if (number < 99) depend(load, number + 1);
    };
    Cache cache(with_workers(2), type_of(loader));
    cache.mount_everything();
    cache.hold("0");
    bench::figure(work, "2 workers", double(run_frames(cache, 1.0 / 60).size()), "updates");
}

// ---- Refs and mounts ----

void change_many_refs(size_t count)
{
    std::string work = std::to_string(count) + " refs at rising priorities to a loading asset";
    if (!bench::wanted(work)) return;
    Loader loader = do_nothing;
    Cache cache(with_workers(0), type_of(loader));
    std::vector<AssetRef> refs(count);
    for (size_t i = 0; i < count; i++) refs[i] = cache.hold("0", int(i + 1));
    auto change = [&] {
        for (size_t i = 0; i < count; i++) assetcache_set_priority(cache.cache, refs[i], int(i));
    };
    bench::figure(work, "change each", milliseconds(change), "ms");
    bench::figure(work, "release each", milliseconds([&] { cache.release(); }), "ms");
}

void mount_over_many(size_t count)
{
    std::string work = "Mounting over " + std::to_string(count) + " loaded assets";
    if (!bench::wanted(work)) return;
    Loader loader = do_nothing;
    Cache cache(with_workers(0), type_of(loader));
    cache.mount_everything();
    hold_many(cache, count);
    cache.wait();
    fs::create_directory(work_folder() / "empty");
    auto mount_folder = [&] {
        cache.mount(work_folder() / "empty");
        if (assetcache_wait_mounts(cache.cache) != ASSET_READY) bench::fail("the folder");
    };
    bench::figure(work, "an empty folder", milliseconds(mount_folder), "ms");
#ifdef HAVE_DEFLATE
    Paths zips;
    std::vector<AssetMountDesc> descs(std::max<size_t>(1, count / 100));
    zips.reserve(descs.size());
    for (AssetMountDesc &desc : descs) {
        ZipFile zip;
        zips.push_back(work_folder() / "mods" / (std::to_string(zips.size()) + ".zip"));
        zip.add("mod" + std::to_string(zips.size()), Bytes(100), false);
        save(zips.back(), zip.bytes());
        desc.path = zips.back().c_str();
    }
    auto mount_zips = [&] {
        assetcache_change_mounts(cache.cache, descs.data(), descs.size());
        if (assetcache_wait_mounts(cache.cache) != ASSET_READY) bench::fail("the ZIPs");
    };
    bench::figure(work, std::to_string(descs.size()) + " ZIPs", milliseconds(mount_zips), "ms");
#else
    bench::skip("mounting ZIPs", "libdeflate-dev and zlib1g-dev");
#endif
}

// ---- Watching ----

void watch_many(size_t count)
{
    std::string work = "Watching " + std::to_string(count) + " files";
    if (!bench::wanted(work)) return;
    fs::path top = work_folder() / "watched";
    auto path_of = [](size_t i) { return std::to_string(i / 250) + "/" + std::to_string(i); };
    for (size_t i = 0; i < count; i++) save(top / path_of(i), "");
    AssetCacheDesc desc = with_workers(2);
    desc.hot_reload = true;
    Loader loader = do_nothing;
    Cache cache(desc, type_of(loader));
    cache.mount(top);
    for (size_t i = 0; i < count; i++) cache.hold(path_of(i));
    cache.wait();

    auto frame = [&] { assetcache_update(cache.cache, 1.0 / 60), sleep_for(1.0 / 60); };
    double slowest = 0;
    bench::Random random;
    for (size_t edit = 0; edit < std::min<size_t>(5, bench::scaled(5)); edit++) {
        std::string path = path_of(random.below(count));
        AssetId id = assetcache_find(cache.cache, cache.type, path.c_str(), 0);
        uint32_t version = assetcache_version(cache.cache, id);
        save(top / path, std::string(edit + 1, 'x'));
        slowest = std::max(slowest, milliseconds([&] {
                               while (assetcache_version(cache.cache, id) == version) frame();
                           }));
    }
    std::clock_t start = std::clock();
    double idle = milliseconds([&] {
        for (size_t i = 0; i < std::min<size_t>(180, bench::scaled(180)); i++) frame();
    });
    double busy = double(std::clock() - start) * 1e3 / CLOCKS_PER_SEC;
    bench::figure(work, "an edit shows after, at worst", slowest, "ms");
    bench::figure(work, "idle", 100 * busy / idle, "% of a core");
}

// Either each asset's own file is saved, or one that they all read is written in pieces.
void save_under_many(size_t count, bool include)
{
    std::string work = (include ? "Saving an include that has " + std::to_string(count) + " readers"
                                : "Saving " + std::to_string(count) + " watched files") +
                       ", finish_time 2 ms";
    if (!bench::wanted(work)) return;
    fs::path top = work_folder() / (include ? "readers" : "saved");
    for (size_t i = 0; i <= count; i++) save(top / std::to_string(i), "old");
    AssetCacheDesc desc = with_2_ms(2);
    desc.hot_reload = true;
    Loader loader = [=](AssetLoad *load, size_t) {
        if (include) assetload_read(load, std::to_string(count).c_str(), nullptr);
    };
    Cache cache(desc, type_of(loader));
    cache.mount(top);
    hold_many(cache, count);
    cache.wait();
    for (size_t i = 0; i < count && !include; i++) save(top / std::to_string(i), "newer");
    std::vector<double> times;
    for (size_t frame = 0; frame < std::clamp<size_t>(bench::scaled(600), 2, 600); frame++) {
        if (include && frame < 40 && frame % 10 == 0)
            save(top / std::to_string(count), std::string(frame + 4, 'x'));
        times.push_back(milliseconds([&] { assetcache_update(cache.cache, 1.0 / 60); }));
        sleep_for(0.004);
    }
    std::sort(times.rbegin(), times.rend());
    report_updates(work, times);
}

void watch_a_fresh_file(size_t size)
{
    std::string work =
        "Watching a fresh file of " + std::to_string(size >> 20) + " MiB, no workers";
    if (!bench::wanted(work)) return;
    save(work_folder() / "fresh/0", std::string(size, 'x'));
    AssetCacheDesc desc = with_workers(0);
    desc.hot_reload = true;
    Loader loader = do_nothing;
    Cache cache(desc, type_of(loader));
    cache.mount(work_folder() / "fresh");
    cache.hold("0"), cache.wait();
    double worst = 0;
    for (int i = 0; i < 120; i++)
        worst = std::max(worst, milliseconds([&] { assetcache_update(cache.cache, 1.0 / 60); }));
    bench::figure(work, "longest update", worst, "ms");
}

// ---- Late files ----

// The game's loop delivers each file in the first frame that is 50 ms after its fetch.
void fetch_late_files(size_t count)
{
    std::string work = std::to_string(count) + " late files at 50 ms each";
    if (!bench::wanted(work)) return;
    using Due = std::deque<std::pair<double, uint64_t>>;
    Due due;
    AssetMountDesc source = {};
    source.path = "network";
    source.user = &due;
    source.fetch = [](void *user, const AssetFetch *fetch) {
        static_cast<Due *>(user)->emplace_back(bench::seconds() + 0.05, fetch->ticket);
    };
    Loader loader = do_nothing;
    Cache cache(with_workers(0), type_of(loader));
    assetcache_change_mounts(cache.cache, &source, 1);
    std::string bytes(10000, 'x');
    auto load_all = [&] {
        hold_many(cache, count);
        for (; assetcache_progress(cache.cache).fraction < 1; sleep_for(1.0 / 60)) {
            for (; !due.empty() && due.front().first <= bench::seconds(); due.pop_front())
                assetcache_deliver(cache.cache, due.front().second, bytes.data(), bytes.size(),
                                   nullptr);
            assetcache_update(cache.cache, 1.0 / 60);
        }
        cache.wait();
    };
    bench::figure(work, "60 frames a second, no threads", milliseconds(load_all), "ms");
}

} // namespace

int main()
{
    prefetch_past_the_budget(bench::scaled(600)); // first, since it reads the process's peak
    wait_with_scratch(bench::scaled(20000));
    load_graphs(bench::scaled(20000));
    load_many_dependencies(bench::scaled(100000));
    reload_many_dependents(bench::scaled(100000));
    load_a_chain();
    change_many_refs(bench::scaled(20000));
    mount_over_many(bench::scaled(100000));
    watch_many(bench::scaled(100000));
    save_under_many(bench::scaled(8000), false);
    save_under_many(bench::scaled(8000), true);
    watch_a_fresh_file(bench::scaled(64) << 20);
    fetch_late_files(bench::scaled(100));
}
