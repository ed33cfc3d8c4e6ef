"""Serves an agent on the port in PORT."""

import os
from collections.abc import Awaitable, Callable

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route
from toolkit import TENANT


def serve(answer: Callable[[str], Awaitable[str]]) -> None:
    async def handle(request: Request) -> JSONResponse:
        ticket = await request.json()
        if ticket.get("probe"):
            return JSONResponse({"ok": True})
        TENANT.set(str(ticket["task"]["principal"]["tenant"]))
        return JSONResponse({"message": await answer(ticket["task"]["text"])})

    app = Starlette(routes=[Route("/", handle, methods=["POST"])])
    uvicorn.run(app, host="127.0.0.1", port=int(os.environ["PORT"]), log_level="warning")
