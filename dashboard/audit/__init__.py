"""What an auditor asks of the trail: checks, exceptions, evidence and bundles."""
