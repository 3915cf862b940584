/* Deferred removal, and the removal callback. */
#include "rig.h"

#include <stdlib.h>

/* An item of these tests is the id of its child. */
typedef struct Family {
    Rig rig;
    bool later;
    size_t calls;
    uint64_t order[8];
} Family;

static void remove_child(void *user, HandleTable *table, HandleId id)
{
    Family *family = (Family *)user;
    HandleId child = handle_id(value_of(table, id));
    if (family->calls < COUNT_OF(family->order)) family->order[family->calls] = id.bits;
    family->calls++;
    if (!handle_table_valid(table, child)) return;
    CHECK(family->later ? handle_table_remove_later(table, child)
                        : handle_table_remove(table, child));
    CHECK(handle_table_pending(table, child));
}

static HandleTable *open_family(Family *family, bool later)
{
    memset(family, 0, sizeof *family);
    rig_prepare(&family->rig);
    family->later = later;
    family->rig.desc.on_remove = remove_child;
    family->rig.desc.on_remove_user = family;
    return rig_open(&family->rig);
}

TEST(pending_ids_live_until_the_flush_and_go_once_in_the_order_asked)
{
    Family family;
    HandleTable *table = open_family(&family, false);
    HandleId ids[4];
    for (size_t i = 0; i < 4; i++) ids[i] = add_value(table, 0);
    family.rig.memory.limit = 1;
    const size_t asked[] = {2, 0, 2, 3, 0};
    for (size_t i = 0; i < COUNT_OF(asked); i++)
        CHECK(handle_table_remove_later(table, ids[asked[i]]));
    for (size_t i = 0; i < 4; i++)
        CHECK(handle_table_valid(table, ids[i]) && handle_table_pending(table, ids[i]) == (i != 1));
    CHECK_EQ(handle_table_stats(table).pending, 3);

    CHECK_EQ(handle_table_flush(table), 3);
    CHECK(family.order[0] == ids[2].bits && family.order[1] == ids[0].bits &&
          family.order[2] == ids[3].bits);
    CHECK_EQ(handle_table_flush(table), 0);
    CHECK_EQ(handle_table_count(table), 1);
    rig_close(&family.rig);
}

TEST(a_flush_spares_the_next_owner_of_a_pending_slot)
{
    Rig rig;
    rig_prepare(&rig);
    HandleTable *table = rig_open(&rig);
    for (int by_clearing = 0; by_clearing < 2; by_clearing++) {
        HandleId id = add_value(table, 1);
        CHECK(handle_table_remove_later(table, id));
        if (by_clearing) handle_table_clear(table);
        else CHECK(handle_table_remove(table, id));
        HandleId next = add_value(table, 2), other = add_value(table, 3);
        CHECK(handle_table_remove_later(table, other) && !handle_table_pending(table, next));
        CHECK_EQ(handle_table_flush(table), 1);
        CHECK(handle_table_remove(table, next));
    }
    rig_close(&rig);
}

TEST(a_chain_of_any_depth_goes_by_remove_flush_clear_or_destroy)
{
    const size_t depth = 100000;
    for (int way = 0; way < 5; way++) {
        Family family;
        HandleTable *table = open_family(&family, way == 2);
        HandleId root = handle_id(0);
        for (size_t i = 0; i < depth; i++) root = add_value(table, root.bits);
        if (way == 0) CHECK(handle_table_remove(table, root));
        if (way == 1 || way == 2) CHECK(handle_table_remove_later(table, root));
        if (way == 1 || way == 2) CHECK_EQ(handle_table_flush(table), depth);
        if (way == 3) handle_table_clear(table);
        if (way == 4) handle_table_destroy(table);
        CHECK_EQ(family.calls, depth);
        CHECK_EQ(handle_table_count(table), 0);
        rig_close(&family.rig);
    }
}

TEST(a_cycle_of_children_goes_once_each)
{
    for (size_t length = 1; length <= 3; length++) {
        Family family;
        HandleTable *table = open_family(&family, false);
        HandleId first = add_value(table, 0), last = first;
        for (size_t i = 1; i < length; i++) last = add_value(table, last.bits);
        *(uint64_t *)handle_table_get(table, first) = last.bits;
        CHECK(handle_table_remove(table, first));
        CHECK_EQ(family.calls, length);
        rig_close(&family.rig);
    }
}

