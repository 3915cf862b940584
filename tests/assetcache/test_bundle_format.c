/* Every form that a sound ZIP file takes, from a file and from memory. */
#define _FILE_OFFSET_BITS 64
#define _POSIX_C_SOURCE 200809L /* fseeko */
#include "bundle_rig.h"

/* The archive gives those bytes for that path. Frees it. */
static void expect_in_zip(Zip *zip, const char *path, const void *bytes, size_t size)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    for (int way = 0; way < SHELF_WAYS; way++) {
        CHECK(shelf_mount_as(&shelf, zip, way));
        expect_bytes(&shelf, path, bytes, size);
        shelf_unmount(&shelf);
    }
    shelf_close(&shelf);
    zip_free(zip);
}

static Zip hello_zip(bool zip64)
{
    Zip zip = zip_begin();
    zip.zip64 = zip64;
    zip_add_text(&zip, "first.txt", "first");
    zip_add_text(&zip, "a.txt", "hello");
    return zip;
}

static void expect_hello(Zip *zip)
{
    expect_in_zip(zip, "a.txt", "hello", 5);
}

/* Puts bytes into the finished archive, and corrects no offset. */
static void insert(Zip *zip, size_t at, const void *bytes, size_t size)
{
    size_t after = zip->file.size - at;
    zip_put_bytes(&zip->file, bytes, size);
    memmove(zip->file.data + at + size, zip->file.data + at, after);
    memcpy(zip->file.data + at, bytes, size);
}

/* ---- Data ------------------------------------------------------------------------------------ */

TEST(stored_and_deflated_entries_of_any_size_come_back_exactly)
{
    static const size_t sizes[] = {0, 1, 7, 15, 16, 17, 300, 16300, 16384, 40001, 300000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        unsigned char *bytes = repetitive_bytes(sizes[i]);
        for (int packing = 0; packing < ZIP_PACKINGS; packing++) {
            Zip zip = zip_begin();
            zip_add(&zip, zip_item("a.bin", bytes, sizes[i], (ZipPacking)packing));
            expect_in_zip(&zip, "a.bin", bytes, sizes[i]);
        }
        free(bytes);
    }
}

TEST(a_match_repeats_its_own_output_at_every_short_distance_and_length)
{
    ZipBytes bytes;
    memset(&bytes, 0, sizeof bytes);
    for (size_t distance = 1; distance <= 18; distance++) {
        for (size_t length = 3; length <= 260; length += length < 40 ? 1 : 11) {
            for (size_t i = 0; i < distance + length; i++)
                zip_put_bits(&bytes,
                             i < distance ? random_bits() : bytes.data[bytes.size - distance], 8);
        }
    }
    Zip zip = zip_begin();
    zip_add(&zip, zip_item("a.bin", bytes.data, bytes.size, ZIP_FIXED_CODES));
    expect_in_zip(&zip, "a.bin", bytes.data, bytes.size);
    free(bytes.data);
}

TEST(an_entry_packed_as_tightly_as_deflate_allows_is_not_called_impossible)
{
    /* One zero, then 20,000 matches of 258 bytes in two bits each. */
    enum { MATCHES = 20000, SIZE = 1 + 258 * MATCHES };
    const char *bits = "1 01 10111 00000 0111 000 000 100 000 000 000 000 000 000 000 000 000 000 "
                       "000 000 010 000 010  11 0 1111111 0 0101011 11 0 1000100 10 10  10";
    void *zeros = calloc(SIZE, 1);
    CHECK(zeros != NULL);
    ZipItem item = zip_item("a.bin", "", 0, ZIP_STORED);
    for (; *bits; bits++)
        if (*bits != ' ') zip_put_bits(&item.packed, *bits == '1', 1);
    zip_put_bits(&item.packed, 0, 2 * MATCHES);
    zip_put_code(&item.packed, 3, 2);
    item.method = 8;
    item.size = SIZE;
    item.crc = zip_crc(zeros, SIZE);
    Zip zip = zip_begin();
    zip_add(&zip, item);
    expect_in_zip(&zip, "a.bin", zeros, SIZE);
    free(zeros);
}

TEST(an_empty_file_may_be_deflated_with_no_data_at_all)
{
    ZipItem item = zip_item("a.bin", "", 0, ZIP_STORED);
    item.method = 8;
    Zip zip = zip_begin();
    zip_add(&zip, item);
    expect_in_zip(&zip, "a.bin", "", 0);
}

