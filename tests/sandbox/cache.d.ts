import type { SpawnSyncOptions } from "node:child_process";

export const cacheDir: string;
export const nodeVersion: string;

/** The folder of `name` in the cache. If it is missing, `install` fills it first. Put the version in the name. */
export function cached(name: string, estimate: string, install: (dir: string) => void): string;
/** Installs conda-forge packages as `name`, and returns their `bin` folder. */
export function conda(name: string, estimate: string, packages: string[]): string;
/** Returns the `bin` folder of the pinned Node.js. */
export function installNode(): string;
export function onPath(command: string): string | undefined;
/** Throws unless the command succeeds. Its output is shown, or returned with `stdio: "pipe"`. */
export function run(command: string, args: string[], options?: SpawnSyncOptions): string;
export function say(message: string): void;
export function withLock(name: string, work: () => void): void;
