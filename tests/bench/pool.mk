POOL_TRACED = $(BUILD)/pool_heap $(BUILD)/pool_memory
LUA_FOUND := $(shell pkg-config --exists lua5.4 2>/dev/null && echo lua5.4)
SQLITE_FOUND := $(shell pkg-config --exists sqlite3 2>/dev/null && echo sqlite3)
$(POOL_TRACED): CPPFLAGS += $(if $(LUA_FOUND),-DHAVE_LUA $(shell pkg-config --cflags lua5.4))
$(POOL_TRACED): CPPFLAGS += $(if $(SQLITE_FOUND),-DHAVE_SQLITE)
$(POOL_TRACED): LDLIBS += $(foreach name,$(LUA_FOUND) $(SQLITE_FOUND),$(shell pkg-config --libs $(name)))
$(BUILD)/pool $(POOL_TRACED): CPPFLAGS += -DPEER_LIBRARIES='"$(if $(PEERS),$(PEERS)/lib/)"'

# jemalloc's thread-local data is too large for dlopen's usual reserve.
export GLIBC_TUNABLES = glibc.rtld.optional_static_tls=16384
