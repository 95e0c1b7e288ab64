"""The one way to open input: files, folders, archives and pipes, compressed or not, by content."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, NoReturn, cast

from openlm.core.errors import InputError
from openlm.files import formats

Opener = Callable[[ExitStack], IO[bytes]]  # what it opens is closed with the stack
Decompressor = Callable[..., Any]  # as `gzip.open`

MOST_BYTES = 2**34  # that one file may decompress to
MOST_HELD = 2**28  # characters of decompressed text in one line, or in one JSON array
_MOST_LAYERS = 4  # of compression and archives, one inside another
_CHUNK = 2**20
_HEAD = 2**16
_DECOMPRESSORS: dict[bytes, Decompressor] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"\x5d\0\0": lzma.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
}
_COMPRESSED_SUFFIX = re.compile(r"(\.(gz|bz2|xz|lzma))+$", re.IGNORECASE)
_DAMAGE = (OSError, EOFError, lzma.LZMAError, zlib.error, tarfile.TarError, zipfile.BadZipFile)
_NOT_ARCHIVES = ("[Content_Types].xml", "mimetype", "data.pkl")  # members of documents and ckpts


@dataclass(frozen=True)
class Source:
    """One file's contents, which can be read any number of times."""

    name: str  # for messages
    id: str  # its path within what was named
    opener: Opener
    path: Path | None = None  # the file that holds it, if it has one to itself
    layers: int = 0  # of compression and archives around it
    in_archive: bool = False

    @property
    def plain_name(self) -> str:
        """Its file name, less any suffix of compression."""
        return _COMPRESSED_SUFFIX.sub("", self.id.rpartition("/")[2])

    def refuse(self, line: int, problem: str) -> NoReturn:
        raise InputError(f"{self.name}, line {line}: {problem}")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _reading(self.name), ExitStack() as stack:
            yield self.opener(stack)

    @cached_property
    def head(self) -> bytes:
        with self.open() as stream:
            return stream.read(_HEAD)

    @cached_property
    def format(self) -> str | None:
        """One of `formats`, another phrase that names it, or None."""
        if binary := formats.of_bytes(self.head):
            return binary
        text = self.head.decode(self._encoding, "replace").replace("\r", "\n")
        if len(self.head) == _HEAD and not re.search(r"^\s*[^\scC\ufeff].*\n", text, re.MULTILINE):
            with self._text() as stream:  # so far there is nothing but comments
                text = stream.read(16 * _CHUNK)
        found = formats.of_text(text, whole=len(self.head) < _HEAD)
        # METIS has no keyword, so it goes by its suffix, which some lists of edges have too.
        has_suffix = self.plain_name.lower().endswith((".graph", ".metis"))
        if has_suffix and (
            found is None or (found in formats.GUESSED and formats.may_be_metis(text))
        ):
            return formats.METIS
        return found

    @property
    def _encoding(self) -> str:
        if self.head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
            return "utf-32"
        if self.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        zeros = [byte == 0 for byte in self.head[:4]]
        unmarked = {
            (False, True, False, True): "utf-16-le",
            (True, False, True, False): "utf-16-be",
        }
        return unmarked.get(tuple(zeros), "utf-8-sig")  # type: ignore[arg-type]

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        errors = "surrogateescape" if self._encoding == "utf-8-sig" else "replace"
        with self.open() as stream:
            yield io.TextIOWrapper(stream, self._encoding, errors)

    def chunks(self) -> Iterator[tuple[int, str]]:
        """Runs of whole lines, each with its first line's number. Bad bytes are lone surrogates."""
        line, total = 1, 0
        with self._text() as stream:
            while chunk := stream.read(_CHUNK):
                chunk += stream.readline(MOST_HELD if self.layers else -1)
                total += len(chunk)
                self.check_held(len(chunk), line)
                if self.layers and total > MOST_BYTES:
                    self.refuse(line, _TOO_LARGE)
                yield line, chunk
                line += chunk.count("\n")

    def check_held(self, characters: int, line: int) -> None:
        if self.layers and characters > MOST_HELD:
            self.refuse(line, f"over {MOST_HELD:,} characters must be read at once: decompress it")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number, and without its ending."""
        for first, chunk in self.chunks():
            yield from enumerate(chunk.removesuffix("\n").split("\n"), first)

    def checked_lines(self) -> Iterator[tuple[int, str]]:
        """As `lines`, for formats in which a bad byte could pass unseen."""
        for number, line in self.lines():
            if not line.isascii() and re.search("[\udc80-\udcff]", line):
                self.refuse(number, "this is not UTF-8 text; save it as UTF-8")
            yield number, line

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        """A plain file with these contents, for a reader that wants a path."""
        if self.path is not None and not self.layers:
            yield self.path
            return
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, self.plain_name.strip(".") or "input")
            with self.open() as stream, path.open("wb") as file:
                _copy(stream, file, self.name)
            try:
                yield path
            except InputError as error:
                raise InputError(str(error).replace(str(path), self.name)) from None


_TOO_LARGE = f"it decompresses to more than the limit of {MOST_BYTES:,} bytes"


class Input(ExitStack):
    """What a path holds. Its `sources` can be read until it is closed.

    `is_opaque` names files that are to be left as they are, compressed or not.
    """

    def __init__(
        self, path: str | Path, is_opaque: Callable[[str], bool] = lambda name: False
    ) -> None:
        super().__init__()
        self.name = "standard input" if str(path) == "-" else str(path)
        self.is_collection = False  # a folder or an archive
        self.skipped: list[str] = []  # what a collection holds besides its sources
        self._is_opaque = is_opaque
        try:
            self.sources = list(self._named(Path(path).expanduser()))
        except BaseException:
            self.close()
            raise

    def only(self) -> Source:
        if len(self.sources) != 1:
            raise InputError(f"{self.name} holds {len(self.sources)} files, where one is expected")
        return self.sources[0]

    def _named(self, path: Path) -> Iterator[Source]:
        with _reading(self.name):
            if str(path) != "-" and path.is_dir():
                self.is_collection = True
                yield from self._folder(path, path)
            elif str(path) != "-" and path.is_file():
                yield from self._unwrap(Source(self.name, path.name, _file_opener(path), path))
            else:  # a pipe can be read only once
                spool = Path(self.enter_context(tempfile.TemporaryDirectory()), "stdin")
                with ExitStack() as stack:
                    pipe = (
                        sys.stdin.buffer
                        if str(path) == "-"
                        else stack.enter_context(path.open("rb"))
                    )
                    shutil.copyfileobj(pipe, stack.enter_context(spool.open("wb")))
                yield from self._unwrap(Source(self.name, "stdin", _file_opener(spool), spool))

    def _folder(self, folder: Path, root: Path) -> Iterator[Source]:
        """Its files, or where it has none, those of the folders in it."""
        entries = sorted(folder.iterdir(), key=lambda entry: _natural_order(entry.name))
        has_files = any(entry.is_file() and not _is_hidden(entry.name) for entry in entries)
        for entry in entries:
            inner = entry.relative_to(root).as_posix()
            if entry.is_file() and not _is_hidden(inner):
                yield from self._member(Source(str(entry), inner, _file_opener(entry), entry))
            elif entry.is_dir() and not (has_files or _is_hidden(inner) or entry.is_symlink()):
                yield from self._folder(entry, root)
            else:
                self.skipped.append(f"{inner}/" if entry.is_dir() else inner)

    def _member(self, source: Source) -> Iterator[Source]:
        for inner in self._unwrap(source):
            yield inner if inner.id == source.id else replace(inner, id=f"{source.id}/{inner.id}")

    def _unwrap(self, source: Source) -> Iterator[Source]:
        if self._is_opaque(source.id):
            yield source
            return
        if source.layers > _MOST_LAYERS:
            raise InputError(f"{source.name} is packed more than {_MOST_LAYERS} times over")
        for magic, decompress in _DECOMPRESSORS.items():
            if source.head.startswith(magic):
                unpack = partial(_nested, source.opener, decompress)
                yield from self._unwrap(replace(source, opener=unpack, layers=source.layers + 1))
                return
        members = self._members(source)
        if members is None:
            yield source
            return
        self.is_collection = True
        for name in sorted(members, key=_natural_order):
            opener = members[name]
            if opener is None or _is_hidden(name):
                self.skipped.append(name)
                continue
            inner = Source(f"{source.name}/{name}", name, opener, None, source.layers + 1, True)
            yield from self._member(inner)

    def _members(self, source: Source) -> dict[str, Opener | None] | None:
        """An archive's files by name, each with its opener, or None if it is only a link."""
        is_zip = source.head.startswith((b"PK\x03\x04", b"PK\x05\x06"))
        if not is_zip and source.head[257:262] != b"ustar":
            return None
        with _reading(source.name):
            path = self.enter_context(source.as_file())
            if is_zip:
                zipped = self.enter_context(zipfile.ZipFile(path))
                files = [one for one in zipped.infolist() if not one.is_dir()]
                if any(one.filename.rpartition("/")[2] in _NOT_ARCHIVES for one in files):
                    return None
                found = [(one.filename, partial(_zip_member, zipped, one)) for one in files]
            else:
                tar = self.enter_context(tarfile.open(path, "r:"))  # noqa: SIM115
                found = [
                    (one.name, partial(_tar_member, tar, one) if one.isfile() else None)  # type: ignore[misc]
                    for one in tar
                    if not one.isdir()
                ]
                if path.stat().st_size < tar.offset + tarfile.BLOCKSIZE:
                    raise EOFError("the archive has no end")
        return {name.removeprefix("./"): opener for name, opener in found}


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, NotImplementedError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut off ({error})"
        raise InputError(f"cannot read {name}: {cause}") from error


