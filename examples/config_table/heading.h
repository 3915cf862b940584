/* heading.h: reads a column's heading, and finds the row of headings. sheet.h gives the form. */
#ifndef CONFIG_HEADING_H
#define CONFIG_HEADING_H

#include "csv.h"
#include "table.h"

typedef struct Heading {
    Text name;
    ConfigType type; /* CONFIG_MISSING for a column of notes */
    bool is_key;
    const char *problem; /* NULL, or what is wrong with it */
} Heading;

Heading heading_parse(CsvCell cell);

/* The text with its separator worked out, at the start of the header row; row is 0 without one. */
Csv heading_find_row(Text text);

#endif
