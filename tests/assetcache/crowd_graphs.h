/* Graphs of any size for a crowd's loaders to build, and a check of how work grows with them. */
#ifndef CROWD_GRAPHS_H
#define CROWD_GRAPHS_H

#include "crowd.h"

enum { MIB = 1 << 20 };

static int size; /* of the graph that the loaders build */

/* Four times the size may take four times the work, and a little for a logarithm. */
static inline void check_linear(uint64_t (*work)(void), int least)
{
    size = least;
    uint64_t few = work();
    size = 4 * least;
    uint64_t many = work();
    CHECK(few >= (uint64_t)least);
    CHECK_AT_MOST(many, 6 * few);
}

static inline void need_the_next(AssetLoad *load, int number)
{
    if (number + 1 < size) crowd_depend(load, number + 1);
}

static inline void need_the_first(AssetLoad *load, int number)
{
    if (number > 0) crowd_depend(load, 0);
}

static inline void first_needs_the_rest(AssetLoad *load, int number)
{
    for (int i = 1; i < size && number == 0; i++) crowd_depend(load, i);
}

enum { BUDGET = 2000 }; /* in turns */

#endif
