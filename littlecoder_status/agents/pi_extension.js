// Runs inside pi under `lcs run`: sends the local model's requests to lcs, shows lcs's line in the footer, and adds
// lcs's commands. run_folder.py describes the files through which it talks to lcs.
import { execFile } from "node:child_process";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

// Older versions of pi, such as the one in little-coder, have their packages under another name.
const agent = await import("@earendil-works/pi-coding-agent").catch(() => import("@mariozechner/pi-coding-agent"));
const tui = await import("@earendil-works/pi-tui").catch(() => import("@mariozechner/pi-tui"));

const told = JSON.parse(process.env.LCS_PI);
const runFolder = process.env.LCS_RUN;
// A pi started by this one is a sub-agent.
process.env.LCS_PI_OWNER ??= String(process.pid);
const isSubAgent = process.env.LCS_PI_OWNER !== String(process.pid);

const V1 = /\/v1\/*$/i;
const rootOf = (url) => url.replace(V1, "").replace(/\/+$/, "").toLowerCase();
const roots = new Set([told.proxy, ...told.servers].map(rootOf));
const ROUTES = {
  "openai-completions": "/chat/completions",
  "openai-responses": "/responses",
  "anthropic-messages": "/v1/messages",
};
const PUBLISHED_WITHIN_MS = 3000;

let hasGivenUp = false;
const ownWindows = new Map();
const isOurs = (model) => !hasGivenUp && roots.has(rootOf(model?.baseUrl ?? "")) && model.api in ROUTES;

function published() {
  try {
    return JSON.parse(readFileSync(join(runFolder, "line.json"), "utf8"));
  } catch {
    return { left: "", right: "", notices: [], status: {}, requests: 0 };
  }
}

// The way to lcs

function viaProxy(model) {
  if (!isOurs(model)) return model;
  const baseUrl = told.proxy + (V1.test(model.baseUrl) ? "/v1" : "");
  return { ...model, baseUrl, contextWindow: told.window ?? model.contextWindow };
}

function sessionHeaders(ctx) {
  const parent = isSubAgent ? { "x-parent-session-id": process.env.LCS_PI_OWNER } : {};
  return { "x-session-id": ctx.sessionManager.getSessionId(), ...parent };
}

// Wrapping the stream functions wins even over a stored login, which a plain baseUrl override does not.
function wrapTheProvider(pi, ctx) {
  const id = ctx.model.provider;
  if (ctx.modelRegistry.getRegisteredNativeProvider?.(id)?.viaLcs) return;
  const provider = ctx.modelRegistry.getProvider(id);
  pi.registerProvider({
    ...provider,
    viaLcs: true,
    stream: (model, ...rest) => provider.stream(viaProxy(model), ...rest),
    streamSimple: (model, ...rest) => provider.streamSimple(viaProxy(model), ...rest),
  });
}

function takeOver(pi, ctx) {
  const { model } = ctx;
  if (!isOurs(model)) return;
  try {
    if (ctx.modelRegistry.getProvider) {
      wrapTheProvider(pi, ctx);
    } else {
      // Older versions take the address and the headers from the model.
      model.baseUrl = viaProxy(model).baseUrl;
      model.headers = { ...model.headers, ...sessionHeaders(ctx) };
    }
    if (told.window && model.contextWindow !== told.window) {
      ownWindows.set(model, model.contextWindow);
      model.contextWindow = told.window;
    }
  } catch (error) {
    giveUp(ctx, `its extension does not work with this version of pi (${error.message})`);
  }
}

// pi gets its own footer and its own compaction back.
function giveUp(ctx, cause) {
  hasGivenUp = true;
  for (const [model, window] of ownWindows) model.contextWindow = window;
  const text = `lcs is not protecting this run: ${cause}. Point pi at \`lcs serve\` instead.`;
  if (!ctx.hasUI) return console.error(text);
  ctx.ui.setFooter(undefined);
  ctx.ui.notify(text, "warning");
}

// One turn shows whether the way works, so only the first waits for lcs to confirm it.
function noticeRequestsThatGoRound(pi) {
  let before, isConfirmed;
  pi.on("model_select", () => {
    isConfirmed = false;
  });
  pi.on("turn_start", () => {
    before = published().requests;
  });
  pi.on("turn_end", async ({ message }, ctx) => {
    if (isConfirmed || !isOurs(ctx.model) || ["error", "aborted"].includes(message?.stopReason)) return;
    for (const deadline = Date.now() + PUBLISHED_WITHIN_MS; published().requests === before; ) {
      if (Date.now() > deadline) return giveUp(ctx, "pi's requests do not come through it");
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
    isConfirmed = true;
  });
}

// pi sends every image for ever. Those that lcs has hidden become one pixel, so the history keeps its shape.

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR42mNgAAAAAgAB5Sfe/AAAAABJRU5ErkJggg==";
const PIXEL_URL = `data:image/png;base64,${PIXEL}`;
const SHRUNK_IMAGES = {
  image_url: { image_url: { url: PIXEL_URL } },
  input_image: { image_url: PIXEL_URL },
  image: { source: { type: "base64", media_type: "image/png", data: PIXEL } },
};

// `hidden` has the numbers of images, counted from 0 in the order of the request.
function withoutHiddenImages(payload, hidden) {
  let count = 0;
  function shrunk(part) {
    if (Object.hasOwn(SHRUNK_IMAGES, part.type)) {
      return hidden.includes(count++) ? { ...part, ...SHRUNK_IMAGES[part.type] } : part;
    }
    const key = ["messages", "input", "content", "output"].find((name) => Array.isArray(part[name]));
    return key ? { ...part, [key]: part[key].map(shrunk) } : part;
  }
  return shrunk(payload);
}

// A resumed conversation

function contextOf(pi, ctx) {
  const session = ctx.sessionManager;
  const messages = agent.convertToLlm((session.buildSessionProjection?.() ?? session.buildSessionContext()).messages);
  // Newer versions keep the system prompt and the tools among the messages.
  if (messages[0]?.role === "system") return { messages };
  const tools = pi.getActiveTools().map((name) => pi.getAllTools().find((tool) => tool.name === name));
  return { systemPrompt: ctx.getSystemPrompt(), tools, messages };
}

async function streamFunction(registry) {
  if (registry.streamSimple) return registry.streamSimple.bind(registry);
  return (await import("@earendil-works/pi-ai").catch(() => import("@mariozechner/pi-ai"))).streamSimple;
}

// lcs gets the conversation as a request, so that it can read it ahead and compact it before the first message.
async function handOverTheConversation(pi, ctx) {
  const { model, modelRegistry } = ctx;
  const context = contextOf(pi, ctx);
  if (!context.messages.some(({ role }) => role === "assistant")) return;
  const [level, session] = [pi.getThinkingLevel(), sessionHeaders(ctx)];
  const { apiKey, headers: own } = await modelRegistry.getApiKeyAndHeaders(model);

  let body;
  function onPayload(payload) {
    body = payload;
    throw new Error("This request is not to be sent.");
  }
  const stream = await streamFunction(modelRegistry);
  await stream(model, context, { apiKey, reasoning: level === "off" ? undefined : level, onPayload }).result();
  if (!body) return;

  const key = model.api === "anthropic-messages" ? { "x-api-key": apiKey } : { authorization: `Bearer ${apiKey}` };
  const headers = { ...(apiKey && key), ...own, ...session };
  const path = viaProxy(model).baseUrl.slice(told.proxy.length) + ROUTES[model.api];
  const file = join(runFolder, "unsent.json");
  writeFileSync(`${file}.part`, JSON.stringify({ path, headers, body }), { mode: 0o600 });
  renameSync(`${file}.part`, file);
}

// The footer

function footer(ctx) {
  return (screen, theme, data) => {
    let line = published();
    const timer = setInterval(() => {
      const next = published();
      if (JSON.stringify(next) === JSON.stringify(line)) return;
      const newest = line.notices.at(-1)?.[0] ?? 0;
      for (const [number, notice] of next.notices) if (number > newest) ctx.ui.notify(notice);
      line = next;
      screen.requestRender();
    }, 150).unref();
    return {
      dispose: () => clearInterval(timer),
      invalidate() {},
      render(width) {
        const [branch, name] = [data.getGitBranch(), ctx.sessionManager.getSessionName()];
        const place = ctx.cwd.replace(homedir(), "~") + (branch ? ` (${branch})` : "") + (name ? ` • ${name}` : "");
        const room = width - tui.visibleWidth(line.left);
        const model = line.status.model === ctx.model.id ? line.right : ctx.model.id;
        const right = room > 2 ? tui.truncateToWidth(model, room - 2, "") : "";
        const ours = line.left + " ".repeat(Math.max(room - tui.visibleWidth(right), 0)) + right;
        const others = [...data.getExtensionStatuses().values()].join(" ").replace(/\s+/g, " ");
        const rows = [place, ours, ...(others ? [others] : [])];
        return rows.map((text) => tui.truncateToWidth(theme.fg("dim", text), width));
      },
    };
  };
}

// Commands. What they print is only shown, so the model never sees it.

function lcs(words, variables = {}) {
  const [program, ...rest] = told.lcs;
  const options = { cwd: runFolder, env: { ...process.env, ...variables } };
  return new Promise((resolve) =>
    execFile(program, [...rest, ...words], options, (error, output, errors) => {
      const cause = errors.replace(/^.*?^Error: /ms, "") || error?.message;
      resolve({ failed: Boolean(error), text: (error ? cause : output).trim(), remark: errors.trim() });
    }),
  );
}

const show = (ctx, { failed, text }) => ctx.ui.notify(text, failed ? "warning" : "info");
const asText = (given) => (given?.trim() ? ["--", given.trim()] : []);
const compact = (given) => lcs(["compact", ...(given?.trim() === "--undo" ? ["--undo"] : asText(given))]);

// `lcs summary --edit` runs this as its editor, once the user has closed pi's. It saves only over the summary that the
// user was shown. From then on, lcs itself notices another one.
const SAVE_THE_EDIT = `
const fs = require("node:fs");
const { shown, edited } = require("./summary.json");
const plain = (text) => text.replaceAll("\\r", "").trim();
const file = process.argv.at(-1);
if (plain(fs.readFileSync(file, "utf8")) !== plain(shown)) process.exit(1);
fs.writeFileSync(file, edited);
`;

function saveTheSummary(shown, edited) {
  writeFileSync(join(runFolder, "summary.json"), JSON.stringify({ shown, edited }));
  writeFileSync(join(runFolder, "editor.cjs"), SAVE_THE_EDIT);
  const node = process.execPath.replaceAll("\\", "/");
  // Where pi is a single program built with Bun, BUN_BE_BUN makes that program run a script.
  return lcs(["summary", "--edit"], { VISUAL: `"${node}" editor.cjs`, BUN_BE_BUN: "1" });
}

async function summary(given, ctx) {
  const shown = await lcs(["summary"]);
  if (shown.failed || !/^(--)?edit$/i.test(given.trim())) return shown;
  // After a fold there is only a record to show, and lcs remarks on that.
  if (shown.remark) return { failed: true, text: "There is no summary to correct. `/compact` has one written." };
  const edited = await ctx.ui.editor("The summary", shown.text);
  if (edited === undefined || edited.trim() === shown.text) return { text: "The summary is as it was." };
  const saved = await saveTheSummary(shown.text, edited);
  if (!saved.failed || (await lcs(["summary"])).text === shown.text) return saved;
  const refusal = "The summary changed while you edited, so nothing was saved. Run `/summary edit` again.";
  return { failed: true, text: `${refusal} This was your text:\n\n${edited}` };
}

const COMMANDS = {
  pin: ["Keep a text through every compaction, or list the pins", (given) => lcs(["pin", ...asText(given)])],
  unpin: ["Remove a pin, by its number or a part of its text", (given) => lcs(["unpin", ...asText(given)])],
  context: ["Show what fills the window", () => lcs(["context"])],
  why: ["Explain what went wrong, and where the time went", () => lcs(["why"])],
  summary: ["Show the summary of the earlier turns; /summary edit corrects it", summary],
};

// Only now are all the other extensions' commands known, to which ours give way.
function addCommands(pi) {
  const taken = new Set(pi.getCommands().map(({ name }) => name.replace(/:\d+$/, "")));
  for (const [name, [description, run]] of Object.entries(COMMANDS)) {
    const handler = async (given, ctx) => show(ctx, await run(given, ctx));
    if (!taken.has(name)) pi.registerCommand(name, { description: `${description} (lcs)`, handler });
  }
}

// pi handles /compact before any extension sees it, so it has to be caught in the editor.
function editorWithCompact(ctx) {
  const make = ctx.ui.getEditorComponent?.() ?? ((...parts) => new agent.CustomEditor(...parts));
  return (...parts) => {
    const editor = make(...parts);
    let submit;
    async function onSubmit(text) {
      const command = /^\/compact(?:\s+(.*))?$/s.exec(text.trim());
      if (!command || !isOurs(ctx.model)) return submit(text);
      editor.setText("");
      return show(ctx, await compact(command[1]));
    }
    return Object.defineProperty(editor, "onSubmit", { get: () => onSubmit, set: (given) => (submit = given) });
  };
}

// Other extensions act on session_compact, which pi sends only for a compaction of its own. It gives an extension no
// way to send an event, so we note which runner calls us. Where that fails, only the event is missing.
function announceCompactions(pi) {
  const runners = agent.ExtensionRunner?.prototype;
  const createContext = runners?.createContext;
  if (!createContext) return;
  let runner, known;
  Reflect.set(runners, "createContext", function (...parts) {
    runner = this;
    return createContext.apply(this, parts);
  });
  pi.on("session_start", () => {
    known = undefined;
  });
  pi.on("before_agent_start", () => {
    known ??= published().compactions ?? 0;
  });
  // pi waits for this event, and the model has at least one more turn after it.
  pi.on("tool_call", async (_, ctx) => {
    const { compactions = 0 } = published();
    const isNew = compactions > known;
    known = compactions;
    if (!isNew) return;
    const compactionEntry = { type: "compaction", summary: "", firstKeptEntryId: ctx.sessionManager.getLeafId() };
    const event = { type: "session_compact", compactionEntry, fromExtension: true, reason: "threshold" };
    await withoutFollowUps(runner?.runtime, () => runner?.emit?.(event));
  });
}

// A follow-up would start another turn after the model's answer. So one that an extension sends during `action` goes
// with the model's next turn instead, which pi calls steering.
async function withoutFollowUps(runtime, action) {
  if (!runtime) return;
  const { sendMessage, sendUserMessage } = runtime;
  const steering = (send) => (message, options) =>
    send(message, options?.deliverAs === "followUp" ? { ...options, deliverAs: "steer" } : options);
  Object.assign(runtime, { sendMessage: steering(sendMessage), sendUserMessage: steering(sendUserMessage) });
  try {
    await action();
    await new Promise(setImmediate); // pi queues a message only after a few promises of its own
  } finally {
    Object.assign(runtime, { sendMessage, sendUserMessage });
  }
}

export default function (pi) {
  const showFooter = (ctx) => ctx.hasUI && ctx.ui.setFooter(isOurs(ctx.model) ? footer(ctx) : undefined);

  for (const event of ["session_start", "model_select", "before_agent_start", "turn_start", "turn_end"]) {
    pi.on(event, (_, ctx) => takeOver(pi, ctx));
  }
  pi.on("before_provider_headers", ({ headers }, ctx) => {
    if (isOurs(ctx.model)) Object.assign(headers, sessionHeaders(ctx));
  });
  pi.on("session_before_compact", async ({ reason, customInstructions }, ctx) => {
    if (!told.window || !isOurs(ctx.model)) return undefined;
    // Older versions give no reason, but with our window they never compact by themselves.
    if ((reason ?? "manual") === "manual") show(ctx, await compact(customInstructions));
    return { cancel: true };
  });
  if (isSubAgent) return;

  pi.on("before_provider_request", ({ payload }, ctx) => {
    const { hidden = [] } = published();
    return hidden.length && isOurs(ctx.model) ? withoutHiddenImages(payload, hidden) : undefined;
  });
  noticeRequestsThatGoRound(pi);
  announceCompactions(pi);
  pi.on("session_start", (_, ctx) => {
    writeFileSync(join(runFolder, "session"), ctx.sessionManager.getSessionId());
    if (ctx.hasUI && told.window) ctx.ui.setEditorComponent(editorWithCompact(ctx));
    showFooter(ctx);
    addCommands(pi);
    // If this fails, lcs only learns of the conversation later, at its first request.
    if (ctx.hasUI && told.window && isOurs(ctx.model)) handOverTheConversation(pi, ctx).catch(() => {});
  });
  pi.on("session_tree", () => writeFileSync(join(runFolder, "rewound"), ""));
  pi.on("model_select", (_, ctx) => void showFooter(ctx));
}
