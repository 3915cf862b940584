/* table.h: the config table's file format, and its reader. Start at game.c.

   The reader works on the file's bytes where they lie, at any address. It never allocates and
   changes nothing, so any number of threads can share a table.

       ConfigColumn health = config_column(&table, "health");        once per load
       uint32_t row = config_find(&table, "goblin");                 a binary search
       int64_t points = config_int(config_cell(&health, row), 0);    decodes this value alone

   Whatever is missing reads as empty: 0, false, "" or no values. That holds for a removed column,
   an unknown key, a blank cell and a value past the end of a list.

   FORMAT, version 1. Numbers are little-endian, and the parts follow each other without padding.

       header    "CFGT", then u32 each: version, checksum, file size, rows, columns, key column,
                 size of strings. The checksum is the 32-bit FNV-1a of all that comes after it.
       columns   for each: u32 name, u32 offset of its data, u8 kind, u8 lanes, u8 word size, u8 0
       strings   UTF-8, each with a 0 byte after it; a name or a string value is an offset in here
       index     u32 per row: the row numbers in ascending order of their keys, no two keys equal
       data      for each column:  lanes > 0   rows * lanes words
                                   a list      rows + 1 u32 starts, ascending from 0, then the words

   A word takes 1 to 8 bytes: as few as the column's largest needs. It holds an int (0, -1, 1, -2
   are stored as 0, 1, 2, 3), the bits of a float, a bool, or the offset of a string.

   The limits are the CONFIG_MAX_ constants below. */
#ifndef CONFIG_TABLE_H
#define CONFIG_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CONFIG_MAGIC "CFGT"
#define CONFIG_NO_ROW UINT32_MAX

enum {
    CONFIG_VERSION = 1,
    CONFIG_MAX_ROWS = 1000000,
    CONFIG_MAX_COLUMNS = 256,
    CONFIG_MAX_NAME = 255, /* bytes in a column's name or in a key */
    CONFIG_MAX_LANES = 4,

    CONFIG_CHECKSUM_AT = 8,
    CONFIG_SIZE_AT = 12,
    CONFIG_HEADER_BYTES = 32,
    CONFIG_COLUMN_BYTES = 12
};

typedef enum ConfigKind {
    CONFIG_MISSING,
    CONFIG_INT,
    CONFIG_FLOAT,
    CONFIG_BOOL,
    CONFIG_STRING
} ConfigKind;

typedef struct ConfigType {
    ConfigKind kind;
    unsigned lanes; /* values per cell: 1, or 2 to 4 in a vector; 0 is a list of any length */
} ConfigType;

/* A zeroed table is an empty one. Tables, columns and cells all point into the file's bytes. */
typedef struct ConfigTable {
    uint32_t rows, columns, key_column;
    const unsigned char *bytes, *index;
    const char *strings;
} ConfigTable;

typedef struct ConfigColumn {
    const char *name;
    ConfigType type;
    uint32_t rows, word_size;
    const unsigned char *starts, *words;
    const char *strings;
} ConfigColumn;

typedef struct ConfigCell {
    ConfigKind kind;
    uint32_t count; /* of values */
    uint32_t word_size;
    const unsigned char *words;
    const char *strings;
} ConfigCell;

/* Checks every part of a file, so that no later call can leave it. Returns NULL, or what is wrong,
   in which case *table is unchanged. The bytes must outlive the table. O(size). */
const char *config_open(ConfigTable *table, const void *bytes, size_t size);

/* A column by name or by position; its kind is CONFIG_MISSING if there is none. O(columns). */
ConfigColumn config_column(const ConfigTable *table, const char *name);
ConfigColumn config_column_at(const ConfigTable *table, uint32_t position);

/* The row with a string key or an int key, or CONFIG_NO_ROW. Rows are numbered from 0 in the
   sheet's order, so look a key up again after a reload. O(log rows). */
uint32_t config_find(const ConfigTable *table, const char *key);
uint32_t config_find_int(const ConfigTable *table, int64_t key);

/* A cell, and its i-th value. A value of another kind reads as empty, except that config_float
   also reads ints. O(1). */
ConfigCell config_cell(const ConfigColumn *column, uint32_t row);
int64_t config_int(ConfigCell cell, uint32_t i);
float config_float(ConfigCell cell, uint32_t i);
bool config_bool(ConfigCell cell, uint32_t i);
const char *config_string(ConfigCell cell, uint32_t i);

/* "int", "vec3", "string[]" and so on; NULL if the format has no such type. */
const char *config_type_name(ConfigType type);

/* Rules that the converter shares. Keys ignore ASCII letter case. Names also ignore ' ', '_' and
   '-', so that "Move Speed" is "move_speed". */
int config_compare_keys(const char *a, const char *b);
bool config_same_name(const char *a, const char *b);
uint32_t config_hash(const void *bytes, size_t size);

#endif
