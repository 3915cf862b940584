// C++17 objects in the four headers: a file to copy. objects.cpp uses each part.
//
//     lifetimes::ObjectArena level;      level.make<std::string>("x")     destroyed at the reset
//     lifetimes::ObjectPool<Spark> pool; pool.make(1, 2), pool.destroy(spark)
//     lifetimes::Table<Orc> orcs;        Id<Orc> id = orcs.add("Grub"), orcs.get(id), remove(id)
//     lifetimes::Asset<Font> font(cache, fonts, "ui.ttf");                released when it ends
//     lifetimes::Pin<Font> kept = font.pin();                             its data outlives reloads
//     desc.load = lifetimes::guarded<load_font>;                          a throw fails the load
//
// The containers run constructors and destructors, and never move an object. Each takes the C desc,
// and raw() gives the C object for every call that is not wrapped here. Misuse is logged and
// refused, as in C, before any destructor runs. Nothing here needs RTTI.
//
//     Failure             With exceptions            Without, as under -fno-exceptions
//     no room             std::bad_alloc             make gives null, and add a null id
//     a bad desc          std::runtime_error         the container tests false, and has no room
//     a constructor's     leaves nothing behind
#pragma once

#include "arena.h"
#include "assetcache.h"
#include "handle.h"
#include "pool.h"

#include <exception>
#include <functional>
#include <memory>
#include <new>
#include <stdexcept>
#include <type_traits>
#include <utility>

// ---- Ids, as keys of the standard containers ---------------------------------------------------

namespace lifetimes {

// The id of a T in a Table<T>. A default one is null.
template <class T>
struct Id {
    uint64_t bits = 0;
    explicit operator bool() const { return bits != 0; }
};

template <class Type>
inline constexpr bool is_id = std::is_same_v<Type, HandleId> || std::is_same_v<Type, AssetId>;
template <class T>
inline constexpr bool is_id<Id<T>> = true;

template <class Type, std::enable_if_t<is_id<Type>, int> = 0>
bool operator==(Type a, Type b)
{
    return a.bits == b.bits;
}

template <class Type, std::enable_if_t<is_id<Type>, int> = 0>
bool operator!=(Type a, Type b)
{
    return a.bits != b.bits;
}

struct IdHash {
    template <class Type>
    size_t operator()(Type id) const noexcept
    {
        return std::hash<uint64_t>()(id.bits);
    }
};

} // namespace lifetimes

// The C ids are global, so that is where the standard library looks for their operators.
using lifetimes::operator==;
using lifetimes::operator!=;

template <>
struct std::hash<HandleId> : lifetimes::IdHash {
};
template <>
struct std::hash<AssetId> : lifetimes::IdHash {
};
template <class T>
struct std::hash<lifetimes::Id<T>> : lifetimes::IdHash {
};

