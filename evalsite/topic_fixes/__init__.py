"""From a topic to its fix: why its conversations fail, the Operator's work on it, and before and after."""
