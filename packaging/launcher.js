#!/usr/bin/env node
// Runs the binary from this platform's package, and ends as it ends.
"use strict";

const { spawn } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { constants } = require("node:os");
const { join } = require("node:path");

/**
 * Node's own exit code for an error is 1, which would read as a failed case.
 * @param {string} why
 * @returns {never}
 */
function giveUp(why) {
  console.error(`error: ${why}`);
  process.exit(2);
}

/** @returns {string} */
function findBinary() {
  /** @type {{ name: string }} */
  const { name } = JSON.parse(readFileSync(join(__dirname, "package.json"), "utf8"));
  const carrier = `${name}-${process.platform}-${process.arch}`;
  const file = process.platform === "win32" ? "rigorrun.exe" : "rigorrun";
  try {
    return require.resolve(`${carrier}/${file}`);
  } catch {
    return giveUp(
      `${carrier}, which holds the binary, is not installed. Install ${name} again without ` +
        "--omit=optional or, if there is no such package, build rigorrun with cargo.",
    );
  }
}

/** @type {NodeJS.Signals[]} */
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];

for (const signal of SIGNALS) {
  // Windows sends Ctrl-C to the child itself, and `kill` there would leave it no time to clear up.
  process.on(signal, () => process.platform === "win32" || child.kill(signal));
}
const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => giveUp(`cannot start rigorrun: ${error.message}`));
child.on("exit", (code, signal) => {
  process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 2);
});
