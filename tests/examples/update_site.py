"""For the hot update's tests: a publisher, a web server on the loopback address, and a player.

Each release has core.zip, which never changes, and a.zip and b.zip, whose one text is its number.
"""

import functools
import hashlib
import http.server
import os
import random
import subprocess
import threading
import zipfile
from pathlib import Path
from typing import Any, Callable, Optional

from check import example, run

program = functools.cache(example)
FIXTURES = Path(__file__).parent / "fixtures"
ASSETS = ["core.txt", "a.txt", "b.txt"]
# With no proxy, a request cannot go anywhere but to the test's own server.
ENV = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
Done = subprocess.CompletedProcess[str]


def write_zip(path: Path, entries: dict[str, bytes]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(name), data)


class Request(http.server.BaseHTTPRequestHandler):
    """Answers as a static server does, unless the site has a fault for the path."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    site: "Site"

    def do_GET(self) -> None:
        self.start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.site.requests.append((self.path, self.start))
        file = self.site.served / self.path[1:]
        self.data = file.read_bytes() if file.is_file() else b""
        self.site.faults.get(self.path, Request.answer)(self)

    def answer(self, cut: Optional[int] = None) -> None:
        size = len(self.data)
        if self.start >= size:
            self.reply(416 if size else 404, b"<html>Sorry</html>")
        elif self.start:
            span = {"Content-Range": f"bytes {self.start}-{size - 1}/{size}"}
            self.reply(206, self.data[self.start:], cut, span)
        else:
            self.reply(200, self.data, cut)

    def reply(self, status: int, body: bytes, cut: Optional[int] = None,
              headers: Optional[dict[str, str]] = None) -> None:
        """Promises the whole body, and hangs up after `cut` bytes of it."""
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:cut])
        self.close_connection = cut is not None

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            pass  # The client hung up, or was killed.

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Site:
    """Use it in a with statement, which stops the server."""

    def __init__(self, folder: Path) -> None:
        for name in ["hot_update", "hot_update_game", "hot_update_publish"]:
            program(name)
        self.bundles, self.served, self.store = folder / "in", folder / "site", folder / "my game"
        self.bundles.mkdir()
        self.release = 0
        self.requests: list[tuple[str, int]] = []
        self.faults: dict[str, Callable[[Request], None]] = {}
        handler = type("Handler", (Request,), {"site": self})
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self) -> "Site":
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.server.shutdown()
        self.server.server_close()

    def publish(self, text_of_b: Optional[bytes] = None) -> None:
        self.release += 1
        text = str(self.release).encode()
        filler = random.Random(self.release).randbytes(40000)
        write_zip(self.bundles / "core.zip", {"core.txt": b"core"})
        write_zip(self.bundles / "a.zip", {"a.txt": text, "late.txt": text})
        write_zip(self.bundles / "b.zip", {"b.txt": text_of_b or text, "filler": filler})
        run(program("hot_update_publish"), self.bundles, self.served)

    def path_of(self, name: str) -> str:
        """Where the newest bundle of this name is on the server."""
        return f"/bundles/{hashlib.sha256((self.bundles / name).read_bytes()).hexdigest()}.zip"

    def starts_of(self, name: str) -> list[int]:
        """The byte that each request for that bundle began at."""
        return [start for path, start in self.requests if path == self.path_of(name)]

    def update_command(self) -> list[object]:
        return [program("hot_update"), "update", self.store, self.url]

    def update(self, *options: object, env: Optional[dict[str, str]] = None,
               **settings: Any) -> Done:
        return run(*self.update_command(), *options, env={**ENV, **(env or {})}, **settings)

    def game_command(self, *options: object) -> list[object]:
        return [program("hot_update_game"), "--url", self.url, *options, self.store, *ASSETS]

    def starts_on(self, *options: object) -> int:
        """Starts the game, checks that all of its assets are of one release, and returns which."""
        line = run(*self.game_command(*options), input="", env=ENV).stdout
        number = int(line.split()[1].rstrip(":"))
        assert line == shown(number) + "\n", line
        return number

    def kept(self) -> list[int]:
        return sorted(int(path.stem) for path in self.store.glob("releases/*.manifest"))


def shown(release: int) -> str:
    return f'release {release}: core.txt="core" a.txt="{release}" b.txt="{release}"'