namespace lifetimes {

// ---- What the containers share -----------------------------------------------------------------

// A program may have files of both kinds. The namespace keeps the linker from mixing their code.
#ifndef __cpp_exceptions
inline namespace without_exceptions {
#endif

// Passes a result on. With exceptions, one that is null or false is thrown as an Error instead.
template <class Error, class Result, class... Why>
Result checked(Result result, [[maybe_unused]] Why... why)
{
#ifdef __cpp_exceptions
    if (!result) throw Error(why...);
#endif
    return result;
}

// Hooks, marks and maps point at the C object inside a container, so a container stays in place.
class Container {
public:
    Container() = default;
    Container(const Container &) = delete;
    Container &operator=(const Container &) = delete;

    explicit operator bool() const { return usable; }

protected:
    void set_usable(bool initialised)
    {
        usable =
            checked<std::runtime_error>(initialised, "out of memory, or a bad desc: see the log");
    }

private:
    bool usable = false;
};

// Braces stand in for parentheses where T is a plain struct.
template <class T, class... Args>
T *construct(void *memory, Args &&...args)
{
    if constexpr (std::is_constructible_v<T, Args...>)
        return ::new (memory) T(std::forward<Args>(args)...);
    else return ::new (memory) T{std::forward<Args>(args)...};
}

// ---- An arena of any objects -------------------------------------------------------------------

// Objects are destroyed newest first, at a reset or at the end. Do not rewind or reset raw() past
// an object that has a destructor.
class ObjectArena : public Container {
public:
    explicit ObjectArena(const ArenaDesc &desc = {}) { set_usable(arena_init(&arena, &desc)); }
    ~ObjectArena()
    {
        reset();
        arena_destroy(&arena);
    }

    template <class T, class... Args>
    T *make(Args &&...args)
    {
        if constexpr (std::is_trivially_destructible_v<T>) {
            void *memory = room_for<T>();
            return memory ? construct<T>(memory, std::forward<Args>(args)...) : nullptr;
        } else {
            void *note = room_for<Cleanup>(); // first, so that nothing can fail once T exists
            void *memory = note ? room_for<T>() : nullptr;
            if (!memory) return nullptr;
            T *object = construct<T>(memory, std::forward<Args>(args)...);
            auto destroy = [](void *dying) { static_cast<T *>(dying)->~T(); };
            newest = ::new (note) Cleanup{destroy, object, newest};
            return object;
        }
    }

    // A destructor may make further objects, and may ask for the reset that is under way.
    void reset()
    {
        if (std::exchange(resetting, true)) return;
        while (Cleanup *cleanup = newest) {
            newest = cleanup->older;
            cleanup->destroy(cleanup->object);
        }
        arena_reset(&arena);
        resetting = false;
    }

    Arena *raw() { return &arena; }

private:
    struct Cleanup {
        void (*destroy)(void *object);
        void *object;
        Cleanup *older;
    };

    template <class T>
    void *room_for()
    {
        if (!*this) return nullptr; // a bad desc leaves an arena that would take from malloc
        return checked<std::bad_alloc>(arena_alloc(&arena, sizeof(T), alignof(T)));
    }

    Arena arena;
    Cleanup *newest = nullptr;
    bool resetting = false;
};

// ---- A pool of one type ------------------------------------------------------------------------

// Constructors and destructors may make and destroy other objects of the pool, also in a ring. What
// is left at the end is destroyed once each, in no set order. Objects that must ask whether another
// is still there belong in a Table.
template <class T>
class ObjectPool : public Container {
public:
    explicit ObjectPool(PoolDesc desc = {})
    {
        desc.item_size = sizeof(T);
        desc.item_align = alignof(T);
        set_usable(pool_init(&pool, &desc));
    }
    ~ObjectPool()
    {
        ending = true;
        do { // again if a destructor made an object, which the walk may have missed
            made_any = false;
            each([this](T &object) { destroy(&object); });
        } while (made_any);
        pool_destroy(&pool);
    }

    template <class... Args>
    T *make(Args &&...args)
    {
        if (!*this) return nullptr;
        auto give_back = [this](void *item) { pool_free(&pool, item); };
        std::unique_ptr<void, decltype(give_back)> item(pool_alloc(&pool), give_back);
        if (!checked<std::bad_alloc>(item.get())) return nullptr;
        Busy constructing(busy, item.get());
        T *object = construct<T>(item.get(), std::forward<Args>(args)...);
        (void)item.release();
        made_any = true;
        return object;
    }

    // As pool_free: null is fine, and a dead or foreign pointer is logged and refused. An object
    // whose constructor or destructor is running is left to it: that is false, but no misuse.
    bool destroy(T *object)
    {
        if (!pool_valid(&pool, object)) {
            if (ending && object) return false; // it merely went before its owner
            return pool_free(&pool, object);
        }
        if (is_busy(object)) return false;
        Busy destroying(busy, object);
        object->~T();
        return pool_free(&pool, object);
    }

    // Calls visit(T &) for each whole object. It may destroy any.
    template <class Visit>
    void each(Visit visit)
    {
        PoolIter iter = pool_iter(&pool);
        while (void *item = pool_next(&iter))
            if (!is_busy(item)) visit(*static_cast<T *>(item));
    }

    size_t size() const { return pool_count(&pool); }
    Pool *raw() { return &pool; }

private:
    // An item whose constructor or destructor is running. These are listed on the stack, so an item
    // needs no flag, and the list is only as long as those calls are nested.
    struct Busy {
        Busy(Busy *&list, const void *running) : head(list), outer(list), item(running)
        {
            head = this;
        }
        ~Busy() { head = outer; }
        Busy *&head, *outer;
        const void *item;
    };

    bool is_busy(const void *item) const
    {
        for (const Busy *at = busy; at; at = at->outer)
            if (at->item == item) return true;
        return false;
    }

    Pool pool;
    Busy *busy = nullptr;
    bool made_any = false, ending = false;
};

// ---- A table of one type, by id ----------------------------------------------------------------

// T need not be copyable or movable: desc.stable keeps each item in place. Its destructor is the
// table's on_remove, so it runs however the id goes, and may do what on_remove may. The table's
// saves and snapshots copy bytes, and are not for this.
template <class T>
class Table : public Container {
public:
    explicit Table(HandleTableDesc desc = {})
    {
        desc.item_size = sizeof(Slot);
        desc.item_align = alignof(Slot);
        desc.stable = true;
        desc.on_remove = [](void *, HandleTable *from, HandleId id) {
            auto *slot = static_cast<Slot *>(handle_table_get(from, id));
            if (T *object = std::exchange(slot->object, nullptr)) object->~T();
        };
        set_usable(handle_table_init(&table, &desc));
    }
    ~Table() { handle_table_destroy(&table); }

    template <class... Args>
    Id<T> add(Args &&...args)
    {
        if (!*this) return {};
        HandleId id = handle_table_add(&table, nullptr);
        auto give_back = [this, id](Slot *) { handle_table_remove(&table, id); };
        std::unique_ptr<Slot, decltype(give_back)> slot(slot_of(id), give_back);
        if (!checked<std::bad_alloc>(slot.get())) return {};
        slot->object = construct<T>(slot->bytes, std::forward<Args>(args)...);
        (void)slot.release();
        return {id.bits};
    }

    // Null unless the id is live. The pointer is good until the id is removed.
    T *get(Id<T> id) const
    {
        Slot *slot = slot_of(handle_id(id.bits));
        return slot ? slot->object : nullptr;
    }

    bool remove(Id<T> id) { return handle_table_remove(&table, handle_id(id.bits)); }
    bool remove_later(Id<T> id) { return handle_table_remove_later(&table, handle_id(id.bits)); }
    size_t flush() { return handle_table_flush(&table); }
    void clear() { handle_table_clear(&table); }

    // Calls visit(Id<T>, T &) for each object. It may remove any.
    template <class Visit>
    void each(Visit visit)
    {
        HandleTableIter iter = handle_table_iter(&table);
        while (auto *slot = static_cast<Slot *>(handle_table_next(&iter)))
            if (slot->object) visit(Id<T>{iter.id.bits}, *slot->object);
    }

    size_t size() const { return handle_table_count(&table); }
    HandleTable *raw() { return &table; }

private:
    struct Slot {
        alignas(T) unsigned char bytes[sizeof(T)];
        T *object; // null until the constructor has returned, and once the destructor has begun
    };

    Slot *slot_of(HandleId id) const { return static_cast<Slot *>(handle_table_get(&table, id)); }

    HandleTable table;
};

// ---- Loaders -----------------------------------------------------------------------------------

// For a type's load or finish. An exception must not unwind through the cache, so this makes it the
// asset's error. A load that fails frees what it made: set load->data last.
template <bool (*Step)(AssetLoad *)>
bool guarded(AssetLoad *load) noexcept
{
#ifdef __cpp_exceptions
    try {
        return Step(load);
    } catch (const std::exception &error) {
        return assetload_fail(load, "%s", error.what());
    } catch (...) {
        return assetload_fail(load, "an exception that is no std::exception");
    }
#else
    return Step(load);
#endif
}

#ifndef __cpp_exceptions
} // namespace without_exceptions
#endif

// For a type's unload, where load->data came from new.
template <class T>
void unload_with_delete(void *data, void *) noexcept
{
    delete static_cast<T *>(data);
}

// ---- Assets ------------------------------------------------------------------------------------

struct CacheDeleter {
    void operator()(AssetCache *cache) const { assetcache_destroy(cache); }
};

// Cache cache(assetcache_create(&desc)). Declare it before its Assets and Pins, to outlive them.
using Cache = std::unique_ptr<AssetCache, CacheDeleter>;

// One pin: it keeps an asset's present data, and all that this points into, through any reload or
// unmount. It moves but does not copy. The cache's thread makes it, and any thread may then use it
// and end it, an audio thread too.
template <class T>
class Pin {
public:
    Pin() = default;
    // Empty unless the asset is READY, and if memory runs out.
    Pin(AssetCache *owner, AssetId id) : cache(owner), pin(assetcache_pin(owner, id)) {}
    Pin(Pin &&other) noexcept { swap(other); }
    Pin &operator=(Pin &&other) noexcept
    {
        Pin(std::move(other)).swap(*this);
        return *this;
    }
    ~Pin()
    {
        if (*this) assetcache_unpin(cache, pin);
    }

