"""Calls both twins on host.docker.internal with their makers' clients."""

import asyncio

import stripe
from mcp import Client

HOST = "http://host.docker.internal"


async def list_tools():
    async with Client(f"{HOST}:12113/mcp") as client:
        return [tool.name for tool in (await client.list_tools()).tools]


stripe.enable_telemetry = False
client = stripe.StripeClient("sk_test_any", base_addresses={"api": f"{HOST}:12112"})
print(client.v1.customers.create({"name": "Maya"}).id, *asyncio.run(list_tools()))
