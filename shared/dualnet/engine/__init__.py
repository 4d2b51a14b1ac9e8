"""What a process has once, for all its projects: threads, their schedule, and forward passes."""
