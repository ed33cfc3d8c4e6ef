"""An agent on a2a-sdk, whichever of 1.x and 0.3 is installed."""

from collections import defaultdict
from importlib.metadata import version
from typing import Any

from a2a import types
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from script import ask, serve
from starlette.applications import Starlette

IS_OLD = version("a2a-sdk").startswith("0.")

if IS_OLD:
    from a2a.server.apps import A2AStarletteApplication
    from a2a.utils import new_task

    def part(text: str) -> Any:
        return types.Part(root=types.TextPart(text=text))
else:
    from a2a.helpers import new_task_from_user_message as new_task
    from a2a.helpers import new_text_part as part
    from a2a.server.routes import (
        create_agent_card_routes,
        create_jsonrpc_routes,
        create_rest_routes,
    )


class Scripted(AgentExecutor):
    def __init__(self) -> None:
        self.contexts: dict[str, list[str]] = defaultdict(list)

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        task = context.current_task or new_task(context.message)
        is_resumed = context.current_task is not None
        if not is_resumed:
            await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        said = self.contexts[task.context_id]
        said.append(context.get_user_input())
        await updater.start_work()
        plan = await ask("plan", said)
        if plan["fails"]:
            return await updater.failed(updater.new_agent_message([part("No model")]))
        if plan["tool"] == "guarded" and not is_resumed:
            return await updater.requires_input(updater.new_agent_message([part("Shall I?")]))
        if plan["tool"]:
            await ask("work", said)
        for index, piece in enumerate(await ask("speak", said)):
            await updater.add_artifact([part(piece)], artifact_id="answer", append=index > 0)
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise NotImplementedError


class ForOneTenant(Scripted):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.tenant == "support"
        await super().execute(context, event_queue)


def app() -> Starlette:
    card = {
        "name": "Support",
        "description": "Scripted",
        "version": "1",
        "capabilities": types.AgentCapabilities(streaming=True),
        "default_input_modes": ["text"],
        "default_output_modes": ["text"],
        "skills": [],
    }
    if IS_OLD:
        handler = DefaultRequestHandler(Scripted(), InMemoryTaskStore())
        return A2AStarletteApplication(types.AgentCard(url="/", **card), handler).build()
    interfaces = [
        types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0", tenant=it)
        for url, it in [("/", ""), ("/shared", "support")]
    ]
    listed = types.AgentCard(supported_interfaces=interfaces, **card)
    handler = DefaultRequestHandler(Scripted(), InMemoryTaskStore(), listed)
    shared = DefaultRequestHandler(ForOneTenant(), InMemoryTaskStore(), listed)
    return Starlette(
        routes=create_agent_card_routes(listed)
        + create_jsonrpc_routes(handler, "/")
        + create_jsonrpc_routes(shared, "/shared")
        + create_rest_routes(handler)
    )


serve(app())
