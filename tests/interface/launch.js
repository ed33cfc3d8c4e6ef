// A browser that has never seen the token opens the file that `rigorrun` gives it, and then
// visits another server on the same host.

import { press, see } from "./steps.js";
import { walk } from "./support.js";

await walk(async ({ page, origin, args: [file, neighbour] }) => {
  const fresh = await page.context().browser().newPage();
  await fresh.goto(origin);
  await see(fresh, "Open the address in your terminal");
  await fresh.goto(file, { waitUntil: "commit" });
  await press(fresh, "Helpdesk");
  await see(fresh, "Connect an agent");
  await fresh.evaluate((it) => location.assign(it), neighbour);
  await see(fresh, "Hello");
});
