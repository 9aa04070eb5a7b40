"""The shop in openai-agents, as an agent and behind FastAPI."""

import json

import shop
from agents.tool_context import ToolContext
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from agents import Agent, RunConfig, Runner, SQLiteSession, function_tool, set_tracing_disabled

set_tracing_disabled(True)
tools = shop.tools(ToolContext, lambda context: context.run_config.group_id)
agent = Agent(
    "Desk", instructions=shop.POLICY, model=shop.MODEL, tools=[*map(function_tool, tools)]
)
with_handoff = Agent("Front", model=shop.MODEL, handoffs=[agent])
nested = Agent("Front", model=shop.MODEL, tools=[agent.as_tool("ask_desk", "Asks the desk.")])
asks_first = agent.clone(tools=[function_tool(tool, needs_approval=True) for tool in tools])
app, sessions = FastAPI(), {}


class Question(BaseModel):
    message: str
    thread: str


def options(question):
    session = sessions.setdefault(question.thread, SQLiteSession(question.thread))
    return {"session": session, "run_config": RunConfig(group_id=question.thread)}


@app.post("/chat")
async def chat(question: Question):
    result = await Runner.run(agent, question.message, **options(question))
    items = [item.to_input_item() for item in result.new_items]
    outputs = {item["call_id"]: item["output"] for item in items if "output" in item}
    return {
        "output": result.final_output,
        "tool_calls": [
            {
                "name": item["name"],
                "arguments": item["arguments"],
                "result": outputs[item["call_id"]],
            }
            for item in items
            if item.get("type") == "function_call"
        ],
        "usage": [{"model": shop.MODEL, "usage": each.usage} for each in result.raw_responses],
    }


@app.post("/stream")
async def stream(question: Question):
    """Passes on the model's own events, and the tools' results."""

    async def events():
        result = Runner.run_streamed(agent, question.message, **options(question))
        async for event in result.stream_events():
            if event.type == "raw_response_event":
                yield f"data: {event.data.model_dump_json()}\n\n"
            elif getattr(event, "name", "") == "tool_output":
                yield f"data: {json.dumps(event.item.to_input_item())}\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")


if __name__ == "__main__":
    shop.serve(lambda _: app)
