// What the cache's benchmarks share: a folder to work in, ZIP files, the bare loop that is the limit
// of any loader, and a cache.
#pragma once

#include "assetcache.h"
#include "bench.hpp"

#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <sys/stat.h>
#include <thread>
#include <unistd.h>
#include <unordered_map>

namespace fs = std::filesystem;
using Paths = std::vector<std::string>;

// It goes when the program ends.
inline const fs::path &work_folder()
{
    static const fs::path top = fs::temp_directory_path() / ("bench" + std::to_string(getpid()));
    if (fs::create_directories(top)) std::atexit([] { fs::remove_all(top); });
    return top;
}

inline void save(const fs::path &path, const std::string &bytes)
{
    std::ofstream file(path, std::ios::binary);
    if (!file && fs::create_directories(path.parent_path())) file.open(path, std::ios::binary);
    if (!(file << bytes)) bench::fail("cannot write " + path.string());
}

// A cache with one type. It holds what it is asked for until it is emptied.
class Cache {
    std::vector<AssetRef> refs;

public:
    AssetCache *cache;
    AssetType type;
    size_t bytes = 0, peak = 0, allocations = 0; // its own, if it is metered

    Cache(AssetCacheDesc desc, const AssetTypeDesc &type_desc, bool metered = false)
    {
        desc.trace = metered ? meter : nullptr;
        desc.trace_user = this;
        cache = assetcache_create(&desc);
        if (!cache) bench::fail("assetcache_create");
        type = assetcache_register(cache, &type_desc);
    }
    Cache(const Cache &) = delete;
    ~Cache()
    {
        release();
        assetcache_destroy(cache);
    }

    static void meter(void *user, int event, const char *, const void *, size_t size, size_t,
                      const char *, int)
    {
        Cache &self = *static_cast<Cache *>(user);
        self.bytes += event == 'f' ? 0 - size : size;
        self.peak = std::max(self.peak, self.bytes);
        self.allocations += event == 'a';
    }

    void mount(const fs::path &path)
    {
        if (!assetcache_mount(cache, path.c_str())) bench::fail("assetcache_mount");
    }

    // Every path is an empty file.
    void mount_everything()
    {
        AssetMountDesc source = {};
        source.path = "everything";
        source.find = [](void *, const char *, uint64_t *, uint64_t *) { return true; };
        source.read = [](void *, const char *, uint64_t, void *, size_t) -> const char * {
            return nullptr;
        };
        if (!assetcache_change_mounts(cache, &source, 1)) bench::fail("assetcache_change_mounts");
    }

    AssetRef hold(const std::string &path, int priority = 0)
    {
        AssetRequest request = {};
        request.priority = priority;
        refs.push_back(priority ? assetcache_request(cache, type, path.c_str(), &request)
                                : assetcache_acquire(cache, type, path.c_str()));
        return refs.back();
    }

    // Waits for all that is held, and returns the sum of what `value` makes of each one's data.
    template <class Value>
    uint64_t wait(Value value)
    {
        uint64_t sum = 0;
        assetcache_wait_all(cache);
        for (AssetRef ref : refs) {
            if (assetcache_state(cache, ref.id) != ASSET_READY)
                bench::fail(assetcache_error(cache, ref.id));
            sum += value(assetcache_get(cache, ref.id));
        }
        return sum;
    }

    // For a type whose data is just a number.
    uint64_t wait()
    {
        return wait([](void *data) { return uint64_t(reinterpret_cast<uintptr_t>(data)); });
    }

    void release()
    {
        for (; !refs.empty(); refs.pop_back()) assetcache_release(cache, refs.back());
    }

    void empty()
    {
        release();
        assetcache_purge(cache);
        if (assetcache_count(cache) != 0) bench::fail("the next round would load nothing");
    }
};

inline AssetCacheDesc with_workers(int workers)
{
    AssetCacheDesc desc = {};
    desc.workers = workers ? workers : -1;
    return desc;
}

inline std::string workers_text(int workers)
{
    return (workers ? std::to_string(workers) : "no") + " workers";
}

#if __has_include(<libdeflate.h>) && __has_include(<zlib.h>)
#define HAVE_DEFLATE
#include "deflate.hpp"

#include <libdeflate.h>

struct Field {
    uint64_t value;
    int size;
};

inline void put(std::string &out, std::initializer_list<Field> fields)
{
    for (Field field : fields)
        for (int i = 0; i < field.size; i++) out += char(field.value >> (8 * i));
}

class ZipFile {
    std::string body, directory;
    size_t count = 0;

public:
    struct Entry {
        size_t offset, packed_size, size;
        uint32_t crc;
        bool deflated;
    };
    std::unordered_map<std::string, Entry> entries;

