"""Whatever the server, the disk or a kill does to an update, the game starts on one whole release,
and the next update finishes the job."""

import contextlib
import itertools
import resource
import shutil
import signal
import ssl
import threading
from pathlib import Path

from check import CC, main, run, test, tool
from running import Running
from update_site import ENV, Site, program

DRIVERS = Path(__file__).parent / "drivers"


@contextlib.contextmanager
def update_pending(folder):
    """The player has release 1, and the server has release 2."""
    with Site(folder) as site:
        site.publish()
        site.update()
        site.publish()
        site.requests.clear()
        yield site


def assert_refused(site, cause, **settings):
    error = site.update(status=1, **settings).stderr
    assert cause in error and error.count("\n") == 1, error
    assert site.starts_on() == 1 and site.kept() == [1]


def assert_recovers(site):
    site.faults.clear()
    site.update()
    assert site.starts_on() == site.release
    assert not [*site.store.rglob("*.part"), *site.store.rglob("*.new")]


def in_turn(*answers):
    """A fault that gives these answers, and then proper ones."""
    left = list(answers)
    return lambda request: left.pop(0)(request) if left else request.answer()


def cut_after(size):
    return lambda request: request.answer(cut=size)


@test
def a_corrupt_bundle_is_refused(folder):
    with update_pending(folder) as site:
        for change, cause in [(lambda data: data[:99] + b"\0\1\2" + data[102:], "it is corrupt"),
                              (lambda data: data * 50, "the server sent more than"),
                              (lambda data: data[:-1], "the server sent only")]:
            site.faults[site.path_of("b.zip")] = lambda r: r.reply(200, change(r.data))
            assert_refused(site, f'"b.zip": {cause}')
        assert_recovers(site)


@test
def a_missing_file_is_named_and_its_error_page_is_not_kept(folder):
    with update_pending(folder) as site:
        for path, name in [("/current.manifest", "current.manifest"),
                           (site.path_of("b.zip"), '"b.zip"')]:
            site.faults = {path: lambda request: request.reply(404, b"<html>Sorry</html>")}
            assert_refused(site, f"{name}: the server answered with HTTP status 404")
        assert_recovers(site)
        assert site.starts_of("b.zip") == [0, 0] and site.starts_of("a.zip") == [0]


@test
def a_cut_download_is_resumed_for_as_long_as_it_gets_further(folder):
    with update_pending(folder) as site:
        site.faults["/current.manifest"] = in_turn(cut_after(50))
        site.faults[site.path_of("a.zip")] = in_turn(lambda request: request.reply(503, b"Busy"))
        site.faults[site.path_of("b.zip")] = cut_after(6000)
        site.update()
        assert site.starts_of("b.zip") == list(range(0, 40000, 6000)) and site.starts_on() == 2


@test
def a_slow_busy_or_silent_server_is_asked_again(folder):
    def hang_up(request):
        request.close_connection = True

    with update_pending(folder) as site:
        for answer in [lambda r: r.reply(408, b"Slow"), lambda r: r.reply(429, b"Busy"), hang_up]:
            site.publish()
            site.faults = {path: in_turn(answer)
                           for path in ["/current.manifest", site.path_of("b.zip")]}
            site.update()
            assert site.starts_of("b.zip") == [0, 0] and site.starts_on() == site.release


@test
def a_server_that_asks_for_a_long_wait_is_left_alone(folder):
    with update_pending(folder) as site:
        site.faults[site.path_of("b.zip")] = \
            lambda request: request.reply(429, b"Busy", headers={"Retry-After": "3600"})
        assert_refused(site, "asks for a wait of 3600 seconds")
        assert site.starts_of("b.zip") == [0]
        assert_recovers(site)


@test
def the_signal_of_a_broken_connection_does_not_end_an_update(folder):
    with update_pending(folder) as site:
        asked, go_on = threading.Event(), threading.Event()
        site.faults[site.path_of("b.zip")] = lambda r: (asked.set(), go_on.wait(), r.answer())
        with Running(*site.update_command(), env=ENV) as update:
            assert asked.wait(120)
            update.process.send_signal(signal.SIGPIPE)
            go_on.set()
            assert update.finish() == 0
        assert site.starts_on() == 2


