// Tells other extensions of lcs's compactions by session_compact, which pi sends only for its own.
import { importFromPi, readProxyState } from "./run.js";

const runnerPrototype = (await importFromPi("pi-coding-agent")).ExtensionRunner?.prototype;

// pi gives an extension no way to send an event, so note which runner calls us. If that fails, only the event is lost.
export function announceCompactions(pi) {
  const createContext = runnerPrototype?.createContext;
  if (!createContext) return;
  let runner, announced;
  Reflect.set(runnerPrototype, "createContext", function (...parts) {
    runner = this;
    return createContext.apply(this, parts);
  });
  pi.on("session_start", () => {
    announced = undefined;
  });
  pi.on("before_agent_start", () => {
    announced ??= readProxyState().compactions ?? 0;
  });
  // pi waits for this event, and the model has at least one more turn after it.
  pi.on("tool_call", async (_, ctx) => {
    const { compactions = 0 } = readProxyState();
    const isNew = compactions > announced;
    announced = compactions;
    if (!isNew || !runner?.runtime) return;
    const compactionEntry = { type: "compaction", summary: "", firstKeptEntryId: ctx.sessionManager.getLeafId() };
    const event = { type: "session_compact", compactionEntry, fromExtension: true, reason: "threshold" };
    await withoutFollowUps(runner.runtime, () => runner.emit?.(event));
  });
}

// A follow-up would start another turn after the model's answer. So one that an extension sends during `action` goes
// with the model's next turn instead, which pi calls steering.
async function withoutFollowUps(runtime, action) {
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
