# Test programs that are built on the examples. Read after examples/Makefile, in its folder.
DRIVERS = ../tests/examples/drivers
HARNESS = $(wildcard ../tests/support/*.c)

$(BUILD)/engine_tests: $(DRIVERS)/engine.c $(HARNESS) $(ENGINE) $(ENGINE_HEADERS)
	@$(call c_program,-I. -I../tests/support)

$(BUILD)/scripted_window: $(DRIVERS)/events.c $(wildcard window/*.[ch]) $(ENGINE) $(ENGINE_HEADERS)
	@$(call c_program_with,sdl2,libsdl2-dev,-DSDL_PollEvent=scripted_event)

$(BUILD)/check.o: ../tests/support/check.c ../tests/support/check.h
	@mkdir -p $(@D) && $(CC) -std=c99 $(COMMON) $(CFLAGS) -c -o $@ $<

$(BUILD)/object_tests: $(DRIVERS)/objects.cpp cpp/lifetimes.hpp $(BUILD)/check.o $(ENGINE_BUILD)/libraries.o
	@$(call cxx_program,$(filter %.o,$^) -I. -I../tests/support)

# Not optimised, so that the two files' calls go through the linker.
$(BUILD)/with_exceptions.o: $(DRIVERS)/with_exceptions.cpp cpp/lifetimes.hpp $(HEADERS)
	@$(call cxx_program,-I. -O0 -c)

$(BUILD)/no_exceptions: $(DRIVERS)/no_exceptions.cpp $(wildcard cpp/*.hpp) $(BUILD)/with_exceptions.o \
    $(BUILD)/check.o $(ENGINE_BUILD)/libraries.o
	@$(call cxx_program,$(filter %.o,$^) -I. -I../tests/support -O0 -Werror -fno-exceptions -fno-rtti)
