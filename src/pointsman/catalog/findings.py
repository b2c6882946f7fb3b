"""What a provider says about itself when it is asked."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from pointsman.catalog.info import ModelInfo
from pointsman.terms import Altitude, Role


class Findings(Struct, frozen=True, kw_only=True):
    """What one provider has said about itself and its models. Models are named by its own ids."""

    models: Mapping[str, ModelInfo] = {}
    note: str = ""
    """Why these are not fresh."""

    runtime: str = ""
    """The local runtime that its listing gives away."""
    remote: frozenset[str] = frozenset()
    """The models whose prompts it passes on to another host."""

    # A gateway's control plane.
    byok: frozenset[str] = frozenset()
    tagged_pass: frozenset[str] = frozenset()
    guessed: frozenset[str] = frozenset()
    open_weights: frozenset[str] = frozenset()
    roles: Mapping[Role, str] = {}
    tiers: Mapping[str, Mapping[Altitude, str]] = {}
    default_vendor: str = ""
    credits_exhausted: bool = False
    policy: Mapping[str, Any] = {}
    """The team's policy as plain JSON, not yet checked."""


NO_FINDINGS = Findings()
