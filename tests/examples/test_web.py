"""examples/web, in headless Chromium. With $SCREENSHOTS set, it leaves pictures in that folder."""

import atexit
import contextlib
import functools
import os
import signal
import threading
import zipfile
from pathlib import Path

from browser import DIRECT, Browser, StaticSite
from check import main, run, test, tool
from running import Running
from scenery import ASSETS, EXAMPLES, make_png

ENV = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
HOME, END = "\ue011", "\ue010"
VILLAGE_ONLY = {"models/meadow.obj", "models/house.obj", "models/tree.obj", "models/village.mtl"}
MAGENTA, CYAN = "r > 120 && g < 20 && b > 120", "r < 20 && g > 120 && b > 120"
ROOF, SAND = "r > 2 * g && r > 2 * b && r > 120", "r > 170 && g > 140 && r > b + 40"
CYAN_PPM = "P3 1 1 255 0 255 255"
QUAD = "mtllib m.mtl\nusemtl m\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\n"


@functools.cache
def started():
    tool("emcc")
    run("make", "-C", EXAMPLES, "WARNINGS=-Wall -Wextra -Wconversion -Werror", "build/web/done",
        env=ENV)
    browser = Browser()
    atexit.register(browser.close)
    return browser


class Page:
    def __init__(self, faults=(), size=(1000, 700), phone=False):
        self.browser = started()
        self.site = StaticSite(EXAMPLES / "build" / "web")
        self.site.faults.update(faults)
        self.browser.open(self.site.url, *size, phone)
        self.until, self.click = self.browser.until, self.browser.click
        self.text = self.browser.text

    def __enter__(self):
        return self

    def __exit__(self, *error):
        assert self.browser.script_errors() == []

    def states(self):
        rows = "$$('#assets li').map((li) => [li.dataset.path, li.className])"
        return dict(self.browser.value(rows))

    def having(self, state):
        return {path for path, has in self.states().items() if has == state}

    def row(self, path):
        return self.text(f'#assets li[data-path="{path}"]')

    def loading(self):
        return not self.browser.value("$('#loading').hidden")

    def settles_with(self, path, state="held"):
        self.until(lambda: self.states().get(path) == state and not self.having("loading")
                   and not self.loading())

    def pixels(self, condition, canvas="#view"):
        return self.browser.value(f"""(({{width, height}}) => {{
            const bytes = $('{canvas}').getContext('2d').getImageData(0, 0, width, height).data;
            let count = 0;
            for (let i = 0; i < bytes.length; i += 4) {{
                const r = bytes[i], g = bytes[i + 1], b = bytes[i + 2];
                if ({condition}) count++;
            }}
            return count; }})($('{canvas}'))""")

    def choose(self, path):
        """Gives the page a file, and returns what it says of it."""
        self.browser.value("$('#notice').replaceChildren()")
        self.browser.type("#zip", str(path))
        self.until(lambda: self.text("#notice"))
        return self.text("#notice")

    def picture(self, name):
        if "SCREENSHOTS" in os.environ:
            (Path(os.environ["SCREENSHOTS"]) / f"{name}.png").write_bytes(self.browser.screenshot())


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


@test
def each_asset_is_fetched_once_and_only_when_a_level_needs_it(folder):
    with Page(size=(1400, 880)) as page:
        page.settles_with("models/house.obj")
        assert page.pixels(ROOF) > 1000 and page.pixels(MAGENTA) == 0
        assert not any("dunes" in path or "sand" in path for path in page.site.requests)
        assert "the level ×3" in page.row("models/house.obj")
        assert "held by village.mtl" in page.row("textures/roof.ppm")

        page.click("#desert")
        page.settles_with("models/dunes.obj")
        page.until(lambda: page.pixels(SAND) > 10000)
        assert page.having("cached") > VILLAGE_ONLY and "models/crate.obj" in page.having("held")

        page.click("#village")
        page.settles_with("models/dunes.obj", "cached")
        fetched = [path for path in page.site.requests if path.startswith("/assets/")]
        assert sorted(fetched) == sorted(f"/assets/{path.relative_to(ASSETS)}"
                                         for path in ASSETS.glob("*/*"))
        assert page.text("#log") == ""
        page.picture("desktop")


