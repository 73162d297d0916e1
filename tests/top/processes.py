"""Reports on running processes."""
import json
import os
import re
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from common import Case, eventually, named, program, steady, top


def status(pid, key):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return dict(line.split(":\t", 1) for line in lines)[key]


class Figures(Case):
    def check_agrees_with_the_process(self, **options):
        patient = self.start_with_all_kinds(**options)
        outside = self.json("--ended", patient.pid)
        self.assertEqual(steady(outside), steady(self.own_report(patient)))
        self.assertEqual(named(outside, "numbers")["entries"], 10000)
        self.assertEqual(named(outside, "gone")["adds"], 709)
        self.assertEqual([it["fault"] for it in named(outside, "lumpy")["findings"]], ["weak_hash"])

    def test_shared_library(self):
        self.check_agrees_with_the_process()

    def test_static_and_stripped(self):
        self.check_agrees_with_the_process(run=[self.copy("STATIC_PATIENT", "bare", stripped=True)])

    def test_stripped_plugin(self):
        self.check_agrees_with_the_process(
            run=[program("HOST"), self.copy("PLUGIN", "plugin.so", stripped=True)])

    def test_program_whose_file_has_gone(self):
        patient = self.start("table 5 kept", run=[self.copy("STATIC_PATIENT", "old")])
        os.remove(self.folder / "old")
        self.assertEqual(named(self.json(patient.pid), "kept")["entries"], 5)

    def test_two_plugins_with_a_copy_each(self):
        patient = self.start("table 1 first", "", "table 2 second", run=[
            program("HOST"), self.copy("PLUGIN", "a.so"), self.copy("PLUGIN", "b.so")])
        self.assertCountEqual([table["name"] for table in self.json(patient.pid)["tables"]],
                              ["first", "second"])

    def test_plugin_whose_file_is_mapped_again(self):
        for part in {}, {"pages": 1}, {"first_page": 3, "pages": 5}:
            with self.subTest(part):
                patient = self.start_with_plugin_mapped_again("table 5 kept", **part)
                self.assertEqual(named(self.json(patient.pid), "kept")["entries"], 5)

    def test_main_thread_has_left(self):
        patient = self.start("leave_main", "table 5 kept")
        eventually(lambda: status(patient.pid, "State").startswith("Z"))
        self.assertEqual(named(self.json(patient.pid), "kept")["entries"], 5)

    def test_clock_of_a_time_namespace(self):
        unshare = ["unshare", "--time", "--monotonic=1000000", "--fork", "--kill-child"]
        if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode != 0:
            self.skipTest("no time namespace can be made")
        patient = self.start("table 5 kept", run=[*unshare, program("PATIENT")])
        before = named(self.own_report(patient), "kept")["age"]
        pid = self.own_report(patient)["process"]["pid"]
        outside = named(self.json(pid), "kept")["age"]
        self.assertTrue(before <= outside <= named(self.own_report(patient), "kept")["age"])

    def test_counters_of_many_threads(self):
        patient = self.start("table 0 shared", "writers 12", "settle")
        table = named(self.json(patient.pid), "shared")
        self.assertEqual((table["adds"], table["entries"]), (12 * 2000, 12 * 1000))
        self.assertEqual(steady(table), steady(named(self.own_report(patient), "shared")))

    def test_entries_stay_in_bounds_while_threads_add_and_remove(self):
        patient = self.start("relay 0 free", "relay 20 limited")
        for _ in range(30):
            report = self.json(patient.pid)
            self.assertLessEqual(named(report, "free")["removes"], named(report, "free")["adds"])
            self.assertLessEqual(named(report, "limited")["entries"], 20)

    def test_workers_of_a_pre_fork_server(self):
        master = self.start("table 10 cache", "settle", "worker 200 a", "worker 300 b")
        files = [self.folder / "a", self.folder / "b"]
        eventually(lambda: all(file.exists() for file in files))
        workers = [json.loads(file.read_text())["process"]["pid"] for file in files]
        tables = self.json(master.pid, *workers)["tables"]
        self.assertEqual([table["entries"] for table in tables], [10, 200, 300])

    def test_large_table_is_estimated(self):
        table = named(self.json(self.start("table 300000 large", "settle").pid), "large")
        self.assertTrue(table["estimated"])
        self.assertAlmostEqual(table["bucket_length"]["mean"], 300000 / table["buckets"], delta=0.3)

    def test_stalled_reader_is_named(self):
        patient = self.start("stall")
        [finding] = eventually(lambda: self.json(patient.pid)["process"]["findings"])
        self.assertEqual(finding["fault"], "stalled_reader")
        self.assertIn("sleeper", finding["evidence"])


