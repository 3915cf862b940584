/* A small program on the core of pool.h. test_cores.py runs it and weighs its code. */
#include "pool.h"

int main(void)
{
    Pool pool;
    if (!pool_init(&pool, &(PoolDesc){.item_size = 16})) return 1;
    bool made = pool_alloc(&pool) != NULL;
    PoolIter iter = pool_iter(&pool);
    for (void *item; (item = pool_next(&iter));) pool_free(&pool, item);
    bool emptied = pool_count(&pool) == 0;
    pool_destroy(&pool);
    return made && emptied ? 0 : 1;
}
