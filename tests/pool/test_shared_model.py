"""Every interleaving of three models of the shared heap: shared.pml, seats.pml and mappings.pml."""

import re
import shutil

from check import ROOT, main, run, test, tool

# For each model, the fewest states that it should have, and the switches that must make it fail.
MODELS = {"shared.pml": (10000, ["NO_VERSION", "NO_LOCK", "NO_MARK_CHECK", "OVERLAPPING_FREES"]),
          "seats.pml": (100, ["NO_QUESTION", "ASK_ONCE", "SHUT_LATE"]),
          "mappings.pml": (100, ["FORGET_LATE", "UNMAP_EARLY"])}


def search(folder, model, *switches):
    shutil.copy(ROOT / "tests/pool" / model, folder)
    run(tool("spin"), *switches, "-a", model, cwd=folder)
    run(tool("gcc"), "-w", "-DSAFETY", "pan.c", "-o", "pan", cwd=folder)
    return run(folder / "pan", "-m1000000", "-w20", cwd=folder, status=None).stdout


@test
def no_block_cache_or_mapping_has_two_owners_and_every_free_is_judged_rightly(folder):
    for model, (least, _) in MODELS.items():
        found = search(folder, model)
        assert "errors: 0" in found and "too small" not in found, found
        assert "not completed" not in found, found
        assert int(re.search(r"(\d+) states, stored", found)[1]) > least, found


@test
def each_model_fails_without_each_safeguard_and_shows_the_known_gap(folder):
    for model, (_, switches) in MODELS.items():
        for switch in switches:
            assert "assertion violated" in search(folder, model, f"-D{switch}"), switch


main()
