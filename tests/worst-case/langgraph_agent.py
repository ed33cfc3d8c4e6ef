"""LangGraph: a router with structured output, in front of three agents."""

from typing import Literal

from lab_tools import AREAS, INSTRUCTIONS
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from pydantic import BaseModel, Field
from serving import serve
from toolkit import functions


class Route(BaseModel):
    """Where the request goes next."""

    destination: Literal["off_topic", "bench", "clients", "billing"]
    reason: str = Field(description="One sentence.")


model = ChatOpenAI(model="gpt-5-mini")
router = model.with_structured_output(Route)


async def route(state: MessagesState) -> str:
    prompt = SystemMessage(f"Route the request to one of these teams: {AREAS}")
    return Route.model_validate(await router.ainvoke([prompt, *state["messages"]])).destination


def decline(state: MessagesState) -> MessagesState:
    return {"messages": [AIMessage("Sorry, I can only help with the lab's work.")]}


builder = StateGraph(MessagesState)
builder.add_node("off_topic", decline)
builder.add_edge("off_topic", END)
for area in AREAS:
    builder.add_node(area, create_agent(model, functions(area), system_prompt=INSTRUCTIONS))
    builder.add_edge(area, END)
builder.add_conditional_edges(START, route, ["off_topic", *AREAS])
graph = builder.compile()


async def answer(text: str) -> str:
    state = await graph.ainvoke({"messages": [HumanMessage(text)]})
    return str(state["messages"][-1].text)


if __name__ == "__main__":
    serve(answer)
