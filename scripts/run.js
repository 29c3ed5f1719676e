// Usage: node scripts/run.js [--cluster] FILE.ts [ARGUMENT...]
//
// Runs a TypeScript file from a fresh clone: gets Node 22 and the npm packages first if they are missing.
// With --cluster, the file runs beside a test cluster, with Pulumi and kubectl on PATH.
const fs = require("node:fs");
const path = require("node:path");
const { installNode, run, say } = require("../tests/sandbox/cache");
const { foreground } = require("../tests/sandbox/foreground");

const root = path.dirname(__dirname);

function nodeFolder() {
  const [major, minor] = process.versions.node.split(".").map(Number);
  return major > 22 || (major === 22 && minor >= 19) ? path.dirname(process.execPath) : installNode();
}

function packagesAreCurrent() {
  const record = path.join(root, "node_modules/.package-lock.json");
  if (!fs.existsSync(record)) return false;
  const installed = require(record).packages;
  return Object.entries(require("../package-lock.json").packages).every(
    ([name, wanted]) => name === "" || wanted.optional || installed[name]?.version === wanted.version,
  );
}

async function main(args) {
  process.chdir(root);
  process.env.PATH = [path.join(root, "node_modules/.bin"), nodeFolder(), process.env.PATH].join(path.delimiter);
  if (!packagesAreCurrent()) {
    say("Installing the npm packages (about 20 s)");
    run("npm", ["ci", "--ignore-scripts"]);
  }
  const typescript = ["--no-experimental-strip-types", "--require", "ts-node/register"];
  if (args[0] !== "--cluster") return foreground("node", [...typescript, ...args]);
  return foreground("node", [...typescript, "scripts/sandbox.ts", "node", ...typescript, ...args.slice(1)]);
}

main(process.argv.slice(2)).then(process.exit, (error) => {
  console.error(error.message);
  process.exit(1);
});
