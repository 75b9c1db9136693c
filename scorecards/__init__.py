"""Scorecards, the judge that rates conversations with them, and the scoring."""
