/* Where messages go without a log hook. This takes over stderr, so it is a program of its own. */
#include "rig.h"
#include "system.h"

#include <stdio.h>
#include <stdlib.h>

TEST(objects_without_a_desc_log_to_stderr)
{
    static HandleTable table;
    HandleMap map;
    char path[1000];
    size_t size;
    const char *folder = test_folder();
    snprintf(path, sizeof path, "%s/stderr.txt", folder);
    CHECK(freopen(path, "wb", stderr));
    CHECK(!handle_table_add(&table, NULL).bits && !handle_map_init(&map, NULL));
    HandleJoinIter nothing = handle_join_iter(NULL, 0);
    CHECK(!handle_join_next(&nothing));
    fclose(stderr);

    char *text = (char *)test_read(folder, "stderr.txt", &size);
    CHECK_STR(text, "cannot add: the table is not set up, or destroyed\n"
                    "map \"map\": desc.table is NULL, or not set up\n"
                    "cannot join: that takes 1 to 8 maps of one table\n");
    free(text);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(objects_without_a_desc_log_to_stderr);
    return check_end();
}
