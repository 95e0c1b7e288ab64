"""Telling whether the code that made a cached result has changed."""

import hashlib
import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from openlm\.([\w.]+) import (\([^)]*|.*)", re.MULTILINE)


@cache
def fingerprint(*modules: str) -> str:
    """A hash of these modules of OpenLM, and of all those that importing them imports."""
    sources: dict[str, bytes] = {}
    waiting = [name.removeprefix("openlm.") for name in modules]
    while waiting:
        name = waiting.pop()
        path = _PACKAGE / f"{name.replace('.', '/')}.py"
        if name in sources or not path.is_file():
            continue
        sources[name] = path.read_bytes()
        for home, names in _IMPORT.findall(sources[name]):
            members = re.findall(r"\b[a-z]\w*", names.decode())  # a package's are its modules
            waiting += [home.decode(), *(f"{home.decode()}.{member}" for member in members)]
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()[:8]
