/* What a loader is given and may call: files, parts, scratch and sub-assets. */
#include "rig.h"

static char digits[] = "0123456789";

/* A type whose data, if any, needs no unload. */
static void start_with(bool (*load)(AssetLoad *), bool (*finish)(AssetLoad *))
{
    world_describe(-1);
    world.node_desc.load = load;
    world.node_desc.finish = finish;
    world.node_desc.unload = world.node_desc.discard = NULL;
    disk_put(&world.disk, "dir/a", digits);
    disk_put(&world.disk, "dir/b", "other");
}

static void run_once(void)
{
    world_open();
    world_release(world_ready("dir/a"));
    world_end();
}

static bool check_the_file(AssetLoad *load)
{
    CHECK_STR(load->path, "dir/a");
    CHECK_STR((const char *)load->bytes, digits);
    CHECK(load->size == 10 && load->file_size == 10 && (uintptr_t)load->bytes % 16 == 0);
    CHECK(load->type.bits == world.type.bits && !load->label && !load->whole.bits);
    CHECK(!assetload_cancelled(load));
    return true;
}

TEST(load_and_finish_both_see_the_file_and_either_may_be_missing)
{
    start_with(check_the_file, check_the_file), run_once();
    start_with(check_the_file, NULL), run_once();
    start_with(NULL, check_the_file), run_once();
    start_with(NULL, NULL);
    world_open();
    world_release(world_failed("dir/a", "its type has no loader"));
    world_end();
}

static bool read_others(AssetLoad *load)
{
    size_t size = 99;
    CHECK(!assetload_read(load, "absent", &size) && size == 0);
    CHECK(!assetload_read(load, "../../b", NULL) && !assetload_read(load, "..", NULL));
    load->data = (void *)assetload_read(load, "b", &size);
    CHECK_EQ(size, 5);
    return true;
}

static bool check_the_other(AssetLoad *load)
{
    CHECK_STR((const char *)load->data, "other");
    return check_the_file(load);
}

TEST(another_file_lasts_until_finish_and_a_miss_that_is_ignored_is_no_error)
{
    start_with(read_others, check_the_other);
    world_open();
    world_release(world_ready("dir/a"));
    CHECK_STR(world_error("dir/a"), "");
    world_end();
}

TEST(a_miss_that_is_not_ignored_becomes_the_error)
{
    world_start(-1);
    world_put("a", "read:absent");
    world_release(world_failed("a", "\"a\" failed: needs \"absent\": no such file"));
    world_end();
}

static bool read_parts(AssetLoad *load)
{
    char out[8] = "";
    CHECK(load->size == 0 && load->file_size == 10 && *(const char *)load->bytes == 0);
    CHECK_EQ(disk_file(&world.disk, "dir/a")->reads, 0);
    CHECK(assetload_read_part(load, NULL, 7, out, 3) &&
          assetload_read_part(load, "b", 1, out + 3, 2));
    CHECK_STR(out, "789th");
    CHECK(assetload_read_part(load, NULL, 10, NULL, 0) &&
          !assetload_read_part(load, NULL, 0, NULL, 1));
    CHECK(!assetload_read_part(load, NULL, 11, out, 0));
    CHECK(!assetload_read_part(load, NULL, UINT64_MAX, out, 2));
    return assetload_read_part(load, NULL, 8, out, 3);
}

TEST(a_streamed_type_reads_only_the_parts_that_it_asks_for_and_none_past_the_end)
{
    start_with(read_parts, NULL);
    world.node_desc.streamed = true;
    world.desc.max_file_size = 4;
    world_open();
    world_release(world_failed("dir/a", "a read passes the end of the file"));
    world_end();
}

static bool read_while_saving(AssetLoad *load)
{
    char out;
    world_put("dir/a", digits);
    return assetload_read_part(load, NULL, 0, &out, 1);
}

