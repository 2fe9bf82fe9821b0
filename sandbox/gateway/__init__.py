"""The payment gateway: its events, deliveries, logs and HTTP API."""
