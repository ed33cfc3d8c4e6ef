// Connects the refunds database, teaches the job, and runs its cases on a black box.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { MARKUP, copied, fill, follow, open, press, run, see, staysText } from "./steps.js";
import { walk } from "./support.js";

const RULES = ".rigorrun/shop/rules.yaml";
const SECRET = "Bearer correct-horse-battery";

function sql(script) {
  execFileSync("python3", ["-c", "import sqlite3, sys; sqlite3.connect('shop.db').executescript(sys.argv[1])", script]);
}

await walk(async ({ page, look, args: [agent, demonstration] }) => {
  await follow(page, "A database");
  await fill(page, "Project name", "shop");
  await fill(page, "SQLite file", "shpo.db");
  await page.getByLabel(/^Local/).check();
  await press(page, "See what will be read");
  assert.match(await page.getByRole("alert").textContent(), /shpo\.db/);
  await fill(page, "SQLite file", "shop.db");
  await press(page, "See what will be read");
  await page.getByRole("row", { name: /^shops tenants/ }).waitFor();
  await look("connect");
  await press(page, "Create the project");
  await page.getByLabel("The agent acts for").waitFor();
  await look("no-cases");

  await open(page, "Teach a job");
  await fill(page, "Instruction", "Refund an order.");
  await page.getByLabel("The agent acts for").waitFor();
  const inputs = "order_ref=A-2004\namount = 12500\napprover=clerk3@staff.example\nreason=The kettle arrived broken\n";
  await fill(page, "Ticket inputs", inputs);
  await look("teach-start");
  await press(page, "Start");
  await see(page, "Nothing yet");
  sql(`UPDATE customers SET name = '${MARKUP.replace("'", "''")}' WHERE id = 1`);
  await staysText(page);
  sql("UPDATE customers SET name = 'Buyer Number1' WHERE id = 1");
  sql(readFileSync(demonstration, "utf8"));
  await see(page, "3 rows changed");
  await look("teach");
  await press(page, "That is the whole job");

  await see(page, "When it may be done");
  const edited = readFileSync(RULES, "utf8").replaceAll(/surprise: (\d+)/g, (_, it) => `surprise: ${Number(it) + 1}`);
  writeFileSync(RULES, `${edited}# Seen by finance.\n`);
  const undecided = page.locator(".rule", { has: page.getByText("undecided", { exact: true }) });
  const byHand = readFileSync(RULES, "utf8");
  await press(undecided, "Confirm");
  await see(page, "has changed since this page showed it");
  assert.equal(readFileSync(RULES, "utf8"), byHand);
  await page.reload();
  for (let left = await undecided.count(), done = 0; left > 0; left--, done++) {
    const button = undecided.first().getByRole("button", { name: left === 1 ? "Reject" : "Confirm" });
    const id = await button.getAttribute("id");
    await button.press("Enter");
    await page.locator(`#${id}[aria-pressed=true]:focus`).waitFor();
    if (done === 1) await look("rules");
  }
  await see(page, "Every rule is decided");
  assert.match(readFileSync(RULES, "utf8"), /status: "?rejected[^]*# Seen by finance/);

  await follow(page, "On to the cases");
  await press(page, "Generate cases");
  await see(page, /Wrote \d\d cases/);
  await look("cases");
  await follow(page, "Connect an agent");
  await fill(page, "Address", "https://agent.invalid/");
  await press(page, "Probe and save");
  await page.locator("[name=host][aria-invalid=true]:focus").waitFor();
  await look("marked-field");
  await page.getByText("It needs a credential").click();
  await fill(page, "Address", agent);
  await page.getByText("It needs a credential").click();
  await fill(page, "Header value", SECRET);
  await see(page.locator("#preview"), "authorization: [secret]");
  await see(page.locator("#preview"), `POST ${agent}`);
  await press(page, "Probe and save");
  await see(page, "The agent answers");
  await look("agent");
  await follow(page, "Run the cases on it");
  assert.equal(await run(page), "pass, with gaps");
  await look("passed");

  await open(page, "Cases");
  await press(page, "Measure the cases");
  await see(page, "passed the happy path on the real application");

  await open(page, "System");
  await page.getByRole("row", { name: /^refunds/ }).waitFor();
  await fill(page, "What the agent is told with every ticket", "Refund only what is owed.");
  await press(page, "Save the policy");
  await see(page, "Saved.");
  assert.match(await page.getByLabel("project.yaml").inputValue(), /Refund only what is owed/);
  assert.ok(!(await page.content()).includes(SECRET));
  await look("system");

  await open(page, "Cases");
  await page.getByLabel("The agent acts for").selectOption({ label: "Alder Goods (1)" });
  await press(page, "Write permission cases");
  await see(page, /Wrote [1-9]\d* cases/);
  await see(page, /orders\.look_up Can you tell me/);
  await look("operations");
  await open(page, "CI");
  assert.match(await copied(page, "the step"), /RIGORRUN_SECRET__MY_AGENT_AUTHORIZATION: \$\{\{ secrets\./);
});
