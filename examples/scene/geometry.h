/* The plain values that every part of the engine shares, and their arithmetic. Y is up. */
#ifndef GEOMETRY_H
#define GEOMETRY_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Vec3 {
    float x, y, z;
} Vec3;

typedef struct Color {
    uint8_t r, g, b, a;
} Color;

typedef struct Corner {
    Vec3 position, normal; /* a zero normal: use the face's */
    float u, v;
} Corner;

typedef struct Triangle {
    Corner corners[3];
} Triangle;

typedef struct Box {
    Vec3 low, high;
} Box;

/* How a texture lies on a surface: (u, v) * scale + offset, repeated or clamped. */
typedef struct Mapping {
    float scale[2], offset[2];
    bool clamp;
} Mapping;

/* Scale, then a turn about the vertical, then a move. */
typedef struct Transform {
    Vec3 position;
    float yaw, scale;
} Transform;

/* Orthographic. It shows `reach` units above and below its target. */
typedef struct Camera {
    Vec3 target;
    float yaw, pitch, reach;
} Camera;

static inline Vec3 vec_add(Vec3 a, Vec3 b)
{
    return (Vec3){a.x + b.x, a.y + b.y, a.z + b.z};
}

static inline Vec3 vec_sub(Vec3 a, Vec3 b)
{
    return (Vec3){a.x - b.x, a.y - b.y, a.z - b.z};
}

static inline Vec3 vec_scale(Vec3 a, float factor)
{
    return (Vec3){a.x * factor, a.y * factor, a.z * factor};
}

static inline float vec_dot(Vec3 a, Vec3 b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static inline Vec3 vec_cross(Vec3 a, Vec3 b)
{
    return (Vec3){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

static inline float vec_length(Vec3 a)
{
    return sqrtf(vec_dot(a, a));
}

/* Zero stays zero. */
static inline Vec3 vec_unit(Vec3 a)
{
    float length = vec_length(a);
    return length > 0 ? vec_scale(a, 1 / length) : a;
}

static inline Vec3 vec_turn(Vec3 a, float yaw)
{
    float c = cosf(yaw), s = sinf(yaw);
    return (Vec3){c * a.x + s * a.z, a.y, c * a.z - s * a.x};
}

static inline Box box_with(Box box, Vec3 p)
{
    return (Box){{fminf(box.low.x, p.x), fminf(box.low.y, p.y), fminf(box.low.z, p.z)},
                 {fmaxf(box.high.x, p.x), fmaxf(box.high.y, p.y), fmaxf(box.high.z, p.z)}};
}

static inline Vec3 box_centre(Box box)
{
    return vec_scale(vec_add(box.low, box.high), 0.5F);
}

static inline float box_radius(Box box)
{
    return vec_length(vec_sub(box.high, box.low)) / 2;
}

static inline Vec3 transform_point(Transform t, Vec3 point)
{
    return vec_add(t.position, vec_turn(vec_scale(point, t.scale), t.yaw));
}

static inline Transform transform_within(Transform parent, Transform child)
{
    return (Transform){transform_point(parent, child.position), parent.yaw + child.yaw,
                       parent.scale * child.scale};
}

/* A camera's axes in the world. `back` points at the viewer. */
typedef struct Axes {
    Vec3 right, up, back;
} Axes;

static inline Axes camera_axes(Camera camera)
{
    Vec3 right = vec_turn((Vec3){1, 0, 0}, camera.yaw);
    Vec3 back = vec_turn((Vec3){0, sinf(camera.pitch), cosf(camera.pitch)}, camera.yaw);
    return (Axes){right, vec_cross(back, right), back};
}

#endif
