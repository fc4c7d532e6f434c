/** Collects what one request said and did, from the AI SDK's events. */

import type {
  GenerateTextStartEvent,
  Instructions,
  LanguageModelCallEndEvent,
  LanguageModelCallStartEvent,
  ModelMessage,
  StepResult,
  ToolExecutionEndEvent,
  ToolResultPart,
  ToolSet,
} from "ai";
import { toText } from "../json.js";
import { type ChatMessage, latestTurn, systemMessages, toChat, toDefinition } from "./messages.js";

/** A step that has not ended. It is all there is to record of one that fails or is aborted. */
interface OpenStep {
  streamed: string;
  answer?: LanguageModelCallEndEvent["content"];
  results: ToolResultPart[];
}

export class Transcript {
  readonly task: string;
  /** The agent's own instructions, without the memory. The receipt says what memory was served. */
  instructions: Instructions | undefined;
  model: string;
  readonly #messages: ChatMessage[];
  readonly #system: ModelMessage[];
  readonly #tools = new Map<unknown, object>();
  #step: OpenStep | undefined;

  constructor({ instructions, messages, modelId }: GenerateTextStartEvent) {
    const { asked, resumed } = latestTurn(messages);
    const request = asked.flatMap(toChat);
    this.task = request.map(({ content }) => content).join("\n");
    this.instructions = instructions;
    this.model = modelId;
    this.#messages = [...request, ...resumed.flatMap(toChat)];
    this.#system = messages.filter(({ role }) => role === "system");
  }

  get isInStep(): boolean {
    return this.#step !== undefined;
  }

  get tools(): object[] {
    return [...this.#tools.values()];
  }

  get messages(): ChatMessage[] {
    const system = [...systemMessages(this.instructions), ...this.#system];
    return [...system.flatMap(toChat), ...this.#messages, ...this.#unfinished().flatMap(toChat)];
  }

  add(messages: readonly ModelMessage[]): void {
    this.#messages.push(...messages.flatMap(toChat));
  }

  startStep({ tools = [], modelId }: LanguageModelCallStartEvent): void {
    this.#step = { streamed: "", results: [] };
    this.model = modelId;
    for (const tool of tools) {
      const definition = toDefinition(tool);
      if (definition) this.#tools.set(tool.name, definition);
    }
  }

  addStreamedText(text: string): void {
    if (this.#step) this.#step.streamed += text;
  }

  addAnswer({ content }: LanguageModelCallEndEvent): void {
    if (this.#step) this.#step.answer = content;
  }

  addToolResult({ toolOutput: result }: ToolExecutionEndEvent): void {
    const output =
      result.type === "tool-error"
        ? { type: "error-text" as const, value: toText(result.error) }
        : { type: "text" as const, value: toText(result.output) };
    this.#step?.results.push({
      type: "tool-result",
      toolCallId: result.toolCallId,
      toolName: result.toolName,
      output,
    });
  }

  endStep(step: StepResult<ToolSet>): void {
    this.#step = undefined;
    this.add([...(step.experimental_steeringMessages ?? []), ...step.response.messages]);
  }

  #unfinished(): ModelMessage[] {
    if (!this.#step) return [];
    const { streamed, answer, results } = this.#step;
    const parts = answer?.filter(
      (part) => part.type === "text" || part.type === "reasoning" || part.type === "tool-call",
    );
    return [
      { role: "assistant", content: parts ?? (streamed || []) },
      { role: "tool", content: results },
    ];
  }
}
