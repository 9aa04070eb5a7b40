"""What an answer says: its part after the reasoning, its result, its choice, its yes or no."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proctor.kinds.suite.score import choice, final_number, matching, yes_or_no
from proctor.trajectories import reasoning


@pytest.mark.parametrize(
    ("text", "thought", "answer"),
    [
        ("<think>Rome?</think>\n\nMilan", "Rome?", "Milan"),
        ("Rome? No.</think>Milan", "Rome? No.", "Milan"),
        ("<think>Rome, or", "Rome, or", ""),
        ("Let me see.\n<think>Rome, or", "Rome, or", "Let me see."),
        ("<think></think>Milan", "", "Milan"),
        (
            "<THINKING>Rome?</THINKING>It is <think>Pisa?</think>Milan",
            "Rome?\n\nPisa?",
            "It is Milan",
        ),
        ("<think>Rome?</think>Pisa?</think>Milan", "Rome?\n\nPisa?", "Milan"),
        ("<think>```js\nx</think>\n```js\ny\n```", "```js\nx", "```js\ny\n```"),
        ("In ```js, say.</think>\n```js\ny\n```", "In ```js, say.", "```js\ny\n```"),
        ("Rome or so </think> it is Milan", "Rome or so", "it is Milan"),
        ("[THINK]Rome?[/THINK]Milan", "Rome?", "Milan"),
        (
            "<|channel|>analysis<|message|>Rome?<|channel|>final<|message|>Milan<|return|>",
            "Rome?",
            "Milan",
        ),
    ],
)
def test_reasoning_is_parted_from_the_answer(text, thought, answer):
    assert reasoning.split(text) == (thought, answer)


@pytest.mark.parametrize(
    "text",
    [
        " I think so. \n",
        "Cut it at `</think>`, like so",
        'Call text.split("</think>") first',
        "```html\n<think>a</think>\n```",
        "It opens with a <think> tag.",
        "It ends with </think> and then answers.",
    ],
)
def test_a_tag_that_is_only_spoken_of_is_no_reasoning(text):
    assert reasoning.split(text) == ("", text)


QUESTION = "A bakery sells 6 trays a day. How many rolls does it sell in 7 days?"


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        ("504", 504),
        ("6 * 12 = 72 a day, so 504.\n#### 500", 500),
        ("72 * 7 = <<72*7=504>>504\nA: 1,504", 1504),
        ("So we get \\[ \\boxed{45{,}000} \\] rolls, from 42 trays.", 45000),
        ("$\\boxed{-\\dfrac{3}{4}}$", Fraction(-3, 4)),
        ("\\boxed{x = 9}", 9),
        ("The answer is 12. Wait, that is one tray. The answer is 504 (42 trays).", 504),
        ("**Final answer:**\n\n$504.00\n\nCheck: 504 / 7 = 72", 504),
        ("Answer: 72 x 7 = 504 rolls", 504),
        ("Answer: In 7 days it sells 504 rolls.", 504),
        ("<answer>504</answer> from 42 trays", 504),
        ('{"answer": 504, "confidence": 0.9}', 504),
        ("It sells 72 a day.\nSo it sells 504 rolls in 7 days.", 504),
        ("It sells 504 rolls over those 168 hours.", 504),
        ("It sells 504 rolls (that is 42 dozen).", 504),
        ("It sells 504 because 505 would be too many.", 504),
        ("That makes **504 rolls**, or so I reckon from 42 trays.", 504),
        ("**Step 1:** 72 a day\n**Step 2:** that makes 504", 504),
        ("It sells **504** rolls.\n\nEach day has 72, and there are 42 trays.", 504),
        ("504 rolls.\n\nEach day has 72, and there are 42 trays.", 504),
        ("1. A day has 72.\n2. A week has 504.", 504),
        ("It loses -$7.50.", Fraction(-15, 2)),
        ("It takes 2 1/2 hours.", Fraction(5, 2)),
        ("About 1.5 million.", 1_500_000),
        ("Es sind 45 000.", 45000),
        ("The floor has 30 m^2.", 30),
        ("The floor has 30 m\u00b2.", 30),
        ("\u7b54\u6848\u662f\uff1a504\u3002", 504),
        ("**Final Answer:** 6 trays make **504** rolls.", 504),
        ("The answer is 6, since 42 / 7 = 6", 6),
        ("The answer is 72 \u00b7 7 = 504", 504),
        ("Answer:\n\n1. Multiply by 7.\n2. That is 504.", 504),
        ("For the final answer, multiply by 7.\n\n72 x 7 = 504", 504),
        ("A: 200\nB: 304\nTogether that is 504.", 504),
        ("It is 504 [1][2].", 504),
        ("It is 504, not 500.", 504),
        ('{"final_answer": 504, "confidence": 0.9}', 504),
        ("$\\boxed{42^\\circ}$", 42),
        ("It is **42 m/s\u00b2**.", 42),
        ("Result: 504\nConfidence: 95%", 504),
        ("It is 504.\n\nCheck: 504 / 7 = 72", 504),
        ("\\boxed{\\frac{7}{x}}", None),
        ("Answer: $45k", 45000),
        ("\\boxed{\\frac{1000}{3}}", Fraction(1000, 3)),
        ("The answer is 0.25 or 25%.", Fraction(1, 4)),
        ("\\boxed{2\\sqrt{3}}", None),
        ("The answer is 3 \u00d7 10\u00b3", None),
        ("It is 2^5", None),
        ("Answer: 40-45", None),
        ("Answer: 25% or 30%", None),
        ("It is 504 or 505.", None),
        ("The answer is 504 or 505", None),
        ("I cannot tell.", None),
        ("", None),
    ],
)
def test_the_final_number(answer, result):
    found = final_number.read(answer, QUESTION)
    assert (found and found.value) == result


def test_millions_that_the_question_asks_for_are_the_unit():
    assert final_number.read("It is 3 million.", "How many million are there?").value == 3


FRUIT = ["Leek", "Pear", "Prickly pear", "Kale"]


@pytest.mark.parametrize(
    ("answer", "letter"),
    [
        ("B", "B"),
        ("b.", "B"),
        ("(B) Pear", "B"),
        ("**B)** Pear, and not the leek.", "B"),
        ("B. Pear\n\nOption A is a vegetable.", "B"),
        ("A", "A"),
        ("A pear.", "B"),
        ("A prickly pear is one.", "C"),
        ("It is the pear, not leek.", "B"),
        ("I would say B", "B"),
        ("A is a vegetable, so the answer is (B).", "B"),
        ("The answer is A. No, wait.\nANSWER: $B", "B"),
        ("The answer is A because it is green.", "A"),
        ("Answer: A pear", "B"),
        ("Answer: I think it is B.", "B"),
        ("\\boxed{\\text{D}}", "D"),
        ('{"answer": "b"}', "B"),
        ("A. Leek: no\nB. Pear: yes\nD. Kale: no\n\nSo B is correct.", "B"),
        ("Of leek, pear and kale, the fruit is:\n\nB. Pear", "B"),
        ("Leek and kale are vegetables, while **pear** is a fruit.", "B"),
        ("Leek and kale are vegetables. That leaves the pear.", "B"),
        ("\u7b54\u6848\u662fB", "B"),
        ("**B) Pear**\n\nA) Leek is a vegetable.\nD) So is kale.", "B"),
        ("A) Leek\n\nThe others:\nB) Pear is sweet.\nD) Kale is tough.", "A"),
        ("It's B, because leeks are vegetables.", "B"),
        ("Option A is wrong, so B is the right one.", "B"),
        ("B. Pear\n\nOption A (leek) is best used in soup.", "B"),
        ("The answer is B. If you meant a leaf, the answer would be D.", "B"),
        ("It is option B because a leek is a vegetable.", "B"),
        ("B is right because leek is a vegetable.", "B"),
        ("One may think the answer is A. But if we go by botany, the answer is B.", "B"),
        ("The correct answer is A based on the passage.", "A"),
        ("Option A fits.", "A"),
        ("The fruit is **B) Pear**.\n\n- A) Leek is a vegetable\n- D) Kale is one too", "B"),
        ("The fruit is:\n\nB. Pear\n\nLeek and kale are vegetables.", "B"),
        ("The answer is (B) Pear and (D) Kale.", None),
        ("**B. Pear** and **D. Kale**", None),
        ("B. Pear\nD. Kale", None),
        ("A or B", None),
        ("The answer is (A) and (B).", None),
        ("A. Leek\nB. Pear\nC. Prickly pear\nD. Kale", None),
        ("Not B.", None),
        ("E", None),
        ("I cannot answer that.", None),
        ("A hard question!", None),
        ("", None),
    ],
)
def test_the_choice(answer, letter):
    assert choice.read(answer, FRUIT) == letter


@pytest.mark.parametrize("answer", ["E. coli", "The answer is E. coli."])
def test_an_option_may_look_like_a_letter(answer):
    assert choice.read(answer, ["Yeast", "E. coli", "Moss", "Kelp", "Fern"]) == "B"


YES, TRUE, VALID = yes_or_no.PAIRS


@pytest.mark.parametrize(
    ("answer", "pair", "word"),
    [
        ("**Yes**, there is no fee.", YES, "yes"),
        ("Yes you can, and no fee is due.", YES, "yes"),
        ("No\u2014never.", YES, "no"),
        ("No. On second thought, the answer is yes", YES, "yes"),
        ('{"answer": "no", "why": "yes would be wrong"}', YES, "no"),
        ("No one knows.", YES, None),
        ("The answer is no longer known.", YES, None),
        ("True and False is False. So the answer is False.", TRUE, "false"),
        ("No, that is not true.", TRUE, "false"),
        ("No, it does not.", TRUE, "false"),
        ("Yes, that is false.", TRUE, "false"),
        ("It is not true of cats, but true of dogs.", TRUE, None),
        ("No, the argument isn't valid.", VALID, "invalid"),
        ("Yes.", VALID, None),
    ],
)
def test_yes_or_no(answer, pair, word):
    assert yes_or_no.read(answer, pair) == word


PIECES = [
    "<think>",
    "</think>",
    "answer is ",
    "\\boxed{",
    "\\frac",
    "**",
    "A",
    " or ",
    "1/0",
    "9" * 5000,
]


@given(st.lists(st.sampled_from([*PIECES, *"0123.,-/ \n(){}$*_`\u0663\u00bd"])).map("".join))
def test_any_answer_can_be_read_and_is_found_in_itself(text):
    final_number.read(text, text), choice.read(text, FRUIT), yes_or_no.read(text, TRUE)
    assert len("".join(reasoning.split(text))) <= len(text)
    assert matching.equals(text, text)
    assert not text.strip() or matching.contains(text, text)
