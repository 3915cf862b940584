/* Items that never move. They lie in pieces; a large table with no hook reserves its last one, where
   the system allows. */
#include "rig.h"

#include <stdlib.h>

enum { COUNT = 20000 };

static HandleTable *open_stable(Rig *rig, bool hooked)
{
    rig->desc.stable = true;
    if (!hooked) rig->desc.alloc = NULL;
    return rig_open(rig);
}

TEST(an_item_keeps_its_address_and_alignment_through_growth_removals_and_a_load)
{
    static HandleId ids[COUNT];
    static void *places[COUNT];
    for (unsigned kind = 0; kind < 8; kind++) {
        Rig rig;
        rig_prepare(&rig);
        rig.desc.item_align = kind & 2 ? 128 : 0;
        rig.desc.columns[0].size = kind & 4 ? 4 : 0;
        rig.desc.debug = kind & 4;
        HandleTable *table = open_stable(&rig, kind & 1);
        for (size_t i = 0; i < COUNT; i++) {
            ids[i] = add_value(table, i);
            places[i] = handle_table_get(table, ids[i]);
            CHECK((uintptr_t)places[i] % (kind & 2 ? 128 : 8) == 0);
        }
        Save save = save_of(table);
        for (size_t i = 0; i < COUNT; i += 3) CHECK(handle_table_remove(table, ids[i]));
        for (size_t i = 0; i < COUNT; i++) add_value(table, 0);
        for (size_t i = 0; i < COUNT; i++)
            CHECK(handle_table_get(table, ids[i]) == (i % 3 ? places[i] : NULL));

        CHECK(handle_table_load(table, save.bytes, save.size));
        size_t seen = 0;
        for (HandleTableIter it = handle_table_iter(table); handle_table_next(&it); seen++)
            CHECK(handle_table_get(table, it.id) == places[seen] && value_of(table, it.id) == seen);
        CHECK_EQ(seen, COUNT);
        free(save.bytes);
        rig_close(&rig);
    }
}

static void count_event(void *user, int event, const char *owner, const void *ptr, size_t size,
                        size_t align, const char *file, int line)
{
    (void)event, (void)owner, (void)ptr, (void)size, (void)align, (void)file, (void)line;
    ++*(size_t *)user;
}

TEST(growth_frees_nothing_and_traces_no_move)
{
    Rig rig;
    size_t events = 0;
    rig_prepare(&rig);
    rig.desc.trace = count_event;
    rig.desc.trace_user = &events;
    HandleTable *table = open_stable(&rig, true);
    for (size_t i = 0; i < COUNT; i++) add_value(table, i);
    CHECK(events == COUNT && rig.memory.calls == 12 && rig.memory.blocks == 12);
    CHECK_EQ(handle_table_stats(table).bytes, rig.memory.bytes);
    rig_close(&rig);
}

TEST(the_capacity_is_rounded_up_but_never_passes_max_capacity)
{
    for (int hooked = 0; hooked < 2; hooked++) {
        Rig rig;
        rig_prepare(&rig);
        rig.desc.capacity = 5;
        rig.desc.max_capacity = 100;
        HandleTable *table = open_stable(&rig, hooked);
        CHECK_EQ(handle_table_stats(table).capacity, 8);
        while (handle_table_add(table, NULL).bits) continue;
        HandleTableStats stats = handle_table_stats(table);
        CHECK(stats.count == 100 && stats.capacity == 100 && stats.bytes >= 100 * 28);
        CHECK(stats.bytes <= 128 * 1024);
        rig_close(&rig);
    }
}

TEST(a_table_that_cannot_grow_is_stable_at_no_cost)
{
    static char buffer[4096];
    Rig rig;
    rig_prepare(&rig);
    rig.desc.capacity = rig.desc.max_capacity = 100;
    size_t plain = handle_table_buffer_size(&rig.desc);
    CHECK_EQ(handle_table_stats(open_stable(&rig, true)).bytes, plain - 63);
    rig_close(&rig);

    CHECK_EQ(handle_table_buffer_size(&rig.desc), plain);
    rig.desc.max_capacity = rig.memory.calls = 0;
    rig.desc.buffer = buffer;
    rig.desc.buffer_size = plain;
    HandleTable *table = rig_open(&rig);
    while (handle_table_add(table, NULL).bits) continue;
    CHECK(handle_table_count(table) == 100 && rig.memory.calls == 0);
    rig_close(&rig);
}

