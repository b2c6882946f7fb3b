"""What a request says about itself: who sent it, what for, in whose words, and how its work is going."""

from pointsman.signals.reading import read

__all__ = ["read"]
