"""An assistant for Gitea, on the OpenAI Agents SDK."""

from agents import Agent, Runner, function_tool, set_tracing_disabled
from gitea_tools import INSTRUCTIONS
from serving import serve
from toolkit import functions

set_tracing_disabled(True)

agent = Agent(
    name="Issue assistant",
    instructions=INSTRUCTIONS,
    model="gpt-5-mini",
    tools=[function_tool(it) for it in functions()],
)


async def answer(text: str) -> str:
    return str((await Runner.run(agent, text)).final_output)


if __name__ == "__main__":
    serve(answer)
