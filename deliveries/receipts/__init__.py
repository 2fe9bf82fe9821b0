"""What the merchant's handler recorded, and reconciling that with the mirror."""
