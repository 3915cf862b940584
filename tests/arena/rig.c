#include "rig.h"

ArenaDesc rig_desc(Rig *rig, bool debug)
{
    ArenaDesc desc;
    memset(rig, 0, sizeof *rig);
    memset(&desc, 0, sizeof desc);
    rig->kind = CHAINED;
    desc.name = "test";
    desc.debug = rig->debug = debug;
    desc.alloc = test_alloc;
    desc.alloc_user = &rig->heap;
    desc.log = test_log;
    desc.log_user = &rig->log;
    return desc;
}

Arena *rig_open(Rig *rig, Kind kind, bool debug, size_t size)
{
    ArenaDesc desc = rig_desc(rig, debug);
    rig->kind = kind;
    if (kind == FIXED_SIZE) {
        rig->memory = (char *)malloc(size + 63);
        CHECK(rig->memory);
        desc.buffer = rig->memory + (0 - (uintptr_t)rig->memory) % 64;
        desc.buffer_size = size;
    } else if (kind == VIRTUAL) {
        desc.reserve = size;
    } else {
        desc.block_size = 4096;
        desc.limit = size;
    }
    CHECK(arena_init(&rig->arena, &desc));
    return &rig->arena;
}

void rig_close(Rig *rig)
{
    if (rig->kind == CHAINED) CHECK_EQ(capacity(&rig->arena), rig->heap.bytes);
    else CHECK_EQ(rig->heap.calls, 0);
    arena_destroy(&rig->arena);
    CHECK_STR(rig->log.text, "");
    CHECK_EQ(rig->heap.blocks, 0);
    free(rig->memory);
}

void rig_expect(Rig *rig, const char *format, ...)
{
    char wanted[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(wanted, sizeof wanted, format, args);
    va_end(args);
    CHECK_HAS(rig->log.text, wanted);
    if (rig->log.lines != 1) CHECK_STR(rig->log.text, "one line");
    test_log_clear(&rig->log);
}

void each_kind(bool debug, void (*check)(Rig *rig, Arena *arena))
{
    for (int kind = 0; kind < KINDS; kind++) {
        Rig rig;
        check(&rig, rig_open(&rig, (Kind)kind, debug, 4 << 20));
        rig_close(&rig);
    }
}

void each_arena(void (*check)(Rig *rig, Arena *arena))
{
    each_kind(false, check);
#ifndef ARENA_MINIMAL
    each_kind(true, check);
#endif
}

bool is_aligned(const void *ptr, size_t align)
{
    return ptr && (uintptr_t)ptr % align == 0;
}

bool is_filled(const void *bytes, int value, size_t size)
{
    const unsigned char *first = (const unsigned char *)bytes;
    return first && (!size || (*first == value && memcmp(first, first + 1, size - 1) == 0));
}

size_t used(const Arena *arena)
{
    return arena_stats(arena).used;
}

size_t capacity(const Arena *arena)
{
    return arena_stats(arena).capacity;
}

char *filled(Arena *arena, size_t size, size_t align, int value)
{
    char *data = (char *)arena_alloc(arena, size, align);
    CHECK(is_aligned(data, align ? align : 16));
    return (char *)memset(data, value, size);
}

#if CHECK_ASAN
#define UNCHECKED __attribute__((no_sanitize_address))
#else
#define UNCHECKED
#endif

UNCHECKED unsigned char peek(const void *at)
{
    return *(const volatile unsigned char *)at;
}

UNCHECKED void poke(void *at, unsigned char value)
{
    *(volatile unsigned char *)at = value;
}

bool text_write(void *user, const void *bytes, size_t size)
{
    Text *text = (Text *)user;
    if (++text->calls == text->fail_at) return false;
    if (text->length + size >= text->room) {
        char *larger = (char *)realloc(text->bytes, text->room = 2 * (text->length + size) + 1);
        CHECK(larger);
        text->bytes = larger;
    }
    memcpy(text->bytes + text->length, bytes, size);
    text->length += size;
    text->bytes[text->length] = 0;
    return true;
}

size_t occurrences(const char *text, const char *part)
{
    size_t count = 0, length = strlen(part);
    for (; *text; text++) count += *text == *part && strncmp(text, part, length) == 0;
    return count;
}
