// Shows lcs's line in pi's footer, and lcs's notices above it.
import { homedir } from "node:os";
import { isProxied } from "./routing.js";
import { importFromPi, readProxyState } from "./run.js";

const { truncateToWidth, visibleWidth } = await importFromPi("pi-tui");

export function showFooter(ctx) {
  if (ctx.hasUI) ctx.ui.setFooter(isProxied(ctx.model) ? (...parts) => createFooter(ctx, ...parts) : undefined);
}

function createFooter(ctx, screen, theme, data) {
  let state = readProxyState();
  const timer = setInterval(() => {
    const next = readProxyState();
    if (JSON.stringify(next) === JSON.stringify(state)) return;
    const lastShown = state.notices.at(-1)?.[0] ?? 0;
    for (const [number, notice] of next.notices) if (number > lastShown) ctx.ui.notify(notice);
    state = next;
    screen.requestRender();
  }, 150).unref();

  function render(width) {
    const [branch, name] = [data.getGitBranch(), ctx.sessionManager.getSessionName()];
    const folder = ctx.cwd.replace(homedir(), "~");
    // The line itself looks like pi's own, so this row tells the user that lcs is there.
    const place = `lcs • ${folder}${branch ? ` (${branch})` : ""}${name ? ` • ${name}` : ""}`;
    const room = width - visibleWidth(state.left);
    const model = state.status.model === ctx.model.id ? state.right : ctx.model.id;
    const right = room > 2 ? truncateToWidth(model, room - 2, "") : "";
    const line = state.left + " ".repeat(Math.max(room - visibleWidth(right), 0)) + right;
    const otherExtensions = [...data.getExtensionStatuses().values()].join(" ").replace(/\s+/g, " ");
    const rows = otherExtensions ? [place, line, otherExtensions] : [place, line];
    return rows.map((text) => truncateToWidth(theme.fg("dim", text), width));
  }
  return { render, invalidate() {}, dispose: () => clearInterval(timer) };
}
