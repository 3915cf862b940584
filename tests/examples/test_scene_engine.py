"""Runs drivers/engine.c, which calls the scene's systems directly, on a copy of the assets."""

import shutil

from check import main, run, test
from scenery import ASSETS, program


@test
def the_systems_survive_stale_ids_and_a_soak(folder):
    done = run(program("engine_tests"), "", shutil.copytree(ASSETS, folder / "assets"))
    print(*(line for line in done.stdout.splitlines() if line.startswith("ok ")), sep="\n")
    assert done.stderr.count("leak #") == 1, done.stderr  # the one that a test makes


main()
