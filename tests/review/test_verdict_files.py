"""Reading a CSV file of verdicts."""

import pytest

from proctor.errors import BadInput
from proctor.loader import verdicts
from proctor.v1.review_pb2 import Review
from tests.support.suites import FAILED, PASSED


@pytest.fixture
def load(tmp_path):
    def read(content):
        path = tmp_path / "v.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return verdicts.load(path)

    return read


def test_each_column_is_read_and_each_review_knows_its_line(load):
    found = load(
        "case_id,verdict,agent,repeat,trial,criterion,note,author\n"
        '007,pass,bot,2,9,is polite,"Two,\nlines",first-reviewer\n'
        "not-yet,,,,,,,\n\n"
        "b,FAIL\n"
        "c,,,,,,Only a note\n"
    )
    full = Review(case_id="007", verdict=PASSED, agent="bot", repeat=2, trial=9)
    full.criterion, full.note, full.author = "is polite", "Two,\nlines", "first-reviewer"
    assert found.by_line == {
        2: full,
        6: Review(case_id="b", verdict=FAILED),
        7: Review(case_id="c", note="Only a note"),
    }
    assert found.ignored_columns == []


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffCase ID;Verdict;Repeat\r\ncafé;Yes;1\r\nb;No;2\r\n",
        "Our verdicts\n\nid\tverdict\trepeat\ncafé\tTRUE\t1\nb\tFALSE\t2\n".encode("utf-16"),
        "case, verdict, repeat\ncafé, passed, 1\ncase, verdict, repeat\nb, failed, 2",
        ",case_id,verdict,repeat\n0,café,1.0,1.0\n1,b,0.0,2.0\n",
        "id,case_id,verdict,repeat\n1,café,1,1\n2,b,0,2\n",
    ],
)
def test_files_from_spreadsheets_and_data_frames_are_read_alike(load, content):
    assert list(load(content).by_line.values()) == [
        Review(case_id="café", verdict=PASSED, repeat=1),
        Review(case_id="b", verdict=FAILED, repeat=2),
    ]


def test_usual_names_for_a_column_are_understood_and_the_others_are_reported(load):
    found = load("case_id,verdict,Criteria,Reviewer,Comment,Größe\na,pass,polite,me,Fine,3\n")
    expected = Review(case_id="a", verdict=PASSED, criterion="polite", author="me", note="Fine")
    assert found == ({2: expected}, ["größe"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "v.csv:1: found no header row"),
        ("case_id,grade\na,pass\n", "v.csv:1: found no header row"),
        ("case_id,verdict\na,\n", "v.csv has no verdicts"),
        ("case_id,verdict,Verdict\na,pass,fail\n", "v.csv:1: two columns mean 'verdict'"),
        ("case_id,verdict\na,pass\nb,maybe\n", "v.csv:3: a verdict is pass or fail, not 'maybe'"),
        ("case_id,verdict\n,pass\n", "v.csv:2: this row has no case_id"),
        ("case_id,verdict,note\na,pass,Yes, good\n", "v.csv:2: this row has 4 cells"),
        ('case_id,verdict,note\na,pass,"Open\nb,fail,\n', "v.csv:2: a quoted cell does not end"),
        ("case_id,verdict,repeat\na,pass,1.5\n", "v.csv:2: a repeat is a whole number"),
        ("case_id,verdict,repeat\na,pass,0\n", "v.csv:2: a repeat is a whole number from 1"),
        ("case_id,verdict,trial\na,pass,9999999999\n", "v.csv:2: a trial is a whole number"),
        (b"PK\x03\x04", "v.csv is a workbook; save it as CSV"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_line(load, content, message):
    with pytest.raises(BadInput, match=message):
        load(content)