TEST(parts_of_two_versions_of_a_file_are_never_mixed)
{
    start_with(read_while_saving, NULL);
    world_open();
    world_release(world_failed("dir/a", "it changed between two reads"));
    world_end();
}

static bool has_flickered, missed_b;

/* In the first load, b is away (variant 0) or another file (1) during the second read only. */
static bool read_while_flickering(AssetLoad *load)
{
    WorldFile *b = disk_file(&world.disk, "dir/b"), before = *b;
    CHECK(assetload_read(load, "b", NULL));
    if (!has_flickered) world_put("dir/b", load->variant ? "stand-in" : NULL);
    missed_b = !assetload_read(load, "b", NULL);
    has_flickered = true;
    *b = before;
    return true;
}

TEST(a_load_that_saw_two_versions_of_a_file_is_repeated_though_the_first_has_come_back)
{
    for (uint64_t variant = 0; variant < 2; variant++) {
        AssetRequest request = world_request();
        request.variant = variant;
        has_flickered = false;
        start_with(read_while_flickering, NULL);
        world.desc.hot_reload = true;
        world_open();
        AssetRef a = world_ask("dir/a", &request);
        CHECK_EQ(assetcache_wait(world.cache, a.id), ASSET_READY);
        CHECK(missed_b);
        for (int i = 0; i < 10; i++) world_update(1);
        CHECK(!missed_b);
        CHECK_EQ(assetcache_version(world.cache, a.id), 2);
        world_release(a);
        world_end();
    }
}

static const char *numbered(int number)
{
    static char path[16];
    snprintf(path, sizeof path, "dir/%d", number);
    return path;
}

/* The variant says how many other files lie between the two reads. */
static bool read_again_after_others(AssetLoad *load)
{
    CHECK(assetload_read(load, "b", NULL));
    for (int i = 0; i < (int)load->variant; i++) assetload_read(load, numbered(i) + 4, NULL);
    world_put("dir/b", "newer");
    return assetload_read(load, "b", NULL) != NULL;
}

TEST(a_file_that_changes_between_two_reads_is_caught_however_many_others_lie_between)
{
    for (uint64_t others = 0; others <= 60; others += 4) {
        start_with(read_again_after_others, NULL);
        world_open();
        AssetId id = assetcache_prefetch(world.cache, world.type, "dir/a", others);
        CHECK_EQ(assetcache_wait(world.cache, id), ASSET_FAILED);
        CHECK_LOGGED("needs \"dir/b\": it changed between two reads");
        world_end();
    }
}

static bool read_round_nine_files(AssetLoad *load)
{
    char out;
    for (int i = 0; i < 900; i++) CHECK(assetload_read_part(load, numbered(i % 9) + 4, 0, &out, 1));
    return true;
}

TEST(a_file_that_is_read_in_many_parts_is_watched_once)
{
    start_with(read_round_nine_files, NULL);
    world.desc.hot_reload = true;
    for (int i = 0; i < 9; i++) world_put(numbered(i), "text");
    world_open();
    AssetRef ref = world_ready("dir/a");
    const WorldFile *file = disk_file(&world.disk, numbered(4));
    CHECK_EQ(file->finds, 100);
    world_update(1);
    CHECK_EQ(file->finds, 101);
    world_release(ref);
    world_end();
}

static unsigned char *pieces[200];

static bool take_scratch(AssetLoad *load)
{
    CHECK(!assetload_scratch(load, 1, 3) && !assetload_scratch(load, SIZE_MAX, 1));
    CHECK(!assetload_scratch(load, 1, SIZE_MAX / 2 + 1) && assetload_scratch(load, 0, 0));
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        size_t align = i % 14 ? (size_t)1 << (i % 14 - 1) : 0;
        pieces[i] = (unsigned char *)assetload_scratch(load, i * i, align);
        CHECK(pieces[i] && (uintptr_t)pieces[i] % (align ? align : 16) == 0);
        memset(pieces[i], (int)i, i * i);
    }
    return true;
}

