// Uses each part of lifetimes.hpp: C++ objects in an arena, a pool, a table and a cache.
//
//     make -C examples build/cpp_objects && cd examples && build/cpp_objects
#define ARENA_IMPLEMENTATION
#define POOL_IMPLEMENTATION
#define HANDLE_IMPLEMENTATION
#define ASSETCACHE_IMPLEMENTATION
#include "lifetimes.hpp"

#include <cstdio>
#include <sstream>
#include <string>
#include <unordered_map>

namespace {

// An asset. Its loader throws, as C++ parsers do.
struct Picture {
    int width = 0, height = 0;
};

bool load_picture(AssetLoad *load)
{
    auto picture = std::make_unique<Picture>();
    std::istringstream file(static_cast<const char *>(load->bytes));
    std::string word;
    file >> word;
    if (word != "P3") throw std::runtime_error("it is not a plain PPM");
    while ((file >> std::ws).peek() == '#') std::getline(file, word);
    if (!(file >> picture->width >> picture->height)) throw std::runtime_error("it has no size");
    load->data = picture.release();
    return true;
}

// It owns a string and an asset ref, and both go when its id does.
struct Crate {
    std::string label;
    lifetimes::Asset<Picture> skin;
};

struct Noisy {
    explicit Noisy(std::string called) : name(std::move(called)) {}
    ~Noisy() { std::printf("%s is destroyed\n", name.c_str()); }
    std::string name;
};

void arena_and_pool()
{
    lifetimes::ObjectArena level;
    level.make<Noisy>("the terrain");
    level.make<Noisy>("the house on it");
    level.reset();

    lifetimes::ObjectPool<Noisy> sparks;
    Noisy *spark = sparks.make("a spark");
    sparks.make("the last spark");
    sparks.destroy(spark);
}

bool table_and_cache()
{
    AssetCacheDesc desc = {};
    desc.root = "scene/assets";
    desc.log = [](void *, const char *line) { std::puts(line); };
    lifetimes::Cache cache(assetcache_create(&desc));
    if (!cache) return false;
    AssetTypeDesc picture = {};
    picture.load = lifetimes::guarded<load_picture>;
    picture.unload = lifetimes::unload_with_delete<Picture>;
    AssetType pictures = assetcache_register(cache.get(), &picture);

    lifetimes::Asset<Picture> wood(cache.get(), pictures, "textures/crate.ppm");
    lifetimes::Asset<Picture> wrong(cache.get(), pictures, "models/crate.obj");
    if (wood.wait() != ASSET_READY || wrong.wait() != ASSET_FAILED) return false;

    lifetimes::Table<Crate> crates;
    std::unordered_map<lifetimes::Id<Crate>, int> hits;
    lifetimes::Id<Crate> apples = crates.add("apples", wood.share());
    hits[apples]++;
    hits[crates.add("nails", wood.share())] += 2;
    crates.each([&](lifetimes::Id<Crate> id, Crate &crate) {
        std::printf("%s: %d pixels wide, %d hits\n", crate.label.c_str(), crate.skin->width,
                    hits[id]);
    });

    crates.remove(apples);
    std::printf("the apples are %s, and their skin has %zu refs left\n",
                crates.get(apples) ? "there" : "gone",
                assetcache_info(cache.get(), wood.id()).refs);

    lifetimes::Pin<Picture> kept = wood.pin(); // as for a thread that is still drawing with it
    assetcache_reload(cache.get(), wood.id());
    assetcache_wait_all(cache.get());
    std::printf("after a reload the pin has the %s picture, still %d pixels wide\n",
                kept.get() == wood.get() ? "same" : "old", kept->width);
    return true;
}

} // namespace

int main()
{
    arena_and_pool();
    return table_and_cache() ? 0 : 1;
}
