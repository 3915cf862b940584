// The heap's speed: traces of calls on one thread, and two threads on a shared heap.
#include "pool_peers.hpp"
#include "pool_traces.hpp"

#include <atomic>
#include <cstring>
#include <future>
#include <memory>
#include <thread>

namespace {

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

template <class Allocator>
void report_tail(const std::string &work, const char *name, const Trace &trace)
{
    bench::figure(work, name + std::string(", 99.9th percentile"),
                  Player<Allocator>(trace).slow_call(0.999), "ns");
}

// The limit: a list for each size class, which checks nothing and never gives memory back. It is
// told the size at a free, by a word before the block.
struct BareLists {
    void *lists[2049] = {};
    std::vector<std::unique_ptr<char[]>> chunks;
    size_t left = 0;

    static size_t &steps_of(void *ptr) { return static_cast<size_t *>(ptr)[-1]; }
    void *alloc(size_t size)
    {
        size_t steps = (size + 23) / 16;
        if (steps > 16)
            steps = (steps + (steps >> 3)) & ~(SIZE_MAX >> (__builtin_clzll(steps) + 4));
        void *ptr = steps < 2049 ? lists[steps] : nullptr;
        if (!ptr) return carve(steps);
        lists[steps] = *static_cast<void **>(ptr);
        return ptr;
    }
    __attribute__((noinline)) void *carve(size_t steps)
    {
        if (steps < 2049 && left < steps * 16) chunks.emplace_back(new char[left = 1 << 20]);
        char *start =
            steps < 2049 ? chunks.back().get() + (left -= steps * 16) : new char[steps * 16];
        steps_of(start + 8) = steps;
        return start + 8;
    }
    void *resize(void *ptr, size_t size)
    {
        size_t room = steps_of(ptr) * 16 - 8;
        if (size <= room && 2 * size + 16 > room) return ptr;
        void *moved = std::memcpy(alloc(size), ptr, std::min(size, room));
        release(ptr);
        return moved;
    }
    void release(void *ptr)
    {
        size_t steps = steps_of(ptr);
        if (steps < 2049) lists[steps] = new (ptr) void *(lists[steps]);
        else delete[](static_cast<char *>(ptr) - 8);
    }
};

void compare_heaps(const std::string &work, const Trace &trace, double of_mimalloc, double of_glibc)
{
    std::vector<bench::Contender> all = {contender<Heap<PLAIN>>("pool.h", 0, trace),
                                         contender<Heap<SHARED>>("pool.h, shared", 0, trace),
                                         contender<BareLists>("bare free lists", 0, trace),
                                         contender<Glibc>("glibc", of_glibc, trace)};
    each_library([&](auto library) {
        using Peer = decltype(library);
        all.push_back(contender<Peer>(Peer::name, Peer::is_mimalloc ? of_mimalloc : 0, trace));
    });
    bench::compare(work, trace.calls.size(), all);
    if (work.find("churn") != std::string::npos) return;
    report_tail<Heap<PLAIN>>(work, "pool.h", trace);
    report_tail<Glibc>(work, "glibc", trace);
    if (Mimalloc3::installed()) report_tail<Mimalloc3>(work, Mimalloc3::name, trace);
}

void compare_kinds(const std::string &work)
{
    if (!bench::wanted(work)) return;
    Trace trace = mixed_trace(bench::scaled(20000), bench::scaled(100000));
    bench::compare(work, trace.calls.size(),
                   {contender<Heap<PLAIN>>("pool.h", 0, trace),
                    contender<Heap<IN_BUFFER>>("pool.h, in a buffer", 0, trace),
                    contender<Heap<DEBUG_ON>>("pool.h, debug on", 0, trace)});
}

// As in a game that never looks at a block again before it frees it.
template <class Allocator>
bench::Contender unread(const char *name, double target, const Trace &trace)
{
    auto player = std::make_shared<Player<Allocator>>(trace);
    auto play = [player] {
        Allocator &allocator = player->allocator;
        uint8_t **blocks = player->blocks.data();
        for (Call call : player->trace.calls) {
            if (call.kind == FREE) allocator.release(blocks[call.block]);
            else *(blocks[call.block] = static_cast<uint8_t *>(allocator.alloc(call.size))) = 1;
        }
        return uint64_t(0);
    };
    return {name, play, target};
}

void compare_unread(const std::string &work)
{
    if (!bench::wanted(work)) return;
    Trace trace = churn_trace(8, 512, bench::scaled(20000), bench::scaled(500000));
    std::vector<bench::Contender> all = {unread<Heap<PLAIN>>("pool.h", 0, trace),
                                         unread<Heap<SHARED>>("pool.h, shared", 0, trace),
                                         unread<Glibc>("glibc", 0, trace)};
    each_library([&](auto library) {
        using Peer = decltype(library);
        all.push_back(unread<Peer>(Peer::name, Peer::is_mimalloc, trace));
    });
    bench::compare(work, trace.calls.size(), all);
}

// Callocs half of `size`, reallocs that to the whole, and frees it. It writes a byte in each MiB.
template <class Allocator>
bench::Contender large(const char *name, double target, size_t size, size_t times)
{
    auto allocator = std::make_shared<Allocator>();
    auto run = [=] {
        uint64_t sum = 0;
        for (size_t i = 0; i < times; i++) {
            auto *block = static_cast<uint8_t *>(allocator->zeroed(size / 2));
            for (size_t at = 0; at < size / 2; at += 1 << 20) sum += block[at]++;
            block = static_cast<uint8_t *>(allocator->resize(block, size));
            for (size_t at = 0; at < size / 2; at += 1 << 20) sum += block[at];
            bench::keep(block);
            allocator->release(block);
        }
        return sum;
    };
    return {name, run, target};
}

void compare_large(const std::string &lead)
{
    for (size_t mebibytes : {2, 8, 32, 128, 1024}) {
        size_t size = bench::scaled(mebibytes << 20), times = mebibytes < 32 ? 20 : 4;
        bench::compare(lead + std::to_string(mebibytes) + " MiB", times,
                       {large<Heap<SHARED>>("pool.h", 0, size, times),
                        large<Glibc>("glibc", 0.5, size, times)});
    }
}

// Runs two jobs, the second on a thread that lasts, as a game's workers do.
class Pair {
    std::function<uint64_t()> job;
    std::promise<void> start;
    std::promise<uint64_t> result;
    std::thread worker{[this, go = start.get_future()]() mutable {
        for (go.wait(); job; go.wait()) {
            start = {};
            go = start.get_future();
            uint64_t sum = job();
            std::exchange(result, {}).set_value(sum);
        }
    }};

public:
    ~Pair()
    {
        job = nullptr;
        start.set_value();
        worker.join();
    }
    uint64_t run(const std::function<uint64_t()> &here, const std::function<uint64_t()> &there)
    {
        auto theirs = result.get_future();
        job = there;
        start.set_value();
        uint64_t ours = here();
        return ours + theirs.get();
    }
};

// Two threads, or else one in turn, each play a trace of their own on one allocator.
template <class Allocator>
bench::Contender apart(const char *name, double target, const Trace (&traces)[2], Pair *pair)
{
    auto allocator = std::make_shared<Allocator>();
    auto job = [allocator](const Trace &trace) {
        return [allocator, &trace,
                blocks = std::make_shared<std::vector<uint8_t *>>(trace.sizes.size())] {
            uint64_t sum = 0;
            uint8_t **table = blocks->data();
            for (Call call : trace.calls) sum += perform(*allocator, call, table);
            return sum;
        };
    };
    auto first = job(traces[0]), second = job(traces[1]);
    return {name, [=] { return pair ? pair->run(first, second) : first() + second(); }, target};
}

// One thread makes blocks, and passes them through a ring in batches to the other, which frees them.
template <class Allocator>
bench::Contender handed_over(const char *name, double target, size_t batches, Pair *pair)
{
    enum { BATCH = 256, RING = 32 };
    struct Queue {
        Allocator allocator;
        alignas(128) uint8_t *ring[RING][BATCH];
        alignas(128) std::atomic<size_t> made{0};
        alignas(128) std::atomic<size_t> freed{0};
    };
    auto queue = std::make_shared<Queue>();
    auto make = [=] {
        bench::Random random;
        for (size_t batch = 0; batch < batches; batch++, queue->made++) {
            while (batch - queue->freed >= RING) std::this_thread::yield();
            for (uint8_t *&block : queue->ring[batch % RING]) {
                size_t size = 8 + random.below(505);
                *(block = static_cast<uint8_t *>(queue->allocator.alloc(size))) = uint8_t(size);
            }
        }
        return uint64_t(0);
    };
    auto release = [=] {
        uint64_t sum = 0;
        for (size_t batch = 0; batch < batches; batch++, queue->freed++) {
            while (batch == queue->made) std::this_thread::yield();
            for (uint8_t *block : queue->ring[batch % RING])
                sum += *block, queue->allocator.release(block);
        }
        return sum;
    };
    return {name, [=] { return pair->run(make, release); }, target,
            [=] { queue->made = queue->freed = 0; }};
}

void compare_threads(const std::string &alone, const std::string &passing)
{
    Pair pair;
    if (bench::wanted(alone)) {
        size_t blocks = bench::scaled(20000), steps = bench::scaled(1000000);
        Trace traces[] = {churn_trace(8, 512, blocks, steps, 1),
                          churn_trace(8, 512, blocks, steps, 2)};
        std::vector<bench::Contender> all = {
            apart<Heap<SHARED>>("pool.h", 0, traces, &pair),
            apart<Heap<SHARED>>("pool.h, on one thread", 1.7, traces, nullptr),
            apart<Glibc>("glibc", 0, traces, &pair)};
        each_library([&](auto library) {
            using Peer = decltype(library);
            all.push_back(apart<Peer>(Peer::name, Peer::is_mimalloc, traces, &pair));
        });
        bench::compare(alone, 2 * traces[0].calls.size(), all);
    }
    if (bench::wanted(passing)) {
        size_t batches = bench::scaled(2000);
        std::vector<bench::Contender> all = {handed_over<Heap<SHARED>>("pool.h", 0, batches, &pair),
                                             handed_over<Glibc>("glibc", 0, batches, &pair)};
        each_library([&](auto library) {
            using Peer = decltype(library);
            all.push_back(handed_over<Peer>(Peer::name, Peer::is_mimalloc, batches, &pair));
        });
        bench::compare(passing, batches * 512, all);
    }
}

} // namespace

int main()
{
    each_trace("Heap, ", compare_heaps);
    compare_unread("Heap, churn with no read before a free");
    compare_large("Heap, calloc and then realloc to ");
    compare_kinds("Heap, by kind");
    compare_threads("Shared heap, two threads each by itself",
                    "Shared heap, one thread frees what the other made");
}
