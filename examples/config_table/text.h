/* text.h: pieces of UTF-8 text, and the encodings that spreadsheets save it in. */
#ifndef CONFIG_TEXT_H
#define CONFIG_TEXT_H

#include "buffer.h"

typedef struct Text {
    const char *at, *end;
} Text;

typedef struct Excerpt {
    char text[64];
} Excerpt;

static inline size_t text_size(Text text)
{
    return (size_t)(text.end - text.at);
}

/* The bytes as UTF-8, without a byte order mark. UTF-16 of either order is converted into storage,
   which must be empty. Nothing is refused here, so that text_problem can later find the cell at
   fault. */
Text text_decode(const void *bytes, size_t size, Buffer *storage);

/* NULL for UTF-8 with no control character but tabs and line ends; otherwise what is wrong. */
const char *text_problem(Text text);

/* The same for a key or a column's name, in which a space must also be one that can be typed. */
const char *text_name_problem(Text text);

/* These ignore ASCII letter case. The last two remove the word if it is there. */
bool text_is(Text text, const char *word);
bool text_take(Text *text, const char *word);
bool text_take_last(Text *text, const char *word);

/* The first c, or text.end. */
const char *text_find(Text text, char c);

/* Without spaces at either end, including the no-break and invisible ones that pasting brings. */
Text text_trim(Text text);

/* The start of any text, made safe to print in one line. */
Excerpt text_excerpt(Text text);

#endif
