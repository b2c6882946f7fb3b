"""What the router remembers. Everything here is bounded, and is told the time."""
