"""The slow learner: it improves the backbone nonstop, and needs no labels."""
