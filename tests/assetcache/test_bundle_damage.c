/* Damaged and unsupported bundles: each fails with its real cause, and the rest keeps working. */
#include "bundle_rig.h"

static const char text[] = "the quick brown fox, the quick brown dog, the quick brown end";

static ZipItem bad_item(ZipPacking packing)
{
    return zip_item("bad.txt", text, strlen(text), packing);
}

/* The item fails between two neighbours that load, from a file and from memory. */
static void expect_bad_item(ZipItem item, const char *cause)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    Zip zip = zip_begin();
    zip.zip64 = item.size > UINT32_MAX;
    zip_add_text(&zip, "before.txt", "before");
    zip_add(&zip, item);
    zip_add_text(&zip, "after.txt", "after");
    for (int way = 0; way < SHELF_WAYS; way++) {
        CHECK(shelf_mount_as(&shelf, &zip, way));
        expect_failure(&shelf, "bad.txt", cause);
        expect_text(&shelf, "before.txt", "before");
        expect_text(&shelf, "after.txt", "after");
        shelf_unmount(&shelf);
    }
    CHECK(shelf.alloc.peak < 4 << 20);
    shelf_close(&shelf);
    zip_free(&zip);
}

/* The archive is refused by name and cause, and one mounted before it goes on working. */
static void expect_bad_zip(Zip *zip, const char *cause)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    Zip good = zip_begin();
    zip_add_text(&good, "a.txt", "from the good one");
    CHECK(shelf_mount(&shelf, &good, "good.zip"));
    for (int way = 0; way < SHELF_WAYS; way++) {
        test_log_clear(&shelf.log);
        CHECK(!shelf_mount_as(&shelf, zip, way));
        CHECK_EQ(shelf.log.lines, 1);
        CHECK_HAS(shelf.log.text, "pack.zip");
        CHECK_HAS(shelf.log.text, cause);
        expect_text(&shelf, "a.txt", "from the good one");
    }
    shelf_close(&shelf);
    zip_free(zip);
}

static Zip two_files(bool zip64)
{
    Zip zip = zip_begin();
    zip.zip64 = zip64;
    zip_add_text(&zip, "a.txt", text);
    zip_add_text(&zip, "b.txt", "bee");
    zip_end(&zip);
    return zip;
}

/* ---- Entries --------------------------------------------------------------------------------- */

TEST(an_encrypted_entry_says_so)
{
    ZipItem item = bad_item(ZIP_FIXED_CODES);
    item.flags = 1;
    expect_bad_item(item, "encrypted");
    item = bad_item(ZIP_STORED);
    item.flags = 1;
    item.method = 99; /* AES */
    expect_bad_item(item, "encrypted");
}

TEST(another_compression_method_is_named)
{
    static const struct {
        uint32_t method;
        const char *cause;
    } methods[] = {{9, "method: Deflate64"},     {12, "method: bzip2"}, {14, "method: LZMA"},
                   {93, "method: Zstandard"},    {95, "method: XZ"},    {98, "method: PPMd"},
                   {0x108, "compression method"}};
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        ZipItem item = bad_item(ZIP_FIXED_CODES);
        item.method = methods[i].method;
        expect_bad_item(item, methods[i].cause);
    }
}

TEST(a_symbolic_link_is_not_taken_for_a_file)
{
    ZipItem item = bad_item(ZIP_STORED);
    item.unix_mode = 0120777;
    expect_bad_item(item, "symbolic link");
}

TEST(a_wrong_crc_fails_however_the_entry_is_packed)
{
    for (int packing = 0; packing < ZIP_PACKINGS; packing++) {
        ZipItem item = bad_item((ZipPacking)packing);
        item.crc ^= 1u << random_below(32);
        expect_bad_item(item, "wrong CRC");
    }
    ZipItem empty = zip_item("bad.txt", "", 0, ZIP_STORED);
    empty.crc = 1;
    expect_bad_item(empty, "wrong CRC");
}

TEST(an_entry_never_inflates_past_its_declared_size)
{
    static const size_t sizes[] = {0, 5, 30, sizeof text - 2}; /* 30 is inside a match */
    for (int packing = ZIP_RAW_BLOCKS; packing < ZIP_PACKINGS; packing++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            ZipItem item = bad_item((ZipPacking)packing);
            item.size = sizes[i];
            item.crc = zip_crc(text, sizes[i]);
            expect_bad_item(item, "past its declared size");
        }
    }
}

TEST(an_entry_shorter_than_it_declares_fails)
{
    for (int packing = 0; packing < ZIP_PACKINGS; packing++) {
        ZipItem item = bad_item((ZipPacking)packing);
        item.size++;
        expect_bad_item(item, packing == ZIP_STORED ? "impossible" : "before its declared size");
    }
}

