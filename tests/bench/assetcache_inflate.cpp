// Inflate and CRC-32 beside libdeflate and zlib, on real files: the models in $CITY, and the game
// in $GAME. Then streaming beside one whole read. Times are for one byte of output. It includes the
// implementation, since no public call does inflate or CRC-32 alone.
#include "bench.hpp"

#if __has_include(<zlib.h>) && __has_include(<libdeflate.h>)
#define ASSETCACHE_STATIC
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"
#include "deflate.hpp"

#include <filesystem>
#include <fstream>
#include <libdeflate.h>

namespace {

namespace fs = std::filesystem;

struct File {
    Bytes plain, packed;
};

Asset__ZipTables tables;

// The first few megabytes of the files of one kind, in the order of their names.
std::vector<File> read_files(const fs::path &folder, const std::string &extension)
{
    std::vector<fs::path> paths;
    for (const auto &entry : fs::recursive_directory_iterator(folder))
        if (entry.path().extension() == extension) paths.push_back(entry.path());
    std::sort(paths.begin(), paths.end());
    std::vector<File> files;
    size_t total = 0;
    for (const fs::path &path : paths) {
        std::ifstream stream(path, std::ios::binary);
        Bytes plain(std::istreambuf_iterator<char>(stream), {});
        if (!plain.empty()) files.push_back({plain, deflated(plain)});
        if ((total += plain.size()) > bench::scaled(8 << 20)) break;
    }
    return files;
}

void our_inflate(const File &file, unsigned char *out)
{
    static Asset__Inflater z;
    static Asset__Input input;
    unsigned char *next = out;
    z.tables = &tables;
    z.input = &input;
    assetcache__inflate_begin(&z, 0, file.packed.size(), file.packed.data(), file.packed.size());
    if (const char *error = assetcache__inflate(&z, out, &next, out + file.plain.size()))
        bench::fail(error);
}

void libdeflate_inflate(const File &file, unsigned char *out)
{
    static libdeflate_decompressor *d = libdeflate_alloc_decompressor();
    if (libdeflate_deflate_decompress(d, file.packed.data(), file.packed.size(), out,
                                      file.plain.size(), nullptr) != LIBDEFLATE_SUCCESS)
        bench::fail("libdeflate");
}

// zlib at its best: one stream that is reused, and one call for each file.
void zlib_inflate(const File &file, unsigned char *out)
{
    static z_stream z;
    if ((z.state ? inflateReset(&z) : inflateInit2(&z, -15)) != Z_OK) bench::fail("inflateInit2");
    z.next_in = const_cast<Bytef *>(file.packed.data());
    z.avail_in = uInt(file.packed.size());
    z.next_out = out;
    z.avail_out = uInt(file.plain.size() + 258); // lets its fast loop run to the end
    if (inflate(&z, Z_FINISH) != Z_STREAM_END) bench::fail("inflate");
}

void race(const std::string &kind, const fs::path &folder, const std::string &extension)
{
    if (!bench::wanted("Inflate, " + kind) && !bench::wanted("CRC-32, " + kind)) return;
    std::vector<File> files = read_files(folder, extension);
    size_t total = 0;
    for (const File &file : files) total += file.plain.size();
    if (total == 0) return;
    Bytes out(total + 258);
    for (const File &file : files) {
        our_inflate(file, out.data());
        if (!std::equal(file.plain.begin(), file.plain.end(), out.begin()))
            bench::fail("inflate gave other bytes");
    }

    // A round goes over the files until it has done about that many bytes.
    auto compare = [&](const std::string &work, size_t bytes, double target, auto ours,
                       auto libdeflate, auto zlib) {
        size_t passes = bench::scaled(bytes) / total + 1;
        auto round = [&](auto one) {
            return [&files, passes, one] {
                uint64_t sum = 0;
                for (size_t pass = 0; pass < passes; pass++)
                    for (const File &file : files) sum += one(file);
                return sum;
            };
        };
        bench::compare(work + ", " + kind, passes * total,
                       {{"assetcache.h", round(ours)},
                        {"libdeflate", round(libdeflate), target},
                        {"zlib", round(zlib), 1}});
    };
    auto last_byte = [&](auto inflate_one) {
        return [&out, inflate_one](const File &file) {
            inflate_one(file, out.data());
            return out[file.plain.size() - 1];
        };
    };
    compare("Inflate", 4 << 20, 1 / 1.15, last_byte(our_inflate), last_byte(libdeflate_inflate),
            last_byte(zlib_inflate));
    compare(
        "CRC-32", 32 << 20, 1 / 1.3,
        [](const File &f) {
            return assetcache__crc32(&tables.crc, 0, f.plain.data(), f.plain.size());
        },
        [](const File &f) { return libdeflate_crc32(0, f.plain.data(), f.plain.size()); },
        [](const File &f) { return crc32(0, f.plain.data(), uInt(f.plain.size())); });
}

// Saves a ZIP file with one entry, called "a".
void save_zip(const fs::path &path, const Bytes &plain, const Bytes &packed, unsigned method)
{
    std::ofstream file(path, std::ios::binary);
    auto put = [&](std::initializer_list<uint64_t> values, int size) {
        for (uint64_t value : values)
            for (int i = 0; i < size; i++) file.put(char(value >> 8 * i));
    };
    auto describe = [&] {
        put({20, 0, method, 0, 0}, 2);
        put({libdeflate_crc32(0, plain.data(), plain.size()), packed.size(), plain.size(), 1}, 4);
    };
    put({0x04034B50}, 4), describe(), file.put('a');
    file.write(reinterpret_cast<const char *>(packed.data()), std::streamsize(packed.size()));
    put({0x02014B50}, 4), put({20}, 2), describe(), put({0, 0, 0, 0, 0, 0, 0}, 2), file.put('a');
    put({0x06054B50, 0, 0x10001, 47, 31 + packed.size()}, 4), put({0}, 2);
}

// 100 MiB of those files end to end, through an open file and as one asset.
void stream(const fs::path &folder, const std::string &extension)
{
    const std::string work = "Stream 100 MiB in 64 KiB reads, ";
    if (!bench::wanted(work + "stored") && !bench::wanted(work + "deflated")) return;
    Bytes plain;
    size_t size = bench::scaled(100 << 20);
    for (auto files = read_files(folder, extension); plain.size() < size && !files.empty();)
        for (const File &file : files)
            plain.insert(plain.end(), file.plain.begin(), file.plain.end());
    plain.resize(size);
    libdeflate_compressor *compressor = libdeflate_alloc_compressor(3);
    Bytes packed(libdeflate_deflate_compress_bound(compressor, size));
    packed.resize(
        libdeflate_deflate_compress(compressor, plain.data(), size, packed.data(), packed.size()));
    libdeflate_free_compressor(compressor);

    fs::path path = fs::temp_directory_path() / ("assetcache-stream-" + std::to_string(getpid()));
    for (unsigned method : {0u, 8u}) {
        save_zip(path, plain, method ? packed : plain, method);
        AssetCacheDesc desc = {};
        desc.root = path.c_str();
        desc.workers = -1;
        AssetCache *cache = assetcache_create(&desc);
        if (!cache) bench::fail("cannot mount the ZIP file");
        // Both write into memory that is already in use, so that page faults do not flatter either.
        auto read_by = [&](size_t step) {
            return [&, step] {
                AssetFile *file = assetcache_open(cache, "a");
                uint64_t done = 0;
                while (size_t count = assetfile_read(file, done, plain.data() + done, step))
                    done += count;
                if (assetfile_error(file)) bench::fail(assetfile_error(file));
                assetfile_close(file);
                return done + plain.back();
            };
        };
        bench::compare(
            work + (method ? "deflated" : "stored"), size,
            {{"assetcache.h", read_by(64 << 10)}, {"bare whole read", read_by(size), 1 / 1.2}});
        assetcache_destroy(cache);
    }
    fs::remove(path);
}

fs::path setting(const char *name, const char *fallback)
{
    const char *text = std::getenv(name);
    return text ? text : fallback;
}

} // namespace

int main()
{
    fs::path city = setting("CITY", "../../../shared/data/city");
    fs::path game = setting("GAME", "/usr/share/games/neverball");
    assetcache__zip_tables_init(&tables);
    if (fs::is_directory(city)) {
        race("OBJ models", city, ".obj");
        race("MTL materials", city, ".mtl");
    } else {
        bench::skip("inflate and CRC-32 of models",
                    "KayKit City Builder Bits, as OBJ files, in $CITY");
    }
    if (fs::is_directory(game)) {
        race("a game's levels", game, ".sol");
        race("a game's PNGs", game, ".png");
        race("a game's sounds", game, ".ogg");
        stream(game, ".sol");
    } else {
        bench::skip("inflate, CRC-32 and streaming of a game",
                    "neverball-data, or a copy in $GAME");
    }
}
#else
int main()
{
    bench::skip("inflate, CRC-32 and streaming", "zlib1g-dev and libdeflate-dev");
}
#endif