class Namespaces(Case):
    def test_threads_have_the_ids_and_names_that_we_know(self):
        unshare = ["unshare", "--pid", "--fork", "--kill-child"]
        if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode != 0:
            self.skipTest("no PID namespace can be made")
        for command, fault in ("stall", "stalled_reader"), ("block", "blocked_release"):
            with self.subTest(fault):
                parent = self.start(command, run=[*unshare, program("PATIENT")])
                pid = self.json("--children", parent.pid)["process"]["pid"]
                [finding] = eventually(lambda: self.json(pid)["process"]["findings"])
                self.assertEqual(finding["fault"], fault)
                thread = re.match(r"Thread (\d+) \((.+?)\)", finding["evidence"])
                self.assertTrue(thread, finding["evidence"])
                self.assertEqual(Path(f"/proc/{pid}/task/{thread[1]}/comm").read_text(),
                                 thread[2] + "\n")


class Children(Case):
    def entries(self, *arguments):
        return sorted(table["entries"] for table in self.json(*arguments)["tables"])

    def test_they_are_mentioned_until_they_are_followed(self):
        master = self.start("table 10 cache", "settle")
        self.assertNotIn(b"--children", self.output(master.pid))
        workers = [self.start_worker(master, entries) for entries in (200, 300)]
        self.assertIn(b"2 child processes have tally too. Add --children", self.output(master.pid))
        self.assertEqual(self.entries(master.pid), [10])
        self.assertEqual(self.entries("--children", master.pid), [10, 200, 300])
        self.assertEqual(self.entries("-C", workers[1], master.pid), [10, 200, 300])
        for arguments in ["--children", master.pid], [master.pid, *workers]:
            self.assertNotIn(b"--children", self.output(*arguments))

    def test_supervisor_without_tally_and_its_grandchildren(self):
        shell = self.start_under_a_shell("table 10 cache", "settle")
        self.start_worker(shell, 200)
        self.assert_complains(top(shell.pid), "no tally in", "add --children")
        self.assertEqual(self.entries("--children", shell.pid), [10, 200])

    def test_none_has_tally(self):
        shell = self.start("ok", run=["sh", "-c", "cat; true"])
        self.assert_complains(top("--children", shell.pid), "no tally in", "(sh)")

    def test_child_of_another_thread(self):
        master = self.start("leave_main", "table 10 cache", "settle")
        self.start_worker(master, 200)
        self.assertEqual(self.entries("--children", master.pid), [10, 200])


class Unnamed(Case):
    def test_small_tables_need_no_name_or_variable(self):
        patient = self.start("table 10", "table 20", "table 30", "free")
        tables = self.json(patient.pid)["tables"]
        self.assertEqual([(it["function"], it["entries"], it["weight"]) for it in tables],
                         [("make_table", 10, 1), ("make_table", 20, 1)])
        self.assertIn(b"make_table", self.output(patient.pid))

    def test_samples_do_not_stand_for_tables_that_are_listed(self):
        tables = self.json(self.start("sample 4", "tables 200").pid)["tables"]
        self.assertGreater(sum(table["tracked"] for table in tables), 0)
        self.assertEqual(sum(table["weight"] for table in tables), 200)

    def test_samples_stand_for_the_rest(self):
        """The standard deviation is 130."""
        tables = self.json(self.start("sample 4", "tables 10000").pid)["tables"]
        self.assertLess(len(tables), 7000)
        self.assertAlmostEqual(sum(table["weight"] for table in tables), 10000, delta=900)


class Manners(Case):
    def test_process_is_not_disturbed(self):
        patient = self.start_with_all_kinds(run=[program("STATIC_PATIENT")])
        eventually(lambda: "S" in status(patient.pid, "State"))
        switches = status(patient.pid, "voluntary_ctxt_switches")
        threads = set(os.listdir(f"/proc/{patient.pid}/task"))
        self.output("--detailed", patient.pid)
        self.assertEqual(status(patient.pid, "voluntary_ctxt_switches"), switches)
        self.assertLessEqual(set(os.listdir(f"/proc/{patient.pid}/task")), threads)

    def test_stopped_process(self):
        patient = self.start("table 5 kept")
        patient.send_signal(signal.SIGSTOP)
        self.assertEqual(named(self.json(patient.pid), "kept")["entries"], 5)

    def test_no_key_or_value_is_shown(self):
        patient = self.start_with_all_kinds()
        for name in "text", "json", "prometheus":
            report = self.output("--format", name, "--detailed", "--ended", patient.pid)
            self.assertNotRegex(report, rb"hunter2|77777770|712e71c")

    def test_variables_are_for_the_process_and_not_for_tally_top(self):
        result = top(self.start("table 1 a").pid, env={"TALLY_REPORT_FILE": self.folder / "mine"})
        self.assertEqual(result.returncode, 0)
        self.assertFalse((self.folder / "mine").exists())

    def test_tables_that_come_and_go_hide_none_that_stay(self):
        patient = self.start("tables 50 crowd", "churn", "churn")
        for _ in range(40):
            tables = self.json("--ended", patient.pid)["tables"]
            live = [table for table in tables if not table["ended"]]
            self.assertEqual([table["entries"] for table in live[:50]], [3] * 50)
            self.assertEqual([table for table in live if table["entries"] > 5000], [])
            self.assertNotIn("weak_hash", [it["fault"] for each in live for it in each["findings"]])


unittest.main()
