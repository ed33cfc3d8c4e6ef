"""What the servers' scripted models share. The test decides each step, at SCRIPT_URL."""

import asyncio
import json
import logging
import os
import socket
import urllib.request
from typing import Any

import uvicorn

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


async def ask(step: str, said: list[str]) -> Any:
    """`said` is all that the customer wrote, as this server remembers it.

    `plan` gives {"tool": "work" | "guarded" | null, "fails": bool}, `work` runs the tool and gives
    its result, and `speak` gives the answer in pieces.
    """
    body = json.dumps({"step": step, "said": said}).encode()

    def post() -> Any:
        with OPENER.open(os.environ["SCRIPT_URL"], body) as answer:
            return json.load(answer)

    return await asyncio.to_thread(post)


def serve(app: Any, **options: Any) -> None:
    logging.disable()  # Every probe would print a traceback.
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical", **options)).run([listener])
