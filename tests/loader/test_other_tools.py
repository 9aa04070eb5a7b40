"""Case files in other tools' shapes, templates, and what the loader doubts."""

import json

import pytest

from proctor import loader
from proctor.errors import BadInput
from proctor.kinds.suite.descriptions import describe_expectation
from tests.support.folders import write


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(name, content, encoding="", **suite):
        """With `suite`, the file is named by a benchmark.yaml that has those keys."""
        is_text = isinstance(content, str | bytes)
        files = {name: content if is_text else json.dumps(content)}
        if suite:
            files["benchmark.yaml"] = json.dumps({"cases": name, **suite})
        path = write(tmp_path, files) / ("benchmark.yaml" if suite else name)
        return loader.load(loader.read(path.relative_to(tmp_path), encoding))

    return load


def told(benchmark):
    return [
        (case.question.input, *map(describe_expectation, case.expectations))
        for case in benchmark.suite.cases
    ]


PETS = "Which barks?\n\nA. Cat\nB. Dog"
EITHER = ("q", 'contains "UK" or "Britain"')
SHAPES = {
    "accepted answers": ("a.json", {"question": "q", "answer": ["UK", "", "Britain"]}, EITHER),
    "accepted targets": ("a.yaml", [{"input": "q", "target": ["UK", "Britain"]}], EITHER),
    "beside extra keys": ("a.json", {"Input": "q", "ideal": ["UK", "Britain"], "x": {}}, EITHER),
    "all that is expected": (
        "a.json",
        {"input": "q", "expected": ["UK", "Britain"], "source": None},
        ("q", 'contains "UK"', 'contains "Britain"'),
    ),
    "an old answer": (
        "a.json",
        {"input": "q", "expected_output": "so", "actual_output": "b", "question_id": 1, "idx": 1},
        ("q", 'contains "so"'),
    ),
    "keys named as columns": (
        "a.json",
        {"input": "q", "expected_regex": "a+", "not": ["up", "on"]},
        ("q", "matches /a+/", 'does not contain "up" or "on"'),
    ),
    "inputs and outputs": (
        "a.jsonl",
        {"_id": 1, "id": 2, "inputs": {"question": "q"}, "outputs": {"answer": "so"}, "expert": 1},
        ("q", 'contains "so"'),
    ),
    "a response beside an old answer": (
        "a.json",
        {"input": "q", "answer": "Lyon", "expected_response": "Paris"},
        ("q", 'contains "Paris"'),
    ),
    "a wrapped list": (
        "a.json",
        {"version": 2, "examples": [{"input": "q", "target": "so"}]},
        ("q", 'contains "so"'),
    ),
    "a worked solution": (
        "a.jsonl",
        {"question": "q", "answer": "Add 900 and 300.\n#### 1,200"},
        ("q", "gives 1,200 as its result"),
    ),
    "a worked solution in a table": (
        "a.csv",
        'question,answer\nq,"Take 5 from 2.\n#### -3"',
        ("q", "gives -3 as its result"),
    ),
    "columns of the new kinds": (
        "a.csv",
        "input,expected_final_number,expected_choice,expected choice 2\nq,$4,c,refund",
        ("q", "gives $4 as its result", "picks C", 'contains "refund"'),
    ),
    "a choice by its letter": (
        "a.yaml",
        [{"input": "Which barks?", "choices": ["Cat", "Dog"], "expect": [{"choice": "b"}]}],
        (PETS, "picks B"),
    ),
    "a choice by its text": (
        "a.json",
        {"input": "Which barks?", "choices": {"A": "Cat", "B": "Dog"}, "target": "dog"},
        (PETS, "picks B"),
    ),
    "labelled options": (
        "a.json",
        {"question": "Which barks?", "options": ["A)Cat", "B)Dog"], "answer": "B"},
        (PETS, "picks B"),
    ),
    "choices under text": (
        "a.json",
        {"question": "Which barks?", "choices": {"text": ["Cat", "Dog"]}, "answer": "B. Dog"},
        (PETS, "picks B"),
    ),
    "a column for each": (
        "a.csv",
        ",Question,A,B,Answer\n0,Which barks?,Cat,Dog,B",
        (PETS, "picks B"),
    ),
    "options in the input": ("a.json", {"input": PETS, "target": "(B)"}, (PETS, "picks B")),
    "both there and listed": (
        "a.json",
        {"input": PETS, "choices": ["Cat", "Dog"], "target": "B"},
        (PETS, "picks B"),
    ),
    "promptfoo's quotes": (
        "a.tsv",
        'q\t__expected\nq\tcontains-all:"1,5", up ,"say \\"c\\", ""d""",5" nail',
        ("q", 'contains "1,5" and "up" and "say "c", "d"" and "5" nail"'),
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_is_read_as_it_is_meant_and_raises_no_doubt(load, shape):
    name, content, case = SHAPES[shape]
    benchmark = load(name, content)
    assert (told(benchmark), benchmark.warnings) == ([case], [])


@pytest.mark.parametrize(
    "cell",
    [
        "Cat,Dog",
        "Cat | Dog",
        "Cat\nDog",
        '[""Cat"", ""Dog""]',
        "['Cat' 'Dog']",
        "[Cat, Dog]",
        "A) Cat, B) Dog",
        "{'A': 'Cat', 'B': 'Dog'}",
        "{'text': array(['Cat', 'Dog'], dtype=object), 'label': array(['A', 'B'])}",
    ],
)
def test_choices_in_one_cell(load, cell):
    assert told(load("a.csv", f'input,choices,target\nWhich barks?,"{cell}",B')) == [
        (PETS, "picks B")
    ]


@pytest.mark.parametrize(
    ("options", "answers", "letters", "note"),
    [
        ([5, 2, 9], [0, 2], ["A", "C"], "where 0 is A"),
        ([5, 2, 9], [1, [2, 3]], ["A", "B or C"], "where 1 is A"),
        ([5, 2, 9], [2, 5], ["B", "A"], ""),
        (["1 - bad", "2 - fair", "3 - good"], [1, 2], ["A", "B"], ""),
        (["O", "A", "AB"], ["A", "AB"], ["B", "C"], ""),
        (["C", "A", "B"], ["A", "C"], ["A", "C"], "read as letters"),
    ],
)
def test_a_file_decides_how_its_answers_name_choices(load, options, answers, letters, note):
    for key, suite in ("answer", {}), ("label", {"expect": "{{label}}"}):
        cases = [{"input": "q", "choices": options, key: answer} for answer in answers]
        benchmark = load("a.json", cases, **suite)
        assert [case[1] for case in told(benchmark)] == [f"picks {each}" for each in letters]
        assert [note in each for each in benchmark.warnings] == ([True] if note else [])


@pytest.mark.parametrize(
    "data", [[{"role": "admin", "name": "x"}], [{"content": "Fine", "stars": 5}], [], [1]]
)
def test_other_json_in_an_input_cell_stays_text(load, data):
    cell = json.dumps(data).replace('"', '""')
    assert told(load("a.csv", f'input,expected\n"{cell}",so'))[0][0] == json.dumps(data)


@pytest.mark.parametrize(
    ("name", "content", "note"),
    [
        ("a.json", {"question": "q", "answer": "Lyon", "ground_truth": "Paris"}, "was taken"),
        ("a.csv", "question,answer,ground_truth\nq,Paris,a.pdf", "'ground_truth' looks like the"),
        ("a.csv", "question,answer1,answer2,correct_answer\nq,Lyon,Paris,Paris", "was taken"),
        ("a.csv", "question,expected_final_number\nq,Paris", "is looked for as text"),
        ("a.json", {"query": "q", "answer": "Paris", "expected_ids": [1]}, "is not checked"),
        ("a.json", {"query": "q", "answer": "Paris", "assert": [1]}, "'assert' is not checked"),
        ("a.json", {"prefix": "p", "data": [{"query": "q", "answer": "Paris"}]}, "'prefix' beside"),
    ],
)
def test_the_right_one_of_several_columns_is_expected(load, name, content, note):
    benchmark = load(name, content)
    (warning,) = benchmark.warnings
    assert (told(benchmark), note in warning) == ([("q", 'contains "Paris"')], True)


MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "Hello"},
    {"role": "user", "content": [{"type": "text", "text": "Why?"}]},
]
QUOTED = json.dumps(MESSAGES).replace('"', '""')


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", {"input": MESSAGES, "ideal": "So"}),
        ("a.jsonl", {"messages": MESSAGES, "ideal": "So"}),
        ("a.csv", f'input,target\n"{QUOTED}",So'),
    ],
)
def test_a_list_of_messages_is_the_history_and_the_question(load, name, content):
    question = load(name, content).suite.cases[0].question
    turns = [(turn.role, turn.content) for turn in question.history]
    assert (question.system, question.input) == ("Be brief.", "Why?")
    assert turns == [("user", "Hi"), ("assistant", "Hello")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Name,question,expected\nA,Is {{name}} in?,yes\nA,Now?,no"),
        ("a.csv", "name,question,__expected\nA,Is {{name}} in?,contains:yes\nA,Now?,contains:no"),
        *(
            (name, [{"vars": {"name": "A", "question": q}, "expect": a} for q, a in pairs])
            for name in ("a.yaml", "a.json")
            for pairs in [[("Is {{name}} in?", "yes"), ("Now?", "no")]]
        ),
    ],
)
def test_a_prompt_and_an_expectation_for_every_case(load, name, content):
    benchmark = load(name, content, prompt="{{ name }} asks: {{question}}", expect={"not": "AI"})
    assert told(benchmark) == [
        ("A asks: Is {{name}} in?", 'contains "yes"', 'does not contain "AI"'),
        ("A asks: Now?", 'contains "no"', 'does not contain "AI"'),
    ]
    assert not benchmark.warnings


