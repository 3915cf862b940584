/* In any table that opens, every value can be read and every key finds its own row. The checksum is
   repaired first, or hardly any input would get past it. */
/* NOLINTBEGIN(bugprone-suspicious-include): a target is built as one file */
#include "config_table/table.c"
/* NOLINTEND(bugprone-suspicious-include) */

#include <assert.h>
#include <stdlib.h>

static void store_u32(unsigned char *at, size_t value)
{
    for (int i = 0; i < 4; i++) at[i] = (unsigned char)(value >> 8 * i);
}

static void read_column(const ConfigTable *table, ConfigColumn column, size_t size)
{
    assert(config_same_name(config_column(table, column.name).name, column.name));
    for (uint32_t row = 0; row <= table->rows; row++) {
        ConfigCell cell = config_cell(&column, row);
        for (uint32_t i = 0; i < cell.count; i++) {
            assert(strlen(config_string(cell, i)) < size && isfinite(config_float(cell, i)));
            assert(cell.kind == CONFIG_BOOL || !config_bool(cell, i));
        }
        assert(config_int(cell, cell.count) == 0 && !*config_string(cell, cell.count));
    }
}

static void find_each_row(const ConfigTable *table)
{
    ConfigColumn keys = config_column_at(table, table->key_column);
    for (uint32_t row = 0; row < table->rows; row++) {
        ConfigCell key = config_cell(&keys, row);
        if (key.kind == CONFIG_INT) assert(config_find_int(table, config_int(key, 0)) == row);
        else assert(config_find(table, config_string(key, 0)) == row);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ConfigTable table = {0};
    config_open(&table, data, size);
    if (size < CONFIG_HEADER_BYTES) return 0;

    unsigned char *bytes = malloc(size);
    if (!bytes) return 0;
    memcpy(bytes, data, size);
    store_u32(bytes + CONFIG_SIZE_AT, size);
    store_u32(bytes + CONFIG_CHECKSUM_AT,
              config_hash(bytes + CONFIG_SIZE_AT, size - CONFIG_SIZE_AT));

    config_open(&table, bytes, size); /* if it fails, the table must still be safe to use */
    for (uint32_t i = 0; i <= table.columns; i++)
        read_column(&table, config_column_at(&table, i), size);
    find_each_row(&table);
    free(bytes);
    return 0;
}
