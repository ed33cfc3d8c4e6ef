// Audits a report file that holds a run which passed, and one which failed.

import { walk } from "./support.js";

await walk(async ({ page, look }) => {
  await page.locator(".threat-grid .held").first().waitFor();
  await page.locator(".threat-grid .crossed").first().waitFor();
  await page.locator(".case.pass > summary").first().click();
  await look("report");
});
