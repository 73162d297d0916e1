"""Starting patients and running tally-top. meson passes the programs in the environment."""
import json
import os
import resource
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

TEXT, JSON, PROMETHEUS = range(3)
ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith("TALLY_")}
ENVIRONMENT["LC_ALL"] = "C.UTF-8"


def program(name):
    return os.path.abspath(os.environ[name])


def top(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "env": ENVIRONMENT, **options}
    return subprocess.run([program("TOP"), *map(str, arguments)], stderr=subprocess.PIPE, **options)


def eventually(function):
    """Returns its first true result. The limit only turns a hang into a failure."""
    for _ in range(1500):
        if result := function():
            return result
        time.sleep(0.02)
    raise AssertionError("it never happened")


def named(report, name):
    [table] = [table for table in report["tables"] if table["name"] == name]
    return table


def steady(value):
    """A report without what changes as time passes."""
    if isinstance(value, list):
        return [steady(item) for item in value]
    if not isinstance(value, dict):
        return value
    timely = {"age", "time", "interval", "add_rate", "remove_rate"}
    return {key: steady(item) for key, item in value.items()
            if key not in timely and not key.startswith("recent")}


class Patient(subprocess.Popen):
    def do(self, *commands):
        for command in commands:
            self.stdin.write(os.fsencode(command) + b"\n")
            self.stdin.flush()
            assert not command or self.stdout.readline() == b"ok\n", command
        return self

    def end(self):
        self.kill()
        self.communicate()


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory(dir=os.environ["BUILD"])
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def start(self, *commands, run=None, **options):
        patient = Patient(run or [program("PATIENT")], cwd=self.folder, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, **{"env": ENVIRONMENT, **options})
        self.addCleanup(lambda: patient.stdin.closed or patient.end())
        return patient.do(*commands)

    def copy(self, name, to, stripped=False):
        path = shutil.copy(program(name), self.folder / to)
        if stripped:
            subprocess.run(["strip", "--strip-all", path], check=True)
        return path

    def output(self, *arguments):
        result = top(*arguments)
        self.assertEqual((result.returncode, result.stderr), (0, b""))
        return result.stdout

    def json(self, *arguments):
        return json.loads(self.output("--format", "json", *arguments))

    def start_with_all_kinds(self, **options):
        """Every table is tracked, and small enough for all its buckets to be examined."""
        return self.start(
            "sample 1", "table 0 empty", "table 10000 numbers", "strings 3000 words",
            "weak 400 lumpy", "table 50", "table 9 gone", "free", "table 700 gone", "free",
            "map 500 scores", "set 600 members", "string_maps 800 stations", "settle", **options)

    def start_with_plugin_mapped_again(self, *commands, first_page=0, pages=None):
        """The second mapping is of the whole file, unless told otherwise."""
        page, plugin = os.sysconf("SC_PAGE_SIZE"), program("PLUGIN")
        pages = pages or os.path.getsize(plugin) // page + 1
        return self.start(*commands, run=[program("HOST"), plugin],
                          env={**ENVIRONMENT, "MAP_AGAIN": f"{first_page * page} {pages * page}"})

    def start_worker(self, master, entries):
        """Returns the id of a child, which has filled the latest table to this size."""
        file = self.folder / f"worker{entries}"
        master.do(f"worker {entries} {file.name}")
        eventually(file.exists)
        return json.loads(file.read_text())["process"]["pid"]

    def start_under_a_shell(self, *commands):
        return self.start(*commands, run=["sh", "-c", '"$0"; true', program("PATIENT")])

    def own_report(self, patient):
        patient.do(f"report {JSON} own")
        return json.loads((self.folder / "own").read_text())

    def dump(self, patient):
        subprocess.run(["gcore", "-o", self.folder / "core", str(patient.pid)], check=True,
                       capture_output=True, env={**ENVIRONMENT, "DEBUGINFOD_URLS": ""})
        return self.folder / f"core.{patient.pid}"

    def crash(self, patient):
        """Returns the core that the kernel leaves."""
        limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
        if Path("/proc/sys/kernel/core_pattern").read_text() != "core\n" or limit == 0:
            self.skipTest("the kernel does not leave cores here")
        resource.prlimit(patient.pid, resource.RLIMIT_CORE, (limit, limit))
        patient.send_signal(signal.SIGABRT)
        patient.wait()
        [core] = self.folder.glob("core*")
        return core

    def assert_complains(self, result, *words, status=1):
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertRegex(result.stderr, rb"\Atally-top: [^\n\x1b]+\n\Z")
        for word in words:
            self.assertIn(word, result.stderr.decode())
