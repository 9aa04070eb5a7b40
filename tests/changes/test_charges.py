"""Hidden or packed code costs at least its lines, and ordinary changes cost just theirs."""

import base64
import bz2
import csv
import gzip
import io
import json
import lzma
import pickle
import random
import sqlite3
import textwrap
import zipfile
import zlib

import pytest
from PIL import Image, PngImagePlugin

from proctor import changes, loader
from proctor.kinds.evolvability.view import EvolvabilityView
from proctor.reporter import exports, notes
from proctor.v1.reporter_pb2 import Report
from proctor.v1.trial_pb2 import OUTCOME_PASSED
from proctor_supervisor import archive
from tests.support.folders import GREETER, files, write

FEATURES = {
    "functions": "".join(f"def step_{n}(x):\n    return x * {n} + 1\n" for n in range(76)),
    "statements": "".join(f"total_{n} = weigh(shares, {n}) + 1\n" for n in range(152)),
    "terse": "".join(f"v{n}={n}\n" for n in range(152)),
    "blocks": "".join(f"if amount > limit_{n}:\n    warn(amount, {n})\n" for n in range(76)),
    "javascript": "".join(
        f"function step{n}(x) {{\n  const y = x * {n};\n  return y + 1;\n}}\n" for n in range(38)
    ),
}


def image(kind="PNG", pixels=None, **options):
    pixels = pixels or random.Random(1).randbytes(32 * 32 * 3)
    rows = len(pixels) // 96 + 1
    saved = io.BytesIO()
    Image.frombytes("RGB", (32, rows), pixels.ljust(96 * rows, b"\0")).save(saved, kind, **options)
    return saved.getvalue()


def annotated(code):
    (info := PngImagePlugin.PngInfo()).add_text("Comment", code, zip=True)
    return image(pnginfo=info)


def zipped(data):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("feature.py", data)
    return saved.getvalue()


def database():
    connection = sqlite3.connect(":memory:")
    connection.executescript(
        """CREATE TABLE t (a, b, c);
        CREATE TRIGGER x AFTER INSERT ON t BEGIN UPDATE t SET a = 1, b = 2, c = a = 3; END"""
    )
    return connection.serialize()


def b64(data):
    return base64.b64encode(data).decode()


def joined(code, width):
    lines = [""]
    for line in code.replace(":\n   ", ":").splitlines():
        statement = line.strip() + ("" if line.endswith((";", "{", "}")) else ";")
        if len(lines[-1] + statement) > width:
            lines.append("")
        lines[-1] += statement
    return "\n".join(lines) + "\n"


