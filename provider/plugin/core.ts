// All that a plugin does not need in order to serve its schema, which is all that Pulumi YAML may start one for.
export { Provider } from "../resource/context";
export { checkConfig, diffConfig, settingsIn } from "./configuration";
export { Engine } from "./engine";
export { toStatus } from "./errors";
export { check, create, diff, read, remove, update } from "./resources";
export { fromStruct } from "./struct";
