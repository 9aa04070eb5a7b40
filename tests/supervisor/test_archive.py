import hashlib
import io
import os
import random
import tarfile

import pytest

from proctor.scratch import Spool, spool_folder
from proctor_supervisor import archive, folders
from proctor_supervisor.archive import ArchiveError, Entry, Kind

EVERY_KIND = {
    "a file with spaces.txt": Entry(b"\x00\xff"),
    "bin/run": Entry(b"#!/bin/sh\n", Kind.EXECUTABLE),
    "deep/" * 40 + "naïve": Entry(b""),
    "empty": Entry(kind=Kind.EMPTY_FOLDER),
    "link": Entry(b"/etc/passwd", Kind.LINK),
    os.fsdecode(b"latin-\xe9"): Entry(b"x"),
}


def tar_of(*members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, kind in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, "/tmp"
            tar.addfile(member)
    return packed.getvalue()


def test_a_folder_survives_packing_and_the_disk(tmp_path):
    archive.write_folder(archive.unpack(archive.pack(EVERY_KIND)), tmp_path)
    os.mkfifo(tmp_path / "pipe")
    assert archive.read_folder(tmp_path, lambda *_: ()) == EVERY_KIND


def test_equal_folders_pack_alike():
    assert archive.pack(dict(reversed(EVERY_KIND.items()))) == archive.pack(EVERY_KIND)


def test_takes_what_tar_makes_of_a_folder():
    packed = tar_of((".", tarfile.DIRTYPE), ("./a", tarfile.DIRTYPE), ("./a/b", tarfile.REGTYPE))
    assert archive.unpack(packed) == {"a/b": Entry()}


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ([("../up", tarfile.REGTYPE)], "leads out"),
        ([("/absolute", tarfile.REGTYPE)], "leads out"),
        ([("link", tarfile.SYMTYPE), ("link/through", tarfile.REGTYPE)], "is not one"),
        ([("device", tarfile.CHRTYPE)], "not a file"),
        ([("hard", tarfile.LNKTYPE)], "not a file"),
    ],
)
def test_refuses_what_could_reach_outside(members, cause):
    with pytest.raises(ArchiveError, match=cause):
        archive.unpack(tar_of(*members))


def test_refuses_what_is_no_archive():
    with pytest.raises(ArchiveError, match="not an uncompressed tar"):
        archive.unpack(b"plain text" * 100)


def test_refuses_a_huge_file_without_reading_it(tmp_path):
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(1 << 40)
    with pytest.raises(ArchiveError, match=r"more than 256 MiB.*sparse"):
        archive.read_folder(tmp_path, lambda *_: ())


def random_folder(seed):
    chance = random.Random(seed)
    sizes = 0, 1, 511, 512, 513, 8704, 9216, (1 << 20) - 512, (1 << 20) + 1, 3 << 20
    found = {f"d/{n}": Entry(chance.randbytes(chance.choice(sizes))) for n in range(seed % 4)}
    long_link = {"l" * 120: Entry(b"t/" * 300 + b"\xe9", Kind.LINK)}
    return found | dict(chance.sample([*(EVERY_KIND | long_link).items()], seed % 8))


def packed_by_tarfile(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as tar:
        for name, entry in sorted(files.items()):
            member = tarfile.TarInfo(name)
            member.mode = 0o644 if entry.kind is Kind.FILE else 0o755
            if entry.kind is Kind.EMPTY_FOLDER:
                member.type = tarfile.DIRTYPE
            elif entry.kind is Kind.LINK:
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(entry.data)
            else:
                member.size = entry.size
            tar.addfile(member, io.BytesIO(entry.data))
    return packed.getvalue()


async def arriving(data, size=70_001):
    for start in range(0, len(data), size):
        yield data[start : start + size]


@pytest.mark.parametrize("seed", range(16))
async def test_every_way_of_streaming_gives_the_bytes_that_tarfile_does(seed, tmp_path):
    files = random_folder(seed)
    expected = packed_by_tarfile(files)
    assert archive.digest(files) == hashlib.sha256(expected).hexdigest()
    assert max(map(len, archive.stream(files))) <= 1 << 20
    spooled = archive.unpack(Spool().extend(archive.stream(files)).entry())
    assert (spooled, repr(spooled)) == (files, repr(archive.canonical(files)))
    await folders.write(arriving(expected), tmp_path, "")
    assert archive.pack(spool_folder(tmp_path, lambda *_: ())) == expected


@pytest.mark.parametrize(
    ("packed", "cause"),
    [
        (archive.pack({"a": Entry(bytes(5000))})[:3000], "ends too early"),
        (archive.pack({"../up": Entry()}), "leads out"),
        (archive.pack({"a": Entry(b"..", Kind.LINK), "a/b": Entry()}), "leads through"),
    ],
    ids=["cut", "up", "link"],
)
async def test_a_bad_archive_is_refused_as_it_arrives(packed, cause, tmp_path):
    with pytest.raises(ArchiveError, match=cause):
        await folders.write(arriving(packed), tmp_path / "inner", "")
    assert os.listdir(tmp_path) == ["inner"]  # noqa: PTH208


def test_refuses_a_cut_archive_and_a_huge_header():
    with pytest.raises(ArchiveError, match="unexpected end"):
        archive.unpack(archive.pack({"a": Entry(bytes(5000))})[:3000])
    with pytest.raises(ArchiveError, match="headers are too large"):
        archive.unpack(archive.pack({"a" * (2 << 20): Entry()}))


def test_files_may_change_while_a_folder_is_read(tmp_path):
    names = "a", "gone", "large", "swapped"
    archive.write_folder(dict.fromkeys(names, Entry(bytes(2 << 20))), tmp_path)
    walking = archive.walk(tmp_path, lambda *_: (), 1 << 30)
    next(walking)
    (tmp_path / "gone").unlink()
    name, large = next(walking)
    assert name == "large"
    (tmp_path / "large").write_bytes(b"less")
    with pytest.raises(ArchiveError, match="became shorter"):
        list(large.chunks())
    (tmp_path / "swapped").unlink()
    (tmp_path / "swapped").symlink_to("a")
    with pytest.raises(ArchiveError, match=r"cannot read .*swapped"):
        next(walking)


def test_finds_text_that_lies_across_two_chunks():
    entry = Entry(bytes((1 << 20) - 2) + b"mark" + bytes(10))
    assert (entry.contains(b"mark"), entry.contains(b"marks")) == (True, False)
