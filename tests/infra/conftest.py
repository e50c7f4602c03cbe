from tests.infra.fixtures import _no_real_account, lab, provider, sshd, stand_in, vm  # noqa: F401
