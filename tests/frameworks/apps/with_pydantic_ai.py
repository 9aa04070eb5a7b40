"""The shop in Pydantic AI, as an agent, over AG-UI and over the AI SDK's stream."""

import shop
from pydantic_ai import Agent, RunContext
from pydantic_ai.ui.ag_ui import AGUIAdapter
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from starlette.applications import Starlette
from starlette.routing import Route

tools = shop.tools(RunContext[None], lambda context: context.conversation_id)
agent = Agent(f"openai-chat:{shop.MODEL}", system_prompt=shop.POLICY, tools=tools)


async def ag_ui(request):
    return await AGUIAdapter.dispatch_request(request, agent=agent, include_usage=True)


async def ai_sdk(request):
    return await VercelAIAdapter.dispatch_request(request, agent=agent)


if __name__ == "__main__":
    routes = [Route("/", ag_ui, methods=["POST"]), Route("/ai-sdk", ai_sdk, methods=["POST"])]
    shop.serve(lambda _: Starlette(routes=routes))
