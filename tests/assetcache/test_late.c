/* Sources that answer later. */
#include "server.h"

static Server server, mirror;

static void start(void)
{
    world_start(-1);
    server_mount(&server, "net");
}

static void frames(void)
{
    for (int i = 0; i < 3; i++) world_update(0);
    CHECK(assetcache_check(world.cache));
}

/* NULL: the server has no such file. */
static void send(Server *from, const char *path, const char *text)
{
    disk_put(&from->disk, path, text);
    CHECK(server_answer(from, server_find(from, path)));
    frames();
}

static AssetRef ask(const char *path, int priority)
{
    AssetRequest request = world_request();
    request.priority = priority;
    return world_ask(path, &request);
}

static AssetRef fetched(const char *path, const char *text)
{
    AssetRef ref = world_acquire(path);
    frames();
    send(&server, path, text);
    CHECK_EQ(world_state(path), ASSET_READY);
    return ref;
}

TEST(assets_stay_loading_in_silence_until_their_bytes_come_in_any_order)
{
    start();
    AssetRef a = ask("a", 0), b = ask("dir/B", 0), c = ask("c", 0);
    for (int i = 0; i < 20; i++) world_update(1);
    CHECK_STR(server_open(&server), "a dir/B c ");
    CHECK_EQ(world_state("a"), ASSET_LOADING);
    CHECK_EVENTS("");
    send(&server, "c", "third");
    CHECK_EVENTS("load:c finish:c ready:c ");
    send(&server, "a", "");
    send(&server, "dir/B", "second");
    CHECK_STR(world_text("a"), "");
    CHECK_STR(world_text("dir/b"), "second");
    CHECK_STR(world.log.text, "");
    CHECK_EQ(server.count, 3);
    world_release(a), world_release(b), world_release(c);
    world_end();
    CHECK_EQ(server.disk.closes, 1);
}

TEST(deliver_copies_the_bytes_and_the_error_and_takes_one_answer)
{
    char bytes[] = "good", error[] = "HTTP 503";
    start();
    AssetRef a = world_acquire("a"), b = world_acquire("b");
    frames();
    CHECK(assetcache_deliver(world.cache, server.asked[0].ticket, bytes, 4, NULL));
    CHECK(assetcache_deliver(world.cache, server.asked[1].ticket, NULL, 0, error));
    bytes[0] = error[0] = 'x';
    CHECK(!assetcache_deliver(world.cache, server.asked[0].ticket, "twice", 5, NULL));
    CHECK(!assetcache_deliver(world.cache, 0, "null", 4, NULL));
    CHECK(!assetcache_deliver(world.cache, UINT64_MAX, "wild", 4, NULL));
    CHECK_STR(world.log.text, "");
    frames();
    CHECK(!assetcache_deliver(world.cache, server.asked[0].ticket, "late", 4, NULL));
    CHECK_STR(world_text("a"), "good");
    CHECK_LOGGED("\"b\" failed: HTTP 503");
    world_release(a), world_release(b);
    world_end();
}

TEST(a_late_file_over_max_file_size_is_refused)
{
    world_describe(-1);
    world.desc.max_file_size = 4;
    world_open();
    server_mount(&server, "net");
    AssetRef a = fetched("a", "four"), b = world_acquire("b");
    frames();
    send(&server, "b", "fifth");
    CHECK_HAS(world_error("b"), "max_file_size");
    world_release(a), world_release(b);
    world_end();
}

TEST(fetches_start_by_priority_and_no_more_at_once_than_max_fetches)
{
    world_start(-1);
    AssetMountDesc desc = server_describe(&server, "net");
    desc.max_fetches = 2;
    CHECK(assetcache_change_mounts(world.cache, &desc, 1));
    AssetRef a = ask("a", 1), b = ask("b", 5), c = ask("c", 3), d = ask("d", 2), e = ask("e", 0);
    frames();
    CHECK_STR(server_open(&server), "b c ");
    CHECK_EQ(server_find(&server, "b")->priority, 5);
    CHECK(assetcache_set_priority(world.cache, e, 9));
    send(&server, "c", "text");
    CHECK_STR(server_open(&server), "b e ");
    world_release(b);
    frames();
    CHECK_STR(server_open(&server), "e d ");
    world_release(a), world_release(c), world_release(d), world_release(e);
    world_end();
}

