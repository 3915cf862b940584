/* The scene's MTL parser: any bytes give materials with finite numbers, or an error. */
#define ARENA_IMPLEMENTATION
/* NOLINTBEGIN(bugprone-suspicious-include): a target is one file */
#include "scene/formats/mtl.c"
#include "scene/formats/text.c"
/* NOLINTEND(bugprone-suspicious-include) */

static void check(MtlMaterial m)
{
    const float numbers[] = {m.color.x,          m.color.y,           m.color.z,
                             m.mapping.scale[0], m.mapping.offset[0], m.mapping.scale[1],
                             m.mapping.offset[1]};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (!isfinite(numbers[i])) abort();
    if (strpbrk(m.name, "\r\n") || (m.texture && (!*m.texture || strpbrk(m.texture, "\r\n"))))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static Arena result, scratch;
    Text text;
    Mtl mtl;
    bool parsed = text_open(&text, &scratch, bytes, size) && mtl_parse(&mtl, &result, &text);
    arena_reset(&scratch); /* poisons it, so a result that points into it is caught */
    if (!parsed && !text.error[0]) abort();
    for (size_t i = 0; parsed && i < mtl.count; i++) check(mtl.materials[i]);
    arena_reset(&result);
    return 0;
}
