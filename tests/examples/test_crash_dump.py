"""examples/crash_dump.c: the crash leaves files that a real parser reads, and that explain it."""

import json
import os
import signal

from check import ROOT, example, main, run, test

# A sanitizer would end the program before the crash that it is there to show.
os.environ.pop("EXAMPLES_FLAGS", None)
os.environ.pop("EXAMPLES_BUILD", None)


def crash(folder):
    return run(example("crash_dump"), folder, status=-signal.SIGSEGV, cwd=folder)


@test
def the_json_shows_who_took_the_memory_and_where(folder):
    crash(folder)
    dump = json.loads((folder / "crash.json").read_text())
    owners = {owner["owner"]: owner for owner in dump["owners"]}
    records = dump["records"]
    assert dump["version"] == 1 and dump["events"] > 1024 and dump["untracked"] == 0
    assert [record["sequence"] for record in records] == \
        list(range(dump["events"] - 1023, dump["events"] + 1))
    assert owners["gpu"]["total"] == 8 << 20 and all(each["owner"] != "gpu" for each in records)

    leak = [record for record in records if record["owner"] == "audio"][-1]
    assert leak["total"] == owners["audio"]["total"] == leak["size"] * leak["frame"] > 200_000
    assert leak["frame"] == records[-1]["frame"] - 1
    source = (ROOT / "examples" / leak["file"]).read_text().splitlines()
    assert "never freed" in source[leak["line"] - 1]
    assert len(leak["stack"]) > 1 and all(int(address, 16) for address in leak["stack"])


@test
def the_chrome_trace_has_a_counter_per_owner(folder):
    crash(folder)
    events = json.loads((folder / "crash.trace.json").read_text())["traceEvents"]
    owners = json.loads((folder / "crash.json").read_text())["owners"]
    counters = sorted((event for event in events if event["ph"] == "C"), key=lambda e: e["ts"])
    assert {event["name"]: event["args"]["bytes"] for event in counters} == \
        {owner["owner"]: owner["total"] for owner in owners}
    instants = [event for event in events if event["ph"] == "i"]
    assert len(instants) == 1024 and all(0 <= event["tid"] < 2 ** 31 for event in instants)
    assert all(round(event["ts"] * 1000) == event["args"]["ns"] for event in instants)


@test
def a_file_that_cannot_be_written_is_named_and_the_other_still_is(folder):
    (folder / "crash.json").mkdir()
    assert f"could not write {folder}/crash.json" in crash(folder).stderr
    assert json.loads((folder / "crash.trace.json").read_text())["traceEvents"]
    assert "usage" in run(example("crash_dump"), folder / "missing", status=2).stderr


main()
