/* The calls on a whole heap, and calloc: reset, walk, and leaks by call stack. */
#include "rig.h"

#include <stdio.h>

enum { GROWING, DEBUGGED, IN_BUFFER, IN_DEBUGGED_BUFFER, PASSING, PASSING_DEBUGGED, SHARED, KINDS };

static PoolHeap heap;
static void *blocks[300];
static bool seen[COUNT_OF(blocks)];

static PoolHeapDesc desc_of(int kind)
{
    PoolHeapDesc desc = kind / 2 == 1 ? buffer_heap_desc(1 << 20, kind % 2) : heap_desc(kind % 2);
    desc.passthrough = kind / 2 == 2;
    desc.shared = kind == SHARED;
    return desc;
}

static void start(PoolHeapDesc desc)
{
    CHECK(pool_heap_init(&heap, &desc));
}

static size_t size_of(size_t i)
{
    return i % 50 == 49 ? 40000 + i : i * i * 37 % (i % 5 ? 400 : 5000);
}

/* Leaves every third block freed, and so some of them cached. */
static size_t fill(void)
{
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        CHECK((blocks[i] = pool_heap_alloc_at(&heap, size_of(i), i % 7 ? 0 : 128, "a.c", (int)i)));
    for (size_t i = 0; i < COUNT_OF(blocks); i += 3)
        CHECK(pool_heap_free(&heap, blocks[i])), blocks[i] = NULL;
    return COUNT_OF(blocks) / 3 * 2;
}

TEST(calloc_zeroes_used_memory_and_refuses_a_product_that_overflows)
{
    for (int kind = 0; kind < KINDS; kind++) {
        start(desc_of(kind));
        for (size_t count = 0; count < 30000; count = count * 3 + 1) {
            pool_heap_free(&heap, memset(pool_heap_alloc(&heap, count * 3, 32), 7, count * 3));
            void *block = pool_heap_calloc(&heap, count, 3, 32);
            CHECK(block && (uintptr_t)block % 32 == 0 && all_bytes_are(block, count * 3, 0));
            CHECK(pool_heap_free(&heap, block));
        }
        CHECK(!pool_heap_calloc(&heap, SIZE_MAX / 2 + 2, 2, 0));
        CHECK(pool_heap_free(&heap, pool_heap_calloc(&heap, SIZE_MAX, 0, 0)));
        finish_heap(&heap);
    }
}

TEST(a_reset_kills_every_block_and_keeps_the_memory_and_the_peak)
{
    for (int kind = 0; kind < KINDS; kind++) {
        size_t calls = 0;
        start(desc_of(kind));
        for (int round = 0; round < 8; round++) {
            if (round == 6) calls = backing.calls;
            fill();
            PoolHeapStats before = pool_heap_stats(&heap);
            pool_heap_reset(&heap);
            PoolHeapStats after = pool_heap_stats(&heap);
            CHECK(after.count == 0 && after.used == 0 && after.peak == before.peak);
            CHECK(kind / 2 == 2 || after.capacity == before.capacity);
            CHECK(pool_heap_check(&heap) && !pool_heap_free(&heap, blocks[1]));
            CHECK_LOG_HAS("free of");
            for (size_t i = 0; i < COUNT_OF(blocks); i++) CHECK(!pool_heap_valid(&heap, blocks[i]));
        }
        CHECK(kind / 2 == 2 || backing.calls == calls);
        finish_heap(&heap);
    }
}

TEST(a_reset_reports_an_overrun_and_counts_as_the_free)
{
    start(heap_desc(true));
    char *block = (char *)pool_heap_alloc(&heap, 24, 0);
    poke(block, 24, 0);
    pool_heap_reset_at(&heap, "level.c", 3);
    CHECK_LOG_HAS("overrun of #1");
    poke(block, 0, 0);
    CHECK(!pool_heap_check(&heap));
    CHECK_LOG_HAS("written at offset 0, freed at level.c(3)");
    pool_heap_destroy(&heap);
}

