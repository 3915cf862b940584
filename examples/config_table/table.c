/* table.c: reads and validates the format that table.h describes. */
#include "table.h"

#include <math.h>
#include <string.h>

/* ---- The format's rules ---------------------------------------------------------------------- */

static uint64_t read_word(const unsigned char *words, uint32_t size, uint32_t i)
{
    const unsigned char *bytes = words + (size_t)size * i;
    uint64_t word = 0;
    while (size--) word = word << 8 | bytes[size];
    return word;
}

static uint32_t read_u32(const unsigned char *words, uint32_t i)
{
    return (uint32_t)read_word(words, 4, i);
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : (unsigned char)c;
}

int config_compare_keys(const char *a, const char *b)
{
    while (*a && lower(*a) == lower(*b)) a++, b++;
    return lower(*a) - lower(*b);
}

bool config_same_name(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, " _-");
        b += strspn(b, " _-");
        if (lower(*a) != lower(*b)) return false;
        if (!*a) return true;
    }
}

uint32_t config_hash(const void *bytes, size_t size)
{
    const unsigned char *byte = bytes;
    uint32_t hash = 2166136261u;
    for (size_t i = 0; i < size; i++) hash = (hash ^ byte[i]) * 16777619u;
    return hash;
}

const char *config_type_name(ConfigType type)
{
    static const char *const names[][CONFIG_MAX_LANES + 1] = {
        [CONFIG_INT] = {"int[]", "int"},
        [CONFIG_FLOAT] = {"float[]", "float", "vec2", "vec3", "vec4"},
        [CONFIG_BOOL] = {"bool[]", "bool"},
        [CONFIG_STRING] = {"string[]", "string"},
    };
    if (type.kind > CONFIG_STRING || type.lanes > CONFIG_MAX_LANES) return NULL;
    return names[type.kind][type.lanes];
}

/* ---- Columns, cells and values --------------------------------------------------------------- */

static const unsigned char *column_entry(const ConfigTable *table, uint32_t position)
{
    return table->bytes + CONFIG_HEADER_BYTES + (size_t)CONFIG_COLUMN_BYTES * position;
}

ConfigColumn config_column_at(const ConfigTable *table, uint32_t position)
{
    ConfigColumn column = {.name = ""};
    if (position >= table->columns) return column;

    const unsigned char *entry = column_entry(table, position);
    column.name = table->strings + read_u32(entry, 0);
    column.words = table->bytes + read_u32(entry, 1);
    column.type = (ConfigType){(ConfigKind)entry[8], entry[9]};
    column.word_size = entry[10];
    column.rows = table->rows;
    column.strings = table->strings;
    if (column.type.lanes == 0) {
        column.starts = column.words;
        column.words += 4 * ((size_t)table->rows + 1);
    }
    return column;
}

ConfigColumn config_column(const ConfigTable *table, const char *name)
{
    uint32_t at = 0;
    while (at < table->columns && !config_same_name(config_column_at(table, at).name, name)) at++;
    return config_column_at(table, at);
}

static uint32_t words_before(const ConfigColumn *column, uint32_t row)
{
    return column->starts ? read_u32(column->starts, row) : row * column->type.lanes;
}

ConfigCell config_cell(const ConfigColumn *column, uint32_t row)
{
    ConfigCell cell = {column->type.kind, 0, column->word_size, NULL, column->strings};
    if (row >= column->rows) return cell;

    uint32_t first = words_before(column, row);
    cell.count = words_before(column, row + 1) - first;
    cell.words = column->words + (size_t)first * column->word_size;
    return cell;
}

static bool holds(ConfigCell cell, ConfigKind kind, uint32_t i)
{
    return cell.kind == kind && i < cell.count;
}

int64_t config_int(ConfigCell cell, uint32_t i)
{
    if (!holds(cell, CONFIG_INT, i)) return 0;
    uint64_t word = read_word(cell.words, cell.word_size, i);
    return word & 1 ? -(int64_t)(word >> 1) - 1 : (int64_t)(word >> 1);
}

