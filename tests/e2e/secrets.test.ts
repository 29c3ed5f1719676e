import assert from "node:assert/strict";
import { served } from "./greeter";
import { world } from "./support";

describe("secrets", () => {
  it("appear in no state, diff, log, error, annotation or ledger", async () => {
    const w = await world();
    const program = (tag: string, options = {}) => ({
      variables: { secret: { "fn::secret": `hunter2-template-${tag}` } },
      ...w.program(
        { ...options, env: { A_SECRET: "${secret}" } },
        {
          maxRestarts: 0,
          config: { secretEnv: { KEY: `hunter2-config-${tag}` } },
          restate: {
            admin: { token: `hunter2-token-${tag}` },
            additionalHeaders: { "X-Key": `hunter2-header-${tag}` },
          },
        },
      ),
    });
    const verbose = { args: ["--diff"] };
    const results = [await w.stack.up(program("one"), verbose)];
    assert.equal(await w.restate.call(`${w.service}/env`, { name: "A_SECRET" }), "hunter2-template-one");
    assert.equal((await w.restate.call(`${w.service}/headers`))["x-key"], "hunter2-header-one");

    results.push(await w.stack.preview(program("two"), verbose));
    const crash = { container: { command: ["sh", "-c", 'echo "bad $A_SECRET and $KEY"; exit 1'] } };
    results.push(await w.stack.up(program("two", crash), { ...verbose, fails: true }));
    assert.match(results.at(-1)!.output, /bad \[secret\] and \[secret\]/);
    const exported = [await w.stack.run(["stack", "export"])];
    // The API server quotes a value that it refuses.
    results.push(
      await w.stack.preview(program("three", { pod: { hostname: { "fn::secret": "hunter2-NOT-A-HOSTNAME" } } }), {
        fails: true,
      }),
    );
    assert.match(results.at(-1)!.output, /spec\.template\.spec\.hostname.*\[secret\]/);
    results.push(await w.stack.refresh(verbose));
    exported.push(await w.stack.run(["stack", "export"]));
    assert.equal(await served(w), "v1");

    const objects = (await Promise.all(["ReplicaSet", "Service", "Secret"].map((kind) => w.kube.list(kind)))).flat();
    const visible = [
      results,
      exported,
      objects.map(({ metadata }) => metadata),
      await w.kube.get("ConfigMap", "greeter.ledger"),
      (await w.registrations()).map(({ metadata }) => metadata),
    ];
    assert.equal(JSON.stringify(visible).match(/.{0,200}hunter2.{0,20}/g), null);
  });
});
