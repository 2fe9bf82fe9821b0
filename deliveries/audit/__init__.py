"""What an auditor asks of the trail and the commands together: checks, exceptions and evidence."""
