"""How a client reaches the server: its address, its token, and a configuration to paste."""

import re
import secrets
import sys
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import SecretStr

from qad_core.base.errors import QadError
from qad_core.base.files import atomic_file
from qad_core.base.settings import Settings

HOST = "127.0.0.1"


class McpSettings(Settings):
    mcp_token: SecretStr | None = None


def url(port: int) -> str:
    return f"http://{HOST}:{port}/mcp"


def token() -> str:
    """Return QAD_MCP_TOKEN, or else a token that is made once and only this user can read."""
    settings = McpSettings()
    path = settings.home / "mcp-token"
    origin = "QAD_MCP_TOKEN" if settings.mcp_token else path
    text = (settings.mcp_token.get_secret_value() if settings.mcp_token else _kept(path)).strip()
    if not re.fullmatch("[!-~]{16,}", text):
        raise QadError(f"{origin} must hold 16 or more ASCII characters, without spaces.")
    return text


def _kept(path: Path) -> str:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                with atomic_file(path) as temporary:
                    temporary.touch(0o600)
                    temporary.write_text(secrets.token_urlsafe(32))
        return path.read_text()
    except OSError as error:
        raise QadError(f"Cannot use {path}: {error.strerror}. QAD_HOME sets it.") from error


def stdio_config(workspace: Path) -> dict[str, Any]:
    """Clients start servers with a bare environment, so every path is whole."""
    arguments = ["mcp", "--workspace", str(workspace)]
    home = {"QAD_HOME": str(Settings().home)}
    return _config(command=str(Path(sys.argv[0]).absolute()), args=arguments, env=home)


def http_config(port: int) -> dict[str, Any]:
    return _config(type="http", url=url(port), headers={"Authorization": f"Bearer {token()}"})


def _config(**server: Any) -> dict[str, Any]:
    return {"mcpServers": {"qad": server}}
