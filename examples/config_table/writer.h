/* writer.h: collects a table's values, and lays them out in the format that table.h describes. */
#ifndef CONFIG_WRITER_H
#define CONFIG_WRITER_H

#include "buffer.h"
#include "table.h"

enum { WRITER_MAX_VALUES = 16 * 1000 * 1000 }; /* in a table; each takes 8 bytes until the end */

typedef struct WriterColumn {
    uint32_t name;
    ConfigType type;
    Buffer words; /* uint64_t each */
    Buffer ends;  /* of a list: for each row, the count of words so far, as it is stored */
} WriterColumn;

/* A zeroed writer is an empty one. */
typedef struct Writer {
    WriterColumn columns[CONFIG_MAX_COLUMNS];
    uint32_t column_count, key_column;
    size_t values;
    Buffer keys; /* one per row */
    Buffer strings;
    uint32_t *slots; /* a hash set of the strings, so that each is stored once: offset + 1, or 0 */
    size_t slot_count, string_count;
} Writer;

typedef void WriterDuplicateFn(void *user, const char *key, unsigned label, unsigned first_label);

/* Strings have no 0 byte in them. Adding a value past WRITER_MAX_VALUES only counts it. */
WriterColumn *writer_add_column(Writer *writer, const char *name, ConfigType type);
void writer_add_int(Writer *writer, WriterColumn *column, int64_t value);
void writer_add_float(Writer *writer, WriterColumn *column, float value);
void writer_add_bool(Writer *writer, WriterColumn *column, bool value);
void writer_add_string(Writer *writer, WriterColumn *column, const char *bytes, size_t size);

/* Ends a row that has a key, and leaves empty what was not added. label names it to duplicate. */
void writer_end_row(Writer *writer, unsigned label);
uint32_t writer_rows(const Writer *writer);

/* Calls duplicate for each repeated key, and fills out. Sets out->failed if memory ever ran out. */
void writer_finish(Writer *writer, Buffer *out, WriterDuplicateFn *duplicate, void *user);
void writer_destroy(Writer *writer);

#endif
