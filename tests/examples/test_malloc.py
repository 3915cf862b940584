"""A whole program on one heap: examples/malloc."""

import ctypes
import os
import re
import signal
import sys

from check import CC, ROOT, Skip, example, main, run, test, tool
from running import Running


def preloaded(debug=False):
    if sys.platform != "linux" or not hasattr(ctypes.CDLL(None), "gnu_get_libc_version"):
        raise Skip("needs Linux and glibc")
    return {**os.environ, "LD_PRELOAD": str(example("libpool_malloc.so")),
            "POOL_MALLOC_DEBUG": str(int(debug)), "PYTHONMALLOC": "malloc"}


def contracts(folder, *more):
    run(CC, "-fno-builtin", "-pthread", f"-I{ROOT}", f"-I{ROOT}/tests/support", *more,
        ROOT / "tests/examples/drivers/malloc_contracts.c", ROOT / "tests/support/check.c",
        "-o", folder / "contracts")
    return folder / "contracts"


def check_bad_frees(done):
    assert done.stdout.count("ok ") == 1 and re.sub(r" 0x\w+", "", done.stderr).splitlines() == [
        f'heap "malloc": {what}' for what in ("free of interior pointer", "double free of",
                                              "realloc after free of", "free of foreign pointer")]


@test
def preloaded_it_keeps_the_contracts_that_glibc_keeps_and_survives_bad_frees(folder):
    environments = os.environ, preloaded(), preloaded(debug=True)
    program = contracts(folder)
    for environment in environments:
        done = run(program, env=environment)
        assert done.stdout.count("ok ") == 5 and done.stderr == "", done
    for environment in environments[1:]:
        check_bad_frees(run(program, "bad_frees", env=environment))


@test
def linked_in_it_does_the_same(folder):
    preloaded()
    program = contracts(folder, *(ROOT / "examples/malloc").glob("*.c"))
    assert run(program).stdout.count("ok ") == 5
    check_bad_frees(run(program, "bad_frees"))


GAME = """
#include <cstdio>
#include <new>
struct alignas(256) Wide { char bytes[300]; };
static char *sky;
static void change_sky() { delete[] sky; sky = new char[5000]; }
namespace level { static void spawn() { new Wide, new (std::nothrow) int[10]; } }
static void play() { change_sky(); for (int i = 0; i < 3; i++) level::spawn(); }
int main() {
    static int handled;
    std::set_new_handler([] { if (++handled == 2) std::set_new_handler(nullptr); });
    try { new char[1ull << 60]; } catch (std::bad_alloc &) { printf("handled %d\\n", handled); }
    Wide *wide = new Wide;
    delete wide, delete wide;
    for (fflush(stdout); getchar() != EOF; fflush(stdout)) play(), puts("played");
}
"""


@test
def new_and_delete_come_along_and_a_signal_prints_what_grew_by_function_name(folder):
    (folder / "game.cpp").write_text(GAME)
    run(tool("g++"), "-std=c++17", "-w", "game.cpp", "-o", "game", cwd=folder)
    with Running(folder / "game", env=preloaded(debug=True)) as game:
        game.expect('heap "malloc": double free')
        game.expect("handled 2")
        for last in "signal again", "in all":
            game.send("")
            game.expect("played")
            game.process.send_signal(signal.SIGUSR2)
            game.expect(last)
        assert game.finish() == 0
    report = "\n".join(game.seen)
    stacks = re.findall(r"grew by (\d+) bytes, to \d+ in 6 blocks\n((?: .*\n)+)", report)
    assert [int(size) for size, _ in stacks] == [3 * 512, 3 * 40], report
    for _, stack in stacks:
        assert re.search(r"new.*\n    level::spawn\(\) \(\S*game\+0x\w+\)\n    play\(\) ", stack)
    assert "change_sky" not in report and report.endswith("grew by 1656 bytes in all"), report


@test
def an_overrun_is_named_with_debugging_on(folder):
    (folder / "main.c").write_text("""#include <stdlib.h>
int main(int count, char **words) { char *text = malloc(10); text[9 + count] = 0; free(text); }""")
    run(CC, "-fno-builtin", "main.c", cwd=folder)
    assert "overrun of #" in run(folder / "a.out", env=preloaded(debug=True)).stderr


@test
def debugging_does_not_hang_a_program_that_walks_its_stack_after_a_jit_has_added_code(folder):
    (folder / "main.c").write_text("""#include <execinfo.h>
void __register_frame(void *);
/* A table for the unwinder: a common entry, one for 16 bytes of code at 4096, and an end. */
static unsigned table[] = {12, 0, 0x78010001, 16, 20, 20, 4096, 0, 16, 0, 0};
int main(void) {
    void *frames[9];
    __register_frame(table);
    return backtrace(frames, 9) < 2;
}""")
    run(CC, "main.c", "-lgcc_s", cwd=folder)
    run(folder / "a.out", env=preloaded(debug=True), timeout=60)


@test
def other_programs_print_the_same_preloaded_as_not(folder):
    script = ("import json, concurrent.futures as futures\n"
              "work = lambda n: len(json.dumps([{'id': i, 'x': 'x' * i} for i in range(n)]))\n"
              "print(sum(futures.ThreadPoolExecutor(4).map(work, range(0, 900, 100))))")
    for command in ([sys.executable, "-c", script],
                    [CC, "-S", "-o", "-", f"-I{ROOT}", ROOT / "examples/fireworks.c"],
                    ["sh", "-c", f"sort {ROOT}/pool.h | uniq -c | sort -n | cksum"]):
        done = run(*command, env=preloaded())
        assert done.stdout == run(*command).stdout != "" and done.stderr == "", command


main()
