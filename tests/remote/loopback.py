"""A real sshd on loopback with throwaway keys, behind a relay that can delay or cut the link."""

import getpass
import os
import queue
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"
SSHD = shutil.which("sshd", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/usr/local/sbin")


def why_no_sshd():
    if not (SSHD and shutil.which("ssh") and shutil.which("ssh-keygen")):
        return "OpenSSH's server or client is not installed (openssh-server, openssh-client)"
    return None


def worker_command(home):
    """Starts this checkout's worker with its own settings, plugins and store."""
    settings = f"TILETUNE_HOME={home}", f"PYTHONPATH={os.pathsep.join(filter(None, sys.path))}"
    return shlex.join(["env", *settings, sys.executable, "-m", "tiletune", "worker"])


def new_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


class Relay:
    """Listens on loopback, and gives each connection a process that runs `command`, as inetd does.

    `delay_s` is added each way. While `refusing`, connections are closed at once; while `frozen`, nothing passes.
    """

    def __init__(self, command):
        self.delay_s, self.refusing, self.frozen = 0.0, False, False
        self.processes = []
        self._command, self._sockets = command, []
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        while self._sockets:
            with self._sockets.pop() as connection, suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        with self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
        self.cut()
        for process in self.processes:
            process.terminate()
            process.wait()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                if self.refusing:
                    client.close()
                    continue
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                ours, theirs = socket.socketpair()
                with theirs:
                    self.processes.append(subprocess.Popen(self._command, stdin=theirs, stdout=theirs))
                self._sockets += [client, ours]
                for source, target in (client, ours), (ours, client):
                    in_transit = queue.SimpleQueue()
                    threading.Thread(target=self._take, args=(source, in_transit), daemon=True).start()
                    threading.Thread(target=self._give, args=(in_transit, target), daemon=True).start()

    def _take(self, source, in_transit):
        with suppress(OSError):
            while data := source.recv(2**16):
                in_transit.put((time.monotonic() + self.delay_s, data))
        in_transit.put(None)

    def _give(self, in_transit, target):
        with suppress(OSError):
            for due, data in iter(in_transit.get, None):
                time.sleep(max(0, due - time.monotonic()))
                if not self.frozen:
                    target.sendall(data)
            if not self.frozen:
                target.shutdown(socket.SHUT_WR)


class Server(Relay):
    """With `bin` first on the path, `ssh` knows this server and its key, and none of the user's own settings."""

    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "bin"
        host_key = new_key(folder / "host_key")
        (folder / "authorized_keys").write_text(new_key(folder / "user_key"))
        (folder / "banner").write_text("Welcome. Permission denied (to intruders).\n")
        (folder / "sshd_config").write_text(f"""
            HostKey {folder}/host_key
            AuthorizedKeysFile {folder}/authorized_keys
            Banner {folder}/banner
            AuthenticationMethods publickey
            StrictModes no
            UsePAM no
        """)
        if os.geteuid() == 0:
            # Root's sshd needs this, and a container has had no service manager to make it.
            Path("/run/sshd").mkdir(exist_ok=True)
        super().__init__([SSHD, "-i", "-f", folder / "sshd_config", "-E", folder / "sshd.log"])
        self.address = f"ssh://{getpass.getuser()}@{LOOPBACK}:{self.port}"
        (folder / "known_hosts").write_text(f"[{LOOPBACK}]:{self.port} {host_key}")
        (folder / "ssh_config").write_text(f"""
            IdentityFile {folder}/user_key
            IdentitiesOnly yes
            IdentityAgent none
            UserKnownHostsFile {folder}/known_hosts
            GlobalKnownHostsFile /dev/null
        """)
        self.bin.mkdir()
        ssh = shlex.join([shutil.which("ssh"), "-F", str(folder / "ssh_config")])
        (self.bin / "ssh").write_text(f'#!/bin/sh\nexec {ssh} "$@"\n')
        (self.bin / "ssh").chmod(0o755)
