"""A stand-in for the payment gateway, its identity provider and a merchant."""
