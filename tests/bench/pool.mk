POOL_TRACED = $(BUILD)/pool_heap $(BUILD)/pool_memory
LUA_FOUND := $(shell pkg-config --exists lua5.4 2>/dev/null && echo lua5.4)
SQLITE_FOUND := $(shell pkg-config --exists sqlite3 2>/dev/null && echo sqlite3)
$(POOL_TRACED): CPPFLAGS += $(if $(LUA_FOUND),-DHAVE_LUA $(shell pkg-config --cflags lua5.4))
$(POOL_TRACED): CPPFLAGS += $(if $(SQLITE_FOUND),-DHAVE_SQLITE)
$(POOL_TRACED): LDLIBS += $(foreach name,$(LUA_FOUND) $(SQLITE_FOUND),$(shell pkg-config --libs $(name)))
$(BUILD)/pool $(POOL_TRACED): CPPFLAGS += -DPEER_LIBRARIES='"$(if $(PEERS),$(PEERS)/lib/)"'

# jemalloc's thread-local data is too large for dlopen's usual reserve.
export GLIBC_TUNABLES = glibc.rtld.optional_static_tls=16384

# The libraries that pool_programs preloads.
MIMALLOC_2 := $(wildcard $(shell $(CC) -print-file-name=libmimalloc.so.2))
MIMALLOC_3 := $(wildcard $(PEERS)/lib/libmimalloc.so.3)
$(BUILD)/pool_programs: $(BUILD)/libpool_malloc.so $(if $(MIMALLOC_2),$(BUILD)/mimalloc2.so) \
    $(if $(MIMALLOC_3),$(BUILD)/mimalloc3.so)

$(BUILD)/libpool_malloc.so: $(wildcard ../../examples/malloc/*) ../../pool.h
	@$(MAKE) -s -C ../../examples BUILD=$(abspath $(BUILD)) CFLAGS='$(OPTIMIZE)' $(abspath $@)

$(BUILD)/mimalloc2.so:
	@mkdir -p $(@D) && ln -sf $(MIMALLOC_2) $@

$(BUILD)/mimalloc3.so: pool_programs/mimalloc3.c
	@mkdir -p $(@D)
	$(CC) $(OPTIMIZE) -shared -fPIC -fno-plt -o $@ $< $(MIMALLOC_3) -Wl,-rpath,$(PEERS)/lib
