"""Makes unlabelled images count, through the labels that the teacher guesses for them."""
