/* asset.c: see asset.h. */
#include "asset.h"

#include "sheet.h"
#include "text.h"

#include <stdio.h>

typedef struct Loaded {
    ConfigTable table; /* first, so that the asset's data is a ConfigTable */
    char bytes[];
} Loaded;

static bool check_fields(AssetLoad *load, const ConfigTable *table)
{
    for (const ConfigField *field = load->user; field && field->name; field++) {
        ConfigType found = config_column(table, field->name).type, wanted = field->type;
        if (found.kind == CONFIG_MISSING) continue;
        bool readable =
            found.kind == wanted.kind || (found.kind == CONFIG_INT && wanted.kind == CONFIG_FLOAT);
        if (!readable || found.lanes != wanted.lanes)
            return assetload_fail(load, "column \"%s\" is %s, but the game reads it as %s",
                                  field->name, config_type_name(found), config_type_name(wanted));
    }
    return true;
}

/* The cache frees the file's bytes after the load, so the asset keeps a copy. */
static bool load_table(AssetLoad *load, const void *bytes, size_t size)
{
    Loaded *loaded = malloc(sizeof *loaded + size);
    if (!loaded) return assetload_fail(load, "out of memory");
    memcpy(loaded->bytes, bytes, size);

    const char *problem = config_open(&loaded->table, loaded->bytes, size);
    if (problem || !check_fields(load, &loaded->table)) {
        free(loaded);
        return problem ? assetload_fail(load, "%s", problem) : false;
    }
    load->data = loaded;
    load->cost = sizeof *loaded + size;
    return true;
}

typedef struct FirstError {
    char line[512];
} FirstError;

static void keep_first_error(void *user, bool is_error, const char *line)
{
    FirstError *first = user;
    if (is_error && !first->line[0]) snprintf(first->line, sizeof first->line, "%s", line);
}

static bool load_sheet(AssetLoad *load)
{
    FirstError first = {""};
    SheetOptions options = {.report = keep_first_error, .user = &first};
    Buffer table = sheet_convert(load->bytes, load->size, &options);
    if (!table.bytes) return assetload_fail(load, "%s", first.line);

    bool ok = load_table(load, table.bytes, table.size);
    free(table.bytes);
    return ok;
}

static bool load_config(AssetLoad *load)
{
    Text path = {load->path, load->path + strlen(load->path)};
    if (text_take_last(&path, ".csv")) return load_sheet(load);
    return load_table(load, load->bytes, load->size);
}

static void unload_config(void *data, void *user)
{
    (void)user;
    free(data);
}

AssetType config_register(AssetCache *cache, const char *name, const ConfigField *fields)
{
    static ConfigTable empty;
    AssetTypeDesc desc = {.name = name,
                          .load = load_config,
                          .unload = unload_config,
                          .placeholder = &empty,
                          .user = (void *)fields};
    return assetcache_register(cache, &desc);
}
