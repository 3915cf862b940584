/* Entities with components, and an event bus whose subscriptions end when their owner dies.

   An entity is an id with a name. Each kind of component is a HandleMap, and a system is a join of
   the maps that it needs. A subscription is a component too, so there is nothing to unsubscribe:
   the table takes it away with its owner. Events carry ids, and are safe to handle however late.

   Before the game starts, it makes a quick-save, wrecks the world, and loads it again. A sprite
   holds a reference to its sheet, as it would an AssetRef; its map's destructor gives that back.

       make -C examples build/entities && examples/build/entities */
#define HANDLE_IMPLEMENTATION
#include "handle.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct Name {
    char text[16];
} Name;

typedef struct Transform {
    float x, y;
} Transform;

typedef struct Velocity {
    float x, y;
} Velocity;

typedef struct Health {
    int points;
} Health;

typedef enum Sheet { SHEET_PEOPLE, SHEET_THINGS, SHEETS } Sheet;

typedef struct Sprite {
    Sheet sheet;
} Sprite;

HANDLE_TYPED_MAP(transform, HandleId, Transform)
HANDLE_TYPED_MAP(velocity, HandleId, Velocity)
HANDLE_TYPED_MAP(health, HandleId, Health)
HANDLE_TYPED_MAP(sprite, HandleId, Sprite)

typedef enum EventKind { EVENT_HURT, EVENT_DIED, EVENT_KINDS } EventKind;

typedef struct Event {
    EventKind kind;
    HandleId subject;
} Event;

/* An owner has at most one for each kind of event. It is a number, since a pointer to a function
   would mean nothing in a save. */
typedef enum Reaction { REACTION_HEAR_CRY, REACTION_MOURN } Reaction;

/* The maps. There is one of subscriptions for each kind of event. */
enum {
    TRANSFORMS,
    VELOCITIES,
    HEALTHS,
    SPRITES,
    SUBSCRIPTIONS,
    MAPS = SUBSCRIPTIONS + EVENT_KINDS
};

typedef struct World {
    HandleTable entities;
    HandleMap maps[MAPS];
    int sheet_refs[SHEETS];
    Event events[64];
    size_t event_count;
} World;

static void require(bool succeeded, const char *what)
{
    if (succeeded) return;
    fprintf(stderr, "entities: could not make %s\n", what);
    exit(1);
}

static const char *name_of(const World *world, HandleId id)
{
    const Name *name = handle_table_get(&world->entities, id);
    return name ? name->text : "someone who is gone";
}

/* ---- The event bus --------------------------------------------------------------------------- */

static void react(World *world, Reaction reaction, HandleId owner, Event event);

static void subscribe(World *world, HandleId owner, EventKind kind, Reaction reaction)
{
    require(handle_map_add(&world->maps[SUBSCRIPTIONS + kind], owner, &reaction), "a subscription");
}

static void publish(World *world, EventKind kind, HandleId subject)
{
    require(world->event_count < sizeof world->events / sizeof(Event), "an event");
    world->events[world->event_count++] = (Event){kind, subject};
}

/* A reaction may publish, spawn and subscribe. It ends a life with handle_table_remove_later. */
static void deliver_events(World *world)
{
    for (size_t i = 0; i < world->event_count; i++) {
        HandleMap *listeners = &world->maps[SUBSCRIPTIONS + world->events[i].kind];
        for (HandleJoinIter it = handle_join_iter(&listeners, 1); handle_join_next(&it);)
            react(world, *(Reaction *)it.items[0], it.id, world->events[i]);
    }
    world->event_count = 0;
}

/* ---- The world ------------------------------------------------------------------------------- */

/* The entity is still whole here. By the time that the event is delivered, its id is stale. */
static void announce_death(void *user, HandleTable *entities, HandleId id)
{
    (void)entities;
    printf("  %s is removed\n", name_of(user, id));
    publish(user, EVENT_DIED, id);
}

