/* cell.h: turns one cell's text into values of its column's type. sheet.h lists the forms. */
#ifndef CONFIG_CELL_H
#define CONFIG_CELL_H

#include "csv.h"
#include "writer.h"

/* Sets of decimal marks. */
enum { MARK_POINT = 1, MARK_COMMA = 2 };

typedef struct CellReader {
    Writer *writer;
    char decimal;            /* the sheet's decimal mark, or 0 if not known */
    unsigned clear_marks;    /* gathers those that can only be decimal marks, as in 1.5 */
    unsigned doubtful_marks; /* gathers those that were only taken for one, as in 1.234 */
    Buffer scratch;
} CellReader;

/* Whether it is what a formula shows when it fails, such as #N/A. */
bool cell_is_error(CsvCell cell);

/* NULL if a cell of any type could hold this; otherwise what is wrong. */
const char *cell_problem(CsvCell cell);

/* Adds the values of a cell that has no cell_problem. Returns NULL, or what is wrong with it. */
const char *cell_read(CellReader *reader, WriterColumn *column, CsvCell cell);

#endif
