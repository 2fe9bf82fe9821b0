"""The admin's pages, and the probes."""
