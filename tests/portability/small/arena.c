/* A small program on the core of arena.h. test_cores.py runs it and weighs its code. */
#include "arena.h"

int main(void)
{
    Arena arena = {0};
    bool made = arena_alloc(&arena, 100, 8) != NULL;
    arena_reset(&arena);
    arena_destroy(&arena);
    return made ? 0 : 1;
}
