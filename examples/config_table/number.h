/* number.h: reads numbers as spreadsheets show them in any country, whatever the C locale is.

   -12   +1.5   1,5   1.5E-3   15%   1,234.5   1.234,5   1,234,567   1'234   1 234 (no-break space)

   One form has two meanings: 1,234 and 1.234 are each about one in some countries, and over a
   thousand in others. */
#ifndef CONFIG_NUMBER_H
#define CONFIG_NUMBER_H

#include "text.h"

#include <stdint.h>

enum { NUMBER_MAX_DIGITS = 64 };

/* The value is digits * 10^exponent. */
typedef struct Number {
    char digits[NUMBER_MAX_DIGITS + 1];
    int exponent;
    bool negative;
    char mark;     /* its decimal mark: '.', ',' or 0 */
    bool doubtful; /* that mark was read as a decimal one, but might separate thousands */
} Number;

/* Each returns NULL, or what is wrong. decimal is the sheet's decimal mark, or 0 if not known. */
const char *number_parse(Text text, char decimal, Number *number);
const char *number_to_int(const Number *number, int64_t *value);
const char *number_to_float(const Number *number, float *value);

extern const char number_ambiguous[];

#endif
