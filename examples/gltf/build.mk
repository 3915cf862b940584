PROGRAMS += gltf

GLTF = $(filter-out %/libraries.c,$(wildcard gltf/*.[ch])) $(BUILD)/gltf-libraries.o
gltf_program = $(call c_program_with,sdl2 gl assimp stb,libsdl2-dev libgl-dev libassimp-dev libstb-dev,$1)

$(BUILD)/gltf-libraries.o: gltf/libraries.c ../assetcache.h ../pool.h
	@mkdir -p $(@D)
	@$(CC) -std=c99 $(COMMON) $(CFLAGS) -c -o $@ $<

$(BUILD)/gltf: $(GLTF)
	@$(call gltf_program)
