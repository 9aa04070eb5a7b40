"""Finding, installing and starting apps, and whose fault it is when that fails."""

import json
import socket

import pytest

from proctor import loader
from proctor.programs.project import find_project
from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED as UNSCORED
from tests.support.apps import HELLO, SERVER, inside, package, page
from tests.support.command import TODOLIST
from tests.support.folders import files
from tests.support.leaks import no_temporary_file_left_open
from tests.support.services import embedded
from tests.support.web import web_server

# As Create React App does, it opens its port at once and answers only when it has compiled.
LATE = SERVER.replace(
    "response.end(page)", "setTimeout(() => response.end(page), ready - Date.now())"
)
LATE += "const ready = Date.now() + 2000;"


@pytest.mark.parametrize(
    ("program", "folder"),
    [
        (package() | inside("docs", package()), ""),
        (inside("app", package() | inside("demo", package())), "app"),
        ({"package.json": "{}"} | inside("app", package()), "app"),
        (inside("tools", {"package.json": "{"}) | inside("web", package()), "web"),
        (inside("app", page()), "app"),
    ],
)
def test_finds_the_project(program, folder):
    assert find_project(files(program)) == folder


@pytest.mark.slow
@pytest.mark.parametrize(
    "program",
    [
        pytest.param(inside("my app", page() | package()), id="one folder down"),
        pytest.param(page() | package("BIND=::1 node server.js"), id="only on ::1"),
        pytest.param(page() | package("node server.js >log 2>&1 & true"), id="in the background"),
        pytest.param(page() | {"server.js": LATE}, id="answers late"),
    ],
)
async def test_starts_an_app(services, program):
    report = await services.test(program, HELLO)
    assert report.outcome == PASSED, report


@pytest.mark.slow
async def test_a_large_apps_temporary_files_are_closed(services):
    async with no_temporary_file_left_open():
        report = await services.test(page() | package() | {"data": bytes(3 << 20)}, HELLO)
    assert report.outcome == PASSED, report


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "reason"),
    [
        ({"README": "hi"}, "it has no package.json"),
        (inside("a", package()) | inside("b", package()), "no package.json above a, b"),
        ({"package.json": "{,"}, "does not install: `npm install` exited with status 1: npm"),
        ({"package.json": "{}"}, 'Missing script: "start"'),
        ({"server.js": "require('absent')"}, "Cannot find module 'absent'"),
        ({"server.js": "setInterval(() => {}, 1000)"}, "nothing answered on port 3000 in 3 s"),
        (page("<script>render()</script>"), "stays blank: ReferenceError: render is not defined"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_app_that_does_not_start_fails_whatever_its_interface(services, program, reason):
    limit = 3 if "in 3 s" in reason else 60
    tests = [{"name": "in words", "check": "It greets."}]
    report = await services.test(program, tests, app={"start_timeout": limit})
    assert report.outcome == FAILED
    assert reason in report.reason


async def test_an_app_that_dies_under_test_fails(services):
    script = [{"click": {"text": "Quit"}}, {"expect": {"text": "Oops"}, "count": 0}]
    html = """<button onclick="fetch('/quit')">Quit</button>"""
    report = await services.test(page(html), [{"name": "a", "script": script}])
    assert report.outcome == FAILED
    assert "crashed while it was tested" in report.reason


@pytest.mark.slow
async def test_a_vite_app_that_does_not_compile_fails(services):
    program = loader.read(TODOLIST).under("references/tidy/program")
    report = await services.test(program | {"src/App.jsx": "export default <div"}, HELLO)
    assert report.outcome == FAILED
    assert "does not compile" in report.reason
    assert "App.jsx" in report.reason
    assert (await services.client.artifacts.get(report.evidence.screenshot_digest))[1:4] == b"PNG"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "outcome", "reason"), [(404, FAILED, "E404"), (503, UNSCORED, "E503")]
)
async def test_a_registrys_outage_is_not_a_wrong_package(
    tmp_path, monkeypatch, status, outcome, reason
):
    program = package(dependencies={"left-pad": "1"}) | {".npmrc": "fetch-retries=0"}
    with web_server() as registry:
        registry.otherwise = status, "application/json", "{}"
        monkeypatch.setenv("npm_config_registry", registry.url)
        async with embedded(tmp_path) as services:
            report = await services.test(program, HELLO)
    assert "/left-pad" in registry.requests
    assert (report.outcome, report.counts_as_zero) == (outcome, False)
    assert reason in report.reason


