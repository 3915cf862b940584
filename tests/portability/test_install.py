"""The README's three ways to install, each tried outside the checkout on the README's program."""

import re
import shutil

from check import CC, ROOT, main, run, test, tool

README = (ROOT / "README.md").read_text()


def block(language):
    return re.search(rf"^```{language}\n(.*?)^```$", README, re.M | re.S)[1]


def builds_and_runs(folder, *flags):
    (folder / "game.c").write_text(block("c"))
    run(CC, *flags, "game.c", "-pthread", "-o", "game", cwd=folder)
    assert run(folder / "game", cwd=folder).stdout


def copy_headers(folder):
    for header in ROOT.glob("*.h"):
        shutil.copy(header, folder)


@test
def copying_the_files_is_enough(folder):
    copy_headers(folder)
    builds_and_runs(folder)


@test
def the_tarball_unpacks_into_one_folder_that_is_enough(folder):
    run("make", "-C", ROOT / "tests", "dist", f"BUILD={folder}/made")
    [tarball] = folder.glob("made/lifetimes-*.tar.gz")
    assert tarball.name in README
    run(tool("tar"), "-xzf", tarball, cwd=folder)
    builds_and_runs(folder, "-I" + tarball.name.removesuffix(".tar.gz"))


@test
def cmake_fetches_the_headers_from_a_git_url(folder):
    origin, game = folder / "origin", folder / "game"
    origin.mkdir()
    game.mkdir()
    copy_headers(origin)
    git = [tool("git"), "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    run(*git, "init", "-b", "main")
    run(*git, "add", ".")
    run(*git, "commit", "-m", "The headers")
    (game / "game.c").write_text(block("c"))
    (game / "CMakeLists.txt").write_text(block("cmake").replace("<url>", origin.as_uri()))
    run(tool("cmake"), "-S", game, "-B", game / "build")
    run("cmake", "--build", game / "build")
    assert run(game / "build" / "game", cwd=game).stdout


main()
