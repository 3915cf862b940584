#include "polygon.h"

#include <string.h>

Polygon polygon_from(Corner *corners, size_t count)
{
    Vec3 normal = {0, 0, 0}, origin = corners->position;
    for (size_t i = 2; i < count; i++)
        normal = vec_add(normal, vec_cross(vec_sub(corners[i - 1].position, origin),
                                           vec_sub(corners[i].position, origin)));
    return (Polygon){corners, count, 1, vec_unit(normal), false};
}

static Triangle at_tip(const Polygon *polygon)
{
    const Corner *corners = polygon->corners;
    size_t count = polygon->count, tip = polygon->tip;
    return (Triangle){
        {corners[(tip + count - 1) % count], corners[tip], corners[(tip + 1) % count]}};
}

/* Positive if p is on the inner side of the edge from a to b. */
static float side(const Polygon *polygon, Vec3 a, Vec3 b, Vec3 p)
{
    return vec_dot(polygon->normal, vec_cross(vec_sub(b, a), vec_sub(p, a)));
}

static bool same(Vec3 a, Vec3 b)
{
    return a.x == b.x && a.y == b.y && a.z == b.z;
}

/* An ear bends outward, and holds no other corner. */
static bool tip_is_ear(const Polygon *polygon)
{
    Triangle ear = at_tip(polygon);
    Vec3 a = ear.corners[0].position, b = ear.corners[1].position, c = ear.corners[2].position;
    if (side(polygon, a, b, c) < 0) return false;
    for (size_t i = 0; i < polygon->count; i++) {
        Vec3 p = polygon->corners[i].position;
        if (same(p, a) || same(p, b) || same(p, c)) continue;
        if (side(polygon, c, a, p) >= 0 && side(polygon, a, b, p) > 0 && side(polygon, b, c, p) > 0)
            return false;
    }
    return true;
}

Triangle polygon_cut(Polygon *polygon)
{
    Triangle ear;
    for (size_t tried = 0; polygon->count > 3 && !polygon->tangled && !tip_is_ear(polygon);) {
        polygon->tip = (polygon->tip + 1) % polygon->count;
        polygon->tangled = ++tried == polygon->count;
    }
    ear = at_tip(polygon);
    polygon->count--;
    memmove(polygon->corners + polygon->tip, polygon->corners + polygon->tip + 1,
            (polygon->count - polygon->tip) * sizeof(Corner));
    if (polygon->tip == polygon->count) polygon->tip = 0;
    return ear;
}
