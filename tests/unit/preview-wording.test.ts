import assert from "node:assert/strict";
import { describeUpkeep } from "../../provider/report/preview.ts";

describe("the preview of old versions", () => {
  it("does not say that the version which is rolled back to will be retired", () => {
    const versions = ["one", "two"].map((name) => ({ name, phase: "retiring" }));
    const drains = new Map(versions.map(({ name }) => [name, {}]));
    const plan: any = { observation: {}, ledger: { versions }, drains, effects: [] };
    assert.deepEqual(describeUpkeep(plan, "one"), ["two will be retired: it has no work, and is due"]);
  });
});
