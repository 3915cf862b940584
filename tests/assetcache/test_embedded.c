/* Assets inside the files of others: assetload_depend_bytes, and release_whole. */
#include "rig.h"

/* A model's file is "name=bytes;name=bytes...", and each piece becomes a node. A name that starts
   with ? is optional, and one that starts with + has the variant 1. */
typedef struct Model {
    int count;
    AssetId ids[4];
    Node *nodes[4];
} Model;

static AssetType models;

static bool model_load(AssetLoad *load)
{
    char name[32], bytes[96];
    Model *model = (Model *)calloc(1, sizeof *model);
    int used;
    CHECK(model);
    for (const char *p = (const char *)load->bytes;
         sscanf(p, "%31[^=]=%95[^;]%n", name, bytes, &used) == 2; p += used + (p[used] == ';')) {
        model->ids[model->count++] =
            assetload_depend_bytes(load, world.type, name, bytes, strlen(bytes), name[0] == '+',
                                   name[0] == '?' ? ASSET_OPTIONAL : 0);
        memset(bytes, '#', sizeof bytes);
    }
    load->data = model;
    return true;
}

static bool model_finish(AssetLoad *load)
{
    Model *model = (Model *)load->data;
    for (int i = 0; i < model->count; i++)
        model->nodes[i] = (Node *)assetload_get(load, model->ids[i]);
    return true;
}

static void free_data(void *data, void *user)
{
    (void)user, free(data);
}

static void start(int workers)
{
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = model_load;
    desc.finish = model_finish;
    desc.unload = free_data;
    world_start(workers);
    models = assetcache_register(world.cache, &desc);
}

static AssetRef hold(const char *path, const char *text)
{
    world_put(path, text);
    AssetRef ref = assetcache_acquire(world.cache, models, path);
    assetcache_wait(world.cache, ref.id);
    CHECK(assetcache_check(world.cache));
    return ref;
}

static const Model *model_of(AssetRef ref)
{
    CHECK_EQ(assetcache_state(world.cache, ref.id), ASSET_READY);
    return (const Model *)assetcache_get(world.cache, ref.id);
}

TEST(equal_bytes_are_loaded_once_and_go_with_their_last_holder)
{
    start(WORKERS(2));
    AssetRef car = hold("car", "paint=red"), van = hold("dir/van", "skin=red;trim=blue");
    CHECK(model_of(car)->nodes[0] == model_of(van)->nodes[0]);
    CHECK_STR(model_of(van)->nodes[0]->text, "red");
    CHECK_STR(model_of(van)->nodes[1]->text, "blue");
    CHECK_STR(assetcache_path(world.cache, model_of(van)->ids[0]), "paint");
    CHECK_EQ(world.live, 2);
    world_release(car);
    assetcache_purge(world.cache);
    CHECK_EQ(world.live, 2);
    world_release(van);
    assetcache_purge(world.cache);
    CHECK(world.live == 0 && world_count() == 0);
    world_end();
}

TEST(the_name_is_no_key_and_the_variant_is)
{
    start(-1);
    world_put("image", "file");
    AssetRef ref = hold("car", "image=one;image=two;+image=one");
    CHECK(!world_id("image").bits);
    AssetRef file = world_ready("image");
    CHECK_STR(world_text("image"), "file");
    CHECK_STR(model_of(ref)->nodes[0]->text, "one");
    CHECK_STR(model_of(ref)->nodes[1]->text, "two");
    CHECK(model_of(ref)->nodes[0]->variant == 0 && model_of(ref)->nodes[2]->variant == 1);
    world_release(ref), world_release(file);
    world_end();
}

#if LONG_RUNS_ON_ONE_THREAD
enum { PIECES = 150000 }; /* so many that a few hashes of 32 bits are equal */

