"""An agent on Starlette that takes tickets in many ways, and a small API beside it.

Its argument holds uvicorn's options as JSON.
"""

import json
import sys
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Any

from script import ask, serve
from starlette.applications import Starlette
from starlette.middleware.gzip import GZipResponder
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route, WebSocketRoute
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket

NOTES = [{"id": 1}, {"id": 2}]
chats: dict[str, list[str]] = defaultdict(list)


async def answer(chat: str, words: str) -> list[str]:
    said = chats[chat]
    said.append(words)
    if (await ask("plan", said))["tool"]:
        await ask("work", said)
    return await ask("speak", said)


async def reply(fields: Any) -> Response:
    if "q" not in fields:
        return JSONResponse({"detail": "q is missing"}, 422)
    return JSONResponse({"message": "".join(await answer(fields["id"], fields["q"]))})


async def by_query(request: Request) -> Response:
    return await reply(request.query_params)


async def by_json(request: Request) -> Response:
    return await reply(await request.json())


async def by_form(request: Request) -> Response:
    if request.path_params["kind"] not in request.headers["content-type"]:
        return Response(status_code=415)
    return await reply(await request.form())


async def by_header(request: Request) -> Response:
    chat = request.headers.get("x-session-id", f"session-{uuid.uuid4().hex}")
    response = await reply({"id": chat, **await request.json()})
    if "x-session-id" not in request.headers:
        response.headers["X-Session-Id"] = chat
    return response


async def as_lines(request: Request) -> Response:
    body = await request.json()

    async def lines() -> AsyncIterator[str]:
        for piece in await answer(body["id"], body["q"]) if "q" in body else []:
            yield json.dumps({"message": piece}) + "\n"

    return StreamingResponse(lines(), media_type="application/x-ndjson")


async def by_socket(socket: WebSocket) -> None:
    await socket.accept()
    chat = uuid.uuid4().hex
    await socket.send_json({"type": "welcome", "message": "Hello."})
    async for body in socket.iter_json():
        for piece in await answer(chat, body["q"]):
            await socket.send_json({"type": "token", "message": piece})
        await socket.send_json({"type": "done"})


async def document(request: Request) -> Response:
    paths = {"/notes": {"get": {"operationId": "listNotes"}}}
    return JSONResponse({"openapi": "3.1.0", "paths": paths})


async def notes(request: Request) -> Response:
    return JSONResponse(NOTES)


async def mcp(request: Request) -> Response:
    call = await request.json()
    if "id" not in call:
        return Response(status_code=202)
    tool = {
        "name": "list_notes",
        "inputSchema": {"type": "object"},
        "annotations": {"readOnlyHint": True},
    }
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "notes", "version": "1"},
        },
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": json.dumps(NOTES)}]},
    }
    return JSONResponse({"jsonrpc": "2.0", "id": call["id"], "result": results[call["method"]]})


routes = Starlette(
    routes=[
        Route("/ask", by_query),
        Route("/json", by_json, methods=["POST"]),
        Route("/form/{kind}", by_form, methods=["POST"]),
        Route("/session", by_header, methods=["PUT"]),
        Route("/lines", as_lines, methods=["POST"]),
        WebSocketRoute("/socket", by_socket),
        Route("/openapi.json", document),
        Route("/notes", notes),
        Route("/mcp", mcp, methods=["POST"]),
    ]
)


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    """With `?gzip`, it compresses its answer whether or not the client accepts that."""
    is_forced = scope.get("query_string") == b"gzip"
    await (GZipResponder(routes, 0) if is_forced else routes)(scope, receive, send)


serve(app, **json.loads(sys.argv[1]))
