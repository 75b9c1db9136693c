"""Real conversations, monitors' scores and topics, as they are read for a spreadsheet or the API."""