TEST(a_size_that_the_data_could_not_give_is_refused_before_allocating)
{
    ZipItem item = bad_item(ZIP_FIXED_CODES);
    item.size = 100 << 20;
    expect_bad_item(item, "impossible");
    item = bad_item(ZIP_FIXED_CODES);
    item.size = UINT64_MAX;
    expect_bad_item(item, "impossible");
}

TEST(data_that_is_cut_short_says_so)
{
    for (int packing = ZIP_RAW_BLOCKS; packing < ZIP_PACKINGS; packing++) {
        for (size_t quarters = 0; quarters <= 4; quarters++) {
            ZipItem item = bad_item((ZipPacking)packing);
            item.packed.size = (item.packed.size - 1) * quarters / 4;
            expect_bad_item(item, "truncated");
        }
    }
}

TEST(an_entry_whose_header_is_not_where_it_should_be_fails)
{
    static const struct {
        bool in_directory;
        size_t at;
        const char *cause;
    } bytes[] = {{false, 3, "header is missing"},
                 {false, 27, "past the end"}, /* the size of its name */
                 {true, 23, "past the end"},  /* its packed size */
                 {true, 45, "past the end"},  /* its offset */
                 {true, 42, "header is missing"}};
    for (size_t i = 0; i < COUNT_OF(bytes) * SHELF_WAYS; i++) {
        Shelf shelf;
        shelf_begin(&shelf);
        shelf_open(&shelf);
        Zip zip = two_files(false);
        size_t n = i / SHELF_WAYS;
        zip.file.data[(bytes[n].in_directory ? zip.directory_at : 0) + bytes[n].at] ^= 1;
        CHECK(shelf_mount_as(&shelf, &zip, (int)(i % SHELF_WAYS)));
        expect_failure(&shelf, "a.txt", bytes[n].cause);
        expect_text(&shelf, "b.txt", "bee");
        shelf_close(&shelf);
        zip_free(&zip);
    }
}

/* ---- DEFLATE streams ------------------------------------------------------------------------- */

/* bits is the start of a stream, in the order that it is read. */
static void expect_bad_stream(const char *bits, const char *cause)
{
    ZipItem item = bad_item(ZIP_FIXED_CODES);
    item.packed.size = 0;
    item.packed.spare_bits = 0;
    for (; *bits; bits++)
        if (*bits != ' ') zip_put_bits(&item.packed, *bits == '1', 1);
    zip_put_bytes(&item.packed, "\0\0\0\0\0\0\0\0", 8);
    expect_bad_item(item, cause);
}

TEST(a_bad_block_header_fails)
{
    expect_bad_stream("1 11", "kind of block");
    expect_bad_stream("1 00 00000 1000000000000000 1111111111111111", "block length");
}

#define FIXED_A "1 10 10010001 " /* the last block, with fixed codes, and the letter a */

TEST(a_match_cannot_reach_before_the_start)
{
    expect_bad_stream("1 10 0000001 00000", "distance");
    expect_bad_stream(FIXED_A "0000001 00001", "distance");
    expect_bad_stream(FIXED_A "0000001 00000 0000000", "before its declared size"); /* aaaa */
}

TEST(the_symbols_that_have_a_code_but_no_meaning_fail)
{
    expect_bad_stream(FIXED_A "11000110", "bad code");
    expect_bad_stream(FIXED_A "11000111", "bad code");
    expect_bad_stream(FIXED_A "0000001 11110", "bad code");
    expect_bad_stream(FIXED_A "0000001 11111", "bad code");
}

/* The last block, with its own codes: 257 literals and 1 distance. */
#define OWN "1 01 00000 00000 "
/* Their lengths are written as 00 for 1, 01 for 2, 10 for a repeat, and 11 for a run of zeros. */
#define LENGTHS_CODE "0111 010 000 010 000 000 000 000 000 000 000 000 000 000 000 000 010 000 010 "
#define ZEROS_255 "11 1111111 11 0101011 "

TEST(a_bad_table_of_codes_fails)
{
    const char *cause = "table of codes";
    /* A sound one, to show that those below fail for their one fault: byte 255, then the end. */
    expect_bad_stream(OWN LENGTHS_CODE ZEROS_255 "00 00 00  0 1", "before its declared size");
    expect_bad_stream("1 01 01111 00000 " LENGTHS_CODE ZEROS_255 "00 00 11 1100100 00", cause);
    expect_bad_stream("1 01 00000 01111 " LENGTHS_CODE ZEROS_255 "00 00 00 11 1100100", cause);
    expect_bad_stream(OWN "0000 100 100 100 000", cause); /* three codes of one bit */
    expect_bad_stream(OWN "0000 000 000 000 000", cause); /* no code for the lengths */
    expect_bad_stream(OWN LENGTHS_CODE "10 00", cause);   /* a repeat of nothing */
    expect_bad_stream(OWN LENGTHS_CODE ZEROS_255 "00 00 10 00", cause); /* a run past the end */
    expect_bad_stream(OWN LENGTHS_CODE ZEROS_255 "00 01 00", cause);    /* patterns left over */
    expect_bad_stream(OWN LENGTHS_CODE ZEROS_255 "00 00 01", cause);    /* and in the distances */
    expect_bad_stream(OWN LENGTHS_CODE "00 00 11 1111111 11 0101011 00", cause);    /* no end */
    expect_bad_stream(OWN LENGTHS_CODE "00 00 11 1111111 11 1001011 00 00", cause); /* 3 of 1 bit */
}

