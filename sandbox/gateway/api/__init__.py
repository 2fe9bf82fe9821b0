"""The gateway's HTTP API, under `/v1/`."""
