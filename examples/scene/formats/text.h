/* Reads the lines and words of an OBJ, MTL or plain PPM file, however it was saved: UTF-8, or
   UTF-16 with a byte order mark, with any line ends, with lines continued by '\'. */
#ifndef TEXT_H
#define TEXT_H

#include "arena.h"

typedef struct Text {
    Arena *scratch;  /* holds the text, and so every word; parsers keep their lists there too */
    char *at, *next; /* the rest of this line, and the lines after it */
    unsigned long line, next_line;
    char error[200];
} Text;

bool text_open(Text *text, Arena *scratch, const void *bytes, size_t size);
bool text_next_line(Text *text);

/* The next word of the line, or NULL at its end or at a comment. */
char *text_word(Text *text);

/* The rest of the line as one name, which may hold spaces, without quotes or a comment. */
char *text_name(Text *text);

/* Takes the next word only if all of it is a number. */
bool text_number(Text *text, float *number);

/* Takes from `least` to `most` finite numbers, or fails and says what stands there instead. */
bool text_numbers(Text *text, float *numbers, int least, int most);

/* Compares whole words, in any letter case. */
bool text_is(const char *word, const char *keyword);

/* Notes the error, with the number of the line being read, and returns false. */
bool text_fail(Text *text, const char *format, ...);

/* A growing array in the scratch arena. Zero it to start. */
typedef struct List {
    void *items;
    size_t count, capacity;
} List;

bool text_append(Text *text, List *list, const void *item, size_t size);

/* Copies bytes out of the scratch arena into a lasting one. Fails the text if it cannot. */
void *text_keep(Text *text, Arena *arena, const void *bytes, size_t size);

#endif
