"""Runs programs under the TALLY_ variables, and gives their reports to the real readers.

meson passes the programs in the environment, and the class of tests to run as the argument."""
import http.client
import json
import os
import re
import signal
import subprocess
import tempfile
import time
import unittest
import urllib.parse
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


def writer_of(report):
    return int(re.search(r", pid (\d+),", await_file(report))[1])


def parent_of(pid):
    return int(re.search(r"PPid:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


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

    def order(self, process, letter, answers=1):
        process.stdin.write(letter)
        process.stdin.flush()
        return [int(process.stdout.readline()) for _ in range(answers)]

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
            self.assertIn(f'tally_entries{{process="report",table="{label}"}} 1980', lines)
        self.assertIn('tally_entries{process="report",table="two\\nlines"} 990', lines)

        manual = Path(os.environ["DOCS"], "reports.md").read_text()
        for metric in (line.split()[2] for line in lines if line.startswith("# TYPE")):
            self.assertIn(f"`{metric}`", manual)


class Monitoring(Case):
    """The documented set-up, with the real node_exporter and Prometheus on loopback."""

    def serve(self, program, *options):
        log = self.folder / f"{program}.log"
        with log.open("w") as output:
            server = subprocess.Popen([os.environ[program], "--web.listen-address=127.0.0.1:0", *options],
                                      stderr=output)
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)
        while not (found := re.search(r'"Listening on" .*address=(127.0.0.1:\d+)\s', log.read_text())):
            self.assertIsNone(server.poll(), log.read_text())
            time.sleep(0.02)
        return found[1]

    def start_servers(self):
        exporter = self.serve("NODE_EXPORTER", "--collector.disable-defaults", "--collector.textfile",
                              f"--collector.textfile.directory={self.folder}")
        configuration = self.folder / "prometheus.yml"
        configuration.write_text(json.dumps({"scrape_configs": [{
            "job_name": "node", "scrape_interval": "200ms", "static_configs": [{"targets": [exporter]}]}]}))
        self.prometheus = self.serve("PROMETHEUS", f"--config.file={configuration}",
                                     f"--storage.tsdb.path={self.folder / 'data'}")

    def query(self, expression, by="table"):
        """Waits until there is a result."""
        while True:
            connection = http.client.HTTPConnection(self.prometheus)
            connection.request("GET", "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
            response = connection.getresponse()
            body = response.read()
            connection.close()
            self.assertIn(response.status, (200, 503), body)
            if response.status == 200 and (result := json.loads(body)["data"]["result"]):
                return {row["metric"].get(by): float(row["value"][1]) for row in result}
            time.sleep(0.1)

    def test_processes_share_a_folder(self):
        def start(name, *tables):
            return self.start(*tables, TALLY_REPORT_FILE=name, TALLY_REPORT_INTERVAL="50ms",
                              TALLY_SAMPLE_RATE="10")

        web, worker = start("web.prom", "users"), start("worker-%p.prom", "users", "users")
        (self.folder / "ended.prom").write_text(re.sub(
            r"(timestamp_seconds\{.*\}) \d+", r"\1 1",
            await_file(self.folder / "web.prom").replace('process="web"', 'process="ended"')))
        await_file(self.folder / f"worker-{worker.pid}.prom")
        self.start_servers()
        self.assertEqual(self.query('tally_entries{table="users"}', by="process"),
                         {"web": 990, f"worker-{worker.pid}": 1980, "ended": 990})
        self.assertEqual(self.query("node_textfile_scrape_error"), {None: 0})

        manual = Path(os.environ["DOCS"], "reports.md").read_text()
        recipes = re.findall(r"^[^#].*", "".join(re.findall(r"```promql\n(.*?)```", manual, re.S)), re.M)
        for recipe in recipes:
            for value in self.query(recipe.removesuffix(" > 0")).values():
                self.assertGreaterEqual(value, 0, recipe)
        self.assertEqual(self.query(next(it for it in recipes if "timestamp" in it))["users"], 2970)

        # The sampled tables are all freed by the time that they are reported.
        self.order(web, b"mf")
        adds, = self.query('tally_adds_total{table=~"make_many@.*"} > 4000').values()
        self.assertLess(adds, 6000)
        self.assertEqual(self.query("sum(resets(tally_adds_total[1m]))"), {None: 0})
        self.assertNotIn("level=error", (self.folder / "NODE_EXPORTER.log").read_text().lower())
        for process in (web, worker):
            self.assertEqual(self.finish(process), "")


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

        by_bytes = run(os.environ["GO"], "tool", "pprof", "-sample_index=bytes", "-unit=B", "-top",
                       profile).stdout.decode()
        named_bytes = int(re.search(r"^ *(\d+)B .* make_named$", by_bytes, re.M)[1])
        self.assertGreater(named_bytes, 16 * flat["make_named"])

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
        self.assertAlmostEqual(tables, 5000, delta=6 * 212)  # six standard deviations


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

    def test_no_table_is_still_filling_at_exit(self):
        process = self.start("roomy", TALLY_REPORT_FILE="report")
        self.order(process, b"r")
        self.assertEqual(self.finish(process), "")
        self.assertIn('"roomy": oversized', (self.folder / "report").read_text())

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
        child, = self.order(process, b"f")
        while "made by the child" not in await_file(self.folder / str(child)):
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
            "TALLY_REPORT_SIGNAL": ["KILL", "9", "11", "999", "SIG", "TERM", "15", "2"],
            "TALLY_REPORT_INTERVAL": ["-5", "0,5", "1e-9", "inf", "5 parsecs", "1m30", "1m-5s", "ms"],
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
        self.assertRegex(self.finish(process), r"\A.*missing/report: its folder does not exist\n\Z")

    def test_a_slip_gets_one_line_at_the_start(self):
        for settings, line in (
            ({"TALLY_REPORT_FILE": "missing/report"}, "its folder does not exist"),
            ({"TALLY_REPORT_FILE": "r # the report"}, "taken as part of the path"),
            ({"TALLY_REPORT_FILE": "."}, "Is a directory"),
            ({"TALLY_REPORT_FILE": '"report.prom"'}, "quotes in the value of TALLY_REPORT_FILE"),
            ({"TALLY_SAMPLE_RATE": "'1'"}, "quotes in the value of TALLY_SAMPLE_RATE"),
            ({"TALLY_REPORT_FIEL": "r", "TALLY_REPORT_INTERVAL": "1"}, "mean TALLY_REPORT_FILE?"),
            ({"TALLY_REPORT_PATH": "r"}, "mean TALLY_REPORT_FILE?"),
            ({"TALLY_INTERVAL": "1"}, "mean TALLY_REPORT_INTERVAL?"),
            ({"tally_sample_rate": "1"}, "mean TALLY_SAMPLE_RATE?"),
            ({"TALY_SAMPLERATE": "1"}, "mean TALLY_SAMPLE_RATE?"),
        ):
            process = self.start(TALLY_PORT="80", TALLY_TEST_SEED="1", **settings)
            os.set_blocking(process.stderr.fileno(), False)
            first = os.read(process.stderr.fileno(), 4096).decode()
            os.set_blocking(process.stderr.fileno(), True)
            self.assertRegex(first, rf"\Atally: .*{re.escape(line)}\n\Z")
            self.assertEqual(self.finish(process), "")
        self.assertIn("# TYPE", (self.folder / "report.prom").read_text())

    def test_streams_by_name(self):
        for name, stream in (("-", 0), ("stdout", 0), ("STDERR", 1)):
            outputs = self.start(TALLY_REPORT_FILE=name).communicate()
            self.assertIn(b"Process: patient", outputs[stream])
            self.assertEqual(outputs[1 - stream], b"")
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_signal_that_never_comes_leaves_the_report_at_exit(self):
        for at_exit, expected in (("no", False), ("", True)):
            self.finish(self.start(TALLY_REPORT_FILE="report", TALLY_REPORT_SIGNAL="USR1",
                                   TALLY_REPORT_AT_EXIT=at_exit))
            self.assertEqual((self.folder / "report").exists(), expected)

    def test_a_daemon_reports(self):
        for path in ("%p", "shared"):
            for settings in ({"TALLY_REPORT_INTERVAL": "10ms"}, {"TALLY_REPORT_SIGNAL": "USR1"}, {}):
                process = self.start("live", TALLY_REPORT_FILE=path, **settings)
                daemon, = self.order(process, b"d")
                process.wait()
                while parent_of(daemon) == os.getsid(daemon):
                    time.sleep(0.002)
                if "TALLY_REPORT_SIGNAL" in settings:
                    os.kill(daemon, signal.SIGUSR1)
                if not settings:
                    self.finish(process)
                report = self.folder / path.replace("%p", str(daemon))
                while writer_of(report) != daemon:
                    time.sleep(0.002)
                self.assertIn('Table "live"', report.read_text())
                if settings:
                    self.assertEqual(self.finish(process), "")

    def writers_of_the_next_reports(self):
        writers = set()
        for _ in range(30):
            writers.add(writer_of(self.folder / "shared"))
            (self.folder / "shared").unlink()
        return writers

    def test_a_child_leaves_the_file_to_its_living_parent(self):
        process = self.start(TALLY_REPORT_FILE="shared", TALLY_REPORT_INTERVAL="1ms")
        self.order(process, b"f")
        self.assertEqual(self.writers_of_the_next_reports(), {process.pid})
        self.finish(process)

    def test_one_orphan_takes_the_file_over(self):
        process = self.start(TALLY_REPORT_FILE="shared", TALLY_REPORT_INTERVAL="1ms")
        workers = self.order(process, b"w", answers=3)
        process.wait()
        heir, = self.writers_of_the_next_reports() - {process.pid}
        self.assertIn(heir, workers)
        self.finish(process)

    def test_an_orphan_does_not_overwrite_the_report_at_exit(self):
        process = self.start(TALLY_REPORT_FILE="shared")
        self.order(process, b"w", answers=3)
        process.wait()
        self.finish(process)
        self.assertEqual(writer_of(self.folder / "shared"), process.pid)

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
