"""The copy of the gateway's deliveries: storing it, its rollups and its retention."""
