/* A heap with desc.shared. The alloc and log hooks run under its lock, so they need none. */
#include "rig.h"
#include "system.h"

static PoolHeap heap;

enum { CACHED, DEBUGGED, IN_BUFFER, UNHOOKED, KINDS };

static void start(int kind)
{
    PoolHeapDesc desc =
        kind == IN_BUFFER ? buffer_heap_desc(1 << 20, false) : heap_desc(kind == DEBUGGED);
    desc.shared = true;
    if (kind == UNHOOKED) desc.alloc = NULL;
    CHECK(pool_heap_init(&heap, &desc));
}

TEST(a_shared_heap_refuses_dead_interior_and_foreign_pointers)
{
    start(CACHED);
    for (size_t size = 48; size < 500000; size *= 10) {
        char *block = (char *)pool_heap_alloc(&heap, size, 0);
        for (size_t offset = 1; offset < size; offset *= 2) {
            CHECK(!pool_heap_free(&heap, block + offset));
            CHECK_LOG_HAS("interior pointer");
        }
        for (uintptr_t wild = 16; wild; wild *= 2)
            CHECK(!pool_heap_free(&heap, (void *)(wild + 1)));
        test_log_clear(&logged);
        CHECK(pool_heap_free(&heap, block) && !pool_heap_free(&heap, block));
        CHECK_LOG("heap \"app\": double free of 0x%llx", ADDRESS(block));
        CHECK(!pool_heap_realloc(&heap, block, 10, 0) && !pool_heap_usable_size(&heap, block));
        CHECK_LOG_HAS("realloc after free");
        CHECK(!pool_heap_alloc(&heap, size, 3) && pool_heap_free(&heap, NULL));
        CHECK_LOG_HAS("no power of two");
    }
    finish_heap(&heap);
}

TEST(a_heap_can_become_shared_only_while_no_block_is_live)
{
    PoolHeapDesc desc = heap_desc(false);
    CHECK(pool_heap_init(&heap, &desc));
    desc.shared = true;
    void *block = pool_heap_alloc(&heap, 8, 0);
    CHECK(!pool_heap_configure(&heap, &desc));
    CHECK_LOG("heap \"app\": desc.shared cannot change while blocks are live");
    CHECK(pool_heap_free(&heap, block) && pool_heap_configure(&heap, &desc));
    finish_heap(&heap);
}

#if TEST_THREADS
enum { THREADS = 4, CROWD = 140 };

static void run_threads(size_t count, void (*run)(void *user))
{
    TestThread *threads[CROWD];
    for (uintptr_t i = 0; i < count; i++) threads[i] = test_thread_start(run, (void *)(i + 1));
    for (size_t i = 0; i < count; i++) test_thread_join(threads[i]);
}

/* A block starts with its size, and is otherwise full of that size's low byte. */
static void *stamp(void *block, size_t size)
{
    CHECK(block);
    return memcpy(memset(block, (int)(size & 255), size), &size, sizeof size);
}

static size_t check_stamp(const void *block, size_t most)
{
    size_t size;
    memcpy(&size, block, sizeof size);
    CHECK(all_bytes_are((const char *)block + 8, (size < most ? size : most) - 8,
                        (unsigned char)size));
    return size;
}

static void *exchange[64];
static size_t largest;

/* Makes, resizes and frees blocks, and now and then swaps one with whichever thread came before. */
static void trade(void *user)
{
    void *held[100] = {NULL};
    uint32_t random = (uint32_t)(uintptr_t)user;
    for (size_t step = 0; step < 5000; step++) {
        random = random * 1664525u + 1013904223u;
        void **block = &held[(random >> 8) % COUNT_OF(held)];
        size_t size = 8 + (random >> 12) % (step % 64 ? 200 : largest);
        if (*block) CHECK(check_stamp(*block, SIZE_MAX) <= pool_heap_usable_size(&heap, *block));
        if (*block && step % 4 == 0) {
            CHECK((*block = pool_heap_realloc(&heap, *block, size, 0)) != NULL);
            check_stamp(*block, size);
        } else {
            CHECK(pool_heap_free(&heap, *block));
            *block = pool_heap_alloc(&heap, size, 0);
        }
        stamp(*block, size);
        if (step % 8 == 0) {
            test_lock();
            void *theirs = exchange[random >> 26];
            exchange[random >> 26] = *block;
            test_unlock();
            *block = theirs;
        }
        if (step % 200 == 0) pool_heap_trim(&heap, 0);
        if (step % 300) continue;
        PoolHeapStats stats = pool_heap_stats(&heap);
        CHECK(stats.used <= stats.peak && stats.used <= stats.capacity && stats.fragmentation <= 1);
    }
    for (size_t i = 0; i < COUNT_OF(held); i++) CHECK(pool_heap_free(&heap, held[i]));
}

