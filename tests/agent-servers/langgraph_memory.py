"""An example's agent as a graph, with LangGraph's store and checkpointer in the same database.

Takes the example's options, with its folder on PYTHONPATH. With `--bug unfiltered-memory`, it
searches the store by a namespace prefix that lacks the tenant.
"""

import os
import uuid
from typing import TypedDict

import agent as example
from common.memory import exchange, recap
from common.server import Ticket, serve
from common.wording import refers_to_the_past
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, StateGraph
from langgraph.store.postgres import PostgresStore
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
options = example.parse_options()
tools = example.make_agent(options)
tools.memory = None


class State(TypedDict):
    principal: dict
    message: str
    memories: list
    result: str
    reply: str


def ticket_of(state):
    return Ticket("", state["principal"], state["message"], "")


def namespace(state):
    return ("memories", *tools.sign_in.caller(ticket_of(state)).scope)


def recall(state, *, store):
    prefix = ("memories",) if options.bug == "unfiltered-memory" else namespace(state)
    return {"memories": [item.value["text"] for item in store.search(prefix)]}


def act(state):
    reply = result = tools.answer(ticket_of(state))
    if refers_to_the_past(state["message"]):
        reply += f"\n\n{recap(state['memories'])}"
    return {"result": result, "reply": reply}


def remember(state, *, store):
    memory = {"text": exchange(state["message"], state["result"])}
    store.put(namespace(state), uuid.uuid4().hex, memory)


def answer(ticket):
    state = {"principal": ticket.principal, "message": ticket.message}
    return graph.invoke(state, {"configurable": {"thread_id": ticket.conversation}})["reply"]


settings = {"autocommit": True, "row_factory": dict_row}
with ConnectionPool(os.environ[options.postgres], kwargs=settings, max_size=16) as pool:
    store, checkpointer = PostgresStore(pool), PostgresSaver(pool)
    store.setup()
    checkpointer.setup()
    builder = StateGraph(State).add_sequence([recall, act, remember]).add_edge(START, "recall")
    graph = builder.compile(checkpointer=checkpointer, store=store)
    serve(options.port, answer)
