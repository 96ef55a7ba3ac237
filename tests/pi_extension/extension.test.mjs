import assert from "node:assert/strict";
import { existsSync, statSync } from "node:fs";
import { test } from "node:test";
import { fakePi, HUGE_WINDOW, PROXY, SERVER } from "./fake_pi.mjs";

async function started(t, options) {
  const pi = await fakePi(t, options);
  await pi.emit("session_start");
  await new Promise(setImmediate);
  return pi;
}

for (const baseUrl of [`${SERVER}/v1`, `${SERVER}/v1/`, `${SERVER.toUpperCase()}/V1`]) {
  test(`a model at ${baseUrl} goes through the proxy, with a window that pi never fills`, async (t) => {
    const { ctx, seen } = await started(t, { baseUrl });
    assert.equal(seen.provider.stream(ctx.model).baseUrl, `${PROXY}/v1`);
    assert.equal(ctx.model.contextWindow, HUGE_WINDOW);
  });
}

test("a hosted model keeps its address, its window, its footer and its compaction", async (t) => {
  const pi = await started(t, { baseUrl: "https://hosted.example/v1" });
  const headers = {};
  await pi.emit("before_provider_headers", { headers });
  assert.deepEqual([pi.seen.provider, pi.seen.footer, headers], [undefined, undefined, {}]);
  assert.equal(pi.ctx.model.contextWindow, 32768);
  assert.equal(await pi.emit("session_before_compact", { reason: "threshold" }), undefined);
});

test("with the watchdog off, pi keeps its window and its compaction", async (t) => {
  const pi = await started(t, { window: null });
  assert.equal(pi.ctx.model.contextWindow, 32768);
  assert.equal(await pi.emit("session_before_compact", { reason: "threshold" }), undefined);
});

test("pi's own compaction is cancelled, and one that the user asks for goes to lcs", async (t) => {
  const pi = await started(t);
  assert.deepEqual(await pi.emit("session_before_compact", { reason: "threshold" }), { cancel: true });
  assert.deepEqual(pi.seen.notices, []);
  await pi.emit("session_before_compact", { reason: "manual", customInstructions: "the tests" });
  assert.deepEqual(pi.seen.notices, [["info", '["compact","--","the tests"]']]);
});

test("an older pi takes the address and the session from the model", async (t) => {
  const pi = await fakePi(t);
  pi.ctx.modelRegistry.getProvider = undefined;
  await pi.emit("session_start");
  assert.equal(pi.ctx.model.baseUrl, `${PROXY}/v1`);
  assert.deepEqual(pi.ctx.model.headers, { "x-session-id": "session-1" });
});

test("a sub-agent names its parent, and leaves the screen alone", async (t) => {
  const pi = await started(t, { isSubAgent: true });
  const headers = {};
  await pi.emit("before_provider_headers", { headers });
  assert.deepEqual(headers, { "x-session-id": "session-1", "x-parent-session-id": "parent" });
  assert.deepEqual([pi.seen.footer, pi.seen.commands], [undefined, {}]);
});

for (const [requests, window] of [
  [0, 32768],
  [1, HUGE_WINDOW],
]) {
  test(`after a turn of which lcs saw ${requests} requests, the window is ${window}`, async (t) => {
    const pi = await started(t);
    await pi.emit("turn_start");
    pi.publish({ requests });
    let now = 0;
    t.mock.method(Date, "now", () => {
      now += 2000;
      return now;
    });
    await pi.emit("turn_end");
    assert.equal(pi.ctx.model.contextWindow, window);
    assert.equal(/not protecting this run/.test(pi.seen.notices), requests === 0);
  });
}

test("only the images that lcs has hidden are left out, also inside a result", async (t) => {
  const pi = await started(t);
  const image = (url) => ({ type: "image_url", image_url: { url } });
  const result = { type: "tool_result", content: [{ type: "image", source: { data: "SECOND" } }] };
  const payload = { messages: [{ content: "Look." }, { content: [image("FIRST"), result, image("THIRD")] }] };
  assert.equal(await pi.emit("before_provider_request", { payload }), undefined);
  pi.publish({ hidden: [0, 1] });
  const sent = JSON.stringify(await pi.emit("before_provider_request", { payload }));
  assert.deepEqual(sent.match(/FIRST|SECOND|THIRD/g), ["THIRD"]);
  assert.equal(JSON.stringify(payload).match(/FIRST|SECOND|THIRD/g).length, 3);
});

