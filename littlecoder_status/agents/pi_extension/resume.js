// Gives lcs a resumed conversation as a request, so that lcs can read it ahead and compact it before the first message.
import { basePath, isProxied, ROUTES, sessionHeaders } from "./routing.js";
import { importFromPi, writeRunFile } from "./run.js";

const { convertToLlm } = await importFromPi("pi-coding-agent");

export async function shareResumedConversation(pi, ctx) {
  const { model, modelRegistry } = ctx;
  const prompt = currentPrompt(pi, ctx);
  if (!isProxied(model) || !prompt.messages.some(({ role }) => role === "assistant")) return;
  const [level, session] = [pi.getThinkingLevel(), sessionHeaders(ctx)];
  const { apiKey, headers: modelHeaders } = await modelRegistry.getApiKeyAndHeaders(model);
  const key = model.api === "anthropic-messages" ? { "x-api-key": apiKey } : { authorization: `Bearer ${apiKey}` };
  const headers = { ...(apiKey && key), ...modelHeaders, ...session };

  function onPayload(body) {
    writeRunFile("unsent.json", JSON.stringify({ path: basePath(model) + ROUTES[model.api], headers, body }));
    throw new Error("pi is to build this request, but not to send it.");
  }
  const client = modelRegistry.streamSimple ? modelRegistry : await importFromPi("pi-ai");
  const reasoning = level === "off" ? undefined : level;
  await client.streamSimple(model, prompt, { apiKey, reasoning, onPayload }).result();
}

function currentPrompt(pi, ctx) {
  const session = ctx.sessionManager;
  const messages = convertToLlm((session.buildSessionProjection?.() ?? session.buildSessionContext()).messages);
  if (messages[0]?.role === "system") return { messages }; // newer versions keep the opening among the messages
  const tools = pi.getActiveTools().map((name) => pi.getAllTools().find((tool) => tool.name === name));
  return { systemPrompt: ctx.getSystemPrompt(), tools, messages };
}