TEST(threads_trade_blocks_while_the_heap_grows_and_is_trimmed)
{
    for (int kind = 0; kind < KINDS; kind++) {
        start(kind);
        largest = kind == IN_BUFFER ? 3000 : kind == DEBUGGED ? 40000 : 200000;
        run_threads(THREADS, trade);
        for (size_t i = 0; i < COUNT_OF(exchange); i++)
            CHECK(pool_heap_free(&heap, exchange[i])), exchange[i] = NULL;
        finish_heap(&heap);
    }
}

static int finished;

/* One thread makes and trims away areas of each kind. The other asks about what is not the heap's. */
static void come_and_go(void *user)
{
    static char foreign[64];
    if ((uintptr_t)user == 1) {
        for (size_t round = 0; round < 40; round++) {
            void *blocks[200];
            size_t count = round % 2 ? 1 : COUNT_OF(blocks), size = round % 2 ? 1 << 20 : 900;
            for (size_t i = 0; i < count; i++) CHECK((blocks[i] = pool_heap_alloc(&heap, size, 0)));
            for (size_t i = 0; i < count; i++) CHECK(pool_heap_free(&heap, blocks[i]));
            pool_heap_trim(&heap, 0);
        }
        test_counter_add(&finished, 1);
    }
    for (int i = 0; i % 500 || !test_counter_add(&finished, 0); i++)
        CHECK(pool_heap_free(&heap, NULL) && !pool_heap_usable_size(&heap, foreign));
}

static void take_turns(void *user, bool take)
{
    (void)user;
    if (take) test_lock();
    else test_unlock();
}

TEST(null_and_foreign_pointers_touch_nothing_that_another_thread_is_giving_back)
{
    for (int locked = 0; locked < 2; locked++) {
        PoolHeapDesc desc = heap_desc(false);
        desc.alloc = NULL;
        desc.shared = true;
        desc.lock = locked ? take_turns : NULL;
        CHECK(pool_heap_init(&heap, &desc));
        finished = 0;
        run_threads(2, come_and_go);
        finish_heap(&heap);
    }
}

static void *survivors[2][12000];

/* Each phase uses a larger size and leaves a few blocks, which later phases free and make again. */
static void run_phases(void *user)
{
    void **held = survivors[(uintptr_t)user - 1];
    size_t count = 0;
    for (size_t size = 200; size < 2000; size += size / 2) {
        size_t old = count, kept = count;
        for (size_t i = 0; i < (2 << 20) / size; i++) {
            held[count++] = stamp(pool_heap_alloc(&heap, size, 0), size);
            if (!old || i % 8) continue;
            size_t again = check_stamp(held[i % old], SIZE_MAX);
            CHECK(pool_heap_free(&heap, held[i % old]));
            held[i % old] = stamp(pool_heap_alloc(&heap, again, 0), again);
        }
        for (size_t i = old; i < count; i++) {
            CHECK_EQ(check_stamp(held[i], SIZE_MAX), size);
            if (i % 20 == 0) held[kept++] = held[i];
            else CHECK(pool_heap_free(&heap, held[i]));
        }
        count = kept;
    }
    while (count > 0)
        CHECK(check_stamp(held[--count], SIZE_MAX) && pool_heap_free(&heap, held[count]));
}

TEST(threads_fill_the_holes_between_blocks_that_others_still_use)
{
    start(UNHOOKED);
    run_threads(2, run_phases);
    CHECK(pool_heap_stats(&heap).capacity < 12 << 20);
    finish_heap(&heap);
}

