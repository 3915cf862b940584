# Rust's slotmap, built offline from Debian's librust-slotmap-dev.
SLOTMAP := $(if $(shell command -v rustc),$(lastword $(wildcard /usr/share/cargo/registry/slotmap-1*)))

ifneq ($(SLOTMAP),)
$(BUILD)/handle: $(BUILD)/libhandle_slotmap.a
$(BUILD)/handle: CPPFLAGS += -DHAVE_SLOTMAP

$(BUILD)/libhandle_slotmap.a: handle_slotmap.rs
	@mkdir -p $(@D)
	MAKEFLAGS= rustc --edition 2018 -C opt-level=3 --cap-lints allow --cfg 'feature="std"' --crate-type rlib \
	    --crate-name slotmap -o $(BUILD)/libslotmap.rlib $(SLOTMAP)/src/lib.rs
	MAKEFLAGS= rustc --edition 2021 -C opt-level=3 -C panic=abort -C codegen-units=1 --crate-type staticlib \
	    --extern slotmap=$(BUILD)/libslotmap.rlib -o $@ $<
endif
