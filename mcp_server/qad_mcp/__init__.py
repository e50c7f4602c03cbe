"""qad's MCP server: thin tools over runs, sweeps, costs, papers and machines."""
