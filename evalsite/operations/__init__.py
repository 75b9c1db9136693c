"""What the commands and the API both do, for an actor, with things given by name."""
