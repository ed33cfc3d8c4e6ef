// For bench/open_run.py: the seconds from asking for each page to its first whole frame.

import assert from "node:assert/strict";
import { walk } from "./support.js";

await walk(async ({ page: first, root, args: [loads, ...places] }) => {
  // A report is a file, which the first page may not ask for.
  const page = await first.context().newPage();
  const timings = [];
  for (const place of places) {
    const seconds = [];
    while (seconds.length < Number(loads)) {
      await page.goto("about:blank");
      const started = performance.now();
      const response = await page.goto(place.startsWith("/") ? root + place : place);
      await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
      seconds.push((performance.now() - started) / 1000);
      assert(response.ok(), place);
    }
    timings.push(seconds);
  }
  console.log(JSON.stringify(timings));
});
