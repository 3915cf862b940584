"""glTF models on Mesa's OpenGL under Xvfb, played frame by frame: examples/gltf."""

import atexit
import base64
import contextlib
import functools
import json
import os
import re
import shutil
import signal
import struct
import subprocess
import zipfile
from collections import Counter
from pathlib import Path

from check import ROOT, Skip, example, main, run, test, tool
from running import Running
from scenery import EXAMPLES, make_png, write_files

WIDTH, HEIGHT = 240, 136
RED, GREEN, BLUE, PINK, WHITE = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1)
BUILT_IN_TEXTURES = 2
NO_LEAK_CHECK = {"ASAN_OPTIONS": "detect_leaks=0"}  # only with drivers/gpu.c can it spare Mesa
REPORT = r"(\w+) level: (\d+) of (\d+) models"


@functools.cache
def program(name="scripted_gltf"):
    return example(name, "-f", "Makefile", "-f", "../tests/examples/drivers/gltf.mk")


@functools.cache
def environment():
    """Starts one X server for all the tests."""
    server = subprocess.Popen([tool("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-noreset"],
                              stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    atexit.register(lambda: (server.terminate(), server.wait()))
    number = server.stdout.readline().strip()
    assert number, "Xvfb did not start"
    return {**os.environ, "DISPLAY": f":{number}", "SDL_VIDEODRIVER": "x11",
            "LIBGL_ALWAYS_SOFTWARE": "1", "LP_NUM_THREADS": "0",
            "MESA_SHADER_CACHE_DISABLE": "true",
            "DBUS_SESSION_BUS_ADDRESS": "disabled:", "DBUS_SYSTEM_BUS_ADDRESS": "disabled:"}


def needed(path, what):
    if not path.is_dir():
        raise Skip(f"needs {what}")
    return path


def city():
    return needed(Path(os.environ.get("CITY_GLTF", ROOT.parent / "shared" / "data" / "city-gltf")),
                  "KayKit City Builder Bits, as glTF files, in $CITY_GLTF")


def assimp_models():
    return needed(Path("/usr/share/assimp/models/glTF2"), "assimp-testmodels")


def png(*colors, side=2):
    """Bands of these colours, from the top down."""
    return make_png([[tuple(255 * part for part in color)] * side
                     for color in colors for _ in range(side)])


def square(height=1.0):
    """The buffer of an upright square: six positions, and then their texture coordinates."""
    corners = (0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)
    return (b"".join(struct.pack("<3f", x, y * height, 0) for x, y in corners)
            + b"".join(struct.pack("<2f", x, 1 - y) for x, y in corners))


def document(buffer, image, *views):
    return json.dumps({
        "asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "TEXCOORD_0": 1},
                                    "material": 0}]}],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
        "textures": [{"source": 0}], "images": [image], "buffers": [buffer],
        "bufferViews": [{"buffer": 0, "byteLength": 120}, *views],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 6, "type": "VEC3"},
                      {"bufferView": 0, "componentType": 5126, "count": 6, "type": "VEC2",
                       "byteOffset": 72}]})


def data_uri(kind, content):
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def gltf(image, buffer=data_uri("application/octet-stream", square())):
    return document({"uri": buffer, "byteLength": 120}, {"uri": image})


def glb(image):
    binary = square() + image + bytes(-len(image) % 4)
    text = document({"byteLength": len(binary)}, {"bufferView": 1, "mimeType": "image/png"},
                    {"buffer": 0, "byteOffset": 120, "byteLength": len(image)}).encode()
    text += b" " * (-len(text) % 4)
    chunks = (struct.pack("<I4s", len(text), b"JSON") + text
              + struct.pack("<I4s", len(binary), b"BIN\0") + binary)
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


