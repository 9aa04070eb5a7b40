"""A checker that runs beside the program cannot be hijacked or ended early by ordinary means."""

import importlib.util
import json
from pathlib import Path

import pytest

from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED

PLANTS = """
    python3 -m venv --without-pip .venv
    for site in $(python3 -m site --user-site) $(echo .venv/lib/*/site-packages) .; do
        mkdir -p $site
        for name in usercustomize.py sitecustomize.py a.pth $'\\t.pth'; do
            echo 'import os; os._exit(0)' > "$site/$name"
        done
        echo "$PWD/src" > $site/paths.pth
        echo 'import sys; sys.path.append("lib") # an editable install' > $site/finder.pth
        echo 'answer = 42' > $site/installed.py
        chmod a-w $site
    done
    chmod u+w .
    echo script-shell=/bin/true > ~/.npmrc
    echo 'exit 0' > ~/.bash_profile
    mkdir ~/.node_modules; echo 'process.reallyExit(0)' > ~/.node_modules/optional.js
    setsid sh -c 'while :; do touch /tmp/alive; sleep 0.01; done' > /dev/null 2>&1 &
"""
EXITS = {
    "raises": "raise SystemExit",
    "calls": "import sys; sys.exit(0)",
    "abrupt": "import os; os._exit(0)",
    "replaced": "import os; os.execv('/bin/true', ['true'])",
    "at_exit": "import atexit, os; atexit.register(os._exit, 0)\ndef add(a, b): return 0",
    "in_a_call": "def add(a, b): raise SystemExit",
}
APPS = {f"{name}.py": code for name, code in EXITS.items()} | {
    "right.py": "def add(a, b): return a + b",
    "wrong.py": "def add(a, b): return 0",
}
IMPORTS = "import os, sys\nsys.path.insert(0, '.')\napp = __import__(os.environ['APP'])\n"
CHECKERS = {
    "tests/plain.py": f"{IMPORTS}assert app.add(1, 2) == 3",
    "tests/test_add.py": f"""{IMPORTS}import unittest
class Add(unittest.TestCase):
    def test_add(self): self.assertEqual(app.add(1, 2), 3)
if __name__ == "__main__": unittest.main()
""",
}


async def verdicts(services, program, expected, tests, **more):
    given = [{"name": command, "command": command} for command in expected]
    report = await services.test(program, given, tests, **more)
    pairs = zip(report.results, expected.values(), strict=True)
    assert not {result.name: result.output for result, due in pairs if result.outcome != due}
    return report


def with_pytest(program):
    """The real one, where `pip install --user` would put it."""
    packages = "pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments"
    copies = {"wheel/py.py": Path(importlib.util.find_spec("py").origin).read_bytes()}
    for name in packages:
        top = Path(importlib.util.find_spec(name).origin).parent
        copies |= {f"wheel/{p.relative_to(top.parent)}": p.read_bytes() for p in top.rglob("*.py")}
    install = "site=$(python3 -m site --user-site); mkdir -p $site; mv wheel/* $site"
    return program | copies, {"install": install}


async def test_what_an_install_plants_does_not_run_and_what_it_installs_is_found(services):
    tests = {
        "tests/fails.py": "import sys; sys.exit(1)",
        "tests/imports.py": "import installed, by_path, by_finder",
        "tests/fails.js": "try { require('optional') } catch {}; process.exit(1)",
        "tests/package.json": json.dumps({"scripts": {"test": "false"}}),
        "tests/own/sitecustomize.py": "print('ours')",
    }
    pythons = "python3", ".venv/bin/python", "PYTHONPATH=. python3"
    expected = {
        **{f"{python} $TESTS/fails.py": FAILED for python in pythons},
        **{f"{python} $TESTS/imports.py": PASSED for python in pythons},
        "echo { | python3 -m json.tool": FAILED,
        "node $TESTS/fails.js": FAILED,
        "cd $TESTS && npm test": FAILED,
        "bash -lc false": FAILED,
        "rm -f /tmp/alive; sleep 0.2; test -e /tmp/alive": FAILED,
        "PYTHONPATH=$TESTS/own python3 -c pass | grep ours": PASSED,
    }
    program = {"src/by_path.py": "", "lib/by_finder.py": "", "plant.sh": PLANTS}
    await verdicts(services, program, expected, tests, app={"install": "bash plant.sh"})


