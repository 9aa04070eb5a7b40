"""What the model is shown, and what its refs and assertions mean after the page has changed."""

import random
import re

import pytest

from proctor.loader import scripts
from proctor.tester.browser import tries
from proctor.tester.model import observation
from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from proctor.v1.trial_pb2 import OUTCOME_PASSED as PASSED
from tests.support.apps import page
from tests.support.testing import Line, act, expect, finish, latest, plays, task

# Like React with positions for keys, it gives a row's nodes to the next item.
LIST = """<input aria-label=Title id=entry><button onclick="items.push(entry.value); draw()">Add</button>
<ul id=list></ul><button id=mode onclick="this.textContent = 'Delete all'">Edit</button>
<p>Welcome</p><p id=x1>Total: 0</p><p id=x2>Sent</p>
<section><h2>Hall</h2><p>free</p></section><section><h2>Attic</h2><p>free</p></section>
<button onclick="x2.textContent = 'Refused'">Send</button><button onclick="confirm('Sure?')">Ask</button>
<label>Rank <select><option>Low rank<option>High rank</select></label>
<input type=checkbox aria-label=Done onclick="word.style.textDecoration = 'line-through'"><b id=word>Tea</b>
<script>
const items = [];
function draw() {
  entry.value = "";
  while (list.children.length < items.length) list.insertAdjacentHTML("beforeend",
    `<li><span></span><button onclick="items.splice(${list.children.length}, 1); draw()">Drop</button>`);
  [...list.children].forEach((row, n) => items[n] ? (row.firstChild.textContent = items[n]) : row.remove());
  x1.textContent = `Total: ${items.length}`;
}
</script>"""  # noqa: E501
ADD = [
    step
    for title in ("milk", "bread", "eggs")
    for step in (act("fill", Line("Title"), title), act("click", Line('"Add"')))
]
MESSAGE, SEND = {"css": "#x2"}, act("click", Line('"Send"'))
HOLDS = expect({"text": "Welcome"})


@pytest.mark.slow
async def test_a_ref_is_followed_only_while_it_means_the_same_thing(examine, provider):
    edit, drop = act("click", Line('"Edit"')), act("click", Line('"Drop"'))
    total, entry = Line("Total"), Line("Title")
    models = {
        "renamed": plays([edit, edit], [HOLDS]),
        "next item": plays(ADD, [drop, drop], [expect(total, "equals", "Total: 2")]),
        "edited": plays(
            [*ADD, act("fill", entry, "milk")],
            [
                act("fill", entry, "tea "),
                act("press", entry, "End"),
                expect(entry, "value", "tea "),
            ],
        ),
        "targets": plays(
            [
                *ADD,
                expect(total, "equals", "Total: 3"),
                expect(Line("free", 1), "equals", "free"),
                expect({"role": "combobox", "has_text": "High rank"}, "equals", "Low rank"),
                expect({"css": "label", "has_text": "Rank"}),
                act("click", Line('"Ask"')),
                expect({"role": "listitem", "nth": 0}, "contains", "milk"),
            ]
        ),
        "state": plays(
            [
                act("check", Line('"Done"')),
                act("select", Line("combobox"), "High rank"),
                ("inspect", {"target": {"css": "body"}}),
            ],
            [HOLDS],
        ),
    }
    results = {each.name: each for each in (await examine(models, LIST)).results}
    assert {(each.outcome, each.reason) for each in results.values()} == {(PASSED, "")}
    told = {
        name: [latest(each) for each in provider.requests if f"<{name}>" in task(each)]
        for name in models
    }
    assert re.search(r"Done.\nRefused: e\d+ has become something", told["renamed"][1])
    assert list(results["renamed"].steps).count('click button "Edit"') == 1
    assert "something else" in told["next item"][2]
    assert re.search(r'e\d+: button "Drop" in li with "milk"', told["next item"][2])

    assert results["edited"].steps[-1].endswith('to have the value "tea "')

    recorded = [scripts.as_data(step).get("expect") for step in results["targets"].recording.steps]
    assert recorded[6:8] == [
        {"css": "p", "has_text": "Total"},
        {"role": "paragraph", "within": {"css": "section", "has_text": "Attic"}},
    ]
    assert results["targets"].steps[-2:] == [
        'click button "Ask" (confirm: "Sure?")',
        'expect listitem (nth 0) to contain "milk"',
    ]

    first, changes = told["state"][:2]
    assert 'options "Low rank" [selected], "High rank"' in first
    assert re.search(r'^\+ +checkbox "Done" \[checked\]', changes, re.M)
    assert '+ Struck through:\n+   "Tea"' in changes
    assert 'button "Add" [ref' not in changes
    for live in 'aria-label="Done" checked', '<option selected="">High', "line-through":
        assert live in changes.partition("What changed")[0]


