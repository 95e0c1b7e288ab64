"""The one way to open input: files, folders, archives and pipes, compressed or not, by content."""

import io
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO, BinaryIO, NoReturn, cast

from charset_normalizer import from_bytes
from xopen import xopen

from openlm.core.errors import InputError
from openlm.files import formats

Opener = Callable[[], IO[bytes] | None]  # of a file's bytes as they are stored

MOST_BYTES = 2**34  # that one file may decompress to
MOST_HELD = 2**28  # bytes of decompressed text in one line, one JSON array or one LP file
_MOST_ARCHIVES = 4  # one inside another
_CHUNK = 2**20
_HEAD = 2**16
_COMPRESSED_SUFFIX = re.compile(r"\.(gz|bz2|xz|lzma|zst)$", re.IGNORECASE)
_NOT_ARCHIVES = ("[Content_Types].xml", "mimetype", "data.pkl")  # members of documents and ckpts


class _Nameless(io.BufferedReader):
    name = ""  # xopen would believe a suffix, which a download may have left on a plain file


@dataclass(frozen=True)
class Source:
    """One file's contents, which can be read any number of times."""

    name: str  # for messages
    id: str  # its path within what was named
    opener: Opener
    path: Path | None = None  # the file that holds it, if it has one to itself
    archives: int = 0  # that it is inside
    is_opaque: bool = False  # if true, it is not decompressed

    @property
    def plain_name(self) -> str:
        """Its file name, less any suffix of compression."""
        return _COMPRESSED_SUFFIX.sub("", self.id.rpartition("/")[2])

    def refuse(self, line: int, problem: str) -> NoReturn:
        raise InputError(f"{self.name}, line {line}: {problem}")

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with _reading(self.name), _Nameless(cast(io.RawIOBase, self.opener())) as stored:
            # xopen does not know the older .lzma, but its reader of .xz does.
            kind = "xz" if stored.peek(3).startswith(b"]\0\0") else None
            with stored if self.is_opaque else xopen(stored, "rb", threads=0, format=kind) as plain:
                yield plain

    @cached_property
    def is_packed(self) -> bool:
        with self.open() as stream:
            return self.archives > 0 or not isinstance(stream, _Nameless)

    @cached_property
    def head(self) -> bytes:
        with self.open() as stream:
            return stream.read(_HEAD)

    @cached_property
    def format(self) -> str | None:
        """One of `formats`, another phrase that names it, or None."""
        if binary := formats.of_bytes(self.head):
            return binary
        text = self.head.decode(_encoding_of(self.head), "replace").replace("\r", "\n")
        if len(self.head) == _HEAD and not re.search(r"^[ \t]*[^\scC]", text, re.MULTILINE):
            bodies = (re.sub(r"(?mi)^[ \t]*c.*", "", chunk).strip() for _, chunk in self.chunks())
            text = next(filter(None, bodies), "")[:_HEAD]  # so far there were only comments
        return formats.of_text(text, whole=len(self.head) < _HEAD, name=self.plain_name)

    @cached_property
    def _encoding(self) -> str:
        """From the text where ASCII ends. This pass also holds a packed file to the limits."""
        telling, line_length = b"", 0
        for block in self._blocks():
            if len(telling) <= _CHUNK and (telling or not block.isascii() or b"\0" in block):
                telling += block
            last_end = max(block.rfind(b"\n"), block.rfind(b"\r"))
            line_length = line_length + len(block) if last_end < 0 else len(block) - last_end
            self.check_held(line_length)
        return _encoding_of(telling)

    def _blocks(self) -> Iterator[bytes]:
        total = 0
        with self.open() as stream:
            while block := stream.read(_CHUNK):
                if (total := total + len(block)) > MOST_BYTES and self.is_packed:
                    limit = f"the limit of {MOST_BYTES:,} bytes"
                    raise InputError(f"{self.name} decompresses to more than {limit}")
                yield block

    def check_held(self, size: int) -> None:
        if size > MOST_HELD and self.is_packed:
            problem = f"over {MOST_HELD:,} characters must be read at once: decompress it"
            raise InputError(f"{self.name}: {problem}")

    def chunks(self) -> Iterator[tuple[int, str]]:
        """Runs of whole lines, each with its first line's number. Bad bytes are lone surrogates."""
        line, encoding = 1, self._encoding
        with self.open() as stream, io.TextIOWrapper(stream, encoding, "surrogateescape") as text:
            while chunk := text.read(_CHUNK):
                # Files that were joined have a BOM in the middle, and DOS ended one with Ctrl-Z.
                chunk = (chunk + text.readline()).replace("\ufeff", "").replace("\x1a", "")
                yield line, chunk
                line += chunk.count("\n")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its number, and without its ending."""
        for first, chunk in self.chunks():
            yield from enumerate(chunk.removesuffix("\n").split("\n"), first)

    def checked_lines(self) -> Iterator[tuple[int, str]]:
        """As `lines`, for formats in which a bad byte could pass unseen."""
        for first, chunk in self._checked_chunks():
            yield from enumerate(chunk.removesuffix("\n").split("\n"), first)

    def text(self) -> str:
        chunks, size = [], 0
        for _, chunk in self._checked_chunks():
            self.check_held(size := size + len(chunk))
            chunks.append(chunk)
        return "".join(chunks).removesuffix("\n")

    def _checked_chunks(self) -> Iterator[tuple[int, str]]:
        for first, chunk in self.chunks():
            if not chunk.isascii() and (bad := re.search("[\udc80-\udcff]", chunk)):
                problem = "this is not UTF-8, UTF-16 or Windows-1252 text: save it as UTF-8"
                self.refuse(first + chunk.count("\n", 0, bad.start()), problem)
            yield first, chunk

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        """A plain file with these contents, for a reader that wants a path."""
        if self.path is not None and not self.is_packed:
            yield self.path
            return
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, self.plain_name.strip(".") or "input")
            with path.open("wb") as file:
                file.writelines(self._blocks())
            try:
                yield path
            except InputError as error:
                raise InputError(str(error).replace(str(path), self.name)) from None


def _encoding_of(block: bytes) -> str:
    """What is valid UTF-8 is UTF-8, though the library may rank it lower for a short table."""
    if len(block) % _HEAD == 0:  # its last character may be cut in two
        block = re.sub(rb"[\x80-\xff]{1,4}\Z", lambda end: b" " * len(end[0]), block)
    allowed = ["utf_16", "utf_16_le", "utf_16_be"] if b"\0" in block else ["utf_8", "cp1252"]
    fitting = from_bytes(block, threshold=99, cp_isolation=allowed, preemptive_behaviour=False)
    best = max(fitting, key=lambda one: (one.encoding == "utf_8", "\n" in str(one)), default=None)
    is_mixed = b"\0" not in block and re.search(rb"\xc3[\x80-\xbf]", block)  # it will be refused
    return "utf_8" if best is None or is_mixed else best.encoding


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
        self.files = [Path(path)]  # as they are on disk
        self._is_opaque = is_opaque
        try:
            with _reading(self.name):
                self.sources = list(self._named(Path(path).expanduser()))
        except BaseException:
            self.close()
            raise

    def only(self) -> Source:
        if len(self.sources) != 1:
            raise InputError(f"{self.name} holds {len(self.sources)} files, where one is expected")
        return self.sources[0]

    def _named(self, path: Path) -> Iterator[Source]:
        if str(path) != "-" and path.is_dir():
            self.is_collection = True
            return self._folder(path, path)
        if str(path) != "-" and path.is_file():
            return self._unpacked(_file(self.name, path.name, path))
        # A pipe can be read only once.
        spool = Path(self.enter_context(tempfile.TemporaryDirectory()), "stdin")
        pipe = sys.stdin.buffer if str(path) == "-" else self.enter_context(path.open("rb"))
        with spool.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        return self._unpacked(_file(self.name, "stdin", spool))

    def _folder(self, folder: Path, root: Path) -> Iterator[Source]:
        """Its files, or where it has none, those of the folders in it."""
        entries = sorted(folder.iterdir(), key=lambda entry: _natural_order(entry.name))
        has_files = any(entry.is_file() and not _is_hidden(entry.name) for entry in entries)
        for entry in entries:
            inner = entry.relative_to(root).as_posix()
            if entry.is_file() and not _is_hidden(inner):
                self.files.append(entry)
                yield from self._member(_file(str(entry), inner, entry))
            elif entry.is_dir() and not (has_files or _is_hidden(inner) or entry.is_symlink()):
                yield from self._folder(entry, root)
            else:
                self.skipped.append(f"{inner}/" if entry.is_dir() else inner)

    def _member(self, source: Source) -> Iterator[Source]:
        for inner in self._unpacked(source):
            yield inner if inner.id == source.id else replace(inner, id=f"{source.id}/{inner.id}")

    def _unpacked(self, source: Source) -> Iterator[Source]:
        """The files of an archive, or else the source itself."""
        if self._is_opaque(source.id):
            yield replace(source, is_opaque=True)
            return
        with _reading(source.name):
            members = self._members(source)
        if members is None or any(name.endswith(_NOT_ARCHIVES) for name in members):
            yield source
            return
        if source.archives == _MOST_ARCHIVES:
            raise InputError(f"{source.name} is packed more than {_MOST_ARCHIVES} times over")
        self.is_collection = True
        for stored in sorted(members, key=_natural_order):
            name, opener = stored.removeprefix("./"), members[stored]
            if opener is None or _is_hidden(name):
                self.skipped.append(name)
            else:
                inner = Source(f"{source.name}/{name}", name, opener, None, source.archives + 1)
                yield from self._member(inner)

    def _members(self, source: Source) -> dict[str, Opener | None] | None:
        """An archive's files by name, each with its opener, or None if it is only a link."""
        if source.head.startswith((b"PK\3\4", b"PK\5\6")):
            zipped = self.enter_context(zipfile.ZipFile(self.enter_context(source.as_file())))
            files = (one for one in zipped.infolist() if not one.is_dir())
            return {one.filename: partial(zipped.open, one) for one in files}
        if source.head[257:262] != b"ustar":
            return None
        path = self.enter_context(source.as_file())
        tar = self.enter_context(tarfile.TarFile(path))
        members = [one for one in tar if not one.isdir()]
        if path.stat().st_size < tar.offset + tarfile.BLOCKSIZE:
            raise EOFError("the archive has no end")
        return {
            one.name: partial(tar.extractfile, one) if one.isfile() else None for one in members
        }


def _file(name: str, inner: str, path: Path) -> Source:
    return Source(name, inner, partial(io.FileIO, path), path)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Each decompressor has errors of its own."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"it is damaged, cut off or locked ({error})"
        raise InputError(f"cannot read {name}: {cause}") from error


def _is_hidden(name: str) -> bool:
    parts = (part for part in name.split("/") if part not in (".", ".."))
    return any(part.startswith((".", "__MACOSX")) for part in parts)


def _natural_order(name: str) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name


def read_text(path: str | Path) -> str:
    with Input(path) as given:
        return given.only().text()
