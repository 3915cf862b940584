"""hot_update_game swaps releases into its running cache, wholly or not at all."""

import shutil
import threading

from check import main, run, test
from running import Running
from update_site import ENV, Site, program, shown, write_zip


def start(site):
    site.publish()
    site.update()
    return Running(*site.game_command(), env=ENV)


def frames(game):
    """All that the game has shown. It checks for a change on every frame."""
    assert game.finish() == 0, game.seen
    return [line for line in game.seen if line.startswith("release ") and "=" in line]


@test
def an_update_and_a_return_each_change_every_asset_in_one_frame(folder):
    with Site(folder) as site, start(site) as game:
        game.expect(shown(1))
        for number in [2, 3]:
            site.publish()
            game.send("update")
            game.expect(f"now on release {number}")
            assert site.starts_on() == number
        for command in ["use 1", "use 1", "use 3", "use 2"]:
            game.send(command)
        assert frames(game) == [shown(number) for number in [1, 2, 3, 1, 3, 2]]
        assert site.starts_on() == 2


@test
def a_release_with_an_asset_that_fails_to_load_changes_nothing(folder):
    with Site(folder) as site, start(site) as game:
        site.publish(text_of_b=b"not\0text")
        game.send("update")
        assert "b.txt" in game.expect("staying on release 1")
        assert site.starts_on() == 1
        game.send("read late.txt")
        game.expect('late.txt="1"')

        site.publish()
        game.send("update")
        assert frames(game) == [shown(1), shown(3)]


@test
def a_failed_download_or_an_unknown_release_changes_nothing(folder):
    with Site(folder) as site, start(site) as game:
        site.publish()
        site.faults[site.path_of("b.zip")] = lambda r: r.reply(200, r.data[::-1])
        for command, cause in [("update", "corrupt"), ("use 2", "no release 2")]:
            game.send(command)
            assert cause in game.expect("staying on release 1")
        assert frames(game) == [shown(1)] and site.starts_on() == 1


@test
def reordered_repeated_and_removed_bundles_take_effect(folder):
    with Site(folder) as site, start(site) as game:
        def update_to(text):
            run(program("hot_update_publish"), site.bundles, site.served)
            game.send("update")
            game.expect(f'a.txt="{text}"')
            game.expect("now on")

        write_zip(site.bundles / "mod.zip", {"a.txt": b"modded"})
        update_to("modded")
        (site.bundles / "needs.txt").write_text("a.zip: mod.zip")
        update_to("1")
        (site.bundles / "needs.txt").unlink()
        update_to("modded")
        shutil.copy(site.bundles / "a.zip", site.bundles / "z.zip")
        update_to("1")
        (site.bundles / "z.zip").unlink()
        update_to("modded")
        (site.bundles / "mod.zip").unlink()
        update_to("1")


@test
def an_asset_that_a_release_drops_fails_and_comes_back_with_the_old_release(folder):
    with Site(folder) as site, start(site) as game:
        (site.bundles / "b.zip").unlink()
        run(program("hot_update_publish"), site.bundles, site.served)
        game.send("update")
        game.expect('release 2: core.txt="core" a.txt="1" b.txt=(failed)')
        game.send("use 1")
        game.expect(shown(1))


@test
def a_swap_that_cannot_be_recorded_says_so_and_the_next_start_is_on_the_old_release(folder):
    with Site(folder) as site, start(site) as game:
        (site.store / "current.manifest.new").mkdir()
        site.publish()
        game.send("update")
        game.expect("the next start will be on the old release")
        assert frames(game) == [shown(1), shown(2)] and site.starts_on() == 1


@test
def the_game_runs_on_during_a_download_and_can_cancel_it(folder):
    with Site(folder) as site, start(site) as game:
        site.publish()
        asked, go_on = threading.Event(), threading.Event()
        site.faults[site.path_of("b.zip")] = lambda request: (asked.set(), go_on.wait())
        game.send("update")
        assert asked.wait(120)
        game.send("read late.txt")
        game.expect('late.txt="1"')
        game.send("cancel")
        assert "cancelled" in game.expect("staying on release 1")
        site.faults.clear()
        go_on.set()
        game.send("update")
        assert frames(game) == [shown(1), shown(2)]


@test
def a_launcher_does_not_remove_the_release_that_a_game_is_running_on(folder):
    with Site(folder) as site, start(site) as game:
        game.expect(shown(1))
        site.update()
        site.publish()
        site.update("--keep", 1)
        assert site.kept() == [1, 2]
        game.send("read late.txt")
        game.expect('late.txt="1"')
        assert frames(game) == [shown(1)]
        site.update("--keep", 1)
        assert site.kept() == [2]


@test
def the_game_keeps_the_last_three_releases_too(folder):
    with Site(folder) as site, start(site) as game:
        for number in range(2, 6):
            site.publish()
            game.send("update")
            game.expect(f"now on release {number}")
        assert site.kept() == [3, 4, 5]


@test
def there_is_no_default_url_and_no_start_without_a_release(folder):
    with Site(folder) as site:
        assert "current.manifest" in run(*site.game_command(), input="", env=ENV, status=1).stderr
        site.publish()
        game = run(program("hot_update_game"), site.served, "a.txt", input="update\nfly\n")
        assert "no URL" in game.stderr and "commands:" in game.stderr


main()
