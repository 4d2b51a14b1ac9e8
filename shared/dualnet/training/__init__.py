"""What both learners train with."""
