"""examples/web when all goes well: its levels, its words, and its layout. See web_page.py."""

import contextlib
import os
import re
import signal
import threading

from browser import DIRECT
from check import main, test, tool
from running import Running
from scenery import ASSETS, EXAMPLES
from web_page import (CYAN, CYAN_PPM, ENV, MAGENTA, PHONE, PICTURED, QUAD, ROOF, SAND, in_both,
                      in_chromium)

HOME, END = "\ue011", "\ue010"
VILLAGE_ONLY = {"models/meadow.obj", "models/house.obj", "models/tree.obj", "models/village.mtl"}
LONG = "a_very_long_name_as_an_asset_store_writes_it_with_no_space_to_break_at_v"

# Each thing that is cut off, sticks out of its card, covers the scene, or is too small to hit.
FLAWS = """(() => {
    const box = (it) => it.getBoundingClientRect();
    const shown = (s) => $$(s).filter((it) => box(it).width);
    const flaws = (flaw, selector, has) =>
        shown(selector).filter(has).map((it) => `${flaw}: ${it.outerHTML.slice(0, 80)}`);
    const outside = (a, b) => a.left < b.left || a.right > b.right || a.bottom > b.bottom;
    const meet = (a, b) =>
        a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return [
        ...flaws("too wide", "html, .card, .card :is(ul, li, span), #notice, #notice p, nav button",
            (it) => it.scrollWidth > it.clientWidth + 1 && it.clientWidth),
        ...flaws("out of its card", ".card > *", (it) => outside(box(it), box(it.parentElement))),
        ...flaws("on the scene", "nav, #hint", (it) => meet(box(it), box($("#view")))),
        ...flaws("too small", "button, #budget, #drop, #slow-label",
            (it) => Math.min(box(it).width, box(it).height) < 44)];
})()"""


@in_both
def each_asset_is_fetched_once_and_only_when_a_level_needs_it(page):
    page.open_village(PICTURED)
    assert page.pixels(ROOF) > 1000 and page.pixels(MAGENTA) == 0
    assert not any("dunes" in path or "sand" in path for path in page.site.requests)
    assert "used by the level, 3 times" in page.row("models/house.obj")
    assert "used by village.mtl" in page.row("textures/roof.ppm")

    page.click("#desert")
    page.settles_with("models/dunes.obj")
    page.until(lambda: page.pixels(SAND) > 10000)
    assert page.having("cached") > VILLAGE_ONLY and "models/crate.obj" in page.having("held")
    assert not any("used by" in row for row in page.texts("#assets .cached"))

    page.click("#village")
    page.settles_with("models/dunes.obj", "cached")
    fetched = [path for path in page.site.requests if path.startswith("/assets/")]
    assert sorted(fetched) == sorted(f"/assets/{path.relative_to(ASSETS)}"
                                     for path in ASSETS.glob("*/*"))
    assert page.text("#log") == "" and not page.notices() and not page.trouble()
    page.picture("desktop")

    words = page.value("document.body.innerText")
    assert not re.search(r"(?i)\b(mount|held|heap|arena|refs?\b|frame|evict)", words), words


@in_chromium
def the_budget_evicts_what_is_cached_and_the_heap_map_shows_it_go(page):
    page.open_village()
    page.click("#desert")
    page.settles_with("models/dunes.obj")
    held, models = page.having("held"), page.text('#heap-legend [data-label="models"]')
    assert page.pixels("r == 0x5a && g == 0xa9 && b == 0xff", "#heap") > 100

    page.browser.type("#budget", HOME)
    page.until(lambda: not page.having("cached"))
    assert page.having("held") == held and page.text("#cached-bytes") == "0 B"
    assert not page.value("$('#over-budget').hidden")
    assert page.text('#heap-legend [data-label="models"]') != models

    page.click("#village")  # what is in use loads, whatever the budget
    page.settles_with("models/house.obj")
    assert page.site.requests.count("/assets/models/house.obj") == 2
    page.browser.type("#budget", END)
    page.until(lambda: page.value("$('#over-budget').hidden"))


