// Builds the package, and tells the demo's story on a test cluster.
import { run, say } from "../tests/sandbox/cache";
import { withCluster } from "../tests/sandbox/cluster";
import { exitWith } from "./exit";

async function main(): Promise<number> {
  say("Building the package");
  run("npm", ["run", "--silent", "build"]);
  return withCluster((inCluster) => inCluster("node", [...process.execArgv, "tests/demo/story.ts"]));
}

exitWith(main());
