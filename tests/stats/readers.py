"""Runs programs under the TALLY_ variables, and gives their reports to the real readers.

meson passes the programs in the environment, and the class of tests to run as the argument."""
import json
import os
import re
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

AWKWARD_NAMES = [
    b'say "hi"', b"two\nlines", b"100%s", b"back\\slash", "tábla 表".encode(), b"twin", b"twin",
    b"bad \xff", b"bad \xfe", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xc0\xaf", b"\xff" * 1024,
]


def run(*command, **options):
    return subprocess.run(command, capture_output=True, check=True, **options)


def await_file(path):
    while not path.exists():
        time.sleep(0.002)
    return path.read_text()


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(dir=os.environ["BUILD"])
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def start(self, *arguments, program="PATIENT", **settings):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("TALLY_")}
        process = subprocess.Popen(
            [os.path.abspath(os.environ[program]), *arguments], cwd=self.folder,
            env={**environment, "LC_ALL": "C", **settings},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.addCleanup(process.kill)
        self.greeting = process.stdout.readline()
        return process

    def finish(self, process):
        errors = process.communicate()[1].decode()
        self.assertEqual(process.returncode, 0, errors)
        return errors

    def comma_locale(self):
        locales = Path(os.environ["BUILD"], "locales-" + type(self).__name__)
        if not (locales / "de_DE" / "LC_NUMERIC").exists():
            locales.mkdir(exist_ok=True)
            run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", locales / "de_DE")
        return {"LOCPATH": str(locales), "LC_ALL": "de_DE"}

    def awkward_report(self, name):
        process = self.start(*AWKWARD_NAMES, TALLY_REPORT_FILE=name, TALLY_SAMPLE_RATE="1",
                             **self.comma_locale())
        self.assertEqual(self.greeting, b"0,5\n")
        self.assertEqual(self.finish(process), "")
        return self.folder / name


class Json(Case):
    def report(self):
        text = self.awkward_report("report.json").read_text(encoding="utf-8")
        return json.loads(text, parse_constant=self.fail)

    def test_names_and_figures_come_back(self):
        report = self.report()
        objects, empty, *named, freed = report["tables"]
        self.assertEqual([table["name"] for table in named],
                         [name.decode(errors="replace") for name in AWKWARD_NAMES])
        for table in named:
            self.assertEqual((table["entries"], table["function"]), (990, "make_named"))
            self.assertEqual(table["outcomes"]["remove"]["removed"], {"count": 10, "percent": 100})
            self.assertAlmostEqual(table["bucket_length"]["mean"], 990 / table["buckets"])
        self.assertEqual(int(objects["stuck_bits"], 16), 2**64 - 1 - 63 * 16)
        self.assertEqual((empty["name"], empty["function"], empty["buckets"]), (None, None, 0))
        self.assertEqual((freed["name"], freed["ended"]), ("freed early", True))
        self.assertEqual(report["process"]["tracked_tables"], len(AWKWARD_NAMES) + 2)

    def test_every_field_is_documented(self):
        def keys(value):
            if isinstance(value, dict):
                return set(value) | keys(list(value.values()))
            return set().union(*map(keys, value)) if isinstance(value, list) else set()

        docs = Path(os.environ["DOCS"])
        text = (docs / "reports.md").read_text() + (docs / "statistics.md").read_text()
        self.assertEqual(keys(self.report()) - set(re.findall(r"`(\w+)`", text)), set())


class Prometheus(Case):
    def test_promtool_accepts_it(self):
        report = self.awkward_report("report.prom").read_bytes()
        run(os.environ["PROMTOOL"], "check", "metrics", input=report)
        lines = report.decode().split("\n")[:-1]
        series = [line.rsplit(" ", 1)[0] for line in lines if not line.startswith("#")]
        self.assertEqual(len(series), len(set(series)))
        for label in ("twin", "bad \ufffd"):
            self.assertIn(f'tally_entries{{table="{label}"}} 1980', lines)
        self.assertIn('tally_entries{table="two\\nlines"} 990', lines)

        manual = Path(os.environ["DOCS"], "reports.md").read_text()
        for metric in (line.split()[2] for line in lines if line.startswith("# TYPE")):
            self.assertIn(f"`{metric}`", manual)


class Pprof(Case):
    def pprof(self, view, profile):
        return run(os.environ["GO"], "tool", "pprof", view, profile).stdout.decode()

    def test_go_tool_pprof_names_the_creators(self):
        profile = self.awkward_report("report.pb")
        top = self.pprof("-top", profile)
        self.assertIn("Type: capacity", top)
        self.assertIn("dropped_samples: 0", top)
        flat = {name: int(n) for n, name in re.findall(r"^ *(\d+) .*% +(\w+)$", top, re.M)}
        self.assertIn(flat["make_unnamed"], range(100, 200))
        self.assertGreater(flat["make_named"], 990 * len(AWKWARD_NAMES))
        self.assertNotIn("tally_", top)

        raw = self.pprof("-raw", profile)
        for label in ("size:[990 count]", "num_erases:[10 count]", "max_reserve:[100 count]",
                      "stuck_bits:[0xfffffffffffffc0f]", "inline_element_size:[16 bytes]",
                      "key_size:", "value_size:", "num_rehashes:", "max_probe_length:",
                      "total_probe_length:", "checksum:", "table_age:", 'name:[say "hi"]'):
            self.assertIn(label, raw)
        self.assertIn(f"capacity:[{flat['make_unnamed']} count]", raw)
        self.assertNotIn(":[0 ", raw)
        self.assertRegex(raw, r"make_named \S*patient\.c:\d+")
        build_id = re.search(r"/patient ([0-9a-f]{16,})", raw)[1]
        self.assertIn(bytes.fromhex(build_id), Path(os.environ["PATIENT"]).read_bytes())

    def test_a_sample_counts_for_its_weight(self):
        process = self.start(TALLY_REPORT_FILE="report.pb", TALLY_SAMPLE_RATE="10")
        process.stdin.write(b"m")
        self.finish(process)
        top = self.pprof("-top", self.folder / "report.pb")
        raw = self.pprof("-raw", self.folder / "report.pb")
        one_bucket = min(map(int, re.findall(r"capacity:\[(\d+)", raw)))
        tables = int(re.search(r"^ *(\d+) .* make_many$", top, re.M)[1]) / one_bucket
        self.assertAlmostEqual(tables, 5000, delta=400)


class Environment(Case):
    def test_nothing_happens_by_default(self):
        process = self.start()
        threads = [path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/comm")]
        self.assertNotIn("tally-reporter\n", threads)
        self.assertEqual(self.finish(process), "")
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_report_at_exit_counts_freed_tables(self):
        for program in ("PATIENT", "STATIC_PATIENT"):
            process = self.start(program=program, TALLY_REPORT_FILE=program, **self.comma_locale())
            self.assertEqual(self.finish(process), "")
            report = (self.folder / program).read_text()
            self.assertIn("sampling 1 in 1024", report)
            self.assertRegex(report, r'Table "freed early" .* freed after')
            self.assertNotRegex(report, r"\d,\d")

    def test_a_signal_however_it_is_typed(self):
        for spelling in ("USR1", " sigUsr1\r\n", str(int(signal.SIGUSR1))):
            process = self.start("live", TALLY_REPORT_FILE=" report \r", TALLY_SAMPLE_RATE="Off",
                                 TALLY_REPORT_SIGNAL=spelling, TALLY_REPORT_DETAILED="YES")
            process.send_signal(signal.SIGUSR1)
            report = await_file(self.folder / "report")
            (self.folder / "report").unlink()
            for part in ('Table "live"', "sampling off", "Start: "):
                self.assertIn(part, report)
            self.assertEqual(self.finish(process), "")
            self.assertEqual(list(self.folder.iterdir()), [])

    def test_an_interval_in_a_comma_locale_and_after_a_fork(self):
        process = self.start(TALLY_REPORT_FILE="%p", TALLY_REPORT_INTERVAL="0.01s",
                             TALLY_REPORT_FORMAT="Prometheus", **self.comma_locale())
        self.assertIn("# TYPE", await_file(self.folder / str(process.pid)))
        process.stdin.write(b"f")
        process.stdin.flush()
        child = process.stdout.readline().decode().strip()
        while "made by the child" not in await_file(self.folder / child):
            time.sleep(0.002)
        self.assertEqual(self.finish(process), "")

    def test_the_reporter_does_not_outlive_the_programs_threads(self):
        process = self.start(TALLY_REPORT_FILE="report", TALLY_REPORT_SIGNAL="USR1",
                             TALLY_REPORT_AT_EXIT="yes")
        process.stdin.write(b"x")
        self.assertEqual(self.finish(process), "")
        self.assertIn("freed early", (self.folder / "report").read_text())

    def test_a_bad_value_gets_one_line_and_the_program_goes_on(self):
        for name, values in {
            "TALLY_SAMPLE_RATE": ["-1", "1.5", "many\nlines", "4294967296", "nan"],
            "TALLY_REPORT_SIGNAL": ["KILL", "9", "11", "999", "SIG"],
            "TALLY_REPORT_INTERVAL": ["-5", "0,5", "1e-9", "inf", "5m"],
            "TALLY_REPORT_FORMAT": ["xml"],
            "TALLY_REPORT_AT_EXIT": ["perhaps"],
            "TALLY_REPORT_EXACT": ["2"],
        }.items():
            for value in values:
                errors = self.finish(self.start(TALLY_REPORT_FILE="report", **{name: value}))
                self.assertRegex(errors, rf"\Atally: ignoring {name}=.*: it takes .*\n\Z")
                (self.folder / "report").unlink()
        for settings in ({"TALLY_REPORT_INTERVAL": "1"}, {"TALLY_REPORT_FILE": "x" * 5000}):
            self.assertRegex(self.finish(self.start(**settings)), r"\A.*TALLY_REPORT_FILE.*\n\Z")

    def test_a_file_that_cannot_be_written_is_mentioned_once(self):
        process = self.start(TALLY_REPORT_FILE="missing/report", TALLY_REPORT_INTERVAL="0.001",
                             TALLY_REPORT_AT_EXIT="yes")
        first = os.read(process.stderr.fileno(), 4096).decode()
        self.assertRegex(first + self.finish(process), r"\A.*missing/report: No such file.*\n\Z")

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a file to another group")
    def test_a_privileged_program_ignores_the_variables(self):
        if os.statvfs(self.folder).f_flag & os.ST_NOSUID or \
                "NoNewPrivs:\t1" in Path("/proc/self/status").read_text():
            self.skipTest("this system ignores the setgid bit")
        copy = self.folder / "privileged"
        copy.write_bytes(Path(os.environ["STATIC_PATIENT"]).read_bytes())
        os.chown(copy, 0, 65534)
        for mode, obeys in ((0o755, True), (0o2755, False)):
            copy.chmod(mode)
            result = run(copy, input=b"", env={"TALLY_REPORT_FILE": "/dev/stdout"})
            self.assertEqual(b"freed early" in result.stdout, obeys)

    def test_the_walk_through_finds_both_slips(self):
        def findings(text):
            return re.findall(r'^Table "\w+"|^  Finding: .*', text, re.M)

        def diagnose(*arguments):
            return self.finish(self.start(*arguments, program="DIAGNOSE",
                                          TALLY_REPORT_FILE="/dev/stderr"))

        expected = ['Table "users"', "  Finding: oversized",
                    'Table "connections"', "  Finding: weak hash"]
        self.assertEqual(findings(diagnose()), expected)
        self.assertEqual(sorted(findings(diagnose("fixed"))), sorted(expected[::2]))
        self.assertEqual(findings(Path(os.environ["DOCS"], "diagnosis.md").read_text())[:4], expected)


if __name__ == "__main__":
    unittest.main()
