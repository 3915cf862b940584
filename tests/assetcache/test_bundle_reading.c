/* How entries are read: within a limit, in parts, from memory, and by several workers at once. */
#define _POSIX_C_SOURCE 200809L /* pread */
#include "bundle_rig.h"

TEST(an_entry_above_the_limit_is_refused_before_anything_is_allocated)
{
    enum { LIMIT = 1 << 20 };
    void *zeros = calloc(LIMIT + 1, 1);
    CHECK(zeros != NULL);
    Shelf shelf;
    shelf_begin(&shelf);
    shelf.desc.max_file_size = LIMIT;
    shelf_open(&shelf);
    Zip zip = zip_begin();
    zip_add(&zip, zip_item("fits.bin", zeros, LIMIT, ZIP_FIXED_CODES));
    zip_add(&zip, zip_item("over.bin", zeros, LIMIT + 1, ZIP_FIXED_CODES));
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    expect_failure(&shelf, "over.bin", "max_file_size");
    CHECK(shelf.alloc.peak < LIMIT);
    expect_bytes(&shelf, "fits.bin", zeros, LIMIT);
    shelf_close(&shelf);
    free(zeros);
}

TEST(the_default_limit_is_1_gib)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    ZipItem item = zip_item("huge.bin", "", 0, ZIP_FIXED_CODES);
    while (item.packed.size < 1 << 20) zip_put_bytes(&item.packed, "filling", 8);
    item.size = (1 << 30) + 1;
    Zip zip = zip_begin();
    zip_add(&zip, item);
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    expect_failure(&shelf, "huge.bin", "max_file_size");
    CHECK_EQ(shelf.alloc.failures, 0);
    shelf_close(&shelf);
}

static bool load_picture(AssetLoad *load)
{
    return assetload_fail(load, "not a picture");
}

TEST(an_absent_a_mistyped_and_an_unparsable_entry_each_fail_with_their_own_reason)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    MOUNT(&shelf, "pack.zip", "a.txt", "hello", "b.txt", "broken");
    AssetTypeDesc picture;
    memset(&picture, 0, sizeof picture);
    picture.load = load_picture;
    AssetRef ref =
        assetcache_acquire(shelf.cache, assetcache_register(shelf.cache, &picture), "a.txt");
    CHECK_EQ(assetcache_wait(shelf.cache, ref.id), ASSET_FAILED);
    CHECK_HAS(assetcache_error(shelf.cache, ref.id), "not a picture");
    expect_failure(&shelf, "absent.txt", "no such file");
    expect_failure(&shelf, "b.txt", "the loader says no");
    expect_text(&shelf, "a.txt", "hello");
    shelf_drop(&shelf, ref);
    shelf_close(&shelf);
}

static void count_close(void *user)
{
    ++*(int *)user;
}

TEST(a_zip_in_memory_is_used_in_place_and_handed_back_once)
{
    unsigned char *bytes = repetitive_bytes(2 << 20);
    Zip zip = zip_begin();
    zip_add(&zip, zip_item("big.bin", bytes, 2 << 20, ZIP_STORED));
    zip_add_text(&zip, "a.txt", "hello");
    zip_end(&zip);
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    int closes = 0;
    AssetMountDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.path = "built in";
    desc.bytes = zip.file.data;
    desc.size = zip.file.size;
    desc.close = count_close;
    desc.user = &closes;
    CHECK(assetcache_change_mounts(shelf.cache, &desc, 1));
    expect_text(&shelf, "a.txt", "hello");
    CHECK(shelf.alloc.peak < 1 << 20);
    CHECK_EQ(assetcache_stats(shelf.cache).open_bundles, 0);
    CHECK_EQ(closes, 0);
    CHECK(assetcache_unmount(shelf.cache, "built in"));
    CHECK_EQ(assetcache_wait_mounts(shelf.cache), ASSET_READY);
    CHECK_EQ(closes, 1);
    shelf_close(&shelf);
    CHECK_EQ(closes, 1);
    zip_free(&zip);
    free(bytes);
}

/* ---- Parts ----------------------------------------------------------------------------------- */

/* The variant is the offset, above 32 bits of size. */
static bool load_part(AssetLoad *load)
{
    size_t size = (uint32_t)load->variant;
    char *part = (char *)malloc(size ? size : 1);
    CHECK(part != NULL);
    bool ok = assetload_read_part(load, NULL, load->variant >> 32, part, size);
    if (ok) load->data = blob_new(part, size);
    if (ok) test_counter_add(&((Shelf *)load->user)->loads, 1);
    free(part);
    return ok;
}

