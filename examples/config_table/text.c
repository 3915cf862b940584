/* text.c: see text.h. */
#include "text.h"

#include <iconv.h>
#include <stdint.h>

/* ---- Searching ------------------------------------------------------------------------------- */

static int fold_case(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool text_take(Text *text, const char *word)
{
    const char *at = text->at;
    for (; *word; word++, at++)
        if (at == text->end || fold_case(*at) != fold_case(*word)) return false;
    text->at = at;
    return true;
}

bool text_is(Text text, const char *word)
{
    return text_take(&text, word) && text.at == text.end;
}

bool text_take_last(Text *text, const char *word)
{
    size_t size = strlen(word);
    if (size > text_size(*text) || !text_is((Text){text->end - size, text->end}, word))
        return false;
    text->end -= size;
    return true;
}

const char *text_find(Text text, char c)
{
    while (text.at < text.end && *text.at != c) text.at++;
    return text.at;
}

static bool take_space(Text *text, bool (*take)(Text *, const char *))
{
    static const char *const spaces[] = {
        " ", "\t", "\r", "\n", "\xC2\xA0", "\xE2\x80\x8B", "\xE3\x80\x80", "\xEF\xBB\xBF"};
    for (size_t i = 0; i < sizeof spaces / sizeof *spaces; i++)
        if (take(text, spaces[i])) return true;
    return false;
}

static bool is_visible_ascii(char c)
{
    return c > ' ' && c <= '~';
}

Text text_trim(Text text)
{
    while (text.at < text.end && !is_visible_ascii(text.at[0]))
        if (!take_space(&text, text_take)) break;
    while (text.at < text.end && !is_visible_ascii(text.end[-1]))
        if (!take_space(&text, text_take_last)) break;
    return text;
}

/* ---- UTF-8 ----------------------------------------------------------------------------------- */

/* Removes the first character and returns it. A byte that starts none is removed and gives -1. */
static int32_t take_character(Text *text)
{
    static const int32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    int32_t code = (unsigned char)*text->at++;
    if (code < 0x80) return code;

    size_t more = code >= 0xF0 ? 3 : code >= 0xE0 ? 2 : 1;
    if (code < 0xC0 || code > 0xF4 || more > text_size(*text)) return -1;
    code &= 0x3F >> more;
    for (size_t i = 0; i < more; i++) {
        if ((text->at[i] & 0xC0) != 0x80) return -1;
        code = code << 6 | (text->at[i] & 0x3F);
    }
    if (code < smallest[more] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return -1;
    text->at += more;
    return code;
}

static bool is_control(int32_t code)
{
    return code < 0x20 || (code >= 0x7F && code < 0xA0);
}

const char *text_problem(Text text)
{
    while (text.at < text.end) {
        int32_t code = take_character(&text);
        if (code < 0) return "is not valid Unicode: save the sheet as \"CSV UTF-8\"";
        if (is_control(code) && code != '\t' && code != '\r' && code != '\n')
            return "has a control character in it";
    }
    return NULL;
}

const char *text_name_problem(Text text)
{
    for (Text rest = text; rest.at < rest.end; rest.at++) {
        Text here = rest;
        if (*here.at != ' ' && !is_visible_ascii(*here.at) && take_space(&here, text_take))
            return "has a tab, a line break, or a no-break or invisible space in it";
    }
    return text_problem(text);
}

Excerpt text_excerpt(Text text)
{
    Excerpt excerpt = {{0}};
    char *out = excerpt.text;
    while (text.at < text.end && out < excerpt.text + sizeof excerpt.text - 8) {
        const char *start = text.at;
        if (is_control(take_character(&text))) *out++ = '?';
        else
            while (start < text.at) *out++ = *start++;
    }
    if (text.at < text.end) memcpy(out, "...", 4);
    return excerpt;
}

/* ---- UTF-16 ---------------------------------------------------------------------------------- */

/* NULL if this is not UTF-16. Without a byte order mark, the first ASCII characters' zeros tell. */
static const char *utf16_name(const unsigned char *bytes, size_t size)
{
    if (size >= 2 && bytes[0] == 0xFF && bytes[1] == 0xFE) return "UTF-16LE";
    if (size >= 2 && bytes[0] == 0xFE && bytes[1] == 0xFF) return "UTF-16BE";
    if (size >= 4 && bytes[0] && !bytes[1] && bytes[2] && !bytes[3]) return "UTF-16LE";
    if (size >= 4 && !bytes[0] && bytes[1] && !bytes[2] && bytes[3]) return "UTF-16BE";
    return NULL;
}

/* The text ends at a fault, with a byte that is not UTF-8, so that the cell at fault is named. */
static Buffer from_utf16(const char *name, const void *bytes, size_t size)
{
    size_t room = size + size / 2 + 1, left = room; /* two bytes become at most three */
    char *in = (char *)bytes, *start = malloc(room), *out = start;
    iconv_t converter = start ? iconv_open("UTF-8", name) : (iconv_t)-1;
    if (converter == (iconv_t)-1) return (Buffer){.bytes = start, .failed = true};
    iconv(converter, &in, &size, &out, &left);
    iconv_close(converter);
    if (size > 0) *out++ = '\xFF';
    return (Buffer){.bytes = start, .size = (size_t)(out - start), .capacity = room};
}

Text text_decode(const void *bytes, size_t size, Buffer *storage)
{
    const char *utf16 = utf16_name(bytes, size);
    if (utf16) {
        *storage = from_utf16(utf16, bytes, size);
        bytes = storage->bytes;
        size = storage->size;
    }
    if (size == 0) bytes = "";

    Text text = {bytes, (const char *)bytes + size};
    text_take(&text, "\xEF\xBB\xBF");
    text_take_last(&text, "\x1A"); /* the end-of-file mark of old Windows tools */
    return text;
}
