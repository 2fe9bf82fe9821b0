"""The pages where support finds an event and resends it."""
