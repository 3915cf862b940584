"""Bundles made by real tools: Info-ZIP, 7-Zip, Python and jar."""

import functools
import os
import random
import subprocess
import tempfile
import unicodedata
import zipfile
from pathlib import Path

from check import CC, ROOT, Skip, city, main, run, test, tool

BUILD = tempfile.TemporaryDirectory()
UTF8 = {**os.environ, "LC_ALL": "C.UTF-8"}
FLAGS = ["-std=c99", "-pthread", f"-I{ROOT}", f"-I{ROOT}/tests/support"]
if os.environ.get("EXAMPLES_FLAGS"):
    FLAGS += [f"-fsanitize={os.environ['EXAMPLES_FLAGS']}", "-fno-sanitize-recover=all"]


@functools.cache
def implementation():
    path = Path(BUILD.name) / "assetcache.o"
    run(CC, *FLAGS, "-DASSETCACHE_IMPLEMENTATION", "-c", "-o", path, "-x", "c",
        ROOT / "assetcache.h")
    return path


@functools.cache
def program(name="compare_bundle", *more):
    path = Path(BUILD.name) / name
    support = ROOT / "tests/support"
    run(CC, *FLAGS, "-o", path, Path(__file__).parent / f"programs/{name}.c", implementation(),
        support / "system.c", support / "check.c", *more)
    return path


def make_files(folder):
    """Fills folder/files with what makes a packer use each kind of block and of name."""
    rng = random.Random(1)
    words = [rng.randbytes(rng.randint(1, 5)).hex() for _ in range(3000)]
    skewed = bytes(min(255, int(rng.expovariate(0.2))) for _ in range(100_000))
    contents = {
        "empty.txt": b"",
        "one byte.txt": b"x",
        "short.txt": b"hello, hello, hello\n",
        "text/Words.txt": " ".join(rng.choices(words, k=40_000)).encode(),
        "text/deep/er/caf\u00e9 \u5730\u56f3.txt": b"a name in UTF-8\n" * 20,
        "noise.bin": rng.randbytes(70_000),
        "zeros.bin": bytes(3_000_000),
        "mixed.bin": skewed + rng.randbytes(100_000) + b"abc" * 30_000,
    }
    for name, content in contents.items():
        path = folder / "files" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    (folder / "files/hollow").mkdir()
    return folder / "files"


def names_in(files):
    return sorted(path.relative_to(files).as_posix() for path in files.rglob("*") if path.is_file())


def outcomes(bundle, files):
    lines = run(program(), bundle, files, encoding="utf-8").stdout.splitlines()
    bundle.unlink()
    return dict(line.split("\t") for line in lines)


def expect_same(bundle, files):
    found = outcomes(bundle, files)
    assert found == dict.fromkeys(names_in(files), "same"), found


def pack(files, *command):
    """Runs a packer whose last two arguments are the archive and what to put in it."""
    bundle = files.parent / "pack.zip"
    run(tool(command[0]), *command[1:], bundle, ".", cwd=files, env=UTF8)
    return bundle


def expect_cause(bundle, files, cause):
    found = outcomes(bundle, files)
    assert cause in found["text/Words.txt"], found
    assert all(outcome == "same" or cause in outcome for outcome in found.values()), found


@test
def info_zip_archives_load(folder):
    files = make_files(folder)
    for option in ("-0", "-1", "-9", "-fz", "-fd", "-X"):  # -fz: ZIP64; -fd: data descriptors
        expect_same(pack(files, "zip", "-r", option), files)


@test
def an_info_zip_archive_written_to_a_pipe_loads(folder):
    files = make_files(folder)
    piped = subprocess.run([tool("zip"), "-qr", "-", "."], cwd=files, capture_output=True,
                           check=True, env=UTF8)
    (folder / "pack.zip").write_bytes(piped.stdout)
    expect_same(folder / "pack.zip", files)


@test
def a_commented_archive_appended_to_a_program_loads_with_or_without_adjusting(folder):
    files = make_files(folder)
    for adjust in (False, True):
        bundle = pack(files, "zip", "-r")
        run("zip", "-z", bundle, input="a comment\n")
        bundle.write_bytes(program().read_bytes() + bundle.read_bytes())
        if adjust:
            run("zip", "-A", bundle)
        expect_same(bundle, files)


@test
def what_info_zip_can_make_but_we_cannot_read_says_why(folder):
    files = make_files(folder)
    expect_cause(pack(files, "zip", "-r", "-P", "secret"), files, "encrypted")
    expect_cause(pack(files, "zip", "-r", "-Z", "bzip2"), files, "bzip2")
    (files / "link.txt").symlink_to(files / "short.txt")
    linked = outcomes(pack(files, "zip", "-ry"), files)
    assert "symbolic link leaves the bundle" in linked["link.txt"]
    refused = run(program(), pack(files, "zip", "-r", "-s", "64k"), files, status=1)
    assert "split" in refused.stderr, refused.stderr


