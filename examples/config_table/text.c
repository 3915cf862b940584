/* text.c: see text.h. */
#include "text.h"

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

static void add_character(Buffer *out, uint32_t code)
{
    static const unsigned char lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    size_t more = code >= 0x10000 ? 3 : code >= 0x800 ? 2 : code >= 0x80 ? 1 : 0;
    unsigned char bytes[4];
    for (size_t i = more; i > 0; i--, code >>= 6) bytes[i] = (unsigned char)(0x80 | (code & 0x3F));
    bytes[0] = (unsigned char)(lead[more] | code);
    buffer_add(out, bytes, more + 1);
}

/* ---- UTF-16 ---------------------------------------------------------------------------------- */

/* Which byte of each pair is the high one, or -1 if this is not UTF-16. Without a byte order mark,
   the zeros in the first ASCII characters tell. */
static int high_byte(const unsigned char *bytes, size_t size)
{
    if (size >= 2 && bytes[0] == 0xFF && bytes[1] == 0xFE) return 1;
    if (size >= 2 && bytes[0] == 0xFE && bytes[1] == 0xFF) return 0;
    if (size >= 4 && bytes[0] && !bytes[1] && bytes[2] && !bytes[3]) return 1;
    if (size >= 4 && !bytes[0] && bytes[1] && !bytes[2] && bytes[3]) return 0;
    return -1;
}

static uint32_t read_unit(const unsigned char *pair, int high)
{
    return (uint32_t)pair[high] << 8 | pair[1 - high];
}

/* Half a surrogate pair, or half a unit, comes out as invalid UTF-8. */
static void add_utf16(Buffer *out, const unsigned char *bytes, size_t size, int high)
{
    for (size_t i = 0; i + 2 <= size; i += 2) {
        uint32_t code = read_unit(bytes + i, high);
        uint32_t next = i + 4 <= size ? read_unit(bytes + i + 2, high) : 0;
        if ((code & 0xFC00) == 0xD800 && (next & 0xFC00) == 0xDC00) {
            code = 0x10000 + ((code & 0x3FF) << 10 | (next & 0x3FF));
            i += 2;
        }
        add_character(out, code);
    }
    if (size % 2) buffer_add(out, "\xFF", 1);
}

Text text_decode(const void *bytes, size_t size, Buffer *storage)
{
    int high = high_byte(bytes, size);
    if (high >= 0) {
        add_utf16(storage, bytes, size, high);
        bytes = storage->bytes;
        size = storage->size;
    }
    if (size == 0) bytes = "";

    Text text = {bytes, (const char *)bytes + size};
    text_take(&text, "\xEF\xBB\xBF");
    text_take_last(&text, "\x1A"); /* the end-of-file mark of old Windows tools */
    return text;
}
