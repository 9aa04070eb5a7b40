"""Case files as people save them: each gives the clean file's cases, or names the cause."""

import datetime
import io
import json

import openpyxl
import pytest

from proctor import loader
from proctor.errors import BadInput
from proctor.kinds.suite.descriptions import describe_expectation
from tests.support.folders import write

ROWS = [
    ["id", "input", "expected", "expected 2"],
    ["007", 'Is it "free", café;\nor not?', "no", "1.10"],
    ["N/A", "", "007", ""],
]
CLEAN = 'id,input,expected,expected 2\n007,"Is it ""free"", café;\nor not?",no,1.10\nN/A,,007,\n'
CASES = [
    ("007", 'Is it "free", café;\nor not?', ['contains "no"', 'contains "1.10"']),
    ("N/A", "", ['contains "007"']),
]
AS_DATA = [
    {"id": r[0], "input": r[1], "expect": [cell for cell in r[2:] if cell]} for r in ROWS[1:]
]
AS_YAML = """
- id: 007
  input: "Is it \\"free\\", café;\\nor not?"
  expect: [no, 1.10]
- {id: N/A, input: , expect: 007}
"""


def delimited(delimiter):
    return CLEAN.replace(", c", "\0").replace(",", delimiter).replace("\0", ", c")


def workbook(rows, formats=None, more_sheets=()):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for sheet, content in [(book.active, rows), *((book.create_sheet(), r) for r in more_sheets)]:
        for row in content:
            sheet.append(row)
    for cell, style in (formats or {}).items():
        book.active[cell].number_format = style
    book.save(saved)
    return saved.getvalue()


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(name, content, **more):
        path = write(tmp_path, {name: content, **more}).joinpath(name).relative_to(tmp_path)
        return loader.load(loader.read(path)).suite.cases

    return load


def told(cases):
    return [
        (c.id, c.question.input, list(map(describe_expectation, c.expectations))) for c in cases
    ]