static bool check_scratch(AssetLoad *load)
{
    for (size_t i = 1; i < COUNT_OF(pieces); i++)
        CHECK(pieces[i][0] == i && pieces[i][i * i - 1] == i);
    return check_the_file(load);
}

TEST(scratch_is_aligned_lasts_until_finish_and_is_then_given_back)
{
    start_with(take_scratch, check_scratch);
    world_open();
    world_release(world_ready("dir/a"));
    CHECK(world.heap.peak > 2000000 && world.heap.bytes < 500000);
    world_end();
}

static bool refuse(AssetLoad *load)
{
    (void)load;
    return false;
}

static bool complain_at_length(AssetLoad *load)
{
    return assetload_fail(load, "line 1\nline 2%9000s", "");
}

TEST(a_failure_with_no_cause_or_an_unruly_one_still_makes_one_line)
{
    static const char *const causes[] = {"its loader refused it", "its finish refused it",
                                         "line 1?line 2"};
    for (int i = 0; i < 3; i++) {
        start_with(i == 0 ? refuse : NULL, i == 1 ? refuse : complain_at_length);
        world_open();
        world_release(world_failed("dir/a", i == 2 ? "line 1\nline 2" : causes[i]));
        CHECK_LOGGED(causes[i]);
        world_end();
    }
}

/* A part is the word of the whole's text that starts with its label. */
static bool pick_part(AssetLoad *load)
{
    CHECK(load->label && load->size == 0 && !strchr(strrchr(load->path, '/'), '#'));
    load->data = strstr(((Node *)assetload_get(load, load->whole))->text, load->label);
    return load->data || assetload_fail(load, "no such part");
}

TEST(sub_assets_share_one_load_of_the_whole_and_follow_its_reloads)
{
    world_start(WORKERS(2));
    world_put("#1/atlas.png", "hero1 Hero2");
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.finish = pick_part;
    desc.sub_assets = true;
    desc.whole_type = world.type;
    AssetType sprites = assetcache_register(world.cache, &desc);
    static const char *const paths[] = {"#1/atlas.png#hero", "#1\\ATLAS.png#hero",
                                        "#1/atlas.png#Hero", "#1/atlas.png#no#body"};
    AssetRef refs[4];
    for (int i = 0; i < 4; i++) refs[i] = assetcache_acquire(world.cache, sprites, paths[i]);
    world_settle();
    CHECK(refs[0].id.bits == refs[1].id.bits && world_tally("#1/atlas.png").loads == 1);
    CHECK_STR((char *)assetcache_get(world.cache, refs[2].id), "Hero2");
    CHECK_LOGGED("\"#1/atlas.png#no#body\" failed: no such part");

    world_put("#1/atlas.png", "no#body Hero hero3");
    world_reload("#1/atlas.png");
    world_settle();
    CHECK_STR((char *)assetcache_get(world.cache, refs[0].id), "hero3");
    CHECK_EQ(assetcache_state(world.cache, refs[3].id), ASSET_READY);
    for (int i = 0; i < 4; i++) world_release(refs[i]);
    world_end();
}

static bool whole_or_part(AssetLoad *load)
{
    load->data = load->label ? (char *)assetload_get(load, load->whole) + load->variant : digits;
    return true;
}

TEST(by_default_the_whole_is_of_the_same_type_and_variant)
{
    start_with(NULL, whole_or_part);
    world.node_desc.sub_assets = true;
    world_open();
    AssetId part = assetcache_prefetch(world.cache, world.type, "dir/a#tail", 8);
    assetcache_wait(world.cache, part);
    CHECK_STR((char *)assetcache_get(world.cache, part), "89");
    CHECK(assetcache_find(world.cache, world.type, "dir/a", 8).bits && world_count() == 2);
    world_release(world_failed("dir/a#tail/", "names no file"));
    world_release(world_failed("dir/c#x", "\"dir/c#x\" failed: needs \"dir/c\": no such file"));
    world_end();
}