float config_float(ConfigCell cell, uint32_t i)
{
    if (!holds(cell, CONFIG_FLOAT, i)) return (float)config_int(cell, i);
    uint32_t bits = (uint32_t)read_word(cell.words, cell.word_size, i);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

bool config_bool(ConfigCell cell, uint32_t i)
{
    return holds(cell, CONFIG_BOOL, i) && read_word(cell.words, cell.word_size, i) != 0;
}

const char *config_string(ConfigCell cell, uint32_t i)
{
    if (!holds(cell, CONFIG_STRING, i)) return "";
    return cell.strings + read_word(cell.words, cell.word_size, i);
}

/* ---- The index ------------------------------------------------------------------------------- */

static int compare_key(ConfigCell cell, const char *string, int64_t number)
{
    if (cell.kind == CONFIG_STRING) return config_compare_keys(config_string(cell, 0), string);
    int64_t own = config_int(cell, 0);
    return (own > number) - (own < number);
}

static uint32_t search(const ConfigTable *table, ConfigKind kind, const char *string,
                       int64_t number)
{
    ConfigColumn keys = config_column_at(table, table->key_column);
    if (keys.type.kind != kind) return CONFIG_NO_ROW;

    for (uint32_t low = 0, high = table->rows; low < high;) {
        uint32_t middle = low + (high - low) / 2, row = read_u32(table->index, middle);
        int order = compare_key(config_cell(&keys, row), string, number);
        if (order == 0) return row;
        if (order < 0) low = middle + 1;
        else high = middle;
    }
    return CONFIG_NO_ROW;
}

uint32_t config_find(const ConfigTable *table, const char *key)
{
    return search(table, CONFIG_STRING, key, 0);
}

uint32_t config_find_int(const ConfigTable *table, int64_t key)
{
    return search(table, CONFIG_INT, "", key);
}

/* ---- Validation ------------------------------------------------------------------------------ */

static bool is_short(const char *string)
{
    for (int i = 0; i <= CONFIG_MAX_NAME; i++)
        if (!string[i]) return true;
    return false;
}

static bool values_are_valid(ConfigCell all, uint32_t strings_size)
{
    for (uint32_t i = 0; i < all.count; i++) {
        uint64_t word = read_word(all.words, all.word_size, i);
        if (all.kind == CONFIG_STRING && word >= strings_size) return false;
        if (all.kind == CONFIG_FLOAT && !isfinite(config_float(all, i))) return false;
    }
    return true;
}

/* The column's data must start at *end, which then moves past it. Sums are taken in 64 bits, where
   the file's 32-bit numbers cannot overflow. */
static const char *check_column(const ConfigTable *table, uint32_t position, size_t size,
                                uint64_t *end)
{
    const unsigned char *entry = column_entry(table, position);
    uint32_t strings_size = read_u32(table->bytes, 7);
    ConfigType type = {(ConfigKind)entry[8], entry[9]};
    if (!config_type_name(type) || entry[10] < 1 || entry[10] > 8 || entry[11] != 0)
        return "damaged table: a column has an unknown type";
    if (read_u32(entry, 0) >= strings_size || !is_short(table->strings + read_u32(entry, 0)))
        return "damaged table: a column has a bad name";
    if (read_u32(entry, 1) != *end) return "damaged table: a column is out of place";
    if (type.lanes == 0) *end += 4 * ((uint64_t)table->rows + 1);
    if (*end > size) return "damaged table: a column runs past the end";

    ConfigColumn column = config_column_at(table, position);
    bool ascending = words_before(&column, 0) == 0;
    for (uint32_t row = 0; column.starts && row < table->rows; row++)
        ascending &= words_before(&column, row) <= words_before(&column, row + 1);
    if (!ascending) return "damaged table: a column's lists are out of order";

    ConfigCell all = {type.kind, words_before(&column, table->rows), column.word_size, column.words,
                      column.strings};
    *end += (uint64_t)all.count * all.word_size;
    if (*end > size) return "damaged table: a column runs past the end";
    return values_are_valid(all, strings_size) ? NULL : "damaged table: a value is out of range";
}

/* Keys that strictly ascend are all different, so the index names each row exactly once. */
static const char *check_index(const ConfigTable *table)
{
    ConfigColumn keys = config_column_at(table, table->key_column);
    if (keys.type.lanes != 1 || (keys.type.kind != CONFIG_INT && keys.type.kind != CONFIG_STRING))
        return "damaged table: it has no int or string key";

    ConfigCell previous = {0};
    for (uint32_t i = 0; i < table->rows; i++) {
        ConfigCell key = config_cell(&keys, read_u32(table->index, i));
        if (key.count == 0 || !is_short(config_string(key, 0)))
            return "damaged table: the index has a bad key";
        if (i > 0 && compare_key(previous, config_string(key, 0), config_int(key, 0)) >= 0)
            return "damaged table: the index is out of order";
        previous = key;
    }
    return NULL;
}

static const char *check_envelope(const unsigned char *bytes, size_t size)
{
    if (size < 4 || memcmp(bytes, CONFIG_MAGIC, 4) != 0) return "not a config table";
    if (size < CONFIG_HEADER_BYTES) return "damaged table: it is cut short";
    if (read_u32(bytes, 1) != CONFIG_VERSION)
        return "the table's format is not version 1: convert it again, or update the game";
    if (size < read_u32(bytes, 3)) return "damaged table: it is cut short";
    if (read_u32(bytes, 2) != config_hash(bytes + CONFIG_SIZE_AT, size - CONFIG_SIZE_AT))
        return "damaged table: its checksum is wrong";
    return NULL;
}

const char *config_open(ConfigTable *table, const void *bytes, size_t size)
{
    const char *problem = check_envelope(bytes, size);
    if (problem) return problem;

    ConfigTable found = {.bytes = bytes};
    found.rows = read_u32(bytes, 4);
    found.columns = read_u32(bytes, 5);
    found.key_column = read_u32(bytes, 6);
    if (found.rows > CONFIG_MAX_ROWS || found.columns > CONFIG_MAX_COLUMNS)
        return "damaged table: it has too many rows or columns";

    uint64_t strings = CONFIG_HEADER_BYTES + (uint64_t)CONFIG_COLUMN_BYTES * found.columns;
    uint64_t index = strings + read_u32(bytes, 7), end = index + 4 * (uint64_t)found.rows;
    if (end > size || index == strings || found.bytes[index - 1] != 0)
        return "damaged table: its strings or its index run past the end";
    found.strings = (const char *)found.bytes + strings;
    found.index = found.bytes + index;

    for (uint32_t i = 0; !problem && i < found.columns; i++)
        problem = check_column(&found, i, size, &end);
    if (!problem && end != size) problem = "damaged table: bytes follow its last column";
    if (!problem) problem = check_index(&found);
    if (!problem) *table = found;
    return problem;
}
