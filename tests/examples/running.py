"""A program that keeps running while a test talks to it."""

import queue
import subprocess
import threading
from typing import Any, Optional


class Running:
    """Use it in a with statement, which ends the program. Its two outputs are read as one."""

    def __init__(self, *command: object, **options: Any) -> None:
        self.process = subprocess.Popen(
            [str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, text=True, errors="replace", **options)
        self.seen: list[str] = []
        self._lines: "queue.Queue[Optional[str]]" = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self.process.stdout
        for line in self.process.stdout:
            self._lines.put(line.rstrip("\n"))
        self._lines.put(None)

    def send(self, line: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()

    def expect(self, text: str) -> str:
        """Waits for the next line with this text in it, and returns that line."""
        try:
            while (line := self._lines.get(timeout=120)) is not None:
                self.seen.append(line)
                if text in line:
                    return line
        except queue.Empty:
            pass
        raise AssertionError(f"no {text!r} in:\n" + "\n".join(self.seen))

    def finish(self) -> int:
        """Closes its input, reads the rest of its output, and returns its exit status."""
        assert self.process.stdin
        self.process.stdin.close()
        self.seen.extend(iter(lambda: self._lines.get(timeout=120), None))
        return self.process.wait()

    def __enter__(self) -> "Running":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
