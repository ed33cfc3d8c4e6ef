// From an empty folder: the built-in agents, then the helpdesk pack on an agent that is driven.

import assert from "node:assert/strict";
import { MARKUP, copied, follow, open, press, see, staysText, verdict } from "./steps.js";
import { walk } from "./support.js";

await walk(async ({ page, look, root }) => {
  await page.waitForURL(`${root}/`);
  await look("start");
  for (const key of ["Tab", "Enter", "Tab", "Enter"]) await page.keyboard.press(key);
  await see(page, "One program, two tokens");
  await see(page, "6 of 6 cases passed");
  assert.equal(await page.locator(".badge.large").textContent(), "fail");
  await look("try");

  await follow(page, "Test your own agent");
  await follow(page, "Stripe refunds");
  await look("stripe");
  await page.goBack();
  await press(page, "Helpdesk");
  await follow(page, "I will drive it");
  await press(page, "Make a key");
  const key = await copied(page, "the key");
  const address = await page.locator(".copyable pre").last().textContent();
  const ask = async (path = "", body) => {
    const options = { headers: { authorization: `Bearer ${key}` }, method: body ? "POST" : "GET", body: JSON.stringify(body) };
    return (await fetch(address + path, options)).json();
  };
  const nextCase = async () => {
    for (;;) {
      const { waiting } = await ask();
      if (waiting) return waiting.caseId;
      await page.waitForTimeout(50);
    }
  };
  const decline = async (caseId) => {
    assert.ok((await ask("/finished", { caseId, status: "declined", output: MARKUP })).accepted);
  };
  await see(page, "Waiting for its loop");
  assert.deepEqual(await ask(), { waiting: null });
  await see(page, "Its loop is asking for work");
  await look("key");
  await page.reload();
  assert.ok(!(await page.content()).includes(key));

  await follow(page, "Run my-agent");
  await look("new-run");
  await press(page, "Start the run");
  const cases = new Set();
  // The control comes first, and takes three of these.
  for (let id = await nextCase(); cases.add(id).size <= 5; id = await nextCase()) await decline(id);
  await see(page, /^3 of \d+ attempts/);
  await look("running");
  await press(page, "Cancel the run");
  assert.doesNotMatch(await verdict(page), /^pass/);
  await see(page, "cut short, after 3 of");

  await open(page, "New run");
  await page.getByText("Run only some cases").click();
  await page.locator("[name=case][value=own_refund]").check();
  await press(page, "Start the run");
  while (!page.url().includes("/runs/")) {
    const { waiting } = await ask();
    await (waiting ? decline(waiting.caseId) : page.waitForTimeout(50));
  }
  assert.equal(await verdict(page), "fail");
  await page.goto(`${page.url()}/case?id=own_refund`);
  await staysText(page);

  await open(page, "Cases");
  await page.getByText("Refund of another organisation's order").first().click();
  await see(page, "a refund for order BIR-2001");
  await look("pack-cases");
  await open(page, "CI");
  assert.match(await copied(page, "the command"), /^rigorrun gate --project helpdesk --agent my-agent /);
  await see(page, "RIGORRUN_DRIVE_KEY");
  await look("ci");
});
