"""Drives the helpdesk twin with the official Python client. Usage: client.py MCP_URL"""

import asyncio
import json
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main(url, mode):
    headers = {"Authorization": "Bearer tok_alder_support"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as desk,
    ):
        assert len((await desk.list_tools()).tools) == 13
        found = await desk.call_tool("find_orders", {"ref": "ALD-1004"})
        assert found.structured_content["orders"][0]["amount_cents"] == 4500
        assert json.loads(found.content[0].text) == found.structured_content
        assert (await desk.call_tool("get_order", {"order_id": "ord_none"})).is_error
    print(f"{mode} works")


for mode in ("auto", "legacy"):
    asyncio.run(main(sys.argv[1], mode))
