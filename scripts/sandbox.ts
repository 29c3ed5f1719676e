// With no arguments, keeps a sandbox up for other runs to attach to. With a command, runs it beside the cluster.
import { boot, findSharedSandbox } from "../tests/sandbox/boot";
import { say } from "../tests/sandbox/cache";
import { withCluster } from "../tests/sandbox/cluster";
import { exitWith } from "./exit";

async function keepUp(): Promise<number> {
  const running = findSharedSandbox();
  if (running) throw new Error(`A sandbox is up already, in ${running.dir}.`);
  const sandbox = await boot({ shared: true });
  say(`Tests and the demo now use this sandbox. Its logs are in ${sandbox.dir}/logs. Ctrl-C removes it.`);
  say("To look inside: npm run sandbox -- kubectl get pods --all-namespaces");
  await new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, resolve);
  });
  await sandbox.stop();
  return 0;
}

const [command, ...args] = process.argv.slice(2);
exitWith(command ? withCluster((run) => run(command, args)) : keepUp());
