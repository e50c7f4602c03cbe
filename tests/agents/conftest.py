import secrets
from contextlib import contextmanager

import pytest

from qad_agents.request import new_request
from qad_agents.session import investigate
from qad_agents.store import Store
from qad_agents.toolbox import connect
from tests.agents.scripted import SMALL
from tests.infra.fixtures import _no_real_account, sshd, vm  # noqa: F401


@pytest.fixture(scope="module", autouse=True)
def _keywords_only():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QAD_EMBEDDING_MODEL", "none")
        yield


class Bench:
    """Searches that share one `qad mcp`, and so its start-up."""

    def __init__(self, out, toolbox):
        self.out, self.toolbox, self.store = out, toolbox, None

    def start(self, goal="Is quantum better on the demo?", flow_run_id=None, **fields):
        self.store = Store(self.out, secrets.token_hex(4))
        request = new_request(self.out, **{"goal": goal, "spec": SMALL} | fields)
        return investigate(self.store, request, flow_run_id=flow_run_id, toolbox=self.toolbox)

    def resume(self, flow_run_id=None):
        return investigate(self.store, None, flow_run_id=flow_run_id, toolbox=self.toolbox)

    def __call__(self, *goal, **fields):
        self.start(*goal, **fields)
        return self.store.answer()

    def tools(self):
        entries = self.store.case().transcript
        return [entry.text.split()[0] for entry in entries if entry.kind == "tool"]


@pytest.fixture(scope="session")
def open_bench():
    @contextmanager
    def open_(out):
        with connect(out) as toolbox:
            yield Bench(out, toolbox)

    return open_
