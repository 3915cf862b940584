/* number.c: see number.h. */
#include "number.h"

#include <math.h>
#include <stdio.h>

const char number_ambiguous[] = "is ambiguous, as its mark may separate decimals or thousands: "
                                "write it another way, or pass --decimal=point or --decimal=comma";
static const char not_a_number[] = "is not a number";

static bool starts_with_digit(Text text)
{
    return text.at < text.end && *text.at >= '0' && *text.at <= '9';
}

/* Appends a run of digits and returns its length. */
static size_t take_digits(Text *text, Number *number)
{
    size_t before = strlen(number->digits), size = before;
    while (starts_with_digit(*text) && size < NUMBER_MAX_DIGITS)
        number->digits[size++] = *text->at++;
    return size - before;
}

static bool take_sign(Text *text)
{
    if (text_take(text, "-") || text_take(text, "\xE2\x88\x92")) return true;
    text_take(text, "+");
    return false;
}

/* Appends each group of three digits that follows, all behind the same mark. */
static void take_thousands(Text *text, char decimal, Number *number)
{
    static const char *const marks[] = {",", ".", "'", "\xE2\x80\x99", "\xC2\xA0", "\xE2\x80\xAF"};
    const char *start = text->at;
    for (size_t i = 0; i < sizeof marks / sizeof *marks && text->at == start; i++) {
        while (*marks[i] != decimal) {
            Text rest = *text;
            Number longer = *number;
            if (!text_take(&rest, marks[i]) || take_digits(&rest, &longer) != 3) break;
            *text = rest;
            *number = longer;
        }
    }
}

static bool take_exponent(Text *text, Number *number)
{
    bool negative = take_sign(text);
    if (!starts_with_digit(*text)) return false;

    int exponent = 0;
    for (; starts_with_digit(*text); text->at++)
        if (exponent < 1000) exponent = exponent * 10 + (*text->at - '0');
    number->exponent += negative ? -exponent : exponent;
    return true;
}

static bool parse_with_mark(Text text, char decimal, Number *number)
{
    *number = (Number){.negative = take_sign(&text)};
    size_t leading = take_digits(&text, number);
    bool scientific = text_find(text, 'e') < text.end || text_find(text, 'E') < text.end;
    if (leading >= 1 && leading <= 3 && number->digits[0] != '0' && !scientific)
        take_thousands(&text, decimal, number);

    if (text_take(&text, decimal == '.' ? "." : ",")) {
        number->mark = decimal;
        number->exponent = -(int)take_digits(&text, number);
    }
    if (text_take(&text, "e") && !take_exponent(&text, number)) return false;
    if (text_is(text_trim(text), "%")) number->exponent -= 2;
    else if (text_size(text) > 0) return false;
    return number->digits[0] != 0;
}

const char *number_parse(Text text, char decimal, Number *number)
{
    Number with_point, with_comma;
    bool point = parse_with_mark(text, '.', &with_point);
    bool comma = parse_with_mark(text, ',', &with_comma);
    if (!point && !comma) return not_a_number;
    if ((decimal == '.' && !point) || (decimal == ',' && !comma))
        return "does not use the decimal mark that --decimal gives";

    if (decimal) *number = decimal == '.' ? with_point : with_comma;
    else *number = !point || (comma && with_comma.mark) ? with_comma : with_point;
    number->doubtful = !decimal && point && comma && number->mark;
    return NULL;
}

const char *number_to_int(const Number *number, int64_t *value)
{
    if (number->doubtful) return number_ambiguous;

    const uint64_t limit = (uint64_t)INT64_MAX + number->negative;
    int count = (int)strlen(number->digits), whole = count + number->exponent;
    uint64_t size = 0;
    for (int i = 0; i < count || i < whole; i++) {
        unsigned digit = i < count ? (unsigned)(number->digits[i] - '0') : 0;
        if (i >= whole && digit != 0) return "is not a whole number";
        if (i >= whole) continue;
        if (size > (limit - digit) / 10) return "does not fit a 64-bit int";
        size = size * 10 + digit;
    }
    /* Excel saves 123456789012 as 1.23457E+11, unless the cell has a number format. */
    if (number->exponent > 0 && size >= 100000000000)
        return "may have been rounded by the spreadsheet: write out all of its digits";

    *value = number->negative && size > 0 ? -(int64_t)(size - 1) - 1 : (int64_t)size;
    return NULL;
}

const char *number_to_float(const Number *number, float *value)
{
    /* With no decimal mark in it, strtof reads this alike in every locale. */
    char plain[NUMBER_MAX_DIGITS + 16];
    snprintf(plain, sizeof plain, "%se%d", number->digits, number->exponent);
    float size = strtof(plain, NULL);

    bool zero = number->digits[strspn(number->digits, "0")] == 0;
    if (isinf(size) || (size == 0 && !zero)) return "does not fit a 32-bit float";
    *value = number->negative && !zero ? -size : size;
    return NULL;
}
