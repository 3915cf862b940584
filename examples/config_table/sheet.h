/* sheet.h: converts a designer's CSV into a config table, in memory. enemies.csv is a sample.

   THE FILE is UTF-8 or UTF-16, with or without a byte order mark, with any line ends, and with
   commas, semicolons or tabs between its cells. Empty rows, and titles above the header, are
   skipped. So is a row whose key starts with #. ASCII case matters only in string values.

   THE HEADER gives each column as name:type. One int or string column adds the word key, as in
   "id:string key". A column with no type is left out: with a warning, unless it starts with #.

       int              -12   1.0   1,234,567                     64 bits
       float            1.5   1,5   2E-3   15%   1.234,5          32 bits
       bool             true   false   yes   no   1   0
       string           any text; spaces at its ends are kept only inside quotes
       vec2 vec3 vec4   1 2 3   (1, 2, 3)   1,5|2,5|0             floats
       int[] float[] bool[] string[]        sword|shield          any number of values

   An empty cell is 0, false, "" or an empty list. The values of a vector or list are separated by
   the first of these that it has: "|", ";", a line break, ", ", a space (not for strings), ",". A
   separator at the end is dropped, so "Hello, you|" is a list of one.

   1,234 AND 1.234 are never guessed to be thousands. In a float, the mark is a decimal one if
   other cells prove that (1,5 or 1.5) and none says otherwise; in a comma-separated file a point
   needs no proof. All other such numbers are errors, unless the decimal mark is given.

   LIMITS, besides those of table.h: a file of 64 MiB, 16 million values, a header within the first
   100 rows and 16,384 cells, and 64 digits in a number. */
#ifndef CONFIG_SHEET_H
#define CONFIG_SHEET_H

#include "buffer.h"

enum { SHEET_MAX_BYTES = 64 * 1024 * 1024 };

typedef struct SheetOptions {
    char decimal; /* '.' or ','; 0 leaves it to the sheet */
    /* Gets the first 20 errors and 20 warnings, each as one line with its row and column. */
    void (*report)(void *user, bool is_error, const char *line);
    void *user;
} SheetOptions;

/* Returns the table, whose bytes the caller frees. After any error they are NULL. */
Buffer sheet_convert(const void *bytes, size_t size, const SheetOptions *options);

#endif
