/* error.c: see error.h. */
#include "error.h"

#include <stdarg.h>
#include <stdio.h>

bool fail(Error *error, const char *format, ...)
{
    Error fresh;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
    va_end(arguments);

    for (char *c = fresh.text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7F) *c = '?';
    *error = fresh;
    return false;
}
