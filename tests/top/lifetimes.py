"""The live view of whole processes, as they stall, fork, exec and end."""
import os
import re
import signal
import unittest

from common import program
from terminal import TerminalCase


class Findings(TerminalCase):
    def test_every_process_has_its_findings_whole_at_80_columns(self):
        healthy, stalled, blocked = (self.start("table 1 a", command)
                                     for command in ("settle", "stall", "block"))
        self.watch(healthy, stalled, blocked, size=(80, 40))
        self.see(r"^2 processes: stalled reader, blocked release\. Press p for the remedies\.$")
        self.press("p")
        for patient in stalled, blocked:
            [finding] = self.json(patient.pid)["process"]["findings"]
            self.see(rf"^Process: patient, pid {patient.pid}")
            self.see(r"\s+".join(r"\S+" if re.search(r"\d", word) else re.escape(word)
                                 for word in finding["evidence"].split()))
            self.see_words(finding["remedy"])
        self.see(rf"Finding(.|\n)*Finding(.|\n)*pid {healthy.pid}")


class Ending(TerminalCase):
    def test_details_stay_readable(self):
        patient = self.start("table 30000 large", "weak 400 lumpy", "settle")
        self.watch(patient, size=(80, 40))
        self.see("weak hash")
        patient.end()
        self.see(rf"^Process {patient.pid} has ended")
        self.press("Enter")
        self.see(r'Table "large"(.|\n)*entries +30000(.|\n)*#+\|(.|\n)*growth at')
        self.press("End")
        self.see(r"resize pauses(.|\n)* make_table at patient.c(.|\n)*process has ended")
        self.press("Enter", "Down", "Enter")
        self.see(r'Table "lumpy"(.|\n)*Finding: weak hash')
        self.press("p")
        self.see(rf"pid {patient.pid}(.|\n)*It has ended")
        self.press("q")
        self.see("status 0")

    def test_one_of_several(self):
        patients = [self.start(f"table 5 {name}") for name in ("one", "two")]
        self.watch(*patients)
        self.see(rf"^ *{patients[0].pid} one .*\n *{patients[1].pid} two")
        patients[0].end()
        self.see(rf"1 of 2 processes.*\n1 table,(.|\n)*FINDINGS\n *{patients[1].pid} two .*\n"
                 rf" *{patients[0].pid} one .*\(ended\)$")
        self.press("End", "Enter")
        self.see(r'Table "one"(.|\n)*entries +5 (.|\n)*has ended')
        self.press("Enter")
        patients[1].end()
        self.see(r"have ended(.|\n)*two +u64 +5 ")


class Exec(TerminalCase):
    def test_straight_into_a_program_with_tally(self):
        patient = self.start("table 1 before")
        self.watch(patient)
        self.see("^before")
        self.press("Enter")
        self.see('Table "before"')
        patient.do(f"exec 0 exec {program('STATIC_PATIENT')}", "table 2 after")
        self.see(r'Table "before"(.|\n)*no longer running')
        self.press("Enter")
        self.see(rf"^static_patient, process {patient.pid}(.|\n)*FINDINGS\nafter .*\n$")

    def test_by_way_of_a_program_without(self):
        patient = self.start("table 1 before")
        self.watch(patient)
        self.see("^before")
        patient.do(f"exec 0 read line; echo ok; exec {program('HOST')} {program('PLUGIN')}")
        self.see(rf"^Process {patient.pid} has no tally in it at the moment")
        self.assertNotIn("ended", self.shown)
        patient.do("go on", "table 2 after")
        self.see(rf"^host, process {patient.pid}(.|\n)*FINDINGS\nafter .*\n$")


class Children(TerminalCase):
    def test_they_are_mentioned_and_a_key_follows_them(self):
        master = self.start("table 10 cache", "settle")
        self.watch(master, size=(80, 24))
        self.see("^cache")
        self.assertNotIn("tally too", self.shown)
        first = self.start_worker(master, 200)
        self.see(r"^A child process has tally too\. Press c")
        self.press("c")
        self.see(r"2 of 2 processes(.|\n)*^several +2 > cache +210 ")
        self.assertNotIn("tally too", self.shown)
        second = self.start_worker(master, 3000)
        self.press("Enter")
        self.see(rf"^ *{second} +cache +3000 .*\n *{first} +cache +200 .*\n *{master.pid} +cache +10 ")
        self.press("c")
        self.see(r"^2 child processes have tally too(.|\n)*^cache .* 10 ")

    def test_only_the_last_few_that_ended_are_kept(self):
        master = self.start("table 1 cache", "settle")
        self.watch(master, options=["--children"])
        workers = [self.start_worker(master, entries) for entries in range(100, 110)]
        self.see(r"11 of 11 processes")
        for count, pid in enumerate(reversed(workers), 1):
            os.kill(pid, signal.SIGKILL)
            self.see(rf" {11 - count} of \d+ processes")
        self.see(rf"1 of 9 processes(.|\n)*^several +8 > cache +u64 +{sum(range(100, 108))} .*ended")

    def test_child_that_shared_our_memory_until_exec(self):
        os.mkfifo(self.folder / "go")
        self.watch(self.start("table 1 cache", "spawn 0 go"), options=["--children"])
        self.see("2 of 2 processes")
        (self.folder / "go").open("w").close()
        self.see(r"and any children.*\n1 table,")


unittest.main()
