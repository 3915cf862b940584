/* The scene's OBJ parser: any bytes give a model whose parts cover its triangles, or an error. */
#define ARENA_IMPLEMENTATION
/* NOLINTBEGIN(bugprone-suspicious-include): a target is one file */
#include "scene/formats/obj.c"
#include "scene/formats/polygon.c"
#include "scene/formats/text.c"
/* NOLINTEND(bugprone-suspicious-include) */

static void check(const Obj *obj)
{
    size_t covered = 0;
    for (size_t i = 0; i < obj->part_count; i++) {
        if (obj->parts[i].first != covered || strpbrk(obj->parts[i].material, "\r\n")) abort();
        covered += obj->parts[i].count;
    }
    for (size_t i = 0; i < obj->library_count; i++)
        if (strpbrk(obj->libraries[i], "\r\n")) abort();
    if (covered == 0 || covered != obj->triangle_count || !isfinite(box_radius(obj->box))) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static Arena result, scratch;
    Text text;
    Obj obj;
    bool parsed = text_open(&text, &scratch, bytes, size) && obj_parse(&obj, &result, &text);
    arena_reset(&scratch); /* poisons it, so a result that points into it is caught */
    if (parsed) check(&obj);
    else if (!text.error[0]) abort();
    arena_reset(&result);
    return 0;
}