static AssetType register_parts(Shelf *shelf)
{
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = load_part;
    desc.unload = blob_unload;
    desc.user = shelf;
    desc.streamed = true;
    return assetcache_register(shelf->cache, &desc);
}

/* That part of "big.bin" equals the same part of whole; or, if cause is set, fails with it. */
static void expect_part(Shelf *shelf, AssetType parts, size_t offset, size_t size,
                        const unsigned char *whole, const char *cause)
{
    AssetRequest request;
    memset(&request, 0, sizeof request);
    request.variant = (uint64_t)offset << 32 | size;
    AssetRef ref = assetcache_request(shelf->cache, parts, "big.bin", &request);
    assetcache_wait(shelf->cache, ref.id);
    if (cause) CHECK_HAS(assetcache_error(shelf->cache, ref.id), cause);
    else CHECK(memcmp(shelf_text(shelf, ref.id), whole + offset, size) == 0);
    shelf_drop(shelf, ref);
}

enum { BIG = 200000 };

TEST(any_part_of_an_entry_can_be_read_even_if_the_whole_is_over_the_limit)
{
    static const size_t edges[][2] = {{0, 0},   {0, 1},       {0, BIG},     {0, BIG - 1},
                                      {BIG, 0}, {BIG - 1, 1}, {1, BIG - 1}, {16000, 1000}};
    unsigned char *bytes = repetitive_bytes(BIG);
    for (int form = 0; form < ZIP_PACKINGS * SHELF_WAYS; form++) {
        Shelf shelf;
        shelf_begin(&shelf);
        shelf.desc.max_file_size = 1000;
        shelf_open(&shelf);
        AssetType parts = register_parts(&shelf);
        Zip zip = zip_begin();
        zip_add(&zip, zip_item("big.bin", bytes, BIG, (ZipPacking)(form / SHELF_WAYS)));
        CHECK(shelf_mount_as(&shelf, &zip, form % SHELF_WAYS));
        for (size_t i = 0; i < COUNT_OF(edges); i++)
            expect_part(&shelf, parts, edges[i][0], edges[i][1], bytes, NULL);
        for (int i = 0; i < 20; i++) {
            size_t offset = random_below(BIG),
                   size = random_below(BIG - offset) >> random_below(12);
            expect_part(&shelf, parts, offset, size, bytes, NULL);
        }
        expect_part(&shelf, parts, BIG - 1, 2, bytes, "end of the file");
        shelf_close(&shelf);
        zip_free(&zip);
    }
    free(bytes);
}

TEST(a_part_fails_if_damage_comes_before_its_end_and_the_whole_checks_its_crc)
{
    unsigned char *bytes = repetitive_bytes(BIG);
    for (int damage = 0; damage < 3; damage++) {
        Shelf shelf;
        shelf_begin(&shelf);
        shelf_open(&shelf);
        AssetType parts = register_parts(&shelf);
        ZipItem item = zip_item("big.bin", bytes, BIG, ZIP_OWN_CODES);
        if (damage == 0) item.packed.size /= 2;
        if (damage == 1) item.size++;
        if (damage == 2) item.crc++;
        Zip zip = zip_begin();
        zip_add(&zip, item);
        CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
        expect_part(&shelf, parts, 10, 100, bytes, NULL);
        if (damage == 0) expect_part(&shelf, parts, BIG - 10, 10, bytes, "truncated");
        if (damage == 1) expect_part(&shelf, parts, BIG - 10, 11, bytes, "before its declared");
        if (damage == 2) expect_part(&shelf, parts, 0, BIG, bytes, "wrong CRC");
        shelf_close(&shelf);
    }
    free(bytes);
}

/* ---- Workers --------------------------------------------------------------------------------- */

