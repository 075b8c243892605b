"""Paste code, and find out why it is slow."""