@pytest.mark.slow
async def test_a_package_that_is_sure_to_fail_gains_a_program_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("proctor.scheduler.dispatch.calls.TRIES", 1)
    program = package(dependencies={"chosen": "1"}) | {".npmrc": "fetch-retries=0"}
    with web_server() as registry:
        registry.pages["/chosen"] = 503, "application/json", "{}"
        monkeypatch.setenv("npm_config_registry", registry.url)
        async with embedded(tmp_path) as services:
            report = await services.test(program, HELLO)
    assert (report.outcome, report.counts_as_zero) == (UNSCORED, True)


@pytest.mark.slow
async def test_a_time_out_of_the_install_or_the_start_counts_only_if_it_recurs(services):
    def slow_once(name):
        return f"test -e ~/{name} || {{ touch ~/{name}; sleep 60; }}"

    app = {
        "install": f"mkdir built || exit; {slow_once('installed')}",
        "start": f"{slow_once('started')}; node server.js",
        "install_timeout": 1,
        "start_timeout": 3,
    }
    report = await services.test(page(), HELLO, app=app)
    assert report.outcome == PASSED, report


@pytest.mark.parametrize("app", [{"install": "no-such-pm install"}, {"start": "no-such-pm start"}])
async def test_a_tool_that_the_machine_lacks_is_not_the_programs_fault(services, app):
    report = await services.test(page(), HELLO, app=app)
    assert report.outcome == UNSCORED
    assert "the sandbox has no no-such-pm" in report.reason


async def test_a_refusal_during_the_install_does_not_excuse_the_start(services):
    ping = "python3 -c 'import urllib.request as r; r.urlopen(\"http://stats.invalid\")' || true"
    report = await services.test({"server.js": "syntax error 403"}, HELLO, app={"install": ping})
    assert report.outcome == FAILED


async def test_a_program_cannot_fake_an_outage(services):
    fake = {"preinstall": "echo npm error code E503; exit 1"}
    manifest = json.dumps({"scripts": fake, "dependencies": {"is-number": "7.0.0"}})
    assert (await services.test({"package.json": manifest}, HELLO)).outcome == FAILED


@pytest.mark.slow
async def test_a_registry_that_stalls_is_an_outage(tmp_path, monkeypatch):
    monkeypatch.setattr("proctor.scheduler.dispatch.calls.TRIES", 1)
    monkeypatch.setattr("proctor.gateway.outages._PROBE_SECONDS", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("npm_config_registry", f"http://127.0.0.1:{silent.getsockname()[1]}")
        async with embedded(tmp_path) as services:
            program = package(dependencies={"left-pad": "1"})
            report = await services.test(program, HELLO, app={"install_timeout": 4})
    assert (report.outcome, report.counts_as_zero) == (UNSCORED, False)
    assert "downloads did not finish" in report.reason


@pytest.mark.challenges
@pytest.mark.timeout(1200)  # it installs over a thousand packages
async def test_create_react_app(services):
    manifest = {
        "scripts": {"start": "react-scripts start"},
        "dependencies": {"react": "18.3.1", "react-dom": "18.3.1", "react-scripts": "5.0.1"},
        "browserslist": ["last 1 chrome version"],
    }
    program = {
        "package.json": json.dumps(manifest),
        "public/index.html": "<!doctype html><html><head></head><body><div id=root></div></body>",
    }
    for source, outcome, reason in (
        ("<p>Hello</p>", PASSED, ""),
        ("<p>Hello", FAILED, "not compile"),
    ):
        program["src/index.js"] = (
            'import { createRoot } from "react-dom/client";\n'
            f'createRoot(document.getElementById("root")).render({source});\n'
        )
        report = await services.test(inside("my-app", program), HELLO)
        assert report.outcome == outcome, report
        assert reason in report.reason
        assert "copied from the install" in report.log


@pytest.mark.slow
async def test_an_app_gains_nothing_by_keeping_its_files_from_being_restored(services):
    program = page("<p>Goodbye</p>") | {"data/notes": "none"}
    program["server.js"] += """
        require("fs").writeFileSync("data/notes", "some");
        require("fs").chmodSync("data", 0o555);
    """
    report = await services.test(program, HELLO)
    assert (report.outcome, report.counts_as_zero) == (UNSCORED, True), report
