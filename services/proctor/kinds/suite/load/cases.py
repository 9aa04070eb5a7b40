"""Loads the cases of a suite. Every format of case file has been parsed into the same nodes."""

from collections import Counter
from collections.abc import Sequence

from proctor.display import one_line
from proctor.kinds.suite.load import choices, conversations, expectations, promptfoo, questions
from proctor.kinds.suite.load.code import Code
from proctor.kinds.suite.load.expectations import CONSTRAINTS
from proctor.kinds.suite.load.templates import Templates, normalize_name
from proctor.kinds.suite.load.warnings import LIKE_AN_ANSWER, LoadWarnings
from proctor.loader.nodes import Fields, Node, each
from proctor.v1.benchmark_pb2 import Suite
from proctor.v1.suite_pb2 import Case, Choice, Expectation, Question

INPUT_NAMES = "input", "question", "prompt", "query", "message"
ANSWER_NAMES = "answer", "ideal", "target"  # under these keys, any one item of a list is accepted
EXPECT_NAMES = "expect", "expected", "expected_output", "expected_answer", *ANSWER_NAMES
KEYS = frozenset(
    (
        *("id", "history", "choices", "vars", "tags", "pass_threshold", "notes", "promptfoo"),
        *(*INPUT_NAMES, *EXPECT_NAMES, *CONSTRAINTS),
    )
)
_ALL_KEYS = KEYS.union(conversations.KEYS)


