$(BUILD)/assetcache_crowds: LDLIBS += $(DEFLATE_LIBS)
