/* Mounting and unmounting patches under live refs. Each test runs with no workers and with four. */
#include "bundle_rig.h"

static int workers;

/* car needs wheel; sign stands alone. All come from base.zip, and car and sign are held. */
typedef struct Garage {
    Shelf shelf;
    AssetRef car, sign;
    AssetId wheel;
} Garage;

#define BASE "needs wheel 1|wheel 1|sign 1"

static void garage_open(Garage *g)
{
    shelf_begin(&g->shelf);
    g->shelf.desc.workers = workers;
    shelf_open(&g->shelf);
    MOUNT(&g->shelf, "base.zip", "car", "needs wheel 1", "wheel", "wheel 1", "sign", "sign 1",
          "spare", "spare 1");
    g->car = shelf_hold(&g->shelf, "car");
    g->sign = shelf_hold(&g->shelf, "sign");
    g->wheel = shelf_blob(&g->shelf, g->car.id)->needs;
}

static void garage_close(Garage *g)
{
    shelf_drop(&g->shelf, g->car);
    shelf_drop(&g->shelf, g->sign);
    CHECK_EQ(assetcache_count(g->shelf.cache), 0);
    shelf_close(&g->shelf);
}

static const char *seen(Garage *g)
{
    static char text[128];
    snprintf(text, sizeof text, "%s|%s|%s", shelf_text(&g->shelf, g->car.id),
             shelf_text(&g->shelf, g->wheel), shelf_text(&g->shelf, g->sign.id));
    return text;
}

/* Plays frames until the change of mounts ends: all but the last see before, and that one after. */
static void expect_swap(Garage *g, const char *before, const char *after, AssetState end)
{
    while (assetcache_mount_state(g->shelf.cache) == ASSET_LOADING) {
        CHECK_STR(seen(g), before);
        test_pause();
        assetcache_update(g->shelf.cache, 0.01);
    }
    CHECK_EQ(assetcache_mount_state(g->shelf.cache), end);
    CHECK_STR(seen(g), after);
}

static size_t mount_count(Garage *g)
{
    return assetcache_mounts(g->shelf.cache, NULL, 0);
}

/* Each step is '+' or '-', then the name of a bundle to mount or unmount. */
static bool change(Garage *g, const char *first, const char *second, const char *third)
{
    const char *steps[3] = {first, second, third};
    char paths[3][sizeof g->shelf.path];
    AssetMountDesc descs[3];
    memset(descs, 0, sizeof descs);
    size_t count = 0;
    for (; count < 3 && steps[count]; count++) {
        memcpy(paths[count], shelf_path(&g->shelf, steps[count] + 1), sizeof paths[count]);
        descs[count].path = paths[count];
        descs[count].unmount = steps[count][0] == '-';
    }
    return assetcache_change_mounts(g->shelf.cache, descs, count);
}

TEST(a_patch_swaps_into_old_and_new_refs_at_once_and_unmounting_rolls_back)
{
    const char *patched = "needs wheel 1|wheel 2|sign 2";
    Garage g;
    garage_open(&g);
    MOUNT(&g.shelf, "patch.zip", "wheel", "wheel 2", "sign", "sign 2", "spare", "spare 2");
    expect_swap(&g, BASE, patched, ASSET_READY);
    CHECK_EQ(assetcache_version(g.shelf.cache, g.car.id), 2); /* with its dependency */
    expect_text(&g.shelf, "sign", "sign 2");
    expect_text(&g.shelf, "spare", "spare 2");

    CHECK(assetcache_unmount(g.shelf.cache, shelf_path(&g.shelf, "patch.zip")));
    expect_swap(&g, patched, BASE, ASSET_READY);
    expect_text(&g.shelf, "spare", "spare 1");
    garage_close(&g);
}

TEST(a_patch_that_changes_nothing_loaded_reloads_nothing)
{
    Garage g;
    garage_open(&g);
    MOUNT(&g.shelf, "new.zip", "spare", "spare 2");
    CHECK_EQ(assetcache_mount_state(g.shelf.cache), ASSET_READY);
    MOUNT(&g.shelf, "same.zip", "wheel", "wheel 1", "sign", "sign 2");
    expect_swap(&g, BASE, "needs wheel 1|wheel 1|sign 2", ASSET_READY);
    CHECK_EQ(assetcache_version(g.shelf.cache, g.wheel), 1);
    CHECK_EQ(assetcache_version(g.shelf.cache, g.car.id), 1);
    garage_close(&g);
}

