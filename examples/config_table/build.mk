PROGRAMS += config_convert config_dump config_game

CONFIG_HEADERS = $(wildcard config_table/*.h)
CONFIG_SHEET = $(patsubst %,config_table/%.c,sheet heading cell number csv text writer table)

$(BUILD)/config_convert: config_table/convert.c config_table/file.c $(CONFIG_SHEET) \
    $(CONFIG_HEADERS)
	@$(call c_program)

$(BUILD)/config_dump: config_table/dump.c config_table/file.c config_table/table.c $(CONFIG_HEADERS)
	@$(call c_program)

$(BUILD)/config_game: config_table/game.c config_table/asset.c $(CONFIG_SHEET) $(CONFIG_HEADERS) \
    ../assetcache.h
	@$(call c_program)
