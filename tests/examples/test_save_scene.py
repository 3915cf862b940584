"""examples/save_scene.c: a scene of offsets and ids, saved and restored."""

import struct
import zlib

from check import example, main, run, test

SCENE = """\
harbour, id 0x10000, at (0, 0)
  gull, id 0x20004, at (20, 9)
  tower, id 0x10003, at (-5, 8), aims at ship
  ship, id 0x10001, at (12, 3)
    cannon, id 0x10002, at (1, 0), aims at the stale id 0x10004
the next node gets id 0x10005
"""


def saved(folder):
    """The bytes of a new save, and where the arena's part starts."""
    run(example("save_scene"), "save", folder / "a scene")
    data = (folder / "a scene").read_bytes()
    return data, 8 + int.from_bytes(data[:4], "little")


def refusal(program, folder, data):
    (folder / "bad").write_bytes(data)
    done = run(program, "load", folder / "bad", status=1)
    assert done.stdout == "" and f"save_scene: {folder / 'bad'}: " in done.stderr, done
    return done.stderr


@test
def a_scene_comes_back_with_its_ids_at_another_address_and_in_another_process(folder):
    program = example("save_scene")
    assert run(program).stdout.endswith(f" bytes:\n{SCENE}restored:\n{SCENE}")
    data, arena_at = saved(folder)
    assert run(program, "load", folder / "a scene").stdout == f"restored:\n{SCENE}"
    assert data[arena_at - 4:arena_at] == struct.pack("<I", zlib.crc32(data[8:arena_at - 4]))


@test
def a_cut_or_damaged_file_is_refused_with_its_cause(folder):
    program, (data, arena_at) = example("save_scene"), saved(folder)
    for size in (0, 7, arena_at - 1, arena_at, len(data) - 1):
        assert "cut short" in refusal(program, folder, data[:size])
    for at, cause in ((8, "no saved table"), (arena_at - 5, "checksum"), (-9, "damaged")):
        assert cause in refusal(program, folder, data[:at] + b"\x77" + data[at + 1:])
    assert "too large" in refusal(program, folder, data * 1000)
    assert "No such file" in run(program, "load", folder / "none", status=1).stderr
    assert "usage" in run(program, "load", status=2).stderr


@test
def links_that_loop_stray_or_leave_nodes_out_are_refused(folder):
    program, (data, arena_at) = example("save_scene"), saved(folder)
    root_offset = struct.unpack_from("<I", data, arena_at + 12)[0]
    root_at = 20 + root_offset - 1
    for field, value in ((0, root_offset), (1, root_offset), (0, 0), (0, 1 << 30), (3, 1 << 30)):
        arena = bytearray(data[arena_at:-8])
        arena[4] = 1  # version 1, which has no checksum to forge
        struct.pack_into("=I", arena, root_at + 4 * field, value)
        fnv = 2166136261
        for byte in arena:
            fnv = (fnv ^ byte) * 16777619 % 2**32
        forged = data[:4] + struct.pack("<I", fnv) + data[8:arena_at] + arena
        assert "make no tree" in refusal(program, folder, forged)


@test
def a_save_that_cannot_be_written_keeps_the_old_one(folder):
    program = example("save_scene")
    (folder / "slot").write_text("old")
    done = run("sh", "-c", 'trap "" XFSZ; ulimit -f 0; exec "$0" save "$1"', program,
               folder / "slot", status=1)
    assert "File too large" in done.stderr
    assert [path.read_text() for path in folder.iterdir()] == ["old"]


main()
