// The heap on two traces: random mixed sizes, and every call that Lua makes while it runs a script.
#include "pool.h"
#include "pool_peers.hpp"

#include <cmath>
#include <memory>
#include <unordered_map>

#ifdef HAVE_LUA
#include <lua.hpp>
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

#ifdef HAVE_LUA
// Game-like scripting: entities with names, closures and growing logs come and go, and are saved.
const char script[] = R"(
    local count = ...
    local world = {}
    local function spawn(id)
        local entity = {name = "unit " .. id, position = {x = id, y = 0, z = 0}, log = {}}
        entity.describe = function() return ("%s at %d"):format(entity.name, entity.position.x) end
        return entity
    end
    math.randomseed(1)
    for id = 1, count do world[id] = spawn(id) end
    for step = 1, count * 12 do
        local id = math.random(count)
        local entity = world[id]
        entity.position = {x = entity.position.x + 1, y = step, z = 0}
        entity.log[#entity.log + 1] = entity.describe()
        if step % 5 == 0 then world[id] = spawn(step) end
        if step % 20 == 0 then entity.saved = table.concat(entity.log, "\n"):upper() end
    end
)";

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

Trace lua_trace(size_t entities)
{
    Recorder recorder;
    lua_State *lua = lua_newstate(record, &recorder);
    luaL_openlibs(lua);
    luaL_loadstring(lua, script);
    lua_pushinteger(lua, lua_Integer(entities));
    if (lua_pcall(lua, 1, 0, 0) != LUA_OK) bench::fail(lua_tostring(lua, -1));
    lua_close(lua);
    return recorder.trace;
}
#endif

template <bool debug>
struct Ours {
    PoolHeap heap;
    size_t held = 0, most_held = 0; // all that it takes from malloc

    Ours()
    {
        PoolHeapDesc desc = {};
        desc.debug = debug;
        desc.alloc = count;
        desc.alloc_user = this;
        if (!pool_heap_init(&heap, &desc)) bench::fail("pool_heap_init");
    }
    ~Ours() { pool_heap_destroy(&heap); }
    void *alloc(size_t size) { return pool_heap_alloc(&heap, size, 0); }
    void *resize(void *ptr, size_t size) { return pool_heap_realloc(&heap, ptr, size, 0); }
    void release(void *ptr) { pool_heap_free(&heap, ptr); }

    static void *count(void *user, void *ptr, size_t old_size, size_t new_size, size_t)
    {
        Ours &ours = *static_cast<Ours *>(user);
        ours.held += new_size - old_size;
        ours.most_held = std::max(ours.most_held, ours.held);
        if (new_size) return std::realloc(ptr, new_size);
        std::free(ptr);
        return nullptr;
    }
};

// Each block's first byte is written when it is made, and read before it is freed.
template <class Allocator>
inline __attribute__((always_inline)) uint64_t perform(Allocator &allocator, Call call,
                                                       uint8_t **blocks)
{
    uint8_t *&block = blocks[call.block];
    if (call.kind == FREE) {
        uint8_t first = *block;
        allocator.release(block);
        return first;
    }
    if (call.kind == RESIZE) {
        block = static_cast<uint8_t *>(allocator.resize(block, call.size));
        return *block;
    }
    block = static_cast<uint8_t *>(allocator.alloc(call.size));
    return *block = uint8_t(call.size);
}

template <class Allocator>
struct Player {
    const Trace &trace;
    Allocator allocator;
    std::vector<uint8_t *> blocks;
    explicit Player(const Trace &calls) : trace(calls), blocks(calls.sizes.size()) {}

    uint64_t play()
    {
        uint64_t sum = 0;
        uint8_t **table = blocks.data();
        for (Call call : trace.calls) sum += perform(allocator, call, table);
        return sum;
    }

    // In nanoseconds, with the time that it takes to read the clock.
    double slow_call(double fraction)
    {
        std::vector<double> times(trace.calls.size());
        play();
        for (size_t i = 0; i < times.size(); i++) {
            double start = bench::seconds();
            bench::keep(perform(allocator, trace.calls[i], blocks.data()));
            times[i] = (bench::seconds() - start) * 1e9;
        }
        return bench::quantile(times, fraction);
    }
};

template <class Allocator>
bench::Contender contender(const char *name, double target, const Trace &trace)
{
    auto player = std::make_shared<Player<Allocator>>(trace);
    return {name, [player] { return player->play(); }, target};
}

template <bool debug>
void report_footprint(const std::string &work, const char *name, const Trace &trace)
{
    Player<Ours<debug>> player(trace);
    player.play();
    double held = double(player.allocator.most_held), live = double(trace.peak);
    bench::figure(work, name + std::string(", footprint"), held / live, "x the live bytes");
    bench::figure(work, name + std::string(", overhead"),
                  (held - live) / double(trace.sizes.size()), "bytes per block");
}

template <class Allocator>
void report_tail(const std::string &work, const char *name, const Trace &trace)
{
    bench::figure(work, name + std::string(", 99.9th percentile"),
                  Player<Allocator>(trace).slow_call(0.999), "ns");
}

void compare_heaps(const std::string &work, const Trace &trace)
{
    std::vector<bench::Contender> all = {contender<Ours<false>>("pool.h", 0, trace),
                                         contender<Glibc>("glibc", 1.5, trace)};
    if (Mimalloc::installed()) all.push_back(contender<Mimalloc>("mimalloc", 1, trace));
    bench::compare(work, trace.calls.size(), all);
    report_footprint<false>(work, "pool.h", trace);
    report_tail<Ours<false>>(work, "pool.h", trace);
    report_tail<Glibc>(work, "glibc", trace);
    if (Mimalloc::installed()) report_tail<Mimalloc>(work, "mimalloc", trace);
}

void compare_debugging(const std::string &work, const Trace &trace)
{
    bench::compare(work, trace.calls.size(),
                   {contender<Ours<false>>("debug off", 0, trace),
                    contender<Ours<true>>("debug on", 0, trace)});
    report_footprint<false>(work, "debug off", trace);
    report_footprint<true>(work, "debug on", trace);
}

} // namespace

int main()
{
    const char *mixed = "Heap, mixed sizes with realloc", *lua = "Heap, a trace of Lua";
    const char *debug = "Heap debug layer";
    if (bench::wanted(mixed))
        compare_heaps(mixed, mixed_trace(bench::scaled(50000), bench::scaled(400000)));
#ifdef HAVE_LUA
    if (bench::wanted(lua)) compare_heaps(lua, lua_trace(bench::scaled(10000)));
#else
    if (bench::wanted(lua)) bench::skip(lua, "pkg-config and liblua5.4-dev");
#endif
    if (bench::wanted(debug))
        compare_debugging(debug, mixed_trace(bench::scaled(20000), bench::scaled(50000)));
}