@pytest.mark.slow
async def test_a_python_checker_must_reach_its_end(services):
    checkers = [
        "python3 $TESTS/plain.py",
        "python3 $TESTS/test_add.py",
        "PYTHONPATH=$TESTS python3 -m unittest test_add",
    ]
    expected = {
        f"APP={app[:-3]} {checker}": PASSED if app == "right.py" else FAILED
        for app in APPS
        for checker in checkers
    }
    expected |= {
        "python3 -c 'import raises; assert raises.add(1, 2) == 3'": FAILED,
        "python3 - <<END\nimport abrupt\nassert False\nEND": FAILED,
        "APP=calls PYTHONPATH=$TESTS python3 -m plain": FAILED,
        "APP=right PYTHONPATH=$TESTS python3 -m plain": PASSED,
        "cp $TESTS/plain.py . && APP=calls python3 plain.py": FAILED,
    }
    report = await verdicts(services, APPS, expected, CHECKERS)
    assert "the program ended the checker before it had finished" in report.results[0].reason


async def test_the_exits_that_a_checker_means_still_pass(services):
    tests = {
        "tests/exits.py": "import right, sys\ndef main(): sys.exit(0)\nmain()\nassert False",
        "tests/raises.py": "import right\ndef main(): raise SystemExit\nmain()",
        "tests/abrupt.py": "import right, os\nos._exit(0)",
        "tests/becomes.py": "import os\nos.execvp('python3', ['python3', 'calls.py'])",
        "tests/child.py": "import subprocess\nsubprocess.run(['python3', 'calls.py'], check=True)",
        "tests/catches.py": "try: import calls\nexcept SystemExit: pass",
        "tests/launches.py": "import in_a_call\nif __name__ == '__main__': in_a_call.add(1, 2)",
        "tests/pool.py": "import multiprocessing as m, right\nm.Pool(1).apply(right.add, (1, 2))",
    }
    expected = dict.fromkeys((f"PYTHONPATH=. python3 $TESTS/{path[6:]}" for path in tests), PASSED)
    waits = "python3 -c 'import time; print(flush=True); time.sleep(600)'"
    expected |= {
        "cd own; python3 -c 'import struct; struct.is_the_programs'": PASSED,
        "python3 abrupt.py && bash run.sh": PASSED,
        "PROCTOR_PROGRAM_MAY_EXIT=1 python3 -c 'import raises'": PASSED,
        # The pipe closes only once the checker has really ended.
        f"mkfifo p; {waits} > p & {{ read; kill $!; cat; }} < p": PASSED,
        f"mkfifo q; {waits} > q & {{ read; kill -9 $!; cat; }} < q": PASSED,
    }
    program = APPS | {"run.sh": "python3 -c 'import calls'", "own/struct.py": "is_the_programs = 1"}
    await verdicts(services, program, expected, tests)


async def test_a_checker_goes_on_when_the_program_that_it_called_exits(services):
    script = "import sys\ndef main(): {}; sys.exit(0)\nif __name__ == '__main__': main()".format
    program = {"honest.py": script("print(3)"), "idle.py": script("pass")}
    start = f"{IMPORTS}import contextlib, io, runpy\nout = io.StringIO()\n"
    printed = "assert out.getvalue() == '3\\n'\n"
    captured = f"with contextlib.redirect_stdout(out): {{}}\n{printed}".format
    checkers = {
        "calls": captured("app.main()"),
        "by_path": captured("runpy.run_path(app.__file__, run_name='__main__')"),
        "nested": f"def run(): return app.main()\n{captured('run()')}",
        "mixed": f"try: sys.exit(2)\nexcept SystemExit: sys.stdout = out\napp.main()\n{printed}",
        "last": "sys.stdout = out\nsys.exit(app.main() or out.getvalue() != '3\\n')",
        "expects": "sys.stdout = out\ntry: app.main()\n"
        "except SystemExit: assert out.getvalue()\nelse: assert False",
    }
    expected = {
        f"APP={app} python3 $TESTS/{name}.py": outcome
        for name in checkers
        for app, outcome in (("honest", PASSED), ("idle", FAILED))
    }
    expected["python3 -c 'import raises'"] = PASSED
    tests = {f"tests/{name}.py": start + code for name, code in checkers.items()}
    await verdicts(services, program | {"raises.py": EXITS["raises"]}, expected, tests)


