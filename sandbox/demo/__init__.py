"""A month of history, and the traffic that follows it."""
