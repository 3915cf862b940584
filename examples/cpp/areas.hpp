// C++17 on arena.h and pool.h: a file to copy. An area is an Arena or a PoolHeap.
//
//     Orc *orc = NEW_IN(heap) Orc(10);                           new and delete
//     DELETE_IN(heap, orc);
//     areas::Vector<int, Arena> hits(HERE_IN(frame));            an STL allocator
//     areas::Resource resource(HERE_IN(heap));                   a std::pmr::memory_resource
//     std::pmr::string name("...", &resource);
//     areas::Scope scope(frame);                                 rewinds when it ends
//
// Each passes its file and line on, so that a leak report names your code and not the standard
// library's. The global new and delete are untouched, and nothing here needs RTTI.
//
// Running out of memory throws std::bad_alloc. Without exceptions, NEW_IN gives null and runs no
// constructor. A standard container has no way to be told, so there the program names the place and
// aborts, as it would with std::allocator.
#pragma once

#include "arena.h"
#include "pool.h"

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory_resource>
#include <new>
#include <type_traits>
#include <vector>

#define HERE_IN(area) ::areas::site(area, __FILE__, __LINE__)
#define NEW_IN(area) ::new (HERE_IN(area))
#define DELETE_IN(area, object) ::areas::destroy(HERE_IN(area), object)

