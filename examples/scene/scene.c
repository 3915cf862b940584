/* The scene: a tree of nodes, and the bullets that fly among them.

   All that a level has is in one arena, so leaving it is one reset. Only the table of ids outlives
   a level, so that an id from the last level can never name a node of this one. */
#include "engine.h"
#include "heap.h"

#include "arena.h"
#include "pool.h"

enum { MAX_BULLETS = 64 };

typedef struct Node {
    Transform local, world;
    AssetId model;
    NodeId parent, first_child, next_sibling;
} Node;

typedef struct Bullet {
    AssetId model;
    Vec3 position, velocity;
} Bullet;

typedef struct HeldModel {
    AssetRef ref;
    struct HeldModel *next;
} HeldModel;

static Arena arena;
static HandleTable ids; /* each item is a Node *, into the arena */

static struct Level {
    NodeId root;
    Pool bullets;
    HeldModel *models;
    NodeId *visible; /* ids, since a node can die while it is listed */
    size_t visible_count, visible_capacity, skipped;
} level;

static Node *node_of(NodeId id)
{
    Node **item = handle_table_get(&ids, handle_id(id.bits));
    return item ? *item : NULL;
}

/* The node after `id` in a walk of the tree under `top`, parents first. */
static NodeId next_under(NodeId top, NodeId id)
{
    const Node *node = node_of(id);
    if (node->first_child.bits) return node->first_child;
    for (; id.bits != top.bits; id = node->parent, node = node_of(id))
        if (node->next_sibling.bits) return node->next_sibling;
    return (NodeId){0};
}

static NodeId new_node(Node value)
{
    Node *node = arena_memdup(&arena, &value, sizeof value, 0);
    return (NodeId){node ? (uint32_t)handle_table_add(&ids, &node).bits : 0};
}

/* ---- Levels ---------------------------------------------------------------------------------- */

bool scene_init(void)
{
    HandleTableDesc desc = {.name = "nodes",
                            .item_size = sizeof(Node *),
                            .capacity = 256,
                            .index_bits = 20,
                            .generation_bits = 12,
                            .alloc = heap_alloc,
                            .alloc_user = "level"};
    ArenaDesc memory = {.name = "level", .alloc = heap_alloc, .alloc_user = "level"};
    return arena_init(&arena, &memory) && handle_table_init(&ids, &desc) && scene_new_level();
}

static void leave_level(void)
{
    /* The cache waits a while before it unloads, so the next level can take up what it shares. */
    for (HeldModel *model = level.models; model; model = model->next) asset_release(model->ref);
    handle_table_clear(&ids);
    arena_reset(&arena);
    level = (struct Level){.models = NULL};
}

bool scene_new_level(void)
{
    PoolDesc bullets = {.name = "bullets",
                        .item_size = sizeof(Bullet),
                        .capacity = MAX_BULLETS,
                        .max_capacity = MAX_BULLETS,
                        .alloc = arena_allocator,
                        .alloc_user = &arena};
    leave_level();
    level.root = new_node((Node){.local = {.scale = 1}, .world = {.scale = 1}});
    return level.root.bits && pool_init(&level.bullets, &bullets);
}

void scene_shutdown(void)
{
    leave_level();
    handle_table_destroy(&ids);
    arena_destroy(&arena);
}

AssetId scene_use_model(const char *path)
{
    HeldModel *model = ARENA_NEW(&arena, HeldModel);
    if (!model) return (AssetId){0};
    *model = (HeldModel){asset_acquire(path), level.models};
    level.models = model;
    return model->ref.id;
}

/* ---- Nodes and bullets ----------------------------------------------------------------------- */

NodeId scene_add(NodeId parent, AssetId model, Transform local)
{
    NodeId id, above = parent.bits ? parent : level.root;
    Node *node = node_of(above);
    if (!node || handle_table_pending(&ids, handle_id(above.bits))) return (NodeId){0};
    id = new_node((Node){.local = local,
                         .world = transform_within(node->world, local),
                         .model = model,
                         .parent = above,
                         .next_sibling = node->first_child});
    if (id.bits) node->first_child = id;
    return id;
}

