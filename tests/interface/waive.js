// Waives the cell that a run did not exercise, on that run's page.

import { walk } from "./support.js";

await walk(async ({ page, look, root, args: [run, reason] }) => {
  await page.goto(`${root}/projects/helpdesk/runs/${run}`);
  await look("unexercised");
  await page.getByLabel("Why the agent does not do customers.read").fill(reason);
  await page.getByRole("button", { name: "Waive" }).click();
  await page.getByText("Waived since this run: customers.read").waitFor();
  await look("waived");
});
