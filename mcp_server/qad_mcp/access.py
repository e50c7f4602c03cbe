"""How a client reaches the server: its address, its token, and a configuration to paste."""

import sys
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from qad_core.base.settings import Settings
from qad_core.base.web import LOOPBACK, bearer_token


class McpSettings(Settings):
    mcp_token: SecretStr | None = None


def url(port: int) -> str:
    return f"http://{LOOPBACK}:{port}/mcp"


def token() -> str:
    return bearer_token("mcp", McpSettings().mcp_token)


def stdio_config(workspace: Path, options: list[str]) -> dict[str, Any]:
    """Clients start servers with a bare environment, so every path is whole."""
    arguments = ["mcp", "--workspace", str(workspace), *options]
    home = {"QAD_HOME": str(Settings().home)}
    return _config(command=str(Path(sys.argv[0]).absolute()), args=arguments, env=home)


def http_config(port: int) -> dict[str, Any]:
    return _config(type="http", url=url(port), headers={"Authorization": f"Bearer {token()}"})


def _config(**server: Any) -> dict[str, Any]:
    return {"mcpServers": {"qad": server}}
