"""`dualnet watch`: cameras in, changes of state out. It uses only the client."""
