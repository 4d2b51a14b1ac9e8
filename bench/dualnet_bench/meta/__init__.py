"""Meta Continual Learning: training an update predictor, and measuring it on MNIST."""
