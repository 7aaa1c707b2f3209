"""What scripts use: databases, rows and handles."""
