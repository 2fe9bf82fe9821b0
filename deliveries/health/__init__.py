"""Each endpoint's health: the rules, the monitor that applies them, and incidents."""
