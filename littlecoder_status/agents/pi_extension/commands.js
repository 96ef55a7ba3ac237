// The slash commands, each of which runs a command of lcs. The model never sees what they print.
import { execFile } from "node:child_process";
import { isProxied } from "./routing.js";
import { importFromPi, runFolder, settings, writeRunFile } from "./run.js";

const { CustomEditor } = await importFromPi("pi-coding-agent");

const HOW_TO_UNDO = "`/compact --undo` takes the last compaction back. `/tree` goes back to an earlier message.";
const HOW_TO_CLEAR = "`/new` starts a new conversation. `!!lcs clear` starts again from your last message.";
const COMMANDS = {
  pin: ["Keep a text through every compaction, or list the pins", (typed) => lcs(["pin", ...asArgument(typed)])],
  unpin: ["Remove a pin, by its number or a part of its text", (typed) => lcs(["unpin", ...asArgument(typed)])],
  context: ["Show what fills the window", () => lcs(["context"])],
  why: ["Explain what went wrong, and where the time went", () => lcs(["why"])],
  summary: ["Show the summary of the earlier turns; /summary edit corrects it", showOrEditSummary],
  handover: ["Show a text from which a new conversation can carry the work on", showHandover],
  log: ["List what lcs has done to the prompt", () => lcs(["log"])],
  // Other agents mean other things by these two, so they only point the way.
  undo: ["Explain how to take something back", () => ({ text: HOW_TO_UNDO })],
  clear: ["Explain how to start again", () => ({ text: HOW_TO_CLEAR })],
};
const show = (ctx, { failed, text }) => ctx.ui.notify(text, failed ? "warning" : "info");
const asArgument = (typed) => (typed?.trim() ? ["--", typed.trim()] : []);
const compact = (typed) => lcs(["compact", ...(typed?.trim() === "--undo" ? ["--undo"] : asArgument(typed))]);

function lcs(words, variables = {}) {
  const [program, ...rest] = settings.lcs;
  const options = { cwd: runFolder, env: { ...process.env, ...variables } };
  return new Promise((resolve) =>
    execFile(program, [...rest, ...words], options, (error, ...outputs) => {
      const [stdout, stderr] = outputs.map((output) => output.replaceAll("\r\n", "\n"));
      const cause = stderr.replace(/^.*?^Error: /ms, "") || error?.message;
      resolve({ failed: Boolean(error), text: (error ? cause : stdout).trim(), remark: stderr.trim() });
    }),
  );
}

// Ours give way to other extensions' commands, which are all known only once the session has started.
export function addCommands(pi) {
  const taken = new Set(pi.getCommands().map(({ name }) => name.replace(/:\d+$/, "")));
  for (const [name, [description, run]] of Object.entries(COMMANDS)) {
    const handler = async (typed, ctx) => show(ctx, await run(typed, ctx));
    if (!taken.has(name)) pi.registerCommand(name, { description: `${description} (lcs)`, handler });
  }
}

// pi handles /compact before any extension sees it, so it has to be caught in the editor.
export function catchCompactCommand(ctx) {
  const createEditor = ctx.ui.getEditorComponent?.() ?? ((...parts) => new CustomEditor(...parts));
  ctx.ui.setEditorComponent((...parts) => {
    const editor = createEditor(...parts);
    let submitToPi;
    async function onSubmit(text) {
      const command = /^\/compact(?:\s+(.*))?$/s.exec(text.trim());
      if (!command || !isProxied(ctx.model)) return submitToPi(text);
      editor.setText("");
      return show(ctx, await compact(command[1]));
    }
    return Object.defineProperty(editor, "onSubmit", { get: () => onSubmit, set: (given) => (submitToPi = given) });
  });
}

// Cancel pi's compaction, and run ours if the user asked. Older versions give no reason, and compact only when asked.
export async function replaceCompaction({ reason, customInstructions }, ctx) {
  if (!settings.window || !isProxied(ctx.model)) return undefined;
  if ((reason ?? "manual") === "manual") show(ctx, await compact(customInstructions));
  return { cancel: true };
}

async function showHandover(_, ctx) {
  show(ctx, { text: "Writing a handover…" });
  const shown = await lcs(["handover"]);
  if (shown.failed) return shown;
  const whatItLacks = shown.remark.split("\n").filter((line) => line && !line.endsWith("…"));
  const howToSave = "To write one to a file, type `!!lcs handover > handover.md`.";
  return { text: [shown.text, ...whatItLacks, howToSave].join("\n\n") };
}

async function showOrEditSummary(typed, ctx) {
  const shown = await lcs(["summary"]);
  if (shown.failed || !/^(--)?edit$/i.test(typed.trim())) return shown;
  // After a fold there is only a handover to show, and lcs remarks on that.
  if (shown.remark) return { failed: true, text: "There is no summary to correct. `/compact` has one written." };
  const edited = await ctx.ui.editor("The summary", shown.text);
  if (edited === undefined || edited.trim() === shown.text) return { text: "The summary is as it was." };
  const saved = await saveSummary(shown.text, edited);
  if (!saved.failed || (await lcs(["summary"])).text === shown.text) return saved;
  const reason = "The summary changed while you edited, so nothing was saved. Run `/summary edit` again.";
  return { failed: true, text: `${reason} This was your text:\n\n${edited}` };
}

// `lcs summary --edit` gets a script as its editor, which saves only over the summary that the user was shown.
function saveSummary(shown, edited) {
  const script = `const fs = require("node:fs");
    const plain = (text) => text.replaceAll("\\r", "").trim();
    if (plain(fs.readFileSync(process.argv.at(-1), "utf8")) !== plain(${JSON.stringify(shown)})) process.exit(1);
    fs.writeFileSync(process.argv.at(-1), ${JSON.stringify(edited)});`;
  writeRunFile("editor.cjs", script);
  const node = process.execPath.replaceAll("\\", "/");
  // Where pi is a single program built with Bun, BUN_BE_BUN makes that program run a script.
  return lcs(["summary", "--edit"], { VISUAL: `"${node}" editor.cjs`, BUN_BE_BUN: "1" });
}
