/* An object pool: rockets burst into sparks, and each spark is freed when it burns out.

   The pool is the only list of particles. One walk moves them all, and frees and allocates as it
   goes. A limit keeps the worst frame affordable: when the pool is full, a spark is just not made.

       make -C examples build/fireworks && examples/build/fireworks */
#define POOL_IMPLEMENTATION
#include "pool.h"

#include <stdio.h>

enum { FRAMES = 600, SPARKS = 100, MOST_PARTICLES = 1000 };

typedef struct Particle {
    float x, y, speed_x, speed_y;
    int born, life; /* in frames */
    bool is_rocket;
} Particle;

static int dropped;

static Particle *spawn(Pool *particles, Particle start)
{
    Particle *particle = pool_alloc(particles); /* NULL at the limit */
    if (particle) *particle = start;
    else dropped++;
    return particle;
}

static void burst(Pool *particles, const Particle *rocket, int frame)
{
    for (int i = 0; i < SPARKS; i++) {
        int column = i % 10, row = i / 10;
        Particle spark = {rocket->x,   rocket->y, (float)column - 4.5f, (float)row - 4.5f, frame,
                          30 + i % 20, false};
        spawn(particles, spark); /* the pool may grow, but no particle moves */
    }
}

static void update(Pool *particles, int frame)
{
    PoolIter iter = pool_iter(particles);
    for (Particle *particle; (particle = pool_next(&iter));) {
        if (particle->born == frame) continue; /* a walk may meet what was made during it */
        particle->x += particle->speed_x;
        particle->y += particle->speed_y -= 0.1f;
        if (frame - particle->born < particle->life) continue;
        if (particle->is_rocket) burst(particles, particle, frame);
        pool_free(particles, particle); /* safe in the middle of a walk */
    }
}

static void show(Pool *particles, const char *name, int frames_between_rockets)
{
    dropped = 0;
    for (int frame = 0; frame < FRAMES; frame++) {
        if (frame % frames_between_rockets == 0)
            spawn(particles, (Particle){0, 0, 1, 9, frame, 40, true});
        update(particles, frame);
    }
    PoolStats stats = pool_stats(particles);
    printf("%s: %zu particles in the air, %zu at most so far, %d dropped, %zu bytes held\n", name,
           stats.count, stats.peak, dropped, stats.bytes);
    pool_reset(particles); /* frees them all, and keeps the memory for the next show */
}

int main(void)
{
    Pool particles;
    PoolDesc desc = {.name = "particles", .item_size = sizeof(Particle)};
    desc.max_capacity = MOST_PARTICLES;
    if (!pool_init(&particles, &desc)) return 1;
    show(&particles, "opening", 20);
    show(&particles, "finale", 2);

    /* A mistake is named on standard error and refused, in a release build too. */
    Particle *dud = spawn(&particles, (Particle){0});
    pool_free(&particles, dud);
    printf("a second free is %s\n", pool_free(&particles, dud) ? "accepted" : "refused");

    pool_destroy(&particles);
    return 0;
}
