// Frames of small allocations of mixed sizes, each ending in a reset: the arena beside its peers,
// and then beside itself with the debug layer and the recorder.
//
// Every contender is reached through a reference, as an engine's allocator is, and keeps its memory
// from one frame to the next. The work is run twice: storing only each block's address, which times
// the call, and also writing to each block, which adds the cache misses that a real caller has.
#include "arena.h"
#include "bench.hpp"

#include <memory>
#include <memory_resource>

#if __has_include(<foonathan/memory/memory_stack.hpp>)
#include <foonathan/memory/memory_stack.hpp>
#define HAVE_FOONATHAN
#endif

extern "C" {
void *bumpalo_new();
void bumpalo_delete(void *bump);
void bumpalo_fill(void *bump, const size_t *sizes, unsigned char **blocks, size_t count,
                  bool writes);
void bumpalo_reset(void *bump);
}

namespace {

constexpr size_t alignment = 8, largest = 128;

struct Work {
    std::vector<size_t> sizes;
    std::vector<unsigned char *> blocks;
    size_t frames;
    bool writes;

    Work(size_t per_frame, size_t total, bool writing)
        : sizes(per_frame), blocks(per_frame), frames(std::max<size_t>(1, total / per_frame)),
          writes(writing)
    {
        bench::Random random;
        for (size_t &size : sizes) size = 1 + random.below(largest);
    }
    size_t calls() const { return frames * sizes.size(); }
    size_t room() const { return sizes.size() * (largest + alignment) + 4096; }
};

struct Ours {
    Arena arena;

    explicit Ours(const ArenaDesc &desc = {})
    {
        if (!arena_init(&arena, &desc)) bench::fail("arena_init");
    }
    Ours(const Ours &) = delete;
    ~Ours() { arena_destroy(&arena); }
    void *alloc(size_t size) { return arena_alloc(&arena, size, alignment); }
    void reset(Work &) { arena_reset(&arena); }
};

// As under ARENA_DEBUG, which gives the debug layer and the recorder a file name to look up.
struct WithSite : Ours {
    using Ours::Ours;
    void *alloc(size_t size)
    {
        return arena_alloc_at(&arena, size, alignment, "/home/someone/game/source/enemy.c", 78);
    }
};

// It checks nothing, not even for room.
struct Bare {
    std::vector<char> memory;
    char *cursor = memory.data();

    void *alloc(size_t size)
    {
        char *block = (char *)((uintptr_t(cursor) + alignment - 1) & ~(alignment - 1));
        cursor = block + size;
        return block;
    }
    void reset(Work &) { cursor = memory.data(); }
};

// Bumping down, as bumpalo does, takes one instruction less. An arena that does so cannot grow its
// last block in place.
struct BareDown {
    std::vector<char> memory;
    char *cursor = memory.data() + memory.size();

    void *alloc(size_t size)
    {
        return cursor = (char *)((uintptr_t(cursor) - size) & ~(alignment - 1));
    }
    void reset(Work &) { cursor = memory.data() + memory.size(); }
};

// Given a buffer for the whole frame, so that release never has to free anything.
struct Pmr {
    std::vector<char> memory;
    std::pmr::monotonic_buffer_resource resource{memory.data(), memory.size()};

    void *alloc(size_t size) { return resource.allocate(size, alignment); }
    void reset(Work &) { resource.release(); }
};

struct Malloc {
    void *alloc(size_t size) { return std::malloc(size); }
    void reset(Work &work)
    {
        for (unsigned char *block : work.blocks) std::free(block);
    }
};

#ifdef HAVE_FOONATHAN
struct Foonathan {
    foonathan::memory::memory_stack<> stack;
    foonathan::memory::memory_stack<>::marker start = stack.top();

    void *alloc(size_t size) { return stack.allocate(size, alignment); }
    void reset(Work &) { stack.unwind(start); }
};
#endif

template <bool writes, class Allocator>
__attribute__((noinline, aligned(64))) void fill(Allocator &allocator, const size_t *sizes,
                                                 unsigned char **blocks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        auto *block = static_cast<unsigned char *>(allocator.alloc(sizes[i]));
        if (writes) *block = static_cast<unsigned char>(i);
        blocks[i] = block;
    }
}

