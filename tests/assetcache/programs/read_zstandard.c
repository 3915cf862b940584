/* The manual's decode, with the real libzstd. */
#include "../bundle_rig.h"

#include <zstd.h>

static const char *decode(void *user, int method, const void *in, size_t in_size, void *out,
                          size_t size)
{
    (void)user;
    if (method != 93) return "unsupported compression method";
    return ZSTD_decompress(out, size, in, in_size) == size ? NULL : "damaged data";
}

static ZipItem zstandard_item(const char *name, const unsigned char *bytes, size_t size)
{
    ZipItem item = zip_item(name, bytes, size, ZIP_STORED);
    item.method = 93;
    item.packed.size = ZSTD_compress(item.packed.data, item.packed.capacity, bytes, size, 3);
    CHECK(!ZSTD_isError(item.packed.size));
    return item;
}

TEST(entries_load_on_workers_and_through_open_files_and_a_damaged_one_fails_alone)
{
    enum { SIZE = 500000 };
    unsigned char *bytes = repetitive_bytes(SIZE), part[100];
    Shelf shelf;
    shelf_begin(&shelf);
    shelf.desc.workers = 2;
    shelf.desc.decode = decode;
    shelf_open(&shelf);
    Zip zip = zip_begin();
    ZipItem cut = zstandard_item("cut", bytes, SIZE);
    cut.packed.size /= 2;
    zip_add(&zip, cut);
    zip_add(&zip, zstandard_item("large", bytes, SIZE));
    zip_add(&zip, zstandard_item("empty", bytes, 0));
    CHECK(zip.file.size < SIZE && shelf_mount(&shelf, &zip, "pack.zip"));
    expect_failure(&shelf, "cut", "damaged data");
    expect_bytes(&shelf, "large", bytes, SIZE);
    expect_text(&shelf, "empty", "");
    AssetFile *file = assetcache_open(shelf.cache, "large");
    CHECK_EQ(assetfile_read(file, 400000, part, sizeof part), sizeof part);
    CHECK(memcmp(part, bytes + 400000, sizeof part) == 0);
    assetfile_close(file);
    shelf_close(&shelf);
    free(bytes);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(entries_load_on_workers_and_through_open_files_and_a_damaged_one_fails_alone);
    return check_end();
}
