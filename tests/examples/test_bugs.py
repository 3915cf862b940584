"""examples/bugs.c: each report gives the lines that the source's own comments blame."""

import os
import re

from check import CC, ROOT, Skip, example, main, run, test

# A sanitizer would stop the program at its first bug, which has a test of its own below.
os.environ.pop("EXAMPLES_FLAGS", None)
os.environ.pop("EXAMPLES_BUILD", None)
SOURCE = ROOT / "examples" / "bugs.c"
REPORTS = {
    "leak": r'{allocated}: heap "app": leak #1 since checkpoint "stage 2": 8 bytes .*\|orc 0',
    "overrun": '{allocated}: arena "frame": overrun of #1: 6 bytes .* offset 6$',
    "underrun": '{allocated}: arena "frame": underrun of #1: 16 bytes .* offset -4$',
    "double-free": '{found}: pool "bullets": double free .* at {allocated}, freed at {freed}$',
    "foreign-free": '{found}: pool "bullets": free of foreign pointer',
    "use-after-free": '{allocated}: pool "bullets": write after free .* 8, freed at {freed}$',
    "use-after-reset": '{allocated}: arena "frame": write after reset .* 8, freed at {freed}$',
}


def sites(bug):
    return {found[1]: rf"bugs\.c\({number}\)"
            for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
            if (found := re.search(rf"/\* {bug}: (\w+)", line))}


@test
def each_bug_is_reported_once_with_its_guilty_lines(folder):
    program = example("bugs")
    for bug, report in REPORTS.items():
        title, *lines = run(program, bug).stdout.splitlines()
        assert title == f"{bug}:" and len(lines) == (4 if bug == "leak" else 1), lines
        assert re.match("  " + report.format(**sites(bug)), lines[0]), lines[0]


@test
def with_no_argument_it_shows_them_all_and_with_a_bad_one_it_lists_them(folder):
    program = example("bugs")
    assert re.findall(r"^(\S+):$", run(program).stdout, re.M) == list(REPORTS)
    assert run(program, "segfault", status=2).stderr.endswith(" ".join(REPORTS) + "\n")


@test
def address_sanitizer_stops_each_bad_write_at_once(folder):
    (folder / "empty.c").write_text("int main(void) { return 0; }\n")
    flags = ["-fsanitize=address", "-g", f"-I{ROOT}", "-o", folder / "bugs"]
    if run(CC, folder / "empty.c", *flags, status=None).returncode or "tcc" in CC:
        raise Skip("needs a compiler with AddressSanitizer")
    run(CC, SOURCE, *flags)
    for bug in "overrun", "underrun", "use-after-free", "use-after-reset":
        done = run(folder / "bugs", bug, status=None)
        assert done.returncode and "use-after-poison" in done.stderr, done.stderr
        assert done.stdout == f"{bug}:\n"
    assert "double free" in run(folder / "bugs", "double-free").stdout


main()
