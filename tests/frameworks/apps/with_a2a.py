"""The rule-following clerk behind the A2A SDK's server, once for each way to reach it."""

import json
from collections import defaultdict

import shop
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard
from starlette.applications import Starlette
from starlette.routing import Mount

clerk = shop.load(shop.DESK / "references/clerk/program/agent.py")
said = defaultdict(list)


class Desk(AgentExecutor):
    async def execute(self, context, event_queue):
        task, calls = context.current_task, []
        if not task:
            await event_queue.enqueue_event(task := new_task_from_user_message(context.message))
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work(updater.new_agent_message([new_text_part("One moment.")]))

        def call(name, **arguments):
            result = json.loads(shop.call(task.context_id, name, **arguments))
            calls.append({"name": name, "arguments": arguments, "result": result})
            return result

        said[task.context_id].append(context.get_user_input())
        text, report = clerk.answer(said[task.context_id], call), {"tool_calls": calls}
        if text.startswith("Which"):
            await updater.requires_input(updater.new_agent_message([new_text_part(text)], report))
            return
        await updater.add_artifact([new_text_part(text[:9])], "answer", metadata=report)
        await updater.add_artifact([new_text_part(text[9:])], "answer", append=True)
        await updater.complete()

    async def cancel(self, context, event_queue):
        raise NotImplementedError


def mount(name, port, binding, version, streams):
    url = f"http://127.0.0.1:{port}/{name}/at"
    card = AgentCard(
        name="Desk",
        capabilities={"streaming": streams},
        supported_interfaces=[
            {"url": url, "protocol_binding": binding, "protocol_version": version}
        ],
    )
    handler = DefaultRequestHandler(Desk(), InMemoryTaskStore(), card)
    if binding == "JSONRPC":
        routes = create_jsonrpc_routes(handler, "/at", enable_v0_3_compat=version == "0.3")
    else:
        routes = create_rest_routes(handler, path_prefix="/at")
    return Mount(f"/{name}", routes=[*create_agent_card_routes(card), *routes])


WAYS = {
    "rpc": ("JSONRPC", "1.0", False),
    "rpc-stream": ("JSONRPC", "1.0", True),
    "rest": ("HTTP+JSON", "1.0", False),
    "rest-stream": ("HTTP+JSON", "1.0", True),
    "old": ("JSONRPC", "0.3", False),
    "old-stream": ("JSONRPC", "0.3", True),
}

if __name__ == "__main__":
    shop.serve(lambda port: Starlette(routes=[mount(n, port, *way) for n, way in WAYS.items()]))
