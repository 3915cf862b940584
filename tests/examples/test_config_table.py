"""The config table's format is stable and validated, and as an asset it reloads when edited."""

import json
import signal
import struct
from pathlib import Path

from check import CC, ROOT, example, main, run, test, tool
from running import Running

CONVERT, DUMP, GAME = (example(f"config_{name}") for name in ["convert", "dump", "game"])
FIXTURES = Path(__file__).parent / "fixtures"
V1 = (FIXTURES / "config_v1.table").read_bytes()
SAMPLE = (ROOT / "examples/config_table/enemies.csv").read_text()
GOBLIN = 'goblin: "Goblin", 30 health, walks at 2.25 m/s, 1.2 m tall, drops [coin, dagger]'


def convert(folder, sheet):
    (folder / "sheet.csv").write_text(sheet)
    run(CONVERT, folder / "sheet.csv", folder / "sheet.table")
    return (folder / "sheet.table").read_bytes()


def sealed(data):
    """With the size and checksum that table.h prescribes."""
    rest = struct.pack("<I", len(data)) + data[16:]
    checksum = 2166136261
    for byte in rest:
        checksum = (checksum ^ byte) * 16777619 % 2**32
    return data[:8] + struct.pack("<I", checksum) + rest


def refusal(folder, data):
    (folder / "bad.table").write_bytes(data)
    done = run(DUMP, folder / "bad.table", status=1)
    assert done.stdout == "" and done.stderr.count("\n") == 1, done
    return done.stderr


@test
def a_table_of_version_1_is_still_read_and_written(folder):
    lines = run(DUMP, FIXTURES / "config_v1.table", "ZED", "abe").stdout.splitlines()
    assert [json.loads(line) for line in lines] == [
        {"id": "zed", "i": -2**63, "f": -1.5, "b": True, "s": "é", "v2": [1, 2], "v3": [1, 2, 3],
         "v4": [1, 2, 3, 4], "is": [1, -300], "fs": [0.25, 2], "bs": [False, True],
         "ss": ["a", "é"]},
        {"id": "Abe", "i": 0, "f": 0, "b": False, "s": "", "v2": [0, 0], "v3": [0, 0, 0],
         "v4": [0, 0, 0, 0], "is": [], "fs": [], "bs": [], "ss": []}]
    assert convert(folder, (FIXTURES / "config_v1.csv").read_text()) == V1


@test
def the_bytes_are_those_that_the_format_describes(folder):
    assert convert(folder, "k:int key,l:string[]\n300,k|x\n-1,x") == sealed(
        b"CFGT" + struct.pack("<7I", 1, 0, 0, 2, 2, 0, 7)
        + struct.pack("<2I4B", 1, 71, 1, 1, 2, 0) + struct.pack("<2I4B", 3, 75, 4, 0, 1, 0)
        + b"\0k\0l\0x\0" + struct.pack("<2I", 1, 0)
        + struct.pack("<2H", 600, 1) + struct.pack("<3I3B", 0, 2, 3, 1, 5, 5))


@test
def a_key_that_is_not_in_the_table_finds_no_row(folder):
    for sheet, keys in [("k:string key\nb\nd", ["a", "c", "e", "", "bb"]),
                        ("k:int key\n0\n2", [-1, 1, 3, "x", 2**64]), ("k:int key", [0])]:
        convert(folder, sheet)
        done = run(DUMP, folder / "sheet.table", *keys, status=1)
        assert done.stdout == "" and done.stderr.count("no row has") == len(keys)


@test
def a_table_that_is_cut_or_has_a_byte_changed_is_refused(folder):
    table = convert(folder, "k:int key,l:string[]\n300,k|x\n-1,x")
    for at in range(len(table)):
        assert ("not a config table" if at < 4 else "cut short") in refusal(folder, table[:at])
        refusal(folder, table[:at] + bytes([table[at] ^ 1]) + table[at + 1:])
    assert "not version 1" in refusal(folder, table[:4] + b"\2" + table[5:])