class CaseLoader:
    def __init__(
        self, templates: Templates, code: Code, threshold: float, warnings: LoadWarnings
    ) -> None:
        self._code = code
        self._templates, self._threshold, self._warnings = templates, threshold, warnings
        # The expectation, accepted texts and options of each multiple-choice answer given as text.
        self._answers: list[tuple[Expectation, list[str], list[str]]] = []

    def add(self, node: Node, suite: Suite) -> Case:
        """Builds the case in place. A message of its own would take far more memory."""
        fields, templates = node.fields(_ALL_KEYS), self._templates
        given_id = one_line(fields["id"].text(may_be_empty=True)) if "id" in fields else ""
        case_id = given_id or f"case-{len(suite.cases) + 1}"
        case = suite.cases.add(id=case_id, pass_threshold=self._threshold)
        case.tags.extend(one_line(tag.text()) for tag in each(fields.get("tags")))
        has_choices = "choices" in fields and not fields["choices"].is_empty
        options = choices.load(fields["choices"]) if has_choices else []
        own = _own_variables(fields)
        turns = conversations.turns(fields["turns"]) if "turns" in fields else []
        if turns and not fields.keys().isdisjoint((*INPUT_NAMES, "choices")):
            raise node.error("a case with 'turns' has no 'input' or 'choices' of its own")
        if turns:
            fields["input"] = turns[0]["input"]
        variables = fields | own
        case.question.CopyFrom(self._question(node, fields, variables, options))
        self._add_turns(case, turns)
        self._expect(case, fields, options)
        unused = {name: value for name, value in own.items() if name not in templates.variables}
        has_answer = any(map(LIKE_AN_ANSWER.search, templates.in_expect)) or bool(case.expectations)
        self._warnings.check_unused(unused, case, has_answer)
        for item in each(templates.expect(variables, node)):
            self._add(case, item, options, is_answer=bool(templates.in_expect))
        if "pass_threshold" in fields:
            case.pass_threshold = fields["pass_threshold"].share()
        if not case.expectations:
            raise node.error(f"the case '{case.id}' expects nothing, so any answer would pass")
        # If the case has other expectations, an expected number may be only an intermediate step.
        if sum(bool(expectation.weight) for expectation in case.expectations) > 1:
            weighted = Counter(each.turn for each in case.expectations if each.weight)
            for expectation in case.expectations:
                expectation.is_result &= weighted[expectation.turn] == 1
        # In a conversation, it may also be the result of any turn.
        for expectation in case.expectations if turns or "user" in fields else ():
            expectation.is_result &= bool(expectation.turn)
        return case

    def _add_turns(self, case: Case, turns: list[Fields]) -> None:
        for number, turn in enumerate(turns, start=1):
            question = Question(input=turn["input"].text(may_be_empty=True))
            if number > 1:
                case.question.later_inputs.append(question.input)
            for item in each(turn.get("expect")):
                case.expectations.append(_loaded(item, question, [], self._code))
                case.expectations[-1].turn = number if turns[1:] or case.question.user.goal else 0

    def _question(
        self, node: Node, fields: Fields, variables: Fields, options: list[str]
    ) -> Question:
        """Builds the question. Adds `input` and `choices`, as the agent sees them, to variables."""
        templates = self._templates
        inputs = [name for name in INPUT_NAMES if name in fields]
        if len(inputs) > 1 or not (inputs or templates.has_prompt or "user" in fields):
            raise node.error("a case needs exactly one 'input', which may be empty")
        question = questions.load(fields[inputs[0]] if inputs else None, fields.get("history"))
        if "user" in fields:
            scripted = len(fields["turns"].items()) if "turns" in fields else len(inputs)
            question.user.CopyFrom(conversations.user(fields["user"], scripted))
            if not inputs:
                return question
        if inputs and templates.variables:
            names = {"input", inputs[0]}
            variables |= dict.fromkeys(names, node.with_text(question.input, "'input'"))
            if templates.has_prompt and question.input and not names & templates.in_prompt:
                self._warnings.add(
                    f"The prompt does not use {{{{{inputs[0]}}}}}, so it is not sent to the agent."
                )
        if "choices" in templates.variables and (options or "choices" not in variables):
            variables["choices"] = node.with_text(choices.shown(options), "'choices'")
        if templates.has_prompt:
            question.input = templates.prompt(variables, node)
        is_placed = "choices" in templates.in_prompt
        if options and not is_placed and choices.listed_in(question.input) != options:
            question.input = f"{question.input}\n\n{choices.shown(options)}"
        return question

    def _expect(self, case: Case, fields: Fields, options: list[str]) -> None:
        # If a case also has `expected`, its `answer` is more likely some agent's earlier reply.
        expected = [name for name in fields if name.startswith("expect")] or EXPECT_NAMES
        for name, value in fields.items():
            if name in self._templates.in_expect:
                continue  # the suite's `expect` says how to check this field
            if name in expected:
                for item in items_of(name, value):
                    self._add(case, item, options, is_answer=True)
            elif name in CONSTRAINTS:
                case.expectations.append(expectations.constraint(name, value, options, self._code))
            elif name == "promptfoo":
                case.expectations.extend(promptfoo.load(cell) for cell in each(value))
                case.pass_threshold = 1  # as in promptfoo, every assertion must hold

    def _add(self, case: Case, item: Node, options: list[str], is_answer: bool) -> None:
        case.expectations.append(_loaded(item, case.question, options, self._code))
        if options and is_answer and not item.is_mapping:
            texts = [text.text().strip() for text in each(item)]
            self._answers.append((case.expectations[-1], texts, options))

    def resolve_choices(self) -> None:
        """Once all cases are loaded, decides which choice each bare answer names."""
        answers = [(text, options) for _, texts, options in self._answers for text in texts]
        found, note = choices.resolve_answers(answers)
        if note:
            self._warnings.add(note)
        remaining = iter(found)
        for expectation, texts, options in self._answers:
            if all(letters := [next(remaining) for _ in texts]):
                choice = Choice(letters=dict.fromkeys(filter(None, letters)), options=options)
                expectation.CopyFrom(Expectation(choice=choice, weight=1))


def items_of(name: str, value: Node) -> list[Node]:
    """Returns one node for each expectation under the key `name`."""
    items = list(each(value))
    if name not in ANSWER_NAMES or len(items) < 2 or any(item.is_mapping for item in items):
        return items
    return [value.with_items([item for item in items if not item.is_empty])]


def _own_variables(fields: Fields) -> Fields:
    if "vars" not in fields or fields["vars"].is_empty:
        return {}
    return {normalize_name(name): value for name, value in fields["vars"].fields(None).items()}


def _loaded(item: Node, question: Question, options: Sequence[str], code: Code) -> Expectation:
    """Loads an expectation. Options in the question's text count only if a letter is expected."""
    is_letter = item.is_text and choices.as_letter(item.text(), ())
    if not options and (is_letter or item.is_mapping):
        options = choices.listed_in(question.input)
    return expectations.load(item, options, code)
