/* Fails each allocation, open, read and look at a file in turn, under one workload. Whatever
   fails must say so, leave the rest whole, and work when it is tried again. */
#include "fake_system.h"

static Shelf shelf;
static const char *folder;
static char base[1024], patch[1024];
static bool failure_seen, fault_lasts;
static AssetType parts;

/* Memory that has run out for good comes back once a step has failed. */
static void note_failure(void)
{
    failure_seen = true;
    shelf.alloc.keep_failing = false;
}

#define RETRY(step)                         \
    for (int tries = 0; !(step); tries++) { \
        CHECK(tries < 2);                   \
        note_failure();                     \
    }

static bool is_sound(AssetId id)
{
    AssetState state = assetcache_wait(shelf.cache, id);
    CHECK(state == ASSET_READY || (state == ASSET_FAILED && assetcache_error(shelf.cache, id)));
    return !assetcache_error(shelf.cache, id);
}

/* Reloads all that has an error, and tells whether that was nothing. */
static bool all_are_sound(void)
{
    bool sound = true;
    AssetCacheIter iter = assetcache_iter(shelf.cache);
    for (AssetId id; (id = assetcache_next(&iter)).bits;) {
        if (is_sound(id)) continue;
        assetcache_reload(shelf.cache, id);
        sound = false;
    }
    return sound;
}

static AssetRef hold(AssetType type, const char *path)
{
    AssetRef ref;
    size_t count = assetcache_count(shelf.cache);
    RETRY((ref = assetcache_acquire(shelf.cache, type, path)).ticket ||
          (CHECK_EQ(assetcache_count(shelf.cache), count), false));
    RETRY(is_sound(ref.id) || (note_failure(), all_are_sound(), false));
    return ref;
}

/* What is at the end of the chain of dependencies. */
static const char *leaf_text(AssetId id)
{
    while (shelf_blob(&shelf, id)->needs.bits) id = shelf_blob(&shelf, id)->needs;
    return shelf_text(&shelf, id);
}

static bool load_part(AssetLoad *load)
{
    char *two = (char *)assetload_scratch(load, 2, 1);
    if (!two) return assetload_fail(load, "out of memory");
    if (!assetload_read_part(load, NULL, 6, two, 2)) return false;
    const char *name = (const char *)assetload_read(load, "/name", NULL);
    CHECK(!name || (memcmp(two, "..", 2) == 0 && strcmp(name, "named") == 0));
    if (!name || !assetload_exists(load, "/name")) return false;
    if (assetfile_read(assetload_open(load, "/name"), 3, two, 2) != 2) return false;
    CHECK(memcmp(two, "ed", 2) == 0);
    return true;
}

static void count_file(void *user, const char *path)
{
    (void)path, ++*(int *)user;
}

static bool change_mount(const char *path, bool unmount, AssetId watched)
{
    char before[16];
    snprintf(before, sizeof before, "%s", leaf_text(watched));
    bool accepted =
        unmount ? assetcache_unmount(shelf.cache, path) : assetcache_mount(shelf.cache, path);
    if (accepted && assetcache_wait_mounts(shelf.cache) == ASSET_READY) return true;
    CHECK(assetcache_mount_error(shelf.cache));
    CHECK_STR(leaf_text(watched), before);
    return false;
}

static bool reload(AssetId id)
{
    uint32_t version = assetcache_version(shelf.cache, id);
    CHECK(assetcache_reload(shelf.cache, id));
    bool sound = is_sound(id);
    CHECK_EQ(assetcache_version(shelf.cache, id), version + sound);
    return sound;
}

static void set_up(void)
{
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = blob_load;
    desc.unload = blob_unload;
    desc.user = &shelf;
    RETRY((shelf.cache = assetcache_create(&shelf.desc)) != NULL);
    RETRY((shelf.type = assetcache_register(shelf.cache, &desc)).bits);
    desc.load = load_part;
    desc.unload = NULL;
    desc.sub_assets = true;
    desc.whole_type = shelf.type;
    RETRY((parts = assetcache_register(shelf.cache, &desc)).bits);
    RETRY(assetcache_mount(shelf.cache, base));
}

