// Usage: node automation.js OPERATION PROGRAM
// Copied into an installed project, so that the Automation API and the program share that project's packages.
const { LocalWorkspace, Stack } = require("@pulumi/pulumi/automation");

const [operation, file] = process.argv.slice(2);

async function main() {
  const workspace = await LocalWorkspace.create({ workDir: ".", program: async () => ({ ...require(file) }) });
  const stack = await Stack.select("test", workspace);
  await stack[operation]();
}

void main();
