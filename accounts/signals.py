from django.dispatch import Signal

# Adds an entry to the audit trail, inside the action's transaction. Sent with `actor`, `action`,
# and optionally `person` (the person affected) and `data`.
acted = Signal()

# Sent with `person`, inside the transaction that stores their step-up token.
stepped_up = Signal()