@in_chromium
def a_slow_file_holds_the_loading_bar_but_not_the_frames_and_cancelled_is_not_cached(page):
    go_on = threading.Event()
    page.open({"/assets/models/house.obj": lambda request: (go_on.wait(120), request.answer())})
    page.until(lambda: page.having("loading") == {"models/house.obj"})
    assert page.loading() and 0.5 < page.value("$('#progress').value") < 1
    page.skip(3)
    page.until(lambda: "Waiting for models/house.obj" in page.text("#progress-text"))
    frame = page.value("$('#view').toDataURL()")
    page.until(lambda: page.value("$('#view').toDataURL()") != frame)
    assert page.pixels(ROOF) < 100 and page.pixels(MAGENTA) == 0 and page.text("#log") == ""
    page.picture("loading")

    page.click("#desert")  # which cancels the fetch
    page.settles_with("models/dunes.obj")
    assert page.states().get("models/house.obj") in ("cancelled", None)
    assert f"{len(page.having('cached'))} cached" in page.text("#asset-count")
    go_on.set()
    page.click("#village")
    page.settles_with("models/house.obj")
    page.until(lambda: page.pixels(ROOF) > 1000)


def fits_with_five_long_names(page, name):
    zips = [page.zipped(f"{LONG}{i}.zip", {f"{LONG}{i}.obj": QUAD, "m.mtl": "newmtl m"})
            for i in range(5)]
    page.choose(*zips, page.zipped("last.zip", {}))
    page.settles_with(f"{LONG}0.obj")
    assert len(page.texts("#zips li")) == 5 and page.value(FLAWS) == [], page.value(FLAWS)
    assert page.in_view("#notice .bad")
    page.picture(f"{name}-five-notices")

    page.skip(8)  # good news leaves by itself, and a notice that has left takes no clicks
    assert len(page.notices()) == 1
    page.click("#notice button")
    assert page.value("$('#notice').offsetHeight") == 0
    page.picture(f"{name}-five")


@in_chromium
def on_a_laptop_five_zips_with_long_names_fit(page):
    page.open_village((1280, 800))
    fits_with_five_long_names(page, "laptop")


@in_both
def on_a_phone_all_fits_and_each_outcome_appears_where_the_visitor_is(page):
    page.open_village(PHONE)
    at_the_sides = "(i / 4 % width < 2 || i / 4 % width > width - 3) && b < 200"
    assert page.pixels(ROOF) > 1000 and page.pixels(at_the_sides) == 0
    assert page.value("innerWidth") == 320
    page.picture("phone")

    page.value("$('#drop').scrollIntoView()")
    (page.folder / "bad.zip").write_text("This is no archive.")
    assert "bad.zip was not added" in page.choose(page.folder / "bad.zip")[0]
    assert page.in_view("#notice li") and not page.in_view("#view")
    page.picture("phone-refused")

    page.add("patch.zip", {"textures/roof.ppm": CYAN_PPM})
    page.until(lambda: page.pixels(CYAN) > 500 and page.in_view("#view"))
    page.picture("phone-patched")
    page.remove("patch.zip")
    fits_with_five_long_names(page, "phone")


@test
def make_web_serves_the_page_on_the_loopback_address(folder):
    tool("emcc")
    with Running("make", "-C", EXAMPLES, "web", "PORT=0", env=ENV, start_new_session=True) as make:
        with contextlib.ExitStack() as stack:
            stack.callback(os.killpg, make.process.pid, signal.SIGTERM)
            url = make.expect("Serving HTTP on 127.0.0.1").split("(")[1].split(")")[0]
            assert b"<title>Lifetimes" in DIRECT.open(url).read()
            assert DIRECT.open(url + "engine-core.wasm").read(4) == b"\0asm"


main()
