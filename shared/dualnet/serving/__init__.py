"""The served model, and all that it needs to answer."""
