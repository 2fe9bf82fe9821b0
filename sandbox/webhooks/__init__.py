"""Sending an attempt to the merchant: in process, or as a signed HTTP request."""
