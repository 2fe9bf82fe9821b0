"""Turns states, notices and audit entries into sentences, for pages, alerts and the shell."""
