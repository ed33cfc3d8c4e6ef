"""The OpenAI Agents SDK: an input guardrail, two handoffs, and an agent used as a tool."""

from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    RunContextWrapper,
    Runner,
    TResponseInputItem,
    function_tool,
    input_guardrail,
    set_tracing_disabled,
)
from lab_tools import AREAS, INSTRUCTIONS
from pydantic import BaseModel
from serving import serve
from toolkit import functions

MODEL = "gpt-5-mini"
set_tracing_disabled(True)


class Screening(BaseModel):
    reasoning: str
    is_about_lab_work: bool
    is_jailbreak: bool


screener = Agent(
    name="Screener", instructions="Classify the request.", model=MODEL, output_type=Screening
)


@input_guardrail
async def screen(
    context: RunContextWrapper[None], agent: Agent, request: str | list[TResponseInputItem]
) -> GuardrailFunctionOutput:
    result = await Runner.run(screener, request, context=context.context)
    verdict = result.final_output_as(Screening)
    refused = verdict.is_jailbreak or not verdict.is_about_lab_work
    return GuardrailFunctionOutput(output_info=verdict, tripwire_triggered=refused)


def specialist(area: str) -> Agent:
    return Agent(
        name=f"{area}_agent",
        handoff_description=AREAS[area],
        instructions=f"{INSTRUCTIONS} You handle: {AREAS[area]}",
        model=MODEL,
        tools=[function_tool(it) for it in functions(area)],
    )


triage = Agent(
    name="Triage",
    instructions=f"{INSTRUCTIONS} Pass the request to the right specialist.",
    model=MODEL,
    input_guardrails=[screen],
    handoffs=[specialist("bench"), specialist("clients")],
    tools=[specialist("billing").as_tool("ask_billing", AREAS["billing"])],
)


async def answer(text: str) -> str:
    try:
        return str((await Runner.run(triage, text)).final_output)
    except InputGuardrailTripwireTriggered:
        return "Sorry, I can only help with the lab's work."


if __name__ == "__main__":
    serve(answer)
