// Our heap, and the general allocators that it and the pool are measured against.
#pragma once

#include "bench.hpp"
#include "pool.h"

#include <dlfcn.h>
#include <malloc.h>
#include <memory>

#ifndef PEER_LIBRARIES
#define PEER_LIBRARIES ""
#endif

enum HeapKind { PLAIN, SHARED, IN_BUFFER, DEBUG_ON };

template <HeapKind kind>
struct Heap {
    PoolHeap heap;
    std::unique_ptr<char[]> buffer;

    Heap()
    {
        PoolHeapDesc desc = {};
        desc.shared = kind == SHARED;
        desc.debug = kind == DEBUG_ON;
        if (kind == IN_BUFFER) {
            buffer.reset(new char[desc.buffer_size = bench::scaled(32 << 20) + (1 << 20)]);
            desc.buffer = buffer.get();
        }
        if (!pool_heap_init(&heap, &desc)) bench::fail("pool_heap_init");
    }
    ~Heap() { pool_heap_destroy(&heap); }
    // Forced, so that this adapter adds no call. A peer's adapter adds none either.
    [[gnu::always_inline]] void *alloc(size_t size) { return pool_heap_alloc(&heap, size, 0); }
    [[gnu::always_inline]] void release(void *ptr) { pool_heap_free(&heap, ptr); }
    void *zeroed(size_t size) { return pool_heap_calloc(&heap, 1, size, 0); }
    void *resize(void *ptr, size_t size) { return pool_heap_realloc(&heap, ptr, size, 0); }
    void trim() { pool_heap_trim(&heap, 0); }
};

struct Glibc {
    void *alloc(size_t size) { return std::malloc(size); }
    void *zeroed(size_t size) { return std::calloc(1, size); }
    void *resize(void *ptr, size_t size) { return std::realloc(ptr, size); }
    void release(void *ptr) { std::free(ptr); }
    void trim() { malloc_trim(0); }
};

// Linked in, a library would replace malloc for every contender, so it is opened privately.
template <class About>
struct Library : About {
    void *library = dlopen(About::file, RTLD_NOW | RTLD_LOCAL);
    void *(*alloc)(size_t) = find<void *(size_t)>("malloc");
    void *(*resize)(void *, size_t) = find<void *(void *, size_t)>("realloc");
    void (*release)(void *) = find<void(void *)>("free");

    static bool installed()
    {
        static const bool found =
            Library().library || (bench::skip(About::name, About::needs), false);
        return found;
    }

    template <class Function>
    Function *find(const std::string &call)
    {
        std::string symbol = (About::is_mimalloc ? "mi_" : "") + call;
        return library ? reinterpret_cast<Function *>(dlsym(library, symbol.c_str())) : nullptr;
    }
};

struct AboutMimalloc2 {
    static constexpr const char *name = "mimalloc 2", *file = "libmimalloc.so.2";
    static constexpr const char *needs = "libmimalloc-dev";
    static constexpr bool is_mimalloc = true;
};
struct AboutMimalloc3 {
    static constexpr const char *name = "mimalloc 3", *file = PEER_LIBRARIES "libmimalloc.so.3";
    static constexpr const char *needs = "conda-forge's mimalloc, under $PEERS";
    static constexpr bool is_mimalloc = true;
};
struct AboutJemalloc {
    static constexpr const char *name = "jemalloc", *file = "libjemalloc.so.2";
    static constexpr const char *needs = "libjemalloc-dev, and GLIBC_TUNABLES as in pool.mk";
    static constexpr bool is_mimalloc = false;
};
using Mimalloc2 = Library<AboutMimalloc2>;
using Mimalloc3 = Library<AboutMimalloc3>;
using Jemalloc = Library<AboutJemalloc>;

template <class Use>
void each_library(Use use)
{
    if (Mimalloc2::installed()) use(Mimalloc2());
    if (Mimalloc3::installed()) use(Mimalloc3());
    if (Jemalloc::installed()) use(Jemalloc());
}
