/* sheet.c: walks the rows and columns of a CSV, and says where each problem is. See sheet.h. */
#include "sheet.h"

#include "cell.h"
#include "heading.h"
#include "number.h"

#include <stdarg.h>
#include <stdio.h>

enum { MAX_REPORTS = 20, MAX_WIDTH = 16384 };

typedef struct Place {
    unsigned row, column; /* both from 1 */
    Text text;
} Place;

typedef struct Field {
    Text heading;
    WriterColumn *column; /* NULL if it is left out */
} Field;

typedef struct Sheet {
    const SheetOptions *options;
    Csv csv;
    Field *fields; /* one for each cell of the header */
    unsigned width, key_field, errors, warnings;
    Place first_doubt[MARK_COMMA + 1]; /* by mark */
    CellReader reader;
    Writer writer;
} Sheet;

/* ---- Messages -------------------------------------------------------------------------------- */

static void report(Sheet *sheet, bool is_error, const char *format, ...)
{
    unsigned count = is_error ? ++sheet->errors : ++sheet->warnings;
    if (count > MAX_REPORTS) return;

    char line[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    sheet->options->report(sheet->options->user, is_error, line);
}

/* row 7, column C (health:int): "lots" is not a number */
static void report_at(Sheet *sheet, bool is_error, Place place, const char *problem)
{
    char letters[8] = {0}, *letter = letters + sizeof letters - 1, heading[80] = "";
    for (unsigned n = place.column; n > 0; n = (n - 1) / 26) *--letter = (char)('A' + (n - 1) % 26);

    const Field *field = place.column <= sheet->width ? &sheet->fields[place.column - 1] : NULL;
    if (field && field->column)
        snprintf(heading, sizeof heading, " (%s)", text_excerpt(field->heading).text);
    report(sheet, is_error, "row %u, column %s%s: \"%s\" %s", place.row, letter, heading,
           text_excerpt(place.text).text, problem);
}

static Place here(const Sheet *sheet, CsvCell cell)
{
    return (Place){sheet->csv.row, sheet->csv.cells, cell.text};
}

static void report_duplicate(void *user, const char *key, unsigned row, unsigned first_row)
{
    Sheet *sheet = user;
    char problem[64];
    snprintf(problem, sizeof problem, "is a duplicate of the key in row %u", first_row);
    report_at(sheet, true, (Place){row, sheet->key_field, {key, key + strlen(key)}}, problem);
}

/* ---- The header ------------------------------------------------------------------------------ */

static const char *add_column(Sheet *sheet, Heading heading, Field *field)
{
    Writer *writer = &sheet->writer;
    if (writer->column_count == CONFIG_MAX_COLUMNS) return "is past the limit of 256 columns";
    if (heading.is_key && sheet->key_field) return "is a second key";

    char name[CONFIG_MAX_NAME + 1] = {0};
    memcpy(name, heading.name.at, text_size(heading.name));
    for (uint32_t i = 0; i < writer->column_count && !writer->strings.failed; i++)
        if (config_same_name(writer->strings.bytes + writer->columns[i].name, name))
            return "has the name of an earlier column";

    if (heading.is_key) {
        sheet->key_field = sheet->csv.cells;
        writer->key_column = writer->column_count;
    }
    field->column = writer_add_column(writer, name, heading.type);
    return NULL;
}

static void read_heading(Sheet *sheet, CsvCell cell)
{
    Field *field = &sheet->fields[sheet->csv.cells - 1];
    field->heading = text_trim(cell.text);

    Heading heading = heading_parse(cell);
    const char *problem = heading.problem;
    if (!problem && heading.type.kind != CONFIG_MISSING)
        problem = add_column(sheet, heading, field);
    if (problem) report_at(sheet, true, here(sheet, cell), problem);
    else if (!field->column && text_size(field->heading) > 0 && *field->heading.at != '#')
        report_at(sheet, false, here(sheet, cell), "has no type, so the column is left out");
}

static void read_header(Sheet *sheet)
{
    CsvCell cell;
    for (Csv ahead = sheet->csv; csv_next_cell(&ahead, &cell);) sheet->width++;
    if (sheet->width == 0) {
        report(sheet, true,
               "found no header: a row such as \"id:string key,health:int\" must be "
               "among the first 100");
    } else if (sheet->width > MAX_WIDTH) {
        report(sheet, true, "row %u: the header has over %d cells", sheet->csv.row, MAX_WIDTH);
    } else if (!(sheet->fields = calloc(sheet->width, sizeof *sheet->fields))) {
        report(sheet, true, "out of memory");
    } else {
        while (csv_next_cell(&sheet->csv, &cell)) read_heading(sheet, cell);
        if (sheet->errors == 0 && !sheet->key_field)
            report(sheet, true, "row %u: no column is the key: mark one, as in \"id:string key\"",
                   sheet->csv.row);
    }
}

/* ---- Rows ------------------------------------------------------------------------------------ */

/* What must be known of a row before its cells are read. */
typedef struct Glance {
    CsvCell key;
    unsigned filled; /* cells that are not empty */
    bool skip;       /* it is empty, or a comment */
} Glance;

static Glance glance_at_row(const Sheet *sheet)
{
    Csv ahead = sheet->csv;
    Glance row = {.key = {.text = {ahead.rest.at, ahead.rest.at}}, .skip = true};
    bool broken = false;
    for (CsvCell cell; csv_next_cell(&ahead, &cell);) {
        cell.text = text_trim(cell.text);
        broken |= cell.problem != NULL;
        bool is_key = ahead.cells == sheet->key_field;
        if (is_key) row.key = cell;
        if (text_size(cell.text) == 0) continue;
        /* The key decides, or without one the first text. #N/A is no comment. */
        if (row.filled++ == 0 || is_key) row.skip = *cell.text.at == '#' && !cell_is_error(cell);
    }
    if (broken) row.skip = false; /* an open quote may have swallowed other rows */
    return row;
}

static const char *read_cell(Sheet *sheet, CsvCell cell)
{
    const Field *field = &sheet->fields[sheet->csv.cells - 1];
    if (!field->column) {
        bool lost = text_size(field->heading) == 0 && text_size(text_trim(cell.text)) > 0;
        return lost && !cell.problem ? "is in a column with no heading" : cell.problem;
    }
    const char *problem = cell_problem(cell);
    if (problem) return problem;

    sheet->reader.doubtful_marks = 0;
    problem = cell_read(&sheet->reader, field->column, cell);
    for (unsigned mark = MARK_POINT; mark <= MARK_COMMA; mark++)
        if (sheet->reader.doubtful_marks & mark && sheet->first_doubt[mark].row == 0)
            sheet->first_doubt[mark] = here(sheet, cell);
    return problem;
}

static const char *key_problem(CsvCell key)
{
    if (cell_problem(key)) return cell_problem(key);
    if (text_size(key.text) == 0) return "is no key: fill it in, or put # before a row of notes";
    if (text_size(key.text) > CONFIG_MAX_NAME) return "is a key of over 255 bytes";
    return text_name_problem(key.text);
}

/* Adds the key, before the rest of its row. A row whose key is bad is not read any further. */
static bool read_key(Sheet *sheet, Glance row)
{
    Place place = {sheet->csv.row, sheet->key_field, row.key.text};
    WriterColumn *column = sheet->fields[sheet->key_field - 1].column;
    const char *problem = key_problem(row.key);
    if (!problem) problem = cell_read(&sheet->reader, column, row.key);

    bool is_heading = row.filled == 1 && sheet->writer.column_count > 1;
    if (problem) report_at(sheet, true, place, problem);
    else if (is_heading || text_is(place.text, "total"))
        report_at(sheet, false, place, "becomes a row: put # before it if it is a note or a total");
    return !problem;
}

static void read_row(Sheet *sheet)
{
    Glance row = glance_at_row(sheet);
    if (row.skip || !read_key(sheet, row)) return;

    CsvCell cell;
    while (csv_next_cell(&sheet->csv, &cell)) {
        if (sheet->csv.cells > sheet->width) {
            report_at(sheet, true, here(sheet, cell),
                      "is past the last heading: does a cell with a separator in it lack quotes?");
            break;
        }
        const char *problem = sheet->csv.cells == sheet->key_field ? NULL : read_cell(sheet, cell);
        if (problem) report_at(sheet, true, here(sheet, cell), problem);
    }
    writer_end_row(&sheet->writer, sheet->csv.row);
}

/* Returns whether it got to the end. */
static bool read_rows(Sheet *sheet)
{
    while (sheet->errors <= MAX_REPORTS && csv_next_row(&sheet->csv)) {
        read_row(sheet);
        bool rows = writer_rows(&sheet->writer) > CONFIG_MAX_ROWS;
        if (!rows && sheet->writer.values <= WRITER_MAX_VALUES) continue;
        report(sheet, true, "row %u: the table is past its limit of %d %s", sheet->csv.row,
               rows ? CONFIG_MAX_ROWS : WRITER_MAX_VALUES, rows ? "rows" : "values");
        return false;
    }
    return sheet->errors <= MAX_REPORTS;
}

/* ---- The whole sheet ------------------------------------------------------------------------- */

/* Numbers like 1.234 were read as decimals. Only now can the rest of the sheet confirm that. */
static void check_doubts(Sheet *sheet)
{
    unsigned proven = sheet->reader.clear_marks;
    if (proven == 0 && sheet->csv.separator == ',') proven = MARK_POINT;
    for (unsigned mark = MARK_POINT; mark <= MARK_COMMA; mark++)
        if (sheet->first_doubt[mark].row > 0 && proven != mark)
            report_at(sheet, true, sheet->first_doubt[mark], number_ambiguous);
}

static void convert(Sheet *sheet, Text text, Buffer *table)
{
    sheet->csv = heading_find_row(text);
    read_header(sheet);
    if (sheet->errors > 0 || !read_rows(sheet)) return;
    check_doubts(sheet);
    table->failed = sheet->reader.scratch.failed;
    writer_finish(&sheet->writer, table, report_duplicate, sheet);
}

static bool is_workbook(const void *bytes, size_t size)
{
    return size >= 4 && (!memcmp(bytes, "PK\3\4", 4) || !memcmp(bytes, "\xD0\xCF\x11\xE0", 4));
}

Buffer sheet_convert(const void *bytes, size_t size, const SheetOptions *options)
{
    Sheet sheet = {.options = options};
    sheet.reader = (CellReader){.writer = &sheet.writer, .decimal = options->decimal};
    Buffer table = {0}, decoded = {0};

    if (size > SHEET_MAX_BYTES) {
        report(&sheet, true, "the file is past the limit of %d MiB", SHEET_MAX_BYTES >> 20);
    } else if (is_workbook(bytes, size)) {
        report(&sheet, true, "this is a workbook: save its sheet as \"CSV UTF-8\"");
    } else {
        Text text = text_decode(bytes, size, &decoded);
        if (!decoded.failed) convert(&sheet, text, &table);
    }
    if (table.failed || decoded.failed) report(&sheet, true, "out of memory");
    if (sheet.warnings > MAX_REPORTS)
        options->report(options->user, false, "there are more warnings");
    if (sheet.errors > MAX_REPORTS) options->report(options->user, true, "there are more errors");

    writer_destroy(&sheet.writer);
    free(sheet.fields);
    free(sheet.reader.scratch.bytes);
    free(decoded.bytes);
    if (sheet.errors == 0) return table;
    free(table.bytes);
    return (Buffer){0};
}
