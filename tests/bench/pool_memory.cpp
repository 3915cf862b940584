// Resident memory, at the peak and after a trim, against glibc's. Each run is a process of its own.
#include "pool_peers.hpp"
#include "pool_traces.hpp"

#include <cstring>
#include <fstream>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

// A line of /proc/self/status, in MiB.
double status(const std::string &field)
{
    std::ifstream file("/proc/self/status");
    for (std::string line; std::getline(file, line);)
        if (line.rfind(field, 0) == 0) return std::stod(line.substr(field.size())) / 1024;
    bench::fail("no " + field + " in /proc/self/status");
}

struct Resident {
    double peak, trimmed;
};

// Plays the first `count` calls, and writes every byte of each block.
template <class Allocator>
Resident measure(const Trace &trace, size_t count)
{
    void *page =
        mmap(nullptr, sizeof(Resident), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    Resident &result = *static_cast<Resident *>(page);
    malloc_trim(0);
    if (fork() == 0) {
        std::vector<std::pair<char *, size_t>> blocks(trace.sizes.size());
        Allocator allocator;
        double before = status("VmRSS:");
        for (size_t i = 0; i < count; i++) {
            Call call = trace.calls[i];
            auto &[ptr, size] = blocks[call.block];
            if (call.kind == FREE) allocator.release(ptr);
            ptr =
                call.kind == FREE ? nullptr : static_cast<char *>(allocator.resize(ptr, call.size));
            if (call.size > size) std::memset(ptr + size, 1, call.size - size);
            size = call.size;
        }
        result.peak = status("VmHWM:") - before;
        allocator.trim();
        result.trimmed = status("VmRSS:") - before;
        _exit(0);
    }
    int outcome;
    if (wait(&outcome) < 0 || outcome != 0) bench::fail("a measuring process died");
    Resident copy = result;
    munmap(page, sizeof(Resident));
    return copy;
}

void compare_memory(const std::string &work, const Trace &trace, size_t count)
{
    Resident ours = measure<Heap<PLAIN>>(trace, count), theirs = measure<Glibc>(trace, count);
    bench::figure(work, "pool.h, peak", ours.peak, "MiB");
    bench::figure(work, "glibc, peak", theirs.peak, "MiB");
    bench::figure(work, "pool.h, trimmed", ours.trimmed, "MiB");
    bench::figure(work, "glibc, trimmed", theirs.trimmed, "MiB");
}

// Adds a block to a trace, and returns its number.
uint32_t add(Trace &trace, size_t size)
{
    trace.set(uint32_t(trace.sizes.size()), size);
    return uint32_t(trace.sizes.size() - 1);
}

Trace growing_buffer()
{
    Trace trace;
    bench::Random random;
    uint32_t buffer = add(trace, 1);
    for (size_t step = 1; step <= bench::scaled(1160); step++) {
        trace.set(buffer, step << 18);
        for (int i = 0; i < 20; i++) add(trace, 16 + random.below(500));
    }
    return trace;
}

Trace large_temporaries()
{
    Trace trace;
    bench::Random random;
    for (size_t step = 0; step < bench::scaled(200); step++) {
        uint32_t temporary = add(trace, (1 << 18) + random.below(8 << 20));
        for (int i = 0; i < 440; i++) add(trace, 16 + random.below(500));
        trace.set(temporary, 0);
    }
    return trace;
}

// Each phase fills 50 MiB with sizes from `size` to twice that, and frees all but one in `odds`.
Trace phases(size_t odds)
{
    Trace trace;
    bench::Random random;
    for (size_t size = 32; size <= 4096; size *= 2) {
        uint32_t first = uint32_t(trace.sizes.size());
        for (size_t goal = trace.live + bench::scaled(50 << 20); trace.live < goal;)
            add(trace, size + random.below(size));
        for (uint32_t block = first; block < trace.sizes.size(); block++)
            if (random.below(odds)) trace.set(block, 0);
    }
    return trace;
}

template <class Make>
void over_time(const std::string &work, Make make)
{
    if (!bench::wanted(work)) return;
    Trace trace = make();
    compare_memory(work, trace, trace.calls.size());
}

} // namespace

int main()
{
    // These end with everything freed, so they are stopped three quarters of the way through.
    each_trace("Heap memory, ", [](const std::string &work, const Trace &trace, double, double) {
        compare_memory(work, trace, trace.calls.size() / 4 * 3);
    });
    over_time("Heap memory, a growing buffer among small blocks", growing_buffer);
    over_time("Heap memory, large temporaries among small blocks", large_temporaries);
    over_time("Heap memory, phases that leave 1 block in 100", [] { return phases(100); });
    over_time("Heap memory, phases that leave 1 block in 10", [] { return phases(10); });
}
