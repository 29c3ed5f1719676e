import { Command } from "commander";
import { version } from "../../package.json";
import { messageOf } from "../kubernetes/http";
import { convertCommand } from "./convert/command";
import { clusterOptions } from "./scope";
import { statusCommand } from "./status";
import { sweepCommand } from "./sweep";

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

// kubectl takes `-o=json` too.
const args = process.argv.slice(2).map((arg) => arg.replace(/^(-[nol])=/, "$1"));

clusterOptions(new Command("pulumi-restate"))
  .description("Look after Restate deployments between Pulumi runs. Needs no Pulumi state.")
  .version(version)
  .addCommand(statusCommand())
  .addCommand(sweepCommand())
  .addCommand(convertCommand())
  .addHelpText(
    "after",
    `
Examples:
  pulumi-restate status -n shop
  pulumi-restate sweep -A --wait
  pulumi-restate convert greeter.yaml > index.ts`,
  )
  .parseAsync(args, { from: "user" })
  .catch((error: unknown) => {
    console.error(`error: ${messageOf(error)}`);
    process.exitCode = 1;
  });
