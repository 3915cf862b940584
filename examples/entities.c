/* Entities with components, and an event bus whose subscriptions end when their owner dies.

   An entity is an id with a name. Each kind of component is a HandleMap, and a system is a join of
   the maps that it needs. A subscription is a component too, so there is nothing to unsubscribe:
   the table takes it away with its owner. Events carry ids, and are safe to handle however late.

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

typedef enum EventKind { EVENT_HURT, EVENT_DIED, EVENT_KINDS } EventKind;

typedef struct Event {
    EventKind kind;
    HandleId subject;
} Event;

typedef struct World World;

/* An owner has at most one for each kind of event. */
typedef struct Subscription {
    void (*handle)(World *world, HandleId owner, Event event);
} Subscription;

struct World {
    HandleTable entities;
    HandleMap transforms, velocities, healths;
    HandleMap subscriptions[EVENT_KINDS];
    Event events[64];
    size_t event_count;
};

static void require(bool succeeded, const char *what)
{
    if (succeeded) return;
    fprintf(stderr, "entities: no room for %s\n", what);
    exit(1);
}

static const char *name_of(const World *world, HandleId id)
{
    const Name *name = handle_table_get(&world->entities, id);
    return name ? name->text : "someone who is gone";
}

/* ---- The event bus --------------------------------------------------------------------------- */

static void subscribe(World *world, HandleId owner, EventKind kind, Subscription subscription)
{
    require(handle_map_add(&world->subscriptions[kind], owner, &subscription), "a subscription");
}

static void publish(World *world, EventKind kind, HandleId subject)
{
    require(world->event_count < sizeof world->events / sizeof(Event), "an event");
    world->events[world->event_count++] = (Event){kind, subject};
}

/* A handler may publish, spawn and subscribe. It ends a life with handle_table_remove_later. */
static void deliver_events(World *world)
{
    for (size_t i = 0; i < world->event_count; i++) {
        HandleMap *listeners = &world->subscriptions[world->events[i].kind];
        for (HandleJoinIter it = handle_join_iter(&listeners, 1); handle_join_next(&it);)
            ((Subscription *)it.items[0])->handle(world, it.id, world->events[i]);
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

static void attach(World *world, HandleMap *map, const char *name, size_t item_size)
{
    HandleMapDesc desc = {.name = name, .table = &world->entities, .item_size = item_size};
    require(handle_map_init(map, &desc), name);
}

static void open_world(World *world)
{
    HandleTableDesc desc = {.name = "entities",
                            .item_size = sizeof(Name),
                            .on_remove = announce_death,
                            .on_remove_user = world};
    require(handle_table_init(&world->entities, &desc), "the entities");
    attach(world, &world->transforms, "transforms", sizeof(Transform));
    attach(world, &world->velocities, "velocities", sizeof(Velocity));
    attach(world, &world->healths, "healths", sizeof(Health));
    for (int kind = 0; kind < EVENT_KINDS; kind++)
        attach(world, &world->subscriptions[kind], "subscriptions", sizeof(Subscription));
    world->event_count = 0;
}

static void close_world(World *world)
{
    handle_table_destroy(&world->entities);
    handle_map_destroy(&world->transforms);
    handle_map_destroy(&world->velocities);
    handle_map_destroy(&world->healths);
    for (int kind = 0; kind < EVENT_KINDS; kind++) handle_map_destroy(&world->subscriptions[kind]);
}

/* A speed or health of 0 leaves that component out. */
static HandleId spawn(World *world, Name name, float speed, int health)
{
    HandleId id = handle_table_add(&world->entities, &name);
    require(handle_map_add(&world->transforms, id, NULL), name.text);
    if (speed > 0)
        require(handle_map_add(&world->velocities, id, &(Velocity){speed, 0}), name.text);
    if (health > 0) require(handle_map_add(&world->healths, id, &(Health){health}), name.text);
    return id;
}

/* ---- Systems --------------------------------------------------------------------------------- */

static void move(World *world)
{
    HandleMap *needs[] = {&world->transforms, &world->velocities};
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
    HandleMap *needs[] = {&world->transforms, &world->healths};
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

int main(void)
{
    World world;
    open_world(&world);
    HandleId scout = spawn(&world, (Name){"scout"}, 4, 2);
    HandleId knight = spawn(&world, (Name){"knight"}, 2, 3);
    HandleId bard = spawn(&world, (Name){"bard"}, 0, 1);
    spawn(&world, (Name){"arrow"}, 9, 0);
    subscribe(&world, scout, EVENT_HURT, (Subscription){hear_cry});
    subscribe(&world, knight, EVENT_HURT, (Subscription){hear_cry});
    subscribe(&world, bard, EVENT_DIED, (Subscription){mourn});

    for (int frame = 1; frame <= 5; frame++) {
        printf("frame %d: %zu entities, %zu listening for cries\n", frame,
               handle_table_count(&world.entities),
               handle_map_count(&world.subscriptions[EVENT_HURT]));
        move(&world);
        burn(&world);
        deliver_events(&world);
        handle_table_flush(&world.entities);
    }
    printf("the end\n");
    close_world(&world);
    return 0;
}
