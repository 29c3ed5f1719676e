// Handlers that a test writes as lists of steps. Each returns `{ began, finished }`.
import { type ObjectContext, RestatePromise, serde, TerminalError } from "@restatedev/restate-sdk";

const { VERSION: version, EFFECTS_URL } = process.env;
const [service = ""] = Object.keys(JSON.parse(process.env.SERVICES!));

const retries = (maxAttempts: number, onMaxAttempts: string) => ({
  retryPolicy: { maxAttempts, initialInterval: 100, maxInterval: 100, onMaxAttempts },
});
const OPTIONS: Record<string, object> = {
  "@pause": retries(2, "pause"),
  "@kill": retries(1, "kill"),
  "@patient": { retryPolicy: { initialInterval: { hours: 1 }, maxInterval: { hours: 1 } } },
  "@awake": { inactivityTimeout: { hours: 1 } },
  "@default": { inactivityTimeout: undefined },
};

async function follow(ctx: ObjectContext, script: string[]) {
  // A step's side effect is its line in the log, and in that of a pod which outlives this one.
  const run = (name: string, act: () => unknown = () => null) =>
    ctx.run(name, async () => {
      const result = await act();
      console.log(`effect ${ctx.request().id} ${name}`);
      if (EFFECTS_URL)
        await fetch(`${EFFECTS_URL}/effect/${ctx.request().id}/${name}/${Date.now()}`, { method: "POST" });
      return result;
    });
  const fail = (message: string) => {
    throw new Error(message);
  };
  let began: unknown = version;
  let timer: PromiseLike<unknown> | undefined;
  const steps: Record<string, (argument: string) => unknown> = {
    begin: async () => (began = await run("begin", () => version)),
    run: (name) => run(name),
    both: (names) => RestatePromise.all(names.split(",").map((name) => run(name))),
    slow: (seconds) =>
      ctx.run("slow", async () => {
        console.log(`effect ${ctx.request().id} slow`);
        await new Promise((resolve) => setTimeout(resolve, Number(seconds) * 1000));
      }),
    random: () => run(`random ${ctx.rand.uuidv4()}`),
    set: (value) => ctx.set("value", value),
    get: () => ctx.get("value"),
    send: (argument) =>
      ctx.genericSend({
        service,
        key: "k",
        method: "version",
        parameter: argument,
        inputSerde: serde.json,
        delay: { days: 30 },
      }),
    sleep: (seconds) => ctx.sleep({ seconds: Number(seconds) }),
    timer: () => void (timer = ctx.sleep({ hours: 1 })),
    awaitTimer: () => timer,
    wait: async () => {
      const { id, promise } = ctx.awakeable();
      await run(id);
      await promise;
    },
    throw: fail,
    throwIn: (name) => run(name, () => fail(`${name} has failed`)),
    refuse: (message) => Promise.reject(new TerminalError(message)),
    exit: () => process.exit(1),
  };
  for (const step of script.filter((it) => !(it in OPTIONS))) {
    const [name, argument = ""] = step.split(/:(.*)/);
    await steps[name!]!(argument);
  }
  return { began, finished: version };
}

export function scripted(script: string[]) {
  const options = Object.assign({ inactivityTimeout: 200 }, ...script.map((step) => OPTIONS[step]));
  return { handle: (ctx: any) => follow(ctx, script), options };
}
