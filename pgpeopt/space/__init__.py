"""What users describe, to a real vector and back."""