static void *victims[2000];
static int accepted;

static void free_victims(void *user)
{
    int count = 0;
    (void)user;
    for (size_t i = 0; i < COUNT_OF(victims); i++) count += pool_heap_free(&heap, victims[i]);
    test_counter_add(&accepted, count);
}

TEST(a_block_that_another_thread_freed_cannot_be_freed_again)
{
    start(CACHED);
    for (size_t i = 0; i < COUNT_OF(victims); i++) victims[i] = pool_heap_alloc(&heap, i, 0);
    accepted = 0;
    run_threads(1, free_victims);
    free_victims(NULL);
    CHECK(accepted == COUNT_OF(victims) && logged.lines == COUNT_OF(victims));
    test_log_clear(&logged);
    finish_heap(&heap);
}

TEST(with_debug_only_one_of_several_frees_at_once_passes)
{
    start(DEBUGGED);
    for (size_t i = 0; i < COUNT_OF(victims); i++) victims[i] = pool_heap_alloc(&heap, 8, 0);
    accepted = 0;
    run_threads(THREADS, free_victims);
    CHECK(accepted == COUNT_OF(victims) && logged.lines == (THREADS - 1) * COUNT_OF(victims));
    test_log_clear(&logged);
    finish_heap(&heap);
}

static void visit(void *user)
{
    void *held[100];
    (void)user;
    for (size_t i = 0; i < COUNT_OF(held); i++)
        held[i] = stamp(pool_heap_alloc(&heap, 8 + i % 2 * 90, 0), 8 + i % 2 * 90);
    for (size_t i = 0; i < COUNT_OF(held); i++)
        CHECK(check_stamp(held[i], SIZE_MAX) && pool_heap_free(&heap, held[i]));
}

static void visit_and_trim(void *user)
{
    visit(user);
    pool_heap_trim(&heap, SIZE_MAX);
}

TEST(a_thread_that_trims_before_it_ends_leaves_nothing_behind)
{
    start(CACHED);
    for (int i = 0; i < 10; i++) run_threads(THREADS, visit_and_trim);
    pool_heap_trim(&heap, 0);
    CHECK_EQ(pool_heap_stats(&heap).capacity, 0);
    finish_heap(&heap);
}

static int visited;

static void visit_every_size(void *user)
{
    void *held[300];
    (void)user;
    for (size_t i = 0; i < COUNT_OF(held); i++) held[i] = pool_heap_alloc(&heap, 1 + i * i / 8, 0);
    for (size_t i = 0; i < COUNT_OF(held); i++) CHECK(held[i] && pool_heap_free(&heap, held[i]));
    test_counter_add(&visited, 1);
    while (test_counter_add(&visited, 0) % 16) test_pause();
}

TEST(threads_that_end_with_no_call_of_their_own_leave_nothing_behind)
{
    for (int hooked = 0; hooked < 2; hooked++) {
        start(hooked ? CACHED : UNHOOKED);
        run_threads(16, visit_every_size);

        /* Some systems know a thread for a moment after its join. */
        for (int tries = 0; tries < 5000 && pool_heap_stats(&heap).capacity; tries++)
            pool_heap_trim(&heap, 0), test_pause();
        CHECK_EQ(pool_heap_stats(&heap).capacity, 0);
        CHECK(backing.blocks < 12); /* the map's tables stay; one cache alone has 60 blocks */
        finish_heap(&heap);
    }
}

static int inside, started;

/* Keeps the first thread in the heap until the second has had time to run into it. */
static size_t linger(void *user, void **addresses, size_t max)
{
    (void)user, (void)addresses, (void)max;
    if (test_counter_add(&inside, 1) % 2 == 0) return 0;
    while (test_counter_add(&started, 0) * 2 < test_counter_add(&inside, 0)) test_pause();
    for (int i = 0; i < 5; i++) test_pause();
    return 0;
}

static void barge_in(void *user)
{
    bool second = (uintptr_t)user == 2;
    while (second && test_counter_add(&inside, 0) % 2 == 0) test_pause();
    if (second) test_counter_add(&started, 1);
    CHECK(pool_heap_alloc(&heap, 8, 0));
}

