"""Measures how often the tester is right, on twelve TodoMVC apps. Six get a planted bug.

Usage: python scripts/todomvc/measure.py CHECKOUT --tester MODEL, where CHECKOUT is a clone of
tastejs/todomvc at commit ff43b02e5. What truly fails in each app was found by carrying out every
sentence of benchmark.yaml with Playwright, with and without the bug. It holds only for that commit
and those checks.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

BENCHMARK = Path(__file__).with_name("benchmark.yaml")
CHECKS = "adding", "completing", "editing", "marking all and clearing", "filtering"
ADDING, COMPLETING, EDITING, CLEARING, FILTERING = CHECKS


@dataclass(frozen=True)
class Bug:
    what: str
    check: str  # the one check that it breaks
    file: str
    old: str
    new: str


@dataclass(frozen=True)
class App:
    site: str  # under examples/
    bug: Bug | None = None
    native: dict[str, str] = field(default_factory=dict)  # why a check fails with nothing planted

    @property
    def name(self) -> str:
        return self.site.partition("/")[0]

    @property
    def should_fail(self) -> set[str]:
        return {*self.native, *([self.bug.check] if self.bug else [])}


APPS = [
    App("angular/dist/browser"),
    App("backbone/dist"),
    App(
        "javascript-es5/dist",
        Bug(
            "a todo ticked under Active stays listed",
            FILTERING,
            "controller.js",
            'this._lastActiveRoute !== "All" || ',
            "",
        ),
    ),
    App("jquery/dist"),
    App(
        "knockoutjs",
        Bug("Escape saves the edit", EDITING, "js/app.js", "item.title(item.previousTitle);", ""),
    ),
    App(
        "lit/dist",
        Bug(
            "marking all a second time unmarks nothing",
            CLEARING,
            "index.js",
            "completed:!t}",
            "completed:!0}",
        ),
        native={ADDING: "a title is not trimmed, and a blank one is added"},
    ),
    App(
        "mithril",
        Bug(
            "clearing skips the second of two adjacent todos",
            CLEARING,
            "js/controllers/todo.js",
            "this.list.length - 1; i >= 0; i--",
            "0; i < this.list.length; i++",
        ),
    ),
    App(
        "preact/dist",
        Bug(
            "a new title is not trimmed",
            ADDING,
            "app.js",
            "_.addItem(t)",
            "_.addItem(e.target.value)",
        ),
    ),
    App("react/dist", native={EDITING: "Escape does not end the editing"}),
    App("svelte/dist"),
    App(
        "vue/dist",
        Bug(
            'the counter says "1 items left"',
            COMPLETING,
            "assets/index-CO9Gq1IP.js",
            "===1?`item`",
            "===0?`item`",
        ),
    ),
    App(
        "web-components/dist",
        native={
            ADDING: "a title is not trimmed, and a blank one is added",
            CLEARING: '"Clear completed" is shown with nothing to clear',
        },
    ),
]


@dataclass(frozen=True)
class Result:
    app: App
    failed: set[str]
    no_verdict: set[str]
    calls: int
    tokens: tuple[int, int] | None  # input with its cached part, and output; None if unknown

    @property
    def false_alarms(self) -> set[str]:
        return self.failed - self.app.should_fail


def prepare(checkout: Path, app: App, folder: Path) -> None:
    """Makes `folder` a static site of the app, with its bug."""
    source = checkout / "examples" / app.site
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns(".gitignore", "*.map"))
    if (folder / "node_modules").is_dir():  # Proctor would leave it out
        (folder / "node_modules").rename(folder / "vendor")
        page = folder / "index.html"
        page.write_bytes(page.read_bytes().replace(b"node_modules/", b"vendor/"))
    if bug := app.bug:
        code = (folder / bug.file).read_bytes()
        if (count := code.count(bug.old.encode())) != 1:
            sys.exit(f"{source / bug.file} has {bug.old!r} {count} times, and must have it once")
        (folder / bug.file).write_bytes(code.replace(bug.old.encode(), bug.new.encode()))


def run(app: App, folder: Path, tester: str, out: Path) -> Result:
    done = subprocess.run(
        [sys.executable, "-m", "proctor", "test", BENCHMARK, folder, "--tester", tester, "--json"],
        capture_output=True,
    )
    if done.returncode not in (0, 1, 3) or not done.stdout:
        sys.exit(f"{app.name} was not tested: {done.stderr.decode()[-500:]}")
    (out / f"{app.name}.json").write_bytes(done.stdout)
    report = json.loads(done.stdout)
    trial = report["trials"][0] if report["trials"] else {}
    print(f"{app.name}: {trial.get('outcome')} {trial.get('reason', '')}", file=sys.stderr)
    return tally(app, trial.get("tests", {}))


def tally(app: App, tests: dict[str, Any]) -> Result:
    """A check that did not run, as when the app did not start, has no verdict."""
    outcomes = {result["name"]: result["outcome"] for result in tests.get("results", [])}
    failed = {check for check in CHECKS if outcomes.get(check) == "OUTCOME_FAILED"}
    passed = {check for check in CHECKS if outcomes.get(check) == "OUTCOME_PASSED"}
    calls = tests.get("model_calls", 0)
    tokens = None if calls else (0, 0)
    if usage := tests.get("spend", {}).get("usage"):
        read = sum(int(usage[f"{kind}_tokens"]) for kind in ("input", "cache_read", "cache_write"))
        tokens = read, int(usage["output_tokens"])
    return Result(app, failed, set(CHECKS) - failed - passed, calls, tokens)


def _listed(checks: set[str]) -> str:
    return ", ".join(check for check in CHECKS if check in checks) or "-"


def show(results: list[Result]) -> None:
    print("| App | Bug | Should fail | Failed | No verdict | Calls | Tokens in | Tokens out |")
    print("| --- | --- | --- | --- | --- | ---: | ---: | ---: |")
    for r in results:
        bugs = [f"planted: {r.app.bug.what}"] if r.app.bug else []
        bugs += [f"native: {what}" for what in r.app.native.values()]
        checks = map(_listed, (r.app.should_fail, r.failed, r.no_verdict))
        tokens = [f"{count:,}" for count in r.tokens] if r.tokens else ["unknown"] * 2
        cells = r.app.name, "; ".join(bugs) or "-", *checks, str(r.calls), *tokens
        print(f"| {' | '.join(cells)} |")
    planted = [r.app.bug.check in r.failed for r in results if r.app.bug]
    native = [check in r.failed for r in results for check in r.app.native]
    total = len(CHECKS) * len(results)
    sound = total - sum(len(r.app.should_fail) for r in results)
    alarms = [len(r.false_alarms) for r in results]
    known = [r.tokens for r in results if r.tokens]
    print(
        f"\n- Planted bugs caught: {sum(planted)} of {len(planted)}"
        f"\n- Checks failed, of those with a native defect: {sum(native)} of {len(native)}"
        f"\n- False alarms: {sum(alarms)} of {sound} checks that should pass, "
        f"in {sum(map(bool, alarms))} of {len(results)} apps"
        f"\n- No verdict: {sum(len(r.no_verdict) for r in results)} of {total} checks"
        f"\n- Model calls: {sum(r.calls for r in results):,}"
        f"\n- Tokens: {sum(t[0] for t in known):,} input and {sum(t[1] for t in known):,} output, "
        f"known for {len(known)} of {len(results)} apps"
    )


def main() -> None:
    names = [app.name for app in APPS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--tester", required=True, metavar="MODEL")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="NAME")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="apps to test at once")
    parser.add_argument("--out", type=Path, metavar="DIR", help="where to keep each app's JSON")
    args = parser.parse_args()
    apps = [app for app in APPS if app.name in args.only]
    out = args.out or Path(tempfile.mkdtemp(prefix="todomvc-"))
    out.mkdir(parents=True, exist_ok=True)
    print(f"Each app's JSON goes to {out}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as pool:
        for app in apps:
            prepare(args.checkout, app, Path(scratch, app.name))
        show(list(pool.map(lambda app: run(app, Path(scratch, app.name), args.tester, out), apps)))


if __name__ == "__main__":
    main()
