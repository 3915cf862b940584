// Inflate and CRC-32 beside zlib, on the real models, materials and texture in $CITY. Times are for
// one byte of output. It includes the implementation, since no public call does either one alone.
#include "bench.hpp"

#if __has_include(<zlib.h>)
#define ASSETCACHE_STATIC
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"
#include "deflate.hpp"

#include <filesystem>
#include <fstream>

namespace {

struct File {
    Bytes plain, packed;
};

Asset__ZipTables tables;
Asset__ZipScratch scratch;

std::vector<File> read_files(const std::filesystem::path &folder, const std::string &extension)
{
    std::vector<File> files;
    for (const auto &entry : std::filesystem::recursive_directory_iterator(folder)) {
        if (entry.path().extension() != extension) continue;
        std::ifstream stream(entry.path(), std::ios::binary);
        Bytes plain(std::istreambuf_iterator<char>(stream), {});
        if (!plain.empty()) files.push_back({plain, deflated(plain)});
    }
    return files;
}

void our_inflate(const File &file, unsigned char *out)
{
    Asset__Inflater z = {};
    z.tables = &tables;
    z.scratch = &scratch;
    z.in.next = file.packed.data();
    z.in.end = z.in.next + file.packed.size();
    if (const char *error = assetcache__inflate(&z, true, 0, out, file.plain.size()))
        bench::fail(error);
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

void race(const std::string &kind, const std::vector<File> &files)
{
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
    auto compare = [&](const std::string &work, size_t bytes, auto ours, auto zlib) {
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
                       {{"assetcache.h", round(ours)}, {"zlib", round(zlib), 1}});
    };
    auto last_byte = [&](auto inflate_one) {
        return [&out, inflate_one](const File &file) {
            inflate_one(file, out.data());
            return out[file.plain.size() - 1];
        };
    };
    compare("Inflate", 4 << 20, last_byte(our_inflate), last_byte(zlib_inflate));
    compare(
        "CRC-32", 32 << 20,
        [](const File &f) {
            return assetcache__crc32(&tables.crc, f.plain.data(), f.plain.size());
        },
        [](const File &f) { return crc32(0, f.plain.data(), uInt(f.plain.size())); });
}

} // namespace

int main()
{
    const char *city = std::getenv("CITY");
    std::filesystem::path folder = city ? city : "../../../shared/data/city";
    if (!std::filesystem::is_directory(folder)) {
        bench::skip("inflate and CRC-32", "KayKit City Builder Bits, as OBJ files, in $CITY");
        return 0;
    }
    assetcache__zip_tables_init(&tables);
    race("OBJ models", read_files(folder, ".obj"));
    race("MTL materials", read_files(folder, ".mtl"));
    race("PNG texture", read_files(folder, ".png"));
}
#else
int main()
{
    bench::skip("inflate and CRC-32", "zlib1g-dev");
}
#endif
