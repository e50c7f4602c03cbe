import sqlite3
from contextlib import closing

import pytest

from qad_infra.ledger import transaction
from qad_infra.settings import settings_file, state_folder
from tests.infra.fixtures import (  # noqa: F401
    _no_real_account,
    configure,
    set_passphrase,
    stand_in,
    use_provider,
    vm,
)
from tests.infra.provider import Provider


def _forget_machines():
    settings_file().unlink(missing_ok=True)
    with transaction():
        path = state_folder() / "ledger.sqlite"
    with closing(sqlite3.connect(path, timeout=120)) as database, database:
        database.execute("DELETE FROM entries")


@pytest.fixture
def cloud(up, vm):  # noqa: F811
    """The fake provider, set up for the shared `qad up` with an empty ledger."""
    _forget_machines()
    with Provider() as fake:
        use_provider(fake, vm)
        yield fake
        _forget_machines()


@pytest.fixture
def device_cap(up):
    """A cap on device seconds and a passphrase for the shared `qad up`, but no IBM account."""
    _forget_machines()
    configure(device_seconds_cap=100)
    set_passphrase()
    yield
    _forget_machines()
