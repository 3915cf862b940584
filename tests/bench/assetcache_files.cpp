// Mounting and loading 10,000 small files, from a ZIP and from a folder, beside PhysFS. Both sides
// end with each file in a block of its own, and then free them all. The system has the files in its
// cache already. PhysFS does less: it checks no CRC, and keeps no record of what it has loaded.
#include "assetcache.h"
#include "bench.hpp"

#if __has_include(<physfs.h>) && __has_include(<zlib.h>)
#include "deflate.hpp"

#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <physfs.h>
#include <sys/stat.h>
#include <thread>
#include <unistd.h>

namespace {

namespace fs = std::filesystem;
using Paths = std::vector<std::string>;

// ---- The files ----

// 200 to 2,000 bytes of settings.
Bytes make_text(bench::Random &random)
{
    static const char *const keys[] = {"position", "rotation", "scale", "diffuse", "specular",
                                       "friction", "health",   "speed", "radius",  "volume"};
    std::string text;
    for (size_t size = 200 + random.below(1800); text.size() < size;)
        text += keys[random.below(10)] + (" = " + std::to_string(random.below(1000))) + "." +
                std::to_string(random.below(100)) + "\n";
    return Bytes(text.begin(), text.end());
}

struct Field {
    uint64_t value;
    int size;
};

void put(std::string &out, std::initializer_list<Field> fields)
{
    for (Field field : fields)
        for (int i = 0; i < field.size; i++) out += char(field.value >> (8 * i));
}

class ZipFile {
    std::string body, directory;
    size_t count = 0;

public:
    void add(const std::string &path, const Bytes &plain, bool deflate)
    {
        Bytes packed = deflate ? deflated(plain) : plain;
        std::string shared;
        put(shared, {{20, 4}, {deflate ? 8u : 0u, 2}, {0x00210000, 4}});
        put(shared, {{crc32(0, plain.data(), uInt(plain.size())), 4}, {packed.size(), 4}});
        put(shared, {{plain.size(), 4}, {path.size(), 4}});
        directory += std::string("PK\1\2\24\0", 6) + shared;
        put(directory, {{0, 6}, {0, 4}, {body.size(), 4}});
        directory += path;
        body += "PK\3\4" + shared + path + std::string(packed.begin(), packed.end());
        count++;
    }

    void save(const fs::path &path) const
    {
        std::string end;
        if (count >= 0xFFFF) {
            put(end, {{0x06064B50, 4}, {44, 8}, {0x002D002D, 4}, {0, 8}, {count, 8}, {count, 8}});
            put(end, {{directory.size(), 8}, {body.size(), 8}});
            put(end, {{0x07064B50, 8}, {body.size() + directory.size(), 8}, {1, 4}});
        }
        size_t few = std::min<size_t>(count, 0xFFFF);
        put(end, {{0x06054B50, 8}, {few, 2}, {few, 2}, {directory.size(), 4}, {body.size(), 6}});
        std::ofstream(path, std::ios::binary) << body << directory << end;
    }
};

// Makes loose/, deflated.zip and stored.zip, and gives their paths in a random order.
Paths make_files(const fs::path &top, size_t count)
{
    bench::Random random;
    Paths paths;
    ZipFile deflated_zip, stored_zip;
    for (size_t i = 0; i < count; i++) {
        std::string folder = "world/zone" + std::to_string(i / 100);
        paths.push_back(folder + "/object" + std::to_string(i) + ".txt");
        Bytes text = make_text(random);
        if (i % 100 == 0) fs::create_directories(top / "loose" / folder);
        std::ofstream(top / "loose" / paths[i], std::ios::binary)
            << std::string(text.begin(), text.end());
        deflated_zip.add(paths[i], text, true);
        stored_zip.add(paths[i], text, false);
    }
    deflated_zip.save(top / "deflated.zip");
    stored_zip.save(top / "stored.zip");
    for (size_t i = count; i > 1; i--) std::swap(paths[i - 1], paths[random.below(i)]);
    return paths;
}

// ---- The contenders ----

uint64_t checksum(const void *block)
{
    uint64_t first;
    std::memcpy(&first, static_cast<const char *>(block) + 100, sizeof first);
    return first;
}

class Cache {
    AssetCache *cache;
    AssetType type;

public:
    explicit Cache(int workers)
    {
        AssetCacheDesc desc = {};
        desc.workers = workers;
        cache = assetcache_create(&desc);
        if (!cache) bench::fail("assetcache_create");
        AssetTypeDesc blob = {};
        blob.load = [](AssetLoad *load) {
            load->data = std::malloc(load->size);
            load->cost = load->size;
            return load->data && std::memcpy(load->data, load->bytes, load->size);
        };
        blob.unload = [](void *data, void *) { std::free(data); };
        type = assetcache_register(cache, &blob);
    }
    Cache(const Cache &) = delete;
    ~Cache() { assetcache_destroy(cache); }

    void mount(const fs::path &path)
    {
        if (!assetcache_mount(cache, path.c_str())) bench::fail("assetcache_mount");
    }
    void unmount(const fs::path &path) { assetcache_unmount(cache, path.c_str()); }

