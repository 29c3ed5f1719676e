// What needs Pulumi's language hosts. Run it with `npm run test:hosts`.
import assert from "node:assert/strict";
import { assertNothingLeft, greeterConfig, greeterWorld, served } from "../e2e/packaging/greeter";
import type { World } from "../e2e/support";
import { pulumiIn, scratch } from "./project";

const examples = ["typescript", "typescript-dynamic", "python", "go", "yaml"];
const projects = [
  { title: "the root project", folder: "checkout", home: "home" },
  ...examples.map((name) => ({ title: `examples/${name}`, folder: `checkout/examples/${name}`, home: "home" })),
  { title: "a project that added the package from a folder", folder: "from-folder", home: "home-folder" },
  { title: "a project that added the package from a git URL", folder: "from-git", home: "home-git" },
];

describe("plain pulumi up", () => {
  let w: World;
  before(async () => {
    w = await greeterWorld();
  });
  after(() => scratch.remove());

  for (const { title, folder, home } of projects) {
    it(`serves a call in ${title}, which then refreshes and is destroyed`, async () => {
      const pulumi = pulumiIn(folder, home, { PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true" });
      await pulumi("stack", "init", home);
      const config = Object.entries(greeterConfig(w, "Hello")).map(([key, value]) => `--config=${key}=${value}`);
      await pulumi("up", "--yes", ...config);
      assert.equal((await pulumi("stack", "output", "latest")).trim(), await served(w, "Hello"));
      await pulumi("refresh", "--yes");
      await pulumi("destroy", "--yes");
      await assertNothingLeft(w);
    });
  }
});
