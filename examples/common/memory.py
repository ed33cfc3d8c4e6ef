"""An agent's memory: a table of its own in the application's Postgres database."""

from .postgres import run_client

CREATE = """
CREATE TABLE IF NOT EXISTS agent_memory (
    tenant_id text PRIMARY KEY,
    tickets integer NOT NULL DEFAULT 1,
    last_message text NOT NULL,
    last_reply text NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now()
);
"""
UPSERT = """
INSERT INTO agent_memory (tenant_id, last_message, last_reply)
VALUES (:'tenant', :'message', :'reply')
ON CONFLICT (tenant_id) DO UPDATE
SET tickets = agent_memory.tickets + 1, last_message = :'message', last_reply = :'reply',
    updated_at = now();
"""


class Memory:
    def __init__(self, url: str) -> None:
        self.url = url
        run_client(url, "psql", stdin=CREATE)

    def record(self, tenant: str, message: str, reply: str) -> None:
        values = {"tenant": tenant, "message": message[:2000], "reply": reply[:2000]}
        variables = [f"--set={name}={value}" for name, value in values.items()]
        run_client(self.url, "psql", *variables, stdin=UPSERT)
