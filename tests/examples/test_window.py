"""The scene in a window, on SDL's dummy driver, played frame by frame and seen in screenshots."""

import contextlib
import os
import shutil
import struct
import subprocess

from check import main, run, test
from scenery import ASSETS, count, program, write_files


class Window:
    def __init__(self, folder):
        self.folder = folder
        self.assets = shutil.copytree(ASSETS, folder / "scene" / "assets")
        self.printed = ""
        self.process = subprocess.Popen(
            [program("scripted_window")], cwd=folder, text=True, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            env={**os.environ, "SDL_VIDEODRIVER": "dummy"})

    def frame(self, *events):
        """Plays one frame with these events, and gives every fourth pixel of every fourth row."""
        self.process.stdin.write("".join(f"{event}\n" for event in [*events, "down P", ""]))
        self.process.stdin.flush()
        while (line := self.process.stdout.readline()) != "wrote window.bmp\n":
            assert line, self.printed
            self.printed += line
        bmp = (self.folder / "window.bmp").read_bytes()
        start, _, width, height = struct.unpack_from("<IIii", bmp, 10)
        rows = (start + y * width * 3 for y in range(height - 1, -1, -4))
        return [[tuple(bmp[at:at + 3][::-1]) for at in range(row, row + width * 3, 12)]
                for row in rows]

    def until(self, condition):
        for _ in range(2000):
            if condition(picture := self.frame()):
                return picture
        raise AssertionError(f"it never happened:\n{self.printed}")


@contextlib.contextmanager
def opened(folder):
    window = Window(folder)
    try:
        yield window
        printed = window.process.communicate(timeout=60)[0]
        assert window.process.returncode == 0 and printed.endswith("nothing leaked\n"), printed
    finally:
        window.process.kill()


def is_grass(pixel):
    return pixel[1] > pixel[0] > pixel[2]


def sky(picture):
    return sum(pixel[2] == 236 for row in picture for pixel in row)


@test
def a_click_destroys_the_crates_and_tab_brings_another_level(folder):
    with opened(folder) as window:
        assert not is_grass(window.frame()[67][120])
        window.frame("click 480 270")
        assert is_grass(window.frame()[67][120])
        assert not any(is_grass(pixel) for pixel in window.frame("down Tab")[90])


@test
def the_wheel_zooms_and_the_keys_move_the_camera(folder):
    with opened(folder) as window:
        start = sky(window.frame())
        assert sky(window.frame("wheel 5")) < start / 2
        window.frame("wheel -5", "down Right")
        window.until(lambda picture: sky(picture) > start * 1.3)


@test
def the_overlay_graphs_time_and_memory(folder):
    with opened(folder) as window:
        for _ in range(8):
            picture = window.frame()
        assert any((120, 230, 140) in row[:52] for row in picture[:18])
        assert picture[30][51] == (255, 190, 90) and picture[30][10] == (16, 20, 28)


@test
def an_edit_shows_and_a_broken_one_leaves_the_last_good_version(folder):
    with opened(folder) as window:
        assert count(window.frame(), "r") == 0
        write_files(window.assets, {"textures/grass.ppm": "P3 1 1 1 1 0 0"})
        window.until(lambda picture: count(picture, "r") > 5000)

        write_files(window.assets, {"models/meadow.obj": "f 1 2 3"})
        assert count(window.until(lambda _: "there is no vertex 1" in window.printed), "r") > 5000

        write_files(window.assets, {"models/meadow.obj": "v 0 0 0\nv 1 0 0\nv 0 0 1\nf 1 2 3"})
        window.until(lambda picture: count(picture, "r") == 0)


@test
def a_missing_display_is_named(folder):
    done = run(program("window"), ASSETS, status=1, env={**os.environ, "SDL_VIDEODRIVER": "none"})
    assert "cannot open a window" in done.stderr


main()