static void tick_off(void *user, const PoolBlock *block)
{
    bool debug = *(int *)user % 2;
    size_t i = 0;
    while (i < COUNT_OF(blocks) && blocks[i] != block->ptr) i++;
    CHECK(block->ptr && i < COUNT_OF(blocks) && !seen[i] && !block->stack && !block->depth);
    seen[i] = true;
    memset(block->ptr, 1, block->size);
    if (debug) CHECK(block->size == size_of(i) && block->line == (int)i && block->serial == i + 1);
    else CHECK(block->size >= size_of(i) && !block->file && !block->serial);
    if (debug) CHECK_STR(block->file, "a.c");
}

TEST(a_walk_gives_each_live_block_once)
{
    for (int kind = 0; kind < KINDS; kind++) {
        start(desc_of(kind));
        fill();
        memset(seen, 0, sizeof seen);
        pool_heap_walk(&heap, tick_off, &kind);
        for (size_t i = 0; i < COUNT_OF(blocks); i++) CHECK_EQ(seen[i], blocks[i] != NULL);
        pool_heap_reset(&heap);
        finish_heap(&heap);
    }
}

/* The stack of caller n is 0x100 and then n; caller 0 claims more than there is room for. */
static uintptr_t caller;

static size_t capture(void *user, void **addresses, size_t max)
{
    CHECK(user == &caller && max >= 2);
    for (size_t i = 0; i < (caller ? 2 : max); i++) addresses[i] = (void *)(i ? caller : 0x100);
    return caller ? 2 : max + 5;
}

static void start_with_stacks(int kind)
{
    PoolHeapDesc desc = desc_of(kind);
    desc.stack = capture, desc.stack_user = &caller;
    start(desc);
}

static void *alloc_from(uintptr_t who, size_t size)
{
    caller = who;
    return pool_heap_alloc_at(&heap, size, 0, "adapter.c", 1);
}

TEST(a_report_groups_by_stack_with_the_heaviest_first)
{
    for (int kind = DEBUGGED; kind < SHARED; kind += 2) {
        start_with_stacks(kind);
        alloc_from(0xA, 9999);
        PoolCheckpoint stage = pool_heap_checkpoint(&heap, "stage");
        alloc_from(0xA, 10), alloc_from(0xB, 30), alloc_from(0xB, 30);
        CHECK(pool_heap_free(&heap, alloc_from(0xD, 500)));
        void *resized = alloc_from(0xE, 5);
        caller = 0xC;
        CHECK(pool_heap_realloc(&heap, resized, 50, 0));
        for (int again = 0; again < 2; again++) {
            test_log_clear(&logged);
            CHECK_EQ(pool_heap_report_leaks(&heap, stage), 4);
            CHECK_STR(strstr(logged.text, " in all\n"),
                      " in all\n"
                      "heap \"app\": 2 leaks, 60 bytes, from the stack 0x100 0xb\n"
                      "heap \"app\": 1 leak, 50 bytes, from the stack 0x100 0xc\n"
                      "heap \"app\": 1 leak, 10 bytes, from the stack 0x100 0xa\n");
        }
        pool_heap_destroy(&heap);
        CHECK_HAS(logged.text,
                  "in all\nheap \"app\": 2 leaks, 10009 bytes, from the stack 0x100 0xa");
        CHECK_EQ(backing.blocks, 0);
    }
}

TEST(any_number_of_stacks_is_kept_once_and_sorted)
{
    char wanted[80];
    PoolCheckpoint the_start = {NULL, 0, ""};
    start_with_stacks(IN_DEBUGGED_BUFFER);
    for (uintptr_t i = 0; i < 300; i++) alloc_from(1 + i * 7 % 150, 1 + i * 7 % 150);
    CHECK(backing.blocks == 151 && pool_heap_report_leaks(&heap, the_start) == 300);
    const char *at = logged.text;
    for (unsigned size = 150; size > 0; size--) {
        snprintf(wanted, sizeof wanted, "2 leaks, %u bytes, from the stack 0x100 0x%x\n", 2 * size,
                 size);
        CHECK((at = strstr(at, wanted)) != NULL);
    }
    pool_heap_destroy(&heap);
}

