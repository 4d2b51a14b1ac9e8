"""Published methods that change the network or the objective, a file for each."""
