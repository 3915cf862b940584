PROGRAMS += leak_hunt

# dladdr knows only exported functions, and only those that were not inlined are on the stack.
$(BUILD)/leak_hunt: leak_hunt/main.c ../pool.h
	@$(call c_program_with,stb,libstb-dev,-O0 -rdynamic -ldl)
