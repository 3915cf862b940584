#include "text.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\f\v\x1A"

bool text_fail(Text *text, const char *format, ...)
{
    va_list args;
    int used = text->line ? snprintf(text->error, sizeof text->error, "line %lu: ", text->line) : 0;
    va_start(args, format);
    vsnprintf(text->error + used, sizeof text->error - (size_t)used, format, args);
    va_end(args);
    return false;
}

static char *put_utf8(char *out, uint32_t code)
{
    static const uint32_t lead[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(lead[more] | code >> (6 * more));
    while (more-- > 0) *out++ = (char)(0x80 | (code >> (6 * more) & 0x3F));
    return out;
}

/* `high` is where the high byte of each unit is: 0 or 1. Writes at most 3 bytes for each unit, and
   returns how many in all. */
static size_t from_utf16(char *out, const uint8_t *in, size_t size, size_t high)
{
    char *start = out;
    uint32_t first_half = 0;
    for (size_t i = 0; i + 1 < size; i += 2) {
        uint32_t code = (uint32_t)in[i + high] << 8 | in[i + 1 - high];
        if ((code & 0xFC00) == 0xDC00) code = first_half ? first_half | (code & 0x3FF) : 0xFFFD;
        first_half = code >> 10 == 0xD800 >> 10 ? 0x10000 + ((code & 0x3FF) << 10) : 0;
        if (!first_half) out = put_utf8(out, code);
    }
    return (size_t)(out - start);
}

bool text_open(Text *text, Arena *scratch, const void *bytes, size_t size)
{
    bool big = size >= 2 && memcmp(bytes, "\xFE\xFF", 2) == 0;
    bool utf16 = big || (size >= 2 && memcmp(bytes, "\xFF\xFE", 2) == 0);
    char *copy = arena_alloc(scratch, size + (utf16 ? size / 2 : 0) + 1, 1);
    *text = (Text){.scratch = scratch, .next_line = 1};
    if (!copy) return text_fail(text, "out of memory");

    if (utf16) size = from_utf16(copy, bytes, size, big ? 0 : 1);
    else memcpy(copy, bytes, size);
    while (size > 0 && copy[size - 1] == 0) size--; /* some exporters write their terminator */
    copy[size] = 0;
    if (strlen(copy) != size) return text_fail(text, "not a text file: it holds a zero byte");
    text->at = copy + size;
    text->next = copy;
    return true;
}

bool text_next_line(Text *text)
{
    char *end = text->next;
    text->line = *end ? text->next_line : 0;
    if (!*end) return false;

    /* On any line, since files that were joined keep each part's mark. */
    if (strncmp(end, "\xEF\xBB\xBF", 3) == 0) end += 3;
    text->at = end + strspn(end, BLANKS);
    for (;;) {
        end += strcspn(end, "\r\n");
        text->next = end + (*end != 0) + (end[0] == '\r' && end[1] == '\n');
        text->next_line++;
        if (end == text->at || end[-1] != '\\' || *text->at == '#') break;
        memset(end - 1, ' ', (size_t)(text->next - end) + 1);
        end = text->next;
    }
    *end = 0;
    return true;
}

char *text_word(Text *text)
{
    char *word = text->at + strspn(text->at, BLANKS);
    if (!*word || *word == '#') return NULL;
    text->at = word + strcspn(word, BLANKS);
    if (*text->at) *text->at++ = 0;
    return word;
}

char *text_name(Text *text)
{
    char *name = text->at + strspn(text->at, BLANKS), *end = name;
    /* Only a '#' on its own starts a comment here: "Material #25" is a common name. */
    while (*end &&
           !(end > name && *end == '#' && strchr(BLANKS, end[-1]) && strchr(BLANKS, end[1])))
        end++;
    while (end > name && strchr(BLANKS, end[-1])) end--;
    if (end - name >= 2 && *name == '"' && strchr(name + 1, '"') == end - 1) name++, end--;
    *end = 0;
    text->at = end;
    return name;
}

bool text_number(Text *text, float *number)
{
    char *end;
    float value = strtof(text->at, &end);
    if (end == text->at || !strchr(BLANKS "#", *end)) return false;
    if (*end == '#' && end[-1] == '.') return false; /* "1.#INF" is not 1 and a comment */
    *number = value;
    text->at = end;
    return true;
}

bool text_numbers(Text *text, float *numbers, int least, int most)
{
    const char *word;
    int count = 0;
    for (; count < most && text_number(text, &numbers[count]); count++)
        if (!isfinite(numbers[count])) return text_fail(text, "number %d is not finite", count + 1);
    if (count == most) return true;
    word = text_word(text);
    if (word && strchr(word, ','))
        return text_fail(text, "\"%.40s\" is not a number: decimals need a point", word);
    if (word) return text_fail(text, "\"%.40s\" is not a number", word);
    return count >= least || text_fail(text, "needs %d numbers, and has %d", least, count);
}

bool text_is(const char *word, const char *keyword)
{
    for (; *word; word++, keyword++)
        if (tolower((unsigned char)*word) != tolower((unsigned char)*keyword)) return false;
    return !*keyword;
}

bool text_append(Text *text, List *list, const void *item, size_t size)
{
    if (list->count == list->capacity) {
        size_t capacity = list->capacity ? list->capacity * 2 : 16;
        void *items = NULL;
        if (capacity <= SIZE_MAX / size)
            items =
                arena_realloc(text->scratch, list->items, list->count * size, capacity * size, 0);
        if (!items) return text_fail(text, "out of memory");
        *list = (List){items, list->count, capacity};
    }
    memcpy((char *)list->items + list->count++ * size, item, size);
    return true;
}

void *text_keep(Text *text, Arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_memdup(arena, bytes, size, 0);
    if (!copy) text_fail(text, "out of memory");
    return copy;
}
