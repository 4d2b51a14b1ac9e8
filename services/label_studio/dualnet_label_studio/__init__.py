"""An ML backend for Label Studio, which reaches the service through `Client` alone."""
