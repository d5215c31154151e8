"""Runs a command with loopback as its only network, where Linux allows that.

The tests turn off the outside traffic of Codex and the hosts. This makes sure of it.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1

command = sys.argv[1:]
if command[0] == "--inside":
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    command = command[1:]
elif (
    shutil.which("unshare")
    and subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode == 0
):
    command = ["unshare", "--net", sys.executable, __file__, "--inside", *command]
else:
    print("No network namespace is available; running with the machine's network.", file=sys.stderr)
os.execvp(command[0], command)
