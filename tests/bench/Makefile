# make              builds and runs every benchmark; bench.hpp lists the settings
# make ONLY=pool    one program
#
# A benchmark is NAME.cpp. It looks for each peer with __has_include; NAME.mk, if there is one,
# links the peers that were found. $(PEERS) is a further prefix to search, such as a conda one.

ONLY ?= $(basename $(wildcard *.cpp))
BUILD ?= build
PEERS ?= $(CONDA_PREFIX)
OPTIMIZE ?= -O2 -g -DNDEBUG
CPPFLAGS += -I../.. $(if $(PEERS),-idirafter $(PEERS)/include)
export RESULTS ?= $(BUILD)/results.tsv

# $(call have,zlib.h) is "yes" if that header can be found.
have = $(shell $(CXX) -std=c++17 $(CPPFLAGS) -include $1 -M -x c++ /dev/null >/dev/null 2>&1 && echo yes)

.PHONY: run programs
.SECONDARY:
run: programs
	@: >$(RESULTS)
	@for name in $(ONLY); do $(BUILD)/$$name || exit 1; done
	@if command -v python3 >/dev/null; then python3 report.py $(RESULTS) $(BUILD); \
	else echo "skipped the chart: needs python3"; fi

programs: $(ONLY:%=$(BUILD)/%)

# The implementations are compiled apart, as C, so that only the inline paths can be inlined.
# A program depends on the one that its name starts with; NAME.mk can add others.
$(BUILD)/%.h.o: ../../%.h
	@mkdir -p $(@D)
	$(CC) -std=c99 $(OPTIMIZE) -D$$(echo $* | tr a-z A-Z)_IMPLEMENTATION -c -o $@ -x c $<

.SECONDEXPANSION:
$(BUILD)/%: %.cpp $(wildcard *.hpp) $(BUILD)/$$(firstword $$(subst _, ,$$*)).h.o
	$(CXX) -std=c++17 $(OPTIMIZE) $(CPPFLAGS) -pthread -o $@ $< $(filter %.o %.a,$^) $(LDLIBS) -ldl

-include $(wildcard *.mk)