@test
def a_cut_download_is_resumed_by_the_next_run(folder):
    with update_pending(folder) as site:
        site.faults[site.path_of("b.zip")] = in_turn(cut_after(15000), *[cut_after(0)] * 3)
        assert_refused(site, '"b.zip": ')
        assert_recovers(site)
        assert site.starts_of("b.zip") == [0] + [15000] * 4


@test
def a_server_that_ignores_refuses_or_garbles_ranges_still_gives_the_bundle(folder):
    with update_pending(folder) as site:
        for answer, starts in [(lambda r: r.reply(200, r.data), [0, 15000]),
                               (lambda r: r.reply(416, b"No"), [0, 15000, 0]),
                               (lambda r: r.reply(206, r.data), [0, 15000, 0]),
                               (lambda r: r.reply(206, r.data[:-r.start]), [0, 15000, 0])]:
            site.publish()
            site.faults[site.path_of("b.zip")] = in_turn(cut_after(15000), answer)
            site.update()
            assert site.starts_of("b.zip") == starts, site.starts_of("b.zip")
            assert site.starts_on() == site.release


@test
def a_server_that_ignores_ranges_and_always_hangs_up_is_given_up_on(folder):
    with update_pending(folder) as site:
        site.faults[site.path_of("b.zip")] = lambda request: request.reply(200, request.data, 999)
        assert_refused(site, '"b.zip": ')
        assert len(site.starts_of("b.zip")) == 4


@test
def a_manifest_whose_names_point_outside_the_folder_is_refused(folder):
    with update_pending(folder) as site:
        good = (site.served / "current.manifest").read_text()
        sha256 = site.path_of("b.zip")[9:-4]
        texts = [(good.replace("b.zip", name), "is not a plain file name") for name in
                 ["../b.zip", "../../b.zip", f"{folder}/b.zip", "..\\b.zip", "C:b.zip", ".."]]
        texts.append((good.replace(sha256, "../../" + sha256[6:]), "is not a SHA-256"))
        before = sorted(folder.rglob("*"))
        for text, cause in texts:
            site.faults["/current.manifest"] = lambda request: request.reply(200, text.encode())
            assert_refused(site, cause)
        assert sorted(folder.rglob("*")) == before
        assert {path for path, _ in site.requests} == {"/current.manifest"}


@test
def an_answer_that_is_not_the_manifest_is_refused(folder):
    with update_pending(folder) as site:
        for change, cause in [(lambda data: b"<html>Log in to the hotel</html>", "not a manifest"),
                              (lambda data: data[:data.rindex(b"bundle")], "cut short"),
                              (lambda data: b"#" * (9 * 2**20), "over the limit"),
                              (lambda data: data.replace(b"release 2", b"release 1"),
                               "already has a different release 1")]:
            site.faults["/current.manifest"] = lambda r: r.reply(200, change(r.data))
            assert_refused(site, cause)


@test
def a_redirect_is_followed_but_not_to_another_protocol_or_for_ever(folder):
    with update_pending(folder) as site:
        def redirect(to):
            site.faults["/current.manifest"] = \
                lambda request: request.reply(302, b"Moved", headers={"Location": to})

        redirect((site.served / "current.manifest").as_uri())
        assert_refused(site, '"file"')
        redirect("/current.manifest")
        assert_refused(site, "redirects")
        redirect("/releases/2.manifest")
        site.update()
        assert site.starts_on() == 2


