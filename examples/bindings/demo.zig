//! All four headers from Zig 0.15, which reads their declarations itself. From the examples folder:
//!
//!     make build/liblifetimes.so
//!     zig run bindings/demo.zig -I.. -lc build/liblifetimes.so -rpath build
const std = @import("std");
const c = @cImport({
    // Zig then calls the library's code, and has no inline C to translate.
    @cDefine("ARENA_NO_INLINE", {});
    @cDefine("POOL_NO_INLINE", {});
    @cDefine("HANDLE_NO_INLINE", {});
    @cDefine("ASSETCACHE_NO_INLINE", {});
    @cInclude("arena.h");
    @cInclude("assetcache.h");
    @cInclude("handle.h");
    @cInclude("pool.h");
});

/// It runs on the cache's one worker, so only that thread uses the arena.
fn loadFirstWord(load: [*c]c.AssetLoad) callconv(.c) bool {
    const arena: *c.Arena = @ptrCast(@alignCast(load.*.user));
    load.*.data = c.arena_strndup(arena, @ptrCast(load.*.bytes), 2);
    return load.*.data != null;
}

pub fn main() !void {
    // The structs that Zig sees are the ones that the library was built with.
    if (c.arena_sizeof("Arena") != @sizeOf(c.Arena) or
        c.pool_sizeof("PoolHeap") != @sizeOf(c.PoolHeap) or
        c.handle_sizeof("HandleTable") != @sizeOf(c.HandleTable) or
        c.assetcache_sizeof("AssetCacheDesc") != @sizeOf(c.AssetCacheDesc)) return error.OtherVersion;

    var heap = std.mem.zeroes(c.PoolHeap);
    defer c.pool_heap_destroy(&heap);
    const block = c.pool_heap_alloc(&heap, 24, 0) orelse return error.OutOfMemory;
    const first = c.pool_heap_free(&heap, block);
    const second = c.pool_heap_free(&heap, block);
    std.debug.print("heap: one free is {} and a second is {}\n", .{ first, second });

    var orcs: c.HandleTable = undefined;
    if (!c.handle_table_init(&orcs, &.{ .item_size = @sizeOf(i32) })) return error.OutOfMemory;
    defer c.handle_table_destroy(&orcs);
    const orc = c.handle_table_add(&orcs, &@as(i32, 30));
    const health: *i32 = @ptrCast(@alignCast(c.handle_table_get(&orcs, orc).?));
    std.debug.print("table: the orc has {} health\n", .{health.*});
    _ = c.handle_table_remove(&orcs, orc);
    std.debug.print("table: its id is valid: {}\n", .{c.handle_table_valid(&orcs, orc)});

    var arena = std.mem.zeroes(c.Arena);
    defer c.arena_destroy(&arena);
    const cache = c.assetcache_create(&.{ .root = "scene/assets", .workers = 1 }) orelse
        return error.NoAssets;
    defer c.assetcache_destroy(cache);
    const text = c.assetcache_register(cache, &.{ .load = loadFirstWord, .user = &arena });
    const ref = c.assetcache_acquire(cache, text, "textures/crate.ppm");
    defer _ = c.assetcache_release(cache, ref);
    if (c.assetcache_wait(cache, ref.id) != c.ASSET_READY) return error.NotLoaded;
    const word: [*:0]const u8 = @ptrCast(c.assetcache_get(cache, ref.id).?);
    std.debug.print("cache: the texture starts with {s}\n", .{word});
}
