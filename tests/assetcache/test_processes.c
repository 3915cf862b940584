/* The cache in other people's processes: deep loaders, and fork. */
#define _XOPEN_SOURCE 700
#include "rig.h"

#if !defined(_WIN32) && !defined(__EMSCRIPTEN__)
#define HAVE_FORK
#include <sys/wait.h>
#include <unistd.h>
#endif

#ifndef __EMSCRIPTEN__
/* Touches each page of about `kilobytes` of stack. */
static int use_stack(uint64_t kilobytes)
{
    volatile char locals[4096];
    locals[0] = locals[sizeof locals - 1] = 1;
    return (kilobytes > 4 ? use_stack(kilobytes - 4) : 0) + locals[0];
}

static bool load_deeply(AssetLoad *load)
{
    return use_stack(load->variant) == (int)(load->variant / 4);
}

static void load_with_a_stack_of(size_t worker_stack, uint64_t kilobytes)
{
    world_describe(1);
    world.desc.worker_stack = worker_stack;
    world.node_desc.load = load_deeply;
    world.node_desc.finish = NULL;
    world.node_desc.unload = world.node_desc.discard = NULL;
    world_open();
    world_put("a", "");
    AssetId id = assetcache_prefetch(world.cache, world.type, "a", kilobytes);
    CHECK_EQ(assetcache_wait(world.cache, id), ASSET_READY);
    world_end();
}

TEST(a_loader_may_have_600_kilobytes_of_locals_on_any_system)
{
    load_with_a_stack_of(0, 600);
}

TEST(worker_stack_gives_a_loader_more_than_any_system_does)
{
    load_with_a_stack_of((size_t)32 << 20, 12000);
}
#endif

#ifdef HAVE_FORK
static void in_a_child(void (*run)(AssetRef ref), AssetRef ref)
{
    fflush(NULL);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        alarm(60); /* a hang fails the test */
        run(ref);
        _exit(0);
    }
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

static void be_refused(AssetRef slow)
{
    CHECK_STR(world_text("a"), "text");
    CHECK_EQ(assetcache_wait(world.cache, slow.id), ASSET_LOADING);
    CHECK_LOGGED("wait is refused after a fork");
    world_update(0);
    CHECK_LOGGED("update is refused after a fork");
    assetcache_destroy(world.cache);
}

TEST(the_child_of_a_fork_can_get_but_its_wait_and_destroy_return_without_the_workers)
{
    world_start(2);
    world_put("a", "text"), world_put("slow", "gate");
    AssetRef a = world_ready("a"), slow = world_acquire("slow");
    world_await_gate(1);
    in_a_child(be_refused, slow);
    world_open_gate();
    CHECK_EQ(assetcache_wait(world.cache, slow.id), ASSET_READY);
    world_release(a), world_release(slow);
    world_end();
}

static void carry_on(AssetRef a)
{
    world_put("a", "child");
    UPDATE_UNTIL(strcmp(world_text("a"), "child") == 0);
    world_release(world_ready("b"));
    world_release(a);
    world_end();
}

/* With so many assets the system's notifications are on, and the child must not use them up. */
TEST(without_workers_both_sides_of_a_fork_go_on_loading_and_watching)
{
    world_describe(-1);
    world.desc.root = test_folder();
    world.desc.hot_reload = true;
    world.desc.unload_delay = 1e9;
    world_open();
    world_put("a", "old"), world_put("b", "");
    for (uint64_t i = 0; i < 300; i++) assetcache_prefetch(world.cache, world.type, "b", i);
    AssetRef a = world_ready("a");
    world_settle();
    in_a_child(carry_on, a);
    UPDATE_UNTIL(strcmp(world_text("a"), "child") == 0);
    world_release(a);
    world_end();
}
#endif

TEST(a_ref_keeps_a_copy_of_the_name_of_its_source_file)
{
    char file[] = "enemy.c";
    world_describe(-1);
    world.desc.debug = true;
    world_open();
    AssetRef ref = assetcache_acquire_at(world.cache, world.type, "a", file, 7);
    memcpy(file, "other.c", sizeof file); /* as if another library had taken its place */
    CHECK(assetcache_release_at(world.cache, ref, file, 8));
    memset(file, '?', sizeof file - 1);
    CHECK(!assetcache_release(world.cache, ref));
    CHECK_LOGGED("acquired at enemy.c(7), released at other.c(8)");
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
#ifndef __EMSCRIPTEN__
    RUN(a_loader_may_have_600_kilobytes_of_locals_on_any_system);
    RUN(worker_stack_gives_a_loader_more_than_any_system_does);
#endif
#ifdef HAVE_FORK
    RUN(the_child_of_a_fork_can_get_but_its_wait_and_destroy_return_without_the_workers);
    RUN(without_workers_both_sides_of_a_fork_go_on_loading_and_watching);
#endif
    RUN(a_ref_keeps_a_copy_of_the_name_of_its_source_file);
    return check_end();
}
