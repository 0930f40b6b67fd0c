"""A Jupyter server whose kernels are forked from a process that has imported the slow libraries, and none of ours.

That spares each browser test two seconds. The servers of the hub and of other environments start theirs as usual.
"""

import multiprocessing
import os
import signal
import sys
from contextlib import suppress

_IMPORTED = ["ipykernel.ipkernel", "ipykernel.zmqshell", "ipywidgets", "openai", "anthropic", "genai_prices", "bs4"]
_forks = multiprocessing.get_context("forkserver")


class _Kernel:
    """As much of Popen as Jupyter uses."""

    stdin = stdout = stderr = None

    def __init__(self, command, env, cwd=".", **_):
        self._process = _forks.Process(target=_serve, args=(command[3:], cwd, env))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self):
        self._process.join()
        return self.poll()

    def send_signal(self, number):
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def terminate(self):
        self.send_signal(signal.SIGTERM)


def _serve(arguments, cwd, env):
    os.setsid()
    os.chdir(cwd)
    os.environ.update(env, JPY_PARENT_PID=str(os.getppid()))
    sys.argv[1:] = arguments
    from ipykernel.kernelapp import launch_new_instance

    launch_new_instance()


def install():
    from jupyter_client.provisioning import local_provisioner

    usual = local_provisioner.launch_kernel

    def launch(command, **options):
        return (_Kernel if "ipykernel_launcher" in command else usual)(command, **options)

    _forks.set_forkserver_preload(_IMPORTED)
    local_provisioner.launch_kernel = launch
    # Until a kernel has left the server's process group, a signal to its group would reach the tests too.
    os.getpgid = lambda pid: pid
