"""The stamp follows the layouts in a copy of the real source, and nothing else."""
import os
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from common import Case

SOURCE = Path(os.environ["SOURCE"])


class Stamp(Case):
    def stamp(self):
        subprocess.run([sys.executable, SOURCE / "tools/layout-stamp", self.folder,
                        self.folder / "stamp.h", self.folder / "stamp.d"], check=True)
        return (self.folder / "stamp.h").read_text()

    def check(self, edits, changes):
        for folder in "lib", "stats", "include":
            shutil.copytree(SOURCE / folder, self.folder / folder)
        original = self.stamp()
        for name, old, new in edits:
            with self.subTest(name=name, old=old):
                text = (SOURCE / name).read_text()
                self.assertIn(old, text)
                (self.folder / name).write_text(text.replace(old, new, 1))
                self.assertEqual(self.stamp() != original, changes)
                self.assertIn(name, (self.folder / "stamp.d").read_text())
                (self.folder / name).write_text(text)

    def test_layouts_change_it(self):
        self.check([
            ("lib/table/table.h", "uint64_t seed;", "uint64_t seed, salt;"),
            ("include/tally/inline/layout.h", "ADD_ADDED,\n    TALLY_COUNT_PUT_ADDED,",
             "PUT_ADDED,\n    TALLY_COUNT_ADD_ADDED,"),
            ("lib/table/resize_log.h", "uint32_t places;", "uint64_t places;"),
            ("lib/base/wait_log.h", "(2 * SECOND)", "(3 * SECOND)"),
            ("lib/storage/bucket.h", "OVERFLOW_SLOTS = 3", "OVERFLOW_SLOTS = 4"),
            ("lib/rcu/lanes.h", "uint64_t round;", "uint32_t round;"),
            ("lib/inspect/beacon.h", "struct beacon {", "struct beacon { int first;"),
            ("include/tally/snapshot.h", "TALLY_STACK_DEPTH 32", "TALLY_STACK_DEPTH 64"),
        ], changes=True)

    def test_comments_spacing_and_code_do_not(self):
        self.check([
            ("lib/table/table.h", "uint64_t seed;", "uint64_t\n  seed; /* it's } salty; */"),
            ("lib/table/table.h", "return table->policy->budget;", "struct { int a; } b; return 0;"),
            ("lib/table/table.h", "#endif", "void tally_more(void);\n#endif"),
            ("lib/inspect/statistics.c", "RUN_CHAINS = ", "RUN_CHAINS = 2 * "),
        ], changes=False)


unittest.main()
