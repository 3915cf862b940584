/* Calls that are refused, and what is said about them. rig.c is built without ASSETCACHE_DEBUG,
   and shares the cache. */
#define ASSETCACHE_DEBUG
#include "rig.h"

static const char *site(const char *words, int line)
{
    static char text[256];
    snprintf(text, sizeof text, "%s %s(%d)", words, __FILE__, line);
    return text;
}

TEST(a_double_release_is_refused_and_takes_nobody_elses_count)
{
    world_start(-1);
    world_put("a", "");
    AssetRef first = world_ready("a");
    world_release(first);
    AssetRef second = world_acquire("a"); /* in the same slot */
    CHECK(!(assetcache_release)(world.cache, first));
    CHECK_STR(world.log.text, "assetcache: double release of a ref to \"a\"\n");
    assetcache_purge(world.cache);
    CHECK_EQ(assetcache_ref_state(world.cache, second), ASSET_READY);
    world_release(second);
    world_end();
}

TEST(with_debug_a_double_release_names_all_three_lines)
{
    world_describe(-1);
    world.desc.debug = true;
    world_open();
    int line = __LINE__;
    AssetRef ref = assetcache_acquire(world.cache, world.type, "a");
    CHECK(assetcache_release(world.cache, ref));
    CHECK(!assetcache_release(world.cache, ref));
    CHECK_HAS(world.log.text, site("\"a\" at", line + 3));
    CHECK_HAS(world.log.text, site("acquired at", line + 1));
    CHECK_LOGGED(site("released at", line + 2));
    world_end();
}

TEST(the_ids_and_refs_of_another_cache_are_refused)
{
    int data = 7;
    world_start(-1);
    world_put("a", "");
    AssetRef ours = world_ready("a");
    AssetCache *other = assetcache_create(NULL);
    CHECK(other);
    AssetRef theirs = assetcache_insert(other, assetcache_register(other, NULL), "a", &data, 0);
    CHECK(!assetcache_get(world.cache, theirs.id) && !assetcache_get(other, ours.id));
    CHECK(!assetcache_release(world.cache, theirs));
    CHECK_LOGGED("release of a ref that this cache never gave");
    CHECK(assetcache_release(other, theirs));
    assetcache_destroy(other);
    world_release(ours);
    world_end();
}

TEST(a_load_with_nothing_mounted_says_so)
{
    world_describe(-1);
    AssetCache *cache = assetcache_create(&world.desc);
    CHECK(cache);
    AssetRef ref = assetcache_acquire(cache, assetcache_register(cache, &world.node_desc), "a");
    CHECK_EQ(assetcache_wait(cache, ref.id), ASSET_FAILED);
    CHECK_LOGGED("\"a\" failed: no such file, as nothing is mounted");
    CHECK(assetcache_release(cache, ref));
    assetcache_destroy(cache);
}

TEST(a_null_ref_is_released_in_silence_and_a_made_up_one_is_refused)
{
    AssetRef null = {{0}, 0};
    world_start(-1);
    world_put("a", "");
    AssetRef ref = world_ready("a");
    CHECK(assetcache_release(world.cache, null) && world.log.lines == 0);
    AssetRef forged[] = {
        {ref.id, 0}, {ref.id, ref.ticket + 1}, {ref.id, UINT64_MAX}, {{0}, ref.ticket}};
    for (size_t i = 0; i < COUNT_OF(forged); i++) {
        CHECK(!assetcache_release(world.cache, forged[i]));
        CHECK_LOGGED("release of a ref that this cache never gave");
        CHECK_EQ(assetcache_ref_state(world.cache, forged[i]), ASSET_NONE);
    }
    world_release(ref);
    world_end();
}