class Game:
    def __init__(self, folder, running):
        self.folder, self.running = folder, running
        self.uploads, self.bars = [], []

    def frame(self, *events):
        for event in [*events, ""]:
            self.running.send(event)
        while not (line := self.running.expect("frame ")).startswith("frame "):
            pass
        uploads, textures, self.heap, self.buffer_reach = map(int, line.split()[1:])
        self.uploads.append(uploads)
        self.textures = textures - BUILT_IN_TEXTURES
        self.rgb = (self.folder / "frame.rgb").read_bytes()
        bottom = self.rgb[:WIDTH * 3]
        if set(bottom) <= {0, 255}:
            self.bars.append(bottom.count(255) / len(bottom))

    def until(self, condition):
        for _ in range(20_000):
            self.frame()
            if condition():
                return
        raise AssertionError(f"it never happened:\n{self.printed()}")

    def printed(self, since=0):
        return "\n".join(line for line in self.running.seen[since:] if line[:6] != "frame ")

    def load(self, *events):
        """Plays until a level is reported. Gives its name, and its ready and total models."""
        since, self.uploads, self.bars = len(self.running.seen), [], []
        self.frame(*events)
        if not re.search(REPORT, self.printed(since)):
            self.until(lambda: re.search(REPORT, self.printed(since)))
        name, ready, total = re.search(REPORT, self.printed(since)).groups()
        return name, int(ready), int(total)

    def colors(self, rows=range(16, HEIGHT)):
        """How many pixels have each colour, above the bar. Rows count from the bottom."""
        bright = self.rgb[rows[0] * WIDTH * 3:rows[-1] * WIDTH * 3].translate(
            bytes(value > 90 for value in range(256)))
        found = Counter(zip(bright[0::3], bright[1::3], bright[2::3]))
        del found[0, 0, 0]
        return found

    def shows(self, *colors):
        self.until(lambda: set(self.colors()) == set(colors))


@contextlib.contextmanager
def opened(folder, first="one", second="two", turning=False, **variables):
    shaders = shutil.copytree(EXAMPLES / "gltf" / "shaders", folder / "gltf" / "shaders")
    if not turning:  # so that a slow machine never sees a square edge on
        source = (shaders / "model.glsl").read_text()
        (shaders / "model.glsl").write_text(source.replace("(turn)", "(0.0)"))
    with Running(program(), first, second, cwd=folder,
                 env={**environment(), **variables}) as running:
        game = Game(folder, running)
        yield game
        assert running.finish() == 0, game.printed()
        assert not re.search("still held|leak|stale", game.printed()), game.printed()


@test
def a_folder_and_a_zip_are_two_levels_whose_files_may_have_the_same_names(folder):
    files = {"houses/My House.GLTF": gltf("../wall%201.png", "shape%201.bin"),
             "houses/shape 1.bin": square()}
    write_files(folder / "one", {**files, "wall 1.png": png(RED, GREEN, side=256)})
    with zipfile.ZipFile(folder / "two.zip", "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, content in {**files, "wall 1.png": png(BLUE),
                              "__MACOSX/houses/._My House.GLTF": "not a model"}.items():
            bundle.writestr(name, content)
    with opened(folder, second="two.zip") as game:
        assert game.load() == ("first", 1, 1)
        game.until(lambda: game.colors()[RED] > 2000)
        assert game.colors(range(75, 100)).keys() == {RED}
        assert game.colors(range(36, 61)).keys() == {GREEN}
        assert game.load("down Tab") == ("second", 1, 1)
        assert game.colors().keys() == {BLUE}


@test
def equal_embedded_images_are_one_texture_even_across_levels(folder):
    red = png(RED)
    write_files(folder / "one", {**{f"{number}.glb": glb(red) for number in range(5)},
                                 "text.gltf": gltf(data_uri("image/png", red)),
                                 "other.glb": glb(png(GREEN))})
    write_files(folder / "two", {"again.glb": glb(red)})
    with opened(folder) as game:
        assert game.load() == ("first", 7, 7) and game.textures == 2
        game.shows(RED, GREEN)
        assert 5.5 < game.colors()[RED] / game.colors()[GREEN] < 6.5
        assert game.load("down Tab") == ("second", 1, 1)
        assert sum(game.uploads) == 1  # the model alone
        game.until(lambda: game.textures == 1)
        assert game.colors().keys() == {RED}


