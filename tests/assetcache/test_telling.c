/* What the cache tells the game as it works: changed, spans, and every fault of a load. */
#include "rig.h"

static char told[2048];

#define CHECK_TOLD(want) (CHECK_STR(told, want), told[0] = 0)

static void tell(const char *format, const char *first, const char *second)
{
    test_lock();
    size_t size = strlen(told);
    snprintf(told + size, sizeof told - size, format, first, second);
    test_unlock();
}

/* ---- changed ---- */

static AssetRef taken;

static void note_change(void *user, AssetId id)
{
    const char *path = assetcache_path(world.cache, id);
    CHECK(user == told);
    tell("%s=%s ", path, world_text(path));
    if (strcmp(world_text(path), "take") == 0) taken = world_acquire("other");
    if (strcmp(world_text(path), "drop") == 0) world_release(taken);
    if (strcmp(world_text(path), "wait") == 0) assetcache_wait(world.cache, id);
}

static void start(void)
{
    told[0] = 0;
    world_describe(-1);
    world.desc.changed = note_change;
    world.desc.changed_user = told;
    world_open();
}

static void save(const char *path, const char *text)
{
    world_put(path, text);
    CHECK(assetcache_reload(world.cache, world_id(path)));
    world_settle();
}

TEST(changed_is_called_once_for_each_asset_whose_data_was_replaced)
{
    start();
    world_put("mat", "steel need:tex"), world_put("hud", "id:tex"), world_put("tex", "old");
    AssetRef mat = world_ready("mat"), hud = world_ready("hud");
    world_settle();
    CHECK_TOLD("");
    save("tex", "new");
    world_settle();
    CHECK(strcmp(told, "tex=new mat=steel ") == 0 || strcmp(told, "mat=steel tex=new ") == 0);
    told[0] = 0;
    save("tex", "bad");
    CHECK_TOLD("");
    world_release(mat), world_release(hud);
    world_end();
}

TEST(changes_inside_a_wait_are_told_once_by_the_next_update_if_the_asset_is_still_there)
{
    start();
    world_put("a", "one"), world_put("b", "one");
    AssetRef a = world_ready("a"), b = world_ready("b");
    world_put("a", "two"), world_reload("a");
    world_put("a", "three"), world_reload("a"), world_reload("b");
    CHECK_TOLD("");
    world_release(b);
    assetcache_purge(world.cache);
    world_update(0);
    CHECK_TOLD("a=three ");
    world_release(a);
    world_end();
}

TEST(changed_tells_of_a_mount_and_of_data_that_goes_and_comes_back)
{
    static Disk patch;
    start();
    world_put("a", "base"), disk_put(&patch, "a", "patch"), disk_put(&patch, "b", "extra");
    AssetRef a = world_ready("a");
    CHECK(disk_mount(&patch, "patch"));
    world_settle();
    CHECK_TOLD("a=patch ");
    AssetRef b = world_ready("b");
    world_release(a);
    assetcache_purge(world.cache);
    CHECK(assetcache_unmount(world.cache, "patch"));
    world_settle();
    CHECK_TOLD("b=placeholder ");
    CHECK(disk_mount(&patch, "patch"));
    world_settle();
    CHECK_TOLD("b=extra ");
    world_release(b);
    world_end();
}

TEST(changed_may_acquire_and_release_but_not_wait)
{
    start();
    world_put("a", "text"), world_put("other", "text");
    AssetRef a = world_ready("a");
    save("a", "take");
    CHECK_EQ(assetcache_wait(world.cache, taken.id), ASSET_READY);
    save("a", "drop");
    CHECK_EQ(assetcache_stats(world.cache).refs, 1);
    save("a", "wait");
    CHECK_LOGGED("wait is refused inside a callback");
    world_release(a);
    world_end();
}

/* ---- Spans ---- */

static void note_span(void *user, const char *step, const char *name, double seconds, size_t bytes)
{
    char text[96];
    CHECK(user == told);
    snprintf(text, sizeof text, "%s:%s:%.0fs", step, name, seconds);
    if (strcmp(step, "read") == 0 || strcmp(step, "cost") == 0)
        snprintf(text + strlen(text), 24, ":%d", (int)bytes);
    tell("%s%s", text, " ");
}

static void ignore_task(void *user, int lane)
{
    (void)user, (void)lane;
}

TEST(spans_tell_each_step_of_an_assets_life_with_its_time_and_the_cost_of_its_type)
{
    told[0] = 0;
    world_describe(-1);
    world.desc.schedule = ignore_task;
    world.desc.span = note_span;
    world.desc.span_user = told;
    world_open();
    world_put("dir/a", "tick cost:70");
    AssetRef ref = world_acquire("dir/a");
    world_update(0);
    world.clock += 5;
    CHECK(assetcache_work(world.cache, 0));
    CHECK_TOLD("wait:dir/a:5s read:dir/a:0s:12 load:dir/a:0s ");
    world_update(0);
    CHECK_TOLD("finish:dir/a:1s cost:node:0s:70 ");
    world_update(0);
    CHECK_TOLD("");
    world_release(ref);
    assetcache_purge(world.cache);
    CHECK_HAS(told, "unload:dir/a:0s ");
    CHECK_HAS(told, "cost:node:0s:0 ");
    world_end();
}

/* ---- Several faults ---- */

TEST(the_log_names_each_dependency_that_failed)
{
    world_start(-1);
    world_put("level", "need:sky need:good need:mesh need:song"), world_put("good", "text");
    world_put("mesh", "need:skin"), world_put("song", "bad");
    AssetRef ref = world_failed("level", "needs \"sky\": no such file");
    CHECK_HAS(world.log.text, "\"sky\": no such file");
    CHECK_HAS(world.log.text, "\"skin\": no such file");
    CHECK_HAS(world.log.text, "\"song\": bad word");
    CHECK(!strstr(world.log.text, "good"));
    world_release(ref);
    world_end();
}

static bool need_a_thousand(AssetLoad *load)
{
    char path[32];
    for (int i = 0; i < 1000; i++) {
        snprintf(path, sizeof path, "absent%d", i);
        assetload_depend(load, load->type, path);
    }
    return true;
}

TEST(a_thousand_faults_take_a_few_lines)
{
    world_describe(-1);
    world.desc.root = test_folder();
    world.node_desc.load = need_a_thousand;
    world.node_desc.finish = NULL;
    world.node_desc.unload = world.node_desc.discard = NULL;
    world_open();
    world_put("level", "");
    AssetRef ref = world_failed("level", "no such file");
    CHECK(world.log.lines <= 20 && world.log.length < 4000);
    CHECK_HAS(world.log.text, "absent2");
    CHECK_HAS(world.log.text, " more");
    world_release(ref);
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(changed_is_called_once_for_each_asset_whose_data_was_replaced);
    RUN(changes_inside_a_wait_are_told_once_by_the_next_update_if_the_asset_is_still_there);
    RUN(changed_tells_of_a_mount_and_of_data_that_goes_and_comes_back);
    RUN(changed_may_acquire_and_release_but_not_wait);
    RUN(spans_tell_each_step_of_an_assets_life_with_its_time_and_the_cost_of_its_type);
    RUN(the_log_names_each_dependency_that_failed);
    RUN(a_thousand_faults_take_a_few_lines);
    return check_end();
}
