// Totals and charts.

const CHART = { height: 150, left: 56, right: 8, top: 8, bottom: 22 };
let spending = null;

function showSpend(report) {
  spending = report;
  const { total } = report;
  const empty = report.recording
    ? "No request in this period."
    : "Spend is not being recorded, because the configuration sets ledger.enabled to false.";
  sayOfSpend(total.calls && report.recording ? "" : empty);
  byId("figures").hidden = !total.calls;
  if (!total.calls) return;
  show(byId("totals"), totalNodes(total));
  show(byId("shares"), shareNodes(report));
  drawChart();
}

function sayOfSpend(text) {
  byId("no-spend").hidden = !text;
  show(byId("no-spend"), text);
}

function totalNodes(total) {
  const tile = (term, figure, note) => h("div", h("dt", term), h("dd.figure", figure), h("dd.hint", note));
  const lost = total.saving_usd < 0;
  const compared =
    total.saving_rate === null
      ? "needs a price for the top model"
      : `${percent(Math.abs(total.saving_rate))} ${lost ? "above" : "below"} the top model`;
  const part = total.compared > 0 && total.unpriced > 0 && `over ${counted(total.compared, "request")}`;
  const priced = total.unpriced
    ? `${counted(total.unpriced, "request")} of unknown price`
    : `${brief(total.input)} tokens in, ${brief(total.output)} out`;
  return [
    tile("Spent", (total.unpriced && total.cost_usd ? "≥ " : "") + usd(total.cost_usd, 0.1), priced),
    tile("Saved", usd(total.saving_usd, 0.1), total.compared ? joined(compared, part) : "nothing priced to compare"),
    tile(
      "Requests",
      count(total.calls),
      joined(`${count(total.failed)} failed`, `${percent(total.cache_hit_rate)} cache hits`),
    ),
    tile("Rescued", count(total.rescued), "answered after a failure"),
  ];
}

function shareNodes({ models, more_models }) {
  const most = Math.max(...models.map((model) => Number(model.cost_usd))) || 1;
  const share = (model) =>
    h(
      "li",
      { title: counted(model.calls, "request") },
      model.name ? modelName(model.name) : h("span.hint", "no answer"),
      h("span.cost", spent(model)),
      h("span.track", model.cost_usd > 0 && h("span", { style: { width: `${(100 * model.cost_usd) / most}%` } })),
    );
  return [models.map(share), more_models > 0 && h("li.hint", `and ${count(more_models)} more`)];
}

/** Running totals at the end of each step. `top` adds the saving to the spend, so the gap between them is the saving. */
function runningTotals({ since, now, step, points }) {
  const byStart = new Map(points.map((point) => [point.at, point.figures]));
  const totals = [{ at: since, cost: 0, top: 0 }];
  for (let start = since; start <= now; start += step) {
    const last = totals.at(-1);
    const cost = Number(byStart.get(start)?.cost_usd ?? 0);
    const saving = Number(byStart.get(start)?.saving_usd ?? 0);
    totals.push({ at: Math.min(start + step, now), cost: last.cost + cost, top: last.top + cost + saving });
  }
  return totals;
}

/** A round number at or above `value`, whose half is round too. */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].find((factor) => factor * unit >= value);
}

function drawChart() {
  const frame = byId("chart");
  if (!spending?.total.calls || !frame.clientWidth) return;
  const { since, now, total } = spending;
  const totals = runningTotals(spending);
  const most = Math.max(...totals.flatMap(({ cost, top }) => [cost, top]));
  if (most <= 0) {
    const unknown = "No price is known. Set price_in and price_out under model_info in the configuration.";
    show(byId("legend"), "Spend over time");
    return show(frame, h("p.empty", total.unpriced ? unknown : "Nothing was charged."));
  }
  const { height, left, right, top, bottom } = CHART;
  const [width, limit] = [frame.clientWidth, ceiling(most)];
  const x = (at) => left + ((at - since) / (now - since)) * (width - left - right);
  const y = (amount) => height - bottom - (amount / limit) * (height - bottom - top);
  const line = (key) => totals.map((point) => `${x(point.at).toFixed(1)},${y(point[key]).toFixed(1)}`);
  const label = `Running total: ${spent(total)} spent and ${usd(total.saving_usd)} saved`;
  const chart = svg(
    "svg",
    { height, width: "100%", role: "img", "aria-label": label },
    axes(x, y, limit),
    svg("polygon.cost", { points: [...line("cost"), `${x(now).toFixed(1)},${y(0)}`].join(" ") }),
    total.compared > 0 && [
      svg(total.saving_usd < 0 ? "polygon.loss" : "polygon.saving", {
        points: [...line("top"), ...line("cost").reverse()].join(" "),
      }),
      svg("polyline.saving", { points: line("top").join(" ") }),
    ],
    svg("polyline.cost", { points: line("cost").join(" ") }),
    totals.slice(1).map((point, index) => readout(point, x(totals[index].at), x(point.at))),
  );
  show(frame, chart);
  show(
    byId("legend"),
    h("span", h("span.swatch.cost"), "Spent"),
    total.compared > 0 && h("span", h("span.swatch.saving"), "All on the top model, ", modelName(spending.top_model)),
  );
}

function axes(x, y, limit) {
  const { since, now } = spending;
  const parts = now - since > 86_400 ? DATE : TIME;
  const level = (amount) => [
    svg("line", { x1: CHART.left, x2: x(now), y1: y(amount), y2: y(amount) }),
    svg("text", { x: CHART.left - 6, y: y(amount) + 4, "text-anchor": "end" }, plainUsd(amount)),
  ];
  const tick = (anchor, index) => {
    const at = since + ((now - since) * index) / 2;
    return svg("text", { x: x(at).toFixed(1), y: CHART.height - 4, "text-anchor": anchor }, moment(at, parts));
  };
  return [[0, limit / 2, limit].map(level), ["start", "middle", "end"].map(tick)];
}

function readout({ at, cost, top }, from, to) {
  const saved = spending.total.compared > 0 && `${usd(top - cost)} saved`;
  const text = joined(`By ${moment(at, { ...DATE, ...TIME })}`, `${usd(cost)} spent`, saved);
  return svg("rect", { x: from, width: to - from, height: CHART.height - CHART.bottom }, svg("title", text));
}

new ResizeObserver(() => requestAnimationFrame(drawChart)).observe(byId("chart"));