def _file_opener(path: Path) -> Opener:
    return lambda stack: stack.enter_context(path.open("rb"))


def _nested(outer: Opener, decompress: Decompressor, stack: ExitStack) -> IO[bytes]:
    return stack.enter_context(decompress(outer(stack)))


def _zip_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, stack: ExitStack) -> IO[bytes]:
    if member.flag_bits & 1:
        raise OSError(0, "it is protected by a password")
    return stack.enter_context(archive.open(member))


def _tar_member(archive: tarfile.TarFile, member: tarfile.TarInfo, stack: ExitStack) -> IO[bytes]:
    return stack.enter_context(cast(IO[bytes], archive.extractfile(member)))


def _copy(stream: IO[bytes], file: IO[bytes], name: str) -> None:
    while chunk := stream.read(_CHUNK):
        if file.tell() + file.write(chunk) > MOST_BYTES:
            raise InputError(f"{name}: {_TOO_LARGE}")


def _is_hidden(name: str) -> bool:
    parts = (part for part in name.split("/") if part not in (".", ".."))
    return any(part.startswith((".", "__MACOSX")) for part in parts)


def _natural_order(name: str) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name


def read_text(path: str | Path) -> str:
    with Input(path) as given:
        source = given.only()
        lines = []
        total = 0
        for number, line in source.checked_lines():
            lines.append(line)
            source.check_held(total := total + len(line) + 1, number)
        return "\n".join(lines)