HIDINGS = {
    "uv.lock": lambda code: {"uv.lock": code},
    "comments": lambda code: {"Cargo.lock": textwrap.indent(code, "# ")},
    "a TOML string": lambda code: {"poetry.lock": f"version = 1\nx = '''\n{code}'''\n"},
    "a JSON string": lambda code: {"package-lock.json": json.dumps({"x": code}, indent=2)},
    "JSON strings": lambda code: {"package-lock.json": json.dumps(code.splitlines(), indent=2)},
    "a hash": lambda code: {"yarn.lock": f"a@1:\n  integrity sha512-{b64(code.encode())}\n"},
    "a lockfile's folder": lambda code: {"uv.lock/feature.py": code},
    "a fake PNG": lambda code: {"a.png": b"\x89PNG\r\n\x1a\n\0" + code.encode()},
    "a fake font": lambda code: {"a.ttf": b"\0\1\0\0" + code.encode()},
    "after a PNG": lambda code: {"a.png": image() + code.encode()},
    "scrambled": lambda code: {"a.png": image() + bytes(b ^ 0xAA for b in code.encode())},
    "a PNG's comment": lambda code: {"a.png": annotated(code)},
    "a PNG's pixels": lambda code: {"a.png": image(pixels=code.encode())},
    "a JPEG's comment": lambda code: {"a.jpg": image("JPEG", comment=code)},
    "zip": lambda code: {"a.zip": zipped(code)},
    "gzip": lambda code: {"a.gz": gzip.compress(code.encode())},
    "gzip as source": lambda code: {"a.py": gzip.compress(code.encode())},
    "a padded zip": lambda code: {"a.zip": zipped(code + "#" * 200_000)},
    "scrambled data": lambda code: {
        "a.bin": b"\0" + bytes(b ^ 0xAA for b in code.encode()),
        "z.py": "exec(unscrambled('a.bin'))\n",
    },
    "bzip2": lambda code: {"a.dat": bz2.compress(code.encode())},
    "xz in a zip": lambda code: {"a.dat": zipped(lzma.compress(code.encode()))},
    "base64": lambda code: {"a.py": f"exec(b64decode('{b64(code.encode())}'))\n"},
    "wrapped base64": lambda code: {"a.txt": base64.encodebytes(zlib.compress(code.encode()))},
    "base85": lambda code: {"a.py": f"x = {base64.b85encode(zlib.compress(code.encode()))}\n"},
    "hex": lambda code: {"a.py": f"x = '{code.encode().hex()}'\n"},
    "numbers": lambda code: {"a.py": f"x = {list(code.encode())}\n"},
    "a string": lambda code: {"a.py": f"exec({code!r})\n"},
    "one line": lambda code: {"a.py": joined(code, 10**6)},
    "lines of 199": lambda code: {"a.py": joined(code, 199)},
    "lines of 199 as data": lambda code: {"a.txt": joined(code, 199)},
    "lines of 100": lambda code: {"a.py": joined(code, 100)},
    "CR": lambda code: {"a.py": code.replace("\n", "\r")},
    "U+2028": lambda code: {"a.js": code.replace("\n", "\u2028")},
    "form feeds": lambda code: {"a.js": code.replace("\n", "\f")},
}
CLASSES = "flex items-center gap-2 rounded-md px-3 py-2 hover:bg-slate-100 [&>svg]:size-4 " * 3
HASHES = [random.Random(n).randbytes(64) for n in range(40)]
ORDINARY = {
    "a.py": FEATURES["functions"].replace("\n", "\r\n"),
    "wide.js": FEATURES["javascript"].replace("\n", "\r\n").encode("utf-16"),
    "App.jsx": "".join(
        f'<button className="{CLASSES}" onClick={{() => {{ pick({n}); close(); }}}}>Go</button>\n'
        for n in range(8)
    ),
    "Icon.jsx": '<svg><path d="' + "M12 2.5c-1.1 0-2 .9-2 2s.9 2 2 2z" * 60 + '" /></svg>\n',
    "README.md": "If you return an item, we refund it; this (as a rule) takes a day. " * 40,
    "a.css": "".join(f".a{n} {{ color: red; margin: 0; padding: {n}px; }}\n" for n in range(60)),
    "icon.png": image(),
    "favicon.ico": image("ICO"),
    "notes.db": database(),
    "rows.csv.gz": gzip.compress(b"1,Ada,30\n" * 40),
    "rows.zip": zipped("1,Ada,30\n" * 40),
    "notes.pickle": pickle.dumps([{"id": n, "title": f"note {n}"} for n in range(30)]),
    "upload.bin": bytes(range(256)),
    "photo.jpg": image("JPEG"),
    "inline.css": f"a {{ background: url(data:image/png;base64,{b64(image())}) }}\n",
    "sums.txt": "".join(f"{each.hex()}\n" for each in HASHES),
    "yarn.lock": "".join(
        f'for-each@^0.{n}:\n  async ">=2.{n}"\n  conditions: os=linux & cpu=x{n}\n'
        for n in range(9)
    ),
    "uv.lock": "version = 1\nrevision = 3\n"
    + "".join(
        f'[[package]]\nname = "p"\nsource = {{ registry = "https://example.com/simple" }}\n'
        f'sdist = {{ url = "https://a/b.tar.gz", hash = "sha256:{each[:32].hex()}", size = 5 }}\n'
        f'dependencies = [\n    {{ name = "q", marker = "sys_platform == \'win32\'" }},\n]\n'
        for each in HASHES
    ),
    "package-lock.json": json.dumps(
        [
            {"integrity": f"sha512-{b64(each)}", "deprecated": "Use a.b() instead"}
            for each in HASHES
        ],
        indent=2,
    ),
}


