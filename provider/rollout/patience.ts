import type { Wait } from "./model";

/** Decides when waiting has gone on too long. Only a state not seen before is progress, so flapping is none. */
export class Patience {
  private readonly seen = new Set<string>();
  private progressAt = performance.now();
  private current?: { progress: string; since: number };

  constructor(private readonly deadlineSeconds: number) {}

  note(progress: string): void {
    if (!this.seen.has(progress)) this.progressAt = performance.now();
    this.seen.add(progress);
  }

  reset(): void {
    this.progressAt = performance.now();
    this.current = undefined;
  }

  /** Which limit has run out, if any. */
  check({ progress, patienceSeconds = Infinity }: Wait): "patience" | "deadline" | undefined {
    const now = performance.now();
    this.note(progress);
    if (this.current?.progress !== progress) this.current = { progress, since: now };
    if (now - this.current.since >= patienceSeconds * 1000) return "patience";
    return now - this.progressAt >= this.deadlineSeconds * 1000 ? "deadline" : undefined;
  }
}
