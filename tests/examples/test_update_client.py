"""hot_update downloads what changed, keeps the last few releases, and returns to any of them."""

import os
import pty
import shutil
import subprocess

from check import main, run, test
from update_site import ENV, Site, program, write_zip


def client(*words, **settings):
    return run(program("hot_update"), *words, env=ENV, **settings)


def install(site, count):
    for _ in range(count):
        site.publish()
        site.update()


@test
def only_what_changed_is_downloaded(folder):
    with Site(folder) as site:
        install(site, 1)
        site.publish()
        site.requests.clear()
        said = [line.split(" (")[0] for line in site.update().stdout.splitlines()]
        assert said == ["changed a.zip", "changed b.zip", "now on release 2"]
        assert site.update().stdout == "already on release 2\n"
        assert [path for path, _ in site.requests] == [
            "/current.manifest", site.path_of("a.zip"), site.path_of("b.zip"), "/current.manifest"]
        assert site.starts_on() == 2


@test
def a_bundle_under_two_names_is_downloaded_once_and_the_later_name_shadows(folder):
    with Site(folder) as site:
        site.publish()
        write_zip(site.bundles / "mod.zip", {"a.txt": b"shadowed again"})
        shutil.copy(site.bundles / "a.zip", site.bundles / "z é %2F.zip")
        run(program("hot_update_publish"), site.bundles, site.served)
        site.update()
        assert site.starts_of("a.zip") == [0]
        assert 'a.txt="1"' in run(*site.game_command(), input="", env=ENV).stdout


@test
def the_last_three_releases_are_kept_and_each_can_be_returned_to(folder):
    with Site(folder) as site:
        install(site, 4)
        (site.store / "bundles/mine.zip").write_text("not the updater's")
        install(site, 1)
        assert site.kept() == [3, 4, 5] and len([*site.store.glob("bundles/*")]) == 1 + 1 + 2 * 3
        site.requests.clear()
        for number in [3, 5, 4]:
            assert site.starts_on("--release", number) == number
            client("use", site.store, number)
            assert site.starts_on() == number
        assert "has no release 2" in client("use", site.store, 2, status=1).stderr
        assert client("list", site.store).stdout.splitlines() == [
            "release 5: 3 bundles", "release 4: 3 bundles (current)", "release 3: 3 bundles"]
        assert site.requests == []


@test
def the_release_that_was_in_use_outlasts_higher_ones(folder):
    with Site(folder) as site:
        install(site, 3)
        client("use", site.store, 1)
        install(site, 1)
        assert site.kept() == [1, 3, 4]
        site.update("--keep", 1)
        assert site.kept() == [4] and len([*site.store.glob("bundles/*")]) == 3


@test
def an_older_release_can_be_fetched_or_brought_back_by_the_publisher(folder):
    with Site(folder) as site:
        site.publish()
        site.publish()
        install(site, 1)
        site.update("--release", 1)
        assert site.starts_on() == 1
        assert "404" in site.update("--release", 9, status=1).stderr

        client("use", site.served, 2)
        site.update()
        assert site.starts_on() == 2
        install(site, 1)
        assert site.starts_on() == 4


@test
def a_damaged_install_starts_on_an_older_release_until_an_update_repairs_it(folder):
    with Site(folder) as site:
        install(site, 2)
        bundle = site.store / site.path_of("b.zip")[1:]
        for damage in [lambda: bundle.write_bytes(bundle.read_bytes()[::-1]), bundle.unlink,
                       lambda: (site.store / "releases/2.manifest").write_text("")]:
            damage()
            assert site.starts_on() == 1
            assert "release 2: " in run(*site.game_command(), input="", env=ENV).stderr
            assert "release 2 is damaged" in client("list", site.store, status=1).stderr
            client("use", site.store, 2, status=1)
            site.update()
            assert site.starts_on() == 2
        (site.store / "current.manifest").unlink()
        assert site.starts_on() == 2


@test
def the_part_of_an_abandoned_update_makes_room_for_the_next(folder):
    with Site(folder) as site:
        for _ in range(2):
            site.publish()
            site.faults[site.path_of("b.zip")] = lambda r: r.reply(200, r.data, cut=500)
            site.update(status=1)
        assert [part.stem for part in site.store.rglob("*.part")] == [site.path_of("b.zip")[9:-4]]


@test
def the_progress_bar_is_drawn_on_a_terminal_and_nowhere_else(folder):
    with Site(folder) as site:
        site.publish()
        assert site.update().stderr == ""
        site.publish()
        screen, terminal = pty.openpty()
        subprocess.run(site.update_command(), stderr=terminal, stdout=subprocess.DEVNULL, env=ENV,
                       check=True)
        drawn = b""
        os.write(terminal, b"$")
        while not drawn.endswith(b"$"):
            drawn += os.read(screen, 4096)
        os.close(screen)
        os.close(terminal)
        size = sum((site.bundles / name).stat().st_size for name in ["a.zip", "b.zip"]) / 1000
        assert drawn.decode().startswith("\r[" + " " * 30 + "]   0%")
        assert drawn.decode().endswith(f"\r[{'#' * 30}] 100%  {size:.1f} of {size:.1f} kB\r\n$")


@test
def a_wrong_command_is_explained(folder):
    for words in [[], ["update", folder], ["use", folder, "x"], ["use", folder, 0],
                  ["update", folder, "x", "--keep"], ["update", folder, "x", "--keep", 0]]:
        assert "usage" in client(*words, status=2).stderr
    assert "https://" in client("update", folder / "new", folder.as_uri(), status=1).stderr
    assert not (folder / "new").exists()
    assert "No such file" in client("list", folder / "none", status=1).stderr
    assert "too long" in client("list", "x/" * 600, status=1).stderr


main()
