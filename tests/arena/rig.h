/* An arena of any kind with its hooks, and what the tests ask about memory. */
#ifndef RIG_H
#define RIG_H

#include "arena.h"
#include "check.h"
#include "hooks.h"

#include <stdio.h>
#include <stdlib.h>

typedef enum Kind { FIXED_SIZE, CHAINED, VIRTUAL } Kind;

#if defined(__EMSCRIPTEN__) || defined(ARENA_MINIMAL)
#define KINDS 2
#else
#define KINDS 3
#endif

typedef struct Rig {
    Arena arena;
    TestAlloc heap;
    TestLog log;
    Kind kind;
    bool debug;
    char *memory;
} Rig;

/* A desc named "test" with the rig's hooks, for a chained arena unless it is changed. */
ArenaDesc rig_desc(Rig *rig, bool debug);

/* An arena that can hold size bytes. A chained one has 4096-byte blocks, and size as its limit. */
Arena *rig_open(Rig *rig, Kind kind, bool debug, size_t size);

/* Destroys the arena, and checks that nothing leaked and nothing was logged but what was expected. */
void rig_close(Rig *rig);

/* Checks that the log is one line, which holds the formatted text, and empties it. */
void rig_expect(Rig *rig, const char *format, ...);

/* Runs a check on each kind of arena, 4 MiB large: in one debug setting, or in all that the
   build has. */
void each_kind(bool debug, void (*check)(Rig *rig, Arena *arena));
void each_arena(void (*check)(Rig *rig, Arena *arena));

/* A test whose body runs on each kind, in both settings or with debugging on. */
#define TEST_ON_EACH(name)                         \
    static void name##_on(Rig *rig, Arena *arena); \
    TEST(name)                                     \
    {                                              \
        each_arena(name##_on);                     \
    }                                              \
    static void name##_on(Rig *rig, Arena *arena)
#define TEST_ON_DEBUG(name)                        \
    static void name##_on(Rig *rig, Arena *arena); \
    TEST(name)                                     \
    {                                              \
        each_kind(true, name##_on);                \
    }                                              \
    static void name##_on(Rig *rig, Arena *arena)

bool is_aligned(const void *ptr, size_t align);
bool is_filled(const void *bytes, int value, size_t size);
size_t used(const Arena *arena);
size_t capacity(const Arena *arena);

/* An allocation that must succeed, with every byte set. */
char *filled(Arena *arena, size_t size, size_t align, int value);

/* A read and a write that AddressSanitizer does not see, to play a bug in a build with it. */
unsigned char peek(const void *at);
void poke(void *at, unsigned char value);

/* An ArenaWriteFn that collects a string. */
typedef struct Text {
    char *bytes;
    size_t length, room, calls, fail_at;
} Text;
bool text_write(void *user, const void *bytes, size_t size);
size_t occurrences(const char *text, const char *part);

#endif