/* ---- Archives -------------------------------------------------------------------------------- */

TEST(a_file_that_is_no_zip_says_so)
{
    for (size_t size = 0; size < sizeof text; size += 20) {
        Zip zip = zip_begin();
        zip_put_bytes(&zip.file, text, size);
        zip.ended = true;
        expect_bad_zip(&zip, "not a ZIP file");
    }
}

TEST(a_bundle_cut_at_any_length_says_that_it_is_truncated)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    for (int zip64 = 0; zip64 < 2; zip64++) {
        Zip inner = two_files(false), zip = zip_begin();
        zip.zip64 = zip64;
        zip_put_bytes(&zip.comment, "a comment", 9);
        zip_add(&zip, zip_item("inner.zip", inner.file.data, inner.file.size, ZIP_STORED));
        size_t inner_end = zip.file.size; /* a cut just here leaves a sound ZIP file */
        zip_end(&zip);
        while (zip.file.size-- > 1) {
            if (zip.file.size == inner_end) continue;
            test_log_clear(&shelf.log);
            CHECK(!shelf_mount_as(&shelf, &zip, SHELF_MEMORY));
            CHECK_HAS(shelf.log.text, "truncated");
        }
        zip_free(&inner);
        zip_free(&zip);
    }
    shelf_close(&shelf);
}

TEST(a_bundle_that_lost_its_start_says_that_it_is_truncated)
{
    for (int zip64 = 0; zip64 < 2; zip64++) {
        Zip zip = two_files(zip64);
        memmove(zip.file.data, zip.file.data + 1, --zip.file.size);
        expect_bad_zip(&zip, "truncated");
    }
}

static void expect_bad_byte(bool zip64, int from_end, unsigned char value, const char *cause)
{
    Zip zip = two_files(zip64);
    zip.file.data[(int)zip.end_at + from_end] = value;
    expect_bad_zip(&zip, cause);
}

TEST(a_damaged_directory_is_refused_whole)
{
    const int last = -(46 + 5 + 2), end64 = -(20 + 56);
    expect_bad_byte(false, 10, 1, "directory is damaged"); /* too low a count would hide b.txt */
    expect_bad_byte(false, 10, 3, "directory is damaged");
    expect_bad_byte(false, 15, 1, "truncated");
    expect_bad_byte(false, last + 3, 0, "directory is damaged");
    expect_bad_byte(false, last + 28, 6, "directory is damaged"); /* the size of its name */
    expect_bad_byte(true, end64 + 3, 0, "directory is damaged");
    expect_bad_byte(true, end64 + 39, 0xFF, "directory is damaged"); /* a vast count */
    expect_bad_byte(true, end64 + 47, 0xFF, "truncated");
    expect_bad_byte(true, end64 + 55, 0xFF, "truncated");

    Zip zip = two_files(true); /* a locator with no room for its record */
    memmove(zip.file.data, zip.file.data + zip.end_at - 30, zip.file.size = 30 + 22);
    expect_bad_zip(&zip, "directory is damaged");
}

TEST(one_part_of_a_split_archive_says_so)
{
    expect_bad_byte(false, 4, 1, "split");
    expect_bad_byte(true, -(20 + 56) + 16, 1, "split");
}

TEST(no_flipped_bit_ever_gives_wrong_bytes)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    size_t refused = 0, failed = 0, harmless = 0;
    for (int packing = 0; packing < ZIP_PACKINGS; packing++) {
        Zip zip = zip_begin();
        zip.zip64 = packing % 2;
        zip_add(&zip, bad_item((ZipPacking)packing));
        zip_end(&zip);
        for (size_t bit = 0; bit < zip.file.size * 8; bit++) {
            zip.file.data[bit / 8] ^= (unsigned char)(1 << bit % 8);
            if (shelf_mount_as(&shelf, &zip, SHELF_MEMORY)) {
                AssetRef ref = shelf_hold(&shelf, "bad.txt");
                bool ready = assetcache_state(shelf.cache, ref.id) == ASSET_READY;
                if (ready) CHECK_STR(shelf_text(&shelf, ref.id), text);
                ++*(ready ? &harmless : &failed);
                shelf_drop(&shelf, ref);
                shelf_unmount(&shelf);
            } else {
                refused++;
            }
            zip.file.data[bit / 8] ^= (unsigned char)(1 << bit % 8);
        }
        zip_free(&zip);
    }
    CHECK(refused > 0 && failed > 0 && harmless > 0);
    shelf_close(&shelf);
}

