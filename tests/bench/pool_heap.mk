LUA_FOUND := $(shell pkg-config --exists lua5.4 2>/dev/null && echo yes)
$(BUILD)/pool_heap: CPPFLAGS += $(if $(LUA_FOUND),-DHAVE_LUA $(shell pkg-config --cflags lua5.4))
$(BUILD)/pool_heap: LDLIBS += $(if $(LUA_FOUND),$(shell pkg-config --libs lua5.4))
