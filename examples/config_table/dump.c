/* config_dump: prints rows of any config table, as one JSON object per line.

       config_dump TABLE           every row
       config_dump TABLE KEY...    those rows, through the index; exit status 1 if one is missing */
#include "file.h"
#include "table.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

static void print_string(const char *string)
{
    putchar('"');
    for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
        if (*c == '"' || *c == '\\') printf("\\%c", *c);
        else if (*c < 0x20) printf("\\u%04x", *c);
        else putchar(*c);
    }
    putchar('"');
}

/* With no more digits than it takes to give the same float again. */
static void print_float(float value)
{
    char text[32];
    for (int digits = 6; digits <= 9; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, (double)value);
        if (strtof(text, NULL) == value) break;
    }
    fputs(text, stdout);
}

static void print_value(ConfigCell cell, uint32_t i)
{
    if (cell.kind == CONFIG_INT) printf("%" PRId64, config_int(cell, i));
    else if (cell.kind == CONFIG_FLOAT) print_float(config_float(cell, i));
    else if (cell.kind == CONFIG_BOOL) fputs(config_bool(cell, i) ? "true" : "false", stdout);
    else print_string(config_string(cell, i));
}

static void print_row(const ConfigTable *table, uint32_t row)
{
    for (uint32_t position = 0; position < table->columns; position++) {
        ConfigColumn column = config_column_at(table, position);
        ConfigCell cell = config_cell(&column, row);
        fputs(position == 0 ? "{" : ", ", stdout);
        print_string(column.name);
        fputs(column.type.lanes == 1 ? ": " : ": [", stdout);
        for (uint32_t i = 0; i < cell.count; i++) {
            if (i > 0) fputs(", ", stdout);
            print_value(cell, i);
        }
        if (column.type.lanes != 1) putchar(']');
    }
    puts("}");
}

static uint32_t find(const ConfigTable *table, const char *key)
{
    if (config_column_at(table, table->key_column).type.kind == CONFIG_STRING)
        return config_find(table, key);
    char *end;
    errno = 0;
    long long number = strtoll(key, &end, 10);
    return end == key || *end || errno ? CONFIG_NO_ROW : config_find_int(table, number);
}

int main(int argc, char **argv)
{
    if (argc < 2 || argv[1][0] == '-') {
        fputs("usage: config_dump TABLE [KEY...]\n", stderr);
        return 2;
    }
    Buffer file = {0};
    ConfigTable table = {0};
    const char *problem = file_read(argv[1], 512 * 1024 * 1024, &file);
    if (!problem) problem = config_open(&table, file.bytes, file.size);
    if (problem) fprintf(stderr, "%s: %s\n", argv[1], problem);

    int status = problem ? 1 : 0;
    for (uint32_t row = 0; argc == 2 && row < table.rows; row++) print_row(&table, row);
    for (int i = 2; !problem && i < argc; i++) {
        uint32_t row = find(&table, argv[i]);
        if (row != CONFIG_NO_ROW) {
            print_row(&table, row);
        } else {
            fprintf(stderr, "%s: no row has the key \"%s\"\n", argv[1], argv[i]);
            status = 1;
        }
    }
    free(file.bytes);
    return status;
}
