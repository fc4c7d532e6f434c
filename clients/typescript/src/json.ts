/** Turns whatever an agent holds into JSON that the server accepts. */

import type { EpisodeFields } from "./types.js";

// The server's limits are 100 levels and 10 MB.
const MAX_DEPTH = 64;
const MAX_BYTES = 9 * 1024 * 1024;
const SHORTEST_TEXT = 500;

/** Copy a value. What JSON cannot hold becomes a string that says what it was. */
export function toJson(value: unknown, parents: readonly object[] = []): unknown {
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value)))
    return String(value);
  if (typeof value === "function" || typeof value === "symbol") return undefined;
  if (typeof value !== "object" || value === null) return value;
  if (parents.includes(value)) return "[circular]";
  if (parents.length >= MAX_DEPTH) return "[nested too deeply]";
  const path = [...parents, value];
  try {
    return copyObject(value, (item) => toJson(item, path));
  } catch {
    // A getter or a toJSON method threw.
    return "[unreadable]";
  }
}

function copyObject(value: object, copy: (item: unknown) => unknown): unknown {
  if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return `[${value.byteLength} bytes]`;
  if ("toJSON" in value && typeof value.toJSON === "function") return copy(value.toJSON());
  if (value instanceof Error) return `${value.name}: ${value.message}`;
  if (Array.isArray(value) || value instanceof Set) return Array.from(value, copy);
  const entries = value instanceof Map ? [...value] : Object.entries(value);
  return Object.fromEntries(entries.map(([name, item]) => [String(name), copy(item)]));
}

export function toText(value: unknown): string {
  const json = toJson(value);
  return typeof json === "string" ? json : (JSON.stringify(json) ?? "");
}

/** Copy the fields that may hold anything. The others stay as they are, so a wrong one is refused. */
export function withJsonContent(fields: EpisodeFields): EpisodeFields {
  const { messages, tools, metadata, expected } = fields;
  return { ...fields, ...(toJson({ messages, tools, metadata, expected }) as EpisodeFields) };
}

/** Shorten an episode that is too large: first its longest texts, and then the middle of its conversation. */
export function fitEpisode(fields: EpisodeFields): EpisodeFields {
  const { receipt, ...whole } = withJsonContent(fields);
  if (!isTooLarge(whole)) return { ...whole, receipt };
  const fitted = dropMessages(shortenTexts(whole));
  return { ...fitted, metadata: { ...fitted.metadata, shortened: true }, receipt };
}

function shortenTexts(whole: EpisodeFields): EpisodeFields {
  let fitted = whole;
  const start = Math.min(longestText(whole), MAX_BYTES) / 2;
  for (let length = start; length >= SHORTEST_TEXT && isTooLarge(fitted); length /= 2) {
    fitted = JSON.parse(JSON.stringify(whole, (_, value: unknown) => shorten(value, length)));
  }
  return fitted;
}

function dropMessages(whole: EpisodeFields): EpisodeFields {
  let fitted = whole;
  const { messages = [] } = whole;
  for (
    let kept = Math.floor(messages.length / 4);
    kept > 0 && isTooLarge(fitted);
    kept = Math.floor(kept / 2)
  ) {
    const gap = { role: "system", content: `[${messages.length - 2 * kept} messages left out]` };
    fitted = { ...whole, messages: [...messages.slice(0, kept), gap, ...messages.slice(-kept)] };
  }
  return fitted;
}

function longestText(json: unknown): number {
  if (typeof json === "string") return json.length;
  return Object.values(json ?? {}).reduce<number>((longest, item) => Math.max(longest, longestText(item)), 0);
}

function isTooLarge(fields: object): boolean {
  return new TextEncoder().encode(JSON.stringify(fields)).length > MAX_BYTES;
}

function shorten(value: unknown, length: number): unknown {
  if (typeof value !== "string" || value.length <= length) return value;
  const half = Math.floor(length / 2);
  return `${value.slice(0, half)}\n[${value.length - 2 * half} characters left out]\n${value.slice(-half)}`;
}
