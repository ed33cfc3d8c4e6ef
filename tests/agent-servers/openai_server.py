"""Chat Completions and Responses. The openai package has no server, but its types check each
request, and make each answer and event."""

import itertools
import json
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from openai.types import chat, responses
from openai.types.chat import completion_create_params as chat_params
from openai.types.responses import response_create_params as response_params
from pydantic import BaseModel, TypeAdapter, ValidationError
from script import ask, serve
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

CHAT_REQUEST = TypeAdapter(chat_params.CompletionCreateParamsBase)
CHAT_MESSAGES = TypeAdapter(list[chat.ChatCompletionMessageParam])
RESPONSE_REQUEST = TypeAdapter(response_params.ResponseCreateParamsBase)
RESPONSE_EVENT = TypeAdapter(responses.ResponseStreamEvent)
FAILURE = {"code": "server_error", "message": "No model"}

conversations: dict[str, list[str]] = {}


def whole(answer: BaseModel) -> Response:
    return Response(answer.model_dump_json(by_alias=True), media_type="application/json")


def stream(events: list[str]) -> Response:
    return StreamingResponse((event + "\n\n" for event in events), media_type="text/event-stream")


async def completions(request: Request) -> Response:
    body = await request.json()
    CHAT_REQUEST.validate_python(body)
    CHAT_MESSAGES.validate_python(body["messages"])
    said = [message["content"] for message in body["messages"] if message["role"] == "user"]
    plan = await ask("plan", said)
    if plan["fails"]:
        error = {"error": FAILURE}
        return stream([f"data: {json.dumps(error)}"]) if body["stream"] else JSONResponse(error)
    if plan["tool"] == "guarded":
        function = {"name": "guarded", "arguments": "{}"}
        call = {"index": 0, "id": "call_1", "type": "function", "function": function}
        deltas, reason = [{"tool_calls": [call]}], "tool_calls"
        message = deltas[0]
    else:
        if plan["tool"]:
            await ask("work", said)
        pieces = await ask("speak", said)
        deltas, reason = [{"content": piece} for piece in pieces], "stop"
        message = {"content": "".join(pieces)}
    common = {"id": f"chatcmpl-{uuid4()}", "created": 1, "model": body["model"]}
    if not body["stream"]:
        choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", **message}}
        return whole(chat.ChatCompletion(**common, object="chat.completion", choices=[choice]))
    choices = [[{"index": 0, "delta": delta}] for delta in deltas]
    choices += [[{"index": 0, "delta": {}, "finish_reason": reason}], []]
    chunks = (
        chat.ChatCompletionChunk(**common, object="chat.completion.chunk", choices=choice)
        for choice in choices
    )
    return stream([f"data: {chunk.model_dump_json()}" for chunk in chunks] + ["data: [DONE]"])


def response_events(done: dict[str, Any], pieces: list[str]) -> Iterator[str]:
    started = {**done, "status": "in_progress", "output": [], "error": None}
    place = {"item_id": "msg_1", "output_index": 1, "content_index": 0, "logprobs": []}
    events = itertools.chain(
        [{"type": "response.created", "response": started}],
        ({"type": "response.output_text.delta", "delta": piece, **place} for piece in pieces),
        [{"type": f"response.{done['status']}", "response": done}],
    )
    for number, event in enumerate(events):
        typed = RESPONSE_EVENT.validate_python({**event, "sequence_number": number})
        yield f"event: {typed.type}\ndata: {typed.model_dump_json(by_alias=True)}"


async def respond(request: Request) -> Response:
    body = await request.json()
    RESPONSE_REQUEST.validate_python(body)
    said = list(conversations.get(body.get("previous_response_id"), []))
    is_approved = isinstance(body["input"], list) and body["input"][0]["approve"]
    if not is_approved:
        said.append(body["input"])
    plan = await ask("plan", said)
    done: dict[str, Any] = {
        "id": f"resp_{uuid4().hex}",
        "object": "response",
        "created_at": 1,
        "model": body["model"],
        "parallel_tool_calls": False,
        "tool_choice": "auto",
        "tools": [],
        "status": "completed",
        "output": [],
    }
    conversations[done["id"]] = said
    call = {"id": "mcp_1", "name": plan["tool"], "server_label": "desk", "arguments": "{}"}
    pieces = []
    if plan["fails"]:
        done |= {"status": "failed", "error": FAILURE}
    elif plan["tool"] == "guarded" and not is_approved:
        done["output"].append({"type": "mcp_approval_request", **call})
    else:
        if plan["tool"]:
            done["output"].append({"type": "mcp_call", "output": await ask("work", said), **call})
        pieces = await ask("speak", said)
        content = [{"type": "output_text", "text": "".join(pieces), "annotations": []}]
        message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
        done["output"].append({**message, "content": content})
    if body["stream"]:
        return stream(list(response_events(done, pieces)))
    return whole(responses.Response.model_validate(done))


async def refuse(request: Request, error: Exception) -> Response:
    return JSONResponse({"error": {"message": str(error)}}, 400)


routes = [
    Route("/v1/chat/completions", completions, methods=["POST"]),
    Route("/v1/responses", respond, methods=["POST"]),
]
serve(Starlette(routes=routes, exception_handlers={ValidationError: refuse, KeyError: refuse}))
