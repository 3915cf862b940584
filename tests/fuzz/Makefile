# make                    a short seeded run of each target, the same every time
# make SECONDS=600        a search of that length, which keeps its corpus in build/
# make ONLY=zip           one target
#
# A target is NAME.c, which includes the sources that it tests, or links with the cache. Its seeds
# are in seeds/NAME/, and NAME.dict, if there is one, lists the words of its format.

ONLY ?= $(basename $(wildcard *.c))
BUILD ?= build
RUNS ?= 20000
CLANG ?= clang
COMPILE = $(CLANG) -std=c99 -O1 -g1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -pthread
LENGTH = $(if $(SECONDS),-max_total_time=$(SECONDS),-seed=1 -runs=$(RUNS))

.PHONY: all
.SECONDARY:
all: $(ONLY:%=run-%)

run-%: $(BUILD)/%
	@$(if $(SECONDS),,rm -rf $<.corpus;) mkdir -p $<.corpus
	@if $< $(LENGTH) -timeout=20 -artifact_prefix=$<- $(addprefix -dict=,$(wildcard $*.dict)) \
	    $<.corpus $(wildcard seeds/$*) >$<.log 2>&1; \
	then echo "ok fuzz $*: $$(tail -n 1 $<.log)"; \
	else tail -n 60 $<.log; echo "FAIL fuzz $*"; exit 1; fi

$(BUILD)/inflate: LDLIBS = -lz
$(BUILD)/zip $(BUILD)/paths: $(BUILD)/assetcache.o

$(BUILD)/assetcache.o: ../../assetcache.h
	@mkdir -p $(@D)
	@$(COMPILE) -DASSETCACHE_IMPLEMENTATION -c -o $@ -x c $<

$(BUILD)/%: %.c
	@mkdir -p $(@D)
	@$(COMPILE) -MMD -MP -I../.. -I../../examples -I../support -o $@ $< $(filter %.o,$^) -lm $(LDLIBS)

-include $(wildcard $(BUILD)/*.d)
