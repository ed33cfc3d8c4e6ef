"""An agent whose requests are validated, and whose events are encoded, by ag-ui-protocol."""

from collections.abc import AsyncIterator
from uuid import uuid4

from ag_ui import core
from ag_ui.encoder import EventEncoder
from pydantic import ValidationError
from script import ask, serve
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route


async def events(run: core.RunAgentInput) -> AsyncIterator[core.BaseEvent]:
    ids = {"thread_id": run.thread_id, "run_id": run.run_id}
    yield core.RunStartedEvent(**ids, input=run)
    said = [str(message.content) for message in run.messages if message.role == "user"]
    plan = await ask("plan", said)
    if plan["fails"]:
        yield core.RunErrorEvent(message="No model")
        return
    call = run.resume[0].interrupt_id if run.resume else str(uuid4())
    if plan["tool"] and not run.resume:
        yield core.ToolCallStartEvent(tool_call_id=call, tool_call_name=plan["tool"])
        yield core.ToolCallArgsEvent(tool_call_id=call, delta="{}")
        yield core.ToolCallEndEvent(tool_call_id=call)
    if plan["tool"] == "guarded" and not (run.resume and run.resume[0].payload["approved"]):
        interrupt = core.Interrupt(id=call, reason="tool_call", tool_call_id=call)
        outcome = core.RunFinishedInterruptOutcome(interrupts=[interrupt])
        yield core.RunFinishedEvent(**ids, outcome=outcome)
        return
    if plan["tool"]:
        result = await ask("work", said)
        yield core.ToolCallResultEvent(message_id=str(uuid4()), tool_call_id=call, content=result)
    message = str(uuid4())
    yield core.TextMessageStartEvent(message_id=message)
    for piece in await ask("speak", said):
        yield core.TextMessageContentEvent(message_id=message, delta=piece)
    yield core.TextMessageEndEvent(message_id=message)
    yield core.RunFinishedEvent(**ids)


async def agent(request: Request) -> Response:
    try:
        run = core.RunAgentInput.model_validate(await request.json())
    except ValidationError as error:
        return Response(error.json(), 422, media_type="application/json")
    encoder = EventEncoder(accept=request.headers["accept"])
    encoded = (encoder.encode(event) async for event in events(run))
    return StreamingResponse(encoded, media_type=encoder.get_content_type())


serve(Starlette(routes=[Route("/agent", agent, methods=["POST"])]))
