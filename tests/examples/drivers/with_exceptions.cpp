// The one file of no_exceptions.cpp's program that has exceptions. Both use an ObjectPool<int>.
#include "cpp/lifetimes.hpp"

bool a_full_pool_throws()
{
    PoolDesc one = {};
    one.capacity = one.max_capacity = 1;
    lifetimes::ObjectPool<int> pool(one);
    pool.make();
    try {
        pool.make();
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}
