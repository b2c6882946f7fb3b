// The list of requests. A row is built once and then left alone, so it stays open and focused as others arrive.

const KEPT = 200;
const FEW = 15;
/** By id, in the order in which the requests ended. */
const requests = new Map();
let listAll = false;

/** True if any row is new. */
function addRequests(rows) {
  const fresh = rows.filter((row) => !requests.has(row.id));
  for (const row of fresh) {
    const { model, chosen, session, client, purpose, kind, id, reason } = row;
    const words = [model, chosen, session, client, purpose, kind, id, reason, row.outcome, ending(row)];
    requests.set(id, { node: requestNode(row), words: words.join(" ").toLowerCase() });
  }
  const surplus = [...requests].slice(0, -KEPT);
  for (const [id, { node }] of surplus) if (!inUse(node)) requests.delete(id);
  if (fresh.length) listRequests();
  return fresh.length > 0;
}

const inUse = (node) => node.isConnected && (node.open || node.contains(document.activeElement));

function listRequests() {
  const terms = byId("filter").value.toLowerCase().split(/\s+/);
  const found = [...requests.values()].reverse().filter(({ words }) => terms.every((term) => words.includes(term)));
  const nodes = found.map(({ node }) => node).filter((node, index) => listAll || index < FEW || inUse(node));
  arrange(byId("requests"), nodes);
  byId("no-requests").hidden = requests.size > 0;
  byId("headings").hidden = !nodes.length;
  show(
    byId("listed"),
    requests.size > 0 && !found.length && `None of the newest ${count(requests.size)} matches.`,
    nodes.length < found.length && h("button", { onclick: listOlder }, "Show older requests"),
    listAll && requests.size >= KEPT && [" ", h("code", "pointsman log"), " goes further back."],
  );
}

function listOlder() {
  listAll = true;
  listRequests();
  byId("requests").children[FEW].querySelector("summary").focus();
}

function ending(row) {
  if (row.outcome === "error") return spaced(row.error);
  return row.outcome === "cancelled" ? "cancelled" : row.rescued ? "rescued" : "";
}

function requestNode(row) {
  const today = new Date(row.at * 1000).toDateString() === new Date().toDateString();
  const tone = row.outcome === "error" ? "bad" : "warn";
  const setbacks = row.attempts.filter(({ failure, job }) => failure && job === "work");
  const why = row.rescued
    ? `after ${[...new Set(setbacks.map(({ model, failure }) => `${spaced(failure.kind)} on ${model}`))].join(", ")}`
    : row.reason;
  const topic = row.purpose || row.kind;
  const summary = h(
    "summary.cells",
    h("time.when", { datetime: row.time }, moment(row.at, today ? { ...TIME, second: "2-digit" } : DATE)),
    h("span.who", row.model ? modelName(row.model) : h("span.hint", "no answer")),
    h(
      "span.why",
      row.decision && tierBadge(row.decision.tier),
      topic && h("span.topic", `${topic} `),
      ending(row) && h(`span.pill.${tone}`, `${ending(row)} `),
      why,
    ),
    h("span.cost", usd(row.cost_usd)),
    h("span.took", duration(row.seconds)),
  );
  const node = h("details.request", summary);
  node.addEventListener("toggle", () => node.append(requestFacts(row)), { once: true });
  return node;
}

function requestFacts(row) {
  const { signals, usage } = row;
  const tokens = joined(
    `${count(usage.fresh + usage.cache_read + usage.cache_write)} in`,
    usage.cache_read && `${count(usage.cache_read)} of them cached`,
    `${count(usage.output)} out`,
    usage.estimated && "estimated",
  );
  const asked = joined(
    `${row.requested} in ${row.dialect}`,
    row.stream && "streamed",
    row.client,
    row.purpose,
    signals.mode && `${signals.mode} mode`,
    signals.subagent && "subagent",
    signals.risks.length && `risks: ${signals.risks.map(spaced).join(", ")}`,
  );
  const cost = joined(usd(row.cost_usd), row.top_model && `${usd(row.top_cost_usd)} on the top model`, tokens);
  return h(
    "dl.facts",
    entry("Asked", asked),
    row.decision && decisionEntries(row.decision),
    entry(
      "Attempts",
      row.attempts.length > 0 &&
        h(
          "ol.timeline",
          row.attempts.map((one) => attemptNode(one, row)),
        ),
    ),
    entry("Then", bullets(row.notes)),
    entry("Error", row.outcome === "error" && `${row.status} ${row.error}`),
    entry("Cost", cost),
    entry("Id", h("code", row.id), row.session && [" in session ", h("code", row.session)]),
  );
}

function attemptNode(attempt, row) {
  const { failure, job, then } = attempt;
  const share = (seconds) => `${(100 * seconds) / (row.seconds || 1)}%`;
  const place = { marginLeft: `min(${share(attempt.start)}, 100% - 4px)`, width: share(attempt.seconds) };
  const result = failure ? `${failure.status || ""} ${spaced(failure.kind)}`.trim() : then ? "" : "answered";
  return h(
    "li",
    h("span", modelName(attempt.model), job !== "work" && ` (${job})`),
    h("span.track", h(failure ? "span.failed" : "span", { style: place })),
    h(failure ? "span.bad" : "span", joined(result, duration(attempt.seconds), then)),
  );
}

/** On one line, so that the list below does not move under the pointer. */
function showUnderWay({ count: all, oldest }) {
  const each = oldest.map(({ model, seconds }) => `${model || "waiting"} ${duration(seconds)}`);
  show(byId("under-way"), all > 0 && [h("span.dot.live"), `${count(all)} under way: ${each.join(", ")}`]);
}

byId("filter").addEventListener("input", listRequests);
