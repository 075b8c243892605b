"""The Django site. It never imports torch or runs the Python of a lab."""
