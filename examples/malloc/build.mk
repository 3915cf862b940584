PROGRAMS += $(if $(filter Linux,$(shell uname -s)),libpool_malloc.so)

# A sanitizer has a malloc of its own. Without -fno-builtin, a compiler may turn part of calloc into
# a call of calloc.
$(BUILD)/libpool_malloc.so: $(wildcard malloc/*.[ch]) ../pool.h
	@$(call c_program,-shared -fPIC -DNDEBUG -fno-builtin-malloc -fno-sanitize=all -ldl)
