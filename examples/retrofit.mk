$(BUILD)/retrofit: retrofit.c ../assetcache.h
	@$(call c_program_with,sdl2 stb,libsdl2-dev and libstb-dev)
