import io
import os
import tarfile

import pytest

from proctor_supervisor import archive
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
