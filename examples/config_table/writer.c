/* writer.c: see writer.h. */
#include "writer.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct Key {
    uint64_t word;
    const char *string; /* set once the strings have stopped moving; NULL for an int */
    uint32_t row;
    unsigned label;
} Key;

static void store(void *at, uint64_t word, size_t size)
{
    for (size_t i = 0; i < size; i++) ((unsigned char *)at)[i] = (unsigned char)(word >> 8 * i);
}

static void put(Buffer *out, uint64_t word, size_t size)
{
    unsigned char bytes[8];
    store(bytes, word, size);
    buffer_add(out, bytes, size);
}

/* ---- Strings --------------------------------------------------------------------------------- */

/* The slot that holds this string, or the free one where it belongs. */
static uint32_t *find_slot(const Writer *writer, const char *bytes, size_t size)
{
    for (size_t i = config_hash(bytes, size);; i++) {
        uint32_t *slot = &writer->slots[i & (writer->slot_count - 1)];
        if (*slot == 0) return slot;
        const char *string = writer->strings.bytes + *slot - 1;
        if (strncmp(string, bytes, size) == 0 && string[size] == 0) return slot;
    }
}

static void grow_slots(Writer *writer)
{
    free(writer->slots);
    writer->slot_count = writer->slot_count ? 2 * writer->slot_count : 64;
    writer->slots = calloc(writer->slot_count, sizeof *writer->slots);
    writer->strings.failed = !writer->slots;
    for (size_t at = 0; writer->slots && at < writer->strings.size;) {
        size_t size = strlen(writer->strings.bytes + at);
        *find_slot(writer, writer->strings.bytes + at, size) = (uint32_t)at + 1;
        at += size + 1;
    }
}

static uint32_t intern(Writer *writer, const char *bytes, size_t size)
{
    Buffer *strings = &writer->strings;
    if (!strings->failed && 2 * writer->string_count >= writer->slot_count) grow_slots(writer);
    if (strings->failed) return 0;

    uint32_t *slot = find_slot(writer, bytes, size);
    if (*slot == 0) {
        *slot = (uint32_t)strings->size + 1;
        buffer_add(strings, bytes, size);
        buffer_add(strings, "", 1);
        writer->string_count++;
    }
    return *slot - 1;
}

/* ---- Collecting ------------------------------------------------------------------------------ */

static size_t word_count(const WriterColumn *column)
{
    return column->words.size / sizeof(uint64_t);
}

static uint64_t word_at(const WriterColumn *column, size_t i)
{
    uint64_t word;
    memcpy(&word, column->words.bytes + i * sizeof word, sizeof word);
    return word;
}

static void add_word(Writer *writer, WriterColumn *column, uint64_t word)
{
    if (++writer->values <= WRITER_MAX_VALUES) buffer_add(&column->words, &word, sizeof word);
}

WriterColumn *writer_add_column(Writer *writer, const char *name, ConfigType type)
{
    intern(writer, "", 0); /* comes first, so that the word 0 is empty in every kind */
    WriterColumn *column = &writer->columns[writer->column_count++];
    column->name = intern(writer, name, strlen(name));
    column->type = type;
    return column;
}

void writer_add_int(Writer *writer, WriterColumn *column, int64_t value)
{
    uint64_t doubled = (uint64_t)value << 1;
    add_word(writer, column, value < 0 ? ~doubled : doubled);
}

void writer_add_float(Writer *writer, WriterColumn *column, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    add_word(writer, column, bits);
}

void writer_add_bool(Writer *writer, WriterColumn *column, bool value)
{
    add_word(writer, column, value);
}

void writer_add_string(Writer *writer, WriterColumn *column, const char *bytes, size_t size)
{
    add_word(writer, column, size > 0 ? intern(writer, bytes, size) : 0);
}

uint32_t writer_rows(const Writer *writer)
{
    return (uint32_t)(writer->keys.size / sizeof(Key));
}

void writer_end_row(Writer *writer, unsigned label)
{
    uint32_t row = writer_rows(writer);
    for (uint32_t i = 0; i < writer->column_count; i++) {
        WriterColumn *column = &writer->columns[i];
        size_t lanes = column->type.lanes;
        for (size_t lane = 0; lane < lanes && word_count(column) < (row + 1) * lanes; lane++)
            add_word(writer, column, 0);
        if (lanes == 0 && ++writer->values <= WRITER_MAX_VALUES)
            put(&column->ends, word_count(column), 4);
    }
    const WriterColumn *keys = &writer->columns[writer->key_column];
    Key key = {row < word_count(keys) ? word_at(keys, row) : 0, NULL, row, label};
    buffer_add(&writer->keys, &key, sizeof key);
}

