// A decision, as a request and a dry run both show it; and the dry run.

const entry = (term, ...value) => present(value).length > 0 && [h("dt", term), h("dd", value)];
const bullets = (items) =>
  items.length > 0 &&
  h(
    "ul",
    items.map((item) => h("li", item)),
  );

function decisionEntries(decision) {
  const { kind, difficulty, effort, need, confidence } = decision;
  const verdict = joined(
    kind,
    difficulty,
    effort && `effort ${effort}`,
    need !== null && `need ${need.toFixed(2)}`,
    confidence !== null && `confidence ${confidence.toFixed(2)}`,
  );
  return [
    entry("Chosen", tierBadge(decision.tier), modelName(decision.model), decision.pinned && " (explicit choice)"),
    entry("Verdict", verdict),
    entry("Why", bullets(decision.reasons)),
    entry("Rejected", bullets(decision.rejected.map(({ model, reason }) => [modelName(model), `: ${reason}`]))),
    entry(
      "Fallbacks",
      decision.fallbacks.map((name, index) => [index > 0 && " → ", h("bdi.whole", name)]),
    ),
  ];
}

let trials = 0;

async function tryPrompt(event) {
  event.preventDefault();
  const trial = ++trials;
  const messages = [{ role: "user", content: byId("prompt").value }];
  const result = await call("v1/route", { model: "auto", messages }).then(
    (decision) => h("dl.facts", decisionEntries(decision)),
    (error) => h("p.bad", error.message),
  );
  if (trial === trials) show(byId("decided"), result);
}

byId("trial").addEventListener("submit", tryPrompt);
byId("prompt").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("trial").requestSubmit();
});
