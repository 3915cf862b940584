#include "obj.h"

#include "polygon.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_CORNERS = 4096 };
#define MAX_COORDINATE 1e9F

typedef struct Parser {
    Text *text;
    Arena *arena;
    List positions, uvs, normals; /* Vec3 */
    List face;                    /* Corner */
    List triangles, parts, libraries;
    ObjPart part; /* the one being filled */
} Parser;

static bool read_vector(Parser *parser, List *list, int least)
{
    float n[3] = {0, 0, 0};
    if (!text_numbers(parser->text, n, least, 3)) return false;
    if (fmaxf(fabsf(n[0]), fmaxf(fabsf(n[1]), fabsf(n[2]))) > MAX_COORDINATE)
        return text_fail(parser->text, "a coordinate is past the limit of %g", MAX_COORDINATE);
    return text_append(parser->text, list, &(Vec3){n[0], n[1], n[2]}, sizeof(Vec3));
}

/* Exporters write "nan" or "-1.#IND" for the normal of a face with no area. */
static bool read_normal(Parser *parser)
{
    const char *rest = parser->text->at;
    if (strstr(rest, "nan") || strstr(rest, "NaN") || strstr(rest, ".#"))
        return text_append(parser->text, &parser->normals, &(Vec3){0, 0, 0}, sizeof(Vec3));
    return read_vector(parser, &parser->normals, 3);
}

/* One index of "1/2/3": from 1 up, or from -1 back. Steps past it and its slash. */
static bool read_index(Parser *parser, char **at, const List *list, const char *what, Vec3 *value)
{
    char *start = *at;
    long long index = strtoll(start, at, 10), count = (long long)list->count;
    bool absent = *at == start || index == 0 || count == 0;
    if (**at != '/' && **at != 0)
        return text_fail(parser->text, "\"%.40s\" is not an index", start);
    if (**at == '/') ++*at;
    if (absent && list != &parser->positions) return true;
    if (absent || index > count || index < -count)
        return text_fail(parser->text, "there is no %s %lld: %lld come before this face", what,
                         index, count);
    *value = ((const Vec3 *)list->items)[index > 0 ? index - 1 : count + index];
    return true;
}

static bool read_corner(Parser *parser, char *word)
{
    Corner corner = {.u = 0};
    Vec3 uv = {0, 0, 0};
    if (!read_index(parser, &word, &parser->positions, "vertex", &corner.position) ||
        !read_index(parser, &word, &parser->uvs, "texture coordinate", &uv) ||
        !read_index(parser, &word, &parser->normals, "normal", &corner.normal))
        return false;
    corner.u = uv.x;
    corner.v = uv.y;
    return text_append(parser->text, &parser->face, &corner, sizeof corner);
}

static bool read_face(Parser *parser)
{
    Text *text = parser->text;
    Polygon polygon;
    parser->face.count = 0;
    for (char *word; (word = text_word(text)) != NULL;) {
        if (parser->face.count == MAX_CORNERS)
            return text_fail(text, "a face has more than the limit of %d corners", MAX_CORNERS);
        if (!read_corner(parser, word)) return false;
    }
    if (parser->face.count < 3)
        return text_fail(text, "a face needs 3 corners, and has %d", (int)parser->face.count);

    polygon = polygon_from(parser->face.items, parser->face.count);
    while (polygon.count >= 3) {
        Triangle triangle = polygon_cut(&polygon);
        if (!text_append(text, &parser->triangles, &triangle, sizeof triangle)) return false;
    }
    return true;
}

static bool end_part(Parser *parser)
{
    ObjPart part = parser->part;
    part.count = parser->triangles.count - part.first;
    parser->part.first = parser->triangles.count;
    if (part.count == 0) return true;
    part.material =
        text_keep(parser->text, parser->arena, part.material, strlen(part.material) + 1);
    return part.material && text_append(parser->text, &parser->parts, &part, sizeof part);
}

static bool read_material(Parser *parser)
{
    if (!end_part(parser)) return false;
    parser->part.material = text_name(parser->text);
    return true;
}

/* Where the first name of "a b.mtl c.mtl" ends. Spaces both part names and stand inside them. */
static char *library_end(char *names)
{
    for (char *at = names; *at; at++) {
        char extension[5] = "";
        if (at - names < 4 || (*at != ' ' && *at != '\t')) continue;
        if (text_is(memcpy(extension, at - 4, 4), ".mtl")) return at;
    }
    return names + strlen(names);
}

static bool read_libraries(Parser *parser)
{
    char *names = text_name(parser->text);
    while (*(names += strspn(names, " \t")) && *names != '#') {
        bool quoted = *names == '"';
        char *name = names + quoted;
        char *end = quoted ? name + strcspn(name, "\"") : library_end(name);
        names = end + (*end != 0);
        *end = 0;
        name = text_keep(parser->text, parser->arena, name, strlen(name) + 1);
        if (!name || !text_append(parser->text, &parser->libraries, &name, sizeof name))
            return false;
    }
    return true;
}

static bool read_line(Parser *parser)
{
    const char *keyword = text_word(parser->text);
    if (!keyword) return true;
    if (text_is(keyword, "v")) return read_vector(parser, &parser->positions, 3);
    if (text_is(keyword, "vt")) return read_vector(parser, &parser->uvs, 1);
    if (text_is(keyword, "vn")) return read_normal(parser);
    if (text_is(keyword, "f")) return read_face(parser);
    if (text_is(keyword, "usemtl")) return read_material(parser);
    if (text_is(keyword, "mtllib")) return read_libraries(parser);
    return true;
}

static Box box_around(const Triangle *triangles, size_t count)
{
    Box box = {triangles->corners->position, triangles->corners->position};
    for (size_t i = 0; i < count * 3; i++)
        box = box_with(box, triangles[i / 3].corners[i % 3].position);
    return box;
}

bool obj_parse(Obj *obj, Arena *arena, Text *text)
{
    Parser p = {.text = text, .arena = arena, .part = {.material = ""}};
    while (text_next_line(text))
        if (!read_line(&p)) return false;
    if (!end_part(&p)) return false;
    if (p.triangles.count == 0) return text_fail(text, "it has no faces");

    *obj = (Obj){
        .triangles =
            text_keep(text, arena, p.triangles.items, p.triangles.count * sizeof(Triangle)),
        .parts = text_keep(text, arena, p.parts.items, p.parts.count * sizeof(ObjPart)),
        .libraries = text_keep(text, arena, p.libraries.items, p.libraries.count * sizeof(char *)),
        .triangle_count = p.triangles.count,
        .part_count = p.parts.count,
        .library_count = p.libraries.count,
        .box = box_around(p.triangles.items, p.triangles.count),
    };
    return obj->triangles && obj->parts && obj->libraries;
}
