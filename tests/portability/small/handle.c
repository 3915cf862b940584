/* A small program on the core of handle.h. test_cores.py runs it and weighs its code. */
#include "handle.h"

int main(void)
{
    HandleTable table;
    if (!handle_table_init(&table, &(HandleTableDesc){.item_size = sizeof(int)})) return 1;
    HandleId id = handle_table_add(&table, &(int){7});
    bool found = handle_table_get(&table, id) != NULL;
    handle_table_remove(&table, id);
    bool stale = handle_table_get(&table, id) == NULL;
    handle_table_destroy(&table);
    return found && stale ? 0 : 1;
}
