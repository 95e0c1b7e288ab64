"""A cache of policies as the kernels read them, by their ckpt's hash. It is safe to delete."""

import hashlib
import io
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

from openlm.core.atomic import replacing
from openlm.core.fingerprint import fingerprint
from openlm.kernels.weights import KernelWeights

_FILES_KEPT = 32  # of about a megabyte each


class Table(NamedTuple):
    fields: dict[str, object]  # of the task, which say what the policy sees: names, never formulas
    weights: KernelWeights


_latest: dict[str, Table] = {}


def load(ckpt: Path, task_name: str, fill: Callable[[Path, str], Table | None]) -> Table | None:
    """From the cache, or else from `fill`."""
    if not ckpt.is_file():
        return fill(ckpt, task_name)  # it says what is wrong
    code = fingerprint("openlm.experiment.tabulating")
    name = f"{hashlib.sha256(ckpt.read_bytes()).hexdigest()[:32]}-{task_name}-{code}.npz"
    path = user_cache_path("openlm") / "tables" / name
    table = _latest.get(name) or _read(path)
    if table is None and (table := fill(ckpt, task_name)) is not None:
        with suppress(OSError):  # where nothing can be written, each process fills its own
            _write(path, table)
    _latest.clear()
    if table is not None:
        _latest[name] = table
    return table


def _read(path: Path) -> Table | None:
    try:
        with np.load(path) as arrays:
            weights = KernelWeights(*(arrays[name] for name in KernelWeights._fields))
            return Table(json.loads(str(arrays["fields"])), weights)
    except (OSError, EOFError, KeyError, ValueError, BadZipFile):
        return None


def _write(path: Path, table: Table) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, fields=json.dumps(table.fields), **table.weights._asdict())
    with replacing(path) as file:
        file.write(buffer.getbuffer())
    by_age = sorted(path.parent.glob("*.npz"), key=lambda one: one.stat().st_mtime)
    for old in by_age[:-_FILES_KEPT]:
        old.unlink()
