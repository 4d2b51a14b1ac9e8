"""What dualnet keeps on disk."""