TEST(destroy_names_each_ref_that_is_still_held_and_where_it_came_from)
{
    world_start(-1);
    world_put("a", "");
    AssetRequest request = world_request();
    request.holder = "the boss";
    AssetType plain = assetcache_register(world.cache, NULL);
    int line = __LINE__;
    AssetRef ref = assetcache_request(world.cache, world.type, "a", &request);
    assetcache_retain(world.cache, ref.id, NULL);
    assetcache_insert(world.cache, plain, "b", NULL, 0);
    assetcache_wait(world.cache, ref.id);
    assetcache_destroy(world.cache);
    CHECK_HAS(world.log.text,
              site("\"a\" is still held at destroy by \"the boss\" from", line + 1));
    CHECK_HAS(world.log.text, site("\"a\" is still held at destroy by a ref from", line + 2));
    CHECK_HAS(world.log.text, site("\"b\" is still held at destroy by a ref from", line + 3));
    CHECK_EVENTS("load:a finish:a unload:a ");
    CHECK_EQ(world.log.lines, 3);
    world.cache = NULL;
    world_end();
}

TEST(a_type_that_is_not_registered_gives_null_and_is_named)
{
    static const AssetType types[] = {{0}, {2}, {257}, {UINT32_MAX}};
    world_start(-1);
    world_put("a", "");
    world_release(world_ready("a"));
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        CHECK(!assetcache_find(world.cache, types[i], "a", 0).bits);
        CHECK(!assetcache_acquire(world.cache, types[i], "a").id.bits);
        CHECK_LOGGED(site("\"a\" is asked for at", __LINE__ - 1));
        CHECK(!assetcache_prefetch(world.cache, types[i], "a", 0).bits);
        CHECK_LOGGED("as a type that is not registered");
        CHECK(!assetcache_insert(world.cache, types[i], "a", NULL, 0).id.bits);
        CHECK_LOGGED("as a type that is not registered");
    }
    world_end();
}

static int callbacks;

static void try_the_refused_calls(void)
{
    world_update(0);
    CHECK_LOGGED("update is refused inside a callback");
    assetcache_wait(world.cache, world_id("a"));
    CHECK_LOGGED("wait is refused inside a callback");
    assetcache_purge(world.cache);
    CHECK_LOGGED("purge is refused inside a callback");
    assetcache_destroy(world.cache);
    CHECK_LOGGED("destroy is refused inside a callback");
    world_release(world_acquire("never loaded"));
    callbacks++;
}

static bool nosy_finish(AssetLoad *load)
{
    (void)load, try_the_refused_calls();
    return true;
}

static void nosy_unload(void *data, void *user)
{
    (void)data, (void)user, try_the_refused_calls();
}

static void nosy_done(void *user, AssetRef ref, AssetState state)
{
    (void)user, (void)state, try_the_refused_calls();
    world_release(ref);
}

TEST(update_wait_purge_and_destroy_are_refused_inside_each_callback)
{
    world_describe(-1);
    world.node_desc.load = NULL;
    world.node_desc.finish = nosy_finish;
    world.node_desc.unload = nosy_unload;
    world_open();
    world_put("a", "");
    AssetRequest request = world_request();
    request.done = nosy_done;
    world_ask("a", &request);
    world_update(0), world_update(3);
    CHECK_EQ(callbacks, 3);
    world_end();
}

static AssetRef leaked;

static void unload_during_destroy(void *data, void *user)
{
    (void)data, (void)user;
    CHECK(!assetcache_acquire(world.cache, world.type, "a").ticket);
    CHECK(!assetcache_retain(world.cache, leaked.id, NULL).ticket);
    CHECK(!assetcache_release(world.cache, leaked));
    callbacks++;
}

TEST(an_unload_inside_destroy_gets_no_new_ref_and_its_late_release_is_not_blamed)
{
    callbacks = 0;
    world_describe(-1);
    world.node_desc.load = NULL;
    world.node_desc.finish = NULL;
    world.node_desc.unload = unload_during_destroy;
    world_open();
    leaked = assetcache_insert(world.cache, world.type, "a", NULL, 0);
    assetcache_destroy(world.cache);
    CHECK_LOGGED("still held at destroy");
    CHECK_EQ(callbacks, 1);
    world.cache = NULL;
    world_end();
}

static AssetRef bystander;

