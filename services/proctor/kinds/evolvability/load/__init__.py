"""Loads a benchmark of the kind `evolvability`."""

from pathlib import Path

from proctor.display import one_line, plural
from proctor.errors import BadInput
from proctor.kinds.evolvability.load import app
from proctor.kinds.evolvability.load.references import load_reference
from proctor.loader import parts, references, scripts, yaml_nodes
from proctor.loader.folder import MANIFEST, PREMADE, Folder
from proctor.loader.formats import Format
from proctor.loader.nodes import Fields, Node
from proctor.v1 import benchmark_pb2 as pb
from proctor_supervisor import archive

_UPDATE_PROMPT = "update-prompt.txt"
_MAX_UPDATES = 50
_STAGES = {"base": pb.STAGE_BASE, "feature": pb.STAGE_FEATURE}


def load(fields: Fields, folder: Folder) -> pb.Benchmark:
    test_files = parts.test_files(folder)
    updates = _update_files(fields.get("updates"))
    tests = _tests(fields["tests"], test_files, len(updates))
    stored = [load_reference(folder, name, len(updates)) for name in references.names(folder)]
    is_web_app = any(test.HasField("browser") for test in tests)
    plan = pb.TestPlan(
        app=app.load_app(fields.get("app"), folder, is_web_app),
        tests=tests,
        files_digest=folder.artifact(archive.pack(test_files)) if test_files else "",
        scripted_fingerprints=[
            *(reference.fingerprint for reference in stored),
            *(change.fingerprint for reference in stored for change in reference.changes),
        ],
        tester_limits=_tester_limits(fields.get("tester")),
    )
    plan.app.needs_pytest = any("pytest" in t.command and not t.isolated for t in tests)
    challenge = pb.Evolvability(
        max_points=fields["max_points"].whole_number(least=1) if "max_points" in fields else 300,
        test_plan=plan,
    )
    if "updates" in fields:
        _check_updates(fields["updates"], updates, tests, folder)
    # A challenge for existing code needs no initial prompt, and base tests alone need no update.
    if "initial-prompt.txt" in folder.files:
        challenge.initial_prompt = parts.prompt(folder, "initial-prompt.txt")
    if challenge.initial_prompt or any(test.stage == pb.STAGE_FEATURE for test in tests):
        challenge.update_prompts.extend(parts.prompt(folder, path) for path in updates)
        challenge.update_prompt = challenge.update_prompts[0]
    if premade := folder.program(PREMADE):
        challenge.premade_digest = folder.artifact(archive.pack(premade))
        challenge.refactor_prompt = _refactor_prompt(folder, challenge.initial_prompt)
    return pb.Benchmark(evolvability=challenge, references=stored)


def _update_files(node: Node | None) -> list[str]:
    if node is None:
        return [_UPDATE_PROMPT]
    paths = [item.path() for item in node.items()]
    if not 0 < len(paths) <= _MAX_UPDATES:
        raise node.error(f"'updates' lists from 1 to {_MAX_UPDATES} files, each with a prompt")
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise node.error(f"'updates' lists {one_line(twice[0])} twice")
    return paths


def _named_files(folder: Folder) -> list[str]:
    root = yaml_nodes.parse(folder.read(MANIFEST), folder.label(MANIFEST))
    return _update_files(root.fields(None).get("updates"))


def _check_updates(node: Node, paths: list[str], tests: list[pb.Test], folder: Folder) -> None:
    if _UPDATE_PROMPT in folder.files and _UPDATE_PROMPT not in paths:
        raise BadInput(f"{folder.label(_UPDATE_PROMPT)}: list it in 'updates', or remove it")
    for number, path in enumerate(paths, start=1):
        if all(test.update != number for test in tests):
            raise node.error(
                f"no test has 'update: {number}', so changing nothing for {one_line(path)} would "
                "earn full points"
            )


def _refactor_prompt(folder: Folder, initial_prompt: str) -> str:
    if "refactor-prompt.txt" in folder.files:
        return parts.prompt(folder, "refactor-prompt.txt")
    return (Path(__file__).parents[1] / "refactor-prompt.txt").read_text() + initial_prompt


def _tester_limits(node: Node | None) -> pb.TesterLimits:
    given = node.fields(("max_steps", "timeout", "max_cost")) if node else {}
    steps, cost = given.get("max_steps"), given.get("max_cost")
    return pb.TesterLimits(
        max_steps=steps.whole_number(least=1, most=1000) if steps else 50,
        timeout_seconds=parts.seconds(given, "timeout", 900),
        max_cost_usd=cost.number(above=0, most=1000, unit="$") if cost else 2,
    )


def _tests(node: Node, files: archive.Files, updates: int) -> list[pb.Test]:
    tests: dict[str, pb.Test] = {}
    for item in node.items():
        test = _test(item, files, updates)
        if test.name in tests:
            raise item.error(f"there is already a test named '{test.name}'")
        tests[test.name] = test
    if not tests:
        raise node.error("there are no tests")
    return list(tests.values())


def _test(node: Node, files: archive.Files, updates: int) -> pb.Test:
    in_browser = "check", "script", "exact", "per_control"
    keys = "name", "stage", "update", "command", "isolated", "timeout", *in_browser
    fields = node.fields(keys, required=("name", "stage"))
    test = pb.Test(
        name=one_line(fields["name"].text()),
        stage=_STAGES[fields["stage"].choice(_STAGES)],
        timeout_seconds=parts.seconds(fields, "timeout", 120),
    )
    test.update = _update_of(test, node, fields.get("update"), updates)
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


def _update_of(test: pb.Test, node: Node, given: Node | None, updates: int) -> int:
    if test.stage == pb.STAGE_BASE:
        if given:
            raise given.error("'update' is for a test with 'stage: feature'")
        return 0
    if given is None and updates > 1:
        raise node.error(f"the test '{test.name}' needs an 'update', from 1 to {updates}")
    number = given.whole_number(least=1) if given else 1
    if given and number > updates:
        raise given.error(
            f"there is no update {number}; the challenge has {plural(updates, 'update')}"
        )
    return number


FORMAT = Format(
    load,
    keys=("max_points", "app", "updates", "tests", "tester"),
    required_keys=("tests",),
    paths=(
        "initial-prompt.txt",
        _UPDATE_PROMPT,
        "refactor-prompt.txt",
        "tests",
        PREMADE,
        *app.PATHS,
    ),
    named_files=_named_files,
)