static bool load_pieces(AssetLoad *load)
{
    for (uint64_t i = 0; i < PIECES; i++) {
        uint64_t bytes = random_bits();
        assetload_depend_bytes(load, *(AssetType *)load->user, "piece", &bytes, sizeof bytes, 0, 0);
    }
    return true;
}

static bool load_nothing(AssetLoad *load)
{
    return load->size == sizeof(uint64_t);
}

TEST(unequal_bytes_are_never_taken_for_equal)
{
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    world_start(-1);
    desc.load = load_nothing;
    AssetType pieces = assetcache_register(world.cache, &desc);
    desc.load = load_pieces;
    desc.user = &pieces;
    models = assetcache_register(world.cache, &desc);
    AssetRef ref = hold("heap", "");
    CHECK_EQ(assetcache_state(world.cache, ref.id), ASSET_READY);
    CHECK_EQ(world_count(), 1 + PIECES);
    world_release(ref);
    world_end();
}
#endif

static char *first_copy;

static bool load_and_note_the_copy(AssetLoad *load)
{
    if (!first_copy) first_copy = (char *)(uintptr_t)load->bytes;
    return true;
}

/* Spoiling the cache's copy makes two strings of bytes that differ, but have the same hash. */
TEST(bytes_whose_whole_hashes_are_equal_are_still_compared)
{
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = load_and_note_the_copy;
    start(-1);
    world.type = assetcache_register(world.cache, &desc);
    AssetRef car = hold("car", "paint=red");
    first_copy[2] = 'x';
    AssetRef van = hold("van", "paint=red"), bus = hold("bus", "paint=red");
    CHECK(model_of(van)->ids[0].bits != model_of(car)->ids[0].bits);
    CHECK(model_of(van)->ids[0].bits == model_of(bus)->ids[0].bits);
    CHECK_EQ(assetcache_holders(world.cache, model_of(car)->ids[0], NULL, 0), 1);
    world_release(car), world_release(van), world_release(bus);
    world_end();
}

TEST(an_embedded_assets_own_paths_start_at_the_root_and_its_dependencies_reload_it)
{
    start(-1);
    world_put("palette", "old"), world_put("notes", "root"), world_put("dir/notes", "wrong");
    AssetRef ref = hold("dir/car", "dir/paint=read:notes need:palette");
    CHECK_STR(model_of(ref)->nodes[0]->text, "root");
    world_put("palette", "new");
    world_reload("palette");
    CHECK_STR(model_of(ref)->nodes[0]->links[0]->text, "new");
    CHECK_EQ(assetcache_version(world.cache, ref.id), 2);
    world_release(ref);
    world_end();
}

TEST(a_reload_of_the_holder_keeps_the_bytes_that_stayed_the_same)
{
    start(-1);
    AssetRef ref = hold("car", "paint=red;trim=blue");
    const Node *paint = model_of(ref)->nodes[0];
    world_put("car", "paint=red;trim=green");
    CHECK(assetcache_reload(world.cache, ref.id));
    assetcache_wait(world.cache, ref.id);
    assetcache_purge(world.cache);
    CHECK(model_of(ref)->nodes[0] == paint);
    CHECK_STR(model_of(ref)->nodes[1]->text, "green");
    CHECK_EQ(world.live, 2);
    world_release(ref);
    world_end();
}

TEST(broken_bytes_are_named_and_fail_their_holder_unless_optional)
{
    start(-1);
    AssetRef car = hold("car", "paint=bad"), van = hold("van", "?skin=reject");
    CHECK_STR(assetcache_error(world.cache, car.id),
              "\"car\" failed: needs \"paint\": bad word in line 1");
    CHECK(model_of(van)->nodes[0] == &world.placeholder);
    world_release(car), world_release(van);
    world_end();
}

static int misuse;

