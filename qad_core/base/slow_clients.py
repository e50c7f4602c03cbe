"""Close connections whose request never arrives whole. uvicorn has no setting for this."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

SILENT_SECONDS = 10.0
REQUEST_SECONDS = 60.0


class DeadlineProtocol(H11Protocol):
    """Limits the time to send a request. The time to answer it has no limit."""

    _closing: asyncio.TimerHandle | None = None
    _whole_by: float | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._set_deadline(receiving=True)

    def handle_events(self) -> None:
        super().handle_events()
        request = self.cycle
        self._set_deadline(request is None or request.more_body or request.response_complete)

    def connection_lost(self, exc: Exception | None) -> None:
        self._set_deadline(receiving=False)
        super().connection_lost(exc)

    def _set_deadline(self, receiving: bool) -> None:
        if self._closing:
            self._closing.cancel()
        if not receiving:
            self._whole_by = None
            return
        now = self.loop.time()
        self._whole_by = self._whole_by or now + REQUEST_SECONDS
        deadline = min(now + SILENT_SECONDS, self._whole_by)
        self._closing = self.loop.call_at(deadline, self.transport.close)
