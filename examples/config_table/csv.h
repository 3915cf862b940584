/* csv.h: splits text into rows and cells, without copying it.

   Quoting is that of RFC 4180. Beyond it, a row may end in LF or CR alone, spaces around a cell are
   dropped, and a quote inside an unquoted cell is an ordinary character. */
#ifndef CONFIG_CSV_H
#define CONFIG_CSV_H

#include "text.h"

typedef struct Csv {
    Text rest;
    char separator;
    unsigned row;   /* from 1, as a spreadsheet counts: a line break in quotes starts none */
    unsigned cells; /* read so far in this row */
    bool in_row;
} Csv;

typedef struct CsvCell {
    Text text; /* if quoted, all between the quotes, still escaped */
    bool quoted;
    const char *problem; /* NULL, or what is wrong with its quotes */
} CsvCell;

/* Both return false at the end. csv_next_row skips what is left of the row before. */
bool csv_next_row(Csv *csv);
bool csv_next_cell(Csv *csv, CsvCell *cell);

/* Appends a quoted cell's text, or part of it, with "" as " and every line end as LF. */
void csv_unescape(Text text, Buffer *out);

#endif
