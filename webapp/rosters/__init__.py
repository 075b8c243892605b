"""Reads class lists as learning systems export them and spreadsheets save them. It needs no database."""
