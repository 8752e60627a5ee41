"""Makes the packages from the binary at hand, and uses each from elsewhere.

Usage: target/venv/bin/python tests/programs/installing.py FOLDER_WITH_ERGSCOPE [-k NAME]
"""

import gzip
import shutil

from harness import HERE, Harness, X, main


class Installing(Harness):
    def test_each_package_records_and_documents_itself(self):
        self.need_programs("dpkg-deb", "vkcube")
        tarball, deb = self.output(HERE.parent.parent / "scripts/package", self.ergscope, "packages").split()
        self.assertRegex(self.output("dpkg-deb", "--field", deb, "Depends"), r"libc6 \(>= .*libstdc\+\+6")
        (self.folder / "usr").mkdir()
        for unpack in (["tar", "-xf", tarball, "-C", "usr", "--strip-components=1"], ["dpkg-deb", "-x", deb, "."]):
            self.output(*unpack)
            self.ergscope, share = self.folder / "usr/bin/ergscope", self.folder / "usr/share"
            self.record(*X, "vkcube", "--c", "5")
            self.assertEqual(self.table("summary")["frames"], 5)
            self.assertIn(b"snapshots", gzip.decompress((share / "man/man1/ergscope-record.1.gz").read_bytes()))
            self.assertIn("spirv-cross", (share / "doc/ergscope/THIRD-PARTY.txt").read_text().lower())
            complete = "COMP_WORDS=(ergscope re); COMP_CWORD=1; _ergscope ergscope re ergscope; echo ${COMPREPLY[@]}"
            offered = self.output("bash", "-c", f". {share}/bash-completion/completions/ergscope; {complete}")
            self.assertEqual(sorted(offered.split()), ["record", "recover", "replay", "report", "restore"])
            shutil.rmtree(self.folder / "usr")


if __name__ == "__main__":
    main(__doc__)
