"""All four headers from Python, with ctypes. C#, Odin and others need the same three things.

    make -C examples build/liblifetimes.so
    python3 examples/bindings/demo.py examples/build/liblifetimes.so examples/scene/assets

1. Every call is a symbol, because lifetimes.c defines the *_NO_INLINE switches.
2. Ask the library how large a struct is. An Arena, a Pool or a table is then just zeroed bytes.
3. New fields go at the end of a desc, and zero is their default. So declare the fields up to the
   last that you set, and pad with zeroes to the size that the library gives.
"""

import ctypes
import os
import sys
from ctypes import (CFUNCTYPE, POINTER, Structure, byref, c_bool, c_char_p, c_int, c_size_t,
                    c_uint32, c_uint64, c_void_p)
from typing import Any, TypeVar

library = ctypes.CDLL(os.path.abspath(sys.argv[1]))
Desc = TypeVar("Desc", bound=Structure)


class HandleId(Structure):
    _fields_ = [("bits", c_uint64)]


class AssetId(Structure):
    _fields_ = [("bits", c_uint64)]


class AssetType(Structure):
    _fields_ = [("bits", c_uint32)]


class AssetRef(Structure):
    _fields_ = [("id", AssetId), ("ticket", c_uint64)]


class AssetLoad(Structure):
    _fields_ = [("path", c_char_p), ("bytes", c_void_p), ("size", c_size_t), ("user", c_void_p),
                ("data", c_void_p)]


class ItemDesc(Structure):
    """The start of both PoolDesc and HandleTableDesc."""
    _fields_ = [("name", c_char_p), ("item_size", c_size_t)]


class AssetCacheDesc(Structure):
    _fields_ = [("root", c_char_p), ("workers", c_int)]


LoadFn = CFUNCTYPE(c_bool, POINTER(AssetLoad))


class AssetTypeDesc(Structure):
    _fields_ = [("name", c_char_p), ("load", LoadFn)]


def declare(result: Any, name: str, *arguments: Any) -> None:
    function = getattr(library, name)
    function.restype, function.argtypes = result, arguments


for header in ["arena", "pool", "handle", "assetcache"]:
    declare(c_size_t, f"{header}_sizeof", c_char_p)
declare(c_void_p, "arena_alloc", c_void_p, c_size_t, c_size_t)
declare(None, "arena_destroy", c_void_p)
declare(c_bool, "pool_init", c_void_p, c_void_p)
declare(c_void_p, "pool_alloc", c_void_p)
declare(c_bool, "pool_free", c_void_p, c_void_p)
declare(None, "pool_destroy", c_void_p)
declare(c_bool, "handle_table_init", c_void_p, c_void_p)
declare(HandleId, "handle_table_add", c_void_p, c_void_p)
declare(POINTER(c_int), "handle_table_get", c_void_p, HandleId)
declare(c_bool, "handle_table_remove", c_void_p, HandleId)
declare(None, "handle_table_destroy", c_void_p)
declare(c_void_p, "assetcache_create", c_void_p)
declare(AssetType, "assetcache_register", c_void_p, c_void_p)
declare(AssetRef, "assetcache_acquire", c_void_p, AssetType, c_char_p)
declare(c_int, "assetcache_wait", c_void_p, AssetId)
declare(c_char_p, "assetcache_get", c_void_p, AssetId)
declare(c_bool, "assetcache_release", c_void_p, AssetRef)
declare(None, "assetcache_destroy", c_void_p)


def size_of(header: str, struct: str) -> int:
    size: int = getattr(library, f"{header}_sizeof")(struct.encode())
    if size == 0:
        sys.exit(f"{header}.h has no struct called {struct}")
    return size


def zeroed(header: str, struct: str) -> Any:
    return (c_uint64 * -(-size_of(header, struct) // 8))()


def padded(desc: Desc, header: str, struct: str) -> Any:
    whole = zeroed(header, struct)
    ctypes.memmove(whole, byref(desc), ctypes.sizeof(desc))
    return whole


def use_a_pool() -> None:
    pool = zeroed("pool", "Pool")
    if not library.pool_init(pool, padded(ItemDesc(b"sparks", 24), "pool", "PoolDesc")):
        sys.exit(1)
    spark = library.pool_alloc(pool)
    print("pool: one free is", library.pool_free(pool, spark), "and a second is",
          library.pool_free(pool, spark))
    library.pool_destroy(pool)


def use_a_table() -> None:
    table = zeroed("handle", "HandleTable")
    desc = padded(ItemDesc(b"orcs", ctypes.sizeof(c_int)), "handle", "HandleTableDesc")
    if not library.handle_table_init(table, desc):
        sys.exit(1)
    orc = library.handle_table_add(table, byref(c_int(30)))
    health = library.handle_table_get(table, orc)[0]
    library.handle_table_remove(table, orc)
    print("table: the orc had", health, "health, and now its id is",
          "live" if library.handle_table_get(table, orc) else "stale")
    library.handle_table_destroy(table)


def use_a_cache_and_an_arena(folder: str) -> None:
    arena = zeroed("arena", "Arena")  # a zeroed arena is ready for use

    def load_first_line(load: Any) -> bool:
        """It runs on the cache's one worker, so only that thread uses the arena."""
        line = ctypes.string_at(load[0].bytes, load[0].size).split(b"\n")[0] + b"\0"
        load[0].data = library.arena_alloc(arena, len(line), 1)
        return bool(load[0].data and ctypes.memmove(load[0].data, line, len(line)))

    desc = AssetCacheDesc(os.fsencode(folder), 1)
    cache = library.assetcache_create(padded(desc, "assetcache", "AssetCacheDesc"))
    if not cache:
        sys.exit(1)
    texts = AssetTypeDesc(b"text", LoadFn(load_first_line))  # keeps the callback alive
    text = library.assetcache_register(cache, padded(texts, "assetcache", "AssetTypeDesc"))
    ref = library.assetcache_acquire(cache, text, b"textures/crate.ppm")
    library.assetcache_wait(cache, ref.id)
    print("cache: the texture starts with", library.assetcache_get(cache, ref.id))
    library.assetcache_release(cache, ref)
    library.assetcache_destroy(cache)
    library.arena_destroy(arena)


use_a_pool()
use_a_table()
use_a_cache_and_an_arena(sys.argv[2])