test("a resumed conversation is handed over in a file, and a new one is not", async (t) => {
  assert.equal(existsSync((await started(t)).path("unsent.json")), false);
  const messages = [{ role: "user" }, { role: "assistant" }];
  const pi = await started(t, { messages });
  const { path, headers, body } = JSON.parse(pi.read("unsent.json"));
  assert.deepEqual([path, headers.authorization, body.messages], ["/v1/chat/completions", "Bearer secret", messages]);
});

test("that file is private", { skip: process.platform === "win32" && "Windows has no file modes." }, async (t) => {
  const pi = await started(t, { messages: [{ role: "user" }, { role: "assistant" }] });
  assert.equal(statSync(pi.path("unsent.json")).mode & 0o777, 0o600);
});

test("the footer shows the line at any width, and each new notice once", async (t) => {
  t.mock.timers.enable({ apis: ["setInterval"] });
  const pi = await started(t);
  const line = { left: "9%/32k", right: "qwen • high", status: { model: "qwen" } };
  pi.publish({ ...line, notices: [[1, "Old."]] });
  const data = { getGitBranch: () => "main", getExtensionStatuses: () => new Map() };
  const footer = pi.seen.footer({ requestRender() {} }, { fg: (_, text) => text }, data);
  assert.deepEqual(footer.render(20), ["lcs • /project (main", "9%/32k   qwen • high"]);
  assert.deepEqual(footer.render(4), ["lcs ", "9%/3"]);
  pi.publish({ ...line, notices: ["Old.", "New."].map((text, at) => [at + 1, text]) });
  t.mock.timers.tick(1000);
  assert.deepEqual(pi.seen.notices, [["info", "New."]]);
});

test("what the user types after a command stays one text, and a failure shows only its cause", async (t) => {
  const { seen } = await started(t);
  await seen.commands.pin(' --help "$HOME"; ls ');
  await seen.commands.unpin("fail");
  assert.deepEqual(seen.notices, [
    ["info", JSON.stringify(["pin", "--", '--help "$HOME"; ls'])],
    ["warning", "It failed."],
  ]);
});

test("our commands give way to another extension's", async (t) => {
  const { seen } = await started(t, { taken: ["context", "why:2"] });
  assert.deepEqual(Object.keys(seen.commands), ["pin", "unpin", "summary", "handover", "log", "undo", "clear"]);
});

test("/handover shows one, and /undo only points to what takes a compaction back", async (t) => {
  const { seen } = await started(t);
  await seen.commands.handover("");
  assert.match(seen.notices.at(-1)[1], /^\["handover"\]\n\nTo write one to a file/);
  await seen.commands.undo("");
  assert.match(seen.notices.at(-1)[1], /^`\/compact --undo`/);
});

test("the editor catches /compact, and passes all else on", async (t) => {
  const { seen } = await started(t);
  const editor = seen.makeEditor();
  const submitted = [];
  editor.onSubmit = (text) => submitted.push(text);
  for (const text of ["/compact --undo", "/compactness", "please /compact"]) await editor.onSubmit(text);
  assert.deepEqual(seen.notices, [["info", '["compact","--undo"]']]);
  assert.deepEqual(submitted, ["/compactness", "please /compact"]);
});

test("other extensions hear of a compaction once, and their follow-up adds no turn", async (t) => {
  const pi = await started(t);
  const sent = [];
  const runner = new (await import("@earendil-works/pi-coding-agent")).ExtensionRunner();
  runner.runtime = { sendUserMessage: (text, { deliverAs }) => sent.push([text, deliverAs]) };
  runner.emit = ({ type }) => runner.runtime.sendUserMessage(type, { deliverAs: "followUp" });
  runner.createContext();
  await pi.emit("before_agent_start");
  await pi.emit("tool_call");
  pi.publish({ compactions: 1 });
  await pi.emit("tool_call");
  await pi.emit("tool_call");
  runner.emit({ type: "later" });
  assert.deepEqual(sent, [
    ["session_compact", "steer"],
    ["later", "followUp"],
  ]);
});