TEST(a_remove_takes_a_pending_child_at_once_and_leaves_other_pending_ids)
{
    Family family;
    HandleTable *table = open_family(&family, false);
    HandleId other = add_value(table, 0), child = add_value(table, 0);
    CHECK(handle_table_remove_later(table, other) && handle_table_remove_later(table, child));
    CHECK(handle_table_remove(table, add_value(table, child.bits)));
    CHECK(!handle_table_valid(table, child) && handle_table_pending(table, other));

    family.later = true;
    CHECK(handle_table_remove(table, add_value(table, add_value(table, 0).bits)));
    CHECK_EQ(handle_table_flush(table), 2);
    rig_close(&family.rig);
}

typedef struct Witness {
    HandleMap map;
    uint64_t sum;
} Witness;

static void read_everything(void *user, HandleTable *table, HandleId id)
{
    Witness *witness = (Witness *)user;
    witness->sum += value_of(table, id) + *(uint64_t *)handle_table_cell(table, id, 0) +
                    *(uint64_t *)handle_map_get(&witness->map, id);
}

TEST(the_callback_sees_item_cells_and_components)
{
    Rig rig;
    Witness witness;
    witness.sum = 0;
    rig_prepare(&rig);
    rig.desc.columns[0].size = sizeof(uint64_t);
    rig.desc.on_remove = read_everything;
    rig.desc.on_remove_user = &witness;
    HandleTable *table = rig_open(&rig);
    rig_map(&rig, &witness.map, sizeof(uint64_t));
    for (uint64_t i = 1; i <= 3; i++) {
        HandleId id = add_value(table, i);
        *(uint64_t *)handle_table_cell(table, id, 0) = i * 10;
        *(uint64_t *)handle_map_add(&witness.map, id, NULL) = i * 100;
    }
    handle_table_clear(table);
    CHECK_EQ(witness.sum, 666);
    handle_map_destroy(&witness.map);
    rig_close(&rig);
}

/* An item that is not 0 bursts into that many, and then takes a new id. */
static void burst(void *user, HandleTable *table, HandleId id)
{
    uint64_t pieces = value_of(table, id);
    for (uint64_t i = 0; i < pieces; i++)
        *(size_t *)user += handle_table_add(table, NULL).bits != 0;
    if (pieces) *(size_t *)user += handle_table_reissue(table, id).bits != 0;
}

TEST(the_callback_may_issue_ids_except_under_a_clear)
{
    Rig rig;
    size_t issued = 0;
    rig_prepare(&rig);
    rig.desc.on_remove = burst;
    rig.desc.on_remove_user = &issued;
    HandleTable *table = rig_open(&rig);
    CHECK(handle_table_remove(table, add_value(table, 100)));
    CHECK(issued == 101 && handle_table_count(table) == 100);

    add_value(table, 1);
    CHECK(handle_table_remove(table, add_value(table, 0))); /* leaves a free slot */
    handle_table_clear(table);
    CHECK(issued == 101 && handle_table_count(table) == 0);
    CHECK_STR(rig.log.text, "table \"things\": cannot add during a clear or a load\n"
                            "table \"things\": cannot reissue during a clear or a load\n");
    test_log_clear(&rig.log);
    add_value(table, 0);
    rig_close(&rig);
}

static void overreach(void *user, HandleTable *table, HandleId id)
{
    const Save *save = (const Save *)user;
    CHECK_EQ(handle_table_flush(table), 0);
    handle_table_clear(table);
    CHECK(!handle_table_load(table, save->bytes, save->size));
    handle_table_destroy(table);
    CHECK(handle_table_valid(table, id));
}

TEST(the_callback_may_not_flush_clear_load_or_destroy)
{
    Rig rig;
    Save save;
    rig_prepare(&rig);
    rig.desc.on_remove = overreach;
    rig.desc.on_remove_user = &save;
    HandleTable *table = rig_open(&rig);
    save = save_of(table);
    CHECK(handle_table_remove(table, add_value(table, 0)));
    CHECK_STR(rig.log.text, "table \"things\": cannot flush inside on_remove\n"
                            "table \"things\": cannot clear inside on_remove\n"
                            "table \"things\": cannot load inside on_remove\n"
                            "table \"things\": cannot destroy inside on_remove\n");
    test_log_clear(&rig.log);
    free(save.bytes);
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(pending_ids_live_until_the_flush_and_go_once_in_the_order_asked);
    RUN(a_flush_spares_the_next_owner_of_a_pending_slot);
    RUN(a_chain_of_any_depth_goes_by_remove_flush_clear_or_destroy);
    RUN(a_cycle_of_children_goes_once_each);
    RUN(a_remove_takes_a_pending_child_at_once_and_leaves_other_pending_ids);
    RUN(the_callback_sees_item_cells_and_components);
    RUN(the_callback_may_issue_ids_except_under_a_clear);
    RUN(the_callback_may_not_flush_clear_load_or_destroy);
    return check_end();
}
