// What only a browser shows: drafts, the Enter key, double clicks, and a form that comes back as it was.

import assert from "node:assert/strict";
import { fill, follow, open, press, see } from "./steps.js";
import { walk } from "./support.js";

const POLICY = "What the agent is told with every ticket";

await walk(async ({ page, look, fits, root, args: [server] }) => {
  await page.goto(`${root}/projects/stripe/run`);
  await see(page, "Check the wiring");
  await fits("new-run");

  await open(page, "Agents");
  await follow(page, "Edit bot");
  await fill(page, "Claim path", "reply");
  await fill(page, "Header value", "correct-horse");
  await page.reload();
  await see(page, "This holds what you typed");
  assert.ok(!(await page.evaluate(() => JSON.stringify(sessionStorage))).includes("correct-horse"));
  await see(page.locator("#preview"), "milk jug");
  await look("edit-agent");
  await fits("edit-agent");
  await press(page, "Save without a probe");
  await see(page, "The agent is saved.");

  await open(page, "System");
  const file = page.getByLabel("project.yaml");
  await file.fill(`${await file.inputValue()}# Typed first.\n`);
  await fill(page, POLICY, "Be kind.");
  await press(page, "Save the policy");
  await see(page.locator("#policy"), "Saved.");
  await press(page, "Save the file");
  await see(page.locator("#file"), "Saved.");
  assert.match(await file.inputValue(), /Be kind\.[^]*# Typed first\./);
  await fill(page, POLICY, "Never mind.");
  await page.reload();
  await press(page, "Discard it");
  await page.locator(".draft").waitFor({ state: "detached" });
  await page.waitForLoadState();
  assert.equal(await page.getByLabel(POLICY).inputValue(), "Be kind.");

  await page.goto(`${root}/new/web`);
  await fill(page, "Project name", "not a name");
  await fill(page, "Address", server);
  await page.getByLabel(/^Local/).check();
  const [request] = await Promise.all([page.waitForRequest((it) => it.method() === "POST"), page.getByLabel("Project name").press("Enter")]);
  assert.equal(request.url(), `${root}/new/web`);
  await see(page.getByRole("alert"), "takes letters");
  assert.equal(await page.getByLabel("Address", { exact: true }).inputValue(), server);

  await page.goto(`${root}/new/mcp`);
  await fill(page, "Project name", "notes");
  await fill(page, "Address", server);
  await page.getByLabel(/^Local/).check();
  if (process.env.SCREENSHOTS) {
    await page.getByText("It signs in with OAuth").click();
    await page.getByLabel("I will sign in myself").check();
    await look("oauth");
    await page.getByLabel("No", { exact: true }).check();
  }
  await page.getByLabel("Project name").press("Enter");
  await press(page, "Create the project");
  await fill(page, "Instruction", "Add a note.");
  await press(page, "Start");
  await page.locator("summary", { hasText: "add_note" }).click();
  await fill(page, "text", "Once");
  const call = page.getByRole("button", { name: "Call it", exact: true }).filter({ visible: true });
  await call.dblclick();
  await see(page, "The system answered");
  await call.click();
  await press(page, "Call it again");
  await see(page, "2 rows changed");
});
