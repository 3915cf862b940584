// The calls that heaps are measured on: random ones, and all that Lua and SQLite make.
#pragma once

#include "bench.hpp"

#include <cmath>
#include <unordered_map>
#include <utility>

#ifdef HAVE_LUA
#include <lua.hpp>
#endif
#ifdef HAVE_SQLITE
#include <sqlite3.h>
#endif

namespace {

enum Kind : uint32_t { ALLOC, RESIZE, FREE };

struct Call {
    uint32_t block : 30, kind : 2, size;
};

// A list of calls on numbered blocks, which ends with all of them freed.
struct Trace {
    std::vector<Call> calls;
    std::vector<uint32_t> sizes; // by block; 0: not live
    size_t live = 0, peak = 0;   // bytes

    void set(uint32_t block, size_t size)
    {
        if (block >= sizes.size()) sizes.resize(block + 1);
        calls.push_back({block, !size ? FREE : sizes[block] ? RESIZE : ALLOC, uint32_t(size)});
        live += size - sizes[block];
        peak = std::max(peak, live);
        sizes[block] = uint32_t(size);
    }
};

// 80% of 8 to 256 bytes, 18% up to 2 KiB and 2% up to 32 KiB, each even on a logarithmic scale.
size_t mixed_size(bench::Random &random)
{
    size_t share = random.below(100);
    double along = double(random.below(1000)) / 1000;
    return size_t(std::exp2(share < 80   ? 3 + 5 * along
                            : share < 98 ? 8 + 3 * along
                                         : 11 + 4 * along));
}

// Fills up, and then replaces random blocks; one time in five it resizes one instead.
Trace mixed_trace(size_t blocks, size_t steps)
{
    Trace trace;
    bench::Random random;
    for (uint32_t block = 0; block < blocks; block++) trace.set(block, mixed_size(random));
    for (size_t step = 0; step < steps; step++) {
        uint32_t block = uint32_t(random.below(blocks));
        if (random.below(5)) trace.set(block, 0);
        trace.set(block, mixed_size(random));
    }
    for (uint32_t block = 0; block < blocks; block++) trace.set(block, 0);
    return trace;
}

// Fills up, and then replaces random blocks, with sizes that are even from least to most.
Trace churn_trace(size_t least, size_t most, size_t blocks, size_t steps, uint64_t seed = 1)
{
    Trace trace;
    bench::Random random{seed};
    auto size = [&] { return least + random.below(most - least + 1); };
    for (uint32_t block = 0; block < blocks; block++) trace.set(block, size());
    for (size_t step = 0; step < steps; step++) {
        uint32_t block = uint32_t(random.below(blocks));
        trace.set(block, 0);
        trace.set(block, size());
    }
    for (uint32_t block = 0; block < blocks; block++) trace.set(block, 0);
    return trace;
}

// Serves a library from malloc, and notes each call.
struct Recorder {
    Trace trace;
    std::unordered_map<void *, uint32_t> blocks;
    std::vector<uint32_t> unused;
};

void *record(void *user, void *ptr, size_t, size_t size)
{
    Recorder &recorder = *static_cast<Recorder *>(user);
    if (!ptr && !size) return nullptr;
    uint32_t block = uint32_t(recorder.trace.sizes.size());
    if (ptr) {
        block = recorder.blocks.extract(ptr).mapped();
    } else if (!recorder.unused.empty()) {
        block = recorder.unused.back();
        recorder.unused.pop_back();
    }
    recorder.trace.set(block, size);
    if (!size) {
        recorder.unused.push_back(block);
        std::free(ptr);
        return nullptr;
    }
    ptr = std::realloc(ptr, size);
    recorder.blocks[ptr] = block;
    return ptr;
}

#ifdef HAVE_LUA
Trace lua_trace(size_t entities)
{
    Recorder recorder;
    lua_State *lua = lua_newstate(record, &recorder);
    luaL_openlibs(lua);
    if (luaL_loadfile(lua, "pool_programs/entities.lua") != LUA_OK)
        bench::fail(lua_tostring(lua, -1));
    lua_pushinteger(lua, lua_Integer(entities));
    if (lua_pcall(lua, 1, 0, 0) != LUA_OK) bench::fail(lua_tostring(lua, -1));
    lua_close(lua);
    return recorder.trace;
}
#endif

#ifdef HAVE_SQLITE
// A table is filled, indexed, changed and queried, with each statement prepared anew.
Trace sqlite_trace(size_t rows)
{
    static Recorder recorder;
    static const sqlite3_mem_methods methods = {
        [](int size) { return record(&recorder, nullptr, 0, size_t(size)); },
        [](void *ptr) { record(&recorder, ptr, 0, 0); },
        [](void *ptr, int size) { return record(&recorder, ptr, 0, size_t(size)); },
        [](void *ptr) { return int(recorder.trace.sizes[recorder.blocks.at(ptr)]); },
        [](int size) { return (size + 7) & ~7; },
        [](void *) { return SQLITE_OK; },
        [](void *) {},
        nullptr};
    sqlite3 *database = nullptr;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
    sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 0, 0);
    sqlite3_open(":memory:", &database);
    auto execute = [&](const std::string &sql) {
        if (sqlite3_exec(database, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
            bench::fail(sqlite3_errmsg(database));
    };
    execute("CREATE TABLE score(id INTEGER PRIMARY KEY, player TEXT, points, replay BLOB);"
            "CREATE INDEX by_player ON score(player, points)");
    for (size_t i = 0; i < rows; i++) {
        std::string player = "'player " + std::to_string(i % 997) + "'";
        execute("INSERT INTO score VALUES(NULL, " + player + ", " +
                std::to_string(i * 7919 % 1000) + ", zeroblob(" + std::to_string(i % 3000) + "))");
        if (i % 4 == 0) execute("SELECT max(points) FROM score WHERE player = " + player);
    }
    execute("DELETE FROM score WHERE id % 3 = 0; VACUUM;"
            "SELECT player, group_concat(points) FROM score GROUP BY player ORDER BY 2");
    sqlite3_close(database);
    sqlite3_shutdown();
    return std::exchange(recorder, {}).trace;
}
#endif

// Calls use(title, trace, target against mimalloc, target against glibc) for each that is wanted.
template <class Use>
void each_trace(const std::string &lead, Use use)
{
    using bench::scaled;
    std::string work;
    if (bench::wanted(work = lead + "churn of 8 to 512 bytes"))
        use(work, churn_trace(8, 512, scaled(20000), scaled(500000)), 1.2, 2);
    if (bench::wanted(work = lead + "churn of 16 bytes to 16 KiB"))
        use(work, churn_trace(16, 16384, scaled(20000), scaled(150000)), 1.2, 2);
    if (bench::wanted(work = lead + "mixed sizes with realloc"))
        use(work, mixed_trace(scaled(50000), scaled(400000)), 1, 0);
    if (bench::wanted(work = lead + "a trace of Lua")) {
#ifdef HAVE_LUA
        use(work, lua_trace(scaled(10000)), 1, 0);
#else
        bench::skip(work.c_str(), "pkg-config and liblua5.4-dev");
#endif
    }
    if (bench::wanted(work = lead + "a trace of SQLite")) {
#ifdef HAVE_SQLITE
        use(work, sqlite_trace(scaled(15000)), 1, 0);
#else
        bench::skip(work.c_str(), "pkg-config and libsqlite3-dev");
#endif
    }
}

} // namespace
