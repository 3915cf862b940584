#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"
#define POOL_IMPLEMENTATION
#include "pool.h"
