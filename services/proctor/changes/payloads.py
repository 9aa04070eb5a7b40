"""Finds the lines of text in archives, images, other binary files and encoded strings."""

import base64
import bz2
import contextlib
import io
import lzma
import re
import struct
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from proctor.changes import statements, text
from proctor_supervisor.archive import Entry

_MAX_UNPACKED_BYTES = 32 << 20  # bytes that one change may unpack
_MAX_DEPTH, _MAX_PIXELS, _MAX_LINES = 6, 1 << 20, 100_000
_BYTES_PER_LINE = 4  # for unreadable data; a line of compressed code takes about twice this
_FREE_BYTES = 128  # enough for a hash or a key
_STREAMS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b\x08": lambda: zlib.decompressobj(31),
    **dict.fromkeys((b"x\x01", b"x\x5e", b"x\x9c", b"x\xda"), zlib.decompressobj),
    b"BZh": bz2.BZ2Decompressor,
    **dict.fromkeys(
        (b"\xfd7zXZ", b"\x5d\0\0\x80\0"), lambda: lzma.LZMADecompressor(memlimit=128 << 20)
    ),
}
_STREAM = re.compile(b"|".join(map(re.escape, _STREAMS)))
_PNG = b"\x89PNG\r\n\x1a\n"
_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8|BM....\0\0|\0\0\x01\0|RIFF....WEBP", re.S)
_IMAGE_FORMATS = "PNG", "JPEG", "GIF", "BMP", "ICO", "WEBP"
_PNG_CHUNKS = {
    *(b"IHDR", b"PLTE", b"IDAT", b"tRNS", b"iCCP", b"eXIf", b"fdAT", b"fcTL", b"caBX"),
    *(b"tEXt", b"iTXt", b"zTXt"),
}
_COMPILED = re.compile(rb"\x7fELF|\xcf\xfa\xed\xfe|\xca\xfe\xba\xbe|MZ\x90|!<arch>")
_RUNTIME_BYTES = 500_000  # a larger compiled program holds the texts of its language's runtime
# Fonts, sounds, films, documents, databases and compiled programs, which have no lines.
_OTHER_FORMAT = re.compile(
    rb"wOF[F2]|OTTO|ttcf|\0\x01\0\0|.{34}LP|ID3|\xff[\xfb\xf3\xf2]|OggS|fLaC|RIFF|....ftyp|icns"
    rb"|\x1a\x45\xdf\xa3|II\*\0|MM\0\*|%PDF|SQLite format 3|\x37\x7f\x06|\xde\x12\x04\x95"
    rb"|#!/usr/bin/env bun\nbun-lockfile|" + _COMPILED.pattern,
    re.S,
)
_TEXT_RUN = re.compile(rb"(?:[\t\n\r -~]|[\xc2-\xf4][\x80-\xbf]{1,3}){60,}+")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{40,}+")
_GAP = r"""(?: \+|[\s"'`,\\]){1,60}+"""  # between the parts of a string that is cut into lines
_WRAPPED = re.compile(rf"(?<![\w+/-])(?:{_BASE64.pattern}{_GAP})++[A-Za-z0-9+/_-]*+")
_BASE85 = re.compile(r"[0-9A-Za-z!#$%&()*+;<=>?@^_`{|}~-]{160,}+")
_HEX = re.compile(r"(?:[0-9a-fA-F]{2})++")
_BYTE_ESCAPES = re.compile(r"(?:(?:\\x|\\u00|%)[0-9a-fA-F]{2}){40,}+")
_BYTE_LIST = re.compile(r"(?:\b\d{1,3}, ?){80,}+")


