$(BUILD)/assetcache_game: LDLIBS += $(DEFLATE_LIBS) $(if $(call have,stb/stb_image.h),-lstb)