@test
def the_budget_evicts_what_is_cached_and_the_heap_map_shows_it_go(folder):
    with Page() as page:
        page.settles_with("models/house.obj")
        page.click("#desert")
        page.settles_with("models/dunes.obj")
        held, models = page.having("held"), page.text('#heap-legend [data-label="models"]')
        assert page.pixels("r == 0x5a && g == 0xa9 && b == 0xff", "#heap") > 100

        page.browser.type("#budget", HOME)
        page.until(lambda: set(page.states()) == held)
        assert page.text("#cached-bytes") == "0 B" and "over the budget" in page.text("#log")
        assert page.text('#heap-legend [data-label="models"]') != models

        page.browser.type("#budget", END)
        page.click("#village")
        page.settles_with("models/dunes.obj", "cached")
        assert page.site.requests.count("/assets/models/house.obj") == 2


@test
def a_slow_file_holds_the_loading_bar_but_not_the_frames(folder):
    go_on = threading.Event()
    slow = {"/assets/models/house.obj": lambda request: (go_on.wait(120), request.answer())}
    with Page(slow) as page:
        page.until(lambda: page.having("loading") == {"models/house.obj"})
        assert page.loading() and 0.5 < page.browser.value("$('#progress').value") < 1
        frame = page.browser.value("$('#view').toDataURL()")
        page.until(lambda: page.browser.value("$('#view').toDataURL()") != frame)
        assert page.pixels(ROOF) < 100 and page.pixels(MAGENTA) == 0 and page.text("#log") == ""
        page.picture("loading")

        page.click("#desert")  # which cancels the fetch
        page.settles_with("models/dunes.obj")
        go_on.set()
        page.click("#village")
        page.settles_with("models/house.obj")
        page.until(lambda: page.pixels(ROOF) > 1000)


@test
def a_missing_failing_or_cut_file_is_named_and_can_be_tried_again(folder):
    def cut(request):
        request.send_response(200)
        request.send_header("Content-Length", "1000")
        request.end_headers()

    with Page({"/assets/textures/roof.ppm": lambda request: request.send_error(404),
               "/assets/models/tree.obj": lambda request: request.send_error(503),
               "/assets/models/gun.obj": cut}) as page:
        page.settles_with("models/house.obj")
        assert len(page.having("failed")) == 3 and page.pixels(MAGENTA) > 1000
        assert "no such file" in page.row("textures/roof.ppm")
        assert "HTTP status 503" in page.row("models/tree.obj") and "503" in page.text("#log")
        assert "the connection failed" in page.row("models/gun.obj")
        page.picture("failures")

        page.site.faults.clear()
        page.click("#retry")
        page.until(lambda: not page.having("failed") and page.pixels(MAGENTA) == 0)


@test
def a_missing_engine_is_said_to_be_missing(folder):
    page = Page({"/engine-core.wasm": lambda request: request.send_error(404)})
    page.until(lambda: "The scene cannot run" in page.text("#notice"))
    assert not page.loading()
    page.browser.script_errors()  # Emscripten's own, which the next test must not see


@test
def a_patch_changes_the_running_scene_however_it_was_zipped_until_it_is_removed(folder):
    with Page() as page:
        page.settles_with("models/house.obj")
        for files in [{"textures/roof.ppm": CYAN_PPM},
                      {"My mod/Textures/Roof.PPM": CYAN_PPM, "My mod/.DS_Store": "x",
                       "__MACOSX/My mod/Textures/._Roof.PPM": "x"}]:
            assert "now uses its files" in page.choose(zipped(folder / "patch.zip", files))
            page.until(lambda: page.pixels(CYAN) > 1000 and page.text("#zips"))
            page.click("#zips button")
            page.until(lambda: page.pixels(CYAN) == 0 and not page.text("#zips"))
        page.until(lambda: page.text('#heap-legend [data-label="files"]') == "files 0 B")


