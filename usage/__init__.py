"""What runs use up."""
