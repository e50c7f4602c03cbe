"""The commands for approvals and machines."""
