DEFLATE_LIBS = $(if $(and $(call have,libdeflate.h),$(call have,zlib.h)),-ldeflate -lz)
$(BUILD)/assetcache_files: LDLIBS += $(if $(call have,physfs.h),-lphysfs) $(DEFLATE_LIBS)