@test
def links_that_info_zip_keeps_lead_to_their_files(folder):
    files = make_files(folder)
    (files / "up").mkdir()
    (files / "up" / "link.txt").symlink_to("../short.txt")
    expect_same(pack(files, "zip", "-ry"), files)


@test
def seven_zip_archives_load(folder):
    files = make_files(folder)
    for option in ("-mx=0", "-mx=1", "-mx=7", "-mcu=on"):
        expect_same(pack(files, "7z", "a", "-tzip", option), files)


@test
def what_7_zip_can_make_but_we_cannot_read_says_why(folder):
    files = make_files(folder)
    expect_cause(pack(files, "7z", "a", "-tzip", "-psecret", "-mem=AES256"), files, "encrypted")
    for method in ("Deflate64", "bzip2", "LZMA", "PPMd", "XZ"):
        expect_cause(pack(files, "7z", "a", "-tzip", "-mx=1", f"-mm={method}"), files, method)


@test
def jar_archives_load(folder):
    files = make_files(folder)
    for options in ("cMf", "c0Mf"):
        expect_same(pack(files, "jar", options), files)


@test
def python_archives_load(folder):
    files = make_files(folder)
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        for zip64, separator in ((False, "/"), (True, "\\")):
            with zipfile.ZipFile(folder / "pack.zip", "w", method) as archive:
                archive.comment = b"a comment"
                for name in names_in(files):
                    with archive.open(name.replace("/", separator), "w", force_zip64=zip64) as out:
                        out.write((files / name).read_bytes())
            expect_same(folder / "pack.zip", files)


@test
def a_python_archive_with_entries_on_both_sides_of_4_gib_loads(folder):
    files = make_files(folder)
    with open(folder / "pack.zip", "wb") as sparse:
        sparse.seek(2**32 - 100_000)
        with zipfile.ZipFile(sparse, "w", zipfile.ZIP_DEFLATED) as archive:
            for name in names_in(files):
                archive.write(files / name, name)
            offsets = [entry.header_offset for entry in archive.infolist()]
    assert min(offsets) < 2**32 < max(offsets)
    expect_same(folder / "pack.zip", files)


@test
def real_models_load_from_a_bundle(folder):
    run(tool("zip"), "-r", folder / "pack.zip", ".", cwd=city())
    expect_same(folder / "pack.zip", city())


@test
def without_zip_a_folder_works_and_a_bundle_is_refused_with_the_reason(folder):
    run(CC, *FLAGS, "-DASSETCACHE_NO_ZIP", "-DASSETCACHE_IMPLEMENTATION", "-o", folder / "print",
        Path(__file__).parent / "programs/print_files.c")
    (folder / "a.txt").write_text("text")
    assert run(folder / "print", folder, input="A.txt\n").stdout == "text\n"
    zipfile.ZipFile(folder / "pack.zip", "w").close()
    assert "ASSETCACHE_NO_ZIP" in run(folder / "print", folder / "pack.zip", status=1).stderr


@test
def zstandard_entries_load_through_decode(folder):
    if run(CC, "-E", "-", input="#include <zstd.h>\n", status=None).returncode != 0:
        raise Skip("needs libzstd-dev")
    here = Path(__file__).parent
    built = program("read_zstandard", here / "zip_writer.c", ROOT / "tests/support/hooks.c",
                    "-lzstd")
    assert "ok " in run(built).stdout


@test
def every_decomposition_that_python_knows_finds_its_file_and_no_other(folder):
    def forms(text):
        return {text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))}

    # Every character but the CJK compatibility ideographs, in the blocks that have decompositions
    # in Unicode 14; and pairs of marks.
    codes = [*range(0x80, 0xD800), *range(0xFB00, 0x10000), *range(0x11000, 0x11380),
             *range(0x11400, 0x12000), *range(0x1D100, 0x1D200)]
    texts = [chr(code) for code in codes if unicodedata.category(chr(code)) != "Cn"]
    texts += [f"x{chr(a)}{chr(b)}" for a in range(0x300, 0x346) for b in range(0x300, 0x346)]

    def key(text):
        return unicodedata.normalize("NFD", text).encode().lower()

    # A file for each class of equal names, stored in one spelling and asked for in all.
    stored = {key(text): text for text in texts}
    asked = sorted({form for text in texts for form in forms(text)})
    with zipfile.ZipFile(folder / "pack.zip", "w") as archive:
        for decomposed, text in stored.items():
            archive.writestr(f"({text})", decomposed.hex())
    names = "".join(f"({text})\n" for text in asked)
    found = run(program("print_files"), folder / "pack.zip", input=names, encoding="utf-8")
    wrong = [ascii(text) for text, line in zip(asked, found.stdout.split("\n"))
             if line != key(text).hex()]
    assert len(asked) > 50_000 and found.stdout.count("\n") == len(asked)
    assert not wrong, wrong[:20]


main()