#if TEST_THREADS
TEST(eight_workers_read_the_right_bytes_from_one_bundle)
{
    enum { FILES = 200, STEP = 300 };
    unsigned char *bytes = repetitive_bytes(FILES * STEP + FILES);
    char names[FILES][16];
    Zip zip = zip_begin();
    for (size_t i = 0; i < FILES; i++) {
        snprintf(names[i], sizeof names[i], "%d.bin", (int)i);
        zip_add(&zip, zip_item(names[i], bytes + i, i * STEP, (ZipPacking)(i % ZIP_PACKINGS)));
    }
    for (int way = 0; way < SHELF_WAYS; way++) {
        Shelf shelf;
        shelf_begin(&shelf);
        shelf.desc.workers = 8;
        shelf.desc.close_delay = -1;
        shelf_open(&shelf);
        CHECK(shelf_mount_as(&shelf, &zip, way));
        AssetRef refs[FILES];
        for (size_t i = 0; i < FILES; i++) {
            refs[i] = assetcache_acquire(shelf.cache, shelf.type, names[i]);
            assetcache_update(shelf.cache, 1); /* closes the file whenever it can */
        }
        for (size_t i = 0; i < FILES; i++) {
            assetcache_wait(shelf.cache, refs[i].id);
            CHECK_EQ(shelf_blob(&shelf, refs[i].id)->size, i * STEP);
            CHECK(memcmp(shelf_text(&shelf, refs[i].id), bytes + i, i * STEP) == 0);
            shelf_drop(&shelf, refs[i]);
        }
        shelf_close(&shelf);
    }
    zip_free(&zip);
    free(bytes);
}
#endif

/* ---- System calls ---------------------------------------------------------------------------- */

/* With glibc the cache reads through pread64, and a program can put its own in its place. */
#if defined(__GLIBC__) && defined(__LP64__) && !defined(__cplusplus) && !defined(__TINYC__)
#define SEES_READS 1
#include <errno.h>
#include <unistd.h>

static int reads, failing_read, readers_to_meet;

ssize_t pread64(int file, void *out, size_t size, off_t offset)
{
    int number = test_counter_add(&reads, 1);
    for (int tries = 0; test_counter_add(&reads, 0) < readers_to_meet; tries++) {
        CHECK(tries < 60000); /* or the others are kept out, and would never come */
        test_pause();
    }
    if (number != failing_read) return pread(file, out, size, offset);
    errno = EIO;
    return -1;
}

TEST(four_workers_can_be_inside_a_read_of_one_bundle_at_the_same_time)
{
    static const char *const names[] = {"a", "b", "c", "d"};
    Shelf shelf;
    shelf_begin(&shelf);
    shelf.desc.workers = 4;
    shelf_open(&shelf);
    MOUNT(&shelf, "pack.zip", "a", "a", "b", "b", "c", "c", "d", "d");
    readers_to_meet = reads + 4;
    AssetRef refs[4];
    for (int i = 0; i < 4; i++) refs[i] = assetcache_acquire(shelf.cache, shelf.type, names[i]);
    for (int i = 0; i < 4; i++) {
        assetcache_wait(shelf.cache, refs[i].id);
        CHECK_STR(shelf_text(&shelf, refs[i].id), names[i]);
        shelf_drop(&shelf, refs[i]);
    }
    CHECK_EQ(reads, readers_to_meet); /* a small entry takes one */
    shelf_close(&shelf);
}

TEST(each_read_that_fails_is_reported_and_the_next_try_works)
{
    unsigned char *bytes = repetitive_bytes(BIG);
    int failed = 0;
    for (int packing = 0; packing < ZIP_PACKINGS; packing++) {
        Zip zip = zip_begin();
        zip.zip64 = true;
        zip_add(&zip, zip_item("big.bin", bytes, BIG, (ZipPacking)packing));
        for (int nth = 1;; nth++, failed++) {
            Shelf shelf;
            shelf_begin(&shelf);
            shelf_open(&shelf);
            failing_read = reads + nth;
            if (shelf_mount_as(&shelf, &zip, SHELF_FILE))
                shelf_drop(&shelf, shelf_hold(&shelf, "big.bin"));
            bool reached = reads >= failing_read;
            failing_read = 0;
            CHECK_EQ(shelf.loads, !reached);
            if (reached) CHECK_HAS(shelf.log.text, "cannot be read");
            CHECK(shelf_mount_as(&shelf, &zip, SHELF_FILE));
            expect_bytes(&shelf, "big.bin", bytes, BIG);
            shelf_close(&shelf);
            if (!reached) break;
        }
        zip_free(&zip);
    }
    printf("failed %d reads of bundles in turn\n", failed);
    CHECK(failed >= 5 * ZIP_PACKINGS);
    free(bytes);
}
#endif

/* ---- Bundles that change --------------------------------------------------------------------- */

