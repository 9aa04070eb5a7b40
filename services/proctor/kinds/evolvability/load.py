"""Loads a benchmark of the kind `evolvability`."""

from pathlib import Path, PurePosixPath

from proctor import changes
from proctor.display import one_line, printable
from proctor.loader import parts, references, scripts
from proctor.loader.folder import PREMADE, Folder
from proctor.loader.formats import Format
from proctor.loader.nodes import Fields, Node
from proctor.settings import DEFAULT_INSTALL, DEFAULT_START
from proctor.v1 import benchmark_pb2 as pb
from proctor_supervisor import archive

_STAGES = {"base": pb.STAGE_BASE, "feature": pb.STAGE_FEATURE}


def load(fields: Fields, folder: Folder) -> pb.Benchmark:
    test_files = parts.test_files(folder)
    tests = _tests(fields["tests"], test_files)
    stored = [_reference(folder, name) for name in references.names(folder)]
    plan = pb.TestPlan(
        app=_app(fields.get("app"), is_web_app=any(test.HasField("browser") for test in tests)),
        tests=tests,
        files_digest=folder.artifact(archive.pack(test_files)) if test_files else "",
        scripted_fingerprints=[
            *(reference.fingerprint for reference in stored),
            *(change.fingerprint for reference in stored for change in reference.changes),
        ],
        tester_limits=_tester_limits(fields.get("tester")),
    )
    challenge = pb.Evolvability(
        max_points=fields["max_points"].whole_number(least=1) if "max_points" in fields else 300,
        test_plan=plan,
    )
    # A benchmark with no feature test cannot be scored, so a file of base tests needs no prompts.
    if "initial-prompt.txt" in folder.files or any(t.stage == pb.STAGE_FEATURE for t in tests):
        challenge.initial_prompt = parts.prompt(folder, "initial-prompt.txt")
        challenge.update_prompt = parts.prompt(folder, "update-prompt.txt")
    if premade := folder.program(PREMADE):
        challenge.premade_digest = folder.artifact(archive.pack(premade))
        challenge.refactor_prompt = _refactor_prompt(folder, challenge.initial_prompt)
    return pb.Benchmark(evolvability=challenge, references=stored)


def _refactor_prompt(folder: Folder, initial_prompt: str) -> str:
    if "refactor-prompt.txt" in folder.files:
        return parts.prompt(folder, "refactor-prompt.txt")
    return Path(__file__).with_name("refactor-prompt.txt").read_text() + initial_prompt


def _tester_limits(node: Node | None) -> pb.TesterLimits:
    given = node.fields(("max_steps", "timeout", "max_cost")) if node else {}
    steps, cost = given.get("max_steps"), given.get("max_cost")
    return pb.TesterLimits(
        max_steps=steps.whole_number(least=1, most=1000) if steps else 50,
        timeout_seconds=parts.seconds(given, "timeout", 900),
        max_cost_usd=cost.number(above=0, most=1000, unit="$") if cost else 2,
    )


def _app(node: Node | None, is_web_app: bool) -> pb.App:
    given = node.fields(("install", "start", "install_timeout", "start_timeout")) if node else {}
    start = given["start"].text().strip() if "start" in given else DEFAULT_START
    return pb.App(
        install=given["install"].text(may_be_empty=True).strip()
        if "install" in given
        else DEFAULT_INSTALL,
        start=start if is_web_app else "",
        install_timeout_seconds=parts.seconds(given, "install_timeout", 600),
        start_timeout_seconds=parts.seconds(given, "start_timeout", 120),
    )


def _tests(node: Node, files: archive.Files) -> list[pb.Test]:
    tests: dict[str, pb.Test] = {}
    for item in node.items():
        test = _test(item, files)
        if test.name in tests:
            raise item.error(f"there is already a test named '{test.name}'")
        tests[test.name] = test
    if not tests:
        raise node.error("there are no tests")
    return list(tests.values())


def _test(node: Node, files: archive.Files) -> pb.Test:
    in_browser = "check", "script", "exact", "per_control"
    keys = "name", "stage", "command", "isolated", "timeout", *in_browser
    fields = node.fields(keys, required=("name", "stage"))
    test = pb.Test(
        name=one_line(fields["name"].text()),
        stage=_STAGES[fields["stage"].choice(_STAGES)],
        timeout_seconds=parts.seconds(fields, "timeout", 120),
    )
    if "command" in fields:
        if extra := [key for key in in_browser if key in fields]:
            raise fields[extra[0]].error(f"a test with a 'command' cannot have '{extra[0]}' too")
        test.command = parts.command(fields["command"], files)
        test.isolated = parts.is_isolated(fields, "command", "isolated")
        return test
    if "isolated" in fields:
        raise fields["isolated"].error("'isolated' is for a test with a 'command'")
    if "check" not in fields and "script" not in fields:
        raise node.error(f"the test '{test.name}' needs a 'check', a 'script' or a 'command'")
    if "check" in fields:
        test.browser.check = fields["check"].text().strip()
    if "script" in fields:
        test.browser.script.extend(scripts.load(fields["script"]))
    if "exact" in fields:
        test.browser.exact = fields["exact"].flag()
    if per_control := fields.get("per_control"):
        if not test.browser.check or test.browser.exact:
            raise per_control.error("'per_control' needs a 'check', and does not go with 'exact'")
        if per_control.text().strip().lower() in ("true", "false", "yes", "no"):
            raise per_control.error("'per_control' names a piece of state, like: a task's status")
        test.browser.per_control = one_line(per_control.text())
    return test


def _reference(folder: Folder, name: str) -> pb.Reference:
    reference, program = references.load(folder, name)
    top = f"references/{name}"
    paths = sorted(folder.under(f"{top}/changes"))
    reference.changes.extend(
        _stored_change(folder, f"{top}/changes/{path}", program)
        for path in paths
        if not path.startswith(".")
    )
    return reference


def _stored_change(folder: Folder, path: str, program: archive.Files) -> pb.StoredChange:
    changed = references.patched(folder, path, program)
    return pb.StoredChange(
        name=printable(PurePosixPath(path).stem),
        patch_digest=folder.artifact(folder.read(path)),
        fingerprint=changes.fingerprint(changed),
        workspace_digest=folder.artifact(archive.pack(changed)),
        planted_bug=PurePosixPath(path).name.lower().startswith("planted-bug"),
    )


FORMAT = Format(
    load,
    keys=("max_points", "app", "tests", "tester"),
    required_keys=("tests",),
    paths=("initial-prompt.txt", "update-prompt.txt", "refactor-prompt.txt", "tests", PREMADE),
)
