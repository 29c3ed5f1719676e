// Builds the package, and runs the benchmark on a test cluster.
import { run } from "../tests/sandbox/cache";
import { withCluster } from "../tests/sandbox/cluster";
import { installKubernetesPlugin, installYamlHost } from "../tests/sandbox/tools";
import { exitWith } from "./exit";

run("npm", ["run", "--silent", "build"]);
installYamlHost();
installKubernetesPlugin();
const args = process.argv.slice(2);
const rows = args.filter((argument) => /^[a-z]/.test(argument));
if (rows.length === 0 || rows.includes("ways")) run("node", [...process.execArgv, "tests/bench/ways.prepare.ts"]);
exitWith(withCluster((inCluster) => inCluster("node", [...process.execArgv, "tests/bench/main.ts", ...args])));
