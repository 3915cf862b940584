"""Reads a header's structure from its text: its core, its layers, and the calls between them.

Usage: layers.py HEADER.h   prints the core's calls to layers, each section's calls, and any ring

A section starts at a line `/* ---- Name ---- */`. Naming a function or a table counts as a call,
also through a macro, and on whichever side of an #if it stands.
"""

import re
import sys
from pathlib import Path
from typing import NamedTuple

HEADING = re.compile(r"^/\* -{4} (.*?) -* ?\*/$", re.M)
COMMENT_OR_TEXT = re.compile(r"""/\*.*?\*/|//[^\n]*|(["'])(?:\\.|[^\\\n])*?\1""", re.S)
MACRO = re.compile(r"^ *# *define (\w+)(?:.*\\\n)*.*", re.M)
DIRECTIVE = re.compile(r"^ *#(?:.*\\\n)*.*", re.M)
TOP_LEVEL = re.compile(r"^(?=[A-Za-z_])(?!\w+:)", re.M)  # a label also starts in the first column
FUNCTION_OR_TABLE = re.compile(r"[^;{]*?\b([a-z]\w*)(?:\([^;{]*\)|(?:\[[^\]]*\])* =)\s*\{")
Definitions = dict[str, set[str]]  # a name, and the words in its body
Calls = dict[str, dict[str, list[str]]]  # a section, one that it calls, and each "caller -> callee"


class Parts(NamedTuple):
    """A header's text, in order. Joined, the parts are the whole file."""
    declarations: str  # with the manual and the inline paths
    core: str
    stand_ins: str     # from `#ifdef X_MINIMAL` to its `#else`
    layers: str
    end: str           # from the `#endif` of that block


def split(header: Path) -> Parts:
    """Without the switch, all of the implementation counts as layers."""
    text, name = header.read_text(), header.stem.upper()
    start = text.index(f"#if defined({name}_IMPLEMENTATION) && !defined({name}__IMPLEMENTED)")
    switch = text.find(f"\n#ifdef {name}_MINIMAL\n", start) + 1
    if not switch:
        return Parts(text[:start], "", "", text[start:], "")
    layers = text.index("\n", text.index(f"#else /* {name}_MINIMAL */", switch)) + 1
    end = text.index(f"#endif /* {name}_MINIMAL */", layers)
    return Parts(text[:start], text[start:switch], text[switch:layers], text[layers:end],
                 text[end:])


def words_of(code: str) -> set[str]:
    return set(re.findall(r"\w+", code))


def macros_of(parts: Parts) -> Definitions:
    found: Definitions = {}
    for macro in MACRO.finditer(COMMENT_OR_TEXT.sub("", "".join(parts))):
        found.setdefault(macro[1], set()).update(words_of(macro[0]))
    return found


def definitions(text: str, macros: Definitions) -> Definitions:
    """Each function and table that the text defines, with the words in it and in its macros."""
    found: Definitions = {}
    for item in TOP_LEVEL.split(DIRECTIVE.sub("", COMMENT_OR_TEXT.sub("", text))):
        item = re.sub(r"\((\w+)\)\(", r" \1(", item, count=1)  # (name)(...) escapes a macro
        if head := FUNCTION_OR_TABLE.match(item):
            words = words_of(item[head.end():])
            while more := {word for name in words for word in macros.get(name, ())} - words:
                words |= more
            found.setdefault(head[1], set()).update(words)
    return found


def calls_to_layers(parts: Parts) -> set[str]:
    """Those of the core, and those of the inline paths that have a stand-in."""
    macros = macros_of(parts)
    inline, core, stand_ins, layers, _ = (definitions(part, macros) for part in parts)
    called = set[str]().union(*core.values())
    called |= set[str]().union(*inline.values()) & stand_ins.keys()
    return called & (layers.keys() - core.keys())


def calls_between_layers(parts: Parts) -> Calls:
    macros = macros_of(parts)
    pieces = ["(before the first heading)", *HEADING.split(parts.layers)]
    sections: dict[str, Definitions] = {}
    for title, body in zip(pieces[::2], pieces[1::2]):
        sections[title + " (again)" * (title in sections)] = definitions(body, macros)
    calls: Calls = {title: {} for title in sections}
    for title, own in sections.items():
        for caller, words in own.items():
            elsewhere = words - own.keys()
            for other, theirs in sections.items():
                for callee in sorted(elsewhere & theirs.keys()):
                    calls[title].setdefault(other, []).append(f"{caller} -> {callee}")
    return calls


def rings(calls: Calls) -> list[list[str]]:
    """Each group of sections in which every one can reach every other."""
    reach = {title: set(called) for title, called in calls.items()}
    for through in calls:
        for reached in reach.values():
            if through in reached:
                reached |= reach[through]
    groups = {tuple(other for other in calls if other in reach[title] and title in reach[other])
              for title in calls}
    return [list(group) for group in sorted(groups) if group]


def describe(ring: list[str], calls: Calls) -> str:
    """The calls inside a ring, the rarest first, since those are the easiest to turn round."""
    links = [(title, other, made) for title in ring for other, made in calls[title].items()
             if other in ring]
    lines = [f"  {title} => {other} ({len(made)}): {', '.join(made[:4])}"
             for title, other, made in sorted(links, key=lambda link: len(link[2]))]
    return "\n".join([f"A ring of {len(ring)} sections: {'; '.join(ring)}", *lines])


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    parts = split(Path(sys.argv[1]))
    calls = calls_between_layers(parts)
    for title, called in calls.items():
        print(f"{title}: {'; '.join(called) or '-'}")
    lines = (parts.core + parts.stand_ins + parts.end).count("\n")
    upwards = sorted(calls_to_layers(parts))
    print(f"\nThe minimal implementation has {lines} lines.")
    print(f"The core makes {len(upwards)} calls to layers: {' '.join(upwards)}")
    print("\n".join(describe(ring, calls) for ring in rings(calls)) or "There is no ring.")
    sys.exit(bool(rings(calls)))


if __name__ == "__main__":
    main()
