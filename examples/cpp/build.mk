PROGRAMS += cpp cpp_objects

cxx_example = if command -v $(firstword $(CXX)) >/dev/null; then $(call cxx_program); \
    else echo "skipped $(@F): needs a C++17 compiler"; fi

$(BUILD)/cpp: cpp/main.cpp cpp/areas.hpp $(HEADERS)
	@$(cxx_example)

$(BUILD)/cpp_objects: cpp/objects.cpp cpp/lifetimes.hpp $(HEADERS)
	@$(cxx_example)
