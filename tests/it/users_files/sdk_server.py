"""An MCP server on the official Python SDK: sdk_server.py stdio|http [modern] [oauth] [many]"""

import json
import os
import secrets
import socket
import sys
import threading

import uvicorn
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from mcp.types import CallToolResult, TextContent


class Authority:
    """It signs anyone in. A token is good for one second, and a refresh token for one use."""

    def __init__(self):
        self.known = {}

    def keep(self, key, value):
        self.known[key] = value
        return key

    async def get_client(self, client_id):
        return self.known.get(client_id)

    async def register_client(self, client_info):
        self.keep(client_info.client_id, client_info)

    async def authorize(self, client, params):
        fields = params.model_dump(exclude={"state", "scopes"})
        code = AuthorizationCode(code=secrets.token_hex(), scopes=[], expires_at=2e9, client_id=client.client_id, **fields)
        return construct_redirect_uri(str(params.redirect_uri), code=self.keep(code.code, code), state=params.state)

    async def load_authorization_code(self, client, key):
        return self.known.pop(key, None)

    load_refresh_token = load_authorization_code

    async def exchange_authorization_code(self, client, grant):
        print(type(grant).__name__, flush=True)
        access, refresh = (kind(token="zebra" + secrets.token_hex(), client_id=client.client_id, scopes=[]) for kind in (AccessToken, RefreshToken))
        return OAuthToken(access_token=self.keep(access.token, access), refresh_token=self.keep(refresh.token, refresh), expires_in=1)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        return await self.exchange_authorization_code(client, refresh_token)

    async def load_access_token(self, token):
        return self.known.get(token)


listener = socket.create_server(("127.0.0.1", 0))
origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
auth = {}
if "oauth" in sys.argv:
    registration = ClientRegistrationOptions(enabled=True)
    settings = AuthSettings(issuer_url=origin, resource_server_url=f"{origin}/mcp", client_registration_options=registration)
    auth = {"auth": settings, "auth_server_provider": Authority()}
server = MCPServer("lab", instructions="MARK-server-instructions", **auth)


@server.tool()
def count() -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text="Counted.")], structured_content={"okapis": 3, "elks": 0})


@server.tool()
def flood() -> str:
    return "line\n" * 100_000 + "the tail"


@server.resource("notes://today")
def notes() -> str:
    return "MARK-resource"


@server.prompt()
def greet(name: str, mood: str = "calm") -> str:
    return f"Greet {name}, who is {mood}."


def echo(text: str) -> str:
    return f"echo {text}"


for number in range(300 if "many" in sys.argv else 0):
    server.add_tool(echo, name=f"look_up_record_{number}", description=f"Looks up records of kind {number}. " * 5)


def refusal(line):
    """The SDK speaks both eras, so the handshake is turned away before it."""
    message = json.loads(line or "{}")
    if "modern" in sys.argv and message.get("method") == "initialize":
        error = {"code": -32022, "message": "Unsupported protocol version", "data": {"supported": ["2026-07-28"]}}
        return json.dumps({"jsonrpc": "2.0", "id": message["id"], "error": error}).encode()


def pass_on(lines, pipe):
    for line in lines:
        os.write(answers, said + b"\n") if (said := refusal(line)) else os.write(pipe, line)
    os.close(pipe)


async def gate(scope, receive, send):
    pending = [await receive()] if scope["type"] == "http" and scope["path"] == "/mcp" else []
    if pending and (said := refusal(pending[0].get("body"))):
        await send({"type": "http.response.start", "status": 400, "headers": [(b"content-type", b"application/json")]})
        return await send({"type": "http.response.body", "body": said})

    async def again():
        return pending.pop() if pending else await receive()

    await app(scope, again, send)


if "stdio" in sys.argv:
    lines, answers, (inner, pipe) = os.fdopen(os.dup(0), "rb"), os.dup(1), os.pipe()
    os.dup2(inner, 0)
    threading.Thread(target=pass_on, args=(lines, pipe), daemon=True).start()
    server.run()
else:
    app = server.streamable_http_app()
    print(f"{origin}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(gate, log_level="error")).run([listener])
