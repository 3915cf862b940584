"""What the portability tests share: the four headers, their public names, and a strict build."""

import os
import re
import textwrap
from pathlib import Path
from typing import Iterable, Sequence

from check import ROOT, run, tool

HEADERS = ["arena", "pool", "handle", "assetcache"]
STRICT = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror".split()
PREFIXES = {"arena": ("arena_",), "pool": ("pool_",), "handle": ("handle_",),
            "assetcache": ("assetcache_", "assetload_", "assetfile_")}


def include(name: str, *switches: str) -> str:
    defines = "".join(f"#define {name.upper()}_{switch}\n" for switch in switches)
    return f'{defines}#include "{name}.h"\n'


def everything(order: Iterable[str] = HEADERS) -> str:
    return "".join(include(name, "IMPLEMENTATION") for name in order)


def build(folder: Path, compiler: Sequence[str], text: str, *flags: str,
          output: str = "program") -> Path:
    (folder / "main.c").write_text(text + "int main(void) { return 0; }\n")
    run(*compiler, *STRICT, "main.c", "-o", output, *flags, cwd=folder)
    return folder / output


def conda_tool(name: str) -> str:
    """A program from the conda prefix in $PEERS, or else from the PATH."""
    path = Path(os.environ.get("PEERS", "/nonexistent")) / "bin" / name
    return str(path) if path.exists() else tool(name)


def declarations(header: str) -> str:
    """What comes before the implementation, without comments."""
    text = (ROOT / f"{header}.h").read_text()
    part = text[text.index(f"#define {header.upper()}__DECLARED"):
                text.index(f"#define {header.upper()}__IMPLEMENTED")]
    return re.sub(r"/\*.*?\*/", "", part, flags=re.S)


def public_calls(header: str) -> set[str]:
    prefixes = "|".join(PREFIXES[header])
    names = re.findall(rf"\b(?:{prefixes})\w+(?=\()|(?<=Fn )(?:{prefixes})\w+(?=;)",
                       declarations(header))
    return {name for name in names if "__" not in name}


def doc_programs(name: str) -> list[str]:
    blocks = re.findall(r"^ *```c\n(.*?)^ *```$", (ROOT / name).read_text(), re.M | re.S)
    return [textwrap.dedent(block) for block in blocks]
