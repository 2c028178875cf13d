"""`python -m huddle.cli` is the `huddle` command."""

from .main import main

main()
