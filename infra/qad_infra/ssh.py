"""Commands and files over SSH, with a pinned host key, time limits and bounded output."""

import logging
import select
import shlex
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import paramiko
from pydantic import Field

from qad_core.base.errors import QadError
from qad_core.base.text import printable
from qad_infra import keys
from qad_infra.records import LedgerRecord
from qad_infra.settings import Host

CONNECT_SECONDS = 20
STALL_SECONDS = 120
MAX_OUTPUT_BYTES = 16_384

# sshd leaves a command running when its channel closes. So a watcher holds standard input, and
# kills the command's process group once that ends: on a timeout, and if this process dies.
# A command may fail on its closed output before the watcher has woken, so after a failure the
# shell looks at standard input itself: briefly, unless the status is that of a broken pipe.
_WATCHED = """exec 3<&0
{ read -r _ <&3; kill -s KILL -- "-$$"; } >/dev/null 2>&1 &
watcher=$!
"${SHELL:-/bin/sh}" -c "$1" </dev/null 3<&-
code=$?
kill "$watcher"
case $code in 141) patience=10 ;; *) patience=0.1 ;; esac
[ "$code" = 0 ] || ! timeout "$patience" cat <&3 >/dev/null 2>&1 || kill -s KILL -- "-$$"
exit "$code"
"""

# paramiko logs a traceback for each failure that it also raises.
logging.getLogger("paramiko").setLevel(logging.CRITICAL)


class Unreachable(QadError):
    """No login or a broken connection, which a machine that is still booting also causes."""


class CommandResult(LedgerRecord):
    exit_code: int | None = Field(description="Null if the command was stopped at its time limit.")
    timed_out: bool
    stdout: str
    stderr: str
    truncated: bool = Field(description="Whether the middle of a stream was left out.")


class _HeadAndTail:
    """The start and the end of a stream, in bounded memory."""

    def __init__(self, limit: int) -> None:
        self.half, self.kept, self.dropped = limit // 2, bytearray(), 0

    def add(self, data: bytes) -> None:
        self.kept += data
        if (excess := len(self.kept) - 2 * self.half) > 0:
            del self.kept[self.half : self.half + excess]
            self.dropped += excess

    def text(self) -> str:
        gap = f"\n[{self.dropped:,} bytes left out]\n".encode() if self.dropped else b""
        return (self.kept[: self.half] + gap + self.kept[self.half :]).decode(errors="replace")