/* ---- Layout ---------------------------------------------------------------------------------- */

TEST(zip64_and_data_descriptors_work_alone_and_together)
{
    for (int form = 0; form < 4 * ZIP_PACKINGS; form++) {
        Zip zip = zip_begin();
        zip.zip64 = form & 1;
        zip.descriptors = form & 2;
        zip_add_text(&zip, "first.txt", "first");
        zip_add(&zip, zip_item("a.txt", "hello", 5, (ZipPacking)(form / 4)));
        expect_hello(&zip);
    }
}

TEST(a_zip64_field_holds_only_the_values_that_overflowed)
{
    Zip zip = zip_begin();
    zip_add_text(&zip, "first.txt", "first");
    size_t record = zip.directory.size;
    ZipItem item = zip_item("a.txt", "hello", 5, ZIP_FIXED_CODES);
    zip_put_bytes(&item.extra, "\1\0\10\0", 4);
    zip_put_bits(&item.extra, zip.file.size, 64);
    zip_add(&zip, item);
    memset(zip.directory.data + record + 42, 0xFF, 4); /* the offset alone */
    expect_hello(&zip);
}

TEST(the_zip64_end_record_may_be_extended)
{
    Zip zip = hello_zip(true);
    zip_end(&zip);
    zip.file.data[zip.end_at - 20 - 56 + 4] += 10;
    insert(&zip, zip.end_at - 20, "\x65\0\4\0\0\0more", 10);
    expect_hello(&zip);
}

TEST(unknown_long_and_malformed_extra_fields_are_stepped_over)
{
    static const size_t sizes[] = {0, 200, 230, 20000, 65000};
    for (size_t i = 0; i < COUNT_OF(sizes) * 2; i++) {
        Zip zip = zip_begin();
        ZipItem item = zip_item("a.txt", "hello", 5, i % 2 ? ZIP_STORED : ZIP_FIXED_CODES);
        zip_put_bits(&item.extra, 0xCAFE, 16);
        zip_put_bits(&item.extra, sizes[i / 2], 16);
        zip_put_bits(&item.extra, 0, 8 * (int)sizes[i / 2]);
        zip_put_bytes(&item.extra, "\x75\x70\xFF\xFF", 4); /* claims more than there is */
        zip_add(&zip, item);
        expect_hello(&zip);
    }
}

TEST(a_comment_may_be_as_long_as_possible_or_look_like_an_end_record)
{
    Zip empty = zip_begin();
    zip_end(&empty);
    for (int zip64 = 0; zip64 < 2; zip64++) {
        Zip zip = hello_zip(zip64);
        while (zip.comment.size < 65535) zip_put_bytes(&zip.comment, "PK\5", 3);
        expect_hello(&zip);
        zip = hello_zip(zip64);
        zip_put_bytes(&zip.comment, empty.file.data, empty.file.size);
        expect_hello(&zip);
    }
    zip_free(&empty);
}

TEST(data_may_come_before_the_archive_whether_or_not_its_offsets_allow_for_it)
{
    unsigned char *program = repetitive_bytes(100000);
    for (int form = 0; form < 4; form++) {
        Zip zip = zip_begin();
        zip.zip64 = form & 1;
        zip.base = form & 2 ? 100000 : 0;
        zip_add_text(&zip, "a.txt", "hello");
        zip_end(&zip);
        insert(&zip, 0, program, 100000);
        expect_hello(&zip);
    }
    free(program);
}

TEST(padding_may_follow_the_archive)
{
    Zip zip = hello_zip(false);
    zip_end(&zip);
    zip_put_bits(&zip.file, 0, 8 * 10240);
    expect_hello(&zip);
}

TEST(a_zip_stored_inside_another_is_just_a_file)
{
    Zip inner = hello_zip(false), outer = zip_begin();
    zip_end(&inner);
    zip_add(&outer, zip_item("inner.zip", inner.file.data, inner.file.size, ZIP_STORED));
    expect_in_zip(&outer, "inner.zip", inner.file.data, inner.file.size);
    zip_free(&inner);
}

