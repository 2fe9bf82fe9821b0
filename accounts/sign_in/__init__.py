"""Signing in through the OpenID provider."""