class Connection:
    def __init__(self, name: str, host: Host, transport: paramiko.Transport) -> None:
        self.name, self.host, self.transport = name, host, transport

    def run(
        self,
        command: str,
        timeout: float,
        *,
        stdin: str | None = None,
        limit: int = MAX_OUTPUT_BYTES,
        on_output: Callable[[bytes], None] | None = None,
        tick: Callable[[], None] | None = None,
    ) -> CommandResult:
        """Run a shell command, and kill it after `timeout` seconds.

        `on_output` gets standard output as it comes. `tick` is called many times a second, and
        stops the command by raising. A command that gets `stdin` is left running at its time limit.
        """
        deadline, out, err = time.monotonic() + timeout, _HeadAndTail(limit), _HeadAndTail(limit)
        watched = f"exec sh -c {shlex.quote(_WATCHED)} sh {shlex.quote(command)}"
        sent = watched if stdin is None else command
        with self._session(lambda channel: channel.exec_command(sent)) as channel:
            if stdin is not None:
                with suppress(OSError):  # The command has ended already, and says why.
                    channel.sendall(stdin.encode())
                channel.shutdown_write()
            last_output = time.monotonic()
            while time.monotonic() < deadline:
                if tick:
                    tick()
                ended, drained = channel.exit_status_ready(), channel.eof_received or channel.closed
                data = channel.recv(2**20) if channel.recv_ready() else b""
                errors = channel.recv_stderr(2**20) if channel.recv_stderr_ready() else b""
                out.add(data)
                err.add(errors)
                if data and on_output:
                    on_output(data)
                if data or errors:
                    last_output = time.monotonic()
                # A job left in the background keeps the streams open after the command's end.
                elif ended and (drained or time.monotonic() - last_output > 2):
                    break
                elif drained:
                    channel.status_event.wait(0.05)
                else:
                    select.select([channel], [], [], 0.05)
            code = channel.exit_status if channel.exit_status_ready() else None
            if code == -1 and not self.transport.is_active():
                raise Unreachable(f"The connection to {self.name} broke during the command.")
        return CommandResult(
            exit_code=code,
            timed_out=code is None,
            stdout=out.text(),
            stderr=err.text(),
            truncated=bool(out.dropped or err.dropped),
        )

    def check(
        self, command: str, timeout: float, doing: str, tick: Callable[[], None] | None = None
    ) -> str:
        """Return the output of a command that must succeed."""
        result = self.run(command, timeout, tick=tick)
        if result.exit_code != 0:
            raise self.failure(doing, result)
        return result.stdout

    def failure(self, doing: str, result: CommandResult) -> QadError:
        how = "ran out of time" if result.timed_out else f"ended with code {result.exit_code}"
        return QadError(f"{doing} on {self.name} {how}. {readable(result.stderr[-1500:])}".strip())

    def put(self, local: Path, remote: str) -> None:
        with self._files() as files:
            files.put(str(local), remote)

    def get(self, remote: str, local: Path) -> None:
        with self._files() as files:
            files.get(remote, str(local))

    @contextmanager
    def _files(self) -> Iterator[paramiko.SFTPClient]:
        with self._session(lambda channel: channel.invoke_subsystem("sftp")) as channel:
            yield paramiko.SFTPClient(channel)

    @contextmanager
    def _session(self, start: Callable[[paramiko.Channel], None]) -> Iterator[paramiko.Channel]:
        try:
            with self.transport.open_session(timeout=CONNECT_SECONDS) as channel:
                channel.settimeout(STALL_SECONDS)
                # paramiko would wait for ever for the answer to the request.
                time_limit = threading.Timer(STALL_SECONDS, channel.close)
                time_limit.start()
                try:
                    start(channel)
                finally:
                    time_limit.cancel()
                yield channel
        except (paramiko.SSHException, OSError, EOFError) as error:
            raise Unreachable(f"SSH to {self.name} failed: {error!r}.") from error


@contextmanager
def connect(name: str, host: Host) -> Iterator[Connection]:
    """Log in with one key. The user's SSH agent and `~/.ssh` are neither read nor changed."""
    key, where = _private_key(host), f"{name} ({host.user}@{host.address}:{host.port})"
    try:
        link = socket.create_connection((host.address, host.port), CONNECT_SECONDS)
    except (OSError, UnicodeError) as error:
        raise Unreachable(f"Cannot reach {where}: {error}.") from error
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with link, paramiko.Transport(link) as transport:
        try:
            _prefer_pinned_type(transport, keys.pinned_key(name, host.host_key))
            transport.start_client(timeout=CONNECT_SECONDS)
            shown = transport.get_remote_server_key()
            keys.check_host_key(name, [shown.get_name(), shown.get_base64()], host.host_key)
            transport.auth_publickey(host.user, key)
        except paramiko.AuthenticationException as error:
            mend = "" if host.key_file else " Add what `qad vm key` prints to its authorized_keys."
            raise Unreachable(f"{where} refused the key.{mend}") from error
        except (paramiko.SSHException, OSError, EOFError) as error:
            raise Unreachable(f"Cannot log in to {where}: {error!r}.") from error
        transport.set_keepalive(30)
        yield Connection(name, host, transport)


def readable(text: str) -> str:
    """Keep a machine's output from reaching a terminal as commands."""
    return printable(text.replace("\r", " "), keep="\n\t")


def _prefer_pinned_type(transport: paramiko.Transport, pinned: list[str] | None) -> None:
    """A host has keys of several types, and shows the first type that is asked for."""
    if pinned:
        options, wanted = transport.get_security_options(), pinned[0].replace("ssh-rsa", "rsa-")
        options.key_types = sorted(options.key_types, key=lambda kind: not kind.startswith(wanted))


def _private_key(host: Host) -> paramiko.PKey:
    path = host.key_file.expanduser() if host.key_file else keys.private_key_file()
    try:
        return paramiko.PKey.from_path(path)
    except (OSError, ValueError, TypeError, paramiko.SSHException) as error:
        raise QadError(
            f"Cannot use {path} as a private key without a password ({type(error).__name__})."
        ) from None
