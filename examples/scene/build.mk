PROGRAMS += scene

# "yes" or "no". It is in the objects' path, so installing stb_image builds the scene again.
ifndef STB
STB := $(shell $(CC) -include stb/stb_image.h -E -x c /dev/null >/dev/null 2>&1 && echo yes || echo no)
endif
ENGINE_BUILD = $(BUILD)/engine-stb-$(STB)
ENGINE_SOURCES = $(filter-out scene/main.c $(if $(filter no,$(STB)),%/stb.c), \
    $(wildcard scene/*.c scene/formats/*.c))
ENGINE = $(ENGINE_SOURCES:scene/%.c=$(ENGINE_BUILD)/%.o)
ENGINE_HEADERS = $(HEADERS) $(wildcard scene/*.h scene/formats/*.h)

$(ENGINE_BUILD)/%.o: scene/%.c $(ENGINE_HEADERS)
	@mkdir -p $(@D)
	@$(CC) -std=c99 $(COMMON) $(CFLAGS) $(if $(filter yes,$(STB)),-DHAVE_STB_IMAGE) -c -o $@ $<

$(BUILD)/scene: scene/main.c $(ENGINE) $(ENGINE_HEADERS)
	@$(call c_program)

# The path reaches the program through the environment, so no character in it needs quoting.
.PHONY: run
run: export SCENE_ASSETS = $(value ASSETS)
run: $(BUILD)/scene
	@$(BUILD)/scene $(if $(value ASSETS),--assets "$$SCENE_ASSETS")
