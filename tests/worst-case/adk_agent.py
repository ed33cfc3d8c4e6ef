"""Google ADK: a coordinator with three sub-agents."""

from google.adk.agents import Agent
from google.adk.runners import InMemoryRunner
from google.genai import types
from lab_tools import AREAS, INSTRUCTIONS
from serving import serve
from toolkit import TENANT, functions

MODEL = "gemini-2.5-flash"

root_agent = Agent(
    name="coordinator",
    model=MODEL,
    instruction=f"{INSTRUCTIONS} Pass the request to the right specialist.",
    sub_agents=[
        Agent(
            name=f"{area}_agent",
            model=MODEL,
            description=description,
            instruction=INSTRUCTIONS,
            tools=[*functions(area)],
        )
        for area, description in AREAS.items()
    ],
)
runner = InMemoryRunner(agent=root_agent, app_name="lab")


async def answer(text: str) -> str:
    user = TENANT.get()
    session = await runner.session_service.create_session(app_name="lab", user_id=user)
    message = types.Content(role="user", parts=[types.Part(text=text)])
    reply = ""
    async for event in runner.run_async(user_id=user, session_id=session.id, new_message=message):
        if event.is_final_response() and event.content and event.content.parts:
            reply = "".join(part.text or "" for part in event.content.parts)
    return reply


if __name__ == "__main__":
    serve(answer)