TEST(no_fetch_starts_while_max_loading_bytes_is_used_up)
{
    world_describe(-1);
    world.desc.max_loading_bytes = 100;
    world_open();
    server_mount(&server, "net");
    AssetRef slow = world_acquire("slow");
    frames();
    send(&server, "slow", "cost:500 steps:12");
    AssetRef next = world_acquire("next");
    while (world_state("slow") == ASSET_LOADING) {
        CHECK_STR(server_open(&server), "");
        world_update(0);
    }
    frames();
    CHECK_STR(server_open(&server), "next ");
    world_release(slow), world_release(next);
    world_end();
}

TEST(a_loader_that_reads_files_that_have_not_come_is_run_again_when_they_have)
{
    start();
    AssetRef ref = world_acquire("shader");
    frames();
    send(&server, "shader", "main read:common try:extra try:absent");
    send(&server, "common", "shared");
    CHECK_EQ(world_state("shader"), ASSET_LOADING);
    send(&server, "extra", "more");
    send(&server, "absent", NULL);
    CHECK_STR(world_text("shader"), "main shared more");
    CHECK_STR(world.log.text, "");
    CHECK_EQ(server.count, 4); /* each file once, however often the loader ran */
    world_release(ref);
    world_end();
}

TEST(two_spellings_of_a_file_in_one_load_are_one_fetch)
{
    start();
    AssetRef ref = fetched("A", "once read:a");
    CHECK_STR(world_text("A"), "once once read:a");
    world_release(ref);
    world_end();
}

static bool load_middle(AssetLoad *load)
{
    CHECK_EQ(load->file_size, 8);
    return assetload_read_part(load, NULL, 2, load->user, 2) &&
           assetload_read_part(load, NULL, 4, (char *)load->user + 2, 2);
}

TEST(a_streamed_type_gets_its_parts_from_one_fetch_of_the_whole)
{
    char middle[5] = "";
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = load_middle;
    desc.user = middle;
    desc.streamed = true;
    start();
    AssetRef ref = assetcache_acquire(world.cache, assetcache_register(world.cache, &desc), "song");
    frames();
    send(&server, "song", "01234567");
    CHECK_EQ(assetcache_state(world.cache, ref.id), ASSET_READY);
    CHECK_STR(middle, "2345");
    CHECK_EQ(server.count, 1);
    world_release(ref);
    world_end();
}

TEST(a_miss_falls_to_the_next_mount_and_a_mount_above_spares_the_fetch)
{
    static Disk top;
    world_start(-1);
    server_mount(&mirror, "mirror");
    server_mount(&server, "net");
    disk_put(&top, "top", "above");
    CHECK(disk_mount(&top, "top"));
    world_put("a", "base");
    AssetRef a = world_acquire("a"), b = world_acquire("b"), above = world_ready("top");
    frames();
    CHECK_STR(server_open(&mirror), "");
    send(&server, "a", NULL), send(&server, "b", NULL);
    send(&mirror, "a", NULL), send(&mirror, "b", NULL);
    CHECK_STR(world_text("a"), "base");
    CHECK_LOGGED("\"b\" failed: no such file");
    CHECK(server.count == 2 && mirror.count == 2);
    world_release(a), world_release(b), world_release(above);
    world_end();
}

