"""Runs the command line as `python -m pointsman`."""

from pointsman.cli import main

main()