static bool read_the_last_byte(AssetLoad *load)
{
    char last;
    CHECK_EQ(load->file_size, 10);
    return assetload_read_part(load, NULL, load->file_size - 1, &last, 1) && last == '9';
}

TEST(a_sub_asset_knows_the_size_of_its_file)
{
    for (int streamed = 0; streamed < 2; streamed++) {
        start_with(read_the_last_byte, NULL);
        world.node_desc.sub_assets = true;
        world.node_desc.streamed = streamed;
        world_open();
        world_release(world_ready("dir/a#tail"));
        world_end();
    }
}

static void deliver_the_digits(void *user, const AssetFetch *fetch)
{
    ++*(int *)user;
    CHECK(assetcache_deliver(world.cache, fetch->ticket, digits, 10, NULL));
}

TEST(a_streamed_sub_asset_of_a_late_file_knows_its_size_too)
{
    int fetches = 0;
    start_with(read_the_last_byte, NULL);
    world.node_desc.sub_assets = world.node_desc.streamed = true;
    world_open();
    AssetMountDesc server;
    memset(&server, 0, sizeof server);
    server.path = "server";
    server.fetch = deliver_the_digits;
    server.user = &fetches;
    CHECK(assetcache_change_mounts(world.cache, &server, 1));
    world_release(world_ready("far#tail"));
    CHECK_EQ(fetches, 1); /* the part and its whole share it */
    world_end();
}

static bool fail_with_a_shader_log(AssetLoad *load)
{
    return assetload_fail(load, "%s", "0:1: error\r\n\tvec5 x;\n1 error\a\n");
}

TEST(an_error_keeps_its_lines_also_in_a_dependent_and_the_log_has_them_as_one)
{
    world_start(-1);
    world_put("a", "");
    AssetTypeDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.load = fail_with_a_shader_log;
    desc.sub_assets = true;
    AssetType shaders = assetcache_register(world.cache, &desc);
    desc.load = NULL;
    desc.finish = pick_part;
    desc.whole_type = shaders;
    AssetId id =
        assetcache_prefetch(world.cache, assetcache_register(world.cache, &desc), "a#x", 0);
    CHECK_EQ(assetcache_wait(world.cache, id), ASSET_FAILED);
    CHECK_STR(assetcache_error(world.cache, id),
              "\"a#x\" failed: needs \"a\": 0:1: error\r\n\tvec5 x;\n1 error?\n");
    CHECK_LOGGED("0:1: error???vec5 x;?1 error?\n");
    world_end();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(load_and_finish_both_see_the_file_and_either_may_be_missing);
    RUN(another_file_lasts_until_finish_and_a_miss_that_is_ignored_is_no_error);
    RUN(a_miss_that_is_not_ignored_becomes_the_error);
    RUN(a_streamed_type_reads_only_the_parts_that_it_asks_for_and_none_past_the_end);
    RUN(parts_of_two_versions_of_a_file_are_never_mixed);
    RUN(a_load_that_saw_two_versions_of_a_file_is_repeated_though_the_first_has_come_back);
    RUN(scratch_is_aligned_lasts_until_finish_and_is_then_given_back);
    RUN(a_failure_with_no_cause_or_an_unruly_one_still_makes_one_line);
    RUN(sub_assets_share_one_load_of_the_whole_and_follow_its_reloads);
    RUN(by_default_the_whole_is_of_the_same_type_and_variant);
    RUN(a_file_that_changes_between_two_reads_is_caught_however_many_others_lie_between);
    RUN(a_file_that_is_read_in_many_parts_is_watched_once);
    RUN(a_sub_asset_knows_the_size_of_its_file);
    RUN(a_streamed_sub_asset_of_a_late_file_knows_its_size_too);
    RUN(an_error_keeps_its_lines_also_in_a_dependent_and_the_log_has_them_as_one);
    return check_end();
}
