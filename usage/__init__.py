"""The monthly quota, its ledger, and reports of use and cost."""
