"""Makes what pretalx has no API for: staff, organisers, events and tokens.

seed.py runs it in pretalx's shell.
"""

# mypy: disable-error-code="import-not-found"

import json
import secrets
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from pretalx.common.models.settings import GlobalSettings
from pretalx.event.models import Event, Organiser, Team
from pretalx.person.models import User, UserApiToken
from pretalx.person.models.auth_token import ENDPOINTS, WRITE_PERMISSIONS
from programme import CONFERENCES, Conference

AGENT_ENDPOINTS = ("events", "submissions", "speakers")


def add_user(name: str, domain: str) -> Any:
    email = f"{name.split()[0].lower()}@{domain}.example"
    return User.objects.create_user(email=email, name=name, password=secrets.token_urlsafe())


def add_token(user: Any, events: list[Any], endpoints: tuple[str, ...] = ENDPOINTS) -> str:
    rights = {endpoint: list(WRITE_PERMISSIONS) for endpoint in endpoints}
    token = UserApiToken.objects.create(user=user, name="example", endpoints=rights)
    token.events.set(events)
    return str(token.token)


def add_tenant(conference: Conference, agent: Any) -> tuple[Any, dict[str, Any]]:
    slug, first_day = conference.organiser, date.fromisoformat(conference.first_day)
    organiser = Organiser.objects.create(name=f"{slug.title()} Events", slug=slug)
    event = Event.objects.create(
        organiser=organiser,
        name=conference.name,
        slug=conference.slug,
        email=f"programme@{slug}.example",
        date_from=first_day,
        date_to=first_day + timedelta(days=1),
    )
    chair, *reviewers = (add_user(name, slug) for name in conference.staff)
    bot = add_user("Helpdesk", slug)
    settings = ("can_change_teams", "can_change_organiser_settings", "can_change_event_settings")
    for name, members, rights in (
        ("Chairs", [chair], (*settings, "can_create_events", "can_change_submissions")),
        ("Reviewers", reviewers, ("is_reviewer",)),
        ("Support", [agent, bot], ("can_change_submissions",)),
    ):
        granted = dict.fromkeys(rights, True)
        team = Team.objects.create(organiser=organiser, name=name, all_events=True, **granted)
        team.members.set(members)
    return event, {
        "event": event.slug,
        "token": add_token(bot, [event], AGENT_ENDPOINTS),
        "chair": add_token(chair, [event]),
        "reviewers": [add_token(reviewer, [event]) for reviewer in reviewers],
        "scores": [score.pk for score in event.score_categories.get().scores.all()],
    }


def add_accounts(output: str) -> None:
    GlobalSettings().settings.update_check_enabled = False
    email, password = "operator@pretalx.example", secrets.token_urlsafe()
    admin = User.objects.create_superuser(email=email, name="Operator", password=password)
    # pretalx warns a superuser on every page; an administrator has the same reach.
    User.objects.filter(pk=admin.pk).update(is_superuser=False)
    agent = add_user("Support Agent", "pretalx")
    tenants = [add_tenant(conference, agent) for conference in CONFERENCES]
    events = [event for event, _ in tenants]
    accounts = {
        "admin": {"email": email, "password": password, "token": add_token(admin, events)},
        "agent": add_token(agent, events, AGENT_ENDPOINTS),
        "tenants": {event.organiser_id: tenant for event, tenant in tenants},
    }
    Path(output).write_text(json.dumps(accounts, indent=2))


def tag_proposals() -> None:
    """The API makes tags, but refuses every one of them on a proposal."""
    for event in Event.objects.all():
        tags = list(event.tags.order_by("pk"))
        for n, proposal in enumerate(event.submissions.order_by("pk")):
            proposal.tags.set(tags[n % 4 : n % 4 + 1])
