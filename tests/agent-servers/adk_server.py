"""ADK's own API server, with an LlmAgent on a scripted model."""

import tempfile
from collections.abc import AsyncGenerator, Iterable

from google.adk.agents import LlmAgent
from google.adk.cli.fast_api import get_fast_api_app
from google.adk.cli.utils.base_agent_loader import BaseAgentLoader
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.tools import FunctionTool, ToolContext
from google.genai import types
from script import ask, serve


def said_in(contents: Iterable[types.Content | None]) -> list[str]:
    ours = (content for content in contents if content and content.role == "user")
    return [part.text for content in ours for part in content.parts or [] if part.text]


def says(part: types.Part, partial: bool = False) -> LlmResponse:
    return LlmResponse(content=types.Content(role="model", parts=[part]), partial=partial)


class Scripted(BaseLlm):
    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        said = said_in(llm_request.contents)
        plan = await ask("plan", said)
        if plan["fails"]:
            yield LlmResponse(error_code="UNAVAILABLE", error_message="No model")
        elif plan["tool"] and not llm_request.contents[-1].parts[0].function_response:
            yield says(types.Part.from_function_call(name=plan["tool"], args={}))
        else:
            pieces = await ask("speak", said)
            for piece in pieces if stream else []:
                yield says(types.Part(text=piece), partial=True)
            yield says(types.Part(text="".join(pieces)))


async def work(tool_context: ToolContext) -> str:
    """Works the ticket."""
    return await ask("work", said_in(event.content for event in tool_context.session.events))


async def guarded(tool_context: ToolContext) -> str:
    """Works the ticket, once that is confirmed."""
    return await work(tool_context)


class Loader(BaseAgentLoader):
    def load_agent(self, agent_name: str) -> LlmAgent:
        tools = [work, FunctionTool(guarded, require_confirmation=True)]
        return LlmAgent(name="support", model=Scripted(model="scripted"), tools=tools)

    def list_agents(self) -> list[str]:
        return ["support"]


serve(get_fast_api_app(agents_dir=tempfile.mkdtemp(dir="."), agent_loader=Loader(), web=False))