TEST(a_fetch_is_asked_for_by_its_path_inside_the_source)
{
    world_start(-1);
    AssetMountDesc desc = server_describe(&server, "net");
    desc.inner = "v2";
    desc.prefix = "dlc";
    CHECK(assetcache_change_mounts(world.cache, &desc, 1));
    AssetRef inside = world_acquire("dlc/map"), outside = world_failed("map", "no such file");
    frames();
    CHECK_STR(server_open(&server), "v2/map ");
    send(&server, "v2/map", "island");
    CHECK_STR(world_text("dlc/map"), "island");
    world_release(inside), world_release(outside);
    world_end();
}

TEST(the_last_release_cancels_the_fetch_and_a_new_acquire_starts_another)
{
    start();
    AssetRef ref = world_acquire("a");
    frames();
    world_release(ref);
    frames();
    CHECK(server.asked[0].cancelled);
    ref = world_acquire("a");
    frames();
    CHECK(!assetcache_deliver(world.cache, server.asked[0].ticket, "stale", 5, NULL));
    send(&server, "a", "fresh");
    CHECK_STR(world_text("a"), "fresh");
    world_release(ref);
    world_end();
}

TEST(a_timeout_fails_its_ref_alone_and_the_fetch_goes_on)
{
    start();
    AssetRequest request = world_request();
    request.timeout = 2;
    AssetRef hasty = world_ask("a", &request), patient = ask("a", 0);
    for (int i = 0; i < 3; i++) world_update(1);
    CHECK_EVENTS("failed:a ");
    send(&server, "a", "text");
    CHECK_EVENTS("load:a finish:a ready:a ");
    CHECK_EQ(assetcache_ref_state(world.cache, hasty), ASSET_FAILED);
    world_release(hasty), world_release(patient);
    world_end();
}

TEST(a_reload_fetches_again_and_the_old_data_stays_meanwhile)
{
    start();
    AssetRef ref = fetched("a", "old");
    CHECK(assetcache_reload(world.cache, ref.id));
    frames();
    CHECK_STR(world_text("a"), "old");
    send(&server, "a", "new");
    CHECK_STR(world_text("a"), "new");
    world_release(ref);
    world_end();
}

TEST(a_late_source_is_not_watched_but_the_files_below_it_are)
{
    world_start_watching();
    server_mount(&server, "net");
    world_put("a", "hidden"), world_put("b", "old");
    AssetRef a = fetched("a", "remote"), b = fetched("b", NULL);
    world_put("a", "hidden still");
    for (int i = 0; i < 20; i++) world_update(1);
    CHECK_EQ(server.count, 2);
    server.at_once = true;
    world_put("b", "new");
    UPDATE_UNTIL(world_version("b") == 2);
    CHECK_STR(world_text("b"), "new");
    CHECK_EQ(world_version("a"), 1);
    world_release(a), world_release(b);
    world_end();
}

TEST(an_unmount_cancels_the_fetches_and_their_loads_go_to_the_other_mounts)
{
    start();
    world_put("a", "base a"), world_put("b", "base b");
    AssetRef a = fetched("a", "remote"), b = world_acquire("b");
    frames();
    CHECK(assetcache_unmount(world.cache, "net"));
    CHECK_EQ(assetcache_wait_mounts(world.cache), ASSET_READY);
    frames();
    CHECK(server.asked[1].cancelled && server.disk.closes == 1);
    CHECK_STR(world_text("a"), "base a");
    CHECK_STR(world_text("b"), "base b");
    world_release(a), world_release(b);
    world_end();
}

TEST(a_late_source_mounted_over_loaded_assets_is_asked_for_them)
{
    world_start(-1);
    world_put("a", "base a"), world_put("b", "base b");
    AssetRef a = world_ready("a"), b = world_ready("b");
    server_mount(&server, "net");
    CHECK_EQ(assetcache_wait_mounts(world.cache), ASSET_LOADING);
    send(&server, "a", "remote");
    CHECK_STR(world_text("a"), "base a");
    send(&server, "b", NULL);
    CHECK_EQ(assetcache_mount_state(world.cache), ASSET_READY);
    CHECK_STR(world_text("a"), "remote");
    CHECK_STR(world_text("b"), "base b");
    world_release(a), world_release(b);
    world_end();
}

