// Uses the client against the server at MEMORYREVIEW_URL. `node scenarios.js NAME` prints what NAME returns.

import assert from "node:assert/strict";
import { generateText, isStepCount, streamText, tool, ToolLoopAgent } from "ai";
import { Client, Invalid, NotFound, Unauthenticated, Unavailable } from "memoryreview-client";
import { episodeId, feedback, withMemory } from "memoryreview-client/ai";
import { z } from "zod";
import { call, DESK, HANG, refund, say, scripted, serve } from "./mocks.js";

const family = "refunds";

async function drained(result) {
  await result.consumeStream({ onError() {} });
  return result;
}

/** The four ways to make a request. Each takes the memory's options, the agent's settings and the call. */
const WAYS = {
  generateText: (memory, settings, request) => withMemory(generateText, memory)({ ...settings, ...request }),
  streamText: (memory, settings, request) =>
    drained(withMemory(streamText, memory)({ ...settings, ...request })),
  generate: (memory, settings, request) => withMemory(new ToolLoopAgent(settings), memory).generate(request),
  stream: (memory, settings, request) =>
    withMemory(new ToolLoopAgent(settings), memory).stream(request).then(drained),
};

async function eachWay(play) {
  const entries = Object.entries(WAYS).map(async ([name, ask]) => [name, await play(ask, name)]);
  return Object.fromEntries(await Promise.all(entries));
}

const refundCall = (amount, order = "A-88") => call("refund", { order, amount });

