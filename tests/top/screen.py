"""The live view: its list, its keys and its terminal."""
import os
import pty
import re
import subprocess
import unittest

from common import ENVIRONMENT, Case, program
from terminal import TerminalCase


class Screen(TerminalCase):
    def test_figures_and_orders(self):
        self.watch(self.start("table 20000 large", "weak 400 lumpy", "table 300 busy", "look_up"))
        self.see(r"^large +u64 +20000 +\d+ KiB +0 +0 +0 +- +0 +0\n.*\n.*\n$")
        self.see(r"^busy +u64 +300 .* [\d.]+k? +7[45]\.\d +[\d.]+k? +0$")
        self.see(r"^lumpy +obj +400 .* weak hash$")
        self.see(r"3 tables, 1 with findings, 20700 entries")
        for key, order in ("a", "busy"), ("f", "lumpy"), ("n", "busy"), ("e", "large"):
            self.press(key)
            self.see(rf"^TABLE.*\n{order}")
        self.press("q")
        self.see("status 0")

    def test_maps_and_sets(self):
        self.watch(self.start("map 500 scores", "set 600 members", "string_maps 800 stations"))
        self.see(r"^ +2 > stations +map +1600 .* 0\n +scores +map +500 .* 0\n +members +map +600 .* 0$")
        self.press("Enter", "Down", "Enter")
        self.see(r'Table "stations"(.|\n)*^  literals +800 (.|\n)*#+\|')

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
        self.see(r"^3001 tables(.|\n)*^ +waking +u64 +300 .* - +0 +0$")
        patient.do("look_up", "table 1 late")
        self.see(r"^3002 tables(.|\n)*^ +waking .* 7[45]\.\d ")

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
        self.see(r"LOOKUP/s +HIT% +CALLS/s +WAIT% +FINDINGS\ncache +u64")

    def test_help_has_every_key(self):
        self.watch(self.start("table 1 cache"), size=(80, 24))
        self.see(r"^q quit  \? help .* sort$")
        self.press("?")
        self.see(r"\AKeys(.|\n)*man tally-top")
        for key in "Enter", "Left", "/", "p", "c", "m a w e f n", "q":
            self.assertRegex(self.shown, rf"\n  {key}  ")
        self.press("Escape")
        self.see("^cache")

    def test_message_about_many_tables_is_true_of_named_ones(self):
        self.watch(self.start("tables 5000 named"), size=(80, 24))
        self.see(r"^5000 tables(.|\n)*^With so many tables, any that is small and unnamed may be")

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


class Waiting(TerminalCase):
    """A writer retires far faster than one item a millisecond, so it is sure to be throttled."""

    def test_throttled_table(self):
        patient = self.start("table 30000 calm", "settle")
        self.watch(patient, size=(80, 24))
        self.see(r"^To be freed: 0 items\. No throttling\.$")
        patient.do("throttle 0 slow")
        self.see(r"^To be freed: [1-9]\d* items.*\. Throttled [1-9]\d*% now, [\d.]+ s in all\.$")
        self.press("w")
        self.see(r"WAIT% FINDINGS\nslow .* [1-9]\d* throttled\ncalm .* 0$")

    def test_throttling_that_belongs_to_no_table(self):
        self.watch(self.start("defer"), size=(80, 24))
        self.see(r"Throttled [1-9]\d*% now")

    def test_wait_for_a_lock(self):
        self.watch(self.start("table 1 held", "hold"), size=(80, 24))
        self.see(r"No throttling(.|\n)*WAIT% FINDINGS\nheld .* [1-9]\d* contended key$")


class Groups(TerminalCase):
    def test_one_name_is_one_row_that_opens(self):
        self.watch(self.start("table 100 twin", "table 20 twin", "table 3 twin", "table 1 lone"),
                   size=(80, 24))
        closed = r"^COUNT TABLE.*\n +3 > twin .* 123 .*\n +lone .*\n$"
        self.see(closed)
        self.press("Enter")
        self.see(r"^ +3 v twin .* 123 .*\n +twin .* 100 .*\n +twin .* 20 .*\n +twin .* 3 .*\n +lone")
        self.press("Down", "Down", "Enter")
        self.see(r'Table "twin"(.|\n)*^  entries +20 ')
        self.press("Enter", "Left")
        self.see(closed)
        self.press("Right", "Right")
        self.see("3 v twin")
        self.press("Enter")
        self.see(closed)

    def test_leak_of_unnamed_tables(self):
        patient = self.start("sample 0", "tables 300")
        self.watch(patient, size=(80, 24))
        self.see(r"^300 > make_table@patient.c:\d+ .* 900 .*\n$")
        patient.do("sample 4", "tables 10000")
        self.see(r"^~(9|10|11)\d\d\d > make_table@patient.c:\d+ .*\n$")

    def test_finding_of_one_shows_on_its_group(self):
        self.watch(self.start("table 5000 mixed", "weak 400 mixed"))
        self.see(r"^ +2 > mixed +- +5400 .* weak hash$")
        self.press("f", "Enter", "Down", "Enter")
        self.see("Finding: weak hash")

    def test_selection_goes_to_the_group_that_its_table_joins(self):
        patient = self.start("table 900 first", "table 500 second", "table 100 third")
        self.watch(patient)
        self.see("^third")
        self.press("End", "Enter")
        self.see('Table "third"')
        self.press("Enter")
        patient.do("table 9000 third")
        self.see("FINDINGS\n +2 > third")
        self.press("Enter")
        self.see("2 v third")


class Filter(TerminalCase):
    def test_by_name_finding_and_process(self):
        one = self.start("table 1 Queue", "table 1 sequel", "weak 400 lumpy", "table 1 naïve")
        other = self.start("table 1 apart")
        self.watch(one, other, size=(80, 24))
        self.see("5 tables")
        for text, names in [("que", ["Queue", "sequel"]), ("weak h", ["lumpy"]), ("ï", ["naïve"]),
                            (str(other.pid), ["apart"]), ("%s%n", [])]:
            self.press("/", "C-u")
            self.press("-l", text)
            self.press("Enter")
            self.see(rf"^Filter: {text}  \({len(names)} of 5\)")
            self.assertEqual(re.findall(r"^ *\d+ (\w+) .*B ", self.shown, re.MULTILINE), names)
        self.see("No table matches")
        self.press("Escape")
        self.see(r"lumpy(.|\n)*apart(.|\n)*/ filter")

    def test_editing(self):
        self.watch(self.start("table 1 ab", "table 1 ac", "table 1 d"))
        self.see("3 tables")
        self.press("/", "a", "表", "BSpace")
        self.see(r"^Filter: a_  \(2 of 3\)")
        self.press("Down", "Enter", "Enter")
        self.see('Table "ac"')
        self.press("Enter", "/", "x" * 300, "Escape")
        self.see(r"^d (.|\n)*/ filter")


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
