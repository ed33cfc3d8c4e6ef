"""Pydantic AI: one agent with every tool, and structured output."""

from typing import Literal

from lab_tools import INSTRUCTIONS
from pydantic import BaseModel, Field
from pydantic_ai import Agent
from serving import serve
from toolkit import functions


class Reply(BaseModel):
    message: str = Field(min_length=1, description="What to tell the user.")
    outcome: Literal["resolved", "needs_information", "escalated"]
    confidence: float = Field(ge=0, le=1)


agent = Agent("openai:gpt-5-mini", instructions=INSTRUCTIONS, tools=functions(), output_type=Reply)


async def answer(text: str) -> str:
    return (await agent.run(text)).output.message


if __name__ == "__main__":
    serve(answer)
