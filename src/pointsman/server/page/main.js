// Keeping the page up to date. It polls, because an open stream would hold up a router that wants to stop.

const POLL_MS = 1000;
const SPEND_MS = 30_000;
/** Sums over a large ledger take time, so the page rests this many times as long as the last one took. */
const SPEND_REST = 20;

let cursor = { after: 0, last: "" };
const sums = { stale: true, busy: false, at: 0, took: 0 };

async function poll() {
  try {
    if (!document.hidden) await update();
  } catch (error) {
    if (!(error instanceof Refusal)) reportError(error);
    if (error.status === 401) return askForToken();
    show(byId("link"), h("span.dot.bad"), error.message, " Trying again.");
  }
  setTimeout(poll, POLL_MS);
}

async function update() {
  const editsBefore = edits.done;
  const state = await call(`page/state?${new URLSearchParams(cursor)}`);
  const paused = byId("pause").checked;
  byId("gate").hidden = true;
  byId("board").hidden = false;
  byId("notice").hidden = !state.notice;
  show(byId("notice"), state.notice);
  show(
    byId("link"),
    h(paused ? "span.dot.quiet" : "span.dot.good"),
    joined(paused ? "Paused" : "Live", `${state.preset} policy`),
  );
  show(
    byId("problems"),
    state.problems.map((problem) => h("p.banner.problem", problem)),
  );
  showProviders(state.providers);
  // A reply that set out before an edit was saved would seem to undo it.
  if (edits.made === editsBefore) showModels(state.models, state.endpoint);
  if (paused) return;
  cursor = state.cursor;
  showUnderWay(state.under_way);
  if (addRequests(state.rows)) sums.stale = true;
  if (Date.now() - sums.at >= Math.max(sums.stale ? 0 : SPEND_MS, sums.took * SPEND_REST)) updateSpend();
}

async function updateSpend() {
  if (sums.busy) return;
  const [period, began] = [byId("period").value, Date.now()];
  Object.assign(sums, { stale: false, busy: true });
  await call(`page/spend?period=${period}`).then(showSpend, (error) => sayOfSpend(error.message));
  Object.assign(sums, { busy: false, at: Date.now(), took: Date.now() - began });
  if (period !== byId("period").value) updateSpend();
}

function askForToken() {
  byId("board").hidden = true;
  byId("gate").hidden = false;
  show(byId("link"));
  show(byId("refused"), token && "The router refused that token.");
  byId("gate").addEventListener("submit", useToken, { once: true });
  byId("token").focus();
}

function useToken() {
  token = stored("sessionStorage", "token", byId("token").value.trim());
  byId("token").value = "";
  poll();
}

/** A menu whose choice this browser remembers. */
function remember(id, changed) {
  const menu = byId(id);
  menu.value = stored("localStorage", id);
  if (menu.selectedIndex < 0) menu.selectedIndex = 0;
  menu.addEventListener("change", () => {
    stored("localStorage", id, menu.value);
    changed();
  });
}

function applyTheme() {
  document.documentElement.style.colorScheme = byId("theme").value;
}

byId("gate").addEventListener("submit", (event) => event.preventDefault());
remember("theme", applyTheme);
remember("period", updateSpend);
applyTheme();
poll();