@test
def a_wrong_structure_is_refused_even_with_a_right_checksum(folder):
    table = convert(folder, "k:int key,l:string[]\n300,k|x\n-1,x")
    for at, byte, cause in [(19, 1, "too many"), (21, 2, "too many"), (24, 1, "string key"),
                            (24, 2, "no int or string key"), (31, 255, "past the end"),
                            (62, 1, "past the end"), (32, 7, "bad name"), (36, 72, "out of place"),
                            (40, 5, "unknown type"), (41, 2, "unknown type"),
                            (42, 0, "unknown type"), (42, 9, "unknown type"), (63, 2, "bad key"),
                            (63, 0, "index is out of order"), (75, 1, "lists are out of order"),
                            (79, 4, "lists are out of order"), (86, 255, "past the end"),
                            (89, 7, "out of range"), (90, 0, "bytes follow")]:
        found = refusal(folder, sealed(table[:at] + bytes([byte]) + table[at + 1:]))
        assert cause in found, (at, found)
    not_finite = V1.replace(struct.pack("<f", -1.5), struct.pack("<f", float("inf")))
    assert "out of range" in refusal(folder, sealed(not_finite))


@test
def the_reader_cannot_allocate(folder):
    run(CC, "-std=c99", "-c", ROOT / "examples/config_table/table.c", "-o", folder / "table.o")
    used = {name.lstrip("_") for name in run(tool("nm"), "-u", folder / "table.o").stdout.split()}
    assert "strspn" in used and not [name for name in used if "alloc" in name or "dup" in name]


@test
def columns_are_found_by_name_and_a_missing_one_reads_as_empty(folder):
    convert(folder, "Armour:int,Move Speed:int,ID:string key,HEALTH:int\n9,3,GOBLIN,31")
    assert run(GAME, "--once", folder, "sheet.table", "goblin", "elf").stdout.splitlines() == [
        'goblin: "", 31 health, walks at 3 m/s, 0 m tall, drops []', "elf: no such enemy"]


@test
def a_table_that_cannot_be_loaded_is_named_with_its_cause(folder):
    convert(folder, SAMPLE.replace("health:int", "health:string"))
    (folder / "cut.table").write_bytes(V1[:-1])
    for name, cause in [("sheet.table", 'column "health" is string, but the game reads it as int'),
                        ("cut.table", "cut short"), ("none.table", "no such file")]:
        error = run(GAME, "--once", folder, name, "goblin", status=1).stderr
        assert name in error and cause in error, error


def stop(game):
    game.process.send_signal(signal.SIGINT)
    assert game.finish() == 0, game.seen


@test
def the_game_follows_each_conversion_and_outlives_a_damaged_table(folder):
    convert(folder, SAMPLE)
    with Running(GAME, folder, "sheet.table", "goblin") as game:
        game.expect(GOBLIN)
        convert(folder, SAMPLE.replace(",30,", ",31,"))
        game.expect("31 health")
        (folder / "sheet.table").write_bytes(V1[:-1] + b"?")
        game.expect("checksum")
        convert(folder, SAMPLE.replace("health:int", "# health"))
        game.expect(GOBLIN.replace("30", "0"))
        stop(game)


@test
def the_game_follows_a_sheet_and_keeps_the_old_table_after_a_mistake(folder):
    (folder / "Enemies.CSV").write_text(SAMPLE)
    with Running(GAME, folder, "enemies.csv", "goblin") as game:
        game.expect(GOBLIN)
        (folder / "Enemies.CSV").write_text(SAMPLE.replace(",30,", ",31,"), encoding="utf-16")
        game.expect("31 health")
        (folder / "Enemies.CSV").write_text(SAMPLE.replace(",30,", ",lots,"))
        game.expect('row 3, column C (health:int): "lots" is not a number')
        stop(game)


main()
