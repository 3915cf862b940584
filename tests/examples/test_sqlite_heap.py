"""Real SQLite on a PoolHeap: examples/sqlite_heap."""

import re
from collections import Counter

from check import example, main, run, test

EMPTY = r"heap: peak (\d+) KiB, 0 blocks left, fragmentation 0%\n"


def right_answers():
    """What the example's SQL must print, worked out without SQLite."""
    rows = [(f"player {i % 97}", i * 7919 % 1000 * (1 if i % 5 else 2))
            for i in range(1, 10001) if i % 3]
    totals: Counter[str] = Counter()
    for player, points in rows:
        totals[player] += points
    best = "".join(f"{player}: {total}\n" for player, total in totals.most_common(3))
    return f"{best}characters: {len(','.join(player for player, _ in rows))}\nok\n"


@test
def sqlite_gets_the_right_answers_and_leaves_the_heap_empty(folder):
    for mode in [], ["debug"], ["passthrough"], ["passthrough", "debug"]:
        done = run(example("sqlite_heap"), *mode)
        found = re.fullmatch(re.escape(right_answers()) + EMPTY, done.stdout)
        assert found and int(found[1]) > 1000 and done.stderr == "", done


@test
def two_threads_use_sqlite_at_once(folder):
    for mode in [], ["debug"], ["passthrough"]:
        done = run(example("sqlite_heap"), "threads", 16384, *mode)
        assert re.fullmatch(re.escape(right_answers()) + EMPTY, done.stdout), done
        assert done.stderr == ""


@test
def too_small_a_budget_is_a_clean_error_that_leaks_nothing(folder):
    program = example("sqlite_heap")
    for kib in 1, 4, 16, 40, 100, 300, 1000, 1700:
        for mode in [], ["debug"]:
            done = run(program, kib, *mode, status=1)
            assert done.stderr == "SQLite: out of memory\n", done
            assert re.fullmatch(EMPTY, done.stdout), done


@test
def a_bad_argument_gets_the_usage(folder):
    for word in "0", "-5", "12k", "", "99999999999999999999":
        assert "usage:" in run(example("sqlite_heap"), word, status=2).stderr


main()
