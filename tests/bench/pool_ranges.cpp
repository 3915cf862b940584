// Ranges against the virtual blocks of Vulkan Memory Allocator: speed, and how full they can get.
#include "bench.hpp"
#include "pool.h"

#include <cmath>
#include <memory>

#if __has_include(<vma/vk_mem_alloc.h>) && __has_include(<vulkan/vulkan.h>)
#define VMA_IMPLEMENTATION
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_DYNAMIC_VULKAN_FUNCTIONS 0
#include <vma/vk_mem_alloc.h>
#define HAVE_VMA
#endif

namespace {

struct Ours {
    using Range = PoolRange;
    PoolRanges ranges;
    explicit Ours(uint64_t size)
    {
        PoolRangesDesc desc = {};
        desc.size = size;
        if (!pool_ranges_init(&ranges, &desc)) bench::fail("pool_ranges_init");
    }
    ~Ours() { pool_ranges_destroy(&ranges); }
    bool take(Range &range, uint64_t size, uint64_t align)
    {
        range = pool_ranges_alloc(&ranges, size, align);
        return range.ticket != 0;
    }
    void drop(const Range &range) { pool_ranges_free(&ranges, range); }
};

#ifdef HAVE_VMA
struct Vma {
    struct Range {
        VkDeviceSize offset;
        VmaVirtualAllocation allocation;
    };
    VmaVirtualBlock block;
    explicit Vma(uint64_t size)
    {
        VmaVirtualBlockCreateInfo info = {};
        info.size = size;
        if (vmaCreateVirtualBlock(&info, &block) != VK_SUCCESS)
            bench::fail("vmaCreateVirtualBlock");
    }
    ~Vma()
    {
        vmaClearVirtualBlock(block);
        vmaDestroyVirtualBlock(block);
    }
    bool take(Range &range, uint64_t size, uint64_t align)
    {
        VmaVirtualAllocationCreateInfo info = {};
        info.size = size;
        info.alignment = align;
        return vmaVirtualAllocate(block, &info, &range.allocation, &range.offset) == VK_SUCCESS;
    }
    void drop(const Range &range) { vmaVirtualFree(block, range.allocation); }
};
#endif

struct Request {
    uint32_t victim, size, align;
};

// Sizes from 64 bytes to 256 KiB, even on a logarithmic scale, at alignments of 4, 16 and 256.
std::vector<Request> requests(size_t live, size_t count)
{
    static const uint32_t aligns[] = {4, 16, 256};
    std::vector<Request> all(count);
    bench::Random random;
    for (size_t i = 0; i < count; i++) {
        uint32_t size = uint32_t(std::exp2(4 + 12 * double(random.below(10000)) / 10000)) * 4;
        all[i] = {uint32_t(i < live ? i : random.below(live)), size, aligns[random.below(3)]};
    }
    return all;
}

template <class Store>
bench::Contender churn(const char *name, double target, size_t live,
                       const std::vector<Request> &all)
{
    auto store = std::make_shared<Store>(live * 65536 + (1 << 22));
    auto run = [store, live, &all, held = std::vector<typename Store::Range>(live)]() mutable {
        uint64_t granted = 0;
        for (size_t i = 0; i < all.size(); i++) {
            if (i >= live) store->drop(held[all[i].victim]);
            granted += store->take(held[all[i].victim], all[i].size, all[i].align);
        }
        for (const auto &range : held) store->drop(range);
        return granted;
    };
    return {name, run, target};
}

// Churns, and adds one more range at every tenth step, until a request is refused.
template <class Store>
void report_fill(const std::string &work, const char *name, const std::vector<Request> &all)
{
    uint64_t total = all.size() * 1500 + (1 << 18), used = 0;
    Store store(total);
    bench::Random random;
    std::vector<std::pair<typename Store::Range, uint64_t>> held;
    for (size_t i = 0; i < all.size(); i++) {
        if (i % 10) {
            std::swap(held[random.below(held.size())], held.back());
            store.drop(held.back().first);
            used -= held.back().second;
            held.pop_back();
        }
        held.push_back({{}, all[i].size});
        if (!store.take(held.back().first, all[i].size, all[i].align)) break;
        used += all[i].size;
    }
    bench::figure(work, name + std::string(", in use at the first refusal"),
                  100.0 * double(used) / double(total), "%");
}

} // namespace

int main()
{
    size_t live = bench::scaled(10000);
    std::string work = "Ranges, churn of " + std::to_string(live) + " live";
    if (!bench::wanted(work)) return 0;
    std::vector<Request> all = requests(live, bench::scaled(300000));
    std::vector<bench::Contender> contenders = {churn<Ours>("pool.h", 0, live, all)};
#ifdef HAVE_VMA
    contenders.push_back(churn<Vma>("VMA's virtual block", 2, live, all));
#else
    bench::skip("VMA", "libvulkan-dev, and conda-forge's vulkan-memory-allocator under $PEERS");
#endif
    bench::compare(work, all.size(), contenders);
    report_fill<Ours>(work, "pool.h", all);
#ifdef HAVE_VMA
    report_fill<Vma>(work, "VMA", all);
#endif
}