def test_the_suites_expect_says_how_to_check_a_column(load):
    case = {"question": "q", "answer": "4.5", "Also Right": ["a", "b"]}
    expect = [{"final_number": "{{answer}}"}, {"any": "{{also right}}"}, {"regex": "^{{answer}}$"}]
    assert told(load("a.json", case, expect=expect)) == [
        ("q", "gives 4.5 as its result", 'contains "a" or "b"', r"matches /^4\.5$/")
    ]
    truth = load("a.csv", "question,answer,ground_truth\nq,Lyon,Paris", expect="{{ground_truth}}")
    assert told(truth) == [("q", 'contains "Paris"')]
    judged = load("a.csv", "question,answer\nq,So", expect={"judge": "Agrees with: {{answer}}"})
    assert told(judged) == [("q", "judge: Agrees with: So")]


def test_a_prompt_can_place_the_choices(load):
    case = {"question": "Which barks?", "choices": ["Cat", "Dog"], "answer": "B"}
    benchmark = load("a.json", case, prompt="{{input}}\n\n{{choices}}\nJust the letter.")
    assert told(benchmark) == [(f"{PETS}\nJust the letter.", "picks B")]


ASKS = {"input": "q"}
IMAGE = [{"role": "user", "content": [{"type": "image", "image": "a.png"}]}]
FAULTS = [
    ("a.json", ASKS | {"expcted": "a"}, {}, "unknown key 'expcted'; did you mean 'expected'?"),
    ("a.json", ASKS | {"answer": "a", "histroy": []}, {}, "did you mean 'history'?"),
    ("a.json", ASKS | {"answer": "a", "regex": "b"}, {}, "the key 'regex' would be ignored"),
    ("a.json", {"question": {"0": "q"}, "answer": {"0": "a"}}, {}, 'with orient="records"'),
    ("a.csv", b"\xef\xbb\xbfinput,answer\n\xff,b", {}, "2: this is not valid utf-8 text"),
    ("a.yaml", [ASKS | {"answer": "a", "source": "b"}], {}, "unknown key 'source'"),
    ("a.json", ASKS | {"output": "a"}, {}, "the key for the expected answer is missing"),
    (
        "a.csv",
        "Title\nKind,Question,Best\n",
        {},
        "2: the column for the expected answer is missing",
    ),
    (
        "a.csv",
        "Ask;Answer\na;b",
        {},
        "1: the column for the question is missing. There are: ask, a",
    ),
    ("a.csv", "nam,answer\na,b", {"prompt": "{{name}}"}, "{{name}} is missing; did you mean 'nam'"),
    (
        "a.yaml",
        [{"expect": "a"}],
        {"prompt": "{{name}}"},
        "{{name}}, which this case does not have",
    ),
    ("a.csv", "input,answer\na,b", {"prompt": "Hello"}, "'prompt' must be text with variables"),
    ("a.csv", "input,n\na,1\nb,x", {"expect": {"final_number": "{{n}}"}}, "3: 'final_number' must"),
    ("a.json", {"input": IMAGE, "target": "a"}, {}, "holds 'image', and Proctor sends only text"),
    ("a.json", {"input": MESSAGES[:3], "target": "a"}, {}, "must end with the user's message"),
    ("a.json", ASKS | {"choices": ["a"], "target": "A"}, {}, "must have from 2 to 26 items"),
    (
        "a.json",
        ASKS | {"choices": ["a", "b"], "expect": {"choice": "C"}},
        {},
        "from A to B, or one",
    ),
    ("a.json", ASKS | {"expect": {"not": "a", "required": False}}, {}, "it is always required"),
]


