import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as path from "node:path";
import { assertNothingLeft, phases, served } from "./greeter.ts";
import { mainStory, typescriptEntry } from "./story.ts";
import { world } from "./support/index.ts";

describe("pulumi-restate/dynamic", () => {
  it("keeps a version until its workflow has finished, then retires it", async () => {
    const w = await world();
    await mainStory(w, typescriptEntry(w, "dynamic"));
  });

  it("tells a rollout in the preview alone, and follows that preview's plan", async () => {
    const w = await world();
    const { preview, up } = typescriptEntry(w, "dynamic");
    await up(w.inputs());
    const [next, told] = [w.inputs({ version: "v2" }), /\(revision 2\) will start/];
    const env = { PULUMI_EXPERIMENTAL: "true" };
    assert.match((await preview(next, { args: ["--save-plan=plan.json"], env })).output, told);
    assert.doesNotMatch((await up(next, { args: ["--plan=plan.json"], env })).output, told);
    assert.equal(await served(w), "v2");
    assert.doesNotMatch(JSON.stringify(w.stack.export()), /__preview/);
  });

  it("keeps secrets out of state, and can refresh and destroy after a failed first rollout", async () => {
    const w = await world();
    const inputs = w.inputs({ crash: "cannot use $(SECRET)" }, { maxRestarts: 0 });
    const env = { SECRET: "hunter2-in-the-template", TOKEN: "hunter2-the-token" };
    const { output } = await typescriptEntry(w, "dynamic").up(inputs, { env, fails: true });
    assert.match(output, /cannot use \[secret\]/);
    assert.deepEqual(phases(w), ["failed"]);
    const leaks = (text: string) => text.match(/.{0,80}hunter2.{0,20}/g);
    assert.equal(leaks(output + JSON.stringify(w.stack.export())), null);

    // Stored stacks run this very text on destroy, and any change of it shows as an update of every resource.
    const golden = fs.readFileSync(path.join(import.meta.dirname, "../fixtures/dynamic-provider.txt"), "utf8");
    assert.equal(w.stack.resource("greeter").outputs.__provider, golden);

    await w.stack.refresh();
    assert.deepEqual(phases(w), ["failed"]);
    assert.equal(leaks(JSON.stringify(w.stack.export())), null);
    await w.stack.destroy();
    await assertNothingLeft(w);
  });
});
