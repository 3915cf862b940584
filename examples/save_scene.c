/* A scene saved and restored with its ids intact.

   Nodes and their names live in an arena, linked by 32-bit offsets, so their bytes mean the same at
   any address. A HandleTable maps each id to its node's offset. After a restore, a live id names the
   same node, a stale one is still stale, and the next id is the one that would have come anyway.

       make -C examples build/save_scene
       examples/build/save_scene             saves to memory, and restores at another address
       examples/build/save_scene save FILE
       examples/build/save_scene load FILE

   A file is two little-endian 32-bit numbers (the size of the table's save, and a hash of the
   arena's), then those two saves. Nodes are stored in this machine's byte order. */
#define ARENA_IMPLEMENTATION
#include "arena.h"
#define HANDLE_IMPLEMENTATION
#include "handle.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { MAX_NODES = 256, ARENA_SIZE = 32 * 1024, HEADER_SIZE = 8, FILE_ROOM = 2 * ARENA_SIZE };

typedef struct Node {
    ArenaOffset first_child, next_sibling, name;
    uint32_t name_length;
    uint32_t id, target; /* the target may have died */
    float x, y;
} Node;

typedef struct Scene {
    Arena arena;
    HandleTable offsets;
    ArenaOffset root;
} Scene;

typedef struct File {
    unsigned char bytes[FILE_ROOM];
    size_t size;
} File;

static bool fail(const char *what, const char *why)
{
    fprintf(stderr, "save_scene: %s: %s\n", what, why);
    return false;
}

/* ---- The scene ------------------------------------------------------------------------------- */

static bool open_scene(Scene *scene, void *memory)
{
    HandleTableDesc desc = {.name = "nodes",
                            .item_size = sizeof(ArenaOffset),
                            .max_capacity = MAX_NODES,
                            .index_bits = 16,
                            .generation_bits = 16};
    *scene = (Scene){.root = 0};
    return arena_init(&scene->arena,
                      &(ArenaDesc){.name = "scene", .buffer = memory, .buffer_size = ARENA_SIZE}) &&
           handle_table_init(&scene->offsets, &desc);
}

static void close_scene(Scene *scene)
{
    handle_table_destroy(&scene->offsets);
    arena_destroy(&scene->arena);
}

static Node *node_at(const Scene *scene, ArenaOffset offset)
{
    return ARENA_POINTER(&scene->arena, Node, offset);
}

static Node *find_node(const Scene *scene, uint32_t id)
{
    const ArenaOffset *offset = handle_table_get(&scene->offsets, handle_id(id));
    return offset ? node_at(scene, *offset) : NULL;
}

static const char *name_of(const Scene *scene, const Node *node)
{
    return arena_pointer(&scene->arena, node->name, node->name_length, 1);
}

/* Returns the new id, or 0 if the scene is full. A parent of 0 makes the root. */
static uint32_t add_node(Scene *scene, uint32_t parent_id, const char *name, float x, float y)
{
    Node *node = ARENA_NEW(&scene->arena, Node), *parent = find_node(scene, parent_id);
    char *copy = arena_strdup(&scene->arena, name);
    if (!node || !copy) return 0;
    ArenaOffset offset = arena_offset(&scene->arena, node);
    uint32_t id = (uint32_t)handle_table_add(&scene->offsets, &offset).bits;
    if (id == 0) return 0;

    ArenaOffset *list = parent ? &parent->first_child : &scene->root;
    *node =
        (Node){0, *list, arena_offset(&scene->arena, copy), (uint32_t)strlen(name), id, 0, x, y};
    *list = offset;
    return id;
}

/* The node must have no children. Its bytes stay in the arena until that is reset. */
static void remove_first_child(Scene *scene, Node *parent)
{
    const Node *child = node_at(scene, parent->first_child);
    parent->first_child = child->next_sibling;
    handle_table_remove(&scene->offsets, handle_id(child->id));
}

static bool build_scene(Scene *scene)
{
    uint32_t harbour = add_node(scene, 0, "harbour", 0, 0);
    uint32_t ship = add_node(scene, harbour, "ship", 12, 3);
    uint32_t cannon = add_node(scene, ship, "cannon", 1, 0);
    uint32_t tower = add_node(scene, harbour, "tower", -5, 8);
    uint32_t raft = add_node(scene, harbour, "raft", 20, 1);
    if (!harbour || !ship || !cannon || !tower || !raft) return fail("the scene", "it is full");
    find_node(scene, tower)->target = ship;
    find_node(scene, cannon)->target = raft;
    remove_first_child(scene, find_node(scene, harbour)); /* the raft sinks */
    return add_node(scene, harbour, "gull", 20, 9) != 0;  /* and this takes its slot */
}

static void print_nodes(const Scene *scene, ArenaOffset first, int depth)
{
    for (const Node *node = node_at(scene, first); node;
         node = node_at(scene, node->next_sibling)) {
        const Node *target = find_node(scene, node->target);
        printf("%*s%.*s, id %#x, at (%g, %g)", depth * 2, "", (int)node->name_length,
               name_of(scene, node), (unsigned)node->id, node->x, node->y);
        if (target) printf(", aims at %.*s", (int)target->name_length, name_of(scene, target));
        else if (node->target) printf(", aims at the stale id %#x", (unsigned)node->target);
        printf("\n");
        print_nodes(scene, node->first_child, depth + 1);
    }
}

static void show(Scene *scene)
{
    print_nodes(scene, scene->root, 0);
    printf("the next node gets id %#x\n",
           (unsigned)add_node(scene, node_at(scene, scene->root)->id, "buoy", 0, 0));
}

