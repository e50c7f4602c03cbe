"""`qad up`: a Prefect server, and the runner that serves qad's deployments."""