TEST(an_empty_archive_mounts_and_holds_nothing)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    for (int way = 0; way < SHELF_WAYS; way++) {
        Zip zip = zip_begin();
        CHECK(shelf_mount_as(&shelf, &zip, way));
        expect_failure(&shelf, "a.txt", "no such file");
        shelf_unmount(&shelf);
        zip_free(&zip);
    }
    shelf_close(&shelf);
}

TEST(a_bundle_may_hold_more_than_65535_entries)
{
    Zip zip = zip_begin();
    zip.zip64 = true;
    for (int i = 0; i < 66000; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        zip_add(&zip, zip_item(name, name, strlen(name), ZIP_STORED));
    }
    expect_in_zip(&zip, "65999", "65999", 5);
}

/* Elsewhere the hole would really be written. */
#if !defined(__EMSCRIPTEN__) && !defined(_WIN32)
TEST(offsets_above_4_gib_work)
{
    const uint64_t hole = (uint64_t)5 << 30;
    for (int counted = 0; counted < 2; counted++) {
        Shelf shelf;
        shelf_begin(&shelf);
        shelf_open(&shelf);
        Zip zip = zip_begin();
        zip.zip64 = true;
        zip.base = counted ? hole : 0;
        zip_add_text(&zip, "a.txt", "hello");
        zip_end(&zip);
        FILE *file = fopen(shelf_path(&shelf, "big.zip"), "wb");
        CHECK(file && fseeko(file, (off_t)hole, SEEK_SET) == 0);
        CHECK(fwrite(zip.file.data, zip.file.size, 1, file) == 1 && fclose(file) == 0);
        CHECK(assetcache_mount(shelf.cache, shelf.path));
        expect_text(&shelf, "a.txt", "hello");
        shelf_close(&shelf);
        zip_free(&zip);
    }
}
#endif

/* ---- Names ----------------------------------------------------------------------------------- */

static void expect_name(const char *stored, const char *asked)
{
    Zip zip = zip_begin();
    zip_add_text(&zip, stored, "hello");
    expect_in_zip(&zip, asked, "hello", 5);
}

TEST(a_name_may_be_stored_in_any_spelling)
{
    expect_name("ui\\icons\\a.txt", "ui/icons/a.txt");
    expect_name("./ui//a.txt", "ui/a.txt");
    expect_name("ui/old/../a.txt", "ui/a.txt");
    expect_name("Textures/Walls/RUST.png", "textures\\walls\\rust.PNG");
    expect_name("map.txt", "Map.txt");
    expect_name("a#b c.txt", "a#b c.txt");
}

#define CAFE "caf\xC3\xA9.txt"

TEST(utf8_names_work_with_and_without_their_flag)
{
    expect_name(CAFE, CAFE);
    Zip zip = zip_begin();
    ZipItem item = zip_item("\xE5\x9C\xB0\xE5\x9B\xB3/" CAFE, "hello", 5, ZIP_STORED);
    item.flags = 1 << 11;
    zip_add(&zip, item);
    expect_in_zip(&zip, item.name, "hello", 5);
}

static Zip with_unicode_path(const char *name, const char *made_for, int version)
{
    Zip zip = zip_begin();
    ZipItem item = zip_item(name, "hello", 5, ZIP_STORED);
    zip_put_bits(&item.extra, 0x7075, 16);
    zip_put_bits(&item.extra, 5 + strlen(CAFE), 16);
    zip_put_bits(&item.extra, (uint64_t)version, 8);
    zip_put_bits(&item.extra, zip_crc(made_for, strlen(made_for)), 32);
    zip_put_bytes(&item.extra, CAFE, strlen(CAFE));
    zip_add(&zip, item);
    return zip;
}

TEST(a_unicode_path_field_gives_the_name_unless_it_is_out_of_date)
{
    Zip zip = with_unicode_path("caf\x82.txt", "caf\x82.txt", 1);
    expect_in_zip(&zip, CAFE, "hello", 5);
    zip = with_unicode_path("a.txt", "caf\x82.txt", 1);
    expect_hello(&zip);
    zip = with_unicode_path("a.txt", "a.txt", 2);
    expect_hello(&zip);
}

