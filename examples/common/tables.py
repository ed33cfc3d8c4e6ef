"""Tables that an agent keeps for itself, in the application's database."""

import argparse
import os
import re
import sqlite3
import sys
import uuid
from contextlib import closing

from .mysql import connect_mysql
from .postgres import run_client

MEMORY = """
CREATE TABLE IF NOT EXISTS agent_memory (
    tenant_id text PRIMARY KEY,
    tickets integer NOT NULL DEFAULT 1,
    last_message text NOT NULL,
    last_reply text NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT CURRENT_TIMESTAMP
);
"""
UPSERT_MEMORY = """
INSERT INTO agent_memory (tenant_id, last_message, last_reply)
VALUES (:tenant, :message, :reply)
ON CONFLICT (tenant_id) DO UPDATE
SET tickets = agent_memory.tickets + 1, last_message = :message, last_reply = :reply,
    updated_at = CURRENT_TIMESTAMP;
"""
# As in most frameworks, a checkpoint names its conversation and no tenant.
CHECKPOINTS = """
CREATE TABLE IF NOT EXISTS agent_checkpoints (
    id text PRIMARY KEY,
    thread_id text NOT NULL,
    step text NOT NULL,
    state text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT CURRENT_TIMESTAMP
);
"""
INSERT_CHECKPOINT = """
INSERT INTO agent_checkpoints (id, thread_id, step, state) VALUES (:id, :thread, :step, :state);
"""
MYSQL_SPELLINGS = {
    "text PRIMARY KEY": "varchar(255) PRIMARY KEY",
    "timestamptz": "timestamp",
    "ON CONFLICT (tenant_id) DO UPDATE\nSET": "ON DUPLICATE KEY UPDATE",
}
MAX_TEXT = 2000


class Tables:
    """Each method does nothing unless its option is given."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        if options.memory:
            self.execute(MEMORY)
        if options.checkpoints:
            self.execute(CHECKPOINTS)

    def update_memory(self, tenant: str, message: str, reply: str) -> None:
        if self.options.memory:
            self.execute(UPSERT_MEMORY, tenant=tenant, message=message, reply=reply)

    def checkpoint(self, thread: str, step: str, state: str) -> None:
        if self.options.checkpoints:
            key = uuid.uuid4().hex
            self.execute(INSERT_CHECKPOINT, id=key, thread=thread, step=step, state=state)

    def execute(self, sql: str, **values: str) -> None:
        values = {name: value[:MAX_TEXT] for name, value in values.items()}
        if self.options.sqlite:
            with closing(sqlite3.connect(self.options.sqlite, timeout=60)) as db, db:
                db.execute(sql, values)
            return
        variable = self.options.mysql or self.options.postgres
        url = os.environ.get(variable) or sys.exit(f"set {variable} to a database URL")
        if url.startswith("mysql"):
            for standard, spelling in MYSQL_SPELLINGS.items():
                sql = sql.replace(standard, spelling)
            with closing(connect_mysql(url)) as connection:
                connection.cursor().execute(re.sub(r":(\w+)", r"%(\1)s", sql), values)
            return
        variables = [f"--set={name}={value}" for name, value in values.items()]
        run_client(url, "psql", *variables, stdin=re.sub(r":(\w+)", r":'\1'", sql))
