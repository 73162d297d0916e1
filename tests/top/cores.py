"""Reports on core files, whole and otherwise."""
import json
import os
import random
import unittest
from pathlib import Path

from common import Case, eventually, named, program, steady, top


class Whole(Case):
    def check_agrees_with_the_process(self, **options):
        patient = self.start_with_all_kinds(**options)
        own = self.own_report(patient)
        core = self.dump(patient)
        patient.end()
        for file in self.folder.glob("bare*"):
            file.unlink()
        self.assertEqual(steady(self.json("--ended", "--core", core)), steady(own))
        for name in "text", "prometheus":
            self.assertIn(b"numbers", self.output("--format", name, "--core", core))

    def test_shared_library(self):
        self.check_agrees_with_the_process()

    def test_static_program_that_is_not_at_hand(self):
        self.check_agrees_with_the_process(run=[self.copy("STATIC_PATIENT", "bare", stripped=True)])

    def test_plugin_that_is_not_at_hand(self):
        self.check_agrees_with_the_process(
            run=[program("HOST"), self.copy("PLUGIN", "bare.so", stripped=True)])

    def test_plugin_whose_file_is_mapped_again(self):
        for part in {}, {"pages": 1}:
            core = self.dump(self.start_with_plugin_mapped_again("table 5 kept", **part))
            self.assertEqual(named(self.json("--core", core), "kept")["entries"], 5)

    def test_names_come_from_the_program(self):
        core = self.dump(self.start("table 5 kept", "table 6"))
        self.assertEqual([table["function"] for table in self.json("--core", core)["tables"]],
                         ["make_table", "make_table"])
        if b"no pprof" not in top("--format", "pprof").stderr:
            self.assertIn(b"serve", self.output("--format", "pprof", "--core", core))

    def test_an_idle_process_is_as_old_as_the_date_of_the_file_says(self):
        patient = self.start("table 5 kept")
        own = named(self.own_report(patient), "kept")
        core = self.dump(patient)
        later = core.stat().st_mtime + 100
        os.utime(core, (later, later))
        table = named(self.json("--core", core), "kept")
        self.assertGreater(table["age"], own["age"] + 99)
        self.assertEqual((own["recent_adds"], table["recent_adds"]), (5, 0))

    def test_a_busy_process_does_not_depend_on_the_date_of_the_file(self):
        patient = self.start("throttle 0 files")

        def is_ready():
            table = named(self.json(patient.pid), "files")
            return table["age"] > 3 and table["findings"]

        def table_in_a_core():
            """It fails if the process was kept from the processor for seconds, and passed for idle."""
            eventually(is_ready)
            live = named(self.json(patient.pid), "files")
            core = self.dump(patient)
            table = named(self.json("--core", core), "files")
            self.assertGreater(table["age"], live["age"] - 2)
            os.utime(core, (2e9, 2e9))
            return named(self.json("--core", core), "files") == table and table

        table = table_in_a_core() or table_in_a_core() or table_in_a_core()
        self.assertEqual([finding["fault"] for finding in table["findings"]], ["throttled"])

    def test_blocked_release(self):
        patient = self.start("block")
        eventually(lambda: self.json(patient.pid)["process"]["release"]["seconds"] > 3)
        [finding] = self.json("--core", self.dump(patient))["process"]["findings"]
        self.assertEqual(finding["fault"], "blocked_release")

    def test_stalled_reader(self):
        patient = self.start("stall")
        eventually(lambda: self.json(patient.pid)["process"]["grace_period_age"] > 1)
        [finding] = self.json("--core", self.dump(patient))["process"]["findings"]
        self.assertEqual(finding["fault"], "stalled_reader")

    def test_core_from_the_kernel(self):
        for name in "PATIENT", "STATIC_PATIENT":
            patient = self.start_with_all_kinds(run=[program(name)])
            own = self.own_report(patient)
            core = self.crash(patient)
            self.assertEqual(steady(self.json("--ended", "--core", core)), steady(own))
            core.unlink()


class Filtered(Case):
    def check_filters(self, dump):
        for name in "PATIENT", "STATIC_PATIENT":
            for kinds in "0x0", "0x10", "0x32", "0x14":
                with self.subTest(name=name, kinds=kinds):
                    patient = self.start("table 5 kept", run=[program(name)])
                    Path(f"/proc/{patient.pid}/coredump_filter").write_text(kinds)
                    core = dump(patient)
                    result = top("--core", core)
                    core.unlink()
                    self.assert_complains(result, "coredump_filter")
                    self.assertNotIn(b"no tally", result.stderr)
        self.assert_complains(top("--core", dump(self.start("ok", run=["cat"]))), "no tally in")

    def test_from_gcore(self):
        self.check_filters(self.dump)

    def test_from_the_kernel(self):
        self.check_filters(self.crash)


class Damaged(Case):
    def setUp(self):
        super().setUp()
        # Its library lies before its tables, so a cut can fall between them.
        patient = self.start_with_all_kinds(run=[program("STATIC_PATIENT")])
        self.core = self.dump(patient.do("sample 0", "table 4"))

    def read(self):
        result = top("--format", "json", "--ended", "--core", self.core)
        if result.returncode != 0:
            self.assert_complains(result)
        return result, json.loads(result.stdout) if result.stdout else {"tables": []}

    def test_cut_short_anywhere(self):
        size, counts = self.core.stat().st_size, set()
        while size > 0:
            size = size * 9 // 10
            os.truncate(self.core, size)
            result, report = self.read()
            counts.add(len(report["tables"]))
            if "numbers" in [table["name"] for table in report["tables"]]:
                self.assertEqual(named(report, "numbers")["entries"], 10000)
            elif size >= 64:
                self.assert_complains(result, "cut short", "ulimit -c")
        self.assertIn(0, counts)
        self.assertGreater(max(counts), 0)

    def test_noise_in_the_headers(self):
        seed = int(os.environ.get("TALLY_TEST_SEED", 1))
        print("seed", seed)
        generator = random.Random(seed)
        with self.core.open("r+b", buffering=0) as file:
            headers = file.read(2048)
            for _ in range(150):
                noisy = bytearray(headers)
                for _ in range(generator.randint(1, 12)):
                    noisy[generator.randrange(len(noisy))] = generator.randrange(256)
                os.pwrite(file.fileno(), noisy, 0)
                self.read()


unittest.main()