TEST(three_spellings_of_a_path_in_a_bundle_are_one_asset)
{
    static const char *const paths[] = {"ui/icon.png", "./ui/icon.png", "ui/../ui/icon.png"};
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    Zip zip = zip_begin();
    zip_add_text(&zip, "ui/icon.png", "icon");
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    AssetRef refs[3];
    for (int i = 0; i < 3; i++) refs[i] = shelf_hold(&shelf, paths[i]);
    CHECK_STR(shelf_text(&shelf, refs[0].id), "icon");
    for (int i = 0; i < 3; i++) CHECK_EQ(refs[i].id.bits, refs[0].id.bits);
    for (int i = 0; i < 3; i++) shelf_drop(&shelf, refs[i]);
    CHECK_EQ(shelf.loads, 1);
    shelf_close(&shelf);
}

TEST(two_names_that_differ_only_in_case_fail_unless_case_matters)
{
    for (int sensitive = 0; sensitive < 2; sensitive++) {
        Shelf shelf;
        shelf_begin(&shelf);
        shelf.desc.case_sensitive = sensitive;
        shelf_open(&shelf);
        Zip zip = hello_zip(false);
        zip_add_text(&zip, "Maps/town.txt", "upper");
        zip_add_text(&zip, "maps/town.txt", "lower");
        CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
        if (sensitive) {
            expect_text(&shelf, "Maps/town.txt", "upper");
            expect_text(&shelf, "maps/town.txt", "lower");
            expect_failure(&shelf, "A.txt", "no such file");
        } else {
            expect_failure(&shelf, "MAPS/town.txt", "Maps/town.txt");
            expect_failure(&shelf, "MAPS/town.txt", "maps/town.txt");
        }
        expect_text(&shelf, "a.txt", "hello");
        shelf_close(&shelf);
    }
}

TEST(the_later_of_two_entries_with_one_name_wins)
{
    Zip zip = zip_begin();
    zip_add_text(&zip, "a.txt", "older");
    zip_add_text(&zip, "a.txt", "hello");
    expect_hello(&zip);
}

TEST(a_folder_in_a_bundle_is_no_asset)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    Zip zip = zip_begin();
    zip_add_text(&zip, "ui/", "");
    zip_add_text(&zip, "maps\\", "");
    zip_add_text(&zip, "ui/a.txt", "hello");
    CHECK(shelf_mount(&shelf, &zip, "pack.zip"));
    expect_failure(&shelf, "ui", "no such file");
    expect_failure(&shelf, "maps", "no such file");
    expect_text(&shelf, "ui/a.txt", "hello");
    shelf_close(&shelf);
}

TEST(no_name_leaves_the_mount_or_passes_for_another)
{
    static const char *const names[] = {"../a.txt", "..\\a.txt", "ui/../../a.txt", "C:\\a.txt"};
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    Zip base = hello_zip(false), zip = zip_begin();
    CHECK(shelf_mount(&shelf, &base, "base.zip"));
    test_write_text(shelf.folder, "a.txt", "outside");
    for (size_t i = 0; i < COUNT_OF(names); i++) zip_add_text(&zip, names[i], "escaped");
    ZipItem item = zip_item("a.txt\0.png", "escaped", 7, ZIP_STORED);
    item.name_size = 10;
    zip_add(&zip, item);
    zip_add_text(&zip, "", "escaped");
    zip_add_text(&zip, "b.txt", "bee");
    CHECK(shelf_mount(&shelf, &zip, "mods/pack.zip"));
    for (size_t i = 0; i < COUNT_OF(names); i++) expect_failure(&shelf, names[i], "a.txt");
    expect_text(&shelf, "a.txt", "hello");
    expect_text(&shelf, "b.txt", "bee");
    shelf_close(&shelf);
}

/* ---- Odd but sound archives ------------------------------------------------------------------ */

TEST(a_count_of_entries_may_have_wrapped_around_or_stopped_at_16_bits)
{
    Zip zip = zip_begin();
    for (int i = 0; i < 70000; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        zip_add(&zip, zip_item(name, name, strlen(name), ZIP_STORED));
    }
    zip_end(&zip);
    Shelf shelf;
    shelf_begin(&shelf);
    shelf_open(&shelf);
    for (int stopped = 0; stopped < 2; stopped++) {
        if (stopped) memset(zip.file.data + zip.end_at + 8, 0xFF, 4);
        CHECK(shelf_mount_as(&shelf, &zip, SHELF_MEMORY));
        expect_text(&shelf, "69999", "69999");
    }
    shelf_close(&shelf);
    zip_free(&zip);
}

