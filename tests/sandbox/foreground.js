const { spawn } = require("node:child_process");
const { constants } = require("node:os");

const signals = ["SIGINT", "SIGTERM", "SIGHUP"];

// Passes signals on and outlives the child, so that the caller can clean up after it.
async function foreground(command, args, env = process.env) {
  const child = spawn(command, args, { stdio: "inherit", env });
  const forward = (signal) => child.kill(signal);
  for (const signal of signals) process.on(signal, forward);
  try {
    return await new Promise((resolve, reject) => {
      child.on("error", reject);
      child.on("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal]));
    });
  } finally {
    for (const signal of signals) process.off(signal, forward);
  }
}

module.exports = { foreground };
