import { nameOf } from "./errors.js";
import { NO_MEMORY, NOT_RECORDED, throwUnlessFailOpen, warn } from "./failures.js";
import { fitEpisode, withJsonContent } from "./json.js";
import type { components } from "./schema.js";
import type {
  ClientOptions,
  Episode,
  EpisodeFields,
  Feedback,
  FeedbackFields,
  Note,
  NoteFields,
  Proposal,
  ProposalFields,
  Recall,
  RecallOptions,
  Run,
} from "./types.js";
import { Wire } from "./wire.js";

type Schemas = components["schemas"];

/**
 * A client for a memoryreview server. It holds no state, so concurrent requests may share one.
 *
 * Every request is safe to retry: a write has an idempotency key, or has the same effect when repeated.
 */
export class Client {
  readonly #options: ClientOptions;
  readonly #wire: Wire;

  constructor(options: ClientOptions = {}) {
    this.#options = options;
    this.#wire = new Wire(options);
    if (!options.failOpen) this.#wire.checkSettings();
  }

  /** Return the approved memory for a task. Put the result's `prompt` in the system prompt. */
  async recall(family: string, query = "", options: RecallOptions = {}): Promise<Recall> {
    try {
      const found = await this.#wire.send<Schemas["RecallOut"]>("recall", "receipt", {
        ...options,
        family,
        query,
      });
      return { ...found, available: true };
    } catch (error) {
      throwUnlessFailOpen(this.#options, error, NO_MEMORY);
      return {
        prompt: "",
        memories: [],
        episodes: [],
        notes: [],
        omitted: 0,
        seq: 0,
        receipt: null,
        available: false,
      };
    }
  }

  /**
   * Recall memory for the task, do the work, and record the run, even if the work throws.
   * Return the work's result, and the episode's id unless `failOpen` skipped recording it.
   */
  async episode<T>(
    family: string,
    task: string,
    work: (run: Run) => T | PromiseLike<T>,
    options: RecallOptions = {},
  ): Promise<{ result: T; id: string | undefined }> {
    const recall = await this.recall(family, task, options);
    const run: Run = { recall, prompt: recall.prompt, messages: [], tools: [], metadata: {} };
    const record = async () => {
      const { recall: _recall, prompt: _prompt, ...results } = run;
      const { subject, session } = options;
      return recordRun(this, family, { ...results, task, subject, session, receipt: recall.receipt });
    };
    let result: T;
    try {
      result = await work(run);
    } catch (error) {
      run.metadata = { error: nameOf(error), ...run.metadata };
      await record().catch((failure) => warn(this.#options, failure, NOT_RECORDED));
      throw error;
    }
    const id = await record().catch((failure) => throwUnlessFailOpen(this.#options, failure, NOT_RECORDED));
    return { result, id };
  }

  /** Record one attempt at a task, or one conversation. Without a `key`, equal content is one episode. */
  async record(family: string, fields: EpisodeFields): Promise<Episode> {
    return this.#wire.send<Episode>("episodes", "id", { ...withJsonContent(fields), family });
  }

  /** Set the outcome, score or feedback of an episode that is already recorded. */
  async feedback(episode: string, fields: FeedbackFields): Promise<Feedback> {
    return this.#wire.send<Feedback>(`episodes/${encodeURIComponent(episode)}/feedback`, "id", fields);
  }

  /** Propose a change, for review. With no `sources`, the agent's word is the only evidence. */
  async propose(family: string, text?: string, fields: ProposalFields = {}): Promise<Proposal> {
    const { sources, session, every_family, ...rest } = fields;
    const body = { ...rest, key: fields.key ?? crypto.randomUUID(), family, text };
    return sources?.length
      ? this.#wire.send<Proposal>("proposals", "id", {
          ...body,
          sources,
          family: every_family ? "*" : family,
        })
      : this.#wire.send<Proposal>("claims", "id", { ...body, session, every_family });
  }

  /** Return a proposal's current state, with its findings and comments. */
  async proposal(id: string): Promise<Proposal> {
    return this.#wire.send<Proposal>(`proposals/${encodeURIComponent(id)}`, "id");
  }

  /** Save a note. This session's recalls return it, marked as unreviewed. */
  async note(family: string, text: string, fields: NoteFields): Promise<Note> {
    return this.#wire.send<Note>("notes", "id", { ...fields, family, text });
  }

  /** Turn the session's durable notes into proposals, and delete its other notes. */
  async endSession(session: string, { subject }: { subject?: string | null } = {}): Promise<Proposal[]> {
    return (await this.#wire.send<Schemas["EndingOut"]>("sessions/end", "proposals", { session, subject }))
      .proposals;
  }

  /** Return the name of the family that fits the task, or null. */
  async route(task: string): Promise<string | null> {
    return (await this.#wire.send<Schemas["RouteOut"]>("route", "family", { task })).family;
  }
}

/** Record a run, shortened if need be, and return its id. An equal run is another episode. */
export async function recordRun(client: Client, family: string, fields: EpisodeFields): Promise<string> {
  return (await client.record(family, { ...fitEpisode(fields), key: crypto.randomUUID() })).id;
}
