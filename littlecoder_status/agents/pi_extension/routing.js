// Sends the local model's requests to the proxy, and gives pi a window so large that it never compacts.
import { setTimeout as sleep } from "node:timers/promises";
import { isSubAgent, readProxyState, settings } from "./run.js";

export const ROUTES = {
  "openai-completions": "/chat/completions",
  "openai-responses": "/responses",
  "anthropic-messages": "/v1/messages",
};
const CONFIRMATION_TIMEOUT_MS = 3000;
const V1 = /\/v1\/*$/i;
const rootOf = (url) => url.replace(V1, "").replace(/\/+$/, "").toLowerCase();
const proxiedRoots = new Set([settings.proxy, ...settings.servers].map(rootOf));
const originalWindows = new Map();

export const isProxied = (model) => proxiedRoots.has(rootOf(model?.baseUrl ?? "")) && model.api in ROUTES;
export const basePath = (model) => (V1.test(model.baseUrl) ? "/v1" : "");

export function sessionHeaders(ctx) {
  const parent = isSubAgent ? { "x-parent-session-id": process.env.LCS_PI_OWNER } : {};
  return { "x-session-id": ctx.sessionManager.getSessionId(), ...parent };
}

export function routeThroughProxy(pi) {
  for (const event of ["session_start", "model_select", "before_agent_start", "turn_start", "turn_end"]) {
    pi.on(event, (_, ctx) => redirectModel(pi, ctx));
  }
  pi.on("before_provider_headers", ({ headers }, ctx) => {
    if (isProxied(ctx.model)) Object.assign(headers, sessionHeaders(ctx));
  });
}

function redirectModel(pi, ctx) {
  const { model, modelRegistry } = ctx;
  if (!isProxied(model)) return;
  try {
    if (settings.window && model.contextWindow !== settings.window) {
      originalWindows.set(model, model.contextWindow);
      model.contextWindow = settings.window;
    }
    if (modelRegistry.getProvider) return wrapProvider(pi, modelRegistry, model.provider);
    // Older versions take the address and the headers from the model.
    model.baseUrl = viaProxy(model).baseUrl;
    model.headers = { ...model.headers, ...sessionHeaders(ctx) };
  } catch (error) {
    giveUp(ctx, `its extension does not work with this version of pi (${error.message})`);
  }
}

// Wrapping the stream functions wins even over a stored login, which a plain baseUrl override does not.
function wrapProvider(pi, registry, id) {
  if (registry.getRegisteredNativeProvider?.(id)?.viaLcs) return;
  const provider = registry.getProvider(id);
  const stream = (model, ...rest) => provider.stream(viaProxy(model), ...rest);
  const streamSimple = (model, ...rest) => provider.streamSimple(viaProxy(model), ...rest);
  pi.registerProvider({ ...provider, viaLcs: true, stream, streamSimple });
}

function viaProxy(model) {
  if (!isProxied(model)) return model;
  return { ...model, baseUrl: settings.proxy + basePath(model), contextWindow: settings.window ?? model.contextWindow };
}

// Only a model's first turn waits for the proxy to confirm it, since one turn shows whether the routing works.
export function checkThatRequestsArrive(pi) {
  let requestsBefore, isConfirmed;
  pi.on("model_select", () => {
    isConfirmed = false;
  });
  pi.on("turn_start", () => {
    requestsBefore = readProxyState().requests;
  });
  pi.on("turn_end", async ({ message }, ctx) => {
    if (isConfirmed || !isProxied(ctx.model) || ["error", "aborted"].includes(message?.stopReason)) return;
    const deadline = Date.now() + CONFIRMATION_TIMEOUT_MS;
    while (readProxyState().requests === requestsBefore) {
      if (Date.now() > deadline) return giveUp(ctx, "pi's requests do not come through it");
      await sleep(20);
    }
    isConfirmed = true;
  });
}

// Stop proxying, so that pi gets its own footer and its own compaction back.
function giveUp(ctx, cause) {
  proxiedRoots.clear();
  for (const [model, window] of originalWindows) model.contextWindow = window;
  const text = `lcs is not protecting this run: ${cause}. Point pi at \`lcs serve\` instead.`;
  if (!ctx.hasUI) return console.error(text);
  ctx.ui.setFooter(undefined);
  ctx.ui.notify(text, "warning");
}
