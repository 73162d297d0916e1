"""Each failure gets one line, with its cause and its remedy."""
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from common import Case, eventually, program, top

NO_SUCH_PID = 2**22 + 1
MAGIC = b"tally's beacon!\0"


class Processes(Case):
    def test_no_such_process(self):
        result = top(NO_SUCH_PID)
        self.assert_complains(result, "no such process", str(NO_SUCH_PID), "pgrep")
        self.assertEqual(result.stdout, b"")

    def test_process_that_has_ended_but_is_still_listed(self):
        patient = self.start()
        patient.kill()
        eventually(lambda: ") Z" in Path(f"/proc/{patient.pid}/stat").read_text())
        self.assert_complains(top(patient.pid), "has ended", "pgrep")

    def test_no_tally(self):
        other = self.start("ok", run=["cat"])
        self.assert_complains(top(other.pid), "no tally in", "(cat)", "name a process")

    def test_no_permission(self):
        patient = self.start("hide")
        with tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o755)
            user = {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}
            result = subprocess.run([shutil.copy(program("TOP"), folder), str(patient.pid)],
                                    capture_output=True, **user)
        self.assert_complains(result, "no permission", "sudo")

    def start_other_build(self, version=None, under=()):
        path = Path(self.copy("STATIC_PATIENT", "other"))
        contents = bytearray(path.read_bytes())
        layout = contents.rindex(MAGIC) + len(MAGIC) + 8
        contents[layout] ^= 1
        if version:
            contents[layout + 8:layout + 40] = version.ljust(32, b"\0")
        path.write_bytes(contents)
        return self.start("table 1 a", run=[*under, path])

    def test_other_version(self):
        result = top(self.start_other_build(b"9.1\n\x1b[2J").pid)
        self.assert_complains(result, "tally 9.1??[2J", "cannot read", "use the tally-top of 9.1")

    def test_other_layout_of_this_version(self):
        self.assert_complains(top(self.start_other_build().pid), "laid out", "use the tally-top")

    def test_child_that_cannot_be_read(self):
        shell = self.start_other_build(b"9.1", under=["sh", "-c", '"$0"; true'])
        result = top("--children", shell.pid)
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"use the tally-top of 9.1", result.stderr)

    def test_the_others_are_still_reported(self):
        result = top(NO_SUCH_PID, self.start("table 1 survivor").pid)
        self.assert_complains(result, "no such process")
        self.assertIn(b"survivor", result.stdout)

    def test_full_disk(self):
        with open("/dev/full", "wb") as full:
            self.assert_complains(top(self.start("table 1 a").pid, stdout=full), "No space left")


class Files(Case):
    def test_missing(self):
        self.assert_complains(top("--core", self.folder / "new\nline"), "new?line", "No such file")

    def test_not_cores(self):
        (self.folder / "empty").touch()
        (self.folder / "core.zst").write_bytes(b"\x28\xb5\x2f\xfd" + bytes(100))
        for path in self.folder / "empty", self.folder / "core.zst", program("PATIENT"):
            self.assert_complains(top("--core", path), "not a core file", "gcore", "unpack")

    def test_pipe_with_no_writer_and_folder(self):
        os.mkfifo(self.folder / "pipe")
        for path in self.folder / "pipe", self.folder:
            self.assert_complains(top("--core", path), "not a regular file")


class CommandLine(Case):
    def test_mistakes(self):
        for arguments, words in [
            ([], "give a process id"),
            (["nginx"], "'nginx' is no process id"),
            (["0"], "no process id"),
            (["4294967297"], "no process id"),
            (["--format", "xml"], "choose text, json, prometheus or pprof"),
            (["--format"], "--format needs a value"),
            (["--colour"], "no option --colour"),
            (["-x"], "no option -x"),
            (["--interval", "nan"], "seconds"),
            (["--interval", "5m"], "seconds"),
        ]:
            with self.subTest(arguments):
                self.assert_complains(top(*arguments), words, status=2)

    def test_format_in_capitals(self):
        self.assertTrue(self.output("--format=JSON", self.start("table 1").pid).startswith(b"{"))

    def test_help_and_manual_have_every_option(self):
        source = Path(os.environ["SOURCE"], "tools/top")
        options = re.findall(r'\{"(\w+)", \w+_argument', (source / "options.c").read_text())
        self.assertIn("format", options)
        for option in options:
            self.assertIn(f"--{option}".encode(), self.output("--help"))
            self.assertIn(rf"\-\-{option}", (source / "tally-top.1").read_text())
        self.assertRegex(self.output("--version"), rb"^tally-top \d+\.\d+")


unittest.main()
