// Mounting and loading 10,000 small files, from a ZIP and from a folder, beside PhysFS and the bare
// loop. All end with each file in a block of its own, and then free them all. The system has the
// files in its cache already. PhysFS does less: it checks no CRC, and keeps no record of what it has
// loaded. Then the plain calls of a file system, in a tree of 26,000: one level of a folder, stat,
// and small reads.
#include "assetcache_rig.hpp"

#if __has_include(<physfs.h>) && defined(HAVE_DEFLATE)
#include <physfs.h>

namespace {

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

// ---- The contenders ----

uint64_t checksum(const void *block)
{
    uint64_t first;
    std::memcpy(&first, static_cast<const char *>(block) + 100, sizeof first);
    return first;
}

AssetTypeDesc blobs()
{
    AssetTypeDesc blob = {};
    blob.load = [](AssetLoad *load) {
        load->data = std::malloc(load->size);
        load->cost = load->size;
        return load->data && std::memcpy(load->data, load->bytes, load->size);
    };
    blob.unload = [](void *data, void *) { std::free(data); };
    return blob;
}

uint64_t load_through(Cache &cache, const Paths &paths)
{
    for (const std::string &path : paths) cache.hold(path);
    uint64_t sum = cache.wait(checksum);
    cache.empty();
    return sum;
}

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

// On this thread alone, or shared between it and others.
template <class Read>
uint64_t load_with(Read read_one, const Paths &paths, size_t threads)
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

void race_loading(Files &files, Files::Form form, double target)
{
    const Paths &paths = files.paths;
    auto bare = [&](const std::string &path) { return files.read(form, path).data; };
    int several = std::clamp(int(std::thread::hardware_concurrency()), 2, 4);
    for (int workers : {0, several}) {
        std::string work =
            "Loading small files from " + Files::title(form) + ", " + workers_text(workers);
        if (!bench::wanted(work)) continue;
        Cache cache(with_workers(workers), blobs());
        cache.mount(files.source(form));
        physfs_mount(files.source(form));
        std::vector<bench::Contender> contenders = {
            {"assetcache.h", [&] { return load_through(cache, paths); }},
            {"PhysFS", [&] { return load_with(physfs_read, paths, 1); }, target}};
        if (workers)
            contenders.push_back({"PhysFS on as many threads",
                                  [&] { return load_with(physfs_read, paths, size_t(workers)); }});
        else contenders.push_back({"bare loop", [&] { return load_with(bare, paths, 1); }});
        bench::compare(work, paths.size(), contenders);
        PHYSFS_unmount(files.source(form).c_str());
    }
}

// Each side also reads one file, so that neither can put off the work of mounting.
void race_mounting(const fs::path &zip, const Paths &paths)
{
    Cache cache(with_workers(0), blobs());
    Paths one = {paths[0]};
    auto ours = [&] {
        cache.mount(zip);
        uint64_t sum = load_through(cache, one);
        assetcache_unmount(cache.cache, zip.c_str());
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

// As a menu does: the names at the top of a large tree, and in one folder, with their kinds.
void race_listing(Cache &cache, const std::string &from)
{
    const char *const folders[] = {"world", "world/zone0"};
    enum { TIMES = 20 };
    auto ours = [&] {
        uint64_t sum = 0;
        auto add = [](void *user, const char *name, bool) {
            *static_cast<uint64_t *>(user) += std::strlen(name);
        };
        for (int i = 0; i < TIMES; i++)
            if (!assetcache_list_folder(cache.cache, folders[i % 2], add, &sum))
                bench::fail("assetcache_list_folder");
        return sum;
    };
    auto physfs = [&] { // sorted and each once, as ours are, but without their kinds
        uint64_t sum = 0;
        for (int i = 0; i < TIMES; i++) {
            char **names = PHYSFS_enumerateFiles(folders[i % 2]);
            for (char **name = names; name && *name; name++) sum += std::strlen(*name);
            PHYSFS_freeList(names);
        }
        return sum;
    };
    bench::compare("Plain calls: one level" + from, TIMES,
                   {{"assetcache.h", ours}, {"PhysFS", physfs, 1}});
}

void race_stat(Cache &cache, const std::string &work, const Paths &paths, double target)
{
    auto ours = [&] {
        uint64_t sum = 0;
        for (const std::string &path : paths)
            sum += assetcache_stat(cache.cache, path.c_str()).size;
        return sum;
    };
    auto physfs = [&] {
        uint64_t sum = 0;
        PHYSFS_Stat status;
        for (const std::string &path : paths)
            if (PHYSFS_stat(path.c_str(), &status)) sum += uint64_t(status.filesize);
        return sum;
    };
    bench::compare(work, paths.size(), {{"assetcache.h", ours}, {"PhysFS", physfs, target}});
}

// Each side opens the file, reads it to its end, and closes it. PhysFS has a buffer as large as ours.
// A parser's read of a byte or a field has a constant size; a callback's has not.
template <class Size>
void race_small_reads(Cache &cache, Files &files, Files::Form form, Size size, size_t total)
{
    auto sum_of = [](auto read) {
        uint64_t sum = 0;
        for (unsigned char piece[64]; read(piece);) sum += piece[0];
        return sum;
    };
    auto ours = [&] {
        AssetFile *file = assetcache_open(cache.cache, "long.txt");
        uint64_t at = 0, sum = sum_of([&](void *out) {
                             return assetfile_read(file, (at += size) - size, out, size) == size;
                         });
        assetfile_close(file);
        return sum;
    };
    auto physfs = [&] {
        PHYSFS_File *file = PHYSFS_openRead("long.txt");
        if (!file || !PHYSFS_setBuffer(file, 16384)) bench::fail("PHYSFS_setBuffer");
        uint64_t sum = sum_of(
            [&](void *out) { return PHYSFS_readBytes(file, out, size) == PHYSFS_sint64(size); });
        PHYSFS_close(file);
        return sum;
    };
    auto stdio = [&] {
        FILE *file = std::fopen((files.source(form) / "long.txt").c_str(), "rb");
        if (!file) bench::fail("fopen");
        uint64_t sum = sum_of([&](void *out) { return std::fread(out, 1, size, file) == size; });
        std::fclose(file);
        return sum;
    };
    std::vector<bench::Contender> contenders = {{"assetcache.h", ours},
                                                {"PhysFS, buffered", physfs, 2}};
    if (form == Files::FOLDER) contenders.push_back({"fread", stdio});
    bench::compare(
        "Plain calls: reads of " + std::to_string(size) + (size == 1 ? " byte" : " bytes") +
            (std::is_class_v<Size> ? "" : " (not a constant)") + " from " + Files::title(form),
        total / size, contenders);
}

void race_plain_calls(Files &files, Files::Form form, size_t long_size)
{
    Cache cache(with_workers(0), blobs());
    cache.mount(files.source(form));
    physfs_mount(files.source(form));
    std::string from = " from " + Files::title(form);
    Paths present, absent;
    for (size_t i = 0; i < files.paths.size(); i += 13) present.push_back(files.paths[i]);
    for (const std::string &path : present) absent.push_back(path + ".bak");
    if (form != Files::DEFLATED) {
        race_listing(cache, from);
        race_stat(cache, "Plain calls: stat of a file" + from, present,
                  form == Files::FOLDER ? 1 : 2);
        race_stat(cache, "Plain calls: stat of no file" + from, absent,
                  form == Files::FOLDER ? 1 : 2);
    }
    race_small_reads(cache, files, form, std::integral_constant<size_t, 1>(), long_size);
    race_small_reads(cache, files, form, std::integral_constant<size_t, 4>(), long_size);
    race_small_reads(cache, files, form, std::integral_constant<size_t, 64>(), long_size);
    volatile size_t four = 4;
    race_small_reads(cache, files, form, size_t(four), long_size);
    PHYSFS_unmount(files.source(form).c_str());
}

void add_tree(Files &files, size_t count)
{
    bench::Random random;
    for (size_t i = 0; i < bench::scaled(count); i++)
        files.add("world/zone" + std::to_string(i / 100) + "/object" + std::to_string(i) + ".txt",
                  make_text(random));
}

void race_whole_files()
{
    Files files;
    add_tree(files, 10000);
    files.close_zips();
    race_loading(files, Files::DEFLATED, 2);
    race_loading(files, Files::STORED, 2);
    race_loading(files, Files::FOLDER, 1);
    race_mounting(files.source(Files::DEFLATED), files.paths);
}

void race_file_system()
{
    Files files;
    add_tree(files, 26000);
    Bytes long_text;
    for (bench::Random random; long_text.size() < 256 * 1024;) {
        Bytes more = make_text(random);
        long_text.insert(long_text.end(), more.begin(), more.end());
    }
    files.add("long.txt", long_text);
    files.close_zips();
    for (Files::Form form : {Files::FOLDER, Files::STORED, Files::DEFLATED})
        race_plain_calls(files, form, long_text.size());
}

} // namespace

int main(int, char **argv)
{
    if (!PHYSFS_init(argv[0])) bench::fail("PHYSFS_init");
    PHYSFS_permitSymbolicLinks(1); // or it would test each folder of each path for being one
    race_whole_files();
    race_file_system();
    PHYSFS_deinit();
}
#else
int main()
{
    bench::skip("loading and mounting", "libphysfs-dev, libdeflate-dev and zlib1g-dev");
}
#endif
