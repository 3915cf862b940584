FOONATHAN := $(wildcard /usr/include/foonathan_memory)
$(BUILD)/arena: CPPFLAGS += $(if $(FOONATHAN),-isystem $(FOONATHAN))
$(BUILD)/arena: LDLIBS += $(if $(FOONATHAN),-lfoonathan_memory)

# Rust's bumpalo, built offline from Debian's librust-bumpalo-dev.
BUMPALO := $(if $(shell command -v rustc),$(lastword $(wildcard /usr/share/cargo/registry/bumpalo-3*)))

ifneq ($(BUMPALO),)
$(BUILD)/arena: $(BUILD)/libarena_bumpalo.a
$(BUILD)/arena: CPPFLAGS += -DHAVE_BUMPALO

$(BUILD)/libarena_bumpalo.a: arena_bumpalo.rs
	@mkdir -p $(@D)
	MAKEFLAGS= rustc --edition 2021 -C opt-level=3 --cap-lints allow --crate-type rlib \
	    --crate-name bumpalo -o $(BUILD)/libbumpalo.rlib $(BUMPALO)/src/lib.rs
	MAKEFLAGS= rustc --edition 2021 -C opt-level=3 -C panic=abort -C codegen-units=1 --crate-type staticlib \
	    --extern bumpalo=$(BUILD)/libbumpalo.rlib -o $@ $<
endif
