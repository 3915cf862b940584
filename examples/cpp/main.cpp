// Uses each part of areas.hpp, the C++ adapter, and prints what became of the memory.
//
//     make -C examples build/cpp && examples/build/cpp
#define ARENA_IMPLEMENTATION
#define POOL_IMPLEMENTATION
#include "areas.hpp"

#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>

namespace {

struct Drawable {
    virtual ~Drawable() = default;
};

struct Enemy {
    virtual ~Enemy() = default;
    virtual int health() const = 0;
};

class alignas(64) Orc final : public Drawable, public Enemy {
public:
    explicit Orc(int health) : points(health)
    {
        if (health <= 0) throw std::invalid_argument("an orc needs health");
    }
    ~Orc() override { std::printf("the orc with %d health is destroyed\n", points); }
    int health() const override { return points; }

private:
    int points;
};

void new_and_delete(PoolHeap &heap)
{
    PoolCheckpoint stage = pool_heap_checkpoint(&heap, "stage 1");
    Enemy *enemy = NEW_IN(heap) Orc(10); // the report below names this line
    pool_heap_report_leaks(&heap, stage);
    DELETE_IN(heap, enemy);
    try {
        DELETE_IN(heap, NEW_IN(heap) Orc(0));
    } catch (const std::invalid_argument &error) {
        std::printf("%s; %zu blocks are live\n", error.what(), pool_heap_stats(&heap).count);
    }
}

void containers(PoolHeap &heap)
{
    areas::Resource resource(HERE_IN(heap));
    std::pmr::map<std::pmr::string, int> scores(&resource);
    areas::Vector<int, PoolHeap> rounds({3, 4, 5}, HERE_IN(heap));
    for (int points : rounds)
        scores["a player whose name is too long to be stored inline"] += points;
    std::printf("%d points, in %zu blocks\n", scores.begin()->second, pool_heap_stats(&heap).count);
}

// The sieve is a temporary, and the primes are the result, so they must be in different arenas.
areas::Vector<size_t, Arena> primes_below(size_t limit, Arena &result, ArenaScratch &scratch)
{
    areas::Scope temporary(scratch, &result);
    areas::Vector<char, Arena> composite(limit, 0, HERE_IN(temporary.arena()));
    areas::Vector<size_t, Arena> primes(HERE_IN(result));
    for (size_t n = 2; n < limit; n++) {
        if (composite[n]) continue;
        primes.push_back(n);
        for (size_t multiple = n * n; multiple < limit; multiple += n) composite[multiple] = 1;
    }
    return primes;
}

void scopes(Arena &frame, ArenaScratch &scratch)
{
    try {
        areas::Scope scope(frame);
        std::printf("%zu primes below 1000\n", primes_below(1000, frame, scratch).size());
        primes_below(60000, frame, scratch);
    } catch (const std::bad_alloc &) {
        std::printf("the frame ran out, and has %zu bytes in use\n", arena_stats(&frame).used);
    }
}

void print_line(void *, const char *line)
{
    std::puts(line);
}

} // namespace

int main()
{
    PoolHeap heap;
    PoolHeapDesc heap_desc = {};
    heap_desc.name = "game";
    heap_desc.debug = true;
    heap_desc.log = print_line;
    Arena frame;
    ArenaDesc frame_desc = {};
    frame_desc.name = "frame";
    frame_desc.limit = 16 * 1024;
    ArenaScratch scratch = {};
    if (!pool_heap_init(&heap, &heap_desc) || !arena_init(&frame, &frame_desc)) return 1;

    new_and_delete(heap);
    containers(heap);
    scopes(frame, scratch);

    size_t leaks = pool_heap_report_leaks(&heap, PoolCheckpoint{});
    std::printf("%zu leaks\n", leaks);
    arena_scratch_destroy(&scratch);
    arena_destroy(&frame);
    pool_heap_destroy(&heap);
    return leaks != 0;
}
