"""Python's parser reads the recorder's files, whatever the names and whenever they are written."""

import json
import random
from collections import defaultdict

from check import CC, ROOT, main, run, test

PRELUDE = r"""
#define _XOPEN_SOURCE 700
#define ARENA_IMPLEMENTATION
#include "arena.h"
#include <signal.h>
static ArenaRecorder recorder;
static bool out(void *user, const void *bytes, size_t size)
{
    return write(1, bytes, size) == (ssize_t)size;
}
static void dump(void)
{
    arena_recorder_write_json(&recorder, out, NULL);
    out(NULL, "", 1);
    arena_recorder_write_chrome(&recorder, out, NULL);
    out(NULL, "", 1);
}
"""

EACH_STRING_AS_NAME_AND_PATH = r"""
int main(void)
{
    static char text[1 << 20];
    size_t size = fread(text, 1, sizeof text, stdin);
    arena_recorder_init(&recorder, NULL);
    for (char *at = text; at < text + size; at += strlen(at) + 1)
        arena_recorder_trace(&recorder, 'r', at, NULL, 0, 0, at, 1);
    dump();
}
"""

DUMP_FROM_A_SIGNAL_WHILE_RECORDING = r"""
static int handled[2];
static void *pester(void *victim)
{
    for (int i = 0; i < 300; i++) {
        char byte;
        pthread_kill(*(pthread_t *)victim, SIGUSR1);
        while (read(handled[0], &byte, 1) != 1) continue;
        nanosleep(&(struct timespec){0, 20000}, NULL); /* so that it strikes anywhere */
    }
    exit(0);
}
static void on_signal(int number)
{
    arena_recorder_trace(&recorder, 'a', "handler", NULL, 0, 0, NULL, 0);
    dump();
    if (write(handled[1], "", 1) != 1) abort();
}
int main(void)
{
    pthread_t self = pthread_self(), other;
    arena_recorder_init(&recorder, &(ArenaRecorderDesc){.capacity = 4});
    if (pipe(handled)) return 1;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    pthread_create(&other, NULL, pester, &self);
    for (int i = 0;; i = (i + 1) % 1000000)
        arena_recorder_trace(&recorder, 'r', "main", (void *)(uintptr_t)i, i, i, "a.c", i);
}
"""

SPANS_ON_THREE_THREADS = r"""
static pthread_barrier_t all_started;
static void step(const char *what, const char *path, double seconds)
{
    nanosleep(&(struct timespec){0, (long)(seconds * 1e9) + 1000}, NULL);
    arena_recorder_span(&recorder, what, path, seconds, 10);
}
static void *work(void *path)
{
    pthread_barrier_wait(&all_started);
    for (int i = 0; i < 5; i++) {
        arena_recorder_span(&recorder, "wait", path, 0.5, 0);
        step("read", path, 0.0001);
        step("load", path, 0.0002);
    }
    return NULL;
}
int main(void)
{
    pthread_t workers[2];
    arena_recorder_init(&recorder, NULL);
    pthread_barrier_init(&all_started, NULL, 2);
    pthread_create(&workers[0], NULL, work, "a \"1\".png");
    pthread_create(&workers[1], NULL, work, "b\\2.png");
    for (int i = 0; i < 2; i++) pthread_join(workers[i], NULL);
    step("finish", "c.png", 0.0003);
    arena_recorder_span(&recorder, "cost", "image", 0, 100);
    arena_recorder_span(&recorder, "cost", "sound", 0, 7);
    arena_recorder_span(&recorder, "cost", "image", 0, 300);
    dump();
}
"""

SPANS_THAT_ARE_TOLD_LATE = r"""
static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}
/* A step with three inside it. Some time passes between reading the clock and calling the hook. */
static void step(int depth, unsigned *seed)
{
    double start = now();
    for (int i = 0; depth > 0 && i < 3; i++) step(depth - 1, seed);
    arena_recorder_trace(&recorder, 'r', "frame", NULL, 0, 0, NULL, 0);
    double seconds = now() - start;
    for (int delay = rand_r(seed) % 8; delay > 0; delay--) now();
    arena_recorder_span(&recorder, "load", "a.png", seconds, depth);
}
static void *work(void *seed)
{
    for (int i = 0; i < 250; i++) step(3, seed);
    return NULL;
}
int main(void)
{
    pthread_t other;
    unsigned seeds[2] = {1, 2};
    arena_recorder_init(&recorder, &(ArenaRecorderDesc){.capacity = 39000}); /* it wraps */
    pthread_create(&other, NULL, work, &seeds[0]);
    work(&seeds[1]);
    pthread_join(other, NULL);
    for (int i = 0; i < 2; i++) {
        arena_recorder_write_chrome(&recorder, out, NULL);
        out(NULL, "", 1);
    }
}
"""


