"""examples/fireworks.c: particles in an object pool."""

import re

from check import example, main, run, test


@test
def only_the_finale_meets_the_limit_and_it_takes_no_more_memory(folder):
    done = run(example("fireworks"))
    opening, finale = ([int(number) for number in re.findall(r"\d+", line)]
                       for line in done.stdout.splitlines()[:2])
    # In the last frame two rockets fly, and the sparks of 19 and 39 frames ago have not all died.
    assert opening[0] == 2 + 100 + 50 and opening[1] < 300 and opening[2] == 0, done.stdout
    assert finale[1] == 1000 and finale[2] > 0 and finale[3] == opening[3], done.stdout
    assert done.stdout.endswith("a second free is refused\n")
    assert re.fullmatch(r'pool "particles": double free of 0x\w+\n', done.stderr)


main()
