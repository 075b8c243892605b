"""Classes: who is in them, what is due, and the marks."""
