"""What became of an event, and what people add to it."""
