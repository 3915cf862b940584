"""What independence forces the headers to repeat is one text, so that a fix reaches them all."""

import difflib
import re

from check import ROOT, main, test

FIRST = "/* arena.h, pool.h and handle.h have this same text"
LAST = "/* The text that the three headers share ends here. */"


def pages_text(name):
    """Its words and signs, with the prefix taken off. A longer prefix may move a line's end."""
    text = (ROOT / f"{name}.h").read_text()
    assert text.count(FIRST) == text.count(LAST) == 1, f"{name}.h lacks the shared text"
    text = text[text.index(FIRST):text.index(LAST)].replace("\\\n", "")
    for prefix, plain in (name, "x"), (name.title(), "Xx"), (name.upper(), "X"):
        text = re.sub(rf"\b{prefix}_", f"{plain}_", text)
    return re.findall(r"\w+|\S", text)


@test
def reserving_pages_is_the_same_text_in_three_headers(folder):
    model = pages_text("arena")
    assert {"x__pages", "mmap", "VirtualAlloc"} <= set(model)
    for name in "pool", "handle":
        changes = difflib.unified_diff(model, pages_text(name), "arena.h", f"{name}.h", n=6)
        assert pages_text(name) == model, " ".join(changes)


main()
