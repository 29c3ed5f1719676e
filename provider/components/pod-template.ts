import * as z from "zod";

/** Untyped, because Kubernetes' own type requires fields that a partial template leaves out. */
export const podTemplate = z.record(z.string(), z.unknown());