@test
def a_visitors_models_get_a_level_and_their_names_stay_text(folder):
    odd = "<img src=x onerror=alert(1)> 100% é#?.obj"
    files = {f"pack/{odd}": QUAD, "pack/broken.obj": "v 1 2 x\n",
             "pack/m.mtl": "newmtl m\nmap_Kd t.png", "pack/t.png": make_png([[(0, 255, 255)]])}
    with Page() as page:
        page.settles_with("models/house.obj")
        data = list(zipped(folder / "a.zip", files).read_bytes())
        page.browser.value("""((dataTransfer) => {
            dataTransfer.items.add(new File([new Uint8Array(arguments[0])], "<b>mine</b>.zip"));
            $('#view').dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
        })(new DataTransfer())""", data)
        page.settles_with(odd)
        page.until(lambda: page.pixels(CYAN) > 1000 and page.pixels(MAGENTA) > 1000)
        assert page.text("#notice") == "<b>mine</b>.zip: 2 models added"
        assert 'line 1: "x" is not a number' in page.row("broken.obj")
        assert page.browser.value("$$('img, #notice b, #zips b').length") == 0

        page.click("#zips button")
        page.settles_with("models/house.obj")
        page.until(lambda: page.browser.value("$('#gallery').disabled"))


@test
def a_bad_zip_is_named_with_its_cause_and_the_scene_goes_on(folder):
    whole = zipped(folder / "whole.zip", {"textures/roof.ppm": CYAN_PPM * 50}).read_bytes()
    for name, data in [("empty", b""), ("text", b"This is no archive." * 9), ("cut", whole[:-30]),
                       ("damaged", whole[:50] + b"\xff\xff" + whole[52:])]:
        (folder / f"{name}.zip").write_bytes(data)
    zipped(folder / "photos.zip", {"cat.jpg": "x"})
    zipped(folder / "half.zip", {"textures/roof.ppm": CYAN_PPM, "models/tree.obj": "f 1 2 3\n"})
    with Page() as page:
        page.settles_with("models/house.obj")
        for name, cause in [("empty", "it is empty"), ("text", "ZIP"), ("cut", "ZIP"),
                            ("damaged", "roof.ppm"), ("photos", "no .obj file"),
                            ("half", '"models/tree.obj" failed: line 1')]:
            said = page.choose(folder / f"{name}.zip")
            assert said.startswith(f"{name}.zip was refused: ") and cause in said, said
            assert page.pixels(CYAN) == page.pixels(MAGENTA) == 0 and page.pixels(ROOF) > 1000
        page.picture("refused")
        page.until(lambda: page.text('#heap-legend [data-label="files"]') == "files 0 B")
        assert page.text("#zips") == ""


@test
def on_a_phone_nothing_sticks_out_and_all_of_the_level_shows(folder):
    with Page(size=(360, 1300), phone=True) as page:
        page.settles_with("models/house.obj")
        assert page.browser.value("document.documentElement.scrollWidth") == 360
        assert page.pixels(ROOF) > 1000
        at_the_sides = "(i / 4 % width < 2 || i / 4 % width > width - 3) && b < 200"
        assert page.pixels(at_the_sides) == 0
        page.picture("phone")


@test
def make_web_serves_the_page_on_the_loopback_address(folder):
    started()
    with Running("make", "-C", EXAMPLES, "web", "PORT=0", env=ENV, start_new_session=True) as make:
        with contextlib.ExitStack() as stack:
            stack.callback(os.killpg, make.process.pid, signal.SIGTERM)
            url = make.expect("Serving HTTP on 127.0.0.1").split("(")[1].split(")")[0]
            assert b"<title>Lifetimes" in DIRECT.open(url).read()
            assert DIRECT.open(url + "engine-core.wasm").read(4) == b"\0asm"


main()
