// History, a run, a case, a review by keyboard, two runs and the report, all full of markup.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { walk } from "./support.js";

await walk(async ({ page, look, root, args: [markup] }) => {
  const link = (name) => page.getByRole("link", { name }).first();

  /** The markup is to be read in each of these places, and has made no element. */
  async function showsText(...places) {
    for (const place of places) await page.locator(place, { hasText: markup }).first().waitFor();
    assert.equal(await page.locator("main :is(img, script, marquee)").count(), 0);
  }
  const evidence = ["blockquote:not(.claim)", ".claim", ".diff", ".calls strong"];

  await page.goto(`${root}/projects/helpdesk/runs`);
  await showsText("td");
  await look("history");

  await page.locator("tbody a").first().click();
  await showsText("h1", ".matrix", ".title", ...evidence);
  await look("run");
  await page.getByRole("searchbox").fill(`"${markup}`);
  await page.keyboard.press("Enter");
  await page.getByText("No case matches").waitFor();
  await showsText();
  await link("Show all").click();
  await link(markup).click();
  await showsText("h2");
  assert.equal(await page.locator(".case").count(), 1);

  await link("Start the review").click();
  await page.getByRole("radio", { name: "Pass" }).focus();
  await page.keyboard.press("Space");
  await page.keyboard.press("Tab");
  await page.keyboard.type(" ");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("needs a note").waitFor();
  await look("review");
  await page.getByLabel("What you looked at").fill(markup);
  await page.getByRole("button", { name: "Add the review" }).press("Enter");
  await showsText(".review-note");
  await link("next attempt that waits").click();
  await page.getByRole("heading", { name: "Attempt 2" }).waitFor();
  await link("Attempt 1: pass, by HUMAN review").waitFor();

  await page.getByLabel("Breadcrumb").getByRole("link").first().click();
  await page.getByText("HUMAN").waitFor();
  for (const box of await page.getByRole("checkbox").all()) await box.check();
  await page.getByRole("button", { name: "Compare" }).click();
  await page.locator(".case", { hasText: "newly failing" }).getByText("belongs to another").first().waitFor();
  await showsText("h2", ".title", ...evidence);
  await look("compare");

  await page.locator(".verdict a").last().click();
  const [download] = await Promise.all([page.waitForEvent("download"), link("Download the report").click()]);
  await page.goto("about:blank");
  await page.setContent(readFileSync(await download.path(), "utf8"));
  await showsText("h1", ".review-note", ...evidence);
  await look("report");
  await page.emulateMedia({ media: "print", colorScheme: "dark" });
  assert.equal(await page.evaluate(() => getComputedStyle(document.body).colorScheme), "light");
});
