"""The live view, in a tmux server of the test's own."""
import os
import pty
import re
import shlex
import subprocess
import unittest

from common import ENVIRONMENT, Case, eventually, program


class Screen(Case):
    def tmux(self, *arguments):
        """The socket's path is relative, since it may be only about a hundred bytes long."""
        return subprocess.run(["tmux", "-u", "-f", "/dev/null", "-S", "socket", *map(str, arguments)],
                              cwd=self.folder, env={**ENVIRONMENT, "SHELL": "/bin/sh"}, check=True,
                              capture_output=True, text=True).stdout

    def watch(self, *patients, size=(110, 30), redirection=""):
        command = shlex.join([program("TOP"), "-d", "0.1", *(str(it.pid) for it in patients)])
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

    def test_figures_and_orders(self):
        self.watch(self.start("table 20000 large", "weak 400 lumpy", "table 300 busy", "look_up"))
        self.see(r"^large +u64 +20000 +\d+ KiB +0 +0 +0 +- +0\n.*\n.*\n$")
        self.see(r"^busy +u64 +300 .* [\d.]+k? +7[45]\.\d +[\d.]+k?$")
        self.see(r"^lumpy +obj +400 .* weak hash$")
        self.see(r"3 tables, 1 with findings, 20700 entries")
        for key, order in ("a", "busy"), ("f", "lumpy"), ("n", "busy"), ("e", "large"):
            self.press(key)
            self.see(rf"^TABLE.*\n{order}")
        self.press("q")
        self.see("status 0")

    def test_tables_come_and_go(self):
        patient = self.start("settle")
        self.watch(patient)
        self.see("no tables")
        self.press("Enter", "Down", "End")
        patient.do("table 7")
        self.see(r"^make_table@patient.c:\d+ +u64 +7 ")
        self.press("Enter")
        self.see("not tracked")
        patient.do("free")
        self.see("has been freed")
        self.press("Enter")
        self.see("no tables")

    def test_a_table_that_wakes_among_thousands(self):
        patient = self.start("tables 3000 idle", "table 300 waking")
        self.watch(patient)
        self.see(r"^3001 tables(.|\n)*^waking +u64 +300 .* - +0$")
        patient.do("look_up", "table 1 late")
        self.see(r"^3002 tables(.|\n)*^waking .* 7[45]\.\d ")

    def test_details(self):
        self.watch(self.start("table 30000 first", "table 20000 second", "settle"), size=(80, 24))
        self.see("second")
        self.press("Down", "Enter")
        self.see(r'Table "second"(.|\n)*\d% +#+\|')
        self.press("PageDown")
        self.see(r"growth at")
        self.press("End")
        self.see(r"resize pauses(.|\n)*stack.*\n +make_table.*\(patient\+0x\w+\)(.|\n)* serve")
        self.press("Escape")
        self.see("^TABLE")

    def test_selection_scrolls_and_stays_with_its_table(self):
        patient = self.start(*(f"table {n} t{n:02}" for n in range(40)))
        self.watch(patient, size=(80, 12))
        self.see("40 tables")
        self.press("n", "End", "Up")
        self.see(r"^t38.*\nt39")
        patient.do("table 1 a")
        self.see("41 tables")
        self.press("Enter")
        self.see('Table "t38"')

    def test_small_and_resized_windows(self):
        self.watch(self.start("table 500 cache"), size=(30, 5))
        self.see(r"^TABLE +ENTRIES +BYTES\ncache +500 ")
        for key in "Enter", "Enter":
            self.press(key)
            for size in (1, 1), (2, 40), (200, 2), (7, 3), (120, 30):
                self.resize(*size)
                self.press("Down", "PageUp")
        self.see(r"LOOKUP/s +HIT% +CALLS/s +FINDINGS\ncache +u64")

    def test_process_ends(self):
        patients = [self.start(f"table 5 {name}") for name in ("one", "two")]
        self.watch(*patients)
        self.see(rf"^ *{patients[0].pid} one .*\n *{patients[1].pid} two")
        patients[0].end()
        self.see(rf"1 of 2 processes(.|\n)*FINDINGS\n *{patients[1].pid} two")
        patients[1].end()
        self.see(r"have ended(.|\n)*two +u64 +5 ")
        self.press("Enter")
        self.see("has ended")
        self.press("q")
        self.see("status 0")

    def test_a_name_stays_text(self):
        self.watch(self.start(b"table 1 a\x1b]2;title\x07\x1b[2J\r\xff\xc2\x9b\xe2\x80\xae%s",
                              "table 1 " + "表" * 300))
        self.see(r"^a\?\]2;title\?\?\[2J\?\ufffd\?\?%s +u64 +1 ")
        self.see(r"^表+\+ +u64 +1 ")
        self.press("n", "Enter")
        self.see(r'Table "a\\x1b\]2;title')
        self.assertNotIn("title", self.tmux("display-message", "-p", "#{pane_title}"))

    def test_keys_come_from_the_terminal_under_xargs(self):
        self.watch(self.start("table 1 cache"), redirection="</dev/null")
        self.see("^TABLE.*\ncache")
        self.press("q")
        self.see("status 0")


class OtherTerminals(Case):
    def run_on(self, term, *arguments):
        ours, theirs = pty.openpty()
        process = subprocess.Popen(
            [program("TOP"), *arguments, str(self.start("table 1 cache").pid)], stdin=theirs,
            stdout=theirs, stderr=theirs, env={**ENVIRONMENT, "TERM": term})
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        os.close(theirs)
        return process, open(ours, "rb", buffering=0)

    def read_until(self, terminal, text):
        seen = b""
        while text not in seen:
            seen += terminal.read(4096)
        return seen

    def test_one_that_cannot_show_the_view_gets_a_report(self):
        for term in "dumb", "no-such-terminal":
            process, terminal = self.run_on(term)
            with terminal:
                self.assertNotIn(b"\x1b", self.read_until(terminal, b"cache"))
                self.assertEqual(process.wait(), 0)

    def test_it_ends_when_its_terminal_does(self):
        """This is not its controlling terminal, so it gets no SIGHUP."""
        process, terminal = self.run_on("xterm")
        with terminal:
            self.read_until(terminal, b"cache")
        self.assertEqual(process.wait(), 0)


unittest.main()
