/** The TypeScript client. What this file and ai/index.ts export is public: see docs/how-to/typescript.md. */

export { Client } from "./client.js";
export {
  Conflict,
  Forbidden,
  Invalid,
  MemoryReviewError,
  NotFound,
  Refused,
  TooMany,
  Unauthenticated,
  Unavailable,
} from "./errors.js";
export type * from "./types.js";