#ifdef HAVE_BUMPALO
struct Bumpalo {
    std::unique_ptr<void, void (*)(void *)> bump{bumpalo_new(), bumpalo_delete};

    void reset(Work &) { bumpalo_reset(bump.get()); }
};

template <bool writes>
void fill(Bumpalo &allocator, const size_t *sizes, unsigned char **blocks, size_t count)
{
    bumpalo_fill(allocator.bump.get(), sizes, blocks, count, writes);
}
#endif

template <class Allocator>
bench::Contender contender(const char *name, Allocator &allocator, Work &work, double target = 0)
{
    auto run = [&allocator, &work] {
        uint64_t sum = 0;
        for (size_t frame = 0; frame < work.frames; frame++) {
            size_t count = work.sizes.size();
            if (work.writes) fill<true>(allocator, work.sizes.data(), work.blocks.data(), count);
            else fill<false>(allocator, work.sizes.data(), work.blocks.data(), count);
            for (size_t i = 1; i < count; i += 101)
                sum += work.writes ? *work.blocks[i] : work.blocks[i] != work.blocks[i - 1];
            allocator.reset(work);
        }
        return sum;
    };
    return {name, run, target};
}

void beside_peers(const std::string &title, bool writes)
{
    Work work(bench::scaled(10000), bench::scaled(2000000), writes);
    ArenaDesc reserved = {};
    reserved.reserve = work.room();
    Ours chained, contiguous(reserved);
    Bare bare{std::vector<char>(work.room())};
    BareDown down{std::vector<char>(work.room())};
    Pmr pmr{std::vector<char>(work.room())};
    Malloc system;
    std::vector<bench::Contender> all = {contender("arena.h", chained, work),
                                         contender("arena.h, virtual", contiguous, work),
                                         contender("bare bump pointer", bare, work, 1 / 1.15),
                                         contender("bare bump pointer, downwards", down, work),
                                         contender("pmr::monotonic_buffer_resource", pmr, work),
                                         contender("glibc malloc", system, work)};
#ifdef HAVE_BUMPALO
    Bumpalo bumpalo;
    all.push_back(contender("bumpalo", bumpalo, work));
#else
    bench::skip("bumpalo", "rustc and librust-bumpalo-dev");
#endif
#ifdef HAVE_FOONATHAN
    Foonathan foonathan{foonathan::memory::memory_stack<>(work.room())};
    all.push_back(contender("foonathan memory_stack", foonathan, work, writes ? 0 : 1.3));
#else
    bench::skip("foonathan", "libfoonathan-memory-dev");
#endif
    bench::compare(title, work.calls(), all);
}

double bytes_added(Ours &ours, Work &work)
{
    size_t asked = 0;
    for (size_t size : work.sizes) asked += size;
    fill<false>(ours, work.sizes.data(), work.blocks.data(), work.sizes.size());
    size_t used = arena_stats(&ours.arena).used;
    ours.reset(work);
    return double(used - asked) / double(work.sizes.size());
}

void cost_of_watching()
{
    const std::string title = "Arena, cost of debugging";
    if (!bench::wanted(title)) return;
    Work work(bench::scaled(1000), bench::scaled(200000), true);
    ArenaRecorder recorder;
    ArenaDesc debugging = {}, tracing = {};
    debugging.debug = true;
    tracing.trace = arena_recorder_trace;
    tracing.trace_user = &recorder;
    if (!arena_recorder_init(&recorder, nullptr)) bench::fail("arena_recorder_init");
    {
        Ours plain, debug(debugging), traced(tracing);
        WithSite debug_at(debugging), traced_at(tracing);
        bench::compare(title, work.calls(),
                       {contender("arena.h", plain, work),
                        contender("arena.h, desc.debug", debug, work),
                        contender("arena.h, desc.debug and sites", debug_at, work),
                        contender("arena.h, recorder", traced, work),
                        contender("arena.h, recorder and sites", traced_at, work)});
        bench::figure(title, "padding per allocation", bytes_added(plain, work), "bytes");
        bench::figure(title, "the same with desc.debug", bytes_added(debug, work), "bytes");
    }
    arena_recorder_destroy(&recorder);
}

} // namespace

int main()
{
    beside_peers("Arena, mixed small sizes with resets", false);
    beside_peers("Arena, the same and a write to each block", true);
    cost_of_watching();
}