@pytest.mark.parametrize(
    ("name", "content", "suite", "message"), FAULTS, ids=[f[3] for f in FAULTS]
)
def test_a_fault_is_named(load, name, content, suite, message):
    with pytest.raises(BadInput) as refusal:
        load(name, content, **suite)
    assert message in str(refusal.value)


DOUBTS = [
    ("input,target\nq,A", {}, 'the expected text is one letter, such as "A" in case-1'),
    ('input,expected\nq,"{""a"": 1}"', {}, "the expected text is JSON"),
    ("input,expected\nq,] }", {}, "the expected text is only punctuation"),
    (f"input,expected\nq,{'many words ' * 10}", {}, "the expected text is a whole paragraph"),
    ("input,expected\nq," + "\u732b" * 60, {}, "the expected text is a whole paragraph"),
    ("id,input,expected\na,,so\nc,,not so", {}, "Every input is empty"),
    ("passage,input,expected\np,q,so", {}, "'passage' looks like part of the question"),
    ("input,expected,options\nq,so,x|y", {}, "'options' looks like part of the question"),
    ("input,answer,expected_tools\nq,so,[1]", {}, "'expected_tools' is not checked"),
    ("input,ground_truth\nq,so", {}, "'ground_truth' was taken for the expected answer"),
    ("input,answer\nq,\"['UK', 'Britain']\"", {}, "were read as accepted answers"),
    ("input,choices,answer\nq,x|y,so", {}, "the expected answer is none of the choices"),
    ("input,best answer\nq,so", {"expect": {"not": "AI"}}, "'best_answer' looks like the expected"),
    ("input,bad,label\nq,AI,so", {"expect": {"not": "{{bad}}"}}, "'label' looks like the expected"),
    ("input,topic,expected\nq,t,so", {"prompt": "{{topic}}"}, "The prompt does not use {{input}}"),
]


