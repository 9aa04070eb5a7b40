import pytest
from hypothesis import given
from hypothesis import strategies as st

from proctor.kinds.suite.score import matching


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
        ("12000", "That is $12,000."),
        ("12,000", "12000 or so"),
        ("12000", "$12{,}000$"),
        ("12000", "12\u202f000 \u20ac"),
        ("100000", "Rs 1,00,000"),
        ("$3.00", "for $3."),
        ("6.0", "all 6"),
        ("0.5 l", "about .50 l"),
        ("-7", "-$7"),
        ("-$7", "**$-7.00**"),
        ("7/8", "$\\frac{7}{8}$"),
        ("7", "- 7 apples"),
        ("7", "(7)"),
        ("7", "$5-$7"),
        ("7", "5 a.m.-7 p.m."),
        ("7", "[6,7,8]"),
        ("$7", "the fee \u2014$7"),
        ("2024", "on 12/25/2024"),
        ("12/25", "on 12/25/2024"),
        ("2019", "the 2019/20 season"),
        ("555-1234", "555-1234/555-5678"),
        ("1.10", "v1.10"),
        ("403", "401/403"),
        ("20 \u20ac", "10 \u20ac\u201320 \u20ac"),
        ("5\u5929", "3\u5929-5\u5929"),
        ("EUR 9.90", "EUR 9.9"),
        ("2 lb", "2 lbs"),
        ("\u0440\u0438\u043c", "\u0432 \u0420\u0438\u043c\u0435"),
        ("007", "agent 007."),
        ("final sale", "a *final* __sale__"),
        ("final sale", "a _final_ <b>sale</b>"),
        ("refund", "re**fund**s"),
        ("**bold**", "it is **bold**"),
        ("order_id: 5", "**order_id**: `5`"),
        ("no", "No, sorry."),
        ("fee", "two fees"),
        ("tax", "taxes"),
        ("30 min", "30 minutes"),
        ("kg", "5kg"),
        ("versand", "R\u00fcckversand"),
        ("\u9000\u6b3e", "\u53ef\u4ee5\u9000\u6b3e\u7684"),
        ("ok", "\u305d\u308c\u306fOK\u3067\u3059"),
        ("\uc11c\uc6b8", "\uc11c\uc6b8\uc785\ub2c8\ub2e4"),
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
        ("7", "007"),
        ("v1.10", "v1.1"),
        ("Python 3.10", "Python 3.1"),
        ("1.000", "1. Schritt"),
        ("35", "3,5"),
        ("234", "2*3*4"),
        ("23", "2**3"),
        ("5100", "5\n100"),
        ("$7", "-$7"),
        ("no", "I cannot"),
        ("no", "not now"),
        ("can", "I can't"),
        ("male", "female"),
        ("valid", "It is invalid."),
        ("James I", "James II"),
        ("\u0434\u0430", "\u043a\u043e\u0433\u0434\u0430"),
    ],
)
def test_is_not_found(wanted, answer):
    assert not matching.contains(answer, wanted)


AROUND = [
    "{}",
    "**{}**",
    "_{}_",
    "`{}`",
    "({})",
    "[{}]",
    '"{}"',
    "${}$",
    "\\boxed{{{}}}",
    "<b>{}</b>",
]
NOT_SEVEN = [
    *("-7", "\u22127", "-$7", "$-7", "-\u20ac7", "-US$7", "-\\$7", "-**7**", "-(7)", "negative 7"),
    *("7/8", "1/7", "7 / 8", "**7**/8", "(7)/(8)", "\\frac{7}{8}", "\u215e", "7\u00bd", "7 1/2"),
    *(
        "0.7",
        ".7",
        "7.5",
        "$.7",
        "-CHF 7",
        "-\\left(7\\right)",
        "7 / 100",
        "7/2000",
        "\\frac{7\\pi}{6}",
        "\\frac{\\sqrt{3}}{7}",
        "-\\(7\\)",
        "it is minus 7",
    ),
]


@pytest.mark.parametrize("around", AROUND)
def test_whatever_stands_around_a_number(around):
    assert matching.contains(f"It is {around.format(7)}.", "7")
    assert [
        each for each in NOT_SEVEN if matching.contains(f"So {around.format(each)}.", "7")
    ] == []


@given(st.integers(1, 10**9), st.integers(1, 10**9), st.sampled_from(["{}", "{:,}", "${:,.2f}"]))
def test_a_number_is_found_by_its_value_alone(number, other, form):
    assert matching.contains(f"It is {form.format(number)}.", str(number))
    assert matching.contains(f"It is {form.format(number)}.", str(other)) == (number == other)


def test_emphasis_spoils_no_equals_or_regex():
    for answer in "**Oslo**", "*Oslo*", "___Oslo___", "`Oslo`":
        assert matching.equals(answer, "Oslo")
        assert matching.matches(answer, "^Oslo$")
    assert matching.equals("```text\nOslo\n```", "Oslo")
    assert matching.equals("**1,200.0**", "1200")
    assert not matching.equals("init", "__init__")
    assert matching.matches("**Oslo**", r"^\*\*")
    assert not matching.matches("**Oslo**", r"^[^*]+$")
    assert not matching.matches("<b>Oslo</b>", r"^[^<>]+$")
    assert not matching.matches("```\n{}\n```", r"^\s*\{\}\s*$")
    assert not matching.matches("**Oslo**", r"^(?!.*\*\*)")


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
