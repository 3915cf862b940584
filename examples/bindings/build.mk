PROGRAMS += liblifetimes.so

$(BUILD)/liblifetimes.so: bindings/lifetimes.c $(HEADERS)
	@$(call c_program,-shared -fPIC)