TEST(a_patch_with_one_bad_entry_changes_nothing_and_says_why)
{
    static const char *const texts[] = {"broken", "needs absent", "wheel 2"};
    static const char *const causes[] = {"the loader says no", "no such file", "wrong CRC"};
    for (int i = 0; i < 3; i++) {
        Garage g;
        garage_open(&g);
        Zip zip = zip_begin();
        zip_add_text(&zip, "sign", "sign 2");
        zip_add_text(&zip, "spare", "spare 2");
        ZipItem item = zip_item("wheel", texts[i], strlen(texts[i]), ZIP_STORED);
        item.crc += i == 2;
        zip_add(&zip, item);
        CHECK(shelf_mount(&g.shelf, &zip, "patch.zip"));
        AssetRef spare = assetcache_acquire(g.shelf.cache, g.shelf.type, "spare");
        expect_swap(&g, BASE, BASE, ASSET_FAILED);
        CHECK_HAS(assetcache_mount_error(g.shelf.cache), "wheel");
        CHECK_HAS(assetcache_mount_error(g.shelf.cache), causes[i]);
        CHECK_EQ(mount_count(&g), 1);
        CHECK_EQ(assetcache_version(g.shelf.cache, g.sign.id), 1);
        assetcache_wait(g.shelf.cache, spare.id);
        CHECK_STR(shelf_text(&g.shelf, spare.id), "spare 1"); /* though asked for meanwhile */
        shelf_drop(&g.shelf, spare);

        MOUNT(&g.shelf, "patch.zip", "sign", "sign 3");
        expect_swap(&g, BASE, "needs wheel 1|wheel 1|sign 3", ASSET_READY);
        CHECK(assetcache_mount_error(g.shelf.cache) == NULL);
        garage_close(&g);
    }
}

TEST(a_sound_copy_of_a_bundle_repairs_what_failed_in_a_damaged_one)
{
    for (int same_name = 0; same_name < 2; same_name++) {
        Garage g;
        garage_open(&g);
        Zip zip = zip_begin();
        zip_add(&zip, zip_item("horn", "horn 1", 6, ZIP_STORED));
        zip.file.data[zip.file.size - 1] ^= 1; /* so its size and CRC are still the sound one's */
        CHECK(shelf_mount(&g.shelf, &zip, "extra.zip"));
        AssetRef horn = shelf_hold(&g.shelf, "horn");
        CHECK_HAS(assetcache_error(g.shelf.cache, horn.id), "wrong CRC");
        assetcache_purge(g.shelf.cache);

        MOUNT(&g.shelf, same_name ? "extra.zip" : "other.zip", "horn", "horn 1");
        CHECK_EQ(assetcache_wait_mounts(g.shelf.cache), ASSET_READY);
        CHECK_EQ(assetcache_wait(g.shelf.cache, horn.id), ASSET_READY);
        CHECK_STR(shelf_text(&g.shelf, horn.id), "horn 1");
        shelf_drop(&g.shelf, horn);
        garage_close(&g);
    }
}

TEST(several_bundles_change_in_one_step)
{
    const char *second = "needs wheel 2|wheel 2|sign 2";
    Garage g;
    garage_open(&g);
    PACK(&g.shelf, "cars.zip", "car", "needs wheel 2", "sign", "sign 2");
    PACK(&g.shelf, "wheels.zip", "wheel", "wheel 2");
    CHECK(change(&g, "-base.zip", "+cars.zip", "+wheels.zip"));
    expect_swap(&g, BASE, second, ASSET_READY);
    CHECK_EQ(mount_count(&g), 2);
    CHECK_EQ(assetcache_version(g.shelf.cache, g.car.id), 2);

    CHECK(change(&g, "-cars.zip", "+base.zip", "-wheels.zip"));
    expect_swap(&g, second, BASE, ASSET_READY);
    CHECK_EQ(mount_count(&g), 1);
    garage_close(&g);
}

TEST(one_bad_bundle_stops_the_whole_step)
{
    Garage g;
    garage_open(&g);
    PACK(&g.shelf, "cars.zip", "car", "needs wheel 2", "sign", "sign 2");
    PACK(&g.shelf, "wheels.zip", "wheel", "broken");
    test_write_text(g.shelf.folder, "junk.zip", "junk");
    CHECK(!change(&g, "-base.zip", "+cars.zip", "+junk.zip"));
    CHECK_HAS(assetcache_mount_error(g.shelf.cache), "junk.zip");
    expect_swap(&g, BASE, BASE, ASSET_FAILED);
    CHECK(change(&g, "-base.zip", "+cars.zip", "+wheels.zip"));
    expect_swap(&g, BASE, BASE, ASSET_FAILED);
    CHECK_EQ(mount_count(&g), 1);
    expect_text(&g.shelf, "spare", "spare 1");
    garage_close(&g);
}

TEST(a_patch_can_bring_a_new_dependency_and_unmounting_lets_it_go)
{
    const char *patched = "needs wheel 1|needs tyre|sign 1";
    Garage g;
    garage_open(&g);
    MOUNT(&g.shelf, "patch.zip", "wheel", "needs tyre", "tyre", "tyre 2");
    expect_swap(&g, BASE, patched, ASSET_READY);
    CHECK_STR(shelf_text(&g.shelf, shelf_blob(&g.shelf, g.wheel)->needs), "tyre 2");
    CHECK(change(&g, "-patch.zip", NULL, NULL));
    expect_swap(&g, patched, BASE, ASSET_READY);
    assetcache_purge(g.shelf.cache);
    CHECK_EQ(assetcache_count(g.shelf.cache), 3);
    garage_close(&g);
}

