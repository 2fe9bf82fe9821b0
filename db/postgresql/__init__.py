"""Django's PostgreSQL backend, subclassed as its documentation describes."""
