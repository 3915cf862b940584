/* Ranges: fitting, tickets, fences, growth, and a comparison with a map of every unit. */
#include "rig.h"

#include <time.h>

static PoolRanges ranges;
static uint64_t traced; /* the sum of what the trace hook believes to be taken */

static void total_up(void *user, int event, const char *owner, const void *ptr, size_t size,
                     size_t align, const char *file, int line)
{
    (void)user, (void)align, (void)file, (void)line;
    uint64_t mix = ((uint64_t)(uintptr_t)ptr + 1) * size;
    CHECK_STR(owner, "mesh");
    traced = event == 'a' ? traced + mix : event == 'f' ? traced - mix : 0;
}

static PoolRangesDesc ranges_desc(uint64_t size, size_t capacity)
{
    PoolRangesDesc desc = {"mesh", size, capacity, test_alloc, &backing, test_log, &logged};
    desc.trace = total_up;
    memset(&backing, 0, sizeof backing);
    test_log_clear(&logged);
    return desc;
}

static void start(uint64_t size, size_t capacity)
{
    PoolRangesDesc desc = ranges_desc(size, capacity);
    CHECK(pool_ranges_init(&ranges, &desc));
}

static void finish(void)
{
    pool_ranges_destroy(&ranges);
    CHECK_STR(logged.text, "");
    CHECK(backing.blocks == 0 && traced == 0);
}

static PoolRange take(uint64_t size, uint64_t multiple)
{
    PoolRange range = pool_ranges_alloc(&ranges, size, multiple);
    CHECK(range.ticket && range.size == size);
    return range;
}

TEST(a_request_that_exactly_fills_a_hole_finds_it_behind_many_shorter_ones)
{
    PoolRange holes[100];
    start(100 * 36 * 1000, 0);
    for (size_t i = 0; i < COUNT_OF(holes); i++) {
        holes[i] = take(i ? 35963 : 35964, 0);
        take(36000 - holes[i].size, 0);
    }
    for (size_t i = 0; i < COUNT_OF(holes); i++) CHECK(pool_ranges_free(&ranges, holes[i]));
    CHECK_EQ(pool_ranges_stats(&ranges).largest_free, 35964);
    CHECK(!pool_ranges_alloc(&ranges, 35965, 0).ticket);
    CHECK_EQ(take(35964, 36).offset, 0);
    finish();
}

TEST(sizes_and_multiples_up_to_the_largest_do_not_overflow)
{
    start(UINT64_MAX, 0);
    CHECK(pool_ranges_free(&ranges, take(UINT64_MAX, UINT64_MAX)));
    take(1, 0);
    CHECK(!pool_ranges_alloc(&ranges, UINT64_MAX, 0).ticket);
    CHECK(!pool_ranges_alloc(&ranges, 1, UINT64_MAX).ticket);
    CHECK(!pool_ranges_alloc(&ranges, UINT64_MAX - 2, 3).ticket);
    CHECK_EQ(take(1, UINT64_MAX - 1).offset, UINT64_MAX - 1);
    CHECK_EQ(take(5, (uint64_t)1 << 63).offset, (uint64_t)1 << 63);
    finish();
}

TEST(a_stale_foreign_or_changed_range_is_refused_and_named)
{
    PoolRanges twin;
    PoolRangesDesc desc = ranges_desc(100, 0);
    CHECK(pool_ranges_init(&ranges, &desc) && pool_ranges_init(&twin, &desc));
    PoolRange old = take(10, 0), theirs = pool_ranges_alloc(&twin, 10, 0), none = {0, 0, 0};
    CHECK(!pool_ranges_free(&ranges, theirs));
    CHECK_LOG("ranges \"mesh\": free of foreign ticket 0x%llx: size 10 at offset 0",
              (unsigned long long)theirs.ticket);
    CHECK(pool_ranges_free(&ranges, old));
    PoolRange now = take(10, 0), changed = now;
    CHECK(now.offset == old.offset && !pool_ranges_free(&ranges, old));
    CHECK_LOG_HAS("double free of stale ticket");
    changed.size++;
    CHECK(!pool_ranges_free_after(&ranges, changed, 1));
    CHECK_LOG_HAS("changed offset or size");
    changed = now, changed.offset++;
    CHECK(!pool_ranges_free(&ranges, changed));
    CHECK_LOG_HAS("changed offset or size");
    for (unsigned bit = 0; bit < 64; bit++) {
        changed = now, changed.ticket ^= (uint64_t)1 << bit;
        CHECK(!pool_ranges_free(&ranges, changed));
        CHECK_LOG_HAS(" ticket 0x");
    }
    CHECK(pool_ranges_free_after(&ranges, now, 1) && !pool_ranges_free(&ranges, now));
    CHECK_LOG_HAS("stale ticket");
    CHECK(pool_ranges_free(&ranges, none) && pool_ranges_free_after(&ranges, none, 1));
    CHECK_EQ(pool_ranges_stats(&ranges).count, 1);
    pool_ranges_destroy(&twin);
    finish();
}

