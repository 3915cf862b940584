/* Any CSV gives either an error or a table that the reader accepts, and every message is one line
   of valid text. The input's length chooses the decimal option. */
/* NOLINTBEGIN(bugprone-suspicious-include): a target is built as one file */
#include "config_table/cell.c"
#include "config_table/csv.c"
#include "config_table/heading.c"
#include "config_table/number.c"
#include "config_table/sheet.c"
#include "config_table/table.c"
#include "config_table/text.c"
#include "config_table/writer.c"
/* NOLINTEND(bugprone-suspicious-include) */

#include <assert.h>

static void check_report(void *errors, bool is_error, const char *line)
{
    assert(!text_problem((Text){line, line + strlen(line)}) && !strpbrk(line, "\r\n\t"));
    *(int *)errors += is_error;
}

static void check_strings(const ConfigTable *table)
{
    for (const char *at = table->strings; at < (const char *)table->index; at += strlen(at) + 1)
        assert(!text_problem((Text){at, at + strlen(at)}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int errors = 0;
    SheetOptions options = {"\0\0.,"[size % 4], check_report, &errors};
    Buffer bytes = sheet_convert(data, size, &options);
    assert((errors > 0) == (bytes.bytes == NULL));
    if (bytes.bytes) {
        ConfigTable table;
        assert(config_open(&table, bytes.bytes, bytes.size) == NULL);
        check_strings(&table);
    }
    free(bytes.bytes);
    return 0;
}
