"""The `Target` of an attempt: its model, and the settings that the router puts over the request's."""

from msgspec import Struct

from pointsman.catalog.model import Model
from pointsman.catalog.quirks import Quirks
from pointsman.terms import Billing, Effort, ProviderDialect


class Target(Struct, frozen=True):
    """One model with its quirks, and the router's wishes for this attempt."""

    model: Model
    quirks: Quirks
    issuer: str
    """Names the endpoint and credential. Seals go back only to the issuer that made them."""
    effort: Effort | None = None
    """None keeps the request's."""
    max_output: int | None = None
    """An upper bound on the output cap."""
    strip_seals: bool = False
    extra_instructions: str = ""
    """Appended to the instructions."""
    billing: Billing | None = None
    conversation: str = ""
    """The caller's name for its session or thread, if it gave one. Only a digest of it is ever sent on."""
    may_hop: bool = False
    """Another model may take over, so an attachment that this one cannot be sent is a reason to move."""
    effort_changes: tuple[tuple[int, Effort], ...] = ()
    """The efforts that this conversation has had, each with the number of turns that it had when the effort was set.

    A model with the quirk `effort_turns` gets the first as the request's effort and the others as turns, in the same
    places on every call, and so keeps its prompt cache. Claude takes such a change only after a user's new words,
    not after a tool's result. Any other model gets `effort`.
    """

    @property
    def dialect(self) -> ProviderDialect:
        """The dialect that the provider speaks."""
        return self.model.provider.dialect

    @property
    def follows_claude(self) -> bool:
        """Whether Claude's rules for thinking and sampling hold: on Messages, and for Claude behind Converse."""
        return self.dialect == "messages" or (self.dialect == "converse" and self.quirks.converse_family == "claude")

    @property
    def seal_issuer(self) -> str:
        """Who can read the seals in its replies. Many makers share a Converse endpoint, so there it is one model."""
        return f"{self.issuer} {self.model.id}" if self.dialect == "converse" else self.issuer