/* "big.bin" and a file of the same size, in either order. */
static void save_pair(Shelf *shelf, const char *name, const unsigned char *bytes, bool swapped,
                      ZipPacking packing)
{
    Zip zip = zip_begin();
    for (int i = 0; i < 2; i++) {
        bool other = i != (int)swapped;
        zip_add(&zip, zip_item(other ? "foe.bin" : "big.bin", bytes + other, BIG, packing));
    }
    zip_save(&zip, shelf->folder, name);
}

TEST(a_part_of_a_replaced_bundle_is_never_another_files_bytes)
{
    unsigned char *bytes = repetitive_bytes(BIG + 1);
    for (int form = 0; form < 3 * ZIP_PACKINGS; form++) {
        ZipPacking packing = (ZipPacking)(form / 3);
        bool renamed = form % 3 == 0, open = form % 3 == 1;
        Shelf shelf;
        shelf_begin(&shelf);
        shelf_open(&shelf);
        AssetType parts = register_parts(&shelf);
        save_pair(&shelf, "pack.zip", bytes, false, packing);
        CHECK(assetcache_mount(shelf.cache, shelf_path(&shelf, "pack.zip")));
        AssetRef opener = {{0}, 0};
        if (open) opener = shelf_hold(&shelf, "foe.bin");
        save_pair(&shelf, renamed ? "new.zip" : "pack.zip", bytes, true, packing);
        if (renamed) test_rename(shelf.folder, "new.zip", "pack.zip");
        expect_part(&shelf, parts, 1000, 100, bytes, "has changed since it was mounted");

        save_pair(&shelf, "pack.zip", bytes, false, packing); /* a new file, with the old bytes */
        expect_part(&shelf, parts, 1000, 100, bytes, NULL);
        shelf_drop(&shelf, opener);
        shelf_close(&shelf);
    }
    free(bytes);
}

/* ---- Parts in order -------------------------------------------------------------------------- */

#ifdef SEES_READS
TEST(parts_of_deflated_entries_in_order_read_the_bundle_about_once)
{
    enum { SIZE = 1 << 20, STEP = 8192 };
    unsigned char *bytes = repetitive_bytes(SIZE);
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    AssetType parts = register_parts(&shelf);
    Zip zip = zip_begin();
    zip_add(&zip, zip_item("big.bin", bytes, SIZE, ZIP_RAW_BLOCKS));
    zip_add_text(&zip, "between", "read whole between the parts");
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    int before = reads;
    for (size_t offset = 0; offset < SIZE; offset += STEP) {
        AssetRequest request;
        memset(&request, 0, sizeof request);
        request.variant = (uint64_t)offset << 32 | STEP;
        AssetRef ref = assetcache_request(shelf.cache, parts, "big.bin", &request);
        assetcache_wait(shelf.cache, ref.id);
        CHECK(memcmp(shelf_text(&shelf, ref.id), bytes + offset, STEP) == 0);
        CHECK(assetcache_release(shelf.cache, ref));
        if (offset == SIZE / 2) assetcache_release(shelf.cache, shelf_hold(&shelf, "between"));
    }
    CHECK(reads - before <= 2 * (SIZE / 32768) + 8); /* each piece, and a look at the record */
    shelf_close(&shelf);
    free(bytes);
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(an_entry_above_the_limit_is_refused_before_anything_is_allocated);
    RUN(the_default_limit_is_1_gib);
    RUN(an_absent_a_mistyped_and_an_unparsable_entry_each_fail_with_their_own_reason);
    RUN(a_zip_in_memory_is_used_in_place_and_handed_back_once);
    RUN(any_part_of_an_entry_can_be_read_even_if_the_whole_is_over_the_limit);
    RUN(a_part_fails_if_damage_comes_before_its_end_and_the_whole_checks_its_crc);
#if TEST_THREADS
    RUN(eight_workers_read_the_right_bytes_from_one_bundle);
#endif
#ifdef SEES_READS
    RUN(four_workers_can_be_inside_a_read_of_one_bundle_at_the_same_time);
    RUN(each_read_that_fails_is_reported_and_the_next_try_works);
#endif
    RUN(a_part_of_a_replaced_bundle_is_never_another_files_bytes);
#ifdef SEES_READS
    RUN(parts_of_deflated_entries_in_order_read_the_bundle_about_once);
#endif
    return check_end();
}
