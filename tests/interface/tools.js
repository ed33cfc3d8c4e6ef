// Does a job through the forms made from an MCP server's schemas.

import assert from "node:assert/strict";
import { MARKUP, fill, follow, open, press, see, staysText } from "./steps.js";
import { walk } from "./support.js";

await walk(async ({ page, look, args: [server] }) => {
  await follow(page, "An MCP server");
  await fill(page, "Project name", "notes");
  await fill(page, "Address", server);
  await page.getByLabel(/^Local/).check();
  await press(page, "See what will be read");
  await staysText(page);
  await press(page, "Create the project");
  await fill(page, "Instruction", "Add a note.");
  await fill(page, "Ticket inputs", `text=${MARKUP}`);
  await press(page, "Start");

  await page.locator("summary", { hasText: MARKUP }).waitFor();
  await page.locator("summary", { hasText: "add_note" }).click();
  await fill(page, "text", MARKUP);
  await fill(page, "rank (optional)", "high");
  await page.getByLabel("pinned").selectOption("true");
  await fill(page, "tags (optional)", '["a"]');
  await press(page, "Call it");
  await see(page, "rank takes a whole number");
  await fill(page, "rank (optional)", "7");
  await press(page, "Call it");
  await see(page, "Calls, in order: add_note");
  await staysText(page);
  await look("tools");
  await press(page, "That is the whole job");

  await follow(page, "On to the cases");
  await press(page, "Generate cases");
  await see(page, /Wrote [1-9]/);
  await open(page, "Agents");
  await follow(page, "It is a model");
  await look("model");
  await page.setViewportSize({ width: 380, height: 760 });
  for (const step of ["System", "Rules", "Cases", "Agents"]) {
    await open(page, step);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth > innerWidth), false, step);
  }
  await look("narrow");
});