static bool load_wrongly(AssetLoad *load)
{
    AssetType unknown = {200};
    if (misuse == 0) CHECK(!assetload_depend_bytes(load, unknown, "x", "x", 1, 0, 0).bits);
    if (misuse == 1) CHECK(!assetload_depend_bytes(load, world.type, "x", NULL, 1, 0, 0).bits);
    if (misuse == 3) CHECK(assetload_depend_bytes(load, world.type, NULL, NULL, 0, 0, 0).bits);
    return true;
}

static bool finish_wrongly(AssetLoad *load)
{
    if (misuse == 2) CHECK(!assetload_depend_bytes(load, world.type, "x", "x", 1, 0, 0).bits);
    return true;
}

TEST(a_bad_type_null_bytes_or_a_call_from_finish_fail_the_load_but_no_name_or_size_do_not)
{
    static const char *const causes[] = {"not registered", "no bytes", "only inside load", NULL};
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = load_wrongly;
    desc.finish = finish_wrongly;
    for (misuse = 0; misuse < 4; misuse++) {
        world_start(-1);
        models = assetcache_register(world.cache, &desc);
        AssetRef ref = hold("car", "");
        if (causes[misuse]) CHECK_HAS(assetcache_error(world.cache, ref.id), causes[misuse]);
        else CHECK_EQ(assetcache_state(world.cache, ref.id), ASSET_READY);
        world_release(ref);
        world_end();
    }
}

/* ---- Parts that let go of their whole ---- */

static bool copy_from_the_whole(AssetLoad *load)
{
    const Node *whole = (const Node *)assetload_get(load, load->whole);
    CHECK(whole && (load->data = malloc(256)) != NULL);
    snprintf((char *)load->data, 256, "%s of %s", load->label, whole->text);
    return true;
}

static AssetRef hold_part(const char *path)
{
    AssetRef ref = assetcache_acquire(world.cache, models, path);
    CHECK_EQ(assetcache_wait(world.cache, ref.id), ASSET_READY);
    return ref;
}

static bool read_the_file_too(AssetLoad *load)
{
    char first;
    return assetload_read_part(load, NULL, 0, &first, 1);
}

static void start_with_parts_that(bool read, bool release)
{
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    world_start_watching();
    desc.finish = copy_from_the_whole;
    desc.unload = free_data;
    desc.load = read ? read_the_file_too : NULL;
    desc.sub_assets = true;
    desc.release_whole = release;
    desc.whole_type = world.type;
    models = assetcache_register(world.cache, &desc);
    world_put("atlas", "old cost:1000");
}

static void start_with_parts(void)
{
    start_with_parts_that(false, true);
}

#define CHECK_PART(ref, text) CHECK_STR((const char *)assetcache_get(world.cache, (ref).id), text)

TEST(with_release_whole_the_whole_is_read_once_and_then_goes)
{
    start_with_parts();
    AssetRef hero = hold_part("atlas#hero"), boss = hold_part("atlas#boss");
    CHECK_EQ(world_tally("atlas").loads, 1);
    assetcache_purge(world.cache);
    CHECK(world.live == 0 && assetcache_stats(world.cache).used == 0);
    for (int i = 0; i < 10; i++) world_update(1);
    CHECK_PART(hero, "hero of old");
    CHECK_EQ(world_tally("atlas").loads, 1);
    CHECK(assetcache_check(world.cache));
    world_release(hero), world_release(boss);
    world_end();
}

TEST(a_part_that_has_let_go_of_its_whole_still_follows_its_file)
{
    static Disk patch;
    start_with_parts();
    AssetRef hero = hold_part("atlas#hero");
    world_put("atlas", "while the whole lingers");
    UPDATE_UNTIL(assetcache_version(world.cache, hero.id) > 1);
    world_settle();
    CHECK_PART(hero, "hero of while the whole lingers");

    assetcache_purge(world.cache);
    world_put("atlas", "edited");
    uint32_t version = assetcache_version(world.cache, hero.id);
    UPDATE_UNTIL(assetcache_version(world.cache, hero.id) > version);
    CHECK_PART(hero, "hero of edited");

    assetcache_purge(world.cache);
    disk_put(&patch, "atlas", "patched");
    CHECK(disk_mount(&patch, "patch"));
    CHECK_EQ(assetcache_wait_mounts(world.cache), ASSET_READY);
    CHECK_PART(hero, "hero of patched");
    world_release(hero);
    world_end();
}

