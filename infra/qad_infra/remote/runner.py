"""Send a job to a machine, run it, and bring its run folder home."""

import json
import pickle
import re
import secrets
import shlex
import shutil
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from qad_core.base.errors import QadError
from qad_core.base.files import atomic_folder, scratch_folder
from qad_core.base.progress import Progress, unheard
from qad_core.runs.store import SavedRun
from qad_core.sweeps.journal import Journal
from qad_infra import leases, machines
from qad_infra.records import Lease, now
from qad_infra.remote import build
from qad_infra.remote.drivers import read_driver
from qad_infra.remote.job import RemoteJob
from qad_infra.settings import state_folder
from qad_infra.ssh import Connection, Unreachable, readable

MAX_SECONDS = 7 * 24 * 3600
CARD_SECONDS = 600
MAX_RESULT_BYTES = 20 * 2**30


@dataclass(frozen=True)
class Watcher:
    """Follows a job. Any of these may raise, which stops the job on the machine too."""

    say: Callable[[str], None] = lambda _step: None
    progress: Progress = unheard
    tick: Callable[[], None] = lambda: None


def run_job(machine: str, job: RemoteJob, watcher: Watcher) -> SavedRun:
    """Run a job. A machine that was leased for one run is deleted once the results are home."""
    lease = machines.lease_of(machine)
    with _sole_use(lease):
        with machines.connection(machine, lease) as link, scratch_folder() as scratch:
            saved = _run(link, job, lease, scratch, watcher)
        if lease and lease.delete_after_run:
            # The results are safe, and the reaper takes over a deletion that fails.
            with suppress(QadError):
                leases.delete(lease.name, "Its run's results are home.")
    return saved


@contextmanager
def _sole_use(lease: Lease | None) -> Iterator[None]:
    """A machine that is deleted after one run must not be running a second one then."""
    if lease is None or not lease.delete_after_run:
        yield
        return
    try:
        held = FileLock(state_folder("locks") / lease.name).acquire(timeout=0)
    except Timeout:
        raise QadError(f"{lease.name} is leased for one run, which is under way.") from None
    with held:
        yield


def _install(
    link: Connection, root: str, job: RemoteJob, needs_gpu: bool, scratch: Path, watcher: Watcher
) -> str:
    """Install this build and try the GPU. Return the command that runs one of qad's modules."""
    driver = read_driver(link, required=needs_gpu)
    python = build.environment(link, root, job.specs, driver, watcher.tick)
    variables = f"PYTHONPATH={build.send_source(link, root, scratch)}", f"QAD_HOME={root}/home"
    module = f"export {shlex.join(variables)}; exec {shlex.quote(python)} -m"
    if driver:
        command = build.script(root, f"{module} qad_infra.remote.card")
        result = link.run(command, CARD_SECONDS, tick=watcher.tick)
        problem = link.failure("Trying the GPU", result)
        if result.exit_code == 0:
            watcher.say(f"The GPU works: {readable(result.stdout).strip()}")
        elif needs_gpu:
            raise problem
        elif all(spec.quantum.backend != "lightning.gpu" for spec in job.specs):  # needs no torch
            watcher.say(f"{problem}\nThe job runs on its CPUs.")
            return f"export CUDA_VISIBLE_DEVICES=; {module}"
    return module


def _run(
    link: Connection, job: RemoteJob, lease: Lease | None, scratch: Path, watcher: Watcher
) -> SavedRun:
    watcher.say(f"Installing this build on {link.name}")
    try:
        root = build.enter(link)
        module = _install(link, root, job, bool(lease and lease.quote.gpus), scratch, watcher)
    except QadError as error:
        if lease is None or isinstance(error, Unreachable):
            raise
        if leases.delete_if_unused(lease.name, "Its set-up for the first job failed.").unused:
            raise QadError(f"{error}\n{lease.name} held nothing, so qad deletes it.") from error
        raise
    if lease:
        leases.mark_used(lease.name)
    folder = f"job-{secrets.token_hex(6)}"
    link.check(build.script(root, f"mkdir {folder}"), 60, "Making the job's folder")
    try:
        watcher.say("Sending the spec and the data")
        with (scratch / "job.pickle").open("wb") as stream:
            pickle.dump(job, stream, protocol=5)
        link.put(scratch / "job.pickle", f"{root}/{folder}/job.pickle")
        body = f"{module} qad_infra.remote.job {folder}"
        watcher.say("Running")
        seconds = (lease.ends_at - now()).total_seconds() if lease else MAX_SECONDS
        follow = _progress_reader(watcher.progress)
        result = link.run(build.script(root, body), seconds, on_output=follow, tick=watcher.tick)
        if result.exit_code != 0:
            raise link.failure("The job", result)
        watcher.say("Bringing the results home")
        link.get(f"{root}/{folder}/home.tar.gz", scratch / "home.tar.gz")
    finally:
        with suppress(Unreachable):
            link.run(build.script(root, f"rm -rf {folder}"), 60)
    return unpack(scratch / "home.tar.gz", job.out)


def _progress_reader(progress: Progress) -> Callable[[bytes], None]:
    def read(data: bytes) -> None:
        if counts := re.findall(rb"progress (\d{1,9}) (\d{1,9})\n", data):
            progress(*map(int, counts[-1]))

    return read


def unpack(archive: Path, out: Path) -> SavedRun:
    """Save what a machine sent back. It is data from elsewhere: plain files, inside one folder."""
    try:
        with tarfile.open(archive) as packed, scratch_folder() as scratch:
            entries = packed.getmembers()
            if not all(entry.isfile() or entry.isdir() for entry in entries):
                raise ValueError("it holds a link or a device")
            if sum(entry.size for entry in entries) > MAX_RESULT_BYTES:
                raise ValueError(f"it is larger than {MAX_RESULT_BYTES // 2**30} GiB")
            packed.extractall(scratch, filter="data")
            outcome = json.loads(Path(scratch, "outcome.json").read_bytes())
            if not re.fullmatch(r"\w[\w.+-]*", outcome["run_id"]):
                raise ValueError("its run id is no folder's name")
            SavedRun(Path(scratch, "run")).any_summary()
            with atomic_folder(out / outcome["run_id"]) as folder:
                shutil.copytree(Path(scratch, "run"), folder, dirs_exist_ok=True)
        for cell, seed, result in outcome["results"]:
            Journal(out).save(cell, seed, json.loads(result))
    except (tarfile.TarError, OSError, ValueError, KeyError, TypeError) as error:
        raise QadError(f"Cannot save what the machine sent back: {error}.") from error
    return SavedRun(out / outcome["run_id"])
