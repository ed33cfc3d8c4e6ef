// A browser that has never seen the token opens the file that `rigorrun` gives it.

import { press, see } from "./steps.js";
import { walk } from "./support.js";

await walk(async ({ page, origin, args: [file] }) => {
  const fresh = await page.context().browser().newPage();
  await fresh.goto(origin);
  await see(fresh, "Open the address in your terminal");
  await fresh.goto(file, { waitUntil: "commit" });
  await press(fresh, "Helpdesk");
  await see(fresh, "Connect an agent");
});
