import pytest

from proctor.scorer import matching


@pytest.mark.parametrize(
    ("wanted", "answer"),
    [
        ("free returns", "We offer FREE\n  Returns."),
        ("30 days", "within 30\u00a0days"),
        ("30", "It is $30."),
        ("$30", "It is $30.00, sir"),
        ("5 days", "3\u20135 days"),
        ("30 days", "the window\u201430 days"),
        ("30 days", "Sure\u202630 days"),
        ("30 days", "time \u201430 days"),
        ("30 days", "within **30** days"),
        ("4.5", "4.50 euros"),
        ("-5", "it is \u22125 outside"),
        ("30-day", "a 30\u2011day window"),
        ("don't", "We don\u2019t"),
        ('"as is"', "sold \u201cas is\u201d"),
        ("caf\u00e9", "CAFE\u0301"),
        ("strasse", "Stra\u00dfe"),
        ("30", "\uff13\uff10"),
        ("refund", "re\u00adfund"),
        ("a.b*", "a.b*"),
    ],
)
def test_is_found(wanted, answer):
    assert matching.contains(answer, wanted)


@pytest.mark.parametrize(
    ("wanted", "answer"),
    [
        ("30 days", "130 days"),
        ("30", "300"),
        ("30", "30.5"),
        ("30", "1.30"),
        ("300", "1,300"),
        ("1", "1,300"),
        ("5", "it is -5"),
        ("5", "just .5"),
        ("-5", "3-5"),
        ("4.5", "4.55"),
        ("11", "1\u00bd hours"),
        ("007", "7"),
        ("$9", "$9.95"),
        ("a.b", "axb"),
    ],
)
def test_is_not_found(wanted, answer):
    assert not matching.contains(answer, wanted)


def test_equals_is_whole_and_case_can_matter():
    assert matching.equals(" No\n", "no")
    assert not matching.equals("no way", "no")
    assert not matching.equals("No", "no", match_case=True)
    assert not matching.contains("paris", "Paris", match_case=True)


def test_a_regex_sees_the_answer_as_written_and_in_plain_typography():
    assert matching.matches("3\u20135 days", r"3-5")
    assert matching.matches("3\u20135 days", "3\u20135")
    assert matching.matches("don't", "don\u2019t")
    assert not matching.matches("Days", r"days")
