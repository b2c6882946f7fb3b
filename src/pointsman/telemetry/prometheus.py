"""The counts in Prometheus's text format. Imported at the first scrape."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import TypeAlias

from msgspec import Struct
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from pointsman.money import NANO
from pointsman.telemetry.counts import BOUNDS, Counts

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_Samples: TypeAlias = Iterable[tuple[Sequence[str], float]]
_TOKENS = ("fresh", "cache_read", "cache_write", "output")


class Scrape(Struct, frozen=True, kw_only=True):
    """A collector: the counts, and how the router stands just now."""

    counts: Counts
    under_way: int
    cooling: Mapping[str, float]
    config_ok: bool
    ledger_ok: bool
    ledger_dropped: int

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from _traffic(self.counts)
        yield from _spend(self.counts)
        resting = (([model], seconds) for model, seconds in self.cooling.items())
        yield _gauge("cooldown_seconds", "Rest left.", resting, "model")
        yield _gauge("requests_under_way", "Requests that have not ended.", self.under_way)
        yield _gauge("config_ok", "0 while a broken edit is being ignored.", self.config_ok)
        yield _gauge("ledger_ok", "0 while rows are not reaching the disk.", self.ledger_ok)
        yield _counter("ledger_dropped", "Rows that are lost.", self.ledger_dropped)


def _traffic(counts: Counts) -> Iterator[Metric]:
    models = counts.models.copy().items()  # A router in the same process may be counting on another thread.
    labels = "model", "dialect", "outcome", "error"
    yield _counter("requests", "Requests, by the model that answered.", counts.requests.copy().items(), *labels)
    yield _counter("rescues", "Requests answered although an attempt failed.", counts.rescues)
    yield _counter("attempts", "Upstream calls.", (([name], tally.attempts) for name, tally in models), "model")
    yield _counter("failures", "Upstream calls that failed.", counts.failures.copy().items(), "model", "error")
    durations = ((name, tally.durations, tally.duration_sum) for name, tally in models)
    yield _histogram("request_duration_seconds", "From arrival to the end of the answer.", durations)
    first_tokens = ((name, tally.first_tokens, tally.first_token_sum) for name, tally in models)
    yield _histogram("first_token_seconds", "From arrival to the start of the answer.", first_tokens)


def _spend(counts: Counts) -> Iterator[Metric]:
    models = counts.models.copy().items()
    tokens = (([name, kind], getattr(tally, kind)) for name, tally in models for kind in _TOKENS)
    yield _counter("tokens", "Tokens. The types do not overlap.", tokens, "model", "type")
    # A model with no price has no cost series, rather than one that says it is free.
    costs = (([name], tally.cost / NANO) for name, tally in models if tally.cost or not tally.unpriced)
    yield _counter("cost_usd", "Spend, where the price is known.", costs, "model")
    unpriced = (([name], tally.unpriced) for name, tally in models)
    yield _counter("unpriced_attempts", "Upstream calls whose price is unknown.", unpriced, "model")
    yield _counter("compared_cost_usd", "Spend on requests that the top model prices too.", counts.compared_cost / NANO)
    yield _counter("top_model_cost_usd", "What the top model would have charged for them.", counts.top_cost / NANO)


def _counter(name: str, about: str, samples: _Samples | float, *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"pointsman_{name}", about, labels=labels), samples)


def _gauge(name: str, about: str, samples: _Samples | float, *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"pointsman_{name}", about, labels=labels), samples)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, samples: _Samples | float) -> Metric:
    for labels, value in samples if isinstance(samples, Iterable) else [((), samples)]:
        family.add_metric(labels, value)
    return family


def _histogram(name: str, about: str, models: Iterable[tuple[str, list[int], float]]) -> Metric:
    family = HistogramMetricFamily(f"pointsman_{name}", about, labels=["model"])
    for model, buckets, total in models:
        family.add_metric([model], list(zip([*map(str, BOUNDS), "+Inf"], accumulate(buckets), strict=True)), total)
    return family
