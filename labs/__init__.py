"""What a lab is: its format, expressions, marking, and the protocol between site and workers."""