TEST(what_only_the_patch_has_fails_on_unmounting_and_recovers_on_mounting)
{
    const char *patched = "needs wheel 1|wheel 1|sign 2";
    Garage g;
    garage_open(&g);
    MOUNT(&g.shelf, "boats.zip", "boat", "needs sail");
    AssetRef boat = shelf_hold(&g.shelf, "boat");
    for (int round = 0; round < 2; round++) {
        CHECK_EQ(assetcache_state(g.shelf.cache, boat.id), ASSET_FAILED);
        CHECK_HAS(assetcache_error(g.shelf.cache, boat.id), "sail");
        MOUNT(&g.shelf, "patch.zip", "sail", "sail 2", "sign", "sign 2");
        expect_swap(&g, BASE, patched, ASSET_READY);
        CHECK_EQ(assetcache_wait(g.shelf.cache, boat.id), ASSET_READY);
        CHECK(change(&g, "-patch.zip", NULL, NULL));
        expect_swap(&g, patched, BASE, ASSET_READY);
    }
    shelf_drop(&g.shelf, boat);
    garage_close(&g);
}

TEST(patches_stack_and_one_can_leave_from_the_middle)
{
    Garage g;
    garage_open(&g);
    MOUNT(&g.shelf, "2.zip", "wheel", "wheel 2", "sign", "sign 2");
    MOUNT(&g.shelf, "3.zip", "sign", "sign 3"); /* while the first is under way */
    CHECK_EQ(assetcache_wait_mounts(g.shelf.cache), ASSET_READY);
    CHECK(change(&g, "-2.zip", NULL, NULL));
    expect_swap(&g, "needs wheel 1|wheel 2|sign 3", "needs wheel 1|wheel 1|sign 3", ASSET_READY);
    CHECK(change(&g, "+base.zip", NULL, NULL)); /* moves to the top */
    expect_swap(&g, "needs wheel 1|wheel 1|sign 3", BASE, ASSET_READY);
    CHECK_EQ(mount_count(&g), 2);
    garage_close(&g);
}

TEST(a_load_that_was_under_way_ends_with_the_patched_bytes)
{
    for (int round = 0; round < 20; round++) {
        Garage g;
        garage_open(&g);
        PACK(&g.shelf, "patch.zip", "spare", "spare 2", "sign", round % 2 ? "sign 1" : "sign 2");
        AssetRef spare = assetcache_acquire(g.shelf.cache, g.shelf.type, "spare");
        if (round % 4 > 1) assetcache_work(g.shelf.cache, -1); /* loaded, but not yet finished */
        CHECK(change(&g, "+patch.zip", NULL, NULL));
        CHECK_EQ(assetcache_wait_mounts(g.shelf.cache), ASSET_READY);
        assetcache_wait(g.shelf.cache, spare.id);
        CHECK_STR(shelf_text(&g.shelf, spare.id), "spare 2");
        shelf_drop(&g.shelf, spare);
        garage_close(&g);
    }
}

TEST(the_cache_can_be_destroyed_in_the_middle_of_a_patch)
{
    Garage g;
    garage_open(&g);
    MOUNT(&g.shelf, "2.zip", "wheel", "wheel 2");
    MOUNT(&g.shelf, "3.zip", "sign", "sign 3");
    CHECK_EQ(assetcache_mount_state(g.shelf.cache), ASSET_LOADING);
    shelf_close(&g.shelf); /* checks that nothing leaks */
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    for (workers = -1; workers <= (TEST_THREADS ? 4 : -1); workers += 5) {
        RUN(a_patch_swaps_into_old_and_new_refs_at_once_and_unmounting_rolls_back);
        RUN(a_patch_that_changes_nothing_loaded_reloads_nothing);
        RUN(a_patch_with_one_bad_entry_changes_nothing_and_says_why);
        RUN(a_sound_copy_of_a_bundle_repairs_what_failed_in_a_damaged_one);
        RUN(several_bundles_change_in_one_step);
        RUN(one_bad_bundle_stops_the_whole_step);
        RUN(a_patch_can_bring_a_new_dependency_and_unmounting_lets_it_go);
        RUN(what_only_the_patch_has_fails_on_unmounting_and_recovers_on_mounting);
        RUN(patches_stack_and_one_can_leave_from_the_middle);
        RUN(a_load_that_was_under_way_ends_with_the_patched_bytes);
        RUN(the_cache_can_be_destroyed_in_the_middle_of_a_patch);
    }
    return check_end();
}
