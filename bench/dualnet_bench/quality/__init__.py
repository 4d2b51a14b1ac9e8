"""`dualnet bench quality`: the service's learners beside frozen features, on any data."""
