PROGRAMS += window

$(BUILD)/window: $(wildcard window/*.[ch]) $(ENGINE) $(ENGINE_HEADERS)
	@$(call c_program_with,sdl2,libsdl2-dev)
