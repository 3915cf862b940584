$(BUILD)/assetcache_inflate: LDLIBS += $(if $(call have,zlib.h),-lz)