/* ---- Saving and restoring -------------------------------------------------------------------- */

static uint32_t get_number(const unsigned char *bytes)
{
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static void put_number(unsigned char *bytes, uint32_t number)
{
    for (int i = 0; i < 4; i++) bytes[i] = (unsigned char)(number >> 8 * i);
}

/* FNV-1a. A file may hold an arena's save of version 1, which has no checksum of its own. */
static uint32_t hash(const unsigned char *bytes, size_t size)
{
    uint32_t value = 2166136261u;
    for (size_t i = 0; i < size; i++) value = (value ^ bytes[i]) * 16777619u;
    return value;
}

static bool save(const Scene *scene, File *file)
{
    size_t table_size = handle_table_save(&scene->offsets, NULL, 0);
    size_t arena_size = arena_save(&scene->arena, scene->root, NULL, 0);
    file->size = HEADER_SIZE + table_size + arena_size;
    if (arena_size == 0 || file->size > FILE_ROOM) return fail("the scene", "it cannot be saved");

    unsigned char *table = file->bytes + HEADER_SIZE, *arena = table + table_size;
    handle_table_save(&scene->offsets, table, table_size);
    arena_save(&scene->arena, scene->root, arena, arena_size);
    put_number(file->bytes, (uint32_t)table_size);
    put_number(file->bytes + 4, hash(arena, arena_size));
    return true;
}

/* Whether the links make a tree of nodes that the table knows, each once. */
static bool is_tree(const Scene *scene, ArenaOffset offset, bool *seen, size_t *count)
{
    while (offset) {
        const Node *node = node_at(scene, offset);
        if (!node || find_node(scene, node->id) != node || !name_of(scene, node)) return false;
        size_t index = handle_table_index(&scene->offsets, handle_id(node->id));
        if (seen[index]) return false;
        seen[index] = true;
        ++*count;
        if (!is_tree(scene, node->first_child, seen, count)) return false;
        offset = node->next_sibling;
    }
    return true;
}

/* Into an empty scene, so that a bad file cannot harm the one that is being played. */
static bool restore(Scene *scene, const File *file, const char *name)
{
    if (file->size < HEADER_SIZE || get_number(file->bytes) > file->size - HEADER_SIZE)
        return fail(name, "it is cut short, or no saved scene");
    size_t table_size = get_number(file->bytes), arena_size = file->size - HEADER_SIZE - table_size;
    const unsigned char *table = file->bytes + HEADER_SIZE, *arena = table + table_size;
    if (!handle_table_load(&scene->offsets, table, table_size))
        return fail(name, "its ids cannot be loaded");
    if (hash(arena, arena_size) != get_number(file->bytes + 4))
        return fail(name, "its nodes are damaged or cut short");
    scene->root = arena_load(&scene->arena, arena, arena_size);
    if (!scene->root) return fail(name, "its nodes cannot be loaded");

    bool seen[MAX_NODES] = {false};
    size_t count = 0;
    if (!is_tree(scene, scene->root, seen, &count) || count != handle_table_count(&scene->offsets))
        return fail(name, "its nodes and ids make no tree");
    return true;
}

/* ---- Files ----------------------------------------------------------------------------------- */

/* Writes beside the old file first, so that a full disk cannot cost the last save. */
static bool write_file(const File *file, const char *path)
{
    char draft[4096];
    if (snprintf(draft, sizeof draft, "%s.new", path) >= (int)sizeof draft)
        return fail(path, "the path is too long");
    FILE *out = fopen(draft, "wb");
    if (!out) return fail(path, strerror(errno));
    bool written = fwrite(file->bytes, 1, file->size, out) == file->size;
    written = fclose(out) == 0 && written;
#ifdef _WIN32
    if (written) remove(path); /* rename does not replace there */
#endif
    if (written && rename(draft, path) == 0) return true;
    fail(path, strerror(errno));
    if (!written) remove(draft);
    return false;
}

static bool read_file(File *file, const char *path)
{
    FILE *in = fopen(path, "rb");
    if (!in) return fail(path, strerror(errno));
    file->size = fread(file->bytes, 1, FILE_ROOM, in);
    const char *fault = ferror(in)                ? strerror(errno)
                        : file->size == FILE_ROOM ? "it is too large for a scene"
                                                  : NULL;
    fclose(in);
    return !fault || fail(path, fault);
}

static bool run(Scene *built, Scene *restored, const char *save_path, const char *load_path)
{
    static File file;
    if (load_path) {
        if (!read_file(&file, load_path)) return false;
    } else {
        if (!build_scene(built) || !save(built, &file)) return false;
        if (save_path && !write_file(&file, save_path)) return false;
        printf("saved %zu bytes:\n", file.size);
        show(built);
    }
    if (save_path) return true;
    if (!restore(restored, &file, load_path ? load_path : "the save")) return false;
    printf("restored:\n");
    show(restored);
    return true;
}

int main(int argc, char **argv)
{
    const char *save_path = argc == 3 && strcmp(argv[1], "save") == 0 ? argv[2] : NULL;
    const char *load_path = argc == 3 && strcmp(argv[1], "load") == 0 ? argv[2] : NULL;
    if (argc > 1 && !save_path && !load_path) {
        fprintf(stderr, "usage: save_scene [save FILE | load FILE]\n");
        return 2;
    }
    static char here[ARENA_SIZE], there[ARENA_SIZE];
    static Scene built, restored;
    bool done = open_scene(&built, here) && open_scene(&restored, there) &&
                run(&built, &restored, save_path, load_path);
    close_scene(&built);
    close_scene(&restored);
    return !done;
}
