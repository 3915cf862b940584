/* cell.c: see cell.h. */
#include "cell.h"

#include "number.h"

static bool is_one_of(Text text, const char *const *words)
{
    while (*words && !text_is(text, *words)) words++;
    return *words != NULL;
}

bool cell_is_error(CsvCell cell)
{
    static const char *const errors[] = {"#N/A",  "#REF!",  "#VALUE!", "#DIV/0!", "#NAME?",
                                         "#NUM!", "#NULL!", "#ERROR!", "#SPILL!", NULL};
    return is_one_of(cell.text, errors);
}

const char *cell_problem(CsvCell cell)
{
    if (cell.problem) return cell.problem;
    if (cell_is_error(cell)) return "is the error of a formula";
    return text_problem(cell.text);
}

/* ---- One value ------------------------------------------------------------------------------- */

static const char *read_bool(CellReader *reader, WriterColumn *column, Text text)
{
    /* A spreadsheet saves TRUE and FALSE in its own language. */
    static const char *const yes[] = {"true", "yes",  "y",    "on",        "1",
                                      "wahr", "vrai", "vero", "verdadero", NULL};
    static const char *const no[] = {"false",  "no",   "n",     "off", "0",
                                     "falsch", "faux", "falso", NULL};
    bool value = is_one_of(text, yes);
    if (!value && !is_one_of(text, no)) return "is neither true nor false";
    writer_add_bool(reader->writer, column, value);
    return NULL;
}

static const char *read_number(CellReader *reader, WriterColumn *column, Text text)
{
    Number number;
    const char *problem = number_parse(text, reader->decimal, &number);
    if (problem) return problem;

    if (column->type.kind == CONFIG_INT) {
        int64_t value;
        problem = number_to_int(&number, &value);
        if (!problem) writer_add_int(reader->writer, column, value);
    } else {
        float value;
        problem = number_to_float(&number, &value);
        if (!problem) writer_add_float(reader->writer, column, value);
    }
    unsigned *marks = number.doubtful ? &reader->doubtful_marks : &reader->clear_marks;
    if (!problem && number.mark) *marks |= number.mark == '.' ? MARK_POINT : MARK_COMMA;
    return problem;
}

static const char *read_value(CellReader *reader, WriterColumn *column, Text text, bool quoted)
{
    if (column->type.kind == CONFIG_BOOL) return read_bool(reader, column, text);
    if (column->type.kind != CONFIG_STRING) return read_number(reader, column, text);

    if (quoted) {
        reader->scratch.size = 0;
        csv_unescape(text, &reader->scratch);
        writer_add_string(reader->writer, column, reader->scratch.bytes, reader->scratch.size);
    } else {
        writer_add_string(reader->writer, column, text.at, text_size(text));
    }
    return NULL;
}

/* ---- Vectors and lists ----------------------------------------------------------------------- */

static size_t count_of(Text text, const char *word)
{
    size_t count = 0;
    for (; text.at < text.end; text.at++) {
        Text rest = text;
        count += text_take(&rest, word);
    }
    return count;
}

static Text without_brackets(Text text)
{
    Text round = text, square = text;
    if (text_take(&round, "(") && text_take_last(&round, ")")) return text_trim(round);
    if (text_take(&square, "[") && text_take_last(&square, "]")) return text_trim(square);
    return text;
}

static char choose_separator(Text text, ConfigKind kind)
{
    if (count_of(text, "|")) return '|';
    if (count_of(text, ";")) return ';';
    if (count_of(text, "\n")) return '\n';
    if (kind == CONFIG_STRING || count_of(text, ", ")) return ',';
    return count_of(text, " ") ? ' ' : ',';
}

/* Whether commas that seem to separate a list's numbers might be inside them: 1,5 or 1,5, 2,5. */
static bool commas_are_ambiguous(const CellReader *reader, ConfigType type, Text text)
{
    size_t commas = count_of(text, ","), spaced = count_of(text, ", ");
    if (type.lanes > 0 || commas == spaced) return false;
    if (type.kind != CONFIG_INT && type.kind != CONFIG_FLOAT) return false;
    if (spaced > 0) return true;

    Number whole;
    int64_t value;
    if (number_parse(text, reader->decimal, &whole)) return false;
    return type.kind == CONFIG_FLOAT || whole.doubtful || !number_to_int(&whole, &value);
}

static const char *read_several(CellReader *reader, WriterColumn *column, Text text, bool quoted)
{
    ConfigType type = column->type;
    if (type.kind != CONFIG_STRING) text = without_brackets(text);
    char separator = choose_separator(text, type.kind);
    if (separator == ',' && commas_are_ambiguous(reader, type, text))
        return "is ambiguous, as a comma may be part of a number: end each number with |";

    unsigned count = 0;
    for (; text.at < text.end; count++) {
        const char *end = text_find(text, separator);
        Text item = text_trim((Text){text.at, end});
        const char *problem = read_value(reader, column, item, quoted);
        if (problem) return problem;
        text = text_trim((Text){end < text.end ? end + 1 : end, text.end});
    }
    if (type.lanes == 0 || count == type.lanes) return NULL;
    return count < type.lanes ? "has too few numbers" : "has too many numbers";
}

const char *cell_read(CellReader *reader, WriterColumn *column, CsvCell cell)
{
    bool is_string = column->type.kind == CONFIG_STRING && column->type.lanes == 1;
    Text text = is_string ? cell.text : text_trim(cell.text);
    if (text_size(text) == 0) return NULL;
    if (column->type.lanes == 1) return read_value(reader, column, text, cell.quoted);
    return read_several(reader, column, text, cell.quoted);
}
