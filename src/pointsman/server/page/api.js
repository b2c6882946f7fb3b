// Calls to the router. The token lives in this tab's storage, and leaves the address at once.

const linked = new URLSearchParams(location.search).get("key");
let token = stored("sessionStorage", "token", linked ?? undefined);
if (linked !== null) history.replaceState(null, "", location.pathname);

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Paths are relative, so the page also works where the router is mounted in another app. Status 0: no reply. */
async function call(path, body) {
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const request = { headers, cache: "no-store", signal: AbortSignal.timeout(60_000) };
  if (body) {
    headers["content-type"] = "application/json";
    Object.assign(request, { method: "POST", body: JSON.stringify(body) });
  }
  const reply = await fetch(path, request).catch(() => {
    throw new Refusal(0, "The router is not answering.");
  });
  const answer = await reply.json().catch(() => null);
  if (reply.ok && answer) return answer;
  throw new Refusal(reply.status, answer?.error?.message ?? answer?.error ?? `The router answered ${reply.status}.`);
}
