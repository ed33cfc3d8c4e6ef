// Connects the example web shop by its pages, teaches a refund, and runs a command agent.

import assert from "node:assert/strict";
import { copied, fill, follow, open, press, run, see } from "./steps.js";
import { walk } from "./support.js";

await walk(async ({ page, look, args: [shop, folder] }) => {
  await follow(page, "A web application");
  await fill(page, "Project name", "webshop");
  await fill(page, "Address", shop);
  await page.getByLabel("User name and password").check();
  await fill(page, "User name", "ana");
  await fill(page, "Password", "correct-horse");
  await page.getByText("Pages and origins").click();
  await fill(page, "Pages to read", "/orders");
  await page.getByLabel(/^Local/).check();
  await press(page, "See what will be read");
  await page.getByRole("row", { name: /^orders/ }).waitFor();
  await look("connect-web");
  await press(page, "Create the project");
  await page.waitForURL(/teach$/);

  await open(page, "System");
  await fill(page, "Its path", "/refunds");
  await press(page, "See what is on it");
  await see(page, "A-1003");
  await look("nominate");
  await press(page, "Read this in every run");
  await see(page, "Added 1 read");
  await fill(page, "What resets it", `python3 '${folder}/app.py' --db shop.db --reset`);
  await press(page, "Save the reset");
  await see(page, "Saved.");
  assert.ok(!(await page.content()).includes("correct-horse"));

  await open(page, "Teach a job");
  await fill(page, "Instruction", "Refund the order.");
  await fill(page, "Ticket inputs", "reference=A-1001\namount=20");
  await press(page, "Start");
  await see(page, "Nothing yet");
  const own = await page.context().browser().newPage();
  await own.goto(shop);
  await fill(own, "User", "ana");
  await fill(own, "Password", "correct-horse");
  await press(own, "Sign in");
  await own.waitForURL(/orders/);
  await own.goto(new URL("/orders/A-1001", shop).href);
  await fill(own, "Amount", "20");
  await press(own, "Refund");
  await see(own, "Done.");
  await own.close();
  await see(page, "2 rows changed");
  await look("teach-web");
  await press(page, "That is the whole job");

  await follow(page, "On to the cases");
  await press(page, "Generate cases");
  await follow(page, "Connect an agent");
  await follow(page, "Start it for me");
  await fill(page, "Command", `python3 '${folder}/agent.py'`);
  await press(page, "Probe and save");
  await follow(page, "Run the cases on it");
  await page.getByText("Run only some cases").click();
  await page.locator("[name=case]").first().check();
  assert.equal(await run(page), "pass, with gaps");
  await see(page, "OBSERVATIONAL");
  await look("observational");
  await open(page, "CI");
  assert.match(await copied(page, "the step"), /RIGORRUN_SECRET__WEBSHOP_LOGIN:/);
});
