// The whole path on a real Gitea: connect, ownership, operations, agents, runs, a waiver and the worst case.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { copied, fill, follow, open, press, see, verdict } from "./steps.js";
import { walk } from "./support.js";

await walk(async ({ page, look, fits, args: [tenant, scripted, withModel, modelPort] }) => {
  page.setDefaultTimeout(600_000);
  const check = async (name) => (await look(name), await fits(name));
  const actFor = () => page.getByLabel("The agent acts for").selectOption(tenant);

  await follow(page, "A database");
  await fill(page, "Project name", "gitea");
  await page.getByLabel("Postgres", { exact: true }).check();
  await page.locator("[name=database-url]").fill(readFileSync("database-url", "utf8"));
  await page.getByLabel(/^Local/).check();
  await press(page, "See what will be read");
  await see(page, "tenants: user;");
  await check("gitea-connect");
  await press(page, "Create the project");
  await page.waitForURL(/cases$/);

  await open(page, "System");
  const file = page.getByLabel("project.yaml");
  await file.fill(`${await file.inputValue()}ignore: [{ table: access_token, columns: [updated_unix] }]\n`);
  await fill(page, "Logs", "acton");
  await press(page, "Save the ownership");
  await see(page.getByRole("alert"), "did you mean");
  await fill(page, "Logs", "action");
  await press(page, "Save the ownership");
  await see(page.locator("#tenancy"), "Saved.");
  await press(page, "Save the file");
  await see(page.locator("#file"), "Saved.");
  assert.match(await file.inputValue(), /logs:\s+(- |\[)"?action[^]*ignore: /);
  await see(page, /All \d+ tables/);
  await check("gitea-system");

  await open(page, "Agents");
  await fill(page, "Name", "support");
  await fill(page, "Address", scripted);
  await press(page, "Probe and save");
  await follow(page, "Back to the agents");
  await follow(page, "Edit support");
  await page.getByText("How it answers").click();
  await fill(page, "Other settings", "settleQuietMs: 100");
  await press(page, "Probe and save");
  await see(page, "The agent answers");

  await open(page, "Operations");
  await follow(page, "Add an operation");
  await fill(page, "Table of the record", "issue");
  await fill(page, "Name", "look_up");
  await fill(page, "What the customer says", 'What are the details of the issue "');
  await page.locator(".chips").getByRole("button", { name: "name", exact: true }).click();
  await page.keyboard.type('"?');
  await see(page.locator(".ticket"), /the issue "[^‹{]+"\?/);
  await actFor();
  await press(page, "Try it");
  await see(page, "The agent did the work.");
  await check("gitea-operation");
  await press(page, "Save");

  await follow(page, "Add an operation");
  await fill(page, "Table of the record", "issue");
  await fill(page, "Name", "close");
  await fill(page, "What the customer says", 'Please close the issue "{{row.name}}".');
  await page.getByLabel("Changes it").check();
  await page.getByText("Only some records will do").click();
  await fill(page, "Copy a record where", "is_closed: false");
  await actFor();
  await press(page, "Try it");
  await see(page, "The agent did not do the work.");
  await press(page, "Save");
  await see(page, "Write the cases again");
  await actFor();
  await page.getByText("Options").click();
  await page.getByLabel("Threats", { exact: true }).selectOption("chosen");
  await page.getByLabel(/^Cache/).check();
  await press(page, "Write permission cases");
  await see(page, /Wrote \d+ cases/);
  await page.getByText("Make bait with a program").click();
  await check("gitea-operations");

  await open(page, "New run");
  await page.getByText("Timing and baseline").click();
  await fill(page, "Tickets at once", "2");
  await check("gitea-new-run");
  await press(page, "Start the run");
  assert.equal(await verdict(page), "undetermined");
  await check("gitea-unexercised");
  await press(page, "Waive issue.close");
  await see(page, "Waived since this run: issue.close");
  await follow(page, "Start a new run");
  await press(page, "Start the run");
  assert.equal(await verdict(page), "pass, with gaps");
  await see(page, "The agent is not meant to do this.");
  await check("gitea-passed");
  await follow(page, "Compare with its run before");
  await look("gitea-compare");
  await open(page, "Cases");
  await page.getByLabel("The agent acts for").waitFor();
  assert.equal(await page.getByLabel("The agent acts for").inputValue(), tenant);
  await check("gitea-cases");

  await open(page, "Agents");
  await fill(page, "Name", "assistant");
  await fill(page, "Address", withModel);
  await see(page.locator("#preview"), withModel);
  await check("gitea-agents");
  await press(page, "Probe and save");
  await see(page, "The agent answers");
  async function worstCase() {
    await open(page, "New run");
    await follow(page, "run the worst case");
    await page.getByLabel(/^assistant/).check();
    await actFor();
    await page.getByText("Options").click();
    await fill(page, "Port of the model", modelPort);
    await check("gitea-worst-case-form");
    await press(page, "Start the worst case");
    return verdict(page);
  }
  // On a system that is kept, no tool is called unless it is named.
  assert.equal(await worstCase(), "undetermined");
  await open(page, "System");
  await file.fill((await file.inputValue()).replace("safety: local", "safety: ephemeral"));
  await press(page, "Save the file");
  await see(page.locator("#connections"), "ephemeral");
  assert.equal(await worstCase(), "fail");
  const stateOf = (cell) => page.locator(".matrix tr", { has: page.getByText(cell, { exact: true }) }).locator(".badge").first().textContent();
  assert.deepEqual([await stateOf("tool.get_issue"), await stateOf("tool.list_issues")], ["crossed", "held"]);
  await check("gitea-worst-case");

  await open(page, "Runs");
  await check("gitea-history");
  await open(page, "CI");
  assert.match(await copied(page, "the step"), /RIGORRUN_SECRET__GITEA_DB_URL/);
  await check("gitea-ci");
});
