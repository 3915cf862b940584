"""Headless Chromium and Firefox, driven through WebDriver, and a server on the loopback address."""

import atexit
import base64
import functools
import http.server
import json
import os
import re
import subprocess
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any, Callable, Optional

from check import tool

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
JSON = {"Content-Type": "application/json"}

# Runs before the page's own scripts. It keeps their errors. A timer of a second or more ends only
# by skip(ms), so no test waits for one, and none is surprised by one on a busy machine.
PRELUDE = """<script>
errors = [];
addEventListener("error", ({message}) => errors.push(message));
addEventListener("unhandledrejection", ({reason}) => errors.push(String(reason)));
{
    const timers = new Map(), set = setTimeout, clear = clearTimeout;
    clearTimeout = (id) => { timers.delete(id); clear(id); };
    setTimeout = (call, ms) => {
        const end = () => { clearTimeout(id); call(); }, id = set(end, ms >= 1000 ? 2 ** 30 : ms);
        timers.set(id, {end, ms});
        return id;
    };
    skip = (most) => [...timers].forEach(([id, it]) => it.ms <= most && timers.has(id) && it.end());
}
</script>"""


class Request(http.server.SimpleHTTPRequestHandler):
    """Serves the folder under /any/where/, unless the server has a fault for the path."""

    site: "StaticSite"

    def do_GET(self) -> None:
        self.path = self.path.removeprefix("/any/where")
        self.site.requests.append(self.path)
        try:
            self.site.faults.get(self.path, Request.answer)(self)
        except ConnectionError:
            pass  # The page cancelled the request.

    def answer(self) -> None:
        if self.path == "/":
            page = Path(self.translate_path("/index.html")).read_text()
            self.reply(page.replace("<title>", PRELUDE + "<title>").encode(), "text/html")
        elif self.path == "/frame":
            self.reply(b'<link rel=icon href=data:,><body style="margin:0"><iframe frameborder=0>'
                       b'</iframe>', "text/html")
        else:
            super().do_GET()

    def reply(self, body: bytes, kind: str, length: Optional[int] = None) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        self.wfile.write(body)

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


class StaticSite:
    def __init__(self, folder: Path) -> None:
        self.requests: list[str] = []
        self.faults: dict[str, Callable[[Request], object]] = {}
        handler = functools.partial(type("Handler", (Request,), {"site": self}), directory=folder)
        kind = type("Server", (http.server.ThreadingHTTPServer,), {"request_queue_size": 64})
        server = kind(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{server.server_port}/any/where/"
        threading.Thread(target=server.serve_forever, daemon=True).start()


class Browser:
    """It is closed when the program ends. Elements are named by CSS selectors."""

    def __init__(self, command: list[str], ready: str, options: dict[str, object]) -> None:
        driver = subprocess.Popen(command, text=True, stdout=subprocess.PIPE,
                                  stderr=subprocess.DEVNULL)
        atexit.register(driver.terminate)
        assert driver.stdout
        ports = (re.search(ready + r"(\d+)", line) for line in driver.stdout)
        self.url = f"http://127.0.0.1:{next(found[1] for found in ports if found)}/session"
        threading.Thread(target=driver.stdout.read, daemon=True).start()
        session = self.call("", capabilities={"alwaysMatch": options})
        self.url += f"/{session['sessionId']}"
        atexit.register(self.call, "", "DELETE")

    def call(self, path: str, method: str = "POST", /, **body: object) -> Any:
        data = json.dumps(body).encode() if method == "POST" else None
        request = urllib.request.Request(self.url + path, data, JSON, method=method)
        try:
            with DIRECT.open(request, timeout=120) as answer:
                return json.load(answer)["value"]
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{path}: {json.load(error)['value']['message']}") from None

    def open(self, url: str, width: int, height: int) -> None:
        raise NotImplementedError

    def set_offline(self, offline: bool) -> None:
        raise NotImplementedError

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("/screenshot", "GET"))

    def value(self, expression: str, *arguments: object) -> Any:
        """In the expression, $ and $$ are querySelector and an array from querySelectorAll."""
        boxed = self.call("/execute/sync", args=arguments, script=(
            "const $ = (s) => document.querySelector(s), "
            "$$ = (s) => [...document.querySelectorAll(s)]; "
            f"return Promise.resolve(({expression})).then((value) => [value]);"))
        assert boxed, "the page went away while it was asked"  # Firefox then answers null
        return boxed[0]

    def text(self, selector: str) -> str:
        return str(self.value("$(arguments[0]).textContent", selector))

    def element(self, selector: str) -> str:
        [name] = self.call("/element", using="css selector", value=selector).values()
        return f"/element/{name}"

    def click(self, selector: str) -> None:
        self.call(self.element(selector) + "/click")

    def type(self, selector: str, keys: str) -> None:
        self.call(self.element(selector) + "/value", text=keys)

    def until(self, condition: Callable[[], object]) -> None:
        """While a page loads itself again, its elements are gone, and that is not yet a failure."""
        deadline, error = time.monotonic() + 60, None
        while time.monotonic() < deadline:
            try:
                if condition():
                    return
            except AssertionError as raised:
                error = raised
            time.sleep(0.03)
        raise AssertionError(self.value("document.body.innerText")) from error


