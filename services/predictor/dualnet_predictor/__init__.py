"""A replica: it holds only the served model, and answers predictions."""
