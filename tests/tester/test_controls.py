"""Steps for sliders, canvases, files and dialogs, and the assertions that go with them."""

import io

import pytest
from ruamel.yaml import YAML

from proctor.loader import scripts, yaml_nodes
from proctor.tester.browser import tries
from proctor.v1.trial_pb2 import OUTCOME_FAILED as FAILED
from tests.support.apps import page

STUDIO = r"""
<p id=out role=status>nothing</p><s><span>Old</span></s>
<input aria-label=Size type=range max=255 oninput="out.textContent=this.value">
<input aria-label=Ink id=ink type=color><input aria-label=Day type=date oninput="out.textContent=this.value">
<input aria-label=Keys onkeyup="out.textContent += event.key">
<span draggable=true>Card</span><span ondragover="event.preventDefault()" ondrop="out.textContent='dropped'">Bin</span>
<button onclick="out.textContent='I am '+prompt('Your name?', 'nobody')">Ask</button>
<button onclick="console.log('pressed', {a: {key: 7}})">Loud</button><button>Quiet</button>
<a download=note.txt href="data:text/plain,BM%00%FFhello">Save</a>
<button onclick="pick()">Save as</button>
<label>Open<input type=file hidden onchange="show(this.files[0])"></label>
<button onclick="showOpenFilePicker().then(async ([one]) => show(await one.getFile()))">Pick</button>
<li>Tea <select><option>Hot<option disabled>Ice cold</select> now</li>
<div style="height: 900px"></div>
<canvas id=sheet width=4 height=4 style="width: 200px; border: 30px solid; image-rendering: pixelated"></canvas>
<script>
const show = async (file) => out.textContent = `${file.name} ${file.size}`;
const pick = async () => {
  const stream = await (await showSaveFilePicker({suggestedName: "b.txt"})).createWritable();
  await stream.write("picked"); await stream.close();
};
sheet.onmousedown = sheet.onmousemove = (event) => {
  const pen = Object.assign(sheet.getContext("2d"), {fillStyle: ink.value});
  if (event.buttons) pen.fillRect(event.offsetX / 50 | 0, event.offsetY / 50 | 0, 1, 1);
};
</script>
"""  # noqa: E501
OUT, CONSOLE = {"role": "status"}, {"log": "console"}


def click(text):
    return {"click": {"text": text}}


def reads(text):
    return {"expect": OUT, "equals": text}


def spot(across, down):
    return {"css": "canvas", "at": [across, down]}


PASSING = {
    "inputs": [
        *({"fill": {"label": "Size"}, "value": "200"}, reads("200")),
        *({"fill": {"label": "Day"}, "value": "2040-03-15"}, reads("2040-03-15")),
        *({"type": {"label": "Keys"}, "value": "ab"}, {"expect": OUT, "matches": r"15ab$"}),
        {"expect": {"label": "Keys"}, "equals": "AB"},
        *({"drag": {"text": "Card"}, "to": {"text": "Bin"}}, reads("dropped")),
        {"expect": {"text": "Old"}, "style": "text-decoration-line: line-through"},
    ],
    "a menu": [
        {"expect": {"role": "listitem"}, "equals": "Tea Hot now"},
        {"expect": {"role": "option", "name": "Ice cold"}, "visible": True, "enabled": False},
        {"expect": {"role": "option"}, "count": 2},
    ],
    "a canvas": [
        {"fill": {"label": "Ink"}, "value": "#ff8000"},
        {"click": spot(0.01, 0.99)},
        {"expect": spot(0.2, 0.8), "color": "#ff8000"},
        {"expect": spot(0.3, 0.8), "color": "#ffffff"},
        {"drag": spot(0.1, 0.1), "to": spot(0.9, 0.1)},
        {"expect": spot(0.6, 0.1), "color": "#FF8000"},
    ],
    "dialogs": [
        *(click("Ask"), reads("I am nobody"), {"expect": {"log": "dialogs"}, "contains": "name"}),
        *({"dialogs": "accept", "value": "007"}, click("Ask"), reads("I am 007")),
        *({"dialogs": "accept", "value": ["", "b"]}, click("Ask"), reads("I am")),
        *(click("Ask"), reads("I am b")),
        *({"dialogs": "dismiss"}, click("Ask"), reads("I am null")),
    ],
    "the console": [
        *(click("Loud"), {"expect": CONSOLE, "equals": 'pressed {"a":{"key":7}}', "count": 1}),
        *(click("Quiet"), {"expect": CONSOLE, "count": 0}),
    ],
    "files": [
        {"download": {"text": "Save"}, "file": "a"},
        {"expect": {"file": "a"}, "matches": "^BM.*hello$"},
        *({"upload": {"text": "Open"}, "file": "a"}, reads("note.txt 9")),
        {"download": {"text": "Save as"}, "file": "b"},
        *({"upload": {"text": "Pick"}, "file": "b"}, reads("b.txt 6")),
        *({"upload": {"text": "Open"}, "file": "c.csv", "value": "1,2"}, reads("c.csv 3")),
    ],
}
FAILING = {
    "equals": ([reads("no")], 'found "nothing"'),
    "matches": ([{"expect": OUT, "matches": "^thing"}], 'found "nothing"'),
    "color": ([{"expect": spot(0.5, 0.5), "color": "#f0f0f0"}], "found #ffffff"),
    "style": ([{"expect": OUT, "style": "text-decoration-line: line-through"}], 'found "none"'),
    "spaces": (
        [{"fill": {"label": "Keys"}, "value": " a"}, {"expect": {"label": "Keys"}, "value": "a"}],
        'found "␣a"',
    ),
    "an old message": ([click("Loud"), click("Quiet"), {"expect": CONSOLE}], "found no text"),
    "download": ([{"download": {"text": "Quiet"}, "file": "a"}], "no download began"),
    "upload": (
        [{"upload": {"text": "Quiet"}, "file": "a", "value": "a"}],
        "no file chooser opened",
    ),
}


async def test_each_control_can_be_worked(services):
    tests = [{"name": name, "exact": True, "script": script} for name, script in PASSING.items()]
    report = await services.test(page(STUDIO), tests)
    assert [(result.name, result.reason) for result in report.results] == [(n, "") for n in PASSING]


@pytest.mark.slow
async def test_each_finding_can_fail(services, monkeypatch):
    monkeypatch.setattr(tries, "_STEP_SECONDS", 1.5)
    tests = [
        {"name": name, "exact": True, "script": [*steps, {"expect": OUT}]}
        for name, (steps, _) in FAILING.items()
    ]
    report = await services.test(page(STUDIO), tests)
    found = {
        each.name: (each.outcome, each.reason.replace(", but ", ": ").rpartition(": ")[2])
        for each in report.results
    }
    assert found == {name: (FAILED, reason) for name, (_, reason) in FAILING.items()}


@pytest.mark.parametrize("name", PASSING)
def test_a_script_that_is_written_back_reads_the_same(name):
    def load(data):
        YAML().dump(data, text := io.BytesIO())
        return scripts.load(yaml_nodes.parse(text.getvalue(), "script"))

    steps = load([*PASSING[name], {"press": OUT, "key": "Enter"}, {"fill": OUT, "value": ""}])
    assert load([scripts.as_data(step) for step in steps]) == steps