class Unpacker:
    """Unpacks a whole change within one byte limit, so that many archives cannot take long."""

    def __init__(self) -> None:
        self._bytes_left = _MAX_UNPACKED_BYTES

    @property
    def is_exhausted(self) -> bool:
        return self._bytes_left <= 0

    def lines_in(self, data: bytes, depth: int = 0, *, only_code: bool = False) -> list[str]:
        """Returns the lines in `data`. With `only_code`, whatever does not read as code is free."""
        if depth > _MAX_DEPTH:
            return _by_size(data)
        if _COMPILED.match(data) and len(data) > _RUNTIME_BYTES:
            return []
        if text.is_pure(data):
            return self._in_text(data, depth, only_code)
        inside, left = self._members(data)
        is_archive = len(left) < len(data) and bool(_STREAM.match(data) or data.startswith(b"PK"))
        found = [] if is_archive else self._code_in(data, depth)
        for member in inside:
            found += self.lines_in(member, depth + 1, only_code=only_code or not is_archive)
        if _IMAGE.match(data) and (pixels := self._pixels(data)) is not None:
            found = max(found, self._in_pixels(pixels, depth), key=len)
            return max(found, _by_size(_beside_image(data)), key=len)
        if only_code or _OTHER_FORMAT.match(data):
            return found
        if is_archive:
            return found + _by_size(left)
        whole = self._in_text(data, depth, only_code) if text.is_readable(data) else _by_size(data)
        return max(found, whole, key=len)

    def lines_in_file(self, file: Entry, *, only_code: bool) -> list[str]:
        """A large file is read in parts, and only code counts after the first."""
        # A part of a zip archive cannot be unpacked.
        is_zip = file.read(2) == b"PK" and file.size <= _MAX_UNPACKED_BYTES
        parts = file.chunks(_MAX_UNPACKED_BYTES if is_zip else text.MAX_READ_BYTES)
        first = next(parts, b"")
        if len(first) < file.size and (header := _IMAGE.match(first)):
            # Without the image's end, all of it would pass for data that is hidden beside it.
            first, only_code = first[header.end() :], True
        found = self.lines_in(first, only_code=only_code)
        if not _COMPILED.match(file.read(8)):
            while len(found) < _MAX_LINES and (part := next(parts, b"")):
                found += self.lines_in(part, only_code=True)
        return found

    def encoded_in(self, lines: Sequence[str], depth: int = 0) -> list[str]:
        """Returns the lines that are encoded in `lines` as base64, hex or the like."""
        if depth > _MAX_DEPTH:
            return []
        whole = "\n".join(lines)
        runs = _BASE64.findall(whole)
        decoded = [_decoded(run) for run in runs]
        alone = [
            line
            for data in decoded
            if len(data) > _FREE_BYTES
            for line in self.lines_in(data, depth + 1, only_code=text.is_pure(data))
        ]
        # An encoded string may be split into many. Once they are joined, only code counts, since a
        # list of hashes looks the same.
        others = [_decoded("".join(runs)), b"".join(decoded)] if runs[1:] else []
        others += [_decoded(re.sub(_GAP, "", run)) for run in _WRAPPED.findall(whole)]
        others += _other_encodings(whole)
        joined = (self.lines_in(data, depth + 1, only_code=True) for data in others)
        return max([alone, *joined], key=len)

    def _in_text(self, data: bytes, depth: int, only_code: bool) -> list[str]:
        words = data.decode(errors="replace")
        is_wanted = not only_code or statements.has_code(words)
        plain = statements.of_text(words)[:_MAX_LINES] if is_wanted else []
        return max(plain, self.encoded_in(words.splitlines(), depth + 1), key=len)

    def _code_in(self, data: bytes, depth: int) -> list[str]:
        found = []
        for run in _TEXT_RUN.findall(data):
            words = run.decode(errors="replace")
            if statements.is_code(words):
                found += statements.of_text(words)
            elif _IMAGE.match(data) and "<x:xmpmeta" not in words and len(set(words)) > 12:
                found += self.encoded_in([words], depth + 1)
        return found

    def _in_pixels(self, pixels: bytes, depth: int) -> list[str]:
        found = self._code_in(pixels, depth)
        for member in self._members(pixels)[0]:
            found += self.lines_in(member, depth + 1, only_code=True)
        return found

    def _members(self, data: bytes) -> tuple[list[bytes], bytes]:
        """Returns each compressed member of `data`, unpacked, and the bytes that belong to none."""
        with contextlib.suppress(Exception), zipfile.ZipFile(io.BytesIO(data)) as archive:
            if (size := sum(each.file_size for each in archive.infolist())) <= self._bytes_left:
                self._bytes_left -= size
                members = [archive.open(each).read(each.file_size) for each in archive.infolist()]
                return [*members, archive.comment], b""
            self._bytes_left = 0
        members, left, at = [], bytearray(), 0
        for start in _STREAM.finditer(data):
            if start.start() < at or self._bytes_left <= 0:
                continue
            stream, given = _STREAMS[start[0]](), data[start.start() : start.start() + (1 << 20)]
            self._bytes_left -= 1 << 12
            with contextlib.suppress(zlib.error, lzma.LZMAError, OSError):
                member = stream.decompress(given, max(1, self._bytes_left))
                self._bytes_left -= len(member)
                if stream.eof:
                    members.append(member)
                    left += data[at : start.start()]
                    at = start.start() + len(given) - len(stream.unused_data)
        return members, bytes(left) + data[at:]

    def _pixels(self, data: bytes) -> bytes | None:
        """Returns the pixels: None if `data` is not an image, and empty if it is too large."""
        from PIL import Image  # slow, and seldom needed

        # A damaged image can raise nearly anything.
        with (
            contextlib.suppress(Exception),
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data), formats=_IMAGE_FORMATS) as image,
        ):
            if image.width * image.height > min(_MAX_PIXELS, self._bytes_left):
                return b""
            self._bytes_left -= image.width * image.height
            return image.tobytes()
        return None


def _beside_image(data: bytes) -> bytes:
    """The bytes in an image's file that are no part of the image."""
    if not data.startswith(_PNG):
        ending = {b"\xff": b"\xff\xd9", b"G": b"\0;"}.get(data[:1])
        return data.rpartition(ending)[2] if ending else b""
    at, extra = len(_PNG), bytearray()
    while at + 12 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        if kind not in _PNG_CHUNKS and size > _FREE_BYTES:
            extra += data[at + 8 : at + 8 + size]
        at += size + 12
        if kind == b"IEND":
            break
    return bytes(extra) + data[at:]


def _by_size(data: bytes) -> list[str]:
    data = data.replace(b"\0", b"")[: _MAX_LINES * _BYTES_PER_LINE]  # NULs are padding
    starts = range(0, len(data) if len(data) > _FREE_BYTES else 0, _BYTES_PER_LINE)
    return [data[at : at + _BYTES_PER_LINE].hex() for at in starts]


def _decoded(run: str) -> bytes:
    if _HEX.fullmatch(run):
        return bytes.fromhex(run)
    if len(set(run)) < 20:  # a rule of dashes, say
        return b""
    run = run.removeprefix("sha512-").removeprefix("sha256-")
    return base64.urlsafe_b64decode(run[: len(run) - (len(run) % 4 == 1)] + "==")


def _other_encodings(words: str) -> Iterator[bytes]:
    for run in _BASE85.findall(words):
        with contextlib.suppress(ValueError):
            yield base64.b85decode(run)
    for run in _BYTE_ESCAPES.findall(words):
        yield bytes.fromhex(re.sub(r"\\x|\\u00|%", "", run))
    for run in _BYTE_LIST.findall(words):
        yield bytes(int(number) % 256 for number in re.findall(r"\d+", run))
