/** Follows one call of the AI SDK: recalls once, adds the memory to each step, and records one episode. */

import type { Instructions, PrepareStepFunction, streamText, TextStreamPart, ToolSet } from "ai";
import { Client, recordRun } from "../client.js";
import { MemoryReviewError, nameOf } from "../errors.js";
import { NO_MEMORY, NOT_RECORDED, throwUnlessFailOpen, warn } from "../failures.js";
import type { ClientOptions, FeedbackFields, Recall, RecallOptions } from "../types.js";
import { systemMessages } from "./messages.js";
import { Transcript } from "./transcript.js";

export interface MemoryOptions extends ClientOptions {
  /** The kind of task, such as "refunds". */
  family: string;
  /** The end user whom the request is about. */
  subject?: string | null;
  /** The conversation's id, which links its episodes. */
  session?: string | null;
  /** Added to each episode. */
  metadata?: Record<string, unknown>;
  /** The recall's other fields, such as `budget_tokens`. */
  recall?: Omit<RecallOptions, "subject" | "session">;
  /** The longest that the agent waits for the recall, the recording, or feedback. Defaults to 2,000. */
  maxWaitMs?: number;
  /** Whether any failure of memory is only a warning. Defaults to true. */
  failOpen?: boolean;
}

/** The options of `streamText`. Those of `generateText` and of an agent have the same callbacks, or fewer. */
export type CallOptions = Partial<Parameters<typeof streamText<ToolSet>>[0]>;

type StepOptions = Parameters<PrepareStepFunction<ToolSet>>[0];
type Ending = { error: string } | { stopped_by?: string };

// An abort's reason can be any value, so it is recorded under one name.
const ABORTED = { error: "AbortError" };
// Enough to rank memories by, and it keeps a pasted document from slowing the recall.
const QUERY_CHARACTERS = 20_000;

export class Recorder {
  /** Settles once the request has ended and its recording has succeeded or failed. */
  readonly episodeId: Promise<string | undefined>;
  /** A stream ends through its callbacks, and any other call by returning or throwing. */
  isStream = false;

  readonly #options: MemoryOptions & { maxWaitMs: number };
  #settle!: (id: Promise<string | undefined>) => void;
  #transcript?: Transcript;
  #recall?: Promise<Recall>;
  #streamError: unknown;
  #ended?: Promise<void>;
  #signal?: AbortSignal;

  constructor(options: MemoryOptions) {
    this.#options = { ...options, failOpen: options.failOpen ?? true, maxWaitMs: options.maxWaitMs ?? 2000 };
    this.episodeId = new Promise((resolve) => (this.#settle = resolve));
    // Nobody has to ask for the id, so its rejection must not count as unhandled.
    this.episodeId.catch(() => {});
  }

  /** Add the callbacks that an agent takes with each call. The older names would be ignored beside ours. */
  watchCall(call: CallOptions): CallOptions {
    return {
      ...call,
      onStart: this.#beside(call.onStart ?? call.experimental_onStart, (event) => {
        this.#transcript = new Transcript(event);
        this.#signal = call.abortSignal;
        if (this.#signal?.aborted) this.#onAbort();
        else this.#signal?.addEventListener("abort", this.#onAbort);
      }),
      onToolExecutionEnd: this.#beside(
        call.onToolExecutionEnd ?? call.experimental_onToolCallFinish,
        (event) => this.#transcript?.addToolResult(event),
      ),
      onStepEnd: this.#beside(call.onStepEnd ?? call.onStepFinish, (step) => this.#transcript?.endStep(step)),
      onEnd: this.#beside(call.onEnd ?? call.onFinish, ({ finishReason, stoppedBy }) =>
        this.#endStream(
          finishReason === "error" ? { error: nameOf(this.#streamError) } : { stopped_by: stoppedBy },
        ),
      ),
    };
  }

