"""Writing labs in the browser, and publishing them."""
