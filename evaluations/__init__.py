"""Evaluation → Run → Case → Grade, and the engine that plays runs."""
