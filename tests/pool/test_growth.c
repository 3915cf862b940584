/* pool_heap_report_growth. */
#include "rig.h"
#include "system.h"

static PoolHeap heap;

static void *make(size_t size, int line)
{
    void *block = pool_heap_alloc_at(&heap, size, 0, "game.c", line);
    CHECK(block);
    return block;
}

static void start(PoolHeapDesc desc)
{
    CHECK(pool_heap_init(&heap, &desc));
}

static void finish(void)
{
    pool_heap_reset(&heap);
    finish_heap(&heap);
}

TEST(the_sites_that_grew_are_logged_largest_first_and_a_replaced_block_is_not)
{
    for (int kind = 0; kind < 3; kind++) {
        PoolHeapDesc desc = kind == 1 ? buffer_heap_desc(100000, true) : heap_desc(true);
        desc.passthrough = kind == 2;
        start(desc);
        void *cached = make(500, 1), *shrinking = make(900, 2);
        make(10, 3);
        CHECK(pool_heap_report_growth(&heap) == 0 && logged.lines == 0);

        CHECK(pool_heap_free(&heap, cached) && pool_heap_free(&heap, shrinking));
        make(500, 1), make(100, 2), make(7, 3), make(30, 4), make(31, 4);
        CHECK_EQ(pool_heap_report_growth(&heap), 68);
        CHECK_LOG("game.c(4): heap \"app\": grew by 61 bytes, to 61 in 2 blocks\n"
                  "game.c(3): heap \"app\": grew by 7 bytes, to 17 in 2 blocks");
        CHECK(pool_heap_report_growth(&heap) == 0 && logged.lines == 0);
        finish();
    }
}

TEST(growth_counts_from_the_last_report_even_if_a_site_then_held_nothing)
{
    start(heap_desc(true));
    make(100, 1);
    pool_heap_report_growth(&heap);
    pool_heap_reset(&heap);
    CHECK_EQ(pool_heap_report_growth(&heap), 0);
    CHECK(pool_heap_alloc(&heap, 5, 0) && make(40, 1));
    CHECK_EQ(pool_heap_report_growth(&heap), 45);
    CHECK_LOG("game.c(1): heap \"app\": grew by 40 bytes, to 40 in 1 block\n"
              "heap \"app\": grew by 5 bytes, to 5 in 1 block");
    finish();
}

static uintptr_t caller;

static size_t one_frame(void *user, void **addresses, size_t max)
{
    (void)user;
    addresses[0] = (void *)caller;
    return max > 0;
}

TEST(with_stacks_each_stack_has_its_line_and_leak_reports_do_not_disturb_it)
{
    PoolHeapDesc desc = heap_desc(true);
    desc.stack = one_frame;
    start(desc);
    for (caller = 1; caller <= 300; caller++) make(8, 1);
    pool_heap_report_growth(&heap);
    caller = 0xA1, make(20, 1);
    caller = 0xB2B2, make(30, 1);
    PoolCheckpoint the_start = {NULL, 0, ""};
    CHECK_EQ(pool_heap_report_leaks(&heap, the_start), 302);
    test_log_clear(&logged);
    CHECK_EQ(pool_heap_report_growth(&heap), 50);
    CHECK_LOG("heap \"app\": grew by 30 bytes, to 30 in 1 block, from the stack 0xb2b2\n"
              "heap \"app\": grew by 20 bytes, to 28 in 2 blocks, from the stack 0xa1");
    finish();
}

TEST(a_report_says_if_it_lacks_debug_or_memory)
{
    start(heap_desc(false));
    CHECK_EQ(pool_heap_report_growth(&heap), 0);
    CHECK_LOG_HAS("needs desc.debug");
    finish();

    start(heap_desc(true));
    make(8, 1);
    backing.fail_at = backing.calls + 1;
    CHECK_EQ(pool_heap_report_growth(&heap), 0);
    CHECK_LOG_HAS("out of memory");
    finish();
}

#if TEST_THREADS
static int done;

static void churn(void *user)
{
    (void)user;
    for (int i = 0; i < 3000; i++) CHECK(pool_heap_free(&heap, make(64, 1)));
    make(1000, 2);
    test_counter_add(&done, 1);
}

TEST(other_threads_may_use_the_heap_during_a_report)
{
    PoolHeapDesc desc = heap_desc(true);
    desc.shared = true;
    start(desc);
    size_t sum = pool_heap_report_growth(&heap);
    TestThread *thread = test_thread_start(churn, NULL);
    while (!test_counter_add(&done, 0)) sum += pool_heap_report_growth(&heap);
    test_thread_join(thread);
    sum += pool_heap_report_growth(&heap);
    CHECK_EQ(sum % 64, 1000 % 64);
    test_log_clear(&logged);
    finish();
}
#endif

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(the_sites_that_grew_are_logged_largest_first_and_a_replaced_block_is_not);
    RUN(growth_counts_from_the_last_report_even_if_a_site_then_held_nothing);
    RUN(with_stacks_each_stack_has_its_line_and_leak_reports_do_not_disturb_it);
    RUN(a_report_says_if_it_lacks_debug_or_memory);
#if TEST_THREADS
    RUN(other_threads_may_use_the_heap_during_a_report);
#endif
    return check_end();
}
