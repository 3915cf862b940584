// Loading a real game's files, Neverball's, beside the bare loop. Each side looks at every cache line
// of every file, and keeps none of it. The system has the files in its cache already. $GAME names
// another game's folder.
#include "assetcache_rig.hpp"

#if __has_include(<stb/stb_image.h>) && defined(HAVE_DEFLATE)
#include <stb/stb_image.h>

namespace {

// `count` files from all over the game, none larger than `most`. If it has fewer, it is taken more
// than once.
void copy_game(const fs::path &game, size_t count, uintmax_t most, Files &files)
{
    std::vector<fs::path> all;
    for (const fs::directory_entry &entry : fs::recursive_directory_iterator(game))
        if (entry.is_regular_file() && entry.file_size() <= most) all.push_back(entry.path());
    if (all.empty()) bench::fail("the game has no small files");
    std::sort(all.begin(), all.end());
    for (size_t i = 0, span = std::max(count, all.size()); i < count; i++) {
        size_t index = i * span / count;
        const fs::path &path = all[index % all.size()];
        Bytes bytes(fs::file_size(path));
        std::ifstream(path, std::ios::binary)
            .read(reinterpret_cast<char *>(bytes.data()), std::streamsize(bytes.size()));
        files.add(std::to_string(index / all.size()) / path.lexically_relative(game), bytes);
    }
    files.close_zips();
}

uintptr_t look_over(const void *bytes, size_t size)
{
    uintptr_t sum = size;
    for (size_t i = 0; i < size; i += 64) sum += static_cast<const unsigned char *>(bytes)[i];
    return sum;
}

AssetTypeDesc sums()
{
    AssetTypeDesc type = {};
    type.load = [](AssetLoad *load) {
        load->data = reinterpret_cast<void *>(look_over(load->bytes, load->size));
        return true;
    };
    return type;
}

std::function<uint64_t()> loading(Cache &cache, const Paths &paths)
{
    return [&] {
        for (const std::string &path : paths) cache.hold(path);
        uint64_t sum = cache.wait();
        cache.empty();
        return sum;
    };
}

void race_the_bare_loop(const std::string &what, Files &files, Files::Form form, int workers,
                        double target)
{
    std::string work =
        "Loading " + what + " from " + Files::title(form) + ", " + workers_text(workers);
    if (!bench::wanted(work)) return;
    Cache cache(with_workers(workers), sums());
    cache.mount(files.source(form));
    auto bare = [&] {
        uint64_t sum = 0;
        for (const std::string &path : files.paths) {
            Files::Block block = files.read(form, path);
            sum += look_over(block.data, block.size);
            std::free(block.data);
        }
        return sum;
    };
    bench::compare(work, files.paths.size(),
                   {{"assetcache.h", loading(cache, files.paths)}, {"bare loop", bare, target}});
}

void race_small_files(const fs::path &game)
{
    Files files;
    copy_game(game, bench::scaled(2000), 16384, files);
    for (Files::Form form : {Files::FOLDER, Files::STORED}) {
        race_the_bare_loop("a game's small files", files, form, 0, 0.8);
        race_the_bare_loop("a game's small files", files, form, 2, 1.2);
    }
    fs::remove_all(files.source(Files::FOLDER));
}

void race_decoding(const Files &files)
{
    Paths images;
    for (const std::string &path : files.paths)
        if (fs::path(path).extension() == ".png") images.push_back(path);
    if (images.empty()) return;
    AssetTypeDesc type = {};
    type.load = [](AssetLoad *load) {
        int width, height, channels;
        stbi_uc *pixels = stbi_load_from_memory(static_cast<const stbi_uc *>(load->bytes),
                                                int(load->size), &width, &height, &channels, 4);
        if (!pixels) return assetload_fail(load, "%s", stbi_failure_reason());
        load->data =
            reinterpret_cast<void *>(look_over(pixels, size_t(width) * size_t(height) * 4));
        stbi_image_free(pixels);
        return true;
    };
    Cache two(with_workers(2), type), none(with_workers(0), type);
    two.mount(files.source(Files::FOLDER));
    none.mount(files.source(Files::FOLDER));
    bench::compare("Decoding a game's PNGs with stb_image", images.size(),
                   {{"assetcache.h, 2 workers", loading(two, images)},
                    {"assetcache.h, no workers", loading(none, images), 1.8}});
}

// As a game would: each finish needs the file's bytes, and a frame gives the cache 2 ms.
void measure_frames(const Files &files)
{
    const std::string work = "Loading a game behind frames, with finish_time 2 ms";
    if (!bench::wanted(work)) return;
    AssetCacheDesc desc = with_workers(2);
    desc.finish_time = 0.002;
    AssetTypeDesc type = {};
    type.finish = sums().load;
    Cache cache(desc, type, true);
    cache.mount(files.source(Files::DEFLATED));
    for (const std::string &path : files.paths) cache.hold(path);
    double worst = 0;
    while (assetcache_progress(cache.cache).fraction < 1) {
        std::this_thread::sleep_for(std::chrono::milliseconds(16));
        double start = bench::seconds();
        assetcache_update(cache.cache, 1.0 / 60);
        worst = std::max(worst, bench::seconds() - start);
    }
    bench::keep(cache.wait());
    bench::figure(work, "longest update", worst * 1e3, "ms");
    bench::figure(work, "peak memory", double(cache.peak) / (1 << 20), "MiB");
}

} // namespace

int main()
{
    const char *game = std::getenv("GAME");
    if (!game) game = "/usr/share/games/neverball";
    if (!fs::is_directory(game) || fs::is_empty(game)) {
        bench::skip("loading a game", "neverball-data");
        return 0;
    }
    race_small_files(game);
    Files files;
    copy_game(game, bench::scaled(900), UINTMAX_MAX, files);
    for (Files::Form form : {Files::FOLDER, Files::STORED, Files::DEFLATED}) {
        race_the_bare_loop("a game", files, form, 0, 0.85);
        race_the_bare_loop("a game", files, form, 2, form == Files::DEFLATED ? 1.7 : 1.3);
    }
    race_decoding(files);
    measure_frames(files);
}
#else
int main()
{
    bench::skip("loading a game", "libstb-dev, libdeflate-dev and zlib1g-dev");
}
#endif
