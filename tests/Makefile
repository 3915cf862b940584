# make                      builds and runs every test
# make ONLY=pool            one folder; ONLY=pool/test_heap, one file
# make EXCEPT=examples      all folders but that; EXCEPT=pool/test_heap, all files but that
# make SANITIZE=address,undefined   or thread
# make bench | fuzz | platforms | coverage | dist   see README.md

ONLY ?= $(filter-out $(EXCEPT),arena pool handle assetcache compose examples portability)
HEADERS ?= ..
comma := ,
BUILD ?= build/$(or $(subst $(comma),-,$(SANITIZE)),plain)
CFLAGS ?= -O1 -g
# Compiling the tests takes far longer than running them. So under a sanitizer, and on most
# platforms, only the implementations are optimised, which are compiled once.
TEST_CFLAGS ?= $(if $(SANITIZE),-O0)
STANDARD ?= -std=c99
THREADS ?= -pthread
WARNINGS ?= -Wall -Wextra -Wshadow -Wno-missing-field-initializers
SANITIZERS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
COMPILE = $(CC) $(STANDARD) $(WARNINGS) $(CFLAGS) $(SANITIZERS) $(THREADS) -I$(HEADERS) -Isupport
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(THREADS) $(LDFLAGS)

named = $(foreach name,$1,$(wildcard $(name)/test_*.$2 $(name).$2))
find = $(sort $(filter-out $(call named,$(EXCEPT),$1),$(call named,$(ONLY),$1)))
FULL = $(patsubst %.c,$(BUILD)/%$(EXE),$(call find,c))
# A test_core*.c is built a second time, in minimal/, with its rig and its header under *_MINIMAL.
CORE_TESTS = $(filter $(wildcard */test_core*.c),$(call find,c))
MINIMAL = $(patsubst %.c,$(BUILD)/minimal/%$(EXE),$(CORE_TESTS))
PROGRAMS = $(FULL) $(MINIMAL)
# A sanitizer does not reach the browser, or what these scripts build for themselves. And the thread
# sanitizer has nothing to see in examples that start no thread.
UNREACHED = examples/test_web% examples/test_malloc.py examples/test_debugger.py portability/% pool/%
THREADLESS = $(patsubst %,examples/test_%.py,bugs config_sheet crash_dump entities files fireworks \
    leak_hunt lua_bridge rollback save_scene sqlite_heap update_client update_faults update_manifest)
LEFT_OUT = $(if $(SANITIZE),$(UNREACHED)) $(if $(filter thread,$(SANITIZE)),$(THREADLESS))
SCRIPTS ?= $(filter-out $(LEFT_OUT),$(call find,py))
SUPPORT = $(patsubst %.c,$(BUILD)/%.o,$(wildcard support/*.c))

.PHONY: test programs bench fuzz platforms coverage dist clean
.SECONDARY:
.SECONDEXPANSION:
.SUFFIXES:

# The cache that sanitized examples share: see support/check.py.
CACHE = $(if $(and $(SANITIZE),$(filter examples/%,$(SCRIPTS))),$(BUILD)/libassetcache.a)

test: programs $(CACHE)
	@CC='$(CC)' PEERS='$(or $(PEERS),$(CONDA_PREFIX))' RUNNER='$(RUNNER)' EXAMPLES_FLAGS='$(SANITIZE)' \
	    $(if $(SANITIZE),EXAMPLES_BUILD='$(BUILD)' SANITIZED_CACHE='$(abspath $(CACHE))') \
	    sh support/run.sh $(PROGRAMS) $(SCRIPTS)

programs: $(PROGRAMS)

# A test links with the implementation of its folder's header, compiled once, or with all four.
# One that sets a header's switches itself defines *_STATIC and *_IMPLEMENTATION as well.
ALL = arena pool handle assetcache
topic = $(firstword $(subst /, ,$1))
headers = $(or $(filter $(ALL),$(call topic,$1)),$(ALL))
helpers = $(filter-out $(call topic,$1)/test_%,$(wildcard $(call topic,$1)/*.c))
objects = $(addprefix $2/,$1.o $(patsubst %.c,%.o,$(call helpers,$1)) $(addsuffix .h.o,$(call headers,$1)))
includes = $(wildcard $(patsubst %,$(HEADERS)/%.h,$(call headers,$1)) $(call topic,$1)/*.h support/*.h)
# $(call switches,arena pool,MINIMAL) is -DARENA_MINIMAL -DPOOL_MINIMAL.
switches = $(patsubst %,-D%_$2,$(shell echo $1 | tr a-z A-Z))

$(FULL): $(BUILD)/%$(EXE): $$(call objects,$$*,$(BUILD)) $(SUPPORT)
	@$(LINK) -o $@ $^ -lm $(LDLIBS)

$(MINIMAL): $(BUILD)/minimal/%$(EXE): $$(call objects,$$*,$(BUILD)/minimal) $(SUPPORT)
	@$(LINK) -o $@ $^ -lm $(LDLIBS)

$(BUILD)/%.h.c:
	@mkdir -p $(@D)
	@echo '#include "$*.h"' >$@

$(ALL:%=$(BUILD)/%.h.o): $(BUILD)/%.h.o: $(BUILD)/%.h.c $(HEADERS)/%.h
	@echo "  cc $*.h"; $(COMPILE) $(call switches,$*,IMPLEMENTATION) -c -o $@ $<

$(ALL:%=$(BUILD)/minimal/%.h.o): $(BUILD)/minimal/%.h.o: $(BUILD)/%.h.c $(HEADERS)/%.h
	@mkdir -p $(@D)
	@echo "  cc $*.h, minimal"
	@$(COMPILE) $(call switches,$*,IMPLEMENTATION) $(call switches,$*,MINIMAL) -c -o $@ $<

$(BUILD)/libassetcache.a: $(BUILD)/assetcache.h.o
	@$(AR) rcs $@ $<

$(BUILD)/support/%.o: support/%.c $(wildcard support/*.h)
	@mkdir -p $(@D)
	@echo "  cc $<"; $(COMPILE) -c -o $@ $<

$(BUILD)/minimal/%.o: %.c $$(call includes,$$*)
	@mkdir -p $(@D)
	@echo "  cc $<, minimal"
	@$(COMPILE) $(TEST_CFLAGS) $(call switches,$(call headers,$*),MINIMAL) -c -o $@ $<

$(BUILD)/%.o: %.c $$(call includes,$$*)
	@mkdir -p $(@D)
	@echo "  cc $<"; $(COMPILE) $(TEST_CFLAGS) -c -o $@ $<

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
	@rm -rf $(BUILD)/$(DIST) && mkdir -p $(BUILD)/$(DIST)
	@cp $(ALL:%=../%.h) ../README.md ../examples/cmake/LICENSE $(BUILD)/$(DIST)
	@tar -C .. -cf $(BUILD)/$(DIST).tar --exclude=build --exclude=scene.png examples
	@tar -C $(BUILD)/$(DIST) -xf $(BUILD)/$(DIST).tar && rm $(BUILD)/$(DIST).tar
	@tar -C $(BUILD) -czf $(BUILD)/$(DIST).tar.gz $(DIST)
	@echo "wrote $(BUILD)/$(DIST).tar.gz"

clean:
	rm -rf build bench/build fuzz/build
