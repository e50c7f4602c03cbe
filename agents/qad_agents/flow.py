"""The agents as a Prefect flow."""

FLOWS: tuple = ()
