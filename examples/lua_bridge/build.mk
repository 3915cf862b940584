PROGRAMS += lua_bridge

$(BUILD)/lua_bridge: lua_bridge/main.c lua_bridge/bridge.c lua_bridge/bridge.h ../handle.h ../pool.h
	@$(call c_program_with,lua5.4,liblua5.4-dev)