/* Four thousand million rounds would take a minute, so this winds the private counter forward. */
static void *same_memory(void *user, void *ptr, size_t old_size, size_t new_size, size_t align)
{
    static uint64_t memory[200];
    (void)user, (void)ptr, (void)old_size, (void)align;
    CHECK(new_size <= sizeof memory);
    return new_size ? memory : NULL;
}

TEST(a_ticket_of_the_last_level_is_refused_though_every_address_is_the_same)
{
    PoolRangesDesc desc = ranges_desc(100, 0);
    desc.alloc = same_memory;
    CHECK(pool_ranges_init(&ranges, &desc));
    PoolRange old = pool_ranges_alloc(&ranges, 10, 0);
    pool_ranges_destroy(&ranges);
    for (clock_t then = clock(); clock() == then;) continue;

    CHECK(pool_ranges_init(&ranges, &desc));
    PoolRange range = pool_ranges_alloc(&ranges, 10, 0);
    CHECK(range.offset == old.offset && !pool_ranges_free(&ranges, old));
    CHECK_LOG_HAS("foreign ticket");
    CHECK(pool_ranges_free(&ranges, range));
    pool_ranges_destroy(&ranges);
}

TEST(a_ticket_stays_stale_when_its_counter_runs_out)
{
    start(10, 0);
    PoolRange first = take(10, 0);
    CHECK(pool_ranges_free(&ranges, first));
    ranges.nodes[(uint32_t)first.ticket].generation = UINT32_MAX - 2;
    for (int round = 0; round < 6; round++) {
        PoolRange range = take(10, 0);
        CHECK(range.offset == 0 && !pool_ranges_free(&ranges, first));
        CHECK_LOG_HAS("stale ticket");
        CHECK(pool_ranges_free(&ranges, range));
    }
    finish();
}

TEST(bad_requests_are_named_and_change_nothing)
{
    PoolRangesDesc desc = ranges_desc(100, SIZE_MAX);
    CHECK(!pool_ranges_init(&ranges, &desc));
    CHECK_LOG("ranges \"mesh\": desc.capacity is too large");
    start(100, 0);
    CHECK(!pool_ranges_alloc(&ranges, 0, 0).ticket);
    CHECK_LOG("ranges \"mesh\": a range cannot have a size of 0");
    CHECK(!pool_ranges_grow(&ranges, 99) && pool_ranges_grow(&ranges, 100));
    CHECK_LOG("ranges \"mesh\": cannot shrink from 100 to 99");
    take(100, 0);
    finish();
}

TEST(a_zeroed_object_is_empty_and_can_grow)
{
    for (int zeroed = 0; zeroed < 2; zeroed++) {
        CHECK(zeroed || pool_ranges_init(&ranges, NULL));
        CHECK(!pool_ranges_alloc(&ranges, 1, 0).ticket && pool_ranges_retire(&ranges, 9) == 0);
        CHECK(pool_ranges_stats(&ranges).largest_free == 0 && pool_ranges_grow(&ranges, 5));
        take(5, 0);
        pool_ranges_destroy(&ranges);
    }
}

TEST(the_capacity_is_ready_at_init_with_a_gap_beside_every_range)
{
    start(100000, 500);
    CHECK(pool_ranges_free_after(&ranges, take(1, 0), 1));
    for (int i = 1; i < 500; i++) take(1, 7);
    CHECK(pool_ranges_retire(&ranges, 1) == 1);
    take(1, 9999);
    CHECK_EQ(backing.calls, 1);
    finish();
}

