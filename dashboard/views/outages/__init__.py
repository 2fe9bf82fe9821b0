"""The pages of an outage: endpoints, incidents, recovery, replays and reconciling."""
