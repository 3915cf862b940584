# make run               draws the built-in scene into scene.png
# make run ASSETS=DIR    draws every .obj under DIR
# make                   builds every example into build/; one whose library is missing is skipped
#
# An example is NAME.c, or a folder whose build.mk adds its programs to PROGRAMS. If NAME.c needs a
# library, its rule is in NAME.mk.

BUILD ?= build
CFLAGS ?= -O2
CXXFLAGS ?= -O2
WARNINGS ?= -Wall -Wextra
COMMON = $(WARNINGS) $(if $(SANITIZE),-g -fsanitize=$(SANITIZE) -fno-sanitize-recover=all) -I.. -pthread
HEADERS = $(wildcard ../*.h)
# iconv is part of the C library on Linux and the BSDs, and a library of its own elsewhere.
LDLIBS ?= -lm $(if $(filter Darwin MINGW% MSYS% CYGWIN%,$(shell uname -s)),-liconv)
PROGRAMS = $(basename $(wildcard *.c))

# Recipes for build.mk. The argument is further flags and libraries.
c_program = mkdir -p $(@D) && $(CC) -std=c99 $(COMMON) $(CFLAGS) -o $@ $(filter %.c %.o,$^) $1 \
    $(LDFLAGS) $(LDLIBS)
cxx_program = mkdir -p $(@D) && $(CXX) -std=c++17 $(COMMON) $(CXXFLAGS) -o $@ $(filter %.cpp,$^) $1 \
    $(LDFLAGS)

# $(call c_program_with,pkg-config names,Debian packages[,flags]) says so if they are missing.
c_program_with = if pkg-config --exists $1 2>/dev/null; \
    then $(call c_program,$3 $$(pkg-config --cflags --libs $1 | sed -E 's/(^| )-I/ -isystem /g')); \
    else echo "skipped $(@F): needs pkg-config and $2"; fi

.PHONY: all clean
.SUFFIXES:
all:

# The scene comes first, since the window is built on it.
include scene/build.mk $(filter-out scene/%,$(wildcard */build.mk *.mk))

all: $(PROGRAMS:%=$(BUILD)/%)

$(BUILD)/%: %.c $(HEADERS)
	@$(call c_program)

clean:
	rm -rf build *.png
