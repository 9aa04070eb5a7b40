import pytest

from proctor import loader
from proctor.errors import BadInput
from proctor.loader.folder import Folder
from proctor.v1 import benchmark_pb2 as pb
from proctor_supervisor.archive import Entry, Kind
from tests.support.folders import GREETER, files, write

HEAD = "kind: evolvability\ntests:\n  - name: a\n    stage: base\n"
SCRIPT = HEAD + "    script:\n      - expect: {text: Hi}\n"
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


def load(manifest=GREETER["benchmark.yaml"], **changed):
    contents = GREETER | {"benchmark.yaml": manifest} | changed
    kept = {path: content for path, content in contents.items() if content is not None}
    return loader.load(Folder("b", "b", files(kept)))


@pytest.mark.parametrize(
    ("manifest", "line", "cause"),
    [
        ("", 1, "the file is empty"),
        ("- a list", 1, "must be a set of 'key: value' lines"),
        ("kind: evolvability\ntests: [\n", 3, "not valid YAML"),
        ("kind: evolvability\ntests:\n\t- name: a\n", 3, "indent with spaces"),
        (HEAD + "    check: Shows: this\n", 5, "in quotes"),
        (HEAD + "    check: \x07\n", 5, "control characters"),
        (HEAD + "    check: *nowhere\n", 5, "undefined alias"),
        ("tests: []\n", 1, "'kind' is missing"),
        ("kind: evolvabilty\n", 1, "did you mean 'evolvability'?"),
        ("kind: evolvability\n", 1, "'tests' is missing"),
        ("kind: evolvability\ntests: []\n", 2, "there are no tests"),
        ("kind: evolvability\ntests:\n\n\nmax_points: 1\n", 2, "'tests' must be a list"),
        (SCRIPT + "max_point: 3\n", 7, "unknown key 'max_point'; did you mean 'max_points'?"),
        (SCRIPT + "max_points: 3.5\n", 7, "must be a whole number"),
        (SCRIPT + "kind: evolvability\n", 7, "'kind' is given twice"),
        (SCRIPT + "app: {start_timeout: nan}\n", 7, "must be a number above 0"),
        (SCRIPT + "default_reference: plane\n", 7, "did you mean 'plain'?"),
        (SCRIPT + "  - {name: a, stage: base, command: b}\n", 7, "already a test named 'a'"),
        (SCRIPT + "    command: b\n", 6, "cannot have 'script' too"),
        (SCRIPT + "    exact: maybe\n", 7, "'exact' cannot be 'maybe'"),
        (HEAD, 3, "needs a 'check', a 'script' or a 'command'"),
        (HEAD + "    command: [ -f a ]\n", 5, "put it in quotes"),
        (HEAD.replace("base", "features"), 4, "did you mean 'feature'?"),
        (HEAD + "    script:\n      - click: {text: Hi}\n", 6, "no 'expect'"),
        (SCRIPT + "      - clik: {text: Hi}\n", 7, "did you mean 'click'?"),
        (SCRIPT + "      - fill: {label: A}\n", 7, "'value' is missing"),
        (SCRIPT + "      - {click: {text: A}, count: 1}\n", 7, "does not go with 'click'"),
        (SCRIPT + "      - expect: {role: listitme}\n", 7, "did you mean 'listitem'?"),
        (SCRIPT + "      - expect: {text: A, label: B}\n", 7, "exactly one of"),
        (SCRIPT + "      - expect: {text: A, name: B}\n", 7, "'name' goes with 'role'"),
        (SCRIPT + "      - &loop [*loop]\n", 7, "levels deep"),
        (SCRIPT + "      - {press: {text: A}, key: Ctrl+A}\n", 7, "there is no key 'Ctrl+A'"),
        (HEAD + "    command: bash $TESTS/say.sh\n", 5, "no tests/say.sh; did you mean 'says.sh'"),
        (HEAD + "    command: $RUN ./app\n", 5, "$RUN is set only with 'isolated: true'"),
        (SCRIPT + "    isolated: true\n", 7, "is for a test with a 'command'"),
        (HEAD + "    command: $TESTS/says.sh\n", 5, "is not executable"),
        (BOMB, 8, "4,000,000 values"),
        ("kind: evolvability\n#".encode("utf-16")[:-1], 2, "save it as UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_fault_is_named_with_its_file_and_line(manifest, line, cause):
    with pytest.raises(BadInput) as refusal:
        load(manifest)
    assert cause in str(refusal.value)
    assert str(refusal.value).startswith(f"b/benchmark.yaml:{line}: ")


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"update-prompt.txt": None}, "b/update-prompt.txt: this file is missing"),
        ({"initial-prompt.txt": " \n"}, "b/initial-prompt.txt:1: the prompt is empty"),
        ({"initial-prompt.txt": "x" * 200_000}, "over 120 KiB"),
        ({"tests/link": Entry(b"../x", Kind.LINK)}, "b/tests/link: this link leads out"),
        ({"benchmark.yaml": "%YAML 1.3\n---\na: b"}, "not valid YAML"),
        ({"benchmark.yaml": 'a: "\\UFFFFFFFF"'}, "not valid YAML"),
        ({"references/bare/greet.sh": "x"}, "b/references/bare: a reference needs"),
        ({"references/plain/program/greet.sh": "other\n"}, "branch.patch: it does not apply"),
        ({"references/plain/changes/notes.txt": "x"}, "must be a .patch file"),
    ],
)
def test_a_fault_in_another_file_is_named(changed, message):
    with pytest.raises(BadInput, match=message):
        load(**changed)


