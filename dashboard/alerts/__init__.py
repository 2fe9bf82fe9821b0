"""Sending notices to the channels in ALERT_URLS, through an outbox."""
