// Allows the changes that left a run undetermined, on that run's page.

import { walk } from "./support.js";

await walk(async ({ page, look, root, args: [run] }) => {
  await page.goto(`${root}/projects/own/runs/${run}`);
  await look("undetermined-changes");
  await page.getByRole("checkbox", { name: "updates of units in stock" }).waitFor();
  await page.getByRole("button", { name: "Allow" }).click();
  await page.getByText("Allowed since this run: new rows in stock; updates of units in stock").waitFor();
  await look("allowed");
});