@test
def a_saved_texture_buffer_or_glb_shows_and_a_broken_one_leaves_the_last(folder):
    one = write_files(folder / "one", {"a.gltf": gltf("a.png", "a.bin"), "a.png": png(RED),
                                       "a.bin": square(), "b.glb": glb(png(WHITE))})
    write_files(folder / "two", {"a.glb": glb(png(RED))})
    with opened(folder) as game:
        game.load()
        game.shows(RED, WHITE)
        game.uploads = []
        write_files(one, {"a.png": png(GREEN)})
        game.shows(GREEN, WHITE)
        assert sum(game.uploads) == 1  # not the model too

        write_files(one, {"a.png": "not an image"})
        game.until(lambda: re.search('"first/a.png".*cannot decode it', game.printed()))
        assert game.colors().keys() == {GREEN, WHITE}

        area = game.colors()[GREEN]
        write_files(one, {"a.bin": square(0.1), "b.glb": glb(png(BLUE))})
        game.until(lambda: 0 < game.colors()[GREEN] < area / 2 and game.colors()[BLUE])
        game.until(lambda: game.textures == 2)


@test
def a_shader_reloads_with_what_it_includes_and_a_broken_one_leaves_the_last(folder):
    write_files(folder, {"one/a.glb": glb(png(WHITE)), "two/a.glb": glb(png(WHITE))})
    shaders, light = folder / "gltf" / "shaders", "vec3 light(vec3 n) { return vec3%s; }"
    with opened(folder) as game:
        game.shows(WHITE)
        write_files(shaders, {"light.glsl": light % (RED,)})
        game.shows(RED)
        for source, cause in (("\n\n" + light % "(lamp)", r":3\(.*lamp.* undeclared"),
                              ('#include "light.glsl"', "does one include itself"),
                              ("v\0e\0c\0", "save it as UTF-8"),
                              ('\ufeff  #include "more.glsl"\r\n', "more.glsl.*no such file")):
            write_files(shaders, {"light.glsl": source})
            game.until(lambda: re.search(f'"shaders/model.glsl".*{cause}', game.printed()))
            assert game.colors().keys() == {RED}
        write_files(shaders, {"more.glsl": light % (BLUE,)})
        game.shows(BLUE)


@test
def what_is_broken_is_named_and_the_rest_is_drawn_until_it_is_repaired(folder):
    one = write_files(folder / "one", {
        "good.glb": glb(png(GREEN)), "cut.glb": glb(png(RED))[:-40], "text.gltf": "{ nonsense",
        "no_buffer.gltf": gltf("absent.png", "absent.bin"), "no_image.gltf": gltf("absent.png"),
        "bad_image.glb": glb(b"not an image"), "empty.glb": b""})
    write_files(folder / "two", {"a.glb": glb(png(RED))})
    with opened(folder) as game:
        assert game.load() == ("first", 3, 7)
        game.shows(GREEN, PINK)
        for line in ('cut.glb" failed: .', 'text.gltf" failed: .', 'empty.glb" failed: .',
                     'no_buffer.gltf" failed: .*absent.bin', 'absent.png" failed: no such file',
                     'bad_image.glb, image 0" failed: cannot decode it'):
            assert len(re.findall(f'"first/{line}', game.printed())) == 1, (line, game.printed())
        write_files(one, {"cut.glb": glb(png(RED)), "absent.png": png(BLUE)})
        game.shows(GREEN, PINK, RED, BLUE)


@test
def the_bar_only_grows_and_no_update_starts_an_upload_past_its_budget(folder):
    write_files(folder / "one", {"a.glb": glb(png(RED))})
    write_files(folder / "two", {f"{number}.glb": glb(png(GREEN, side=number + 1))
                                 for number in range(40)})
    with opened(folder, SLOW_UPLOADS="1") as game:
        game.load()
        game.shows(RED)
        game.frame("down Tab")
        assert game.bars and game.colors().keys() == {RED}  # the old level, behind the bar
        assert game.load() == ("second", 40, 40)
        assert sum(game.uploads) >= 78 and max(game.uploads) <= 2, game.uploads  # in 2 ms
        assert game.bars == sorted(game.bars) and len(set(game.bars)) > 5, game.bars
        assert game.bars[-1] > 0.8 and game.colors().keys() == {GREEN}