// A program may have files of both kinds. The namespace keeps the linker from mixing their code.
namespace areas {
#ifdef __cpp_exceptions
constexpr bool has_exceptions = true;
#else
inline namespace without_exceptions {
constexpr bool has_exceptions = false;
#endif

// An area, and the place in the source that uses it.
template <class Area>
struct Site {
    Area *area;
    const char *file;
    int line;
};

template <class Area>
Site<Area> site(Area &area, const char *file, int line)
{
    return {&area, file, line};
}

// To add a kind of area, overload these two.

inline void *try_allocate(Site<Arena> at, size_t size, size_t align)
{
    return arena_alloc_at(at.area, size, align, at.file, at.line);
}

inline void *try_allocate(Site<PoolHeap> at, size_t size, size_t align)
{
    return pool_heap_alloc_at(at.area, size, align, at.file, at.line);
}

constexpr size_t unknown_size = SIZE_MAX;

// An arena needs the size. Without it, the memory waits for the next rewind or reset.
inline void deallocate(Site<Arena> at, void *memory, size_t size)
{
    if (size != unknown_size) arena_allocator(at.area, memory, size, 0, 0);
}

inline void deallocate(Site<PoolHeap> at, void *memory, size_t)
{
    pool_heap_free_at(at.area, memory, at.file, at.line);
}

template <class Error, class Area>
[[noreturn]] void fail([[maybe_unused]] Site<Area> at)
{
#ifdef __cpp_exceptions
    throw Error();
#else
    std::fprintf(stderr, "%s(%d): a container is out of memory\n", at.file, at.line);
    std::abort();
#endif
}

template <class Area>
void *allocate(Site<Area> at, size_t size, size_t align)
{
    void *memory = try_allocate(at, size, align);
    if (!memory) fail<std::bad_alloc>(at);
    return memory;
}

// Like delete, it ignores null, and takes a pointer to any base with a virtual destructor.
template <class Area, class T>
void destroy(Site<Area> at, const T *object)
{
    const void *memory = object;
    if (!object) return;
    if constexpr (std::is_polymorphic_v<T>) memory = dynamic_cast<const void *>(object);
    object->~T();
    deallocate(at, const_cast<void *>(memory), std::is_polymorphic_v<T> ? unknown_size : sizeof(T));
}

// A container keeps its area for life: assigning or moving from another area copies the items.
template <class T, class Area>
struct Allocator {
    using value_type = T;
    using propagate_on_container_swap = std::true_type; // but a swap takes the area along
    Site<Area> at;

    Allocator(Site<Area> place) : at(place) {}
    template <class Other>
    Allocator(const Allocator<Other, Area> &other) : at(other.at)
    {
    }

    T *allocate(size_t count)
    {
        if (count > SIZE_MAX / item_size()) fail<std::bad_array_new_length>(at);
        return static_cast<T *>(areas::allocate(at, count * item_size(), alignof(T)));
    }
    void deallocate(T *items, size_t count) { areas::deallocate(at, items, count * item_size()); }

    template <class Other>
    bool operator==(const Allocator<Other, Area> &other) const
    {
        return at.area == other.at.area;
    }
    template <class Other>
    bool operator!=(const Allocator<Other, Area> &other) const
    {
        return !(*this == other);
    }

private:
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a container's items may well be pointers
    static constexpr size_t item_size() { return sizeof(T); }
};

template <class T, class Area>
using Vector = std::vector<T, Allocator<T, Area>>;

template <class Area>
class Resource final : public std::pmr::memory_resource {
public:
    explicit Resource(Site<Area> place) : at(place) {}

private:
    Site<Area> at;

    void *do_allocate(size_t size, size_t align) override
    {
        return areas::allocate(at, size, align);
    }
    void do_deallocate(void *memory, size_t size, size_t) override
    {
        areas::deallocate(at, memory, size);
    }
    bool do_is_equal(const memory_resource &other) const noexcept override
    {
#ifdef __cpp_rtti
        auto *same_kind = dynamic_cast<const Resource *>(&other);
        return same_kind && same_kind->at.area == at.area;
#else
        return this == &other; // so a move between two resources of one area copies
#endif
    }
};

// Frees what is allocated in an arena during its life. Declare it before the containers that use
// the arena, and do not let an older container grow in that arena meanwhile.
class Scope {
public:
    explicit Scope(Arena &target) : mark(arena_mark(&target)) {}
    // In a scratch arena that is not result.
    Scope(ArenaScratch &scratch, const Arena *result) : mark(arena_scratch_begin(&scratch, result))
    {
    }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope() { arena_rewind_at(mark.arena, mark, nullptr, 0); }

    Arena &arena() const { return *mark.arena; }

private:
    ArenaMark mark;
};

// A site in any kind of area. The operators take this, because as templates they would set off
// GCC's -Wmismatched-new-delete. The compiler sees through the two pointers.
struct Placement {
    template <class Area>
    Placement(Site<Area> place) : at{place.area, place.file, place.line}
    {
        take = [](Site<void> any, size_t size, size_t align) {
            Site<Area> own = site(*static_cast<Area *>(any.area), any.file, any.line);
            return has_exceptions ? allocate(own, size, align) : try_allocate(own, size, align);
        };
        give_back = [](Site<void> any, void *memory) {
            deallocate(site(*static_cast<Area *>(any.area), any.file, any.line), memory,
                       unknown_size);
        };
    }

    Site<void> at;
    void *(*take)(Site<void> at, size_t size, size_t align);
    void (*give_back)(Site<void> at, void *memory);
};

#ifndef __cpp_exceptions
} // namespace without_exceptions
#endif
} // namespace areas

// The compiler looks for a null result only from an operator that is noexcept.
inline void *operator new(size_t size,
                          const areas::Placement &place) noexcept(!areas::has_exceptions)
{
    return place.take(place.at, size, __STDCPP_DEFAULT_NEW_ALIGNMENT__);
}

inline void *operator new(size_t size, std::align_val_t align,
                          const areas::Placement &place) noexcept(!areas::has_exceptions)
{
    return place.take(place.at, size, static_cast<size_t>(align));
}

// The compiler calls these two if a constructor throws.
inline void operator delete(void *memory, const areas::Placement &place)
{
    place.give_back(place.at, memory);
}

inline void operator delete(void *memory, std::align_val_t, const areas::Placement &place)
{
    place.give_back(place.at, memory);
}

// DELETE_IN could not know an array's length. Use areas::Vector.
void *operator new[](size_t, const areas::Placement &) = delete;
