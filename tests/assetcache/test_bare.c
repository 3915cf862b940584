/* The smallest build: no threads, no files and no debugging. */
#define ASSETCACHE_NO_OS
#define ASSETCACHE_NO_DEBUG
#define ASSETCACHE_STATIC
#define ASSETCACHE_IMPLEMENTATION
#include "bundle_rig.h"

TEST(without_the_os_a_zip_in_memory_loads_inside_update)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf.desc.workers = 0;
    shelf.desc.hot_reload = true;
    shelf_open(&shelf);
    Zip zip = zip_begin();
    zip_add_text(&zip, "a", "needs b");
    zip_add_text(&zip, "b", "hello");
    CHECK(shelf_mount_as(&shelf, &zip, SHELF_MEMORY));
    AssetRef ref = assetcache_acquire(shelf.cache, shelf.type, "a");
    assetcache_update(shelf.cache, 1);
    assetcache_update(shelf.cache, 1);
    CHECK_STR(shelf_text(&shelf, shelf_blob(&shelf, ref.id)->needs), "hello");
    shelf_unmount(&shelf);
    CHECK_EQ(assetcache_state(shelf.cache, ref.id), ASSET_FAILED);
    shelf_drop(&shelf, ref);
    shelf_close(&shelf);
    zip_free(&zip);
}

TEST(without_the_os_workers_and_folders_are_refused_and_it_says_so)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf.desc.workers = 1;
    CHECK(!assetcache_create(&shelf.desc));
    CHECK_HAS(shelf.log.text, "workers needs threads");
    shelf.desc.workers = 0;
    shelf.desc.root = shelf.folder;
    CHECK(!assetcache_create(&shelf.desc));
    CHECK_HAS(shelf.log.text, "there are no files with ASSETCACHE_NO_OS");
}

TEST(without_the_debug_layer_desc_debug_is_ignored_and_misuse_is_still_refused)
{
    Shelf shelf;
    shelf_begin(&shelf);
    shelf.desc.debug = true;
    shelf_open(&shelf);
    AssetRef ref = assetcache_acquire(shelf.cache, shelf.type, "a");
    CHECK(assetcache_release_at(shelf.cache, ref, "game.c", 1));
    CHECK(!assetcache_release_at(shelf.cache, ref, "game.c", 2));
    CHECK_STR(shelf.log.text, "assetcache: double release of a ref to \"a\" at game.c(2)\n");
    shelf_close(&shelf);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(without_the_os_a_zip_in_memory_loads_inside_update);
    RUN(without_the_os_workers_and_folders_are_refused_and_it_says_so);
    RUN(without_the_debug_layer_desc_debug_is_ignored_and_misuse_is_still_refused);
    return check_end();
}
