"""Past a limit comes a clear refusal, within a cap on memory and on processor time."""

import io
import subprocess
import sys
import tarfile
import zipfile
import zlib
from base64 import b85encode

import openpyxl
import pytest

from proctor.loader import limits
from tests.support.folders import GREETER, write

# Unpacks or loads each file that it is given, and prints why it could not.
CAPPED = """
import pathlib, resource, sys
from proctor import errors, loader
from proctor_supervisor import archive
resource.setrlimit(resource.RLIMIT_DATA, (600 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (90,) * 2)
for path in map(pathlib.Path, sys.argv[1:]):
    try:
        if path.suffix == ".tar":
            archive.unpack(path.read_bytes())
        else:
            loader.load(loader.read(path))
        print("it was taken")
    except (errors.BadInput, archive.ArchiveError) as error:
        print(error)
"""


def aliases(leaf, levels):
    lines = [f"- &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]" for n in range(levels)]
    return "\n".join([f"- &a0 {leaf}", *lines])


def workbook(before=b"", after=b""):
    book, plain, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["input", "expected"])
    book.save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(
                name, old.read(name).replace(b"</sheetData>", before + b"</sheetData>" + after)
            )
    return changed.getvalue()


def tar(names, **fields):
    members = [tarfile.TarInfo(name) for name in names]
    for member in members:
        for name, value in fields.items():
            setattr(member, name, value)
    return b"".join(member.tobuf(tarfile.GNU_FORMAT) for member in members) + bytes(1024)


def binary_patch(copies):
    packed = zlib.compress(bytes(100 << 20), 1)
    rows = (packed[at : at + 52] for at in range(0, len(packed), 52))
    text = "".join(
        f"{chr(len(row) + (64 if len(row) < 27 else 70))}{b85encode(row, pad=True).decode()}\n"
        for row in rows
    )
    head = f"new file mode 100644\nindex {'0' * 40}..{'1' * 40}\nGIT binary patch\n"
    return "".join(
        f"diff --git a/{n} b/{n}\n{head}literal {100 << 20}\n{text}\n" for n in range(copies)
    )


@pytest.mark.slow
def test_each_limit_refuses_within_the_caps(tmp_path):
    far = b'<row r="1000000"><c r="XFD1000000"><v>1</v></c></row>'
    merged = b'<mergeCells><mergeCell ref="A2:XFD1000000"/></mergeCells>'
    past = {
        "cases.csv": ("at most 200,000 cases", "input,expected\n" + "a,b\n" * 5_000_000),
        "wide.csv": ("4,000,000 values", "input,expected" + ",x" * 3000 + "\n" + "a,b\n" * 2000),
        "cases.jsonl": ("at most 200,000 cases", '{"input": "a", "expected": "b"}\n' * 200_001),
        "values.json": ("4,000,000 values", "[" + "1," * 20_000_000 + "1]"),
        "deep.json": ("nested too deeply", "[" * 100_000),
        "deep.yaml": ("40 levels deep", "[" * 50 + "]" * 50),
        "loop.yaml": ("40 levels deep", "&a [*a]"),
        "many.yaml": ("4,000,000 values", aliases("a", 12)),
        "long.yaml": ("64 MiB", aliases("a" * 10_000, 5)),
        "big.yaml": ("8 MiB; put so many cases in a CSV", "- a\n" * 3_000_000),
        "regex.yaml": ("multiply", "- {input: a, expect: {regex: '((a{999}){999}){999}'}}"),
        "far.xlsx": ("4,000,000 values", workbook(before=far)),
        "merged.xlsx": ("merges or links", workbook(after=merged)),
        "zipped.xlsx": ("unpacks to over 64 MiB", workbook(after=b" " * (65 << 20))),
        "files.tar": ("20,000 files", tar(map(str, range(20_001)))),
        "folders.tar": ("20,000 folders", tar(f"{n}/" + "a/" * 400 + "b" for n in range(100))),
        "size.tar": ("256 MiB", tar(["a"], size=1 << 40)),
        "name.tar": ("255 bytes", tar(["a" * 256])),
        "chain.tar": ("not an uncompressed tar", tar(["a"] * 5000, type=tarfile.GNUTYPE_LONGNAME)),
        "packed.tar": ("not an uncompressed tar", zlib.compress(bytes(1 << 20), wbits=31)),
    }
    write(tmp_path, {name: content for name, (_, content) in past.items()})
    write(tmp_path / "patch", GREETER | {"references/plain/changes/big.patch": binary_patch(12)})
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(1 << 40)
    causes = {name: cause for name, (cause, _) in past.items()}
    causes |= {"patch": "memory", "huge.csv": "limit of 64 MiB"}
    said = subprocess.check_output([sys.executable, "-c", CAPPED, *causes], cwd=tmp_path, text=True)
    for (name, cause), line in zip(causes.items(), said.splitlines(), strict=True):
        assert cause in line, name


@pytest.mark.parametrize(
    ("pattern", "length"),
    [
        (r"\d{4}-\d{2}", 7),
        (r"(ab{3}){10}", 40),
        (r"[(]{5}\({2}", 7),
        (r"(a|(b{10}){10}){10}", 1020),
    ],
)
def test_counts_multiply_only_where_they_nest(pattern, length):
    assert limits.expanded_length(pattern) == length
