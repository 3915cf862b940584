/* config_convert: turns a designer's CSV into a config table.

       config_convert [--decimal=point|comma] SHEET.csv TABLE

   sheet.h describes the CSV. Each problem is printed with its row and column; then the exit status
   is 1, and the old table stays. Otherwise it is replaced in one step, even under a game. */
#include "file.h"
#include "sheet.h"
#include "table.h"

#include <stdio.h>

static void print_report(void *path, bool is_error, const char *line)
{
    fprintf(stderr, "%s: %s: %s\n", (const char *)path, is_error ? "error" : "warning", line);
}

/* A slip on the command line must not overwrite a sheet. */
static bool holds_something_else(const char *path)
{
    Buffer start = {0};
    file_read(path, 4, &start);
    bool other = start.size >= 4 && memcmp(start.bytes, CONFIG_MAGIC, 4) != 0;
    free(start.bytes);
    return other;
}

static bool save(char *path, Buffer bytes)
{
    ConfigTable table = {0};
    const char *problem = config_open(&table, bytes.bytes, bytes.size);
    if (!problem && holds_something_else(path)) problem = "not a config table, so not replaced";
    if (!problem) problem = file_replace(path, bytes.bytes, bytes.size);

    if (problem) print_report(path, true, problem);
    else
        printf("%s: %lu rows, %lu columns, %lu bytes\n", path, (unsigned long)table.rows,
               (unsigned long)table.columns, (unsigned long)bytes.size);
    return !problem;
}

int main(int argc, char **argv)
{
    SheetOptions options = {.report = print_report};
    char *paths[2] = {0};
    int count = 0;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--decimal=point") == 0) options.decimal = '.';
        else if (strcmp(argv[i], "--decimal=comma") == 0) options.decimal = ',';
        else if (argv[i][0] != '-' && count < 2) paths[count++] = argv[i];
        else count = 3;
    }
    if (count != 2) {
        fputs("usage: config_convert [--decimal=point|comma] SHEET.csv TABLE\n", stderr);
        return 2;
    }

    Buffer csv = {0}, table = {0};
    options.user = paths[0];
    const char *problem = file_read(paths[0], SHEET_MAX_BYTES, &csv);
    if (problem) print_report(paths[0], true, problem);
    else table = sheet_convert(csv.bytes, csv.size, &options);

    bool saved = table.bytes && save(paths[1], table);
    free(csv.bytes);
    free(table.bytes);
    return saved ? 0 : 1;
}
