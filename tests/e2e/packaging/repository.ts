import { version } from "../../../package.json";
import { copySource } from "../../../scripts/source";
import { run } from "../../sandbox/cache";

/** Makes a git repository of the checkout as it is now, tagged with the package's version. */
export function createRepository(dir: string) {
  copySource(dir);
  // The user's own settings could ask for a signature, or run hooks.
  const env = { ...process.env, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
  const git = (...args) => run("git", ["-c", "user.name=test", "-c", "user.email=", ...args], { cwd: dir, env });
  git("init", "--quiet", "--initial-branch=main");
  git("add", "--all");
  git("commit", "--quiet", "--message=Snapshot");
  git("tag", `v${version}`);
}
