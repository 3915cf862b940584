"""Headless Chromium, driven through WebDriver, and a static server on the loopback address."""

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
from typing import Any, Callable

from check import tool

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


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
        super().do_GET()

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
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{server.server_port}/any/where/"
        threading.Thread(target=server.serve_forever, daemon=True).start()


class Browser:
    """Close it when done. Elements are named by CSS selectors."""

    def __init__(self) -> None:
        flags = FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else [])
        options = {"binary": tool("chromium"), "args": flags}
        self.driver = subprocess.Popen([tool("chromedriver"), "--port=0"], text=True,
                                       stdout=subprocess.PIPE)
        assert self.driver.stdout
        ports = (re.search(r"successfully on port (\d+)", line) for line in self.driver.stdout)
        self.url = f"http://127.0.0.1:{next(found[1] for found in ports if found)}/session"
        session = self.call("", capabilities={"alwaysMatch": {
            "goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}}})
        self.url += f"/{session['sessionId']}"

    def close(self) -> None:
        self.call("", "DELETE")
        self.driver.terminate()
        self.driver.wait()

    def call(self, path: str, method: str = "POST", /, **body: object) -> Any:
        data = json.dumps(body).encode() if method == "POST" else None
        try:
            with DIRECT.open(urllib.request.Request(self.url + path, data, method=method),
                             timeout=120) as answer:
                return json.load(answer)["value"]
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{path}: {json.load(error)['value']['message']}") from None

    def open(self, url: str, width: int, height: int, phone: bool = False) -> None:
        self.call("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params={
            "width": width, "height": height, "mobile": phone, "deviceScaleFactor": 1 + phone})
        self.call("/url", url=url)

    def value(self, expression: str, *arguments: object) -> Any:
        """In the expression, $ and $$ are querySelector and an array from querySelectorAll."""
        return self.call("/execute/sync", args=arguments, script=(
            "const $ = (s) => document.querySelector(s), "
            f"$$ = (s) => [...document.querySelectorAll(s)]; return {expression};"))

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
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, self.value("document.body.innerText")
            time.sleep(0.05)

    def script_errors(self) -> list[str]:
        return [entry["message"] for entry in self.call("/se/log", type="browser")
                if entry["source"] != "network"]

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("/screenshot", "GET"))
