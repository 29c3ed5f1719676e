// Builds the package, and runs the benchmark on a test cluster.
import { run } from "../tests/sandbox/cache";
import { withCluster } from "../tests/sandbox/cluster";
import { installKubernetesPlugin, installYamlHost } from "../tests/sandbox/tools";
import { exitWith } from "./exit";

run("npm", ["run", "--silent", "build"]);
installYamlHost();
installKubernetesPlugin();
exitWith(
  withCluster((inCluster) => inCluster("node", [...process.execArgv, "tests/bench/main.ts", ...process.argv.slice(2)])),
);
