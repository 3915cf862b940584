PROGRAMS += hot_update_publish hot_update hot_update_game

update_sources = $(patsubst %,hot_update/%.c,$1 store manifest lines sha256 files error) \
    $(wildcard hot_update/*.h)
UPDATE_FETCH = fetch http prune progress

$(BUILD)/hot_update_publish: $(call update_sources,publish needs changes) ../assetcache.h
	@$(call c_program_with,libcrypto,libssl-dev)

$(BUILD)/hot_update: $(call update_sources,client changes $(UPDATE_FETCH))
	@$(call c_program_with,libcurl libcrypto,libcurl4-openssl-dev and libssl-dev)

$(BUILD)/hot_update_game: $(call update_sources,game updater $(UPDATE_FETCH)) ../assetcache.h
	@$(call c_program_with,libcurl libcrypto,libcurl4-openssl-dev and libssl-dev)