void writer_destroy(Writer *writer)
{
    for (uint32_t i = 0; i < writer->column_count; i++) {
        free(writer->columns[i].words.bytes);
        free(writer->columns[i].ends.bytes);
    }
    free(writer->keys.bytes);
    free(writer->strings.bytes);
    free(writer->slots);
}

/* ---- The index ------------------------------------------------------------------------------- */

static int64_t int_of(const Key *key)
{
    return key->word & 1 ? -(int64_t)(key->word >> 1) - 1 : (int64_t)(key->word >> 1);
}

static int compare_keys(const Key *a, const Key *b)
{
    if (a->string) return config_compare_keys(a->string, b->string);
    return (int_of(a) > int_of(b)) - (int_of(a) < int_of(b));
}

static int by_key_then_row(const void *left, const void *right)
{
    const Key *a = left, *b = right;
    int order = compare_keys(a, b);
    return order ? order : (a->row > b->row) - (a->row < b->row);
}

static void put_index(Writer *writer, Buffer *out, WriterDuplicateFn *duplicate, void *user)
{
    Key *keys = (void *)writer->keys.bytes;
    uint32_t rows = writer_rows(writer);
    if (rows == 0) return;
    if (writer->columns[writer->key_column].type.kind == CONFIG_STRING)
        for (uint32_t i = 0; i < rows; i++) keys[i].string = writer->strings.bytes + keys[i].word;
    qsort(keys, rows, sizeof *keys, by_key_then_row);

    for (uint32_t i = 0, first = 0; i < rows; i++) {
        put(out, keys[i].row, 4);
        if (compare_keys(&keys[first], &keys[i]) != 0) first = i;
        if (first == i) continue;
        char number[24];
        snprintf(number, sizeof number, "%" PRId64, int_of(&keys[i]));
        duplicate(user, keys[i].string ? keys[i].string : number, keys[i].label, keys[first].label);
    }
}

/* ---- Laying out ------------------------------------------------------------------------------ */

static size_t word_size(const WriterColumn *column)
{
    size_t size = 1;
    for (size_t i = 0; i < word_count(column); i++)
        while (size < 8 && word_at(column, i) >> 8 * size) size++;
    return size;
}

/* Appends a column's data, and fills in its entry near the start of the file. */
static void put_column(const WriterColumn *column, uint32_t position, Buffer *out)
{
    out->failed |= column->words.failed || column->ends.failed;
    if (out->failed) return;

    size_t size = word_size(column);
    char *entry = out->bytes + CONFIG_HEADER_BYTES + (size_t)CONFIG_COLUMN_BYTES * position;
    store(entry, column->name, 4);
    store(entry + 4, out->size, 4);
    store(entry + 8, column->type.kind, 1);
    store(entry + 9, column->type.lanes, 1);
    store(entry + 10, size, 1);

    if (column->type.lanes == 0) put(out, 0, 4);
    buffer_add(out, column->ends.bytes, column->ends.size);
    for (size_t i = 0; i < word_count(column); i++) put(out, word_at(column, i), size);
}

void writer_finish(Writer *writer, Buffer *out, WriterDuplicateFn *duplicate, void *user)
{
    out->failed |= writer->strings.failed || writer->keys.failed ||
                   writer->columns[writer->key_column].words.failed;
    if (out->failed) return;

    buffer_add(out, CONFIG_MAGIC, 4);
    put(out, CONFIG_VERSION, 4);
    put(out, 0, 8); /* the checksum and the size, which are known last */
    put(out, writer_rows(writer), 4);
    put(out, writer->column_count, 4);
    put(out, writer->key_column, 4);
    put(out, writer->strings.size, 4);
    for (uint32_t i = 0; i < writer->column_count * CONFIG_COLUMN_BYTES; i++) put(out, 0, 1);
    buffer_add(out, writer->strings.bytes, writer->strings.size);
    put_index(writer, out, duplicate, user);
    for (uint32_t i = 0; i < writer->column_count; i++) put_column(&writer->columns[i], i, out);
    if (out->failed) return;

    store(out->bytes + CONFIG_SIZE_AT, out->size, 4);
    uint32_t checksum = config_hash(out->bytes + CONFIG_SIZE_AT, out->size - CONFIG_SIZE_AT);
    store(out->bytes + CONFIG_CHECKSUM_AT, checksum, 4);
}
