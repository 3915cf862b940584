"""examples/web on a bad network: each failure is named, and heals. See web_page.py."""

import threading

from check import main
from web_page import CYAN, CYAN_PPM, MAGENTA, PHONE, PICTURED, SAND, in_both, in_chromium


def missing(request):
    request.send_error(404)


def front_page(request):
    request.reply(b"\xef\xbb\xbf\n<!DOCTYPE html><title>Welcome</title>", "text/html")


def cut(request):
    request.reply(b"v 0 0 0", "text/plain", length=1000)


def halved(request):
    """As an upload that was interrupted leaves it."""
    with open(request.translate_path(request.path), "rb") as file:
        request.reply(file.read()[:1500], request.guess_type(request.path))


def heals(page, level="models/house.obj"):
    page.site.faults.clear()
    page.until(lambda: page.skip(8) and page.states().get(level) == "held" and not page.trouble()
               and not page.having("failed") and not page.loading() and page.pixels(MAGENTA) == 0)


@in_chromium
def offline_the_scene_says_so_and_online_it_recovers_by_itself(page):
    page.open_village(PHONE)
    page.browser.set_offline(True)
    page.click("#desert")
    page.settles_with("models/dunes.obj", "failed")
    assert "models/dunes.obj" in page.trouble() and "you are offline" in page.trouble()
    assert page.in_view("#trouble") and page.pixels(MAGENTA) > 100 and not page.notices()
    page.picture("offline")

    page.browser.set_offline(False)
    heals(page, "models/dunes.obj")
    assert page.pixels(SAND) > 5000
    page.until(lambda: "models/dunes.obj has loaded now" in page.text("#log"))


@in_both
def each_way_that_a_download_fails_is_named_and_heals(page):
    causes = {"textures/roof.ppm": (missing, "the server does not have it"),
              "textures/brick.ppm": (front_page, "the server sent a web page in its place"),
              "models/tree.obj": (front_page, "the server sent a web page in its place"),
              "models/crate.obj": (lambda request: request.send_error(503), "error 503"),
              "models/bullet.obj": (lambda request: request.reply(b"", "text/plain"), "damaged"),
              "models/gun.obj": (cut, "the connection failed")}
    page.open({f"/assets/{path}": fault for path, (fault, _) in causes.items()}, PICTURED)
    page.settles_with("models/house.obj")
    assert page.having("failed") == set(causes) and page.pixels(MAGENTA) > 1000
    for path, (_, cause) in causes.items():
        assert cause in page.row(path) and page.row(path).count(path) == 1, page.row(path)
        assert sum(path in line and cause in line for line in page.texts("#log li")) == 1, path
    assert "Could not download" in page.trouble() and not page.notices()
    page.picture("failures")
    heals(page)


@in_chromium
def a_silent_server_is_named_and_the_button_tries_again_at_once(page):
    go_on = threading.Event()
    page.open({"/assets/models/tree.obj": lambda request: go_on.wait(120)})
    page.until(lambda: page.having("loading") == {"models/tree.obj"})
    page.site.faults["/assets/models/tree.obj"] = missing
    page.skip(15)
    page.until(lambda: "tree.obj: the server was silent" in page.text("#log"))
    page.until(lambda: "tree.obj: the server does not have it" in page.trouble())
    page.site.faults.clear()
    go_on.set()
    page.click("#retry")
    page.settles_with("models/tree.obj")
    assert not page.trouble()


@in_chromium
def trouble_is_only_shown_for_the_level_that_has_it(page):
    page.open({"/assets/models/tree.obj": missing})
    page.until(lambda: "tree.obj" in page.trouble())
    page.click("#desert")
    page.settles_with("models/dunes.obj")
    assert not page.trouble() and "models/tree.obj" not in page.having("cached")
    page.site.faults.clear()
    page.click("#village")
    heals(page)


@in_chromium
def a_patch_that_is_removed_offline_goes_when_the_network_is_back(page):
    page.open_village()
    page.add("patch.zip", {"textures/roof.ppm": CYAN_PPM})
    page.browser.set_offline(True)
    assert page.remove("patch.zip") == ("patch.zip will be removed as soon as textures/roof.ppm "
                                        "can be downloaded: you are offline.")
    assert page.pixels(CYAN) > 1000
    page.browser.set_offline(False)
    page.until(lambda: page.skip(4) and page.notices() == ["patch.zip was removed."])
    page.until(lambda: page.pixels(CYAN) == 0)


def start_fails_and_heals(page, name, fault, cause):
    page.open({f"/{name}": fault}, PHONE)
    page.until(lambda: page.trouble() == f"The scene cannot start without {name}: {cause}.")
    assert not page.loading() and page.in_view("#retry")
    page.picture(f"start-{name}-{fault.__name__}")
    heals(page)


@in_both
def a_script_that_fails_at_the_start_is_named_and_heals(page):
    start_fails_and_heals(page, "dom.js", front_page, "the server sent a web page in its place")
    start_fails_and_heals(page, "engine-core.js", missing, "the server does not have it")


@in_chromium
def an_engine_that_fails_at_the_start_is_named_and_heals(page):
    start_fails_and_heals(page, "engine-core.wasm", front_page,
                          "the server sent a web page in its place")
    start_fails_and_heals(page, "engine-core.wasm", halved, "it came damaged")


@in_chromium
def a_damaged_script_is_named_and_the_button_starts_again(page):
    page.open({"/engine.js": halved})
    page.until(lambda: page.site.requests.count("/") == 2  # it tries that once by itself
               and page.value("performance.getEntriesByType('navigation')[0].type") == "reload"
               and "without engine.js: it came damaged" in page.trouble())
    page.site.faults.clear()
    page.click("#retry")
    page.settles_with("models/house.obj")
    assert page.site.requests.count("/") == 3


@in_chromium
def files_that_hang_at_the_start_are_named_and_heal(page):
    go_on = threading.Event()
    page.open(dict.fromkeys(["/stage.js", "/engine-core.wasm"], lambda request: go_on.wait(120)),
              PHONE)
    page.until(lambda: page.skip(4)
               and page.trouble() == "Still waiting for stage.js, engine-core.wasm.")
    page.picture("start-hangs")
    page.until(lambda: page.skip(15) and "stage.js: the server was silent" in page.trouble())
    page.site.faults.clear()
    go_on.set()
    heals(page)


main()
