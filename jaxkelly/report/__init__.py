"""A study as people read it: findings, the terminal table, CSV files and the page."""
