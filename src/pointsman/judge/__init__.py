"""The verdict on a user turn, from the built-in judge, a dispatcher, a difficulty judge or a hosted decision model."""

from pointsman.judge.command import explain_command
from pointsman.judge.protocol import Judge
from pointsman.judge.selection import remote_verdict, verdict_without_call

__all__ = ["Judge", "explain_command", "remote_verdict", "verdict_without_call"]
