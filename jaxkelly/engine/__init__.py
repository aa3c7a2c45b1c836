"""Runs fits on the hardware at hand: padding, precision, threads and batches."""
