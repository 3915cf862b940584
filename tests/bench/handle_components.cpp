// Components: two maps joined, packed arrays beside a vector of pointers, and snapshots.
#include "bench.hpp"
#include "handle.h"

#include <cstring>
#include <memory>
#include <numeric>

#if __has_include(<entt/entity/registry.hpp>)
#include <entt/entity/registry.hpp>
#include <entt/entity/snapshot.hpp>
#define HAVE_ENTT
#endif

namespace {

struct Position {
    float x, y, z;
};
struct Velocity {
    float x, y, z;
};

void move(Position &position, const Velocity &velocity)
{
    position.x += velocity.x;
    position.y += velocity.y;
    position.z += velocity.z;
}

std::vector<size_t> shuffled(size_t count, uint64_t seed)
{
    bench::Random random = {seed};
    std::vector<size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (size_t i = count; i > 1; i--) std::swap(order[i - 1], order[random.below(i)]);
    return order;
}

struct Table : HandleTable {
    explicit Table(const HandleTableDesc &desc = {})
    {
        if (!handle_table_init(this, &desc)) bench::fail("out of memory");
    }
    ~Table() { handle_table_destroy(this); }
};

struct Map : HandleMap {
    Map(Table &keys, size_t size)
    {
        HandleMapDesc desc = {};
        desc.table = &keys;
        desc.item_size = size;
        if (!handle_map_init(this, &desc)) bench::fail("out of memory");
    }
    ~Map() { handle_map_destroy(this); }
};

[[gnu::noinline]] uint64_t join(Map &positions, Map &velocities)
{
    uint64_t moved = 0;
    HandleMap *both[] = {&positions, &velocities};
    for (HandleJoinIter it = handle_join_iter(both, 2); handle_join_next(&it); moved++)
        move(*static_cast<Position *>(it.items[0]), *static_cast<Velocity *>(it.items[1]));
    return moved;
}

#ifdef HAVE_ENTT
enum class Entity : uint64_t {}; // the default ones number only a million
using Registry = entt::basic_registry<Entity>;

[[gnu::noinline]] uint64_t view(Registry &registry)
{
    uint64_t moved = 0;
    registry.view<Position, const Velocity>().each(
        [&](Position &position, const Velocity &velocity) {
            move(position, velocity);
            moved++;
        });
    return moved;
}
#endif

// Small worlds are walked several times a round.
template <class Pass>
std::function<uint64_t()> repeated(size_t passes, Pass pass)
{
    return [=] {
        uint64_t sum = 0;
        for (size_t i = 0; i < passes; i++) {
            sum += pass();
            bench::keep(sum);
        }
        return sum;
    };
}

// Every entity has a position, and a random half have a velocity, added in order or not.
void two_components(size_t count, bool in_order)
{
    std::string work =
        "Two components, " + std::to_string(count) + " entities" + (in_order ? "" : ", shuffled");
    if (!bench::wanted(work)) return;
    std::vector<size_t> moving = shuffled(count, 1);
    moving.resize((count + 1) / 2);
    if (in_order) std::sort(moving.begin(), moving.end());
    size_t passes = 1 + bench::scaled(4000000) / count;
    const Velocity velocity = {1, 2, 3};

    Table table;
    Map positions(table, sizeof(Position)), velocities(table, sizeof(Velocity));
    std::vector<HandleId> ids(count);
    for (HandleId &id : ids)
        handle_map_add(&positions, id = handle_table_add(&table, nullptr), nullptr);
    for (size_t i : moving) handle_map_add(&velocities, ids[i], &velocity);
    std::vector<bench::Contender> contenders = {
        {"handle.h, join", repeated(passes, [&] { return join(positions, velocities); })}};
#ifdef HAVE_ENTT
    Registry registry;
    std::vector<Entity> entities(count);
    for (Entity &entity : entities) registry.emplace<Position>(entity = registry.create());
    for (size_t i : moving) registry.emplace<Velocity>(entities[i], velocity);
    contenders.push_back({"EnTT view", repeated(passes, [&] { return view(registry); }), 1});
#else
    bench::skip("EnTT", "entt");
#endif
    bench::compare(work, passes * moving.size(), contenders);
}

// The update reads 24 of a body's 64 bytes.
struct Body {
    Position position;
    Velocity velocity;
    float rotation[4], scale[3], mass, drag, radius;
};

[[gnu::noinline]] uint64_t move_packed(Map &map)
{
    Body *bodies = static_cast<Body *>(handle_map_items(&map));
    size_t count = handle_map_count(&map);
    for (size_t i = 0; i < count; i++) move(bodies[i].position, bodies[i].velocity);
    return uint64_t(bodies[count - 1].position.z);
}

[[gnu::noinline]] uint64_t move_columns(Table &table)
{
    auto *positions = static_cast<Position *>(handle_table_column(&table, 0));
    auto *velocities = static_cast<Velocity *>(handle_table_column(&table, 1));
    size_t count = handle_table_count(&table);
    for (size_t i = 0; i < count; i++) move(positions[i], velocities[i]);
    return uint64_t(positions[count - 1].z);
}

[[gnu::noinline]] uint64_t move_array(std::vector<Body> &bodies)
{
    for (Body &body : bodies) move(body.position, body.velocity);
    return uint64_t(bodies.back().position.z);
}

[[gnu::noinline]] uint64_t move_pointers(std::vector<std::unique_ptr<Body>> &bodies)
{
    for (auto &body : bodies) move(body->position, body->velocity);
    return uint64_t(bodies.back()->position.z);
}

void packing(size_t count)
{
    std::string size = ", " + std::to_string(count) + " bodies";
    if (!bench::wanted("Packed components" + size) && !bench::wanted("Struct of arrays" + size))
        return;
    size_t passes = 1 + bench::scaled(2000000) / count;
    const Body body = {{0, 0, 0}, {1, 2, 3}, {}, {}, 0, 0, 0};

    HandleTableDesc desc = {};
    desc.columns[0].size = sizeof(Position);
    desc.columns[1].size = sizeof(Velocity);
    desc.columns[2].size = sizeof(Body) - sizeof(Position) - sizeof(Velocity);
    Table table(desc);
    Map map(table, sizeof(Body));
    for (size_t i = 0; i < count; i++) {
        HandleId id = handle_table_add(&table, nullptr);
        if (!handle_map_add(&map, id, &body)) bench::fail("out of memory");
        *static_cast<Velocity *>(handle_table_cell(&table, id, 1)) = body.velocity;
    }
    // A new heap hands out neighbours. After a while of play, the vector's order is not the heap's.
    std::vector<std::unique_ptr<Body>> fresh(count), aged(count);
    for (auto &pointer : fresh) pointer = std::make_unique<Body>(body);
    for (size_t i : shuffled(count, 2)) aged[i] = std::make_unique<Body>(body);

    std::vector<Body> array(count, body);

    auto packed = repeated(passes, [&] { return move_packed(map); });
    bench::compare(
        "Packed components" + size, passes * count,
        {{"handle.h, map", packed},
         {"bare array", repeated(passes, [&] { return move_array(array); })},
         {"vector of pointers, new heap", repeated(passes, [&] { return move_pointers(fresh); })},
         {"vector of pointers, aged heap", repeated(passes, [&] { return move_pointers(aged); }),
          1}});
    for (size_t row = 0; row < count; row++)
        handle_map_add(&map, handle_map_id_at(&map, row), &body);
    bench::compare("Struct of arrays" + size, passes * count,
                   {{"handle.h, columns", repeated(passes, [&] { return move_columns(table); })},
                    {"handle.h, map of structs", packed}});
}

struct Health {
    int points;
};
struct Look {
    float rotation[4], scale[3], fade;
};

#ifdef HAVE_ENTT
// EnTT's archives, as cheap as they can be: straight to and from memory that is known to suffice.
struct Writer {
    char *at;
    template <class T>
    void operator()(const T &value)
    {
        std::memcpy(at, &value, sizeof value);
        at += sizeof value;
    }
};

struct Reader {
    const char *at;
    template <class T>
    void operator()(T &value)
    {
        std::memcpy(&value, at, sizeof value);
        at += sizeof value;
    }
};

template <class Snapshot, class Archive>
void archive_all(Snapshot &&snapshot, Archive archive)
{
    snapshot.template get<Entity>(archive).template get<Position>(archive);
    snapshot.template get<Velocity>(archive).template get<Health>(archive).template get<Look>(
        archive);
}
#endif

// Every entity has an item of 8 bytes and four components. A tenth as many again have died.
void rollback(size_t count)
{
    std::string size = ", " + std::to_string(count) + " entities";
    if (!bench::wanted("Snapshot" + size) && !bench::wanted("Restore" + size)) return;
    size_t passes = 1 + bench::scaled(1000000) / count, born = count + count / 10;
    std::vector<size_t> dead = shuffled(born, 3);
    dead.resize(born - count);

    HandleTableDesc desc = {};
    desc.item_size = 8;
    Table table(desc);
    Map maps[] = {{table, sizeof(Position)},
                  {table, sizeof(Velocity)},
                  {table, sizeof(Health)},
                  {table, sizeof(Look)}};
    std::vector<HandleId> ids(born);
    for (HandleId &id : ids) {
        id = handle_table_add(&table, nullptr);
        for (Map &map : maps)
            if (!handle_map_add(&map, id, nullptr)) bench::fail("out of memory");
    }
    for (size_t i : dead) handle_table_remove(&table, ids[i]);
    std::vector<char> frame(handle_table_snapshot(&table, nullptr, 0)), from(frame.size(), 1),
        to = from;
    handle_table_snapshot(&table, frame.data(), frame.size());

    auto copy =
        repeated(passes, [&] { return std::memcpy(to.data(), from.data(), to.size()) != nullptr; });
    std::vector<bench::Contender> snapshots = {
        {"handle.h",
         repeated(passes,
                  [&] { return handle_table_snapshot(&table, frame.data(), frame.size()) > 0; })},
        {"bare memcpy", copy, 1 / 1.5}};
    std::vector<bench::Contender> restores = {
        {"handle.h",
         repeated(passes,
                  [&] { return handle_table_restore(&table, frame.data(), frame.size()); })},
        {"bare memcpy", copy, 1 / 1.5}};
#ifdef HAVE_ENTT
    Registry registry;
    std::vector<Entity> entities(born);
    for (Entity &entity : entities) {
        registry.emplace<Position>(entity = registry.create());
        registry.emplace<Velocity>(entity);
        registry.emplace<Health>(entity);
        registry.emplace<Look>(entity);
    }
    for (size_t i : dead) registry.destroy(entities[i]);
    std::vector<char> archive(frame.size() + 4096);
    auto write = [&] {
        archive_all(entt::basic_snapshot<Registry>{registry}, Writer{archive.data()});
        return true;
    };
    auto read = [&] {
        registry.clear(); // the loader needs an empty registry; this keeps its memory
        registry.storage<Entity>().clear();
        archive_all(entt::basic_snapshot_loader<Registry>{registry}, Reader{archive.data()});
        return registry.storage<Look>().size() == count;
    };
    write();
    snapshots.push_back({"EnTT snapshot", repeated(passes, write), 1});
    restores.push_back({"EnTT snapshot_loader", repeated(passes, read), 5});
#endif
    bench::compare("Snapshot" + size, passes * count, snapshots);
    bench::compare("Restore" + size, passes * count, restores);
}

} // namespace

int main()
{
    for (size_t count : {bench::scaled(10000), bench::scaled(1000000)}) {
        two_components(count, true);
        two_components(count, false);
        packing(count);
    }
    rollback(bench::scaled(10000));
    rollback(bench::scaled(100000));
}
