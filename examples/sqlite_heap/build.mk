PROGRAMS += sqlite_heap

$(BUILD)/sqlite_heap: sqlite_heap/main.c ../pool.h
	@$(call c_program_with,sqlite3,libsqlite3-dev)