    void add(const std::string &path, const Bytes &plain, bool deflate)
    {
        Bytes packed = deflate ? deflated(plain) : plain;
        uint32_t crc = uint32_t(crc32(0, plain.data(), uInt(plain.size())));
        entries[path] = {body.size() + 30 + path.size(), packed.size(), plain.size(), crc, deflate};
        std::string shared;
        put(shared, {{20, 4}, {deflate ? 8u : 0u, 2}, {0x00210000, 4}});
        put(shared, {{crc, 4}, {packed.size(), 4}});
        put(shared, {{plain.size(), 4}, {path.size(), 4}});
        directory += std::string("PK\1\2\24\0", 6) + shared;
        put(directory, {{0, 6}, {0, 4}, {body.size(), 4}});
        directory += path;
        body += "PK\3\4" + shared + path + std::string(packed.begin(), packed.end());
        count++;
    }

    std::string bytes() const
    {
        std::string end;
        if (count >= 0xFFFF) {
            put(end, {{0x06064B50, 4}, {44, 8}, {0x002D002D, 4}, {0, 8}, {count, 8}, {count, 8}});
            put(end, {{directory.size(), 8}, {body.size(), 8}});
            put(end, {{0x07064B50, 8}, {body.size() + directory.size(), 8}, {1, 4}});
        }
        size_t few = std::min<size_t>(count, 0xFFFF);
        put(end, {{0x06054B50, 8}, {few, 2}, {few, 2}, {directory.size(), 4}, {body.size(), 6}});
        return body + directory + end;
    }
};

// The same files as a folder, a stored ZIP and a deflated one, each with its bare loop: one thread
// that reads a file into a new block, inflates it with libdeflate and checks its CRC.
class Files {
    fs::path top = work_folder();
    ZipFile zips[2];
    int handles[2] = {-1, -1};
    libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    Bytes packed;

public:
    enum Form { STORED, DEFLATED, FOLDER };
    struct Block {
        void *data;
        size_t size;
    };
    Paths paths;

    Files() = default;
    Files(const Files &) = delete;
    ~Files()
    {
        for (int handle : handles) close(handle);
        libdeflate_free_decompressor(inflater);
    }

    static std::string title(Form form)
    {
        return form == FOLDER ? "a folder" : form == STORED ? "a stored ZIP" : "a deflated ZIP";
    }

    fs::path source(Form form) const
    {
        return top / (form == FOLDER ? "loose" : form == STORED ? "stored.zip" : "deflated.zip");
    }

    void add(const std::string &path, const Bytes &bytes)
    {
        paths.push_back(path);
        save(source(FOLDER) / path, std::string(bytes.begin(), bytes.end()));
        for (Form form : {STORED, DEFLATED}) zips[form].add(path, bytes, form == DEFLATED);
    }

    // Writes the ZIP files, and shuffles the paths.
    void close_zips()
    {
        for (Form form : {STORED, DEFLATED}) {
            save(source(form), zips[form].bytes());
            handles[form] = open(source(form).c_str(), O_RDONLY);
        }
        bench::Random random;
        for (size_t i = paths.size(); i > 1; i--) std::swap(paths[i - 1], paths[random.below(i)]);
    }

    Block read(Form form, const std::string &path)
    {
        return form == FOLDER ? read_file(top.native() + "/loose/" + path)
                              : read_entry(handles[form], zips[form].entries.at(path));
    }

private:
    static Block read_file(const std::string &path)
    {
        int file = open(path.c_str(), O_RDONLY);
        struct stat status;
        if (file < 0 || fstat(file, &status) != 0) bench::fail("open");
        Block block = {std::malloc(size_t(status.st_size) + 1), size_t(status.st_size)};
        if (!block.data || ::read(file, block.data, block.size) != status.st_size)
            bench::fail("read");
        close(file);
        return block;
    }

    Block read_entry(int zip, const ZipFile::Entry &entry)
    {
        Block block = {std::malloc(entry.size + 1), entry.size};
        if (entry.deflated && packed.size() < entry.packed_size) packed.resize(entry.packed_size);
        void *first = entry.deflated ? packed.data() : block.data;
        if (!block.data ||
            pread(zip, first, entry.packed_size, off_t(entry.offset)) != ssize_t(entry.packed_size))
            bench::fail("pread");
        if (entry.deflated && libdeflate_deflate_decompress(inflater, first, entry.packed_size,
                                                            block.data, block.size, nullptr))
            bench::fail("libdeflate");
        if (libdeflate_crc32(0, block.data, block.size) != entry.crc) bench::fail("CRC");
        return block;
    }
};
#endif