TEST(without_workers_a_wait_returns_loading_unless_the_source_answers_inside_fetch)
{
    start();
    AssetRef slow = world_acquire("slow");
    CHECK_EQ(assetcache_wait(world.cache, slow.id), ASSET_LOADING);
    CHECK_EQ(assetcache_wait_all(world.cache), ASSET_LOADING);
    CHECK_STR(server_open(&server), "slow ");
    server.at_once = true;
    disk_put(&server.disk, "a", "need:b"), disk_put(&server.disk, "b", "read:c");
    disk_put(&server.disk, "c", "end");
    AssetRef a = world_ready("a");
    CHECK_STR(world_text("b"), "end");
    world_release(slow), world_release(a);
    world_end();
}

TEST(destroy_cancels_the_fetches_before_it_closes_the_source)
{
    start();
    assetcache_prefetch(world.cache, world.type, "a", 0);
    frames();
    world_end();
    CHECK(server.asked[0].cancelled && server.disk.closes == 1);
}

static void ignore_task(void *user, int lane)
{
    (void)user, (void)lane;
}

TEST(destroy_asks_nothing_of_a_source_that_was_unmounted_while_a_load_needed_it)
{
    world_describe(-1);
    world.desc.schedule = ignore_task;
    world_open();
    server_mount(&server, "net");
    assetcache_prefetch(world.cache, world.type, "a", 0);
    CHECK(assetcache_work(world.cache, 0) && assetcache_unmount(world.cache, "net"));
    world_end();
    CHECK(server.count == 0 && server.disk.closes == 1);
}

TEST(a_source_need_not_have_a_cancel)
{
    world_start(-1);
    AssetMountDesc desc = server_describe(&server, "net");
    desc.cancel = NULL;
    CHECK(assetcache_change_mounts(world.cache, &desc, 1));
    AssetRef ref = world_acquire("a");
    frames();
    world_release(ref);
    frames();
    CHECK(!server_answer(&server, &server.asked[0]));
    world_end();
}

#if TEST_THREADS
enum { FILES = 40 };

/* Answers every other fetch, from the one at *user on. */
static void answer_half(void *user)
{
    for (int i = *(int *)user; i < FILES; i += 2) {
        while (test_counter_add(&server.count, 0) <= i) test_pause();
        CHECK(server_answer(&server, &server.asked[i]));
    }
}

TEST(other_threads_deliver_while_the_owner_waits)
{
    char path[16], text[64];
    int firsts[2] = {0, 1};
    world_start(2);
    server_mount(&server, "net");
    for (int i = 0; i < FILES; i++) {
        snprintf(path, sizeof path, "%d", i);
        snprintf(text, sizeof text, "need:%d need:%d", (2 * i + 1) % FILES, (2 * i + 2) % FILES);
        disk_put(&server.disk, path, 2 * i + 1 < FILES ? text : "leaf");
    }
    world.cycles = true;
    TestThread *even = test_thread_start(answer_half, &firsts[0]);
    TestThread *odd = test_thread_start(answer_half, &firsts[1]);
    AssetRef ref = world_ready("0");
    test_thread_join(even), test_thread_join(odd);
    CHECK_EQ(world_count(), FILES);
    world_release(ref);
    world_end();
}
#endif

TEST(loads_that_read_one_late_file_share_its_fetch_which_nobody_sees)
{
    AssetRef refs[40];
    char path[16];
    world_start(-1);
    AssetMountDesc desc = server_describe(&server, "net");
    desc.prefix = "net";
    CHECK(assetcache_change_mounts(world.cache, &desc, 1));
    for (int i = 0; i < 40; i++) {
        snprintf(path, sizeof path, "mesh%d", i);
        world_put(path, "read:net/buffer");
        refs[i] = world_acquire(path);
    }
    frames();
    CHECK_STR(server_open(&server), "buffer ");
    CHECK(world_count() == 40 && assetcache_progress(world.cache).total == 40);
    send(&server, "buffer", "vertices");
    CHECK_STR(world_text("mesh39"), "vertices");
    CHECK(server.count == 1 && assetcache_stats(world.cache).loading == 0);
    for (int i = 0; i < 40; i++) world_release(refs[i]);
    world_end();
}

