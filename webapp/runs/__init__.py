"""Runs: queueing them, storing what workers report, and streaming it to browsers."""
