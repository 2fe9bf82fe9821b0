"""Resends and replay slices on their way to the gateway, each sent exactly once."""
