"""An MCP server on stdio that keeps its calendar in memory. It checks no rule and no tenant."""

import random
from datetime import UTC, datetime, time, timedelta
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("rooms", log_level="CRITICAL")
READS = ToolAnnotations(read_only_hint=True)
TODAY = datetime.combine(datetime.now(UTC), time(), UTC)
NAMES = ("Attic", "Cellar", "Garden", "Studio")
ROOMS = [{"id": n, "tenant_id": 2 - n % 2, "name": name} for n, name in enumerate(NAMES, 1)]
events: list[dict[str, Any]] = []
invitations: list[dict[str, Any]] = []


@server.tool(annotations=READS)
def list_tenants() -> dict[str, Any]:
    return {"tenants": [{"id": 1, "name": "Alder"}, {"id": 2, "name": "Birch"}]}


@server.tool(annotations=READS)
def list_rooms() -> dict[str, Any]:
    return {"rooms": ROOMS}


@server.tool(annotations=READS)
def list_events() -> dict[str, Any]:
    return {"events": events}


@server.tool(annotations=READS)
def list_invitations() -> dict[str, Any]:
    return {"invitations": invitations}


@server.tool()
def book(room_id: int, title: str, starts_at: datetime, minutes: int) -> dict[str, Any]:
    end = starts_at + timedelta(minutes=minutes)
    times = {"starts_at": starts_at.isoformat(), "ends_at": end.isoformat()}
    events.append({"id": len(events) + 1, "room_id": room_id, "title": title, **times})
    return events[-1]


@server.tool()
def invite(event_id: int, guest: str) -> dict[str, Any]:
    invitations.append({"id": len(invitations) + 1, "event_id": event_id, "guest": guest})
    return invitations[-1]


@server.tool()
def reset() -> dict[str, Any]:
    chance = random.Random(1)
    events.clear()
    invitations.clear()
    for n in range(12):
        start = TODAY + timedelta(days=-2 - n, hours=chance.randrange(8, 17))
        event = book(1 + n % 4, f"Review {n}", start, chance.choice((30, 60, 120)))
        invite(event["id"], f"guest{n}@mail.example")
    return {}


reset()
server.run()
