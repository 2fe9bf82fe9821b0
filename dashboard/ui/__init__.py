"""What pages share: their context, charts and the wording of times."""
