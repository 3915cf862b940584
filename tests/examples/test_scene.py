"""The scene as a user runs it: its two levels, real models, bundles and patches."""

import json
import os
import pty
import re
import shutil
import subprocess

from check import ROOT, city, main, run, test
from scenery import (ASSETS, EXAMPLES, count, draw, make_png, program, read_png, write_files)


def changes(text):
    return [tuple(map(int, row)) for row in
            re.findall(r"(\d+) loaded, +(\d+) unloaded, +(\d+) in memory", text)]


@test
def make_run_needs_no_library_and_works_in_a_path_with_spaces(folder):
    copy = folder / "my game's libs"
    shutil.copytree(EXAMPLES, copy / "examples", ignore=shutil.ignore_patterns("build", "*.png"))
    for header in ROOT.glob("*.h"):
        shutil.copy(header, copy)
    make = ["make", "-s", "-C", copy / "examples", "run", "STB=no", "CFLAGS=-O0"]
    plain = {"PATH": os.environ["PATH"]}
    assert run(*make, env=plain).stdout.endswith("wrote scene.png\nnothing leaked\n")
    assert (copy / "examples/scene.png").read_bytes().startswith(b"\x89PNG")

    art = shutil.copytree(ASSETS, folder / "it's \"my\" $art & more")
    write_files(art, {"textures/crate.ppm": make_png([[(255, 0, 0)]])})
    done = run(*make, f"ASSETS={art}", status=2, env=plain)
    assert changes(done.stdout)[0] == (10, 0, 10)
    assert "install libstb-dev" in done.stderr


@test
def the_second_level_keeps_what_both_use_and_loses_the_rest(folder):
    done = draw(folder).done
    assert changes(done.stdout) == [(7, 0, 7), (2, 0, 2), (2, 0, 2),
                                    (3, 3, 7), (1, 1, 2), (3, 1, 4)]
    assert done.stderr == ""


@test
def every_container_is_listed_at_the_start(folder):
    rows = re.findall(r"^  (\w+ \w+) +(\d+) of +(\d+)", draw(folder).done.stdout, re.M)
    assert [name for name, _, _ in rows] == ["level arena", "node table", "bullet pool",
                                             "frame arena", "click queue", "asset cache",
                                             "engine heap"]
    assert all(int(used) < int(capacity) for _, used, capacity in rows)


@test
def a_click_is_safe_after_its_target_died(folder):
    text = draw(folder).done.stdout
    first, second = re.findall(r"click of frame (\d+) on node (\w+) at .*: (.*)", text)[:2]
    assert (first[0], second[0]) == ("20", "21") and first[1] == second[1]
    assert "destroyed" in first[2] and "has died" in second[2]
    assert "7 of 9 nodes live" in text and "78 draws of dead nodes skipped" in text


@test
def the_picture_is_the_same_whatever_the_threads_do(folder):
    for assets in [], ["--assets", ASSETS]:
        pictures = {draw(folder, "--workers", workers, *assets).png for workers in (0, 1, 2, 8, 8)}
        assert len(pictures) == 1
        assert len({pixel for row in read_png(pictures.pop()) for pixel in row}) > 500


@test
def the_progress_bar_shows_on_a_terminal_and_nowhere_else(folder):
    assert "loading" not in draw(folder).done.stdout
    ours, theirs = pty.openpty()
    subprocess.run([program("scene"), "--width", "16", "--out", folder / "a.png"], stdout=theirs,
                   cwd=EXAMPLES, check=True)
    seen = b""
    while b"nothing leaked" not in seen:
        seen += os.read(ours, 65536)
    assert re.search(rb"\rloading \[[#.]{40}\] \d+ of \d+", seen)


@test
def a_wrong_folder_or_option_is_named(folder):
    assert "nowhere" in draw(folder, "--assets", folder / "nowhere", status=1).done.stderr
    assert "no .obj file" in draw(folder, "--assets", folder, status=1).done.stderr
    assert "cannot write" in draw(folder, "--out", folder / "a/b.png", status=1).done.stderr
    assert "--width is" in run(program("scene"), "--width", "5", status=2).stderr


@test
def the_city_has_61_textured_models_and_loads_its_texture_once(folder):
    drawing = draw(folder, "--assets", city(), width=320)
    assert changes(drawing.done.stdout) == [(61, 0, 61), (61, 0, 61), (1, 0, 1)]
    picture = read_png(drawing.png)
    cell = 180 / 6.24
    centres = [(int(160 + (column - 5) * cell), int(90 + (row - 2.5) * cell))
               for row in range(6) for column in range(11)]
    filled = [any(picture[y + down][x + across] != picture[y + down][0]
                  for down in range(-9, 10) for across in range(-9, 10)) for x, y in centres]
    assert filled == [True] * 61 + [False] * 5
    assert count(picture, "rb") == 0


@test
def the_city_looks_the_same_zipped_and_a_patch_changes_its_texture(folder):
    bundle = shutil.make_archive(folder / "city", "zip", city())
    assert draw(folder, "--assets", bundle).png == draw(folder, "--assets", city()).png

    write_files(folder / "patch", {"citybits_texture.png": make_png([[(255, 0, 0)]])})
    patch = shutil.make_archive(folder / "patch", "zip", folder / "patch")
    patched = draw(folder, "--assets", bundle, "--patch", patch)
    assert changes(patched.done.stdout)[3:] == [(0, 0, 61), (0, 0, 61), (1, 1, 1)]
    assert count(read_png(patched.png), "r") > 2000


@test
def a_broken_patch_changes_nothing(folder):
    patch = write_files(folder / "patch", {"textures/grass.ppm": "P3 1 1 1 1 0 0",
                                           "models/tree.obj": "f 1 2 3"})
    patched = draw(folder, "--patch", patch, status=1)
    assert "models/tree.obj" in patched.done.stderr
    assert patched.png == draw(folder).png


@test
def the_trace_has_each_step_of_each_load_on_its_thread_and_the_cost_of_each_type(folder):
    run(program("scene"), "--trace", folder / "trace.json", "--workers", 2, "--width", 16,
        "--out", folder / "out.png", cwd=EXAMPLES)
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    assert all(span["dur"] >= 0 and span["ts"] >= 0 for span in spans)
    for file in ASSETS.glob("*/*"):
        path = file.relative_to(ASSETS).as_posix()
        steps = {event["cat"]: event for event in events if event["name"] == path}
        assert {"wait", "read", "load", "unload"} <= set(steps), (path, steps)
        assert steps["read"]["ts"] <= steps["load"]["ts"] <= steps["unload"]["ts"]
        assert steps["load"]["tid"] != steps["unload"]["tid"]
        assert file.suffix != ".obj" or steps["finish"]["tid"] == steps["unload"]["tid"]
    for kind in "models", "materials", "textures":
        costs = [sum(event["args"].values()) for event in events
                 if event["ph"] == "C" and kind in event["name"]]
        assert max(costs) > 1000 and costs[-1] == 0, costs


main()
