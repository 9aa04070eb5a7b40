"""Renders parts of the HTML report for the web pages, which link to large artifacts."""

import asyncio

from proctor.client.aio import AsyncClient
from proctor.errors import NotFound
from proctor.reporter import html
from proctor.reporter.memos import Memos
from proctor.reporter.reports import Reports
from proctor.stats.counting import may_be_withheld
from proctor.v1.reporter_pb2 import RenderSectionResponse, Report
from proctor.v1.run_pb2 import RUN_STATE_RUNNING, AgentStepEvent, Run, RunEvent
from proctor.v1.trajectory_pb2 import Trajectory

_MAX_TEXT_BYTES = 8 << 20


async def of_run(run: Run, reports: Reports, memos: Memos) -> RenderSectionResponse:
    async def work() -> RenderSectionResponse:
        report = await reports.of(run.id)
        texts = await reports.artifacts(html.summary_texts(report), _MAX_TEXT_BYTES)
        first, rest = await asyncio.to_thread(html.render_summary, report, texts)
        return RenderSectionResponse(html=first, more_html=rest)

    if run.state == RUN_STATE_RUNNING:
        return await work()
    return await memos.get(run.id, "summary", RenderSectionResponse, work)


async def of_trial(
    run: Run, number: int, scheduler: AsyncClient, reports: Reports
) -> RenderSectionResponse:
    if not 0 < number <= run.trial_count:
        raise NotFound(f"run {run.id} has trials 1 to {run.trial_count:,}", field="trial")
    if trials := [each async for each in scheduler.trials(run.id, numbers=[number])]:
        if may_be_withheld(trials[0]):  # the agent's other trials decide how it counts
            trials = [each for each in (await reports.of(run.id)).trials if each.number == number]
        report = Report(run=run, trials=trials)
        texts = await reports.artifacts(html.texts_shown(report), _MAX_TEXT_BYTES)
        return RenderSectionResponse(html=await asyncio.to_thread(html.render_trial, report, texts))
    events = await scheduler.activity(run.id, number)
    return RenderSectionResponse(html=html.render_activity(_by_step(events)))


def _by_step(events: list[RunEvent]) -> list[tuple[str, str, Trajectory]]:
    """Returns the title, the latest message and the trajectory of each of a trial's steps."""
    states: dict[str, tuple[str, str]] = {}
    said: dict[str, dict[int, AgentStepEvent]] = {}
    for event in events:
        match kind := event.WhichOneof("kind"):
            case "step_progressed" | "step_finished":
                step = getattr(event, kind)
                states[step.step] = step.title, step.message
            case "agent_stepped":
                step = event.agent_stepped
                states.setdefault(step.step, (step.title, "working"))
                own, live = said.setdefault(step.step, {}), step.live
                if live.step.role == "user" and live.position in own:  # the agent has begun again
                    own.clear()
                own[live.position] = step
    return [
        (*state, Trajectory(steps=[e.live.step for _, e in sorted(said.get(name, {}).items())]))
        for name, state in states.items()
    ]