TEST(a_debug_heap_that_is_not_shared_names_two_threads_at_once_and_stays_whole)
{
    PoolHeapDesc desc = heap_desc(true);
    CHECK(pool_heap_init(&heap, &desc));
    run_threads(1, visit);
    visit(NULL);
    CHECK_EQ(logged.lines, 0); /* one after the other is fine */

    desc.stack = linger;
    CHECK(pool_heap_configure(&heap, &desc));
    for (int tries = 0; tries < 200 && !logged.lines; tries++) run_threads(2, barge_in);
    run_threads(2, barge_in);
    CHECK_LOG("heap \"app\": used by two threads at once; it needs desc.shared or desc.lock");
    CHECK(pool_heap_check(&heap));
    pool_heap_reset(&heap);
    finish_heap(&heap);
}

static void *spread[60000];

static void leave_every_other(void *user)
{
    (void)user;
    for (size_t i = 0; i < COUNT_OF(spread); i++) spread[i] = pool_heap_alloc(&heap, 200, 0);
    for (size_t i = 0; i < COUNT_OF(spread); i += 2) CHECK(pool_heap_free(&heap, spread[i]));
}

TEST(the_half_empty_slabs_of_a_thread_that_ended_serve_another)
{
    start(UNHOOKED);
    run_threads(1, leave_every_other);
    size_t capacity = pool_heap_stats(&heap).capacity;
    for (size_t i = 0; i < COUNT_OF(spread) / 3; i += 2) spread[i] = pool_heap_alloc(&heap, 200, 0);
    CHECK_EQ(pool_heap_stats(&heap).capacity, capacity);
    pool_heap_reset(&heap);
    finish_heap(&heap);
}

TEST(a_thread_works_with_no_memory_for_its_cache)
{
    for (size_t call = 1; call < 8; call++) {
        start(CACHED);
        void *pin = pool_heap_alloc(&heap, 16, 0);
        backing.fail_at = backing.calls + call;
        backing.keep_failing = true;
        run_threads(1, visit);
        CHECK(pool_heap_free(&heap, pin));
        finish_heap(&heap);
    }
}

#if UINTPTR_MAX > UINT32_MAX /* so many stacks do not fit 32 bits */
static int arrived;

static void visit_in_a_crowd(void *user)
{
    visit(user);
    test_counter_add(&arrived, 1);
    while (test_counter_add(&arrived, 0) % CROWD) test_pause();
    visit(user);
}

TEST(more_threads_than_seats_work_and_those_that_end_leak_nothing_more)
{
    start(CACHED);
    run_threads(CROWD, visit_in_a_crowd);
    size_t bytes = backing.bytes;
    for (int i = 0; i < 100; i++) run_threads(2, visit);
    CHECK(bytes < 4 << 20 && backing.bytes < bytes + (1 << 19));
    finish_heap(&heap);
}
#endif
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_shared_heap_refuses_dead_interior_and_foreign_pointers);
    RUN(a_heap_can_become_shared_only_while_no_block_is_live);
#if TEST_THREADS
    RUN(threads_trade_blocks_while_the_heap_grows_and_is_trimmed);
    RUN(null_and_foreign_pointers_touch_nothing_that_another_thread_is_giving_back);
    RUN(threads_fill_the_holes_between_blocks_that_others_still_use);
    RUN(a_block_that_another_thread_freed_cannot_be_freed_again);
    RUN(with_debug_only_one_of_several_frees_at_once_passes);
    RUN(a_thread_that_trims_before_it_ends_leaves_nothing_behind);
    RUN(threads_that_end_with_no_call_of_their_own_leave_nothing_behind);
    RUN(a_debug_heap_that_is_not_shared_names_two_threads_at_once_and_stays_whole);
    RUN(the_half_empty_slabs_of_a_thread_that_ended_serve_another);
    RUN(a_thread_works_with_no_memory_for_its_cache);
#if UINTPTR_MAX > UINT32_MAX /* so many stacks do not fit 32 bits */
    RUN(more_threads_than_seats_work_and_those_that_end_leak_nothing_more);
#endif
#endif
    return check_end();
}
