"""Scripts in the real browser: each step does its job, and each assertion can fail."""

import io
import zipfile

import pytest

from proctor.tester.browser import tries
from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED as UNSCORED
from tests.support.apps import HELLO, page
from tests.support.services import embedded
from tests.support.web import web_server

FORM = """
<p id=out role=status>nothing</p><p>Not done</p><p hidden>Secret</p><p>a/b (1) "c" >> é</p>
<button ondblclick="out.textContent='twice'" onmouseover="this.title='over'">Twice</button>
<button onclick="out.textContent=confirm('Sure?')">Ask</button><button disabled>Off</button>
<button onclick="localStorage.n=+(localStorage.n??0)+1">Count</button>
<span onmouseover="out.textContent='hovered'">Tip</span>
<input placeholder=Name onkeydown="if (event.key=='Enter') out.textContent='hi '+this.value">
<label>Agree <input type=checkbox></label>
<select aria-label=Size><option value=s>Small<option value=l>Large</select>
<ul><li>Tea <button onclick="this.parentNode.remove()">Drop</button>
<li>Milk <button onclick="this.parentNode.remove()">Drop</button></ul>
<button onclick="while (true);">Freeze</button>
<script>console.log("loaded"); if (localStorage.n) out.textContent = "count " + localStorage.n
</script>
"""
NAME, AGREE, SIZE = {"placeholder": "name"}, {"label": "Agree"}, {"label": "Size"}
ITEM = {"role": "listitem"}


def click(name, **more):
    return {"click": {"role": "button", "name": name, **more}}


def says(text):
    return {"expect": {"role": "status"}, "contains": text}


COUNTS_ONCE = [click("Count"), {"reload": True}, says("count 1")]
PASSING = {
    "typing": [
        {"fill": NAME, "value": "007"},
        {"press": NAME, "key": "Enter"},
        says("HI 007"),
        {"expect": NAME, "value": "007", "enabled": True},
    ],
    "pointing": [
        *({"double_click": {"text": "Twice"}}, says("twice")),
        *({"hover": {"text": "Tip"}}, says("hovered")),
        *(click("Ask"), says("true")),
    ],
    "choosing": [
        *({"check": AGREE}, {"check": AGREE}, {"expect": AGREE, "checked": True}),
        *({"uncheck": AGREE}, {"expect": AGREE, "checked": False}),
        *({"select": SIZE, "value": "large"}, {"expect": SIZE, "selected": "Large"}),
    ],
    "finding": [
        click("Drop", within=ITEM | {"has_text": "Tea"}),
        {"expect": ITEM | {"nth": 0}, "contains": "Milk"},
        {"expect": ITEM, "count": 1},
        {"expect": {"text": "Secret"}, "visible": False},
        {"expect": {"text": 'A/b (1) "c" >> é'}},
    ],
    "a fresh context": COUNTS_ONCE,
    "another fresh context": COUNTS_ONCE,
}
FAILING = {
    "whole text": ({"expect": {"text": "Done"}}, "no such element is shown"),
    "hidden": ({"expect": {"text": "Secret"}}, "no such element is shown"),
    "visible": ({"expect": ITEM, "visible": False}, "it is visible"),
    "count": ({"expect": ITEM, "count": 3}, "found 2"),
    "contains": (says("something"), 'found "nothing"'),
    "value": ({"expect": SIZE, "value": "l"}, 'found "s"'),
    "selected": ({"expect": SIZE, "selected": "Large"}, 'found "Small"'),
    "checked": ({"expect": AGREE, "checked": True}, "it is unchecked"),
    "enabled": ({"expect": {"text": "Off"}, "enabled": True}, "it is disabled"),
    "ambiguous": (click("Drop"), "more than one element fits"),
    "unusable": (click("Off"), "it cannot be used"),
}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(tries, "_STEP_SECONDS", 1.5)


async def test_every_kind_of_step_works(services):
    tests = [{"name": name, "script": script} for name, script in PASSING.items()]
    report = await services.test(page(FORM), tests)
    assert [(result.name, result.reason) for result in report.results] == [(n, "") for n in PASSING]
    assert report.outcome == PASSED


@pytest.mark.slow
async def test_every_kind_of_assertion_can_fail_and_leaves_evidence(services, impatient):
    tests = [
        {"name": name, "exact": True, "script": [step, says("nothing")]}
        for name, (step, _) in FAILING.items()
    ]
    report = await services.test(page(FORM), tests)
    found = {
        result.name: (result.outcome, result.reason.replace(", but ", ": ").rpartition(": ")[2])
        for result in report.results
    }
    assert found == {name: (FAILED, reason) for name, (_, reason) in FAILING.items()}
    evidence, artifacts = report.results[0].evidence, services.client.artifacts
    assert "log: loaded" in evidence.console
    assert (await artifacts.get(evidence.screenshot_digest)).startswith(b"\x89PNG")
    trace = zipfile.ZipFile(io.BytesIO(await artifacts.get(evidence.trace_digest)))
    assert b"Done" in trace.read("trace.trace")