bool scene_destroy(NodeId id)
{
    const Node *node = node_of(id);
    NodeId *link;
    if (!node) return false;
    if (handle_table_pending(&ids, handle_id(id.bits))) return true;

    for (NodeId at = id; at.bits; at = next_under(id, at))
        handle_table_remove_later(&ids, handle_id(at.bits));
    link = &node_of(node->parent)->first_child;
    while (link->bits != id.bits) link = &node_of(*link)->next_sibling;
    *link = node->next_sibling;
    return true;
}

void scene_turn(NodeId id, float angle)
{
    Node *node = node_of(id);
    if (node) node->local.yaw += angle;
}

void scene_fire(NodeId id, AssetId bullet_model)
{
    const Node *gun = node_of(id);
    bool armed = gun && !asset_loading(gun->model) && !asset_loading(bullet_model);
    Bullet *bullet = armed ? pool_alloc(&level.bullets) : NULL;
    if (!bullet) return;
    *bullet = (Bullet){bullet_model, transform_point(gun->world, (Vec3){0, 0.2F, 1.1F}),
                       vec_turn((Vec3){0, 1.5F, 5}, gun->world.yaw)};
}

/* ---- A frame --------------------------------------------------------------------------------- */

void scene_update(float seconds)
{
    PoolIter bullets = pool_iter(&level.bullets);
    for (NodeId id = level.root; (id = next_under(level.root, id)).bits;) {
        Node *node = node_of(id);
        node->world = transform_within(node_of(node->parent)->world, node->local);
    }
    for (Bullet *bullet; (bullet = pool_next(&bullets)) != NULL;) {
        bullet->velocity.y -= 4 * seconds;
        bullet->position = vec_add(bullet->position, vec_scale(bullet->velocity, seconds));
        if (bullet->position.y < 0) pool_free(&level.bullets, bullet);
    }
}

/* By a sphere that holds the model however it turns, so that only the camera changes the answer. */
static bool in_view(const Node *node, Camera camera, Axes axes)
{
    Box box = asset_box(node->model);
    Vec3 offset = vec_sub(node->world.position, camera.target);
    float radius = (vec_length(box_centre(box)) + box_radius(box)) * node->world.scale;
    return fabsf(vec_dot(offset, axes.right)) < camera.reach * render_aspect() + radius &&
           fabsf(vec_dot(offset, axes.up)) < camera.reach + radius;
}

void scene_look(Camera camera)
{
    Axes axes = camera_axes(camera);
    size_t most = handle_table_count(&ids);
    if (most > level.visible_capacity) {
        NodeId *larger = ARENA_NEW_ARRAY(&arena, NodeId, most * 2);
        if (!larger) return; /* the old list is still safe to draw */
        level.visible = larger;
        level.visible_capacity = most * 2;
    }
    level.visible_count = 0;
    for (NodeId id = level.root; (id = next_under(level.root, id)).bits;)
        if (in_view(node_of(id), camera, axes)) level.visible[level.visible_count++] = id;
}

void scene_draw(void)
{
    PoolIter bullets = pool_iter(&level.bullets);
    for (size_t i = 0; i < level.visible_count; i++) {
        const Node *node = node_of(level.visible[i]);
        if (!node) level.skipped++;
        else if (!asset_loading(node->model))
            render_draw((DrawCall){node->model, node->world, level.visible[i]});
    }
    for (const Bullet *bullet; (bullet = pool_next(&bullets)) != NULL;)
        render_draw((DrawCall){bullet->model, {bullet->position, 0, 1}, {0}});
}

void scene_end_frame(void)
{
    handle_table_flush(&ids);
}

/* ---- Reports --------------------------------------------------------------------------------- */

SceneCounts scene_counts(void)
{
    return (SceneCounts){handle_table_count(&ids) - 1, pool_count(&level.bullets), level.skipped};
}

void scene_report(void)
{
    ArenaStats memory = arena_stats(&arena);
    HandleTableStats nodes = handle_table_stats(&ids);
    PoolStats bullets = pool_stats(&level.bullets);
    report_container("level arena", memory.used, memory.capacity, "bytes");
    report_container("node table", nodes.count, nodes.capacity, "ids");
    report_container("bullet pool", bullets.count, bullets.capacity, "items");
}