def dumps(folder, program, stdin=b""):
    (folder / "main.c").write_text(PRELUDE + program)
    (folder / "in").write_bytes(stdin)
    run(CC, "-std=c99", f"-I{ROOT}", "main.c", "-pthread", "-o", "main", cwd=folder)
    run("sh", "-c", "./main <in >out", cwd=folder)
    files = (folder / "out").read_bytes().split(b"\0")[:-1]
    return [json.loads(file.decode("utf-8")) for file in files]


@test
def any_path_comes_back_as_it_was_and_any_bytes_stay_inside_their_string(folder):
    seeded = random.Random(1)
    pieces = ['"', "\\", "/", "\n", "\t", "\x01", "\x7f", "é", "€", "😀", "\u2028", "a", '"},{"']
    texts = [r"C:\Users\new\table.c"] + \
        ["".join(seeded.choices(pieces, k=seeded.randrange(60))) for _ in range(500)]
    noise = [bytes(seeded.randrange(1, 256) for _ in range(70)) for _ in range(500)]
    strings = [text.encode() for text in texts] + noise
    dump, trace = dumps(folder, EACH_STRING_AS_NAME_AND_PATH, b"\0".join(strings) + b"\0")
    records = dump["records"]
    assert len(records) == len(strings) and len(trace["traceEvents"]) >= 2 * len(strings)
    for text, record in zip(texts, records):
        name = "".join("?" if each < " " or each == "\x7f" else each for each in text)
        assert record["file"] == text
        assert record["owner"] == name.encode()[:63].decode(errors="ignore")
    for string, record in zip(noise, records[len(texts):]):
        assert record["file"].replace("\ufffd", "") == string.decode(errors="ignore")


@test
def a_signal_handler_can_record_and_write_in_the_middle_of_a_record(folder):
    files = dumps(folder, DUMP_FROM_A_SIGNAL_WHILE_RECORDING)
    assert len(files) == 600
    for dump in files[::2]:
        assert dump["records"][-1]["owner"] == "handler"
        for record in dump["records"]:
            assert record["size"] == record["align"] == record["line"] == record["total"] == \
                int(record["address"], 16), record


@test
def spans_follow_the_trace_event_format(folder):
    dump, trace = dumps(folder, SPANS_ON_THREE_THREADS)
    assert dump["records"] == [] and dump["events"] == 0
    phases = {phase: [] for phase in "XbeC"}
    for event in trace["traceEvents"]:
        assert event["ts"] >= 0 and event["pid"] == 1 and 0 <= event["tid"] < 2**31
        phases[event["ph"]].append(event)

    threads = {event["name"]: event["tid"] for event in phases["X"]}
    assert sorted(threads) == ['a "1".png', "b\\2.png", "c.png"]
    assert len(set(threads.values())) == 3 and len(phases["X"]) == 21
    for name, thread in threads.items():
        slices = [event for event in phases["X"] if event["tid"] == thread]
        assert all(event["name"] == name for event in slices)
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in zip(slices, slices[1:]))
    assert {(event["cat"], event["dur"]) for event in phases["X"]} == \
        {("read", 100), ("load", 200), ("finish", 300)}

    ends = {(event["cat"], event["id"]): event for event in phases["e"]}
    assert len(ends) == len(phases["b"]) == 10
    for begin in phases["b"]:
        end = ends["wait", begin["id"]]
        assert round(end["ts"] - begin["ts"]) == 500000 and end["name"] == begin["name"]
    assert [(event["name"], event["args"]) for event in phases["C"]] == \
        [("image", {"bytes": 100}), ("sound", {"bytes": 7}), ("image", {"bytes": 300})]


@test
def all_the_bars_of_a_thread_nest_however_late_their_spans_were_told(folder):
    trace, again = dumps(folder, SPANS_THAT_ARE_TOLD_LATE)
    assert trace == again
    threads = defaultdict(list)
    for event in trace["traceEvents"]:
        if event["ph"] == "X":
            start = round(event["ts"] * 1000)
            threads[event["tid"]].append((start, start + round(event["dur"] * 1000)))
    assert len(threads) == 2 and sum(map(len, threads.values())) > 19000
    for bars in threads.values():
        open_ends, deepest = [], 0
        for start, end in sorted(bars, key=lambda bar: (bar[0], -bar[1])):
            while open_ends and open_ends[-1] <= start:
                open_ends.pop()
            assert not open_ends or end <= open_ends[-1], (start, end, open_ends)
            open_ends.append(end)
            deepest = max(deepest, len(open_ends))
        assert deepest >= 4


main()
