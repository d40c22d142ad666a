"""A one-node Slurm on loopback, with private paths, for as long as the tests need it."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.training.bench import wait_for

_SEARCH_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
_PROGRAMS = ("mungekey", "munged", "slurmctld", "slurmd", "sbatch", "srun", "squeue", "scontrol")

_CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthInfo=socket={home}/munge.sock,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
MailProg=/bin/true
MessageTimeout=60
JobRequeue=0
KillWait=120
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=24 RealMemory=8000 Gres=gpu:1
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=other Nodes=ALL State=UP GraceTime=10
PartitionName=urgent Nodes=ALL State=UP PriorityTier=2 PreemptMode=OFF
"""


@pytest.fixture(scope="module")
def _daemons():
    missing = [name for name in _PROGRAMS if not shutil.which(name, path=_SEARCH_PATH)]
    if missing or os.geteuid() != 0:
        reason = f"Slurm needs {', '.join(missing) or 'root'}"
        (pytest.fail if os.environ.get("LANDSCAPE_REQUIRE_SLURM") == "1" else pytest.skip)(reason)
    with ExitStack() as cleanup:
        # munged refuses a socket below pytest's folders, which others cannot enter.
        home = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        home.chmod(0o755)
        host = socket.gethostname().partition(".")[0]
        (home / "slurm.conf").write_text(_CONFIG.format(home=home, host=host, ports=_free_ports()))
        (home / "gres.conf").write_text("Name=gpu File=/dev/null\n")  # Slurm has one; torch none
        patch = cleanup.enter_context(pytest.MonkeyPatch.context())
        for name in [name for name in os.environ if name.startswith(("SLURM", "SBATCH", "SQUEUE"))]:
            patch.delenv(name)
        patch.setenv("SLURM_CONF", str(home / "slurm.conf"))
        patch.setenv("PATH", _SEARCH_PATH)
        log = cleanup.enter_context((home / "log").open("a"))

        def start(*command):
            daemon = subprocess.Popen(command, stdout=log, stderr=log, cwd=home)
            cleanup.callback(daemon.wait)
            cleanup.callback(daemon.terminate)
            daemons.append(daemon)

        def all_alive():
            assert all(daemon.poll() is None for daemon in daemons), (home / "log").read_text()
            return True

        daemons = []
        subprocess.run(["mungekey", "--create", f"--keyfile={home}/munge.key"], check=True)
        files = (f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed"))
        start("munged", "--foreground", f"--socket={home}/munge.sock", *files)
        wait_for(lambda: all_alive() and (home / "munge.sock").exists())
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_for(lambda: all_alive() and "idle" in _output("sinfo", "--format=%T"))
        yield


@pytest.fixture
def slurm(_daemons):
    """Runs one of Slurm's commands, and returns what it printed."""
    yield lambda *command: subprocess.check_output(command, text=True)
    subprocess.run(["scancel", "--user=root", "--full", "--signal=KILL"])
    wait_for(lambda: not _output("squeue", "--noheader"))


def _output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def _free_ports():
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        return one.getsockname()[1], two.getsockname()[1]
