"""The real programs that the lab runs."""
