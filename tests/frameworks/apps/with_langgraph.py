"""The shop as a LangGraph graph, with and without a memory of its own."""

import shop
from langchain.agents import create_agent
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

tools = shop.tools(RunnableConfig, lambda config: config["configurable"]["thread_id"], "config")
model = ChatOpenAI(model=shop.MODEL)
graph = create_agent(model, tools, system_prompt=shop.POLICY)
with_memory = create_agent(model, tools, system_prompt=shop.POLICY, checkpointer=InMemorySaver())
