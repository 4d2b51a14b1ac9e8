"""The network: a backbone that both learners train, and the fast learner's gates and head."""
