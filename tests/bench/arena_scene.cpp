// A million 96-byte scene nodes in an arena, against its peers and a bare pointer: building a
// level, leaving it, the memory that lies unused after a while, and how steady the frames are.
#include "arena.h"
#include "bench.hpp"

#include <memory_resource>

#if defined(__GLIBC__)
#include <malloc.h>
#endif

namespace {

struct Node {
    float transform[16];
    Node *parent, *child, *next;
    uint64_t id;
};

struct InArena {
    static constexpr const char *name = "arena.h";
    Arena arena;

    explicit InArena(size_t nodes)
    {
        ArenaDesc desc = {};
        desc.reserve = nodes * sizeof(Node);
        if (!arena_init(&arena, &desc)) bench::fail("arena_init");
    }
    InArena(const InArena &) = delete;
    ~InArena() { arena_destroy(&arena); }
    Node *make() { return static_cast<Node *>(arena_alloc(&arena, sizeof(Node), alignof(Node))); }
    void free_all(Node *) { arena_reset(&arena); }
};

// It checks nothing, not even for room.
struct InBuffer {
    static constexpr const char *name = "bare bump pointer";
    std::vector<Node> memory;
    Node *cursor = memory.data();

    Node *make() { return cursor++; }
    void free_all(Node *) { cursor = memory.data(); }
};

// Given a buffer for the whole level, so that release never has to free anything.
struct InPmr {
    static constexpr const char *name = "pmr::monotonic_buffer_resource";
    std::vector<Node> memory;
    std::pmr::monotonic_buffer_resource resource{memory.data(), memory.size() * sizeof(Node)};

    Node *make() { return static_cast<Node *>(resource.allocate(sizeof(Node), alignof(Node))); }
    void free_all(Node *) { resource.release(); }
};

struct InMalloc {
    static constexpr const char *name = "one malloc per node";

    Node *make() { return static_cast<Node *>(std::malloc(sizeof(Node))); }
    void free_all(Node *node)
    {
        for (Node *next; node; node = next) {
            next = node->next;
            std::free(node);
        }
    }
};

// A list of nodes, as each allocator holds it.
template <class Allocator>
struct Level {
    Allocator &allocator;
    Node *first = nullptr;

    uint64_t build(size_t count)
    {
        Node *list = first;
        for (size_t i = 0; i < count; i++) {
            Node *node = allocator.make();
            if (!node) bench::fail("out of memory");
            node->next = list;
            node->id = i;
            list = node;
        }
        first = list;
        return first->id;
    }
    uint64_t leave()
    {
        uint64_t id = first ? first->id : 0;
        allocator.free_all(first);
        first = nullptr;
        return id;
    }
};

void build_and_leave(size_t nodes, size_t repeats)
{
    const std::string size = ", " + std::to_string(nodes) + " nodes";
    InArena arena(nodes);
    InMalloc system;
    Level<InArena> ours{arena};
    Level<InMalloc> theirs{system};
    InBuffer buffer{std::vector<Node>(nodes)};
    InPmr resource{std::vector<Node>(nodes)};
    Level<InBuffer> bare{buffer};
    Level<InPmr> pmr{resource};
    auto builds = [=](auto &level, double target) {
        auto run = [=, &level] {
            uint64_t sum = level.build(nodes);
            for (size_t i = 1; i < repeats; i++) sum += level.leave() + level.build(nodes);
            return sum;
        };
        return bench::Contender{level.allocator.name, run, target, [&level] { level.leave(); }};
    };
    auto leaves = [=](auto &level, double target) {
        return bench::Contender{level.allocator.name, [&level] { return level.leave(); }, target,
                                [=, &level] { level.leave(), level.build(nodes); }};
    };
    bench::compare((repeats > 1 ? "Scene, allocation and freeing" : "Scene, allocation") + size,
                   nodes * repeats,
                   {builds(ours, 0), builds(bare, 1 / 1.15), builds(pmr, 0), builds(theirs, 0)});
    if (repeats == 1)
        bench::compare("Scene, level reset" + size, 1,
                       {leaves(ours, 0), leaves(bare, 0), leaves(pmr, 0), leaves(theirs, 6000)});
    theirs.leave();
}

// Each level is smaller or larger than the last, and while it loads the game makes a few lasting
// allocations (a log line, a save slot), which malloc puts between the nodes. The figure is the
// share of the memory held that is not live, in the last level.
void fragmentation(size_t nodes)
{
    const std::string title = "Scene, fragmentation";
    if (!bench::wanted(title)) return;
    InArena arena(nodes);
    InMalloc system;
    Level<InArena> ours{arena};
    Level<InMalloc> theirs{system};
    std::vector<void *> lasting;
    bench::Random random;
    size_t live = 0, lasting_bytes = 0;
    for (size_t percent : {80, 100, 60, 90, 70}) {
        ours.leave(), theirs.leave();
        for (live = 0; live < std::max<size_t>(1, nodes * percent / 100 / 1000) * 1000;
             live += 1000) {
            size_t size = 16 + random.below(500);
            ours.build(1000), theirs.build(1000);
            lasting.push_back(std::malloc(size));
            lasting_bytes += size;
        }
    }
    auto unused = [&](size_t held) {
        return 100 - 100.0 * double(live * sizeof(Node)) / double(held);
    };
    bench::figure(title, "arena.h, before arena_trim", unused(arena_stats(&arena.arena).capacity),
                  "%");
    arena_trim(&arena.arena, 0);
    bench::figure(title, "arena.h", unused(arena_stats(&arena.arena).capacity), "%");
#if defined(__GLIBC__) && __GLIBC_PREREQ(2, 33)
    bench::figure(title, "one malloc per node", unused(mallinfo2().arena - lasting_bytes), "%");
#else
    bench::skip("malloc's fragmentation", "glibc 2.33");
#endif
    theirs.leave();
    for (void *block : lasting) std::free(block);
}

// Each frame builds and frees 1% to 2% of a level's nodes, and every 50th streams in 10%. Jitter is
// the 99th percentile of the frame time less its median.
void jitter(size_t nodes)
{
    const std::string title = "Scene, frame jitter";
    if (!bench::wanted(title)) return;
    InArena arena(nodes);
    InMalloc system;
    Level<InArena> ours{arena};
    Level<InMalloc> theirs{system};
    std::vector<double> times[2];
    bench::Random random;
    auto frame = [](auto &level, size_t count) {
        double start = bench::seconds();
        bench::keep(level.build(count) + level.leave());
        return (bench::seconds() - start) * 1e3;
    };
    for (size_t number = 0; number < 1000; number++) {
        size_t count = number % 50 ? nodes / 100 + random.below(nodes / 100) : nodes / 10;
        times[0].push_back(frame(ours, count));
        times[1].push_back(frame(theirs, count));
    }
    for (int who = 0; who < 2; who++)
        bench::figure(title, who ? system.name : arena.name,
                      bench::quantile(times[who], 0.99) - bench::quantile(times[who], 0.5), "ms");
}

} // namespace

int main()
{
    size_t nodes = std::max<size_t>(1000, bench::scaled(1000000));
    fragmentation(nodes); // first, while malloc holds nothing else
    build_and_leave(nodes, 1);
    build_and_leave(nodes / 100, 100); // small enough for the cache
    jitter(nodes);
}
