/* A shipping build, with debugging compiled out. */
#define HANDLE_NO_DEBUG
#define HANDLE_NO_OS
#define HANDLE_STATIC
#define HANDLE_IMPLEMENTATION
#include "rig.h"

TEST(desc_debug_is_ignored_and_costs_no_byte)
{
    Rig rig;
    rig_prepare(&rig);
    rig.desc.capacity = 100;
    size_t plain = handle_table_buffer_size(&rig.desc);
    rig.desc.debug = true;
    CHECK_EQ(handle_table_buffer_size(&rig.desc), plain);

    CHECK(handle_table_init(&rig.table, &rig.desc));
    HandleId id = handle_table_add(&rig.table, NULL);
    CHECK(handle_table_hold(&rig.table, id, named("hud")));
    CHECK_EQ(handle_table_report_holders(&rig.table, id), SIZE_MAX);
    CHECK_LOGGED(&rig, "needs desc.debug");
    CHECK(handle_table_remove(&rig.table, id) && !handle_table_remove(&rig.table, id));
    CHECK_LOGGED(&rig, "is stale\n");
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(desc_debug_is_ignored_and_costs_no_byte);
    return check_end();
}
