#include "text.h"

#include <ctype.h>
#include <iconv.h>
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

/* Returns the size of the UTF-8, or SIZE_MAX if the bytes are not valid UTF-16. */
static size_t from_utf16(char *out, size_t room, const void *bytes, size_t size)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    char *in = (char *)bytes;
    size_t left = room;
    if (converter == (iconv_t)-1) return SIZE_MAX;
    iconv(converter, &in, &size, &out, &left);
    iconv_close(converter);
    return size == 0 ? room - left : SIZE_MAX;
}

bool text_open(Text *text, Arena *scratch, const void *bytes, size_t size)
{
    bool utf16 = size >= 2 && (!memcmp(bytes, "\xFE\xFF", 2) || !memcmp(bytes, "\xFF\xFE", 2));
    size_t room = size + (utf16 ? size / 2 : 0); /* two bytes of UTF-16 become at most three */
    char *copy = arena_alloc(scratch, room + 1, 1);
    *text = (Text){.scratch = scratch, .next_line = 1};
    if (!copy) return text_fail(text, "out of memory");

    if (utf16) size = from_utf16(copy, room, bytes, size);
    else memcpy(copy, bytes, size);
    if (size == SIZE_MAX) return text_fail(text, "it is not valid UTF-16: save it as UTF-8");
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
