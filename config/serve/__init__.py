"""The one-machine server and the demo."""
