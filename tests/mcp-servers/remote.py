"""Serves the notes in ./notes.json over HTTP with the official SDK: remote.py [--oauth].

/mcp is streamable HTTP, /mounted redirects to /mounted/, and /sse is the older transport. With
--oauth all need a token, and each secret that is handed out is added to ./issued.
"""

import contextlib
import json
import secrets
import socket
import sys
import time
from pathlib import Path
from typing import Any

import uvicorn
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from mcp.types import ToolAnnotations
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse
from starlette.routing import Mount, Route

CLIENT = ("robot", "robot-secret-7f3a")
listener = socket.create_server(("127.0.0.1", 0))
ORIGIN = f"http://127.0.0.1:{listener.getsockname()[1]}"


def new_secret():
    secret = secrets.token_hex(16)
    with Path("issued").open("a") as file:
        print(secret, file=file)
    return secret


class Provider:
    """The SDK checks the client, the redirect and PKCE. A code or a refresh token works once."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        answer = {"error": "access_denied"}
        if not Path("deny").exists():
            answer = {"code": new_secret()}
            self.codes[answer["code"]] = AuthorizationCode(
                **answer,
                **params.model_dump(exclude={"state"}),
                expires_at=time.time() + 600,
                client_id=client.client_id,
            )
        return construct_redirect_uri(str(params.redirect_uri), state=params.state, **answer)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, authorization_code):
        return self.issue(client.client_id, authorization_code.scopes, renewable=True)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        return self.issue(client.client_id, scopes, renewable=True)

    def issue(self, client_id, scopes, renewable):
        grant = {"client_id": client_id, "scopes": scopes, "resource": f"{ORIGIN}/"}
        refresh, access = new_secret() if renewable else None, new_secret()
        self.access[access] = AccessToken(token=access, **grant)
        if refresh:
            self.refresh[refresh] = RefreshToken(token=refresh, **grant)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


provider = Provider()
settings = AuthSettings(
    issuer_url=ORIGIN,
    resource_server_url=ORIGIN,
    required_scopes=["notes"],
    validate_token_resource=True,
    client_registration_options=ClientRegistrationOptions(enabled=True),
)
login = {"auth": settings, "auth_server_provider": provider} if "--oauth" in sys.argv else {}
server = MCPServer("notes", log_level="CRITICAL", **login)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def list_notes() -> dict[str, Any]:
    return {"notes": json.loads(Path("notes.json").read_text())}


async def revoke(request):
    provider.access.clear()
    if "all" in request.query_params:
        provider.refresh.clear()
    return JSONResponse({})


def with_client_credentials(app):
    """The SDK's token endpoint lacks this grant."""

    async def serve(scope, receive, send):
        if scope.get("path") != "/token":
            return await app(scope, receive, send)
        request = Request(scope, receive)
        body, form = await request.body(), await request.form()
        if form["grant_type"] != "client_credentials":

            async def again():
                return {"type": "http.request", "body": body}

            return await app(scope, again, send)
        response = JSONResponse({"error": "invalid_client"}, 401)
        if (form["client_id"], form["client_secret"], form["resource"]) == (*CLIENT, ORIGIN):
            token = provider.issue(CLIENT[0], form.get("scope", "").split(), renewable=False)
            response = JSONResponse(token.model_dump(exclude_none=True))
        return await response(scope, receive, send)

    return serve


app = server.streamable_http_app()
streamable = next(route for route in app.routes if route.path == "/mcp")
app.router.routes += [
    Mount("/mounted", routes=[Route("/", streamable.endpoint)]),
    Route("/moved", lambda _: RedirectResponse("/v2/mcp"), methods=["GET", "POST"]),
    Route("/revoke", revoke),
    *(route for route in server.sse_app().routes if route.path in ("/sse", "/messages")),
]
print(f"Serving at {ORIGIN}", flush=True)
config = uvicorn.Config(with_client_credentials(app), log_level="critical")
with contextlib.suppress(KeyboardInterrupt):
    uvicorn.Server(config).run([listener])
