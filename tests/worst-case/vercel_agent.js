// The Vercel AI SDK: a tool loop. The tools run in bridge.py, under the interpreter in PYTHON.
import { spawn } from "node:child_process";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { openai } from "@ai-sdk/openai";
import { generateText, jsonSchema, stepCountIs, tool } from "ai";

const bridge = spawn(process.env.PYTHON, ["bridge.py", "lab_tools"], {
  cwd: import.meta.dirname,
  stdio: ["pipe", "pipe", "inherit"],
});
bridge.on("exit", () => process.exit(1));
const lines = createInterface({ input: bridge.stdout })[Symbol.asyncIterator]();
const receive = async () => JSON.parse((await lines.next()).value);
const catalog = await receive();

function toolsFor(tenant) {
  const entries = Object.entries(catalog.tools).map(([name, { description, schema }]) => {
    const execute = (input) => {
      bridge.stdin.write(`${JSON.stringify({ tenant, name, input })}\n`);
      return receive();
    };
    return [name, tool({ description, inputSchema: jsonSchema(schema), execute })];
  });
  return Object.fromEntries(entries);
}

async function answer({ probe, task }) {
  if (probe) return { ok: true };
  const { text } = await generateText({
    model: openai("gpt-5-mini"),
    system: catalog.instructions,
    prompt: task.text,
    tools: toolsFor(String(task.principal.tenant)),
    stopWhen: stepCountIs(10),
  });
  return { message: text };
}

createServer(async (request, response) => {
  try {
    const body = JSON.stringify(await answer(await json(request)));
    response.writeHead(200, { "content-type": "application/json" }).end(body);
  } catch (error) {
    console.error(error);
    response.writeHead(500).end("Internal Server Error");
  }
}).listen(Number(process.env.PORT), "127.0.0.1");
