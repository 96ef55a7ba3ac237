// Runs inside pi under `lcs run`: sends the local model's requests to lcs, and shows lcs's line in the footer.
import { readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { CustomEditor, ExtensionRunner } from "@earendil-works/pi-coding-agent";
import { truncateToWidth, visibleWidth } from "@earendil-works/pi-tui";

const told = JSON.parse(process.env.LCS_PI);
const scratch = process.env.LCS_RUN;
// A pi started by this one is a sub-agent.
const isSubAgent = (process.env.LCS_PI_OWNER ??= String(process.pid)) !== String(process.pid);

const V1 = /\/v1\/*$/i;
const rootOf = (url) => url.replace(V1, "").replace(/\/+$/, "").toLowerCase();
const roots = new Set([told.proxy, ...told.servers].map(rootOf));
const APIS = ["openai-completions", "openai-responses", "anthropic-messages"];
const isOurs = (model) => roots.has(rootOf(model?.baseUrl ?? "")) && APIS.includes(model.api);

function viaProxy(model) {
  if (!isOurs(model)) return model;
  const baseUrl = told.proxy + (V1.test(model.baseUrl) ? "/v1" : "");
  return { ...model, baseUrl, contextWindow: told.window ?? model.contextWindow };
}

// Wrapping the stream functions wins even over a stored login, which a plain baseUrl override does not.
function takeOver(pi, ctx) {
  if (!isOurs(ctx.model)) return;
  const id = ctx.model.provider;
  if (!ctx.modelRegistry.getRegisteredNativeProvider?.(id)?.viaLcs) {
    const provider = ctx.modelRegistry.getProvider(id);
    pi.registerProvider({
      ...provider,
      viaLcs: true,
      stream: (model, ...rest) => provider.stream(viaProxy(model), ...rest),
      streamSimple: (model, ...rest) => provider.streamSimple(viaProxy(model), ...rest),
    });
  }
  if (told.window) ctx.model.contextWindow = told.window;
}

function published() {
  try {
    return JSON.parse(readFileSync(join(scratch, "line.json"), "utf8"));
  } catch {
    return { left: "", right: "", notices: [] };
  }
}

function footer(ctx) {
  return (tui, theme, data) => {
    let line = published();
    const timer = setInterval(() => {
      const next = published();
      if (JSON.stringify(next) === JSON.stringify(line)) return;
      const newest = line.notices.at(-1)?.[0] ?? 0;
      for (const [number, notice] of next.notices) if (number > newest) ctx.ui.notify(notice);
      line = next;
      tui.requestRender();
    }, 150).unref();
    return {
      dispose: () => clearInterval(timer),
      invalidate() {},
      render(width) {
        const [branch, name] = [data.getGitBranch(), ctx.sessionManager.getSessionName()];
        const place = ctx.cwd.replace(homedir(), "~") + (branch ? ` (${branch})` : "") + (name ? ` • ${name}` : "");
        const room = width - visibleWidth(line.left);
        const right = room > 2 ? truncateToWidth(line.right || ctx.model.id, room - 2, "") : "";
        const ours = line.left + " ".repeat(Math.max(room - visibleWidth(right), 0)) + right;
        const others = [...data.getExtensionStatuses().values()].join(" ").replace(/\s+/g, " ");
        return [place, ours, ...(others ? [others] : [])].map((text) => truncateToWidth(theme.fg("dim", text), width));
      },
    };
  };
}

async function compact(pi, ctx, focus) {
  const { conversation } = published();
  if (!conversation) return ctx.ui.notify("Nothing to compact yet: lcs has seen no request of this session.");
  const [program, ...rest] = told.lcs;
  const { stdout, stderr } = await pi.exec(program, [
    ...rest, "compact", "--conversation", conversation, "--", focus ?? "",
  ]);
  ctx.ui.notify((stdout + stderr).trim());
}

// pi handles /compact before any extension sees it, so it has to be caught in the editor.
function editorWithCompact(pi, ctx) {
  const make = ctx.ui.getEditorComponent() ?? ((...parts) => new CustomEditor(...parts));
  return (...parts) => {
    const editor = make(...parts);
    let submit;
    function onSubmit(text) {
      const command = /^\/compact(?:\s+(.*))?$/s.exec(text.trim());
      if (!command || !isOurs(ctx.model)) return submit(text);
      editor.setText("");
      return compact(pi, ctx, command[1]);
    }
    return Object.defineProperty(editor, "onSubmit", { get: () => onSubmit, set: (given) => (submit = given) });
  };
}

// pi gives an extension no way to send an event to the others, so we note which runner calls us.
let runner;
const { createContext } = ExtensionRunner.prototype;
ExtensionRunner.prototype.createContext = function (...parts) {
  runner = this;
  return createContext.apply(this, parts);
};

// Other extensions, such as little-coder's, act on session_compact, which pi sends only for a compaction of its own.
function announceCompactions(pi) {
  let known;
  pi.on("session_start", () => void (known = undefined));
  pi.on("before_agent_start", () => void (known ??= published().compactions ?? 0));
  pi.on("turn_end", async (_, ctx) => {
    const { compactions = 0 } = published();
    const isNew = compactions > known;
    known = compactions;
    if (!isNew) return;
    const compactionEntry = { type: "compaction", summary: "", firstKeptEntryId: ctx.sessionManager.getLeafId() };
    await runner.emit({ type: "session_compact", compactionEntry, fromExtension: true, reason: "threshold" });
  });
}

export default function (pi) {
  if (!isSubAgent) announceCompactions(pi);
  const showFooter = (ctx) => ctx.hasUI && ctx.ui.setFooter(isOurs(ctx.model) ? footer(ctx) : undefined);

  for (const event of ["session_start", "model_select", "before_agent_start", "turn_start", "turn_end"]) {
    pi.on(event, (_, ctx) => takeOver(pi, ctx));
  }
  pi.on("session_start", (_, ctx) => {
    if (!isSubAgent) writeFileSync(join(scratch, "session"), ctx.sessionManager.getSessionId());
    if (ctx.hasUI && told.window) ctx.ui.setEditorComponent(editorWithCompact(pi, ctx));
    showFooter(ctx);
  });
  pi.on("model_select", (_, ctx) => void showFooter(ctx));
  pi.on("before_provider_headers", ({ headers }, ctx) => {
    if (!isOurs(ctx.model)) return;
    headers["x-session-id"] = ctx.sessionManager.getSessionId();
    if (isSubAgent) headers["x-parent-session-id"] = process.env.LCS_PI_OWNER;
  });
  pi.on("session_before_compact", async ({ reason, customInstructions }, ctx) => {
    if (!told.window || !isOurs(ctx.model)) return undefined;
    if (reason === "manual") await compact(pi, ctx, customInstructions);
    return { cancel: true };
  });
}