    explicit operator bool() const { return pin.ticket != 0; }
    T *get() const { return static_cast<T *>(pin.data); } // never a placeholder
    T *operator->() const { return get(); }

    // Hands the pin over, such as to a C mixer, which must then call assetcache_unpin.
    [[nodiscard]] AssetPin detach() { return std::exchange(pin, AssetPin{}); }

    void swap(Pin &other) noexcept
    {
        std::swap(cache, other.cache);
        std::swap(pin, other.pin);
    }

private:
    AssetCache *cache = nullptr;
    AssetPin pin = {};
};

// One ref to an asset whose data is a T. It moves but does not copy: share() makes a further ref.
template <class T>
class Asset {
public:
    Asset() = default;
    // Takes over a ref, such as one from assetcache_request.
    Asset(AssetCache *owner, AssetRef taken) : cache(taken.id.bits ? owner : nullptr), ref(taken) {}
    // Empty if memory runs out or the type is bad. Every other fault is a FAILED asset.
    Asset(AssetCache *owner, AssetType type, const char *path)
        : Asset(owner, assetcache_acquire(owner, type, path))
    {
    }
    Asset(Asset &&other) noexcept { swap(other); }
    Asset &operator=(Asset &&other) noexcept
    {
        Asset(std::move(other)).swap(*this);
        return *this;
    }
    ~Asset()
    {
        if (cache) assetcache_release(cache, ref);
    }

    Asset share() const
    {
        return cache ? Asset(cache, assetcache_retain(cache, ref.id, nullptr)) : Asset();
    }

    // The data, or the type's placeholder. A reload changes it, so ask again after each update.
    T *get() const { return cache ? static_cast<T *>(assetcache_get(cache, ref.id)) : nullptr; }
    T *operator->() const { return get(); }
    Pin<T> pin() const { return cache ? Pin<T>(cache, ref.id) : Pin<T>(); }

    AssetId id() const { return ref.id; }
    AssetState state() const { return cache ? assetcache_ref_state(cache, ref) : ASSET_NONE; }
    AssetState wait() const { return cache ? assetcache_wait(cache, ref.id) : ASSET_NONE; }
    const char *error() const { return cache ? assetcache_error(cache, ref.id) : nullptr; }
    AssetRef raw() const { return ref; }

    void swap(Asset &other) noexcept
    {
        std::swap(cache, other.cache);
        std::swap(ref, other.ref);
    }

private:
    AssetCache *cache = nullptr;
    AssetRef ref = {};
};

} // namespace lifetimes