class Chromium(Browser):
    def __init__(self) -> None:
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                 "--no-proxy-server", "--disable-background-networking", "--disable-sync",
                 "--disable-component-update", "--disable-features=BackForwardCache",
                 "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        options = {"binary": tool("chromium"), "args": flags}
        super().__init__([tool("chromedriver"), "--port=0"], "successfully on port ",
                         {"goog:chromeOptions": options, "pageLoadStrategy": "eager"})

    def command(self, name: str, **params: object) -> None:
        self.call("/goog/cdp/execute", cmd=name, params=params)

    def open(self, url: str, width: int, height: int) -> None:
        self.command("Emulation.setDeviceMetricsOverride", width=width, height=height,
                     mobile=width < 500, deviceScaleFactor=1)
        self.set_offline(False)
        self.call("/url", url=url)

    def set_offline(self, offline: bool) -> None:
        self.command("Network.enable")
        self.command("Network.emulateNetworkConditions", offline=offline, latency=0,
                     downloadThroughput=-1, uploadThroughput=-1)


class Firefox(Browser):
    """Its window cannot be as narrow as a phone, so the page is in a frame of the right size."""

    def __init__(self, driver: str) -> None:
        prefs = {"network.dns.disabled": True, "network.proxy.type": 0,
                 "network.captive-portal-service.enabled": False,
                 "network.connectivity-service.enabled": False}
        options = {"binary": tool("firefox-esr"), "prefs": prefs,
                   "args": ["--headless", "--width=1500", "--height=1100"]}
        super().__init__([tool(driver), "--port=0", "--websocket-port=0"],
                         "Listening on 127.0.0.1:", {"moz:firefoxOptions": options})

    def open(self, url: str, width: int, height: int) -> None:
        self.call("/url", url=url + "frame")
        self.value("void Object.assign($('iframe'), arguments[0])",
                   {"src": url, "width": width, "height": height})
        self.call("/frame", id=0)
        self.until(lambda: self.value("location.href == arguments[0] && !!$('#notice')", url))

    def set_offline(self, offline: bool) -> None:
        """Its driver has no call for this, so only what the page can see is changed."""
        self.value("""window.eval(`
            window.onlineFetch ??= fetch;
            fetch = ${arguments[0]} ? () => onlineFetch("data:") : onlineFetch;
            Object.defineProperty(navigator, "onLine",
                                  {value: !${arguments[0]}, configurable: true});
            dispatchEvent(new Event(navigator.onLine ? "online" : "offline"))`)""", offline)

    def screenshot(self) -> bytes:
        self.call("/frame/parent")
        picture = self.call(self.element("iframe") + "/screenshot", "GET")
        self.call("/frame", id=0)
        return base64.b64decode(picture)
