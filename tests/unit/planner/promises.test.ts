import assert from "node:assert/strict";
import fc from "fast-check";
import { plan } from "../../../provider/rollout/planner/plan";
import { MUTANTS } from "./mutants";
import { SECRET } from "./programs";
import { BrokenPromise } from "./promises";
import { play, scenarios, tell } from "./scenarios";

// HISTORIES=200000 SEED=7 npm run test:unit -- tests/unit/planner/promises.test.ts
const numRuns = Number(process.env.HISTORIES ?? 10_000);
const seed = Number(process.env.SEED ?? 1);
const length = Number(process.env.HISTORY_LENGTH ?? 6);

/** A failure tells the shrunk history step by step. */
async function check(planner, runs) {
  let last;
  const property = fc.property(scenarios(length), (scenario) => {
    try {
      play(scenario, planner);
    } catch (error) {
      last = scenario;
      throw error;
    }
  });
  await fc.assert(property, { numRuns: runs, seed }).catch((error) => {
    throw new Error(`${error.message}\n${tell(last, planner)}`, { cause: error.cause });
  });
}

describe("the planner, in a simulated world", function () {
  this.timeout(0);

  it(`keeps its promises through ${numRuns} random histories, and converges after each`, () => check(plan, numRuns));

  it("changes nothing that it looks at, plans the same twice, and tells no secret", () =>
    check((goal, observation, memory) => {
      const before = structuredClone({ goal, observation, memory });
      const planned = plan(goal, observation, memory);
      assert.deepEqual(structuredClone({ goal, observation, memory }), before);
      assert.deepEqual(plan(goal, observation, memory), planned);
      const { ledger, wait, failure, verdicts, effects } = planned;
      const told = effects.map((step) => [step.summary, "object" in step && step.object["metadata"]]);
      assert.ok(!JSON.stringify([ledger, wait, failure, [...verdicts], told]).includes(SECRET));
      return planned;
    }, 60));

  for (const [flaw, [mutant, broken]] of Object.entries(MUTANTS)) {
    it(`is caught if it ${flaw}`, async () => {
      let caught;
      const property = fc.property(scenarios(6), (scenario) => {
        try {
          play(scenario, mutant);
        } catch (error) {
          if (error instanceof BrokenPromise && broken.test(error.message)) caught = scenario;
        }
        return !caught;
      });
      await assert.rejects(fc.assert(property, { numRuns: 10_000, seed: 1, endOnFailure: true }));
      // The fault has to be the mutant's: the real planner gets through the same history.
      play(caught, plan);
    });
  }
});