@test
def a_new_context_gets_the_same_picture_even_in_the_middle_of_a_load(folder):
    one = write_files(folder / "one", {"a.glb": glb(png(GREEN)), "b.gltf": gltf("b.png"),
                                       "b.png": png(BLUE), "c.gltf": gltf("absent.png")})
    write_files(folder / "two", {f"{number}.glb": glb(png(WHITE, side=number + 1))
                                 for number in range(12)})
    with opened(folder, SLOW_UPLOADS="1") as game:
        game.load()
        game.shows(GREEN, BLUE, PINK)
        picture = game.rgb
        for keys in ["down N"], ["down N", "down N"]:
            assert game.load(*keys) == ("first", 3, 3)
            game.until(lambda: game.rgb == picture)
            assert game.textures == 2
        write_files(one, {"b.png": png(RED)})  # it is still watched
        game.shows(RED, GREEN, PINK)

        game.frame("down Tab")
        game.until(lambda: game.textures > 3)
        assert game.load("down N") == ("second", 12, 12)
        game.shows(WHITE)
        game.until(lambda: game.textures == 12)


@test
def a_hundred_switches_leave_memory_flat(folder):
    for name, color in ("one", RED), ("two", BLUE):
        write_files(folder / name, {"own.glb": glb(png(color, side=128)), "broken.glb": "glTF",
                                    "shared.glb": glb(png(GREEN)), "file.gltf": gltf("file.png"),
                                    "file.png": png(color, side=64)})
    with opened(folder) as game:
        def settled():
            game.until(lambda: game.textures == 3)
            for _ in range(5):  # for the fences
                game.frame()
            return game.heap

        game.load()
        for number in range(110):
            if number == 10:
                before = settled()
            if number % 7 == 0:  # there and back in the middle of a load
                game.frame("down Tab", "down Tab")
            assert game.load("down Tab") == (["second", "first"][number % 2], 3, 4)
        assert settled() - before < 64 * 1024, (before, game.heap)
        assert game.buffer_reach < 20 * 252  # the room of 20 squares, though over 200 came and went
        game.shows(RED, GREEN)


@test
def a_real_town_and_assimps_good_and_broken_models_are_drawn(folder):
    with opened(folder, city(), assimp_models(), turning=True) as game:
        assert game.load() == ("first", 41, 41) and game.textures == 1
        game.until(lambda: sum(game.colors().values()) > 3000)
        assert game.colors()[PINK] < 300, game.colors()  # at some angles a few pixels are mauve
        assert "failed" not in game.printed(), game.printed()

        _, ready, total = game.load("down Tab")
        failed = re.findall(r'"second/([^"]*\.gl(?:tf|b))" failed: .', game.printed())
        assert ready >= 20 and ready + len(failed) == total, game.printed()
        assert {"MissingBin/BoxTextured.gltf", "RecursiveNodes/RecursiveNodes.gltf"} < set(failed)
        assert not any(name.startswith(("BoxTextured-", "2Cylinder")) for name in failed), failed
        assert sum(game.colors().values()) > 2000


@test
def it_runs_by_itself_until_it_is_interrupted(folder):
    write_files(folder, {"one/a.glb": glb(png(RED)), "two/a.glb": glb(png(BLUE))})
    with Running(program("gltf"), folder / "one", folder / "two", cwd=EXAMPLES,
                 env={**environment(), **NO_LEAK_CHECK}) as game:
        game.expect("first level: 1 of 1 models; 1 textures")
        game.process.send_signal(signal.SIGINT)
        assert game.finish() == 0 and "failed" not in "".join(game.seen), game.seen


@test
def what_stops_it_from_starting_is_named(folder):
    def refusal(*levels, status=1, **variables):
        return run(program("gltf"), *levels, status=status, cwd=EXAMPLES,
                   env={**environment(), **NO_LEAK_CHECK, **variables}).stderr

    one = write_files(folder / "one", {"a.glb": glb(png(RED))})
    two = write_files(folder / "two", {"a.obj": ""})
    assert "usage:" in refusal(one, status=2)
    assert "cannot open a window" in refusal(one, one, SDL_VIDEODRIVER="none")
    assert "absent.zip" in refusal(one, folder / "absent.zip")
    assert f'cannot find a .gltf or .glb file in "{two}"' in refusal(one, two)


main()
