/** Reviewed memory for the Vercel AI SDK. Only its types are imported. */

import type { generateText, streamText, ToolLoopAgent } from "ai";
import { MemoryReviewError } from "../errors.js";
import type { FeedbackFields } from "../types.js";
import { type CallOptions, type MemoryOptions, Recorder } from "./recorder.js";

export type { MemoryOptions };

type Wrappable = typeof generateText | typeof streamText | Record<keyof ToolLoopAgent, unknown>;

// What this file needs of the SDK. Callers never see these types.
type Result = { stoppedBy?: string };
type TextFunction = (call: CallOptions) => Promise<Result> | object;
interface Agent {
  settings: { prepareCall?: (call: CallOptions) => CallOptions | PromiseLike<CallOptions> };
  generate(call: CallOptions): Promise<Result>;
  stream(call: CallOptions): Promise<object>;
}

const recorders = new WeakMap<object, Recorder>();

/**
 * Wrap `generateText`, `streamText` or a `ToolLoopAgent`. Each call then gets approved memory in its
 * instructions, and is recorded as one episode. Wrapping is cheap, so do it for each subject and session.
 *
 * @example
 * const result = await withMemory(generateText, { family: "refunds" })({ model, tools, prompt });
 */
export function withMemory<Target extends Wrappable>(target: Target, options: MemoryOptions): Target;
export function withMemory(target: unknown, options: MemoryOptions): unknown {
  if (typeof target === "function") return wrapFunction(target as TextFunction, options);
  if ((target as Partial<Agent> | null)?.settings) return wrapAgent(target as Agent, options);
  throw new MemoryReviewError("withMemory takes generateText, streamText or a ToolLoopAgent, from ai 7.");
}

/** Set the outcome, score or feedback of the request that gave this result. */
export async function feedback(result: object, fields: FeedbackFields): Promise<void> {
  return recorderOf(result).feedback(fields);
}

/** Return the id of this result's episode once it is recorded, or undefined if it could not be. */
export async function episodeId(result: object): Promise<string | undefined> {
  return recorderOf(result).episodeId;
}

function wrapFunction(generateOrStream: TextFunction, options: MemoryOptions): TextFunction {
  return (call) => {
    const recorder = new Recorder(options);
    const result = generateOrStream(recorder.watchSteps(recorder.watchCall(call)));
    if (result instanceof Promise) return recorder.follow(result).then((done) => link(done, recorder));
    recorder.isStream = true;
    return link(result, recorder);
  };
}

function wrapAgent(agent: Agent, options: MemoryOptions): Agent {
  // The agent's own prepareCall may replace any of its settings, so ours are added afterwards.
  const watchedBy = (recorder: Recorder) => {
    const prepareCall = async (call: CallOptions) =>
      recorder.watchSteps((await agent.settings.prepareCall?.(call)) ?? call);
    return override(agent, { settings: { ...agent.settings, prepareCall } });
  };
  return override(agent, {
    async generate(call) {
      const recorder = new Recorder(options);
      return link(await recorder.follow(watchedBy(recorder).generate(recorder.watchCall(call))), recorder);
    },
    async stream(call) {
      const recorder = new Recorder(options);
      recorder.isStream = true;
      return link(await watchedBy(recorder).stream(recorder.watchCall(call)), recorder);
    },
  });
}

/** Return an agent of the same class with some members replaced. The original stays as it is. */
function override(agent: Agent, members: Partial<Agent>): Agent {
  return Object.create(agent, Object.getOwnPropertyDescriptors(members));
}

function link<T extends object>(result: T, recorder: Recorder): T {
  recorders.set(result, recorder);
  return result;
}

function recorderOf(result: object): Recorder {
  const recorder = recorders.get(result);
  if (!recorder) throw new MemoryReviewError("This is not the result of a call that withMemory wrapped.");
  return recorder;
}
