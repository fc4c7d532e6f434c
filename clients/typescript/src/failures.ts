/** What happens to a failure that the agent may not have to know about. */

import { messageOf } from "./errors.js";
import type { ClientOptions } from "./types.js";

export const NO_MEMORY = "Carrying on with no memory.";
export const NOT_RECORDED = "The episode was not recorded.";

export function throwUnlessFailOpen(options: ClientOptions, error: unknown, consequence: string): undefined {
  if (!options.failOpen) throw error;
  warn(options, error, consequence);
}

export function warn({ onWarning }: ClientOptions, error: unknown, consequence: string): undefined {
  const message = `${messageOf(error)} ${consequence}`;
  const toConsole = () => console.warn(`memoryreview: ${message}`);
  // A logger that throws or rejects must not break the agent either.
  if (onWarning) (async () => onWarning(message, error))().catch(toConsole);
  else toConsole();
}
