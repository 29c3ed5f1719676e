import assert from "node:assert/strict";
import { routeDelay } from "../../provider/rollout/route-clock";

describe("the route to a first endpoint", () => {
  it("comes with kube-proxy's next turn while that is busy with the new Service, and at once after that", () => {
    assert.deepEqual([400, 990, 1400, 2500, 60_000].map(routeDelay), [1150, 1150, 2150, 2650, 60_150]);
  });
});