TEST(a_part_cut_from_a_whole_whose_reload_has_failed_follows_its_repair)
{
    start_with_parts();
    AssetRef whole = world_ready("atlas");
    world_put("palette", "bad"), world_put("atlas", "new need:palette");
    world_reload("atlas");
    AssetRef hero = hold_part("atlas#hero");
    CHECK_PART(hero, "hero of old");
    world_put("palette", "repaired");
    for (int i = 0; i < 20; i++) world_update(1);
    CHECK_PART(hero, "hero of new");
    world_release(whole), world_release(hero);
    world_end();
}

TEST(a_part_that_reads_its_file_stays_old_for_as_long_as_its_whole_does)
{
    for (int kind = 0; kind < 4; kind++) {
        start_with_parts_that(true, kind % 2);
        AssetRef whole = world_ready("atlas"), hero = hold_part("atlas#hero");
        world_put("palette", "bad"), world_put("atlas", "new need:palette");
        for (int i = 0; i < 20; i++) world_update(1);
        CHECK(world_error("atlas") && assetcache_check(world.cache));
        CHECK_EQ(assetcache_version(world.cache, hero.id), 1);

        if (kind < 2) world_put("palette", "repaired");
        else world_put("atlas", "new");
        for (int i = 0; i < 20; i++) world_update(1);
        CHECK_PART(hero, "hero of new");
        CHECK(!assetcache_error(world.cache, hero.id));
        world_release(whole), world_release(hero);
        world_end();
    }
}

TEST(release_whole_without_sub_assets_is_refused)
{
    world_start(-1);
    world.node_desc.release_whole = true;
    CHECK(!assetcache_register(world.cache, &world.node_desc).bits);
    CHECK_LOGGED("release_whole");
    world_end();
}

TEST(the_caches_copy_of_the_bytes_counts_in_the_cost_once)
{
    start(-1);
    AssetRef car = hold("car", "paint=cost:1000"), van = hold("van", "paint=cost:1000");
    CHECK_EQ(assetcache_stats(world.cache).used, 1000 + strlen("cost:1000"));
    world_release(car), world_release(van);
    assetcache_purge(world.cache);
    CHECK_EQ(assetcache_stats(world.cache).used, 0);
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(equal_bytes_are_loaded_once_and_go_with_their_last_holder);
    RUN(the_name_is_no_key_and_the_variant_is);
#if LONG_RUNS_ON_ONE_THREAD
    RUN(unequal_bytes_are_never_taken_for_equal);
#endif
    RUN(bytes_whose_whole_hashes_are_equal_are_still_compared);
    RUN(an_embedded_assets_own_paths_start_at_the_root_and_its_dependencies_reload_it);
    RUN(a_reload_of_the_holder_keeps_the_bytes_that_stayed_the_same);
    RUN(broken_bytes_are_named_and_fail_their_holder_unless_optional);
    RUN(a_bad_type_null_bytes_or_a_call_from_finish_fail_the_load_but_no_name_or_size_do_not);
    RUN(with_release_whole_the_whole_is_read_once_and_then_goes);
    RUN(a_part_that_has_let_go_of_its_whole_still_follows_its_file);
    RUN(a_part_cut_from_a_whole_whose_reload_has_failed_follows_its_repair);
    RUN(a_part_that_reads_its_file_stays_old_for_as_long_as_its_whole_does);
    RUN(release_whole_without_sub_assets_is_refused);
    RUN(the_caches_copy_of_the_bytes_counts_in_the_cost_once);
    return check_end();
}
