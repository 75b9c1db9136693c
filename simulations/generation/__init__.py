"""Writing scenarios from a described behaviour: angles first, then batches, each checked against the flow."""
