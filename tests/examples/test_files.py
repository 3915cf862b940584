"""The mounts alone, under SDL, stb_image and stdio, with a player's saves: examples/files.c."""

import functools
import os
import random
import resource
import signal
import zipfile

from check import example, main, run, test
from scenery import make_png, make_wav, write_files

NOISE = random.Random(1).randbytes(40_000)
LONG_TEXT = "".join(f"line {number}\n" for number in range(5000))
GAME = {"art/Hero.png": make_png([[(255, 128, 0)] * 3] * 2), "art/ui/a.txt": "",
        "jump.wav": make_wav(NOISE), "story.txt": LONG_TEXT, "visits.txt": "+"}


@functools.cache
def program():
    return example("files")


def files(folder, game, *paths, status=0, **options):
    (folder / "player").mkdir(exist_ok=True)
    return run(program(), game, "player", *paths, status=status, cwd=folder, **options)


def zipped(folder, contents, method):
    with zipfile.ZipFile(folder / "game.zip", "w", method) as bundle:
        for name, content in contents.items():
            bundle.writestr(name, content)
    return "game.zip"


@test
def each_library_reads_the_same_from_a_folder_and_from_both_kinds_of_zip(folder):
    write_files(folder / "game", GAME)
    for visits, method in enumerate([None, zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED], 1):
        game = "game" if method is None else zipped(folder, GAME, method)
        assert files(folder, game, "ART", "art\\hero.PNG", "jump.wav", "story.txt").stdout == (
            f"visits: +{'*' * visits}\n  Hero.png\n  ui/\n"
            f"art\\hero.PNG is in {game}\nart\\hero.PNG: 3 by 2, from #ff8000\n"
            f"jump.wav is in {game}\njump.wav: 40000 bytes at 44100 Hz\n"
            f"story.txt is in {game}\n{LONG_TEXT}")


@test
def the_players_files_hide_the_games_and_a_save_can_be_read_at_once(folder):
    write_files(folder / "player", {"Story.txt": "mine\n", "mods/a": ""})
    game = zipped(folder, GAME, zipfile.ZIP_DEFLATED)
    shown = files(folder, game, "/", "story.txt", "visits.txt")
    assert shown.stdout.splitlines() == [
        "visits: +*", "  Story.txt", "  art/", "  jump.wav", "  mods/", "  visits.txt",
        "story.txt is in player", "mine", "visits.txt is in player", "+*"]


@test
def a_save_that_does_not_fit_leaves_the_old_one_and_nothing_else(folder):
    def limit_files_to_two_bytes():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2, 2))

    write_files(folder, {"game/a": "", "player/visits.txt": "***"})
    refused = files(folder, "game", status=1, preexec_fn=limit_files_to_two_bytes)
    assert '"player/visits.txt": File too large' in refused.stderr, refused.stderr
    assert os.listdir(folder / "player") == ["visits.txt"]
    assert (folder / "player" / "visits.txt").read_text() == "***"


@test
def damage_is_named_even_where_the_decoder_never_looks(folder):
    padded = {name: (GAME[name] if name != "story.txt" else b"") + NOISE
              for name in ["art/Hero.png", "jump.wav", "story.txt"]}
    path = folder / zipped(folder, {**padded, "visits.txt": NOISE}, zipfile.ZIP_STORED)
    path.write_bytes(path.read_bytes().replace(NOISE[30_000:30_008], bytes(8)))
    refused = files(folder, path, *padded, status=1)
    for name in [*padded, "visits.txt"]:
        assert f'"{name}" failed: damaged data: wrong CRC' in refused.stderr, refused.stderr
    assert " by 2" not in refused.stdout and "44100 Hz" not in refused.stdout
    assert os.listdir(folder / "player") == []


@test
def what_is_missing_or_cannot_be_decoded_is_named_and_the_rest_is_shown(folder):
    write_files(folder / "game", {"a.png": "no image", "b.wav": "no sound", "c.txt": "text"})
    shown = files(folder, "game", "absent", "../out", "a.png", "b.wav", "c.txt", status=1)
    lines = shown.stderr.splitlines()
    assert lines[:3] == ['files: "absent": no such file',
                         'files: "../out": the path leaves the mounts',
                         'files: "a.png": unknown image type'], lines
    assert len(lines) == 4 and lines[3].startswith('files: "b.wav": '), lines
    assert shown.stdout.endswith("c.txt is in game\ntext")
    assert "nobody" in run(program(), "game", "nobody", status=1, cwd=folder).stderr
    assert "usage:" in run(program(), status=2).stderr


main()