def test_defaults():
    benchmark = load(SCRIPT)
    challenge = benchmark.evolvability
    assert (challenge.max_points, benchmark.default_reference) == (300, "plain")
    app = challenge.test_plan.app
    assert (app.install, app.start) == ("npm install", "npm run start -- --port $PORT")
    assert load().evolvability.test_plan.app.start == ""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(encoding):
    manifest = HEAD + "    check: |\n      Café\n      “two”\n"
    saved = manifest.replace("\n", "\r\n").encode(encoding)
    loaded = load(saved, **{"update-prompt.txt": saved})
    assert len(loaded.warnings) == (2 if encoding == "cp1252" else 0)
    loaded.ClearField("warnings")
    assert loaded == load(manifest, **{"update-prompt.txt": manifest})


def test_values_stay_the_text_that_was_typed():
    steps = "".join(
        f"      - {{fill: {{label: no}}, value: {v}}}\n" for v in ("007", "1.10", "null")
    )
    script = load(SCRIPT + steps).evolvability.test_plan.tests[0].browser.script
    assert [(step.target.label, step.value) for step in script[1:]] == [
        ("no", "007"),
        ("no", "1.10"),
        ("no", "null"),
    ]


def test_aliases_and_merges_reuse_steps():
    steps = "      - &two [{click: &a {text: A}}, {hover: {<<: *a, nth: 0}}]\n      - [*two]\n"
    script = load(SCRIPT + steps).evolvability.test_plan.tests[0].browser.script
    assert [step.action for step in script[1:]] == [pb.ACTION_CLICK, pb.ACTION_HOVER] * 2
    assert script[-1].target == pb.Target(text="A", nth=0)


def test_other_files_in_the_folder_are_not_part_of_it(tmp_path):
    clutter = {".env": "KEY=1", "report.html": "", "tests/__pycache__/a.pyc": ""}
    fixture = {"tests/expected.log": "kept"}
    assert loader.read(write(tmp_path, GREETER | clutter | fixture)).files == files(
        GREETER | fixture
    )


def test_every_bundled_benchmark_loads():
    assert "todolist-easy" in loader.bundled()
    for name in loader.bundled():
        assert loader.load(loader.read_bundled(name)).description