/* Runs however a sprite goes: with its entity, overwritten, in a load, or at the end. */
static void release_sheet(void *user, HandleId id, void *item)
{
    World *world = user;
    const Sprite *sprite = item;
    (void)id;
    world->sheet_refs[sprite->sheet]--;
}

static void open_world(World *world)
{
    *world = (World){.event_count = 0};
    HandleTableDesc desc = {.name = "entities",
                            .item_size = sizeof(Name),
                            .on_remove = announce_death,
                            .on_remove_user = world};
    require(handle_table_init(&world->entities, &desc), "the entities");

    HandleMapDesc maps[MAPS] = {
        [TRANSFORMS] = {.name = "transforms", .item_size = sizeof(Transform)},
        [VELOCITIES] = {.name = "velocities", .item_size = sizeof(Velocity)},
        [HEALTHS] = {.name = "healths", .item_size = sizeof(Health)},
        [SPRITES] = {.name = "sprites", .item_size = sizeof(Sprite), .on_remove = release_sheet},
        [SUBSCRIPTIONS + EVENT_HURT] = {.name = "on hurt", .item_size = sizeof(Reaction)},
        [SUBSCRIPTIONS + EVENT_DIED] = {.name = "on died", .item_size = sizeof(Reaction)}};
    for (int i = 0; i < MAPS; i++) {
        maps[i].table = &world->entities;
        maps[i].on_remove_user = world;
        require(handle_map_init(&world->maps[i], &maps[i]), maps[i].name);
    }
}

static void close_world(World *world)
{
    handle_table_destroy(&world->entities);
    for (int i = 0; i < MAPS; i++) handle_map_destroy(&world->maps[i]);
}

/* A speed or health of 0 leaves that component out. */
static HandleId spawn(World *world, Name name, float speed, int health)
{
    HandleId id = handle_table_add(&world->entities, &name);
    HandleMap *maps = world->maps;
    require(transform_set(&maps[TRANSFORMS], id, NULL), name.text);
    if (speed > 0) require(velocity_set(&maps[VELOCITIES], id, &(Velocity){speed, 0}), name.text);
    if (health > 0) require(health_set(&maps[HEALTHS], id, &(Health){health}), name.text);

    Sprite sprite = {health > 0 ? SHEET_PEOPLE : SHEET_THINGS};
    require(sprite_set(&maps[SPRITES], id, &sprite), name.text);
    world->sheet_refs[sprite.sheet]++;
    return id;
}

/* ---- Quick-save and quick-load --------------------------------------------------------------- */

typedef struct Part {
    void *bytes;
    size_t size;
} Part;

/* Each part has its own version and checksum, so it could go into a file as it is. */
typedef struct QuickSave {
    Part entities, maps[MAPS];
} QuickSave;

static Part make_part(size_t size)
{
    Part part = {size ? malloc(size) : NULL, size};
    require(part.bytes, "a quick-save");
    return part;
}

static QuickSave quick_save(const World *world)
{
    QuickSave save = {.entities = make_part(handle_table_save(&world->entities, NULL, 0))};
    handle_table_save(&world->entities, save.entities.bytes, save.entities.size);
    for (int i = 0; i < MAPS; i++) {
        save.maps[i] = make_part(handle_map_save(&world->maps[i], NULL, 0));
        handle_map_save(&world->maps[i], save.maps[i].bytes, save.maps[i].size);
    }
    return save;
}

/* The table comes first, since a map takes only live ids. */
static void quick_load(World *world, const QuickSave *save)
{
    require(handle_table_load(&world->entities, save->entities.bytes, save->entities.size),
            "the saved entities");
    for (int i = 0; i < MAPS; i++)
        require(handle_map_load(&world->maps[i], save->maps[i].bytes, save->maps[i].size),
                "the saved components");

    /* Every old sprite has released its sheet. The new ones must now take theirs. */
    const Sprite *sprites = handle_map_items(&world->maps[SPRITES]);
    for (size_t row = 0; row < handle_map_count(&world->maps[SPRITES]); row++)
        world->sheet_refs[sprites[row].sheet]++;
    world->event_count = 0; /* they are news of another world */
}

