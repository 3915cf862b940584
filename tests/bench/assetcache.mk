ABSL = -labsl_raw_hash_set -labsl_hash -labsl_city -labsl_low_level_hash
$(BUILD)/assetcache: LDLIBS += $(if $(call have,absl/container/flat_hash_map.h),$(ABSL))
