"""What the tests of the scene share: making assets, drawing them, and reading the picture."""

import functools
import itertools
import struct
import subprocess
import zlib
from pathlib import Path
from typing import Mapping, NamedTuple, Optional, Union

from check import ROOT, example, run

EXAMPLES = ROOT / "examples"
ASSETS = EXAMPLES / "scene" / "assets"
Color = tuple[int, ...]
Picture = list[list[Color]]


class Drawing(NamedTuple):
    done: "subprocess.CompletedProcess[str]"
    png: bytes


@functools.cache
def program(name: str) -> Path:
    return example(name, "-f", "Makefile", "-f", "../tests/examples/drivers/build.mk")


def write_files(folder: Path, files: Mapping[str, Union[str, bytes]]) -> Path:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def draw(folder: Path, *options: object, status: Optional[int] = 0, width: int = 160) -> Drawing:
    out = folder / "out.png"
    out.unlink(missing_ok=True)
    done = run(program("scene"), "--out", out, "--width", width, *options, status=status,
               cwd=EXAMPLES)
    assert done.stdout.endswith("nothing leaked\n"), done.stdout
    return Drawing(done, out.read_bytes() if out.exists() else b"")


def chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def make_png(picture: Picture) -> bytes:
    kind = 6 if len(picture[0][0]) == 4 else 2
    header = struct.pack(">IIBBBBB", len(picture[0]), len(picture), 8, kind, 0, 0, 0)
    rows = b"".join(b"\0" + bytes(itertools.chain(*row)) for row in picture)
    return (b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows))
            + chunk(b"IEND", b""))


def make_wav(samples: bytes) -> bytes:
    """Of 16-bit stereo at 44,100 Hz."""
    return struct.pack("<4sI8sIHHIIHH4sI", b"RIFF", 36 + len(samples), b"WAVEfmt ", 16, 1, 2, 44100,
                       4 * 44100, 4, 16, b"data", len(samples)) + samples


def read_png(png: bytes) -> Picture:
    """Reads what the scene writes, and checks every checksum."""
    at, packed = 8, b""
    while at < len(png):
        size, kind = struct.unpack_from(">I4s", png, at)
        data = png[at + 8:at + 8 + size]
        assert png.startswith(chunk(kind, data), at)
        packed += data if kind == b"IDAT" else b""
        at += 12 + size
    width, height = struct.unpack_from(">II", png, 16)
    raw, stride = zlib.decompress(packed), 1 + 3 * width
    assert len(raw) == stride * height and set(raw[::stride]) == {1}
    return [list(zip(*(itertools.accumulate(raw[row + 1 + channel:row + stride:3],
                                            lambda left, step: (left + step) % 256)
                       for channel in range(3))))
            for row in range(0, len(raw), stride)]


def count(picture: Picture, hue: str) -> int:
    """The pixels that have only the named channels, such as "rb" for the placeholder's pink."""
    return sum(all(value > 60 if name in hue else value == 0 for name, value in zip("rgb", pixel))
               for row in picture for pixel in row)