TEST(ranges_survive_the_failure_of_each_allocation)
{
    for (size_t call = 1; call <= 6; call++) {
        PoolRangesDesc desc = ranges_desc(0, 0);
        backing.fail_at = call;
        CHECK(pool_ranges_init(&ranges, &desc) || pool_ranges_init(&ranges, &desc));
        for (uint64_t i = 0; i < 400; i++) {
            CHECK(pool_ranges_grow(&ranges, 9 * i + 9) || pool_ranges_grow(&ranges, 9 * i + 9));
            if (!pool_ranges_alloc(&ranges, call % 2 ? 9 : 4, 9).ticket) {
                CHECK_EQ(pool_ranges_stats(&ranges).count, i);
                CHECK_EQ(take(call % 2 ? 9 : 4, 9).offset, 9 * i);
            }
        }
        CHECK_EQ(backing.failures, 1);
        finish();
    }
}

enum { UNITS = 3000, HELD = 120 };
static char taken[UNITS];

static bool fits_anywhere(uint64_t total, uint64_t size, uint64_t multiple)
{
    for (uint64_t offset = 0; offset + size <= total; offset += multiple ? multiple : 1)
        if (!memchr(taken + offset, 1, (size_t)size)) return true;
    return false;
}

TEST(ranges_agree_with_a_map_of_every_unit)
{
    static PoolRange held[HELD];
    static uint64_t fences[HELD]; /* 0: not waiting */
    uint64_t total = 1000, frame = 1, used = 0, peak = 0, count = 0;
    start(total, 0);
    for (size_t step = 0; step < 20000; step++) {
        size_t i = random_below(HELD), due = 0;
        if (!held[i].ticket) {
            uint64_t size = 1 + random_below(90), multiple = random_below(2) * random_below(40);
            held[i] = pool_ranges_alloc(&ranges, size, multiple);
            CHECK_EQ(held[i].ticket != 0, fits_anywhere(total, size, multiple));
            CHECK(held[i].offset % (multiple ? multiple : 1) == 0);
            CHECK(held[i].offset + held[i].size <= total);
            CHECK(!memchr(taken + held[i].offset, 1, (size_t)held[i].size));
            memset(taken + held[i].offset, 1, (size_t)held[i].size);
            used += held[i].size, count += held[i].ticket != 0;
            peak = used > peak ? used : peak;
        } else if (!fences[i] && random_below(2)) {
            fences[i] = frame + (step / 2000 % 2 ? random_below(4) : 3); /* out of order, or in */
            CHECK(pool_ranges_free_after(&ranges, held[i], fences[i]));
        } else if (!fences[i]) {
            CHECK(pool_ranges_free(&ranges, held[i]));
            memset(taken + held[i].offset, 0, (size_t)held[i].size);
            used -= held[i].size, count--, held[i].ticket = 0;
        }
        if (step % 20) continue;
        for (i = 0; i < HELD; i++) {
            if (!fences[i] || fences[i] > frame) continue;
            memset(taken + held[i].offset, 0, (size_t)held[i].size);
            used -= held[i].size, count--, held[i].ticket = fences[i] = 0, due++;
        }
        CHECK_EQ(pool_ranges_retire(&ranges, frame++), due);
        CHECK(pool_ranges_grow(&ranges, total += 2));
        PoolRangesStats stats = pool_ranges_stats(&ranges);
        CHECK(stats.used == used && stats.peak == peak && stats.count == count);
        CHECK(stats.size == total && fits_anywhere(total, stats.largest_free, 1));
        CHECK(!fits_anywhere(total, stats.largest_free + 1, 1));
    }
    for (size_t i = 0; i < HELD; i++) CHECK(fences[i] || pool_ranges_free(&ranges, held[i]));
    pool_ranges_retire(&ranges, UINT64_MAX);
    CHECK(traced == 0 && pool_ranges_stats(&ranges).largest_free == total);
    finish();
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_request_that_exactly_fills_a_hole_finds_it_behind_many_shorter_ones);
    RUN(sizes_and_multiples_up_to_the_largest_do_not_overflow);
    RUN(a_stale_foreign_or_changed_range_is_refused_and_named);
    RUN(a_ticket_of_the_last_level_is_refused_though_every_address_is_the_same);
    RUN(a_ticket_stays_stale_when_its_counter_runs_out);
    RUN(bad_requests_are_named_and_change_nothing);
    RUN(a_zeroed_object_is_empty_and_can_grow);
    RUN(the_capacity_is_ready_at_init_with_a_gap_beside_every_range);
    RUN(ranges_survive_the_failure_of_each_allocation);
    RUN(ranges_agree_with_a_map_of_every_unit);
    return check_end();
}
