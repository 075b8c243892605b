"""Measures PyTorch code. Everything here runs inside a runner process."""
