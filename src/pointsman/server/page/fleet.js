// Providers' health, and the models with their order and tiers.

const STATES = {
  answering: ["good", "answering"],
  idle: ["quiet", "no recent call"],
  failing: ["bad", "last call failed"],
  partly_cooling: ["warn", "partly cooling down"],
  cooling: ["warn", "cooling down"],
  no_key: ["bad", "no key"],
};
const TAGS = ["", "S", "A", "B", "C", "pass"];

function showProviders(providers) {
  show(byId("providers"), providers.length ? providers.map(providerNode) : h("li.empty", "No provider is set up."));
}

function providerNode({ name, state, key_env, calls, cooling }) {
  const [tone, words] = STATES[state];
  const failed = calls.filter((kind) => kind !== "ok").length;
  const label = `${failed} of the last ${counted(calls.length, "call")} failed`;
  const tick = (kind) => h(kind === "ok" ? "span" : "span.failed", { title: spaced(kind) });
  const rest = ({ model, seconds, cause }) =>
    h("p.hint", modelName(model), ` rests for ${duration(seconds)} more: ${spaced(cause)}`);
  return h(
    "li",
    h("div.line", h(`span.dot.${tone}`), modelName(name), h(`span.state.${tone}`, words)),
    calls.length > 0 && h("div.ticks", { role: "img", "aria-label": label }, calls.map(tick)),
    state === "no_key" && h("p.hint", "Set ", h("code", key_env), ", then start the router again."),
    cooling.map(rest),
  );
}

/** Each model keeps its controls from one update to the next, so the focus and an open menu survive. */
let modelNodes = new Map();
/** Edits go one at a time, in the order in which they were made. */
const edits = { queue: Promise.resolve(), made: 0, done: 0 };

function showModels(models, endpoint) {
  modelNodes = new Map(models.map(({ name }) => [name, modelNodes.get(name) ?? modelNode(name)]));
  models.forEach((model, index) => {
    const node = modelNodes.get(model.name);
    const [about, menu, up, down] = node.children;
    show(about, aboutModel(model));
    if (menu.value !== model.tag) menu.value = model.tag;
    up.ariaDisabled = index === 0;
    down.ariaDisabled = index === models.length - 1;
    down.hidden = endpoint;
    node.dataset.endpoint = endpoint;
  });
  arrange(byId("models"), [...modelNodes.values()]);
  byId("no-models").hidden = models.length > 0;
  const order = endpoint
    ? "The first model serves every request. Move another up to use it instead."
    : "S is the strongest tier, and pass is never chosen. Within a tier, the payer and the provider's rank come before this order.";
  show(byId("order"), models.length > 0 && order);
}

function aboutModel(model) {
  const { price_in_usd: input, price_out_usd: output } = model;
  const free = model.payer === "own_key" || model.payer === "credits" ? "free" : model.payer;
  const price = input > 0 || output > 0 ? `${plainUsd(input)} / ${plainUsd(output)}` : free;
  const facts = joined(
    input === null ? "price unknown" : price,
    model.window && brief(model.window),
    model.guessed && model.tag !== "pass" && "tier guessed",
    model.leads && `first in ${model.tier}`,
  );
  return [
    h("div.line", tierBadge(model.tier), modelName(model.name)),
    h("div.hint", { title: "Price of a million tokens in and out, and the window" }, facts),
  ];
}

function modelNode(name) {
  const retier = ({ target }) => save("v1/model/tier", { model: name, tier: target.value });
  const mover = (way, arrow, by) =>
    h("button.move", { "aria-label": `Move ${name} ${way}`, onclick: () => move(name, by) }, arrow);
  return h(
    "li",
    h("div.about"),
    h(
      "select",
      { "aria-label": `Tier of ${name}`, onchange: retier },
      TAGS.map((value) => h("option", { value }, value || "auto")),
    ),
    mover("up", "↑", -1),
    mover("down", "↓", 1),
  );
}

function move(name, by) {
  const names = [...modelNodes.keys()];
  const from = names.indexOf(name);
  const to = modelNodes.get(name).dataset.endpoint === "true" ? 0 : from + by;
  if (to === from || !names[to]) return;
  names.splice(to, 0, ...names.splice(from, 1));
  modelNodes = new Map(names.map((each) => [each, modelNodes.get(each)]));
  arrange(byId("models"), [...modelNodes.values()]);
  save("v1/model/priority", { models: names.slice(0, Math.max(from, to) + 1) });
}

function save(path, body) {
  edits.made++;
  show(byId("saved"), h("span.hint", "Saving…"));
  edits.queue = edits.queue.then(async () => {
    const result = await call(path, body).then(
      () => h("span.good", "Saved"),
      (error) => h("span.bad", `Not saved. ${error.message}`),
    );
    edits.done++;
    show(byId("saved"), result);
  });
}