const scenarios = {
  conversation: () =>
    eachWay(async (ask, session) => {
      const model = scripted(
        [{ type: "reasoning", text: "The order is known." }, say("One moment."), refundCall(12.5)],
        [refundCall(1250)],
        [say("I have refunded it.")],
        [say("It takes three days.")],
        [say("You are welcome.")],
      );
      const seen = { queries: [], steps: 0, ends: 0 };
      const spy = (url, request) => {
        if (url.endsWith("/recall")) seen.queries.push(JSON.parse(request.body).query);
        return fetch(url, request);
      };
      const settings = { ...DESK, model, onStepFinish: () => seen.steps++, onEnd: () => seen.ends++ };
      const [messages, results] = [[], []];
      for (const content of ["Refund order A-88.", "How long does it take?", "Thanks."]) {
        messages.push({ role: "user", content });
        results.push(await ask({ family, subject: "kim", session, fetch: spy }, settings, { messages }));
        messages.push(...(await results.at(-1).responseMessages));
      }
      await feedback(results[0], { outcome: "success" });
      return { ...seen, instructions: model.instructions(), ids: await Promise.all(results.map(episodeId)) };
    }),

  async ownInstructions() {
    const model = scripted([refundCall(1)], [refundCall(2)], [say("Done.")]);
    const prepareStep = ({ stepNumber, instructions }) =>
      stepNumber === 1 ? { instructions: [instructions, { role: "system", content: "Hurry." }] } : undefined;
    const prepareCall = (settings) => ({
      ...settings,
      instructions: { role: "system", content: `Speak ${settings.options.language}.` },
      prepareStep,
    });
    await WAYS.generate(
      { family },
      { ...DESK, model, prepareCall },
      { prompt: "Hi.", options: { language: "Dutch" } },
    );
    return model.instructions();
  },

  async concurrent() {
    const orderIn = (prompt) => prompt.find(({ role }) => role === "user").content[0].text;
    const model = scripted((prompt) =>
      prompt.at(-1).role === "user"
        ? [refundCall(1, orderIn(prompt))]
        : [say(`Refunded ${orderIn(prompt)}.`)],
    );
    const agent = withMemory(new ToolLoopAgent({ ...DESK, model }), { family });
    const orders = ["A-1", "A-2", "A-3", "A-4", "A-1", "A-1"];
    const ask = (prompt, n) => (n % 2 ? agent.stream({ prompt }).then(drained) : agent.generate({ prompt }));
    const results = await Promise.all(orders.map(ask));
    return Promise.all(results.map(async (result, n) => [await episodeId(result), orders[n]]));
  },

  endings: () =>
    eachWay(async (ask, session) => {
      const streams = session.startsWith("stream");
      const fault = new RangeError("The model is down.");
      const end = async (prompt, settings, abortSignal) => {
        const thrown = await ask({ family, session }, { ...DESK, ...settings }, { prompt, abortSignal }).then(
          (result) => episodeId(result).then(() => undefined),
          (error) => error,
        );
        assert.equal(thrown, streams || prompt === "step limit" ? undefined : fault);
      };
      await end("step limit", { model: scripted([refundCall(1)]), stopWhen: isStepCount(1) });
      await end("first step fails", { model: scripted(fault) });
      await end("second step fails", { model: scripted([refundCall(1)], fault) });
      await end("prepareStep fails", { model: scripted([]), prepareStep: () => Promise.reject(fault) });

      const stop = new AbortController();
      const execute = () => (stop.abort(fault), Promise.reject(fault));
      const tools = { refund: { ...refund, execute } };
      await end("aborted in a tool", { model: scripted([refundCall(1)]), tools }, stop.signal);
      return null;
    }),

  async brokenStreams() {
    const stream = (prompt, settings) => withMemory(streamText, { family })({ ...DESK, prompt, ...settings });
    const error = { type: "error", error: new RangeError("Overloaded.") };
    await episodeId(await drained(stream("error part", { model: scripted([say("I will"), error]) })));
    await episodeId(
      await drained(stream("timeout", { model: scripted([say("I will"), HANG]), timeout: { chunkMs: 50 } })),
    );

    const stop = new AbortController();
    const result = stream("reader left", {
      model: scripted([say("I will"), HANG]),
      abortSignal: stop.signal,
    });
    for await (const text of result.textStream) if (text === " will") break;
    stop.abort();
    return episodeId(result);
  },

  approval: () =>
    eachWay(async (ask, session) => {
      const model = scripted([refundCall(1)], [refundCall(2)], [say("Done.")]);
      const toolApproval = { refund: ({ amount }) => (amount === 2 ? "user-approval" : undefined) };
      const messages = [{ role: "user", content: "Refund twice." }];
      const request = () => ask({ family, session }, { ...DESK, model, toolApproval }, { messages });
      messages.push(...(await (await request()).responseMessages));
      const { approvalId } = messages.at(-1).content.at(-1);
      messages.push({
        role: "tool",
        content: [{ type: "tool-approval-response", approvalId, approved: true }],
      });
      return episodeId(await request());
    }),

  async oddValues() {
    const loop = { big: 2n ** 64n, bytes: new Uint8Array(3), set: new Set([NaN]), at: new Date(0) };
    Object.assign(loop, { loop, broken: { toJSON: assert.fail } });
    const deep = Array.from({ length: 200 }).reduce((inner) => [inner], []);
    const read = tool({
      inputSchema: z.object({ id: z.string().transform(BigInt) }),
      execute: () => `Start ${"长".repeat(4_000_000)} end`,
    });
    const search = { ...call("search", { for: "rules" }), providerExecuted: true, dynamic: true };
    const found = { ...search, type: "tool-result", result: { hits: 1 } };
    const model = scripted([search, found, call("read", { id: "7" })], [say("Done.")]);
    const photo = { type: "file", mediaType: "image/png", data: new Uint8Array(9) };
    const messages = [{ role: "user", content: [say("See this.\0"), photo] }];
    const memory = { family, metadata: { loop, deep } };
    return episodeId(await WAYS.generateText(memory, { ...DESK, model, tools: { read } }, { messages }));
  },

  async failures() {
    const faults = {
      "no token": { token: " " },
      "wrong token": { token: "mr_unknown" },
      "wrong family": { family: "a/b" },
      "wrong URL": { url: "localhost" },
      "hangs up": { url: await serve((request) => request.destroy()) },
      "never answers": { url: await serve(() => {}), maxWaitMs: 50, timeoutMs: 50 },
      "another program": { url: await serve((_, response) => response.end("{}")) },
    };
    const warnings = {};
    for (const [name, fault] of Object.entries(faults)) {
      const messages = new Set();
      const onWarning = async (message) => void messages.add(message);
      await eachWay(async (ask) => {
        const model = scripted([refundCall(1)], [say("Done.")]);
        const result = await ask(
          { family, retries: 0, onWarning, ...fault },
          { ...DESK, model },
          { prompt: "Hi." },
        );
        assert.equal(await result.text, "Done.");
        assert.deepEqual(model.instructions(), [[DESK.instructions], [DESK.instructions]]);
        assert.equal(await episodeId(result), undefined);
        await feedback(result, { outcome: "success" });
      });
      warnings[name] = [...messages];
    }
    const ask = (memory) =>
      WAYS.generateText(memory, { ...DESK, model: scripted([say("Done.")]) }, { prompt: "Hi." });
    await ask({ family, token: " ", onWarning: () => Promise.reject(new Error("The logger is broken.")) });
    await assert.rejects(ask({ family, token: "mr_unknown", failOpen: false }), Unauthenticated);
    const cannotRecord = (url, request) =>
      url.endsWith("/episodes") ? Promise.reject() : fetch(url, request);
    await assert.rejects(ask({ family, fetch: cannotRecord, retries: 0, failOpen: false }), Unavailable);
    return warnings;
  },

  /** The recording is held back until the agent has answered, so waiting for it would never end. */
  slowRecording: () =>
    eachWay(async (ask) => {
      let release;
      const released = new Promise((resolve) => (release = resolve));
      const slow = async (url, request) =>
        url.endsWith("/recall")
          ? Response.json({ prompt: "", receipt: "r" })
          : released.then(() => fetch(url, request));
      const settings = { ...DESK, model: scripted([say("Done.")]) };
      const result = await ask({ family, fetch: slow, maxWaitMs: 20 }, settings, { prompt: "Hi." });
      await feedback(result, { score: 1 });
      release();
      return episodeId(result);
    }),

  async client() {
    // Every answer is lost once, after the server has acted on the request.
    let attempts = 0;
    const lossy = async (url, request) => {
      const response = await fetch(url, request);
      return attempts++ % 2 ? response : new Response("", { status: 503, headers: { "Retry-After": "0" } });
    };
    const [memory, scope] = [new Client({ fetch: lossy }), { subject: "kim", session: "s" }];

    await memory.note(family, "Likes tea.", { ...scope, durable: true });
    const work = (run) => {
      run.messages.push({ role: "assistant", content: "Done." });
      run.outcome = "failure";
      return run.prompt;
    };
    const { result: prompt, id } = await memory.episode(family, "Refund order 91", work, scope);
    await memory.feedback(id, { outcome: "success", score: 1 });
    await assert.rejects(
      memory.episode(family, "Refund order 92", () => JSON.parse("{")),
      SyntaxError,
    );
    await memory.record(family, { task: "Refund order 93", metadata: { cents: 5n } });

    const cited = await memory.propose(family, "Ask for the receipt.", { sources: [id], ...scope });
    await memory.propose(family, "Is vegan.", { ...scope, every_family: true, kind: "fact" });
    assert.equal((await memory.proposal(cited.id)).state, "pending");
    await assert.rejects(memory.proposal("no/such?one"), NotFound);
    await assert.rejects(memory.propose(family, "Sure.", { confidence: 2 }), {
      name: "Invalid",
      field: "confidence",
    });
    await assert.rejects(memory.feedback(id, { score: NaN }), Invalid);

    const ended = await new Client().endSession("s", { subject: "kim" });
    return {
      prompt,
      id,
      ended: ended.map(({ text }) => text),
      family: await memory.route("Refund order 94"),
    };
  },
};

console.log(JSON.stringify(await scenarios[process.argv[2]]()));