TEST(a_bundle_that_shrinks_after_mounting_fails_to_read_and_then_recovers)
{
    unsigned char *bytes = repetitive_bytes(400000);
    for (int packing = 0; packing < ZIP_PACKINGS; packing++) {
        Shelf shelf;
        shelf_begin(&shelf);
        shelf_open(&shelf);
        Zip zip = zip_begin();
        zip_add(&zip, zip_item("big.bin", bytes, 400000, (ZipPacking)packing));
        CHECK(zip.file.size > 30000);
        CHECK(shelf_mount_as(&shelf, &zip, SHELF_FILE));
        for (size_t size = 10; size <= 30000; size += 29990) { /* before and after its first read */
            assetcache_purge(shelf.cache);
            test_write(shelf.folder, "pack.zip", zip.file.data, size);
            expect_failure(&shelf, "big.bin", "pack.zip");
        }
        test_write(shelf.folder, "pack.zip", zip.file.data, zip.file.size);
        expect_bytes(&shelf, "big.bin", bytes, 400000);
        shelf_close(&shelf);
        zip_free(&zip);
    }
    free(bytes);
}

TEST(a_link_that_was_made_on_macos_is_not_taken_for_a_file)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    ZipItem item = bad_item(ZIP_STORED);
    item.unix_mode = 0120777;
    Zip zip = zip_begin();
    zip_add(&zip, item);
    zip.directory.data[5] = 19; /* the system that made it */
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    expect_failure(&shelf, "bad.txt", "symbolic link");
    shelf_close(&shelf);
}

TEST(damage_in_the_middle_of_a_long_stream_is_named)
{
    /* Far from both ends, where inflating takes its fast path: a bad code, then a bad distance. */
    static const uint32_t codes[][2] = {{0xC6, 8}, {1 << 5 | 30, 12}, {1 << 5 | 29, 12}};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        ZipItem item = zip_item("bad.txt", "", 0, ZIP_STORED);
        item.method = 8;
        item.size = 2000;
        zip_put_bits(&item.packed, 3, 3);
        for (int n = 0; n < 1000; n++) {
            if (n == 500) zip_put_code(&item.packed, codes[i][0], (int)codes[i][1]);
            zip_put_code(&item.packed, 0x91, 8);
        }
        expect_bad_item(item, "a bad code or distance");
    }
}

TEST(a_cut_bundle_is_not_taken_for_one_that_is_stored_inside_it)
{
    for (int descriptors = 0; descriptors < 2; descriptors++) {
        Zip inner = two_files(false), zip = zip_begin();
        zip.descriptors = descriptors;
        zip_add(&zip, zip_item("inner.zip", inner.file.data, inner.file.size, ZIP_STORED));
        zip_add_text(&zip, "next.txt", text);
        zip.ended = true;
        expect_bad_zip(&zip, "truncated");
        zip_free(&inner);
    }
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(an_encrypted_entry_says_so);
    RUN(another_compression_method_is_named);
    RUN(a_symbolic_link_is_not_taken_for_a_file);
    RUN(a_wrong_crc_fails_however_the_entry_is_packed);
    RUN(an_entry_never_inflates_past_its_declared_size);
    RUN(an_entry_shorter_than_it_declares_fails);
    RUN(a_size_that_the_data_could_not_give_is_refused_before_allocating);
    RUN(data_that_is_cut_short_says_so);
    RUN(an_entry_whose_header_is_not_where_it_should_be_fails);
    RUN(a_bad_block_header_fails);
    RUN(a_match_cannot_reach_before_the_start);
    RUN(the_symbols_that_have_a_code_but_no_meaning_fail);
    RUN(a_bad_table_of_codes_fails);
    RUN(a_file_that_is_no_zip_says_so);
    RUN(a_bundle_cut_at_any_length_says_that_it_is_truncated);
    RUN(a_bundle_that_lost_its_start_says_that_it_is_truncated);
    RUN(a_damaged_directory_is_refused_whole);
    RUN(one_part_of_a_split_archive_says_so);
    RUN(no_flipped_bit_ever_gives_wrong_bytes);
    RUN(a_bundle_that_shrinks_after_mounting_fails_to_read_and_then_recovers);
    RUN(a_link_that_was_made_on_macos_is_not_taken_for_a_file);
    RUN(damage_in_the_middle_of_a_long_stream_is_named);
    RUN(a_cut_bundle_is_not_taken_for_one_that_is_stored_inside_it);
    return check_end();
}