@test
def a_server_with_an_untrusted_certificate_is_refused(folder):
    run(tool("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
        "-nodes", "-subj", "/CN=127.0.0.1", "-keyout", folder / "key", "-out", folder / "cert")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert", folder / "key")
    site = Site(folder)
    site.server.socket = context.wrap_socket(site.server.socket, server_side=True)
    site.url = site.url.replace("http", "https")
    with site:
        site.publish()
        assert "certificate" in site.update(status=1).stderr and site.requests == []


@test
def a_second_update_at_the_same_time_is_refused(folder):
    with update_pending(folder) as site:
        asked, go_on = threading.Event(), threading.Event()
        site.faults[site.path_of("b.zip")] = lambda r: (asked.set(), go_on.wait(), r.answer())
        with Running(*site.update_command(), env=ENV) as first:
            assert asked.wait(120)
            assert_refused(site, "another update is running")
            go_on.set()
            assert first.finish() == 0
        assert site.starts_on() == 2


@test
def a_download_that_outgrows_the_disk_is_resumed_once_there_is_room(folder):
    def with_a_small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10000, 10000))

    with update_pending(folder) as site:
        assert_refused(site, "File too large", preexec_fn=with_a_small_disk)
        assert_recovers(site)
        assert site.starts_of("b.zip") == [0, 10000]


def disk_faults(folder, kind):
    """The environment in which a program meets drivers/disk_faults.c."""
    run(CC, "-shared", "-fPIC", "-o", folder / "faults.so", DRIVERS / "disk_faults.c", "-ldl")
    return {"LD_PRELOAD": str(folder / "faults.so"), "FAULT_KIND": kind,
            "ASAN_OPTIONS": "verify_asan_link_order=0"}


def each_step(folder, kind, changed):
    """Gives an environment for each step in turn, with the changed folder as it is now."""
    env = disk_faults(folder, kind)
    shutil.copytree(changed, folder / "before")
    for step in itertools.count(1):
        shutil.rmtree(changed)
        shutil.copytree(folder / "before", changed)
        yield {**ENV, **env, "FAULT_AT": str(step)}


@test
def the_client_can_be_killed_at_each_step(folder):
    with update_pending(folder) as site:
        found = []
        for env in each_step(folder, "kill", site.store):
            status = site.update("--keep", 1, env=env, status=None).returncode
            if status == 0:
                break
            assert status == -signal.SIGKILL
            found.append(site.starts_on())
            run(program("hot_update"), "list", site.store)
            assert_recovers(site)
        assert found == sorted(found) and found.count(1) >= 14 and found.count(2) >= 3, found
        print(f"killed the client at {len(found)} steps")


@test
def a_first_install_can_be_killed_at_each_step(folder):
    with Site(folder) as site:
        site.publish()
        site.store.mkdir()
        for env in each_step(folder, "kill", site.store):
            if site.update(env=env, status=None).returncode == 0:
                break
            assert_recovers(site)
        assert int(env["FAULT_AT"]) > 20


@test
def the_disk_can_fill_up_at_each_step(folder):
    with update_pending(folder) as site:
        for env in each_step(folder, "full", site.store):
            done = site.update(env=env, status=None)
            if done.returncode == 0:
                break
            assert done.returncode == 1 and "No space left on device" in done.stderr, done
            assert site.starts_on() == 1
            assert_recovers(site)
        assert int(env["FAULT_AT"]) > 14 and site.starts_on() == 2
        print(f"filled the disk at {int(env['FAULT_AT']) - 1} steps")


@test
def the_publisher_can_be_killed_at_each_step(folder):
    with update_pending(folder) as site:
        shutil.rmtree(site.served)
        shutil.copytree(site.store, site.served)
        publish = [program("hot_update_publish"), site.bundles, site.served]
        for env in each_step(folder, "kill", site.served):
            if run(*publish, env=env, status=None).returncode == 0:
                break
            run(program("hot_update"), "list", site.served)
            run(*publish)
            assert 'b.txt="2"' in run(program("hot_update_game"), site.served, "b.txt",
                                      input="").stdout
        assert int(env["FAULT_AT"]) > 14


@test
def each_file_is_on_the_disk_before_it_gets_its_name_and_the_name_before_the_next_step(folder):
    with update_pending(folder.resolve()) as site:
        lines = site.update(env=disk_faults(folder, "list")).stderr.splitlines()
        renames = [i for i, line in enumerate(lines) if line.startswith("disk: rename")]
        assert len(renames) == 4 and lines[renames[-1]].endswith("current.manifest.new")
        for i in renames:
            synced = lines[i].replace("rename", "fsync", 1)
            assert [lines[i - 1], lines[i + 1]] == [synced, synced.rpartition("/")[0]]


main()