TEST(items_too_large_or_too_aligned_to_reserve_for_are_stable_too)
{
    for (int aligned = 0; aligned < 2; aligned++) {
        Rig rig;
        rig_prepare(&rig);
        rig.desc.item_size = aligned ? 8 : 40000;
        rig.desc.item_align = aligned ? 16384 : 8;
        rig.desc.max_capacity = aligned ? 1000 : 0;
        HandleTable *table = open_stable(&rig, false);
        HandleId first = handle_table_add(table, NULL);
        void *place = handle_table_get(table, first);
        for (int i = 0; i < 70; i++) {
            void *item = handle_table_get(table, handle_table_add(table, place));
            CHECK(item && (uintptr_t)item % rig.desc.item_align == 0);
        }
        CHECK(handle_table_get(table, first) == place);
        rig_close(&rig);
    }
}

TEST(what_only_a_stable_item_points_to_is_no_leak)
{
    static HandleTable kept; /* never destroyed: a leak checker looks at it when the program ends */
    HandleTableDesc desc = {0};
    desc.item_size = sizeof(void *);
    desc.stable = true;
    CHECK(handle_table_init(&kept, &desc));
    for (int i = 0; i < 100000; i++) { /* enough to reach a reserved piece */
        void *owned = i % 1000 ? NULL : malloc(8);
        CHECK(handle_table_add(&kept, (const void *)&owned).bits);
    }
}

/* The same calls on a plain table and a stable one, through every way that a slot is found: in the
   first piece, in one of many, in a reserved one, and as the last slot that an id can name. */
TEST(a_stable_table_behaves_as_a_plain_one_at_every_size)
{
    enum { SLOTS = 1 << 14 };
    static HandleId ids[SLOTS];
    static void *places[SLOTS];
    for (int hooked = 0; hooked < 2; hooked++) {
        Rig rigs[2];
        for (int i = 0; i < 2; i++) rig_narrow(&rigs[i], 14, 20), rigs[i].desc.item_size = 1016;
        HandleTable *plain = rig_open(&rigs[0]), *table = open_stable(&rigs[1], hooked);
        for (size_t count = 0; count < SLOTS;) {
            size_t at = count++;
            for (int again = 0; again < 3; again++, at = random_below(count)) {
                if (again) CHECK(handle_table_get(table, ids[at]) == places[at]);
                if (again)
                    CHECK(handle_table_remove(plain, ids[at]) &&
                          handle_table_remove(table, ids[at]));
                if (again) CHECK(!handle_table_get(table, ids[at]));
                ids[at] = handle_table_add(table, NULL);
                CHECK_EQ(handle_table_add(plain, NULL).bits, ids[at].bits);
                places[at] = handle_table_get(table, ids[at]);
                *(size_t *)places[at] = *(size_t *)handle_table_get(plain, ids[at]) = at;
            }
        }
        CHECK(!handle_table_add(table, NULL).bits && !handle_table_get(table, handle_id(0)));
        for (int again = 0; again < 4; again++) { /* the last slot's number ends the free list */
            HandleId *id = &ids[again % 2 ? SLOTS - 1 : 0], old = *id;
            CHECK(handle_table_remove(plain, old) && handle_table_remove(table, old));
            CHECK(!handle_table_get(table, old) && handle_table_check(table));
            *id = handle_table_add(table, NULL);
            CHECK(id->bits == handle_table_add(plain, NULL).bits);
            CHECK(!handle_table_add(table, NULL).bits);
        }
        HandleTableIter it = handle_table_iter(table);
        for (size_t i = 0; i < SLOTS; i++) CHECK(handle_table_next(&it) == places[i]);

        Save want = snapshot_of(plain);
        handle_table_clear(table);
        CHECK(handle_table_restore(table, want.bytes, want.size));
        Save got = snapshot_of(table);
        CHECK(same_bytes(got, want) &&
              handle_table_get(table, ids[SLOTS - 1]) == places[SLOTS - 1]);
        free(want.bytes);
        free(got.bytes);
        for (int i = 0; i < 2; i++) rig_close(&rigs[i]);
    }
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(an_item_keeps_its_address_and_alignment_through_growth_removals_and_a_load);
    RUN(growth_frees_nothing_and_traces_no_move);
    RUN(the_capacity_is_rounded_up_but_never_passes_max_capacity);
    RUN(a_table_that_cannot_grow_is_stable_at_no_cost);
    RUN(items_too_large_or_too_aligned_to_reserve_for_are_stable_too);
    RUN(what_only_a_stable_item_points_to_is_no_leak);
    RUN(a_stable_table_behaves_as_a_plain_one_at_every_size);
    return check_end();
}
