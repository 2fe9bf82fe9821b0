"""The merchant: a webhook handler for each endpoint, with an inbox and a ledger."""
