"""The OpenID provider, on django-oauth-toolkit."""
