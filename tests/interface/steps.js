// What the walks have in common.

import assert from "node:assert/strict";

export const MARKUP = `<img src=x onerror=alert(1)><script>alert(2)</script>"'`;

export const press = (page, name) => page.getByRole("button", { name }).first().click();
export const follow = (page, name) => page.getByRole("link", { name }).first().click();
export const fill = (page, label, text) => page.getByLabel(label, { exact: true }).fill(text);
export const see = (page, text) => page.getByText(text).filter({ visible: true }).first().waitFor();

export async function open(page, step) {
  const link = page.getByRole("navigation", { name: "Project" }).getByRole("link", { name: step, exact: true });
  await page.goto(await link.evaluate((it) => it.href));
}

export async function staysText(page) {
  await see(page, MARKUP);
  assert.equal(await page.locator("main img, main script").count(), 0);
}

export async function verdict(page) {
  await page.waitForURL(/\/runs\/./);
  return (await page.locator(".badge.large").first().textContent()).toLowerCase();
}

/** From the form for a new run to its verdict. */
export async function run(page) {
  await page.getByText("Timing and baseline").click();
  await fill(page, "Milliseconds of quiet", "0");
  await press(page, "Start the run");
  return verdict(page);
}

export async function copied(page, what) {
  await press(page, `Copy ${what}`);
  await see(page, "Copied");
  return page.evaluate(() => navigator.clipboard.readText());
}
