"""One server's Prometheus metrics.

Every label is a configured model's name or a word from one of our own closed sets, so no caller can add a series.
"""

from collections.abc import Mapping
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from pointsman.ledger.record import rescued
from pointsman.ledger.row import AttemptRecord, Row
from pointsman.money import NANO

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320)
_TOKENS = ("fresh", "cache_read", "cache_write", "output")
_BATCH = 64
"""Rows are counted this many at a time, which is cheaper than one by one."""


class RouterMetrics:
    """Counts finished requests, and writes the counts in Prometheus's text format."""

    def __init__(self) -> None:
        self._uncounted: list[Row] = []
        registry = self._registry = CollectorRegistry()

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(name, about, labels, "pointsman", registry=registry)

        def gauge(name: str, about: str, *labels: str) -> Gauge:
            return Gauge(name, about, labels, "pointsman", registry=registry)

        def histogram(name: str, about: str) -> Histogram:
            return Histogram(name, about, ["model"], "pointsman", registry=registry, buckets=_SECONDS)

        # Finding a series by its labels costs more than counting in it, so each is found once.
        labels = "model", "dialect", "outcome", "error"
        self._requests = cache(counter("requests", "Requests, by the model that answered.", *labels).labels)
        self._attempts = cache(counter("attempts", "Upstream calls.", "model").labels)
        self._failures = cache(counter("failures", "Upstream calls that failed.", "model", "error").labels)
        self._tokens = cache(counter("tokens", "Tokens. The types do not overlap.", "model", "type").labels)
        self._cost = cache(counter("cost_usd", "Spend, where the price is known.", "model").labels)
        self._unpriced = cache(counter("unpriced_attempts", "Upstream calls whose price is unknown.", "model").labels)
        self._duration = cache(histogram("request_duration_seconds", "From arrival to the end of the answer.").labels)
        self._first_token = cache(histogram("first_token_seconds", "From arrival to the start of the answer.").labels)
        self._rescues = counter("rescues", "Requests answered although an attempt failed.")
        self._compared_cost = counter("compared_cost_usd", "Spend on requests that the top model prices too.")
        self._top_cost = counter("top_model_cost_usd", "What the top model would have charged for them.")
        self._dropped = counter("ledger_dropped", "Rows that are lost.")
        self._dropped_so_far = 0
        self._cooldowns = gauge("cooldown_seconds", "Cooldown left.", "model")
        self._under_way = gauge("requests_under_way", "Requests that have not ended.")
        self._config_ok = gauge("config_ok", "0 while a broken edit is being ignored.")
        self._ledger_ok = gauge("ledger_ok", "0 while rows are not reaching the disk.")

    def add(self, row: Row) -> None:
        """Counts a finished request, by the next `render` at the latest."""
        self._uncounted.append(row)
        if len(self._uncounted) >= _BATCH:
            self._count_waiting()

    def _count_waiting(self) -> None:
        while self._uncounted:
            self._count(self._uncounted.pop())

    def _count(self, row: Row) -> None:
        self._requests(row.model, row.dialect, row.outcome, row.error).inc()
        if row.first_token is not None:
            self._duration(row.model).observe(row.seconds)
            self._first_token(row.model).observe(row.first_token)
        if row.top_cost is not None and row.cost is not None:
            self._compared_cost.inc(row.cost / NANO)
            self._top_cost.inc(row.top_cost / NANO)
        if len(row.attempts) > 1 and rescued(row):
            self._rescues.inc()
        for attempt in row.attempts:
            self._add_attempt(attempt)

    def render(
        self, *, under_way: int, cooling: Mapping[str, float], config_ok: bool, ledger_ok: bool, ledger_dropped: int
    ) -> bytes:
        """Returns the counts, with how the router stands just now."""
        self._count_waiting()
        self._under_way.set(under_way)
        self._config_ok.set(config_ok)
        self._ledger_ok.set(ledger_ok)
        self._dropped.inc(ledger_dropped - self._dropped_so_far)
        self._dropped_so_far = ledger_dropped
        self._cooldowns.clear()
        for model, seconds in cooling.items():
            self._cooldowns.labels(model).set(seconds)
        return generate_latest(self._registry)

    def _add_attempt(self, attempt: AttemptRecord) -> None:
        model = attempt.model
        self._attempts(model).inc()
        if attempt.failure:
            self._failures(model, attempt.failure.kind).inc()
        if attempt.cost is None:
            self._unpriced(model).inc()
        elif attempt.usage:  # A model with no price gets no series, rather than one that says it is free.
            self._cost(model).inc(attempt.cost / NANO)
        for kind in _TOKENS if attempt.usage else ():
            if (tokens := getattr(attempt.usage, kind)) > 0:
                self._tokens(model, kind).inc(tokens)
