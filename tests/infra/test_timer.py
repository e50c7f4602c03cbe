import subprocess

import pytest

from qad_core.base.errors import QadError
from qad_infra import leases
from qad_infra.settings import state_folder
from tests.infra.fixtures import CRONTAB, age, approved, ask, configure, rent
from tests.infra.provider import KEY

MINE = "0 3 * * * my-backup\n"


def test_cron_reaps_from_a_bare_environment_until_no_lease_is_open(provider, stand_in):
    table = stand_in("crontab", CRONTAB) / "table"
    table.write_text(MINE)
    configure(reaper="cron")
    first, second = rent(), rent()
    mine, line = table.read_text().splitlines(keepends=True)
    assert mine == MINE and line.startswith("* * * * * ") and KEY not in line

    leases.delete(first, "Done.")
    assert line in table.read_text()
    age(second, hours=1)
    (state_folder() / "reap.log").mkdir()  # No log can be opened.
    subprocess.run(["/bin/sh", "-c", line.removeprefix("* * * * * ")], env={}, check=True)
    assert provider.names() == []
    assert table.read_text() == MINE


def test_systemd_gets_a_timer_and_loses_it(provider, stand_in, tmp_path):
    calls = stand_in("systemctl", '#!/bin/sh\necho "$@" >> "$(dirname "$0")/calls"\n') / "calls"
    configure(reaper="systemd")
    name = rent()
    units = tmp_path / "config/systemd/user"
    service, timer = sorted(units.iterdir())
    assert "reap.sh" in service.read_text() and "OnCalendar=minutely" in timer.read_text()
    assert f"--user enable --now {timer.name}" in calls.read_text()
    leases.delete(name, "Done.")
    assert f"--user disable --now {timer.name}" in calls.read_text()
    assert list(units.iterdir()) == []


def test_without_a_timer_nothing_is_asked(provider, stand_in):
    configure(reaper="systemd")
    with pytest.raises(QadError, match="nothing would delete a machine"):
        ask()


def test_an_unreadable_crontab_is_left_alone_and_nothing_is_rented(provider, stand_in):
    script = '#!/bin/sh\n[ "$1" = - ] && touch "$(dirname "$0")/written"\necho denied >&2; exit 1\n'
    folder = stand_in("crontab", script)
    configure(reaper="cron")
    assert "Cannot read the crontab" in leases.carry_out(approved().id).note
    assert provider.created == [] and not (folder / "written").exists()
