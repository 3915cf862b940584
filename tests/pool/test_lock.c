/* A heap with a lock. */
#include "rig.h"
#include "system.h"

static PoolHeap heap;
static bool held;
static size_t takes;

static void count_lock(void *user, bool take)
{
    CHECK(user == &held && held != take);
    held = take;
    takes += take;
}

#define CHECK_LOCKS_ONCE(call) (takes = 0, (void)(call), CHECK(takes == 1 && !held))

TEST(each_call_takes_the_lock_once_even_when_it_fails)
{
    PoolHeapDesc desc = heap_desc(false);
    PoolCheckpoint since;
    CHECK(pool_heap_init(&heap, &desc));
    void *early = pool_heap_alloc(&heap, 16, 0), *block;
    desc.lock = count_lock, desc.lock_user = &held;
    CHECK(pool_heap_configure(&heap, &desc));
    CHECK_LOCKS_ONCE(block = pool_heap_alloc(&heap, 16, 0));
    CHECK_LOCKS_ONCE(block = pool_heap_realloc(&heap, block, 15, 0));
    CHECK_LOCKS_ONCE(pool_heap_alloc(&heap, 16, 3));
    CHECK_LOCKS_ONCE(pool_heap_realloc(&heap, block, SIZE_MAX, 0));
    CHECK_LOCKS_ONCE(pool_heap_valid(&heap, block));
    CHECK_LOCKS_ONCE(pool_heap_usable_size(&heap, block));
    CHECK_LOCKS_ONCE(pool_heap_free(&heap, early));
    CHECK_LOCKS_ONCE(pool_heap_free(&heap, early));
    CHECK_LOCKS_ONCE(pool_heap_stats(&heap));
    CHECK_LOCKS_ONCE(pool_heap_check(&heap));
    CHECK_LOCKS_ONCE(pool_heap_trim(&heap, 0));
    CHECK_LOCKS_ONCE(since = pool_heap_checkpoint(&heap, "now"));
    CHECK_LOCKS_ONCE(pool_heap_report_leaks(&heap, since));
    CHECK_LOCKS_ONCE(pool_heap_break_on(&heap, 0));
    pool_heap_destroy(&heap);
}

#if TEST_THREADS
static void real_lock(void *user, bool take)
{
    (void)user;
    if (take) test_lock();
    else test_unlock();
}

static void churn(void *user)
{
    unsigned char mark = *(unsigned char *)user;
    void *blocks[50] = {NULL};
    for (size_t step = 0; step < 4000; step++) {
        void **block = &blocks[step * 7 % 50];
        size_t size = 8 + step * mark * 131 % 3000;
        CHECK(!*block || all_bytes_are(*block, 8, mark));
        if (step % 3 == 0) *block = pool_heap_allocator(&heap, *block, 0, 0, 0);
        *block = memset(pool_heap_realloc(&heap, *block, size, 0), mark, size);
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++) CHECK(pool_heap_free(&heap, blocks[i]));
}

TEST(threads_can_share_a_heap_that_has_a_lock)
{
    for (int debug = 0; debug < 2; debug++) {
        static unsigned char marks[] = {1, 2, 3, 4};
        TestThread *threads[COUNT_OF(marks)];
        PoolHeapDesc desc = heap_desc(debug);
        desc.lock = real_lock;
        CHECK(pool_heap_init(&heap, &desc));
        for (size_t i = 0; i < COUNT_OF(marks); i++)
            threads[i] = test_thread_start(churn, &marks[i]);
        for (size_t i = 0; i < COUNT_OF(marks); i++) test_thread_join(threads[i]);
        finish_heap(&heap);
    }
}

/* The trim finds the heap empty, and gives up its region. */
static void fill_and_empty(void *user)
{
    static void *blocks[20000]; /* enough to be owed one under a sanitizer too */
    (void)user;
    for (size_t i = 0; i < COUNT_OF(blocks); i++) blocks[i] = pool_heap_alloc(&heap, 500, 0);
    for (size_t i = 0; i < COUNT_OF(blocks); i++) CHECK(pool_heap_free(&heap, blocks[i]));
    pool_heap_trim(&heap, 0);
    CHECK_EQ(pool_heap_stats(&heap).capacity, 0);
}

/* A race here shows under ThreadSanitizer. */
TEST(a_trim_changes_nothing_that_a_free_reads_before_it_takes_the_lock)
{
    PoolHeapDesc desc = heap_desc(false);
    desc.alloc = NULL;
    desc.lock = real_lock;
    CHECK(pool_heap_init(&heap, &desc));
    TestThread *other = test_thread_start(fill_and_empty, NULL);
    CHECK(pool_heap_free(&heap, NULL));
    test_thread_join(other);
    finish_heap(&heap);
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(each_call_takes_the_lock_once_even_when_it_fails);
#if TEST_THREADS
    RUN(threads_can_share_a_heap_that_has_a_lock);
    RUN(a_trim_changes_nothing_that_a_free_reads_before_it_takes_the_lock);
#endif
    return check_end();
}
