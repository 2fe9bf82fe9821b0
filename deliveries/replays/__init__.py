"""Planning, approving and running the replay of a window of events."""
