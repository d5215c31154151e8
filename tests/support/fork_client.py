"""Asks the fork server for a command.

As a script, this stands in for `codex-workflow` where a shell starts it, and passes on no signal. Its first
argument is the descriptor of the server's socket.
"""

import json
import os
import socket
import sys

NAMESPACES = ("user", "mnt")  # in the order in which a process can join them


def ask_for_a_fork(requests, request, streams, namespaces):
    """The socket on which the child's id arrives, and later its exit status."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        socket.send_fds(requests, [json.dumps(request).encode()], [theirs.fileno(), *streams, *namespaces])
    return ours


def main(descriptor, *args):
    request = {"args": args, "cwd": os.getcwd(), "env": dict(os.environ)}
    namespaces = [os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in NAMESPACES]
    with ask_for_a_fork(socket.socket(fileno=int(descriptor)), request, (0, 1, 2), namespaces) as report:
        report.recv(32)
        return int(report.recv(32))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
