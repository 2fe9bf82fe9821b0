"""Evidence bundles. Only `writing` needs the database."""
