/* The four headers as a library for other languages. With *_NO_INLINE, every public call is a
   symbol. On Windows, define ARENA_API and the other three as __declspec(dllexport) too.

       make -C examples build/liblifetimes.so */
#define ARENA_NO_INLINE
#define POOL_NO_INLINE
#define HANDLE_NO_INLINE
#define ASSETCACHE_NO_INLINE
#define ARENA_IMPLEMENTATION
#define POOL_IMPLEMENTATION
#define HANDLE_IMPLEMENTATION
#define ASSETCACHE_IMPLEMENTATION
#include "arena.h"
#include "assetcache.h"
#include "handle.h"
#include "pool.h"
