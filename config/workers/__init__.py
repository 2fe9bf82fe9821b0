"""What Celery's workers and beat need beyond their settings."""
