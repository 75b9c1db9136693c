"""The record of every model call: who made it, its tokens and its list price."""
