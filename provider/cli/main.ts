import { Command } from "commander";
import { version } from "../../package.json";
import { convertCommand } from "./convert/command";

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

new Command("pulumi-restate")
  .description("Look after Restate deployments between Pulumi runs. Needs no Pulumi state.")
  .version(version)
  .addCommand(convertCommand())
  .parseAsync()
  .catch((error: unknown) => {
    console.error(`error: ${error instanceof Error ? error.message : String(error)}`);
    process.exitCode = 1;
  });
