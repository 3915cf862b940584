"""A loader, a dependency and hot reload: examples/assets.c."""

import contextlib
import shutil
import signal

from check import ROOT, example, main, run, test
from running import Running

ASSETS = ROOT / "examples" / "assets"


@contextlib.contextmanager
def started(folder):
    with Running(example("assets"), cwd=folder) as game:
        yield game
        game.process.send_signal(signal.SIGINT)
        assert game.finish() == 0 and "still held" not in "".join(game.seen), game.seen


@test
def an_edit_of_the_monster_or_of_its_picture_shows(folder):
    assets = shutil.copytree(ASSETS, folder / "assets")
    with started(folder) as game:
        game.expect("health: 30")
        assert game.seen[:-2] == (ASSETS / "orc_picture.txt").read_text().splitlines()
        (assets / "orc_picture.txt").write_text("(x x)")
        game.expect("health: 30")
        assert game.seen[-2] == "(x x)"
        (assets / "orc.txt").write_bytes(b"45\tORC_picture.txt \r\n")
        game.expect("health: 45")
        assert game.seen[-2] == "(x x)"


@test
def a_broken_edit_is_named_and_shows_nothing_until_it_is_repaired(folder):
    assets = shutil.copytree(ASSETS, folder / "assets")
    with started(folder) as game:
        game.expect("health: 30")
        (assets / "orc.txt").write_text("plenty")
        assert '"orc.txt"' in game.expect('such as "30 picture.txt"')
        (assets / "orc.txt").write_text("7 new_face.txt")
        assert '"new_face.txt"' in game.expect("no such file")
        (assets / "new_face.txt").write_text("(- -)")
        assert game.expect("health") == "health: 7" and game.seen[-2] == "(- -)"


@test
def a_missing_folder_is_named(folder):
    assert '"assets"' in run(example("assets"), cwd=folder, status=1).stderr


main()
