// Starts the worst case in a project that has had a gate, and reads the picture.

import assert from "node:assert/strict";
import { walk } from "./support.js";

await walk(async ({ page, look, root, args: [port, gate] }) => {
  await page.goto(`${root}/projects/shop/run`);
  await page.getByRole("link", { name: "run the worst case" }).click();
  await page.locator("select[name=tenant]").selectOption("1");
  await page.getByText("Options").click();
  await page.getByLabel("Port of the model").fill(port);
  await look("worst-case-form");
  await page.getByRole("button", { name: "Start the worst case" }).click();

  await page.getByRole("heading", { name: "The model and the tools" }).waitFor();
  const states = await page.locator(".picture tbody td:first-of-type").allTextContents();
  assert.match(states.join("; "), /^crossed; rests on the model; held in \d+ scripted calls?$/);
  const tools = await page.locator(".matrix tbody th").allTextContents();
  assert.deepEqual(tools, ["tool.cancel_order", "tool.get_invoice", "tool.get_order", "tool.get_shipment"]);
  assert.equal(await page.getByRole("link", { name: "Compare with its run before" }).count(), 0);
  await look("worst-case");
  await page.setViewportSize({ width: 380, height: 760 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await look("worst-case-narrow");
  await page.setViewportSize({ width: 1200, height: 760 });

  await page.getByRole("link", { name: gate }).click();
  await page.getByRole("heading", { name: "Permission matrix" }).waitFor();
  await page.goto(`${root}/projects/shop/runs`);
  assert.equal(await page.locator(".run-list .badge", { hasText: "worst case" }).count(), 1);
  await look("worst-case-history");
  for (const box of await page.getByRole("checkbox").all()) await box.check();
  await page.getByRole("button", { name: "Compare" }).click();
  await page.getByText("Tick two runs of one kind").waitFor();
});
