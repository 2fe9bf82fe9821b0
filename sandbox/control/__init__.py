"""The controls: a page for people and an API for tests."""
