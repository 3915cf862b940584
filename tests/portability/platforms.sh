#!/bin/sh
# Runs the C tests on each named platform, or on all. Start it with `make platforms`.
set -u
ALL="wasm windows big-endian arm64 x86-32 clang newest-gcc newest-clang g++ clang++ musl macos msvc
    freebsd tcc" # the slowest first
[ "${1:-}" != --list ] || { echo "$ALL"; exit; }
BUILD=${BUILD:-build}
STRICT="-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror"
HEADERS="arena pool handle assetcache"
CONDA_BIN=${PEERS:-${CONDA_PREFIX:-/nonexistent}}/bin
PATH=$PATH:$CONDA_BIN

# Succeeds if every program is installed; otherwise says that the platform is skipped.
have() {
    for program in "$@"; do
        command -v "$program" >/dev/null && continue
        echo "skip $platform: needs $program"
        echo "0 passed, 0 failed, 1 skipped"
        [ -z "${CI:-}" ] || failed=1
        return 1
    done
}

tests() {
    ${MAKE:-make} -s --no-print-directory BUILD="$BUILD/$platform" SCRIPTS= CFLAGS=-O1 \
        TEST_CFLAGS=-O0 "$@" || failed=1
}

cross() {
    have "$1-linux-gnu-gcc" "qemu-$2" &&
        tests CC="$1-linux-gnu-gcc" LDFLAGS=-static RUNNER="qemu-$2"
}

under_wine() {
    # Wine needs a UTF-8 locale to store non-ASCII names.
    export WINEDEBUG=-all LC_ALL=C.UTF-8
    set -- CC=x86_64-w64-mingw32-gcc THREADS= EXE=.exe LDFLAGS=-static
    tests "$@" programs

    # Debian's server stops soon after each program, and drops one that starts just then. So this
    # starts one that lingers for 30 seconds, unless one is running already.
    mkdir -p "${WINEPREFIX:-$HOME/.wine}"
    wineserver -p30 </dev/null >/dev/null 2>&1
    tests "$@" RUNNER=wine
}

# Compiles each header alone with the given command, and runs nothing.
compiles() {
    good=0 bad=0
    mkdir -p "$BUILD/$platform"
    for header in $HEADERS; do
        source=$BUILD/$platform/$header.c
        printf '#define %s_IMPLEMENTATION\n#include "%s.h"\n' \
            "$(echo "$header" | tr '[:lower:]' '[:upper:]')" "$header" >"$source"
        if "$@" -I.. -c -o "$source.o" "$source"; then good=$((good + 1)); else bad=$((bad + 1)); fi
    done
    echo "$good passed, $bad failed"
    [ "$bad" -eq 0 ] || failed=1
}

# shellcheck disable=SC2086 # $STRICT, $msvc and $form are lists of flags
run_platform() {
    case $platform in
    clang) have clang && tests CC=clang TEST_CFLAGS= ;; # the inline paths, through its optimiser
    tcc) have tcc && tests CC=tcc ;;
    g++ | clang++) have "$platform" && tests CC="$platform" STANDARD="-x c++ -std=c++11" CFLAGS=-O0 ;;
    musl) have musl-gcc && tests CC=musl-gcc CFLAGS=-O0 ;;
    x86-32) cross i686 i386 ;;
    arm64) cross aarch64 aarch64 ;;
    big-endian) cross s390x s390x ;;
    windows) have x86_64-w64-mingw32-gcc wine wineserver && under_wine ;;
    wasm)
        have emcc node && tests CC=emcc THREADS= EXE=.js RUNNER="node --no-experimental-fetch" \
            LDFLAGS="-O0 -sALLOW_MEMORY_GROWTH -sEXIT_RUNTIME"
        ;;
    macos)
        have zig && for processor in aarch64 x86_64; do
            compiles zig cc -target "$processor-macos" -std=c99 $STRICT
        done
        ;;
    freebsd) have zig && compiles zig cc -target x86_64-freebsd -std=c99 $STRICT ;;
    msvc)
        # clang as cl.exe. MinGW's headers stand in for Microsoft's, which cannot be installed here.
        msvc="--driver-mode=cl /W4 /WX /imsvc /usr/x86_64-w64-mingw32/include /FIportability/msvc.h"
        have clang x86_64-w64-mingw32-gcc && for language in /TC /TP; do
            compiles clang $msvc "$language"
            compiles clang $msvc "$language" /DWINDOWS_H_FIRST
        done
        ;;
    newest-*)
        compiler=$CONDA_BIN/${platform#newest-}
        have "$compiler" && for form in "-std=c99 -O2" -std=c2x "-x c++ -std=c++20"; do
            compiles "$compiler" $form $STRICT
        done
        ;;
    *)
        echo "no platform is called $platform; there are: $ALL"
        failed=1
        ;;
    esac
}

failed=0
# shellcheck disable=SC2086 # a list of names
[ $# -gt 0 ] || set -- $ALL
for platform in "$@"; do
    echo "== $platform"
    run_platform
done
exit $failed