static void work(void)
{
    set_up();
    AssetRef level = hold(shelf.type, "maps/level"), ring = hold(shelf.type, "ring/a");
    AssetRef part = hold(parts, "maps/level#door");
    AssetId png = assetcache_find(shelf.cache, shelf.type, "art/png", 0);
    CHECK_STR(leaf_text(level.id), "old");
    RETRY(reload(png));
    RETRY(reload(ring.id));
    RETRY(change_mount(patch, false, level.id));
    CHECK_STR(leaf_text(level.id), "new");
    RETRY(change_mount(patch, true, level.id));
    CHECK_STR(leaf_text(level.id), "old");

    int files = 0;
    RETRY(assetcache_list(shelf.cache, NULL, count_file, &files));
    CHECK_EQ(files, 6);
    AssetRef made;
    Blob *blob = blob_new("made", 4);
    RETRY((made = assetcache_insert(shelf.cache, shelf.type, "art/png", blob, 4)).ticket);
    shelf.loads++;
    RETRY(is_sound(png) || (note_failure(), all_are_sound(), false));
    CHECK_STR(leaf_text(level.id), "made");

    uint32_t version = assetcache_version(shelf.cache, ring.id);
    for (int i = 0; i < 3; i++) assetcache_update(shelf.cache, 1); /* the files are looked at */
    CHECK_EQ(assetcache_version(shelf.cache, ring.id), version);
    shelf_drop(&shelf, level), shelf_drop(&shelf, ring), shelf_drop(&shelf, part);
    shelf_drop(&shelf, made);
    CHECK_EQ(assetcache_count(shelf.cache), 0);
    shelf_close(&shelf);
}

static void write_files(void)
{
    shelf_begin(&shelf);
    snprintf(base, sizeof base, "%s", PACK(&shelf, "base.zip", "art/mat", "needs png"));
    snprintf(patch, sizeof patch, "%s",
             PACK(&shelf, "patch.zip", "art/png", "needs /extra", "extra", "new"));
    folder = test_folder();
    test_write_text(folder, "maps/level", "needs ../art/mat");
    test_write_text(folder, "art/png", "old");
    test_write_text(folder, "ring/a", "needs b");
    test_write_text(folder, "ring/b", "needs a");
    test_write_text(folder, "name", "named");
}

/* Runs the workload with its nth call of a kind (CALL_KINDS: allocations) failing, and tells
   whether it made that many. */
static bool work_with_fault(Call kind, int nth)
{
    int files = open_files();
    AssetCacheDesc desc = shelf.desc;
    memset(&shelf, 0, sizeof shelf);
    memset(&os, 0, sizeof os);
    shelf.desc = desc;
    shelf.desc.root = folder;
    shelf.desc.hot_reload = true;
    if (kind == CALL_KINDS) shelf.alloc.fail_at = (size_t)nth;
    else os.fail_at[kind] = nth;
    shelf.alloc.keep_failing = fault_lasts;
    failure_seen = false;
    work();
    CHECK_EQ(open_files(), files);
    bool reached = kind == CALL_KINDS ? shelf.alloc.failures > 0 : os.calls[kind] >= nth;
    CHECK(reached || !failure_seen);
    return reached;
}

static void fail_each(Call kind, const char *what, int least)
{
    int count = 0;
    if (!folder) write_files();
    while (work_with_fault(kind, count + 1)) count++;
    printf("failed %d %s in turn\n", count, what);
    CHECK(count >= least);
}

TEST(each_allocation_may_fail)
{
    fail_each(CALL_KINDS, "allocations", 100);
}

TEST(memory_may_run_out_at_any_allocation_and_stay_out)
{
    fault_lasts = true;
    fail_each(CALL_KINDS, "allocations and all after them", 100);
    fault_lasts = false;
}

TEST(each_open_may_fail)
{
    fail_each(CALL_OPEN, "opens", 20);
}

TEST(each_read_may_fail)
{
    fail_each(CALL_READ, "reads", 20);
}

TEST(each_look_at_a_files_status_may_fail)
{
    fail_each(CALL_STAT, "looks at a file's status", 20);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(each_allocation_may_fail);
    RUN(memory_may_run_out_at_any_allocation_and_stay_out);
    RUN(each_open_may_fail);
    RUN(each_read_may_fail);
    RUN(each_look_at_a_files_status_may_fail);
    return check_end();
}
