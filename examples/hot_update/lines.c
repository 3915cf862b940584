/* lines.c: see lines.h. */
#include "lines.h"

#include <string.h>

static bool take(Lines *lines, const char *prefix)
{
    size_t size = strlen(prefix);
    if ((size_t)(lines->end - lines->at) < size || memcmp(lines->at, prefix, size) != 0)
        return false;
    lines->at += size;
    return true;
}

static char *trim(char *text)
{
    size_t size = strlen(text);
    while (size > 0 && (text[size - 1] == ' ' || text[size - 1] == '\t')) text[--size] = 0;
    return text + strspn(text, " \t");
}

Lines lines_start(const char *text, size_t size)
{
    Lines lines = {text, text + size, 0, ""};
    take(&lines, "\xEF\xBB\xBF");
    return lines;
}

static bool read_line(Lines *lines, Error *error)
{
    lines->number++;
    while (take(lines, " ") || take(lines, "\t")) continue;

    size_t size = 0;
    while (lines->at < lines->end && *lines->at != '\r' && *lines->at != '\n') {
        if (*lines->at == 0) return fail(error, "has a 0 byte: save the file as UTF-8 text");
        if (size == LINE_MAX_BYTES) return fail(error, "is over %d bytes long", LINE_MAX_BYTES);
        lines->line[size++] = *lines->at++;
    }
    lines->line[size] = 0;
    take(lines, "\r");
    take(lines, "\n");
    return true;
}

bool lines_next(Lines *lines, Error *error)
{
    while (lines->at < lines->end) {
        if (!read_line(lines, error)) return false;
        if (*trim(lines->line) && lines->line[0] != '#') return true;
    }
    lines->line[0] = 0;
    return true;
}

char *lines_cut(char **rest, const char *separators)
{
    char *word = *rest;
    *rest += strcspn(word, separators);
    if (**rest) *(*rest)++ = 0;
    return trim(word);
}
