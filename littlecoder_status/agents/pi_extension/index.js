// The extension that `lcs run` loads into pi. Each job has a module, and this one connects them to pi's events.
import { addCommands, catchCompactCommand, replaceCompaction } from "./commands.js";
import { announceCompactions } from "./compaction_event.js";
import { showFooter } from "./footer.js";
import { shrinkHiddenImages } from "./images.js";
import { shareResumedConversation } from "./resume.js";
import { checkThatRequestsArrive, routeThroughProxy } from "./routing.js";
import { isSubAgent, settings, writeRunFile } from "./run.js";

export default function (pi) {
  routeThroughProxy(pi);
  pi.on("session_before_compact", replaceCompaction);
  if (isSubAgent) return;

  checkThatRequestsArrive(pi);
  announceCompactions(pi);
  pi.on("before_provider_request", shrinkHiddenImages);
  pi.on("session_tree", () => writeRunFile("rewound", ""));
  pi.on("model_select", (_, ctx) => showFooter(ctx));
  pi.on("session_start", (_, ctx) => {
    writeRunFile("session", ctx.sessionManager.getSessionId());
    showFooter(ctx);
    addCommands(pi);
    if (!ctx.hasUI || !settings.window) return;
    catchCompactCommand(ctx);
    shareResumedConversation(pi, ctx).catch(() => {}); // lcs then learns of it at its first request
  });
}
