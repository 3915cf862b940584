/* asset.h: config tables as a type of asset. Its data is a ConfigTable.

   A path that ends in .csv is converted as it loads, which suits development: a designer saves, and
   the game changes. Any other path is a converted table, which is what a game ships. */
#ifndef CONFIG_ASSET_H
#define CONFIG_ASSET_H

#include "assetcache.h"
#include "table.h"

typedef struct ConfigField {
    const char *name;
    ConfigType type;
} ConfigField;

/* fields lists the columns that the game reads, ends with a NULL name, and must outlive the cache.
   A table may lack one, but fails to load if it has one with another type, which would silently
   read as empty. While a table is loading or has failed, assetcache_get gives an empty one. */
AssetType config_register(AssetCache *cache, const char *name, const ConfigField *fields);

#endif
