$(BUILD)/assetcache_files: LDLIBS += $(if $(and $(call have,physfs.h),$(call have,zlib.h)),-lphysfs -lz)
