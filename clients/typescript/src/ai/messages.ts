/** Converts the AI SDK's messages and tools to OpenAI's chat form. */

import type { Instructions, ModelMessage, ToolResultPart } from "ai";
import { toText } from "../json.js";

export interface ChatMessage {
  role: ModelMessage["role"];
  content: string | null;
  reasoning_content?: string;
  tool_calls?: { id: string; type: "function"; function: { name: string; arguments: string } }[];
  tool_call_id?: string;
  name?: string;
  is_error?: true;
}

type Part = Exclude<ModelMessage["content"], string>[number];

export function toChat({ role, content }: ModelMessage): ChatMessage[] {
  if (typeof content === "string") return [{ role, content }];
  const messages: ChatMessage[] = [];
  // A tool that the provider runs has its result among the assistant's parts, which splits the message.
  let current: ChatMessage | undefined;
  for (const part of content) {
    if (part.type === "tool-result") {
      messages.push(toolMessage(part));
      current = undefined;
    } else if (!part.type.startsWith("tool-approval") && part.type !== "custom") {
      if (!current) messages.push((current = { role, content: null }));
      addPart(current, part);
    }
  }
  return messages;
}

function addPart(message: ChatMessage, part: Part): void {
  if (part.type === "tool-call") {
    const call = { name: part.toolName, arguments: toText(part.input ?? {}) };
    (message.tool_calls ??= []).push({ id: part.toolCallId, type: "function", function: call });
  } else if (part.type === "reasoning") {
    message.reasoning_content = joinLines(message.reasoning_content, part.text);
  } else {
    message.content = joinLines(message.content, textOf(part));
  }
}

function toolMessage({ toolCallId, toolName, output }: ToolResultPart): ChatMessage {
  const message: ChatMessage = { role: "tool", tool_call_id: toolCallId, name: toolName, content: null };
  switch (output.type) {
    case "content":
      return { ...message, content: output.value.map(textOf).join("\n") };
    case "execution-denied":
      return { ...message, content: joinLines("The call was not approved.", output.reason) };
    case "error-text":
    case "error-json":
      return { ...message, content: toText(output.value), is_error: true };
    default:
      return { ...message, content: toText(output.value) };
  }
}

/** A file's content is left out, and so is its address, which may be signed. */
function textOf(part: { type: string; text?: string; filename?: string; mediaType?: string }): string {
  return part.text ?? `[${part.filename ?? part.mediaType ?? part.type}]`;
}

function joinLines(...texts: (string | null | undefined)[]): string {
  return texts.filter(Boolean).join("\n");
}

/** Takes a tool as the SDK sends it to the model. A provider's own is left out: it may hold a key. */
export function toDefinition({
  type,
  name,
  description,
  inputSchema,
}: Record<string, unknown>): object | undefined {
  return type === "function" ? { type, function: { name, description, parameters: inputSchema } } : undefined;
}

export function systemMessages(instructions: Instructions | undefined) {
  return typeof instructions === "string"
    ? [{ role: "system" as const, content: instructions }]
    : [instructions ?? []].flat();
}

/**
 * Split off what this request adds to a conversation, since earlier turns are in earlier episodes.
 *
 * `asked` is the user's latest messages. If the request carries on after an approval or a tool that ran
 * elsewhere, `resumed` is the assistant's last message and the answers to it.
 */
export function latestTurn(history: readonly ModelMessage[]): {
  asked: ModelMessage[];
  resumed: ModelMessage[];
} {
  const messages = history.filter(({ role }) => role !== "system");
  const end = messages.findLastIndex(({ role }) => role === "user") + 1;
  const start = messages.slice(0, end).findLastIndex(({ role }) => role !== "user") + 1;
  const lastAnswer = messages.findLastIndex(({ role }) => role === "assistant");
  return { asked: messages.slice(start, end), resumed: messages.slice(Math.max(end, lastAnswer)) };
}
