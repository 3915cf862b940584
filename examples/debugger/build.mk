PROGRAMS += debugger

$(BUILD)/debugger: debugger/main.c $(HEADERS)
	@$(call c_program,-O0 -g)
