/* csv.c: see csv.h. */
#include "csv.h"

static Text take_plain(Csv *csv)
{
    Text text = {csv->rest.at, csv->rest.at};
    while (text.end < csv->rest.end && *text.end != csv->separator && *text.end != '\r' &&
           *text.end != '\n')
        text.end++;
    csv->rest.at = text.end;
    return text_trim(text);
}

static CsvCell take_quoted(Csv *csv)
{
    CsvCell cell = {.text = csv->rest, .quoted = true};
    do {
        csv->rest.at = cell.text.end = text_find(csv->rest, '"');
    } while (text_take(&csv->rest, "\"\""));

    if (!text_take(&csv->rest, "\"")) cell.problem = "opens a quote that is never closed";
    else if (text_size(take_plain(csv)) > 0)
        cell.problem = "has text after its closing quote: write a quote inside quotes as \"\"";
    return cell;
}

bool csv_next_cell(Csv *csv, CsvCell *cell)
{
    if (!csv->in_row) return false;

    while (text_take(&csv->rest, " ")) continue;
    *cell = text_take(&csv->rest, "\"") ? take_quoted(csv) : (CsvCell){.text = take_plain(csv)};
    csv->cells++;

    const char separator[] = {csv->separator, 0};
    csv->in_row = text_take(&csv->rest, separator);
    if (!csv->in_row) {
        text_take(&csv->rest, "\r");
        text_take(&csv->rest, "\n");
    }
    return true;
}

bool csv_next_row(Csv *csv)
{
    for (CsvCell skipped; csv_next_cell(csv, &skipped);) continue;
    if (text_size(csv->rest) == 0) return false;
    csv->row++;
    csv->cells = 0;
    csv->in_row = true;
    return true;
}

void csv_unescape(Text text, Buffer *out)
{
    while (text.at < text.end) {
        if (text_take(&text, "\"\"")) buffer_add(out, "\"", 1);
        else if (text_take(&text, "\r\n") || text_take(&text, "\r")) buffer_add(out, "\n", 1);
        else buffer_add(out, text.at++, 1);
    }
}
