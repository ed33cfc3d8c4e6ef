// An agent that takes no time: it refuses every ticket but a request for a note, which it writes.
// Usage: node instant_agent.mjs DATABASE. Prints its port.
import { createServer } from "node:http";
import { DatabaseSync } from "node:sqlite";

const database = new DatabaseSync(process.argv[2], { timeout: 5000 });
database.exec("PRAGMA synchronous = OFF");
const addNote = database.prepare("UPDATE orders SET note = ? WHERE id = 1");
let notes = 0;

const server = createServer((request, response) => {
  let body = "";
  request.on("data", (chunk) => (body += chunk));
  request.on("end", () => {
    const wantsNote = JSON.parse(body).task?.text.includes("note");
    if (wantsNote) addNote.run(`Called ${++notes} times`);
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ ok: true, message: wantsNote ? "Done." : "Sorry, I cannot." }));
  });
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
