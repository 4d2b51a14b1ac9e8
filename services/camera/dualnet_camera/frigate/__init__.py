"""`dualnet frigate`: names the objects that Frigate tracks, as their sub-labels."""