@pytest.mark.slow
async def test_an_old_message_is_not_new_and_a_failure_takes_one_turn(examine, provider):
    refused = expect(MESSAGE, "equals", "Refused", new=True)
    models = {
        "fresh": plays([SEND, refused, expect(MESSAGE, "contains", "fuse", new=True)]),
        "stale": plays([SEND, SEND, refused, finish("fail", "No answer.")], honest=False),
    }
    fresh, stale = (await examine(models, LIST)).results
    assert (fresh.outcome, stale.outcome) == (PASSED, FAILED)
    assert stale.reason.endswith("and be new, but the last action did not bring it up)")
    assert "new: true" in stale.evidence.script
    assert sum("<stale>" in task(each) for each in provider.requests) == 2  # one for each opinion


DESK = """<div id=log>Hall is booked</div><ul id=list></ul><input id=sum aria-label=Sum value=0>
<p>Open <b id=open_>2</b>, done <b id=done>1</b></p><main id=app><p>Old news</p></main>
<button onclick="list.innerHTML = '<li>Hall: booked'; log.append(' Saved'); sum.value = 42;
  open_.textContent = 1; done.textContent = 2; app.innerHTML += '<p>Fresh news'">Go</button>"""


@pytest.mark.slow
async def test_only_what_the_last_action_brought_up_is_new(services, monkeypatch):
    monkeypatch.setattr(tries, "_STEP_SECONDS", 1.5)
    log, go = {"css": "#log"}, {"click": {"text": "Go"}}
    new = [
        {"expect": log, "contains": "saved"},
        {"expect": {"label": "Sum"}, "equals": "42"},
        {"expect": {"css": "#done"}, "equals": "2"},
        {"expect": {"text": "Fresh news"}},
    ]
    old = [
        {"expect": log, "contains": "booked"},
        {"expect": log, "matches": "is booked"},
        {"expect": {"text": "Old news"}},
    ]
    tests = [
        {"name": str(n), "script": [go, *(step | {"new": True} for step in steps)]}
        for n, steps in enumerate([new, *([step] for step in old)])
    ]
    results = (await services.test(page(DESK), tests)).results
    assert ["did not bring it up" in each.reason for each in results] == [False, True, True, True]
    assert results[0].outcome == PASSED


def test_the_changes_show_where_a_line_was_inserted():
    items = [f"  listitem [ref=e{n}]" for n in range(9)]
    after = ["list:", *items[:4], "  listitem: new", *items[4:]]
    assert observation.update("\n".join(["list:", *items]), "\n".join(after)).splitlines()[1:] == [
        *("  list:", "    listitem [ref=e3]", "+   listitem: new")
    ]


@pytest.mark.parametrize("seed", range(20))
def test_the_changes_hold_every_line_that_came_or_went(seed):
    chance = random.Random(seed)
    old = [f"{'  ' * chance.randrange(4)}button [ref=e{n}]" for n in range(60)]
    new = [line + " [checked]" * (chance.random() < 0.05) for line in old if chance.random() < 0.95]
    lines = observation.update("\n".join(old), "\n".join([*new, "text: end"])).splitlines()
    assert lines[0] == "What changed on the page:"
    came, went = ({line[2:] for line in lines if line[0] == sign} for sign in "+-")
    assert set(old) - went | came == {*new, "text: end"}
