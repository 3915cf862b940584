// The general allocators that the pool and the heap are measured against.
#pragma once

#include "bench.hpp"

#include <dlfcn.h>

struct Glibc {
    void *alloc(size_t size) { return std::malloc(size); }
    void *resize(void *ptr, size_t size) { return std::realloc(ptr, size); }
    void release(void *ptr) { std::free(ptr); }
};

// Linked in, mimalloc would replace malloc for every contender, so it is opened privately.
struct Mimalloc {
    void *library = dlopen("libmimalloc.so.2", RTLD_NOW | RTLD_LOCAL);
    void *(*alloc)(size_t) = find<void *(size_t)>("mi_malloc");
    void *(*resize)(void *, size_t) = find<void *(void *, size_t)>("mi_realloc");
    void (*release)(void *) = find<void(void *)>("mi_free");

    static bool installed()
    {
        static const bool found = Mimalloc().library != nullptr;
        static bool told = false;
        if (!found && !told) bench::skip("mimalloc", "libmimalloc-dev");
        told = true;
        return found;
    }

    template <class Function>
    Function *find(const char *name)
    {
        return library ? reinterpret_cast<Function *>(dlsym(library, name)) : nullptr;
    }
};