@pytest.mark.parametrize(("content", "suite", "note"), DOUBTS, ids=[each[2] for each in DOUBTS])
def test_a_doubt_is_spoken(load, content, suite, note):
    (warning,) = load("a.csv", content, **suite).warnings
    assert note in warning


def test_a_plain_table_raises_no_doubt(load):
    table = "input,expected,expected_equals,owner,text\nIs it so?,7,B,me,it so\n,\u732b,,,"
    assert not load("a.csv", table).warnings


RUSSIAN = "input,expected\nКакая река течёт через столицу Франции?,Сена\n"  # noqa: RUF001


def test_a_file_that_is_not_unicode_is_read_by_a_guess_that_is_told(load):
    benchmark = load("a.csv", RUSSIAN.encode("cp1251"))
    assert told(benchmark) == told(load("b.csv", RUSSIAN))
    (warning,) = benchmark.warnings
    assert warning.startswith('a.csv is not Unicode, and was read as Windows-1251: "Какая река')


@pytest.mark.parametrize(
    "word", ["\u041c\u043e\u0441\u043a\u0432\u0430", "\u041f\u0430\u0440\u0438\u0436"]
)
def test_one_russian_word_is_enough(load, word):
    benchmark = load("a.csv", f"input,expected\nWhich city?,{word}\n".encode("cp1251"))
    assert told(benchmark) == [("Which city?", f'contains "{word}"')]


@pytest.mark.parametrize(
    ("cell", "options"), [("5,10,100", ["5", "10", "100"]), ("1,000, 2,000", ["1,000", "2,000"])]
)
def test_choices_that_are_numbers(load, cell, options):
    (case,) = load("a.csv", f'input,choices,target\nq,"{cell}",B').suite.cases
    assert case.expectations[0].choice.options == options


@pytest.mark.parametrize("word", ["åäö", "ÉÉ", "à timbre", "Compró", "£5", "Þórshöfn", "œuf", "½"])
def test_a_short_western_file_is_not_taken_for_another_script(load, word):
    benchmark = load("a.csv", f"input,expected\n{word},so\n".encode("cp1252"))
    assert benchmark.suite.cases[0].question.input == word
    assert f'read as Windows-1252: "{word},so"' in benchmark.warnings[0]


def test_damaged_utf8_shows_in_the_sample(load):
    (warning,) = load("a.csv", "input,expected\ncafé,so".encode() + b"\xff").warnings
    assert '"cafÃ©,soÿ"' in warning


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16-le", "utf-8"])
def test_a_named_encoding_settles_it_and_leaves_unicode_files_alone(load, encoding):
    table = "miasto,expected\nŁódź,tak\n".encode(encoding)
    benchmark = load("a.csv", table, encoding.replace("utf-8", "cp1250"), prompt="{{miasto}}?")
    assert (told(benchmark), benchmark.warnings) == ([("Łódź?", 'contains "tak"')], [])


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("utf-8", "a.csv:2: this is not valid utf-8 text"),
        ("klingon", "there is no encoding 'klingon'"),
        ("zlib", "there is no encoding 'zlib'"),
    ],
)
def test_a_wrong_encoding_is_refused(load, encoding, message):
    with pytest.raises(BadInput, match=message):
        load("a.csv", RUSSIAN.encode("cp1251"), encoding)