/* The variant says which mistake to make. The load fails although this returns true. */
static bool make_a_mistake(AssetLoad *load)
{
    AssetType unknown = {9};
    switch (load->variant) {
    case 0: CHECK(!assetload_get(load, bystander.id)); break;
    case 1: assetload_again(load); break;
    case 2: CHECK(!assetload_depend(load, unknown, "b").bits); break;
    case 3: CHECK(!assetcache_acquire(world.cache, world.type, "b").ticket); break;
    case 4: CHECK(!assetcache_release(world.cache, bystander)); break;
    case 5: CHECK(!assetcache_retain(world.cache, bystander.id, NULL).ticket); break;
    case 6: world_update(0); break;
    case 7: CHECK(!assetload_depend(load, world.type, "b").bits); break;
    default: CHECK(!assetload_read(load, "b", NULL));
    }
    return true;
}

static void count_discard(void *data, void *user)
{
    (void)data, ++*(int *)user;
}

static void expect_mistake(bool in_finish, uint64_t mistake, const char *cause)
{
    int discards = 0;
    world_describe(WORKERS(1));
    world.desc.debug = true;
    world_open();
    world_put("a", ""), world_put("b", "");
    bystander = world_ready("b");
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    *(in_finish ? &desc.finish : &desc.load) = make_a_mistake;
    desc.discard = count_discard;
    desc.user = &discards;
    AssetId id =
        assetcache_prefetch(world.cache, assetcache_register(world.cache, &desc), "a", mistake);
    CHECK_EQ(assetcache_wait(world.cache, id), ASSET_FAILED);
    CHECK_LOGGED(cause);
    CHECK_EQ(discards, 1);
    world_release(bystander);
    world_end();
}

TEST(a_loaders_call_in_the_wrong_place_fails_its_load)
{
    expect_mistake(false, 0, "assetload_get works only inside finish");
    expect_mistake(false, 1, "assetload_again works only inside finish");
    expect_mistake(false, 2, "a dependency's type is not registered");
    expect_mistake(true, 0, "an id that is no dependency");
    expect_mistake(true, 7, "dependencies can be named only inside load");
    expect_mistake(true, 8, "files can be read only inside load");
}

TEST(a_load_that_makes_one_of_the_owners_calls_fails)
{
    for (uint64_t mistake = 3; mistake <= 6; mistake++)
        expect_mistake(false, mistake, "load made one of the owner's calls");
}

static const unsigned char *kept_bytes;
static uint32_t found_there;

static bool keep_the_bytes(AssetLoad *load)
{
    kept_bytes = (const unsigned char *)load->bytes;
    return true;
}

static void *peek_and_free(void *user, void *ptr, size_t old_size, size_t size, size_t align)
{
    if (kept_bytes && (uintptr_t)kept_bytes - (uintptr_t)ptr < old_size) {
        memcpy(&found_there, kept_bytes, 4);
        kept_bytes = NULL;
    }
    return test_alloc(user, ptr, old_size, size, align);
}

TEST(with_debug_the_bytes_of_a_finished_load_are_overwritten)
{
    for (int debug = 0; debug < 2; debug++) {
        world_describe(-1);
        world.desc.debug = debug;
        world.desc.alloc = peek_and_free;
        world.node_desc.load = keep_the_bytes;
        world.node_desc.finish = NULL;
        world.node_desc.unload = NULL;
        world_open();
        world_put("a", "xxxx");
        world_release(world_ready("a"));
        world_end();
        CHECK_EQ(found_there, debug ? 0xDEADBEEF : 0x78787878);
    }
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_double_release_is_refused_and_takes_nobody_elses_count);
    RUN(with_debug_a_double_release_names_all_three_lines);
    RUN(the_ids_and_refs_of_another_cache_are_refused);
    RUN(a_load_with_nothing_mounted_says_so);
    RUN(a_null_ref_is_released_in_silence_and_a_made_up_one_is_refused);
    RUN(destroy_names_each_ref_that_is_still_held_and_where_it_came_from);
    RUN(a_type_that_is_not_registered_gives_null_and_is_named);
    RUN(update_wait_purge_and_destroy_are_refused_inside_each_callback);
    RUN(a_loaders_call_in_the_wrong_place_fails_its_load);
    RUN(a_load_that_makes_one_of_the_owners_calls_fails);
    RUN(with_debug_the_bytes_of_a_finished_load_are_overwritten);
    RUN(an_unload_inside_destroy_gets_no_new_ref_and_its_late_release_is_not_blamed);
    return check_end();
}
