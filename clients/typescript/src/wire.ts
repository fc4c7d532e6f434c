/** Sends one request: the address, the encoding, the timeout, retries and errors. */

import { BY_STATUS, Invalid, MemoryReviewError, messageOf, Refused, Unavailable } from "./errors.js";
import type { components } from "./schema.js";
import type { ClientOptions } from "./types.js";

const DEFAULT_URL = "http://127.0.0.1:8000";
const RETRY_STATUSES = [429, 500, 502, 503, 504];
const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 5000;

/** A response whose body has been read, within the timeout. */
interface Answer {
  status: number;
  retryAfter?: number;
  text: string;
}

export class Wire {
  readonly #url: string;
  readonly #token: string;
  readonly #options: ClientOptions;

  constructor(options: ClientOptions) {
    this.#url = (options.url || environment("MEMORYREVIEW_URL") || DEFAULT_URL).replace(/\/+$/, "");
    this.#token = (options.token || environment("MEMORYREVIEW_TOKEN") || "").trim();
    this.#options = options;
  }

  checkSettings(): void {
    if (!/^https?:\/\/[^/@]+(\/|$)/.test(this.#url)) {
      throw new MemoryReviewError(
        "The server's URL must start with http:// or https://, and hold no password.",
      );
    }
    if (!/^[!-~]+$/.test(this.#token)) {
      throw new MemoryReviewError(
        "Pass a token, or set MEMORYREVIEW_TOKEN. To make one: memoryreview token create --role agent",
      );
    }
  }

  /** POST the fields, or GET if there are none. `expected` is a field that a true answer has. */
  async send<T extends object>(path: string, expected: keyof T, fields?: object): Promise<T> {
    this.checkSettings();
    const body = fields && encode(fields);
    for (let attempt = 0; ; attempt++) {
      const answer = await this.#attempt(path, body);
      const delay = attempt < (this.#options.retries ?? 2) ? retryDelay(attempt, answer) : undefined;
      if (delay === undefined) return this.#read(answer, expected);
      await new Promise((resolve) => setTimeout(resolve, delay));
    }
  }

  async #attempt(path: string, body?: string): Promise<Answer | Unavailable> {
    const { fetch = globalThis.fetch, timeoutMs = 10_000 } = this.#options;
    const signal = AbortSignal.timeout(timeoutMs);
    try {
      const response = await fetch(`${this.#url}/api/v1/${path}`, {
        method: body ? "POST" : "GET",
        headers: { Authorization: `Bearer ${this.#token}`, "Content-Type": "application/json" },
        // Following a redirect would turn a POST into a GET.
        redirect: "manual",
        body,
        signal,
      });
      const seconds = response.headers.get("Retry-After") ?? "";
      const retryAfter = /^\d+$/.test(seconds) ? Number(seconds) : undefined;
      return { status: response.status, retryAfter, text: await response.text() };
    } catch (cause) {
      const reason = messageOf((cause as Partial<Error> | null)?.cause ?? cause);
      const fault = signal.aborted ? "did not answer in time" : `cannot be reached (${reason})`;
      return new Unavailable(`The memoryreview server at ${this.#url} ${fault}.`, { cause });
    }
  }

  #read<T extends object>(answer: Answer | Unavailable, expected: keyof T): T {
    if (answer instanceof Unavailable) throw answer;
    const { status, retryAfter } = answer;
    const body = parseObject(answer.text);
    if (status < 300 && expected in body) return body as T;
    throw Object.assign(this.#errorFor(status, body), { status, retryAfter });
  }

  #errorFor(status: number, { detail, field }: Partial<components["schemas"]["Problem"]>): MemoryReviewError {
    if (status >= 500) {
      return new Unavailable(`The memoryreview server at ${this.#url} failed with status ${status}.`);
    }
    if (status < 400 || typeof detail !== "string") {
      return new Unavailable(`What answers at ${this.#url} (status ${status}) is not memoryreview.`);
    }
    return new (BY_STATUS[status] ?? Refused)(detail, status, field ?? undefined);
  }
}

/** The milliseconds to wait before a retry, or undefined if the request should not be retried. */
function retryDelay(attempt: number, answer: Answer | Unavailable): number | undefined {
  if (answer.status !== undefined && !RETRY_STATUSES.includes(answer.status)) return undefined;
  if (answer.retryAfter !== undefined) {
    const asked = answer.retryAfter * 1000;
    return asked <= LONGEST_DELAY_MS ? asked : undefined;
  }
  return Math.min(FIRST_DELAY_MS * 2 ** attempt, LONGEST_DELAY_MS) * (0.5 + Math.random() / 2);
}

function encode(fields: object): string {
  try {
    return JSON.stringify(fields, (name, value: unknown) => {
      // JSON.stringify would send null, which means that the field was left out.
      if (typeof value === "number" && !Number.isFinite(value)) throw new RangeError(`${name} is ${value}`);
      return value;
    });
  } catch (error) {
    throw new Invalid(`This cannot be sent as JSON: ${messageOf(error)}.`, 422);
  }
}

function parseObject(text: string): object {
  try {
    return Object(JSON.parse(text));
  } catch {
    return {};
  }
}

/** Some edge runtimes have no `process`. */
function environment(name: string): string | undefined {
  return (globalThis as { process?: { env?: Record<string, string | undefined> } }).process?.env?.[name];
}
