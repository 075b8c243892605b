"""Views of a diagnosis, and of a device's ceilings."""
