"""Runs Codex, holding back its output from `turn/started` on until SIGUSR1, to widen a short gap."""

import signal
import subprocess
import sys

codex = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
for line in codex.stdout:
    if b'"method":"turn/started"' in line:
        signal.sigwait([signal.SIGUSR1])
    sys.stdout.buffer.write(line)
    sys.stdout.buffer.flush()
