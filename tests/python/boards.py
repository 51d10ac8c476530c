"""Boards for the tests of --remote, both on this machine.

Each has a folder `bin` with the program that leads to it, and a temporary folder of its own.
"""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Board:
    address: str
    folder: Path

    def __post_init__(self):
        self.scratch = self.folder / "the board's tmp"
        self.scratch.mkdir()
        (self.folder / "bin").mkdir()
        self.environment = {"PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}"}

    def add_program(self, name, script):
        path = self.folder / "bin" / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)


def phone(folder):
    """A stand-in for `adb`, which has Android's own shell and tools behind it."""
    board = Board("adb://serial-1", folder)
    tools = folder / "system"
    tools.mkdir()
    (tools / "sh").symlink_to(shutil.which("mksh"))
    for name in ["cat", "chmod", "mkdir", "rm", "uname", "wc"]:
        (tools / name).symlink_to(shutil.which("toybox"))
    board.add_program(
        "adb",
        f"""
        if [ "$1" = -s ]; then
          [ "$2" = serial-1 ] || {{ echo "adb: device '$2' not found" >&2; exit 1; }}
          shift 2
        fi
        [ "$1" = shell ] && shift && cd / || exit 1
        env -i PATH={shlex.quote(str(tools))} TMPDIR={shlex.quote(str(board.scratch))} sh -c "$*"
        """,
    )
    return board


@contextmanager
def ssh_board(folder):
    """A real sshd on loopback. It and its client read no keys or settings but those made here."""
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    board = Board(f"ssh://{getpass.getuser()}@127.0.0.1:{port}", folder)
    for key in ["host", "user"]:
        subprocess.run(["ssh-keygen", "-qted25519", "-N", "", "-f", folder / key], check=True)
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "client").write_text(
        f"""
        IdentityFile {folder}/user
        IdentitiesOnly yes
        IdentityAgent none
        UserKnownHostsFile {folder}/known
        KexAlgorithms curve25519-sha256
        """
    )
    board.add_program("ssh", f'exec {shutil.which("ssh")} -F {folder}/client "$@"')
    # The login prints a banner on its standard output, as some boards' do.
    (folder / "server").write_text(
        f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/user.pub
        AuthenticationMethods publickey
        StrictModes no
        PermitUserRC no
        PidFile none
        SetEnv "TMPDIR={board.scratch}" HOME={folder}
        ForceCommand printf Welcome; eval "$SSH_ORIGINAL_COMMAND"
        """
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # Where sshd confines itself before a login.
    log = folder / "log"
    log.touch()
    with subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", folder / "server", "-E", log]) as server:
        try:
            while "listening" not in log.read_text():
                assert server.poll() is None, log.read_text()
                time.sleep(0.01)
            yield board
        finally:
            server.terminate()
