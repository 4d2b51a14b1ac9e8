"""The fast learner: it learns from labels and replay, and answers predictions."""
