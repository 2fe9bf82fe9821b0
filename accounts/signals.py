from django.dispatch import Signal

# For the audit trail, inside the action's transaction. Sent with `actor`, `action`, and
# optionally `person` (to whom it was done) and `data`.
acted = Signal()

# Sent with `person`, inside the transaction that stores their step-up token.
stepped_up = Signal()
