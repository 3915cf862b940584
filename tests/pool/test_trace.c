/* What the trace hook is told. */
#include "rig.h"

typedef struct Event {
    int event;
    const char *owner;
    const void *ptr;
    size_t size, align;
} Event;

static Event events[16];
static size_t count, checked;

static void note(void *user, int event, const char *owner, const void *ptr, size_t size,
                 size_t align, const char *file, int line)
{
    Event seen = {event, owner, ptr, size, align};
    CHECK(user == events && count < COUNT_OF(events) && !file && !line);
    CHECK(strcmp(owner, "items") == 0 || strcmp(owner, "app") == 0);
    events[count++] = seen;
}

static bool next_is(int event, const void *ptr, size_t size, size_t align)
{
    const Event *seen = &events[checked];
    return checked++ < count && seen->event == event && seen->ptr == ptr && seen->size == size &&
           seen->align == align && seen->owner == events[0].owner;
}

TEST(a_pool_traces_allocations_frees_resets_and_its_end)
{
    Pool pool, twin;
    PoolDesc desc = pool_desc(20, false);
    desc.trace = note, desc.trace_user = events;
    count = checked = 0;
    CHECK(pool_init(&pool, &desc) && pool_init(&twin, &desc));
    void *item = pool_alloc(&pool);
    CHECK(pool_free(&pool, item) && !pool_free(&pool, item) && pool_calloc(&pool) == item);
    pool_reset(&pool);
    pool_destroy(&pool);
    pool_destroy(&pool);
    CHECK(next_is('a', item, 20, 16) && next_is('f', item, 20, 16) && next_is('a', item, 20, 16));
    CHECK(next_is('r', NULL, 0, 0) && next_is('r', NULL, 0, 0) && checked == count);
    pool_destroy(&twin);
    CHECK(events[checked].owner != events[0].owner);
}

TEST(a_heap_traces_a_resize_as_a_free_and_an_allocation_with_the_sizes_asked_for)
{
    for (int kind = 0; kind < 3; kind++) {
        PoolHeap heap;
        PoolHeapDesc desc = heap_desc(kind == 1);
        desc.passthrough = kind == 2;
        desc.trace = note, desc.trace_user = events;
        count = checked = 0;
        CHECK(pool_heap_init(&heap, &desc));
        void *first = pool_heap_alloc(&heap, 100, 32);
        void *second = pool_heap_realloc(&heap, first, 101, 0);
        void *third = pool_heap_realloc(&heap, second, 5000, 0);
        CHECK(!pool_heap_realloc(&heap, third, SIZE_MAX, 0) && pool_heap_free(&heap, third));
        pool_heap_destroy(&heap);
        CHECK(next_is('a', first, 100, 32) && next_is('f', first, 100, 0));
        CHECK(next_is('a', second, 101, 16) && next_is('f', second, 101, 0));
        CHECK(next_is('a', third, 5000, 16) && next_is('f', third, 5000, 0));
        CHECK(next_is('r', NULL, 0, 0) && checked == count);
    }
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_pool_traces_allocations_frees_resets_and_its_end);
    RUN(a_heap_traces_a_resize_as_a_free_and_an_allocation_with_the_sizes_asked_for);
    return check_end();
}
