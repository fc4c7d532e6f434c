// What the client does with answers that a healthy server does not give.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as memoryreview from "memoryreview-client";
import { serve } from "./mocks.js";

const { Client, Refused } = memoryreview;

/** A client whose server gives these answers in turn, and the bodies that it sent. */
function answering(responses, options) {
  const sent = [];
  const fetch = async (_, { body }) => responses[sent.push(JSON.parse(body)) - 1];
  return [new Client({ token: "token", fetch, ...options }), sent];
}

const problem = (status, seconds = "0") =>
  Response.json({ detail: "No." }, { status, headers: { "Retry-After": seconds } });

test("a refusal has a type, and is not retried", async () => {
  const names = { 400: "Refused", 401: "Unauthenticated", 403: "Forbidden", 409: "Conflict", 413: "Invalid" };
  for (const [status, name] of Object.entries(names)) {
    const [client, sent] = answering([problem(Number(status))]);
    const error = await client.recall("refunds").catch((error) => error);
    assert.ok(error instanceof memoryreview[name] && error instanceof Refused);
    assert.deepEqual(
      [error.name, error.message, error.status, sent.length],
      [name, "No.", Number(status), 1],
    );
  }
});

test("retries send the same key, and end", async () => {
  const [client, sent] = answering([problem(429), problem(500), problem(503)]);
  await assert.rejects(client.propose("refunds", "Ask."), { name: "Unavailable", status: 503 });
  assert.ok(sent[0].key);
  assert.deepEqual(sent, [sent[0], sent[0], sent[0]]);
});

test("a long Retry-After is left to the caller", async () => {
  const [client] = answering([problem(429, "60")]);
  await assert.rejects(client.route("Hi."), { name: "TooMany", retryAfter: 60 });
});

test("the timeout covers the body", async () => {
  const url = await serve((_, response) => response.write("{"));
  const client = new Client({ url, token: "token", timeoutMs: 50, retries: 0 });
  await assert.rejects(client.route("Hi."), { name: "Unavailable", message: /did not answer in time/ });
});

test("a redirect is not followed", async () => {
  const url = await serve((_, response) => response.writeHead(302, { Location: "/sign-in" }).end());
  await assert.rejects(new Client({ url, token: "token" }).route("Hi."), /status 302\) is not memoryreview/);
});

test("failOpen covers recall and episode, and no other write", async () => {
  assert.throws(() => new Client(), /MEMORYREVIEW_TOKEN/);
  const warnings = [];
  const [client] = answering([], { token: "", failOpen: true, onWarning: (text) => warnings.push(text) });
  const done = await client.episode("refunds", "Hi.", (run) => [run.prompt, run.recall.available]);
  assert.deepEqual([done, warnings.length], [{ result: ["", false], id: undefined }, 2]);
  await assert.rejects(client.record("refunds", { task: "Hi." }), /MEMORYREVIEW_TOKEN/);
});

test("a run with too many messages keeps its start and its end", async () => {
  const [client, sent] = answering([Response.json({ receipt: "r" }), Response.json({ id: "ep" })]);
  const message = (_, n) => ({ role: "user", content: `${n} `.padEnd(400, ".") });
  const messages = Array.from({ length: 24_000 }, message);
  await client.episode("refunds", "Hi.", (run) => (run.messages = messages));
  const gap = { role: "system", content: "[12000 messages left out]" };
  assert.deepEqual(sent[1].messages, [...messages.slice(0, 6000), gap, ...messages.slice(-6000)]);
  assert.deepEqual([sent[1].metadata, sent[1].receipt], [{ shortened: true }, "r"]);
});