  /** Add the callbacks that an agent takes from its settings, or from its `prepareCall`. */
  watchSteps(call: CallOptions): CallOptions {
    return {
      ...call,
      prepareStep: (step) => this.#prepareStep(step, call.prepareStep),
      onLanguageModelCallStart: this.#beside(
        call.onLanguageModelCallStart ?? call.experimental_onLanguageModelCallStart,
        (event) => this.#transcript?.startStep(event),
      ),
      onLanguageModelCallEnd: this.#beside(
        call.onLanguageModelCallEnd ?? call.experimental_onLanguageModelCallEnd,
        (event) => this.#transcript?.addAnswer(event),
      ),
      onChunk: this.#beside(call.onChunk, ({ chunk }) => this.#onChunk(chunk)),
      onStepError: this.#beside(call.onStepError, ({ error }) => this.#endStream({ error: nameOf(error) })),
    };
  }

  /** Wait for a call that does not stream, and record it. */
  async follow<T extends { stoppedBy?: string }>(call: PromiseLike<T>): Promise<T> {
    let result: T;
    try {
      result = await call;
    } catch (error) {
      await this.#end(this.#signal?.aborted ? ABORTED : { error: nameOf(error) });
      throw error;
    }
    await this.#end({ stopped_by: result.stoppedBy });
    if (!this.#options.failOpen) await this.episodeId;
    return result;
  }

  async feedback(fields: FeedbackFields): Promise<void> {
    const saving = this.episodeId.then(async (id) => {
      if (!id) throw new MemoryReviewError(NOT_RECORDED);
      await new Client(this.#options).feedback(id, fields);
    });
    if (!this.#options.failOpen) return saving;
    const finished = saving.catch((error) => warn(this.#options, error, "The feedback was not saved."));
    await waitAtMost(finished, this.#options.maxWaitMs);
  }

  /** Run our callback beside the agent's own. The SDK hides what a callback throws, so ours warns. */
  #beside<Event>(theirs: ((event: Event) => unknown) | undefined, ours: (event: Event) => unknown) {
    const guarded = async (event: Event) => ours(event);
    return async (event: Event): Promise<void> => {
      const done = guarded(event).catch((error) =>
        warn(this.#options, error, "The episode may be incomplete."),
      );
      try {
        await theirs?.(event);
      } finally {
        await done;
      }
    };
  }

  async #prepareStep(step: StepOptions, theirs: CallOptions["prepareStep"]) {
    const transcript = this.#transcript;
    if (!transcript) {
      const error = new MemoryReviewError(
        "The request could not be read. This needs version 7 of the ai package.",
      );
      throwUnlessFailOpen(this.#options, error, NO_MEMORY);
      return theirs?.(step);
    }
    // Before the first step, these are the results of calls that were just approved or denied.
    if (!this.#recall) transcript.add(step.responseMessages);
    const { prompt } = await (this.#recall ??= this.#recallFor(transcript.task));
    // The SDK carries instructions on to the next step. Starting from the agent's own adds the memory once.
    const prepared = await theirs?.({ ...step, instructions: transcript.instructions });
    transcript.instructions = prepared?.instructions ?? prepared?.system ?? transcript.instructions;
    return { ...prepared, instructions: withPrompt(transcript.instructions, prompt) };
  }

  async #recallFor(task: string): Promise<Recall> {
    const { family, subject, session, recall, maxWaitMs } = this.#options;
    const client = new Client({ ...this.#options, timeoutMs: maxWaitMs, retries: 0 });
    return client.recall(family, task.slice(0, QUERY_CHARACTERS), { ...recall, subject, session });
  }

  async #onChunk(chunk: TextStreamPart<ToolSet>): Promise<void> {
    if (chunk.type === "text-delta") this.#transcript?.addStreamedText(chunk.text);
    if (chunk.type === "abort") await this.#end(ABORTED);
    if (chunk.type === "error") {
      this.#streamError = chunk.error;
      // A step may recover from an error. Between steps, no other callback follows it.
      if (!this.#transcript?.isInStep) await this.#end({ error: nameOf(chunk.error) });
    }
  }

  /** The SDK reports an abort only while the stream is being read, and its reader has often gone by then. */
  readonly #onAbort = () => void this.#endStream(ABORTED);

  #endStream(ending: Ending): Promise<void> | undefined {
    return this.isStream ? this.#end(ending) : undefined;
  }

  /** Record the episode, once. This never rejects, and a slow recording goes on in the background. */
  #end(ending: Ending): Promise<void> {
    return (this.#ended ??= this.#recordAndWait(ending));
  }

  async #recordAndWait(ending: Ending): Promise<void> {
    this.#signal?.removeEventListener("abort", this.#onAbort);
    const recall = this.#recall?.catch(() => undefined);
    const recording = this.#record(ending, recall);
    this.#settle(this.#options.failOpen ? recording.catch(() => undefined) : recording);
    const finished = recording.catch((error) => warn(this.#options, error, NOT_RECORDED));
    // An outage has cost the agent one wait already.
    if ((await recall)?.available !== false) await waitAtMost(finished, this.#options.maxWaitMs);
  }

  async #record(ending: Ending, recall?: Promise<Recall | undefined>): Promise<string | undefined> {
    // The SDK refused the call's options, so the agent did nothing.
    if (!this.#transcript) return undefined;
    const { task, messages, tools, model } = this.#transcript;
    const { family, subject, session } = this.#options;
    const metadata = { model, ...ending, ...this.#options.metadata };
    const fields = { task, messages, tools, subject, session, metadata, receipt: (await recall)?.receipt };
    return recordRun(new Client(this.#options), family, fields);
  }
}

/** Instructions that are messages stay whole, because they may mark where a provider's cache ends. */
function withPrompt(instructions: Instructions | undefined, prompt: string): Instructions | undefined {
  if (!prompt) return instructions;
  if (typeof instructions === "object") return [...systemMessages(instructions), ...systemMessages(prompt)];
  return instructions ? `${instructions}\n\n${prompt}` : prompt;
}

async function waitAtMost(promise: Promise<unknown>, milliseconds: number): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  await Promise.race([promise, new Promise((resolve) => (timer = setTimeout(resolve, milliseconds)))]);
  clearTimeout(timer);
}
