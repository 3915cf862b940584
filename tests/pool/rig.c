#include "rig.h"

#include <stdarg.h>
#include <stdio.h>

TestAlloc backing;
TestLog logged;

static void start_afresh(void)
{
    memset(&backing, 0, sizeof backing);
    test_log_clear(&logged);
}

PoolDesc pool_desc(size_t item_size, bool debug)
{
    PoolDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.name = "items";
    desc.item_size = item_size;
    desc.debug = debug;
    desc.alloc = test_alloc;
    desc.alloc_user = &backing;
    desc.log = test_log;
    desc.log_user = &logged;
    start_afresh();
    return desc;
}

PoolHeapDesc heap_desc(bool debug)
{
    PoolHeapDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.name = "app";
    desc.debug = debug;
    desc.alloc = test_alloc;
    desc.alloc_user = &backing;
    desc.log = test_log;
    desc.log_user = &logged;
    start_afresh();
    return desc;
}

PoolHeapDesc buffer_heap_desc(size_t size, bool debug)
{
    static uint64_t memory[(1 << 17) + 1];
    PoolHeapDesc desc = heap_desc(debug);
    CHECK(size < sizeof memory);
    desc.buffer = (char *)memory + 1;
    desc.buffer_size = size;
    memset(desc.buffer, 0xA7, size);
    return desc;
}

static void check_nothing_remains(void)
{
    CHECK_STR(logged.text, "");
    CHECK_EQ(backing.blocks, 0);
}

void finish_pool(Pool *pool)
{
#ifndef POOL_MINIMAL
    CHECK(pool_check(pool));
#endif
    pool_reset(pool);
    pool_destroy(pool);
    check_nothing_remains();
}

#ifndef POOL_MINIMAL
void finish_heap(PoolHeap *heap)
{
    CHECK(pool_heap_check(heap));
    CHECK_EQ(pool_heap_stats(heap).count, 0);
    CHECK_EQ(pool_heap_stats(heap).used, 0);
    pool_heap_destroy(heap);
    check_nothing_remains();
}
#endif

void check_log(const char *file, int line, const char *format, ...)
{
    char want[4096];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(want, sizeof want - 1, format, arguments);
    va_end(arguments);
    CHECK(length > 0 && (size_t)length < sizeof want - 1);
    memcpy(want + length, "\n", 2);
    check_text(file, line, "the log", logged.text, want, true);
    test_log_clear(&logged);
}

#if CHECK_ASAN
#define UNSEEN __attribute__((no_sanitize_address))
#else
#define UNSEEN
#endif

UNSEEN unsigned char peek(const void *base, ptrdiff_t offset)
{
    return ((const volatile unsigned char *)base)[offset];
}

UNSEEN void poke(void *base, ptrdiff_t offset, unsigned char value)
{
    ((volatile unsigned char *)base)[offset] = value;
}

bool all_bytes_are(const void *memory, size_t size, unsigned char value)
{
    const unsigned char *bytes = (const unsigned char *)memory;
    return size == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0);
}
