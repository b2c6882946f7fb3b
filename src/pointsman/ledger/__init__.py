"""One row for each request, kept in SQLite; the budgets that rest on it; reports and replay."""

from pointsman.ledger.writer import Ledger

__all__ = ["Ledger"]
