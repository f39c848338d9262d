"""What the estimators share: their settings, their methods and their files."""
