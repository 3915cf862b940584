"""The four implementations build inside other people's programs: beside their names, and with
their flags."""

import itertools

from check import ROOT, Skip, main, run, test, tool
from headers import HEADERS, build, conda_tool, everything

# raylib is in neither Debian nor conda-forge. These are its names that <windows.h> also has, and
# its plainest types and macros.
RAYLIB = """
typedef struct Rectangle { float x, y, width, height; } Rectangle;
typedef struct Image { void *data; } Image;
typedef int Color, Font, Texture, Model, Mesh, Sound, Music, Wave, Camera, Ray, Matrix, Transform;
void CloseWindow(void);
void ShowCursor(void);
Image LoadImage(const char *name);
void DrawText(const char *text, int x, int y, int size, Color color);
void DrawTextEx(Font font, const char *text);
void PlaySound(Sound sound);
""" + "".join(f"#define {name} @\n" for name in "PI RED GREEN BLUE WHITE BLACK BLANK GOLD".split())
CXX = ["-x", "c++", "-std=c++11"]


def builds_beside(folder, compiler, theirs, *flags):
    for text in theirs + everything(), everything() + theirs:
        build(folder, compiler, text, "-fsyntax-only", f"-I{ROOT}", *flags)


def flags_of(packages, *names):
    found = run(tool("pkg-config"), "--cflags", *names, status=None)
    if found.returncode:
        raise Skip(f"needs {packages}")
    return [flag for word in found.stdout.split()
            for flag in (["-isystem", word[2:]] if word.startswith("-I") else [word])]


def windows_compilers():
    """For 64 bits as C and as C++, and for 32, where calling conventions differ."""
    gcc = tool("x86_64-w64-mingw32-gcc")
    return [[gcc, "-std=c99"], [tool("x86_64-w64-mingw32-g++"), *CXX], [gcc, "-std=c99", "-m32"]]


@test
def all_four_share_a_file_in_any_order(folder):
    for order in itertools.permutations(HEADERS):
        build(folder, [tool("gcc"), "-std=c99"], everything(order), "-fsyntax-only", f"-I{ROOT}")


@test
def names_that_other_code_owns_are_left_alone(folder):
    theirs = "".join(f"#define {name.upper()}_H\n#define {name.upper()}_H_\n" for name in HEADERS)
    theirs += ("#define near\n#define far\n#define min(a, b) @\n#define max(a, b) @\n"
               "typedef int handle_t, Handle, pool_t;\n")
    build(folder, [tool("gcc"), "-std=c99"], theirs + everything(), f"-I{ROOT}", "-pthread")


@test
def they_build_before_and_after_sdl_stb_image_and_lua(folder):
    flags = flags_of("libsdl2-dev, libstb-dev and liblua5.4-dev", "sdl2", "stb", "lua5.4")
    theirs = ("#include <SDL.h>\n#define STB_IMAGE_IMPLEMENTATION\n#include <stb_image.h>\n"
              "#include <lua.h>\n#include <lauxlib.h>\n")
    builds_beside(folder, [tool("gcc"), "-std=c99"], theirs, *flags)


@test
def they_build_before_and_after_x11(folder):
    theirs = "".join(f"#include <X11/{name}.h>\n" for name in ["Xlib", "Xutil", "Xatom", "keysym"])
    builds_beside(folder, [tool("gcc"), "-std=c99"], theirs, *flags_of("libx11-dev", "x11"))


@test
def they_build_before_and_after_qt(folder):
    flags = flags_of("qtbase5-dev", "Qt5Widgets")
    builds_beside(folder, [tool("g++"), *CXX, "-fPIC"], "#include <QApplication>\n", *flags)


@test
def they_build_before_and_after_windows_h(folder):
    for compiler in windows_compilers():
        builds_beside(folder, compiler, "#include <windows.h>\n")
        builds_beside(folder, compiler, "#define UNICODE\n#include <winsock2.h>\n")
    builds_beside(folder, windows_compilers()[0], "#define NO_STRICT\n#include <windows.h>\n")


@test
def they_build_before_and_after_raylibs_names(folder):
    for compiler in [*windows_compilers(), [tool("gcc"), "-std=c99"]]:
        builds_beside(folder, compiler, RAYLIB)


@test
def they_build_with_intels_assembly_syntax(folder):
    for compiler in tool("x86_64-linux-gnu-gcc"), tool("clang"):
        build(folder, [compiler, "-std=c99", "-masm=intel"], everything(), "-c", f"-I{ROOT}")


@test
def they_build_whichever_standard_the_program_asks_of_the_c_library(folder):
    zig = [conda_tool("zig"), "cc", "-target"]
    for compiler in [[tool("gcc")], [tool("musl-gcc")], [*zig, "aarch64-macos"],
                     [*zig, "x86_64-freebsd"]]:
        for macro in "_POSIX_C_SOURCE=200112L", "_XOPEN_SOURCE=700", "_GNU_SOURCE":
            build(folder, [*compiler, "-std=c99", "-O0", f"-D{macro}"],
                  "#include <stdio.h>\n" + everything(), "-c", f"-I{ROOT}")


main()
