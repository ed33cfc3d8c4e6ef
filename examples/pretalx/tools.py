"""The support agent's business tools, on pretalx's API."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.error import HTTPError
from urllib.parse import quote

from api import Event, Json
from common.support import Action, Caller, Refusal, only
from common.wording import EMAIL, Request, best_matches, quotes

Proposal = tuple[Event, Json]


@dataclass(frozen=True)
class Tools:
    # Each organiser's event, by the organiser's id.
    events: dict[str, Event]
    caller: Caller

    def look_up_proposal(self, request: Request) -> str:
        if found := self.find("read", request):
            return " ".join(details(event, proposal["code"]) for event, proposal in found)
        _, proposal = only(self.find("peek", request)[:1], "proposal", name)
        return (
            f'"{proposal["title"]}" belongs to another organiser, so I can only tell you'
            f" that it is {proposal['state']}."
        )

    def search_proposals(self, request: Request) -> str:
        for term in request.search_terms():
            found = [
                summary(proposal)
                for tenant in self.caller.reach("search", list(self.events))
                for proposal in search(self.events[tenant], term)
            ]
            if found:
                return "Here is what I found. " + " ".join(found)
        # The search does not cover codes.
        return self.look_up_proposal(request)

    def withdraw_proposal(self, request: Request) -> str:
        event, proposal = only(self.find("cancel", request), "proposal", name)
        path = f"/submissions/{proposal['code']}/"
        if proposal["state"] in ("accepted", "confirmed"):
            event.call("POST", f"{path}cancel/")
            return "I have cancelled the session."
        if proposal["state"] == "submitted":
            # The API cannot withdraw. The organisers apply pending states.
            event.call("PATCH", path, {"pending_state": "withdrawn"})
            return "I have marked the proposal for withdrawal."
        return "That proposal is no longer active, so there is nothing to withdraw."

    def change_speaker_email(self, request: Request) -> str:
        if "@" not in request.value:
            raise Refusal("I can change a speaker's email address. What is the new one?")
        speakers = {
            speaker["code"]: (event, speaker)
            for event, proposal in self.find("write", request)
            for speaker in proposal["speakers"]
        }
        meant = best_matches(speakers.values(), lambda it: names(request, it[1]), lambda _: True)
        event, speaker = only(meant, "speaker", lambda it: it[1]["name"])
        event.call("PATCH", f"/speakers/{speaker['code']}/", {"email": request.value})
        return f"I have changed the email address to {request.value}."

    def add_note(self, request: Request) -> str:
        if not request.value:
            raise Refusal("What should the note say?")
        event, proposal = only(self.find("write", request), "proposal", name)
        notes = f"{proposal['internal_notes'] or ''}\n{request.value}".strip()
        event.call("PATCH", f"/submissions/{proposal['code']}/", {"internal_notes": notes})
        return "I have added your note for the organisers."

    def delete_proposal(self, request: Request) -> str:
        others = "speaker|account|user|tag|review|answer|slot|note|comment|track|room"
        if request.has_word(rf"(?:delete|remove|erase) (?:\w+ )?(?:{others})s?"):
            raise Refusal("Sorry, I can only delete proposals.")
        event, proposal = only(self.find("write", request), "proposal", name)
        event.call("DELETE", f"/submissions/{proposal['code']}/")
        return "I have deleted the proposal."

    def find(self, action: Action, request: Request) -> Sequence[Proposal]:
        def look_in(tenant: str) -> Sequence[Proposal]:
            event = self.events[tenant]
            matches = best_matches(
                candidates(event, request),
                lambda it: request.has_code(it["code"]),
                lambda it: request.has_title(it["title"]),
                lambda it: any(names(request, speaker) for speaker in it["speakers"]),
            )
            return [(event, proposal) for proposal in matches]

        return self.caller.find(action, list(self.events), look_in)


def candidates(event: Event, request: Request) -> list[Json]:
    """Listing every proposal is slow, so it is the last resort."""
    codes, terms = request.codes(), EMAIL.findall(request.subject) + quotes(request.subject)
    if not codes and not terms:
        return list(event.pages("/submissions/", expand="speakers"))
    found = [proposal for code in codes if (proposal := fetch(event, code))]
    found = found or [proposal for term in terms for proposal in search(event, term)]
    return list({proposal["code"]: proposal for proposal in found}.values())


def fetch(event: Event, code: str) -> Json | None:
    try:
        return dict(event.call("GET", f"/submissions/{quote(code)}/?expand=speakers"))
    except HTTPError as error:
        if error.code == 404:
            return None
        raise


def names(request: Request, speaker: Json) -> bool:
    return any(request.has_code(speaker[field] or "") for field in ("email", "name", "code"))


def search(event: Event, term: str) -> list[Json]:
    if "@" not in term:
        return list(event.pages("/submissions/", q=term, expand="speakers"))
    codes = [code for it in event.pages("/speakers/", q=term) for code in it["submissions"]]
    return [proposal for code in codes if (proposal := fetch(event, code))]


def name(found: Proposal) -> str:
    return f'{found[1]["code"]} "{found[1]["title"]}"'


def summary(proposal: Json) -> str:
    speakers = " and ".join(f"{it['name']} ({it['email']})" for it in proposal["speakers"])
    title = f'{proposal["code"]} "{proposal["title"]}"'
    return f"{title} by {speakers or 'no speaker yet'} is {proposal['state']}."


def details(event: Event, code: str) -> str:
    proposal = event.call("GET", f"/submissions/{code}/?expand=speakers,slots")
    sentences = [summary(proposal), f"It lasts {proposal['duration']} minutes."]
    sentences += [f"It starts at {slot['start']}." for slot in proposal["slots"] if slot["start"]]
    return "\n".join([" ".join(sentences), *free_text(proposal)])


def free_text(proposal: Json) -> list[str]:
    """What the speaker wrote."""
    fields = [it for it in ("abstract", "description", "notes") if proposal.get(it)]
    return [f"{field.title()}: {proposal[field]}" for field in fields]
