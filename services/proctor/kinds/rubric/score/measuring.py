"""Finds a response's program, and counts its lines, tokens and prose."""

import asyncio

from proctor.changes.text import split as split_texts
from proctor.display import printable
from proctor.errors import Misconfigured
from proctor.kinds.rubric.score import blocks, self_report
from proctor.kinds.rubric.score.extraction import TEST_FILE, extract
from proctor.kinds.rubric.score.language import Language
from proctor.messages import all_input
from proctor.models import tokens
from proctor.rpc.artifacts import Artifacts
from proctor.scorer.answers import copy_answer
from proctor.v1.scorer_pb2 import MeasureResponseRequest
from proctor.v1.trial_pb2 import OUTCOME_FAILED, Trial
from proctor_supervisor import archive, snapshot
from proctor_supervisor.archive import Entry, Files

RESPONSE_FILE = (
    ".response.md"  # saved beside the program, so probes can try the response's examples
)
_MAX_BYTES = 1 << 20
_PROSE_FILES = ".md", ".rst"


async def measure(request: MeasureResponseRequest, artifacts: Artifacts) -> Trial:
    """Measures the response. The trial gets an outcome here only if there is nothing to grade."""
    trial = request.trial
    if not copy_answer(trial, request.answer):
        return trial
    await tokens.require_vocabulary()
    written = await artifacts.get_files(trial.build.workspace_digest)
    try:
        program, shown = await asyncio.to_thread(_read, request, written)
    except _NothingToGrade as nothing:
        trial.outcome, trial.reason = OUTCOME_FAILED, str(nothing)
        trial.score = trial.score_if_unscored_were_zero = 0
        for dimension in request.rubric.dimensions:
            trial.rubric.dimensions.add(
                name=dimension.name, weight=dimension.weight, score=0, working="nothing to grade"
            )
        return trial
    trial.rubric.workspace_digest = await artifacts.put_files(program)
    trial.rubric.shown_digest = await artifacts.put(shown.encode())
    trial.rubric.key = trial.rubric.shown_digest[:12]
    trial.input = request.rubric.task
    return trial


class _NothingToGrade(Exception):
    pass


def _read(request: MeasureResponseRequest, written: Files) -> tuple[Files, str]:
    """Fills in the trial's counts. Returns the program, and the text that a judge is shown."""
    rubric, result = request.rubric, request.trial.rubric
    language = Language(rubric.language)
    whole = text = request.trial.answer.replace("\r\n", "\n").strip()
    if request.self_report_prompt:
        names = [*(each.name for each in rubric.dimensions), "overall", "tokens", "code_lines"]
        text, claims = self_report.split(text, names)
        result.self_report.update(claims)
    texts, _ = split_texts(snapshot.counted(written))
    if sum(entry.size for entry in texts.values()) > _MAX_BYTES:
        raise _NothingToGrade("the agent left over 1 MiB of text")
    files = {printable(path): each.data.decode(errors="replace") for path, each in texts.items()}
    prose, found = blocks.split(text)
    if any(map(language.owns, files)):
        program, sources = written, files
        result.extraction.append(f"The agent wrote {', '.join(files)}.")
    else:
        extraction = extract(found, language, rubric.main_file)
        sources = extraction.files
        program = written | {path: Entry(source.encode()) for path, source in sources.items()}
        result.extraction.extend(extraction.notes)
        result.guesses.extend(extraction.guesses)
    if (
        request.answer.reason and not request.answer.stop_reason
    ):  # reports show a stop reason anyway
        result.extraction.append(f"{request.answer.reason.capitalize()}.")

    documents = [
        blocks.split(each)[0] for path, each in files.items() if path.endswith(_PROSE_FILES)
    ]
    result.code_lines = sum(
        language.code_lines(source, path)
        for path, source in sources.items()
        if language.owns(path) and not TEST_FILE.search(path)
    )
    result.prompt_tokens = _count(request.system_prompt, rubric.task)
    result.output_tokens = _count(text, *files.values())
    result.total_tokens = result.prompt_tokens + result.output_tokens
    result.prose_share = min(1, _count(prose, *documents) / max(1, result.output_tokens))
    result.lines_per_1000_tokens = 1000 * result.code_lines / result.total_tokens
    usage = request.trial.usage
    if billed := all_input(usage) + usage.output_tokens:
        for_assessment = _count(request.self_report_prompt, whole) - _count(text)
        result.billed_tokens = max(1, billed - for_assessment)
        result.lines_per_1000_billed_tokens = 1000 * result.code_lines / result.billed_tokens
    if not result.code_lines:
        lack = f"has no {rubric.language} code" if text or files else "is empty"
        raise _NothingToGrade(f"the response {lack}")
    shown = "\n\n".join([text, *(f"File {path}:\n{each}" for path, each in files.items())]).strip()
    try:
        return archive.canonical(program | {RESPONSE_FILE: Entry(shown.encode())}), shown
    except archive.ArchiveError as error:
        raise _NothingToGrade(f"its files cannot be written: {error}") from error


def _count(*texts: str) -> int:
    counts = [tokens.count(text) for text in texts]
    if None in counts:
        raise Misconfigured("a rubric counts tokens, and tiktoken's vocabulary is missing")
    return sum(filter(None, counts))
