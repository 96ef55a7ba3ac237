// Loads the extension into a stand-in for pi, which records what the extension does to it.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { registerHooks } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const SERVER = "http://127.0.0.1:8080";
export const PROXY = "http://127.0.0.1:8686";
export const HUGE_WINDOW = 100_000_000;

const EXTENSION = new URL("../../littlecoder_status/agents/pi_extension/index.js", import.meta.url);
const PACKAGES = {
  "@earendil-works/pi-coding-agent": `
    export const convertToLlm = (messages) => messages;
    export class CustomEditor { setText(text) { this.text = text; } }
    export class ExtensionRunner { createContext() {} }`,
  "@earendil-works/pi-tui": `
    export const visibleWidth = (text) => text.length;
    export const truncateToWidth = (text, width) => text.slice(0, width);`,
};
// It prints its arguments, and fails as lcs does if one of them is "fail".
const FAKE_LCS = `
  const words = process.argv.slice(2);
  if (words.includes("fail")) {
    console.error("Using conversation 3fa8.\\nError: It failed.");
    process.exit(1);
  }
  console.log(JSON.stringify(words));`;

registerHooks({
  resolve(specifier, context, next) {
    if (specifier.startsWith("./")) return next(specifier + new URL(context.parentURL).search, context);
    if (!(specifier in PACKAGES)) return next(specifier, context);
    return { url: `data:text/javascript,${encodeURIComponent(PACKAGES[specifier])}`, shortCircuit: true };
  },
});

let loads = 0;

// The extension reads its variables as it loads, so each test gets a copy of its own, with all its modules.
async function load(folder, { window, isSubAgent }) {
  writeFileSync(join(folder, "lcs.cjs"), FAKE_LCS);
  const lcs = [process.execPath, join(folder, "lcs.cjs")];
  process.env.LCS_PI = JSON.stringify({ proxy: PROXY, servers: [`${SERVER}/v1`], window, lcs });
  process.env.LCS_RUN = folder;
  process.env.LCS_PI_OWNER = isSubAgent ? "parent" : String(process.pid);
  loads += 1;
  return (await import(`${EXTENSION}?${loads}`)).default;
}

function contextFor(seen, { baseUrl, messages }) {
  const provider = { stream: (model) => model, streamSimple: (model) => model };
  return {
    cwd: "/project",
    hasUI: true,
    model: { id: "qwen", provider: "local", api: "openai-completions", baseUrl, contextWindow: 32768 },
    getSystemPrompt: () => "You are pi.",
    modelRegistry: {
      getProvider: () => provider,
      getApiKeyAndHeaders: async () => ({ apiKey: "secret" }),
      streamSimple: (_model, context, { onPayload }) => ({
        // pi turns an error in onPayload into a failed result.
        result: () => Promise.resolve(context).then(onPayload).catch(String),
      }),
    },
    sessionManager: {
      getSessionId: () => "session-1",
      getSessionName: () => undefined,
      getLeafId: () => "leaf",
      buildSessionContext: () => ({ messages }),
    },
    ui: {
      notify: (text, level = "info") => seen.notices.push([level, text]),
      setFooter: (footer) => Object.assign(seen, { footer }),
      setEditorComponent: (makeEditor) => Object.assign(seen, { makeEditor }),
    },
  };
}

export async function fakePi(test, options = {}) {
  const { baseUrl = `${SERVER}/v1`, window = HUGE_WINDOW, isSubAgent = false, messages = [], taken = [] } = options;
  const folder = mkdtempSync(join(tmpdir(), "lcs-"));
  test.after(() => rmSync(folder, { recursive: true }));
  const seen = { notices: [], commands: {} };
  const ctx = contextFor(seen, { baseUrl, messages });
  const handlers = [];

  const extension = await load(folder, { window, isSubAgent });
  extension({
    on: (name, handler) => handlers.push({ name, handler }),
    registerProvider: (provider) => Object.assign(seen, { provider }),
    registerCommand: (name, { handler }) => Object.assign(seen.commands, { [name]: (text) => handler(text, ctx) }),
    getCommands: () => taken.map((name) => ({ name })),
    getActiveTools: () => [],
    getThinkingLevel: () => "off",
  });

  return {
    ctx,
    seen,
    path: (name) => join(folder, name),
    read: (name) => readFileSync(join(folder, name), "utf8"),
    publish(fields) {
      const line = { left: "", right: "", notices: [], status: {}, requests: 0, ...fields };
      writeFileSync(join(folder, "line.json"), JSON.stringify(line));
    },
    async emit(name, event = {}) {
      let result;
      for (const one of handlers) {
        if (one.name === name) result = (await one.handler(event, ctx)) ?? result;
      }
      return result;
    },
  };
}
