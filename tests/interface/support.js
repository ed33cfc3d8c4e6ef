// Drives the interface in headless Chromium. `walk` fails on a console error, a request to
// another host, or a serious accessibility finding on any page that `look` was called on.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import axe from "axe-core";
import { chromium } from "playwright-core";

const PATIENCE = 120_000;

/** Calls `steps({ page, look, fits, origin, root, args })` on the address that is the script's first argument. */
export async function walk(steps) {
  const [address, ...args] = process.argv.slice(2);
  const { origin } = new URL(address);
  const browser = await chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-gpu", "--disable-quic"],
  });
  const context = await browser.newContext({
    viewport: { width: 1200, height: 760 },
    permissions: ["clipboard-read", "clipboard-write"],
    reducedMotion: "reduce",
  });
  const page = await context.newPage();
  page.setDefaultTimeout(PATIENCE);
  const faults = [];
  page.on("console", (it) => it.type() === "error" && faults.push(`${page.url()}: ${it.text()}`));
  page.on("pageerror", (error) => faults.push(`${page.url()}: ${error}`));
  page.on("dialog", (dialog) => faults.push(`a dialog opened: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (it) => new URL(it.url()).origin === origin || faults.push(`asked for ${it.url()}`));

  /** Audits the page in light and dark. With SCREENSHOTS set to a folder, saves both there, and a narrow view. */
  async function look(name) {
    await page.waitForLoadState();
    await page.evaluate(axe.source);
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      const only = colorScheme === "dark" ? { runOnly: ["color-contrast"] } : {};
      const { violations } = await page.evaluate((it) => axe.run({ ...it, preload: false, resultTypes: ["violations"] }), only);
      for (const { id, impact, nodes } of violations) {
        if (["serious", "critical"].includes(impact)) faults.push(`${name}, ${colorScheme}: ${id}: ${nodes[0].html}`);
      }
      const folder = process.env.SCREENSHOTS;
      if (folder) await page.evaluate(() => scrollTo(0, 0));
      if (folder) await page.screenshot({ path: `${folder}/${name}-${colorScheme}.png`, fullPage: true });
    }
    if (process.env.SCREENSHOTS) await narrow(() => page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-narrow.png`, fullPage: true }));
  }

  /** Does `work` at a phone's width. */
  async function narrow(work) {
    const size = page.viewportSize();
    await page.setViewportSize({ width: 375, height: size.height });
    await work();
    await page.setViewportSize(size);
  }

  /** At a phone's width, the page does not scroll sideways, and no control leaves its card. */
  async function fits(name) {
    const overflowing = () => {
      const right = (it) => it.getBoundingClientRect().right;
      const controls = [...document.querySelectorAll(".card :is(button, .button, input, select, textarea)")];
      const outside = controls.filter((it) => it.checkVisibility() && right(it) > right(it.closest(".card")));
      return outside.map((it) => it.outerHTML).concat(document.documentElement.scrollWidth > innerWidth ? ["the page"] : []);
    };
    await narrow(async () => faults.push(...(await page.evaluate(overflowing)).map((it) => `${name} is too wide: ${it}`)));
  }

  try {
    await page.goto(address);
    const root = origin + new URL(page.url()).pathname.slice(0, -1);
    await steps({ page, look, fits, origin, root, args });
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(faults, `\n${page.url()} shows:\n${await page.innerText("body")}`);
    throw error;
  } finally {
    await browser.close();
  }
}
