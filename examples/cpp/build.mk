PROGRAMS += cpp

$(BUILD)/cpp: cpp/main.cpp cpp/areas.hpp $(HEADERS)
	@if command -v $(firstword $(CXX)) >/dev/null; then $(call cxx_program); \
	    else echo "skipped cpp: needs a C++17 compiler"; fi
