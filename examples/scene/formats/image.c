#include "image.h"

#include <limits.h>
#include <string.h>

#ifdef HAVE_STB_IMAGE
#include <stb/stb_image.h>
#endif

enum { MAX_SIDE = 16384 };

/* The next whole number from `least` to `most`, on this line or a later one. */
static bool ppm_number(Text *text, int least, int most, int *number)
{
    float value;
    while (!text_number(text, &value)) {
        const char *word = text_word(text);
        if (word) return text_fail(text, "\"%.40s\" is not a number", word);
        if (!text_next_line(text)) return text_fail(text, "it ends before its last pixel");
    }
    if (!(value >= (float)least && value <= (float)most) || value != floorf(value))
        return text_fail(text, "%g is not a whole number from %d to %d", value, least, most);
    *number = (int)value;
    return true;
}

static bool ppm_parse(Image *image, Arena *arena, Text *text)
{
    List pixels = {NULL, 0, 0};
    int white = 1;
    if (!ppm_number(text, 1, MAX_SIDE, &image->width) ||
        !ppm_number(text, 1, MAX_SIDE, &image->height) || !ppm_number(text, 1, 65535, &white))
        return false;
    for (int i = 0; i < image->width * image->height; i++) {
        uint8_t rgba[4] = {0, 0, 0, 255};
        for (int channel = 0, value = 0; channel < 3; channel++) {
            if (!ppm_number(text, 0, white, &value)) return false;
            rgba[channel] = (uint8_t)(value * 255 / white);
        }
        if (!text_append(text, &pixels, rgba, sizeof rgba)) return false;
    }
    image->pixels = text_keep(text, arena, pixels.items, pixels.count * sizeof(Color));
    return image->pixels != NULL;
}

static bool is_ppm(Text *text)
{
    const char *magic = NULL;
    while (!magic && text_next_line(text)) magic = text_word(text);
    return magic && text_is(magic, "P3");
}

static bool stb_decode(Image *image, Arena *arena, Text *text, const void *bytes, size_t size)
{
    text->line = 0;
#ifdef HAVE_STB_IMAGE
    stbi_uc *rgba;
    if (size > INT_MAX) return text_fail(text, "it is past the limit of 2 GiB");
    if (stbi_info_from_memory(bytes, (int)size, &image->width, &image->height, NULL) &&
        (image->width > MAX_SIDE || image->height > MAX_SIDE))
        return text_fail(text, "it is past the limit of %d pixels a side", MAX_SIDE);
    rgba = stbi_load_from_memory(bytes, (int)size, &image->width, &image->height, NULL, 4);
    if (!rgba) {
        const char *reason = stbi_failure_reason();
        return text_fail(text, "not a readable image: %s", reason && *reason ? reason : "damaged");
    }
    size = (size_t)image->width * (size_t)image->height * sizeof(Color);
    image->pixels = text_keep(text, arena, rgba, size);
    stbi_image_free(rgba);
    return image->pixels && (size > 0 || text_fail(text, "it has no pixels"));
#else
    (void)image, (void)arena, (void)bytes, (void)size;
    return text_fail(text, "PNG and JPEG need stb_image: install libstb-dev and run make again");
#endif
}

const char *image_decode(Image *image, Arena *arena, Arena *scratch, const void *bytes, size_t size)
{
    Text *text = ARENA_NEW(scratch, Text);
    if (!text) return "out of memory";
    if (text_open(text, scratch, bytes, size) && is_ppm(text))
        return ppm_parse(image, arena, text) ? NULL : text->error;
    return stb_decode(image, arena, text, bytes, size) ? NULL : text->error;
}