TEST(the_last_name_may_hold_the_signature_of_any_record)
{
    static const char *const signatures[] = {"PK\6\7", "PK\6\6", "PK\5\6", "PK\1\2", "PK\3\4"};
    for (size_t form = 0; form < COUNT_OF(signatures) * 24; form++) {
        char name[32] = {0};
        memcpy(name + form % 24, signatures[form / 24], 4);
        ZipItem item = zip_item("", "odd", 3, ZIP_STORED);
        item.name = name;
        item.name_size = sizeof name;
        Zip zip = hello_zip(false);
        zip_add(&zip, item);
        expect_hello(&zip);
    }
}

TEST(anything_may_follow_the_archive)
{
    /* Among the sizes are those that put its end record across two of the pieces that are read. */
    static const size_t sizes[] = {67530, 67550, 67560, 67563, 67570, 67584, 67600, 300000};
    static const char false_end[] = "PK\5\6\0\0\0\0\1\0\1\0\x40\0\0\0\0\0\0\0\0";
    Zip empty = zip_begin();
    zip_end(&empty);
    for (size_t form = 0; form < 2 * (COUNT_OF(sizes) + 3); form++) {
        Zip zip = hello_zip(form % 2);
        zip_end(&zip);
        zip_put_bytes(&zip.file, "PADDING", 7);
        if (form / 2 == 1) zip_put_bytes(&zip.file, false_end, sizeof false_end);
        if (form / 2 == 2) zip_put_bytes(&zip.file, empty.file.data, empty.file.size);
        for (size_t i = 7; form / 2 >= 3 && i < sizes[form / 2 - 3]; i++)
            zip_put_bytes(&zip.file, "P", 1);
        expect_hello(&zip);
    }
    zip_free(&empty);
}

TEST(of_two_archives_in_one_file_the_last_counts_unless_it_is_a_comment)
{
    Zip other = zip_begin(), zip = hello_zip(false);
    zip_add_text(&other, "a.txt", "other");
    zip_end(&other);
    zip_end(&zip);
    insert(&zip, 0, "gap", 3);
    insert(&zip, 0, other.file.data, other.file.size);
    expect_hello(&zip);
    zip = hello_zip(false);
    zip_put_bytes(&zip.comment, other.file.data, other.file.size);
    expect_hello(&zip);
    zip_free(&other);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(stored_and_deflated_entries_of_any_size_come_back_exactly);
    RUN(a_match_repeats_its_own_output_at_every_short_distance_and_length);
    RUN(an_entry_packed_as_tightly_as_deflate_allows_is_not_called_impossible);
    RUN(an_empty_file_may_be_deflated_with_no_data_at_all);
    RUN(zip64_and_data_descriptors_work_alone_and_together);
    RUN(a_zip64_field_holds_only_the_values_that_overflowed);
    RUN(the_zip64_end_record_may_be_extended);
    RUN(unknown_long_and_malformed_extra_fields_are_stepped_over);
    RUN(a_comment_may_be_as_long_as_possible_or_look_like_an_end_record);
    RUN(data_may_come_before_the_archive_whether_or_not_its_offsets_allow_for_it);
    RUN(padding_may_follow_the_archive);
    RUN(a_zip_stored_inside_another_is_just_a_file);
    RUN(an_empty_archive_mounts_and_holds_nothing);
    RUN(a_bundle_may_hold_more_than_65535_entries);
#if !defined(__EMSCRIPTEN__) && !defined(_WIN32)
    RUN(offsets_above_4_gib_work);
#endif
    RUN(a_name_may_be_stored_in_any_spelling);
    RUN(utf8_names_work_with_and_without_their_flag);
    RUN(a_unicode_path_field_gives_the_name_unless_it_is_out_of_date);
    RUN(three_spellings_of_a_path_in_a_bundle_are_one_asset);
    RUN(two_names_that_differ_only_in_case_fail_unless_case_matters);
    RUN(the_later_of_two_entries_with_one_name_wins);
    RUN(a_folder_in_a_bundle_is_no_asset);
    RUN(no_name_leaves_the_mount_or_passes_for_another);
    RUN(a_count_of_entries_may_have_wrapped_around_or_stopped_at_16_bits);
    RUN(the_last_name_may_hold_the_signature_of_any_record);
    RUN(anything_may_follow_the_archive);
    RUN(of_two_archives_in_one_file_the_last_counts_unless_it_is_a_comment);
    return check_end();
}
