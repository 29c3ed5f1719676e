/** Runs a command on this terminal, and resolves to its exit code. */
export function foreground(command: string, args: string[], env?: NodeJS.ProcessEnv): Promise<number>;
