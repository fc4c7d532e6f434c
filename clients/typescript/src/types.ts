/** What the client takes and returns. The fields are the HTTP API's own, so they are in snake case. */

import type { components } from "./schema.js";

type Schemas = components["schemas"];

export type Episode = Schemas["EpisodeOut"];
export type Feedback = Schemas["FeedbackOut"];
export type Memory = Schemas["MemoryOut"];
export type Note = Schemas["NoteOut"];
export type Outcome = Schemas["Outcome"];
export type Proposal = Schemas["ProposalOut"];

export interface Recall extends Omit<Schemas["RecallOut"], "receipt"> {
  /** Send it with the episode, to link use to outcome. */
  receipt: string | null;
  /** False when the recall failed, and `failOpen` gave this empty result. */
  available: boolean;
}

export type RecallOptions = Omit<Schemas["RecallIn"], "family" | "query">;
export type FeedbackFields = Schemas["FeedbackIn"];
export type NoteFields = Omit<Schemas["NoteIn"], "family" | "text">;
export type ProposalFields = Partial<Omit<Schemas["ProposalIn"] & Schemas["ClaimIn"], "family" | "text">>;

export interface EpisodeFields extends Omit<Schemas["EpisodeIn"], "family" | "messages" | "tools"> {
  /** OpenAI or Anthropic messages, as the agent has them. */
  messages?: readonly object[];
  /** The definitions of the agent's tools, as it sends them to its model. */
  tools?: readonly object[];
}

/** One attempt at a task. Fill it in as you go: it is recorded when the work ends. */
export interface Run extends Pick<EpisodeFields, keyof FeedbackFields> {
  readonly recall: Recall;
  /** Approved memory, for the system prompt. */
  readonly prompt: string;
  messages: object[];
  tools: object[];
  metadata: Record<string, unknown>;
}

export interface ClientOptions {
  /** Defaults to MEMORYREVIEW_URL, and then to http://127.0.0.1:8000. */
  url?: string;
  /** Defaults to MEMORYREVIEW_TOKEN. */
  token?: string;
  /** For each attempt at a request. Defaults to 10,000. */
  timeoutMs?: number;
  /** How often a failed connection, a timeout, a 429 or a 5xx is tried again. Defaults to 2. */
  retries?: number;
  /** Whether `recall` and `episode` warn and carry on when anything fails. Other calls always throw. */
  failOpen?: boolean;
  /** Gets each failure that was not thrown. Defaults to `console.warn`. */
  onWarning?: (message: string, cause: unknown) => void;
  fetch?: typeof fetch;
}
