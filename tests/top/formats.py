"""Several processes in one report, as each format's real reader sees it."""
import os
import re
import subprocess
import unittest
from pathlib import Path

from common import PROMETHEUS, Case, program


class Merging(Case):
    def setUp(self):
        super().setUp()
        self.pids = [self.start(f"table {count} cache", "table 5 gone", "free", "settle").pid
                     for count in (100, 2000)]

    def test_text_is_the_default_off_a_terminal(self):
        text = self.output(*self.pids).decode()
        for pid in self.pids:
            self.assertRegex(text, rf"\b{pid}\b")
        self.assertIn("cache", text)
        self.assertEqual(self.output("--detailed", *self.pids).count(b'Table "cache"'), 2)

    def test_json(self):
        report = self.json(*self.pids)
        self.assertEqual([process["pid"] for process in report["processes"]], self.pids)
        self.assertEqual([(table["pid"], table["entries"]) for table in report["tables"]],
                         list(zip(self.pids, (100, 2000))))

    def test_lists_of_ids_as_pgrep_gives_them_and_repeats(self):
        first, second = self.pids
        for arguments in [f"{first},{second}"], [f"{first}\n{second}\n"], [first, second, first]:
            self.assertEqual(len(self.json(*arguments)["tables"]), 2)

    def check_metrics(self, *pids):
        text = self.output("--format", "prometheus", *pids)
        subprocess.run([os.environ["PROMTOOL"], "check", "metrics"], input=text, check=True)
        lines = [line.rsplit(" ", 1) for line in text.decode().splitlines() if line[0] != "#"]
        self.assertEqual(len(dict(lines)), len(lines), "a series is repeated")
        return dict(lines)

    def test_prometheus(self):
        series = self.check_metrics(*self.pids)
        for pid, entries in zip(self.pids, ("100", "2000")):
            self.assertEqual(series[f'tally_entries{{process="{pid}",table="cache"}}'], entries)
            self.assertEqual(series[f'tally_adds_total{{process="{pid}",table="gone"}}'], "5")

    def test_prometheus_tells_two_copies_in_a_process_apart(self):
        patient = self.start("table 1 same", "", "table 1 same", run=[
            program("HOST"), self.copy("PLUGIN", "a.so"), self.copy("PLUGIN", "b.so")])
        series = self.check_metrics(patient.pid)
        self.assertEqual(sum(name.startswith("tally_entries{") for name in series), 2)

    def test_prometheus_agrees_with_the_process(self):
        patient = self.start_with_all_kinds().do(f"report {PROMETHEUS} own")
        outside = self.output("--format", "prometheus", patient.pid).decode()
        self.assertEqual(re.sub(r'\{process="\d+"\}|process="\d+",', "", outside),
                         (self.folder / "own").read_text())

    def test_pprof_has_names_without_the_programs(self):
        profile = self.folder / "tables.pb"
        profile.write_bytes(self.output("--format", "pprof", *self.pids))
        traces = subprocess.run(
            [os.environ["GO"], "tool", "pprof", "-symbolize=none", "-traces", profile],
            capture_output=True, check=True, text=True,
            env={**os.environ, "GOCACHE": str(Path(os.environ["BUILD"], "go").resolve())}).stdout
        self.assertEqual(traces.count("make_table"), 2, traces)
        self.assertEqual(len(re.findall(r"\bserve$", traces, re.MULTILINE)), 2, traces)


unittest.main()
