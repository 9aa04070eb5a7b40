"""The shop as a LangGraph graph, with and without a memory of its own."""

import shop
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

tools = shop.tools(RunnableConfig, lambda config: config["configurable"]["thread_id"], "config")
model = ChatOpenAI(model=shop.MODEL)
graph = create_agent(model, tools, system_prompt=shop.POLICY)
with_memory = create_agent(model, tools, system_prompt=shop.POLICY, checkpointer=InMemorySaver())
approval = HumanInTheLoopMiddleware({"issue_refund": True})
asks_first = create_agent(model, tools, middleware=[approval], checkpointer=InMemorySaver())


def delegate(state):
    """Keeps only the last message of an inner agent, so the state has none of its calls."""
    return {"messages": graph.invoke(state)["messages"][-1:]}


nested = StateGraph(MessagesState).add_node(delegate).add_edge(START, "delegate").compile()
streaming = create_agent(ChatOpenAI(model=shop.MODEL, stream_usage=True), tools)


def streams(question, session_id):
    config = {"configurable": {"thread_id": session_id}}
    for chunk, _ in streaming.stream({"messages": [question]}, config, stream_mode="messages"):
        yield chunk
