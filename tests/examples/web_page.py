"""What the tests of examples/web share: a visit to the page, and what a visitor sees and does.

Chromium gets the page as the emcc on the path builds it, and Firefox as the newer one in $PEERS/web
does. A test under @in_chromium runs in Firefox too if $ALL_IN_FIREFOX is set. With $SCREENSHOTS
set, the tests leave pictures in that folder.
"""

import functools
import os
import zipfile
from pathlib import Path
from typing import Callable, Mapping, Optional, Union

from browser import Browser, Chromium, Firefox, Request, StaticSite
from check import run, test, tool
from scenery import EXAMPLES

ENV = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
NEWER = Path(os.environ.get("PEERS") or "$PEERS") / "web" / "bin"
MAGENTA, CYAN = "r > 120 && g < 20 && b > 120", "r < 20 && g > 120 && b > 120"
ROOF, SAND = "r > 2 * g && r > 2 * b && r > 120", "r > 170 && g > 140 && r > b + 40"
CYAN_PPM = "P3 1 1 255 0 255 255"
QUAD = "mtllib m.mtl\nusemtl m\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\n"
SMALL, PHONE = (400, 220), (320, 568)  # the engine draws in software, so few pixels are quick
PICTURED = (1400, 880) if "SCREENSHOTS" in os.environ else SMALL
Faults = Mapping[str, Callable[[Request], object]]


def built(name: str, *options: str, **env: str) -> Path:
    run("make", "-C", EXAMPLES, "WARNINGS=-Wall -Wextra -Wconversion -Werror", f"BUILD={name}",
        *options, f"{name}/web/done", env={**ENV, **env})
    return EXAMPLES / name / "web"


@functools.cache
def started(name: str) -> tuple[Browser, StaticSite]:
    browser: Browser
    if name == "chromium":
        tool("emcc")
        site, browser = built("build"), Chromium()
    else:
        tool(str(NEWER / "emcc"))
        # With its assertions, which also spare it from first compiling a C library.
        site = built("build/newer", "WEB_FLAGS=-O1", "WEB_LINK_FLAGS=-sASSERTIONS",
                     PATH=f"{NEWER}:{ENV['PATH']}")
        browser = Firefox(str(NEWER / "geckodriver"))
    return browser, StaticSite(site)


class Page:
    def __init__(self, browser: str, folder: Path) -> None:
        self.name, self.folder = browser, folder
        self.browser, self.site = started(browser)
        self.until, self.click = self.browser.until, self.browser.click
        self.text, self.value = self.browser.text, self.browser.value

    def open(self, faults: Optional[Faults] = None, size: tuple[int, int] = SMALL) -> None:
        self.site.faults, self.site.requests = dict(faults or {}), []
        self.browser.open(self.site.url, *size)

    def open_village(self, size: tuple[int, int] = SMALL) -> None:
        self.open(size=size)
        self.settles_with("models/house.obj")

    def skip(self, seconds: float) -> bool:
        """Ends now each of the page's waits that is no longer than this. Always true."""
        self.value("window.skip(arguments[0])", 1000 * seconds)
        return True

    # What the visitor sees

    def texts(self, selector: str) -> list[str]:
        return list(self.value("$$(arguments[0]).map((it) => it.textContent)", selector))

    def states(self) -> dict[str, str]:
        return dict(self.value("$$('#assets li').map((li) => [li.dataset.path, li.className])"))

    def having(self, state: str) -> set[str]:
        return {path for path, has in self.states().items() if has == state}

    def row(self, path: str) -> str:
        return self.text(f'#assets li[data-path="{path}"]')

    def level(self) -> str:
        return self.text('nav [aria-pressed="true"]')

    def loading(self) -> bool:
        return not self.value("$('#loading').hidden")

    def trouble(self) -> str:
        return str(self.value("$('#trouble').hidden ? '' : $('#trouble-text').textContent"))

    def notices(self) -> list[str]:
        return self.texts("#notice p")

    def settles_with(self, path: str, state: str = "held") -> None:
        self.until(lambda: self.states().get(path) == state and not self.having("loading")
                   and not self.loading())

    def pixels(self, condition: str, canvas: str = "#view") -> int:
        return int(self.value(f"""(({{width, height}}) => {{
            const bytes = $('{canvas}').getContext('2d').getImageData(0, 0, width, height).data;
            let count = 0;
            for (let i = 0; i < bytes.length; i += 4) {{
                const r = bytes[i], g = bytes[i + 1], b = bytes[i + 2];
                if ({condition}) count++;
            }}
            return count; }})($('{canvas}'))"""))

    def in_view(self, selector: str) -> bool:
        """Whether all of it is on the screen, with nothing in front of its middle."""
        return bool(self.value("""((it, box = it.getBoundingClientRect()) =>
            box.top >= 0 && box.left >= 0 && box.bottom <= innerHeight && box.right <= innerWidth
            && it.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))
        )($(arguments[0]))""", selector))

    def picture(self, name: str) -> None:
        if "SCREENSHOTS" in os.environ:
            path = Path(os.environ["SCREENSHOTS"]) / f"{self.name}-{name}.png"
            path.write_bytes(self.browser.screenshot())

    # What the visitor does. Each returns what the page then says.

    def outcomes(self, action: Callable[[], object], count: int = 1) -> list[str]:
        lines = "$$('#log li').filter((li) => li.textContent.includes('.zip')).length"
        before = self.value(lines)
        action()
        self.until(lambda: self.value(lines) >= before + count)
        return self.notices()

    def choose(self, *paths: Path) -> list[str]:
        names = "\n".join(map(str, paths))
        return self.outcomes(lambda: self.browser.type("#zip", names), len(paths))

    def drop(self, files: Mapping[str, bytes]) -> list[str]:
        script = """((dataTransfer) => {
            for (const [name, bytes] of arguments[0])
                dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
            $('#view').dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
        })(new DataTransfer())"""
        given = [(name, list(data)) for name, data in files.items()]
        return self.outcomes(lambda: self.value(script, given), len(files))

    def add(self, name: str, files: Mapping[str, Union[str, bytes]]) -> str:
        return self.choose(self.zipped(name, files))[0]

    def remove(self, name: str) -> str:
        """By the keyboard, since a notice may be in the way."""
        button = f'#zips button[aria-label="Remove {name}"]'
        return self.outcomes(lambda: self.browser.type(button, " "))[0]

    def zipped(self, name: str, files: Mapping[str, Union[str, bytes]]) -> Path:
        with zipfile.ZipFile(self.folder / name, "w", zipfile.ZIP_DEFLATED) as archive:
            for path, data in files.items():
                archive.writestr(path, data)
        return self.folder / name


def register(function: Callable[[Page], None], browser: str) -> None:
    def visit(folder: Path) -> None:
        page = Page(browser, folder)
        try:
            function(page)
            assert page.value("window.errors") == [], page.value("window.errors")
        finally:
            page.browser.call("/url", url=page.site.url + "frame")  # or it would go on drawing

    visit.__name__ = f"{function.__name__}_in_{browser}"
    test(visit)


def in_both(function: Callable[[Page], None]) -> None:
    register(function, "chromium")
    register(function, "firefox")


def in_chromium(function: Callable[[Page], None]) -> None:
    register(function, "chromium")
    if "ALL_IN_FIREFOX" in os.environ:
        register(function, "firefox")
