// A model that follows a script, the tools that it calls, and a server that misbehaves.

import { createServer } from "node:http";
import { isStepCount, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { z } from "zod";

export const say = (text) => ({ type: "text", text });

let calls = 0;
export const call = (toolName, input) => ({
  type: "tool-call",
  toolCallId: `call-${++calls}`,
  toolName,
  input: JSON.stringify(input),
});

/** In a stream, the model sends nothing more and never ends. */
export const HANG = { type: "hang" };

function finish(parts) {
  const has = (type) => parts.some((part) => part.type === type);
  const unified = has("error") ? "error" : has("tool-call") ? "tool-calls" : "stop";
  return { finishReason: { unified }, usage: { inputTokens: {}, outputTokens: {} } };
}

function* chunksOf(parts) {
  for (const part of parts) {
    if (part === HANG) return;
    if (part.type !== "text" && part.type !== "reasoning") {
      yield part;
      continue;
    }
    yield { type: `${part.type}-start`, id: "1" };
    for (const delta of part.text.split(/(?= )/)) yield { type: `${part.type}-delta`, id: "1", delta };
    yield { type: `${part.type}-end`, id: "1" };
  }
  yield { type: "finish", ...finish(parts) };
}

/** Each step is a list of parts, a function from the prompt to such a list, or an error to throw. */
export function scripted(...steps) {
  const prompts = [];
  const next = async ({ prompt }) => {
    const step = steps[Math.min(prompts.push(prompt), steps.length) - 1];
    if (step instanceof Error) throw step;
    return typeof step === "function" ? step(prompt) : step;
  };
  const model = new MockLanguageModelV4({
    async doGenerate(options) {
      const content = await next(options);
      return { content, ...finish(content), warnings: [] };
    },
    async doStream(options) {
      const parts = await next(options);
      const start = (controller) => {
        for (const chunk of chunksOf(parts)) controller.enqueue(chunk);
        if (!parts.includes(HANG)) controller.close();
      };
      return { stream: new ReadableStream({ start }) };
    },
  });
  const systemTexts = (prompt) =>
    prompt.filter(({ role }) => role === "system").map(({ content }) => content);
  return Object.assign(model, { instructions: () => prompts.map(systemTexts) });
}

export const refund = tool({
  description: "Refund an order.",
  inputSchema: z.object({ order: z.string(), amount: z.number() }),
  execute({ order, amount }) {
    if (!Number.isInteger(amount)) throw new Error(`order ${order} needs its amount in cents`);
    return { refunded: amount };
  },
});

export const DESK = {
  instructions: "You work at a support desk.",
  tools: { refund },
  stopWhen: isStepCount(5),
  telemetry: { isEnabled: false },
  onError() {},
};

/** Start a server on loopback that does not keep the process alive, and return its URL. */
export async function serve(handle) {
  const server = createServer(handle).unref();
  server.on("connection", (socket) => socket.unref());
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return `http://127.0.0.1:${server.address().port}`;
}
