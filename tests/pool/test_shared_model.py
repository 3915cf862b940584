"""Every interleaving of a model of the shared heap: shared.pml."""

import re
import shutil

from check import ROOT, main, run, test, tool


def search(folder, *switches):
    shutil.copy(ROOT / "tests/pool/shared.pml", folder)
    run(tool("spin"), *switches, "-a", "shared.pml", cwd=folder)
    run(tool("gcc"), "-w", "-DSAFETY", "pan.c", "-o", "pan", cwd=folder)
    return run(folder / "pan", "-m1000000", "-w20", cwd=folder, status=None).stdout


@test
def no_block_is_given_out_twice_and_every_free_is_judged_rightly(folder):
    found = search(folder)
    assert "errors: 0" in found and "too small" not in found and "not completed" not in found, found
    assert int(re.search(r"(\d+) states, stored", found)[1]) > 10000


@test
def the_model_fails_without_each_safeguard_and_shows_the_known_gap(folder):
    for switch in "NO_VERSION", "NO_LOCK", "NO_MARK_CHECK", "OVERLAPPING_FREES":
        assert "assertion violated" in search(folder, f"-D{switch}"), switch


main()
