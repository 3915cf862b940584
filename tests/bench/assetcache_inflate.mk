$(BUILD)/assetcache_inflate: LDLIBS += $(if $(call have,zlib.h),-lz) $(if $(call have,libdeflate.h),-ldeflate)
