/* The renderer. A frame's draw calls live in an arena that the next frame resets. They name their
   models by id, and are checked before they are submitted, so a model that went away between the
   two costs one draw call and no crash. */
#include "engine.h"
#include "heap.h"
#include "raster.h"

#include "arena.h"

typedef struct Queued {
    DrawCall call;
    struct Queued *next;
} Queued;

static Canvas canvas;
static Arena arena;

static struct Frame {
    Camera camera;
    Queued *first, **end;
    size_t refused;
} frame;

static size_t canvas_bytes(int width, int height)
{
    return (size_t)width * (size_t)height * sizeof(Pixel);
}

bool render_init(int width, int height)
{
    ArenaDesc desc = {.name = "frame", .alloc = heap_alloc, .alloc_user = "frame"};
    if (!arena_init(&arena, &desc)) return false;
    if (!arena_alloc(&arena, 1, 0)) return false; /* takes its first block now, not in a frame */
    render_begin((Camera){.reach = 1});
    return render_resize(width, height);
}

void render_shutdown(void)
{
    heap_alloc(NULL, canvas.pixels, canvas_bytes(canvas.width, canvas.height), 0, 0);
    canvas = (Canvas){.pixels = NULL};
    arena_destroy(&arena);
}

void render_report(void)
{
    ArenaStats stats = arena_stats(&arena);
    report_container("frame arena", stats.used, stats.capacity, "bytes");
}

bool render_resize(int width, int height)
{
    Pixel *pixels = heap_alloc("picture", canvas.pixels, canvas_bytes(canvas.width, canvas.height),
                               canvas_bytes(width, height), 0);
    if (!pixels) return false;
    canvas = (Canvas){.pixels = pixels, .width = width, .height = height};
    raster_begin(&canvas, frame.camera);
    return true;
}

float render_aspect(void)
{
    return (float)canvas.width / (float)canvas.height;
}

void render_begin(Camera camera)
{
    arena_reset(&arena);
    frame = (struct Frame){.camera = camera, .end = &frame.first};
}

void render_draw(DrawCall call)
{
    Queued *queued = ARENA_NEW(&arena, Queued);
    if (!queued) {
        frame.refused++;
        return;
    }
    queued->call = call;
    *frame.end = queued;
    frame.end = &queued->next;
}

static bool can_draw(DrawCall call)
{
    Transform t = call.transform;
    return asset_valid(call.model) && t.scale > 0 &&
           isfinite(t.position.x + t.position.y + t.position.z + t.yaw + t.scale);
}

static Color surface_color(const void *surface, float u, float v)
{
    return asset_color(*(const Surface *)surface, u, v);
}

static void submit_part(DrawCall call, Part part)
{
    Brush brush = {surface_color, &part.surface, call.node.bits};
    for (size_t i = part.first; i < part.first + part.count; i++) {
        Triangle triangle = asset_triangle(call.model, i);
        for (Corner *corner = triangle.corners; corner < triangle.corners + 3; corner++) {
            corner->position = transform_point(call.transform, corner->position);
            corner->normal = vec_turn(corner->normal, call.transform.yaw);
        }
        raster_triangle(&canvas, triangle, brush);
    }
}

size_t render_submit(void)
{
    raster_begin(&canvas, frame.camera);
    for (const Queued *queued = frame.first; queued; queued = queued->next) {
        DrawCall call = queued->call;
        size_t parts = can_draw(call) ? asset_part_count(call.model) : 0;
        for (size_t i = 0; i < parts; i++) submit_part(call, asset_part(call.model, i));
        frame.refused += parts == 0;
    }
    return frame.refused;
}

Color render_pixel(int x, int y)
{
    return canvas.pixels[y * canvas.width + x].color;
}

Hit render_pick(float x, float y)
{
    Vec3 at = {x * (float)canvas.width, y * (float)canvas.height, 0};
    Pixel pixel;
    if (!(x >= 0 && y >= 0 && at.x < (float)canvas.width && at.y < (float)canvas.height))
        return (Hit){.node = {0}};
    pixel = canvas.pixels[(int)at.y * canvas.width + (int)at.x];
    at.z = pixel.owner ? pixel.nearness : 0;
    return (Hit){{pixel.owner}, raster_unproject(&canvas, at)};
}