static void free_save(QuickSave *save)
{
    free(save->entities.bytes);
    for (int i = 0; i < MAPS; i++) free(save->maps[i].bytes);
}

/* ---- Systems --------------------------------------------------------------------------------- */

static void move(World *world)
{
    HandleMap *needs[] = {&world->maps[TRANSFORMS], &world->maps[VELOCITIES]};
    for (HandleJoinIter it = handle_join_iter(needs, 2); handle_join_next(&it);) {
        Transform *transform = it.items[0];
        const Velocity *velocity = it.items[1];
        transform->x += velocity->x;
        transform->y += velocity->y;
    }
}

/* From x = 4 on, the ground is lava. */
static void burn(World *world)
{
    HandleMap *needs[] = {&world->maps[TRANSFORMS], &world->maps[HEALTHS]};
    for (HandleJoinIter it = handle_join_iter(needs, 2); handle_join_next(&it);) {
        const Transform *transform = it.items[0];
        Health *health = it.items[1];
        if (transform->x < 4) continue;
        publish(world, EVENT_HURT, it.id);
        if (--health->points == 0) handle_table_remove_later(&world->entities, it.id);
    }
}

/* ---- The game -------------------------------------------------------------------------------- */

static void hear_cry(World *world, HandleId owner, Event event)
{
    if (owner.bits == event.subject.bits) return;
    printf("  %s hears %s cry out\n", name_of(world, owner), name_of(world, event.subject));
}

/* The crow takes the slot of the one who died, but neither their id nor their subscriptions. */
static void mourn(World *world, HandleId owner, Event event)
{
    HandleId crow = spawn(world, (Name){"crow"}, 0, 0);
    printf("  %s mourns %s, and a %s lands\n", name_of(world, owner), name_of(world, event.subject),
           name_of(world, crow));
}

static void react(World *world, Reaction reaction, HandleId owner, Event event)
{
    if (reaction == REACTION_HEAR_CRY) hear_cry(world, owner, event);
    else mourn(world, owner, event);
}

static void describe(const World *world, const char *moment)
{
    printf("%s: %zu entities; sheet references: %d to people, %d to things\n", moment,
           handle_table_count(&world->entities), world->sheet_refs[SHEET_PEOPLE],
           world->sheet_refs[SHEET_THINGS]);
}

int main(void)
{
    World world;
    open_world(&world);
    HandleId scout = spawn(&world, (Name){"scout"}, 4, 2);
    HandleId knight = spawn(&world, (Name){"knight"}, 2, 3);
    HandleId bard = spawn(&world, (Name){"bard"}, 0, 1);
    spawn(&world, (Name){"arrow"}, 9, 0);
    subscribe(&world, scout, EVENT_HURT, REACTION_HEAR_CRY);
    subscribe(&world, knight, EVENT_HURT, REACTION_HEAR_CRY);
    subscribe(&world, bard, EVENT_DIED, REACTION_MOURN);

    QuickSave save = quick_save(&world);
    describe(&world, "quick-save");
    move(&world);
    handle_table_remove(&world.entities, scout);
    health_remove(&world.maps[HEALTHS], knight);
    spawn(&world, (Name){"meteor"}, 0, 0);
    describe(&world, "disaster");
    quick_load(&world, &save);
    describe(&world, "quick-load");
    free_save(&save);

    for (int frame = 1; frame <= 5; frame++) {
        printf("frame %d: %zu entities, %zu listening for cries\n", frame,
               handle_table_count(&world.entities),
               handle_map_count(&world.maps[SUBSCRIPTIONS + EVENT_HURT]));
        move(&world);
        burn(&world);
        deliver_events(&world);
        handle_table_flush(&world.entities);
    }
    printf("the end\n");
    close_world(&world);
    return world.sheet_refs[SHEET_PEOPLE] != 0 || world.sheet_refs[SHEET_THINGS] != 0;
}
