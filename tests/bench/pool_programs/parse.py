"""parse.py FILES THREADS: parses files of Python's own library, on a new thread each unless 0."""

import ast
import sys
import threading
from pathlib import Path

paths = sorted(Path(ast.__file__).parent.glob("*.py"))[:int(sys.argv[1])]
threads = int(sys.argv[2])
trees: dict[Path, ast.Module] = {}


def parse(path: Path) -> None:
    trees[path] = ast.parse(path.read_bytes())
    compile(trees[path], path, "exec")


for first in range(0, len(paths), max(threads, 1)):
    crew = [threading.Thread(target=parse, args=[path]) for path in paths[first:first + threads]]
    for thread in crew:
        thread.start()
    for thread in crew:
        thread.join()
    if not crew:
        parse(paths[first])
print(sum(1 for tree in trees.values() for _ in ast.walk(tree)))
