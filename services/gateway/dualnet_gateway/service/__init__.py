"""The use cases, with no HTTP in them."""
