/* The one file in which the libraries' implementations are compiled. */
#define ARENA_IMPLEMENTATION
#define POOL_IMPLEMENTATION
#define HANDLE_IMPLEMENTATION
#define ASSETCACHE_IMPLEMENTATION
#include "arena.h"
#include "assetcache.h"
#include "handle.h"
#include "pool.h"
