"""hot_update_publish writes the manifest's format, and the client reads it strictly."""

import hashlib
import shutil

from check import main, run, test
from update_site import FIXTURES, program, write_zip


def publish(folder, **settings):
    return run(program("hot_update_publish"), folder / "in", folder / "site", **settings)


def make_bundles(folder, *names):
    (folder / "in").mkdir(exist_ok=True)
    for name in names:
        write_zip(folder / "in" / name, {"who.txt": name.encode()})


def order(folder):
    lines = (folder / "site/current.manifest").read_text().splitlines()
    return [line[7:] for line in lines if line.startswith("bundle ")]


def listing(folder, manifest, **settings):
    """Runs the client on the committed store, with this as the text of its manifests."""
    shutil.copytree(FIXTURES / "store_v1", folder / "store", dirs_exist_ok=True)
    for name in ["current.manifest", "releases/1.manifest"]:
        (folder / "store" / name).write_bytes(manifest)
    return run(program("hot_update"), "list", folder / "store", **settings).stdout


V1 = (FIXTURES / "store_v1/current.manifest").read_bytes()


@test
def a_store_of_version_1_is_still_read_and_written(folder):
    game = run(program("hot_update_game"), FIXTURES / "store_v1", "who.txt", input="")
    assert game.stdout == 'release 1: who.txt="a level.zip"\n'

    make_bundles(folder, "a level.zip", "base.zip")
    (folder / "in/needs.txt").write_text("a level.zip: base.zip\n")
    publish(folder)
    assert (folder / "site/current.manifest").read_bytes() == V1


@test
def the_manifest_has_each_bundles_true_size_and_hash(folder):
    make_bundles(folder)
    write_zip(folder / "in/Big.ZIP", {"x": bytes(range(256)) * 1000})
    for other in ["._Big.ZIP", "notes.txt"]:
        (folder / "in" / other).write_text("no bundle")
    publish(folder)
    data = (folder / "in/Big.ZIP").read_bytes()
    sha256 = hashlib.sha256(data).hexdigest()
    assert (folder / "site/releases/1.manifest").read_text() == \
        f"manifest 1\nrelease 1\nbundle Big.ZIP\nsize {len(data)}\nsha256 {sha256}\nend\n"
    assert (folder / f"site/bundles/{sha256}.zip").read_bytes() == data


@test
def a_release_is_made_only_when_something_changed(folder):
    make_bundles(folder, "a.zip", "b.zip")
    assert publish(folder).stdout.endswith("published release 1\n")
    assert publish(folder).stdout == "nothing has changed since release 1\n"
    (folder / "in/b.zip").unlink()
    assert publish(folder).stdout == "removed b.zip\npublished release 2\n"


@test
def bundles_go_by_name_but_after_those_that_they_need(folder):
    make_bundles(folder, "patch10.zip", "patch9.zip", "Patch1.zip", "a.zip", "b.zip", "c.zip")
    publish(folder)
    assert order(folder) == ["a.zip", "b.zip", "c.zip", "Patch1.zip", "patch9.zip", "patch10.zip"]
    (folder / "in/needs.txt").write_bytes(
        "\ufeff# a circle\r\nA.zip : c.zip, patch9.zip,\r\n\r\nc.zip:a.zip".encode())
    publish(folder)
    assert order(folder) == ["c.zip", "patch9.zip", "a.zip", "b.zip", "Patch1.zip", "patch10.zip"]


@test
def a_bad_folder_is_not_published(folder):
    assert "No such file" in publish(folder, status=1).stderr
    make_bundles(folder)
    assert "no .zip" in publish(folder, status=1).stderr
    make_bundles(folder, "a.zip")
    whole = (folder / "in/a.zip").read_bytes()
    for name, data, cause in [("needs.txt", b"\na.zip: b", 'line 2: there is no bundle "b"'),
                              ("needs.txt", b"a.zip b.zip", "line 1: expected"),
                              ("needs.txt", "a.zip:".encode("utf-16"), "UTF-8"),
                              ("cut.zip", whole[:-10], "cut.zip"),
                              ("line\nbreak.zip", whole, "not a plain file name")]:
        (folder / "in" / name).write_bytes(data)
        assert cause in publish(folder, status=1).stderr, publish(folder, status=1).stderr
        (folder / "in" / name).unlink()
    assert not (folder / "site").exists()


@test
def a_manifest_may_be_saved_by_any_editor(folder):
    for text in [V1.replace(b"\n", b"\r\n"), V1.replace(b"\n", b"\r"), b"\xef\xbb\xbf" + V1,
                 V1.rstrip(), V1.replace(b"\n", b" \n\n# note\n\t"), V1.upper()]:
        assert listing(folder, text) == "release 1: 2 bundles (current)\n"


@test
def a_bad_manifest_is_refused_with_its_cause(folder):
    size, sha256 = V1.splitlines(keepends=True)[3:5]
    for text, cause in [
        (b"", "empty"),
        (V1.replace(b"manifest 1", b"manifest 2"), 'line 1: the manifest\'s format is "2"'),
        (V1.replace(b"release 1", b"release 0"), "line 2: expected"),
        (V1.replace(b"release 1", b"release 2"), "it describes release 2"),
        (V1.replace(size, b"size 18446744073709551617\n"), "line 4: "),
        (V1.replace(size, b"size -1\n"), "is no size"),
        (V1.replace(size, b""), "must have a size"),
        (V1.replace(size, size * 2), 'line 5: "size" does not belong'),
        (V1.replace(sha256, b""), "has no sha256"),
        (V1.replace(sha256, sha256[:-2] + b"\n"), "not a SHA-256"),
        (V1.replace(b"a level", b"BASE"), "two bundles are named"),
        (V1.replace(b"a level", b"\x1b[2J"), '"?[2J.zip" is not a plain'),
        (V1.replace(b"a level", b"x" * 124), "over 127 bytes"),
        (V1.replace(b"a level", b"x" * 5000), "over 4095 bytes"),
        (V1.replace(b"needs base", b"needs gone"), 'needs "gone.zip", which is not in'),
        (V1.replace(b"end", b"needs base.zip\n" * 32768), "over 32768 needs"),
        (V1.replace(b"end", b"bundle x\n" * 4095), "over 4096 bundles"),
        (V1 + V1, "text follows"),
        (V1[:-4], "cut short"),
        (b"manifest 1\nrelease 1\nend\n", "no bundle"),
        (V1.decode().encode("utf-16"), "UTF-8"),
    ]:
        assert cause in listing(folder, text, status=1), (cause, listing(folder, text, status=1))


main()
