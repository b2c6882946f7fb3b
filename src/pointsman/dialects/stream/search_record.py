"""The pages that another provider's search found, as the blocks in which a Messages caller looks for them."""

from msgspec import Raw
from msgspec.json import encode

from pointsman.dialects import ids
from pointsman.dialects.reply import CitedPage, CompletePart, Ending, Event
from pointsman.dialects.request import Foreign


class SearchRecord:
    """A filter that adds one search and its results. A stream gets them last, as they are known only by then."""

    def __init__(self, *, streams: bool) -> None:
        self._streams = streams
        self._held: list[Event] = []

    def feed(self, events: list[Event]) -> list[Event]:
        """Passes a stream's events on, and holds those of a whole reply."""
        if self._streams:
            return events
        self._held += events
        return []

    def close(self, ending: Ending) -> tuple[list[Event], Ending]:
        """Returns the search and its results, followed by the events that were held."""
        return [*_blocks(ending.sources), *self._held], ending


def _blocks(sources: tuple[CitedPage, ...]) -> list[Event]:
    if not sources:
        return []
    id = ids.mint("search_")  # Not shaped like Anthropic's, so that it goes back to Claude as text.
    titles = {source.url: source.title for source in sources}
    pages = [
        {"type": "web_search_result", "url": url, "title": title, "encrypted_content": ""}
        for url, title in titles.items()
    ]
    blocks: dict[str, dict[str, object]] = {
        "server_tool_use": {"id": id, "name": "web_search", "input": {}},
        "web_search_tool_result": {"tool_use_id": id, "content": pages},
    }
    return [
        CompletePart(Foreign("messages", kind, Raw(encode({"type": kind, **rest})))) for kind, rest in blocks.items()
    ]
