"""The operation role: take a branch out for work, or bring it back."""
