"""The one rule for what may be written, which commands apply before they do any work.

An input is never replaced. Any other file of the user's is replaced only if they have named it as
the output.
"""

import os
import tempfile
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path

from openlm.core.errors import InputError

Inputs = Iterable[Path | str | None]  # "-" is standard input, and what is no file is passed over


def check_named(output: Path, inputs: Inputs) -> None:
    """For a file that the user has named as the output."""
    if output.is_file() and any(_is_same_file(output, given) for given in filter(None, inputs)):
        raise InputError(f"cannot write {output}: it is an input, which would be lost")
    _check_writable(output)


def check_unnamed(
    outputs: Iterable[Path], inputs: Inputs, is_ours: Callable[[Path], bool], advice: str
) -> None:
    """For files whose names OpenLM chooses. `is_ours` tells those that it has written before."""
    inputs = list(inputs)
    for output in outputs:
        check_named(output, inputs)
        if os.path.lexists(output) and not is_ours(output):
            raise InputError(f"{output} is not OpenLM's, and would be replaced: {advice}")


def unused(path: Path) -> Path:
    """The path, or if something is there, the same with the first number that is free."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(x for x in numbered if not x.exists()) if os.path.lexists(path) else path


def _is_same_file(output: Path, given: Path | str) -> bool:
    try:
        status = os.fstat(0) if str(given) == "-" else Path(given).expanduser().stat()
    except (OSError, ValueError):
        return False
    return os.path.samestat(status, output.stat())


def _check_writable(output: Path) -> None:
    if output.is_dir():
        raise InputError(f"cannot write {output}: it is a folder")
    if output.exists() and not os.access(output, os.W_OK):
        raise InputError(f"cannot write {output}: it is read-only")
    if output.exists() and not output.is_file():  # a pipe or a device is written in place
        return
    folder = next(parent for parent in output.resolve().parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from None
