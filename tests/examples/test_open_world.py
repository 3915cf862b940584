"""The open world example: it streams every tile, and stays within its budget."""

import functools
import re

from check import example, main, run, test


@functools.cache
def journey(*options):
    """The numbers on each line that it prints, by the words before the colon."""
    done = run(example("open_world"), *options)
    assert done.stderr == "", done.stderr
    lines = (line.split(":") for line in done.stdout.splitlines())
    return {name: [float(n) for n in re.findall(r"\b[\d.]+\b", rest)] for name, rest in lines}


@test
def ten_thousand_tiles_pass_through_a_tenth_of_their_size(folder):
    for report in (journey(), journey("--no-workers")):
        peak, budget, world = report["peak memory"]
        assert report["tiles seen"][0] == 10_000, report
        assert peak <= budget <= world / 10, report
        assert report["loads"][1] == 0, report
    assert peak > budget / 2 and report["loads"][0] >= 10_000, report


@test
def the_median_99th_percentile_and_worst_update_are_reported(folder):
    median, percentile, worst = journey()["update"]
    assert median <= percentile <= worst and worst > 0


@test
def far_tiles_are_drawn_with_less_detail(folder):
    vertices = journey("--no-workers")["tiles seen"][2]
    assert 13 * 13 * 9 * 9 < vertices < 13 * 13 * 33 * 33 / 3, vertices


@test
def prefetching_removes_the_placeholders(folder):
    # With no workers each update finishes every load, so the counts do not depend on the clock.
    assert journey("--no-workers")["placeholders seen"][0] == 0
    # Each tile is one for the frame in which it comes into sight, but never on changing level.
    without = journey("--no-workers", "--no-prefetch")["placeholders seen"][0]
    assert 9_000 < without < 13_000, without


@test
def an_unknown_option_is_refused(folder):
    assert "usage" in run(example("open_world"), "--fast", status=2).stderr


main()
