"""The routes, by what people do with them."""
