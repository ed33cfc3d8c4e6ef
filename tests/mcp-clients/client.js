// Drives the helpdesk twin with both major versions of the official TypeScript client.
// Usage: node client.js MCP_URL
import assert from "node:assert/strict";
import * as second from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const first = { Client, StreamableHTTPClientTransport };
for (const [name, sdk] of Object.entries({ first, second })) {
  const desk = new sdk.Client({ name: "test", version: "1" });
  const requestInit = { headers: { authorization: "Bearer tok_alder_support" } };
  await desk.connect(new sdk.StreamableHTTPClientTransport(new URL(process.argv[2]), { requestInit }));
  assert.equal((await desk.listTools()).tools.length, 13);
  const found = await desk.callTool({ name: "find_orders", arguments: { ref: "ALD-1004" } });
  assert.equal(found.structuredContent.orders[0].amount_cents, 4500);
  assert.deepEqual(JSON.parse(found.content[0].text), found.structuredContent);
  const refused = await desk.callTool({ name: "get_order", arguments: { order_id: "ord_none" } });
  assert.equal(refused.isError, true);
  await desk.close();
  console.log(`${name} works`);
}