@pytest.mark.slow
async def test_what_no_one_can_decide_is_unscored(services, impatient):
    tests = [
        *HELLO,
        {"name": "in words", "check": "It greets."},
        {"name": "may not fit", "check": "It greets.", "script": [{"expect": {"text": "Hi"}}]},
    ]
    report = await services.test(page(), tests)
    assert [result.outcome for result in report.results] == [PASSED, UNSCORED, UNSCORED]
    assert report.outcome == UNSCORED
    assert "no script, and no model" in report.reason


@pytest.mark.slow
async def test_a_page_that_loops_fails_and_hangs_nothing(services, impatient, monkeypatch):
    monkeypatch.setattr("proctor.tester.browser.visit._BRIEF_SECONDS", 1)
    freezes = {
        "name": "a",
        "exact": True,
        "timeout": 6,
        "script": [click("Freeze"), says("nothing")],
    }
    report = await services.test(page(FORM), [freezes, {"name": "b", "script": [says("nothing")]}])
    assert [result.outcome for result in report.results] == [FAILED, PASSED]


COUNTER = page(
    """<main><button onclick="fetch('/n').then(r=>r.text()).then(t=>this.after(t))">Go"""
)
COUNTER["server.js"] = COUNTER["server.js"].replace(
    "response.end(page)",
    """if (request.url != "/n") return response.end(page);
    const fs = require("fs");
    fs.appendFileSync("presses", "x");
    response.end(`${fs.readFileSync("presses").length}`)""",
)


def counts(name, number):
    script = [click("Go"), {"expect": {"role": "main"}, "contains": f"Go{number}"}]
    return {"name": name, "exact": True, "script": script}


@pytest.mark.slow
async def test_what_another_test_left_on_the_server_fails_no_one(services, impatient):
    report = await services.test(COUNTER, [counts("a", 1), counts("b", 1)])
    assert report.outcome == PASSED
    assert any(result.reason.startswith("passed on a second try") for result in report.results)


@pytest.mark.slow
async def test_what_a_first_try_left_on_the_server_passes_no_one(services, impatient):
    assert (await services.test(COUNTER, [counts("a", 2)])).outcome == FAILED


@pytest.mark.slow
async def test_an_absence_must_last(services, impatient):
    html = "<button onclick=\"setTimeout(() => this.outerHTML += '<li>Oops', 100)\">Add</button>"
    script = [click("Add"), {"expect": ITEM, "count": 0}]
    report = await services.test(page(html), [{"name": "a", "exact": True, "script": script}])
    assert report.outcome == FAILED


@pytest.mark.slow
@pytest.mark.parametrize(("how", "outcome"), [("async", FAILED), ("defer", UNSCORED)])
async def test_only_a_script_that_the_page_needs_excuses_it(services, impatient, how, outcome):
    html = f"<p>Hi</p><script {how} src=https://cdn.invalid/a.js></script>"
    report = await services.test(page(html), HELLO)
    assert (report.outcome, report.counts_as_zero) == (outcome, outcome == UNSCORED)


async def test_an_app_may_load_its_code_from_an_allowed_host(services, site):
    site.pages["/lib.js"] = 200, "text/javascript", "document.write('<p>Hello</p>')"
    report = await services.test(page(f"<script src={site.url}/lib.js></script>"), HELLO)
    assert report.outcome == PASSED


@pytest.mark.slow
async def test_an_app_whose_code_we_kept_from_it_is_unscored(services):
    html = "<script src=https://cdn.invalid/react.js></script><script>React.render()</script>"
    report = await services.test(page(html), HELLO)
    assert (report.outcome, report.counts_as_zero) == (UNSCORED, True)
    assert "cdn.invalid could not be reached; allow it in PROCTOR_ALLOWED_HOSTS" in report.reason


@pytest.mark.parametrize("sandbox", ["local", "none"])
async def test_the_browser_reaches_nothing_else(tmp_path, site, sandbox):
    site.pages["/allowed"] = 200, "text/plain", ""
    with web_server() as private:
        html = f"""<p>Waiting</p><script>
          const get = (url) => fetch(url, {{ mode: "no-cors" }}).catch(() => {{}});
          Promise.all([
            get("{private.url}/fetch"), get("http://localhost:{private.port}/by-name"),
            get("{site.url}/allowed?{sandbox}"),
            new Promise((done) => new WebSocket("ws://127.0.0.1:{private.port}/").onerror = done),
          ]).then(() => document.body.innerHTML = "<p>Hello</p>");
        </script><iframe src="{private.url}/frame"></iframe>"""
        async with embedded(tmp_path, sandbox=sandbox, allowed_hosts=(site.url,)) as services:
            report = await services.test(page(html), HELLO)
    assert (report.outcome, report.sandbox) == (PASSED, sandbox)
    assert private.requests == []
    assert f"/allowed?{sandbox}" in site.requests