TYPED = [ROWS[0], [7, ROWS[1][1], "no", 1.1], ["N/A", None, 7]]
FORMS = {
    "clean.csv": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf-16.csv": delimited("\t").encode("utf-16"),
    "windows.CSV": delimited(";").replace("\n", "\r\n").encode("cp1252"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "tabs.tsv": delimited("\t"),
    "sep.csv": "sep=;\n" + delimited(";"),
    "title.csv": 'Our "best" questions, and answers\n\n,,,\n' + CLEAN + ",,,\n\n",
    "headers.csv": CLEAN.replace("id,input,expected,expected 2", " ID , Question,ANSWER,Answer 2"),
    "notes.csv": CLEAN.replace("2\n", "2,Owner\n").replace("1.10\n", "1.10,me\n"),
    "joined.csv": CLEAN.replace("N/A", "id,input,expected,expected 2\nN/A"),
    "text.xlsx": workbook([["Title"], [], *ROWS], more_sheets=[[["Notes"]]]),
    "typed.xlsx": workbook(TYPED, {"A2": "000", "D2": "0.00", "C3": "000"}),
    "list.json": json.dumps(AS_DATA, indent="\t").replace('"1.10"', "1.10"),
    "object.json": json.dumps({"cases": AS_DATA}),
    "lines.jsonl": "\n\n".join(map(json.dumps, AS_DATA)),
    "list.yaml": AS_YAML,
    "suite.yml": f"cases:{AS_YAML}",
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_cases(load, name):
    assert told(load(name, FORMS[name])) == CASES


def test_a_benchmark_may_name_its_case_file(load):
    manifest = "kind: suite\npass_threshold: 50%\ncases: data/all.csv\n"
    cases = load("benchmark.yaml", manifest, **{"data/all.csv": CLEAN})
    assert (told(cases), cases[0].pass_threshold) == (CASES, 0.5)


ONE = "- input: a\n  expect:\n"
FAULTS = [
    ("a.csv", "id,input,expected\nx,a,b\n\nx,c,d\n", "4: the id 'x' is used at line 2 too"),
    ("a.csv", 'input,expected\n"two\nlines",b\nc, \n', "4: the case 'case-2' expects nothing"),
    ("a.csv", "input,expected_regex\na,(\n", "2: '(' is not a valid regex"),
    ("a.csv", "input,expected\nHi, you,b\n", "2: this row has 3 cells and the header 2"),
    ("a.csv", 'Title\ninput,expected\na,b\n"open,c\nd,e\n', "4: a quoted cell does not end"),
    ("a.csv", "id,input,expected\na,b,1\nTotal,,1\n", "3: this looks like a row of sums"),
    ("a.csv", "input,expected,regex\n", "1: the column 'regex' would be ignored"),
    ("a.xlsx", workbook([ROWS[0], ["a", "b", "#REF!"]]), "2: the cell C2"),
    ("a.yaml", "- input: a\n  expect: null\n", "2: null expects nothing"),
    ("a.csv", "ask,reply\na,b\n", "1: found no header row"),
    ("a.csv", "", "1: the file is empty"),
    ("a.csv", "input,expected\n", "1: there are no cases"),
    ("a.csv", "question,prompt,answer\n", "1: question and prompt could each be the input"),
    ("a.csv", "input,expected,expcted\n", "1: the column 'expcted' would be ignored"),
    ("a.csv", "input;expected;max_latency\na;b;1,5\n", "2: 'max_latency' must be a number"),
    ("a.xlsx", workbook([ROWS[0], ["a", "b", datetime.time(9)]]), "2: the cell C2 is a date"),
    ("a.xlsx", workbook([ROWS[0], ["a", "b", "=1+1"]]), "2: the cell C2 is a date, a formula"),
    ("a.xlsx", workbook(ROWS, more_sheets=[ROWS]), " several sheets hold cases"),
    ("a.xlsx", workbook(ROWS)[:200], " not a readable .xlsx file"),
    ("a.jsonl", '{"input": "a", "expect": "b"}\n{"input": "a",}', "2: not valid JSON"),
    (
        "a.json",
        '[\n{"input": "a", "expect": "b"},\n{"input": "a"}]',
        "3: the case 'case-2' expects",
    ),
    ("a.yaml", "- inptu: a\n", "1: unknown key 'inptu'; did you mean 'input'?"),
    ("a.yaml", ONE + "    - Note: this\n", "3: unknown key 'Note'"),
    ("a.yaml", ONE + "    - ''\n", "3: an item of 'expect' is empty"),
    ("a.yaml", ONE + "    - any: []\n", "3: 'any' is empty"),
    ("a.yaml", ONE + '    - regex: "\\bword"\n', "3: '\ufffdword' is not a valid regex: in double"),
    ("a.yaml", ONE + "    - {contains: b, weight: 0}\n", "3: 'weight' must be a number above 0"),
    ("a.yaml", ONE + "    - {not: b, weight: 2}\n", "3: 'not' is a constraint"),
    (
        "a.yaml",
        "pass_threshold: 70\ncases: []\n",
        "1: 'pass_threshold' must be a number from 0 up to 1",
    ),
    ("a.yaml", "cases: ../other.csv\n", "1: 'cases' must name a file inside"),
    (
        "a.csv",
        "q,__expected\na,javascript:output.length > 1\n",
        "2: promptfoo's 'javascript' is not",
    ),
    ("a.csv", "q,__expected\na,not-similar(0.8):b\n", "2: promptfoo's 'similar' is not"),
    ("a.csv", "q,__expected\na,is-json\n", "2: promptfoo's 'is-json' is not"),
    ("a.csv", "q,__expected\na,file://check.py\n", "2: promptfoo's 'file' is not"),
    ("a.csv", "q,__expected\na,contains:{{q}}\n", "2: 'contains:{{q}}' refers to a file or a"),
    ("a.csv", "q,__expected,__threshold\n", "1: promptfoo's column '__threshold' is not"),
    ("a.csv", "language,text,__expected\n", "1: promptfoo would join the columns"),
]


@pytest.mark.parametrize(("name", "content", "message"), FAULTS, ids=[f[2] for f in FAULTS])
def test_a_fault_is_named_with_its_file_and_line(load, name, content, message):
    with pytest.raises(BadInput) as refusal:
        load(name, content)
    assert str(refusal.value).startswith(f"{name}:{message}")


def test_columns_for_each_kind_of_expectation(load):
    header = "input,expected_any,expected_not,Expected regex,expected_judge,max_cost,tags"
    (case,) = load("a.csv", f'{header}\na,b | c,d,e+,Is kind,$0.01,"x, y"\n')
    assert told([case])[0][2] == [
        *("costs at most $0.0100", 'contains "b" or "c"', 'does not contain "d"'),
        *("matches /e+/", "judge: Is kind"),
    ]
    assert case.tags == ["x", "y"]


def test_promptfoos_cells(load):
    cells = {
        "Paris": 'equals "Paris"',
        "Note: a: b": 'equals "Note: a: b"',
        "contains: Paris": 'contains "Paris"',
        "not-icontains:sorry": 'does not contain "sorry"',
        "contains-any:a, b": 'contains "a" or "b"',
        "contains-all:a,b": 'contains "a" and "b"',
        "starts-with:A.": r"matches /^A\./",
        "grade: is polite": "judge: is polite",
        "llm-rubric:is brief": "judge: is brief",
        "latency(1500)": "takes at most 1.5 s",
    }
    header = ",".join(f"__expected{n}" for n in range(len(cells)))
    row = ",".join(f'"{cell}"' for cell in cells)
    (case,) = load("a.csv", f"body,__description,{header}\nHi,mine,{row}\n")
    assert told([case]) == [("case-1", "Hi", list(cells.values()))]
    assert [each.match_case for each in case.expectations[:4]] == [True, True, True, False]
    assert case.pass_threshold == 1


def test_folded_text_and_named_expectations(load):
    (case,) = load("a.yaml", "- input: >-\n    one\n    two\n  expect: {regex: a+, name: says a}\n")
    assert told([case]) == [("case-1", "one two", ["says a"])]


def test_compound_headers(load):
    header = "input,expected_not_regex,expected not any,expected_contains_any,expect_2"
    (case,) = load("a.csv", f"{header}\na,b+,c|d,e|f,g\n")
    assert told([case])[0][2] == [
        *("does not match /b+/", 'does not contain "c" or "d"'),
        *('contains "e" or "f"', 'contains "g"'),
    ]


@pytest.mark.parametrize(
    ("saved", "text"),
    [
        ('"Sign:\n""Sale"" is on"', 'Sign:\n"Sale" is on'),
        ('"Sale" is on', '"Sale" is on'),
        ("\u201egro\u00df\u201c", "\u201egro\u00df\u201c"),
    ],
)
def test_quotes_in_a_windows_tsv(load, saved, text):
    (case,) = load("a.tsv", f"expected\tinput\na\t{saved}\n".encode("cp1252"))
    assert case.question.input == text


def test_numbers_as_excel_shows_them(load):
    formats = {"B2": "0%", "C2": "0", "D2": "0.00", "E2": '"$"#,##0.00'}
    rows = [["input", *["expected"] * 4], ["a", 0.125, 2.5, 1.005, -1234]]
    (case,) = load("a.xlsx", workbook(rows, formats))
    assert [each.contains.any[0] for each in case.expectations] == [
        "13%",
        "3",
        "1.01",
        "-$1,234.00",
    ]


def test_an_answer_beside_what_is_expected_is_not_expected(load):
    cases = load("a.jsonl", '{"question": "a", "answer": "b", "expected": "c"}')
    assert told(cases) == told(load("a.csv", "question,answer,expected\na,b,c"))
