"""Running the live view in a tmux server of the test's own."""
import re
import shlex
import subprocess

from common import ENVIRONMENT, Case, eventually, program


class TerminalCase(Case):
    def tmux(self, *arguments):
        """The socket's path is relative, since it may be only about a hundred bytes long."""
        return subprocess.run(["tmux", "-u", "-f", "/dev/null", "-S", "socket", *map(str, arguments)],
                              cwd=self.folder, env={**ENVIRONMENT, "SHELL": "/bin/sh"}, check=True,
                              capture_output=True, text=True).stdout

    def watch(self, *patients, size=(110, 30), options=(), redirection=""):
        command = shlex.join([program("TOP"), "-d", "0.1", *options,
                              *(str(it.pid) for it in patients)])
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1],
                  f"{command} {redirection}; echo status $?; exec cat")
        self.addCleanup(self.tmux, "kill-server")

    def see(self, pattern):
        def look():
            self.shown = self.tmux("capture-pane", "-p")
            return re.search(pattern, self.shown, re.MULTILINE)
        try:
            return eventually(look)
        except AssertionError:
            self.fail(f"no {pattern!r} in:\n{self.shown}")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def see_words(self, sentence):
        """Wherever the lines are broken."""
        self.see(r"\s+".join(map(re.escape, sentence.split())))
