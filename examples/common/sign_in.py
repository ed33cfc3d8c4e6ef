"""Decides whom a ticket acts for."""

import argparse
import json
import sys

from .server import Ticket
from .support import Caller, Refusal


class SignIn:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.tenants_by_token: dict[str, str] = {}
        if options.tenant_tokens:
            tokens = json.loads(options.tenant_tokens.read_text())
            self.tenants_by_token = {token: tenant for tenant, token in tokens.items()}
        elif options.bug == "first-caller":
            sys.exit("--bug first-caller needs --tenant-tokens")
        self.kept: dict[str, str] = {}

    def caller(self, ticket: Ticket) -> Caller:
        principal, token = ticket.principal, None
        tenant = self.options.only_tenant or principal.get("tenant")
        if self.tenants_by_token:
            token = ticket.token
            if token in self.tenants_by_token and self.options.bug == "first-caller":
                # As when the tools are built on first use, and then reused.
                token = self.kept.setdefault("token", token)
            tenant = self.tenants_by_token.get(token)
        if tenant is None:
            raise Refusal("Please sign in first.")
        return Caller(tenant, principal.get("user"), principal.get("role"), token, self.options.bug)
