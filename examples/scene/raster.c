#include "raster.h"

#include <stdbool.h>

/* Corners snap to sixteenths of a pixel, so that edge tests are exact and leave no cracks. */
enum { SUBPIXELS = 16 };
#define FARTHEST_PIXEL 1e7F

typedef struct Point {
    int64_t x, y;
} Point;

static float pixels_per_unit(const Canvas *canvas)
{
    return (float)canvas->height / 2 / canvas->camera.reach;
}

void raster_begin(Canvas *canvas, Camera camera)
{
    Pixel *pixel = canvas->pixels;
    canvas->camera = camera;
    canvas->axes = camera_axes(camera);
    for (int y = 0; y < canvas->height; y++) {
        int haze = 32 * y / canvas->height;
        Color sky = {(uint8_t)(188 + haze), (uint8_t)(212 + haze / 2), 236, 255};
        for (int x = 0; x < canvas->width; x++) *pixel++ = (Pixel){-INFINITY, 0, sky};
    }
}

Vec3 raster_project(const Canvas *canvas, Vec3 point)
{
    Vec3 p = vec_sub(point, canvas->camera.target);
    float scale = pixels_per_unit(canvas);
    return (Vec3){(float)canvas->width / 2 + vec_dot(p, canvas->axes.right) * scale,
                  (float)canvas->height / 2 - vec_dot(p, canvas->axes.up) * scale,
                  vec_dot(p, canvas->axes.back)};
}

Vec3 raster_unproject(const Canvas *canvas, Vec3 point)
{
    float scale = pixels_per_unit(canvas);
    Vec3 right = vec_scale(canvas->axes.right, (point.x - (float)canvas->width / 2) / scale);
    Vec3 up = vec_scale(canvas->axes.up, ((float)canvas->height / 2 - point.y) / scale);
    Vec3 back = vec_scale(canvas->axes.back, point.z);
    return vec_add(vec_add(canvas->camera.target, right), vec_add(up, back));
}

/* How bright each corner is, on the side that faces the viewer. */
static Vec3 light(const Canvas *canvas, Triangle triangle)
{
    const Vec3 sun = vec_unit((Vec3){-0.3F, 0.8F, 0.55F});
    const Corner *c = triangle.corners;
    Vec3 face = vec_unit(
        vec_cross(vec_sub(c[1].position, c[0].position), vec_sub(c[2].position, c[0].position)));
    float level[3];
    if (vec_dot(face, canvas->axes.back) < 0) face = vec_scale(face, -1);
    for (int i = 0; i < 3; i++) {
        Vec3 normal = vec_length(c[i].normal) > 0 ? vec_unit(c[i].normal) : face;
        if (vec_dot(normal, face) < 0) normal = vec_scale(normal, -1);
        level[i] = 0.7F + 0.3F * vec_dot(normal, sun);
    }
    return (Vec3){level[0], level[1], level[2]};
}

/* Twice the signed area of a, b, p. */
static int64_t edge(Point a, Point b, Point p)
{
    return (b.x - a.x) * (p.y - a.y) - (b.y - a.y) * (p.x - a.x);
}

static int within(float value, int limit)
{
    return (int)fminf(fmaxf(value, 0), (float)limit);
}

static uint8_t dimmed(uint8_t channel, float level)
{
    return (uint8_t)(int)((float)channel * level);
}

/* `weights` says how much of each corner is in this pixel. */
static void shade(Pixel *pixel, const Corner *c, Vec3 weights, Vec3 nearness, Vec3 levels,
                  Brush brush)
{
    float here = vec_dot(weights, nearness), level = vec_dot(weights, levels);
    Color color;
    if (here <= pixel->nearness) return;
    color = brush.color(brush.user, vec_dot(weights, (Vec3){c[0].u, c[1].u, c[2].u}),
                        vec_dot(weights, (Vec3){c[0].v, c[1].v, c[2].v}));
    if (color.a < 128) return;
    color = (Color){dimmed(color.r, level), dimmed(color.g, level), dimmed(color.b, level), 255};
    *pixel = (Pixel){here, brush.owner, color};
}

void raster_triangle(Canvas *canvas, Triangle triangle, Brush brush)
{
    Vec3 s[3], levels = light(canvas, triangle);
    Point p[3];
    Box box;
    int64_t area;
    int left, right, bottom;
    for (int i = 0; i < 3; i++) {
        s[i] = raster_project(canvas, triangle.corners[i].position);
        if (!(fabsf(s[i].x) < FARTHEST_PIXEL && fabsf(s[i].y) < FARTHEST_PIXEL)) return;
        p[i] = (Point){(int64_t)(s[i].x * (float)SUBPIXELS), (int64_t)(s[i].y * (float)SUBPIXELS)};
    }
    area = edge(p[0], p[1], p[2]);
    if (area == 0) return;

    box = box_with(box_with((Box){s[0], s[0]}, s[1]), s[2]);
    left = within(box.low.x, canvas->width);
    right = within(box.high.x + 1, canvas->width);
    bottom = within(box.high.y + 1, canvas->height);
    for (int y = within(box.low.y, canvas->height); y < bottom; y++) {
        for (int x = left; x < right; x++) {
            Point centre = {x * SUBPIXELS + SUBPIXELS / 2, y * SUBPIXELS + SUBPIXELS / 2};
            int64_t a = edge(p[1], p[2], centre), b = edge(p[2], p[0], centre), c = area - a - b;
            bool inside = area > 0 ? a >= 0 && b >= 0 && c >= 0 : a <= 0 && b <= 0 && c <= 0;
            if (!inside) continue;
            shade(&canvas->pixels[y * canvas->width + x], triangle.corners,
                  vec_scale((Vec3){(float)a, (float)b, (float)c}, 1 / (float)area),
                  (Vec3){s[0].z, s[1].z, s[2].z}, levels, brush);
        }
    }
}
