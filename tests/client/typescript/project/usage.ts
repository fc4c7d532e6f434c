// Only compiled: wrapping must keep the SDK's own types, and a wrong field must not compile.

import {
  createAgentUIStreamResponse,
  generateText,
  type LanguageModel,
  streamText,
  tool,
  ToolLoopAgent,
} from "ai";
import { Client } from "memoryreview-client";
import { feedback, withMemory } from "memoryreview-client/ai";
import { z } from "zod";

declare const model: LanguageModel;
const options = { family: "refunds", subject: "kim" };
const tools = {
  refund: tool({ inputSchema: z.object({ cents: z.number() }), execute: ({ cents }) => cents }),
};

const result = await withMemory(generateText, options)({ model, tools, prompt: "Hi." });
result.staticToolResults[0].output satisfies number;
// @ts-expect-error
result.staticToolResults[0].output satisfies string;
// @ts-expect-error
await feedback(result, { outcome: "great" });

withMemory(streamText, options)({ model, tools, prompt: "Hi." }).textStream satisfies AsyncIterable<string>;

const agent = new ToolLoopAgent({ model, tools, callOptionsSchema: z.object({ language: z.string() }) });
await createAgentUIStreamResponse({
  agent: withMemory(agent, options),
  uiMessages: [],
  options: { language: "nl" },
});
// @ts-expect-error
await withMemory(agent, options).generate({ prompt: "Hi." });
// @ts-expect-error
withMemory(model, options);

const memory = new Client();
(await memory.episode("refunds", "Hi.", async (run) => run.prompt)).result satisfies string;
await memory.propose("refunds", "Ask.", {
  sources: ["ep", { episode: "ep", stance: "contradicts" }],
  session: "s",
});
// @ts-expect-error
await memory.recall("refunds", "Hi.", { budgetTokens: 100 });