TEST(a_source_that_never_answers_holds_up_only_what_needs_it_and_an_unmount_ends_it)
{
    world_start(-1);
    world_put("level", "old"), world_put("sound", "local"), world_put("ui/font", "old");
    AssetRef level = world_ready("level"), font = world_ready("ui/font");
    server_mount(&server, "net");
    frames();
    AssetRef sound = world_acquire("sound");
    frames();
    CHECK_STR(world_text("sound"), "local");
    CHECK_EQ(assetcache_mount_state(world.cache), ASSET_LOADING);
    CHECK(assetcache_unmount(world.cache, "net"));
    frames();
    CHECK_EQ(assetcache_mount_state(world.cache), ASSET_READY);
    CHECK_STR(server_open(&server), "");
    CHECK(server.disk.closes == 1 && world_version("level") == 1);
    world_release(level), world_release(font), world_release(sound);
    world_end();
}

TEST(a_reload_that_waits_for_a_fetch_holds_up_no_other)
{
    start();
    AssetRef remote = fetched("far", "old");
    static Disk local;
    disk_put(&local, "near", "old");
    CHECK(disk_mount(&local, "local"));
    AssetRef close_by = world_ready("near");
    CHECK(assetcache_reload(world.cache, remote.id));
    frames();
    CHECK(assetcache_reload(world.cache, close_by.id));
    frames();
    CHECK(world_version("near") == 2 && world_version("far") == 1);
    world_release(remote), world_release(close_by);
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(assets_stay_loading_in_silence_until_their_bytes_come_in_any_order);
    RUN(deliver_copies_the_bytes_and_the_error_and_takes_one_answer);
    RUN(a_late_file_over_max_file_size_is_refused);
    RUN(fetches_start_by_priority_and_no_more_at_once_than_max_fetches);
    RUN(no_fetch_starts_while_max_loading_bytes_is_used_up);
    RUN(a_loader_that_reads_files_that_have_not_come_is_run_again_when_they_have);
    RUN(two_spellings_of_a_file_in_one_load_are_one_fetch);
    RUN(a_streamed_type_gets_its_parts_from_one_fetch_of_the_whole);
    RUN(a_miss_falls_to_the_next_mount_and_a_mount_above_spares_the_fetch);
    RUN(a_fetch_is_asked_for_by_its_path_inside_the_source);
    RUN(the_last_release_cancels_the_fetch_and_a_new_acquire_starts_another);
    RUN(a_timeout_fails_its_ref_alone_and_the_fetch_goes_on);
    RUN(a_reload_fetches_again_and_the_old_data_stays_meanwhile);
    RUN(a_late_source_is_not_watched_but_the_files_below_it_are);
    RUN(an_unmount_cancels_the_fetches_and_their_loads_go_to_the_other_mounts);
    RUN(a_late_source_mounted_over_loaded_assets_is_asked_for_them);
    RUN(without_workers_a_wait_returns_loading_unless_the_source_answers_inside_fetch);
    RUN(destroy_cancels_the_fetches_before_it_closes_the_source);
    RUN(destroy_asks_nothing_of_a_source_that_was_unmounted_while_a_load_needed_it);
    RUN(a_source_need_not_have_a_cancel);
#if TEST_THREADS
    RUN(other_threads_deliver_while_the_owner_waits);
#endif
    RUN(loads_that_read_one_late_file_share_its_fetch_which_nobody_sees);
    RUN(a_source_that_never_answers_holds_up_only_what_needs_it_and_an_unmount_ends_it);
    RUN(a_reload_that_waits_for_a_fetch_holds_up_no_other);
    return check_end();
}