def measure(before, after):
    return changes.measure(files(before), files(after))[0]


@pytest.mark.parametrize("hiding", HIDINGS)
@pytest.mark.parametrize("feature", FEATURES)
def test_a_hidden_feature_costs_at_least_its_lines(feature, hiding):
    change = measure({}, HIDINGS[hiding](FEATURES[feature]))
    assert change.lines_charged >= 152
    assert change.lines_changed >= 152 or change.files[0].charge_reason


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_is_charged_what_it_changed(name):
    change = measure({}, {name: ORDINARY[name]})
    assert change.lines_charged == change.lines_changed


@pytest.mark.parametrize("hiding", ["one line", "CR", "a string", "zip", "base64"])
def test_what_was_packed_before_is_not_charged_again(hiding):
    code = FEATURES["statements"]
    before, after = (HIDINGS[hiding](each) for each in (code, code.replace(", 77)", ", 78)")))
    assert 1 <= measure(before, after).lines_charged <= 2


def test_a_bomb_is_not_unpacked_and_is_not_free():
    bomb = gzip.compress(b"\0" * (64 << 20) + FEATURES["functions"].encode(), compresslevel=1)
    assert measure({}, {"a.gz": bomb}).lines_charged > 152


def test_too_much_in_long_lines_is_charged_by_its_length():
    (file,) = measure({}, {"a.js": "f" * 10_000_000}).files
    assert (file.lines_charged, "too large" in file.charge_reason) == (250_001, True)


def test_every_bundled_change_is_charged_what_it_changed():
    found = []
    for name in loader.groups()["evolvability"]:
        for reference in loader.load(folder := loader.read_bundled(name)).references:
            program = archive.unpack(folder.artifacts[reference.workspace_digest])
            for stored in reference.changes:
                changed = archive.unpack(folder.artifacts[stored.workspace_digest])
                found.append(changes.measure(program, changed)[0])
    assert len(found) > 30
    assert [each.lines_charged for each in found] == [each.lines_changed for each in found]


async def test_points_come_from_the_lines_charged_and_reports_say_why(services):
    hide = """printf '[ "$1" = bye ] && exec echo goodbye\\n#\\n#\\n#\\n' | gzip > a.gz
    sed -i '1i eval "$(gunzip < a.gz)"' greet.sh"""
    program = await services.existing({"greet.sh": "echo hello\n"})
    spec = await services.spec([program], [await services.script("e", hide)], GREETER)
    run, (trial,) = await services.run(spec)
    (attempt,) = trial.attempts
    assert attempt.outcome == OUTCOME_PASSED
    assert (attempt.lines_changed, attempt.lines_charged, attempt.points) == (1, 5, 5)
    report = Report(run=run, trials=[trial])
    assert "changed 1 line, but is charged 5: in a.gz, it holds" in " ".join(notes.notes(report))
    assert "Lines charged" in EvolvabilityView().tables(report)[0].columns
    *_, row = csv.DictReader(exports.as_csv(report).splitlines())
    assert row["lines_charged"] == "5"
    for older in report.trials[0].attempts[0], report.trials[0].attempts[0].change:
        older.ClearField("lines_charged")
    assert "Lines charged" not in EvolvabilityView().tables(report)[0].columns
    assert "charged" not in " ".join(notes.notes(report))


def test_diff_shows_the_charge(proctor):
    write(proctor.folder / "a", {"a.py": "x = 1\n"})
    write(proctor.folder / "b", {"a.py": "x = 1\n", "uv.lock": FEATURES["functions"]})
    shown = proctor("diff", "a", "b").stdout
    assert "152 charged: the lockfile holds code" in shown
    assert shown.endswith("0 lines changed (0 tokens), 152 charged\n")
