"""Blocking loads, a pinned sound and a dump, heard through SDL's disk driver: retrofit.c."""

import functools
import os
import random
import signal
import zipfile

from check import example, main, run, test
from running import Running
from scenery import make_png, make_wav, write_files

SOUND = b"\1\1" + random.Random(1).randbytes(200_000) + b"\1\1"


@functools.cache
def program():
    return example("retrofit")


def image(width, height):
    return make_png([[(1, 2, 3)] * width] * height)


def speaker(folder, driver="disk"):
    return {**os.environ, "SDL_AUDIODRIVER": driver, "SDL_DISKAUDIODELAY": "1",
            "SDL_DISKAUDIOFILE": str(folder / "heard.raw"),
            "DBUS_SESSION_BUS_ADDRESS": "disabled:", "DBUS_SYSTEM_BUS_ADDRESS": "disabled:"}


@test
def a_file_loads_once_and_the_dump_goes_by_cost_and_names_the_holders(folder):
    with zipfile.ZipFile(folder / "game.zip", "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, content in {"small.png": image(1, 2), "large.png": image(300, 200),
                              "shot.wav": make_wav(SOUND)}.items():
            bundle.writestr(name, content)
    done = run(program(), folder / "game.zip", "small.png", "shot.wav", "large.png", "./SMALL.png",
               env=speaker(folder))
    assert done.stdout.splitlines() == [
        "   240000 large.png: run_level", "   200004 shot.wav: a pin",
        "        8 small.png: run_level run_level",
        "drew small.png, 1 by 2", "drew large.png, 300 by 200",
        "drew small.png, 1 by 2"], done.stdout
    assert "assetcache" not in done.stderr, done.stderr
    assert (folder / "heard.raw").read_bytes().strip(b"\0") == SOUND


@test
def a_sound_that_is_replaced_as_it_plays_is_heard_whole_and_a_texture_follows_its_file(folder):
    game = write_files(folder / "game", {"a.png": image(1, 1), "b.wav": make_wav(SOUND)})
    os.mkfifo(folder / "heard.raw")  # the mixer gets no further than this test has listened
    with Running(program(), game, "a.png", "b.wav", env=speaker(folder)) as running:
        with open(folder / "heard.raw", "rb") as heard:
            running.expect("a.png: run_level")
            write_files(game, {"b.wav": make_wav(b"\2" * 400)})
            running.expect("reloaded b.wav")
            write_files(game, {"a.png": image(3, 4)})
            running.expect("reloaded a.png")
            assert heard.read().strip(b"\0") == SOUND
        running.expect("drew a.png, 3 by 4")
        assert running.finish() == 0 and "assetcache" not in "".join(running.seen), running.seen


@test
def more_sounds_than_voices_and_an_interruption_leave_no_pin(folder):
    game = write_files(folder / "game", {"long.wav": make_wav(SOUND * 50)})
    with Running(program(), game, *["long.wav"] * 20, env=speaker(folder, "dummy")) as running:
        running.expect("long.wav:")
        running.process.send_signal(signal.SIGINT)
        assert running.finish() == 0 and "assetcache" not in "".join(running.seen), running.seen


@test
def what_cannot_be_loaded_is_named_and_the_rest_is_drawn(folder):
    game = write_files(folder / "game", {"a.png": "text", "b.wav": "text", "c.png": image(1, 1)})
    done = run(program(), game, "a.png", "b.wav", "absent.png", "c.png", status=1,
               env=speaker(folder))
    for cause in ('"a.png" failed: cannot decode it', '"b.wav" failed: cannot decode it',
                  '"absent.png" failed: no such file'):
        assert cause in done.stderr, done.stderr
    assert "Sanitizer" not in done.stderr, done.stderr  # which would also end it with 1
    assert done.stdout.splitlines() == ["        4 c.png: run_level", "drew c.png, 1 by 1"]
    assert "audio device" in run(program(), game, "c.png", status=1,
                                 env=speaker(folder, "none")).stderr
    assert "usage:" in run(program(), status=2).stderr


main()
