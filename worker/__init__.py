"""Runs jobs on a device. Needs a broker URL and nothing else of the site."""
