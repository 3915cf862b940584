/* The scene's systems, called directly. The argument after the filter is a copy of its assets. */
#include "check.h"
#include "system.h"

#include "scene/game.h"
#include "scene/heap.h"

static const char *assets;
static const Transform origin = {{0, 0, 0}, 0, 1};
static const Camera camera = {{0, 0.4F, 0}, 0, 0.5F, 2};
static const NodeId world = {0};

static void start(bool watch)
{
    CHECK(game_init((AssetCacheDesc){.root = assets, .workers = 2, .hot_reload = watch}, 16, 9));
}

static AssetId load_crate(void)
{
    AssetId crate = scene_use_model("models/crate.obj");
    asset_finish_loading();
    return crate;
}

static size_t draw(void)
{
    render_begin(camera);
    scene_draw();
    return render_submit();
}

TEST(a_destroyed_node_and_its_children_live_until_the_frame_ends)
{
    start(false);
    AssetId crate = load_crate();
    NodeId parent = scene_add(world, crate, origin), child = scene_add(parent, crate, origin);
    NodeId other = scene_add(world, crate, origin), grandchild = scene_add(child, crate, origin);
    scene_look(camera);
    CHECK(scene_destroy(child) && scene_destroy(parent) && scene_destroy(grandchild));
    CHECK_EQ(scene_add(parent, crate, origin).bits, 0);
    CHECK_EQ(draw(), 0);
    CHECK_EQ(scene_counts().nodes, 4);
    CHECK_EQ(scene_counts().skipped, 0);

    scene_end_frame();
    CHECK_EQ(draw(), 0);
    CHECK_EQ(scene_counts().nodes, 1);
    CHECK_EQ(scene_counts().skipped, 3);
    CHECK_EQ(render_pick(0.5F, 0.5F).node.bits, other.bits);
    CHECK(game_shutdown());
}

TEST(a_click_from_the_last_level_names_no_node_of_this_one)
{
    start(false);
    NodeId old = scene_add(world, load_crate(), origin);
    scene_look(camera);
    draw();
    input_click(0.5F, 0.5F, 7);
    CHECK(scene_new_level());
    CHECK(scene_add(world, load_crate(), origin).bits);

    Click click = input_next();
    CHECK_EQ(click.target.bits, old.bits);
    CHECK_EQ(click.frame, 7);
    CHECK(fabsf(click.position.z - 0.4F) < 0.15F); /* on the crate's front */
    CHECK(!scene_destroy(click.target));
    CHECK_EQ(input_next().frame, 0);
    CHECK(game_shutdown());
}

TEST(a_draw_call_with_an_unloaded_model_or_a_bad_transform_is_refused)
{
    start(false);
    AssetId gone = load_crate();
    CHECK(scene_new_level());
    asset_finish_loading();
    AssetId crate = load_crate();
    render_begin(camera);
    render_draw((DrawCall){gone, origin, {1}});
    render_draw((DrawCall){crate, {{NAN, 0, 0}, 0, 1}, {2}});
    render_draw((DrawCall){crate, {{0, 0, 0}, 0, 0}, {3}});
    render_draw((DrawCall){crate, origin, {4}});
    CHECK_EQ(render_submit(), 3);
    CHECK_EQ(render_pick(0.5F, 0.5F).node.bits, 4);
    CHECK(game_shutdown());
}

TEST(a_leak_is_reported_at_the_end)
{
    start(false);
    CHECK(heap_alloc(NULL, NULL, 0, 24, 0));
    CHECK(!game_shutdown());
}

TEST(a_steady_frame_allocates_nothing)
{
    start(false);
    CHECK(game_enter(LEVEL_VILLAGE));
    game_look(camera);
    size_t calls = heap_use().calls;
    for (int frame = 0; frame < 600; frame++) {
        if (frame % 100 == 99) game_click(0.5F, 0.5F);
        game_frame(1.0F / 60);
    }
    CHECK(scene_counts().bullets > 0 && scene_counts().skipped > 0);
    CHECK_EQ(heap_use().calls, calls);
    CHECK(game_shutdown());
}

/* Saves a crate texture of one colour, and plays until the crates in the middle have it. */
static void repaint_crates(bool red)
{
    test_write_text(assets, "saving", red ? "P3 1 1 1 1 0 0" : "P3 1 1 1 0 0 1");
    test_rename(assets, "saving", "textures/crate.ppm");
    game_look(camera);
    for (Color seen = {0, 0, 0, 0}; seen.g || !(red ? seen.r : seen.b); test_pause()) {
        game_frame(0.1F);
        seen = render_pixel(8, 4);
    }
}

TEST(memory_stays_flat_over_a_thousand_level_switches_with_reloads)
{
    HeapUse early = {0, 0, 0}, late = {0, 0, 0};
    start(true);
    for (int round = 0; round < 1000; round++) {
        CHECK(game_enter(round % 2 ? LEVEL_VILLAGE : LEVEL_DESERT));
        repaint_crates(round % 2);
        HeapUse use = heap_use(), *most = round < 200 ? &early : &late;
        if (use.bytes > most->bytes) most->bytes = use.bytes;
        if (use.capacity > most->capacity) most->capacity = use.capacity;
    }
    /* Workers keep buffers, so the peak depends a little on which of them got which file. */
    CHECK(late.bytes <= early.bytes + 16384);
    CHECK(late.capacity <= early.capacity + early.capacity / 4);
    CHECK_EQ(asset_report_failures(), 0);
    CHECK(game_shutdown());
}

int main(int argc, char **argv)
{
    CHECK_EQ(argc, 3);
    assets = argv[2];
    check_begin(argc, argv);
    RUN(a_destroyed_node_and_its_children_live_until_the_frame_ends);
    RUN(a_click_from_the_last_level_names_no_node_of_this_one);
    RUN(a_draw_call_with_an_unloaded_model_or_a_bad_transform_is_refused);
    RUN(a_leak_is_reported_at_the_end);
    RUN(a_steady_frame_allocates_nothing);
    RUN(memory_stays_flat_over_a_thousand_level_switches_with_reloads);
    return check_end();
}
