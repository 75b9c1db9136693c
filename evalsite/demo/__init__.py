"""The sample shop, and the rule-based practice model that lets it run with no key."""
