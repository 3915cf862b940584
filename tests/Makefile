# make                      builds and runs every test
# make ONLY=pool            one folder; ONLY=pool/test_heap, one file
# make SANITIZE=address,undefined   or thread
# make bench | fuzz | platforms | coverage | dist   see README.md

ONLY ?= arena pool handle assetcache compose examples portability
HEADERS ?= ..
comma := ,
BUILD ?= build/$(or $(subst $(comma),-,$(SANITIZE)),plain)
CFLAGS ?= -O1 -g
STANDARD ?= -std=c99
THREADS ?= -pthread
WARNINGS ?= -Wall -Wextra -Wshadow -Wno-missing-field-initializers
SANITIZERS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
COMPILE = $(CC) $(STANDARD) $(WARNINGS) $(CFLAGS) $(SANITIZERS) $(THREADS) -I$(HEADERS) -Isupport
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(THREADS) $(LDFLAGS)

find = $(sort $(foreach only,$(ONLY),$(wildcard $(only)/test_*.$1 $(only).$1)))
PROGRAMS = $(patsubst %.c,$(BUILD)/%$(EXE),$(call find,c))
# A sanitizer does not reach the browser, or what these scripts build for themselves. And the thread
# sanitizer has nothing to see in examples that start no thread.
UNREACHED = examples/test_web.py portability/% pool/%
THREADLESS = $(patsubst %,examples/test_%.py,bugs config_sheet crash_dump entities leak_hunt \
    lua_bridge rollback save_scene sqlite_heap update_client update_faults update_manifest)
LEFT_OUT = $(if $(SANITIZE),$(UNREACHED)) $(if $(filter thread,$(SANITIZE)),$(THREADLESS))
SCRIPTS ?= $(filter-out $(LEFT_OUT),$(call find,py))
SUPPORT = $(patsubst %.c,$(BUILD)/%.o,$(wildcard support/*.c))

.PHONY: test programs bench fuzz platforms coverage dist clean
.SECONDARY:
.SECONDEXPANSION:
.SUFFIXES:

test: programs
	@CC='$(CC)' PEERS='$(or $(PEERS),$(CONDA_PREFIX))' RUNNER='$(RUNNER)' EXAMPLES_FLAGS='$(SANITIZE)' \
	    $(if $(SANITIZE),EXAMPLES_BUILD='$(BUILD)') sh support/run.sh $(PROGRAMS) $(SCRIPTS)

programs: $(PROGRAMS)

# A test links with the implementation of its folder's header, compiled once, or with all four.
# One that sets a header's switches itself defines *_STATIC and *_IMPLEMENTATION as well.
ALL = arena pool handle assetcache
topic = $(firstword $(subst /, ,$1))
headers = $(or $(filter $(ALL),$(call topic,$1)),$(ALL))
implementations = $(patsubst %,$(BUILD)/%.h.o,$(call headers,$1))
helpers = $(patsubst %.c,$(BUILD)/%.o,$(filter-out $(call topic,$1)/test_%,$(wildcard $(call topic,$1)/*.c)))
includes = $(wildcard $(patsubst %,$(HEADERS)/%.h,$(call headers,$1)) $(call topic,$1)/*.h support/*.h)

$(PROGRAMS): $(BUILD)/%$(EXE): $(BUILD)/%.o $$(call helpers,$$*) $$(call implementations,$$*) $(SUPPORT)
	@$(LINK) -o $@ $^ -lm $(LDLIBS)

$(BUILD)/%.h.o: $(HEADERS)/%.h
	@mkdir -p $(@D)
	@printf '#define %s_IMPLEMENTATION\n#include "$*.h"\n' $$(echo $* | tr a-z A-Z) >$(@:.o=.c)
	@echo "  cc $*.h"; $(COMPILE) -c -o $@ $(@:.o=.c)

$(BUILD)/support/%.o: support/%.c $(wildcard support/*.h)
	@mkdir -p $(@D)
	@echo "  cc $<"; $(COMPILE) -c -o $@ $<

$(BUILD)/%.o: %.c $$(call includes,$$*)
	@mkdir -p $(@D)
	@echo "  cc $<"; $(COMPILE) -c -o $@ $<

bench fuzz:
	@$(MAKE) --no-print-directory -C $@

platforms:
	+@BUILD='$(BUILD)/on' PEERS='$(PEERS)' sh portability/platforms.sh $(PLATFORMS)

# Needs gcc and python3. Asserts are compiled out: see support/coverage.py.
coverage:
	@rm -f $(BUILD)/coverage/*.gcda $(BUILD)/coverage/*/*.gcda
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/coverage CC=gcc SCRIPTS= \
	    CFLAGS='-O0 -DNDEBUG --coverage -fprofile-update=atomic'
	@python3 support/coverage.py $(BUILD)/coverage $(addsuffix .h,$(filter $(ALL),$(ONLY)))

DIST = lifetimes-$(shell sed -n '1s/^[^ ]* arena\.h \([0-9.]*\).*/\1/p' ../arena.h)
dist:
	@rm -rf $(BUILD)/$(DIST) && mkdir -p $(BUILD)/$(DIST)/examples
	@cp $(ALL:%=../%.h) ../README.md ../examples/cmake/LICENSE $(BUILD)/$(DIST)
	@cp -R ../examples/cmake $(BUILD)/$(DIST)/examples
	@tar -C $(BUILD) -czf $(BUILD)/$(DIST).tar.gz $(DIST)
	@echo "wrote $(BUILD)/$(DIST).tar.gz"

clean:
	rm -rf build bench/build fuzz/build
