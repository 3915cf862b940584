"""Swapping a bundle while a game runs: examples/swap_bundle.c."""

import shutil
import zipfile

from check import ROOT, example, main, run, test

ASSETS = ROOT / "examples" / "assets"
FACE = (ASSETS / "orc_picture.txt").read_text()


def mod(path, **files):
    with zipfile.ZipFile(path, "w") as bundle:
        for name, text in files.items():
            bundle.writestr(f"orc_{name}.txt", text)


def play(folder, *mods, status=0):
    shutil.copytree(ASSETS, folder / "assets")
    return run(example("swap_bundle"), *mods, cwd=folder, status=status)


@test
def each_mod_shows_whole_and_leaves_nothing_to_the_next(folder):
    mod(folder / "ghost.zip", picture="(o o)\n", cry="Boo!")
    (folder / "shy").mkdir()
    (folder / "shy" / "orc_cry.txt").write_text("Hello.")
    done = play(folder, "ghost.zip", "shy")
    assert done.stdout == (f"{FACE}Charge!\n\n"
                           "(o o)\nBoo!\nplaying with ghost.zip\n"
                           f"{FACE}Hello.\nplaying with shy\n"), done.stdout
    assert done.stderr == ""


@test
def a_mod_that_is_broken_or_missing_is_named_and_the_last_one_stays(folder):
    mod(folder / "ghost.zip", cry="Boo!")
    mod(folder / "half.zip", picture="(x x)\n", cry="Ow".encode("utf-16"))
    done = play(folder, "ghost.zip", "half.zip", "absent.zip", status=1)
    assert done.stdout.endswith("Boo!\n" + "playing with ghost.zip\n" * 3), done.stdout
    assert "(x x)" not in done.stdout
    for word in "orc_cry.txt", "not UTF-8 text", "absent.zip":
        assert word in done.stderr, done.stderr


@test
def without_a_mod_it_gives_its_usage(folder):
    assert play(folder, status=2).stderr.startswith("usage:")


main()
