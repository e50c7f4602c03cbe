"""Paid quantum devices: the account at IBM, the plan of jobs, and their way through the ledger."""
