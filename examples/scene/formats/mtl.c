#include "mtl.h"

#include <string.h>

/* Takes the next word if it is this option, and leaves a name such as "-old.png" alone. */
static bool take_option(Text *text, const char *option)
{
    char *at = text->at + strspn(text->at, " \t"), word[16] = "";
    size_t length = strcspn(at, " \t");
    if (length >= sizeof word || !text_is(memcpy(word, at, length), option)) return false;
    text->at = at + length;
    return true;
}

/* Up to three numbers, of which a flat texture uses two. The last word is always the name. */
static void take_numbers(Text *text, float *pair)
{
    for (int i = 0; i < 3; i++) {
        char *before = text->at;
        float number;
        if (!text_number(text, &number)) return;
        if (!text->at[strspn(text->at, " \t")]) text->at = before;
        else if (pair && i < 2 && isfinite(number)) pair[i] = number;
    }
}

static bool read_option(Text *text, Mapping *mapping)
{
    static const char *const with_one_word[] = {"-blendu", "-blendv",  "-bm",   "-boost",     "-cc",
                                                "-texres", "-imfchan", "-type", "-colorspace"};
    if (take_option(text, "-s")) take_numbers(text, mapping->scale);
    else if (take_option(text, "-o")) take_numbers(text, mapping->offset);
    else if (take_option(text, "-t") || take_option(text, "-mm")) take_numbers(text, NULL);
    else if (take_option(text, "-clamp")) {
        const char *word = text_word(text);
        mapping->clamp = word && text_is(word, "on");
    } else {
        for (size_t i = 0; i < sizeof with_one_word / sizeof *with_one_word; i++)
            if (take_option(text, with_one_word[i])) return text_word(text) != NULL;
        return false;
    }
    return true;
}

static bool read_texture(Text *text, Arena *arena, MtlMaterial *material)
{
    const char *name;
    while (read_option(text, &material->mapping)) {
    }
    name = text_name(text);
    if (!*name) return true; /* exporters write the keyword alone for "no texture" */
    material->texture = text_keep(text, arena, name, strlen(name) + 1);
    return material->texture != NULL;
}

static bool read_color(Text *text, MtlMaterial *material)
{
    float n[3] = {0, NAN, NAN};
    if (take_option(text, "spectral") || take_option(text, "xyz")) return true;
    if (!text_numbers(text, n, 1, 3)) return false;
    material->color = (Vec3){n[0], isnan(n[1]) ? n[0] : n[1], isnan(n[2]) ? n[0] : n[2]};
    return true;
}

static bool read_material(Text *text, Arena *arena, List *materials)
{
    const char *name = text_name(text);
    MtlMaterial material = {.color = {1, 1, 1}, .mapping = {.scale = {1, 1}}};
    material.name = text_keep(text, arena, name, strlen(name) + 1);
    return material.name && text_append(text, materials, &material, sizeof material);
}

static bool read_line(Text *text, Arena *arena, List *materials, const char *keyword)
{
    MtlMaterial *last;
    bool color = text_is(keyword, "Kd");
    if (text_is(keyword, "newmtl")) return read_material(text, arena, materials);
    if (!color && !text_is(keyword, "map_Kd")) return true;
    if (materials->count == 0) return text_fail(text, "%s comes before any newmtl", keyword);
    last = (MtlMaterial *)materials->items + materials->count - 1;
    return color ? read_color(text, last) : read_texture(text, arena, last);
}

bool mtl_parse(Mtl *mtl, Arena *arena, Text *text)
{
    List materials = {NULL, 0, 0};
    bool blank = true;
    while (text_next_line(text)) {
        const char *keyword = text_word(text);
        if (keyword && !read_line(text, arena, &materials, keyword)) return false;
        blank = blank && !keyword;
    }
    if (materials.count == 0 && !blank) return text_fail(text, "it has no newmtl");

    /* Some exporters write black for a colour that a texture replaces. */
    for (size_t i = 0; i < materials.count; i++) {
        MtlMaterial *material = (MtlMaterial *)materials.items + i;
        if (material->texture && vec_length(material->color) == 0)
            material->color = (Vec3){1, 1, 1};
    }
    mtl->count = materials.count;
    mtl->materials = text_keep(text, arena, materials.items, mtl->count * sizeof(MtlMaterial));
    return mtl->materials != NULL;
}
