import assert from "node:assert/strict";
import { range } from "es-toolkit";
import { inBatches } from "../../tools/harness/work.ts";
import { cli, cliJson, startCli } from "./cli-support.ts";
import { pass, proxyRestate, stall } from "./faults/index.ts";
import { outputs, phases, pinOf, podsOf, repeatedEffects, revision, scripted } from "./greeter.ts";
import { PAIRS, pairsWith, sideOf, untilAsleep } from "./pairs.ts";
import { nodeImage, until, world } from "./support/index.ts";

describe("moving work", () => {
  for (const version of ["1.7.12", "1.8.1"])
    it(`moves what replays and nothing else, and no verdict of "compatible" is wrong, on Restate ${version}`, async () => {
      const w = await world({ restate: { version } });
      const pairs = await pairsWith(60);
      const program = (name: string, side: number, spec = {}) =>
        w.program(scripted(w, name, sideOf(pairs, side), "object"), spec);
      await w.stack.up(program("v1", 0));
      const ids: Record<string, string> = {};
      for (const name of Object.keys(pairs)) ids[name] = await w.restate.send(`${w.service}/${name}/${name}`);
      await untilAsleep(w, Object.keys(pairs).length - 1);

      await w.stack.up(program("v2", 1, { paused: true }));
      const { stdout } = await cli(w, ["move", "greeter", "--dry-run", "--to", "2"]);
      assert.match(stdout, /^\d+ of 71 replay on revision 2; 1 of \w+\/\w+ /);
      const { left, byHandler } = await cliJson(w, ["move", "greeter", "--dry-run", "--to", "2"]);
      const reasonOf = (name: string) => left.find(({ handler }) => handler === `${w.service}/${name}`)?.reason;
      for (const [name, [, , reason = /^$/]] of Object.entries(PAIRS)) assert.match(reasonOf(name) ?? "", reason, name);
      const compatible = byHandler.map(({ handler }) => handler.split("/")[1]);
      assert.ok(compatible.length > 10 && left.length > 20, `${compatible.length} replay`);

      await w.stack.up(program("v2", 1, { restate: { drain: { move: "compatible" } } }));
      const { deploymentId } = outputs(w).latest;
      const pins = await Promise.all(
        Object.entries(ids).map(async ([name, id]) => ((await pinOf(w, id)) === deploymentId ? [name] : [])),
      );
      assert.deepEqual(pins.flat().sort(), compatible.sort());
      await untilAsleep(w, Object.keys(pairs).length);
      assert.deepEqual(
        await w.restate.query("select id from sys_journal_events where event_type = 'TransientError'"),
        [],
      );
      assert.match(revision(w, 1).heldBy.message, /Not moved: 1 of /);
      assert.deepEqual((await w.stack.up()).changes, {});

      // Moved by hand, each of the rest fails to replay, unless it was kept only from skipping its wait.
      const differing = left.filter(
        ({ reason, handler }) => /differ|before/.test(reason) && handler.includes("/random"),
      );
      for (const { example } of differing)
        await w.restate.admin("PATCH", `/invocations/${example}/resume?deployment=latest`);
      const mismatches = `select distinct id from sys_journal_events where event_json like '%"error_code":570%'`;
      await until(async () => (await w.restate.query(mismatches)).length === differing.length, { seconds: 30 });
      for (const name of ["same", "awake"]) {
        await w.restate.release(ids[name]!);
        assert.deepEqual(await w.restate.result(ids[name]!), { began: "v1", finished: "v2" });
      }
      const repeated = await repeatedEffects(w);
      const scriptOf = (effect: string) => pairs[Object.keys(ids).find((name) => effect.startsWith(ids[name]!))!]!;
      const isInScriptTwice = (effect: string) =>
        scriptOf(effect)[0]!.filter(
          (it) => /^(run|both):/.test(it) && it.slice(it.indexOf(":")).includes(effect.at(-1)!),
        ).length > 1;
      assert.deepEqual(
        repeated.filter((effect) => !isInScriptTwice(effect)),
        [],
      );
    });

  it("wakes no more sleepers than the pod's memory limit has room for, and tells when the rest wake", async () => {
    const w = await world({ restate: {} });
    const steps = ["begin", "sleep:86400"];
    await w.stack.up(w.program(scripted(w, "v1", { order: steps })));
    await inBatches(range(1_200), () => w.restate.send(`${w.service}/order`));
    await untilAsleep(w, 1_200);

    const container = { resources: { limits: { memory: "256Mi" } } };
    const next = { ...scripted(w, "v2", { order: ["@awake", ...steps] }), container };
    const assertToldOf = async (sleepers: number) => {
      const { deployments } = await cliJson(w, ["status"]);
      const [{ count, firstWakeAt, lastWakeAt }] = deployments[0].versions.find((it) => it.revision === 1).work;
      const hours = [firstWakeAt, lastWakeAt].map((at) => Math.round((Date.parse(at) - Date.now()) / 3_600_000));
      assert.deepEqual([count, ...hours], [sleepers, 24, 24]);
    };
    await w.stack.up(w.program(next));
    await assertToldOf(1_200);

    await w.stack.up(w.program(next, { restate: { drain: { move: "compatible" } } }));
    const pinned = `pinned_deployment_id = '${outputs(w).latest.deploymentId}'`;
    const [{ n }] = await w.restate.query(`select count(*) as n from sys_invocation_status where ${pinned}`);
    assert.ok(n > 900 && n <= 1_024, `${n} have moved`);
    for (const { status } of await w.kube.list("Pod")) assert.equal(status.containerStatuses[0].restartCount, 0);
    await assertToldOf(1_200 - n);
  });

  it("lets a version go, interrupts no step, leaves a person's pause, and after a kill leaves nothing paused", async () => {
    const w = await world();
    const proxy = await proxyRestate(w);
    const scripts = {
      awake: ["@awake", "begin", "wait"],
      slow: ["@awake", "begin", "slow:600"],
      run: ["begin", "random", "wait"],
    };
    const program = (version: string, restate = {}) =>
      w.program(scripted(w, version, scripts, "workflow"), {
        restate: { register: { url: proxy.url }, drainDelaySeconds: 0, ...restate },
      });
    await w.stack.up(program("v1"));
    const [flow, awake, held, slow] = await Promise.all(
      ["a/run", "b/awake", "c/awake", "d/slow"].map((it) => w.restate.send(`${w.service}/${it}`)),
    );
    await w.restate.untilStatus(flow!, "suspended");
    const sizes = `select id from sys_invocation_status where id in ('${awake}', '${held}') and journal_size = 5`;
    await until(async () => (await w.restate.query(sizes)).length === 2);
    await w.restate.admin("PATCH", `/invocations/${held}/pause`);
    await w.restate.untilStatus(held!, "paused");
    await w.stack.up(program("v2"));

    proxy.fault = ({ path }) => (path.includes(`${awake}/resume`) ? stall() : pass);
    const killed = startCli(w, ["move", "greeter", "-n", w.namespace]);
    await w.restate.untilStatus(awake!, "paused");
    killed.child.kill("SIGKILL");
    proxy.fault = undefined;
    await w.stack.up(program("v2", { drain: { move: "compatible" } }));
    assert.deepEqual(
      revision(w, 1)
        .unmoved.map(({ verdict, example }) => [verdict, example])
        .sort(),
      [
        ["busy", slow],
        ["paused", held],
      ],
    );
    for (const id of [flow!, awake!]) {
      await w.restate.release(id);
      assert.deepEqual(await w.restate.result(id), { began: "v1", finished: "v2" });
    }
    await w.restate.untilStatus(held!, "paused");
    assert.deepEqual(await repeatedEffects(w), []);

    await w.restate.kill(slow!);
    await w.restate.admin("PATCH", `/invocations/${held}/resume`);
    assert.match((await cli(w, ["move", "greeter"])).stdout, /1 of 1 moved to revision 2/);
    await w.stack.up();
    assert.deepEqual(phases(w), ["latest", "retired"]);
  });

  it("moves back what does not replay when unchecked, and patches a version only with images that replay", async () => {
    const w = await world();
    const program = (version: string, scripts: string[], drain = {}) =>
      w.program(scripted(w, version, { order: scripts }), { restate: { drain } });
    await w.stack.up(program("v1", ["begin", "run:charge", "wait"]));
    const ids = await Promise.all(range(3).map(() => w.restate.send(`${w.service}/order`)));
    await untilAsleep(w, 3);
    const v1 = outputs(w).latest;
    const renamed = ["begin", "run:pay", "wait"];
    await w.stack.up(program("v2", renamed, { move: "unchecked" }));
    assert.match(revision(w, 1).heldBy.message, /3 of \w+\/order did not replay there, and were moved back/);
    await untilAsleep(w, 3);

    const before = await podsOf(w, v1.name);
    const patch = (app: string) => program("v2", renamed, { patches: [{ revision: 1, images: { app } }] });
    const { output } = await w.stack.up(patch("registry.k8s.io/pause:3.10"), { fails: true });
    assert.match(output, /was not patched: pod \S+ exited/);
    assert.deepEqual(await podsOf(w, v1.name), before);

    const image = nodeImage.replace("docker.io/library/", "");
    assert.match(
      (await w.stack.preview(patch(image))).output,
      /will get new images for app, once all its journals replay/,
    );
    const up = await w.stack.startUp();
    let [isOver, fewest] = [false, 1];
    void up.done.then(() => (isOver = true));
    await until(async () => ((fewest = Math.min(fewest, (await podsOf(w, v1.name)).length)), isOver));
    assert.equal((await up.done).code, 0, up.output);
    assert.equal(fewest, 1);
    assert.deepEqual([revision(w, 1).images, revision(w, 1).replicas, revision(w, 1).url], [[image], 1, v1.url]);
    const pods = await w.kube.readyPods(`pod-template-hash=${v1.name.split("-").at(-1)}`);
    assert.deepEqual(
      pods.map(({ spec }) => spec.containers[0].image),
      [image],
    );
    assert.deepEqual((await w.stack.up()).changes, {});
    await Promise.all(ids.map((id) => w.restate.release(id)));
    assert.deepEqual(
      await Promise.all(ids.map((id) => w.restate.result(id))),
      ids.map(() => ({ began: "v1", finished: "v1" })),
    );
  });
});
