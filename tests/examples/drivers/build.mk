# Test programs that are built on the scene's engine. Read after examples/Makefile, in its folder.
DRIVERS = ../tests/examples/drivers
HARNESS = $(wildcard ../tests/support/*.c)

$(BUILD)/engine_tests: $(DRIVERS)/engine.c $(HARNESS) $(ENGINE) $(ENGINE_HEADERS)
	@$(call c_program,-I. -I../tests/support)

$(BUILD)/scripted_window: $(DRIVERS)/events.c $(wildcard window/*.[ch]) $(ENGINE) $(ENGINE_HEADERS)
	@$(call c_program_with,sdl2,libsdl2-dev,-DSDL_PollEvent=scripted_event)