static void note_depth(void *user, const PoolBlock *block)
{
    CHECK(!block->depth || block->stack[0] == (void *)0x100);
    *(size_t *)user += block->depth;
}

TEST(a_stack_is_cut_to_its_room_and_is_dropped_without_memory_or_debug)
{
    for (size_t fail_at = 0; fail_at <= 3; fail_at++) {
        size_t depth = 0;
        start_with_stacks(fail_at == 3 ? IN_BUFFER : IN_DEBUGGED_BUFFER);
        backing.fail_at = fail_at;
        CHECK(alloc_from(0, 8));
        pool_heap_walk(&heap, note_depth, &depth);
        CHECK_EQ(depth, fail_at ? 0 : 32);
        pool_heap_destroy(&heap);
        CHECK_EQ(backing.blocks, 0);
    }
}

TEST(file_names_are_copied_however_many_there_are)
{
    char file[40];
    for (size_t fail_at = 0; fail_at <= 1; fail_at++) {
        start(desc_of(IN_DEBUGGED_BUFFER));
        backing.fail_at = fail_at;
        for (unsigned i = 0; i < 100; i++) {
            snprintf(file, sizeof file, "game/source/file_%u.c", i);
            CHECK(pool_heap_alloc_at(&heap, 8, 0, file, 5));
        }
        memset(file, 0, sizeof file);
        pool_heap_destroy(&heap);
        CHECK_HAS(logged.text, "game/source/file_0.c(5): heap \"app\": 1 leak from here");
        CHECK_HAS(logged.text, "game/source/file_99.c(5): heap \"app\": 1 leak from here");
        CHECK(backing.blocks == 0 && !strstr(logged.text, "unknown sites") == !fail_at);
    }
}

TEST(each_public_struct_has_a_size)
{
    CHECK(pool_sizeof("Pool") == sizeof(Pool) && pool_sizeof("PoolHeap") == sizeof(PoolHeap));
    CHECK(pool_sizeof("PoolDesc") == sizeof(PoolDesc) &&
          pool_sizeof("PoolIter") == sizeof(PoolIter));
    CHECK_EQ(pool_sizeof("PoolStats"), sizeof(PoolStats));
    CHECK_EQ(pool_sizeof("PoolCheckpoint"), sizeof(PoolCheckpoint));
    CHECK_EQ(pool_sizeof("PoolHeapDesc"), sizeof(PoolHeapDesc));
    CHECK_EQ(pool_sizeof("PoolHeapStats"), sizeof(PoolHeapStats));
    CHECK_EQ(pool_sizeof("PoolBlock"), sizeof(PoolBlock));
    CHECK_EQ(pool_sizeof("PoolRanges"), sizeof(PoolRanges));
    CHECK_EQ(pool_sizeof("PoolRangesDesc"), sizeof(PoolRangesDesc));
    CHECK_EQ(pool_sizeof("PoolRange"), sizeof(PoolRange));
    CHECK_EQ(pool_sizeof("PoolRangesStats"), sizeof(PoolRangesStats));
    CHECK(pool_sizeof("Pool__Core") == 0 && pool_sizeof(NULL) == 0);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(calloc_zeroes_used_memory_and_refuses_a_product_that_overflows);
    RUN(a_reset_kills_every_block_and_keeps_the_memory_and_the_peak);
    RUN(a_reset_reports_an_overrun_and_counts_as_the_free);
    RUN(a_walk_gives_each_live_block_once);
    RUN(a_report_groups_by_stack_with_the_heaviest_first);
    RUN(any_number_of_stacks_is_kept_once_and_sorted);
    RUN(a_stack_is_cut_to_its_room_and_is_dropped_without_memory_or_debug);
    RUN(file_names_are_copied_however_many_there_are);
    RUN(each_public_struct_has_a_size);
    return check_end();
}
