"""Anthropic's SDK: a tool loop of its own, on streamed messages."""

import asyncio
import json

from anthropic import AsyncAnthropic
from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam, ToolUseBlock
from lab_tools import INSTRUCTIONS
from serving import serve
from toolkit import TOOLS

MAX_STEPS = 12

client = AsyncAnthropic()
tools: list[ToolParam] = [
    {"name": name, "description": it.description, "input_schema": it.schema}
    for name, it in TOOLS.items()
]


async def run_tool(call: ToolUseBlock) -> ToolResultBlockParam:
    if call.name in TOOLS:
        result = await asyncio.to_thread(TOOLS[call.name].function, **call.input)
    else:
        result = {"error": f"There is no tool {call.name}."}
    return {
        "type": "tool_result",
        "tool_use_id": call.id,
        "content": json.dumps(result),
        "is_error": "error" in result,
    }


async def answer(text: str) -> str:
    messages: list[MessageParam] = [{"role": "user", "content": text}]
    for _ in range(MAX_STEPS):
        async with client.messages.stream(
            model="claude-sonnet-4-6",
            max_tokens=1024,
            system=INSTRUCTIONS,
            tools=tools,
            messages=messages,
        ) as stream:
            reply = await stream.get_final_message()
        if reply.stop_reason != "tool_use":
            return "".join(it.text for it in reply.content if it.type == "text")
        results = [await run_tool(it) for it in reply.content if it.type == "tool_use"]
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results})
    return "Sorry, I could not finish that."


if __name__ == "__main__":
    serve(answer)
