"""The entry points that take tables: one fit, one online run, and the walk-forward study."""
