"""Walking one of the gateway's paged lists, and keeping up with it."""