    uint64_t load(const Paths &paths)
    {
        std::vector<AssetRef> refs;
        refs.reserve(paths.size());
        for (const std::string &path : paths)
            refs.push_back(assetcache_acquire(cache, type, path.c_str()));
        uint64_t sum = 0;
        for (AssetRef ref : refs) {
            if (assetcache_wait(cache, ref.id) != ASSET_READY)
                bench::fail(assetcache_error(cache, ref.id));
            sum += checksum(assetcache_get(cache, ref.id));
        }
        for (AssetRef ref : refs) assetcache_release(cache, ref);
        assetcache_purge(cache);
        if (assetcache_count(cache) != 0) bench::fail("the next round would load nothing");
        return sum;
    }
};

void physfs_mount(const fs::path &path)
{
    if (!PHYSFS_mount(path.c_str(), nullptr, 0)) bench::fail("PHYSFS_mount");
}

void *physfs_read(const std::string &path)
{
    PHYSFS_File *file = PHYSFS_openRead(path.c_str());
    if (!file) bench::fail("PHYSFS_openRead");
    PHYSFS_sint64 size = PHYSFS_fileLength(file);
    void *block = std::malloc(size_t(size));
    if (!block || PHYSFS_readBytes(file, block, PHYSFS_uint64(size)) != size)
        bench::fail("PHYSFS_readBytes");
    PHYSFS_close(file);
    return block;
}

// The least that any library must do for a loose file.
void *bare_read(const std::string &path)
{
    int file = open(path.c_str(), O_RDONLY);
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0) bench::fail("open");
    void *block = std::malloc(size_t(status.st_size));
    if (!block || read(file, block, size_t(status.st_size)) != status.st_size) bench::fail("read");
    close(file);
    return block;
}

// On this thread alone, or shared between it and others.
uint64_t load_with(void *read_one(const std::string &), const Paths &paths, size_t threads)
{
    std::vector<void *> blocks(paths.size());
    auto share = [&](size_t n) {
        for (size_t i = paths.size() * n / threads; i < paths.size() * (n + 1) / threads; i++)
            blocks[i] = read_one(paths[i]);
    };
    std::vector<std::thread> others;
    for (size_t n = 1; n < threads; n++) others.emplace_back(share, n);
    share(0);
    for (std::thread &other : others) other.join();
    uint64_t sum = 0;
    for (void *block : blocks) sum += checksum(block);
    for (void *block : blocks) std::free(block);
    return sum;
}

// ---- The races ----

void race_loading(const std::string &from, const fs::path &source, const Paths &paths,
                  double target)
{
    Paths full_paths;
    for (const std::string &path : paths) full_paths.push_back(source / path);
    int several = std::clamp(int(std::thread::hardware_concurrency()), 2, 4);
    for (int workers : {0, several}) {
        std::string work = "Loading small files from " + from + ", " +
                           (workers ? std::to_string(workers) : "no") + " workers";
        if (!bench::wanted(work)) continue;
        Cache cache(workers ? workers : -1);
        cache.mount(source);
        physfs_mount(source);
        std::vector<bench::Contender> contenders = {
            {"assetcache.h", [&] { return cache.load(paths); }},
            {"PhysFS", [&] { return load_with(physfs_read, paths, 1); }, target}};
        if (workers)
            contenders.push_back({"PhysFS on as many threads",
                                  [&] { return load_with(physfs_read, paths, size_t(workers)); }});
        else if (fs::is_directory(source))
            contenders.push_back({"open, fstat, read and close alone",
                                  [&] { return load_with(bare_read, full_paths, 1); }});
        bench::compare(work, paths.size(), contenders);
        PHYSFS_unmount(source.c_str());
    }
}

// Each side also reads one file, so that neither can put off the work of mounting.
void race_mounting(const fs::path &zip, const Paths &paths)
{
    Cache cache(-1);
    Paths one = {paths[0]};
    auto ours = [&] {
        cache.mount(zip);
        uint64_t sum = cache.load(one);
        cache.unmount(zip);
        return sum;
    };
    auto physfs = [&] {
        physfs_mount(zip);
        uint64_t sum = load_with(physfs_read, one, 1);
        PHYSFS_unmount(zip.c_str());
        return sum;
    };
    bench::compare("Mounting a ZIP, for each entry", paths.size(),
                   {{"assetcache.h", ours}, {"PhysFS", physfs, 10}});
}

} // namespace

int main(int, char **argv)
{
    static const fs::path top = fs::temp_directory_path() / ("bench" + std::to_string(getpid()));
    std::atexit([] { fs::remove_all(top); });
    Paths paths = make_files(top, bench::scaled(10000));
    if (!PHYSFS_init(argv[0])) bench::fail("PHYSFS_init");
    PHYSFS_permitSymbolicLinks(1); // or it would test each folder of each path for being one

    race_loading("a deflated ZIP", top / "deflated.zip", paths, 2);
    race_loading("a stored ZIP", top / "stored.zip", paths, 2);
    race_loading("a folder", top / "loose", paths, 1.5);
    race_mounting(top / "deflated.zip", paths);
    PHYSFS_deinit();
}
#else
int main()
{
    bench::skip("loading and mounting", "libphysfs-dev and zlib1g-dev");
}
#endif
