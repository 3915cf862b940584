/* The same bug gives the same report in an arena, a pool and a heap. */
#include "arena.h"
#include "check.h"
#include "hooks.h"
#include "pool.h"

#include <stdio.h>

enum { ARENA, POOL, HEAP };
static const char *const kinds[] = {"arena", "pool", "heap"};

static int kind;
static TestLog reports;
static Arena arena;
static Pool pool;
static PoolHeap heap;

#define DEBUGGED(desc, on) \
    ((desc).name = "app", (desc).debug = (on), (desc).log = test_log, (desc).log_user = &reports)

static void on_each_kind(bool debug, void (*bug)(void))
{
    static ArenaDesc arena_desc;
    static PoolDesc pool_desc;
    static PoolHeapDesc heap_desc;
    DEBUGGED(arena_desc, debug), DEBUGGED(pool_desc, debug), DEBUGGED(heap_desc, debug);
    pool_desc.item_size = 24;
    for (kind = ARENA; kind <= HEAP; kind++) {
        CHECK(arena_init(&arena, &arena_desc) && pool_init(&pool, &pool_desc) &&
              pool_heap_init(&heap, &heap_desc));
        test_log_clear(&reports);
        bug();
        arena_destroy(&arena), pool_destroy(&pool), pool_heap_destroy(&heap);
    }
}

static char *allocate(const char *file, int line)
{
    void *data = kind == ARENA  ? arena_alloc_at(&arena, 24, 0, file, line)
                 : kind == POOL ? pool_alloc_at(&pool, file, line)
                                : pool_heap_alloc_at(&heap, 24, 0, file, line);
    CHECK(data);
    return (char *)data;
}

/* With no site, since an arena's only free is its allocator hook, which has none. */
static void release(void *data)
{
    if (kind == ARENA) arena_allocator(&arena, data, 24, 0, 0);
    else if (kind == POOL) pool_free(&pool, data);
    else pool_heap_free(&heap, data);
}

static bool is_sound(void)
{
    return kind == ARENA  ? arena_check(&arena)
           : kind == POOL ? pool_check(&pool)
                          : pool_heap_check(&heap);
}

#if CHECK_ASAN
__attribute__((no_sanitize_address))
#endif
static unsigned char
exchange(volatile char *at, unsigned char value)
{
    unsigned char old = (unsigned char)*at;
    *at = (char)value;
    return old;
}

/* Compares the reports with a text in which K stands for the kind and @ for any address. */
static void expect(const char *wanted)
{
    static char got[sizeof reports.text];
    size_t length = 0, kind_length = strlen(kinds[kind]);
    for (const char *at = reports.text; *at; length++) {
        if (strncmp(at, "0x", 2) == 0) got[length] = '@', at += strspn(at, "0123456789abcdefx");
        else if (strncmp(at, kinds[kind], kind_length) == 0) got[length] = 'K', at += kind_length;
        else got[length] = *at++;
    }
    got[length] = 0;
    CHECK_STR(got, wanted);
    test_log_clear(&reports);
}

static void write_outside(void)
{
    char *data = allocate("enemy.c", 78);
    CHECK_EQ(exchange(data + 24, 0), 0xCD);
    CHECK(!is_sound());
    expect("enemy.c(78): K \"app\": overrun of #1: 24 bytes at @, written at offset 24\n");
    exchange(data + 24, 0xCD);
    CHECK_EQ(exchange(data - 1, 0), 0xCD);
    release(data);
    expect("enemy.c(78): K \"app\": underrun of #1: 24 bytes at @, written at offset -1\n");
}

TEST(overruns_and_underruns_read_the_same)
{
    on_each_kind(true, write_outside);
}

static void use_after_free(void)
{
    const uint32_t dead = 0xDEADBEEF;
    char *data = allocate("enemy.c", 78), foreign[24];
    release(data);
    release(data);
    expect("K \"app\": double free of @, allocated at enemy.c(78)\n");
    release(foreign);
    CHECK_HAS(reports.text, "\"app\": free of ");
    CHECK_HAS(reports.text, "foreign pointer");
    test_log_clear(&reports);
    CHECK_EQ(exchange(data + 8, 0), *(const unsigned char *)&dead);
    CHECK(!is_sound());
    expect("enemy.c(78): K \"app\": write after free of #1: 24 bytes at @, written at offset 8\n");
}

TEST(double_frees_and_writes_after_free_read_the_same)
{
    on_each_kind(true, use_after_free);
}

static size_t leak(int count)
{
    ArenaCheckpoint arena_stage = arena_checkpoint(&arena, "stage 2");
    PoolCheckpoint stage =
        kind == POOL ? pool_checkpoint(&pool, "stage 2") : pool_heap_checkpoint(&heap, "stage 2");
    for (int i = 0; i < count; i++)
        memcpy(allocate(i == 11 ? NULL : i == 10 ? "ai.c" : "enemy.c", i == 11 ? 0 : 78), "Hi", 3);
    return kind == ARENA  ? arena_report_leaks(&arena, arena_stage)
           : kind == POOL ? pool_report_leaks(&pool, stage)
                          : pool_heap_report_leaks(&heap, stage);
}

static void leak_twelve(void)
{
    char wanted[4096];
    size_t length = 0;
    allocate("before.c", 1);
    CHECK_EQ(leak(0), 0);
    expect("");
    CHECK_EQ(leak(12), 12);
    for (int serial = 2; serial <= 11; serial++)
        length += (size_t)snprintf(
            wanted + length, sizeof wanted - length,
            "enemy.c(78): K \"app\": leak #%d since checkpoint \"stage 2\": 24 bytes at @: "
            "48 69 00 cd cd cd cd cd cd cd cd cd cd cd cd cd |Hi..............|\n",
            serial);
    snprintf(wanted + length, sizeof wanted - length, "%s",
             "K \"app\": 1 leak from unknown sites, 24 bytes\n"
             "ai.c(78): K \"app\": 1 leak from here, 24 bytes\n"
             "enemy.c(78): K \"app\": 10 leaks from here, 240 bytes\n"
             "K \"app\": 12 leaks since checkpoint \"stage 2\", 288 bytes in all\n");
    expect(wanted);
}

TEST(leak_reports_read_the_same)
{
    on_each_kind(true, leak_twelve);
}

static void ask_in_vain(void)
{
    CHECK(leak(1) > 0);
    expect("K \"app\": a leak report needs desc.debug\n");
    if (kind == ARENA) arena_break_on(&arena, 5);
    else if (kind == POOL) pool_break_on(&pool, 5);
    else pool_heap_break_on(&heap, 5);
    expect("K \"app\": breaking on an allocation needs desc.debug\n");
}

TEST(all_say_the_same_without_debugging)
{
    on_each_kind(false, ask_in_vain);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(overruns_and_underruns_read_the_same);
    RUN(double_frees_and_writes_after_free_read_the_same);
    RUN(leak_reports_read_the_same);
    RUN(all_say_the_same_without_debugging);
    return check_end();
}
