/* What the C library promises of malloc and its family. test_malloc.py runs this on examples/malloc,
   and but for the bad frees on glibc too. */
#define _GNU_SOURCE /* for the whole family */
#include "check.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Volatile, so that the compiler neither folds the calls nor warns of them. */
static volatile size_t huge = SIZE_MAX - 5, zero, odd = 24;
static void *volatile block, *volatile other;

#define CHECK_FAILS(call, error) (errno = 0, block = (call), CHECK(!block && errno == (error)))

TEST(a_failure_sets_errno_and_keeps_the_block)
{
    void *result = &result;
    other = strdup("kept");
    CHECK_FAILS(malloc(huge), ENOMEM);
    CHECK_FAILS(calloc(huge / 2 + 9, 2), ENOMEM);
    CHECK_FAILS(realloc(other, huge), ENOMEM);
    CHECK_FAILS(reallocarray(other, huge / 2 + 9, 2), ENOMEM);
    CHECK_FAILS(aligned_alloc(64, huge), ENOMEM);
    CHECK_FAILS(memalign(huge, 8), EINVAL);
    CHECK_FAILS(pvalloc(huge), ENOMEM);
    CHECK(posix_memalign(&result, odd, 8) == EINVAL && posix_memalign(&result, 2, 8) == EINVAL);
    CHECK(posix_memalign(&result, 64, huge) == ENOMEM && result == &result);
    CHECK_STR(other, "kept");
    free(other);
}

TEST(a_success_leaves_errno_alone)
{
    errno = EDOM;
    for (size_t size = 1; size < 100 << 20; size *= 5)
        free(block = realloc(malloc(size), 3 * size));
    CHECK_EQ(errno, EDOM);
}

TEST(a_size_of_0_gives_a_block_but_frees_in_realloc)
{
    block = malloc(zero), other = realloc(NULL, zero);
    CHECK(block && other && block != other && !realloc(other, zero));
    free(block);
    CHECK((block = calloc(zero, 8)) != NULL && malloc_usable_size(NULL) == 0);
    free(block);
}

static void use(void *made, size_t align, size_t size)
{
    block = made;
    CHECK(block && (uintptr_t)block % align == 0 && malloc_usable_size(block) >= size);
    free(memset(block, 1, malloc_usable_size(block)));
}

TEST(each_call_aligns_as_it_should)
{
    size_t page = (size_t)getpagesize();
    for (size_t align = 8; align <= 4 << 20; align *= 2) {
        for (size_t size = 1; size < 3 << 20; size *= 37) {
            void *made = NULL;
            CHECK_EQ(posix_memalign(&made, align, size), 0);
            use(made, align, size);
            use(aligned_alloc(align, size), align, size);
            use(memalign(align - 1, size), align, size);
        }
    }
    use(malloc(odd), 16, odd);
    use(valloc(1), page, 1);
    use(pvalloc(page + 1), page, 2 * page);
    malloc_trim(0);
}

static void churn(void)
{
    void *blocks[100];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) CHECK((blocks[i] = malloc(i * i * 20)) != NULL);
    for (size_t i = 0; i < COUNT_OF(blocks); i++) free(blocks[i]);
}

static void *keep_churning(void *stop)
{
    while (!__atomic_load_n((int *)stop, __ATOMIC_RELAXED)) churn();
    return NULL;
}

/* This runs before any constructor, so in a fork its handlers run inside the heap's. */
static void handle_forks(void)
{
    pthread_atfork(churn, churn, churn);
}
__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = handle_forks;

TEST(a_child_of_fork_can_allocate_and_start_threads_whatever_other_threads_were_doing)
{
    pthread_t threads[2];
    int stop = 0, status = 1;
    for (int i = 0; i < 2; i++) CHECK(!pthread_create(&threads[i], NULL, keep_churning, &stop));
    for (int round = 0; round < 30; round++) {
        if (fork() == 0) {
            alarm(60);
            CHECK(!pthread_create(&threads[0], NULL, keep_churning, &stop));
            churn();
            malloc_trim(0);
            _exit(0);
        }
        CHECK(wait(&status) > 0 && status == 0);
    }
    __atomic_store_n(&stop, 1, __ATOMIC_RELAXED);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the mistakes are the point */
TEST(the_program_goes_on_after_bad_frees)
{
    block = malloc(100);
    other = (char *)block + 16;
    free(other);
    free(block);
    free(block);
    CHECK(!realloc(block, 10));
    other = (void *)&zero;
    free(other);
    churn();
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_failure_sets_errno_and_keeps_the_block);
    RUN(a_success_leaves_errno_alone);
    RUN(a_size_of_0_gives_a_block_but_frees_in_realloc);
    RUN(each_call_aligns_as_it_should);
    RUN(a_child_of_fork_can_allocate_and_start_threads_whatever_other_threads_were_doing);
    if (argc > 1) RUN(the_program_goes_on_after_bad_frees);
    return check_end();
}