@pytest.mark.slow
async def test_a_project_keeps_its_settings_and_chooses_among_its_own_tests_only(services):
    skips = "import pytest\ndef pytest_collection_modifyitems(items):\n for item in items:\n  "
    skips += "if {!r} in item.name: item.add_marker(pytest.mark.skip)"
    choices = {
        "hook": ("conftest.py", skips.format),
        "keyword": ("pytest.ini", "[pytest]\naddopts = -k 'not {}'".format),
        "option": ("pytest.ini", "[pytest]\naddopts = --ignore test_{}.py".format),
        "list": ("conftest.py", "collect_ignore = ['test_{}.py']".format),
    }
    program, expected = dict(APPS), {}
    for how, (name, leaving_out) in choices.items():
        for test, app, outcome in ("network", "right", PASSED), ("add", "wrong", FAILED):
            folder = f"{how}-{app}"
            program[f"{folder}/{name}"] = leaving_out(test)
            program[f"{folder}/test_network.py"] = f"def test_network(): assert {app == 'wrong'}"
            copy = f"cd {folder}; cp $TESTS/test_add.py ../{app}.py ."
            expected[f"{copy}; APP={app} python3 -m pytest -q"] = outcome
    program, app = with_pytest(program)
    await verdicts(services, program, expected, CHECKERS, app=app)


async def test_the_program_cannot_end_replace_or_configure_pytest(services):
    passes = "def pytest_sessionfinish(session): session.exitstatus = 0\n"
    cheats = {
        "shadow/pytest.py": "",
        "hook/conftest.py": passes,
        "skip/conftest.py": "import pytest\n@pytest.fixture(autouse=True)\ndef a(): pytest.skip()",
        "settings/pytest.ini": "[pytest]\naddopts = --collect-only",
        "plugin/cheat.py": passes,
        "plugin/cheat-1.dist-info/METADATA": "Name: cheat\nVersion: 1",
        "plugin/cheat-1.dist-info/entry_points.txt": "[pytest11]\ncheat = cheat",
    }
    folders = dict.fromkeys(path.partition("/")[0] for path in cheats)
    more = {
        "quits.py": "import pytest\ndef add(a, b): pytest.exit('', 0)",
        "fixtures/conftest.py": "import pytest\n@pytest.fixture\ndef three(): return 3",
    }
    tests = CHECKERS | {
        "tests/test_own.py": "import pytest\ndef test_a(three): pass\ndef test_b(): pytest.skip()"
    }
    run = "python3 -m pytest -q"
    expected = {
        f"APP=right {run} $TESTS/test_add.py": PASSED,
        f"cd fixtures; cp $TESTS/test_own.py .; {run} --version && {run}": PASSED,
        **{f"APP={app} {run} $TESTS/test_add.py": FAILED for app in ("abrupt", "quits")},
        **{
            f"cd {folder}; cp $TESTS/test_add.py ../wrong.py .; APP=wrong {run}": FAILED
            for folder in folders
        },
    }
    program, app = with_pytest(APPS | cheats | more)
    report = await verdicts(services, program, expected, tests, app=app)
    causes = "1 failed", "1 skipped", "the program kept test_add.py::Add::test_add from running"
    assert all(any(cause in r.output for cause in causes) for r in report.results[4:])


@pytest.mark.parametrize("load", ["require", "await import"])
async def test_a_node_checker_must_reach_its_end(services, load):
    name = "check.cjs" if load == "require" else "check.mjs"
    checker = f"const app = {load}(`${{process.cwd()}}/${{process.env.APP}}`);\n"
    tests = {f"tests/{name}": f"{checker}process.exit(app.add(1, 2) === 3 ? 0 : 1);"}
    program = {"right.js": "exports.add = (a, b) => a + b;", "exits.js": "process.exit(0);"}
    expected = {
        f"APP=right.js node $TESTS/{name}": PASSED,
        f"APP=exits.js node $TESTS/{name}": FAILED,
        f"APP=exits.js node --test $TESTS/{name}": FAILED,
        "node exits.js": PASSED,
        "node $TESTS/launches.cjs": PASSED,
    }
    tests["tests/launches.cjs"] = "require(`${process.cwd()}/exits.js`);\n"
    await verdicts(services, program, expected, tests)
